"""Styled lines for a terminal."""

import textwrap
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tidlcheck.base.words import inert


class Line(NamedTuple):
    text: str
    style: str
    styled: int  # how many characters, from the start


STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}


class Lines:
    """Styled lines, in which names from a model stay text. `str` gives them without styles."""

    def __init__(self, width: int | None = None) -> None:
        self._width = width
        self.lines: list[Line] = []
        self._subjects: set[Hashable] = set()

    def add(
        self, text: str = "", *, indent: int = 0, lead: str = "", style: str = "", wrap: bool = True
    ) -> None:
        """Adds a line. `style` is for the `lead` if there is one, and for the whole line otherwise."""
        whole = inert(" " * indent + f"{lead} {text}".strip() if lead else " " * indent + text)
        pieces = [whole]
        if wrap and self._width and len(whole) > self._width:
            hanging = " " * (indent + 2)
            wrapper = textwrap.TextWrapper(self._width, subsequent_indent=hanging)
            wrapper.break_long_words = wrapper.break_on_hyphens = False
            pieces = wrapper.wrap(whole)
        for place, piece in enumerate(map(inert, pieces)):
            end = len(piece) if not lead else 0 if place else indent + len(lead)
            self.lines.append(Line(piece, style, end))

    def is_first(self, subject: Hashable) -> bool:
        """Whether these lines have not spoken of the subject yet. From now on they have."""
        is_new = subject not in self._subjects
        self._subjects.add(subject)
        return is_new

    def table(self, rows: Sequence[Sequence[str]], *, indent: int = 2) -> None:
        """Adds aligned columns. The first row is the heading."""
        cells = [[inert(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for place, row in enumerate(cells):
            line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
            self.add(line.rstrip(), indent=indent, style="" if place else "bold", wrap=False)

    def __str__(self) -> str:
        return "\n".join(line.text for line in self.lines)
