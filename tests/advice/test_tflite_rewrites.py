"""Each TFLite rewrite, on random shapes and weights: LiteRT gives the same, and no fault is left."""

import os

import numpy as np
import pytest

from helpers import check, findings
from lite_dice import CONVERTED, LiteDice, run_in_litert
from lite_rewrite_cases import CASES
from tidlcheck.advice.rewrites.choosing import REWRITES
from tidlcheck.base.outputs import TFLITE, Output
from tidlcheck.commands.fix.fixing import fix
from tidlcheck.targets.target import resolve_target

pytest.importorskip("ai_edge_litert")
SEEDS = range(int(os.environ.get("REWRITE_SEEDS", "4")))


@pytest.mark.parametrize("rewrite", [r for r in REWRITES if r.name in CASES], ids=lambda r: r.name)
def test_rewrite(rewrite, tmp_path):
    used = 0
    for seed in SEEDS:
        CASES[rewrite.name](dice := LiteDice(seed))
        before, after = dice.written(tmp_path / "before.tflite"), tmp_path / "after.tflite"

        target = resolve_target("am62a", "11.2", CONVERTED)
        fixed = fix(before, [target], Output(after, TFLITE), lambda _: None, most_cpu_nodes=0)

        used += rewrite.summary in [change.summary for change in fixed.changes]
        report = check(after, options=CONVERTED | fixed.results[0].options)
        assert [f["rule"] for f in findings(report) if f["severity"] != "note"] == [], seed
        assert [node["op"] for node in report["nodes"] if node["rules"]] == [], seed
        pairs = zip(run_in_litert(before)[1], run_in_litert(after)[1], strict=True)
        for expected, actual in pairs:
            assert actual.shape == expected.shape, seed
            np.testing.assert_allclose(actual, expected, 1e-4, 1e-4, err_msg=f"seed {seed}")
    assert used
