"""Reads what a real compile left behind: allowedNode.txt, and ONNX's list of nodes."""

import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tidlcheck.base.files import read_bytes
from tidlcheck.errors import UsageError
from tidlcheck.targets.rule_files import rule_file

_HEADER_BYTES = 256
_NETWORKS = "*_tidl_net.bin"
_NODE_LINE = re.compile(r"(\d{1,9}) (.*) (\S+)")


class NetworkFile(NamedTuple):
    stamp: int
    # These two are told only where the layout of the file is known.
    is_float: bool = False
    lacks_memory_plan: bool = False


class Artifacts(NamedTuple):
    subgraphs: tuple[tuple[int, ...], ...]
    node_count: int | None
    nodes: Mapping[int, tuple[str, str]]  # label and operator, by index; ONNX only
    networks: tuple[NetworkFile, ...]  # those that are whole
    folder: Path

    @property
    def stamps(self) -> list[int]:
        return list(dict.fromkeys(network.stamp for network in self.networks))

    @property
    def is_finished(self) -> bool:
        return 0 < len(self.subgraphs) <= len(self.networks)


def read_artifacts(path: Path) -> Artifacts:
    folder = path.parent if path.is_file() else path
    if not (folder / "allowedNode.txt").is_file():
        raise UsageError(
            f"{path}: there is no allowedNode.txt; give the artifacts_folder of a compile that "
            "made a subgraph and, for TFLite, ran all its calibration frames"
        )
    count, nodes = _nodes(_text(folder / "tempDir" / "graphvizInfo.txt"))
    if stated := re.match(r"\s*numGraphNodes=(\d{1,9})", _text(folder / "onnxrtMetaData.txt")):
        count = int(stated[1])
    networks = filter(None, map(_network, sorted(folder.glob(_NETWORKS))))
    return Artifacts(_subgraphs(folder / "allowedNode.txt"), count, nodes, tuple(networks), folder)


def _network(path: Path) -> NetworkFile | None:
    """The stamps of a network file; None unless its I/O file is there too."""
    buffers = path.with_name(path.name.removesuffix("net.bin") + "io_1.bin")
    if not (path.is_file() and buffers.is_file() and path.stat().st_size >= 4):
        return None
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)

    def word(offset: int) -> int:
        return int.from_bytes(header[offset : offset + 4], "little")

    layout = rule_file("logs.toml")["headers"].get(f"{word(0):08x}")
    if layout is None or word(layout["weight_bytes"]) not in (1, 2, 4):
        return NetworkFile(word(0))
    return NetworkFile(word(0), word(layout["weight_bytes"]) == 4, not word(layout["is_planned"]))


def _text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", errors="replace") if path.is_file() else ""


def _subgraphs(path: Path) -> tuple[tuple[int, ...], ...]:
    words = _text(path).split()
    if not words or not all(re.fullmatch("[0-9]{1,9}", word) for word in words):
        raise UsageError(f"{path}: it should hold only whole numbers, one on each line")
    numbers = map(int, words)
    count = next(numbers)
    subgraphs = tuple(tuple(islice(numbers, size)) for size in islice(numbers, count))
    sizes_fit = 1 + sum(1 + len(members) for members in subgraphs) == len(words)
    last_size = int(words[-1 - len(subgraphs[-1])]) if subgraphs else 0
    if len(subgraphs) != count or not sizes_fit or (subgraphs and last_size != len(subgraphs[-1])):
        raise UsageError(f"{path}: its counts do not fit its length; it may be cut short")
    return subgraphs


def _nodes(text: str) -> tuple[int | None, dict[int, tuple[str, str]]]:
    """The nodes of TIDL's graph listing. Labels may hold spaces, so fields are found by keyword."""
    count = re.match(r"\s*(\d{1,9})\s*$", text, re.MULTILINE)
    heads = (line.partition(" outputAdjNodes ") for line in text.splitlines())
    lines = (_NODE_LINE.fullmatch(head.strip()) for head, keyword, _ in heads if keyword)
    return int(count[1]) if count else None, {int(m[1]): (m[2], m[3]) for m in lines if m}
