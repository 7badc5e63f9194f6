"""The models that benchmarks/speed.py builds for itself."""

from pathlib import Path

from sample_models.build import classify
from sample_models.onnx_builder import Net
from tidlcheck.model.onnx.wire import point_at


def resnet50(path: Path, width: float = 1.0, *, batch_norm: bool = False) -> Path:
    """102 MB at width 1. Exporters fold the BatchNormalization nodes unless told not to."""
    net = Net()

    def layer(x: str, channels: int, filters: int, kernel: int = 1, stride: int = 1) -> str:
        x = net.conv(x, channels, filters, kernel, stride)
        statistics = (net.constant(net.random.uniform(0.5, 1, filters)) for _ in range(4))
        return net.op("BatchNormalization", x, *statistics) if batch_norm else x

    channels = base = round(64 * width)
    x = net.op("Relu", layer(net.input(1, 3, 224, 224), 3, base, 7, 2))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            inner, stride = base << stage, 2 if stage and not block else 1
            y = net.op("Relu", layer(x, channels, inner))
            y = layer(net.op("Relu", layer(y, inner, inner, 3, stride)), inner, 4 * inner)
            shortcut = x if block else layer(x, channels, 4 * inner, 1, stride)
            x, channels = net.op("Relu", net.op("Add", y, shortcut)), 4 * inner
    x = net.op("Flatten", net.op("GlobalAveragePool", x))
    classes = round(1000 * width)
    net.op("Gemm", x, net.weight(classes, channels), net.weight(classes), transB=1)
    return net.save(path, store_shapes=False)


def over_2_gb(path: Path) -> Path:
    """Nine layers of 268 MB each, in one sparse file of external data."""
    net, side = Net(), 8192
    x, size = net.input(1, side), 4 * side * side
    data = path.with_suffix(".data")
    for layer in range(9):
        weight = net.graph.initializer.add(name=f"w{layer}", dims=[side, side], data_type=1)
        point_at(weight, data.name, layer * size, size)
        x = net.op("Relu", net.op("MatMul", x, weight.name))
    with data.open("wb") as file:
        file.truncate(9 * size)
    path.write_bytes(net.model().SerializeToString())
    return path


def deep(path: Path, nodes: int) -> Path:
    """Residual blocks of six nodes. One node in 36 is refused, for one of three causes."""
    net = Net()
    x = net.input(1, 4, 16, 16)
    for block in range(nodes // 6):
        y = net.conv(net.op("Relu", net.conv(x, 4, 4)), 4, 4)
        if block % 18 == 2:
            y = net.op("MaxPool", y, kernel_shape=[5, 5], pads=[2] * 4)
        else:
            y = net.op({8: "Softsign", 14: "Hardmax"}.get(block % 18, "Sigmoid"), y)
        x = net.op("Relu", net.op("Add", x, y))
    return classify(net, x, 4).save(path)


def dense_block(path: Path, layers: int) -> Path:
    """Each layer reads all the earlier ones, and has a node that is refused."""
    net = Net()
    maps = [net.conv(net.input(1, 3, 8, 8), 3, 4)]
    for _ in range(layers):
        joined = net.op("Selu", net.op("Concat", *maps, axis=1))
        maps.append(net.conv(joined, 4 * len(maps), 4, 1))
    return net.save(path)


def regnet_x_200mf(path: Path) -> Path:
    """Its 3x3 convolutions are in groups of 8 channels. It takes bytes, as TI's models do."""
    net = Net()
    x = net.op("Cast", net.input(1, 3, 224, 224, dtype="uint8"), to=1)
    x = net.op("Mul", net.op("Add", x, net.weight(1, 3, 1, 1)), net.weight(1, 3, 1, 1))
    x, channels = net.op("Relu", net.conv(x, 3, 32, 3, 2)), 32
    for width, blocks in ((24, 1), (56, 1), (152, 4), (368, 7)):
        for block in range(blocks):
            stride = 1 if block else 2
            y = net.op("Relu", net.conv(x, channels, width, 1))
            window = {"kernel_shape": [3, 3], "strides": [stride] * 2, "pads": [1] * 4}
            y = net.op("Conv", y, net.weight(width, 8, 3, 3), group=width // 8, **window)
            y = net.conv(net.op("Relu", y), width, width, 1)
            shortcut = x if block else net.conv(x, channels, width, 1, stride)
            x, channels = net.op("Relu", net.op("Add", y, shortcut)), width
    x = net.op("Flatten", net.op("GlobalAveragePool", x))
    net.op("Gemm", x, net.weight(1000, channels), net.weight(1000), transB=1)
    return net.save(path)
