"""Reads a TFLite model for `fix`, and makes the changes that come before the search."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tidlcheck.advice.tflite_settings import float_settings, needs_float, settings_for
from tidlcheck.base.words import counted, dims
from tidlcheck.commands.fix.candidate import Change
from tidlcheck.commands.fix.setup import Setup
from tidlcheck.commands.fix.tflite.evaluator import TfliteEvaluator
from tidlcheck.findings.analysis import Analysis, diagnose
from tidlcheck.model.frames.sets import FrameSource
from tidlcheck.model.graph import Graph
from tidlcheck.model.running import require_fixed_sizes
from tidlcheck.model.tflite import sizing
from tidlcheck.model.tflite.dequantising import dequantised
from tidlcheck.model.tflite.editing import shaped
from tidlcheck.model.tflite.litert import require_litert
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.engine import partition
from tidlcheck.tidl.rulebook.facts.tflite import highest_version_of

_IN_FLOAT = (
    "Turned the quantised file back into float, since no settings compile it rightly. "
    "Its inputs and outputs are the real values, as float32. This is not exact, since less is rounded"
)


def set_up(
    before: Sequence[Analysis],
    targets: Sequence[Target],
    scratch: Path,
    inputs: FrameSource | None,
    most_cpu_nodes: int | None,
) -> Setup[Graph]:
    require_litert("fix")
    from tidlcheck.model.tflite import writer
    from tidlcheck.model.tflite.tester import Tester

    path, read = Path(before[0].path), before[0].graph
    graph, changes = _sized(path, read, targets[0])
    analyses = [diagnose(partition(graph, each.target)) for each in before]
    becomes_float = any(map(needs_float, analyses))
    start = _with_known_versions(dequantised(graph)) if becomes_float else graph
    tester = Tester(path, read, start if becomes_float else read, start, scratch, inputs)
    if becomes_float:
        decibels = tester.decibels_against(graph)
        apart = "" if decibels is None else f": on noise, the two are {decibels:.0f} dB apart"
        changes.append(Change(_IN_FLOAT + apart, exact=False))
    recipes = list(map(float_settings if becomes_float else settings_for, analyses))
    evaluators = [
        TfliteEvaluator(start, each.target.with_options(recipe), most_cpu_nodes)
        for each, recipe in zip(before, recipes, strict=True)
    ]
    first = evaluators[0].start.after(*changes)

    def save(model: Graph, place: Path) -> None:
        writer.write(model, read, path, place)

    return Setup(evaluators, recipes, first, first, tester, save)


def _sized(path: Path, graph: Graph, target: Target) -> tuple[Graph, list[Change]]:
    inputs = sizing.inputs_at(graph, target.input_shapes)
    given = [each for each in inputs if each.name in target.input_shapes]
    tensors = {each.name: shaped(graph.tensors[each.name], each.shape) for each in given}
    require_fixed_sizes(path, replace(graph, tensors={**graph.tensors, **tensors}))
    changes = [
        Change(f"Fixed the input {each.name} at {dims(each.shape)}")
        for each in given
        if each.shape != graph.tensors[each.name].declared
    ]
    if folded := sizing.foldable(graph):
        nodes = counted(len(folded), "node")
        changes.append(Change(f"Stored the results of {nodes} that read only sizes and constants"))
    return sizing.sized(path, graph, inputs) if changes else graph, changes


def _with_known_versions(graph: Graph) -> Graph:
    """The versions beyond those of TI's runtime are for integers, which the graph no longer has."""
    nodes = (
        node
        if node.op == "CUSTOM"
        else replace(node, version=min(node.version, highest_version_of(node.op)))
        for node in graph.nodes
    )
    return replace(graph, nodes=tuple(nodes))
