"""Writes the SVG and the page of each model where --svg and --html say."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from tidlcheck.base.files import same_file
from tidlcheck.base.outputs import HTML, SVG, Output, names_folder
from tidlcheck.commands import output
from tidlcheck.errors import UsageError
from tidlcheck.workflow.outcome import Outcome


class Pictures:
    def __init__(self, **places: str | None) -> None:
        self._places = {kind: place for kind, place in places.items() if place}
        self._written: set[Path] = set()

    def refuse_one_file_for_two(self, *, several: bool) -> None:
        files = [Path(typed) for typed in self._places.values() if not names_folder(typed)]
        if not several and len(files) == 2 and same_file(*files):
            raise UsageError(f"--svg and --html both name {files[0]}; give each a file of its own")

    def draw(self, outcome: Outcome, stem: str, inputs: Sequence[Path], *, several: bool) -> None:
        for kind, typed in self._places.items():
            place = Path(typed)
            if several or names_folder(typed):
                place = self._unused(place, stem, kind)
            file = Output(place, SVG if kind == "svg" else HTML, tuple(inputs))
            if kind == "svg":
                from tidlcheck.formats.picture import svg

                file.write_text(svg.render(outcome.analysis))
            else:
                from tidlcheck.formats.page import html

                file.write_text(html.render(outcome, inputs))
            output.progress(f"wrote {place}")

    def _unused(self, folder: Path, stem: str, kind: str) -> Path:
        """A file name that no earlier model of this run has taken."""
        names = (f"{stem}-{n}.{kind}" if n > 1 else f"{stem}.{kind}" for n in count(1))
        place = next(folder / name for name in names if folder / name not in self._written)
        self._written.add(place)
        return place
