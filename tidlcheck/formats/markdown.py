"""--format markdown, for a pull request."""

import re
from collections.abc import Iterator, Sequence

from tidlcheck.base.words import counted, printable
from tidlcheck.formats import next_steps, phrases, timing
from tidlcheck.formats.sources import place_lines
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
    return "\n\n".join("\n".join(_section(result)) for result in results)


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
    for place, command in enumerate(next_steps.next_commands(result)):
        yield from ("", f"{'Or' if place else 'Next'}: {code(command)}")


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
