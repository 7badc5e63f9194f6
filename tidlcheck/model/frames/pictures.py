"""Reads pictures as pixels from 0 to 255, whatever their depth."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from tidlcheck.base.terms import Shape
from tidlcheck.errors import UsageError
from tidlcheck.model.frames.listing import reading
from tidlcheck.model.frames.preprocessing import WHITE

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
            if _is_deep(picture):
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
        advice = (
            "give it as --white" if _is_deep(picture) else "save it with 8 bits, or give arrays"
        )
        if full / 4 < peak <= full:
            return full
        for white in ((1 << bits) - 1 for bits in _SENSOR_BITS if _is_deep(picture)):
            if white / 2 < peak <= white:
                return white
    raise UsageError(
        f"{brightest}: it has more than 8 bits, and its values, up to about {peak:g}, do not show "
        f"what stands for white; {advice}"
    )


def read_pixels(file: Path, shape: Shape, white: float | None) -> NDArray[np.float32]:
    """The picture, stretched to `shape`, which is height, width and channels."""
    with _opened(file) as opened:
        picture = ImageOps.exif_transpose(opened)
        if not _is_deep(picture):
            return _stretched(picture, shape)
        values = _deep_values(picture, file)
    white = white or WHITE
    if values.max() > white * _OVERSHOOT:
        raise UsageError(f"{file}: its values reach {values.max():g}, and white is {white:g}")
    grey = Image.fromarray((values * (WHITE / white)).clip(0, WHITE))
    resized = np.asarray(grey.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
    return np.broadcast_to(resized[..., None], shape)


def stretched_pixels(pixels: NDArray[np.uint8], shape: Shape) -> NDArray[np.float32]:
    """An array whose channels are last, stretched like a picture."""
    return _stretched(Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels), shape)


def _stretched(picture: Image.Image, shape: Shape) -> NDArray[np.float32]:
    height, width, channels = shape
    converted = picture.convert("RGB" if channels == 3 else "L")
    resized = converted.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(resized, np.float32).reshape(shape)


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[Any]:
    with reading(file, Image.DecompressionBombError, SyntaxError), Image.open(file) as picture:
        yield picture


def _is_deep(picture: Image.Image) -> bool:
    return picture.mode.startswith(("I", "F"))


def _lost_low_byte(picture: Any) -> bool:
    """Whether it is 16-bit colour, which Pillow opens as 8 bits."""
    return picture.format in ("PNG", "TIFF") and any(";16" in str(t[3]) for t in picture.tile)


def _deep_values(picture: Image.Image, file: Path) -> NDArray[np.float32]:
    values = np.asarray(picture).astype(np.float32)
    if not (np.isfinite(values).all() and values.min() >= (1 - _OVERSHOOT) * values.max()):
        raise UsageError(f"{file}: it holds values that are negative or not finite; give arrays")
    return values
