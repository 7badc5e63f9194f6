"""The time estimate in words and tables."""

from collections import Counter
from collections.abc import Sequence

from tidlcheck.base.words import NAME_WIDTH, dims, listed, shortened, two_digits
from tidlcheck.estimate.objective import saving
from tidlcheck.estimate.tally import Tally
from tidlcheck.estimate.time.latency import Cost, Latency, Place
from tidlcheck.findings.analysis import Analysis

_PLACES: dict[Place, str] = {"c7x": "C7x", "cpu": "CPU", "handover": "hand-overs"}
_MOST_ROWS = 8
_FEWEST_MODULES = 4
_NEGLIGIBLE_SHARE = 0.005


def with_range(latency: Latency) -> str:
    low, high = map(two_digits, latency.range)
    return f"{two_digits(latency.ms)} ms ({low} to {high})"


def time_line(tally: Tally, *, with_reasons: bool = True) -> str:
    if tally.ms is None:
        return f"No time is estimated, since {tally.latency.obstacle}."
    latency = tally.latency
    times = ((words, latency.ms_at(place)) for place, words in _PLACES.items())
    split = ", ".join(f"{words} {two_digits(ms)}" for words, ms in times if ms)
    line = f"An estimated {with_range(latency)}{': ' + split if split else ''}."
    if latency.is_for_one_core:
        line += (
            " That is for one core; no time is published for a frame that is split over several."
        )
    if latency.untested and with_reasons:
        line += f" The range is wide, since no measured network had {listed(latency.untested[:3], 'or')}."
    return line


def saved(before: Tally, after: Tally) -> str | None:
    """What a change does to the time; None if that cannot be told."""
    if after.ms is None:
        return None
    if before.ms is None:
        return f"an estimated {with_range(after.latency)}"
    change = saving(before, after)
    if abs(change) < _NEGLIGIBLE_SHARE * before.ms:
        return "about the same time"
    return f"an estimated {two_digits(abs(change))} ms {'less' if change > 0 else 'more'}"


def is_slower(before: Tally, after: Tally) -> bool:
    if before.ms is None or after.ms is None:
        return False
    return -saving(before, after) >= _NEGLIGIBLE_SHARE * before.ms


def share(ms: float, latency: Latency) -> str:
    return f"{100 * ms / latency.ms:.0f}%" if latency.ms else "0%"


def costliest(analysis: Analysis) -> list[Cost]:
    costs = [] if analysis.tally.ms is None else analysis.tally.latency.costs
    return sorted((cost for cost in costs if cost.ms), key=lambda cost: -cost.ms)[:_MOST_ROWS]


def subject(analysis: Analysis, cost: Cost) -> tuple[str, str]:
    """Its name, and what it is."""
    graph = analysis.graph
    if cost.node is None:
        assert cost.subgraph is not None
        if not cost.tensor:
            return f"calling subgraph {cost.subgraph.index}", "hand-over"
        way = "into" if cost.tensor in cost.subgraph.inputs else "out of"
        shape = dims(graph.tensors[cost.tensor].shape)
        return shortened(cost.tensor, NAME_WIDTH), f"hand-over {way} the C7x, {shape}"
    if cost.layer and cost.layer.kind == "detection":
        return "the detection layer", "C7x"
    shapes = (dims(graph.tensors[name].shape) for name in cost.node.outputs[:1] if name)
    what = ", ".join((f"{cost.node.op} on the {_PLACES[cost.place]}", *shapes))
    return graph.title(cost.node, NAME_WIDTH), what


def layer_table(analysis: Analysis) -> list[list[str]]:
    latency = analysis.tally.latency
    rows = [
        [two_digits(cost.ms), share(cost.ms, latency), cost.bound, *subject(analysis, cost)]
        for cost in costliest(analysis)
    ]
    return [["estimated ms", "share", "bound by", "costliest layers", ""], *rows] if rows else []


def costliest_modules(analysis: Analysis) -> list[tuple[str, Cost, list[Cost]]]:
    """Each one's name, its whole cost, and those of its layers."""
    costs = analysis.tally.latency.costs
    modules = _by_module([cost for cost in costs if cost.node and cost.node.source.module])
    if analysis.tally.ms is None or len(modules) < 2:
        return []
    wholes = ((name, _together(parts), parts) for name, parts in modules.items())
    return sorted(wholes, key=lambda module: -module[1].ms)[:_MOST_ROWS]


def module_table(analysis: Analysis) -> list[list[str]]:
    latency = analysis.tally.latency
    rows = [
        [two_digits(whole.ms), share(whole.ms, latency), whole.bound, shortened(name, NAME_WIDTH)]
        for name, whole, _ in costliest_modules(analysis)
    ]
    return [["estimated ms", "share", "bound by", "costliest modules"], *rows] if rows else []


def _by_module(costs: Sequence[Cost]) -> dict[str, list[Cost]]:
    """The times by module, at the shallowest level where none takes most of the time."""
    paths = {cost: cost.node.source.module.split(".") for cost in costs if cost.node}
    total = sum(cost.ms for cost in costs)
    modules: dict[str, list[Cost]] = {}
    for depth in range(1, max(map(len, paths.values()), default=0) + 1):
        modules = {}
        for cost, path in paths.items():
            modules.setdefault(".".join(path[:depth]), []).append(cost)
        largest = max(sum(cost.ms for cost in members) for members in modules.values())
        if len(modules) >= _FEWEST_MODULES and largest <= total / 2:
            break
    return modules


def _together(costs: Sequence[Cost]) -> Cost:
    work: Counter[str] = Counter()
    for cost in costs:
        work.update(cost.work)
    return Cost("c7x", work)
