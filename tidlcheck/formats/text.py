"""The terminal report: the verdict, then the causes, the most harmful first."""

from collections import Counter
from collections.abc import Sequence
from math import prod

from tidlcheck.base.words import counted, inert, some
from tidlcheck.findings.finding import Finding
from tidlcheck.findings.verdict import verdict_on
from tidlcheck.formats import next_steps, phrases, timing
from tidlcheck.formats.items import with_targets
from tidlcheck.formats.lines import STYLES, Lines
from tidlcheck.formats.sources import place_lines, places_of
from tidlcheck.workflow.outcome import Outcome, Result, Unusable

_MOST_FINDINGS = 6
_EVERYTHING = 1 << 30


def render(outcome: Outcome, *, verbose: bool = False, width: int | None = None) -> Lines:
    analysis = outcome.analysis
    out = Lines(width)
    out.add(phrases.header(analysis), style="bold")
    out.add(analysis.target.tools_advice)
    severity = verdict_on(analysis).severity
    style = STYLES[severity] if severity else "bold green"
    out.add(phrases.verdict_line(analysis), indent=2, style=style)
    out.add(timing.time_line(analysis.tally), indent=2)
    for line in phrases.side_lines(analysis):
        out.add(line, indent=2, wrap=False)
    for line in phrases.caution_lines(analysis):
        out.add(line, indent=2, lead="uncertain:", style="yellow")

    listed = [f for f in outcome.findings if verbose or f.severity != "note"]
    shown = [
        f for i, f in enumerate(listed) if verbose or i < _MOST_FINDINGS or f.severity == "error"
    ]
    for finding in shown:
        add_finding(out, outcome, finding, verbose=verbose)
    for table in (timing.layer_table(analysis), timing.module_table(analysis)) if verbose else ():
        if table:
            out.add()
            out.table(table)
    closing = Lines(width)
    _add_closing(closing, outcome, [f for f in outcome.findings if f not in shown])
    if closing.lines:
        out.add()
        out.lines += closing.lines
    return out


def closing_line(results: Sequence[Result]) -> str:
    outcomes = [result for result in results if isinstance(result, Outcome)]
    named = list(with_targets(outcomes))
    failed = [
        f"{outcome.analysis.path} on {target.replace(',', '')}" if target else outcome.analysis.path
        for outcome, (_, target) in zip(outcomes, named, strict=True)
        if not outcome.passed
    ]
    noun = "check" if any(target for _, target in named) else "file"
    unusable = [result.path for result in results if isinstance(result, Unusable)]
    parts = [f"{len(outcomes) - len(failed)} passed"]
    for paths, what in ((failed, "failed"), (unusable, "could not be checked")):
        parts += [f"{len(paths)} {what} ({some(paths)})"] if paths else []
    return inert(f"{counted(len(results), noun)}: {', '.join(parts)}")


def add_finding(out: Lines, outcome: Outcome, finding: Finding, *, verbose: bool = False) -> None:
    analysis = outcome.analysis
    most = _EVERYTHING if verbose else 3
    out.add()
    out.add(phrases.title(finding), lead=phrases.label(finding), style=STYLES[finding.severity])
    if finding.nodes and (verbose or finding.rule != "input.dynamic-shape"):
        out.add(phrases.node_list(analysis, finding, most), indent=2, style="dim")
    for line in place_lines(analysis.graph, finding.culprits, _EVERYTHING if verbose else 2):
        out.add(line, indent=2, lead="at:", style="bold")
    for line in phrases.details(finding, most):
        out.add(line, indent=2)
    out.add(phrases.remedy(finding), indent=2, lead="fix:", style="green")
    for edit, line in zip(finding.edits, phrases.edit_lines(finding), strict=True):
        again = "The same edit as above." if edit.instead_of else "Export as above."
        text = line if out.is_first(edit) else again  # one way to export cures several findings
        out.add(text, indent=2, lead=f"{edit.framework}:", style="green", wrap=False)
    if effect := phrases.effect_of_cure(analysis, finding):
        out.add(effect.text, indent=2, lead=effect.kind, style="green")


def _add_closing(out: Lines, outcome: Outcome, unshown: list[Finding]) -> None:
    for severity, noun in (("warning", "more warning"), ("note", "note")):
        if rules := [_brief(outcome, f) for f in unshown if f.severity == severity]:
            lead = f"{counted(len(rules), noun)}:"
            out.add(f"{', '.join(rules)} (--verbose explains)", lead=lead, style=STYLES[severity])
    for why, count in Counter(outcome.suppressed.values()).items():
        words = "ignored" if why == "ignore" else "accepted by the baseline"
        out.add(f"{counted(count, 'finding')} {words}", style="dim")
    graph = outcome.analysis.graph
    places = [p for f in outcome.findings if f not in unshown for p in places_of(graph, f.culprits)]
    if graph.exporter == "torchscript" and places and not any(p.source.file for p in places):
        out.add("Export with verbose=True, and findings name their lines too.", style="dim")
    for place, command in enumerate(next_steps.next_commands(outcome)):
        out.add(command, lead="or:" if place else "next:", style="green", wrap=False)
    if hint := next_steps.hint(outcome):
        out.add(hint, style="dim")
    for gate in outcome.failed_gates.values():
        out.add(gate, lead="failed:", style=STYLES["error"])


def _brief(outcome: Outcome, finding: Finding) -> str:
    """The rule id, and for nodes on the CPU or a split Resize a few words more."""
    if finding.on_cpu and finding.nodes:
        operators = {node.op for node in finding.nodes}
        kind = f"{min(operators)} node" if len(operators) == 1 else "node"
        return f"{finding.rule} ({counted(len(finding.nodes), kind)} on the CPU)"
    if finding.rule == "resize.split":
        splits = (outcome.analysis.stages[node.index] for node in finding.nodes)
        words = (f"{prod(s):g}x as {', then '.join(f'{stage:g}x' for stage in s)}" for s in splits)
        return f"{finding.rule} ({'; '.join(dict.fromkeys(words))})"
    return finding.rule + (" (uncertain)" if finding.uncertain else "")
