"""Decides whether a model passes."""

from collections.abc import Iterator

from tidlcheck.compare.baseline_entry import BaselineEntry
from tidlcheck.diagnose.analysis import Analysis
from tidlcheck.targets.catalogue import find_rule
from tidlcheck.words import counted, percent, scaled, two_digits
from tidlcheck.workflow.baseline import accepted_for
from tidlcheck.workflow.config import Config
from tidlcheck.workflow.outcome import Outcome

_MOST_GROWTH = 1.25


def gate(analysis: Analysis, config: Config, arguments: str = "") -> Outcome:
    ignored = {find_rule(name).id for name in config.ignore}
    suppressed = {finding: "ignore" for finding in analysis.findings if finding.rule in ignored}
    serious = [f for f in analysis.findings if f.severity != "note" and f not in suppressed]
    failed = list(_thresholds(analysis, config))
    if config.baseline:
        now, before = BaselineEntry.of(analysis), accepted_for(analysis, config.baseline)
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
        failed += _growth(now, before) if before else ()
    else:
        failing = [f for f in serious if f.severity == "error" or config.fail_on == "warning"]
        if warnings := sum(finding.severity == "warning" for finding in failing):
            failed.append(f"{counted(warnings, 'warning')}, and fail-on is warning")
    return Outcome(analysis, failing, failed, suppressed, arguments)


def _growth(now: BaselineEntry, before: BaselineEntry) -> Iterator[str]:
    """Not the estimated time, which a refit would move."""
    for new, old, unit, what in (
        (now.macs, before.macs, "MACs", ""),
        (now.weight_bytes, before.weight_bytes, "B", " of weights"),
    ):
        if new is not None and old is not None and new > _MOST_GROWTH * old:
            yield f"{scaled(new, unit)}{what}, over a quarter more than the baseline's {scaled(old, unit)}"


def _thresholds(analysis: Analysis, config: Config) -> Iterator[str]:
    # A node that the C7x cannot run is no better there than on the CPU.
    tally = analysis.tally.without(analysis.graph, analysis.unrunnable)
    unrunnable = " or beyond this release's C7x" if analysis.unrunnable else ""
    if config.max_subgraphs is not None and tally.subgraphs > config.max_subgraphs:
        yield f"{counted(tally.subgraphs, 'subgraph')}, and max-subgraphs is {config.max_subgraphs}"
    if config.max_cpu_nodes is not None and tally.cpu_nodes > config.max_cpu_nodes:
        yield f"{counted(tally.cpu_nodes, 'node')} on the CPU{unrunnable}, and max-cpu-nodes is {config.max_cpu_nodes}"
    if config.max_ms is not None and tally.ms is None:
        yield f"no time can be estimated while sizes are unknown, and max-ms is {config.max_ms:g}"
    elif config.max_ms is not None and tally.latency.ms > config.max_ms:
        yield f"an estimated {two_digits(tally.latency.ms)} ms, and max-ms is {config.max_ms:g}"
    if config.min_offload and analysis.unrunnable:
        count = counted(len(analysis.unrunnable), "offloaded node")
        yield f"this release cannot run {count}, and min-offload is {config.min_offload:g}"
    elif config.min_offload and round(100 * tally.offloaded_share, 12) < config.min_offload:
        share = (
            f"{percent(tally.offloaded_macs, tally.macs)} of MACs"
            if tally.macs
            else f"{percent(tally.offloaded, tally.nodes)} of nodes"
        )
        yield f"{share} on the C7x, and min-offload is {config.min_offload:g}"
