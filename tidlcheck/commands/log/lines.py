"""The lines of a log that matter, as people paste it: with colours and times. A debug log has millions."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from tidlcheck.errors import UsageError

_COLOUR = re.compile(r"\[[0-9;]{1,12}m")
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ESCAPES = ("\x1b", "^[", "\\033", "\\x1b", "\ufffd")  # as a colour's first byte is pasted
_MARK = "\0"
_PIECE = 1 << 20
_LONGEST_LINE = 2000
_TRACEBACK = "Traceback (most recent call last)"
_IN_TRACEBACK = re.compile(r'\s|$|File "|[~^]+$|\[Previous line|\.\.\.')
# The tables of TIDL's own have at most three columns; wider ones list layers.
_MOST_BARS = 4


Form = Literal["text", "row", "exception"]  # the last is how a traceback ends


class Line(NamedTuple):
    text: str  # with single spaces
    form: Form


def relevant_lines(path: Path, texts: Iterable[str]) -> Iterator[Line]:
    """The rows of narrow tables, the ends of tracebacks, and the lines that hold one of the texts."""
    wanted = set(texts)
    tracebacks = _Tracebacks()
    for piece in _pieces(path):
        lines: list[Line] = []
        for raw in _without_colours(piece).split("\n"):
            bars = raw.count("|")
            is_row = bars >= _MOST_BARS - 1 and raw.rstrip().endswith("|")
            if is_row and bars > _MOST_BARS:
                continue
            form: Form = "row" if is_row else "text"
            if tracebacks.column is not None or _TRACEBACK in raw:
                if not tracebacks.ends_with(raw):
                    continue
                form = "exception"
            lines.append(Line(" ".join(raw[:_LONGEST_LINE].split()), form))
        prose = {line.text for line in lines if line.form == "text"}
        yield from _holding(lines, prose, wanted)
    if tracebacks.column is not None:
        yield Line(_TRACEBACK, "exception")


def _holding(lines: list[Line], prose: set[str], wanted: set[str]) -> Iterator[Line]:
    whole = "\n".join(prose).lower()
    present = [text for text in wanted if text in whole]
    search = re.compile("|".join(map(re.escape, present))).search
    kept = {text for text in prose if search(text.lower())} if present else set()
    return (line for line in lines if line.form != "text" or line.text in kept)


class _Tracebacks:
    def __init__(self) -> None:
        self.column: int | None = None  # where the open one began, behind any time
        self._is_after_file = False

    def ends_with(self, raw: str) -> bool:
        if _TRACEBACK in raw:
            self.column = raw.index(_TRACEBACK)
            return False
        rest = raw[self.column :]
        # A forum drops the indentation, so the line of code is known only by its place.
        is_code = self._is_after_file and not re.match(r"[\w.]+(Error|Exception|Interrupt)\b", rest)
        self._is_after_file = rest.lstrip().startswith('File "')
        if is_code or _IN_TRACEBACK.match(rest):
            return False
        self.column = None
        return True


def _without_colours(piece: str) -> str:
    piece = _COLOUR.sub(_MARK, _CONTROL.sub("", piece))
    if _MARK in piece:
        for escape in (*_ESCAPES, ""):
            piece = piece.replace(escape + _MARK, "")
    return piece


def _pieces(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            while piece := file.read(_PIECE) + file.readline(_LONGEST_LINE):
                yield piece
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
