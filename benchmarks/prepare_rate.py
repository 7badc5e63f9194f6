"""Runs `prepare` on models, and holds `run.py --cpu` against each original.

    python -m benchmarks.prepare_rate PICTURES MODEL... [--soc CHIP] [--tidl VERSION]

Zeroed weights of an ONNX model are first drawn at random. A model that takes no picture gets noise.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.fix_rate import randomise
from tidlcheck.model.frames.inputs import Input, inputs_of
from tidlcheck.model.loading import load
from tidlcheck.targets.target import resolve_target


def noise_for(inputs: list[Input], *count: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    spans = {each.name: 100 if each.dtype in ("int8", "uint8") else 1 for each in inputs}
    return {
        i.name: random.uniform(0, spans[i.name], (*count, *i.shape)).astype(i.dtype) for i in inputs
    }


def original_outputs(path: Path, feeds: dict[str, Any]) -> list[Any]:
    if path.suffix == ".onnx":
        from tidlcheck.model.onnx.runtime import Session

        return list(Session(path).run(feeds).values())
    from tidlcheck.model.tflite.litert import Interpreter

    return Interpreter(path, [values.shape for values in feeds.values()]).run(list(feeds.values()))


def decibels(expected: list[Any], actual: list[Any]) -> float:
    """Of the worst output; -inf for another shape or type."""
    if [(x.shape, x.dtype) for x in expected] != [(x.shape, x.dtype) for x in actual]:
        return -np.inf
    pairs = ((a.astype(float), b.astype(float)) for a, b in zip(expected, actual, strict=True))
    noise = max(np.square(a - b).sum() / max(np.square(a).sum(), 1e-30) for a, b in pairs)
    return float(-10 * np.log10(max(noise, 1e-15)))


def measure(source: Path, pictures: Path, soc: str, tidl: str, scratch: Path) -> str:
    path, folder = source, scratch / "out"
    if source.suffix == ".onnx":
        randomise(source, path := scratch / source.name)
    inputs = list(inputs_of(load(path, resolve_target(soc, tidl))))
    given = [
        "--inputs",
        str(pictures),
        *(["--scale", "0.003921569"] * (not inputs[0].is_integer)),
    ]
    if inputs[1:] or not inputs[0].channel_axis:
        np.savez(scratch / "noise.npz", **noise_for(inputs, 12))
        given = ["--inputs", str(scratch / "noise.npz")]
    command = [
        sys.executable,
        "-m",
        "tidlcheck",
        "prepare",
        str(path),
        "--soc",
        soc,
        "--tidl",
        tidl,
    ]
    started = time.perf_counter()
    done = subprocess.run(
        [*command, *given, "-o", str(folder), "--format", "json"], capture_output=True, text=True
    )
    line = f"{source.stem}: status {done.returncode} in {time.perf_counter() - started:.0f} s"
    if not done.stdout:
        return f"{line}; {done.stderr.splitlines()[-1]}"
    report = json.loads(done.stdout)
    outputs = (report["accuracy"] or {}).get("outputs", [])
    line += "; " + ", ".join("{route} {ms} ms".format(**route) for route in report["routes"])
    line += f"; {sorted({output['verdict'] for output in outputs})}"
    if not report["written"]:
        return f"{line}; {report['why_not']}"
    script = runpy.run_path(str(folder / "run.py"))
    sized = zip(inputs, script["INPUTS"], strict=True)
    feeds = noise_for([i if all(i.shape) else i._replace(shape=own["shape"]) for i, own in sized])
    got = script["Model"](cpu=True)(*feeds.values())
    return (
        f"{line}; run.py is {decibels(original_outputs(path, feeds), got):.0f} dB from the original"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pictures", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--soc", default="am62a")
    parser.add_argument("--tidl", default="11.2")
    arguments = parser.parse_args()
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as scratch:
            print(
                measure(model, arguments.pictures, arguments.soc, arguments.tidl, Path(scratch)),
                flush=True,
            )


if __name__ == "__main__":
    main()
