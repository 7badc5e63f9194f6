"""What a change would gain, found by partitioning again."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from tidlcheck.base.terms import Shape
from tidlcheck.base.words import dims
from tidlcheck.errors import TidlcheckError
from tidlcheck.estimate.tally import tally
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Gain
from tidlcheck.model.graph import Graph, Node, Tensor
from tidlcheck.targets.options import META_ARCH_TYPE
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.engine import partition, supposing_accepted
from tidlcheck.tidl.partition.results import Assessment
from tidlcheck.tidl.rulebook.judge import refusal

Reload = Callable[[Target], Graph]
# Stands in for an open height, width or length; common strides all divide it.
_TRIAL_SIZE = 256


class WhatIf:
    def __init__(self, analysis: Analysis, reload: Reload) -> None:
        self.now = analysis.tally
        self._current = analysis.partition
        self._reload = reload

    def accepting(self, nodes: Sequence[Node], supposing: str) -> Gain:
        return _regrouped(supposing, self._current.assessment, nodes)

    def absorbing(self, absorbed: frozenset[int], heads: tuple[str, ...], kind: int) -> Gain:
        assessment = self._current.assessment
        context = assessment.context
        options = self._current.target.given_options
        detector = replace(context.detector, absorbed=absorbed, heads=heads)
        target = replace(context.target, given_options={**options, META_ARCH_TYPE: kind})
        assessment = replace(assessment, context=replace(context, detector=detector, target=target))
        nodes = [self._current.graph.nodes[index] for index in absorbed]
        return _regrouped("with the file", assessment, nodes)

    def cutting_off(self, tail: Collection[int]) -> Gain:
        assessment = self._current.assessment
        cut = refusal("option.denied", "")
        verdicts = [
            cut if index in tail else each for index, each in enumerate(assessment.verdicts)
        ]
        return _regrouped(
            "with the decoding on the CPU", replace(assessment, verdicts=verdicts), ()
        )

    def optimising(self) -> Gain | None:
        target = self._current.target
        if target.ort_opt == "basic":
            return None
        target = replace(target, ort_opt="basic")
        trial = partition(self._reload(target), target)
        return Gain("with --ort-opt basic", tally(trial.offload))

    def with_fixed_inputs(self) -> tuple[Gain | None, dict[str, str]]:
        """The gain at a trial size, and that size as the user would type it."""
        current = self._current
        inputs = current.graph.dynamic_inputs
        if any(tensor.shape is None for tensor in inputs):
            return None, {tensor.name: "SHAPE" for tensor in inputs}
        shapes = {tensor.name: _trial_shape(tensor) for tensor in inputs}
        typed = {name: dims(shape) for name, shape in shapes.items()}
        if not current.graph.can_be_resized:
            return None, typed
        target = replace(current.target, input_shapes={**current.target.input_shapes, **shapes})
        try:
            trial = partition(self._reload(target), target)
        except TidlcheckError:
            return None, typed
        if len(trial.graph.caveats) > len(current.graph.caveats):  # the model cannot take that size
            return None, typed
        guess = ", ".join(f"{name}={shape}" for name, shape in typed.items())
        return Gain(f"with the guess {guess}", tally(trial.offload)), typed


def all_accepted(analysis: Analysis, nodes: Sequence[Node]) -> Gain:
    return _regrouped("in all", analysis.partition.assessment, nodes)


def _regrouped(supposing: str, assessment: Assessment, nodes: Sequence[Node]) -> Gain:
    return Gain(supposing, tally(supposing_accepted(assessment, {node.index for node in nodes})))


def _trial_shape(tensor: Tensor) -> Shape:
    def trial(axis: int, declared: int | str) -> int:
        return 1 if axis == 0 or "batch" in str(declared).lower() else _TRIAL_SIZE

    return tuple(
        size if isinstance(size, int) and size > 0 else trial(axis, size)
        for axis, size in enumerate(tensor.declared or ())
    )
