"""Results go to stdout; progress and complaints to stderr."""

import os
import shutil
import sys
from typing import TYPE_CHECKING

from tidlcheck.words import inert

if TYPE_CHECKING:
    from rich.text import Text

PASSED, FAILED, UNUSABLE = 0, 1, 2
_WIDEST = 120


def width() -> int | None:
    """Lines are wrapped only for a terminal, so that a log can be searched."""
    return min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else None


def show(text: "Text | str") -> None:
    if not isinstance(text, str) and (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
        from rich.console import Console

        console = Console(soft_wrap=True)
        with console.capture() as capture:
            console.print(text, end="")
        text = capture.get()
    print(text, flush=True)


def progress(message: str) -> None:
    print(inert(message), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    progress(f"tidlcheck: error: {message}")
