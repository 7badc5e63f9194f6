"""Reading the user's text files with errors fit for the user, scratch folders, and paths."""

import atexit
import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

import tomli  # compiled, so it reads rules/ three times as fast as tomllib

from tidlcheck.base import bounds
from tidlcheck.base.words import first_line
from tidlcheck.errors import UsageError


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(bounds.MAX_TEXT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    if len(data) > bounds.MAX_TEXT_BYTES:
        raise UsageError(f"{path}: it is larger than {bounds.MAX_TEXT_BYTES // bounds.MIB} MiB")
    return data


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: it is not UTF-8 text; save it as UTF-8") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        table: dict[str, Any] = tomli.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: it is not valid TOML: {first_line(error)}") from error
    return table


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder that is removed even if Ctrl-C comes while it is made or removed."""
    folder = Path(parent or tempfile.gettempdir(), f".tidlcheck-{os.urandom(8).hex()}")
    remove = partial(shutil.rmtree, folder, ignore_errors=True)
    atexit.register(remove)
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        remove()
        atexit.unregister(remove)


def is_scratch_folder(path: Path) -> bool:
    return bool(re.fullmatch(r"\.tidlcheck-[0-9a-f]{16}", path.name)) and path.is_dir()


def relative_path(path: Path | str, folder: Path | str = os.curdir) -> Path:
    """The path from `folder`; the absolute one if it lies on another of Windows' drives."""
    try:
        return Path(os.path.relpath(path, folder))
    except ValueError:
        return Path(path).absolute()


def shareable_path(path: str) -> str:
    """The path from the working folder, or the name alone, so that no home folder is shown."""
    pure = PureWindowsPath(path) if PureWindowsPath(path).drive else PurePath(path)
    if not pure.anchor:
        return path
    here = Path.cwd()
    is_below = here != here.parent and here not in Path.home().parents and pure.is_relative_to(here)
    return str(pure.relative_to(here)) if is_below else pure.name


def same_file(first: Path, second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second) or (
        first.exists() and second.exists() and first.samefile(second)
    )
