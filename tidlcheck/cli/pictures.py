"""Writes the SVG and the page of each model where --svg and --html say."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from tidlcheck.cli import output
from tidlcheck.files import refuse_overwriting, write_text
from tidlcheck.workflow.outcome import Outcome


class Pictures:
    def __init__(self, **places: str | None) -> None:
        self._places = {kind: place for kind, place in places.items() if place}
        self._written: set[Path] = set()

    def draw(self, outcome: Outcome, inputs: Sequence[Path], *, several: bool) -> None:
        for kind, typed in self._places.items():
            place = Path(typed)
            if several or typed.endswith(("/", os.sep)) or place.is_dir():
                place = self._unused(place, Path(outcome.analysis.path).stem, kind)
            refuse_overwriting(place, *inputs)
            if kind == "svg":
                from tidlcheck.report.picture import svg

                write_text(place, svg.render(outcome.analysis))
            else:
                from tidlcheck.report.page import html

                write_text(place, html.render(outcome))
            output.progress(f"wrote {place}")

    def _unused(self, folder: Path, stem: str, kind: str) -> Path:
        """Models in different folders may share a name."""
        names = (f"{stem}-{n}.{kind}" if n > 1 else f"{stem}.{kind}" for n in count(1))
        place = next(folder / name for name in names if folder / name not in self._written)
        self._written.add(place)
        return place
