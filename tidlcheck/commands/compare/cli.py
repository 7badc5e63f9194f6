"""tidlcheck compare."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument

from tidlcheck.commands import output
from tidlcheck.commands.arguments import TargetArguments, expand_wildcards, flag, with_target
from tidlcheck.errors import UsageError


@with_target
def compare(
    models: Annotated[
        list[Path],
        Argument(
            metavar="MODEL...",
            help="Two exports, several candidates, or one with --soc or --tidl repeated.",
        ),
    ],
    target: TargetArguments,
    output_format: Annotated[
        Literal["text", "json", "markdown"],
        flag("--format", "What to print."),
    ] = "text",
) -> int:
    """Compare two exports, rank candidates, or compare chips and releases."""
    from tidlcheck.commands.compare import exports, report
    from tidlcheck.pipeline import analyse

    models = expand_wildcards(models)
    pairs_typed = product(_each(target.soc), _each(target.tidl))
    variants = [replace(target, soc=soc, tidl=tidl) for soc, tidl in pairs_typed]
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
    if two_exports:
        pairs = list(map(exports.compare, analyses[: len(old)], analyses[len(old) :]))
        output.show(report.two_exports(pairs, output_format, output.width()))
        del analyses[: len(old)]
    elif len(models) > 1:
        output.show(report.ranked(analyses, output_format, output.width()))
    else:
        output.show(report.across_targets(analyses, output_format, output.width()))
    return output.PASSED if all(analysis.passes for analysis in analyses) else output.FAILED


def _each(values: list[str] | None) -> list[list[str] | None]:
    return [[item] for value in values for item in value.split(",")] if values else [None]
