"""The config of TI's standalone importer, tidl_model_import.out."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tidlcheck.base.files import read_bytes
from tidlcheck.base.terms import Shape
from tidlcheck.errors import ModelError, UsageError
from tidlcheck.model.frames.preprocessing import Preprocessing, numbers_in
from tidlcheck.model.loading import load
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.targets.rule_files import rule_file, table
from tidlcheck.targets.target import TIDL_RT, Ends, resolve_target
from tidlcheck.workflow.config import Config, TiConfig

_TOKEN = re.compile(r'"([^"\n]*)"|(#.*)|(\S+)')
_SIZES = ("numBatches", "inNumChannels", "inHeight", "inWidth")
_BITS = ("numParamBits", "numFeatureBits")
_OTHER_KEYS = (
    "modelType", "inputNetFile", "inDataNamesList", "outDataNamesList", "perfSimConfig", "inDataNorm",
    "inMean", "inScale", "inDataFormat", *_SIZES, *_BITS,
)  # fmt: skip


class _Entries:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.values: dict[str, list[str]] = {}
        self.slips: list[str] = []
        keys = {key.lower(): key for key in (*_OTHER_KEYS, *_rules()["options"])}
        for line in read_bytes(path).decode("utf-8-sig", errors="replace").splitlines():
            found = (match for match in _TOKEN.finditer(line) if not match[2])
            first, *rest = [match[3] or match[1] for match in found] or [""]
            meant = keys.get(first.partition("=")[0].lower())
            if meant == first and rest[:1] == ["="]:
                self.values[first] = rest[1:]
            elif meant:
                self.slips.append(
                    f"The importer does not read {meant}: write `{meant} = ...`, in that case and with the spaces."
                )

    def text(self, key: str) -> str:
        return next(iter(self.values.get(key, ())), "")

    def numbers(self, key: str) -> list[int]:
        words = self.values.get(key, [])
        if not all(re.fullmatch(r"[+-]?\d{1,9}", word, re.ASCII) for word in words):
            raise UsageError(f"{self.path}: {key} takes whole numbers")
        return list(map(int, words))

    def number(self, key: str, default: int) -> int:
        return next(iter(self.numbers(key)), default)

    def names(self, key: str) -> tuple[str, ...]:
        return tuple(self.text(key).replace(",", " ").split())

    def file(self, key: str) -> Path:
        """From the working folder, as the importer takes it; or else from the config's."""
        given = Path(self.text(key))
        places = (given, self.path.parent / given)
        return next(filter(os.path.lexists, places), given)


def _rules() -> Mapping[str, Any]:
    rules: Mapping[str, Any] = rule_file("options.toml")["importer"]
    return rules


def read_importer_config(path: Path) -> TiConfig:
    entries = _Entries(path)
    for key in ("inputNetFile", "modelType"):
        for slip in (slip for slip in entries.slips if key in slip and key not in entries.values):
            raise UsageError(f"{path}: {slip[0].lower()}{slip[1:-1]}")
    if entries.number("modelType", 0) not in _rules()["model_types"]:
        raise UsageError(
            f"{path}: only modelType 2 (ONNX) and 3 (TFLite) can be checked; "
            "0, the default, is Caffe, and 1 is TensorFlow"
        )
    model = entries.file("inputNetFile") if entries.text("inputNetFile") else None
    config = Config(
        soc=_chip(entries),
        runtime=TIDL_RT,
        options=dict(_options(entries)),
        ends=Ends(entries.names("inDataNamesList"), entries.names("outDataNamesList")),
        slips=tuple(entries.slips),
        preprocessing=_preprocessing(entries),
    )
    if model and model.is_file():
        config = replace(config, input_shapes=_other_shapes(entries, model))
    return TiConfig(path, model, config)


def _options(entries: _Entries) -> Iterator[tuple[str, object]]:
    bits = max(entries.number(key, 8) for key in _BITS)
    if bits > 8:
        yield "tensor_bits", 16 if bits <= 16 else table("bits-of-float")
    for key, name in _rules()["options"].items():
        codes = _rules()["codes"].get(key)
        value = entries.text(key) or str(_rules()["defaults"].get(key, ""))
        if not value or value == "-1":  # which stands for a default
            continue
        if name == META_ARCH_FILE:
            yield name, str(entries.file(key))
        elif name.endswith("names_list"):
            yield name, ",".join(entries.names(key))
        elif codes is None or value in codes:
            yield name, codes[value] if codes else value


def _chip(entries: _Entries) -> str | None:
    """No key names it. Some numbers in the planner's own config stand for just one chip."""
    file = entries.file("perfSimConfig")
    text = read_bytes(file).decode(errors="replace") if file.is_file() else ""
    device = re.search(r"^\s*DEVICE_NAME\s*=\s*(\d{1,9})", text, re.MULTILINE)
    numbers = table("device-numbers").items()
    chips = [chip for chip, own in numbers if device and int(device[1]) & 255 in own]
    return str(chips[0]) if len(chips) == 1 else None


def _preprocessing(entries: _Entries) -> Preprocessing | None:
    if not entries.number("inDataNorm", 0):
        return None
    bgr = entries.number("inDataFormat", 1) == 0
    texts = {key: ",".join(entries.values.get(key, ())) for key in ("inMean", "inScale")}
    mean, scale = (numbers_in(t, f"{entries.path}: {key}") if t else () for key, t in texts.items())
    order = slice(None, None, -1 if bgr else 1)  # they are given in the model's order
    return Preprocessing(mean[order], scale[order], bgr)


def _other_shapes(entries: _Entries, model: Path) -> dict[str, Shape]:
    """The sizes that the config gives an ONNX model's inputs, where they are not its own."""
    batches, *sizes = map(entries.numbers, _SIZES)
    if not all(sizes):
        return {}
    try:
        graph = load(model, resolve_target("am62a", ort_opt="disable"))
    except ModelError:  # the check will say so
        return {}
    if not graph.can_be_resized:
        return {}
    shapes = {}
    names = entries.names("inDataNamesList") or graph.fed_inputs
    for place, (name, *item) in enumerate(zip(names, *sizes, strict=False)):
        shape = (batches[place] if batches[place:] else 1, *item)
        own = graph.tensors[name].shape if name in graph.fed_inputs else None
        if own and len(own) == len(shape) and own != shape and min(shape) > 0:
            shapes[name] = shape
    return shapes
