"""What the simulation shows, and does not advise, because TIDL's kernels were seen to do it."""

import numpy as np
import pytest

from sample_models.onnx_builder import Net
from tidlcheck.commands.accuracy.assessing import assess
from tidlcheck.model.frames.sets import FrameSource
from tidlcheck.targets.target import resolve_target

SCALE_TYPE = "advanced_options:quantization_scale_type"


@pytest.fixture
def assessed(tmp_path):
    def run(net, shape, soc="am62a", low=-1.0, high=1.0):
        frames = np.random.default_rng(0).uniform(low, high, (8, *shape)).astype("float32")
        np.save(tmp_path / "x.npy", frames)
        source = FrameSource(tmp_path / "x.npy")
        target = resolve_target(soc, options={"advanced_options:calibration_iterations": 2})
        return assess(net.save(tmp_path / "m.onnx"), target, source, None, print)

    return run


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(("classes", "is_shrunk"), [(10, True), (16, False)])
def test_spare_lanes_shrink_the_scores_of_small_logits(assessed, opset, classes, is_shrunk):
    net = Net(opset)
    weights = net.constant(np.eye(classes) * 0.17)
    net.op("Softmax", net.op("Gemm", net.input(1, classes), weights, net.constant([0] * classes)))
    (output,) = assessed(net, (1, classes)).run.outputs
    # 12 dB was recorded for ten classes.
    assert 9 < output.noise.decibels < 15 if is_shrunk else output.noise.decibels > 30


def test_a_large_divisor_is_inverted_to_nothing(assessed):
    net = Net()
    x = net.input(1, 4, 8, 8)
    net.op("Div", net.op("Tanh", x), x)
    assert assessed(net, (1, 4, 8, 8), low=5, high=20).run.outputs[0].noise.decibels < 5


@pytest.mark.parametrize(("soc", "is_advised"), [("am68a", True), ("am62a", False)])
def test_scale_type_4_is_not_advised_with_an_abs_on_the_am62a(assessed, soc, is_advised):
    net = Net()
    net.op("Abs", net.op("Conv", net.input(1, 4, 8, 8), net.weight(4, 4, 1, 1)))
    advice = assessed(net, (1, 4, 8, 8), soc, -0.005, 0.005).advice
    assert (advice.compile.options.get(SCALE_TYPE) == 4) == is_advised
