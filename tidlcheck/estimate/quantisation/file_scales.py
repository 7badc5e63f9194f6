"""The rounding that an 8-bit TFLite file prescribes itself."""

from collections.abc import Iterable, Mapping

import numpy as np

from tidlcheck.estimate.quantisation.draft import Draft
from tidlcheck.estimate.quantisation.rounding import Quantisation, nearest_factor
from tidlcheck.estimate.quantisation.weights import weights_of
from tidlcheck.model.graph import Tensor
from tidlcheck.targets.options import CONVERSIONS
from tidlcheck.tidl.network.imported import Imported
from tidlcheck.tidl.network.network import Network


def in_file(tensor: Tensor) -> Quantisation:
    signed = tensor.dtype == "int8"
    return Quantisation(1 / (tensor.scale or 1), 8, signed, tensor.zero_point, has_ties=False)


def round_as_in_file(draft: Draft, tensors: Iterable[Tensor]) -> None:
    for tensor in tensors:
        if tensor.is_8_bit and draft.computes(tensor.name):
            draft.round_output(tensor.name, in_file(tensor))


def convert_outputs(draft: Draft, imported: Imported, scales: Mapping[str, Quantisation]) -> None:
    """Brings the 8-bit outputs of a calibrated subgraph back to the file's scales."""
    network = imported.network
    has_converting_layer = network.target.options.number(CONVERSIONS) in (2, 3)
    for name in imported.subgraph.outputs:
        own = scales.get(network.source(name))
        if own is None or not network.tensors[name].is_8_bit:
            continue
        wanted = in_file(network.tensors[name])
        if not has_converting_layer:
            draft.truncate_output(name, wanted)  # not read in the source: it fits the recorded runs
            continue
        if own.signed and own.scale < wanted.scale:
            draft.scale_output(name, own.scale / wanted.scale)  # that layer's factor saturates at 1
        draft.round_output(name, wanted)


def coarsen_factors(draft: Draft, network: Network) -> None:
    """Under scale type 3 TIDL differs from LiteRT only in this: it rescales by a factor of 8 bits."""
    for layer in network.layers:
        weights = weights_of(draft, layer) if layer.kind in ("convolution", "dense") else None
        stored = layer.operand(1).tensor
        if weights and layer.holds_integers and stored.scale:
            steps = np.array(stored.by_channel.scales if stored.by_channel else [stored.scale])
            needed = steps * in_file(layer.results[0]).scale / in_file(layer.x.tensor).scale
            misses = np.divide(
                nearest_factor(needed), needed, np.ones_like(needed), where=needed > 0
            )
            by_filter = misses.reshape(-1, *[1] * (weights.kernel.ndim - 1))
            weights.write(weights.kernel * by_filter, weights.bias * misses)
        elif layer.function == "Add" and layer.holds_integers:
            for position, operand in enumerate(layer.operands):
                ratio = np.array(in_file(layer.results[0]).scale / in_file(operand.tensor).scale)
                draft.scale_input(layer.main, position, float(nearest_factor(ratio) / ratio))
