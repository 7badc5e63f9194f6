"""Applies the rows that hold for one target."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from tidlcheck.base.terms import Format, Severity
from tidlcheck.model.graph import Node
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.target import Target
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.views import ModelView, NodeView
from tidlcheck.tidl.rulebook.remedies import remedy_for
from tidlcheck.tidl.rulebook.row_files import rows_for
from tidlcheck.tidl.rulebook.rows import EVERY_OPERATOR, VERDICT_STAGES, Case, Row


@dataclass(frozen=True)
class Reason:
    rule: str
    text: str
    severity: Severity | None = None  # None if it only keeps a node on the CPU
    remedy: str | None = None  # in place of the catalogue's
    uncertain: bool = False
    options: Mapping[str, object] | None = None  # that cure it, in place of the catalogue's


@dataclass(frozen=True)
class Verdict:
    reasons: tuple[Reason, ...] = ()  # the deciding one first; none if the node is accepted
    uncertain: bool = False

    @property
    def accepted(self) -> bool:
        return not self.reasons


ACCEPTED = Verdict()


def refusal(rule: str, text: str, *, uncertain: bool = False) -> Verdict:
    return Verdict((Reason(rule, text, uncertain=uncertain),), uncertain)


def stop(target: Target, rule: str, text: str, *, uncertain: bool = False) -> Reason:
    """A reason that ends the compile; a crash is only a warning where it was not recorded."""
    if catalogue()[rule].crash and not target.release.has_recorded_crashes:
        return Reason(rule, f"{text} That was seen on a later release.", "warning", uncertain=True)
    return Reason(rule, text, "error", uncertain=uncertain)


def _rows_for(model_format: Format, op: str, stages: tuple[str, ...]) -> Iterator[Row]:
    return (row for row in rows_for(model_format, op) if row.stage in stages)


@lru_cache(maxsize=4096)
def _verdict_rows(
    target: Target, model_format: Format, op: str, stages: tuple[str, ...]
) -> tuple[tuple[Row, Case | None], ...]:
    """The rows with their case; one without a case is there only because it is in doubt."""
    rows: list[tuple[Row, Case | None]] = []
    for row in _rows_for(model_format, op, stages):
        case = row.case(target, model_format)
        if target.team.is_off(row.rule):
            continue
        if case is not None and case.decision:
            rows.append((row, case))
        elif target.release.id in row.doubt and row.cases[0].is_for_chip(target):
            rows.append((row, None))
    return tuple(rows)


def judge(node: NodeView, stages: tuple[str, ...] = VERDICT_STAGES[1:]) -> Verdict:
    """The node's verdict. The first row that applies decides; its other violations follow."""
    reasons: dict[str, Reason] = {}
    in_doubt = False
    for row, case in _verdict_rows(node.target, node.graph.format, node.node.op, stages):
        if row.stage == "limit" and not node.variables:
            break
        if reasons and (case is None or case.decision != "cpu"):
            continue
        applies = row.applies(node)
        if applies is False:
            continue
        if applies is None or case is None:
            in_doubt = True
        elif case.decision == "accept":
            break
        else:
            reason = _reason(row, case, node)
            if row.rule not in reasons or (reasons[row.rule].uncertain and not reason.uncertain):
                reasons[row.rule] = reason
            if row.final or case.decision == "stop":
                break
    if not reasons:
        return Verdict(uncertain=True) if in_doubt else ACCEPTED
    return Verdict(tuple(reasons.values()), all(reason.uncertain for reason in reasons.values()))


def may_find(target: Target, op: str, rule: str) -> bool:
    """Whether the release has this late finding for an ONNX operator."""
    return any(row.rule == rule for row, _ in _finding_rows(target, "onnx", op, ("late",)))


def observe_offloaded(node: LayerView) -> Iterator[Reason]:
    """The findings on an offloaded node, also from a verdict's row that refuses nothing here."""
    stages = [*VERDICT_STAGES, "late"]
    if not node.imported.in_pattern(node.node):
        stages.append("imported")
    return observe(node, stages, node.node.op)


def observe_refused(context: Context, node: Node) -> Iterator[Reason]:
    if _finding_rows(context.target, context.graph.format, node.op, ("cpu",)):
        yield from observe(NodeView(context, node), ["cpu"], node.op)


def observe(view: ModelView, stages: Collection[str], op: str = EVERY_OPERATOR) -> Iterator[Reason]:
    """The findings that rows make after the partition, one for each rule."""
    met: set[str] = set()
    undetermined: set[str] = set()
    for row, case in _finding_rows(view.target, view.graph.format, op, tuple(stages)):
        skipped = row.stage == "limit" and isinstance(view, NodeView) and not view.variables
        applies = False if skipped or row.rule in met else row.applies(view)
        if applies:
            met.add(row.rule)
            yield _reason(row, case, view)
        elif applies is None and not view.target.team.is_off(row.rule):
            undetermined.add(row.rule)
    for rule in sorted(undetermined - met):
        text = f"It cannot be told whether {rule} applies."
        yield Reason("model.unchecked", text, "note", uncertain=True)


@lru_cache(maxsize=4096)
def _finding_rows(
    target: Target, model_format: Format, op: str, stages: tuple[str, ...]
) -> tuple[tuple[Row, Case], ...]:
    cases = ((row, row.case(target, model_format)) for row in _rows_for(model_format, op, stages))
    return tuple((row, case) for row, case in cases if case and case.severity)


def _reason(row: Row, case: Case, view: ModelView) -> Reason:
    target = view.target
    text = row.message(view)
    uncertain = (
        case.uncertain
        or (target.release.id in row.doubt and case.decision is not None)
        or (bool(case.chips) and target.release.id in target.chip.size_assumed)
    )
    if case.decision == "stop":
        return stop(target, row.rule, text, uncertain=uncertain)
    entry = catalogue()[row.rule]
    uncertain |= entry.harms == "values" and target.release.assumed and bool(case.severity)
    remedy = row.remedy or entry.older.get(target.release.id) or remedy_for(row.rule, view)
    return Reason(row.rule, text, case.severity, remedy, uncertain, row.options)
