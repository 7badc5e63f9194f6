"""tidlcheck accuracy."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tidlcheck.cli import output
from tidlcheck.cli.arguments import (
    Inputs,
    Mean,
    Scale,
    TargetArguments,
    TextOrJson,
    frame_source,
    with_target,
)
from tidlcheck.errors import UsageError


@with_target
def accuracy(
    model: Annotated[Path, Argument(metavar="MODEL", help="A float ONNX file.")],
    target: TargetArguments,
    inputs: Inputs = None,
    test_inputs: Annotated[
        Path | None,
        Option(
            "--test-inputs", metavar="PATH", help="Frames to test on. [default: some of --inputs]"
        ),
    ] = None,
    mean: Mean = None,
    scale: Scale = None,
    svg: Annotated[
        str | None, Option("--svg", metavar="PATH", help="Plot the ratio along the network.")
    ] = None,
    form: TextOrJson = "text",
) -> int:
    """Simulate TIDL's quantisation: will the model survive 8 bits, and which layers need 16?

    The exit status is 1 if an output is ruined, none can be judged, or TIDL computes the model wrongly.
    """
    from tidlcheck.accuracy.assessing import assess
    from tidlcheck.files import output_file, refuse_overwriting, write_text
    from tidlcheck.report import accuracy as report
    from tidlcheck.report.picture import ratios

    frames = frame_source(inputs, mean, scale)
    if frames is None:
        raise UsageError("give --inputs: some frames like those that you calibrate with")
    job = target.job(model)
    tests = frame_source(test_inputs, mean, scale) if test_inputs else None
    picture = output_file(svg, f"{job.model.stem}.svg") if svg else None
    if picture:
        refuse_overwriting(picture, *job.inputs, *frames.files, *(tests.files if tests else ()))
    found = assess(job.model, job.config.target(), frames, tests, output.step)
    if form == "json":
        output.show_json(report.data(found))
    else:
        arguments = f"{target.as_typed(job, model)} {frames.as_typed}"
        output.show(report.render(found, arguments, output.width()))
    if picture:
        write_text(picture, ratios.render(found))
        output.progress(f"wrote {picture}")
    return output.PASSED if found.passes else output.FAILED
