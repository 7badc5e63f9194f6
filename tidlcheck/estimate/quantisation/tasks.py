"""Tells a model's task from its graph. Where that is a guess, the task's measure decides nothing."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Literal

from tidlcheck.estimate.quantisation.agreement import Task
from tidlcheck.model.detectors.decoding import decoding_of, post_process_places
from tidlcheck.model.detectors.families import Found, recognise
from tidlcheck.model.detectors.walks import MOVES
from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.rule_files import table

_WITH_MORE_THAN_BOXES = ("oriented", "pose", "segmentation")
_SCORING = ("Softmax", "LogSoftmax")
_LINEAR = ("Conv", "ConvTranspose", "Resize", "Upsample")
_ENLARGING = _LINEAR[1:]
_NORMALISING = ("Div", "LpNormalization", "LayerNormalization", "BatchNormalization", "Tanh")
_COLOURS = 3


def tasks_of(graph: Graph, tail: tuple[Path, Graph] | None = None) -> list[Task]:
    """One task for a detector, and for any other model one for each output that has one."""
    if task := boxes_task(graph, tail):
        return [task]
    return [task for name in graph.outputs for task in _of_output(graph, name)]


def boxes_task(graph: Graph, tail: tuple[Path, Graph] | None = None) -> Task | None:
    found = recognise(graph)
    ending = tail[1] if tail else graph
    selects = any(node.op in table("selecting-operators") for node in ending.nodes)
    suppresses = any(node.op == "NonMaxSuppression" for node in ending.nodes)
    if not (found or suppresses or post_process_places(graph) or (tail and len(graph.outputs) > 1)):
        return None
    is_whole = not (found and found.family in _WITH_MORE_THAN_BOXES)
    is_whole &= all(len(ending.tensors[name].shape or ()) < 4 for name in ending.outputs)
    decoding = decoding_of(graph, found, selects=selects)
    weight: Literal["decides", "lowers"] = "decides" if is_whole else "lowers"
    unrelated = _beside_the_heads(graph, found) if found and not tail else frozenset()
    read = tuple(name for name in graph.outputs if decoding.places or name not in unrelated)
    return Task("boxes", read, weight, None, decoding, tail and tail[0], unrelated)


def _beside_the_heads(graph: Graph, found: Found) -> frozenset[str]:
    behind = {*graph.downstream(found.heads), *(head.index for head in found.heads)}
    made = ((name, graph.producers.get(name)) for name in graph.outputs)
    return frozenset(name for name, node in made if node is None or node.index not in behind)


def _maker(graph: Graph, name: str) -> Node | None:
    """The last node that computes it."""
    while (node := graph.producers.get(name)) and node.op in (*MOVES, "Cast") and node.inputs:
        name = node.inputs[0]
    return node


def _of_output(graph: Graph, name: str) -> Iterator[Task]:
    tensor, maker = graph.tensors[name], _maker(graph, name)
    shape = tensor.shape or ()
    if maker is None or not tensor.is_static or maker.op in table("selecting-operators"):
        return
    item = shape[1:] or shape
    if maker.op in ("ArgMax", "ArgMin"):
        is_map = sum(size > 1 for size in item) > 1
        yield Task("pixel class" if is_map else "top class", (name,), "decides")
    elif tensor.dtype != "float32":
        yield Task("values", (name,), "lowers")
    elif item and 1 < max(item) == prod(item):
        if maker.op in _NORMALISING:  # an embedding
            return
        # Among several outputs, a vector may as well hold coordinates.
        is_sure = maker.op in _SCORING or len(graph.outputs) == 1
        axis = len(shape) - len(item) + item.index(max(item))
        yield Task("top class", (name,), "decides" if is_sure else "lowers", axis)
    elif len(shape) == 4 and min(shape[1:]) > 1:
        yield from _of_map(graph, name, maker)


def _of_map(graph: Graph, name: str, maker: Node) -> Iterator[Task]:
    shape = graph.tensors[name].shape or ()
    picture = graph.tensors[graph.fed_inputs[0]].shape or () if len(graph.fed_inputs) == 1 else ()
    axis = 3 if shape[1:3] in (picture[1:3], picture[2:]) and shape[2:] != picture[2:] else 1
    plane = shape[2:] if axis == 1 else shape[1:3]
    is_full_size = plane in (picture[1:3], picture[2:])
    if maker.op in _SCORING:
        made = graph.tensors[maker.id].shape or ()
        if len(made) == 4 and made[maker.attributes.get("axis", -1)] == shape[axis]:
            yield Task("pixel class", (name,), "decides", axis)
    elif maker.op in _LINEAR and is_full_size and shape[axis] not in (_COLOURS, min(picture[1:])):
        # Scores that were enlarged to the picture's size are classes; others may be anything.
        is_sure = any(node.op in _ENLARGING for node in graph.nodes)
        yield Task("pixel class", (name,), "decides" if is_sure else "shown", axis)
