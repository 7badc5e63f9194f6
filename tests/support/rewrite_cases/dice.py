"""Random choices for a case, and the list of cases."""

import numpy as np

from sample_models.onnx_builder import Net

CASES = {}


class Dice:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.net = Net(seed=seed)
        self.tidl, self.ort_opt = "11.2", "basic"
        self.options = {}

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def sizes(self, count, low=2, high=5):
        return [self.between(low, high) for _ in range(count)]

    def x(self, *shape, opset=None):
        """Something that computes comes first, or TIDL would make no subgraph of mere Reshapes."""
        self.net.opset = opset or self.net.opset
        self.shape = shape
        return self.net.op("LeakyRelu", self.net.input(*shape), alpha=0.5)

    def image(self, low=9, high=20, channels=4, opset=None):
        return self.x(self.between(1, 2), channels, *self.sizes(2, low, high), opset=opset)

    def noise(self, *shape):
        return self.net.constant(self.random.normal(size=shape))

    def conv(self, x, kernel, strides=(1, 1), groups=1, **attributes):
        filters = 4 if groups == 4 else 6
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [self.between(0, side // 2) for side in kernel * 2])
        bias = [self.noise(filters)] * self.between(0, 1)
        self.net.op(
            "Conv",
            x,
            self.noise(filters, 4 // groups, *kernel),
            *bias,
            strides=strides,
            group=groups,
            **attributes,
        )


def case(function):
    CASES[function.__name__.replace("_", "-")] = function
