"""The stages that lose the signal, and why."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tidlcheck.accuracy.measuring import Range
from tidlcheck.accuracy.rounding import LEAST_RANGE
from tidlcheck.accuracy.scheme import decibels
from tidlcheck.accuracy.simulation import Simulation
from tidlcheck.accuracy.stages import KEEP_THEIR_SCALE, Array, Stage
from tidlcheck.words import two_digits

_UNEVEN = 8  # times; that leaves the usual value five of its eight bits
_LONG_SOFTMAX = 100


@dataclass(frozen=True)
class Loss:
    stage: Stage
    before: float | None  # the worst ratio among its inputs; None if they are exact
    after: float
    causes: tuple[str, ...]

    @property
    def added_noise(self) -> float:
        """As a share of the signal. Nothing more is lost once it is all noise."""
        ratios = (np.inf if self.before is None else self.before, self.after)
        before, after = (min(1, 10 ** (-ratio / 10)) for ratio in ratios)
        return float(after - before)


def losses(run: Simulation, ranges: Mapping[str, Range]) -> list[Loss]:
    """The worst first."""
    ratios, found = dict(run.ratios), []
    of_parts = {
        name: n.varying_decibels for output in run.outputs for name, n in output.parts.items()
    }
    origins: dict[str, str] = {}
    for stage in run.stages:
        before = min((ratios[name] for name in stage.inputs if name in ratios), default=None)
        if stage.kind in KEEP_THEIR_SCALE:
            ratios.update({} if before is None else dict.fromkeys(stage.outputs, before))
            origins.update(
                {
                    name: origins.get(source, source)
                    for name in stage.outputs
                    for source in stage.inputs[:1]
                }
            )
        elif stage.outputs[0] in ratios:
            parts = [
                db
                for name in stage.inputs
                if stage.kind == "concat" and (db := of_parts.get(name)) is not None
            ]
            inputs = [origins.get(name, name) for name in stage.inputs]
            causes = tuple(
                _causes(
                    run, stage, {name: ranges[name] for name in inputs if name in ranges}, ranges
                )
            )
            found.append(Loss(stage, before, min((ratios[stage.outputs[0]], *parts)), causes))
    return sorted(found, key=lambda loss: -loss.added_noise)


def notable(ranked: list[Loss], most: int) -> list[Loss]:
    """Those that add more noise than a good output may have, and a fair share of the worst's."""
    least = max((10 ** (-decibels("good") / 10), *(loss.added_noise / 10 for loss in ranked[:1])))
    return [loss for loss in ranked[:most] if loss.added_noise >= least]


def _size(found: Range) -> float:
    return max(-found.least, found.most, LEAST_RANGE)


def _spread(sizes: Array | float) -> float:
    """How far the largest is above the usual one."""
    every = np.atleast_1d(sizes).astype(np.float64)
    live = every[np.isfinite(every) & (every > 0)]
    return float(live.max() / np.median(live)) if live.size else 1.0


def _causes(
    run: Simulation, stage: Stage, inputs: Mapping[str, Range], ranges: Mapping[str, Range]
) -> Iterator[str]:
    quantiser, own = run.quantiser, ranges[stage.outputs[0]]
    if (
        stage.ends_in_clip
        and stage.bounds
        and (reach := max(map(abs, stage.bounds))) > _UNEVEN * _size(own)
    ):
        yield f"a wide Clip: its bound, {reach:g}, sets the scale, and the values reach {two_digits(_size(own))}"
    sizes = sorted(map(_size, inputs.values()))
    if (
        stage.kind in ("concat", "elementwise")
        and stage.op != "Mul"
        and sizes
        and sizes[-1] > _UNEVEN * sizes[0]
    ):
        yield f"mixed ranges: values up to {two_digits(sizes[0])} share a scale with ones up to {two_digits(sizes[-1])}"
    if stage in quantiser.clamped:
        yield "TIDL clamps its weights or constants, since a few are far above the rest"
    if (
        stage.op == "Add"
        and any(reader.kind == "softmax" for reader in stage.readers)
        and sizes
        and _size(own) > _UNEVEN * sizes[-1]
    ):
        yield f"a large mask: {two_digits(_size(own))} sets the scale of the logits"
    weights = quantiser.weights[stage]
    if (
        weights
        and not run.scheme.asymmetric
        and (spread := _spread(weights.by_channel)) > _UNEVEN / 2
    ):
        is_depthwise = stage.kind == "convolution" and weights.kernel.shape[1] == 1
        what = "uneven depthwise filters" if is_depthwise else "uneven filters"
        yield f"{what}: the largest is {two_digits(spread)} times the usual one, and they share a scale"
    for name, found in inputs.items():
        grid = quantiser.entry_grids.get(name)
        if grid and _size(found) * grid.scale * _UNEVEN < grid.ends[1]:
            yield f"a small input: {name} reaches {two_digits(_size(found))}, and so uses few of its bits"
        elif (spread := _spread(found.by_channel)) > _UNEVEN:
            yield f"an outlier channel: in {name}, one is {two_digits(spread)} times the usual one"
    shape = run.partition.graph.tensors[stage.layer.main.id].shape or (1,)
    if (
        stage.kind == "softmax"
        and stage.bits == 8
        and (length := shape[stage.layer.main.attributes.get("axis", -1)]) > _LONG_SOFTMAX
    ):
        yield f"a long Softmax: {length} shares, in steps of 1/256"
