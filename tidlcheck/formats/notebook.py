"""A terminal report as HTML, for a notebook."""

from html import escape

from tidlcheck.formats.lines import Line, Lines

# They can be read on a light theme and on a dark one.
_CSS = {
    "bold": "font-weight:bold",
    "dim": "opacity:.7",
    "red": "color:#e5484d",
    "yellow": "color:#c77700",
    "green": "color:#30a46c",
    "cyan": "color:#0797b9",
}


def render(lines: Lines) -> str:
    return '<pre style="white-space:pre-wrap">' + "\n".join(map(_line, lines.lines)) + "</pre>"


def _line(line: Line) -> str:
    css = ";".join(_CSS[word] for word in line.style.split())
    styled = escape(line.text[: line.styled])
    rest = escape(line.text[line.styled :])
    return f'<span style="{css}">{styled}</span>{rest}' if css else styled + rest
