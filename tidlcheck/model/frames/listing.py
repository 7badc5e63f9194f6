"""Finds the pictures and arrays that `--inputs` names."""

import contextlib
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tidlcheck.base import bounds
from tidlcheck.base.words import first_line, listed
from tidlcheck.errors import UsageError

ARRAYS = (".npy", ".npz")
PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
# A data set keeps pictures of its answers in these.
_ANSWER_FOLDERS = ("annotations", "labels", "masks", "segmentationclass", "segmentationobject")
# These may as well name a class, so they count only if their files are named as another folder's are.
_LIKE_ANSWERS = re.compile("mask|label|annot|seg|trimap|depth|truth|^gt", re.IGNORECASE)


class Listing(NamedTuple):
    files: tuple[Path, ...]  # in the order of their names
    passed_over: tuple[str, ...] = ()  # from the folder; those of folders end in a slash


def is_picture(file: Path) -> bool:
    return file.suffix.lower() in PICTURES


def list_frame_files(path: Path) -> Listing:
    if not path.exists():
        raise UsageError(f"{path}: there is no such file or folder")
    files, others = [], []
    for count, entry in enumerate(_entries(path, set()) if path.is_dir() else [path]):
        if count >= bounds.MAX_INPUT_FILES:
            raise UsageError(f"{path}: it holds more than {bounds.MAX_INPUT_FILES:,} files")
        if entry.suffix.lower() in (*ARRAYS, *PICTURES) and entry.is_file():
            files.append(entry)
        else:
            others.append(entry.relative_to(path).as_posix() + ("/" if entry.is_dir() else ""))
    if not files:
        kinds = listed((*ARRAYS, *PICTURES), "or")
        raise UsageError(f"{path}: inputs are files that end in {kinds}, or a folder that has some")
    return Listing(tuple(files), tuple(others))


def _entries(folder: Path, visited: set[str]) -> Iterator[Path]:
    """The files below it, and the folders that are not entered. Links may lead in a circle."""
    visited.add(os.path.realpath(folder))
    with reading(folder):
        entries = sorted(folder.iterdir())
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if not entry.is_dir() or _holds_answers(entry, entries) or _is_ours(entry):
            yield entry
        elif os.path.realpath(entry) not in visited:
            yield from _entries(entry, visited)


def _holds_answers(folder: Path, siblings: Sequence[Path]) -> bool:
    def stems(place: Path) -> set[str]:
        with reading(place):
            return {file.stem for file in place.rglob("*") if is_picture(file)}

    if not _LIKE_ANSWERS.search(folder.name):
        return False
    others = (s for s in siblings if s.is_dir() and not _LIKE_ANSWERS.search(s.name))
    own = stems(folder)
    return folder.name.lower() in _ANSWER_FOLDERS or any(own == stems(other) for other in others)


def _is_ours(folder: Path) -> bool:
    """Whether `script` wrote the folder, so that its frames are copies of the others, or noise."""
    return os.path.lexists(folder / "compile.py") and os.path.lexists(folder / "calibration")


@contextlib.contextmanager
def reading(file: Path, *errors: type[Exception]) -> Iterator[None]:
    # A damaged header can declare any size.
    errors += (OSError, ValueError, EOFError, MemoryError, zlib.error)
    try:
        yield
    except errors as error:
        raise UsageError(f"{file}: it cannot be read: {first_line(error)}") from error
