"""The terminal report: the verdict, then the causes, the most harmful first."""

from collections import Counter
from collections.abc import Sequence
from math import prod

from tidlcheck.diagnose.finding import Finding
from tidlcheck.diagnose.verdict import verdict_on
from tidlcheck.report import commands, phrases, timing
from tidlcheck.report.items import with_targets
from tidlcheck.report.lines import Lines
from tidlcheck.report.sources import place_lines, places_of
from tidlcheck.words import counted, inert, some
from tidlcheck.workflow.outcome import Outcome, Result, Unusable

_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_MOST_FINDINGS = 6
_EVERYTHING = 1 << 30


def render(outcome: Outcome, *, verbose: bool = False, width: int | None = None) -> Lines:
    analysis, out = outcome.analysis, Lines(width)
    out.add(phrases.header(analysis), style="bold")
    out.add()
    severity = verdict_on(analysis).severity
    out.add(
        phrases.verdict_line(analysis),
        indent=2,
        style=_STYLES[severity] if severity else "bold green",
    )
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
    closing = _closing(outcome, [finding for finding in outcome.findings if finding not in shown])
    if closing:
        out.add()
    for lead, line, style in closing:
        out.add(line, lead=lead, style=style, wrap=lead not in ("next:", "or:"))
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
    analysis, most = outcome.analysis, _EVERYTHING if verbose else 3
    out.add()
    out.add(phrases.title(finding), lead=phrases.label(finding), style=_STYLES[finding.severity])
    if finding.nodes and (verbose or finding.rule != "input.dynamic-shape"):
        out.add(phrases.node_list(analysis, finding, most), indent=2, style="dim")
    for line in place_lines(analysis.graph, finding.culprits, _EVERYTHING if verbose else 2):
        out.add(line, indent=2, lead="at:", style="bold")
    for line in phrases.details(finding, most):
        out.add(line, indent=2)
    out.add(phrases.remedy(finding), indent=2, lead="fix:", style="green")
    for line in phrases.pytorch_lines(finding):
        if not out.has_said(line):  # one way to export cures several findings
            out.add(line, indent=2, lead="PyTorch:", style="green", wrap=False)
        else:
            again = "Export as above." if line.startswith("Export") else "The same edit as above."
            out.add(again, indent=2, lead="PyTorch:", style="green")
    if gain := phrases.cost_line(analysis, finding):
        lead, _, change = gain.partition(" ")
        out.add(change, indent=2, lead=lead.lower(), style="green")


def _closing(outcome: Outcome, unshown: list[Finding]) -> list[tuple[str, str, str]]:
    lines = []
    for severity in ("warning", "note"):
        rules = [_brief(outcome, finding) for finding in unshown if finding.severity == severity]
        if rules:
            lead = counted(len(rules), "more warning" if severity == "warning" else "note")
            lines.append(
                (f"{lead}:", f"{', '.join(rules)} (--verbose explains)", _STYLES[severity])
            )
    for why, count in Counter(outcome.suppressed.values()).items():
        words = "ignored" if why == "ignore" else "accepted by the baseline"
        lines.append(("", f"{counted(count, 'finding')} {words}", "dim"))
    graph = outcome.analysis.graph
    places = [p for f in outcome.findings if f not in unshown for p in places_of(graph, f.culprits)]
    if graph.exporter == "torchscript" and places and not any(p.source.file for p in places):
        lines.append(("", "Export with verbose=True, and findings name their lines too.", "dim"))
    for place, command in enumerate(commands.next_commands(outcome)):
        lines.append(("or:" if place else "next:", command, "green"))
    if guess := commands.guess_hint(outcome):
        lines.append(("", guess, "dim"))
    return lines + [("failed:", gate, _STYLES["error"]) for gate in outcome.failed_gates.values()]


def _brief(outcome: Outcome, finding: Finding) -> str:
    """A note that explains nodes on the CPU, or a split Resize, says so even here."""
    if finding.on_cpu and finding.nodes:
        operators = {node.op for node in finding.nodes}
        kind = f"{min(operators)} node" if len(operators) == 1 else "node"
        return f"{finding.rule} ({counted(len(finding.nodes), kind)} on the CPU)"
    if finding.rule == "resize.split":
        splits = (outcome.analysis.stages[node.index] for node in finding.nodes)
        words = (f"{prod(s):g}x as {', then '.join(f'{stage:g}x' for stage in s)}" for s in splits)
        return f"{finding.rule} ({'; '.join(dict.fromkeys(words))})"
    return finding.rule + (" (uncertain)" if finding.uncertain else "")
