"""The copy of a model that TI's compiler is given."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from tidlcheck.base.files import scratch_folder
from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Graph
from tidlcheck.model.onnx import shapes
from tidlcheck.model.onnx.editing.preparing import with_shapes
from tidlcheck.model.onnx.editing.weight_store import WeightStore, read_whole


def copy_with_shapes(
    path: Path, graph: Graph, input_shapes: Mapping[str, Shape], place: Path
) -> None:
    """TIDL infers no shapes, so the copy stores them. A TFLite file always does."""
    if not graph.is_onnx:
        shutil.copyfile(path, place)
        return
    with scratch_folder() as scratch:
        store = WeightStore(scratch)
        model = read_whole(path, graph, store)
        shapes.set_input_shapes(model, input_shapes)
        data_name = None if store.fits_one_file(model) else f"{place.name}.data"
        store.save(with_shapes(model), place, data_name)
