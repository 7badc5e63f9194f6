"""Sentences that every format for people shares."""

import json
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from tidlcheck.advice.cure import Cure
from tidlcheck.base import words
from tidlcheck.estimate.objective import time_of
from tidlcheck.estimate.sizes import macs_are_exact
from tidlcheck.estimate.tally import Tally
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Edit, Finding, Gain
from tidlcheck.findings.verdict import verdict_on
from tidlcheck.formats import timing
from tidlcheck.formats.sources import place_lines
from tidlcheck.targets.target import Target

ONLY_READ = "This release's rules were read, not tested."


def target_line(target: Target) -> str:
    basis = target.basis
    if not target.release_given:
        basis += "; release assumed: give --sdk or --tidl"
    sizes = [
        f"{name or 'the input'} were {words.dims(s)}" for name, s in target.input_shapes.items()
    ]
    supposed = f", as if {words.listed(sizes)}" if sizes else ""
    if target.for_runner:
        supposed += ", with the defaults of TI's runner"
    if target.is_for_tidl_rt:
        supposed += ", for TIDL-RT"
    return f"{target.name} ({basis}){supposed}"


def header(analysis: Analysis) -> str:
    return f"{analysis.path} on {target_line(analysis.target)}"


def side_lines(analysis: Analysis) -> list[str]:
    """What runs on the C7x and what on the CPU, in aligned columns."""
    tally = analysis.tally
    detector = analysis.partition.context.detector
    counts = [f"{count:,}" for count in (tally.offloaded, tally.cpu_nodes)]
    sides = ("taken  ", "refused") if analysis.target.is_standalone else ("C7x", "CPU")
    lines = [
        f"{side}  {count.rjust(max(map(len, counts)))} node{' ' if count == '1' else 's'}"
        for side, count in zip(sides, counts, strict=True)
    ]
    if shows_macs(analysis):
        shares = [
            words.percent(macs, tally.macs) for macs in (tally.offloaded_macs, tally.cpu_macs)
        ]
        width = max(map(len, shares))
        lines[0] += f"  {shares[0].rjust(width)} of {words.scaled(tally.macs, 'MACs')}"
        lines[1] += f"  {shares[1].rjust(width)}" if tally.cpu_nodes else ""
    if not (analysis.target.is_standalone and tally.cpu_nodes):
        lines[0] += f"  {words.counted(tally.subgraphs, 'subgraph')}"
    if analysis.unrunnable:
        lines[0] += f"  (this release cannot run {len(analysis.unrunnable):,} of the nodes)"
    if detector.heads:
        backbone = tally.nodes - len(detector.absorbed)
        lines[0] += f"  (backbone {backbone}, detection layer {len(detector.absorbed)})"
    return [line.rstrip() for line in lines[: 2 if tally.cpu_nodes else 1]]


def shows_macs(analysis: Analysis) -> bool:
    """Whether the MACs are worth showing; from unknown sizes they would mislead."""
    return bool(analysis.tally.macs) and macs_are_exact(analysis.graph)


def verdict_line(analysis: Analysis) -> str:
    """The verdict in words, and how sure it is."""
    verdict = verdict_on(analysis)
    if verdict.sure and analysis.target.evidence == "read":
        return f"{verdict}. {ONLY_READ}"
    return f"{verdict}."


def placement(analysis: Analysis) -> str:
    tally = analysis.tally
    parts = [f"{tally.offloaded:,} of {words.counted(tally.nodes, 'node')} on the C7x"]
    if analysis.unrunnable:
        parts[0] += f" ({len(analysis.unrunnable):,} that it cannot run)"
    if shows_macs(analysis):
        parts.append(f"{words.percent(tally.offloaded_macs, tally.macs)} of MACs")
    return ", ".join((*parts, words.counted(tally.subgraphs, "subgraph")))


def verdict(analysis: Analysis) -> str:
    return f"{verdict_on(analysis)}: {placement(analysis)}"


def in_one_line(analysis: Analysis, findings: Sequence[Finding], path: str) -> str:
    rules = dict.fromkeys(f.rule for f in findings if f.severity != "note")
    ms = analysis.tally.ms
    time = "" if ms is None else f"an estimated {words.two_digits(ms)} ms"
    parts = (str(verdict_on(analysis)), time, words.some(list(rules)))
    subject = f"{path} on {analysis.target.name}"
    return words.printable(f"{subject}: {'; '.join(filter(None, parts))}")


def options_to_paste(options: Mapping[str, object]) -> str:
    """The options as entries of the dictionary in a compile script."""
    return ", ".join(
        f"{json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in options.items()
    )


def caution_lines(analysis: Analysis) -> list[str]:
    lines = list(analysis.doubts)
    if analysis.uncertain_nodes:
        count = words.counted(len(analysis.uncertain_nodes), "node")
        nodes = [analysis.graph.nodes[index] for index in sorted(analysis.uncertain_nodes)]
        lines.append(
            f"The verdict on {count} is not sure: {words.some(list(dict.fromkeys(n.op for n in nodes)))}."
        )
    elif analysis.uncertain and not lines:
        doubts = (finding for finding in analysis.findings if finding.doubts_the_whole)
        lines.append(f"{words.some([f'{f.title} [{f.rule}]' for f in doubts], 2)}.")
    return lines


def survey_line(analysis: Analysis) -> str:
    """Empty unless a doubt that a survey would settle decides the verdict."""
    if verdict_on(analysis).sure or not analysis.is_surveyable:
        return ""
    target = analysis.target
    flags = words.for_shell(
        ["--soc", target.chip_as_typed or target.chip.id, "--tidl", target.version]
    )
    return f"Your own tools can settle that: tidlcheck survey {flags} -o survey"


def label(finding: Finding) -> str:
    return f"{finding.severity}[{finding.rule}]"


def title(finding: Finding) -> str:
    return finding.title + (" (uncertain)" if finding.uncertain else "")


def node_list(analysis: Analysis, finding: Finding, most: int = 3) -> str:
    return words.some(
        [analysis.graph.title(node, words.NAME_WIDTH) for node in finding.nodes], most
    )


def details(finding: Finding, most: int = 3) -> list[str]:
    """The first few details, and every further obstacle, lest a remedy promise too much."""
    own = list(finding.details)
    if (left := len(own) - most) > 1:
        own[most:] = [f"({left:,} more like these.)"]
    return [*own, *finding.also]


class Effect(NamedTuple):
    kind: Literal["gain", "cost"]
    text: str

    def __str__(self) -> str:
        return f"{self.kind.capitalize()} {self.text}"


def _effect_of(analysis: Analysis, gain: Gain) -> Effect:
    before, after = analysis.tally, gain.tally
    if after.nodes != before.nodes or not shows_macs(analysis):
        changes = [_absolute(after)]
    else:
        shares = (words.percent(tally.offloaded_macs, tally.macs) for tally in (before, after))
        crossing = (words.scaled(tally.crossing_bytes, "B") for tally in (before, after))
        pairs = {
            "subgraphs": (before.subgraphs, after.subgraphs),
            "nodes on the C7x": (before.offloaded, after.offloaded),
            "MACs on the C7x": tuple(shares),
            "crossing": tuple(crossing),
        }
        changes = [f"{what} {old} -> {new}" for what, (old, new) in pairs.items() if old != new]
    if changes and (time := timing.saved(before, after)):
        changes.insert(0, time)
    text = f"{gain.supposing}: {', '.join(changes) or 'no change by itself'}"
    return Effect("cost" if changes and timing.is_slower(before, after) else "gain", text)


def cure_line(analysis: Analysis, cure: Cure) -> str:
    gain = f" With all of them cured, {_total_gain(analysis, cure.gain)}." if cure.gain else ""
    return f"`tidlcheck {cure.command}` has a cure for {len(cure.findings)} findings.{gain}"


def _total_gain(analysis: Analysis, gain: Gain) -> str:
    before, after = analysis.tally, gain.tally
    parts = []
    if before.ms is not None and after.ms is not None:
        old, new = words.two_digits(before.ms), words.two_digits(after.ms)
        parts += [f"an estimated {old} ms becomes {new}"] if old != new else []
    if before.subgraphs != after.subgraphs:
        parts.append(f"subgraphs {before.subgraphs} -> {after.subgraphs}")
    return ", ".join((*parts, f"nodes on the CPU {before.cpu_nodes:,} -> {after.cpu_nodes:,}"))


def effect_of_cure(analysis: Analysis, finding: Finding) -> Effect | None:
    """What removing a cause would gain; failing that, the time of its own nodes."""
    if finding.gain:
        return _effect_of(analysis, finding.gain)
    own = time_of(finding.nodes, analysis.tally)
    if finding.on_cpu and own and analysis.tally.ms is not None:
        return Effect(
            "gain", f"at most: the estimated {words.two_digits(own)} ms that they take on the CPU"
        )
    return None


def _absolute(tally: Tally) -> str:
    share = f" ({words.percent(tally.offloaded_macs, tally.macs)} of MACs)" if tally.macs else ""
    nodes = f"{tally.offloaded:,} of {words.counted(tally.nodes, 'node')}"
    return f"{nodes}{share} in {words.counted(tally.subgraphs, 'subgraph')}"


def remedy(finding: Finding) -> str:
    which = (
        f"{finding.rewritable} of them" if 0 < finding.rewritable < len(finding.nodes) else "this"
    )
    fixing = f"`tidlcheck fix` can do {which}." if finding.fixable else ""
    options = f"Compile with {options_to_paste(finding.options)}." if finding.options else ""
    return " ".join(filter(None, (finding.remedy, options, fixing, finding.denial)))


def edit_lines(finding: Finding) -> list[str]:
    return list(map(_edit, finding.edits))


def framework(finding: Finding) -> str:
    """The one in whose terms its edits are."""
    return finding.edits[0].framework if finding.edits else ""


def _edit(edit: Edit) -> str:
    if not edit.instead_of:
        return f"Export with `{edit.code}`."
    code = ", then ".join(f"`{line}`" for line in (*edit.first, edit.code))
    which = f" ({words.counted(edit.nodes, 'node')})" if edit.nodes else ""
    outcome = "It is equal" if edit.equal else "It needs training"
    return f"For `{edit.instead_of}`{which} write {code}. {outcome}."


def summary(analysis: Analysis, finding: Finding) -> str:
    """A finding in one paragraph, for formats that have no layout."""
    where = f"Nodes: {node_list(analysis, finding)}." if finding.nodes else ""
    gain = f"{line}." if (line := effect_of_cure(analysis, finding)) else ""
    at = (f"At {line}." for line in place_lines(analysis.graph, finding.culprits))
    edits = (f"{framework(finding)}: {line}" for line in edit_lines(finding))
    fix = f"Fix: {remedy(finding)}"
    parts = (f"{title(finding)}.", *details(finding), where, *at, fix, *edits, gain)
    return " ".join(filter(None, parts))
