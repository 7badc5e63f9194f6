"""tidlcheck compare."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument

from tidlcheck.commands import output
from tidlcheck.commands.arguments import TargetArguments, flag, models_named_by, with_shared_flags
from tidlcheck.errors import UsageError


@with_shared_flags
def compare(
    models: Annotated[
        list[Path],
        Argument(
            metavar="MODEL...",
            help="Two exports, several candidates, or one with --soc or --tidl repeated.",
        ),
    ],
    target: TargetArguments,
    max_ms: Annotated[
        float | None,
        flag("--max-ms N", "Mark the models that take longer even after `fix`, and fail.", min=0),
    ] = None,
    output_format: Annotated[
        Literal["text", "json", "markdown"],
        flag("--format", "What to print."),
    ] = "text",
) -> int:
    """Compare two exports, rank candidates, or compare chips and releases."""
    from tidlcheck.commands.compare import exports, report
    from tidlcheck.commands.compare.candidates import Candidate, after_fix
    from tidlcheck.pipeline import analyse

    models = models_named_by(models)
    pairs_typed = product(_each(target.soc), _each(target.tidl), _each(target.sdk))
    variants = [replace(target, soc=soc, tidl=tidl, sdk=sdk) for soc, tidl, sdk in pairs_typed]
    jobs = [job for model in models for variant in variants for job in variant.jobs(model)]
    if len(jobs) == 1:
        raise UsageError(
            "compare takes two models or more, or one model with --soc or --tidl repeated"
        )
    # The same targets for both: the old export may lie where no settings reach. A TI config has its own.
    two_exports = (len(models), len(variants)) == (2, 1)
    if two_exports:
        old, new = (variants[0].jobs(model) for model in models)
        if old[0].model == models[0]:
            old = [replace(old[0], config=job.config) for job in new]
        jobs = [*old, *new]
        two_exports = len(old) == len(new)
    targets = [job.config.target() for job in jobs]
    analyses = [analyse(job.model, chosen) for job, chosen in zip(jobs, targets, strict=True)]
    limits = [replace(job.config, max_ms=max_ms).over(job.config).max_ms for job in jobs]
    # Two exports of one model are compared as they are, unless that says nothing.
    fixes = len(models) > 1 and not (two_exports and all(each.passes for each in analyses))
    candidates = [
        Candidate(analysis, after_fix(analysis, output.step) if fixes else None, limit)
        for analysis, limit in zip(analyses, limits, strict=True)
    ]
    if two_exports:
        pairs = list(map(exports.compare, analyses[: len(old)], analyses[len(old) :]))
        output.show(report.two_exports(pairs, candidates, output_format, output.width()))
        del candidates[: len(old)]
    elif len(models) > 1:
        output.show(report.ranked(candidates, output_format, output.width()))
    else:
        output.show(report.across_targets(candidates, output_format, output.width()))
    return output.PASSED if all(each.passes for each in candidates) else output.FAILED


def _each(values: list[str] | None) -> list[list[str] | None]:
    return [[item] for value in values for item in value.split(",")] if values else [None]
