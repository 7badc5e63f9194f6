"""Runs a model a few layers at a time, so that watching all its tensors takes little memory.

This runs in the helper process.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper

from tidlcheck.base import bounds
from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.runtime import Session

_WATCHED_IN_A_STAGE = 12 * bounds.MIB


@dataclass
class _Stage:
    nodes: list[NodeProto] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    needed_later: set[str] = field(default_factory=set)
    session: Session | None = None  # made on the first run, when the types of its inputs are known


class StagedModel:
    """`sizes` has the bytes of each tensor to watch. A feed may stand for any tensor of the model."""

    def __init__(self, path: Path, sizes: Mapping[str, int]) -> None:
        self._path = path
        self._model = ModelProto.FromString(path.read_bytes())
        self._sizes = sizes
        self._stages: list[_Stage] | None = None

    def run(self, feeds: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        """Each watched tensor with its values, in the order in which they are computed."""
        if self._stages is None:
            self._stages = self._divided(feeds)
        yield from ((name, values) for name, values in feeds.items() if name in self._sizes)
        live = dict(feeds)
        for number, stage in enumerate(self._stages):
            inputs = {name: live[name] for name in stage.inputs}
            stage.session = stage.session or self._opened(stage, inputs, number)
            results = stage.session.run(inputs)
            del inputs
            live = {n: v for n, v in (*live.items(), *results.items()) if n in stage.needed_later}
            for name in filter(self._sizes.__contains__, stage.outputs):
                yield name, results.pop(name)

    def _divided(self, feeds: Mapping[str, Any]) -> list[_Stage]:
        needed = set(self._sizes).difference(feeds)
        nodes = []
        for node in reversed(self._model.graph.node):
            if not needed.isdisjoint(node.output):
                nodes.append(node)
                needed.update(name for name in _read_by(node) if name not in feeds)
        stages = [_Stage()]
        watched = 0
        for node in reversed(nodes):
            if watched > _WATCHED_IN_A_STAGE:
                stages.append(_Stage())
                watched = 0
            stages[-1].nodes.append(node)
            watched += sum(self._sizes.get(name, 0) for name in node.output)
        stored = {tensor.name for tensor in self._model.graph.initializer}
        later: set[str] = set()
        for stage in reversed(stages):
            made = dict.fromkeys(name for node in stage.nodes for name in node.output)
            read = dict.fromkeys(name for node in stage.nodes for name in _read_by(node))
            stage.inputs = [name for name in read if name not in made and name not in stored]
            stage.outputs = [name for name in made if name in later or name in self._sizes]
            stage.needed_later = later
            later = later.difference(made).union(stage.inputs)
        return [stage for stage in stages if stage.nodes]

    def _opened(self, stage: _Stage, inputs: Mapping[str, Any], number: int) -> Session:
        source = self._model
        read = {name for node in stage.nodes for name in _read_by(node)}
        graph = helper.make_graph(
            stage.nodes,
            "stage",
            [_declared(name, values) for name, values in inputs.items()],
            list(map(helper.make_empty_tensor_value_info, stage.outputs)),
            [tensor for tensor in source.graph.initializer if tensor.name in read],
        )
        model = ModelProto(
            ir_version=source.ir_version, opset_import=source.opset_import, graph=graph
        )
        path = self._path.with_suffix(f".{number}.onnx")  # beside the weights
        path.write_bytes(model.SerializeToString())
        return Session(path, shares_memory=True)


def _read_by(node: NodeProto) -> Iterator[str]:
    return filter(None, (*node.input, *protos.captured_by(node)))


def _declared(name: str, values: Any) -> ValueInfoProto:
    """Its type alone, since a shape may depend on the frame."""
    is_sequence = isinstance(values, list)
    item = np.asarray(next(iter(values), np.float32(0)) if is_sequence else values)
    declare = (
        helper.make_tensor_sequence_value_info if is_sequence else helper.make_tensor_value_info
    )
    return declare(name, helper.np_dtype_to_tensor_dtype(item.dtype), None)
