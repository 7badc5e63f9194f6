"""Edits on the Q/DQ pairs of a model, none of which changes a value that it computes."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.editing.tidying import prune
from tidlcheck.model.onnx.reading.fences import PASS_PAIRS_ON
from tidlcheck.model.onnx.reading.ort_disabled import rejoin_dequantizers, sort_nodes

_QUANTIZE, _DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"
_PICKING = (*PASS_PAIRS_ON, "Flatten", "Slice")


def rejoined(source: ModelProto) -> ModelProto:
    """The model without the runtime's copies of shared DQs, which TIDL would take for the model's own."""
    model = protos.copy_of(source)
    rejoin_dequantizers(model.graph, own=())
    return model


def with_raw_integers(source: ModelProto) -> ModelProto:
    model = protos.copy_of(source)
    for tensor in protos.all_tensors(model):
        if tensor.int32_data and (values := protos.values_of(tensor)) is not None:
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    return model


class PairEditor:
    """Each edit takes a node's first output, and does nothing where it does not fit."""

    def __init__(self, source: ModelProto) -> None:
        self._model = rejoined(source)
        self._graph = graph = self._model.graph
        self._constants = protos.constants_of(graph)
        self._infos = protos.infos_of(graph)
        self._makers = {name: node for node in graph.node for name in node.output}
        self._pinned = {output.name for output in graph.output}
        self._pinned.update(name for node in graph.node for name in protos.captured_by(node))
        self._readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self._readers[name].append(node)
        self._numbers = count()
        self.edited: list[str] = []

    def finished(self, kept: Iterable[str]) -> ModelProto:
        sort_nodes(self._graph)
        prune(self._graph, list(kept))
        return self._model

    def share_pair(self, name: str) -> None:
        """Keeps one of a tensor's equal pairs, and has all readers read a Reshape after it."""
        quantiser = self._makers[name]
        alike = self._like(quantiser, self._reading(quantiser.input[0], _QUANTIZE))
        every = [dq for each in alike for dq in self._reading(each.output[0], _DEQUANTIZE)]
        pairs = self._like(every[0], every) if every else []
        results = [node.output[0] for node in pairs]
        pinned = self._pinned.intersection(results)
        shape = self._shape(quantiser.input[0]) if pairs else None
        if quantiser is not alike[0] or shape is None or len(pinned) > 1:
            return
        shared = min(pinned, default=results[0])
        parameters = pairs[0].input[1:]
        single = self._add(_DEQUANTIZE, [name, *parameters], like=pairs[0])
        for reader in (reader for result in results for reader in self._readers[result]):
            reader.input[:] = [shared if each in results else each for each in reader.input]
        self._replace(
            self._makers[shared], "Reshape", [single, self._constant(np.array(shape, np.int64))]
        )
        self.edited.append(name)

    def activate_after_pair(self, name: str) -> None:
        """Puts a Relu or a Clip behind its pair, with the bounds that the pair rounds its own to."""
        activation = self._makers[name]
        readers = self._readers[name]
        if [reader.op_type for reader in readers] != [_QUANTIZE] or name in self._pinned:
            return
        quantiser = readers[0]
        after = self._readers[quantiser.output[0]]
        scale = self._values(quantiser.input[1])
        bounds = [self._values(bound) if bound else None for bound in activation.input[1:]]
        is_known = all(
            v is not None or not n for v, n in zip(bounds, activation.input[1:], strict=True)
        )
        if [node.op_type for node in after] != [_DEQUANTIZE] or activation.attribute:
            return
        if scale is None or scale.size != 1 or not is_known or quantiser.output[0] in self._pinned:
            return
        step = scale.reshape(())
        rounded = ["" if v is None else self._constant(np.rint(v / step) * step) for v in bounds]
        before = self._makers.get(activation.input[0])
        if before is None or before.op_type != _DEQUANTIZE:  # the runtime merges two pairs in a row
            quantiser.input[0] = activation.input[0]
        self._drop_repeats(quantiser, after[0].output[0])
        pair = self._add(_DEQUANTIZE, after[0].input, like=after[0])
        self._replace(after[0], activation.op_type, [pair, *rounded])
        self.edited.append(name)

    def _drop_repeats(self, quantiser: NodeProto, name: str) -> None:
        """Takes out equal pairs after nodes that only move the tensor, which the runtime would copy back."""
        for mover in (node for node in self._readers[name] if node.op_type in PASS_PAIRS_ON):
            result = mover.output[0]
            again = self._readers[result]
            if len(again) != 1 or again != self._like(quantiser, self._reading(result, _QUANTIZE)):
                continue
            ends = self._readers[again[0].output[0]]
            is_free = self._pinned.isdisjoint((result, *again[0].output))
            if is_free and [node.op_type for node in ends] == [_DEQUANTIZE]:
                mover.output[0] = ends[0].output[0]
                ends[0].output[0] = self._name(result)
                self._drop_repeats(quantiser, mover.output[0])

    def repeat_pair(self, name: str) -> None:
        """Gives the node a pair that stands beside it, across a node that only picks or moves values."""
        node = self._makers[name]
        if len(node.output) != 1 or not node.input or self._reading(name, _QUANTIZE):
            return
        if node.op_type in _PICKING:
            model = self._makers.get(node.input[0])
            model = model if model and model.op_type == _DEQUANTIZE else None
        else:
            model = self._quantiser_beyond(name)
        scale = self._values(model.input[1]) if model else None
        if model is None or scale is None or scale.size != 1:
            return
        parameters = model.input[1:]
        moved = self._add(node.op_type, node.input, like=node)
        self._replace(node, _DEQUANTIZE, [self._add(_QUANTIZE, [moved, *parameters]), *parameters])
        self.edited.append(name)

    def _quantiser_beyond(self, name: str) -> NodeProto | None:
        """The QuantizeLinear that all of a tensor's values go to, and go to unchanged."""
        while name not in self._pinned and len(self._readers[name]) == 1:
            (reader,) = self._readers[name]
            if reader.op_type not in _PICKING:
                return reader if reader.op_type == _QUANTIZE else None
            name = reader.output[0]
        return None

    def convert_input(self, name: str) -> None:
        """Has a Cast, a Sub and a Mul turn an integer input into floats, for a pair to follow."""
        node = self._makers[name]
        source, *parameters = node.input
        is_input = any(info.name == source for info in protos.fed_inputs(self._graph))
        scale, *zero = values = list(map(self._values, filter(None, parameters)))
        if node.op_type != _DEQUANTIZE or not is_input or scale is None:
            return
        if any(each is None or each.size != 1 for each in values):
            return
        if not zero:  # a QuantizeLinear without one gives uint8
            dtype = protos.type_name(self._infos[source].type.tensor_type.elem_type)
            parameters = [parameters[0], self._constant(np.zeros((), dtype))]
        floats = self._add("Cast", [source], to=TensorProto.FLOAT)
        if zero and (zero_point := np.float32(zero[0]).reshape(())):
            floats = self._add("Sub", [floats, self._constant(zero_point)])
        floats = self._add("Mul", [floats, self._constant(scale.reshape(()))])
        node.input[:] = [self._add(_QUANTIZE, [floats, *parameters]), *parameters]
        self.edited.append(name)

    def drop_axis(self, name: str) -> None:
        """With one scale, the axis means nothing."""
        node = self._makers[name]
        if (scale := self._values(node.input[1])) is not None and scale.size == 1:
            protos.replace_all(node.attribute, [a for a in node.attribute if a.name != "axis"])
            self.edited.append(name)

    def has(self, name: str) -> bool:
        return name in self._makers

    def _reading(self, name: str, op: str) -> list[NodeProto]:
        return [
            node for node in self._readers[name] if node.op_type == op and node.input[0] == name
        ]

    def _like(self, model: NodeProto, nodes: Iterable[NodeProto]) -> list[NodeProto]:
        """Those of the nodes that have the model's scale and zero point."""

        def parameters(node: NodeProto) -> list[object]:
            values = ((name, self._values(name)) for name in node.input[1:])
            return [name if v is None else (v.dtype, v.tobytes()) for name, v in values]

        return [node for node in nodes if parameters(node) == parameters(model)]

    def _values(self, name: str) -> NDArray[Any] | None:
        return protos.values_of(self._constants[name]) if name in self._constants else None

    def _shape(self, name: str) -> tuple[int, ...] | None:
        shape = protos.shape_of(self._infos[name]) if name in self._infos else None
        return shape if protos.is_static(shape) else None

    def _name(self, stem: str) -> str:
        names = (f"{stem}/pair{number}" for number in self._numbers)
        return next(n for n in names if n not in self._makers and n not in self._constants)

    def _constant(self, values: Any) -> str:
        name = self._name("constant")
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def _add(
        self, op: str, inputs: Iterable[str], like: NodeProto | None = None, **attributes: Any
    ) -> str:
        inputs = list(inputs)
        name = self._name(inputs[0])
        made = helper.make_node(op, inputs, [name], name, **attributes)
        made.attribute.extend(like.attribute if like else ())
        self._graph.node.append(made)
        return name

    @staticmethod
    def _replace(node: NodeProto, op: str, inputs: list[str]) -> None:
        """Gives the node's result, under its own name, by another operator."""
        node.op_type = op
        node.input[:] = inputs
        del node.attribute[:]
