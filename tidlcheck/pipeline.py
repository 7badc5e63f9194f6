"""The whole flow, from a file to what is known of it."""

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tidlcheck.diagnose.analysis import Analysis, diagnose
from tidlcheck.errors import ModelError
from tidlcheck.load.model import load
from tidlcheck.partition.engine import partition
from tidlcheck.targets.target import Target


def analyse(path: Path, target: Target) -> Analysis:
    with errors_named_after(path):
        graph = load(path, target)
        placed = partition(graph, target)
        return diagnose(str(path), placed, reload=partial(load, path))


@contextlib.contextmanager
def errors_named_after(path: Path) -> Iterator[None]:
    """Name the model in any error about it."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    except BrokenPipeError:
        raise
    except OSError as error:  # mostly a temporary folder that is full or missing
        raise ModelError(f"{path}: it could not be worked on: {error}") from error
