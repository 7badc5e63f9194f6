"""tidlcheck prepare."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from tidlcheck.commands import arguments, output
from tidlcheck.commands.arguments import flag


@arguments.with_shared_flags
def prepare(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="An ONNX or TFLite file. It is never changed.")
    ],
    out: Annotated[Path, flag("-o --output DIR", "A new folder, or one that tidlcheck wrote.")],
    target: arguments.TargetArguments,
    given: arguments.InputArguments,
    test_inputs: arguments.TestInputs = None,
    form: arguments.TextOrJson = "text",
) -> int:
    """Take an export all the way to a folder that compiles with TI's tools and runs on the board.

    It fixes the model, chooses a detector's route, and finds the cheapest options that hold the
    accuracy. `--inputs random` is noise, for timing only. If no right result is found, nothing is
    written, and the exit status is 1.
    """
    from tidlcheck.commands.prepare import preparing, report
    from tidlcheck.commands.script.folder import require_writable

    jobs = target.jobs(model)
    targets = [job.config.target() for job in jobs]
    sources = given.sources(jobs[0], test_inputs, takes_noise=True)
    folders = [out / f"{t.chip.id}-{t.version}" for t in targets] if targets[1:] else [out]
    for job, folder in zip(jobs, folders, strict=True):
        require_writable(folder, (*job.inputs, *sources.paths))
    results = []
    for job, chosen, folder in zip(jobs, targets, folders, strict=True):
        most = job.config.max_cpu_nodes
        results.append(preparing.prepare(job.model, chosen, sources, folder, output.step, most))
        if form == "text":
            if results[1:]:
                output.show("")
            output.show(report.render(results[-1], output.width()))
    if form == "json":
        output.show_json(report.data(results))
    return output.PASSED if all(result.script for result in results) else output.FAILED
