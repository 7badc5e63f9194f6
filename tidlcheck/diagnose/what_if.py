"""What a change would gain, found by partitioning again."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from tidlcheck.cost.tally import tally
from tidlcheck.diagnose.finding import Gain
from tidlcheck.errors import TidlcheckError
from tidlcheck.graph import Graph, Node, Shape, Tensor
from tidlcheck.partition.engine import partition, supposing_accepted
from tidlcheck.partition.results import Assessment, Partition
from tidlcheck.rulebook.judge import refusal
from tidlcheck.targets.options import META_ARCH_TYPE
from tidlcheck.targets.target import Target
from tidlcheck.words import dims

Reload = Callable[[Target], Graph]
# Stands in for an open height, width or length; common strides all divide it.
_TRIAL_SIZE = 256


class WhatIf:
    """Without `reload` it answers nothing."""

    def __init__(self, current: Partition, reload: Reload | None) -> None:
        self._current, self._reload = current, reload
        self.now = tally(current.context)

    def accepting(self, nodes: Sequence[Node]) -> Gain | None:
        return self._regrouped("without this cause", self._current.assessment, nodes)

    def absorbing(self, absorbed: frozenset[int], heads: tuple[str, ...], kind: int) -> Gain | None:
        assessment = self._current.assessment
        context, options = assessment.context, self._current.target.given_options
        detector = replace(context.detector, absorbed=absorbed, heads=heads)
        target = replace(context.target, given_options={**options, META_ARCH_TYPE: kind})
        assessment = replace(assessment, context=replace(context, detector=detector, target=target))
        nodes = [self._current.graph.nodes[index] for index in absorbed]
        return self._regrouped("with the file", assessment, nodes)

    def cutting_off(self, tail: Collection[int]) -> Gain | None:
        assessment, cut = self._current.assessment, refusal("option.denied", "")
        verdicts = [
            cut if index in tail else each for index, each in enumerate(assessment.verdicts)
        ]
        return self._regrouped(
            "with the decoding on the CPU", replace(assessment, verdicts=verdicts), ()
        )

    def optimising(self) -> Gain | None:
        target = self._current.target
        if self._reload is None or target.ort_opt == "basic":
            return None
        target = replace(target, ort_opt="basic")
        trial = partition(self._reload(target), target)
        return Gain("with --ort-opt basic", tally(trial.context))

    def with_fixed_inputs(self, inputs: Sequence[Tensor]) -> tuple[Gain | None, dict[str, str]]:
        """The gain at a trial size, and that size as the user would type it."""
        current = self._current
        if self._reload is None or current.graph.format != "onnx":
            return None, {}
        if any(tensor.shape is None for tensor in inputs):
            return None, {tensor.name: "SHAPE" for tensor in inputs}
        shapes = {tensor.name: _trial_shape(tensor) for tensor in inputs}
        typed = {name: dims(shape) for name, shape in shapes.items()}
        target = replace(current.target, input_shapes={**current.target.input_shapes, **shapes})
        try:
            trial = partition(self._reload(target), target)
        except TidlcheckError:
            return None, typed
        if len(trial.graph.caveats) > len(current.graph.caveats):  # the model cannot take that size
            return None, typed
        guess = ", ".join(f"{name}={shape}" for name, shape in typed.items())
        return Gain(f"with the guess {guess}", tally(trial.context)), typed

    def _regrouped(
        self, supposing: str, assessment: Assessment, nodes: Sequence[Node]
    ) -> Gain | None:
        if self._reload is None:
            return None
        return Gain(supposing, tally(supposing_accepted(assessment, {n.index for n in nodes})))


def _trial_shape(tensor: Tensor) -> Shape:
    def trial(axis: int, declared: int | str) -> int:
        return 1 if axis == 0 or "batch" in str(declared).lower() else _TRIAL_SIZE

    return tuple(
        size if isinstance(size, int) and size > 0 else trial(axis, size)
        for axis, size in enumerate(tensor.declared or ())
    )
