"""Reads the memory that TI's planner gave each subgraph, from its bufinfolog."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tidlcheck.base.bounds import MIB
from tidlcheck.base.files import read_bytes
from tidlcheck.estimate.memory import Need

_LINE = re.compile(r"^\s*(IN|OUT|WT)\s*:(.*\|\|\|\|.*)$", re.MULTILINE)
_DECIMAL = re.compile(r"\([\s\d-]*\)")
_HEXADECIMAL = re.compile(r"(?:0x)?[0-9a-f]{1,16}", re.IGNORECASE)
_FIELDS = 8


class _Buffer(NamedTuple):
    role: str
    space: str
    base: int
    end: int


def read_plans(folder: Path, most_outputs: int) -> list[Need]:
    """One for each subgraph that has such a file. The .csv beside it lacks the weights."""
    plans = []
    for place in sorted(folder.glob("tempDir/*_tidl_net*/")):
        files = sorted(place.glob("bufinfolog*.txt"))[:1]  # others are for further cores
        if buffers := [buffer for file in files for buffer in _buffers(file)]:
            weights = max((b.end for b in buffers if b.space == "DDR_PERSIST"), default=0)
            plans.append(Need(weights / MIB, _end_of_maps(buffers, most_outputs) / MIB))
    return plans


def _buffers(path: Path) -> Iterator[_Buffer]:
    for role, rest in _LINE.findall(read_bytes(path).decode("utf-8-sig", errors="replace")):
        for half in rest.split("||||"):
            fields = _DECIMAL.sub(" ", half).replace(",", " ").split()
            if len(fields) == _FIELDS and all(map(_HEXADECIMAL.fullmatch, fields[5::2])):
                size, base = (int(field, 16) for field in fields[5::2])
                yield _Buffer(role, fields[0], base, base + size)


def _end_of_maps(buffers: list[_Buffer], most_outputs: int) -> int:
    """A subgraph's outputs lie in shared memory. They are the last buffers that nothing reads."""
    read: set[int] = set()
    end = 0
    for buffer in (each for each in reversed(buffers) if each.space == "DDR"):
        if buffer.role == "IN":
            read.add(buffer.base)
        elif buffer.role == "OUT" and most_outputs and buffer.base not in read:
            most_outputs -= 1
        elif buffer.role == "OUT":
            end = max(end, buffer.end)
    return end
