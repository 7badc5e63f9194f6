"""The simulation agrees with the figures that were recorded from TIDL."""

import pytest

from benchmarks import quantisation_match
from helpers import ROOT


@pytest.mark.parametrize("suite", ["quantisation", "quantisation-2"])
def test_the_outputs_agree_and_no_collapse_is_missed(capsys, suite):
    status = quantisation_match.main([str(ROOT / "tests" / "suites" / suite / "figures.json")])
    assert status == 0, capsys.readouterr().out


def test_the_tflite_outputs_agree(capsys):
    figures = ROOT / "tests" / "suites" / "quantisation-tflite" / "figures.json"
    status = quantisation_match.main([str(figures), "--within", "3", "3"])
    assert status == 0, capsys.readouterr().out
