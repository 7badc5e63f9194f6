"""Decides whether a model passes."""

from collections.abc import Iterator

from tidlcheck.diagnose.analysis import Analysis
from tidlcheck.diagnose.standing import Standing
from tidlcheck.report.outcome import Outcome
from tidlcheck.target.catalogue import find_rule
from tidlcheck.words import counted, percent
from tidlcheck.workflow.baseline import accepted_for
from tidlcheck.workflow.choices import Choices


def gate(analysis: Analysis, choices: Choices, arguments: str = "") -> Outcome:
    ignored = {find_rule(name).id for name in choices.ignore}
    suppressed = {finding: "ignore" for finding in analysis.findings if finding.rule in ignored}
    serious = [f for f in analysis.findings if f.severity != "note" and f not in suppressed]
    failed = list(_thresholds(analysis, choices))
    if choices.baseline:
        now, before = Standing.of(analysis), accepted_for(analysis, choices.baseline)
        suppressed |= {f: "baseline" for f in serious if before and before.covers(f, now)}
        failing = [finding for finding in serious if finding not in suppressed]
        if failing:
            what = f"{counted(len(failing), 'finding')} beyond the baseline"
            why = "" if before else ", which has no entry for this model, chip and release"
            failed.append(f"{what}{why}; --write-baseline accepts today's findings")
        if before and now.subgraphs > max(before.subgraphs, 1):
            failed.append(
                f"{counted(now.subgraphs, 'subgraph')}, where the baseline has {before.subgraphs}"
            )
        if before and now.lost_macs_since(before):
            was = percent(before.cpu_macs, before.macs)
            failed.append(
                f"{percent(now.cpu_macs, now.macs)} of MACs on the CPU, where the baseline has {was}"
            )
    else:
        failing = [f for f in serious if f.severity == "error" or choices.fail_on == "warning"]
        if warnings := sum(finding.severity == "warning" for finding in failing):
            failed.append(f"{counted(warnings, 'warning')}, and fail-on is warning")
    return Outcome(analysis, failing, failed, suppressed, arguments)


def _thresholds(analysis: Analysis, choices: Choices) -> Iterator[str]:
    tally = analysis.tally
    if choices.max_subgraphs is not None and tally.subgraphs > choices.max_subgraphs:
        yield f"{counted(tally.subgraphs, 'subgraph')}, and max-subgraphs is {choices.max_subgraphs}"
    if choices.max_cpu_nodes is not None and tally.cpu_nodes > choices.max_cpu_nodes:
        yield f"{counted(tally.cpu_nodes, 'node')} on the CPU, and max-cpu-nodes is {choices.max_cpu_nodes}"
    if (
        choices.min_offload is not None
        and round(100 * tally.offloaded_share, 12) < choices.min_offload
    ):
        share = (
            f"{percent(tally.offloaded_macs, tally.macs)} of MACs"
            if tally.macs
            else f"{percent(tally.offloaded, tally.nodes)} of nodes"
        )
        yield f"{share} on the C7x, and min-offload is {choices.min_offload:g}"
