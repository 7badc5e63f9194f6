"""Cuts a model in two: a part for TIDL, and a tail for the CPU."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from onnx import GraphProto, ModelProto, ValueInfoProto, helper

from tidlcheck.base.files import scratch_folder
from tidlcheck.base.outputs import ONNX, Output
from tidlcheck.base.terms import Shape
from tidlcheck.base.words import did_you_mean, some
from tidlcheck.errors import ModelError, UsageError
from tidlcheck.findings.analysis import Analysis, diagnose
from tidlcheck.model.detectors.families import Found, recognise
from tidlcheck.model.equality.comparison import Comparison
from tidlcheck.model.graph import Graph
from tidlcheck.model.halves import TAIL_KEY, are_halves, find_tail, tail_of
from tidlcheck.model.loading import load
from tidlcheck.model.onnx import protos, shapes
from tidlcheck.model.onnx.editing.preparing import normalized
from tidlcheck.model.onnx.editing.saving import save_model
from tidlcheck.model.onnx.editing.tidying import prune
from tidlcheck.model.onnx.editing.weight_store import WeightStore, read_whole
from tidlcheck.model.onnx.tester import Tester
from tidlcheck.model.running import require_fixed_sizes
from tidlcheck.pipeline import errors_named_after
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.engine import partition


class Cut(NamedTuple):
    front: Path
    tail: Path
    tensors: Sequence[tuple[str, Shape | None]]
    found: Found | None
    comparison: Comparison  # if it is not equal, nothing was written


def cut(path: Path, target: Target, names: Sequence[str] | None, output: Output) -> Cut:
    """Cuts the model at the named tensors; without `names`, at a detector's heads."""
    with errors_named_after(path), scratch_folder() as scratch:
        # Some exporters leave the heads without sizes until constants are folded.
        graph = load(path, replace(target, ort_opt="basic"))
        if not graph.can_be_cut:
            raise UsageError(
                f"{path}: cut is for ONNX; for TFLite, end the source model at its heads"
            )
        output = output.sparing(path, *graph.data_files)
        tail_output = Output(tail_of(output.path), ONNX, output.inputs)
        if tail_output.path.exists() and not are_halves(output.path, tail_output.path):
            raise UsageError(
                f"cannot write {tail_output.path}: it exists, and is not the tail of {output.path}"
            )
        require_fixed_sizes(path, graph)
        store = WeightStore(scratch)
        found = None if names else _detector(graph)
        original = read_whole(path, graph, store)
        shapes.set_input_shapes(original, target.input_shapes)
        wanted = (
            [head.id for head in found.heads] if found else _tensors(original.graph, names or ())
        )
        front, tail = _divided(
            normalized(original, store, replace(target, ort_opt="disable"), wanted), wanted
        )
        comparison = Tester(original, graph, store, None).compare_chain(front, tail)
        helper.set_metadata_props(
            front,
            {**{p.key: p.value for p in front.metadata_props}, TAIL_KEY: tail_output.path.name},
        )
        if comparison.equal:
            with output.staged() as first, tail_output.staged() as second:
                save_model(store, front, output, first, external=bool(graph.data_files))
                save_model(store, tail, tail_output, second, external=False)
    tensors = [(info.name, protos.shape_of(info)) for info in front.graph.output]
    return Cut(output.path, tail_output.path, tensors, found, comparison)


def on_cpu(target: Target) -> Target:
    """The board's runtime without TIDL."""
    return replace(
        target.through_runtime(),
        given_options={"max_num_subgraphs": 0},
        ort_opt="disable",
        denied_ranges=(),
    )


def tail_on_cpu(front: Path, target: Target) -> Analysis | None:
    """The rest of a model that was cut, as the board would run it."""
    tail = find_tail(front)
    if tail is None:
        return None
    plain = replace(on_cpu(target), input_shapes={})
    with errors_named_after(tail):
        return diagnose(partition(load(tail, plain), plain), str(tail))


def _detector(graph: Graph) -> Found:
    found = recognise(graph)
    if found is None:
        raise ModelError(
            "it is not recognised as a detector with its decoding; name the tensors, as in --at A,B"
        )
    return found


def _tensors(graph: GraphProto, names: Sequence[str]) -> list[str]:
    """The tensors that the user means. A node's name stands for its output."""
    by_name = {node.name: node.output[0] for node in graph.node if node.output}
    by_name |= {name: name for node in graph.node for name in node.output if name}
    for name in names:
        if name not in by_name:
            raise UsageError(f"no node makes a tensor {name!r}{did_you_mean(name, by_name)}")
    return list(dict.fromkeys(by_name[name] for name in names))


def _dependents(graph: GraphProto, sources: Collection[str]) -> set[str]:
    """The tensors that are computed from these, in a sorted graph."""
    reached = set(sources)
    for node in graph.node:
        if not reached.isdisjoint((*node.input, *protos.captured_by(node))):
            reached.update(filter(None, node.output))
    return reached


def _divided(model: ModelProto, wanted: Sequence[str]) -> tuple[ModelProto, ModelProto]:
    graph = model.graph
    infos = protos.infos_of(model.graph)
    variables = _dependents(graph, [info.name for info in protos.fed_inputs(graph)])
    if constants := [name for name in wanted if name not in variables or name not in infos]:
        raise UsageError(
            f"{some(constants)}: that is a constant, or has no known type; cut elsewhere"
        )
    after = _dependents(graph, wanted)
    # An output that does not depend on the cut, such as mask prototypes, passes through the tail.
    passing = [o.name for o in graph.output if o.name in variables - after]
    edge = [infos[name] for name in (*wanted, *passing)]
    front = _with_ends(model, graph.input, edge)
    tail = _with_ends(model, edge, graph.output)
    if not tail.graph.node:
        raise UsageError("nothing follows those tensors, so there is nothing to cut off")
    own = after.union(passing)
    own_nodes = (node for node in tail.graph.node if own.intersection(node.output))
    read = (name for node in own_nodes for name in (*node.input, *protos.captured_by(node)))
    if around := list(dict.fromkeys(name for name in read if name in variables - own)):
        raise UsageError(
            f"the rest of the model also reads {some(around)}; add that to --at, or cut elsewhere"
        )
    return front, tail


def _with_ends(
    source: ModelProto, inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]
) -> ModelProto:
    model = protos.copy_of(source)
    graph = model.graph
    given = {info.name for info in inputs}
    for node in graph.node:
        node.output[:] = [f"{name}/unused" if name in given else name for name in node.output]
    protos.replace_all(graph.input, list(inputs))
    protos.replace_all(graph.output, list(outputs))
    prune(graph, ())
    ends = given.union(info.name for info in outputs)
    protos.replace_all(
        graph.value_info, [info for info in graph.value_info if info.name not in ends]
    )
    return model
