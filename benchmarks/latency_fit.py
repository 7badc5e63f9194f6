"""Holds the time estimate against published measurements, fits its rates, and cross-validates them.

    python -m benchmarks.latency_fit FOLDER

FOLDER has measurements.csv, and the models that it names or their models.tar.xz. board_times.csv adds
times of whole calls for those models. Rows of one model, chip and kind count as their median.
The fit is to the logarithm of the times; it needs scipy.
"""

import argparse
import csv
import json
import statistics
import tarfile
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

from benchmarks.models import regnet_x_200mf
from tidlcheck.estimate.tally import Tally
from tidlcheck.estimate.time.rates import milliseconds, rates
from tidlcheck.pipeline import analyse
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.targets.target import resolve_target


@dataclass(frozen=True)
class Point:
    family: str
    chip: str
    runs_on: str
    includes: str
    measured: float
    macs: int
    work: Counter[str]


Predictor = Callable[[Point], float]


# A user's classifier of 0.2 GMACs with groups of 8 channels. Its graph and these times are rebuilt from that report.
_GROUPED_MS = {"am68pa": 2.9, "am62a": 6.6}
_WITHOUT_COPIES = ("core", "node")


def read_rows(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def all_rows(table: Path, grouped: Path) -> Iterator[dict[str, str]]:
    rows = read_rows(table)
    yield from rows
    by_name = {Path(row["model"]).stem: row for row in rows if row["runs_on"] == "c7x"}
    for row in read_rows(Path(__file__).with_name("board_times.csv")):
        alike = by_name[row["model"]]
        yield {**alike, **row, "model": alike["model"], "includes": "wall"}
    same = {
        "model": str(grouped),
        "family": "regnet",
        "runs_on": "c7x",
        "includes": "wall",
        "options": "",
    }
    yield from ({**same, "chip": c, "measured_ms": str(ms)} for c, ms in _GROUPED_MS.items())


def points(rows: Iterable[dict[str, str]], models: Path) -> Iterator[Point]:
    @cache
    def tally_of(model: str, chip: str, runs_on: str, given: str) -> Tally:
        options = json.loads(given or "{}")
        if META_ARCH_FILE in options:
            options[META_ARCH_FILE] = str(models / options[META_ARCH_FILE])
        if runs_on == "cpu":
            options["max_num_subgraphs"] = 0
        return analyse(models / model, resolve_target(chip, options=options)).tally

    groups = defaultdict(list)
    for row in rows:
        groups[row["model"], row["chip"], row["runs_on"], row["includes"]].append(row)
    for (model, chip, runs_on, includes), alike in groups.items():
        tally = tally_of(model, chip, runs_on, alike[0]["options"])
        work: Counter[str] = Counter()
        for cost in tally.latency.costs:
            work.update(cost.work)
        if includes in _WITHOUT_COPIES:
            work = Counter(
                {n: x for n, x in work.items() if not n.endswith(("_session", "_copied_byte"))}
            )
        measured = statistics.median(float(row["measured_ms"]) for row in alike)
        yield Point(alike[0]["family"], chip, runs_on, includes, measured, tally.macs, work)


def fit_logarithms(amounts: NDArray, fixed: NDArray, measured: NDArray, start: NDArray) -> NDArray:
    def misses(logarithms: NDArray) -> NDArray:
        return np.log((amounts @ np.exp(logarithms) + fixed) / measured)

    return np.exp(optimize.least_squares(misses, np.log(start)).x)


def fitted_rates(sample: Sequence[Point]) -> dict[str, float]:
    """A rate that is assumed, or that no point of the sample has work for, stays as it is."""
    shipped = {name: rate.ms for name, rate in rates().items()}
    names = [
        name
        for name, rate in rates().items()
        if rate.evidence.startswith("fitted") and any(point.work[name] for point in sample)
    ]
    amounts = np.array([[point.work[name] for name in names] for point in sample], float)
    start = np.array([shipped[name] for name in names])
    fixed = np.array([milliseconds(point.work) for point in sample]) - amounts @ start
    measured = np.array([point.measured for point in sample])
    return shipped | dict(zip(names, fit_logarithms(amounts, fixed, measured, start), strict=True))


def by_layers(sample: Sequence[Point]) -> Predictor:
    fitted = fitted_rates(sample)
    return lambda point: sum(amount * fitted[name] for name, amount in point.work.items())


def by_macs(sample: Sequence[Point]) -> Predictor:
    """a + b * GMACs, for each chip."""

    def predict(point: Point) -> float:
        own = [other for other in sample if other.chip == point.chip] or sample
        amounts = np.array([[1, other.macs / 1e9] for other in own])
        measured = np.array([other.measured for other in own])
        base, slope = fit_logarithms(amounts, np.zeros(len(own)), measured, np.ones(2))
        return float(base + slope * point.macs / 1e9)

    return predict


def left_out_by_family(
    sample: Sequence[Point], fit: Callable[[Sequence[Point]], Predictor]
) -> list[float]:
    families = {point.family for point in sample}
    predictors = {family: fit([p for p in sample if p.family != family]) for family in families}
    return [predictors[point.family](point) for point in sample]


def report(name: str, sample: Sequence[Point], estimates: Sequence[float]) -> tuple[float, float]:
    measured = np.array([point.measured for point in sample])
    ratios = np.array(estimates) / measured
    median, ninetieth = np.percentile(abs(ratios - 1), (50, 90))
    print(
        f"  {name:36} median {median:4.0%}   90th percentile {ninetieth:4.0%}   "
        f"worst x{max(*ratios, *1 / ratios):.2f}   rank correlation {stats.spearmanr(estimates, measured)[0]:.2f}"
    )
    return median, ninetieth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--within",
        type=float,
        nargs=2,
        metavar=("MEDIAN", "90TH"),
        help="fail beyond these percentages",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        models = arguments.folder
        if not (models / "models").is_dir():
            with tarfile.open(models / "models.tar.xz") as archive:
                archive.extractall(models := Path(scratch), filter="data")
        grouped = regnet_x_200mf(Path(scratch, "grouped.onnx"))
        everything = list(points(all_rows(arguments.folder / "measurements.csv", grouped), models))
    for side in ("cpu", "c7x"):
        sample = [point for point in everything if point.runs_on == side]
        print(f"{side}: {len(sample)} points, in {len({p.family for p in sample})} families")
        errors = report(
            "the rates in rules/latency.toml", sample, [milliseconds(p.work) for p in sample]
        )
        left_out = left_out_by_family(sample, by_layers)
        report("refitted, each family left out", sample, left_out)
        walls = [(p, ms) for p, ms in zip(sample, left_out, strict=True) if p.includes == "wall"]
        whole = [point for point, _ in walls]
        report(
            f"{len(whole)} whole calls, these rates", whole, [milliseconds(p.work) for p in whole]
        )
        report(f"{len(whole)} whole calls, family left out", whole, [ms for _, ms in walls])
        report("MACs alone, each family left out", sample, left_out_by_family(sample, by_macs))
        for name, ms in fitted_rates(sample).items():
            if ms != rates()[name].ms:
                print(f"    {name}: {rates()[name].ms:.3g} ms, refitted {ms:.3g}")
    if arguments.within and any(
        100 * e > most for e, most in zip(errors, arguments.within, strict=True)
    ):
        raise SystemExit("the estimate for the C7x is further off than allowed")


if __name__ == "__main__":
    main()
