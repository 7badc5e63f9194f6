"""tidlcheck fix."""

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
    form: TextOrJson = "text",
) -> int:
    """Rewrite an ONNX model so that TIDL runs it faster and rightly, and test that it is equal.

    The exit status is 1, and nothing is written, if no result passes the test, or none suits
    all the targets of the settings.
    """
    from dataclasses import replace

    from tidlcheck.files import output_file, refuse_overwriting
    from tidlcheck.fixer import fixing
    from tidlcheck.report import fixed as report

    jobs = target.jobs(model)
    job = jobs[0]
    place = output_file(out, job.model.name)
    refuse_overwriting(place, *job.inputs)
    frames = frame_source(inputs, mean, scale)
    with output.noting_replacement(place):
        fixed = fixing.fix(
            job.model,
            [each.config.target() for each in jobs],
            place,
            output.step,
            inputs=frames,
            most_cpu_nodes=job.config.max_cpu_nodes if max_cpu_nodes is None else max_cpu_nodes,
        )
    if form == "json":
        output.show_json(report.data(fixed))
    else:
        # The result has its sizes stored.
        typed = replace(target, input_shape=None).as_typed(job, model)
        arguments = f"{typed} {frames.as_typed if frames else ''}"
        output.show(report.render(fixed, arguments, output.width()))
    return output.PASSED if fixed.written else output.FAILED
