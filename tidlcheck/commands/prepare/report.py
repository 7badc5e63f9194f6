"""What `tidlcheck prepare` prints."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tidlcheck.base.words import counted, listed, two_digits
from tidlcheck.commands.accuracy.data import data as accuracy_data
from tidlcheck.commands.accuracy.figures import add_figures
from tidlcheck.commands.accuracy.report import add_losses
from tidlcheck.commands.fix.candidate import Change
from tidlcheck.commands.fix.report import change_data, state
from tidlcheck.commands.prepare.page import PAGE
from tidlcheck.commands.prepare.preparing import Prepared
from tidlcheck.commands.script.report import add_next_steps
from tidlcheck.findings.analysis import Analysis
from tidlcheck.formats import phrases
from tidlcheck.formats.data import model_data, rounded
from tidlcheck.formats.lines import Lines
from tidlcheck.formats.text import add_finding
from tidlcheck.workflow.outcome import Outcome

_MOST_CHANGES = 6
_ROUTES = {"whole": "as a whole", "cut": "cut at its heads", "prototxt": "with a prototxt"}


def data(results: Sequence[Prepared]) -> dict[str, Any]:
    """The keys of the first target stand at the top too."""
    each = list(map(_data, results))
    return {**each[0], **({"targets": each} if each[1:] else {})}


def _data(result: Prepared) -> dict[str, Any]:
    script, after = result.script, _after(result)
    route = next(iter(result.routes), None)
    choices = script.choices if script else route.plan.choices if route else {}
    return {
        "written": script is not None,
        "folder": script and str(script.folder),
        "why_not": result.obstacle or None,
        "before": model_data(result.before),
        "after": after and {**model_data(after), "path": script.model if script else after.path},
        "changes": list(map(change_data, route.changes if route else ())),
        "options": {name: choice.value for name, choice in choices.items()},
        "model": script and script.model,
        "tail": script and script.tail,
        "routes": [
            {
                "route": each.name,
                "ms": rounded(each.ms),
                "tail_ms": rounded(each.tail_ms),
                "sound": each.is_sound,
            }
            for each in result.routes
        ],
        "accuracy": result.assessment and accuracy_data(result.assessment),
        "notes": _notes(result),
    }


def _after(result: Prepared) -> Analysis | None:
    if result.script:
        return result.script.analysis
    return (
        replace(result.routes[0].plan.analysis, path=result.before.path) if result.routes else None
    )


def _notes(result: Prepared) -> list[str]:
    of_route = result.routes[0].remarks if result.routes else ()
    of_accuracy = result.assessment.warnings if result.assessment else ()
    of_script = result.script.remarks if result.script else ()
    return list(dict.fromkeys((*result.remarks, *of_route, *of_accuracy, *of_script)))


def render(result: Prepared, width: int | None) -> Lines:
    out = Lines(width)
    out.add(phrases.header(result.before), style="bold")
    out.add(result.before.target.tools_advice)
    out.add(state(result.before), indent=2, lead="before:", style="bold")
    if after := _after(result):
        route = result.routes[0]
        tail = f", and {two_digits(route.tail_ms)} ms for the tail" if route.tail_ms else ""
        out.add(
            state(after) + tail,
            indent=2,
            lead="after: " if result.script else "at best:",
            style="bold",
        )
        if result.routes[1:]:
            out.add(_routes(result), indent=2, lead="route: ", style="bold")
        _add_changes(out, route.changes)
        _add_accuracy(out, result)
        for finding in after.findings:
            if finding.severity == "error" or finding in after.serious_faults:
                add_finding(out, Outcome(after), replace(finding, command=None, gain=None))
    out.add()
    for note in _notes(result):
        out.add(note, lead="note:", style="bold yellow")
    if result.script:
        out.add(f"compile.py gives the reason for each option, and {PAGE} shows the partition.")
        add_next_steps(out, result.script)
    else:
        out.add(f"Nothing was written, since {result.obstacle.rstrip('.')}.", style="bold red")
    return out


def _routes(result: Prepared) -> str:
    chosen, *others = result.routes
    now = chosen.plan.analysis.tally.latency.ms + chosen.tail_ms
    total = f"{two_digits(chosen.ms)} ms in all"
    if two_digits(now) != two_digits(chosen.ms):
        total = f"{two_digits(now)} ms in all; before the options below, {two_digits(chosen.ms)}"
    times = (
        f"{two_digits(each.ms)} ms {_ROUTES[each.name]}"
        + ("" if each.rank[:2] <= chosen.rank[:2] else ", with faults")
        + ", which loses its accuracy" * each.is_too_inexact
        for each in others
    )
    return f"{_ROUTES[chosen.name]}, {total}; against {listed(times)}"


def _add_changes(out: Lines, changes: Sequence[Change]) -> None:
    out.add()
    if not changes:
        out.add("The model needs no change.")
    shown = [c for place, c in enumerate(changes) if place < _MOST_CHANGES or not c.exact]
    for change in shown:
        nodes = f" ({counted(len(change.nodes), 'node')})" if change.nodes else ""
        out.add(f"{change.summary}{nodes}.", lead="-")
    if left := len(changes) - len(shown):
        out.add(f"And {counted(left, 'more change')}; --format json lists them.", lead="-")


def _add_accuracy(out: Lines, result: Prepared) -> None:
    if found := result.assessment:
        out.add()
        options = found.run.compile.options
        under = f", with {phrases.options_to_paste(options)}" if options else ""
        out.add(f"Simulated at {found.run.compile.scheme.bits} bits{under}:")
        add_figures(out, found.run, found.labels)
        if result.obstacle:
            add_losses(out, found)
