"""Reading the user's text files and writing outputs, with errors fit for the user."""

import atexit
import contextlib
import os
import shutil
import sys
import tempfile
import time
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


_SECONDS_FOR_A_LOCK = 30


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
    """A place to write `path`, and any files that go beside it; they appear only when whole.

    A link stays a link, and the file that it leads to is replaced.
    """
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"cannot write {path}: it is not a file")
        with scratch_folder(_real_folder_of(path)) as folder:
            yield folder / path.name
            for file in sorted(folder.iterdir(), key=lambda file: file.name == path.name):
                destination = Path(os.path.realpath(path.parent / file.name))
                if destination.exists():
                    shutil.copymode(destination, file)
                file.replace(destination)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error


@contextlib.contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """A place to fill; it becomes `path`, which must be absent or empty, only when it is whole."""
    try:
        # A folder that exists is filled from within: it may be a mount, or a shell may stand in it.
        exists = path.is_dir()
        with scratch_folder(path if exists else _real_folder_of(path)) as folder:
            (folder / "new").mkdir()
            yield folder / "new"
            if not exists:
                (folder / "new").rename(path)
                return
            for entry in sorted((folder / "new").iterdir(), key=Path.is_file):
                entry.rename(path / entry.name)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error


def _real_folder_of(path: Path) -> Path:
    folder = Path(os.path.realpath(path)).parent
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other runs from updating the file meanwhile. The lock leaves no file behind."""
    try:
        descriptor = _lock_in(_real_folder_of(path))
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error
    try:
        yield
    finally:
        os.close(descriptor)


def _lock_in(folder: Path) -> int:
    if sys.platform == "win32":
        deadline = time.monotonic() + _SECONDS_FOR_A_LOCK
        while True:
            try:
                return os.open(folder / ".tidlcheck-lock", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
            except (FileExistsError, PermissionError):
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return descriptor


def relative_path(path: Path | str, folder: Path | str = os.curdir) -> Path:
    """From `folder`; or absolute, where it lies on another of Windows' drives."""
    try:
        return Path(os.path.relpath(path, folder))
    except ValueError:
        return Path(path).absolute()


def names_folder(typed: str) -> bool:
    return typed.endswith(("/", os.sep)) or Path(typed).is_dir()


def output_file(typed: str, name: str) -> Path:
    """The file that the user names, or else `name` in the folder that they name."""
    return Path(typed, name) if names_folder(typed) else Path(typed)


def same_file(first: Path, second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second) or (
        first.exists() and second.exists() and first.samefile(second)
    )


def write_text(path: Path, text: str) -> None:
    if path.suffix.lower() in (".onnx", ".tflite"):  # `--svg a.onnx b.onnx`
        raise UsageError(f"cannot write {path}: it is named as a model")
    with staged(path) as place:
        place.write_bytes(text.encode())


def refuse_overwriting(output: Path, *inputs: Path) -> None:
    if any(same_file(output, source) for source in inputs):
        raise UsageError(f"cannot write {output}: it is one of the inputs")
