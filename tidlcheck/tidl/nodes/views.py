"""The subjects that facts are asked of."""

from typing import Any

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Node, Tensor
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.operands import ABSENT, Operand, Undetermined, entry


class ModelView:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.graph = context.graph
        self.target = context.target
        self.release = context.target.release


class NodeView(ModelView):
    def __init__(self, context: Context, node: Node) -> None:
        super().__init__(context)
        self.node = node
        self.position = 0  # of the input that a row with `input` is about
        self.inputs = [context.operand(name) for name in node.inputs]
        self.variables = [operand for operand in self.inputs if operand.kind == "variable"]
        self.constants = [operand for operand in self.inputs if operand.kind == "constant"]

    def at(self, position: int) -> "NodeView":
        """The view whose `operand` is that input."""
        if position == self.position:
            return self
        view = object.__new__(type(self))  # copy() takes five times as long, for each row and node
        view.__dict__ = {**self.__dict__, "position": position}
        return view

    def of(self, node: Node) -> "NodeView":
        return NodeView(self.context, node)

    def input(self, position: int) -> Operand:
        return self.inputs[position] if position < len(self.inputs) else ABSENT

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.node.attributes.get(name, default)

    @property
    def operand(self) -> Operand:
        return self.input(self.position)

    @property
    def x(self) -> Operand:
        """The first variable input, which TIDL takes for the data wherever it stands."""
        return self.variable(0)

    def variable(self, place: int) -> Operand:
        return entry(self.variables, place)

    def constant(self, place: int) -> Operand:
        return entry(self.constants, place)

    @property
    def output(self) -> Tensor:
        return entry(self.outputs, 0)

    @property
    def outputs(self) -> list[Tensor]:
        return [self.graph.tensors[name] if name else Tensor("") for name in self.node.outputs]

    @property
    def output_shape(self) -> Shape:
        output = self.output
        if 0 in output.written_shape or not (output.written_shape or output.shape == ()):
            raise Undetermined
        return output.written_shape
