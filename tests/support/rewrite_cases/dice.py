"""Random choices for a case, and the list of cases."""

import numpy as np

from sample_models.onnx_builder import Net

CASES = {}
EDGES = ("one value left", "a size of 1", "a batch", "unsigned input")


class Dice:
    """With an `edge`, the case is pushed to that edge of what its rewrite may meet."""

    def __init__(self, seed, edge=None):
        self.edge = edge
        self.random = np.random.default_rng(seed)
        self.net = Net(seed=seed)
        self.tidl, self.ort_opt = "11.2", "basic"
        self.options = {}

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def sizes(self, count, low=2, high=5):
        sizes = [self.between(low, high) for _ in range(count)]
        chosen = self.between(0, count - 1) if self.edge else None
        if self.edge == "one value left":
            return [size if place == chosen else min(size, 1) for place, size in enumerate(sizes)]
        if self.edge == "a size of 1":
            sizes[chosen] = min(sizes[chosen], 1)
        return sizes

    def x(self, *shape, opset=None):
        """Something that computes comes first, or TIDL would make no subgraph of mere Reshapes."""
        self.net.opset = opset or self.net.opset
        if self.edge == "a batch" and len(shape) > 1:
            shape = (max(shape[0], 2), *shape[1:])
        self.shape = shape
        if self.edge == "unsigned input":
            return self.net.op("Sigmoid", self.net.input(*shape))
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
