"""tidlcheck check."""

import importlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

from tidlcheck.commands import output
from tidlcheck.commands.arguments import (
    TargetArguments,
    Words,
    flag,
    models_named_by,
    with_shared_flags,
)

if TYPE_CHECKING:
    from tidlcheck.workflow.outcome import Result

Format = Literal["text", "json", "markdown", "sarif", "junit", "github"]


@with_shared_flags
def check(
    models: Annotated[
        list[Path],
        Argument(metavar="MODEL...", help="ONNX or TFLite files, or TI's *_config.yaml."),
    ],
    target: TargetArguments,
    svg: Annotated[
        str | None,
        flag("--svg PATH", "Draw the partition; a folder for several models."),
    ] = None,
    html: Annotated[
        str | None, flag("--html PATH", "Write a page to explore it; likewise.")
    ] = None,
    output_format: Annotated[Format, flag("--format", "What to print.")] = "text",
    verbose: Annotated[
        bool,
        flag("-v --verbose", "Show notes in full, every node, and the costliest layers."),
    ] = False,
    fail_on: Annotated[
        Literal["error", "warning"] | None,
        flag("--fail-on", "The severity that fails. [default: error]"),
    ] = None,
    max_subgraphs: Annotated[
        int | None, flag("--max-subgraphs N", "Fail with more subgraphs.", min=0)
    ] = None,
    max_cpu_nodes: Annotated[
        int | None,
        flag("--max-cpu-nodes N", "Fail with more nodes on the CPU.", min=0),
    ] = None,
    min_offload: Annotated[
        float | None,
        flag(
            "--min-offload PERCENT",
            "Fail with a smaller share of the MACs on the C7x.",
            min=0,
            max=100,
        ),
    ] = None,
    max_ms: Annotated[
        float | None,
        flag("--max-ms N", "Fail if the estimated time is longer.", min=0),
    ] = None,
    ignore: Annotated[Words, flag("--ignore RULE", "Leave out this rule's findings.")] = None,
    baseline: Annotated[
        Path | None,
        flag("--baseline FILE", "Fail only on what is worse than in this file."),
    ] = None,
    write_baseline: Annotated[
        str | None,
        flag("--write-baseline FILE", "Accept today's findings into this file."),
    ] = None,
    changed: Annotated[
        bool,
        flag(
            "--changed",
            "For hooks: the files may also be settings; a model that passes gets one line.",
        ),
    ] = False,
) -> int:
    """Predict the partition of models, and what would break."""
    from tidlcheck.base.outputs import output_path
    from tidlcheck.commands.check.pictures import Pictures
    from tidlcheck.commands.check.run import Run
    from tidlcheck.formats import text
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
        ignore=tuple(find_rule(name).id for names in ignore or () for name in names.split(",")),
        baseline=baseline,
    )
    results: list[Result] = []
    new_baseline = (
        output_path(write_baseline, "tidlcheck-baseline.json") if write_baseline else None
    )
    paths = models_named_by(models)
    if changed:
        paths = models_affected_by(paths, lambda path: jobs_for(path, typed, target.config or ()))
    run = Run(paths, target, typed, Pictures(svg=svg, html=html), new_baseline)
    is_brief = changed and not verbose
    for result in run.results():
        if isinstance(result, Unusable):
            output.complain(result.error)
        elif output_format == "text" and is_brief and result.passed:
            output.show(text.in_one_line(result))
        elif output_format == "text":
            if results:
                output.show("")
            output.show(text.render(result, verbose=verbose, width=output.width()))
        results.append(result)
    if output_format != "text":
        module = "json_report" if output_format == "json" else output_format
        output.show(importlib.import_module(f"tidlcheck.formats.{module}").render(results))
    elif len(results) > 1 and not (is_brief and all_passed(results)):
        output.show("\n" + text.closing_line(results))
    if any(isinstance(result, Unusable) for result in results):
        return output.UNUSABLE
    return output.PASSED if all_passed(results) else output.FAILED
