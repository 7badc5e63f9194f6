"""Reading the user's text files and writing outputs, with errors fit for the user."""

import atexit
import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tidlcheck import bounds
from tidlcheck.errors import UsageError
from tidlcheck.words import first_line

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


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
        table: dict[str, Any] = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: it is not valid TOML: {first_line(error)}") from error
    return table


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Unlike a TemporaryDirectory, it goes even if Ctrl-C comes while it is made or removed."""
    folder = Path(parent or tempfile.gettempdir(), f".tidlcheck-{os.urandom(8).hex()}")
    remove = partial(shutil.rmtree, folder, ignore_errors=True)
    atexit.register(remove)
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        remove()
        atexit.unregister(remove)


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place to write `path`, and any files that go beside it; they appear only when whole."""
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"cannot write {path}: it is not a file")
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(path.parent) as folder:
            yield folder / path.name
            for file in sorted(folder.iterdir(), key=lambda file: file.name == path.name):
                file.replace(path.parent / file.name)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    if path.suffix.lower() in (".onnx", ".tflite"):  # `--svg a.onnx b.onnx`
        raise UsageError(f"cannot write {path}: it is named as a model")
    with staged(path) as place:
        place.write_bytes(text.encode())


def refuse_overwriting(output: Path, *inputs: Path) -> None:
    for source in inputs:
        if os.path.realpath(output) == os.path.realpath(source) or (
            output.exists() and source.exists() and output.samefile(source)
        ):
            raise UsageError(f"cannot write {output}: it is one of the inputs")
