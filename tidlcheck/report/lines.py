"""Styled lines for a terminal."""

import textwrap
from collections.abc import Sequence

from rich.text import Text

from tidlcheck.words import inert


class Lines:
    """Whatever comes from a model stays text."""

    def __init__(self, width: int | None = None) -> None:
        self._width = width
        self._lines: list[Text] = []

    def add(
        self, text: str = "", *, indent: int = 0, lead: str = "", style: str = "", wrap: bool = True
    ) -> None:
        """`style` is for the `lead` if there is one, and for the whole line otherwise."""
        whole = inert(" " * indent + f"{lead} {text}".strip() if lead else " " * indent + text)
        pieces = [whole]
        if wrap and self._width and len(whole) > self._width:
            hanging = " " * (indent + 2)
            pieces = textwrap.wrap(
                whole,
                self._width,
                subsequent_indent=hanging,
                break_long_words=False,
                break_on_hyphens=False,
            )
        lines = [Text(inert(piece), style="" if lead else style) for piece in pieces]
        lines[0].stylize(style, indent, indent + len(lead))
        self._lines += lines

    def table(self, rows: Sequence[Sequence[str]], *, indent: int = 2) -> None:
        """The first row is the heading."""
        cells = [[inert(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for place, row in enumerate(cells):
            line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
            self.add(line.rstrip(), indent=indent, style="" if place else "bold", wrap=False)

    def text(self) -> Text:
        return Text("\n").join(self._lines)
