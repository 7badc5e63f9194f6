"""How far a survey takes one release's verdicts to another's.

python -m benchmarks.survey_match [--least 98] [--every N] [FOLDER OF MORE SUITES]

The probes are answered by one release's rules. The cases of the recorded suites are then checked as
another release, with and without that survey, and their partitions are held against the first
one's: the record for 11.2, and its rules for any other.
"""

import argparse
import json
import sys
import tarfile
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from tidlcheck.errors import TidlcheckError
from tidlcheck.model.loading import load, request_for
from tidlcheck.targets.chips import find_chip
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.targets.releases import Release, releases
from tidlcheck.targets.survey.answers import Survey
from tidlcheck.targets.survey.inference import answered_in, explain, infer
from tidlcheck.targets.survey.observed import Observed
from tidlcheck.targets.survey.probes import probes_for
from tidlcheck.targets.target import Target, resolve_target
from tidlcheck.tidl.partition.engine import partition

SUITES = Path(__file__).parents[1] / "tests" / "suites"
READ = ("releases", "field", "field-builds")
RECORDED = "11.2"
PAIRS = (("10.1", "11.2"), ("9.2", "11.2"), ("11.2", "10.1"), ("11.2", "9.2"), ("10.1", "10.1"))
WAYS = ("without", "by rows", "with")


@cache
def _inferred(chip: str, named: str, answering: str, way: str) -> tuple[Release, Observed | None]:
    answers = {probe.id: probe.on(answering).answer for probe in probes_for(chip)}
    survey = Survey(Path(), find_chip(chip), releases()[named].version, answers)
    if way == "without" or not answers:
        return releases()[named], None
    if way == "by rows":
        return explain(survey, answered_in(survey), releases()[named])
    return infer(survey, releases()[named])


def _score(job: tuple[Path, dict[str, Any]]) -> list[tuple[str, str, str]]:
    folder, case = job
    options = case.get("options", {})
    if options.get(META_ARCH_FILE):
        options[META_ARCH_FILE] = str(folder / options[META_ARCH_FILE])
    recorded = resolve_target(case["soc"], RECORDED, options, case.get("ort_opt", "disable"))
    graphs = {}

    def subgraphs(target: Target) -> list[set[str]] | None:
        request = repr(request_for(target))
        try:
            if request not in graphs:
                graphs[request] = load(folder / case["model"], target)
            found = partition(graphs[request], target).subgraphs
        except TidlcheckError:
            return None
        return [{node.id for node in subgraph.nodes} for subgraph in found]

    agreeing = []
    for named, answering in PAIRS:
        wanted: object = list(map(set, case["subgraphs"]))
        if answering != RECORDED:
            wanted = subgraphs(recorded.on(releases()[answering]))
        for way in WAYS:
            release, observed = _inferred(recorded.chip.id, named, answering, way)
            target = replace(recorded.on(releases()[named]), release=release, survey=observed)
            agreeing += [(named, answering, way)] if subgraphs(target) == wanted else []
    return agreeing


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", nargs="?", type=Path, default=SUITES)
    parser.add_argument("--least", type=float, default=0, help="fail below this percentage")
    parser.add_argument("--every", type=int, default=1, help="take only each Nth case")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor() as pool:
        jobs = []
        for archive in sorted(arguments.folder.glob("*.tar.xz")):
            folder = Path(scratch, archive.name.removesuffix(".tar.xz"))
            if folder.name not in READ:
                with tarfile.open(archive) as tar:
                    tar.extractall(folder, filter="data")
                cases = map(json.loads, (folder / "cases.jsonl").read_text().splitlines())
                jobs += [(folder, case) for case in cases if "subgraphs" in case]
        jobs = jobs[:: arguments.every]
        counts = Counter(key for keys in pool.map(_score, jobs, chunksize=16) for key in keys)
    print(f"{len(jobs)} cases\nchecked as  answered by  {'  '.join(f'{w:>7}' for w in WAYS)}")
    for pair in PAIRS:
        shares = (f"{counts[(*pair, way)] / len(jobs):7.1%}" for way in WAYS)
        print(f"{pair[0]:10}  {pair[1]:11}  {'  '.join(shares)}")
    least = min(counts[(*pair, "with")] for pair in PAIRS)
    return int(100 * least < arguments.least * len(jobs))


if __name__ == "__main__":
    sys.exit(main())
