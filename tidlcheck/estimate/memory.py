"""Lower bounds on the memory that a model needs on the board. TI's planner is closed, so there is no total."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from tidlcheck.base.bounds import MIB
from tidlcheck.estimate.sizes import sized, values_in
from tidlcheck.estimate.time.rates import hardware_of
from tidlcheck.targets.releases import spans
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.targets.target import Target
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Network

PARTIAL_INIT = "advanced_options:partial_init_during_compile"
_WITH_WEIGHTS = ("convolution", "deconvolution", "dense")


class Need(NamedTuple):
    """In MiB."""

    weights: float
    maps: float  # the feature maps that do not fit on the chip


class Demand(NamedTuple):
    """What one heap must hold at least, in MiB."""

    heap: Literal["persistent", "maps", "shared"]
    size: float
    weights: float
    maps: float
    other: float
    possible_size: float  # the smallest that the release may have

    @property
    def least(self) -> float:
        return self.weights + self.maps + self.other


def weights_of(network: Network, layer: Layer) -> float:
    """In MiB, without the bias."""
    if layer.kind not in _WITH_WEIGHTS or layer.operand(1).kind != "constant":
        return 0.0
    return values_in(layer.operand(1).tensor) * network.weight_bits(layer) / 8 / MIB


def need_of(network: Network) -> Need:
    target = network.target
    number = target.options.number
    weights = sum(weights_of(network, layer) for layer in network.layers)
    if number("high_resolution_optimization") or number("inference_mode") == 2:  # they divide maps
        return Need(weights, 0.0)
    # An output that is only reshaped before it leaves lies in shared memory too.
    inner = (
        name
        for layer in network.layers
        if any(reader.kind != "reshape" for reader in network.followers(layer))
        for name in layer.outputs
        if name not in network.outputs
    )
    largest = max((_bytes_of_one_item(network, name) for name in inner), default=0)
    return Need(weights, max(0, largest - hardware_of(target.chip).on_chip_bytes) / MIB)


def _bytes_of_one_item(network: Network, name: str) -> float:
    """A batch may go through one item at a time."""
    tensor = network.tensors[name]
    shape = sized(tensor)
    return values_in(tensor) / (shape[0] if len(shape) == 4 else 1) * network.bits(name) / 8


def demands(target: Target, needs: Sequence[Need]) -> Iterator[Demand]:
    """What the subgraphs ask of each heap together."""
    heaps = heaps_of(target)
    if not (heaps and needs) or target.is_for_pc:
        return
    weights = sum(need.weights for need in needs) * (2 if _is_among(target, "copy_the_file") else 1)
    other = rule_file("memory.toml")["fixed"] * len(needs)
    if target.options.number(PARTIAL_INIT):
        yield Demand("shared", heaps["shared"], weights, 0, 0, heaps["shared"])
        weights = 0
    maps = 0.0
    if _is_among(target, "always_preempt") and not heaps.get("is_apart"):
        maps = sum(need.maps for need in needs)
        other += hardware_of(target.chip).on_chip_bytes / MIB
    else:
        largest = max(need.maps for need in needs)
        yield Demand("maps", heaps["maps"], 0, largest, heaps.get("spare", 0), heaps["maps"])
    size = heaps["persistent"]
    yield Demand("persistent", size, weights, maps, other, heaps.get("or_only", size))


def heaps_of(target: Target) -> dict[str, Any]:
    """Empty for a chip without a C7x."""
    entries = rule_file("memory.toml")["heaps"].get(target.chip.id, ())
    return next((e for e in entries if target.named.id in spans((e["releases"],))), {})


def _is_among(target: Target, releases: str) -> bool:
    return target.named.id in spans(tuple(rule_file("memory.toml")["releases"][releases]))
