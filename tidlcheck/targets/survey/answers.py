"""survey.json. It holds observations only, so it outlives the rules."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from tidlcheck.base.fields import Fields
from tidlcheck.base.files import read_text
from tidlcheck.base.words import first_line, listed, shortened
from tidlcheck.errors import UsageError
from tidlcheck.targets.chips import Chip, find_chip
from tidlcheck.targets.releases import find_release

VERSION = 1
FILE_NAME = "survey.json"
Outcome = Literal["ok", "stops", "wrong", "unknown"]
_OUTCOMES = get_args(Outcome)


class Answer(NamedTuple):
    offloaded: frozenset[str]
    outcome: Outcome


class Survey(NamedTuple):
    path: Path
    chip: Chip
    version: str  # of TI's tools
    answers: Mapping[str, Answer]


def _is_answer(nodes: list[object], outcome: object) -> bool:
    return outcome in _OUTCOMES and set(map(type, nodes)) <= {str}


def read_survey(path: Path) -> Survey:
    """Reads the file, or the one in that folder."""
    path = path / FILE_NAME if path.is_dir() else path
    try:
        content = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: it is not valid JSON: {first_line(error)}") from error
    if isinstance(content, dict) and "answers" not in content:
        raise UsageError(f"{path}: it holds no answers; give the {FILE_NAME} that survey.py writes")
    top = Fields(content, str(path), content if isinstance(content, dict) else ())
    top.check_version(VERSION)
    answers = {}
    for name, entry in top.get("answers", dict).items():
        match entry:
            case {"offloaded": [*nodes], "outcome": outcome} if _is_answer(nodes, outcome):
                answers[name] = Answer(frozenset(nodes), outcome)
            case _:
                top.fail(
                    f"the answer to {shortened(name, 60)} needs offloaded, a list of nodes, "
                    f"and an outcome of {listed(_OUTCOMES, 'or')}"
                )
    with top.errors_named():
        version = find_release(top.get("tidl", str), may_be_later=True)[1]
        return Survey(path, find_chip(top.get("soc", str)), version, answers)
