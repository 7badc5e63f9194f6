"""Remedies in Keras's terms. A line uses `keras`, `layers` and `tf`, and suits Keras 2 and 3."""

from collections.abc import Callable, Iterator

from tidlcheck.findings.finding import Edit
from tidlcheck.tidl.nodes import kernel
from tidlcheck.tidl.nodes.operands import Undetermined
from tidlcheck.tidl.nodes.views import NodeView

_Speller = Callable[[NodeView], Iterator[Edit]]
_SPELLERS: dict[tuple[str, str], _Speller] = {}
_MISSING = "op.unsupported"
_POOLS = {"MAX_POOL_2D": "MaxPooling2D", "AVERAGE_POOL_2D": "AveragePooling2D"}


def edit_for(node: NodeView, rule: str) -> Edit | None:
    speller = _SPELLERS.get((node.node.op, rule))
    if speller is None or "torch." in node.node.label:  # PyTorch's converter names nodes by class
        return None
    try:
        return next(speller(node), None)
    except Undetermined:
        return None


def _spells(ops: str, rules: str) -> Callable[[_Speller], None]:
    def register(speller: _Speller) -> None:
        _SPELLERS.update({(op, rule): speller for op in ops.split() for rule in rules.split()})

    return register


def _edit(old: str, new: str, *first: str, equal: bool = True) -> Edit:
    return Edit(new, old, equal, first, framework="Keras")


def _channels(node: NodeView) -> int:
    return (node.outputs[0].shape or (1,))[-1]


def _square(node: NodeView) -> tuple[int, int, str]:
    """The side, the stride and the padding of a square window."""
    sides, strides = kernel.kernel_sides(node), kernel.stride_pair(node)
    if len(set(sides)) > 1 or len(set(strides)) > 1:
        raise Undetermined
    return sides[0], strides[0], str(node.attribute("padding")).lower()


def _window(layer: str, node: NodeView, *first: object) -> str:
    side, stride, padding = _square(node)
    sizes = ", ".join(map(str, (*first, side)))
    return f'layers.{layer}({sizes}, strides={stride}, padding="{padding}")(x)'


def _fixed_depthwise(side: int, weight: str, more: str) -> str:
    weights = f"depthwise_initializer={weight}, use_bias=False, trainable=False"
    return f"layers.DepthwiseConv2D({side}, {more}, {weights})(x)"


@_spells("HARD_SWISH", _MISSING)
def _hard_swish(node: NodeView) -> Iterator[Edit]:
    # With exactly 1/6 the converter finds the formula, and writes HARD_SWISH again.
    gate = "gate = layers.ReLU(6.0)(layers.Rescaling(1.0, 3.0)(x))"
    product = "layers.Multiply()([x, layers.Rescaling(0.1666666)(gate)])"
    yield _edit("x * tf.nn.relu6(x + 3) * (1 / 6)", product, gate)


@_spells("RELU6", _MISSING)
def _relu6(node: NodeView) -> Iterator[Edit]:
    if len(node.x.listed_shape) == 4:
        yield _edit("layers.ReLU(6.0)(x)", _fixed_depthwise(1, '"ones"', "activation=tf.nn.relu6"))


@_spells("GELU", _MISSING)
def _gelu(node: NodeView) -> Iterator[Edit]:
    yield _edit('layers.Activation("gelu")(x)', 'layers.Activation("swish")(x)', equal=False)


@_spells("PRELU ELU", "values.activation-parameter")
def _leaky(node: NodeView) -> Iterator[Edit]:
    old = "layers.PReLU(shared_axes=[1, 2])(x)" if node.node.op == "PRELU" else "layers.ELU()(x)"
    yield _edit(old, "layers.LeakyReLU(0.25)(x)", equal=False)


@_spells("SUB", "values.sub-as-add compile.constant-operand")
def _subtraction(node: NodeView) -> Iterator[Edit]:
    if not node.constants:
        yield _edit("layers.Subtract()([x, y])", "layers.Add()([x, layers.Rescaling(-1.0)(y)])")
    elif node.input(0).kind == "constant":
        yield _edit("c - x", "layers.Rescaling(-1.0, c)(x)")
    elif any(reader.op == "MUL" for reader in node.graph.readers(node.node)):
        old = "layers.Normalization(mean=mean, variance=variance)(x)"
        yield _edit(old, "layers.Rescaling(scale, -mean * scale)(x)", "scale = variance**-0.5")
    else:
        yield _edit("x - c", "layers.Rescaling(1.0, -c)(x)")


@_spells("SPLIT", _MISSING)
def _split(node: NodeView) -> Iterator[Edit]:
    size, whole = _channels(node), node.x.listed_shape
    if len(whole) == 4 and size < whole[-1]:
        old = f"layers.Lambda(lambda t: tf.split(t, {len(node.outputs)}, axis=-1)[i])(x)"
        yield _edit(old, f"layers.Lambda(lambda t: t[:, :, :, {size} * i : {size} * (i + 1)])(x)")


@_spells("TRANSPOSE_CONV", "values.deconv-bias values.deconv-size deconv.kernel-stride")
def _sub_pixels(node: NodeView) -> Iterator[Edit]:
    side, stride, padding = _square(node)
    if padding == "same" or side == stride:
        filters, reach = _channels(node) * stride**2, 1 if side == stride else 3
        first = f'x = layers.Conv2D({filters}, {reach}, padding="same")(x)'
        shuffle = f"layers.Lambda(lambda t: tf.nn.depth_to_space(t, {stride}))(x)"
        yield _edit(_window("Conv2DTranspose", node, _channels(node)), shuffle, first, equal=False)


@_spells("CONV_2D", "values.patch-conv")
def _patches(node: NodeView) -> Iterator[Edit]:
    first = f"x = layers.Lambda(lambda t: tf.nn.space_to_depth(t, {_square(node)[1]}))(x)"
    new = f"layers.Conv2D({_channels(node)}, 1)(x)"
    yield _edit(_window("Conv2D", node, _channels(node)), new, first, equal=False)


@_spells("CONV_2D", "values.same-padding")
def _odd_kernel(node: NodeView) -> Iterator[Edit]:
    side, stride, _ = _square(node)
    new = f'layers.Conv2D({_channels(node)}, {side + 1}, strides={stride}, padding="same")(x)'
    yield _edit(_window("Conv2D", node, _channels(node)), new, equal=False)


@_spells("FULLY_CONNECTED", "values.dense-input")
def _dense_on_pixels(node: NodeView) -> Iterator[Edit]:
    if len(node.outputs[0].shape or ()) == 4:
        filters = _channels(node)
        yield _edit(f"layers.Dense({filters})(x)", f"layers.Conv2D({filters}, 1)(x)", equal=False)


@_spells("PAD", "values.pad-into-pool values.pad-shifted")
def _pad_kept_apart(node: NodeView) -> Iterator[Edit]:
    amounts = node.input(1).integers()
    if len(amounts) == 8 and not any((*amounts[:2], *amounts[6:])):
        top, bottom, left, right = amounts[2:6]
        old, wider = (
            f"layers.ZeroPadding2D({((t, bottom), (left, right))})(x)" for t in (top, top + 1)
        )
        yield _edit(old, "layers.Cropping2D(((1, 0), (0, 0)))(x)", f"x = {wider}")


@_spells("MAX_POOL_2D AVERAGE_POOL_2D", "pool.kernel-stride values.average-pool-border")
def _pools(node: NodeView) -> Iterator[Edit]:
    side, stride, padding = _square(node)
    layer = _POOLS[node.node.op]
    old = _window(layer, node)
    if side == stride > 2 and side.bit_count() == 1 and padding == "valid":
        steps = [f"layers.{layer}(2)(x)"] * (side.bit_length() - 1)
    elif node.node.op == "MAX_POOL_2D" and stride == 1 and side % 2 and side < 14:
        steps = [f'layers.{layer}(3, strides=1, padding="{padding}")(x)'] * (side // 2)
    elif node.node.op == "MAX_POOL_2D" and (side, stride, padding) == (2, 1, "same"):
        yield _edit(old, f'layers.{layer}(3, strides=1, padding="same")(x)', equal=False)
        return
    elif node.node.op == "AVERAGE_POOL_2D" and side in (3, 5, 7) and stride <= 2:
        weight = f"keras.initializers.Constant(1 / {side**2})"
        new = _fixed_depthwise(side, weight, f'strides={stride}, padding="{padding}"')
        yield _edit(old, new, equal=padding == "valid")
        return
    else:
        return
    if steps:
        yield _edit(old, steps[0], *(f"x = {step}" for step in steps[1:]))


@_spells("RESIZE_BILINEAR", "resize.align-corners resize.linear-asymmetric")
def _half_pixels(node: NodeView) -> Iterator[Edit]:
    before, after = node.x.listed_shape[1:3], (node.outputs[0].shape or ())[1:3]
    if len(after) == 2 and after == tuple(side * (after[0] // before[0]) for side in before):
        corners = ", align_corners=True" * bool(node.attribute("align_corners"))
        old = f"layers.Lambda(lambda t: tf.compat.v1.image.resize_bilinear(t, {after}{corners}))(x)"
        new = f'layers.UpSampling2D({after[0] // before[0]}, interpolation="bilinear")(x)'
        yield _edit(old, new, equal=False)


@_spells("TILE", _MISSING)
def _upsampling(node: NodeView) -> Iterator[Edit]:
    if "up_sampling2d" in node.node.label and len(repeats := node.input(1).integers()) == 5:
        size = f"({max(repeats)} * t.shape[1], {max(repeats)} * t.shape[2])"
        new = f'layers.Lambda(lambda t: tf.image.resize(t, {size}, "nearest"))(x)'
        yield _edit(f"layers.UpSampling2D({max(repeats)})(x)", new)
