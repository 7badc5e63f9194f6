"""The true class of each frame: from a file of names and classes, or from the frames' subfolders."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from tidlcheck.base.files import read_text
from tidlcheck.base.words import counted, shortened
from tidlcheck.errors import UsageError
from tidlcheck.model.frames.listing import ARRAYS, PICTURES, list_frame_files
from tidlcheck.model.frames.sets import Frames

# A name may hold spaces, so the class is the last word.
_LINE = re.compile(r"""["']?(.+?)["']?(?:\s*[,;:]\s*|\s+)["']?([^\s,;:"']+)["']?""")


def _is_number(word: str) -> bool:
    return word.isascii() and word.isdigit() and len(word) < 10


def labels_from_file(path: Path, frames: Frames, classes: int) -> list[int | None]:
    """Each frame's class; None for one that the file does not list."""
    listed: dict[tuple[str, ...], list[str]] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if (match := _LINE.fullmatch(line.strip())) is None:
            raise UsageError(f"{path}, line {number}: write a file's name, and then its class")
        listed.setdefault(_parts(match[1]), []).append(match[2])
    by_stem: dict[str, list[tuple[str, ...]]] = {}
    for name in listed:
        by_stem.setdefault(name[-1], []).append(name)
    first = next(iter(listed), None)
    stems = {_parts(place.file.name)[-1] for place in frames.places}
    if first and first[-1] not in stems and not _is_number(listed[first][0]):
        others = [word for name, words in listed.items() if name != first for word in words]
        if listed[first][0] not in others:  # it is a header
            del listed[first], by_stem[first[-1]]
    numbers = _numbered({word for words in listed.values() for word in words}, classes)
    if numbers is None:
        raise UsageError(
            f"{path}: give each class as its number, from 0 to {classes - 1}; "
            f"names will do only if all {classes:,} occur, in the order of the alphabet"
        )
    labels: list[int | None] = []
    for place in frames.places:
        own = _parts(place.file.as_posix())
        fitting = [name for name in by_stem.get(own[-1], ()) if own[-len(name) :] == name]
        fitting = fitting or by_stem.get(own[-1], [])
        words = listed[max(fitting, key=len)] if fitting else []
        if len({len(name) for name in fitting}) < len(fitting):
            raise UsageError(f"{path}: several lines may mean {shortened(place.file.name, 60)}")
        # A stack of frames has a line for each.
        labels.append(numbers[words[place.number]] if place.number < len(words) else None)
    if all(label is None for label in labels):
        raise UsageError(f"{path}: it names none of the {counted(len(labels), 'test frame')}")
    return labels


def _parts(name: str) -> tuple[str, ...]:
    """A path without its case, or the suffix of a frame's file."""
    path = PurePosixPath(name.replace("\\", "/").casefold())
    is_frame = path.suffix in (*ARRAYS, *PICTURES)
    return (*path.parts[:-1], path.stem if is_frame else path.name)


def class_folders(root: Path) -> Sequence[str]:
    """The subfolders that hold the frames; none unless all frames are in one, and there are several."""
    files = list_frame_files(root).files if root.is_dir() else ()
    places = Counter(file.relative_to(root).parts[:-1] for file in files)
    return (
        sorted(place[0] for place in places)
        if len(places) > 1 and set(map(len, places)) == {1}
        else ()
    )


def labels_from_folders(
    folders: Sequence[str], frames: Frames, classes: int
) -> list[int | None] | None:
    """Each frame's class; None if the folders cannot be the model's classes."""
    numbers = _numbered(set(folders), classes)
    if numbers is None:
        return None
    return [numbers.get(place.file.parent.name) for place in frames.places]


def _numbered(names: set[str], classes: int) -> Mapping[str, int] | None:
    """The classes by name: the numbers themselves, or else in the order of torchvision's ImageFolder."""
    if all(_is_number(name) and int(name) < classes for name in names):
        return {name: int(name) for name in names}
    return (
        {name: number for number, name in enumerate(sorted(names))}
        if len(names) == classes
        else None
    )
