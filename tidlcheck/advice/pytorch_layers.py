"""What to write in PyTorch in place of a layer that TIDL refuses or gets wrong.

Each function drafts the nodes that its code exports to, so it is offered only where the target
takes them. In the code, x is the layer's input.
"""

from collections.abc import Callable, Collection
from math import prod
from typing import Any

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.pools import pool
from tidlcheck.advice.rewrites.site import (
    NOTHING,
    NotApplicable,
    Replacement,
    Rewrite,
    Site,
    require,
)
from tidlcheck.advice.rewrites.window import Window, windows
from tidlcheck.findings.finding import Edit
from tidlcheck.tidl.nodes.operands import Undetermined
from tidlcheck.tidl.nodes.views import NodeView

_Form = Callable[[Site], Edit]
_FORMS: list[tuple[Collection[str], Collection[str], _Form]] = []
_MOST_CHAINED = 8
_MODES = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}
_ACTIVATIONS = {
    **{op: f"nn.{op}()" for op in ("Mish", "Softplus", "Softsign")},
    **{op: f"nn.{op.upper()}()" for op in ("Elu", "Celu", "Selu", "Gelu")},
    "HardSwish": "nn.Hardswish()",
}


def edit_for(node: NodeView, rule: str) -> Edit | None:
    """The first edit that fits the node. Exact edits are tried first."""
    for operators, rules, form in _FORMS:
        if node.node.valid and node.node.op in operators and rule in rules:
            author = Rewrite(form.__name__, "", (), (), False, 0, lambda site: site.x)
            draft = Replacement(node.node, author, lambda *_: [], reads_weights=False)
            try:
                return form(Site(node, draft, node.graph, (author,)))
            except (NotApplicable, Undetermined):
                continue
    return None


def _form(operators: str, rules: str) -> Callable[[_Form], None]:
    return lambda form: _FORMS.append((operators.split(), rules.split(), form))


def _square(site: Site, kernel: tuple[int, ...]) -> Window:
    """A window that PyTorch can write with one number for each argument."""
    require(site.x.rank == 4 and len(kernel) == 2 and not site.attribute("ceil_mode"))
    height, width = windows(site, kernel)
    require((height.kernel, height.stride) == (width.kernel, width.stride))
    require(height.dilation == width.dilation == 1 and len(set(site.attribute("pads", (0,)))) == 1)
    return height


def _pool_as_written(site: Site, window: Window) -> str:
    kind = "Max" if site.op == "MaxPool" else "Avg"
    return f"nn.{kind}Pool2d({window.kernel}, {window.stride}, {window.begin})"


@_form("ReduceMean GlobalAveragePool", "reduce.multi-axis pool.global-plane fault.layernorm-part")
def _pool_the_whole_map(site: Site) -> Edit:
    x = site.x
    most = site.view.target.limits["GLOBAL_POOL_PLANE"]
    axes = site.integers(1, "axes") if site.op == "ReduceMean" else [2, 3]
    require(x.rank == 4 and sorted(axis % 4 for axis in axes) == [2, 3])
    is_large = prod(x.shape[2:]) > most
    equal = True
    halving = "y = x", f"while y.shape[2] * y.shape[3] > {most}: y = F.avg_pool2d(y, 2)"
    first, name = (halving, "y") if is_large else ((), "x")
    while prod(x.shape[2:]) > most:
        require(min(x.shape[2:]) > 1)
        equal &= not (x.shape[2] % 2 or x.shape[3] % 2)  # an odd row would be left out
        x = pool(site, "AveragePool", x, 2, 2)
    pooled = (*x.shape[:2], 1, 1)
    # The current exporter writes an adaptive pool as the very ReduceMean that is refused.
    if site.view.graph.exporter == "dynamo":
        site.emit("AveragePool", x, shape=pooled, kernel_shape=x.shape[2:], strides=x.shape[2:])
        code = f"F.avg_pool2d({name}, {name}.shape[2:])"
    else:
        site.emit("GlobalAveragePool", x, shape=pooled)
        code = f"F.adaptive_avg_pool2d({name}, 1)"
    if len(site.shape) == 2:
        return Edit(f"{code}.flatten(1)", "x.mean((2, 3))", equal, first)
    is_adaptive = site.op != "ReduceMean" or axes == [-1, -2]  # as the exporter orders them
    old = "nn.AdaptiveAvgPool2d(1)" if is_adaptive else "x.mean((2, 3), keepdim=True)"
    return Edit(code, old, equal, first)


@_form("MaxPool", "pool.kernel-stride")
def _chain_max_pools(site: Site) -> Edit:
    window = _square(site, site.attribute("kernel_shape"))
    x = site.x
    count = window.kernel // 2
    require(window.kernel % 2 and window.begin == count and 1 < count <= _MOST_CHAINED)
    strides = [*[1] * (count - 1), window.stride]
    for stride in strides:
        x = pool(site, "MaxPool", x, 3, stride, (1, 1, 1, 1))
    pools = ", ".join(f"nn.MaxPool2d(3, {stride}, 1)" for stride in strides)
    if count > 2 and window.stride == 1:
        pools = f"*[nn.MaxPool2d(3, 1, 1)] * {count}"
    return Edit(f"nn.Sequential({pools})", _pool_as_written(site, window))


@_form("MaxPool AveragePool", "pool.kernel-stride")
def _halve_repeatedly(site: Site) -> Edit:
    window = _square(site, site.attribute("kernel_shape"))
    x = site.x
    count = window.kernel.bit_length() - 1
    require(window.kernel == window.stride == 1 << count and count > 1 and not window.begin)
    for _ in range(count):
        x = pool(site, site.op, x, 2, 2)
    old = _pool_as_written(site, window)
    return Edit(f"nn.Sequential(*[{old.partition('(')[0]}(2)] * {count})", old)


@_form("AveragePool", "pool.kernel-stride values.average-pool-border")
def _average_by_conv(site: Site) -> Edit:
    window = _square(site, site.attribute("kernel_shape"))
    channels = site.x.shape[1]
    side = window.kernel
    _emit_conv(site, (channels, 1, side, side), window.stride, window.begin, channels)
    weight = f"x.new_ones(c, 1, {side}, {side}) / {side * side}"
    code = f"F.conv2d(x, {weight}, None, {window.stride}, {window.begin}, groups=c)"
    equal = not window.begin or bool(site.attribute("count_include_pad"))
    return Edit(code, _pool_as_written(site, window), equal, ("c = int(x.shape[1])",))


def _emit_conv(site: Site, weight: tuple[int, ...], stride: int, pad: int, group: int) -> None:
    sides = ((side + 2 * pad - weight[2]) // stride + 1 for side in site.x.shape[2:])
    require(tuple(sides) == site.shape[2:])
    window: dict[str, Any] = {"kernel_shape": weight[2:], "strides": [stride] * 2}
    bias = site.zeros(weight[:1]) if site.op == "Conv" else NOTHING  # nn.Conv2d has one by default
    kernel = site.zeros(weight)
    site.emit("Conv", site.x, kernel, bias, shape=site.shape, pads=[pad] * 4, group=group, **window)


@_form("Conv", "conv.depthwise-kernel conv.kernel-stride")
def _smaller_kernel(site: Site) -> Edit:
    weight = site.input(1).shape
    window = _square(site, weight[2:])
    group = site.attribute("group", 1)

    def written(side: int, pad: int) -> str:
        return f"nn.Conv2d(c_in, c_out, {side}, {window.stride}, {pad}, groups=groups)"

    def with_kernel(side: int, pad: int) -> Callable[[], str]:
        def draft() -> str:
            _emit_conv(site, (*weight[:2], side, side), window.stride, pad, group)
            return written(side, pad)

        return draft

    sides = range(min(window.kernel, 2 * _MOST_CHAINED) - 1 | 1, max(window.stride, 2), -2)
    kernels = [*(with_kernel(side, side // 2) for side in sides), with_kernel(window.stride, 0)]
    return Edit(site.first_of(*kernels), written(window.kernel, window.begin), equal=False)


@_form("Softmax", "softmax.axis")
def _flatten_for_softmax(site: Site) -> Edit:
    require(site.opset >= 13 and site.x.rank > 3 and site.axis(-1) == 1)
    flat = ops.reshape(site, site.x, (*site.x.shape[:2], prod(site.x.shape[2:])))
    ops.reshape(site, site.emit("Softmax", flat, axis=1), site.shape)
    return Edit("x.flatten(2).softmax(1).view_as(x)", "x.softmax(1)")


@_form("Sub", "values.constant-first")
def _add_the_negative(site: Site) -> Edit:
    site.emit("Add", site.emit("Mul", site.input(1), site.constant(-1)), site.x)
    return Edit("x * -1 + c", "c - x")


@_form("Clip", "values.clip-unbounded")
def _relu_for_clamp(site: Site) -> Edit:
    require(site.has(1) and not site.has(2) and site.scalar(1) == 0)
    site.emit("Relu", site.x)
    return Edit("F.relu(x)", "x.clamp(min=0)")


@_form("Resize", "resize.align-corners resize.mode fault.resize-sizes")
def _plain_interpolation(site: Site) -> Edit:
    require(site.x.rank == len(site.shape) == 4)
    factor = site.shape[2] // site.x.shape[2]
    require(site.shape == (*site.x.shape[:2], *(factor * side for side in site.x.shape[2:])))
    was = site.attribute("mode", "nearest")
    aligned = site.attribute("coordinate_transformation_mode") == "align_corners"
    mode = "nearest" if was == "nearest" else "linear"
    coordinates = "asymmetric" if mode == "nearest" else "half_pixel"
    modes: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": coordinates}
    scales = site.constant([1, 1, factor, factor])
    site.emit("Resize", site.x, NOTHING, scales, shape=site.shape, nearest_mode="floor", **modes)

    def written(size: str, mode: str, more: str = "") -> str:
        return f'F.interpolate(x, {size}, mode="{_MODES[mode]}"{more})'

    require(was in _MODES)
    by_factor = f"scale_factor={factor}"
    old = written(
        "size" if site.has(3) else by_factor, was, ", align_corners=True" if aligned else ""
    )
    return Edit(written(by_factor, mode), old, equal=was == mode and not aligned)


@_form(" ".join(_ACTIVATIONS), "op.unsupported fault.function-expanded")
def _plain_activation(site: Site) -> Edit:
    site.emit("Relu", site.x)
    return Edit("nn.ReLU()", _ACTIVATIONS[site.op], equal=False)


@_form("Erf", "values.erf-series")
def _gelu_in_order(site: Site) -> Edit:
    scaling = site.producer(site.x.name, "Div", "Mul")
    require([reader.op for reader in site.view.graph.readers(site.view.node)] == ["Add"])
    ops.gelu(site, site.value(scaling.inputs[0]))
    return Edit("x * (1 + torch.erf(x / 2**0.5)) * 0.5", "F.gelu(x)")


@_form("Sigmoid", "values.split-gate")
def _gate_by_slices(site: Site) -> Edit:
    split = site.producer(site.x.name, "Split")
    require(split.outputs[1:] == (site.x.name,))
    axis = split.attributes.get("axis", 0) % site.x.rank
    half = site.x.shape[axis]
    ops.slice(site, site.value(split.inputs[0]), axis, 0, half)
    first, second = (f"x[{':, ' * axis}{part}]" for part in (f":{half}", f"{half}:"))
    return Edit(f"{first} * {second}.sigmoid()", f"F.glu(x, {axis})")


@_form("Conv", "values.patch-conv-bias")
def _patches_with_bias(site: Site) -> Edit:
    side = site.input(1).shape[-1]
    layer = f"nn.Conv2d(c_in, c_out, {side}, {side}"
    return Edit(f"{layer})", f"{layer}, bias=False)", equal=False)


@_form(
    "Relu", "values.patch-conv-relu values.relu-after-silu values.layernorm-fold values.dense-relu"
)
def _maximum_for_relu(site: Site) -> Edit:
    ops.scalar(site, "Max", site.x, 0)
    return Edit("torch.maximum(x, torch.zeros(1))", "F.relu(x)")


@_form("ReduceMean ReduceSum", "compile.column-as-row")
def _reduce_as_row(site: Site) -> Edit:
    ops.reduce(site, site.op, ops.as_row(site, site.x), -1)
    name = site.op.removeprefix("Reduce").lower()
    axis = site.x.shape.index(max(site.x.shape))
    old = f"x.{name}({axis}, keepdim=True)"
    require(len(site.shape) == site.x.rank)
    return Edit(f"x.reshape(1, 1, 1, -1).{name}(-1, keepdim=True).reshape({list(site.shape)})", old)
