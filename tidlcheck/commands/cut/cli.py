"""tidlcheck cut."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from tidlcheck.commands import output
from tidlcheck.commands.arguments import TargetArguments, flag, with_shared_flags
from tidlcheck.errors import UsageError


@with_shared_flags
def cut(
    model: Annotated[Path, Argument(metavar="MODEL", help="An ONNX file. It is never changed.")],
    at: Annotated[
        str,
        flag("--at heads|TENSOR,...", "A detector's heads, or named tensors."),
    ],
    out: Annotated[
        str,
        flag("-o --output OUT", "The first part. The rest goes beside it, as .tail.onnx."),
    ],
    target: TargetArguments,
) -> int:
    """Cut an ONNX model into a part for TIDL and a tail for the CPU, and test that the two equal it.

    No chip is needed. The exit status is 1, and nothing is written, if the test fails.
    """
    from tidlcheck.base.outputs import ONNX, Output, output_path
    from tidlcheck.commands.cut import cutting
    from tidlcheck.commands.cut.report import render
    from tidlcheck.model.halves import tail_of
    from tidlcheck.targets.chips import chips

    names = [name.strip() for name in at.split(",") if name.strip()]
    if not names:
        raise UsageError("--at takes heads, or the names of tensors with commas between them")
    job = target.jobs(model)[0]
    place = Output(output_path(out, job.model.name), ONNX, tuple(job.inputs))
    chosen = replace(job.config, soc=job.config.soc or next(iter(chips()))).target()
    tail = tail_of(place.path)
    with output.noting_replacement(tail), output.noting_replacement(place.path):
        result = cutting.cut(
            job.model, chosen, None if at.strip().lower() == "heads" else names, place
        )
    output.show(render(result, output.width()))
    return output.PASSED if result.comparison.equal else output.FAILED
