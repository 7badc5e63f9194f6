"""What calibration measures: each frame's range, and each channel's mean. This runs in the helper process."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tidlcheck.errors import ModelError
from tidlcheck.estimate.quantisation.rounding import Array
from tidlcheck.estimate.quantisation.scheme import constant

Ends = tuple[float, float]


class Watch(NamedTuple):
    size: int  # in bytes
    channel_axis: int | None = None  # if the channels' means are wanted
    trims: bool = False
    is_explained: bool = False  # the channels' sizes are wanted, to say why it loses precision
    kept_as: Path | None = None  # the stem of files that take its values, for later runs


class KeptTensors(NamedTuple):
    """The frames of some tensors, as an earlier run has kept them."""

    stems: Mapping[str, Path]
    frames: int

    def each(self) -> Iterator[dict[str, Array]]:
        for frame in range(self.frames):
            yield {name: np.load(_file(stem, frame)) for name, stem in self.stems.items()}


@dataclass
class Observed:
    ends: list[Ends] = field(default_factory=list)  # of each frame, in their order
    mean_sums: Array | float = 0.0
    by_channel: Array | float = 0.0  # the largest sizes

    def add(self, values: Array, watch: Watch) -> None:
        values = np.atleast_1d(values if values.size else 0.0)
        least, most = float(values.min()), float(values.max())
        if not np.isfinite(least + most):  # such values are not compared either
            self.add(np.where(np.isfinite(values), values, 0), watch)
            return
        count = int(values.size * constant("trimmed_share"))
        if watch.trims and count > 1:
            most = _nth_largest(values.ravel(), count)
            least = -_nth_largest(-values.ravel(), count) if least < 0 else least
        self.ends.append((least, most))
        if watch.channel_axis is not None and values.ndim >= -watch.channel_axis:
            self.mean_sums += values.mean(_others(values, watch.channel_axis)).astype(np.float64)
        if watch.is_explained:
            sizes = np.abs(values).max(_others(values, 1 if values.ndim == 4 else -1))
            if np.shape(self.by_channel) in ((), sizes.shape):
                self.by_channel = np.maximum(self.by_channel, sizes)

    @property
    def extremes(self) -> Ends:
        lows, highs = zip(*self.ends, strict=True)
        return min(lows), max(highs)

    @property
    def means(self) -> Array:
        return np.asarray(self.mean_sums / len(self.ends))


def _others(values: Array, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(values.ndim) if other != axis % values.ndim)


def _nth_largest(flat: Array, count: int) -> float:
    bound = np.sort(flat[::31])[-count]  # a sample's is no larger, so few are left to sort
    above = np.sort(flat[flat > bound])
    return float(above[-count] if len(above) >= count else bound)


def _file(stem: Path, frame: int) -> Path:
    return stem.with_suffix(f".{frame}.npy")


@contextlib.contextmanager
def running() -> Iterator[None]:
    from tidlcheck.model.onnx.runtime import RuntimeRefused  # only the helper loads ONNX Runtime

    try:
        with np.errstate(all="ignore"):
            yield
    except RuntimeRefused as error:
        raise ModelError(f"ONNX Runtime cannot run it: {error}") from error


def observe(
    path: Path, frames: Iterable[Mapping[str, Any]] | KeptTensors, watches: Mapping[str, Watch]
) -> dict[str, Observed]:
    from tidlcheck.model.onnx.staged import StagedModel

    found = {name: Observed() for name in watches}
    with running():
        model = StagedModel(path, {name: watch.size for name, watch in watches.items()})
        for frame, feeds in enumerate(frames.each() if isinstance(frames, KeptTensors) else frames):
            for name, values in model.run(feeds):
                found[name].add(values, watches[name])
                if stem := watches[name].kept_as:
                    np.save(_file(stem, frame), values)
    return found
