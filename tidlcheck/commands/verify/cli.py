"""tidlcheck verify."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from tidlcheck.commands import output
from tidlcheck.commands.arguments import TargetArguments, with_shared_flags


@with_shared_flags
def verify(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model that was compiled.")],
    artifacts: Annotated[
        Path, Argument(metavar="ARTIFACTS", help="The compile's artifacts_folder.")
    ],
    target: TargetArguments,
) -> int:
    """Hold the prediction against the files of a real compile, and say which boards take them.

    The exit status is 1 if they disagree, or if the board cannot run them.
    """
    from tidlcheck.commands.verify import verification
    from tidlcheck.commands.verify.artifacts import read_artifacts
    from tidlcheck.commands.verify.report import render
    from tidlcheck.pipeline import analyse
    from tidlcheck.targets.stamps import versions_with

    job = target.job(model)
    compiled = read_artifacts(artifacts)
    stamped = [version for stamp in compiled.stamps for version in versions_with(stamp)]
    is_chosen = job.config.tidl or job.config.sdk
    chosen = (
        job.config if is_chosen else replace(job.config, tidl=next(iter(stamped), None))
    ).target()
    result = verification.verify(analyse(job.model, chosen), compiled)
    hint = None
    if not result.agrees and result.analysis.graph.runtime.has_ort_levels:
        other = "disable" if chosen.ort_opt == "basic" else "basic"
        if verification.verify(analyse(job.model, replace(chosen, ort_opt=other)), compiled).agrees:
            hint = f"With --ort-opt {other} the prediction agrees: the compile probably used that level."
    output.show(render(result, hint, output.width()))
    return output.PASSED if result.agrees and not result.obstacles else output.FAILED
