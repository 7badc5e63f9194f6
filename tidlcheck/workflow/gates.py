"""Decides whether a model passes."""

from collections.abc import Iterator

from tidlcheck.base.words import counted, percent, scaled, some, two_digits
from tidlcheck.estimate.sizes import hides_macs
from tidlcheck.findings.analysis import Analysis
from tidlcheck.targets.catalogue import find_rule
from tidlcheck.targets.rule_files import table
from tidlcheck.workflow.baseline import accepted_for
from tidlcheck.workflow.baseline_entry import BaselineEntry
from tidlcheck.workflow.config import Config
from tidlcheck.workflow.invocation import Invocation
from tidlcheck.workflow.outcome import Outcome

_MOST_GROWTH = 1.25
_Failure = tuple[str, str]  # the gate, and why it fails


def gate(analysis: Analysis, config: Config, invocation: Invocation) -> Outcome:
    ignored = {find_rule(name).id for name in config.ignore}
    suppressed = {finding: "ignore" for finding in analysis.findings if finding.rule in ignored}
    serious = [f for f in analysis.findings if f.severity != "note" and f not in suppressed]
    failed = dict(_thresholds(analysis, config))
    before = accepted_for(analysis, config.baseline) if config.baseline else None
    if config.baseline:
        now = BaselineEntry.of(analysis)
        suppressed |= {f: "baseline" for f in serious if before and before.covers(f, now)}
        failing = [finding for finding in serious if finding not in suppressed]
        if failing:
            what = f"{counted(len(failing), 'finding')} beyond the baseline"
            why = "" if before else ", which has no entry for this model, chip and release"
            failed["baseline findings"] = f"{what}{why}; --write-baseline accepts today's findings"
        failed.update(_regressions(now, before) if before else ())
    else:
        failing = [f for f in serious if f.severity == "error" or config.fail_on == "warning"]
        if warnings := sum(finding.severity == "warning" for finding in failing):
            failed["fail-on"] = f"{counted(warnings, 'warning')}, and fail-on is warning"
    return Outcome(analysis, failing, failed, suppressed, invocation, bool(config.baseline), before)


def _regressions(now: BaselineEntry, before: BaselineEntry) -> Iterator[_Failure]:
    """What is worse than in the baseline. The estimated time is left out, since a refit moves it."""
    if now.subgraphs > max(before.subgraphs, 1):
        text = f"{counted(now.subgraphs, 'subgraph')}, where the baseline has {before.subgraphs}"
        yield "baseline subgraphs", text
    if now.lost_macs_since(before):
        share = percent(now.cpu_macs, now.macs)
        was = percent(before.cpu_macs, before.macs)
        yield "baseline offload", f"{share} of MACs on the CPU, where the baseline has {was}"
    for gate_name, new, old, unit, what in (
        ("baseline MACs", now.macs, before.macs, "MACs", ""),
        ("baseline weights", now.weight_bytes, before.weight_bytes, "B", " of weights"),
    ):
        if new is not None and old is not None and new > _MOST_GROWTH * old:
            text = f"{scaled(new, unit)}{what}, over a quarter more than the baseline's {scaled(old, unit)}"
            yield gate_name, text
    for name, old in before.options.items():
        new = now.options.get(name, old)
        cost = table("options-that-cost-time").get(name)
        # At 16 bits throughout, a list adds nothing; so one that takes their place is a gain.
        is_moot = cost == "names" and before.options.get("tensor_bits", 8) > 8
        if not is_moot and (new < old if cost == "fewer" else new > old):
            value = f"has {counted(new, 'name')}" if cost == "names" else f"is {new}"
            yield f"baseline {name}", f"{name} {value}, which is slower than the baseline's {old}"


def _thresholds(analysis: Analysis, config: Config) -> Iterator[_Failure]:
    # A node that the C7x cannot run is no better there than on the CPU.
    tally = analysis.tally.without(analysis.graph, analysis.unrunnable)
    if config.max_subgraphs is not None and tally.subgraphs > config.max_subgraphs:
        yield _failure("max-subgraphs", config.max_subgraphs, counted(tally.subgraphs, "subgraph"))
    if config.max_cpu_nodes is not None and tally.cpu_nodes > config.max_cpu_nodes:
        unrunnable = " or beyond this release's C7x" if analysis.unrunnable else ""
        nodes = f"{counted(tally.cpu_nodes, 'node')} on the CPU{unrunnable}"
        yield _failure("max-cpu-nodes", config.max_cpu_nodes, nodes)
    if config.max_ms is not None and tally.ms is None:
        yield _failure(
            "max-ms", config.max_ms, f"no time can be estimated, since {tally.latency.obstacle}"
        )
    elif config.max_ms is not None and tally.latency.ms > config.max_ms:
        yield _failure("max-ms", config.max_ms, f"an estimated {two_digits(tally.latency.ms)} ms")
    if config.min_offload and (shortfall := _offload_shortfall(analysis, config.min_offload)):
        yield _failure("min-offload", config.min_offload, shortfall)


def _offload_shortfall(analysis: Analysis, least: float) -> str | None:
    tally = analysis.tally
    if analysis.unrunnable:
        return f"this release cannot run {counted(len(analysis.unrunnable), 'offloaded node')}"
    if round(100 * tally.offloaded_share, 12) < least:
        if tally.macs:
            return f"{percent(tally.offloaded_macs, tally.macs)} of MACs on the C7x"
        return f"{percent(tally.offloaded, tally.nodes)} of nodes on the C7x"
    if uncounted := [node.op for node in analysis.partition.on_cpu if hides_macs(node)]:
        return f"the MACs of {some(list(dict.fromkeys(uncounted)))} on the CPU cannot be counted"
    return None


def _failure(name: str, limit: float, found: str) -> _Failure:
    return name, f"{found}, and {name} is {limit:g}"
