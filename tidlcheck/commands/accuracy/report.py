"""What `tidlcheck accuracy` prints."""

from dataclasses import replace
from pathlib import Path

from tidlcheck.base.words import NAME_WIDTH, counted, shortened, two_digits
from tidlcheck.commands.accuracy.assessing import Assessment
from tidlcheck.commands.accuracy.figures import add_figures
from tidlcheck.estimate.quantisation.losses import Loss, notable
from tidlcheck.estimate.tally import tally
from tidlcheck.formats import next_steps, phrases
from tidlcheck.formats.lines import Lines
from tidlcheck.formats.text import add_finding
from tidlcheck.targets.options import CALIBRATION_PASSES, PREQUANTIZED, SCALE_TYPE
from tidlcheck.workflow.invocation import Invocation
from tidlcheck.workflow.outcome import Outcome

_TESTED_ON = {
    "given": "tested on {}",
    "held back": "with {} more held back for the test (--test-inputs gives others)",
    "same": "tested on the same",
}


def render(
    assessment: Assessment, invocation: Invocation, width: int | None, moved: Path | None = None
) -> Lines:
    """`moved` is the model that was written with the advice's Clip bounds."""
    out = Lines(width)
    analysis = assessment.analysis
    run = assessment.run
    out.add(phrases.header(analysis), style="bold")
    if assessment.faults:
        out.add()
        text = (
            "Fix these first. The simulation shows few such faults, so its figures may be too good."
        )
        out.add(text, style="bold red")
    for finding in (*assessment.faults, *assessment.doubled_clips):
        add_finding(out, Outcome(analysis), replace(finding, gain=None))
    out.add()
    out.add(_setting(assessment), indent=2)
    add_figures(out, run, assessment.labels)
    for warning in assessment.warnings:
        out.add(warning, indent=2, lead="warning:", style="bold yellow")
    if run.grade not in ("fine", "not judged"):
        add_losses(out, assessment)
    if assessment.advice or not (run.is_usable or run.grade == "not judged"):
        out.add()
        _add_advice(out, assessment)
    if free := assessment.free_gain:
        worth = "more test frames may prove them enough" if free.is_promising else "do part of it"
        lead = "or:" if assessment.advice else "yet:"
        out.add()
        out.add(f"these options cost no time, and {worth}.", lead=lead, style="bold")
        options = {**assessment.assumed, **free.compile.options}
        out.add(phrases.options_to_paste(options), indent=2, wrap=False)
        add_figures(out, free, assessment.labels)
    out.add()
    if assessment.assumed and not assessment.advice:
        out.add(f"These figures hold with {phrases.options_to_paste(assessment.assumed)}.")
    out.add(
        "This simulates the PC kernels of TIDL 11.2, and came within 2 dB of them on trained networks."
    )
    if command := _next_command(assessment, invocation, moved):
        out.add(command, lead="next:", style="green", wrap=False)
    return out


def _setting(assessment: Assessment) -> str:
    compiled, frames = assessment.run.compile, assessment.frames
    options = compiled.partition.target.options
    text = f"At {compiled.scheme.bits} bits with scale type {options.number(SCALE_TYPE)}"
    if options.number(PREQUANTIZED):
        text += ", against the quantised model as ONNX Runtime runs it"
    elif assessment.analysis.graph.is_8_bit:
        text += ", against the file's own 8-bit result"
    if not compiled.is_calibrated:
        return f"{text}; tested on {counted(len(frames.test), 'frame')}."
    passes = options.number(CALIBRATION_PASSES)
    calibrated = f"calibrated in {passes:,} pass{'es' * (passes != 1)} on {counted(len(frames.calibration), 'frame')}"
    return f"{text}; {calibrated}, {_TESTED_ON[frames.tested_on].format(f'{len(frames.test):,}')}."


def _next_command(assessment: Assessment, invocation: Invocation, moved: Path | None) -> str | None:
    advice, path = assessment.advice, assessment.analysis.path
    if assessment.faults_under_advice or not (assessment.run.is_usable or advice):
        return None
    if advice and advice.compile.clips and not moved:
        return next_steps.moving_command(path, invocation)
    return next_steps.script_command(str(moved or path), invocation, assessment.advised_options)


def add_losses(out: Lines, assessment: Assessment) -> None:
    if worst := notable(assessment.losses):
        out.add()
        out.add("Where the signal is lost", style="bold")
        for loss in worst:
            _add_loss(out, loss)


def _add_loss(out: Lines, loss: Loss) -> None:
    layer = loss.layer
    where = " in ".join(filter(None, (layer.main.op, layer.main.source.module)))
    fall = f"{loss.before:.0f} -> " if loss.before is not None else ""
    lead = shortened(loss.name, NAME_WIDTH)
    out.add(f"({where}): {fall}{loss.after:.0f} dB", indent=2, lead=lead, style="bold")
    for cause in loss.causes:
        out.add(cause, indent=4)


def _add_advice(out: Lines, assessment: Assessment) -> None:
    advice = assessment.advice
    if advice is None:
        text = "No option that is safe for this model made every output usable, not even 16 bits. "
        if assessment.run.compile.is_calibrated and not assessment.analysis.graph.is_8_bit:
            text += "Remove any cause above from the model; failing that, quantisation-aware training is next."
        else:
            text += "Remove any cause above, or give TIDL the float model."
        out.add(text, lead="advice:", style="bold yellow")
        return
    before, after = assessment.analysis.tally.ms, tally(advice.compile.partition.offload).ms
    time = ""
    if before and after:
        time = (
            f" That takes an estimated {two_digits(after)} ms; now it takes {two_digits(before)}."
        )
        time = (
            " That takes about the same time." if two_digits(before) == two_digits(after) else time
        )
    options, clips = assessment.advised_options, advice.compile.clips
    steps = [f"move the bound of {counted(len(clips), 'Clip')}"] if clips else []
    steps += ["compile with these options"] if options else []
    out.add(f"{', and '.join(steps)}.{time}", lead="advice:", style="bold green")
    for name, (_, bound) in clips.items():
        out.add(f"{shortened(name, 2 * NAME_WIDTH)}: to {bound:g}", indent=2)
    if options:
        out.add(phrases.options_to_paste(options), indent=2, wrap=False)
    if assessment.frames.tested_on != "same":
        out.add("On the test frames, which the search did not see:", indent=2)
    add_figures(out, advice, assessment.labels)
