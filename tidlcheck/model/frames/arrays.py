"""Reads frames from NumPy's files: one frame, a stack of them, or a stack of pixels."""

import tokenize
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.base.words import dims, listed, some
from tidlcheck.errors import UsageError
from tidlcheck.model.frames.inputs import Input
from tidlcheck.model.frames.listing import reading
from tidlcheck.model.frames.preprocessing import Preprocessing

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Stack:
    """The items of one input, as many to a frame as its batch has."""

    items: NDArray[Any]
    batch: int
    has_pixels: bool = False  # pictures with their channels last, which are yet to be prepared

    def __len__(self) -> int:
        return max(len(self.items) // self.batch, 1)

    @property
    def left_over(self) -> int:
        return max(len(self.items) - len(self) * self.batch, 0)

    def frame(self, number: int) -> NDArray[Any]:
        """One batch. Too few items for it are repeated."""
        rows = np.arange(number * self.batch, (number + 1) * self.batch)
        return np.asarray(self.items[rows % len(self.items)])


def takes(inputs: Sequence[Input]) -> str:
    return f"the model takes {listed(inputs) if inputs else 'no input'}"


def read_stacks(file: Path, inputs: Sequence[Input], preprocessing: Preprocessing) -> list[Stack]:
    """One stack for each input, all of as many frames."""
    arrays = _read(file)
    if not all(each.name in arrays for each in inputs):
        arrays = _by_input(file, arrays, inputs, preprocessing)
    stacks = []
    for each in inputs:
        array = arrays[each.name]
        stack = _as_stack(array, each, preprocessing)
        if stack is None:
            hint = ". For pixels, give --mean and --scale" if _as_pixels(array, each) else ""
            held = f"{dims(array.shape)}, {array.dtype}"
            raise UsageError(f"{file}: it holds {held}; {takes(inputs)}{hint}")
        if array.dtype.kind in "iu" and not stack.has_pixels:
            limits = np.iinfo(each.dtype)
            if not limits.min <= int(array.min()) <= int(array.max()) <= limits.max:
                raise UsageError(
                    f"{file}: it holds values that {each.dtype} cannot; {takes(inputs)}"
                )
        stacks.append(stack)
    if len(set(map(len, stacks))) > 1:
        raise UsageError(f"{file}: its arrays hold different numbers of frames; {takes(inputs)}")
    return stacks


def _read(file: Path) -> Arrays:
    # zipfile raises RuntimeError for a password, and for a version or a method that it lacks.
    with reading(file, zipfile.BadZipFile, RuntimeError, tokenize.TokenError):
        if file.suffix.lower() == ".npy":
            return {"arr_0": np.lib.format.open_memmap(file, "r")}
        with file.open("rb") as opened, np.lib.npyio.NpzFile(opened) as archive:
            return {name: v for name, v in archive.items() if isinstance(v, np.ndarray)}


def _by_input(
    file: Path, arrays: Arrays, inputs: Sequence[Input], preprocessing: Preprocessing
) -> Arrays:
    """Assigns arrays to inputs. A model's only input gets the only array that fits it."""
    if len(inputs) == 1:
        fitting = [a for a in arrays.values() if _as_stack(a, inputs[0], preprocessing)]
        fitting = [a for a in fitting if 3 in a.shape[1:]] or fitting  # colour, beside masks
        if len(candidates := fitting or list(arrays.values())) == 1:
            return {inputs[0].name: candidates[0]}
    held = some(list(arrays)) if list(arrays) not in ([], ["arr_0"]) else "no array with a name"
    raise UsageError(f"{file}: it holds {held}; {takes(inputs)}, by name in an .npz file")


def _as_stack(array: NDArray[Any], wanted: Input, preprocessing: Preprocessing) -> Stack | None:
    if not array.size:
        return None
    pixels = _as_pixels(array, wanted)
    if pixels and (preprocessing.normalises or wanted.dtype == "int8"):
        return pixels
    # Whole numbers given to a float input are mostly pixels that nobody has normalised.
    kinds = {array.dtype.kind, np.dtype(wanted.dtype).kind}
    is_real = array.dtype.kind == "f" and wanted.quantisation is not None
    frames = (
        _as_frames(array, wanted) if len(kinds) == 1 or kinds == {"i", "u"} or is_real else None
    )
    return frames or (pixels if wanted.is_integer else None)


def _as_frames(array: NDArray[Any], wanted: Input) -> Stack | None:
    if wanted.shape in (array.shape, array.shape[1:]):
        return Stack(array.reshape(-1, *wanted.shape), 1)
    batch, *item = wanted.shape or (0,)
    if not batch or tuple(item) not in (array.shape, array.shape[1:]):
        return None
    items = array.reshape(-1, *item)
    # Below rank 4 the first axis need not be a batch, so nothing is repeated or left over.
    fits = batch == 1 or len(wanted.shape) >= 4 or (item and not len(items) % batch)
    return Stack(items, batch) if fits else None


def _as_pixels(array: NDArray[Any], wanted: Input) -> Stack | None:
    if array.dtype != np.uint8 or wanted.channel_axis is None or not 3 <= array.ndim <= 5:
        return None
    is_grey_stack = array.ndim == 3 and array.shape[-1] not in (1, 3)
    if is_grey_stack and (wanted.picture_shape[-1] == 1 or len(array) != 3):
        array = array[..., None]
    for channels, axis in ((3, -1), (3, -3), (1, -1), (1, -3)):
        if array.shape[axis] == channels:
            last = np.moveaxis(array, axis, -1)
            items = last.reshape(prod(last.shape[:-3]), *last.shape[-3:])
            return Stack(items, wanted.shape[0], has_pixels=True)
    return None
