"""tidlcheck accuracy."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from tidlcheck.commands import arguments, output
from tidlcheck.commands.arguments import flag
from tidlcheck.errors import UsageError


@arguments.with_shared_flags
def accuracy(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="An ONNX or TFLite file, float or quantised.")
    ],
    target: arguments.TargetArguments,
    given: arguments.InputArguments,
    test_inputs: arguments.TestInputs = None,
    labels: Annotated[
        Path | None,
        flag(
            "--labels FILE",
            "Lines of a file's name and its class, for top-1. Class subfolders need none.",
        ),
    ] = None,
    svg: Annotated[str | None, flag("--svg PATH", "Plot the ratio along the network.")] = None,
    moved: Annotated[
        str | None,
        flag("-o --output PATH", "Write the model with the Clip bounds that the advice moves."),
    ] = None,
    form: arguments.TextOrJson = "text",
) -> int:
    """Simulate TIDL's quantisation: do the model's answers survive it, and which options help?

    The exit status is 1 if an output is ruined or cannot be judged, or TIDL computes the model wrongly.
    """
    from tidlcheck.base.outputs import ONNX, SVG, Output, output_path
    from tidlcheck.commands.accuracy import plot, report
    from tidlcheck.commands.accuracy.assessing import assess, write_moved_clips
    from tidlcheck.commands.accuracy.data import data

    job = target.job(model)
    frames, tests, _ = given.sources(job, test_inputs)
    if frames is None:
        raise UsageError("give --inputs: some frames like those that you calibrate with")
    read = (*job.inputs, *filter(None, [labels]))
    picture = Output(output_path(svg, f"{job.model.stem}.svg"), SVG, read) if svg else None
    copy = Output(output_path(moved, f"{job.model.stem}.moved.onnx"), ONNX, read) if moved else None
    found = assess(job.model, job.config.target(), frames, tests, output.step, labels)
    data_files = found.analysis.graph.data_files
    written = write_moved_clips(found, copy.sparing(*data_files)) if copy else None
    if form == "json":
        output.show_json(data(found))
    else:
        invocation = (
            target.invocation_for_copy(job, model, written)
            if written
            else target.invocation(job, model)
        )
        invocation = replace(invocation, input_flags=given.flags(test_inputs))
        output.show(report.render(found, invocation, output.width(), written))
    if copy:
        output.progress(
            f"wrote {written}" if written else "no Clip bound had to move, so no model was written"
        )
    if picture:
        picture.sparing(*data_files).write_text(plot.render(found))
        output.progress(f"wrote {picture.path}")
    return output.PASSED if found.passes else output.FAILED
