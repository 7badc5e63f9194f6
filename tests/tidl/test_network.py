"""The two lowerings give the same layers, and the passes merge what TIDL's import does."""

import numpy as np
import pytest

from helpers import check, findings
from sample_models.onnx_builder import Net
from sample_models.tflite_builder import Lite
from tidlcheck.model.loading import load
from tidlcheck.targets.target import resolve_target
from tidlcheck.tidl.network.passes.affine import scales_and_shifts
from tidlcheck.tidl.partition.engine import partition


@pytest.fixture
def network_of(tmp_path):
    def imported(builder, **options):
        target = resolve_target("am62a", "11.2", options, "disable")
        builder.save(tmp_path / "model")
        (network,) = partition(load(tmp_path / "model", target), target).offload.networks
        return network

    return imported


def lite_conv(lite, x, **options):
    operands = [x, lite.constant(np.ones((6, 3, 3, 4))), lite.constant(np.zeros(6))]
    return lite.op(
        "CONV_2D", operands, (1, 8, 12, 6), "Conv2DOptions", StrideH=1, StrideW=1, **options
    )


def test_a_convolution_is_the_same_layer_in_both_formats(network_of):
    net, lite = Net(), Lite()
    net.op("Relu", net.op("Conv", net.input(1, 4, 8, 12), net.weight(6, 4, 3, 3), pads=[1] * 4))
    lite_conv(lite, lite.input(1, 8, 12, 4), FusedActivationFunction=1)
    for network in map(network_of, (net, lite)):
        (layer,) = network.layers
        assert (layer.kind, layer.weight_shape, layer.groups) == ("convolution", (6, 4, 3, 3), 1)
        assert layer.window[:4] == ((3, 3), (1, 1), (1, 1), ((1, 1), (1, 1)))
        assert layer.activation == (0, float("inf"), False)
        assert network.tensors[layer.outputs[0]].shape == (1, 6, 8, 12)


def test_a_tflite_mul_and_add_scale_and_shift_each_channel(network_of):
    lite, shape = Lite(), (1, 8, 12, 4)
    x = lite.op("MUL", [lite.input(*shape), lite.constant([1, 2, 3, 4])], shape, "MulOptions")
    lite_conv(lite, lite.op("ADD", [x, lite.constant([5])], shape, "AddOptions"))
    (layer,) = network_of(lite).layers
    assert scales_and_shifts(layer.before) == [(1, 5), (2, 5), (3, 5), (4, 5)]


def test_a_fused_activation_ends_a_run_of_steps(network_of):
    lite, shape = Lite(), (1, 8, 12, 4)
    operands = [lite.input(*shape), lite.constant([3])]
    x = lite.op("ADD", operands, shape, "AddOptions", FusedActivationFunction=3)
    lite.op("MUL", [x, lite.constant([0.5])], shape, "MulOptions")
    first, second = network_of(lite).layers
    assert (first.activation, second.activation) == ((0, 6, True), None)


def test_silu_is_one_layer_in_both_formats(network_of):
    net, lite, shape = Net(), Lite(), (1, 8, 12, 4)
    x, y = net.input(*shape), lite.input(*shape)
    net.op("Mul", x, net.op("Sigmoid", x))
    lite.op("MUL", [y, lite.op("LOGISTIC", [y], shape)], shape, "MulOptions")
    for network in map(network_of, (net, lite)):
        assert [(layer.function, len(layer.nodes)) for layer in network.layers] == [("Silu", 2)]


def test_a_q_dq_pair_leaves_its_scale_on_the_tensor(network_of):
    net = Net()
    scaling = net.constant(0.25), net.constant(3, "uint8")
    x = net.op("QuantizeLinear", net.conv(net.input(1, 4, 8, 8), 4, 4), *scaling)
    net.conv(net.op("DequantizeLinear", x, *scaling), 4, 4)
    network = network_of(net, **{"advanced_options:prequantized_model": 1})
    first, second = network.layers
    assert network.given == {second.data: (-0.75, 63, 0.25, 3)}
    assert (second.data, first.activation) == (first.outputs[0], (-0.75, 63, True))


def test_only_the_last_of_two_pads_folds(network_of):
    net = Net()
    sides = net.constant([0, 0, 1, 1] * 2, "int64")
    first = net.op("Pad", net.input(1, 4, 8, 8), sides)
    net.op("Conv", net.op("Pad", first, sides), net.weight(4, 4, 3, 3))
    assert [(x.function, bool(x.pad)) for x in network_of(net).layers] == [
        ("Pad", False),
        ("Conv", True),
    ]
    assert findings(check(net, ort_opt="disable"), "pad.standalone")[0]["nodes"] == [first]


def test_a_split_resize_of_a_constant_is_reported(cli, tmp_path):
    net = Net()
    net.op("Resize", net.weight(1, 2, 4, 7), "", net.constant([1, 1, 8, 8]), mode="nearest")
    net.save(tmp_path / "m.onnx")
    assert "8x as 4x, then 2x" in cli("m.onnx", "--soc", "am62a", "--ort-opt", "disable")[1]
