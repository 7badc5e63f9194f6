"""Each row is met on both sides, by a recorded case or by one of row_cases.py."""

import pytest

import lite_row_cases
import merge_cases
import pair_cases
import row_cases
import suite_runner
import wrong_value_cases
from helpers import check, rules
from row_cases import DOCUMENTS
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.tidl.rulebook.row_files import all_rows

pytestmark = suite_runner.ON_ONE_WORKER
CASES = [*row_cases.CASES, *lite_row_cases.CASES]
# These need files around the model, and other tests meet them.
MET_ELSEWHERE = {
    "config.optimised",
    "model.rewrites-unknown",
    "model.shape-inference",
    "model.unknown-operator",
    "model.values-missing",
    "quantized.clip-doubled",
    "survey.unexplained",
    "team.refused",
    *(rule for rule in catalogue() if rule.startswith("log.")),
    "team.unknown-operator",
}
# One rule for each row that was seen in a trial of the compiler, and that no suite holds.
SEEN_ONLY_IN_TRIALS = [
    *(
        "compile.lone-layer",
        "compile.split-first",
        "deconv.pads",
        "gather.axis-omitted",
        "gather.axis-omitted",
    ),
    *("layernorm.axis", "op.undefined", "pad.axis", "tensor.boundary-type"),
    *("values.activation-parameter", "values.erf-series", "values.output-scale"),
]


@pytest.fixture(scope="module")
def reports(scored):
    with scored.watching():
        return [
            check(model, tidl=tidl, ort_opt="disable", **{"soc": "am68a", **dict(*more)})
            for _, _, model, tidl, *more in CASES
        ]


@pytest.mark.parametrize(
    "case", range(len(CASES)), ids=[f"{n}-{c[0]}" for n, c in enumerate(CASES)]
)
def test_row(reports, case):
    rule, met = CASES[case][:2]
    assert (rule in rules(reports[case])) == met


def test_what_the_evidence_does_not_settle_is_uncertain(reports):
    doubtful = [
        r
        for c, r in zip(CASES, reports, strict=True)
        if c[1] and c[0] in (DOCUMENTS, "layernorm.axis", "deconv.pads", "op.undefined")
    ]
    assert doubtful and all(
        r["uncertain"] and any(n["uncertain"] for n in r["nodes"]) for r in doubtful
    )


def test_every_row_is_met_on_both_sides_and_every_rule_is_reached(scored, reports):
    for suite in suite_runner.NAMES:
        scored.disagreements(suite)
    with scored.watching():
        for case in (*wrong_value_cases.CASES, *merge_cases.CASES, *pair_cases.CASES):
            scored.rules |= {rule for column in case.columns for rule in rules(case.report(column))}
    sides = {(row, side) for row in all_rows() for side in {True, not (row.when or row.unless)}}
    assert {
        (row.where, row.rule, row.position, side) for row, side in sides - scored.outcomes
    } == set()
    assert set(catalogue()) - scored.rules.union(*map(rules, reports)) == MET_ELSEWHERE


def test_a_row_is_called_recorded_only_if_a_recorded_case_or_a_named_trial_shows_it(scored):
    for suite in suite_runner.NAMES:
        scored.disagreements(suite)
    shown = {row.where for row in scored.recorded}
    claimed = [row for row in all_rows() if "recorded" in row.evidence]
    assert sorted(row.rule for row in claimed if row.where not in shown) == SEEN_ONLY_IN_TRIALS
