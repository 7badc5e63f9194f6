"""One of TIDL's layers, in the same terms for both formats. Shapes have their channels first."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

from tidlcheck.base.fields import Fields
from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Node, Tensor
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.tidl.nodes.operands import ABSENT, Operand, Undetermined, entry

# rules/layers.toml lists the functions of each.
Kind = Literal[
    "other", "convolution", "deconvolution", "dense", "affine", "elementwise", "table", "concat",
    "average-pool", "global-pool", "max-pool", "softmax", "layernorm", "resize", "copy", "reshape",
    "detection",
]  # fmt: skip
Pair = tuple[int, int]  # for the height and the width
Sides = tuple[Pair, Pair]  # before and after, for the height and for the width


class Window(NamedTuple):
    kernel: Pair
    stride: Pair
    dilation: Pair
    pads: Sides | None  # None if they depend on a size that is not known
    padding: Literal["given", "same", "none"]  # how the file states them
    counts_padding: bool  # an average divides by the whole kernel

    def extent(self, axis: int) -> int:
        """The kernel's side with its dilation."""
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def output_side(self, axis: int, length: int, padding: int) -> int:
        return (length + padding - self.extent(axis)) // self.stride[axis] + 1


class Activation(NamedTuple):
    low: float
    high: float
    is_clip: bool  # its bounds set the scale; a Relu's do not


class GivenRange(NamedTuple):
    """What the integers of a QuantizeLinear can hold. TIDL reads only the first channel's."""

    low: float
    high: float
    step: float
    zero_point: int

    def reaches_beyond(self, low: float, high: float) -> bool:
        """Whether it does by more than the one step that rounding explains."""
        return max(low - self.low, self.high - high) > 1.001 * self.step


@dataclass(frozen=True, eq=False)
class Layer:
    """A layer. A parameter is None where it has none, or where the model does not tell it."""

    kind: Kind
    function: str  # ONNX's name for it in either format; or Silu, Gelu, LayerNorm, Detection
    main: Node  # the node that the others merge into, and that the parameters are of
    nodes: tuple[Node, ...]  # in flow order
    inputs: tuple[str, ...]  # its variables, by the names that their own layers give them
    outputs: tuple[str, ...]  # the first is its name in TI's 16-bit lists
    operands: tuple[Operand, ...] = ()  # by position; a constant is read only on demand
    results: tuple[Tensor, ...] = ()
    window: Window | None = None
    groups: int = 1
    weight_shape: Shape = ()  # as ONNX has a kernel; a matrix ends in its depth and its filters
    axis: int | None = None  # counted from the end
    axes: tuple[int, ...] | None = None
    permutation: tuple[int, ...] | None = (
        None  # of a Transpose, or of a dense layer's stored matrix
    )
    span: Pair | None = None  # a Slice's start and end
    pad_sides: Sides | None = None  # of a Pad
    stages: tuple[float, ...] = ()  # the enlargements of a Resize, one after another
    interpolates: bool = False  # a Resize that does not just repeat pixels
    epsilon: float = 0.0
    given: GivenRange | None = None  # of a QuantizeLinear, and then of the layer that it follows
    is_step: bool = False  # it only scales and shifts each channel
    holds_integers: bool = False  # the file gives its result 8 bits and a scale
    # What has merged into it.
    activation: Activation | None = None
    pad: "Layer | None" = None
    before: tuple["Layer", ...] = ()  # affine steps, folded forward into its weights
    after: tuple["Layer", ...] = ()  # affine steps on its result; all of an affine layer's own
    bias: "Layer | None" = None  # the Add after a MatMul
    parts: tuple["Layer", ...] = ()  # of a pattern, in the order of its formula

    def operand(self, position: int) -> Operand:
        return self.operands[position] if position < len(self.operands) else ABSENT

    @property
    def has_files_range(self) -> bool:
        """Whether its Clip is only the range that a quantised model gives its result."""
        return self.given is not None or self.holds_integers

    @property
    def variables(self) -> list[Operand]:
        return [operand for operand in self.operands if operand.kind == "variable"]

    @property
    def constants(self) -> list[Operand]:
        return [operand for operand in self.operands if operand.kind == "constant"]

    @property
    def x(self) -> Operand:
        """The first variable, which TIDL takes for the data wherever it stands."""
        return entry(self.variables, 0)

    @property
    def data(self) -> str:
        """The name of the first variable; empty if it works on constants alone."""
        return self.inputs[0] if self.inputs else ""

    @property
    def output_shape(self) -> Shape:
        result = entry(self.results, 0)
        if 0 in result.written_shape or not (result.written_shape or result.shape == ()):
            raise Undetermined
        return result.written_shape


def layer_rule(name: str) -> Any:
    return rule_file("layers.toml")[name]


@cache
def kinds() -> Mapping[str, Kind]:
    table = Fields(layer_rule("kinds"), "layers.toml, kinds", get_args(Kind))
    return {function: kind for kind in get_args(Kind) for function in table.many(kind, str)}


def function_of(node: Node) -> str:
    return str(layer_rule("tflite-functions").get(node.op, node.op))
