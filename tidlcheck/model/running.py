"""What a command that runs a model needs of it, in either format."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, ParamSpec, TypeVar

from tidlcheck.base import isolated
from tidlcheck.base.words import dims, for_shell
from tidlcheck.errors import ModelError, UsageError
from tidlcheck.model.graph import Graph

if TYPE_CHECKING:
    from onnx import ModelProto

P = ParamSpec("P")
T = TypeVar("T")


class Runnable(NamedTuple):
    """An ONNX model that computes a graph, with the same names for its tensors."""

    model: "ModelProto"
    # For the twin of a TFLite model: the outputs of the nodes that stand for each of the graph's,
    # by its id. The main one comes first. In an ONNX model each node stands for itself.
    members: Mapping[str, Sequence[str]] | None = None

    @property
    def is_twin(self) -> bool:
        return self.members is not None


def require_fixed_sizes(path: object, graph: Graph) -> None:
    if left := [t for t in graph.dynamic_inputs if not t.is_fixed_but_empty]:
        pairs = (f"{t.name}={dims(t.shape) if t.shape else 'SHAPE'}" for t in left)
        flags = for_shell(word for pair in pairs for word in ("--input-shape", pair))
        raise UsageError(f"{path}: give the sizes that the model will run at: {flags}")


def in_helper(function: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
    try:
        return isolated.call(function, *arguments, **named)
    except isolated.HelperDied as error:
        raise ModelError("it crashes the runtime, or takes more memory than there is") from error
