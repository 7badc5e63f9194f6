"""Builds TFLite models of random sizes and weights, and works out their shapes."""

import numpy as np
import tflite

from sample_models.tflite_builder import Lite

CONVERTED = {"advanced_options:add_data_convert_ops": 3}
_OPTIONS = {"ADD": "AddOptions", "SUB": "SubOptions", "MUL": "MulOptions", "DIV": "DivOptions"}


def _fused(activation):
    return {"FusedActivationFunction": getattr(tflite.ActivationFunctionType, activation)}


def _window(stride, padding):
    height, width = np.broadcast_to(stride, 2).tolist()
    return {"StrideH": height, "StrideW": width, "Padding": getattr(tflite.Padding, padding)}


class LiteDice(Lite):
    def __init__(self, seed=0):
        super().__init__()
        self.random = np.random.default_rng(seed)
        self.outputs = []

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def noise(self, *shape):
        return self.constant(self.random.normal(size=shape))

    def integers(self, *values):
        return self.constant(np.squeeze(values, 0) if np.ndim(values) > 2 else values, "int32")

    def image(self, height=0, width=0, channels=0):
        """Something that computes comes first, or TIDL would make no subgraph of mere RESHAPEs."""
        sides = [side or self.between(6, 13) for side in (height, width)]
        x = self.input(1, *sides, channels or self.between(2, 5))
        return self.same("LEAKY_RELU", x, options="LeakyReluOptions", Alpha=0.5)

    def same(self, op, x, *more, options="", **values):
        return self.op(op, [x, *more], self.shapes[x], options, **values)

    def join(self, op, x, y, activation="NONE"):
        shape = np.broadcast_shapes(self.shapes[x], self.shapes[y])
        return self.op(op, [x, y], shape, _OPTIONS[op], **_fused(activation))

    def _windows(self, x, kernel, stride, padding, channels):
        sides = np.array(self.shapes[x][1:3]) - (np.array(kernel) - 1) * (padding == "VALID")
        return (self.shapes[x][0], *(-(-sides // stride)).tolist(), channels)

    def convolve(self, x, kernel, stride=1, padding="SAME", activation="NONE", filters=4):
        """Without `filters` it is depthwise."""
        kernel, channels = np.broadcast_to(kernel, 2).tolist(), self.shapes[x][3]
        weights = [self.noise(filters or 1, *kernel, channels), self.noise(filters or channels)]
        shape = self._windows(x, kernel, stride, padding, filters or channels)
        values = _window(stride, padding) | _fused(activation)
        if filters:
            return self.op("CONV_2D", [x, *weights], shape, "Conv2DOptions", **values)
        table = "DepthwiseConv2DOptions"
        return self.op(
            "DEPTHWISE_CONV_2D", [x, *weights], shape, table, DepthMultiplier=1, **values
        )

    def deconvolve(self, x, kernel, stride, padding):
        batch, *sides, channels = self.shapes[x]
        more = max(kernel - stride, 0) * (padding == "VALID")
        shape = (batch, *(side * stride + more for side in sides), 4)
        inputs = [self.integers(*shape), self.noise(4, kernel, kernel, channels), x, self.noise(4)]
        window = _window(stride, padding)
        return self.op("TRANSPOSE_CONV", inputs, shape, "TransposeConvOptions", version=3, **window)

    def pool(self, x, side, stride, padding, activation="NONE", op=None):
        op = op or self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
        shape = self._windows(x, (side, side), stride, padding, self.shapes[x][3])
        values = _window(stride, padding) | _fused(activation)
        return self.op(
            op, [x], shape, "Pool2DOptions", FilterHeight=side, FilterWidth=side, **values
        )

    def dense(self, x, depth=0, keeps=False):
        depth = depth or self.shapes[x][-1]
        leading = self.shapes[x][:-1] if keeps else (int(np.prod(self.shapes[x])) // depth,)
        inputs = [x, self.noise(5, depth), self.noise(5)]
        table = "FullyConnectedOptions"
        return self.op("FULLY_CONNECTED", inputs, (*leading, 5), table, KeepNumDims=keeps)

    def reshape(self, x, *shape):
        shape = np.empty(self.shapes[x], bool).reshape(shape).shape
        return self.op("RESHAPE", [x, self.integers(*shape)], shape)

    def transpose(self, x, *order):
        return self.op("TRANSPOSE", [x, self.integers(*order)], [self.shapes[x][n] for n in order])

    def mean(self, x, *axes, keeps=False, op="MEAN"):
        shape = np.zeros(self.shapes[x]).mean(axes, keepdims=keeps).shape
        return self.op(op, [x, self.integers(*axes)], shape, "ReducerOptions", KeepDims=keeps)

    def pad(self, x, rows, columns, channels=(0, 0)):
        amounts = [(0, 0), rows, columns, channels]
        shape = np.add(self.shapes[x], np.sum(amounts, 1)).tolist()
        return self.op("PAD", [x, self.integers(*amounts)], shape)

    def cut(self, x, starts, ends, steps=(1, 1, 1, 1)):
        shape = np.empty(self.shapes[x], bool)[tuple(map(slice, starts, ends, steps))].shape
        bounds = [self.integers(*each) for each in (starts, ends, steps)]
        return self.op("STRIDED_SLICE", [x, *bounds], shape, "StridedSliceOptions")

    def concat(self, parts, axis):
        shape = np.concatenate([np.empty(self.shapes[part]) for part in parts], axis).shape
        return self.op("CONCATENATION", parts, shape, "ConcatenationOptions", Axis=axis)

    def pack(self, x, axis):
        shape = np.stack([np.empty(self.shapes[x])] * 2, axis).shape
        return self.op("PACK", [x, x], shape, "PackOptions", ValuesCount=2, Axis=axis)

    def resize(self, x, op, factor, **values):
        batch, height, width, channels = self.shapes[x]
        sides = (height * factor, width * factor)
        table = "ResizeBilinearOptions" if "BILINEAR" in op else "ResizeNearestNeighborOptions"
        return self.op(op, [x, self.integers(*sides)], (batch, *sides, channels), table, **values)

    def written(self, path):
        return self.save(path, self.outputs)


def run_in_litert(path, seed=0):
    """The inputs, which are noise, and the outputs."""
    from ai_edge_litert.interpreter import Interpreter

    runtime = Interpreter(str(path))
    runtime.allocate_tensors()
    random = np.random.default_rng(seed)
    feeds = {}
    for each in runtime.get_input_details():
        spread = 2 if each["dtype"] == np.float32 else 30
        feeds[each["name"]] = random.normal(0, spread, each["shape"]).astype(each["dtype"])
        runtime.set_tensor(each["index"], feeds[each["name"]])
    runtime.invoke()
    return feeds, [runtime.get_tensor(each["index"]) for each in runtime.get_output_details()]
