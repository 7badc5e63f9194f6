"""Time and memory of whole processes, beside ONNX Runtime's own checker. For Linux.

    python -m benchmarks.speed [--runs 5] [--pictures FOLDER ...]

The commands take turns. Time is the median of the runs. Memory is the sum of the peak resident
sizes of the process and its helper, so libraries that both map count twice.
"""

import argparse
import contextlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import models

Command = Sequence[str | Path]
TIDLCHECK = [str(Path(sys.executable).with_name("tidlcheck"))]
CHECK = [*TIDLCHECK, "--soc", "am62a"]
PEER = [sys.executable, "-m", "onnxruntime.tools.check_onnx_model_mobile_usability"]


def seconds(command: Command) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True)
    if done.returncode not in (0, 1) or b"Traceback" in done.stderr:
        sys.exit(done.stderr.decode())
    return time.perf_counter() - started


def mebibytes(command: Command) -> float:
    """In a run of its own, since watching takes time."""
    peaks: dict[str, int] = {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        pid = str(process.pid)
        while process.poll() is None:
            with contextlib.suppress(OSError):
                for member in (pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
                    if peak := re.search(
                        r"VmHWM:\s*(\d+)", Path(f"/proc/{member}/status").read_text()
                    ):
                        peaks[member] = int(peak[1])
            time.sleep(0.002)
    return sum(peaks.values()) / 1024


def side_by_side(commands: Mapping[str, Command], runs: int) -> None:
    memory = {name: mebibytes(command) for name, command in commands.items()}  # and a warm-up
    rounds = [[seconds(command) for command in commands.values()] for _ in range(runs)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    first = next(iter(memory.values()))
    for (name, size), median in zip(memory.items(), medians, strict=True):
        ratios = f"x{median / medians[0]:.2f} time, x{size / first:.2f} memory"
        print(f"{name:44} {median:6.2f} s {size:5.0f} MiB   {(ratios if len(memory) > 1 else '')}")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--pictures", type=Path, nargs="*", default=[], metavar="FOLDER")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        resnet = models.resnet50(folder / "resnet.onnx")
        unfolded = models.resnet50(folder / "unfolded.onnx", batch_norm=True)
        narrow = models.resnet50(folder / "narrow.onnx", 0.09)
        deep = {n: models.deep(folder / f"deep{n}.onnx", n) for n in (1800, 10_000, 18_000)}
        drawing = [*CHECK, "--svg", folder / "picture.svg"]
        groups = [
            {"peer, ResNet-50": [*PEER, resnet], "tidlcheck": [*CHECK, resnet]},
            {"peer, with BatchNormalization": [*PEER, unfolded], "tidlcheck": [*CHECK, unfolded]},
            {
                f"ResNet-50 of {m.stat().st_size / 1e6:.1f} MB": [*CHECK, m]
                for m in (narrow, resnet)
            },
            {"2.4 GB of external data": [*CHECK, models.over_2_gb(folder / "huge.onnx")]},
            {f"{count:,} nodes": [*CHECK, deep[count]] for count in (1800, 18_000)},
            {"10,000 nodes, with --svg": [*drawing, deep[10_000]]},
            {flag: [*TIDLCHECK, flag] for flag in ("--help", "--version")},
        ]
        for commands in groups:
            side_by_side(commands, arguments.runs)
        for pictured in arguments.pictures:
            files = [*pictured.glob("*.onnx"), *pictured.glob("*.tflite")]
            slowest = max(files, key=lambda file: seconds([*drawing, file]))
            name = f"--svg, slowest of {len(files)}: {slowest.stem}"
            side_by_side({name: [*drawing, slowest]}, arguments.runs)


if __name__ == "__main__":
    main()
