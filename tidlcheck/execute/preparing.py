"""What the commands that run or rewrite a model need of it first."""

from collections.abc import Collection

from onnx import ModelProto

from tidlcheck import isolated
from tidlcheck.diagnose.origins import dynamic_inputs, is_fixed_but_empty
from tidlcheck.errors import ModelError, UsageError
from tidlcheck.execute.weight_store import WeightStore
from tidlcheck.graph import Graph
from tidlcheck.load.model import request_for
from tidlcheck.targets.target import Target
from tidlcheck.words import dims, for_shell


def require_fixed_sizes(path: object, graph: Graph) -> None:
    if left := [t for t in dynamic_inputs(graph) if not is_fixed_but_empty(t)]:
        pairs = (f"{t.name}={dims(t.shape) if t.shape else 'SHAPE'}" for t in left)
        flags = for_shell(word for pair in pairs for word in ("--input-shape", pair))
        raise UsageError(f"{path}: give the sizes that the model will run at: {flags}")


def normalized(
    model: ModelProto, store: WeightStore, target: Target, kept: Collection[str] = ()
) -> ModelProto:
    """The tensors in `kept` keep their names."""
    return _in_helper("normalize", model, store, request_for(target), kept)


def as_compiled(model: ModelProto, store: WeightStore, target: Target) -> ModelProto:
    """With the very nodes that TIDL is handed, so with nothing folded that TI's runtime leaves."""
    return _in_helper("as_compiled", model, store, request_for(target))


def with_shapes(model: ModelProto) -> ModelProto:
    """Those that inference finds, as in TI's own scripts."""
    return _in_helper("inferred", model, False)


def _in_helper(function: str, *arguments: object) -> ModelProto:
    try:
        result: ModelProto = isolated.call("tidlcheck.execute.normalize", function, *arguments)
    except isolated.HelperDied as error:
        raise ModelError("ONNX Runtime crashed on it") from error
    return result
