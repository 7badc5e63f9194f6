"""Time and memory of whole processes, beside ONNX Runtime's own checker. For Linux.

    python -m benchmarks.speed [--runs 5] [--pictures FOLDER ...]

The commands take turns. Times are medians of the runs; CPU time counts the helper too. Memory is
the sum of the peak resident sizes of the process and its helper, so libraries that both map count twice.
"""

import argparse
import contextlib
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import models
from tidlcheck.targets.survey.probes import probes_for

Command = Sequence[str | Path]
TIDLCHECK = [str(Path(sys.executable).with_name("tidlcheck"))]
SAMPLES = Path(__file__).parents[1] / "sample_models"
CHECK = [*TIDLCHECK, "--soc", "am62a"]
PEER = [sys.executable, "-m", "onnxruntime.tools.check_onnx_model_mobile_usability"]


def seconds(command: Command) -> tuple[float, float]:
    """Wall time, and the CPU time of the process and its helper."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    started, used = time.perf_counter(), cpu()
    done = subprocess.run(command, capture_output=True)
    if done.returncode not in (0, 1) or b"Traceback" in done.stderr:
        sys.exit(done.stderr.decode())
    return time.perf_counter() - started, cpu() - used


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
    memory = [mebibytes(command) for command in commands.values()]  # and a warm-up
    rounds = [[seconds(command) for command in commands.values()] for _ in range(runs)]
    rows = [
        (*map(statistics.median, zip(*times, strict=True)), size)
        for times, size in zip(zip(*rounds, strict=True), memory, strict=True)
    ]
    for name, row in zip(commands, rows, strict=True):
        line = "{:44} {:6.2f} s {:6.2f} s of CPU {:5.0f} MiB".format(name, *row)
        if row is not rows[0]:
            ratios = (own / first for own, first in zip(row, rows[0], strict=True))
            line += "   x{:.2f} time, x{:.2f} CPU, x{:.2f} memory".format(*ratios)
        print(line)
    print(flush=True)


def _survey(path: Path) -> Path:
    """For 10.1, with the answers of 11.2."""
    expected = {probe.id: probe.on("11.2").answer for probe in probes_for("am62a")}
    answers = {n: {"offloaded": [*a.offloaded], "outcome": a.outcome} for n, a in expected.items()}
    path.write_text(json.dumps({"version": 1, "soc": "am62a", "tidl": "10.1", "answers": answers}))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--pictures", type=Path, nargs="*", default=[], metavar="FOLDER")
    arguments = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the peer too
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        resnet = models.resnet50(folder / "resnet.onnx")
        unfolded = models.resnet50(folder / "unfolded.onnx", batch_norm=True)
        narrow = models.resnet50(folder / "narrow.onnx", 0.09)
        deep = {n: models.deep(folder / f"deep{n}.onnx", n) for n in (1800, 10_000, 18_000)}
        drawing = [*CHECK, "--svg", folder / "picture.svg"]
        survey = _survey(folder / "survey.json")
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
            {
                "a DenseNet block of 32 layers, with --svg": [
                    *drawing,
                    models.dense_block(folder / "dense.onnx", 32),
                ]
            },
            *(
                {
                    f"{sample.name}, as 10.1": [*CHECK, "--tidl", "10.1", sample],
                    "with a survey": [*TIDLCHECK, "--survey", survey, sample],
                }
                for sample in (SAMPLES / "classifier.onnx", SAMPLES / "classifier.tflite")
            ),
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
