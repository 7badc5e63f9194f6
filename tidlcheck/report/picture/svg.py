"""--svg."""

from tidlcheck import isolated
from tidlcheck.diagnose.analysis import Analysis
from tidlcheck.errors import TidlcheckError
from tidlcheck.report.picture.dot import Drawing


def render(analysis: Analysis) -> str:
    return drawn([Drawing(analysis).whole(with_legend=True)], analysis)[0]


def drawn(sources: list[str], analysis: Analysis) -> list[str]:
    try:
        pictures: list[str] = isolated.call("tidlcheck.report.picture.layout", "lay_out", sources)
    except (isolated.HelperDied, RuntimeError, OSError, MemoryError) as error:
        why = f": {error.strerror}" if isinstance(error, OSError) else ""
        raise TidlcheckError(f"{analysis.path}: Graphviz failed to draw the graph{why}") from error
    return pictures
