"""What `tidlcheck fix` prints."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tidlcheck.base.words import counted, listed, scaled, shortened, some
from tidlcheck.commands.fix.candidate import Change
from tidlcheck.commands.fix.fixing import Fixed
from tidlcheck.findings.analysis import Analysis
from tidlcheck.formats import next_steps, phrases, timing
from tidlcheck.formats.data import model_data
from tidlcheck.formats.lines import Lines
from tidlcheck.formats.text import add_finding
from tidlcheck.model.equality.comparison import Comparison
from tidlcheck.workflow.invocation import Invocation
from tidlcheck.workflow.outcome import Outcome


def data(fixed: Fixed) -> dict[str, Any]:
    """The JSON of `fix`. The keys of the first target stand at the top too."""
    found = fixed.comparison
    targets = [
        {
            "before": model_data(result.before),
            "after": model_data(result.after) if result.after else None,
            "options": dict(result.options),
        }
        for result in fixed.results
    ]
    return {
        "written": fixed.written,
        **targets[0],
        "changes": list(map(change_data, fixed.changes)),
        "test": found and {"equal": found.equal, "inputs": found.trials, "message": tested(found)},
        "cautions": list(fixed.cautions),
        **({"targets": targets} if len(targets) > 1 else {}),
    }


def change_data(change: Change) -> dict[str, Any]:
    return {
        "summary": change.summary,
        "nodes": list(change.nodes),
        "added_macs": change.added_macs,
        "exact": change.exact,
    }


def render(fixed: Fixed, invocation: Invocation, width: int | None) -> Lines:
    out = Lines(width)
    for result in fixed.results:
        out.add(phrases.header(result.before), style="bold")
        out.add()
        out.add(state(result.before), indent=2, lead="before:", style="bold")
        if result.after:
            lead = "after: " if fixed.written else "at best:"
            condition = "; with the options below" if result.options and fixed.written else ""
            out.add(state(result.after) + condition, indent=2, lead=lead, style="bold")
        out.add()
    for change in fixed.changes:
        out.add(_change(change), lead="-")
        for summary in change.further:
            out.add(f"{summary[0].lower()}{summary[1:]}.", indent=2, lead="Within that:")
    if found := fixed.comparison:
        out.add()
        lead, style = ("test:", "bold green") if found.equal else ("not equal:", "bold red")
        out.add(tested(found), lead=lead, style=style)
        if found.equal and not found.outputs_vary:
            doubt = "The outputs were the same for every input, so this shows little. Are the weights trained?"
            out.add(doubt, lead="warning:", style="bold yellow")
    for caution in fixed.cautions:
        out.add(caution, lead="warning:", style="bold yellow")
    _add_ending(out, fixed)
    for result in fixed.results:
        if result.after:
            where = f" on {result.after.target.name}" if len(fixed.results) > 1 else ""
            _add_remainder(out, result.after, result.options if fixed.written else {}, where)
    (first, *others) = fixed.results
    if not others and first.after and first.after.passes and not first.after.unrunnable:
        command = next_steps.script_command(first.after.path, invocation, first.options)
        out.add()
        out.add(command, lead="next:", style="green", wrap=False)
        if not invocation.has_inputs:
            out.add(next_steps.RANDOM_HINT, style="dim")
    return out


def _add_ending(out: Lines, fixed: Fixed) -> None:
    after = [result.after for result in fixed.results if result.after]
    if fixed.written and fixed.changes:
        out.add(f"Wrote {after[0].path}.")
    elif fixed.written:
        out.add(f"No change to the model helps, so {after[0].path} is a copy.")
    elif after:
        failing = listed(analysis.target.name for analysis in after if not analysis.passes)
        text = (
            f"No one model was found that suits every target: the errors below remain on {failing}. "
            "Nothing was written. --soc and --tidl choose one target."
        )
        out.add(text, style="bold red")


def _add_remainder(out: Lines, after: Analysis, options: Mapping[str, object], where: str) -> None:
    if options:
        needed = f"The verdict{where or ' above'} holds only with these, since no change to the model does their job:"
        out.add(needed, lead="options:", style="bold yellow")
        out.add(phrases.options_to_paste(options), indent=2, wrap=False)
    remaining = [finding for finding in after.findings if finding.severity != "note"]
    if remaining:
        out.add()
        out.add(f"What remains{where}", style="bold")
    for finding in remaining:
        add_finding(out, Outcome(after), replace(finding, command=None))


def state(analysis: Analysis) -> str:
    time = f"; an estimated {timing.with_range(analysis.tally.latency)}"
    return phrases.verdict(analysis) + ("" if analysis.tally.ms is None else time)


def _change(change: Change) -> str:
    if not change.nodes:
        return f"{change.summary}."
    macs = f"{'+' if change.added_macs > 0 else '-'}{scaled(abs(change.added_macs), 'MACs')}"
    names = some([shortened(name, 50) for name in change.nodes], 2)
    return f"{change.summary}: {names} ({macs if change.added_macs else 'MACs unchanged'})."


def tested(found: Comparison) -> str:
    gap = f"{found.largest_difference:.2g}, in the output {found.output}, whose values reach {found.largest_value:.3g}"
    if found.failure:
        return (
            f"the result does not run ({found.failure}). Nothing was written; please report this."
        )
    if not found.equal and found.chaotic > found.trials:
        return "rounding changes the original's outputs too much for a test. Nothing was written; try --inputs."
    if not found.equal:
        return f"the results differ by {gap}. Nothing was written; please report this."
    differs = found.largest_difference
    measure = f"the largest difference is {gap}" if differs else "the outputs are identical"
    text = f"on {counted(found.trials, 'input')} {measure}. That is in floating point, before TIDL quantises."
    if found.chaotic:
        text += f" On {found.chaotic} more, rounding changes the original's outputs too much, so they were not judged."
    if found.guided:
        text += (
            " Rounding changed what a node picks or rounds to, so what enters each such "
            "node was compared, and both models went on from the same values."
        )
    return text
