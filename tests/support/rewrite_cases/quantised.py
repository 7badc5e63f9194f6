"""Cases for the rewrites of a quantised model's constants."""

import numpy as np

from pair_cases import RECIPE, pair, uneven_scales, weights
from rewrite_cases.dice import case


def _paired(d, *shape):
    d.options = RECIPE
    d.shape = shape
    return pair(d.net, d.net.input(*shape))


@case
def dequantise_weights(d):
    rows, depth, columns = d.between(2, 5), d.between(2, 5), d.between(2, 5)
    matrix = weights(d.net, depth, columns, scales=uneven_scales(columns), axis=d.pick(1, -1))
    pair(d.net, d.net.op("MatMul", _paired(d, 1, rows, depth), matrix))


@case
def prelu_to_leaky_relu(d):
    slope = d.net.constant(np.full(d.pick((1,), (4, 1, 1)), 0.25))
    d.ort_opt = "disable"
    pair(d.net, d.net.op("PRelu", _paired(d, 1, 4, *d.sizes(2)), slope))
