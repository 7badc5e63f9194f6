"""`accuracy` on TFLite files. test_recorded_figures.py compares its figures with TIDL's."""

import json

import numpy as np
import pytest
from PIL import Image

from helpers import ROOT, assert_refused
from lite_dice import LiteDice

RECORDED = ROOT / "tests" / "suites" / "quantisation-tflite"
SCALE_TYPE = "advanced_options:quantization_scale_type"
CONVERSIONS = "advanced_options:add_data_convert_ops"
TARGET = (
    "--soc",
    "am68a",
    "--tidl",
    "11.2",
    "--option",
    "advanced_options:calibration_iterations=2",
)


@pytest.fixture
def assessed(cli, tmp_path):
    def run(model, *words, shape=(32, 32, 3)):
        np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(12, *shape)).astype("f"))
        result = cli("accuracy", model, *TARGET, "--inputs", "x.npy", "--format", "json", *words)
        return json.loads(result[1]) if result[0] < 2 else result

    return run


def test_a_float_classifier_is_judged_by_its_top_class(assessed):
    found = assessed(RECORDED / "classifier.tflite")
    assert found["options"] == {CONVERSIONS: 3} and found["findings"] == []
    assert [task["measure"] for task in found["tasks"]] == ["top class"]


def test_an_int8_file_gets_the_settings_of_script_unless_the_user_chose_others(assessed):
    path = RECORDED / "mobile-int8.tflite"
    own, calibrated = assessed(path), assessed(path, "--option", f"{CONVERSIONS}=1")
    assert own["options"] == {SCALE_TYPE: 3, CONVERSIONS: 0}
    assert calibrated["options"] == {SCALE_TYPE: 0}
    assert own["outputs"][0]["snr_db"] > calibrated["outputs"][0]["snr_db"] + 3


def test_settings_that_meet_a_fault_do_not_pass(assessed):
    found = assessed(RECORDED / "mobile-int8.tflite", "--option", f"{CONVERSIONS}=2")
    assert not found["passed"] and "values.input-zero-point" in [
        f["rule"] for f in found["findings"]
    ]


def test_pictures_reach_an_int8_input(cli, tmp_path):
    (tmp_path / "photos").mkdir()
    for number, pixels in enumerate(
        np.random.default_rng(0).integers(0, 256, (6, 40, 50, 3), "uint8")
    ):
        Image.fromarray(pixels).save(tmp_path / "photos" / f"{number}.png")
    words = ("--inputs", "photos", "--mean", "128", "--scale", "0.02", "--svg", "plot.svg")
    status, out, _ = cli("accuracy", RECORDED / "mobile-int8.tflite", *TARGET, *words)
    assert status == 0 and "the file's own 8-bit result" in " ".join(out.split())


def test_an_operator_that_is_not_simulated_may_only_come_last(assessed, tmp_path):
    dice = LiteDice()
    before = dice.convolve(dice.input(1, 8, 8, 3), 3)
    dice.same("ROUND", before, name="model/rounding/Round")
    found = assessed(dice.written(tmp_path / "last.tflite"), shape=(8, 8, 3))
    assert [output["name"] for output in found["outputs"]] == [f"tensor{before}"]
    dice = LiteDice()
    rounded = dice.same("ROUND", dice.input(1, 8, 8, 3), name="model/rounding/Round")
    dice.convolve(rounded, 3)
    assert_refused(
        assessed(dice.written(tmp_path / "first.tflite"), shape=(8, 8, 3)), "ROUND rounding"
    )
