"""tidlcheck fix."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tidlcheck.commands import output
from tidlcheck.commands.arguments import (
    InputArguments,
    Inputs,
    Mean,
    Scale,
    TargetArguments,
    TextOrJson,
    White,
    with_target,
)


@with_target
def fix(
    model: Annotated[Path, Argument(metavar="MODEL", help="An ONNX file. It is never changed.")],
    out: Annotated[str, Option("-o", "--output", metavar="OUT", help="Where to write the result.")],
    target: TargetArguments,
    max_cpu_nodes: Annotated[
        int | None,
        Option(
            "--max-cpu-nodes",
            metavar="0",
            min=0,
            help="Offload all that can be, even if that is slower.",
        ),
    ] = None,
    inputs: Inputs = None,
    mean: Mean = None,
    scale: Scale = None,
    white: White = None,
    form: TextOrJson = "text",
) -> int:
    """Rewrite an ONNX model so that TIDL runs it faster and rightly, and test that it is equal.

    The exit status is 1 if an error remains under the options that it prints. Nothing is written
    if no result passes the test, or none suits all the targets of the settings.
    """
    from dataclasses import replace

    from tidlcheck.base.outputs import ONNX, Output, output_path
    from tidlcheck.commands.fix import fixing, report

    jobs = target.jobs(model)
    job = jobs[0]
    place = Output(output_path(out, job.model.name), ONNX, tuple(job.inputs))
    given = InputArguments(inputs, mean, scale, white)
    with output.noting_replacement(place.path):
        fixed = fixing.fix(
            job.model,
            [each.config.target() for each in jobs],
            place,
            output.step,
            inputs=given.sources(job)[0],
            most_cpu_nodes=job.config.max_cpu_nodes if max_cpu_nodes is None else max_cpu_nodes,
        )
    if form == "json":
        output.show_json(report.data(fixed))
    else:
        # The result has its sizes stored.
        invocation = target.invocation_for_copy(job, model, place.path).without("--input-shape")
        invocation = replace(invocation, input_flags=given.flags)
        output.show(report.render(fixed, invocation, output.width()))
    return output.PASSED if fixed.passes else output.FAILED
