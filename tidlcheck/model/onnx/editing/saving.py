"""Writes a model for the user, and its weights where they replace no other model's."""

import mmap
import os
from itertools import count
from pathlib import Path

from onnx import ModelProto

from tidlcheck.base.files import same_file
from tidlcheck.base.outputs import ONNX, Output
from tidlcheck.errors import UsageError
from tidlcheck.model.onnx.editing.weight_store import WeightStore


def save_model(
    store: WeightStore, model: ModelProto, output: Output, place: Path, *, external: bool
) -> None:
    """Writes the model to `place`, where `output` is staged."""
    # A runtime looks for the data beside the path that it is given: the link, or its target.
    leads_elsewhere = not same_file(output.path.parent, output.real_path.parent)
    is_large = not store.fits_one_file(model)
    if leads_elsewhere and is_large:
        raise UsageError(
            f"cannot write {output.path}: it is a link into another folder, and the weights need a file beside it"
        )
    has_data_file = is_large or (external and not leads_elsewhere)
    store.save(model, place, _free_data_name(output) if has_data_file else None)


def _free_data_name(output: Output) -> str:
    """OUT.data, or else OUT.2.data and so on: the first that only the model being replaced reads."""
    model = output.real_path
    names = (f"{model.name}.{n}.data" if n > 1 else f"{model.name}.data" for n in count(1))

    def is_free(data: Path) -> bool:
        if data.is_symlink() or any(same_file(data, source) for source in output.inputs):
            return False
        readers = _models_naming(data)
        return readers == {model} or not (readers or data.exists())

    return next(name for name in names if is_free(model.with_name(name)))


def _models_naming(data: Path) -> set[Path]:
    """The models beside a data file that read it, whatever they have been renamed to."""
    found = set()
    for path in data.parent.iterdir():
        is_readable = path.is_file() and path.stat().st_size and os.access(path, os.R_OK)
        if is_readable and ONNX.describes(path):
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as m:
                if m.find(os.fsencode(data.name)) >= 0:
                    found.add(path.resolve())
    return found
