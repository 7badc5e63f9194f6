"""The work of a layer on the C7x."""

from collections import defaultdict
from math import ceil, prod, sqrt
from typing import NamedTuple

from tidlcheck.estimate.sizes import sized, values_in
from tidlcheck.estimate.time.rates import Hardware, Work, setting
from tidlcheck.targets.options import META_ARCH_TYPE
from tidlcheck.tidl.network.count import passes_of
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Network


class Product(NamedTuple):
    """For each group, a matrix of `positions` by `depth` times one of `depth` by `filters`."""

    groups: int
    positions: int
    depth: int
    filters: int
    taps: int = 1  # the kernel's area, which is a factor of the depth


def layer_work(network: Network, hardware: Hardware, layer: Layer) -> Work:
    """A fixed cost, the steps of the matrix unit, and the bytes that do not fit on the chip."""
    if layer.kind == "reshape":
        return {}
    if layer.kind == "detection":
        is_ssd = network.target.options.number(META_ARCH_TYPE) in setting("ssd_types")
        heads = sum(values_in(network.tensors[name]) for name in layer.inputs)
        return {
            f"{hardware.size}_layer": 1,
            "ssd_step" if is_ssd else "yolo_step": heads / hardware.side,
        }
    read, written = (
        sum(values_in(network.tensors[name]) * _bytes(network.bits(name)) for name in names)
        for names in (layer.inputs, layer.outputs)
    )
    width = _bytes(network.weight_bits(layer))
    weights = sum(values_in(each.source or each.tensor) for each in layer.constants) * width
    work: dict[str, float] = defaultdict(int, {f"{hardware.size}_ddr_byte": weights})
    product = _product(layer)
    for before, after in _passes(network, layer, read, written):
        for name, amount in pass_work(hardware, before, after, steps=product is None).items():
            work[name] += amount
    if (
        product
        and layer.kind == "convolution"
        and product.groups > 1
        and product.depth == product.taps
    ):
        work["depthwise_step"] = max(read, written) / hardware.side * sqrt(product.taps) / 3
    elif product:
        slowdown = setting("slowdown_at_16_bits") if width > 1 else 1
        work["matrix_step"] = _matrix_steps(product, hardware.side) * slowdown
        if layer.kind == "convolution" and product.groups > 1:
            work[f"{hardware.size}_group"] = product.groups
    return dict(work)


def pass_work(hardware: Hardware, read: float, written: float, *, steps: bool = True) -> Work:
    """One pass over so many bytes."""
    return {
        f"{hardware.size}_layer": 1,
        "pass_step": max(read, written) / hardware.side if steps else 0,
        f"{hardware.size}_ddr_byte": max(0, read + written - hardware.on_chip_bytes),
    }


def _bytes(bits: int) -> int:
    """The bytes of an element. Float runs only on a PC, and is costed as 16 bits."""
    return 1 if bits == 8 else 2


def _passes(
    network: Network, layer: Layer, read: float, written: float
) -> list[tuple[float, float]]:
    """The bytes that each of the layer's passes reads and writes."""
    if layer.kind != "resize":
        return [(read, written)] * passes_of(network, layer)
    sizes = [written]
    for stage in reversed(layer.stages[1:]):
        sizes.insert(0, sizes[0] / stage**2)
    return list(zip([read, *sizes], sizes, strict=False))


def _matrix_steps(product: Product, side: int) -> float:
    """The steps of a unit that works in tiles of `side` by `side`, and packs small groups into one."""
    packed = max(1, min(product.groups, side // product.filters))
    tiles = ceil(product.groups / packed) * ceil(product.depth * packed / side)
    return tiles * ceil(product.positions / side) * max(product.filters * packed, side / 2)


def _product(layer: Layer) -> Product | None:
    weight = layer.weight_shape
    groups = layer.groups
    if not weight or layer.kind not in ("convolution", "deconvolution", "dense"):
        return None
    result = (sized(layer.results[0]) if layer.results else ()) or (1,)
    if layer.kind == "dense":
        matrices = prod(weight[:-2])
        return Product(matrices, max(prod(result[:-1]) // matrices, 1), weight[-2], result[-1])
    in_group = max(weight[0] // groups, 1)
    if layer.kind == "deconvolution":  # each input position makes a whole patch of results
        positions = prod(sized(layer.operand(0).tensor)) // weight[0]
        return Product(groups, positions, in_group, prod(weight[1:]))
    return Product(groups, prod(result) // weight[0], prod(weight[1:]), in_group, prod(weight[2:]))
