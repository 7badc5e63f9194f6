"""`tidlcheck rules OP`: what a chip and a release allow, for someone who designs a network."""

from collections.abc import Iterator, Sequence

from tidlcheck.base.terms import FORMATS, SEVERITIES
from tidlcheck.formats.lines import Lines
from tidlcheck.model.graph import Graph
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.target import Target
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.views import ModelView
from tidlcheck.tidl.rulebook import conditions
from tidlcheck.tidl.rulebook.describe import Operator, is_offered
from tidlcheck.tidl.rulebook.in_force import in_force
from tidlcheck.tidl.rulebook.kernel_table import PATCHES, Allowed, kernel_table, patch_sides
from tidlcheck.tidl.rulebook.rows import Case, Row

# What these facts say depends on the target alone, so it is known without a model.
_OF_THE_TARGET = ("chip", "chip_size", "chip_is_asymmetric", "release", "firmware")
_MOST_TRAPS = 5


def add_allowed(out: Lines, operator: Operator, target: Target) -> None:
    rows = list(_holding(operator, _view_of(operator, target)))
    out.add(f"{operator.name} ({FORMATS[operator.format]}) on {target.name}", style="bold")
    if not is_offered(operator, target):
        out.add("It runs on the CPU.", indent=2)
        return
    if table := kernel_table(operator.name, target):
        _add_kernels(out, table, patch_sides(operator.name, target))
    limits = limits_of(operator, target)
    out.add("Limits", style="bold")
    for text, uncertain in limits.items():
        out.add(text + (" (uncertain)" if uncertain else ""), indent=2)
    if not limits:
        out.add(
            "None of its own. Like any node, it needs fixed sizes and a rank that TIDL takes.",
            indent=2,
        )
    _add_traps(out, [(row, case) for row, case in rows if case.severity in ("error", "warning")])


def limits_of(operator: Operator, target: Target) -> dict[str, bool]:
    """Each limit in a sentence, and whether it is uncertain."""
    view = _view_of(operator, target)
    return {
        row.allowance(view): case.uncertain
        or in_force(row, target.scope, operator.format, operator.name).in_doubt
        for row, case in _holding(operator, view)
        if case.decision and row.allows and is_offered(operator, target)
    }


def _view_of(operator: Operator, target: Target) -> ModelView:
    return ModelView(Context(Graph(operator.format, (), {}, (), ()), target))


def _holding(operator: Operator, view: ModelView) -> Iterator[tuple[Row, Case]]:
    """The rows that some node could meet on the target, with TI's default options."""
    for row in operator.rows:
        known = tuple(
            t for t in row.when if t.name in _OF_THE_TARGET or t.name.startswith("option.")
        )
        case = in_force(row, view.target.scope, operator.format, operator.name).case
        if case and conditions.holds(known, view):
            yield row, case


def _add_kernels(out: Lines, table: Sequence[Allowed], patches: Sequence[int]) -> None:
    """Adds the table of kernels. Uncertain ones are shown only if no other is known."""
    sure = {line.kind for line in table if not line.uncertain}
    rows = [["", "stride", "kernels"]]
    for line in table:
        is_patch = line.strides[0] in patches and list(line.kernels) == [(line.strides[0],) * 2]
        if is_patch or (line.uncertain and line.kind in sure):
            continue
        kernels = ", ".join(f"{height}x{width}" for height, width in line.kernels)
        doubt = " (uncertain)" if line.uncertain else ""
        rows.append([line.kind, ", ".join(map(str, line.strides)), kernels + doubt])
    if patches:
        is_open = list(patches) == list(range(patches[0], PATCHES.stop))
        sides = f"{patches[0]} and up" if is_open else ", ".join(map(str, patches))
        rows.append(["unpadded patches", sides, "equal to the stride"])
    out.table([row[1:] for row in rows] if not any(row[0] for row in rows) else rows)
    if any(line.uncertain and line.kind in sure for line in table):
        out.add("This release may take more, but that is uncertain.", indent=2)


def _add_traps(out: Lines, rows: Sequence[tuple[Row, Case]]) -> None:
    """Adds what goes wrong after the partition, wrong values first."""

    def urgency(row: Row, case: Case) -> tuple[bool, bool, int]:
        is_right = catalogue()[row.rule].harms != "values"
        return is_right, case.uncertain, SEVERITIES.index(case.severity or "note")

    ranked = sorted(rows, key=lambda pair: urgency(*pair))
    rules = list(dict.fromkeys(row.rule for row, _ in ranked))
    if rules:
        out.add("Traps: offloaded, and then wrong or broken", style="bold")
    for rule in rules[:_MOST_TRAPS]:
        out.add(f"{catalogue()[rule].summary}.", indent=2, lead=f"{rule}:", style="cyan")
    if rules[_MOST_TRAPS:]:
        out.add(", ".join(rules[_MOST_TRAPS:]), indent=2, lead="Also:")
