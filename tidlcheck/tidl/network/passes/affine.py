"""Runs of scales and shifts, and the convolutions that the import merges them into."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Merge, Network
from tidlcheck.tidl.nodes.operands import Operand, Undetermined

ScaleShift = tuple[float, float]


def join_steps(network: Network) -> Network:
    """Makes one affine layer of each run of steps."""

    def continues(step: Layer) -> bool:
        feeder = network.sole_feeder(step)
        return feeder is not None and feeder.is_step and not feeder.activation

    def runs() -> Iterator[Merge]:
        for first in (layer for layer in network.layers if layer.is_step and not continues(layer)):
            run = [first]
            while (step := network.only_use(run[-1])) and step.is_step and continues(step):
                run.append(step)
            yield (
                replace(first, kind="affine", after=tuple(run), activation=run[-1].activation),
                run,
            )

    return network.merging(runs())


def merge_steps_back(network: Network) -> Network:
    """Merges steps into the convolution before them, or into a Concat of convolutions."""

    def takes_steps(layer: Layer | None) -> bool:
        if layer is None or layer.kind not in ("convolution", "deconvolution"):
            return False
        return not layer.activation and network.only_use(layer) is not None

    def merges() -> Iterator[Merge]:
        for run in (layer for layer in network.layers if layer.is_step):
            host = network.sole_feeder(run)
            if host is None or any(step.function == "Conv" for step in run.after):
                continue
            names = (network.source(operand.tensor.name) for operand in host.operands)
            sources = list(map(network.producer, names)) if host.kind == "concat" else [host]
            if all(map(takes_steps, sources)):
                yield replace(host, after=run.after, activation=run.activation), (host, run)

    return network.merging(merges())


def fold_steps_forward(network: Network) -> Network:
    """Folds steps into the convolution after them, as TIDL does whatever its groups and padding."""
    options = network.target.options
    is_stopped = network.target.release.scale_type_4_stops_fold and (
        options.number("quantization_scale_type") == 4
    )
    if is_stopped or not options.number("pre_batchnorm_fold"):
        return network
    runs = (layer for layer in network.layers if layer.is_step and not layer.activation)
    return network.merging(
        (replace(conv, before=run.after), (run, conv))
        for run in runs
        if (conv := network.only_use(run))
        and conv.kind == "convolution"
        and conv.data == run.outputs[0]
    )


def scales_and_shifts(steps: Sequence[Layer]) -> list[ScaleShift]:
    """What the steps do together: one pair, or one for each channel."""
    total: list[ScaleShift] = [(1.0, 0.0)]
    for step in steps:
        total = [(a * c, b * c + d) for (a, b), (c, d) in _by_channel(total, _pairs(step))]
    return total


def biases_of(conv: Layer) -> list[float]:
    """A convolution's bias, with the steps that have merged into it from behind."""
    own = _reals(conv.operand(2)) if conv.operand(2).named else [0.0]
    steps = scales_and_shifts(conv.after)
    return [bias * scale + shift for bias, (scale, shift) in _by_channel(own, steps)]


def _pairs(step: Layer) -> list[ScaleShift]:
    if step.function == "Conv":
        bias = step.operand(2)
        return list(_by_channel(_reals(step.operand(1)), _reals(bias) if bias.named else [0.0]))
    if step.function == "BatchNormalization":
        pairs = []
        for gain, bias, mean, variance in _by_channel(
            *(_reals(step.operand(n)) for n in range(1, 5))
        ):
            scale = gain * _inverse(math.sqrt(abs(variance + step.epsilon)))
            pairs.append((scale, bias - mean * scale))
        return pairs
    values = _reals(step.constants[0])
    if step.function == "Sub":
        is_reversed = step.operand(0).kind == "constant"
        return [(-1.0, value) if is_reversed else (1.0, -value) for value in values]
    if step.function == "Add":
        return [(1.0, value) for value in values]
    return [(value if step.function == "Mul" else _inverse(value), 0.0) for value in values]


def _inverse(number: float) -> float:
    return 1 / number if number else 0.0


def _reals(operand: Operand) -> list[float]:
    if not operand.readable:
        raise Undetermined
    tensor = operand.tensor
    numbers = operand.numbers()
    return (
        list(tensor.reals().ravel().tolist()) if numbers and tensor.has_scaled_integers else numbers
    )


def _by_channel(*columns: Sequence[Any]) -> Iterator[Any]:
    """Rows from columns that have one entry, or one for each channel."""
    count = max(map(len, columns))
    if any(len(column) not in (1, count) for column in columns):
        raise Undetermined
    return zip(*(list(c) * count if len(c) == 1 else c for c in columns), strict=True)
