"""The figures of one simulation, in words: the task's measure first, and then each output's ratio."""

from collections.abc import Iterator

from tidlcheck.base.words import NAME_WIDTH, counted, percent, shortened
from tidlcheck.commands.accuracy.labelled import Labels
from tidlcheck.estimate.quantisation.agreement import Agreement
from tidlcheck.estimate.quantisation.grades import (
    USABLE,
    Grade,
    Output,
    grade_of,
    task_grade,
    worst_of,
)
from tidlcheck.estimate.quantisation.measuring import Noise
from tidlcheck.estimate.quantisation.scheme import decibels
from tidlcheck.estimate.quantisation.simulation import Simulation
from tidlcheck.formats.lines import Lines

_MOST_PARTS = 6
_MOST_HEADS = 2
_NOTABLE_OFFSET = 3  # dB
_TITLES = {"top class": "Classes", "pixel class": "Pixels", "boxes": "Boxes", "values": "Values"}


def add_figures(out: Lines, run: Simulation, labels: Labels) -> None:
    measured = [each for each in run.agreements if each.total]
    for agreement in measured:
        served = [output for output in run.outputs if output.agreement is agreement]
        name = f" of {shortened(agreement.task.outputs[0], NAME_WIDTH)}" if measured[1:] else ""
        grade = worst_of(output.grade for output in served)
        lead = f"{_TITLES[agreement.task.kind]}{name}:"
        out.add(_measure(agreement, grade), indent=2, lead=lead, style=_style(grade))
    if top := labels.top_1(run):
        before, after = (percent(right, top.frames) for right in (top.before, top.after))
        change = (
            f"{100 * (top.after - top.before) / top.frames:+.1f} ± {100 * top.margin:.1f} points"
        )
        text = f"{before} in float, {after} simulated ({change}, on {counted(top.frames, 'frame')})"
        out.add(text, indent=2, lead="Top-1:", style="bold")
    shown = list(run.outputs)
    if any(each.task.kind == "boxes" for each in measured):  # they speak for all the heads
        shown = sorted(shown, key=lambda output: output.worst or 0)[:_MOST_HEADS]
    for output in shown:
        lead = f"{shortened(output.name, NAME_WIDTH)}:"
        text = ", ".join((output.grade, *_of_output(run, output)))
        out.add(text, indent=2, lead=lead, style=_style(output.grade))
        parts = sorted(output.parts.items(), key=lambda part: part[1].varying_decibels or 0)
        for part, noise in parts[:_MOST_PARTS]:
            lead = f"{'its part' if output.noise.values else 'chosen from'} {shortened(part, NAME_WIDTH)}:"
            out.add(
                ", ".join((grade_of(noise.varying_decibels), *_ratio(noise))), indent=4, lead=lead
            )


def _style(grade: Grade) -> str:
    return "bold green" if grade in USABLE else "bold yellow"


def _measure(agreement: Agreement, grade: Grade) -> str:
    same, total = agreement.same, agreement.total
    frames = counted(len(agreement.by_frame), "frame")
    found = {
        "top class": f"the same top class as in float in {same:,} of {counted(total, 'frame')}",
        "pixel class": f"{_share(same / total)} have the same class as in float, in {frames}",
        "boxes": f"{same:,} of {total:,} match the float model's after suppression, in {frames}",
        "values": f"{percent(same, total)} of {total:,} equal the float model's",
    }[agreement.task.kind]
    low, high = map(_share, agreement.interval)
    text = f"{found}. On more such frames, expect {low} to {high}."
    if agreement.task.weight == "shown":
        return f"if the channels are classes, {text}"
    if worst_of((grade, task_grade(agreement))) != task_grade(agreement):
        is_one_class = len(agreement.of_class) == 1
        return f"{text} {'One class alone proves' if is_one_class else 'That proves'} no better grade than below."
    return text


def _share(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%" if share > 0.9 else f"{share:.0%}"


def _ratio(noise: Noise, scope: str = "") -> Iterator[str]:
    whole = noise.decibels
    varying = noise.varying_decibels
    if whole is None or varying is None:
        return
    # The tables' own error is not simulated, so nothing above it can be promised.
    if varying > (most := decibels("most_shown")):
        yield f"over {most:.0f} dB{scope}"
        return
    offset = f" ({whole:.0f} dB with its offset)" if whole - varying >= _NOTABLE_OFFSET else ""
    yield f"{varying:.0f} dB{scope}{offset}"


def _of_output(run: Simulation, output: Output) -> Iterator[str]:
    if output.is_exact:
        yield "since it is computed on the CPU alone"
        return
    if output.grade == "not judged" and not run.unsimulated:
        yield "since in float it is constant, or not finite, on the test frames"
    yield from _ratio(output.noise, " as a whole" if output.parts else "")
