"""--svg."""

import contextlib
from collections.abc import Callable

from tidlcheck import bounds, isolated
from tidlcheck.diagnose.analysis import Analysis
from tidlcheck.errors import TidlcheckError
from tidlcheck.report.picture.dot import Drawing


def render(analysis: Analysis) -> str:
    return drawn(analysis, lambda drawing: [drawing.whole(with_legend=True)])[1][0]


def drawn(analysis: Analysis, sources: Callable[[Drawing], list[str]]) -> tuple[Drawing, list[str]]:
    """The pictures of a drawing; of its outline if Graphviz crashes or takes too long."""
    for outline in (False, True):
        drawing = Drawing(analysis, outline=outline)
        seconds = None if outline else bounds.MAX_LAYOUT_SECONDS
        with contextlib.suppress(isolated.HelperDied, MemoryError):
            module = "tidlcheck.report.picture.layout"
            try:
                return drawing, isolated.call(module, "lay_out", sources(drawing), seconds=seconds)
            except OSError as error:  # Graphviz writes a temporary file
                raise TidlcheckError(f"{analysis.path}: cannot draw the graph: {error}") from error
    raise TidlcheckError(f"{analysis.path}: Graphviz failed to draw the graph")
