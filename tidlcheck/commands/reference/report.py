"""The rules for people to read: in the terminal, and as the reference page in docs/."""

import re
from collections.abc import Iterator, Sequence

from tidlcheck.advice.rewrites.choosing import REWRITES, rewrites_for
from tidlcheck.base.terms import FORMATS
from tidlcheck.base.words import did_you_mean, listed
from tidlcheck.commands.reference.allowed import add_allowed, limits_of
from tidlcheck.formats import markdown
from tidlcheck.formats.lines import Lines
from tidlcheck.targets import releases
from tidlcheck.targets.catalogue import Rule, catalogue
from tidlcheck.targets.chips import chips
from tidlcheck.targets.releases import Release
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.sdks import sdks
from tidlcheck.targets.target import Target, resolve_target
from tidlcheck.tidl.rulebook import describe
from tidlcheck.tidl.rulebook.describe import Operator, is_offered
from tidlcheck.tidl.rulebook.examples import Example, examples
from tidlcheck.tidl.rulebook.row_files import all_rows
from tidlcheck.tidl.rulebook.rows import EVERY_OPERATOR, Row

_OWN_LIMITS = ("OPSET", "IR_VERSION", "TIDL_MAX_ALG_OUT_BUFS")


def operator_list(release: Release | None, target: Target | None, width: int | None) -> Lines:
    """The operators of a target if a chip is chosen; or else of a release, or of all."""
    out = Lines(width or 100)
    for model_format, title in FORMATS.items():
        spans: dict[str, list[str]] = {}
        for operator in (op for op in describe.operators() if op.format == model_format):
            if target:
                span = f"on {target.name}" if is_offered(operator, target) else ""
            elif release:
                span = f"in {release.id}" if release.id in operator.releases else ""
            else:
                span = _availability(operator) if operator.releases else ""
            if span:
                spans.setdefault(span, []).append(operator.name)
        out.add(f"{title} operators that TIDL can offload", style="bold")
        for span in sorted(spans, key=lambda span: -len(spans[span])):
            out.add(", ".join(spans[span]), indent=2, lead=f"{span}:", style="cyan")
        out.add()
    out.add("`tidlcheck rules OP --soc CHIP` says what an operator may look like.")
    return out


def operator_rules(
    name: str, target: Target, assumed: Sequence[str], width: int | None, *, verbose: bool
) -> Lines:
    """What one operator may look like. `assumed` holds the flags that the user left out."""
    known = describe.operators()
    named = [op for op in known if op.name == name] or [
        op for op in known if op.name.lower() == name.lower()
    ]
    out = Lines(width)
    exported = table("exported-as").get(re.sub(r"^(nn|f|torch)\.|_|[123]d$", "", name.lower()))
    if exported and not named:
        out.add(f"{name} is no operator of ONNX. PyTorch exports it as {exported}.")
        out.add(f"See `tidlcheck rules {exported.split()[0]}`.", style="dim")
        return out
    if not named:
        fixed = any(name.lower() in map(str.lower, rewrite.operators) for rewrite in REWRITES)
        hint = "" if fixed else did_you_mean(name, (op.name for op in known))
        out.add(
            f"No release of TIDL has a layer for {name}{hint}."
            + (" `tidlcheck fix` spells it out in operators that it has." if fixed else "")
        )
        return out
    for operator in named:
        add_allowed(out, operator, target)
        if target.release.id not in operator.releases and not is_offered(operator, target):
            out.add(f"Releases that have it: {_availability(operator)}.", indent=2)
        out.add()
        if verbose and (rows := _on_release(operator.rows, target.release)):
            out.add(
                "Every row, malformed models included. The first that applies decides.",
                style="bold",
            )
            for row in rows:
                _add_row(out, row, row.rule or "accepted")
            out.add()
    hints = [f"The target is assumed: give {listed(assumed)}."] if assumed else []
    hints.append(
        "`tidlcheck explain RULE` says more" + ("." if verbose else "; --verbose lists every row.")
    )
    out.add(" ".join(hints), style="dim")
    return out


def explanation(rule: Rule, width: int | None, *, verbose: bool) -> Lines:
    out = Lines(width)
    rows = [row for row in all_rows() if row.rule == rule.id]
    subjects = {op for row in rows for ops in row.operators.values() for op in ops}
    rewritten = {op for rewrite in rewrites_for([rule.id]) for op in rewrite.operators}
    fixed = sorted(rewritten if not rows or EVERY_OPERATOR in subjects else rewritten & subjects)
    out.add(f"{rule.summary}.", lead=f"{rule.id}:", style="bold")
    out.add()
    out.add(
        rule.remedy + (f" `tidlcheck fix` has rewrites for {listed(fixed)}." if fixed else ""),
        lead="fix:",
        style="green",
    )
    if example := examples().get(rule.id):
        _add_example(out, example)
    if rows:
        out.add()
    if example and rows and not verbose:
        releases_met = frozenset().union(*(case.releases for row in rows for case in row.cases))
        where = releases.describe(releases_met)
        out.add(f"Releases: {where}. --verbose gives each condition and its evidence.", style="dim")
        return out
    for row in rows:
        _add_row(out, row, describe.operators_in_words(row))
    return out


def _add_example(out: Lines, example: Example) -> None:
    titles = (
        f"On {example.soc.upper()} with {example.tidl}, this breaks the rule:",
        "This does not:",
    )
    for title, sample, style in zip(
        titles, (example.bad, example.good), ("bold red", "bold green"), strict=True
    ):
        out.add()
        out.add(title, style=style)
        for line in sample.lines():
            out.add(line, indent=4, wrap=False)


def targets() -> Lines:
    out = Lines()
    default = releases.default_release()
    limits = ([name, str(value)] for name, value in default.limits.items())
    heading = [f"limit (for --limit), in {default.id}", "value"]
    tables = _chip_table(), _sdk_table(), _release_table(), [heading, *limits]
    for place, rows in enumerate(tables):
        if place:
            out.add()
        out.table(rows, indent=0)
    return out


def page() -> str:
    return "\n".join(_page_lines()) + "\n"


def _availability(operator: Operator) -> str:
    words = releases.describe(operator.releases)
    return {"all": "every release", "none": "known, but never offloaded"}.get(words, words)


def _on_release(rows: Sequence[Row], release: Release) -> list[Row]:
    return [row for row in rows if any(release.id in case.releases for case in row.cases)]


def _add_row(out: Lines, row: Row, lead: str) -> None:
    out.add(describe.condition_in_words(row), indent=2, lead=f"{lead}:", style="cyan")
    out.add(f"{describe.effects_in_words(row)}. Evidence: {row.evidence}.", indent=4, style="dim")


def _chip_table() -> list[list[str]]:
    rows = [
        [c.id, c.size, str(c.cores), releases.describe(c.releases), ", ".join(c.aliases)]
        for c in chips().values()
    ]
    return [["chip", "C7x", "cores", "releases", "also called"], *rows]


def _sdk_table() -> list[list[str]]:
    every_chip = sum(bool(chip.cores) for chip in chips().values())
    rows = [
        [
            sdk.name,
            "all" if len(sdk.chips) == every_chip else ", ".join(sdk.chips),
            sdk.stock + ("?" if sdk.doubt else ""),
            ", ".join((*sdk.patches, *sdk.optional)),
            ", ".join(sdk.updates),
        ]
        for sdk in sdks()
    ]
    return [
        ["SDK or image (for --sdk)", "chips", "tools", "later tools", "with a firmware patch"],
        *rows,
    ]


def _release_table() -> list[list[str]]:
    rows = []
    for each in releases.releases().values():
        limits = (str(each.limits[name]) for name in _OWN_LIMITS)
        basis = f"{each.evidence} from {each.basis}"
        rows.append([each.id, each.version, each.onnx_runtime, *limits, basis])
    return [["release", "version", "ONNX Runtime", "opset", "IR", "outputs", "rules"], *rows]


def _row_table(rows: Sequence[Row]) -> list[str]:
    cells = [
        [row.rule, describe.condition_in_words(row), describe.effects_in_words(row), row.evidence]
        for row in rows
    ]
    return markdown.table([["Rule", "If", "Then", "Evidence"], *cells])


def _allowances(operator: Operator) -> list[str]:
    """What the operator may look like, on the recorded release."""
    chips_by_size = {chip.size: chip.id for chip in [*chips().values()][::-1] if chip.cores}
    on_sizes: dict[str, list[str]] = {}
    for size, chip in chips_by_size.items():
        for text in limits_of(operator, resolve_target(chip)):
            on_sizes.setdefault(text, []).append(size)
    lines = [
        f"- {markdown.escaped(text)}" + ("" if sizes[1:] else f" ({sizes[0].capitalize()} chips.)")
        for text, sizes in on_sizes.items()
    ]
    return [f"\nOn {releases.default_release().id}, TIDL takes:\n", *lines] if lines else []


def _page_lines() -> Iterator[str]:
    yield "# Rule reference\n"
    yield "Generated from `rules/` by `tidlcheck rules --markdown`. For a node, the first row that applies"
    yield "decides. [How far to trust it](trust.md) explains the evidence.\n"
    yield from ("## Chips\n", *markdown.table(_chip_table()))
    yield from ("\n## SDKs\n", *markdown.table(_sdk_table()))
    yield from ("\n## Releases\n", *markdown.table(_release_table()))
    for model_format, title in FORMATS.items():
        yield from (
            f"\n## {title}: every node, subgraph and model\n",
            *_row_table(describe.general_rows(model_format)),
        )
        alike: dict[tuple[frozenset[str], tuple[Row, ...]], list[Operator]] = {}
        for operator in (op for op in describe.operators() if op.format == model_format):
            alike.setdefault((operator.releases, operator.rows), []).append(operator)
        yield f"\n## {title} operators\n\nAny other operator is `op.unsupported`."
        for (_, rows), group in alike.items():
            yield f"\n### {markdown.escaped(', '.join(op.name for op in group))}\n"
            yield f"Releases: {_availability(group[0])}."
            yield from _allowances(group[0])
            yield from ("", *_row_table(rows)) if rows else ()
    entries = [
        [rule.id, rule.summary, rule.remedy.replace("`", "")] for rule in catalogue().values()
    ]
    yield from (
        "\n## Rule ids\n",
        *markdown.table([["Rule", "Summary", "Remedy"], *sorted(entries)]),
    )
