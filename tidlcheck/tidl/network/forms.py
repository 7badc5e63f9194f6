"""How TIDL holds each tensor of a TFLite subgraph. That depends on what made it, not on its rank alone."""

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Graph, Node
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Network

Axes = tuple[int | None, ...]
MAP: Axes = (-1, -3, -2)
_ROWS: Axes = (None, -2, -1)
_ROW: Axes = (None, None, -1)
_COLUMN: Axes = (-1, None, None)
_KEEP_THE_FORM = ("affine", "elementwise", "table", "softmax")
_CONVERSIONS = ("Cast", "QuantizeLinear", "DequantizeLinear")


class Form(NamedTuple):
    """A tensor as channels, height and width."""

    axes: Axes  # the file's axis in each place, counted from the end
    shape: Shape  # as in the file
    maker: Node | None = None  # that gave it this form; None for an input of the subgraph

    @property
    def sizes(self) -> Shape:
        rank = len(self.shape)
        return tuple(self.shape[axis] if axis and axis >= -rank else 1 for axis in self.axes)

    @property
    def place_of_last_axis(self) -> int | None:
        return self.axes.index(-1) if -1 in self.axes else None

    def is_from(self, *operators: str) -> bool:
        return self.maker is not None and self.maker.op in operators


def is_flat(shape: Shape) -> bool:
    return sum(size > 1 for size in shape[1:]) <= 1


def forms_of(network: Network, graph: Graph) -> Mapping[str, Form]:
    forms = {}
    for name in network.inputs:
        shape = graph.tensors[name].read_shape
        forms[name] = Form(MAP if len(shape) > 3 else _ROWS if len(shape) == 3 else _ROW, shape)
    for layer in network.layers:
        if layer.pad:
            padded = layer.pad.outputs[0]
            forms[padded] = Form(MAP, graph.tensors[padded].written_shape, layer.pad.main)
        given = [forms[name] for name in layer.inputs if name in forms]
        for name in layer.outputs:
            forms[name] = _form(network, layer, given, graph.tensors[name].written_shape)
    return forms


def is_pooled_conv(network: Network, conv: Layer) -> bool:
    """Whether the import makes a dense layer of it: it is a 1x1 convolution at the end of a pool."""
    if conv.main.op != "CONV_2D" or conv.weight_shape[2:] != (1, 1):
        return False
    pool = network.sole_feeder(conv, "AveragePool", "GlobalAveragePool")
    if pool is None or not pool.results or prod(pool.results[0].written_shape[2:]) != 1:
        return False
    readers = network.followers(conv)
    return not readers or readers[0].function in ("Softmax", "Reshape", "Gemm")


def _form(network: Network, layer: Layer, given: list[Form], shape: Shape) -> Form:
    node = layer.main
    if given and (layer.kind in _KEEP_THE_FORM or layer.function in _CONVERSIONS):
        fullest = max(given, key=lambda form: (form.shape == shape, form.axes == MAP))
        return fullest._replace(shape=shape)
    if node.op == "MEAN":
        return Form(_COLUMN, shape, node)
    if node.op == "FULLY_CONNECTED" or is_pooled_conv(network, layer):
        return Form(_ROW, shape, node)
    if node.op == "SQUEEZE" and given:
        return Form(_squeezed(given[0], node.attributes.get("squeeze_dims", ())), shape, node)
    is_read_as_row = any(r.function in ("Softmax", "Gemm") for r in network.followers(layer))
    if node.op == "RESHAPE" and is_read_as_row and is_flat(shape) and prod(shape[:-1]) == 1:
        return Form(_ROW, shape, node)
    return Form(MAP if len(shape) > 2 else _ROWS, shape, node)


def _squeezed(form: Form, written: Shape) -> Axes:
    """The places close up to the right, but not over an axis that is written as a negative number."""
    rank = len(form.shape)
    written = written or tuple(axis for axis, size in enumerate(form.shape) if size == 1)
    gone = {axis - rank if axis >= 0 else axis for axis in written}
    closed = {axis - rank for axis in written if axis >= 0}
    axes = form.axes
    if axes == _COLUMN and rank == 4:  # a MEAN's height and width are still there
        axes = MAP
    left = [
        None if axis is None or axis in gone else axis + sum(other > axis for other in gone)
        for axis in axes
        if axis not in closed
    ]
    return (*[None] * (3 - len(left)), *left)
