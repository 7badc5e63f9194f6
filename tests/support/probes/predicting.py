"""What each release's rules expect of a probe, in the form of rules/probes/table.json."""

from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from unittest import mock

from tidlcheck.findings.analysis import diagnose
from tidlcheck.findings.post_partition import post_partition_problems
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.releases import releases
from tidlcheck.targets.survey.observed import Observed
from tidlcheck.targets.survey.switches import value_of, with_value
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.partition.engine import partition, regroup
from tidlcheck.tidl.partition.heads import find_detector
from tidlcheck.tidl.partition.lists import Lists
from tidlcheck.tidl.rulebook.in_force import is_probed, may_fail, may_refuse, worst_severity
from tidlcheck.tidl.rulebook.row_files import all_rows, rows_for
from tidlcheck.tidl.rulebook.rows import EVERY_OPERATOR, Row


def is_unknown_operator(row):
    """That row is for all operators that no release has, so one probe cannot switch it."""
    return row.rule == "op.unsupported" and (EVERY_OPERATOR,) in row.operators.values()


def before_unknown(rows):
    return list(takewhile(lambda row: not is_unknown_operator(row), rows))


@cache
def fault_rows(chip):
    chosen = (row for row in all_rows() if is_probed(row) and may_fail(row))
    return [row for row in chosen if _is_for(row, chip)]


def _is_for(row, chip):
    return any(not c.chips or {chip.id, chip.size} & set(c.chips) for c in row.cases)


@cache
def _with_every_fault(chip):
    return Observed(Path(), faults={row.key: "present" for row in fault_rows(chip)})


def refusing_rows(graph, target, index):
    """The rows of any release by which the node would be placed, in their order."""
    node = graph.nodes[index]
    view = NodeView(Context(graph, target, find_detector(graph, target)[0]), node)
    for row in rows_for(graph.format, node.op):
        if not (may_refuse(row) and is_probed(row) and _is_for(row, target.chip)):
            continue
        is_of_format = any(graph.format in (c.formats or (graph.format,)) for c in row.cases)
        is_reached = row.stage not in ("limit", "late") or view.variables
        if is_of_format and is_reached and row.applies(view):
            yield row


def faults_met(graph, target):
    """The faults of any release that the model meets, as this one partitions it."""
    met = {}
    applies = Row.applies
    forced = _with_every_fault(target.chip)

    def noted(row, view):
        if row.key in forced.faults and applies(row, view):
            met.setdefault(row, getattr(view, "node", None))
        return False  # so that it hides no later row

    partitioned = partition(graph, replace(target, survey=forced))
    _ = partitioned.offload.networks
    with mock.patch.object(Row, "applies", noted):
        list(post_partition_problems(partitioned))
    return {
        row: node
        for row, node in met.items()
        if any(graph.format in (c.formats or (graph.format,)) for c in row.cases)
    }


def outcome_of(row):
    return "stops" if catalogue()[row.rule].harms == "run" else "wrong"


def answer(case, target, asks="values"):
    partitioned = partition(case.graph_for(target), target)
    offloaded = {node.id for subgraph in partitioned.subgraphs for node in subgraph.nodes}
    analysis = diagnose(partitioned)
    # A chip that the release lacks has no tools to ask.
    stops = any(f.stops and f.rule != "release.not-for-chip" for f in analysis.findings)
    is_wrong = analysis.wrong_values and asks == "values"
    entry = {
        "cpu": [node.index for node in case.graph.nodes if node.id not in offloaded],
        "outcome": "stops" if stops else "wrong" if is_wrong else None,
    }
    return {key: value for key, value in entry.items() if value}, partitioned


def _refusals(case, partitioned, subject):
    """None if the subject's place would not follow from its rows alone."""
    graph, target, assessment = partitioned.graph, partitioned.target, partitioned.assessment
    if len(graph.nodes) != len(case.graph.nodes) or subject in assessment.fused:
        return None
    if Lists(graph, target).verdict(graph.nodes[subject]):
        return None
    met = list(refusing_rows(graph, target, subject))
    rows = before_unknown(met)
    if met and not rows:
        return None
    listed = []
    for row in rows:
        now = row.case(target.scope, graph.format)
        if_on = next((each.decision for each in row.cases if each.decision), "cpu")
        key = row.key_for(graph.format, graph.nodes[subject].op)
        listed.append([key, now and now.decision, if_on])
    by_rows = next((now for _, now, _ in listed if now), "accept") == "accept"
    groups = regroup(assessment, [subject]).groups
    is_kept = any(node.index == subject for group in groups for node in group)
    return listed if is_kept and by_rows == assessment.verdicts[subject].accepted else None


def _faults(case, target, asks):
    graph = case.graph_for(target)
    met = [
        row for row in faults_met(graph, target) if asks == "values" or outcome_of(row) == "stops"
    ]
    is_checked_in_float = any(outcome_of(row) == "wrong" for row in met) and has_float_form(case)
    in_float = (
        faults_met(graph, target.with_options({"tensor_bits": 32})) if is_checked_in_float else ()
    )
    listed = []
    for row in met:
        now = row.case(target.scope, graph.format)
        traits = worst_severity(row) == "error", row in in_float
        listed.append([row.key, row.rule, outcome_of(row), now and now.severity, *traits])
    return listed


def has_float_form(case):
    number = case.target("am68a", "11.2").options.number
    is_prequantised = number("prequantized_model") or number("quantization_scale_type") == 3
    return not (case.graph.has_quantised_weights or is_prequantised)


def other_values(release, switch):
    values = [value_of(each, switch) for each in releases().values()]
    distinct = [value for place, value in enumerate(values) if value not in values[:place]]
    return [value for value in distinct if value != value_of(release, switch)]


def if_switched(case, target, switch, asks, expected):
    found = []
    for value in other_values(target.release, switch):
        switched = replace(target, release=with_value(target.release, switch, value))
        other = answer(case, switched, asks)[0]
        if as_seen(other, asks) != as_seen(expected, asks):
            found.append([value, other])
    return found


def as_seen(entry, asks):
    return entry.get("cpu") if asks == "partition" else entry


def expectation(case, chip, release, kind, about, asks, subject):
    target = case.target(chip, release)
    entry, partitioned = answer(case, target, asks)
    if kind == "switch":
        more = {"switched": if_switched(case, target, about, asks, entry) or None}
    elif kind == "fault":
        more = {"faults": _faults(case, target, asks) or None}
    else:
        more = {"refusals": _refusals(case, partitioned, subject)}
    return entry | {key: value for key, value in more.items() if value is not None}


def expected_of(case, chip, *probe):
    """By releases; those that expect the same share an entry."""
    groups = []
    for release in releases():
        entry = expectation(case, chip, release, *probe)
        for ids, alike in groups:
            if alike == entry:
                ids.append(release)
                break
        else:
            groups.append(([release], entry))
    return {" ".join(ids): entry for ids, entry in groups}
