"""What `tidlcheck accuracy` prints."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tidlcheck.accuracy.advice import is_usable
from tidlcheck.accuracy.assessing import Assessment
from tidlcheck.accuracy.losses import Loss, notable
from tidlcheck.accuracy.measuring import Noise
from tidlcheck.accuracy.scheme import decibels
from tidlcheck.accuracy.simulation import Output, Run
from tidlcheck.cost.tally import tally
from tidlcheck.diagnose.finding import Finding
from tidlcheck.report import phrases
from tidlcheck.report.data import finding_data, rounded
from tidlcheck.report.lines import Lines
from tidlcheck.report.text import add_finding
from tidlcheck.words import NAME_WIDTH, counted, percent, shortened, two_digits
from tidlcheck.workflow.outcome import Outcome

MOST_LOSSES = 4
_MOST_PARTS = 6
_TESTED_ON = {
    "given": "tested on {}",
    "held back": "tested on {} that were held back; --test-inputs gives others",
    "same": "tested on that same one, which flatters the result",
}


def grade(ratio: float | None) -> str:
    if ratio is None:
        return "not judged"
    if ratio >= decibels("usable"):
        return "fine" if ratio >= decibels("good") else "probably usable"
    return "poor" if ratio >= decibels("ruined") else "ruined"


def faults(assessment: Assessment) -> list[Finding]:
    """What goes wrong on TIDL whatever the simulation shows."""
    findings = (f for f in assessment.analysis.findings if f.severity != "note")
    return [
        f
        for f in findings
        if f.wrong_values or f.stops or f.entry.no_layer or f.rule.startswith("option.")
    ]


def data(assessment: Assessment) -> dict[str, Any]:
    run, advice = assessment.run, assessment.advice
    causes = {loss.stage.outputs[0]: loss for loss in notable(list(assessment.losses), MOST_LOSSES)}
    layers = (stage for stage in run.stages if stage.outputs[0] == stage.layer.outputs[0])
    return {
        "schema_version": 1,
        "findings": list(map(finding_data, faults(assessment))),
        "frames": {
            "calibration": assessment.calibration_frames,
            "test": assessment.test_frames,
            "tested_on": assessment.tested_on,
        },
        "outputs": list(map(_output_data, run.outputs)),
        "layers": [
            {
                "name": name,
                "snr_db": round(run.ratios[name], 2),
                "module": stage.layer.main.source.module or None,
                "causes": list(causes[name].causes) if name in causes else [],
            }
            for stage in layers
            if (name := stage.outputs[0]) in run.ratios
        ],
        "advice": advice
        and {
            "options": dict(advice.options),
            "outputs": list(map(_output_data, advice.outputs)),
            "ms": rounded(tally(advice.partition.context).ms),
        },
    }


def _output_data(output: Output) -> dict[str, Any]:
    def ratio(noise: Noise) -> float | None:
        return None if noise.decibels is None else round(noise.decibels, 2)

    noise = output.noise
    return {
        "name": output.name,
        "verdict": grade(output.worst),
        "snr_db": ratio(noise),
        "same_top_class": noise.same_choices / noise.choices if noise.choices else None,
        "parts": [{"name": name, "snr_db": ratio(part)} for name, part in output.parts.items()],
    }


def render(assessment: Assessment, width: int | None) -> Lines:
    out, analysis, run = Lines(width), assessment.analysis, assessment.run
    out.add(phrases.header(analysis), style="bold")
    if found := faults(assessment):
        out.add()
        out.add(
            "Fix these first. No simulation shows them, so the figures below are too good.",
            style="bold red",
        )
        for finding in found:
            add_finding(out, Outcome(analysis), replace(finding, gain=None))
    out.add()
    scale_type = analysis.target.options.number("quantization_scale_type")
    tested = _TESTED_ON[assessment.tested_on].format(f"{assessment.test_frames:,}")
    frames = counted(assessment.calibration_frames, "frame")
    out.add(
        f"At {run.scheme.bits} bits with scale type {scale_type}; calibrated on {frames}, {tested}.",
        indent=2,
    )
    if assessment.raw_pixels:
        out.add("Without --mean and --scale, the model got pixels from 0 to 255.", indent=2)
    _add_outputs(out, run)
    worst = notable(list(assessment.losses), MOST_LOSSES)
    if worst and (run.worst or 0) < decibels("good"):
        out.add()
        out.add("Where the signal is lost", style="bold")
        for loss in worst:
            _add_loss(out, loss, with_figures=run.scheme.bits == 8)
    if not is_usable(run):
        out.add()
        _add_advice(out, assessment)
    out.add()
    out.add(
        "This is a simulation of the PC kernels of TIDL 11.2. At 8 bits it came within 3 dB of them for most small "
        "models; a trained network can be 9 dB off. The ratio of signal to noise is not your task's accuracy."
    )
    return out


def _add_outputs(out: Lines, run: Run) -> None:
    for output in run.outputs:
        name, verdict = shortened(output.name, NAME_WIDTH), grade(output.worst)
        style = (
            "bold green"
            if output.worst is not None and output.worst >= decibels("usable")
            else "bold yellow"
        )
        out.add(
            ", ".join((verdict, *_figures(run, output))), indent=2, lead=f"{name}:", style=style
        )
        parts = sorted(output.parts.items(), key=lambda part: part[1].decibels or 0)
        for part, noise in parts[:_MOST_PARTS]:
            figure = (
                f", {noise.decibels:.0f} dB"
                if run.scheme.bits == 8 and noise.decibels is not None
                else ""
            )
            out.add(
                grade(noise.decibels) + figure,
                indent=4,
                lead=f"its part {shortened(part, NAME_WIDTH)}:",
            )


def _figures(run: Run, output: Output) -> Iterator[str]:
    noise = output.noise
    if noise.decibels is None and not noise.choices:
        yield "since it is 0 on every test frame"
    # At 16 bits the tables' own error matters, and it is not simulated.
    if noise.decibels is not None and run.scheme.bits == 8:
        yield f"{noise.decibels:.0f} dB" + (" as a whole" if output.parts else "")
    if noise.choices and noise.decibels is None:
        yield f"{percent(noise.same_choices, noise.choices)} of {noise.choices:,} values equal"
    elif noise.choices:
        yield f"the same top class in {noise.same_choices:,} of {counted(noise.choices, 'frame')}"


def _add_loss(out: Lines, loss: Loss, *, with_figures: bool) -> None:
    layer = loss.stage.layer
    where = (
        f"{layer.main.op} in {layer.main.source.module}"
        if layer.main.source.module
        else layer.main.op
    )
    fall = f"{loss.before:.0f} -> " if loss.before is not None else ""
    figures = f": {fall}{loss.after:.0f} dB" if with_figures else ""
    out.add(
        f"({where}){figures}", indent=2, lead=shortened(layer.outputs[0], NAME_WIDTH), style="bold"
    )
    for cause in loss.causes:
        out.add(cause, indent=4)


def _add_advice(out: Lines, assessment: Assessment) -> None:
    advice = assessment.advice
    if advice is None:
        tried = (
            "Neither the other scale type nor 16 bits brought"
            if assessment.analysis.target.has_scale_type_4
            else "16 bits did not bring"
        )
        out.add(
            f"{tried} every output to {decibels('usable'):.0f} dB. Remove any cause above from the model; "
            "failing that, quantisation-aware training is next.",
            lead="advice:",
            style="bold yellow",
        )
        return
    before, after = assessment.analysis.tally.ms, tally(advice.partition.context).ms
    time = (
        f" That takes an estimated {two_digits(after)} ms, against {two_digits(before)}."
        if before and after
        else ""
    )
    out.add(f"compile with these options.{time}", lead="advice:", style="bold green")
    out.add(phrases.options_to_paste(advice.options), indent=2, wrap=False)
    _add_outputs(out, advice)
