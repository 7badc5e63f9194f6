"""For each operator, row, switch and fault, the case that isolates it best."""

import re
from collections import defaultdict
from dataclasses import fields
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from probes import predicting
from probes.cases import Case
from tidlcheck.targets.options import CONVERSIONS
from tidlcheck.targets.releases import Release, releases
from tidlcheck.targets.survey.switches import value_of
from tidlcheck.tidl.rulebook.in_force import may_refuse

CONTROLS = ("Conv", "MaxPool", "CONV_2D", "MAX_POOL_2D")
# One for each generation of TIDL's importer.
TRIED_ON = ("9.2", "10.1", "11.2", "11.2.16")
_TRIED_CASES = 8
_MOST_NODES_FOR_A_ROW = 8
_NO_SWITCHES = (
    "id", "line", "first_patch", "version", "evidence", "basis", "assumed", "onnx_runtime",
    "doubted_patterns", "may_group_like", "has_recorded_crashes",
)  # fmt: skip
UNPROBED_SWITCHES = {
    "it needs a prototxt": ("meta_arch_types", "strays_in_backbone"),
    "it changes the nodes that TIDL is shown": ("has_newer_rewrites", "copies_shared_dq"),
    "it shows only through faults, which have their own probes": (
        "unit_conv_is_scale",
        "gelu_includes_half",
    ),
    "it concerns an operator that the releases on one side lack": (
        *("unchecked_outputs", "no_op_operators:Unsqueeze", "no_op_operators:CastLike"),
        *(f"unchecked_inputs:{op}" for op in ("LSTM", "GRU", "RNN", "CastLike")),
    ),
    "no case tells its values apart": ("patch_merging_negative_axes", "unchecked_inputs:Resize"),
    "it only repeats TI's documents": ("limits:DOCUMENTED_OPSET", "limits:DOCUMENTED_IR_VERSION"),
}


class Choice(NamedTuple):
    case: Case
    kind: str
    about: str
    asks: str
    subject: int

    @property
    def id(self):
        slug = re.sub(r"[^a-z0-9]+", "-", self.about.lower())
        return f"{self.kind}-{slug}-{self.case.digest}" + (
            f"-{self.subject}" if self.subject else ""
        )

    @property
    def question(self):
        return self.kind, self.about, self.asks, self.subject


def switches():
    """Those in which any releases differ."""
    names = []
    for name in (each.name for each in fields(Release) if each.name not in _NO_SWITCHES):
        values = [getattr(release, name) for release in releases().values()]
        is_plain = not isinstance(values[0], list | dict)
        items = () if is_plain else dict.fromkeys(item for value in values for item in value)
        names += [name] if is_plain else [f"{name}:{item}" for item in items]
    unprobed = tuple(name for each in UNPROBED_SWITCHES.values() for name in each)
    return [name for name in names if _changes(name) and not name.startswith(unprobed)]


def _changes(switch):
    """The releases on both sides of each change."""
    pairs = pairwise(releases().values())
    return [(a.id, b.id) for a, b in pairs if value_of(a, switch) != value_of(b, switch)]


def _plainness(case):
    """Old runtimes load few opsets, and each option is one more thing that may differ."""
    return max(case.graph.opset, 13), len(case.options), max(case.graph.opset, 11)


@cache
def _expected(choice, chip):
    return [predicting.expectation(choice.case, chip, r, *choice.question) for r in TRIED_ON]


def _verdict_cost(choice, chip):
    entries = _expected(choice, chip)
    met = [entry.get("refusals") for entry in entries]
    by_row = [bool(rows) and any(now == "stop" for _, now, _ in rows) for rows in met]
    return (
        sum(rows is None for rows in met),
        max(len(rows or ()) for rows in met),
        sum("outcome" in entry and not stops for entry, stops in zip(entries, by_row, strict=True)),
        sum(len(set(entry.get("cpu", ())) - {choice.subject}) for entry in entries),
        _plainness(choice.case),
    )


def for_verdicts(cases, chip, is_covered):
    """One for each operator, and one for each row and operator."""
    found = defaultdict(list)
    for case in (case for case in cases if len(case.graph.nodes) <= _MOST_NODES_FOR_A_ROW):
        graph = case.graph
        for node in graph.nodes:
            rows = {}
            for release in ("9.2", "11.2", "11.2.16"):
                target = case.target(chip, release)
                rows |= dict.fromkeys(predicting.refusing_rows(graph, target, node.index))
            limits = [row for row in rows if row.rule not in ("op.unsupported", "op.disabled")]
            rank = (len(limits), len(graph.nodes) > 3, _plainness(case))
            is_unknown = any(map(predicting.is_unknown_operator, rows))
            is_plain = not limits and node.op.isidentifier()
            if is_plain or (not is_unknown and any(row.stage == "late" for row in limits)):
                kind = "control" if node.op in CONTROLS else "operator"
                found[node.op].append((rank, Choice(case, kind, node.op, "partition", node.index)))
            for row in predicting.before_unknown(rows):
                choice = Choice(case, "row", row.rule or "accepted", "partition", node.index)
                found[row.key_for(graph.format, node.op)].append((rank, choice))
    for key in sorted(found, key=lambda key: (" " in key, key)):
        if not is_covered(key):
            ranked = [choice for _, choice in sorted(found[key], key=lambda each: each[0])]
            # A node between others shows its verdict where one alone is dropped for computing nothing.
            longer = [choice for choice in ranked if len(choice.case.graph.nodes) > 1]
            tried = (*ranked[:_TRIED_CASES], *longer[:_TRIED_CASES])
            yield min(tried, key=lambda choice: _verdict_cost(choice, chip))


def for_faults(cases, chip, is_covered):
    found = defaultdict(list)
    for case in cases:
        targets = [case.target(chip, release) for release in TRIED_ON]
        on_each = [predicting.faults_met(case.graph_for(target), target) for target in targets]
        met = {row: node for found in on_each for row, node in found.items()}
        for row, node in met.items():
            asks = "compile" if predicting.outcome_of(row) == "stops" else "values"
            rules = {
                each.rule
                for each in met
                if asks == "values" or predicting.outcome_of(each) == "stops"
            }
            unmet = [t for t, found in zip(targets, on_each, strict=True) if row not in found]
            rank = (
                sum(bool(row.case(target.scope, case.graph.format)) for target in unmet),
                asks == "values" and not case.has_values,
                len(rules),
                len(unmet),
                _plainness(case),
            )
            place = node.index if node and node.index < len(case.graph.nodes) else 0
            found[row].append((rank, Choice(case, "fault", row.rule, asks, place)))
    for row in sorted(found, key=lambda row: (may_refuse(row), len(found[row]), row.key)):
        if not is_covered(row.key):
            yield _with_conversions(min(found[row], key=lambda each: each[0])[1], row, chip)


def _with_conversions(choice, row, chip):
    """As TI's own scripts compile, if it then meets the row as well. Some compiles hang without."""

    def meeting(case):
        targets = (case.target(chip, release) for release in TRIED_ON)
        return [row in predicting.faults_met(case.graph_for(t), t) for t in targets]

    converting = Case(choice.case.path, {CONVERSIONS: 3} | choice.case.options)
    return (
        choice._replace(case=converting) if meeting(converting) == meeting(choice.case) else choice
    )


@cache
def _for_switches(cases):
    """A limit on the subgraphs makes the grouping show in which nodes are offloaded."""
    of_onnx = [case for case in cases if case.graph.is_onnx]
    limited = (
        Case(case.path, {"max_num_subgraphs": 1}, _graphs=case._graphs)
        for case in of_onnx
        if 3 <= len(case.graph.nodes) <= 12 and not case.options
    )
    return [*of_onnx, *limited]


def for_switch(switch, cases, chip):
    """The first case that tells the values apart on most releases."""
    sides = list(dict.fromkeys(release for pair in _changes(switch) for release in pair))
    item = switch.partition(":")[2]
    best, most = None, 0
    for case in _for_switches(tuple(cases)):
        if (
            item[:1].isupper()
            and not item.isupper()
            and all(n.op != item for n in case.graph.nodes)
        ):
            continue
        asks = set()
        told = 0
        for release in reversed(sides):
            target = case.target(chip, release)
            expected = predicting.answer(case, target)[0]
            others = predicting.if_switched(case, target, switch, "values", expected)
            told += bool(others)
            for _, other in others:
                outcomes = {expected.get("outcome"), other.get("outcome")}
                is_moved = other.get("cpu") != expected.get("cpu")
                asks.add(
                    "partition" if is_moved else "values" if "wrong" in outcomes else "compile"
                )
            if not told:
                break
        if told > most and (case.has_values or "values" not in asks):
            deepest = next(each for each in ("values", "compile", "partition") if each in asks)
            best, most = Choice(case, "switch", switch, deepest, 0), told
        if most == len(sides):
            break
    return best
