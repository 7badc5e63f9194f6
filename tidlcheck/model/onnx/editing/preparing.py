"""The forms of an ONNX model that the helper process works out."""

from collections.abc import Collection

from onnx import ModelProto

from tidlcheck.model.loading import request_for
from tidlcheck.model.onnx.editing import normalize
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.model.running import in_helper
from tidlcheck.targets.target import Target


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
