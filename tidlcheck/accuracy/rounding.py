"""How TIDL rounds a tensor or a constant."""

import math
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, helper

from tidlcheck.accuracy.scheme import Scheme, constant
from tidlcheck.accuracy.stages import Array, SimulatedModel

LEAST_RANGE = 1e-12


def half(bits: int) -> float:
    """The size of the least signed number of that width."""
    return 2.0 ** (bits - 1)


@dataclass(frozen=True)
class Grid:
    """integer = round(value * scale) + zero point, saturated."""

    scale: float
    bits: int
    signed: bool
    zero_point: float = 0
    rounds_down: bool = False

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest value times the scale."""
        least = -half(self.bits) if self.signed else 0
        return least - self.zero_point, least + 2 * half(self.bits) - 1 - self.zero_point

    def nodes(self, draft: SimulatedModel, source: str, result: str) -> list[NodeProto]:
        names = [f"{result}/rounding{number}" for number in range(4)]
        offset = draft.constant(1e-3 if self.rounds_down else 0.5)
        return [
            helper.make_node("Mul", [source, draft.constant(self.scale)], names[:1]),
            helper.make_node("Add", [names[0], offset], names[1:2]),
            helper.make_node("Floor", names[1:2], names[2:3]),
            clip(draft, names[2], names[3], *self.ends),
            helper.make_node("Mul", [names[3], draft.constant(1 / self.scale)], [result]),
        ]


def clip(draft: SimulatedModel, source: str, result: str, low: float, high: float) -> NodeProto:
    if draft.opset < 11:
        return helper.make_node("Clip", [source], [result], min=float(low), max=float(high))
    return helper.make_node("Clip", [source, draft.constant(low), draft.constant(high)], [result])


def largest(values: Array) -> float:
    return max(float(np.abs(values).max()), LEAST_RANGE)


def clamped(values: Array, bits: int, scheme: Scheme) -> Array:
    """If the median is tiny, the bound is 0 or negative, and nothing is left."""
    if not scheme.clamps or (size := largest(values)) <= half(bits) / 8 - 1:
        return values
    reach = constant("clamp_over_median") * float(np.median(np.abs(values)))
    if size <= reach:
        return values
    bound = (2.0 ** math.ceil(math.log2(reach)) if reach else 0) - 1
    return values.clip(-bound, bound) if bound > 0 else np.full_like(values, -bound)


def scale_for(values: Array, bits: int, scheme: Scheme) -> float:
    """One scale for a whole constant."""
    size = largest(values) if values.any() else 1.0
    if not math.isfinite(size):
        size = float(np.finfo(np.float32).max)
    return half(bits) / (2.0 ** math.ceil(math.log2(size)) if scheme.powers_of_two else size)


def rounded(values: Array, scale: float | Array, bits: int) -> Array:
    return np.asarray(np.rint(values * scale).clip(-half(bits), half(bits) - 1) / scale)
