"""What `tidlcheck accuracy` prints."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tidlcheck.base.words import NAME_WIDTH, counted, percent, shortened, two_digits
from tidlcheck.commands.accuracy.assessing import Assessment
from tidlcheck.estimate.quantisation.grades import Output, grade_of
from tidlcheck.estimate.quantisation.losses import Loss, notable
from tidlcheck.estimate.quantisation.measuring import Noise
from tidlcheck.estimate.quantisation.scheme import decibels
from tidlcheck.estimate.quantisation.simulation import Simulation
from tidlcheck.estimate.tally import tally
from tidlcheck.formats import next_steps, phrases
from tidlcheck.formats.data import finding_data, rounded
from tidlcheck.formats.lines import Lines
from tidlcheck.formats.text import add_finding
from tidlcheck.workflow.invocation import Invocation
from tidlcheck.workflow.outcome import Outcome

MOST_LOSSES = 4
_MOST_PARTS = 6
_NOTABLE_OFFSET = 3  # dB
_TESTED_ON = {
    "given": "tested on {}",
    "held back": "with {} more held back for the test (--test-inputs gives others)",
    "same": "tested on the same",
}


def data(assessment: Assessment) -> dict[str, Any]:
    run = assessment.run
    advice = assessment.advice
    causes = {loss.layer.outputs[0]: loss for loss in notable(list(assessment.losses), MOST_LOSSES)}
    layers = (layer for layer in run.layers if layer.outputs[0] in run.partition.graph.tensors)
    return {
        "passed": assessment.passes,
        "findings": list(map(finding_data, assessment.faults)),
        "warnings": assessment.warnings,
        "frames": {
            "calibration": len(assessment.frames.calibration),
            "test": len(assessment.frames.test),
            "tested_on": assessment.frames.tested_on,
        },
        "outputs": list(map(_output_data, run.outputs)),
        "layers": [
            {
                "name": name,
                "snr_db": round(run.ratios[name], 2),
                "module": layer.main.source.module or None,
                "causes": list(causes[name].causes) if name in causes else [],
            }
            for layer in layers
            if (name := layer.outputs[0]) in run.ratios
        ],
        "advice": advice
        and {
            "options": dict(advice.options),
            "outputs": list(map(_output_data, advice.outputs)),
            "ms": rounded(tally(advice.partition.offload).ms),
        },
    }


def _output_data(output: Output) -> dict[str, Any]:
    def ratios(noise: Noise) -> dict[str, float | None]:
        figures = {"snr_db": noise.decibels, "varying_snr_db": noise.varying_decibels}
        return {key: None if db is None else round(db, 2) for key, db in figures.items()}

    return {
        "name": output.name,
        "verdict": output.grade,
        **ratios(output.noise),
        "same_top_class": output.noise.agreement,
        "parts": [{"name": name, **ratios(part)} for name, part in output.parts.items()],
    }


def render(assessment: Assessment, invocation: Invocation, width: int | None) -> Lines:
    out = Lines(width)
    analysis = assessment.analysis
    run = assessment.run
    out.add(phrases.header(analysis), style="bold")
    if found := assessment.faults:
        out.add()
        out.add(
            "Fix these first. No simulation shows them, so the figures below are too good.",
            style="bold red",
        )
        for finding in found:
            add_finding(out, Outcome(analysis), replace(finding, gain=None))
    out.add()
    scale_type = analysis.target.options.number("quantization_scale_type")
    tested = _TESTED_ON[assessment.frames.tested_on].format(f"{len(assessment.frames.test):,}")
    frames = counted(len(assessment.frames.calibration), "frame")
    out.add(
        f"At {run.scheme.bits} bits with scale type {scale_type}; calibrated on {frames}, {tested}.",
        indent=2,
    )
    _add_outputs(out, run)
    for warning in assessment.warnings:
        out.add(warning, indent=2, lead="warning:", style="bold yellow")
    worst = notable(list(assessment.losses), MOST_LOSSES)
    if worst and run.grade not in ("fine", "not judged"):
        out.add()
        out.add("Where the signal is lost", style="bold")
        for loss in worst:
            _add_loss(out, loss, with_figures=run.scheme.bits == 8)
    if run.grade in ("poor", "ruined"):
        out.add()
        _add_advice(out, assessment)
    out.add()
    out.add(
        "This is a simulation of the PC kernels of TIDL 11.2. At 8 bits it came within 3 dB of them for most small "
        "models; a trained network can be 9 dB off. The ratio of signal to noise is not your task's accuracy."
    )
    if (run.is_usable or assessment.advice) and not assessment.faults:
        options = assessment.advice.options if assessment.advice else {}
        command = next_steps.script_command(analysis.path, invocation, options)
        out.add(command, lead="next:", style="green", wrap=False)
    return out


def _add_outputs(out: Lines, run: Simulation) -> None:
    for output in run.outputs:
        name = shortened(output.name, NAME_WIDTH)
        verdict = output.grade
        style = "bold green" if verdict in ("fine", "probably usable") else "bold yellow"
        out.add(
            ", ".join((verdict, *_figures(run, output))), indent=2, lead=f"{name}:", style=style
        )
        parts = sorted(output.parts.items(), key=lambda part: part[1].varying_decibels or 0)
        for part, noise in parts[:_MOST_PARTS]:
            out.add(
                ", ".join((grade_of(noise.varying_decibels), *_ratio(run, noise))),
                indent=4,
                lead=f"{'its part' if output.noise.values else 'chosen from'} {shortened(part, NAME_WIDTH)}:",
            )


def _ratio(run: Simulation, noise: Noise, scope: str = "") -> Iterator[str]:
    whole = noise.decibels
    varying = noise.varying_decibels
    # At 16 bits the tables' own error matters, and it is not simulated.
    if whole is None or varying is None or run.scheme.bits != 8:
        return
    offset = f" ({whole:.0f} dB with its offset)" if whole - varying >= _NOTABLE_OFFSET else ""
    yield f"{varying:.0f} dB{scope}{offset}"


def _figures(run: Simulation, output: Output) -> Iterator[str]:
    noise = output.noise
    if output.is_exact:
        yield "since it is computed on the CPU alone"
        return
    if output.grade == "not judged" and not run.unsimulated:
        yield "since in float it is constant, or not finite, on the test frames"
    yield from _ratio(run, noise, " as a whole" if output.parts else "")
    if noise.choices and noise.decibels is None:
        yield f"{percent(noise.same_choices, noise.choices)} of {noise.choices:,} values equal"
    elif noise.choices:
        yield f"the same top class in {noise.same_choices:,} of {counted(noise.choices, 'frame')}"


def _add_loss(out: Lines, loss: Loss, *, with_figures: bool) -> None:
    layer = loss.layer
    where = " in ".join(filter(None, (layer.main.op, layer.main.source.module)))
    fall = f"{loss.before:.0f} -> " if loss.before is not None else ""
    figures = f": {fall}{loss.after:.0f} dB" if with_figures else ""
    out.add(f"({where}){figures}", indent=2, lead=shortened(loss.name, NAME_WIDTH), style="bold")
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
        text = f"{tried} every output to {decibels('usable'):.0f} dB. Remove any cause above from the model"
        text += "; failing that, quantisation-aware training is next."
        out.add(text, lead="advice:", style="bold yellow")
        return
    before, after = assessment.analysis.tally.ms, tally(advice.partition.offload).ms
    time = (
        f" That takes an estimated {two_digits(after)} ms; now it takes {two_digits(before)}."
        if before and after
        else ""
    )
    if before and after and two_digits(before) == two_digits(after):
        time = " That takes about the same time."
    out.add(f"compile with these options.{time}", lead="advice:", style="bold green")
    out.add(phrases.options_to_paste(advice.options), indent=2, wrap=False)
    _add_outputs(out, advice)
