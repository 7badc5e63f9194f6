"""tidlcheck script."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from tidlcheck.commands import arguments, output
from tidlcheck.commands.arguments import flag


@arguments.with_shared_flags
def script(
    model: Annotated[Path, Argument(metavar="MODEL", help="An ONNX or TFLite file.")],
    out: Annotated[Path, flag("-o --output DIR", "A new folder, or one that tidlcheck wrote.")],
    target: arguments.TargetArguments,
    given: arguments.InputArguments,
    test_inputs: arguments.TestInputs = None,
) -> int:
    """Write a folder that compiles the model as it is with TI's tools, and runs it on the board.

    `--inputs random` is noise, for timing only. The exit status is 1 if the model has an error, or a
    node that its release cannot run. If it would not compile, nothing is written.
    """
    from tidlcheck.commands.script.folder import require_writable
    from tidlcheck.commands.script.report import render
    from tidlcheck.commands.script.writing import plan_compile, write_script
    from tidlcheck.workflow.outcome import Outcome

    job = target.job(model)
    sources = given.sources(job, test_inputs, takes_noise=True)
    require_writable(out, (*job.inputs, *sources.paths))
    plan = plan_compile(job.model, job.config.target(), sources)
    written = write_script(plan, out, sources.preprocessing)
    outcome = replace(Outcome.ungated(written.analysis), invocation=target.invocation(job, model))
    output.show(render(written, outcome, output.width()))
    return output.PASSED if written.passes else output.FAILED
