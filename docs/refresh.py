"""Rewrites the parts of the docs that come from the product: python docs/refresh.py"""

import contextlib
import io
import re
import shlex
import tempfile
from pathlib import Path

from tidlcheck.advice.rewrites.choosing import REWRITES
from tidlcheck.commands.main import run
from tidlcheck.commands.reference import report as reference
from tidlcheck.formats import markdown

ROOT = Path(__file__).resolve().parent.parent
PICTURE = "sample_models/cut_in_two.onnx --soc am68a --tidl 11.2 --svg docs/cut_in_two.svg"


def output_of(command: str) -> str:
    """What a command prints, run from the root; files that it writes go to a scratch folder."""
    words, printed = shlex.split(command)[1:], io.StringIO()
    with tempfile.TemporaryDirectory() as scratch:
        words = [
            str(ROOT / word)
            if "/" in word
            else str(Path(scratch, word))
            if before == "-o"
            else word
            for before, word in zip(["", *words], words, strict=False)
        ]
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
            run(words)
    return printed.getvalue().replace(f"{ROOT}/", "").replace(f"{scratch}/", "")


def session(block: re.Match[str]) -> str:
    commands = re.findall(r"^\$ (.*)", block[1], re.MULTILINE)
    return "```console\n" + "\n".join(f"$ {line}\n{output_of(line)}" for line in commands) + "```"


def pages() -> dict[Path, str]:
    rows = sorted([", ".join(r.operators), r.summary, ", ".join(r.rules)] for r in REWRITES)
    rewrites = "\n".join(
        [
            "<!-- rewrites -->",
            *markdown.table([["Operators", "What `fix` reports", "For the rules"], *rows]),
            "<!-- end -->",
        ]
    ).replace("\\`", "`")
    texts = {}
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))):
        text = re.sub(r"```console\n(.*?)```", session, path.read_text("utf-8"), flags=re.DOTALL)
        texts[path] = re.sub(
            "<!-- rewrites -->.*<!-- end -->", lambda _: rewrites, text, flags=re.DOTALL
        )
    return {**texts, ROOT / "docs" / "rules.md": reference.page()}


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, "utf-8")
    run(PICTURE.split())
