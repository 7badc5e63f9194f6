"""Small pieces of English shared by every message."""

import difflib
import math
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence

# Control characters, line separators, direction overrides, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
NAME_WIDTH = 60  # of a node or a tensor in a message


def printable(text: str) -> str:
    """Spell out the characters that a terminal or a markup language would act on."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def inert(line: str) -> str:
    """A printable line that a CI runner, reading the log, does not take for a command."""
    return re.sub(r"^(\s*)::", r"\1\\::", printable(line)).replace("##[", "##\\[")


def for_shell(words: Iterable[object]) -> str:
    """Words of a command, quoted for the user's shell."""
    texts = list(map(str, words))
    return subprocess.list2cmdline(texts) if sys.platform == "win32" else shlex.join(texts)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def classes(count: object) -> str:
    return "1 class" if count == 1 else f"{count} classes"


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    *rest, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def some(items: Sequence[str], most: int = 3) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def shortened(text: str, width: int) -> str:
    """Cuts a name at its start, since the end is what tells exported names apart."""
    return text if len(text) <= width else "..." + text[3 - width :]


def dims(shape: Iterable[int] | None) -> str:
    if shape is None:
        return "unknown"
    return "x".join(str(size or "?") for size in shape) or "scalar"


def scaled(amount: float, unit: str) -> str:
    for prefix, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if amount >= size:
            return f"{amount / size:.1f} {prefix}{unit}"
    return f"{amount:.0f} {unit}"


def two_digits(number: float) -> str:
    """An estimate, to two significant digits and without an exponent."""
    rounded = float(f"{number:.2g}")
    return f"{rounded:,.{max(0, 1 - math.floor(math.log10(abs(rounded))))}f}" if rounded else "0"


def percent(part: int, whole: int) -> str:
    """A share that reads 0% or 100% only when it is exactly that."""
    if part in (0, whole):
        return "100%" if part else "0%"
    share = 100 * part / whole
    return "<0.1%" if share < 0.05 else ">99.9%" if share >= 99.95 else f"{share:.1f}%"


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[close[0]] if close else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    match = nearest(word, choices)
    return f" (did you mean {match}?)" if match else ""


def first_line(error: BaseException) -> str:
    return shortened((str(error).strip() or type(error).__name__).splitlines()[0], 300)
