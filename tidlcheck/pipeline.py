"""The whole flow, from a file to what is known of it."""

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tidlcheck.advice.advising import advised
from tidlcheck.errors import ModelError
from tidlcheck.findings.analysis import Analysis, diagnose
from tidlcheck.model.graph import Graph
from tidlcheck.model.loading import load
from tidlcheck.model.trimming import trimmed
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.engine import partition


def analyse(path: Path, target: Target) -> Analysis:
    with errors_named_after(path):
        analysis = diagnose(partition(_as_imported(path, target), target), str(path))
        return advised(analysis, reload=partial(_as_imported, path))


def _as_imported(path: Path, target: Target) -> Graph:
    graph = load(path, target)
    return trimmed(graph, target.ends) if target.is_standalone else graph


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
