"""Reads pictures as pixels from 0 to 255, whatever their depth."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tidlcheck.base.terms import Shape
from tidlcheck.errors import UsageError
from tidlcheck.model.frames.listing import reading
from tidlcheck.model.frames.preprocessing import WHITE
from tidlcheck.portable.pictures import Fit, is_deep, pixels_of, upright

_SENSOR_BITS = (8, 10, 12, 14)
_FULL_BITS = 16
_OVERSHOOT = 1.1  # resampling leaves floats a little past white


def white_level(files: Iterable[Path]) -> float | None:
    """What stands for white in the pictures of more than 8 bits; None if there are none.

    A file does not say how many of its bits the sensor filled, so the brightest value decides.
    """
    peaks = {}
    for file in files:
        with _opened(file) as picture:
            if is_deep(picture):
                peaks[file] = float(_deep_values(picture, file).max())
            elif _lost_low_byte(picture):
                peaks[file] = 256.0 * np.asarray(picture.convert("RGB")).max()
    if not peaks:
        return None
    brightest = max(peaks, key=peaks.__getitem__)
    peak = peaks[brightest]
    full = (1 << _FULL_BITS) - 1
    with _opened(brightest) as picture:
        if picture.mode == "F" and peak <= WHITE * _OVERSHOOT:
            return 1 if peak <= _OVERSHOOT else WHITE
        advice = "give it as --white" if is_deep(picture) else "save it with 8 bits, or give arrays"
        if full / 4 < peak <= full:
            return full
        for white in ((1 << bits) - 1 for bits in _SENSOR_BITS if is_deep(picture)):
            if white / 2 < peak <= white:
                return white
    raise UsageError(
        f"{brightest}: it has more than 8 bits, and its values, up to about {peak:g}, do not show "
        f"what stands for white; {advice}"
    )


def read_pixels(file: Path, shape: Shape, fit: Fit, white: float | None) -> NDArray[np.float32]:
    """The picture, fitted to `shape`, which is height, width and channels."""
    with _opened(file) as opened:
        picture = upright(opened)
        peak = _deep_values(picture, file).max() if is_deep(picture) else 0
        if peak > (white or WHITE) * _OVERSHOOT:
            raise UsageError(f"{file}: its values reach {peak:g}, and white is {white or WHITE:g}")
        return pixels_of(picture, shape, fit, white)


def fitted_pixels(pixels: NDArray[np.uint8], shape: Shape, fit: Fit) -> NDArray[np.float32]:
    """An array whose channels are last, fitted like a picture."""
    return pixels_of(
        Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels), shape, fit
    )


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[Any]:
    with reading(file, Image.DecompressionBombError, SyntaxError), Image.open(file) as picture:
        yield picture


def _lost_low_byte(picture: Any) -> bool:
    """Whether it is 16-bit colour, which Pillow opens as 8 bits."""
    return picture.format in ("PNG", "TIFF") and any(";16" in str(t[3]) for t in picture.tile)


def _deep_values(picture: Image.Image, file: Path) -> NDArray[np.float32]:
    values = np.asarray(picture).astype(np.float32)
    if not (np.isfinite(values).all() and values.min() >= (1 - _OVERSHOOT) * values.max()):
        raise UsageError(f"{file}: it holds values that are negative or not finite; give arrays")
    return values
