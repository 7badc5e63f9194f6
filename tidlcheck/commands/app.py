"""The commands."""

import os
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

import typer

from tidlcheck.base.words import nearest
from tidlcheck.commands import output
from tidlcheck.commands.accuracy.cli import accuracy
from tidlcheck.commands.check.cli import check
from tidlcheck.commands.compare.cli import compare
from tidlcheck.commands.cut.cli import cut
from tidlcheck.commands.fix.cli import fix
from tidlcheck.commands.log.cli import log
from tidlcheck.commands.meta_arch.cli import meta_arch
from tidlcheck.commands.prepare.cli import prepare
from tidlcheck.commands.reference.cli import explain, rules, targets
from tidlcheck.commands.script.cli import script
from tidlcheck.commands.survey.cli import survey
from tidlcheck.commands.verify.cli import verify
from tidlcheck.errors import UsageError
from tidlcheck.version import __version__

_ALL: list[Callable[..., int | None]] = [
    check, prepare, fix, accuracy, meta_arch, cut, script, log, compare, verify, survey, rules,
    explain, targets,
]  # fmt: skip
_COMMANDS = {function.__name__.replace("_", "-"): function for function in _ALL}


def _top(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Predict which nodes of an ONNX or TFLite model TI's TIDL compiler runs on the C7x, and why.

    \b
      tidlcheck model.onnx --soc am62a --tidl 11.2 --svg model.svg

    `check` may be left out; `tidlcheck check --help` lists its options. The exit status is 0 if
    the model passes, 1 for an error finding or a failed gate, and 2 for a file or an argument
    that cannot be used.
    """
    if version:
        output.show(f"tidlcheck {__version__}")
        raise typer.Exit


@cache
def _parser(word: str) -> Any:
    """The command line with only that command, since each takes time to build; or with them all."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_top)
    for name in [word] if word in _COMMANDS else _COMMANDS:
        app.command(name)(_COMMANDS[name])
    return typer.main.get_command(app)


def _refuse_misspelt_command(word: str) -> None:
    if (
        word.replace("-", "").isalpha()
        and not word.startswith("-")
        and not os.path.lexists(word)
        and (command := nearest(word, _COMMANDS, 0.75))
    ):
        raise UsageError(f"{word} is no command and no file (did you mean {command}?)")


def dispatch(arguments: list[str]) -> int:
    if not arguments:
        arguments = ["--help"]
    elif arguments[0] not in (*_COMMANDS, "-h", "--help", "--version"):
        _refuse_misspelt_command(arguments[0])
        arguments = ["check", *arguments]
    command = _parser(arguments[0])
    try:
        # Not command.main(): it would print errors on several lines, and take a closed pipe for 1.
        with command.make_context("tidlcheck", arguments) as context:
            return int(command.invoke(context) or output.PASSED)
    except typer.Exit as done:
        return done.exit_code
    except typer.TyperException as error:
        raise UsageError(f"{error.format_message().rstrip('.')} (see --help)") from error
