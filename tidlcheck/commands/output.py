"""Results go to stdout; progress and complaints to stderr."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from tidlcheck.base.words import inert

if TYPE_CHECKING:
    from tidlcheck.formats.lines import Lines

PASSED, FAILED, UNUSABLE = 0, 1, 2
_WIDEST = 120


def width() -> int | None:
    """The width to wrap at; None unless stdout is a terminal, so that a log can be searched."""
    return min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else None


def show(text: "Lines | str") -> None:
    if not isinstance(text, str) and (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
        text = _coloured(text)
    print(text, flush=True)


def _coloured(lines: "Lines") -> str:
    from rich.console import Console  # slow to import, and a hook or a CI job never needs it
    from rich.text import Text

    console = Console(soft_wrap=True)
    texts = (Text.assemble((text[:end], style), text[end:]) for text, style, end in lines.lines)
    with console.capture() as capture:
        console.print(Text("\n").join(texts), end="")
    return capture.get()


def progress(message: str) -> None:
    try:
        print(inert(message), file=sys.stderr, flush=True)
    except OSError:  # nobody reads it, and the results must not suffer
        abandon(sys.stderr)


def step(doing: str) -> None:
    progress(f"{doing}...")


def show_json(content: Mapping[str, object]) -> None:
    from tidlcheck.formats.json_report import document

    show(document(**content))


@contextlib.contextmanager
def noting_replacement(path: Path) -> Iterator[None]:
    """Says so if the file is replaced, since it may have been edited or be for another target."""
    before = path.stat().st_ino if os.path.isfile(path) else None  # noqa: PTH113
    yield
    if before is not None and path.stat().st_ino != before:
        progress(f"replaced the earlier {path}")


def abandon(stream: TextIO) -> None:
    """Discards a broken stream, which Python would otherwise fail to flush again at exit."""
    with contextlib.suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def complain(message: str) -> None:
    progress(f"tidlcheck: error: {message}")
