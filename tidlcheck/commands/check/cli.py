"""tidlcheck check."""

import importlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from tidlcheck.commands import output
from tidlcheck.commands.arguments import TargetArguments, Words, expand_wildcards, with_target

if TYPE_CHECKING:
    from tidlcheck.workflow.outcome import Outcome, Result

Format = Literal["text", "json", "markdown", "sarif", "junit", "github"]


@with_target
def check(
    models: Annotated[
        list[Path],
        Argument(metavar="MODEL...", help="ONNX or TFLite files, or TI's *_config.yaml."),
    ],
    target: TargetArguments,
    svg: Annotated[
        str | None,
        Option("--svg", metavar="PATH", help="Draw the partition; a folder for several models."),
    ] = None,
    html: Annotated[
        str | None, Option("--html", metavar="PATH", help="Write a page to explore it; likewise.")
    ] = None,
    output_format: Annotated[
        Format, Option("--format", case_sensitive=False, help="What to print.")
    ] = "text",
    verbose: Annotated[
        bool,
        Option("-v", "--verbose", help="Show notes in full, every node, and the costliest layers."),
    ] = False,
    fail_on: Annotated[
        Literal["error", "warning"] | None,
        Option("--fail-on", case_sensitive=False, help="The severity that fails. [default: error]"),
    ] = None,
    max_subgraphs: Annotated[
        int | None, Option("--max-subgraphs", metavar="N", min=0, help="Fail with more subgraphs.")
    ] = None,
    max_cpu_nodes: Annotated[
        int | None,
        Option("--max-cpu-nodes", metavar="N", min=0, help="Fail with more nodes on the CPU."),
    ] = None,
    min_offload: Annotated[
        float | None,
        Option(
            "--min-offload",
            metavar="PERCENT",
            min=0,
            max=100,
            help="Fail with a smaller share of the MACs on the C7x.",
        ),
    ] = None,
    max_ms: Annotated[
        float | None,
        Option("--max-ms", metavar="N", min=0, help="Fail if the estimated time is longer."),
    ] = None,
    ignore: Annotated[
        Words, Option("--ignore", metavar="RULE", help="Leave out this rule's findings.")
    ] = None,
    baseline: Annotated[
        Path | None,
        Option("--baseline", metavar="FILE", help="Fail only on what is worse than in this file."),
    ] = None,
    write_baseline: Annotated[
        str | None,
        Option("--write-baseline", metavar="FILE", help="Accept today's findings into this file."),
    ] = None,
    changed: Annotated[
        bool,
        Option(
            "--changed", help="For hooks: the files may also be settings, prototxts or baselines."
        ),
    ] = False,
) -> int:
    """Predict the partition of models, and what would break."""
    from tidlcheck.base.outputs import output_path
    from tidlcheck.commands.check.pictures import Pictures
    from tidlcheck.commands.check.run import Run
    from tidlcheck.targets.catalogue import find_rule
    from tidlcheck.workflow.jobs import jobs_for, models_affected_by
    from tidlcheck.workflow.outcome import Unusable, all_passed

    typed = replace(
        target.typed_config(),
        fail_on=fail_on,
        max_subgraphs=max_subgraphs,
        max_cpu_nodes=max_cpu_nodes,
        min_offload=min_offload,
        max_ms=max_ms,
        ignore=tuple(find_rule(name).id for text in ignore or () for name in text.split(",")),
        baseline=baseline,
    )
    results: list[Result] = []
    new_baseline = (
        output_path(write_baseline, "tidlcheck-baseline.json") if write_baseline else None
    )
    paths = expand_wildcards(models)
    if changed:
        paths = models_affected_by(paths, lambda path: jobs_for(path, typed, target.config or ()))
    run = Run(paths, target, typed, Pictures(svg=svg, html=html), new_baseline)
    for result in run.results():
        if isinstance(result, Unusable):
            output.complain(result.error)
        elif output_format == "text":
            _show_text(result, first=not results, verbose=verbose)
        results.append(result)
    if output_format != "text":
        module = "json_report" if output_format == "json" else output_format
        output.show(importlib.import_module(f"tidlcheck.formats.{module}").render(results))
    elif len(results) > 1:
        from tidlcheck.formats.text import closing_line

        output.show("\n" + closing_line(results))
    if any(isinstance(result, Unusable) for result in results):
        return output.UNUSABLE
    return output.PASSED if all_passed(results) else output.FAILED


def _show_text(outcome: "Outcome", *, first: bool, verbose: bool) -> None:
    from tidlcheck.formats.text import render

    if not first:
        output.show("")
    output.show(render(outcome, verbose=verbose, width=output.width()))
