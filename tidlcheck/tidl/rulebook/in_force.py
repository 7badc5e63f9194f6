"""What a row does on one target: by its release, and by a survey of the user's tools."""

from dataclasses import replace
from typing import NamedTuple, cast

from tidlcheck.base.terms import SEVERITIES, Format, Severity
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.survey.observed import FaultState, Observed
from tidlcheck.targets.target import RowScope
from tidlcheck.tidl.rulebook.rows import VERDICT_STAGES, Case, Decision, Row

DOCUMENTS_EXCLUDE = "release.documents-exclude"


class InForce(NamedTuple):
    case: Case | None
    in_doubt: bool = False  # whether the target has the row at all
    is_observed: bool = False
    is_unexplained: bool = False  # its probe got an answer that no row explains


def in_force(row: Row, scope: RowScope, model_format: Format, op: str) -> InForce:
    case = row.case(scope, model_format)
    in_doubt = scope.release.id in row.doubt
    survey = scope.survey
    if survey is None:
        return InForce(case, in_doubt)
    key = row.key_for(model_format, op)
    if not survey.doubted_rows.isdisjoint((key, row.key)):
        return InForce(case, in_doubt=True, is_unexplained=True)
    found = InForce(case, in_doubt)
    if key in survey.decisions:
        found = _as_decided(row, case, survey, key)
    is_refusal = found.case is not None and found.case.decision is not None
    if row.key in survey.faults and not is_refusal:
        found = _as_seen(row, found, survey.faults[row.key])
    return found


def may_refuse(row: Row) -> bool:
    """Whether some release's tools may place a node by it."""
    return row.rule == DOCUMENTS_EXCLUDE or (
        row.stage in VERDICT_STAGES and any(case.decision for case in row.cases)
    )


def worst_severity(row: Row) -> Severity | None:
    """That of a fault which a probe has shown. A note that is uncertain stands for a fault, too."""
    cases = [case for case in row.cases if case.severity]
    if not cases or row.rule == DOCUMENTS_EXCLUDE:
        return None
    worst = min((cast(Severity, case.severity) for case in cases), key=SEVERITIES.index)
    return "error" if worst == "note" and all(case.uncertain for case in cases) else worst


def may_fail(row: Row) -> bool:
    """Whether it is a fault that a compile or a run on the PC can show."""
    return worst_severity(row) in ("error", "warning") and (
        catalogue()[row.rule].harms in ("run", "values")
    )


def is_probed(row: Row) -> bool:
    return not row.unprobed and (may_refuse(row) or may_fail(row))


def _as_decided(row: Row, case: Case | None, survey: Observed, key: str) -> InForce:
    if decision := cast(Decision | None, survey.decisions[key]):
        is_erratic = all(each.uncertain for each in row.cases if each.decision == "stop")
        uncertain = is_erratic and any(each.decision == "stop" for each in row.cases)
        decided = replace(row.cases[0], decision=decision, severity=None, uncertain=uncertain)
        return InForce(decided, is_observed=True)
    if row.rule == DOCUMENTS_EXCLUDE or case is None:
        return InForce(None, is_observed=True)
    if case.severity:
        return InForce(case)
    # Where other releases offload such a node, they fail on it later.
    later = next((each for each in row.cases if each.severity in ("error", "warning")), None)
    return InForce(later and replace(later, severity="warning", uncertain=True))


def _as_seen(row: Row, found: InForce, state: FaultState) -> InForce:
    case = found.case
    if state == "present":
        severity = worst_severity(row)
        seen = replace(row.cases[0], decision=None, severity=severity, uncertain=False)
        return InForce(seen, is_observed=True)
    if case is None or state == "absent":
        return InForce(None, is_observed=True)
    is_own = not case.uncertain or (row.cases[0].uncertain and worst_severity(row) == "warning")
    if case.severity == "warning" and is_own:
        return found  # it never said that each such model fails
    return InForce(replace(case, severity="note", uncertain=True), is_observed=True)
