"""tidlcheck fix."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tidlcheck.cli import output
from tidlcheck.cli.arguments import TargetArguments, with_target


@with_target
def fix(
    model: Annotated[Path, Argument(metavar="MODEL", help="An ONNX file. It is never changed.")],
    out: Annotated[str, Option("-o", "--output", metavar="OUT", help="Where to write the result.")],
    target: TargetArguments,
) -> int:
    """Rewrite an ONNX model so that more of it is offloaded, and prove it equal.

    The exit status is 1, and nothing is written, if the proof fails.
    """
    from tidlcheck.files import output_file, refuse_overwriting
    from tidlcheck.fixer import fixing
    from tidlcheck.report.fixed import render

    job = target.job(model)
    place = output_file(out, job.model.name)
    refuse_overwriting(place, *job.inputs)
    fixed = fixing.fix(
        job.model, job.config.target(), place, lambda step: output.progress(f"{step}...")
    )
    output.show(render(fixed, output.width()))
    return output.PASSED if fixed.after else output.FAILED
