"""Small quantised models, and cases as in wrong_value_cases.py for what no recorded one shows."""

import numpy as np

from sample_models.onnx_builder import Net
from wrong_value_cases import TYPE_4, Case

PREQUANTISED = {"advanced_options:prequantized_model": 1}
RECIPE = {**PREQUANTISED, "advanced_options:add_data_convert_ops": 3}


def scaling(n, scale=0.05, zero=128, dtype="uint8"):
    return n.constant(scale), n.constant(zero, dtype)


def pair(n, x, *parameters):
    given = scaling(n, *parameters)
    return n.op("DequantizeLinear", n.op("QuantizeLinear", x, *given), *given)


def weights(n, *shape, scales=0.004, **axis):
    levels = n.constant(n.random.integers(-100, 100, shape), "int8")
    return n.op("DequantizeLinear", levels, n.constant(scales), **axis)


def conv(n, x, **more):
    return n.op("Conv", x, weights(n, 4, 4, 3, 3, scales=0.002), pads=[1] * 4, **more)


def quantised(build, *parameters):
    """A model of a quantised Conv, and then what `build` adds."""
    net = Net()
    outputs = build(net, pair(net, conv(net, pair(net, net.input(1, 4, 8, 8))), *parameters))
    return net.model(*(outputs if isinstance(outputs, list) else [outputs]))


def own_dequantisers(n, x):
    given = scaling(n)
    levels = n.op("QuantizeLinear", x, *given)
    return pair(n, n.op("Add", *(n.op("DequantizeLinear", levels, *given) for _ in range(2))))


def second_use_on_cpu(n, x):
    x = pair(n, conv(n, pair(n, x)))
    return [pair(n, conv(n, x)), n.op("Hardmax", x)]


def wider_pair(n, x):
    return pair(n, pair(n, conv(n, pair(n, x)), 0.01), 0.1)


def uneven_scales(count):
    return np.linspace(0.001, 0.004, count)


class PairCase(Case):
    def model(self):
        return quantised(lambda n, x: self.build(n, conv(n, x)))


SEEN = "..NENN"
CASES = [
    PairCase("quantized.many-readers", SEEN, own_dequantisers, options=RECIPE),
    PairCase("quantized.many-readers", SEEN, second_use_on_cpu, options=RECIPE),
    PairCase("quantized.range-ignored", SEEN, wider_pair, options=RECIPE),
    PairCase("quantized.no-data-convert", "..NwNN", pair, options=PREQUANTISED),
    Case(
        "quantized.table-kernel",
        "...wNN",
        lambda n, x: n.op("HardSwish", x),
        opset=14,
        options=TYPE_4,
        soc="am62a",
    ),
]
