"""How close the simulation of `tidlcheck accuracy` comes to figures recorded from TIDL.

    python benchmarks/quantisation_match.py FIGURES.json [--models FOLDER] [--within DB DB] [--no-advice]

The status is 1 unless nine outputs in ten are within the first bound and all within the second, no
collapse is called usable, and every collapse that has a recorded cure gets advice.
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
from tidlcheck.targets.options import CONVERSIONS, SCALE_TYPE
from tidlcheck.targets.target import resolve_target

COLLAPSE, CURED = 10, 20  # dB


def simulate(folder: Path, case: dict[str, Any], run: dict[str, Any], advises: bool) -> Assessment:
    drawn = case["input"]
    with tempfile.TemporaryDirectory() as scratch:
        sources = []
        for use, seed, count in (("calibration", 1, 8), ("test", 2, 4)):
            path = folder / drawn[use] if use in drawn else Path(scratch, f"{use}.npy")
            if use not in drawn:
                frames = np.random.RandomState(seed).standard_normal((count, *drawn["shape"]))
                np.save(path, (frames * drawn["gain"] + drawn["offset"]).astype("float32"))
            sources.append(FrameSource(path))
        target = resolve_target(case["soc"], case["tidl"], run["options"], ort_opt="disable")
        return assess(folder / case["model"], target, *sources, lambda _: None, advises=advises)


def meets_no_fault(run: dict[str, Any]) -> bool:
    """One run shows what TIDL does to a float TFLite input that it is not told to convert."""
    options = run["options"]
    return options.get(CONVERSIONS) != 0 or options.get(SCALE_TYPE) == 3


def worst_of(run: dict[str, Any]) -> float:
    parts = run.get("parts") or {}
    figures = parts.values() if isinstance(parts, dict) else (part["snr"] for part in parts)
    return float(min((*run["outputs"].values(), *figures)))


def scales_alike(found: Assessment, run: dict[str, Any]) -> str:
    """How many of the recorded scales the simulation has, to a hundredth."""
    ours = {name: q.scale for each in found.run.quantised for name, q in each.scales.items()}
    ratios = [ours[n] / layer["scale"] for n, layer in run.get("layers", {}).items() if n in ours]
    return f"{sum(abs(ratio - 1) < 0.01 for ratio in ratios)} of {len(ratios)} scales alike"


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("figures", type=Path)
    parser.add_argument("--models", type=Path, help="if they are not beside the figures")
    parser.add_argument("--within", type=float, nargs=2, default=(1.5, 3))
    parser.add_argument("--no-advice", action="store_true", help="compare the ratios alone")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args(words)
    folder = arguments.models or arguments.figures.parent
    most, every = arguments.within
    gaps, missed, collapses = [], [], 0
    for case in json.loads(arguments.figures.read_text("utf-8")):
        has_cure = any(worst_of(run) >= CURED for run in case["runs"])
        for run in filter(meets_no_fault, case["runs"]):
            is_collapse = worst_of(run) < COLLAPSE and not arguments.no_advice
            found = simulate(folder, case, run, advises=is_collapse and has_cure)
            for output in found.run.outputs:
                real, ours = run["outputs"][output.name], output.noise.decibels or 0
                gaps.append(abs(real - ours))
                if arguments.verbose or gaps[-1] > most:
                    print(
                        f"{case['id']} {list(run['options'].values())}: TIDL {real}, "
                        f"simulated {ours:.1f}; {scales_alike(found, run)}"
                    )
            collapses += is_collapse
            if is_collapse and (found.run.is_usable or (has_cure and found.advice is None)):
                missed.append(case["id"])
            if found.advice and arguments.verbose:
                print(f"    advice: {found.advised_options} {found.advice.compile.clips or ''}")
    close = sum(gap <= most for gap in gaps)
    print(f"{close} of {len(gaps)} outputs within {most:g} dB; the largest gap is {max(gaps):.1f}")
    print(f"{collapses} collapses; missed, or left without a cure that exists: {missed or 'none'}")
    return int(bool(missed) or close < 0.9 * len(gaps) or max(gaps) > every)


if __name__ == "__main__":
    sys.exit(main())
