"""What `tidlcheck log` prints."""

from collections.abc import Sequence
from typing import Any

from tidlcheck.base.terms import SEVERITIES
from tidlcheck.base.words import counted
from tidlcheck.commands.log.run import Cause, Run
from tidlcheck.formats.lines import STYLES, Lines
from tidlcheck.targets.catalogue import catalogue

_UNKNOWN = "not known"


def _causes(run: Run) -> list[Cause]:
    return sorted(run.causes.values(), key=lambda cause: SEVERITIES.index(cause.severity))


def verdict(run: Run) -> str:
    if run.kind == "inference":
        if run.failed:
            return "The run failed."
        if run.finished:
            return "A run of a compiled model: an inference ended, with no error."
        return "A run of a compiled model, with no error. The log does not show that an inference ended."
    if run.finished and run.is_float:
        return "A compile at 32 bits, with no error. It prints no ending, and is for a PC alone."
    if run.finished:
        return "Finished: the result is whole."
    if run.failed_afterwards:
        return "Every subgraph was compiled, but an error followed."
    if run.failed:
        return "Not usable: a board cannot run the result."
    return "Not known whether it finished: the log stops early."


def data(runs: Sequence[Run]) -> dict[str, Any]:
    return {"compiles": list(map(_run_data, runs))}


def _run_data(run: Run) -> dict[str, Any]:
    return {
        "kind": run.kind,
        "tidl": run.tidl,
        "offloaded": run.offloaded,
        "cpu": run.cpu,
        "subgraphs": run.subgraphs,
        "stage": run.stage,
        "finished": run.finished,
        "verdict": verdict(run),
        "findings": [
            {
                "rule": cause.rule,
                "severity": cause.severity,
                "message": f"{catalogue()[cause.rule].summary}. {cause.remark}".strip(),
                "remedy": catalogue()[cause.rule].remedy,
                "lines": cause.lines,
            }
            for cause in _causes(run)
        ],
        "harmless": list(run.harmless),
    }


def render(name: str, runs: Sequence[Run], width: int | None) -> Lines:
    out = Lines(width)
    for number, run in enumerate(runs, start=1):
        if number > 1:
            out.add()
        out.add(
            f"{name}, {run.kind}" + (f" {number} of {len(runs)}" if runs[1:] else ""), style="bold"
        )
        out.add()
        out.add(verdict(run), indent=2, style="bold red" if run.failed else "bold")
        unknown = f"{_UNKNOWN}; 9.2 or older" if run.is_old else _UNKNOWN
        out.add(run.tidl or unknown, indent=2, lead="release:")
        out.add(_partition(run), indent=2, lead="partition:")
        if run.kind == "compile" and not run.finished:
            of = _UNKNOWN if run.subgraphs is None else f"{run.subgraphs:,}"
            ended = f"; subgraphs ended: {run.endings:,} of {of}" if run.endings else ""
            out.add((run.stage or _UNKNOWN) + ended, indent=2, lead="last stage:")
        for cause in _causes(run):
            _add_cause(out, cause)
        if run.harmless:
            out.add()
        for text, why in run.harmless.items():
            out.add(f'"{text}" {why}.', lead="harmless:", style="dim")
    return out


def _partition(run: Run) -> str:
    if run.subgraphs is None or run.offloaded is None:
        return _UNKNOWN if run.subgraphs is None else counted(run.subgraphs, "subgraph")
    cpu = _UNKNOWN if run.cpu is None else f"{run.cpu:,}"
    return f"{counted(run.offloaded, 'node')} on the C7x in {counted(run.subgraphs, 'subgraph')}; on the CPU: {cpu}"


def _add_cause(out: Lines, cause: Cause) -> None:
    entry = catalogue()[cause.rule]
    style = STYLES[cause.severity]
    out.add()
    times = f" ({cause.count:,} lines)" if cause.count > len(cause.lines) > 0 else ""
    out.add(entry.summary + times, lead=f"{cause.severity}[{cause.rule}]", style=style)
    for line in cause.lines:
        out.add(f"> {line}", indent=2, style="dim")
    if cause.remark:
        out.add(cause.remark, indent=2)
    out.add(entry.remedy, indent=2, lead="fix:")
