"""The passes of calibration, the doubled Clip, and advice that holds."""

import json
import shlex
import shutil

import numpy as np
import pytest

from helpers import ROOT, check, findings
from sample_models.onnx_builder import Net
from tidlcheck.commands.accuracy.assessing import assess
from tidlcheck.estimate.quantisation import simulation
from tidlcheck.estimate.quantisation.calibration import bias_step, range_of
from tidlcheck.estimate.quantisation.observing import Observed
from tidlcheck.estimate.quantisation.rounding import Quantisation, in_accumulator
from tidlcheck.model.frames.sets import FrameSource
from tidlcheck.model.onnx.staged import StagedModel
from tidlcheck.targets.target import resolve_target

TYPE = "advanced_options:quantization_scale_type"
PASSES = "advanced_options:calibration_iterations"
RANDOM = np.random.default_rng(0)


def test_a_saturated_frame_widens_the_running_range_at_one_end():
    scale = Quantisation(10, 8, signed=True)
    observed = Observed([(-12.8, 12.7), (-12.8, 5.0)])
    high = (12.7 * 1.025 + 5) / 2
    assert range_of(observed, takes_extremes=False, growing=scale) == pytest.approx(
        (-12.8 * 1.025, high)
    )
    assert range_of(observed, takes_extremes=True) == (-12.8, 12.7)


def test_the_first_and_last_tenth_of_the_passes_are_gentle():
    assert [bias_step(n, 20) for n in (1, 2, 17, 18)] == [0.005, 0.05, 0.05, 0.005]
    assert {bias_step(n, 5) for n in range(5)} == {0.05}


def test_only_a_bias_that_does_not_fit_saturates():
    kept = in_accumulator(np.array([1.0, 100.0]), own=1.28, accumulator=1280, bits=8, signed=False)
    assert kept == pytest.approx([3 * 255 / 1280, 127 * 255 / 1280])


@pytest.fixture
def doubled(cli, tmp_path):
    shutil.copy(ROOT / "tests/suites/quantisation-2/doubled-clip.onnx", tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", 4 * np.random.RandomState(1).standard_normal((12, 1, 3, 12, 12)))
    return lambda soc, *more: cli(
        "accuracy", "m.onnx", "--soc", soc, "-O", f"{PASSES}=2", "--inputs", "x.npy", *more
    )


def test_a_doubled_clip_is_an_error_that_scale_type_4_cures(doubled):
    status, out, _ = doubled("am68a", "--format", "json")
    result = json.loads(out)
    assert status == 1 and [f["rule"] for f in result["findings"]] == ["quantized.clip-doubled"]
    assert (result["advice"]["options"], result["advice"]["clips"]) == ({TYPE: 4}, {})


def test_without_scale_type_4_the_bound_moves_and_the_written_model_holds(doubled, cli):
    words = shlex.split(doubled("am68pa")[1].partition("next: tidlcheck ")[2])
    assert words[0] == "accuracy" and "next: tidlcheck script m.moved.onnx" in cli(*words)[1]
    status, out, _ = cli(words[0], words[-1], *words[2:-2], "--format", "json")
    assert status == 0 and json.loads(out)["outputs"][0]["snr_db"] > 20


def with_rare_peaks(tmp_path):
    """A model, and frames of which every fourth is much larger."""
    net = Net()
    net.conv(net.op("Relu", net.conv(net.input(1, 4, 8, 8), 4, 8)), 8, 3)
    sizes = np.tile([1, 1, 1, 4], 4).reshape(-1, 1, 1, 1, 1)
    for name in ("x", "test"):
        np.save(tmp_path / f"{name}.npy", sizes * RANDOM.normal(size=(16, 1, 4, 8, 8)))
    return net.save(tmp_path / "m.onnx"), *(
        FrameSource(tmp_path / f"{n}.npy") for n in ("x", "test")
    )


def test_level_2_is_tried_before_any_16_bits_and_confirmed_on_other_frames(tmp_path, monkeypatch):
    model, *frames = with_rare_peaks(tmp_path)
    runs = []
    run = simulation.Simulator.run

    def noted(self, compiled, frames, **more):
        runs.append((dict(compiled.options), frames.places[0].file.name == "test.npy"))
        return run(self, compiled, frames, **more)

    monkeypatch.setattr(simulation.Simulator, "run", noted)
    found = assess(model, resolve_target("am62a", options={TYPE: 4, PASSES: 5}), *frames, print)
    assert found.run.grade in ("poor", "ruined") and found.advised_options == {"accuracy_level": 2}
    assert runs == [
        ({}, True),
        ({}, False),
        ({"accuracy_level": 2}, False),
        ({"accuracy_level": 2}, True),
    ]


def test_advice_that_the_test_frames_refute_is_not_given(tmp_path):
    model, calibration, test = with_rare_peaks(tmp_path)
    np.save(test.path, 30 * RANDOM.normal(size=(4, 1, 4, 8, 8)))
    found = assess(model, resolve_target("am62a", options={PASSES: 1}), calibration, test, print)
    assert found.run.grade == "ruined" and found.advice is None


@pytest.mark.parametrize("op", ["Sigmoid", "HardSwish", "Sqrt"])
def test_no_advice_meets_a_fault(tmp_path, op):
    net = Net()
    x = net.op(
        "Relu",
        net.op("Conv", net.input(1, 4, 8, 8), net.constant(200 * RANDOM.normal(size=(4, 4, 1, 1)))),
    )
    net.op(op, x)
    np.save(tmp_path / "x.npy", RANDOM.uniform(-0.005, 0.005, (8, 1, 4, 8, 8)))
    path, frames = net.save(tmp_path / "m.onnx"), FrameSource(tmp_path / "x.npy")
    advised = assess(
        path, resolve_target("am62a", options={PASSES: 2}), frames, None, print
    ).advised_options
    assert advised and TYPE not in advised and findings(check(path, options=advised)) == []


@pytest.mark.parametrize(("op", "options"), [("Sigmoid", {TYPE: 4}), ("Erf", {})])
def test_the_am62a_is_simulated_with_its_own_kernels(tmp_path, op, options):
    net = Net()
    net.op(op, net.op("Mul", net.input(1, 4, 8, 8), net.constant(0.95)))
    np.save(tmp_path / "x.npy", RANDOM.uniform(-3, 3, (8, 1, 4, 8, 8)))
    path, frames = net.save(tmp_path / "m.onnx"), FrameSource(tmp_path / "x.npy")
    small, large = (
        assess(
            path,
            resolve_target(soc, options={**options, PASSES: 1}),
            frames,
            None,
            print,
            advises=False,
        )
        .run.outputs[0]
        .noise.decibels
        for soc in ("am62a", "am68a")
    )
    assert small < 10 and large > 30


def test_a_large_model_gets_fewer_passes_and_its_script_the_same(cli, tmp_path):
    net = Net()
    net.conv(net.input(1, 64, 160, 160), 64, 64)
    np.save(tmp_path / "x.npy", RANDOM.standard_normal((4, 1, 64, 160, 160), np.float32))
    words = (net.save(tmp_path / "m.onnx"), "--soc", "am62a", "--inputs", "x.npy")
    passes = json.loads(cli("accuracy", *words, "--format", "json")[1])["options"][PASSES]
    assert passes < 50 and cli("script", *words, "-o", "out")[0] == 0
    assert f"{PASSES!r}: {passes}," in (tmp_path / "out" / "compile.py").read_text()


def test_each_subgraph_is_calibrated_on_its_own_inputs(tmp_path):
    net = Net()
    x = net.input(1, 4, 8, 8)
    for channels, filters in ((4, 5), (5, 6), (6, 7)):
        x = net.op("Softsign", net.conv(x, channels, filters))
    np.save(tmp_path / "x.npy", RANDOM.normal(size=(4, 1, 4, 8, 8)))
    target = resolve_target("am62a", options={PASSES: 2})
    found = assess(
        net.save(tmp_path / "m.onnx"), target, FrameSource(tmp_path / "x.npy"), None, print
    )
    assert len(found.run.quantised) == 3 and found.run.outputs[0].noise.decibels > 25


def test_a_staged_run_holds_only_what_later_stages_need(tmp_path):
    net = Net()
    names = [x := net.op("Neg", net.input(4))]
    for _ in range(5):
        names.append(x := net.op("Add", x, names[0]))
    model = StagedModel(net.save(tmp_path / "m.onnx"), dict.fromkeys(names, 1 << 30))
    results = dict(model.run({"x": np.ones(4, np.float32)}))
    assert [results[name][0] for name in names] == [-1, -2, -3, -4, -5, -6]
    assert [len(stage.needed_later) for stage in model._stages] == [1, 2, 2, 2, 2, 0]
