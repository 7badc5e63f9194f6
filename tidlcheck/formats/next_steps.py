"""The commands that reports suggest. Each runs as it is printed."""

import os
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from tidlcheck.advice.cure import Cure, cure_of
from tidlcheck.base.outputs import is_free_folder
from tidlcheck.base.words import for_shell
from tidlcheck.findings.finding import Command, Finding
from tidlcheck.model.frames.preprocessing import RANDOM_INPUTS
from tidlcheck.model.in_memory import IN_MEMORY
from tidlcheck.workflow.invocation import Flag, Invocation, pair_flags, words_of
from tidlcheck.workflow.outcome import Outcome

RANDOM_HINT = (
    "`--inputs random` is for timing only: for a board, give a folder of your own pictures."
)
_FOLDER_HINT = (
    "This check lacks the options and any prototxt of the folder's compile.py: give them with -O."
)
_GUESS_HINT = "The input size is a guess: give the one that you will run at."


def next_command(outcome: Outcome, model: str | None = None) -> str:
    """The one command that the findings suggest, if any. `model` stands for the model's path."""
    wanted = _wanted(outcome)
    if outcome.analysis.path == IN_MEMORY:  # the other commands need a file
        return "tidlcheck.fix(model, ...), with the same arguments" if "fix" in wanted else ""
    path = Path(model or outcome.analysis.path)
    guesses = pair_flags("--input-shape", _guessed_shapes(wanted.values()))
    invocation = outcome.invocation.overridden(guesses)
    if _has_routes(wanted):
        return _folder_command("prepare", path, invocation)
    fixed = path.with_suffix(f".fixed.{outcome.analysis.graph.format}")
    return _command("fix", path, invocation.target_flags, fixed) if wanted else ""


def cure(outcome: Outcome) -> Cure:
    """What the next command cures."""
    has_routes = _has_routes(_wanted(outcome)) and outcome.analysis.path != IN_MEMORY
    return cure_of(outcome.analysis, outcome.findings, has_routes=has_routes)


def hint(outcome: Outcome) -> str | None:
    """What to know before running the next command."""
    if outcome.analysis.path == IN_MEMORY:
        return None
    if _is_in_our_folder(outcome):
        return _FOLDER_HINT
    wanted = _wanted(outcome)
    if _guessed_shapes(wanted.values()):
        return _GUESS_HINT
    return RANDOM_HINT if _has_routes(wanted) and not outcome.invocation.has_inputs else None


def _has_routes(wanted: Mapping[str, Command]) -> bool:
    """Whether it is a detector, for which only `prepare` can tell the fastest route."""
    return "cut" in wanted or "meta-arch" in wanted


def script_command(model: str, invocation: Invocation, options: Mapping[str, object]) -> str:
    return _folder_command("script", Path(model), invocation.overridden(pair_flags("-O", options)))


def _folder_command(name: str, model: Path, invocation: Invocation) -> str:
    """Without inputs it asks for noise, and needs RANDOM_HINT beside it."""
    suffixes = (f".{number}.compile" if number > 1 else ".compile" for number in count(1))
    folder = next(filter(is_free_folder, map(model.with_suffix, suffixes)))
    noise = () if invocation.has_inputs else (("--inputs", RANDOM_INPUTS),)
    return _command(
        name, model, (*invocation.target_flags, *invocation.input_flags, *noise), folder
    )


def moving_command(model: str, invocation: Invocation) -> str:
    """The `accuracy` command that writes the model with the Clip bounds of its advice."""
    path = Path(model)
    flags = (*invocation.target_flags, *invocation.input_flags)
    return _command("accuracy", path, flags, path.with_suffix(".moved.onnx"))


def compile_command(folder: Path) -> str:
    return on_tis_machine(folder / "compile.py")


def on_tis_machine(script: Path) -> str:
    return f"TIDL_TOOLS_PATH=/path/to/tidl_tools python3 {for_shell([_operand(script)])}"


def _command(name: str, model: Path, flags: Iterable[Flag], output: Path) -> str:
    return for_shell(("tidlcheck", name, _operand(model), *words_of(flags), "-o", _operand(output)))


def _operand(path: Path) -> str:
    """The path as an operand, so that a leading dash is not taken for a flag."""
    return f"{os.curdir}{os.sep}{path}" if str(path).startswith("-") else str(path)


def _wanted(outcome: Outcome) -> dict[str, Command]:
    """If any finding wants a command, those that a baseline accepts have a say in which."""
    if _is_in_our_folder(outcome) or not _commands_of(outcome.findings):
        return {}
    accepted = (f for f, why in outcome.suppressed.items() if why == "baseline")
    return _commands_of([*outcome.findings, *accepted])


def _is_in_our_folder(outcome: Outcome) -> bool:
    """Such a model is made for the options of its compile.py."""
    place = Path(outcome.analysis.path).absolute().parent
    is_ours = place.name == "model" and (place.parent / "compile.py").is_file()
    return is_ours and not outcome.analysis.target.given_options


def _commands_of(findings: Iterable[Finding]) -> dict[str, Command]:
    wanted: dict[str, Command] = {}
    for finding in findings:
        command = finding.command
        is_worth_it = finding.severity != "note" or (finding.gain and not finding.fixable)
        if command and is_worth_it and (command.input_shapes or command.name not in wanted):
            wanted[command.name] = command
    return wanted


def _guessed_shapes(commands: Iterable[Command]) -> dict[str, str]:
    return {name: shape for command in commands for name, shape in command.input_shapes.items()}
