"""--format github: workflow annotations. Only ten show in a step, so there is one for each rule and line."""

from collections.abc import Iterator, Sequence

from tidlcheck.base.words import inert
from tidlcheck.formats import phrases, timing
from tidlcheck.formats.items import Item, items_of, path_of, with_targets
from tidlcheck.workflow.outcome import Outcome, Result
from tidlcheck.workflow.repository import PythonFiles

_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ":": "%3A", ",": "%2C"}


def render(results: Sequence[Result]) -> str:
    code = PythonFiles()
    return "\n".join(
        line for result, target in with_targets(results) for line in _lines(result, code, target)
    )


def _lines(result: Result, code: PythonFiles, target: str) -> Iterator[str]:
    if isinstance(result, Outcome):
        analysis = result.analysis
        time = timing.time_line(analysis.tally)
        yield inert(f"{phrases.header(analysis)}: {phrases.verdict(analysis)}. {time}")
    by_title: dict[tuple[str, str, str], list[Item]] = {}
    for item in items_of(result, code, target):
        key = ("notice", "notes") if item.severity == "note" else (item.severity, item.rule)
        file = inert(item.file or path_of(result)).translate(str.maketrans(_IN_PROPERTY))
        place = f"file={file},line={item.line}" if item.file else f"file={file}"
        by_title.setdefault((*key, place), []).append(item)
    for (level, title, place), items in by_title.items():
        message = "\n".join(inert(item.text) for item in items).translate(
            str.maketrans(_IN_MESSAGE)
        )
        yield f"::{level} {place},title=tidlcheck {title}::{message}"
