"""A network that compiles, but that the board cannot load."""

from collections.abc import Iterator

from tidlcheck.base.words import counted, listed
from tidlcheck.estimate.memory import PARTIAL_INIT, Demand, demands, heaps_of, need_of, weights_of
from tidlcheck.model.graph import Node
from tidlcheck.targets.options import DENIED_OPERATORS
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.results import Partition, Problem
from tidlcheck.tidl.rulebook.judge import Reason

RULE = "fault.net-too-large"
_HEAPS = {"persistent": "persistent heap", "maps": "heap for them", "shared": "shared memory"}


def memory_problems(partition: Partition) -> Iterator[Problem]:
    for demand in demands(partition.target, list(map(need_of, partition.offload.networks))):
        if demand.least <= demand.possible_size:
            continue
        is_sure = demand.least > demand.size
        is_of_weights = demand.weights >= demand.maps
        remedy = _remedy(partition.target, demand)
        text = in_words(demand, len(partition.subgraphs))
        reason = Reason(RULE, text, "warning", remedy, uncertain=not is_sure)
        yield Problem(reason, _heaviest(partition) if is_of_weights else ())


def in_words(demand: Demand, count: int) -> str:
    whose = f" of its {counted(count, 'subgraph')}" if count > 1 and demand.weights else ""
    parts = {f"the weights{whose}": demand.weights, "the feature maps": demand.maps}
    what = listed(name for name, size in parts.items() if size)
    sizes = listed(dict.fromkeys(f"{n:g}" for n in (demand.possible_size, demand.size)), "or")
    return (
        f"It needs at least {demand.least:,.0f} MiB for {what}, "
        f"and in TI's default memory map the {_HEAPS[demand.heap]} has {sizes} MiB."
    )


def _remedy(target: Target, demand: Demand) -> str:
    options = target.options
    ways = ["use 8 bits"] if options.number("tensor_bits") > 8 else []
    if demand.weights < demand.maps:
        ways += ["take a smaller input", "set advanced_options:high_resolution_optimization to 1"]
    else:
        denial = " or deny" if options.exists(DENIED_OPERATORS) else ""
        ways.append(f"shrink{denial} the largest layer")
        may_move = options.exists(PARTIAL_INIT) and not target.is_standalone
        if may_move and demand.weights < heaps_of(target)["shared"]:
            ways.append(f"try {PARTIAL_INIT} 1, which keeps the weights in shared memory")
    text = listed(ways, "or")
    return f"{text[0].upper()}{text[1:]}."


def _heaviest(partition: Partition) -> tuple[Node, ...]:
    layers = ((n, layer) for n in partition.offload.networks for layer in n.layers)
    return tuple(layer.main for _, layer in sorted(layers, key=lambda p: -weights_of(*p))[:1])
