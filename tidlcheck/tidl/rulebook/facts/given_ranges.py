"""Facts about the ranges that a quantised model gives its layers, and about those that it does not."""

from tidlcheck.base.words import two_digits
from tidlcheck.tidl.network.layer import GivenRange, Layer, layer_rule
from tidlcheck.tidl.network.passes.ranges import has_range, range_behind
from tidlcheck.tidl.network.views import BoundaryView, LayerView
from tidlcheck.tidl.nodes.operands import DEQUANTIZE, QUANTIZE, known
from tidlcheck.tidl.rulebook.facts.registry import fact, of_layer

_CUTS = ("Slice", "Split")


def _pair_after(view: LayerView) -> Layer | None:
    readers = view.parsed.readers(view.node.id)
    return next((layer for layer in readers if layer.function == QUANTIZE), None)


def _own_layer(view: LayerView) -> Layer | None:
    """The layer of the final network, if the node is its main one."""
    layer = view.imported.network.layer_of.get(view.node)
    return layer if layer and layer.main is view.node else None


def _in_words(given: GivenRange) -> str:
    low, high = (("-" if end < 0 else "") + two_digits(abs(end)) for end in (given.low, given.high))
    return f"{low} to {high}"


of_layer("feeds_pair", "it feeds a QuantizeLinear", lambda view: _pair_after(view) is not None)


@fact("the range of the pair after it")
def range_after(view: LayerView) -> str:
    return _in_words(known(known(_pair_after(view)).given))


@fact("it feeds a QuantizeLinear whose range reaches beyond its bounds")
def pair_exceeds_bounds(view: LayerView) -> bool:
    pair = _pair_after(view)
    if pair is None:
        return False
    network = view.imported.network
    host = network.layer_of.get(view.node)
    # An activation after the pair may narrow it again.
    applied = range_behind(network, host.outputs[0]) if host else None
    bounds = known(view.layer.activation)
    return (applied or known(pair.given)).reaches_beyond(bounds.low, bounds.high)


@fact("the range of a pair takes the place of its bounds")
def takes_given_range(view: LayerView) -> bool:
    if not view.imported.is_prequantised or view.layer.x.dtype != "float32":
        return False
    layer = view.imported.network.layer_of.get(view.node)
    return layer is not None and layer.given is not None


def _range_before(view: LayerView, name: str) -> GivenRange | None:
    """The range of the nearest pair before a tensor, past layers that keep their scale."""
    while layer := view.parsed.producer(name, DEQUANTIZE, *layer_rule("ignore-ranges")):
        name = layer.data
    pair = view.parsed.producer(name, QUANTIZE)
    return known(pair.given) if pair else None


@fact("the range of the pair before it")
def range_before(view: LayerView) -> str:
    return _in_words(known(_range_before(view, view.layer.data)))


@fact("its own range")
def own_range(view: LayerView) -> str:
    return _in_words(known(view.layer.given))


@fact("it follows a layer that keeps its scale, and cuts the range of the pair before")
def narrows_kept_range(view: LayerView) -> bool:
    if view.parsed.producer(view.layer.data, *layer_rule("ignore-ranges")) is None:
        return False
    before = _range_before(view, view.layer.data)
    own = known(view.layer.given)
    return before is not None and before.reaches_beyond(own.low, own.high)


@fact("it follows a pair directly, and is the wider")
def widens_pair(view: LayerView) -> bool:
    if view.parsed.producer(view.layer.data, DEQUANTIZE) is None:
        return False
    before = _range_before(view, view.layer.data)
    return before is not None and known(view.layer.given).reaches_beyond(before.low, before.high)


@fact("its input's range goes below 0, and its own does not")
def loses_sign(view: LayerView) -> bool:
    pair = _pair_after(view)
    layer = _own_layer(view)
    before = range_behind(view.imported.network, layer.data) if layer else None
    return pair is not None and before is not None and before.low < 0 <= known(pair.given).low


@fact("it is a table or an affine layer without a range, and nothing is calibrated")
def left_without_range(view: LayerView) -> bool:
    layer = _own_layer(view)
    if layer is None or not (layer.kind == "table" or layer.is_step):
        return False
    return not (view.imported.is_calibrated or has_range(view.imported.network, layer))


@fact("all readers of its input are Slices or Splits without a pair, and nothing is calibrated")
def cuts_without_range(view: LayerView) -> bool:
    network = view.imported.network
    layer = _own_layer(view)
    if layer is None or not network.given or view.imported.is_calibrated:
        return False
    readers = network.readers(layer.data)
    parts = (name for reader in readers for name in reader.outputs)
    return all(r.function in _CUTS for r in readers) and network.given.keys().isdisjoint(parts)


@fact("it enters in float without a pair, and nothing is calibrated")
def enters_without_range(view: BoundaryView) -> bool:
    imported, name = view.imported, view.tensor.name
    is_float = view.tensor.dtype == "float32" and bool(imported.network.readers(name))
    return is_float and name not in imported.network.given and not imported.is_calibrated


@fact("it has no range, so that the subgraph is calibrated")
def forces_calibration(view: LayerView) -> bool:
    return _own_layer(view) in view.imported.without_range


@fact("the kinds of layer in its subgraph whose pair has a zero point")
def kinds_with_zero_points(view: LayerView) -> tuple[str, ...]:
    layers = view.imported.network.layers
    return tuple({layer.kind: 0 for layer in layers if layer.given and layer.given.zero_point})


@fact("it is a table of its own, and no part of a SiLU or a GELU")
def is_own_table(view: LayerView) -> bool:
    layer = view.imported.network.layer_of.get(view.node)
    return layer is not None and layer.function == view.node.op
