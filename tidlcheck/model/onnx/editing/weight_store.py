"""One scratch file that holds the large weights of every candidate, so that none is kept in memory."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from onnx import ModelProto, TensorProto

from tidlcheck.base import bounds
from tidlcheck.errors import ModelError
from tidlcheck.model.graph import Graph
from tidlcheck.model.onnx import protos, stripped, wire
from tidlcheck.model.onnx.stripped import StrippedModel
from tidlcheck.model.onnx.weights import Weight

_LARGEST_MESSAGE = 2000 * bounds.MIB  # protobuf's limit is 2 GiB


class WeightStore:
    """One file of weights, which many candidate models share as their external data."""

    def __init__(self, folder: Path, name: str = "weights") -> None:
        self.folder = folder
        self._file = folder / f"{name}.bin"

    def emptied(self, name: str) -> "WeightStore":
        """Another store in the same folder, without what it may have held."""
        other = WeightStore(self.folder, name)
        other._file.unlink(missing_ok=True)
        return other

    def add(self, tensor: TensorProto) -> TensorProto:
        """The tensor itself if it is small, or else one that points into the store."""
        if wire.is_small(tensor, protos.byte_size(tensor)):
            return tensor
        data = protos.raw_data_of(tensor)
        pointer = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
        wire.point_at(pointer, self._file.name, wire.append_aligned(self._file, data), len(data))
        return pointer

    def values(self, tensor: TensorProto) -> NDArray[Any]:
        weight = self._weight(tensor)
        values = protos.values_of(weight.tensor() if weight else tensor)
        if values is None:
            raise ModelError(f"its weight {tensor.name} is damaged")
        return values

    def add_model(self, file: StrippedModel) -> ModelProto:
        model = protos.copy_of(file.model)
        for tensor in protos.all_tensors(model):
            if key := stripped.weight_key(tensor):
                tensor.CopyFrom(self.add(file.weights[key].tensor()))
        return model

    def add_folded_weights(self, model: ModelProto, path: Path) -> None:
        """Take in the weights that ONNX Runtime wrote into the file that it saved."""
        for tensor in protos.all_tensors(model):
            weight = self._weight(tensor, path)
            if weight and weight.header is None:
                tensor.CopyFrom(self.add(weight.tensor()))

    def strip_weights(self, source: ModelProto) -> StrippedModel:
        """The model as the checker would read it."""
        model = protos.copy_of(source)
        weights: dict[str, Weight] = {}
        for tensor in protos.all_tensors(model):
            if weight := self._weight(tensor):
                weights[key := str(len(weights))] = weight
                stripped.make_placeholder(tensor, key)
        return StrippedModel(model, weights)

    def write_runnable(self, model: ModelProto, name: str) -> Path:
        path = self.folder / f"{name}.onnx"
        path.write_bytes(model.SerializeToString())
        return path

    def fits_one_file(self, model: ModelProto) -> bool:
        weights = map(self._weight, protos.all_tensors(model))
        return sum(weight.length for weight in weights if weight) <= _LARGEST_MESSAGE

    def save(self, source: ModelProto, path: Path, data_name: str | None) -> None:
        """Writes a model, with its weights in the file `data_name` beside it, or else within it."""
        model = protos.copy_of(source)
        for tensor in protos.all_tensors(model):
            weight = self._weight(tensor)
            if weight and data_name:
                offset = wire.append_aligned(path.with_name(data_name), weight.tensor().raw_data)
                wire.point_at(tensor, data_name, offset, weight.length)
            elif weight:
                tensor.CopyFrom(weight.tensor())
        path.write_bytes(model.SerializeToString())

    def _weight(self, tensor: TensorProto, model_path: Path | None = None) -> Weight | None:
        if tensor.data_location != TensorProto.EXTERNAL:
            return None
        return stripped.locate(tensor, model_path or self._file)


def read_whole(path: Path, graph: Graph, store: WeightStore) -> ModelProto:
    """The model of which `graph` is TIDL's view, with its weights in the store."""
    if why := graph.why_unloadable:
        raise ModelError(why)
    file = stripped.read(path.absolute())
    if file.caveats:
        raise ModelError("its external data is missing, and this needs the weights")
    return store.add_model(file)
