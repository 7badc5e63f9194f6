"""What `tidlcheck compare` prints: two exports side by side, one model across targets, or a ranking."""

from collections.abc import Sequence
from typing import Any, cast

from tidlcheck.base.words import counted, percent, scaled, some
from tidlcheck.commands.compare.candidates import Candidate, ranking
from tidlcheck.commands.compare.exports import Comparison
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.verdict import verdict_on
from tidlcheck.formats import json_report, markdown, phrases, timing
from tidlcheck.formats.data import finding_data, model_data
from tidlcheck.formats.lines import Lines

Table = list[list[str]]
Sections = list[tuple[str, list[str]]]
_SIZES = ["estimated ms", "MACs", "on C7x", "weights"]
_COLUMNS = [*_SIZES, "C7x nodes", "CPU nodes", "subgraphs", "crossing", "verdict"]
_MOST_LINES = 12


def two_exports(
    pairs: Sequence[Comparison],
    candidates: Sequence[Candidate],
    output_format: str,
    width: int | None,
) -> Lines | str:
    """The report on an old and a new export, with one comparison for each target."""
    by_analysis = {each.exported: each for each in candidates}
    rows = [(by_analysis[pair.before], by_analysis[pair.after]) for pair in pairs]
    if output_format == "json":
        changes = list(map(_changes_data, pairs))
        more = {"changes_by_target": changes} if len(pairs) > 1 else {}
        both = [each for row in rows for each in row]
        return _document(both, [new for _, new in rows], changes=changes[0], **more)
    parts = []
    for pair, row in zip(pairs, rows, strict=True):
        heading = f"Two exports on {phrases.target_line(pair.after.target)}"
        table = _table(["model"], [[each.exported.path] for each in row], row)
        parts.append(_laid_out(heading, table, _changes(pair), output_format, width))
    if output_format == "markdown":
        return "\n\n".join(map(str, parts))
    out = Lines(width)
    for part in cast(list[Lines], parts):
        if out.lines:
            out.add()
        out.lines += part.lines
    return out


def across_targets(
    candidates: Sequence[Candidate], output_format: str, width: int | None
) -> Lines | str:
    if output_format == "json":
        return _document(candidates, candidates)
    targets = (each.exported.target for each in candidates)
    names = [[target.chip_name, target.version, target.evidence] for target in targets]
    table = _table(["chip", "TIDL", "rules"], names, candidates)
    return _laid_out(candidates[0].exported.path, table, [], output_format, width)


def ranked(candidates: Sequence[Candidate], output_format: str, width: int | None) -> Lines | str:
    """The report on several candidates, the best first."""
    order = ranking(candidates)
    if output_format == "json":
        return _document(candidates, candidates, ranking=order)
    lines = {phrases.target_line(each.exported.target) for each in candidates}
    best_first = [candidates[index] for index in order]
    names = []
    for rank, analysis in enumerate((each.exported for each in best_first), start=1):
        target = f"{analysis.target.chip_name} {analysis.target.version}"
        names.append([str(rank), analysis.path, *[target] * (len(lines) > 1)])
    table = _table(["", "model", *["target"] * (len(lines) > 1)], names, best_first)
    after = " after `fix`" * any(each.fixed for each in candidates)
    heading = f"Candidates, the fastest{after} first and those with errors last"
    heading = heading if len(lines) > 1 else f"{heading}, on {min(lines)}"
    return _laid_out(heading, table, [], output_format, width)


def _document(shown: Sequence[Candidate], judged: Sequence[Candidate], **more: object) -> str:
    def data(each: Candidate) -> dict[str, Any]:
        fixed = each.fixed and {**model_data(each.fixed), "path": each.exported.path}
        return {**model_data(each.exported), "after_fix": fixed, "too_slow": each.is_too_slow}

    passed = all(each.passes for each in judged)
    return json_report.document(passed=passed, models=list(map(data, shown)), **more)


def _table(titles: Sequence[str], names: Table, candidates: Sequence[Candidate]) -> Table:
    """A column that no candidate fills is left out."""
    table = [[*titles, "after fix", "limit", *_COLUMNS, "errors and warnings"]]
    for own, each in zip(names, candidates, strict=True):
        rules = list(dict.fromkeys(f.rule for f in each.exported.findings if f.severity != "note"))
        limit = f"over {each.most_ms:g} ms" if each.is_too_slow else ""
        table.append([*own, _after_fix(each.fixed), limit, *_figures(each.exported), some(rules)])
    filled = (column for column in zip(*table, strict=True) if any(column[1:]))
    return list(map(list, zip(*filled, strict=True)))


def _after_fix(fixed: Analysis | None) -> str:
    if fixed is None:
        return ""
    time = "-" if fixed.tally.ms is None else timing.with_range(fixed.tally.latency)
    return time if fixed.passes else f"{time}, with errors"


def _figures(analysis: Analysis) -> list[str]:
    tally = analysis.tally
    exact = phrases.shows_macs(analysis)
    return [
        "-" if tally.ms is None else timing.with_range(tally.latency).replace(" ms", ""),
        scaled(tally.macs, "").rstrip() if exact else "-",
        percent(tally.offloaded_macs, tally.macs) if exact else "-",
        scaled(tally.weight_bytes, "B"),
        f"{tally.offloaded:,}",
        f"{tally.cpu_nodes:,}",
        str(tally.subgraphs),
        scaled(tally.crossing_bytes, "B") if exact else "-",
        str(verdict_on(analysis)),
    ]


def _changes(comparison: Comparison) -> Sections:
    before, after = comparison.before, comparison.after
    to_cpu, to_c7x = [], []
    for old, new in comparison.moved:
        name = f"{after.graph.title(new)} ({new.op})"
        if reasons := after.partition.verdicts[new.index].reasons:
            to_cpu.append(f"{name}: {reasons[0].rule}")
        else:
            to_c7x.append(f"{name}: was {before.partition.verdicts[old.index].reasons[0].rule}")
    added = [
        f"{phrases.label(f)} {phrases.title(f)}. {f.details[0]}" for f in comparison.new_findings
    ]
    gone = [f"{phrases.label(f)} {phrases.title(f)}" for f in comparison.gone_findings]
    sections = [("Moved to the CPU", to_cpu), ("Moved to the C7x", to_c7x)]
    sections += [("New findings", added), ("Findings gone or smaller", gone)]
    for heading, analysis, nodes in (
        ("Added", after, comparison.added),
        ("Removed", before, comparison.removed),
    ):
        on_cpu = [
            f"{analysis.graph.title(n)} ({n.op})" for n in nodes if analysis.subgraph_of(n) is None
        ]
        offloaded = len(nodes) - len(on_cpu)
        lines = [f"{counted(offloaded, 'node')} on the C7x"] if offloaded else []
        lines += [f"{counted(len(on_cpu), 'node')} on the CPU: {some(on_cpu)}"] if on_cpu else []
        sections.append((heading, lines))
    return [section for section in sections if section[1]] or [
        ("No node changed side, and no finding changed.", [])
    ]


def _changes_data(comparison: Comparison) -> dict[str, Any]:
    after = comparison.after
    moved = [
        {
            "before": old.id,
            "after": new.id,
            "op": new.op,
            "to": "cpu" if after.subgraph_of(new) is None else "c7x",
        }
        for old, new in comparison.moved
    ]
    return {
        "moved": moved,
        "added": [node.id for node in comparison.added],
        "removed": [node.id for node in comparison.removed],
        "new_findings": list(map(finding_data, comparison.new_findings)),
        "gone_findings": list(map(finding_data, comparison.gone_findings)),
    }


def _laid_out(
    heading: str, table: Table, sections: Sections, output_format: str, width: int | None
) -> Lines | str:
    def cut_short(lines: Sequence[str]) -> list[str]:
        left = len(lines) - _MOST_LINES
        return [*lines[:_MOST_LINES], *([f"and {left:,} more"] if left > 0 else [])]

    sections = [(title, cut_short(lines)) for title, lines in sections]
    if output_format == "markdown":
        parts = [f"### {markdown.escaped(heading)}", "", *markdown.table(table)]
        for title, lines in sections:
            parts += ["", f"**{title}**", "", *(f"- {markdown.escaped(line)}" for line in lines)]
        return "\n".join(parts).rstrip()
    out = Lines(width)
    out.add(heading, style="bold")
    out.add()
    out.table(table)
    for title, lines in sections:
        out.add()
        out.add(title, style="bold")
        for line in lines:
            out.add(line, indent=2)
    return out
