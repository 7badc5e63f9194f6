"""The two files of a model that was cut, and how the first finds the second."""

from pathlib import Path

from tidlcheck.errors import ModelError, UsageError
from tidlcheck.model.onnx import stripped
from tidlcheck.model.sniff import format_of

TAIL_KEY = "tidlcheck.tail"  # in the first part's metadata, which outlives `fix` and a new name


def tail_of(front: Path) -> Path:
    return front.with_name(f"{front.stem}.tail.onnx")


def find_tail(front: Path) -> Path | None:
    """The rest of a model that was cut. It is an error if that has been left behind."""
    if format_of(front) != "onnx":
        return None
    metadata = {entry.key: entry.value for entry in stripped.parse(front).metadata_props}
    named = metadata.get(TAIL_KEY)
    places = [tail_of(front), tail_of(front.with_name(front.name.replace(".fixed.", ".")))]
    if named:
        places += [front.parent / Path(named).name, Path(Path(named).name)]
    found = next((tail for tail in places if are_halves(front, tail)), None)
    if named and not found:
        raise UsageError(
            f"{front} is the first part of a cut model: put its tail, {named}, beside it"
        )
    return found


def are_halves(front: Path, tail: Path) -> bool:
    """Whether the second takes just what the first gives."""
    if not (front.is_file() and tail.is_file()):
        return False
    try:
        ends = stripped.parse(front).graph.output, stripped.parse(tail).graph.input
    except ModelError:
        return False
    return [info.name for info in ends[0]] == [info.name for info in ends[1]]
