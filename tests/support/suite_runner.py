"""Runs the recorded suites, and notes which rows and rules their cases reach."""

import contextlib
import json
import tarfile
from unittest import mock

import pytest

from helpers import ROOT, check, rules
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.tidl.rulebook.rows import Row

FOLDER = ROOT / "tests" / "suites"
NAMES = sorted(path.name.removesuffix(".tar.xz") for path in FOLDER.glob("*.tar.xz"))
ON_ONE_WORKER = pytest.mark.xdist_group("suites")  # so that each suite runs once
READ = ("releases", "field", "field-builds")


class Scores:
    def __init__(self, scratch):
        self._scratch = scratch
        self._disagreements = {}
        self.outcomes = set()  # a row, and whether it applied
        self.recorded = set()  # the rows that applied in a case recorded from the compiler
        self.rules = set()

    @contextlib.contextmanager
    def watching(self, recorded=False):
        applies = Row.applies

        def noted(row, view):
            outcome = applies(row, view)
            self.outcomes.add((row, outcome))
            if outcome and recorded and view.target.evidence == "recorded":
                self.recorded.add(row)
            return outcome

        with mock.patch.object(Row, "applies", noted):
            yield

    def disagreements(self, suite):
        if suite not in self._disagreements:
            with self.watching(recorded=suite not in READ):
                self._disagreements[suite] = dict(self._run(suite))
        return self._disagreements[suite]

    def _run(self, suite):
        folder = self._scratch / suite
        with tarfile.open(FOLDER / f"{suite}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
        assert cases
        stopping = {case["stops"] for case in cases if "stops" in case}
        for case in cases:
            options = case.get("options", {})
            if options.get(META_ARCH_FILE):
                options[META_ARCH_FILE] = str(folder / options[META_ARCH_FILE])
            level = case.get("ort_opt", "disable")
            report = check(
                folder / case["model"], case["soc"], case["tidl"], options=options, ort_opt=level
            )
            self.rules |= rules(report)
            if missed := [name for name, held in _expectations(case, report, stopping) if not held]:
                yield case["id"], missed


def _expectations(case, report, stopping):
    nodes = {node["id"]: node for node in report["nodes"]}
    found = {finding["rule"] for finding in report["findings"]}
    errors = {f["rule"] for f in report["findings"] if f["severity"] == "error"}
    if "subgraphs" in case:
        predicted = [set(subgraph["nodes"]) for subgraph in report["subgraphs"]]
        yield "subgraphs", predicted == list(map(set, case["subgraphs"]))
    for name, rule in case.get("why", {}).items():
        yield f"{name} is refused first as {rule}", nodes[name]["rules"][:1] == [rule]
    if "stops" in case:
        yield "stops", case["stops"] in errors and not report["compiles"]
    else:
        yield "does not stop", errors & stopping <= set(case.get("findings", ()))
    yield "findings", found >= set(case.get("findings", ()))
    yield "absent", found.isdisjoint(case.get("absent", ()))
    for name, stages in case.get("lowered", {}).items():
        yield f"stages of {name}", nodes[name].get("stages") == stages
