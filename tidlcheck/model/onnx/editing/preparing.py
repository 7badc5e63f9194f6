"""What the commands that run or rewrite a model need of it first."""

from collections.abc import Callable, Collection
from typing import ParamSpec, TypeVar

from onnx import ModelProto

from tidlcheck.base import isolated
from tidlcheck.base.words import dims, for_shell
from tidlcheck.errors import ModelError, UsageError
from tidlcheck.model.graph import Graph
from tidlcheck.model.loading import request_for
from tidlcheck.model.onnx.editing import normalize
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.targets.target import Target

P = ParamSpec("P")
T = TypeVar("T")


def require_editable(path: object, graph: Graph, command: str, instead: str) -> None:
    if not graph.is_editable:
        raise UsageError(f"{path}: {command} is for ONNX; for TFLite, {instead}")


def require_fixed_sizes(path: object, graph: Graph) -> None:
    if left := [t for t in graph.dynamic_inputs if not t.is_fixed_but_empty]:
        pairs = (f"{t.name}={dims(t.shape) if t.shape else 'SHAPE'}" for t in left)
        flags = for_shell(word for pair in pairs for word in ("--input-shape", pair))
        raise UsageError(f"{path}: give the sizes that the model will run at: {flags}")


def normalized(
    model: ModelProto, store: WeightStore, target: Target, kept: Collection[str] = ()
) -> ModelProto:
    return in_helper(normalize.normalize, model, store, request_for(target), kept)


def as_compiled(model: ModelProto, store: WeightStore, target: Target) -> ModelProto:
    """The model with the very nodes that TIDL is handed, and their real weights."""
    return in_helper(normalize.as_compiled, model, store, request_for(target))


def with_shapes(model: ModelProto) -> ModelProto:
    """The model with the shapes that inference finds, as TI's own scripts store them."""
    return in_helper(normalize.inferred, model, propagate=False)


def in_helper(function: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
    try:
        return isolated.call(function, *arguments, **named)
    except isolated.HelperDied as error:
        raise ModelError("it crashes ONNX Runtime, or takes more memory than there is") from error
