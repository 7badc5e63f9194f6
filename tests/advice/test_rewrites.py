"""Each rewrite, on random shapes and weights: the outputs are equal, and its rule is gone."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest

import lite_rewrite_cases
from helpers import check, rules
from rewrite_cases import CASES, Dice
from tidlcheck.advice.rewrites.choosing import REWRITES
from tidlcheck.base.outputs import ONNX, Output
from tidlcheck.commands.fix.fixing import fix
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.target import resolve_target

SEEDS = range(int(os.environ.get("REWRITE_SEEDS", "8")))


def run(path, seed):
    """Apart from the product's own test, and with a tighter tolerance."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    random = np.random.default_rng(seed)
    return session.run(
        None, {i.name: random.normal(size=i.shape).astype("float32") for i in session.get_inputs()}
    )


def outcome(report):
    """What must be the same at either level of ONNX Runtime's optimisation."""
    serious = {f["rule"] for f in report["findings"] if f["severity"] != "note"}
    return serious, [set(subgraph["nodes"]) for subgraph in report["subgraphs"]]


def test_every_rewrite_has_a_case():
    assert sorted([*CASES, *lite_rewrite_cases.CASES]) == sorted(
        rewrite.name for rewrite in REWRITES
    )


@pytest.mark.parametrize("rewrite", [r for r in REWRITES if r.name in CASES], ids=lambda r: r.name)
def test_rewrite(rewrite, tmp_path):
    used = 0
    for seed in SEEDS:
        dice = Dice(seed)
        CASES[rewrite.name](dice)
        before, after = dice.net.save(tmp_path / "before.onnx"), tmp_path / "after.onnx"
        level = {"tidl": dice.tidl, "ort_opt": dice.ort_opt}
        if rules(check(before, options=dice.options, **level)).isdisjoint(rewrite.rules):
            continue  # the dice fell on something that TIDL takes

        fixed = fix(
            before,
            [resolve_target("am62a", options=dice.options, **level)],
            Output(after, ONNX),
            lambda _: None,
            most_cpu_nodes=0,
        )

        assert fixed.written, (seed, fixed.comparison)
        used += rewrite.summary in [change.summary for change in fixed.changes]
        report = check(after, options=dice.options | fixed.results[0].options, **level)
        assert not [f for f in report["findings"] if f["severity"] == "error"], seed
        assert [node["rules"] for node in report["nodes"] if node["rules"]] == [], seed
        assert not [
            f for f in report["findings"] if f["rule"] in rewrite.rules and f["severity"] != "note"
        ], seed
        if seed < 2 and dice.ort_opt == "basic" and fixed.changes:
            options = dice.options | fixed.results[0].options
            plain = check(after, tidl=dice.tidl, options=options, ort_opt="disable")
            assert outcome(plain) == outcome(report), seed
        onnx.checker.check_model(after, full_check=True)
        for expected, actual in zip(run(before, seed), run(after, seed), strict=True):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), seed
            np.testing.assert_allclose(
                actual, expected, rtol=1e-4, atol=1e-4, err_msg=f"seed {seed}"
            )
    assert used >= len(SEEDS) // 3


def test_every_rewrite_is_tied_to_rules_of_the_catalogue():
    assert {rule for rewrite in REWRITES for rule in rewrite.rules} <= catalogue().keys()


def test_the_order_of_an_operators_rewrites_is_stated():
    places = [(op, rewrite.precedence) for rewrite in REWRITES for op in rewrite.operators]
    assert len(set(places)) == len(places)
