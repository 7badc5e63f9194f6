"""A model's inputs, and the values that pixels or real numbers become in them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidlcheck.base.terms import Shape
from tidlcheck.base.words import dims
from tidlcheck.errors import UsageError
from tidlcheck.model.frames.preprocessing import WHITE, Preprocessing
from tidlcheck.model.graph import Graph, Tensor
from tidlcheck.portable.pictures import values_of

_FEWEST_LEVELS = 32
# A quantiser may have seen only part of the pixels' range; a plain integer input has no such excuse.
MOST_SATURATED = 1 / 3
_MOST_SATURATED_UNQUANTISED = 0.01


class InputScale(NamedTuple):
    """integer = real / scale + zero point."""

    scale: float
    zero_point: int
    dtype: str

    @property
    def real_range(self) -> tuple[float, float]:
        limits = np.iinfo(self.dtype)
        low, high = ((end - self.zero_point) * self.scale for end in (limits.min, limits.max))
        return low, high

    def saturated_share(self, reals: NDArray[Any]) -> float:
        low, high = self.real_range
        return float(np.mean((reals < low - self.scale) | (reals > high + self.scale)))

    def integers(self, reals: NDArray[Any]) -> NDArray[Any]:
        limits = np.iinfo(self.dtype)
        levels = np.rint(reals / self.scale) + self.zero_point
        return np.asarray(levels.clip(limits.min, limits.max), self.dtype)


class Input(NamedTuple):
    name: str
    shape: Shape
    dtype: str
    quantisation: InputScale | None = None  # its own; for floats, that of the node that reads them

    def __str__(self) -> str:
        return f"{self.name} ({dims(self.shape)}, {self.dtype})"

    @property
    def is_integer(self) -> bool:
        return self.dtype.startswith(("int", "uint"))

    @property
    def channel_axis(self) -> int | None:
        """The axis of a picture's channels; None if the input cannot take a picture."""
        axes = (axis for axis in (1, 3) if len(self.shape) == 4 and self.shape[axis] in (1, 3))
        return max(axes, key=lambda axis: (self.shape[axis], -axis), default=None)

    @property
    def picture_shape(self) -> Shape:
        """Height, width and channels."""
        return self.shape[1:] if self.channel_axis == 3 else (*self.shape[2:], self.shape[1])

    def reals(self, values: NDArray[Any]) -> NDArray[Any]:
        """What its values stand for."""
        if self.is_integer and (steps := self.quantisation):
            return (values.astype(np.float32) - steps.zero_point) * np.float32(steps.scale)
        return values

    def for_twin(self, values: NDArray[Any]) -> NDArray[Any]:
        """Its values as the ONNX twin of a TFLite model takes them."""
        values = self.reals(values)
        return np.ascontiguousarray(np.moveaxis(values, 3, 1)) if values.ndim == 4 else values


class PixelMap(NamedTuple):
    """value = (pixel - mean) * scale, in the input's own numbers. The channels are red first."""

    mean: tuple[float, ...]
    scale: tuple[float, ...]
    bgr: bool

    def values(self, pixels: NDArray[Any], wanted: Input) -> NDArray[Any]:
        """The input's values, in its type and layout, from pictures with their channels last."""
        return values_of(pixels, self.mean, self.scale, self.bgr, wanted.dtype, wanted.channel_axis)

    def of_every_pixel(self) -> NDArray[Any]:
        """The unrounded values, with a row for each pixel value and a column for each channel."""
        return np.asarray((np.arange(WHITE + 1)[:, None] - np.array(self.mean)) * self.scale)


def inputs_of(graph: Graph) -> tuple[Input, ...]:
    tensors = (graph.tensors[name] for name in graph.fed_inputs)
    return tuple(
        Input(t.name, t.shape or (), t.dtype or "", _quantisation(graph, t)) for t in tensors
    )


def _quantisation(graph: Graph, tensor: Tensor) -> InputScale | None:
    readers = graph.consumers(tensor.name)
    reader = readers[0] if len(readers) == 1 and any(readers[0].outputs[:1]) else None
    scale = tensor.scale
    zero_point = tensor.zero_point
    if reader and reader.op == "QUANTIZE" and scale is None:
        tensor = graph.tensors[reader.outputs[0]]
        scale = tensor.scale
        zero_point = tensor.zero_point
    elif reader and reader.op in ("QuantizeLinear", "DequantizeLinear"):
        given = [graph.tensors[name].numbers() or [] for name in reader.inputs[1:3] if name]
        if given and all(len(numbers) == 1 for numbers in given):
            scale = given[0][0]
            zero_point = given[1][0] if given[1:] else 0
        if reader.op == "QuantizeLinear":
            tensor = graph.tensors[reader.outputs[0]]
    if scale and 0 < scale < np.inf and tensor.dtype in ("int8", "uint8", "int16", "uint16"):
        return InputScale(scale, zero_point, tensor.dtype)
    return None


def pixel_map(preprocessing: Preprocessing, wanted: Input) -> PixelMap:
    """How pixels become this input's values. It refuses a mean and a scale that cannot be meant."""
    channels = wanted.picture_shape[-1]
    given = [preprocessing.mean or (0.0,), preprocessing.scale or (1.0,)]
    if not preprocessing.is_typed and channels == 1:  # a config's defaults are for colour
        given = [numbers[:1] if len(set(numbers)) == 1 else numbers for numbers in given]
    if any(len(numbers) not in (1, channels) for numbers in given):
        raise UsageError(f"--mean and --scale take 1 or {channels} numbers, for {wanted}")
    mean, scale = (np.broadcast_to(np.array(numbers, float), channels) for numbers in given)
    steps = wanted.quantisation
    # TI's configs ask for the pixels themselves by 0 and 1. A plain integer input is normalised inside.
    config_means_pixels = steps is None or not (mean.any() or (scale != 1).any())
    if wanted.is_integer and config_means_pixels and not preprocessing.is_typed:
        return _plain_pixels(wanted, channels, bgr=preprocessing.bgr)
    if not preprocessing.is_derived:
        preprocessing.refuse_slips()
    in_reals = PixelMap(tuple(mean.tolist()), tuple(scale.tolist()), preprocessing.bgr)
    if steps or wanted.is_integer:
        _refuse_unless_it_fits(in_reals.of_every_pixel(), wanted, is_typed=preprocessing.is_typed)
    if not (steps and wanted.is_integer):
        return in_reals
    shifted = mean - steps.zero_point * steps.scale / scale
    return PixelMap(tuple(shifted.tolist()), tuple((scale / steps.scale).tolist()), in_reals.bgr)


def _plain_pixels(wanted: Input, channels: int, *, bgr: bool) -> PixelMap:
    """The map for an input of 8 bits that holds the pixels themselves, moved into its range."""
    if wanted.quantisation and wanted.dtype not in ("int8", "uint8"):
        raise UsageError(f"give --mean and --scale: {wanted} holds quantised values, not pixels")
    return PixelMap((128.0 if wanted.dtype == "int8" else 0.0,) * channels, (1.0,) * channels, bgr)


def _refuse_unless_it_fits(reals: NDArray[Any], wanted: Input, *, is_typed: bool) -> None:
    steps = wanted.quantisation or InputScale(1, 0, wanted.dtype)
    low, high = steps.real_range
    saturated = max(map(steps.saturated_share, reals.T))
    most = MOST_SATURATED if wanted.quantisation else _MOST_SATURATED_UNQUANTISED
    levels = np.ptp(reals, axis=0).min() / steps.scale
    if saturated > most or (wanted.is_integer and levels < _FEWEST_LEVELS):
        advice = (
            "leave out --mean and --scale, and it gets the pixels themselves"
            if wanted.is_integer and is_typed
            else "give the --mean and --scale that it was quantised with"
        )
        raise UsageError(
            f"the pictures would become {reals.min():.3g} to {reals.max():.3g}, and {wanted} "
            f"takes {low:.3g} to {high:.3g} in steps of {steps.scale:.3g}; {advice}"
        )
