"""Keeps the constants that ONNX Runtime folds true to the model.

The runtime is given zeros in place of large weights. A constant folded from those would be
invented, so a weight that it computes on is read after all. Where it only moves a large weight
about, or the weight cannot be had, the result is left without values.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from math import prod
from pathlib import Path
from typing import NamedTuple

from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from tidlcheck.base import bounds
from tidlcheck.model.onnx import protos, stripped, wire
from tidlcheck.model.onnx.weights import Weight

_READ_ONLY_SHAPE = ("Shape", "Size")
# Quantised weights stay behind their DequantizeLinear.
_NEVER_FOLDED = ("DequantizeLinear",)
_ONLY_MOVE = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")
# A mask or a vector up to this size is read even if it is only moved, since rules ask for those.
_ALWAYS_READ_BYTES = bounds.MIB // 4
# No rule asks for the values of a kernel or a matrix.
_READ_BY_RULES = ("Add", "Sub", "Mul", "Div", "Where", "ScatterND", "BatchNormalization")
_FILE = "true-weights.bin"


class Folding(NamedTuple):
    model: ModelProto  # to give the runtime
    invented: frozenset[str]  # constants that will come out with other values than the model's
    misleads: bool  # the runtime will compute on such values


def with_true_operands(source: ModelProto, weights: Mapping[str, Weight], scratch: Path) -> Folding:
    model = protos.copy_of(source)
    placeholders = list(_placeholders(model.graph))
    readers = _folding_readers(model.graph) if placeholders else {}
    invented: set[str] = set()
    misleads = False
    room = bounds.MAX_FOLDING_BYTES
    for name, tensor in placeholders:
        folded = list(_reached([name], readers))
        computed_on = any(node.op_type not in _ONLY_MOVE for node in folded)
        size = protos.byte_size(tensor)
        wanted = computed_on or (folded and size <= _ALWAYS_READ_BYTES)
        if wanted and name in weights and size <= room:
            room -= size
            data = protos.raw_data_of(weights[name].tensor())
            wire.point_at(tensor, _FILE, wire.append_aligned(scratch / _FILE, data), len(data))
        else:
            invented.update(output for node in folded for output in node.output)
            misleads |= computed_on
    return Folding(model, frozenset(invented), misleads)


def _placeholders(graph: GraphProto) -> Iterator[tuple[str, TensorProto]]:
    constants = (node for node in graph.node if node.op_type == "Constant" and node.output)
    held = ((node.output[0], value.t) for node in constants for value in node.attribute[:1])
    for name, tensor in (*((tensor.name, tensor) for tensor in graph.initializer), *held):
        if tensor.data_location == TensorProto.EXTERNAL:
            yield name, tensor


def _folding_readers(graph: GraphProto) -> Mapping[str, list[NodeProto]]:
    """For each tensor, the nodes that read its values and depend on no input's values."""
    readers = defaultdict(list)
    for node in graph.node:
        if node.op_type not in _READ_ONLY_SHAPE:
            for name in {*node.input, *protos.captured_by(node)} - {""}:
                readers[name].append(node)
    sources = [info.name for info in protos.fed_inputs(graph)]
    sources += [name for n in graph.node if n.op_type in _NEVER_FOLDED for name in n.output]
    variable = {*sources, *(name for n in _reached(sources, readers) for name in n.output)}
    return {
        name: [node for node in nodes if variable.isdisjoint(node.output)]
        for name, nodes in readers.items()
    }


def _reached(names: Collection[str], readers: Mapping[str, list[NodeProto]]) -> Iterator[NodeProto]:
    pending = list(names)
    seen = set(names)
    while pending:
        for node in readers.get(pending.pop(), ()):
            if fresh := set(node.output) - seen:
                seen |= fresh
                pending += fresh
                yield node


def true_values(
    seen: GraphProto,
    source: GraphProto,
    weights: Mapping[str, Weight],
    invented: Collection[str],
    scratch: Path,
) -> dict[str, Weight | bytes]:
    """The values of the constants in the graph that TIDL sees, where they are the model's own."""
    produced = {
        name for node in source.node if node.op_type != "Constant" for name in node.output[:]
    }
    asked = {name for node in seen.node if node.op_type in _READ_BY_RULES for name in node.input}
    values: dict[str, Weight | bytes] = {}
    stored = (*seen.initializer, *map(protos.densified, seen.sparse_initializer))
    # Of two with one name the last counts, as it does for the shape.
    for name, tensor in {tensor.name: tensor for tensor in stored}.items():
        if name in invented:
            continue
        # The runtime made it, and it is large.
        if stripped.location_of(tensor) == wire.IN_MODEL_FILE:
            weight = stripped.locate(tensor, scratch / stripped.SAVED)
            if name not in produced or name not in asked or weight is None:
                continue
            array = weight()
        elif name in weights:
            values[name] = weights[name]
            continue
        elif (
            tensor.data_type == TensorProto.FLOAT
            and len(tensor.raw_data) == 4 * prod(tensor.dims[:]) > 0
        ):
            values[name] = tensor.raw_data  # most are like this, and numpy would only copy them
            continue
        else:
            array = protos.values_of(tensor)
        if array is not None:
            values[name] = array.tobytes()
    return values
