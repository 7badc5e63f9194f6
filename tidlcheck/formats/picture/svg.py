"""--svg."""

import contextlib
from collections.abc import Callable

from tidlcheck.base import isolated
from tidlcheck.errors import TidlcheckError
from tidlcheck.findings.analysis import Analysis
from tidlcheck.formats.picture.dot import Drawing
from tidlcheck.formats.picture.layout import lay_out


def render(analysis: Analysis) -> str:
    return drawn(analysis, lambda drawing: [drawing.whole(with_legend=True)])[1][0]


def drawn(analysis: Analysis, sources: Callable[[Drawing], list[str]]) -> tuple[Drawing, list[str]]:
    """The pictures of a drawing; of its outline if Graphviz crashes.

    No clock is asked, so that a model gets the same bytes on a busy machine.
    """
    for has_crashed in (False, True):
        drawing = Drawing(analysis, has_crashed=has_crashed)
        with contextlib.suppress(isolated.HelperDied, MemoryError):
            try:
                return drawing, isolated.call(lay_out, sources(drawing))
            except OSError as error:  # Graphviz writes a temporary file
                raise TidlcheckError(f"{analysis.path}: cannot draw the graph: {error}") from error
    raise TidlcheckError(f"{analysis.path}: Graphviz failed to draw the graph")
