"""The user's inputs: arrays or pictures, read one frame at a time."""

import contextlib
import os
import shlex
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.errors import UsageError
from tidlcheck.graph import Graph, Shape
from tidlcheck.words import dims, first_line, listed, some

Arrays = Mapping[str, NDArray[Any]]
_ARRAYS = (".npy", ".npz")
_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape
    dtype: str

    def __str__(self) -> str:
        return f"{self.name} ({dims(self.shape) or 'a scalar'}, {self.dtype})"

    @property
    def channel_axis(self) -> int | None:
        """If it can take a picture."""
        axes = (axis for axis in (1, 3) if len(self.shape) == 4 and self.shape[axis] in (1, 3))
        return max(axes, key=lambda axis: (self.shape[axis], -axis), default=None)


def inputs_of(graph: Graph) -> tuple[Input, ...]:
    tensors = (graph.tensors[name] for name in graph.fed_inputs)
    return tuple(Input(t.name, t.shape or (), t.dtype or "") for t in tensors)


@dataclass(frozen=True)
class FrameSource:
    """What `--inputs` names. A picture's values become (pixel - mean) * scale, as in TI's configs."""

    path: Path
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    @cached_property
    def files(self) -> Sequence[Path]:
        if not self.path.exists():
            raise UsageError(f"{self.path}: there is no such file or folder")
        found = self.path.iterdir() if self.path.is_dir() else [self.path]
        usable = [f for f in found if f.suffix.lower() in (*_ARRAYS, *_PICTURES) and f.is_file()]
        # macOS leaves a ._ file beside each one that it copies.
        if not (files := sorted(file for file in usable if not file.name.startswith("._"))):
            kinds = listed((*_ARRAYS, *_PICTURES), "or")
            raise UsageError(
                f"{self.path}: inputs are files that end in {kinds}, or a folder of them, not of folders"
            )
        return files

    @property
    def has_pictures(self) -> bool:
        return any(file.suffix.lower() in _PICTURES for file in self.files)

    @property
    def as_typed(self) -> str:
        words = ["--inputs", str(self.path)]
        for flag, numbers in (("--mean", self.mean), ("--scale", self.scale)):
            words += [f"{flag}={_joined(numbers)}"] if numbers else []
        return shlex.join(words)

    @property
    def preprocessing(self) -> str:
        """What the board's application must do too; empty for arrays."""
        if not self.has_pictures:
            return ""
        mean, scale = _joined(self.mean or [0]), _joined(self.scale or [1])
        return (
            f"stretched to the input's size (bilinear), as RGB; then (pixel - [{mean}]) * [{scale}]"
        )

    def cautions(self, inputs: Sequence[Input]) -> list[str]:
        """The usual slips with --mean and --scale."""
        if not self.has_pictures or any(np.dtype(each.dtype).kind != "f" for each in inputs):
            return []
        if self.mean and 0 < max(self.mean) <= 1:
            return [
                "--mean is in pixel values, 0 to 255. For PyTorch's mean and std, give "
                "255 * mean, and as --scale 1 / (255 * std)."
            ]
        if not self.scale:
            given = "--scale" if self.mean else "--mean and --scale"
            return [f"Without {given} the model gets unscaled pixels. Was it trained on those?"]
        return []

    def frames(self, inputs: Sequence[Input]) -> "Frames":
        if (self.mean or self.scale) and not self.has_pictures:
            raise UsageError("--mean and --scale are for pictures; arrays are taken as they are")
        places = [(file.absolute(), row) for file in self.files for row in _rows(file, inputs)]
        frames = Frames(tuple(places), tuple(inputs), self.mean, self.scale)
        next(iter(frames))  # so that a wrong picture is refused at once, like a wrong array
        return frames


def _joined(numbers: Sequence[float]) -> str:
    return ",".join(f"{number:.9g}" for number in numbers)


def source_of(inputs: Any, folder: Path) -> FrameSource:
    """For a path; or for arrays in memory, which go into a new folder, since the helper runs models."""
    if isinstance(inputs, str | os.PathLike):
        return FrameSource(Path(inputs))
    frames = inputs if isinstance(inputs, list | tuple) else [inputs]
    if not frames:
        raise UsageError("inputs holds no frame")
    folder.mkdir()
    for number, frame in enumerate(frames):
        named = frame if isinstance(frame, Mapping) else {"arr_0": frame}
        try:
            # np.savez would take an input that is called `file` for its own parameter.
            with zipfile.ZipFile(folder / f"{number:06}.npz", "w") as archive:
                for name, values in named.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, np.asarray(values), allow_pickle=False)
        except (TypeError, ValueError, RuntimeError) as error:
            raise UsageError(f"inputs must be arrays of numbers: {first_line(error)}") from error
    return FrameSource(folder)


@dataclass(frozen=True)
class Frames:
    places: tuple[tuple[Path, int | None], ...]  # a file, and a row if it holds several frames
    inputs: tuple[Input, ...]
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, part: slice) -> "Frames":
        return Frames(self.places[part], self.inputs, self.mean, self.scale)

    def __iter__(self) -> Iterator[Arrays]:
        for file, row in self.places:
            if file.suffix.lower() in _PICTURES:
                yield {self.inputs[0].name: self._picture(file, self.inputs[0])}
                continue
            arrays = _arrays(file, self.inputs)
            frame = {
                each.name: np.array(
                    arrays[each.name][... if row is None else row], each.dtype
                ).reshape(each.shape)
                for each in self.inputs
            }
            if any(
                values.dtype.kind == "f" and np.isnan(values).any() for values in frame.values()
            ):
                raise UsageError(f"{file}: it holds NaN")
            yield frame

    def _picture(self, file: Path, wanted: Input) -> NDArray[Any]:
        from PIL import Image, ImageOps

        axis = wanted.channel_axis or 1
        channels = wanted.shape[axis]
        height, width = wanted.shape[2:] if axis == 1 else wanted.shape[1:3]
        if any(len(numbers) not in (0, 1, channels) for numbers in (self.mean, self.scale)):
            raise UsageError(f"--mean and --scale take 1 or {channels} numbers, for {wanted}")
        with _reading(file, Image.DecompressionBombError, SyntaxError), Image.open(file) as opened:
            picture = ImageOps.exif_transpose(opened)
            if picture.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            picture = picture.convert("RGB" if channels == 3 else "L")
            resized = picture.resize((width, height), Image.Resampling.BILINEAR)
        pixels = np.asarray(resized, np.float32).reshape(height, width, channels)
        pixels = (pixels - np.array(self.mean or 0)) * np.array(self.scale or 1)
        if np.dtype(wanted.dtype).kind in "iu":
            limits = np.iinfo(wanted.dtype)
            pixels = pixels.round().clip(limits.min, limits.max)
        frame = pixels.transpose(2, 0, 1) if axis == 1 else pixels
        return np.ascontiguousarray(np.broadcast_to(frame, wanted.shape), wanted.dtype)


@contextlib.contextmanager
def _reading(file: Path, *errors: type[Exception]) -> Iterator[None]:
    # A damaged header can declare any size.
    errors += (OSError, ValueError, EOFError, MemoryError, zlib.error)
    try:
        yield
    except errors as error:
        raise UsageError(f"{file}: it cannot be read: {first_line(error)}") from error


def _arrays(file: Path, inputs: Sequence[Input]) -> Arrays:
    takes = f"the model takes {listed(inputs) if inputs else 'no input'}"
    # zipfile raises RuntimeError for a password, and for a version or a method that it lacks.
    with _reading(file, zipfile.BadZipFile, RuntimeError, tokenize.TokenError):
        if file.suffix.lower() == ".npy":
            arrays: Arrays = {"arr_0": np.lib.format.open_memmap(file, "r")}
        else:
            with file.open("rb") as opened, np.lib.npyio.NpzFile(opened) as archive:
                arrays = {k: v for k, v in archive.items() if isinstance(v, np.ndarray)}
    if list(arrays) == ["arr_0"] and len(inputs) == 1:  # numpy's name for an array without one
        return {inputs[0].name: arrays["arr_0"]}
    if any(each.name not in arrays for each in inputs):
        held = some(list(arrays)) if list(arrays) not in ([], ["arr_0"]) else "no array with a name"
        raise UsageError(f"{file}: it holds {held}; {takes}, by name in an .npz file")
    return arrays


def _rows(file: Path, inputs: Sequence[Input]) -> Sequence[int | None]:
    takes = f"the model takes {listed(inputs) if inputs else 'no input'}"
    if file.suffix.lower() in _PICTURES:
        if len(inputs) != 1 or inputs[0].channel_axis is None:
            raise UsageError(f"{file}: it is a picture; {takes}, so give arrays")
        return [None]
    arrays, counts = _arrays(file, inputs), set()
    for each in inputs:
        array = arrays[each.name]
        one = (each.shape, each.shape[1:]) if each.shape[:1] == (1,) else (each.shape,)
        # Whole numbers given to a float input are mostly pixels that nobody has normalised.
        kinds = {array.dtype.kind, np.dtype(each.dtype).kind}
        is_stack = array.shape not in one and array.shape[1:] in one and array.ndim and len(array)
        if not (array.shape in one or is_stack) or (len(kinds) > 1 and kinds != {"i", "u"}):
            raise UsageError(f"{file}: it holds {dims(array.shape)}, {array.dtype}; {takes}")
        if array.dtype.kind in "iu" and array.size:
            limits = np.iinfo(each.dtype)
            if not limits.min <= int(array.min()) <= int(array.max()) <= limits.max:
                raise UsageError(f"{file}: it holds values that {each.dtype} cannot; {takes}")
        counts.add(len(array) if is_stack else 0)
    if len(counts) > 1:
        raise UsageError(f"{file}: its arrays hold different numbers of frames; {takes}")
    return range(count) if (count := max(counts, default=0)) else [None]
