"""Writes the folder, or refreshes one that we wrote. Nothing that the user has put there is lost."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path

from tidlcheck.base.fields import Fields
from tidlcheck.base.files import read_text, scratch_folder
from tidlcheck.base.outputs import is_free_folder, staged_folder, writing
from tidlcheck.errors import UsageError

MANIFEST = ".tidlcheck.json"  # the digest of each file, as we wrote it
VERSION = 1


def require_writable(folder: Path, inputs: Iterable[Path] = ()) -> Mapping[str, str] | None:
    """The manifest of the folder; None if it is free."""
    if is_free_folder(folder):
        return None
    if not (folder / MANIFEST).is_file():
        raise UsageError(f"{folder} exists and is not an empty folder; nothing in it is replaced")
    try:
        content = json.loads(read_text(folder / MANIFEST))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{folder / MANIFEST} is damaged; name a new folder") from error
    manifest = Fields(content, str(folder / MANIFEST), ("version", "files"))
    manifest.check_version(VERSION)
    files = manifest.get("files", dict)
    own = [Path(os.path.realpath(folder / name)) for name in files if "\0" not in name]
    for path in inputs:
        if any(file.is_relative_to(os.path.realpath(path)) for file in own):
            raise UsageError(
                f"cannot refresh {folder}: that would replace {path}, which is an input"
            )
    return files


@contextlib.contextmanager
def filled(folder: Path, remarks: list[str]) -> Iterator[Path]:
    """A place to write the folder's files. What the user must know of a refresh goes into `remarks`."""
    earlier = require_writable(folder)
    if earlier is None:
        with staged_folder(folder) as place:
            yield place
            _write_manifest(place)
        return
    with writing(folder), scratch_folder(folder) as place:
        yield place
        remarks += _refresh(folder, earlier, place, _write_manifest(place))


def _files_in(folder: Path) -> dict[str, Path]:
    """It does not follow a link to a folder."""
    paths = (Path(place, name) for place, _, names in os.walk(folder) for name in names)
    return {path.relative_to(folder).as_posix(): path for path in sorted(paths)}


def _digest(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _write_manifest(place: Path) -> dict[str, str]:
    files = {name: _digest(path) for name, path in _files_in(place).items()}
    (place / MANIFEST).write_text(json.dumps({"version": VERSION, "files": files}, indent=1) + "\n")
    return files


def _refresh(
    folder: Path, earlier: Mapping[str, str], place: Path, new: Mapping[str, str]
) -> Iterator[str]:
    for name in new:
        if (folder / name).parent != folder and (folder / name).parent.is_symlink():
            raise UsageError(f"cannot refresh {folder}: {Path(name).parent} in it is a link")
    for name, path in _files_in(folder).items():
        if name not in new and name in earlier and _digest(path) == earlier[name]:
            path.unlink()
    for name, digest in new.items():
        path = folder / name
        is_edited = os.path.lexists(path) and _digest(path) not in (earlier.get(name), digest)
        if is_edited and earlier.get(name) == digest:
            yield f"Your edits to {name} were kept, since nothing in it had to change."
            continue
        if is_edited:
            names = (f"{name}.yours{number if number > 1 else ''}" for number in count(1))
            kept = next(each for each in names if not os.path.lexists(folder / each))
            path.rename(folder / kept)
            yield f"{name} had to change, so your edited one is now {kept}."
        path.parent.mkdir(exist_ok=True)
        (place / name).replace(path)
    (place / MANIFEST).replace(folder / MANIFEST)
    is_for_compile = ("compile.py", "model/", "calibration/")
    changed = (name for name in {*new, *earlier} if new.get(name) != earlier.get(name))
    if (folder / "artifacts").exists() and any(name.startswith(is_for_compile) for name in changed):
        yield "artifacts/ is of an earlier compile: run compile.py again."
