"""Fits a picture to a model's input, and takes points of the input back to the picture."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

if TYPE_CHECKING:
    from numpy.typing import NDArray

_WHITE = 255
# Pillow has moved their names.
_BILINEAR: Any = 2
_EXTENT: Any = 1


class Fit(NamedTuple):
    mode: str = "stretch"  # or "crop", or "letterbox"
    zoom: float = 1.0  # of a crop: 256 / 224 cuts 224 pixels from 256
    fill: float = 114.0  # the grey of a letterbox's bars
    in_corner: bool = False  # all of the bars are at the right and the bottom

    def placement(self, picture: "tuple[int, int]", size: "tuple[int, int]") -> "NDArray[Any]":
        """The resized picture's width and height, and where it begins in the input."""
        old, wanted = np.array(picture), np.array(size)
        if self.mode == "stretch":
            return np.array([wanted, (0, 0)])
        ratio = (wanted / old).max() * self.zoom if self.mode == "crop" else (wanted / old).min()
        new = np.maximum(np.rint(old * ratio), 1).astype(int)
        start = np.trunc((wanted - new) / 2).astype(int) * (not self.in_corner)
        return np.array([new, start])

    def in_picture(
        self, points: "NDArray[Any]", picture: "tuple[int, int]", size: "tuple[int, int]"
    ) -> "NDArray[Any]":
        """Points of the input, with x and y last, in the picture's own pixels."""
        new, start = self.placement(picture, size)
        return np.asarray(((points - start) * picture / new).clip(0, picture))


def is_deep(picture: Image.Image) -> bool:
    """Whether it is grey, with more than 8 bits."""
    return picture.mode.startswith(("I", "F"))


def upright(picture: Image.Image) -> Image.Image:
    """A phone stores a photograph on its side, and notes how to turn it."""
    return ImageOps.exif_transpose(picture)


def pixels_of(
    picture: Image.Image, shape: "tuple[int, ...]", fit: Fit, white: "float | None" = None
) -> "NDArray[np.float32]":
    """Pixels from 0 to 255 in `shape`: height, width and channels. `white` is for a deep picture."""
    height, width, channels = shape
    if is_deep(picture):
        values = np.asarray(picture).astype(np.float32) * (_WHITE / (white or _WHITE))
        picture = Image.fromarray(values.clip(0, _WHITE))
    else:
        picture = picture.convert("RGB" if channels == 3 else "L")
    new, start = fit.placement(picture.size, (width, height))
    # Only the part that is seen is resized, since the whole of a long strip could be huge.
    first, last = np.maximum(start, 0), np.minimum(start + new, (width, height))
    source = (np.array([first, last]) - start) * picture.size / new
    size, box = tuple((last - first).tolist()), tuple(source.ravel().tolist())
    part = (
        _unsmoothed(picture, size, box)
        if fit.mode == "letterbox"
        else picture.resize(size, _BILINEAR, box)
    )
    pixels = np.full(shape, fit.fill, np.float32)
    pixels[first[1] : last[1], first[0] : last[0]] = np.atleast_3d(np.asarray(part))
    return pixels


def _unsmoothed(picture: Image.Image, size: Any, box: Any) -> "NDArray[Any]":
    """As OpenCV resizes, with which detectors are trained. Pillow's `resize` smooths what it shrinks."""
    bands = [band.convert("F").transform(size, _EXTENT, box, _BILINEAR) for band in picture.split()]
    values = np.dstack([np.asarray(band) for band in bands])
    return values if is_deep(picture) else np.rint(values)


def values_of(
    pixels: "NDArray[Any]", mean: Any, scale: Any, bgr: bool, dtype: str, channel_axis: "int | None"
) -> "NDArray[Any]":
    """(pixel - mean) * scale in an input's type and layout. The mean and the scale are red first."""
    values = (pixels - np.array(mean)) * np.array(scale)
    if np.dtype(dtype).kind in "iu":
        values = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = values[..., ::-1] if bgr else values
    return np.asarray(np.moveaxis(values, -1, 1) if channel_axis == 1 else values, dtype)
