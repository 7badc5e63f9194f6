"""The work of a layer on the C7x."""

from collections import Counter
from collections.abc import Callable
from math import ceil, prod, sqrt
from typing import NamedTuple

from tidlcheck.cost.rates import Hardware, Work, hardware_of, setting
from tidlcheck.cost.sizes import macs_by_node, sized, values_in
from tidlcheck.graph import Graph, Node
from tidlcheck.layers.count import passes_of
from tidlcheck.layers.imported import Imported
from tidlcheck.layers.layer import Kind, Layer
from tidlcheck.layers.resize import known_stages
from tidlcheck.targets.options import META_ARCH_TYPE


class Product(NamedTuple):
    """For each group, a matrix of `positions` by `depth` times one of `depth` by `filters`."""

    groups: int
    positions: int
    depth: int
    filters: int
    taps: int = 1  # the kernel's area, which is a factor of the depth


def layer_work(imported: Imported, layer: Layer) -> Work:
    """A fixed cost, the steps of the matrix unit, and the bytes that do not fit on the chip."""
    if layer.kind == "reshape":
        return {}
    graph, widths = imported.context.graph, imported.widths
    hardware = hardware_of(imported.context.target.chip)
    read, written = (
        sum(values_in(graph.tensors[name]) * _bytes(widths.of_tensor(name)) for name in names)
        for names in (layer.inputs, layer.outputs)
    )
    if layer.kind == "detection":
        is_ssd = imported.context.target.options.number(META_ARCH_TYPE) in setting("ssd_types")
        heads = sum(values_in(graph.tensors[name]) for name in layer.inputs)
        return {"layer": 1, "ssd_step" if is_ssd else "yolo_step": heads / hardware.side}
    constants = imported.final_wiring.view(layer.main).constants
    width = _bytes(widths.of_weights(layer))
    weights = sum(values_in(constant.source or constant.tensor) for constant in constants) * width
    work: Counter[str] = Counter({f"{hardware.size}_ddr_byte": weights})
    product = _PRODUCTS[layer.kind](graph, layer.main) if layer.kind in _PRODUCTS else None
    for before, after in _passes(imported, layer, read, written):
        work.update(pass_work(hardware, before, after, steps=product is None))
    if (
        product
        and product.groups > 1
        and product.depth == product.taps
        and layer.kind == "convolution"
    ):
        work.update({"depthwise_step": max(read, written) / hardware.side * sqrt(product.taps) / 3})
    elif product:
        slowdown = setting("slowdown_at_16_bits") if width > 1 else 1
        work.update({"matrix_step": _matrix_steps(product, hardware.side) * slowdown})
    return work


def pass_work(hardware: Hardware, read: float, written: float, *, steps: bool = True) -> Work:
    """One pass over so many bytes."""
    return {
        "layer": 1,
        "pass_step": max(read, written) / hardware.side if steps else 0,
        f"{hardware.size}_ddr_byte": max(0, read + written - hardware.on_chip_bytes),
    }


def _bytes(bits: int) -> int:
    """Float runs only on a PC, and is costed as the board's widest type."""
    return 1 if bits == 8 else 2


def _passes(
    imported: Imported, layer: Layer, read: float, written: float
) -> list[tuple[float, float]]:
    """The bytes that each of the layer's passes reads and writes."""
    node = imported.final_wiring.view(layer.main)
    if layer.kind != "resize":
        return [(read, written)] * passes_of(node)
    sizes = [written]
    for stage in reversed(known_stages(node)[1:]):
        sizes.insert(0, sizes[0] / stage**2)
    return list(zip([read, *sizes], sizes, strict=False))


def _matrix_steps(product: Product, side: int) -> float:
    """The unit works in tiles of `side` by `side`, and packs small groups into one."""
    packed = max(1, min(product.groups, side // product.filters))
    tiles = ceil(product.groups / packed) * ceil(product.depth * packed / side)
    return tiles * ceil(product.positions / side) * max(product.filters * packed, side / 2)


def _shape(graph: Graph, names: tuple[str, ...], position: int) -> tuple[int, ...]:
    return sized(graph.tensors.get(names[position]) if position < len(names) else None) or (1,)


def _convolution(graph: Graph, node: Node) -> Product:
    weight, results = _shape(graph, node.inputs, 1), prod(_shape(graph, node.outputs, 0))
    if node.op == "DEPTHWISE_CONV_2D":
        taps = prod(weight[:-1])
        return Product(weight[-1], results // weight[-1], taps, 1, taps)
    if node.op == "CONV_2D":
        groups, taps = max(_shape(graph, node.inputs, 0)[-1] // weight[-1], 1), prod(weight[1:-1])
    else:
        groups, taps = node.attributes.get("group", 1), prod(weight[2:])
    return Product(
        groups, results // weight[0], prod(weight[1:]), max(weight[0] // groups, 1), taps
    )


def _deconvolution(graph: Graph, node: Node) -> Product:
    """Each input position makes a whole patch of results."""
    weight = _shape(graph, node.inputs, 1)
    if node.op == "TRANSPOSE_CONV":
        return Product(1, prod(_shape(graph, node.inputs, 2)[:-1]), weight[-1], prod(weight[:-1]))
    groups, values = node.attributes.get("group", 1), prod(_shape(graph, node.inputs, 0))
    return Product(groups, values // weight[0], max(weight[0] // groups, 1), prod(weight[1:]))


def _dense(graph: Graph, node: Node) -> Product | None:
    macs, result = macs_by_node(graph)[node.index], _shape(graph, node.outputs, 0)
    if not macs:  # a reduction
        return None
    groups = prod(_shape(graph, node.inputs, 1)[:-2])  # as many as there are right-hand matrices
    return Product(groups, max(prod(result[:-1]) // groups, 1), macs // prod(result), result[-1])


_PRODUCTS: dict[Kind, Callable[[Graph, Node], Product | None]] = {
    "convolution": _convolution,
    "deconvolution": _deconvolution,
    "dense": _dense,
}
