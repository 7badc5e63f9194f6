"""The simulation agrees with the figures that were recorded from TIDL."""

from benchmarks import quantisation_match
from helpers import ROOT


def test_nine_outputs_in_ten_agree_and_no_collapse_is_missed(capsys):
    status = quantisation_match.main([str(ROOT / "tests" / "suites" / "quantisation")])
    assert status == 0, capsys.readouterr().out
