"""The terminal report: the verdict, then the causes, the most harmful first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from tidlcheck.advice.cure import Cure
from tidlcheck.base.words import counted, inert, some
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.findings.verdict import verdict_on
from tidlcheck.formats import next_steps, phrases, timing
from tidlcheck.formats.items import with_targets
from tidlcheck.formats.lines import STYLES, Lines
from tidlcheck.formats.sources import place_lines, places_of
from tidlcheck.workflow.outcome import Outcome, Result, Unusable

_MOST_LINES = 25
_EVERYTHING = 1 << 30


def render(outcome: Outcome, *, verbose: bool = False, width: int | None = None) -> Lines:
    """Without `verbose`, findings give up their details until the report fits one screen."""
    serious = [finding for finding in outcome.findings if finding.severity != "note"]
    cure = next_steps.cure(outcome)
    if verbose:
        layout = _Layout(outcome.findings)
    else:
        fitting = (
            each
            for each in _layouts(serious, cure)
            if len(_report(outcome, cure, each, None).lines) <= _MOST_LINES
        )
        layout = next(fitting, None) or _Layout((), [f for f in serious if f.severity == "error"])
    return _report(outcome, cure, layout, width, verbose=verbose)


class _Layout(NamedTuple):
    """A finding that is in none of these is only named, at the end."""

    in_full: Sequence[Finding]
    with_remedy: Sequence[Finding] = ()
    in_a_line: Sequence[Finding] = ()
    cured: Sequence[Finding] = ()  # a line each, below their one cure
    with_edit: Sequence[Finding] = ()  # those of them that also show what to write instead


def _layouts(serious: Sequence[Finding], cure: Cure) -> Iterator[_Layout]:
    """From the fullest on. What the user must do by hand keeps its details longest."""
    if cure.command == "fix" or not cure.findings[1:]:  # a detector's findings overlap
        yield _Layout(serious[:_MOST_LINES])
    cured = cure.findings if cure.findings[1:] else ()
    by_hand = [finding for finding in serious if finding not in cured][:_MOST_LINES]
    for count in reversed(range(min(len(by_hand), 3) + 1)):
        for with_edit in (cured, ()):
            yield _Layout(by_hand[:count], by_hand[count:], (), cured, with_edit)
    for count in reversed(range(len(by_hand))):
        yield _Layout((), by_hand[:count], by_hand[count:], cured)
    urgent = [f for f in serious if f.severity == "error" or f in by_hand or f in cured]
    for count in reversed(
        range(sum(f.severity == "error" for f in serious), min(len(urgent), _MOST_LINES))
    ):
        kept = urgent[:count]
        yield _Layout((), (), [f for f in kept if f not in cured], [f for f in kept if f in cured])


def _report(
    outcome: Outcome, cure: Cure, layout: _Layout, width: int | None, *, verbose: bool = False
) -> Lines:
    analysis = outcome.analysis
    out = Lines(width)
    _add_summary(out, analysis, verbose=verbose)
    if layout.cured:
        out.add()
        out.add(phrases.cure_line(analysis, cure), style="bold green")
        for finding in layout.cured:
            _add_line(out, analysis, finding, indent=2)
            if finding in layout.with_edit:
                _add_edits(out, finding, indent=4, most=1)
    for finding in layout.in_full:
        add_finding(out, outcome, finding, verbose=verbose)
    if layout.with_remedy or layout.in_a_line:
        out.add()
    for finding in (*layout.with_remedy, *layout.in_a_line):
        _add_line(out, analysis, finding)
        if finding in layout.with_remedy:
            out.add(phrases.remedy(finding), indent=2, lead="fix:", style="green")
    for table in (timing.layer_table(analysis), timing.module_table(analysis)) if verbose else ():
        if table:
            out.add()
            out.table(table)
    closing = Lines(width)
    if cure.gain and not layout.cured:
        closing.add(phrases.cure_line(analysis, cure), style="bold green")
    _add_closing(closing, outcome, layout)
    if closing.lines:
        out.add()
        out.lines += closing.lines
    return out


def _add_summary(out: Lines, analysis: Analysis, *, verbose: bool) -> None:
    out.add(phrases.header(analysis), style="bold")
    if advice := analysis.target.tools_advice:
        out.add(advice)
    verdict = verdict_on(analysis)
    style = STYLES[verdict.severity] if verdict.severity else "bold green"
    out.add(phrases.verdict_line(analysis) if verbose else f"{verdict}.", indent=2, style=style)
    out.add(timing.time_line(analysis.tally, with_reasons=verbose), indent=2)
    for line in phrases.side_lines(analysis):
        out.add(line, indent=2, wrap=False)
    if cautions := phrases.caution_lines(analysis):
        out.add(" ".join(cautions), indent=2, lead="uncertain:", style="yellow")
    if line := phrases.survey_line(analysis):
        out.add(line, indent=2, style="dim", wrap=False)


def _add_line(out: Lines, analysis: Analysis, finding: Finding, indent: int = 0) -> None:
    places = places_of(analysis.graph, finding.culprits)
    where = ""
    if places:
        without_code = places[0]._replace(source=replace(places[0].source, code=""))
        where = f"{without_code}{f' and {len(places) - 1:,} more' if places[1:] else ''}"
    elif finding.culprits:
        where = phrases.node_list(analysis, finding, 1)
    text = phrases.title(finding) + (f", at {where}" if where else "")
    out.add(text, indent=indent, lead=phrases.label(finding), style=STYLES[finding.severity])


def in_one_line(outcome: Outcome) -> Lines:
    """For the hook, which has little to say of a model that passes."""
    out = Lines()
    analysis = outcome.analysis
    is_quiet = all(finding.severity == "note" for finding in outcome.findings)
    line = phrases.in_one_line(analysis, outcome.findings, analysis.path)
    out.add(line, style="" if is_quiet else STYLES["warning"])
    return out


def closing_line(results: Sequence[Result]) -> str:
    outcomes = [result for result in results if isinstance(result, Outcome)]
    named = list(with_targets(outcomes))
    failed = [
        f"{outcome.analysis.path} on {outcome.analysis.target.name.replace(',', '')}"
        if target
        else outcome.analysis.path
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
    _add_edits(out, finding, indent=2, most=_EVERYTHING)
    if effect := phrases.effect_of_cure(analysis, finding):
        out.add(effect.text, indent=2, lead=effect.kind, style="green")


def _add_edits(out: Lines, finding: Finding, indent: int, most: int) -> None:
    for edit, line in zip(finding.edits[:most], phrases.edit_lines(finding), strict=False):
        again = "The same edit as above." if edit.instead_of else "Export as above."
        text = line if out.is_first(edit) else again  # one way to export cures several findings
        out.add(text, indent=indent, lead=f"{edit.framework}:", style="green", wrap=False)


def _add_closing(out: Lines, outcome: Outcome, layout: _Layout) -> None:
    shown = [finding for part in layout for finding in part]
    unshown = [f for f in outcome.findings if f not in shown and not f.is_harmless]
    named = [
        f"{counted(len(rules), noun)}: {some(rules, 4)}"
        for severity, noun in (("warning", "more warning"), ("note", "note"))
        if (rules := [_brief(outcome, f) for f in unshown if f.severity == severity])
    ]
    is_abridged = len(shown) > len(layout.in_full)
    if named:
        out.add(f"{'; '.join(named)} (--verbose explains)", style=STYLES["note"])
    elif is_abridged:
        out.add("--verbose gives each finding in full.", style="dim")
    for why, count in Counter(outcome.suppressed.values()).items():
        words = "ignored" if why == "ignore" else "accepted by the baseline"
        out.add(f"{counted(count, 'finding')} {words}", style="dim")
    graph = outcome.analysis.graph
    places = [p for f in layout.in_full for p in places_of(graph, f.culprits)]
    if (
        graph.exporter == "torchscript"
        and places
        and not is_abridged
        and not any(p.source.file for p in places)
    ):
        out.add("Export with verbose=True, and findings name their lines too.", style="dim")
    if command := next_steps.next_command(outcome):
        out.add(command, lead="next:", style="green", wrap=False)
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
