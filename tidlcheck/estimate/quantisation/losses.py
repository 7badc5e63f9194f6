"""The layers that lose the signal, and why."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tidlcheck.base.words import two_digits
from tidlcheck.estimate.quantisation.observing import Observed
from tidlcheck.estimate.quantisation.quantising import Quantised, clip_of, softmax_length
from tidlcheck.estimate.quantisation.rounding import LEAST_RANGE, Array
from tidlcheck.estimate.quantisation.scheme import decibels
from tidlcheck.estimate.quantisation.simulation import Simulation
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.signs import KEEP_THEIR_SCALE

_UNEVEN = 8  # times; that leaves the usual value five of its eight bits
_LONG_SOFTMAX = 100
_MOST_NOTABLE = 4


class Loss(NamedTuple):
    layer: Layer
    before: float | None  # the worst ratio among its inputs; None if they are exact
    after: float
    causes: tuple[str, ...]

    @property
    def name(self) -> str:
        """The model's own name for the result, also where the layer is a part of a node."""
        last = self.layer.nodes[-1]
        return last.source.layer or last.outputs[0] or last.id

    @property
    def added_noise(self) -> float:
        """The noise that the layer adds, as a share of the signal, which is at most all of it."""
        ratios = (np.inf if self.before is None else self.before, self.after)
        before, after = (min(1, 10 ** (-ratio / 10)) for ratio in ratios)
        return float(after - before)


def losses(run: Simulation, ranges: Mapping[str, Observed]) -> list[Loss]:
    """What each layer loses, the worst first."""
    ratios = dict(run.ratios)
    found = []
    of_parts = {
        name: n.varying_decibels for output in run.outputs for name, n in output.parts.items()
    }
    origins: dict[str, str] = {}  # of what is only moved
    for quantised in run.quantised:
        for layer in quantised.network.layers:
            before = min((ratios[name] for name in layer.inputs if name in ratios), default=None)
            sources = [origins.get(name, name) for name in layer.inputs]
            if layer.kind in KEEP_THEIR_SCALE:
                ratios.update({} if before is None else dict.fromkeys(layer.outputs, before))
                origins.update(dict.fromkeys(layer.outputs, sources[0]))
            elif layer.outputs[0] in ratios:
                parts = map(of_parts.get, layer.inputs if layer.kind == "concat" else ())
                after = min((ratios[layer.outputs[0]], *(db for db in parts if db is not None)))
                inputs = {name: ranges[name] for name in sources if name in ranges}
                own = _size(ranges[layer.outputs[0]])
                causes = _causes(
                    quantised, layer, inputs, own, by_channel=run.compile.scheme.asymmetric
                )
                found.append(Loss(layer, before, after, tuple(causes)))
    return sorted(found, key=lambda loss: -loss.added_noise)


def notable(ranked: Sequence[Loss]) -> list[Loss]:
    """The losses that add more noise than a good output may have, and a fair share of the worst's."""
    least = max((10 ** (-decibels("good") / 10), *(loss.added_noise / 10 for loss in ranked[:1])))
    worst = (loss for loss in ranked[:_MOST_NOTABLE] if loss.added_noise >= least)
    # A later layer often only enlarges the noise of an earlier one, so the steepest fall leads.
    return sorted(
        worst, key=lambda loss: loss.after - min(loss.before or np.inf, decibels("most_shown"))
    )


def _size(found: Observed) -> float:
    return max(*map(abs, found.extremes), LEAST_RANGE)


def _spread(sizes: Array | float) -> float:
    """How far the largest is above the usual one."""
    every = np.atleast_1d(sizes).astype(np.float64)
    live = every[np.isfinite(every) & (every > 0)]
    return float(live.max() / np.median(live)) if live.size else 1.0


def _causes(
    quantised: Quantised,
    layer: Layer,
    inputs: Mapping[str, Observed],
    own: float,
    *,
    by_channel: bool,
) -> Iterator[str]:
    """Why a layer loses precision, in words. `own` is the size of its result."""
    network = quantised.network
    clip = clip_of(layer)
    if clip and (reach := max(abs(clip.low), abs(clip.high))) > _UNEVEN * own:
        yield f"a wide Clip: its bound, {reach:g}, sets the scale, and the values reach {two_digits(own)}"
    sizes = sorted(map(_size, inputs.values()))
    joins = bool(sizes) and layer.kind in ("concat", "elementwise") and layer.function != "Mul"
    if joins and sizes[-1] > _UNEVEN * sizes[0]:
        yield f"mixed ranges: values up to {two_digits(sizes[0])} share a scale with ones up to {two_digits(sizes[-1])}"
    if layer in quantised.clamped:
        yield "TIDL clamps its weights or constants, since a few are far above the rest"
    makes_logits = any(reader.kind == "softmax" for reader in network.followers(layer))
    if joins and layer.function == "Add" and makes_logits and own > _UNEVEN * sizes[-1]:
        yield f"a large mask: {two_digits(own)} sets the scale of the logits"
    if layer in quantised.doubled:
        yield "its Clip acts at twice its bound"
    if (
        clip
        and layer.given
        and -clip.high < clip.low < 0
        and not quantised.scales[layer.outputs[0]].zero_point
    ):
        yield f"a lopsided range: TIDL stores it without a zero point, and so does not cut at {clip.low:.2g}"
    if not by_channel and (spread := _spread(quantised.filter_sizes.get(layer, 1.0))) > _UNEVEN / 2:
        is_depthwise = layer.kind == "convolution" and layer.weight_shape[1:2] == (1,)
        what = "uneven depthwise filters" if is_depthwise else "uneven filters"
        yield f"{what}: the largest is {two_digits(spread)} times the usual one, and they share a scale"
    for name, found in inputs.items():
        entering = quantised.scales[name] if name in network.inputs else None
        if entering and _size(found) * entering.scale * _UNEVEN < entering.ends[1]:
            yield f"a small input: {name} reaches {two_digits(_size(found))}, and so uses few of its bits"
        elif (spread := _spread(found.by_channel)) > _UNEVEN:
            yield f"an outlier channel: in {name}, one is {two_digits(spread)} times the usual one"
    is_narrow_softmax = layer.kind == "softmax" and network.bits(layer.outputs[0]) == 8
    if is_narrow_softmax and softmax_length(layer) > _LONG_SOFTMAX:
        yield f"a long Softmax: {softmax_length(layer)} shares, in steps of 1/256"
