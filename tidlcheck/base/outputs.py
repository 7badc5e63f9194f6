"""The one way to write what the user asked for: guarded against loss, and whole or not at all."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tidlcheck.base.files import is_scratch_folder, same_file, scratch_folder
from tidlcheck.errors import UsageError

_SECONDS_FOR_A_LOCK = 30
_HEAD_BYTES = 4096
_MODEL_SUFFIXES = (".onnx", ".tflite")


class FileKind(NamedTuple):
    name: str
    suffix: str
    signature: bytes  # a pattern that the start of such a file matches

    def describes(self, path: Path) -> bool:
        """Whether an existing file is of this kind, by its content or, for text, by its name."""
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        is_named_so = path.resolve().suffix.lower() == self.suffix and b"\0" not in head
        return not head or is_named_so or bool(re.match(self.signature, head, re.DOTALL))


# An ONNX file starts with its IR version, and then the tag of another field of ModelProto.
ONNX = FileKind("ONNX model", ".onnx", rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]")
TFLITE = FileKind("TFLite model", ".tflite", rb"....TFL3")
MODELS = {"onnx": ONNX, "tflite": TFLITE}
SVG = FileKind("SVG picture", ".svg", rb"(<[?!][^>]*>\s*)*<svg")
HTML = FileKind("HTML page", ".html", rb"(?i)<!doctype html")
PROTOTXT = FileKind("prototxt", ".prototxt", rb".*\n(tidl_\w+|caffe_ssd)\s*:?\s*\{")
BASELINE = FileKind("baseline", ".json", rb'.{0,3}\s*\{\s*"(version|models)"')


@dataclass(frozen=True)
class Output:
    """A file that may be written. It replaces no input, and no file of another kind."""

    path: Path
    kind: FileKind
    inputs: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        path = self.path
        with writing(path):
            if any(same_file(path, source) for source in self.inputs):
                raise UsageError(f"cannot write {path}: it is one of the inputs")
            if path.suffix.lower() in _MODEL_SUFFIXES and path.suffix.lower() != self.kind.suffix:
                raise UsageError(f"cannot write {path}: it is named as a model of another kind")
            if path.exists() and not path.is_file():
                raise UsageError(f"cannot write {path}: it is not a file")
            if path.exists() and not self.kind.describes(path):
                raise UsageError(f"cannot write {path}: it exists, and is no {self.kind.name}")

    def sparing(self, *inputs: Path) -> Output:
        """The same output, guarded against further inputs."""
        return replace(self, inputs=(*self.inputs, *inputs))

    @property
    def real_path(self) -> Path:
        """The file to replace. A link is followed, so that it stays a link."""
        return Path(os.path.realpath(self.path))

    @contextlib.contextmanager
    def staged(self) -> Iterator[Path]:
        """A place to write the file, and any that go beside it. They appear only when whole."""
        real = self.real_path
        with writing(self.path), scratch_folder(_real_folder_of(real)) as folder:
            yield folder / real.name
            for file in sorted(folder.iterdir(), key=lambda file: file.name == real.name):
                destination = real.with_name(file.name)
                if destination.exists():
                    shutil.copymode(destination, file)
                file.replace(destination)

    def write_text(self, text: str) -> None:
        with self.staged() as place:
            place.write_bytes(text.encode())


def names_folder(typed: str) -> bool:
    return typed.endswith(("/", os.sep)) or Path(typed).is_dir()


def output_path(typed: str, name: str) -> Path:
    """The file that the user names, or else `name` in the folder that they name."""
    return Path(typed, name) if names_folder(typed) else Path(typed)


def is_free_folder(path: Path) -> bool:
    """Whether it is absent, or empty but for the scratch folder of a run that was killed."""
    return not path.exists() or (path.is_dir() and all(map(is_scratch_folder, path.iterdir())))


def require_free_folder(path: Path) -> None:
    if not is_free_folder(path):
        raise UsageError(f"{path} exists and is not an empty folder; nothing in it is replaced")


@contextlib.contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """A place to fill. It becomes `path`, which must be free, only when it is whole."""
    with writing(path):
        require_free_folder(path)
        # A folder that exists is filled from within: it may be a mount, or a shell may stand in it.
        exists = path.is_dir()
        for leftover in path.iterdir() if exists else ():
            shutil.rmtree(leftover)
        with scratch_folder(path if exists else _real_folder_of(path)) as folder:
            (folder / "new").mkdir()
            yield folder / "new"
            if not exists:
                (folder / "new").rename(os.path.realpath(path))
                return
            for entry in sorted((folder / "new").iterdir(), key=Path.is_file):
                entry.rename(path / entry.name)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other runs from updating the file meanwhile. The lock leaves no file behind."""
    with writing(path):
        descriptor = _lock_in(_real_folder_of(path))
    try:
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error


def _real_folder_of(path: Path) -> Path:
    folder = Path(os.path.realpath(path)).parent
    folder.mkdir(parents=True, exist_ok=True)
    return folder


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
