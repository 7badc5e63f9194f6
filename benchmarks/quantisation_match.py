"""How close the simulation of `tidlcheck accuracy` comes to figures recorded from TIDL.

    python benchmarks/quantisation_match.py FOLDER [--verbose]

The status is 1 unless nine outputs in ten are within 3 dB at 8 bits and on the same side of 30 dB
at 16, no collapse is called usable, and every collapse that has a recorded cure gets advice.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tidlcheck.commands.accuracy.assessing import Assessment, assess
from tidlcheck.model.frames.sets import FrameSource
from tidlcheck.targets.target import resolve_target


def simulate(folder: Path, case: dict[str, Any], options: dict[str, Any]) -> Assessment:
    drawn = case["input"]
    with tempfile.TemporaryDirectory() as scratch:
        sources = []
        for seed, count in ((1, 8), (2, 4)):
            random, path = np.random.RandomState(seed), Path(scratch, f"{seed}.npy")
            frames = (
                random.standard_normal((count, *drawn["shape"])) * drawn["gain"] + drawn["offset"]
            )
            np.save(path, frames.astype("float32"))
            sources.append(FrameSource(path))
        target = resolve_target(case["soc"], case["tidl"], options)
        return assess(folder / case["model"], target, sources[0], sources[1], lambda _: None)


def worst_of(run: dict[str, Any]) -> float:
    parts = run.get("parts") or {}
    figures = parts.values() if isinstance(parts, dict) else (part["snr"] for part in parts)
    return float(min((*run["outputs"].values(), *figures)))


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args(words)
    recorded = json.loads((arguments.folder / "figures.json").read_text("utf-8"))
    close: dict[int, list[bool]] = {8: [], 16: []}
    missed, collapses = [], 0
    for case in recorded:
        has_cure = any(worst_of(run) >= 20 for run in case["runs"])
        for run in case["runs"]:
            found, bits = (
                simulate(arguments.folder, case, run["options"]),
                run["options"]["tensor_bits"],
            )
            for output in found.run.outputs:
                real, ours = run["outputs"][output.name], output.noise.decibels or 0
                close[bits].append(
                    abs(real - ours) <= 3 if bits == 8 else (real > 30) == (ours > 30)
                )
                if arguments.verbose or not close[bits][-1]:
                    print(
                        f"{case['id']} {list(run['options'].values())}: TIDL {real}, simulated {ours:.1f}"
                    )
            if worst_of(run) < 10:
                collapses += 1
                if found.run.is_usable or (has_cure and found.advice is None):
                    missed.append(case["id"])
                if arguments.verbose:
                    print(
                        f"    advice: {found.advice and (found.advice.options, found.advice.grade)}"
                    )
    for bits, results in close.items():
        print(f"{bits} bits: {sum(results)} of {len(results)} outputs agree")
    print(f"{collapses} collapses; missed, or left without a cure that exists: {missed or 'none'}")
    return int(bool(missed) or any(sum(results) < 0.9 * len(results) for results in close.values()))


if __name__ == "__main__":
    sys.exit(main())
