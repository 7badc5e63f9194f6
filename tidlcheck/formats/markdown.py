"""--format markdown, for a pull request."""

import re
from collections.abc import Iterator, Sequence

from tidlcheck.base.words import counted, printable, scaled, some, two_digits
from tidlcheck.findings.verdict import verdict_on
from tidlcheck.formats import next_steps, phrases, timing
from tidlcheck.formats.sources import place_lines
from tidlcheck.workflow.baseline_entry import BaselineEntry
from tidlcheck.workflow.outcome import Outcome, Result, Unusable


def escaped(text: str) -> str:
    """Plain text: no markup, link, mention, emoji or formula survives."""
    marks = r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])|:(?=[\w:/+-])|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )"
    # GitHub finds mentions after it has read the Markdown, so an escape does not stop them.
    return re.sub(marks, r"\\\g<0>", printable(text)).replace("@", "@&#8203;")


def code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}" if "`" in text else f"`{printable(text)}`"


def with_code(text: str) -> str:
    """Escapes one of our own sentences, whose backticks mark code."""
    return "".join(code(part) if n % 2 else escaped(part) for n, part in enumerate(text.split("`")))


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    lines = ["| " + " | ".join(map(escaped, row)) + " |" for row in rows]
    return [lines[0], "|" + "---|" * len(rows[0]), *lines[1:]]


def render(results: Sequence[Result]) -> str:
    if not results:
        return ""
    telling = (r for r in results if isinstance(r, Unusable) or _has_details(r))
    return "\n\n".join("\n".join(part) for part in (_summary(results), *map(_section, telling)))


def _has_details(outcome: Outcome) -> bool:
    return bool(outcome.findings or outcome.failed_gates or outcome.analysis.uncertain)


def _summary(results: Sequence[Result]) -> list[str]:
    heading = ["Model", "Target", "Result", "Verdict", "Estimated ms", "Subgraphs", "CPU nodes"]
    rows = [[*heading, "Since the baseline"], *map(_row, results)]
    has_baseline = any(isinstance(each, Outcome) and each.has_baseline for each in results)
    return table(rows if has_baseline else [row[:-1] for row in rows])


def _row(result: Result) -> list[str]:
    if isinstance(result, Unusable):
        return [result.path, "", "not checked", *[""] * 5]
    analysis, tally = result.analysis, result.analysis.tally
    return [
        analysis.path,
        f"{analysis.target.name} ({analysis.target.evidence})",
        "passed" if result.passed else "failed",
        str(verdict_on(analysis)),
        "unknown" if tally.ms is None else two_digits(tally.ms),
        str(tally.subgraphs),
        f"{tally.cpu_nodes:,} of {tally.nodes:,}",
        "; ".join(_changes(result)) or "no change" * result.has_baseline,
    ]


def _changes(outcome: Outcome) -> Iterator[str]:
    before = outcome.before
    if before is None:
        yield from ["not in it"] * outcome.has_baseline
        return
    now = BaselineEntry.of(outcome.analysis)
    if before.ms is not None and now.ms != before.ms:
        yield f"{two_digits(before.ms)} ms, now {'unknown' if now.ms is None else two_digits(now.ms)}"
    if now.subgraphs != before.subgraphs:
        yield f"{counted(before.subgraphs, 'subgraph')}, now {now.subgraphs}"
    if (old := scaled(before.macs, "MACs")) != (new := scaled(now.macs, "MACs")):
        yield f"{old}, now {new}"
    for word, rules in (
        ("new", [f.rule for f in outcome.failing]),
        ("gone", [rule for rule in before.severities if rule not in now.severities]),
    ):
        yield from [f"{word}: {some(list(dict.fromkeys(rules)))}"] if rules else []


def _section(result: Result) -> Iterator[str]:
    if isinstance(result, Unusable):
        yield from (f"### {escaped(result.path)}: not checked", "", escaped(result.error))
        return
    analysis = result.analysis
    yield f"### {escaped(analysis.path)}: {'passed' if result.passed else 'failed'}"
    yield from ("", f"**{escaped(phrases.verdict(analysis))}**", "")
    yield from (escaped(timing.time_line(analysis.tally)), "")
    yield escaped(phrases.target_line(analysis.target))
    for line in phrases.caution_lines(analysis):
        yield from ("", f"Uncertain: {escaped(line)}")
    for gate in result.failed_gates.values():
        yield from ("", f"**Failed:** {escaped(gate)}")
    yield from _findings(result)
    if (cure := next_steps.cure(result)).gain:
        yield from ("", with_code(phrases.cure_line(analysis, cure)))
    if command := next_steps.next_command(result):
        yield from ("", f"Next: {code(command)}")


def _findings(outcome: Outcome) -> Iterator[str]:
    analysis = outcome.analysis
    for finding in (f for f in outcome.findings if f.severity != "note"):
        title = escaped(phrases.title(finding))
        yield from ("", f"**{finding.severity}** {code(finding.rule)} {title}", "")
        if finding.nodes:
            yield f"- Nodes: {code(phrases.node_list(analysis, finding))}"
        yield from (f"- At: {code(line)}" for line in place_lines(analysis.graph, finding.culprits))
        yield from (f"- {escaped(line)}" for line in phrases.details(finding))
        yield f"- Fix: {escaped(phrases.remedy(finding).replace('`', ''))}"
        lead = phrases.framework(finding)
        yield from (f"- {lead}: {with_code(line)}" for line in phrases.edit_lines(finding))
        if gain := phrases.effect_of_cure(analysis, finding):
            yield f"- {escaped(str(gain))}"
    notes = [code(finding.rule) for finding in outcome.findings if finding.severity == "note"]
    if notes:
        yield from ("", f"{counted(len(notes), 'note')}: {', '.join(notes)}")
    if outcome.suppressed:
        yield from (
            "",
            f"{counted(len(outcome.suppressed), 'finding')} ignored or in the baseline.",
        )
