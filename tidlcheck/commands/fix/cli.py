"""tidlcheck fix."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from tidlcheck.commands import arguments, output
from tidlcheck.commands.arguments import flag


@arguments.with_shared_flags
def fix(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="An ONNX or TFLite file. It is never changed.")
    ],
    out: Annotated[str, flag("-o --output OUT", "Where to write the result.")],
    target: arguments.TargetArguments,
    given: arguments.InputArguments,
    max_cpu_nodes: Annotated[
        int | None,
        flag("--max-cpu-nodes 0", "Offload all that can be, even if that is slower.", min=0),
    ] = None,
    form: arguments.TextOrJson = "text",
) -> int:
    """Rewrite a model so that TIDL runs it faster and rightly, and test that it is equal.

    The exit status is 1 if an error remains under the options that it prints. Nothing is written
    if no result passes the test, or none suits all the targets of the settings.
    """
    from tidlcheck.base.outputs import MODELS, Output, output_path
    from tidlcheck.commands.fix import fixing, report
    from tidlcheck.model.sniff import format_of
    from tidlcheck.pipeline import errors_named_after

    jobs = target.jobs(model)
    job = jobs[0]
    with errors_named_after(job.model):
        kind = MODELS[format_of(job.model)]
    place = Output(output_path(out, job.model.name), kind, tuple(job.inputs))
    with output.noting_replacement(place.path):
        fixed = fixing.fix(
            job.model,
            [each.config.target() for each in jobs],
            place,
            output.step,
            inputs=given.sources(job).frames,
            most_cpu_nodes=job.config.max_cpu_nodes if max_cpu_nodes is None else max_cpu_nodes,
        )
    if form == "json":
        output.show_json(report.data(fixed))
    else:
        # The result has its sizes stored.
        invocation = target.invocation_for_copy(job, model, place.path).without("--input-shape")
        invocation = replace(invocation, input_flags=given.flags())
        output.show(report.render(fixed, invocation, output.width()))
    return output.PASSED if fixed.passes else output.FAILED
