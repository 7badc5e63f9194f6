"""--format github: workflow annotations. Only ten show in a step, so there is one for each rule."""

from collections.abc import Iterator, Sequence

from tidlcheck.report import phrases, timing
from tidlcheck.report.items import Item, items_of, path_of
from tidlcheck.words import inert
from tidlcheck.workflow.outcome import Outcome, Result

_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ":": "%3A", ",": "%2C"}


def render(results: Sequence[Result]) -> str:
    return "\n".join(line for result in results for line in _lines(result))


def _lines(result: Result) -> Iterator[str]:
    if isinstance(result, Outcome):
        analysis = result.analysis
        time = timing.time_line(analysis.tally)
        yield inert(f"{phrases.header(analysis)}: {phrases.verdict(analysis)}. {time}")
    by_title: dict[tuple[str, str], list[Item]] = {}
    for item in items_of(result):
        key = ("notice", "notes") if item.severity == "note" else (item.severity, item.rule)
        by_title.setdefault(key, []).append(item)
    file = inert(path_of(result)).translate(str.maketrans(_IN_PROPERTY))
    for (level, title), items in by_title.items():
        message = "\n".join(inert(item.text) for item in items).translate(
            str.maketrans(_IN_MESSAGE)
        )
        yield f"::{level} file={file},title=tidlcheck {title}::{message}"
