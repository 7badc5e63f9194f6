"""The user's frames: which calibrate, which test, and reading them one at a time."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tidlcheck.base.words import counted, first_line, some
from tidlcheck.errors import UsageError
from tidlcheck.model.frames import pictures
from tidlcheck.model.frames.arrays import Arrays, Stack, read_stacks, takes
from tidlcheck.model.frames.inputs import MOST_SATURATED, Input, PixelMap, pixel_map
from tidlcheck.model.frames.listing import is_picture, list_frame_files
from tidlcheck.model.frames.preprocessing import Preprocessing, joined
from tidlcheck.targets.options import CALIBRATION_FRAMES, Options

T = TypeVar("T")
MOST_TEST_FRAMES = 200  # of a set that was not given for the test alone
_MOST_HELD_BACK = 4  # of a set too small for both; a quarter of it, at most
_FITTED = {"stretch": "stretched to", "crop": "cropped to", "letterbox": "letterboxed to"}


class Place(NamedTuple):
    file: Path
    number: int  # of the frame in the file
    has_pixels: bool


@dataclass(frozen=True)
class Frames:
    places: tuple[Place, ...]
    inputs: tuple[Input, ...]
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    remarks: tuple[str, ...] = ()  # on what was passed over
    is_for_twin: bool = False  # they come as real values, and a map with its channels first

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[Arrays]:
        if not self.is_for_twin:
            return self._read()
        return ({i.name: i.for_twin(frame[i.name]) for i in self.inputs} for frame in self._read())

    def _read(self) -> Iterator[Arrays]:
        for file, places in groupby(self.places, key=lambda place: place.file):
            if is_picture(file):
                (wanted,) = self.inputs
                how = self.preprocessing
                pixels = pictures.read_pixels(file, wanted.picture_shape, how.fit, how.white)
                yield {wanted.name: self._from_pixels(pixels[None], wanted)}
                continue
            stacks = read_stacks(file, self.inputs, self.preprocessing)
            for place in places:
                pairs = zip(self.inputs, stacks, strict=True)
                yield {each.name: self._from_stack(stack, place, each) for each, stack in pairs}

    def spread(self, most: int) -> Frames:
        """At most so many frames, taken evenly from the whole."""
        return replace(self, places=_spread(self.places, most))

    def saved(self, folder: Path) -> Frames:
        """The same frames, prepared once for the many runs that will read them."""
        files = save_frames(self._read(), folder)
        places = tuple(Place(file, 0, False) for file in files)
        return Frames(places, self.inputs, is_for_twin=self.is_for_twin)

    @property
    def pixel_map(self) -> PixelMap | None:
        """How pixels become the model's only input; None for arrays that were ready."""
        has_pixels = len(self.inputs) == 1 and any(place.has_pixels for place in self.places)
        return pixel_map(self.preprocessing, self.inputs[0]) if has_pixels else None

    @property
    def recipe(self) -> str:
        """How the pictures were prepared, in words; empty for arrays that were ready."""
        if (mapping := self.pixel_map) is None:
            return ""
        order = "BGR" if mapping.bgr else "RGB"
        white = self.preprocessing.white
        depth = f", with {white:g} taken for white" if white else ""
        formula = f"(pixel - [{joined(mapping.mean, 6)}]) * [{joined(mapping.scale, 6)}]"
        return (
            f"{_FITTED[self.preprocessing.resize]} the input's size (bilinear){depth}, as {order}; then {formula}"
            + (", with red's numbers first" if mapping.bgr else "")
            + (f", rounded to {self.inputs[0].dtype}" if self.inputs[0].is_integer else "")
        )

    @property
    def doubt(self) -> str | None:
        """A warning if a float input gets raw pixels, which some models do take."""
        if self.pixel_map is None or self.inputs[0].is_integer or self.preprocessing.scale:
            return None
        missing = "--scale" if self.preprocessing.mean else "--mean and --scale"
        return (
            f"Without {missing} the model gets pixels from 0 to 255, which is wrong for most. For 0 to 1 give "
            "--scale 0.003922, and for -1 to 1 --mean 127.5 --scale 0.007843. If it is right, give --scale 1."
        )

    def _from_stack(self, stack: Stack, place: Place, wanted: Input) -> NDArray[Any]:
        values = stack.frame(place.number)
        if stack.has_pixels:
            fit = self.preprocessing.fit
            fitted = [pictures.fitted_pixels(each, wanted.picture_shape, fit) for each in values]
            return self._from_pixels(np.stack(fitted), wanted)
        if values.dtype.kind == "f" and np.isnan(values).any():
            raise UsageError(f"{place.file}: it holds NaN")
        if values.dtype.kind == "f" and wanted.is_integer and wanted.quantisation:
            if wanted.quantisation.saturated_share(values) > MOST_SATURATED:
                has = f"its values run from {values.min():.3g} to {values.max():.3g}"
                takes = "{:.3g} to {:.3g}".format(*wanted.quantisation.real_range)
                raise UsageError(f"{place.file}: {has}, and {wanted} takes {takes}")
            values = wanted.quantisation.integers(values)
        return np.array(values, wanted.dtype).reshape(wanted.shape)

    def _from_pixels(self, pixels: NDArray[Any], wanted: Input) -> NDArray[Any]:
        values = pixel_map(self.preprocessing, wanted).values(pixels, wanted)
        return np.ascontiguousarray(np.broadcast_to(values, wanted.shape), wanted.dtype)


@dataclass(frozen=True)
class FrameSource:
    """What `--inputs` names."""

    path: Path
    preprocessing: Preprocessing = field(default_factory=Preprocessing)

    def frames(self, inputs: Sequence[Input]) -> Frames:
        """All the frames, not yet fit to read. `ready` prepares those that are chosen."""
        listing = list_frame_files(self.path)
        has_pictures = any(map(is_picture, listing.files))
        places: list[Place] = []
        passed_over = list(listing.passed_over)
        for file in listing.files:
            if is_picture(file):
                if len(inputs) != 1 or not inputs[0].channel_axis:
                    raise UsageError(f"{file}: it is a picture; {takes(inputs)}, so give arrays")
                places.append(Place(file.absolute(), 0, True))
                continue
            try:
                stacks = read_stacks(file, inputs, self.preprocessing)
            except UsageError:
                if not has_pictures:
                    raise
                passed_over.append(file.name)  # such as their labels
                continue
            has_pixels = any(stack.has_pixels for stack in stacks)
            count = min(map(len, stacks), default=1)
            places += (Place(file.absolute(), number, has_pixels) for number in range(count))
            if left_over := max((stack.left_over for stack in stacks), default=0):
                passed_over.append(f"{counted(left_over, 'item')} of {file.name} short of a batch")
        if self.preprocessing.is_on_command_line and not any(place.has_pixels for place in places):
            raise UsageError(
                "--mean, --scale, --resize and --bgr are for pictures; arrays are taken as they are"
            )
        remarks = (f"Passed over in {self.path}: {some(passed_over)}.",) if passed_over else ()
        return Frames(tuple(places), tuple(inputs), self.preprocessing, remarks)


class Sources(NamedTuple):
    """All that the user has said of the inputs."""

    frames: FrameSource | None = None  # None for noise
    tests: FrameSource | None = None
    preprocessing: Preprocessing = Preprocessing()

    @property
    def paths(self) -> list[Path]:
        return [source.path for source in (self.frames, self.tests) if source]


def ready(*sets: Frames) -> list[Frames]:
    """The frames with one white level for all. It refuses a picture that cannot be read."""
    files = dict.fromkeys(p.file for frames in sets for p in frames.places if is_picture(p.file))
    white = sets[0].preprocessing.white or pictures.white_level(files)
    prepared = [replace(s, preprocessing=replace(s.preprocessing, white=white)) for s in sets]
    for frames in prepared:
        next(iter(frames))
    return prepared


class Split(NamedTuple):
    calibration: Frames
    test: Frames
    tested_on: Literal["given", "held back", "same"]
    available: int  # frames that could have calibrated

    @property
    def remarks(self) -> list[str]:
        doubt = self.calibration.doubt
        passed_over = dict.fromkeys((*self.calibration.remarks, *self.test.remarks))
        return [*passed_over, *([doubt] if doubt else [])]


def split_frames(
    source: FrameSource, tests: FrameSource | None, inputs: Sequence[Input], options: Options
) -> Split:
    """Chooses the frames to calibrate and to test on, alike for `accuracy` and `script`."""
    frames = source.frames(inputs)
    wanted = max(options.number(CALIBRATION_FRAMES), 1)
    if tests:
        test = tests.frames(inputs)
        taken = set(map(_identity, test.places))
        # Where the test is on all of the inputs, it has to be held back from them after all.
        if free := tuple(place for place in frames.places if _identity(place) not in taken):
            calibration, test = ready(replace(frames, places=free).spread(wanted), test)
            return Split(calibration, test, "given", len(free))
    count = min(wanted, len(frames) - min(max(len(frames) // 4, 1), _MOST_HELD_BACK))
    if options.text(CALIBRATION_FRAMES) and wanted <= len(frames):
        count = wanted
    calibration = frames.spread(max(count, 1))
    chosen = set(calibration.places)
    rest = replace(frames, places=tuple(place for place in frames.places if place not in chosen))
    calibration, test = ready(calibration, rest.spread(MOST_TEST_FRAMES) or calibration)
    return Split(calibration, test, "held back" if rest else "same", len(frames))


def _identity(place: Place) -> tuple[str, int]:
    return os.path.realpath(place.file), place.number


def _spread(items: Sequence[T], most: int) -> tuple[T, ...]:
    count = min(most, len(items))
    return tuple(items[number * len(items) // count] for number in range(count))


def source_of(inputs: Any, folder: Path) -> FrameSource:
    """The source for a path or for arrays. Arrays go into a new folder, for the helper to read."""
    if isinstance(inputs, str | os.PathLike):
        return FrameSource(Path(inputs))
    frames = inputs if isinstance(inputs, list | tuple) else [inputs]
    if not frames:
        raise UsageError("inputs holds no frame")
    try:
        save_frames((f if isinstance(f, Mapping) else {"arr_0": f} for f in frames), folder)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(f"inputs must be arrays of numbers: {first_line(error)}") from error
    return FrameSource(folder)


def save_frames(frames: Iterable[Mapping[str, Any]], folder: Path) -> list[Path]:
    folder.mkdir()
    files = []
    for number, frame in enumerate(frames):
        files.append(folder / f"{number:06}.npz")
        # np.savez would take an input that is called `file` for its own parameter.
        with zipfile.ZipFile(files[-1], "w") as archive:
            for name, values in frame.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, np.asarray(values), allow_pickle=False)
    return files
