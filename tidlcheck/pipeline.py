"""The whole flow, from a file to what is known of it."""

from functools import partial
from pathlib import Path

from tidlcheck.diagnose.analysis import Analysis, diagnose
from tidlcheck.errors import ModelError
from tidlcheck.load.model import load
from tidlcheck.partition.engine import partition
from tidlcheck.target.target import Target


def analyse(path: Path, target: Target) -> Analysis:
    try:
        graph = load(path, target)
        placed = partition(graph, target)
        return diagnose(str(path), placed, reload=partial(load, path))
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    except OSError as error:  # a full or missing temporary folder, mostly
        raise ModelError(f"{path}: it could not be checked: {error}") from error
