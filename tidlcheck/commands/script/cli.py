"""tidlcheck script."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from tidlcheck.commands import arguments, output
from tidlcheck.commands.arguments import flag
from tidlcheck.errors import UsageError


@arguments.with_target
def script(
    model: Annotated[Path, Argument(metavar="MODEL", help="An ONNX or TFLite file.")],
    out: Annotated[Path, flag("-o --output DIR", "A new or empty folder.")],
    target: arguments.TargetArguments,
    inputs: Annotated[
        Path | None,
        flag(
            "--inputs PATH",
            "Pictures or arrays to calibrate on. `random` is noise, for timing only.",
        ),
    ] = None,
    test_inputs: arguments.TestInputs = None,
    mean: arguments.Mean = None,
    scale: arguments.Scale = None,
    white: arguments.White = None,
) -> int:
    """Write a folder that compiles the model with TI's tools: the script, its options and its inputs.

    The exit status is 1 if the model has an error, or a node that its release cannot run. If it
    would not compile, nothing is written.
    """
    from tidlcheck.commands.script.report import render
    from tidlcheck.commands.script.writing import write_script
    from tidlcheck.formats.next_steps import RANDOM_INPUTS
    from tidlcheck.workflow.outcome import Outcome

    job = target.job(model)
    if inputs is None:
        raise UsageError(
            "give --inputs: TIDL calibrates on pictures or arrays like those that the model will see; "
            f"`--inputs {RANDOM_INPUTS}` is noise, for timing only"
        )
    is_noise = str(inputs).lower() == RANDOM_INPUTS and not inputs.exists()
    given = arguments.InputArguments(None if is_noise else inputs, mean, scale, white, test_inputs)
    written = write_script(job.model, job.config.target(), out, *given.sources(job))
    outcome = replace(Outcome.ungated(written.analysis), invocation=target.invocation(job, model))
    output.show(render(written, outcome, output.width()))
    return output.PASSED if written.passes else output.FAILED
