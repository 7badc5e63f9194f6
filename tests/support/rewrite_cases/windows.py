"""Cases for the rewrites of convolutions, pools and Resize."""

from rewrite_cases.dice import case


@case
def add_height(d):
    x, kernel = d.x(1, 4, d.between(12, 20)), d.between(2, 5)
    op, stride, pads = (
        d.pick("Conv", "MaxPool", "ConvTranspose", "AveragePool"),
        d.between(1, 2),
        d.sizes(2, 0, 1),
    )
    weight = [d.noise(4, 4, kernel)] * ("Conv" in op)
    d.net.op(op, x, *weight, kernel_shape=[kernel], strides=[stride], pads=pads)


@case
def drop_dead_taps(d):
    reach = d.between(13, 16)
    d.conv(d.image(5, 12), [3, 3], groups=d.pick(1, 4), dilations=[reach] * 2, pads=[reach] * 4)


@case
def pad_beforehand(d):
    reach = d.between(33, 36)
    d.conv(
        d.x(1, 4, 6, d.between(40, 44)), [3, 3], groups=4, dilations=[1, reach], pads=[1, reach] * 2
    )


@case
def grow_kernel(d):
    kernel, stride, groups = d.pick(
        ([4, 4], 1, 1),
        ([6, 6], 2, 2),
        ([3, 5], 1, 1),
        ([2, 2], 1, 4),
        ([1, 3], 2, 1),
        ([7, 1], 1, 4),
    )
    padding = d.pick(
        {}, {"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}, {"auto_pad": "VALID"}
    )
    d.conv(d.image(), kernel, [stride] * 2, groups, **padding)


@case
def stride_to_depth(d):
    kernel, stride = d.pick((11, 4), (7, 4), (9, 2), (5, 3), (3, 3))
    d.conv(d.image(12, 24), [kernel] * 2, [stride] * 2, pads=[d.between(1, kernel // 2)] * 4)


@case
def subsample_afterwards(d):
    strides, more = d.pick(
        ([2, 1], {}),
        ([1, 2], {"groups": 4}),
        ([2, 2], {"dilations": [2, 2]}),
        ([4, 4], {"groups": 4}),
        ([5, 2], {}),
    )
    d.conv(d.image(), [3, 3], strides, **more)


@case
def tile_kernel(d):
    kernel = d.pick([9, 9], [1, 15], [11, 1], [13, 13])
    if d.between(0, 1):
        d.conv(d.image(16, 24), kernel, groups=d.pick(1, 4))
    else:  # as in the last stage of a classifier
        d.conv(d.image(7, 8), kernel, groups=4, pads=[side // 2 for side in kernel * 2])


@case
def write_out_deconv(d):
    d.net.op(
        "ConvTranspose",
        d.image(),
        d.noise(4, 3, 2, 2),
        strides=[2, 2],
        **d.pick({}, {"kernel_shape": [2, 2]}),
    )


@case
def deconv_to_subpixel(d):
    (kernel, strides), groups = (
        d.pick(
            (4, [4, 4]),
            (5, [2, 2]),
            (3, [1, 1]),
            (8, [4, 4]),
            (3, [3, 3]),
            (3, [1, 2]),
            (2, [3, 3]),
        ),
        d.pick(1, 2),
    )
    padding = d.pick(
        {"pads": d.sizes(4, 0, 1), "output_padding": [d.between(0, s - 1) for s in strides]},
        {"auto_pad": "VALID"},
    )
    inputs = d.image(4, 7, opset=d.pick(10, 17)), d.noise(4, 3, kernel, kernel), d.noise(3 * groups)
    d.net.op(
        "ConvTranspose",
        *inputs,
        kernel_shape=[kernel] * 2,
        strides=strides,
        group=groups,
        **padding,
    )


@case
def shrink_global_pool(d):
    d.net.op("GlobalAveragePool", d.image(33, 70))


@case
def global_max_to_reduce(d):
    d.net.op("GlobalMaxPool", d.image(opset=d.pick(13, 18)))


@case
def halve_repeatedly(d):
    size = d.pick(4, 8)
    d.net.op(
        d.pick("MaxPool", "AveragePool"),
        d.image(17, 30),
        kernel_shape=[size] * 2,
        strides=[size] * 2,
    )


@case
def chain_max_pools(d):
    size, stride = d.pick((5, 1), (9, 1), (7, 2), (4, 2), (5, 2))
    d.net.op(
        "MaxPool",
        d.image(),
        kernel_shape=[size] * 2,
        strides=[stride] * 2,
        pads=d.sizes(4, 0, (size - 1) // 2),
    )


@case
def max_of_shifts(d):
    kernel = d.pick([2, 2], [2, 5], [4, 3], [6, 1])
    pads = [d.between(0, side - 1) for side in kernel * 2]
    d.net.op(
        "MaxPool",
        d.image(),
        kernel_shape=kernel,
        strides=[d.between(1, 4), 1],
        pads=pads,
        ceil_mode=d.between(0, 1) * (not any(pads)),
    )


@case
def average_by_products(d):
    if not d.between(0, 3):  # as PyTorch writes a LocalResponseNorm
        d.net.op("AveragePool", d.x(1, 1, 12, 10, 10), kernel_shape=[d.pick(3, 5), 1, 1])
        return
    kernel = d.pick([5, 5], [3, 2], [7, 4])
    attributes = {
        "pads": d.sizes(4, 0, 1),
        "count_include_pad": d.between(0, 1),
        "ceil_mode": d.between(0, 1),
    }
    d.net.op("AveragePool", d.image(), kernel_shape=kernel, strides=d.sizes(2, 1, 2), **attributes)


@case
def plain_resize(d):
    opset, modes = d.pick(
        (11, {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}),
        (17, {"coordinate_transformation_mode": "asymmetric"}),
    )
    x, ratio = d.image(3, 6, opset=opset), 2 if opset == 17 else d.pick(2, 4)
    sizes = d.net.integers(*d.shape[:2], *(ratio * side for side in d.shape[2:]))
    d.net.op("Resize", x, d.net.constant([]), d.net.constant([]), sizes, **modes)


@case
def resize_by_axis(d):
    x = d.image(4, 9)
    size = d.pick(
        ["", d.net.integers(*d.shape[:2], 3, d.between(10, 30))],
        [d.net.constant([1, 1, d.pick(0.5, 3, 1.5), 3])],
    )
    d.net.op(
        *("Resize", x, "", *size),
        mode=d.pick("nearest", "linear", "cubic"),
        coordinate_transformation_mode=d.pick(
            "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"
        ),
        nearest_mode=d.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
    )


@case
def pad_for_ceil_mode(d):
    d.tidl, x = "9.2", d.x(1, 4, 2 * d.between(3, 6), 2 * d.between(3, 6))
    d.net.op(d.pick("MaxPool", "AveragePool"), x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)


def _conv_3d(d, channels, depth):
    groups, stride = d.pick(1, 1, 2), d.between(1, 2)
    weight = d.net.weight(channels, channels // groups, 3, 3, 3)
    bias = [d.noise(channels)] * d.between(0, 1)
    x = d.x(1, channels, depth, *d.sizes(2, 6, 9))
    d.net.op(
        "Conv", x, weight, *bias, strides=[stride] * 3, pads=d.sizes(3, 0, 1) * 2, group=groups
    )


@case
def depth_to_channels(d):
    _conv_3d(d, 4, d.between(3, 6))


@case
def stack_planes(d):
    _conv_3d(d, 16, d.between(40, 43))


@case
def average_by_conv(d):
    kernel, stride = d.pick((2, 1), (3, 1), (5, 1), (5, 2))
    window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [kernel // 2] * 4}
    x = d.x(1, 16, *d.sizes(2, 100, 110))
    d.net.op("AveragePool", x, count_include_pad=d.between(0, 1), **window)


@case
def fold_scale(d):
    x, pads = (
        d.net.op("Mul", d.image(), d.pick(d.noise(4, 1, 1), d.net.constant(0.3))),
        d.between(0, 1),
    )
    d.conv(
        x if pads else d.net.op("Add", x, d.noise(4, 1, 1)),
        [3, 3],
        groups=d.pick(2, 4),
        pads=[pads] * 4,
    )


@case
def pad_safely(d):
    d.conv(d.image(), [3, 3], pads=d.pick([1, 1, 0, 0], [2, 0, 0, 0], [0, 1, 1, 0]))


@case
def take_in_pad(d):
    x = d.net.op("Pad", d.x(1, 4, 10, 12), d.net.integers(0, 0, 0, 0, 0, 0, 1, 1))
    d.conv(x, [3, 3], [2, 2], pads=[0] * 4)


@case
def pooled_conv_to_gemm(d):
    d.conv(d.net.op("GlobalAveragePool", d.x(1, 4, *d.sizes(2))), [1, 1])
