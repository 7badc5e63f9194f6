"""Carries the user's frames over to a model whose inputs `fix` has given another type or rank."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tidlcheck.model.frames.arrays import Arrays
from tidlcheck.model.frames.inputs import Input, pixel_map
from tidlcheck.model.frames.preprocessing import Preprocessing
from tidlcheck.model.frames.sets import FrameSource, Sources, ready, save_frames


def carried_over(
    sources: Sources, old: Sequence[Input], new: Sequence[Input], scratch: Path
) -> Sources:
    if all(
        (a.shape, a.is_integer) == (b.shape, b.is_integer) for a, b in zip(old, new, strict=True)
    ):
        return sources
    said = _in_reals(sources.preprocessing, old[0]) if len(old) == 1 else sources.preprocessing

    def converted(frame: Arrays) -> Arrays:
        return {
            b.name: a.reals(frame[a.name]).astype(b.dtype).reshape(b.shape)
            for a, b in zip(old, new, strict=True)
        }

    def carried(source: FrameSource | None, name: str) -> FrameSource | None:
        if source is None:
            return None
        frames = source.frames(old)
        if frames.pixel_map:
            return FrameSource(source.path, said)
        save_frames(map(converted, ready(frames)[0]), scratch / name)
        return FrameSource(scratch / name)

    return Sources(carried(sources.frames, "frames"), carried(sources.tests, "tests"), said)


def _in_reals(said: Preprocessing, wanted: Input) -> Preprocessing:
    """What gives the real values that the quantised input's integers stood for."""
    steps = wanted.quantisation
    if said.is_typed or not (steps and wanted.is_integer and wanted.channel_axis):
        return said
    mean, scale, _ = map(np.array, pixel_map(said, wanted))
    mean, scale = mean + steps.zero_point / scale, scale * steps.scale
    return replace(said, mean=tuple(mean.tolist()), scale=tuple(scale.tolist()), is_derived=True)
