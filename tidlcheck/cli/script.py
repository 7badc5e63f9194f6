"""tidlcheck script."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tidlcheck.cli import output
from tidlcheck.cli.arguments import Inputs, Mean, Scale, TargetArguments, frame_source, with_target


@with_target
def script(
    model: Annotated[Path, Argument(metavar="MODEL", help="An ONNX or TFLite file.")],
    out: Annotated[Path, Option("-o", "--output", metavar="DIR", help="A new or empty folder.")],
    target: TargetArguments,
    inputs: Inputs = None,
    mean: Mean = None,
    scale: Scale = None,
) -> int:
    """Write a folder that compiles the model with TI's tools: the script, its options and its inputs.

    The exit status is 1 if the model has an error, or a node that its release cannot run. If it
    would not compile, nothing is written.
    """
    from dataclasses import replace

    from tidlcheck.deploy.script import write_script
    from tidlcheck.report.script import render
    from tidlcheck.workflow.outcome import Outcome

    job = target.job(model)
    written = write_script(job.model, job.config.target(), out, frame_source(inputs, mean, scale))
    outcome = replace(Outcome.ungated(written.analysis), arguments=target.as_typed(job, model))
    output.show(render(written, outcome, output.width()))
    return output.PASSED if written.passes else output.FAILED
