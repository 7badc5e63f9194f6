"""What is asked of a board before a run, and of TI's runtime after one. Nothing here was run on a board."""

import hashlib
import os
import re
import struct
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

ROOT = Path(os.environ.get("TIDLCHECK_BOARD_ROOT", "/"))  # another only in tests
DIGEST_FILE = "model.sha256"
_HEADER = "usr/include/processor_sdk/tidl_j7/arm-tidl/rt/inc/itidl_ti.h"
_STEPS = ("copy_in_start", "proc_start", "proc_end", "copy_out_start", "copy_out_end")


class Refused(Exception):
    """The artifacts would not run on the C7x, or did not."""


class Target(NamedTuple):
    """What the model was checked for."""

    chip: str
    release: str
    compatible: str  # in the board's device tree
    devices: "Sequence[int]"  # in a network's header
    stamps: "Sequence[int]"  # those of the release; none if they are not known
    other_stamps: "Sequence[int]"  # those of other releases


class Times(NamedTuple):
    """In milliseconds."""

    total: float
    c7x: float
    copies: float
    cpu: float


def _text(path: Path) -> str:
    return path.read_bytes().decode("utf-8", "replace") if path.is_file() else ""


def is_board() -> bool:
    return "ti," in _text(ROOT / "proc/device-tree/compatible")


def subgraph_count(artifacts: Path) -> int:
    """Without this file, the runtime would use the CPU and still list TIDL as its provider."""
    words = _text(artifacts / "allowedNode.txt").split()
    if not words or not words[0].isdigit() or not int(words[0]):
        raise Refused(f"{artifacts} holds no compiled subgraph; run compile.py first")
    return int(words[0])


def misfits(artifacts: Path, model: Path, target: Target) -> "Iterator[str]":
    """Why the artifacts may hang the board. Neither the firmware nor the runtime checks the chip."""
    networks = sorted(artifacts.glob("*_tidl_net.bin"))
    if not networks:
        yield "the compile did not finish: there is no network in artifacts/"
    digest = _text(artifacts / DIGEST_FILE).strip()
    if digest and digest != hashlib.sha256(model.read_bytes()).hexdigest():
        yield "the model has changed since it was compiled; run compile.py again"
    wanted = _firmware_stamp()
    for network in networks:
        with network.open("rb") as file:
            stamp, device = struct.unpack("<II", file.read(8).ljust(8, b"\xff"))
        if device & 255 not in target.devices:
            yield f"{network.name} was compiled for another chip than the {target.chip}"
        if wanted is not None and stamp != wanted:
            yield f"{network.name} has the stamp 0x{stamp:08x}, and this board's SDK wants 0x{wanted:08x}"
        is_foreign = stamp not in target.stamps if target.stamps else stamp in target.other_stamps
        if wanted is None and is_foreign:
            yield f"{network.name} has the stamp 0x{stamp:08x}, which is not that of TIDL {target.release}"
    if is_board():
        yield from _board_misfits(target)


def _board_misfits(target: Target) -> "Iterator[str]":
    chips = _text(ROOT / "proc/device-tree/compatible").strip("\0").split("\0")
    if not any(target.compatible in name for name in chips):
        yield f"this board is a {chips[-1]}, and the model is for the {target.chip}"
    cores = [
        path.parent
        for path in ROOT.glob("sys/class/remoteproc/*/name")
        if _text(path).strip().endswith(".dsp")
    ]
    if cores and not any(_text(core / "state").strip() == "running" for core in cores):
        yield "the C7x is not running: its firmware did not start"
    if (ROOT / "dev/mem").exists() and not os.access(str(ROOT / "dev/mem"), os.R_OK | os.W_OK):
        yield "TI's runtime maps /dev/mem, so run this as root"


def _firmware_stamp() -> "int | None":
    """The stamp in the SDK's header. No file states the firmware's own, and a patch outdates the header."""
    patched = [*ROOT.glob("usr/lib/*.bkp"), *ROOT.glob("lib/firmware/vision_apps_e*/*.bkp")]
    if patched or not is_board():
        return None
    defines = dict(re.findall(r"(?m)^\s*#\s*define\s+(\w+)\s+\(?\s*(\w+)", _text(ROOT / _HEADER)))
    value = defines.get("TIDL_NET_VERSION_FW_ACTIVE") or defines.get("TIDL_NET_VERSION", "")
    stamp = re.match("0[xX]([0-9a-fA-F]{8})", defines.get(value, value))
    return int(stamp.group(1), 16) if stamp else None


def unconfirmed() -> "str | None":
    if is_board() and _firmware_stamp() is None:
        return "this board's stamp is not known, since its SDK was patched or has no header"
    return None


def subgraphs_in(data: "Mapping[str, int]") -> "list[str]":
    """Their names, in running order. `data` is what get_TI_benchmark_data() gave."""
    matches = (
        re.fullmatch("ts:subgraph_(.*)_proc_start", key)
        for key in sorted(data, key=data.__getitem__)
    )
    return [match.group(1) for match in matches if match]


def proven_times(data: "Mapping[str, int]", subgraphs: int) -> Times:
    """The times of the last run. The runtime may report success though it could not run a network."""
    names = subgraphs_in(data)
    if len(names) != subgraphs:
        raise Refused(f"the C7x ran {len(names)} of {subgraphs} subgraphs; the CPU did the rest")
    first, last = data["ts:run_start"], data["ts:run_end"]
    c7x = copies = 0
    for name in names:
        moments = [first, *(data.get(f"ts:subgraph_{name}_{step}", 0) for step in _STEPS), last]
        _, copying, start, end, out, copied, _ = moments
        if moments != sorted(moments) or start == end:
            raise Refused(
                f"the C7x did not run {name!a}, though the runtime reported success. "
                "TIDL_RT_DEBUG=1 shows the runtime's errors"
            )
        c7x += end - start
        copies += data.get(f"ts:subgraph_{name}_copy_in_end", start) - copying + copied - out
    return Times(*(part / 1e6 for part in (last - first, c7x, copies, last - first - c7x - copies)))


def layer_cycles(
    log: str, artifacts: Path, subgraphs: "Sequence[str]"
) -> "Iterator[tuple[str, int]]":
    """The tensor and the cycles of each layer, from the tables that debug_level 1 prints."""
    tables = re.findall(r"(?m)^ *(Layer *,.*)\r?\n((?: *\d+ *,.*\n)+)", log)
    for subgraph, (header, rows) in zip(subgraphs, tables):
        column = [title.strip() for title in header.split(",")].index("Layer Cycles")
        listing = _text(artifacts / "tempDir" / f"{subgraph}_tidl_net.bin.layer_info.txt")
        names = dict(re.findall(r"(?m)^(\d+) +\d+ +(?:\d+ +)?(\S.*?)\s*$", listing))
        for fields in (row.split(",") for row in rows.splitlines()):
            number = fields[0].strip()
            yield names.get(number, f"layer {number} of {subgraph}"), int(fields[column])
