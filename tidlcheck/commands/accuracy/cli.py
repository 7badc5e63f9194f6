"""tidlcheck accuracy."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from tidlcheck.commands import arguments, output
from tidlcheck.commands.arguments import flag
from tidlcheck.errors import UsageError


@arguments.with_target
def accuracy(
    model: Annotated[Path, Argument(metavar="MODEL", help="A float ONNX file.")],
    target: arguments.TargetArguments,
    inputs: arguments.Inputs = None,
    test_inputs: arguments.TestInputs = None,
    mean: arguments.Mean = None,
    scale: arguments.Scale = None,
    white: arguments.White = None,
    svg: Annotated[str | None, flag("--svg PATH", "Plot the ratio along the network.")] = None,
    form: arguments.TextOrJson = "text",
) -> int:
    """Simulate TIDL's quantisation: will the model survive 8 bits, and which layers need 16?

    The exit status is 1 if an output is ruined or cannot be judged, or TIDL computes the model wrongly.
    """
    from tidlcheck.base.outputs import SVG, Output, output_path
    from tidlcheck.commands.accuracy import plot, report
    from tidlcheck.commands.accuracy.assessing import assess

    given = arguments.InputArguments(inputs, mean, scale, white, test_inputs)
    job = target.job(model)
    frames, tests = given.sources(job)
    if frames is None:
        raise UsageError("give --inputs: some frames like those that you calibrate with")
    name = f"{job.model.stem}.svg"
    picture = Output(output_path(svg, name), SVG, tuple(job.inputs)) if svg else None
    found = assess(job.model, job.config.target(), frames, tests, output.step)
    if form == "json":
        output.show_json(report.data(found))
    else:
        invocation = replace(target.invocation(job, model), input_flags=given.flags)
        output.show(report.render(found, invocation, output.width()))
    if picture:
        picture.sparing(*found.analysis.graph.data_files).write_text(plot.render(found))
        output.progress(f"wrote {picture.path}")
    return output.PASSED if found.passes else output.FAILED
