"""Gives each open size of an input a value, where something tells it."""

from dataclasses import replace
from pathlib import Path

from tidlcheck.base.terms import Shape
from tidlcheck.base.words import dims
from tidlcheck.errors import ModelError
from tidlcheck.model.detectors.families import recognise
from tidlcheck.model.graph import Graph, Tensor
from tidlcheck.model.loading import load
from tidlcheck.model.metadata import metadata_of
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.target import Target


def with_sizes(path: Path, graph: Graph, target: Target) -> tuple[Target, list[str]]:
    """An open batch is 1, and a picture has the size in the metadata. `fix` asks for any other."""
    size = metadata_of(path).size
    open_ones = [t for t in graph.dynamic_inputs if t.name not in target.input_shapes]
    known = {t.name: shape for t in open_ones if (shape := _sized(t, graph, size))}
    sized = replace(target, input_shapes={**target.input_shapes, **known})
    if known or len(open_ones) != 1 or not graph.can_be_resized:
        return sized, []
    (image,) = open_ones
    usual = table("usual-detector-side")
    guess = _sized(image, graph, (usual, usual))
    guessed = replace(target, input_shapes={**target.input_shapes, image.name: guess})
    try:
        found = guess and recognise(load(path, guessed))
    except ModelError:  # it cannot take that size
        return sized, []
    if not found or not found.family.startswith(("YOLO", "pose", "segmentation", "oriented")):
        return sized, []
    remark = f"The model does not tell its size, so it got YOLO's usual {dims(guess)}; --input-shape gives another."
    return guessed, [remark]


def _sized(tensor: Tensor, graph: Graph, picture: Shape) -> Shape:
    """Empty if a size stays open."""
    sizes = [size if isinstance(size, int) and size > 0 else 0 for size in tensor.declared or ()]
    if len(sizes) > 1:
        sizes[0] = sizes[0] or 1
    if len(sizes) == 4 and picture:
        plane = [axis for axis in (1, 2, 3) if axis != graph.channel_axis]
        for axis, size in zip(plane, picture, strict=True):
            sizes[axis] = sizes[axis] or size
    return tuple(sizes) if all(sizes) else ()
