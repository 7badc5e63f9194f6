"""The repository that we run in, and its files."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath

from tidlcheck.base.words import first_line
from tidlcheck.errors import UsageError

_MOST_FOLDERS = 50_000  # outside a repository, the working folder may be a whole disk
_NOT_OURS = ("site-packages", "dist-packages", "node_modules")


def repository_root() -> Path:
    """The root of the git repository, or else the working folder."""
    folders = (Path.cwd(), *Path.cwd().parents)
    return next((folder for folder in folders if (folder / ".git").exists()), Path.cwd())


def tracked_files(*patterns: str) -> list[Path]:
    """The tracked files below the working folder that match git's patterns, in any letter case."""
    command = ["git", "ls-files", "-z", "--", *(f":(icase){pattern}" for pattern in patterns)]
    try:
        listing = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise UsageError(f"git cannot list this folder's models: {first_line(error)}") from error
    files = (Path(os.fsdecode(name)) for name in listing.split(b"\0") if name)
    return [file for file in files if file.exists()]


def within_package(file: str) -> str:
    """timm/layers/mlp.py, for a file of an installed package; empty for any other."""
    *before, rest = re.split("(?:site|dist)-packages/", file.replace("\\", "/"))
    return rest if before else ""


class PythonFiles:
    """Finds the file that a model names by comparing names alone, so the model picks no path to open."""

    def find(self, named: str) -> str | None:
        """The file's path from the root. The export ran elsewhere, so only the end of its path counts."""
        packaged = within_package(named)
        parts = PurePosixPath(packaged or named.replace("\\", "/")).parts
        shared: dict[int, list[tuple[str, ...]]] = {}
        for file in self._by_name.get(parts[-1], ()) if parts else ():
            count = _common_end(file, parts)
            # A bare utils.py is no match for some other folder's, or for a library's.
            if count == len(parts) or (not packaged and count >= min(len(file), 2)):
                shared.setdefault(count, []).append(file)
        best = shared[max(shared)] if shared else []
        best = [file for file in best if len(file) == max(shared)] or best
        return "/".join(best[0]) if len(best) == 1 else None

    @cached_property
    def _by_name(self) -> Mapping[str, Sequence[tuple[str, ...]]]:
        files: dict[str, list[tuple[str, ...]]] = {}
        for parts in _python_files(repository_root()):
            files.setdefault(parts[-1], []).append(parts)
        return files


def _python_files(root: Path) -> Iterator[tuple[str, ...]]:
    for folder, inner, names in islice(os.walk(root), _MOST_FOLDERS):
        inner[:] = [name for name in inner if name not in _NOT_OURS and not name.startswith(".")]
        above = Path(folder).relative_to(root).parts
        yield from ((*above, name) for name in names if name.endswith(".py"))


def _common_end(first: Sequence[str], second: Sequence[str]) -> int:
    pairs: Iterable[tuple[str, str]] = zip(reversed(first), reversed(second), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
