"""TI's own *_config.yaml, as edgeai-tidlrunner and the model zoo publish them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tidlcheck.base.files import read_bytes
from tidlcheck.errors import UsageError
from tidlcheck.model.frames.preprocessing import Preprocessing, numbers_in
from tidlcheck.targets.options import META_ARCH_FILE, SCALE_TYPE, known_names
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.target import resolve_target
from tidlcheck.workflow.config import Config

_RUNNER_SPELLINGS = {
    "deny_list_layer_type": "deny_list:layer_type",
    "deny_list_layer_name": "deny_list:layer_name",
}
_LEVEL = "onnxruntime:graph_optimization_level"
_MOST_ITEMS = 100_000


class TiConfig(NamedTuple):
    path: Path
    model_path: str | None
    config: Config

    def model(self) -> Path:
        if self.model_path is None:
            raise UsageError(f"{self.path}: it names no model_path")
        advice = f"then give the model with --config {self.path}"
        if self.model_path.startswith(("http://", "https://")):
            raise UsageError(
                f"{self.path}: its model is at {self.model_path}; download it, {advice}"
            )
        model = (
            Path(self.model_path) if "/" in self.model_path else self.path.parent / self.model_path
        )
        if os.path.lexists(model):
            return model
        if os.path.lexists(f"{model}.link"):
            raise UsageError(
                f"{self.path}: only {model}.link is here; download the model that it names, {advice}"
            )
        raise UsageError(f"{self.path}: its model {model} is not there; find it, {advice}")


def runner_defaults(chosen: Config) -> Config:
    """What TI's runner does unless the config says otherwise."""
    soc = chosen.soc or "am62a"
    options = {
        "advanced_options:max_num_subgraph_nodes": table("runner-subgraph-nodes"),
        **table("runner-options"),
    }
    if not resolve_target(soc, chosen.tidl).has_scale_type_4:
        options[SCALE_TYPE] = 1
    return Config(soc=soc, ort_opt="disable", options=options, for_runner=True)


def indexed_configs(path: Path) -> list[Path]:
    """The configs that an index lists; for any other config, itself."""
    listed = _load(path).get("configs")
    if not isinstance(listed, Mapping):
        return [path]
    entries = [_text(entry, path) for entry in listed.values() if entry]
    return [
        Path(entry) if entry.startswith(("/", ".")) else path.parent / entry for entry in entries
    ]


def read_config(path: Path) -> TiConfig:
    file = _load(path)
    if not isinstance(file.get("session"), Mapping):
        raise UsageError(f"{path}: it is not one of TI's model configs: it has no `session`")
    session = _set_entries(file["session"], path)
    runtime = _text(session.get("session_name", session.get("name", "")), path)
    if runtime.lower().startswith("tvm"):
        raise UsageError(
            f"{path}: it compiles with TVM, which partitions in its own way; "
            "tidlcheck predicts only ONNX Runtime and TFLite"
        )
    options: dict[str, object] = {}
    for name, value in _set_entries(session.get("runtime_options", {}), path).items():
        name = _RUNNER_SPELLINGS.get(name, name)
        if name in known_names():  # the others are the runner's own
            options[name] = _text(value, path)
    if META_ARCH_FILE in options:
        options[META_ARCH_FILE] = str(path.parent / str(options[META_ARCH_FILE]))
    if session.get("tidl_offload") is False:
        options["max_num_subgraphs"] = 0
    surgery = session.get("model_surgery", _set_entries(file, path).get("model_surgery", True))
    level = session.get(_LEVEL, _set_entries(session.get("runtime_options", {}), path).get(_LEVEL))
    config = Config(
        ort_opt=None if level is None else "disable" if _text(level, path) == "0" else "basic",
        soc=_text(session["target_device"], path) if "target_device" in session else None,
        options=options,
        optimised_first=surgery is not False,
        denied_ranges=_denied_ranges(session, path),
        preprocessing=_preprocessing(file, path),
    )
    return TiConfig(path, _text(session.get("model_path", ""), path) or None, config)


def _preprocessing(file: Mapping[str, Any], path: Path) -> Preprocessing:
    """The config's mean and scale. A key that is left out has the runner's default; null has none."""
    session = file["session"]
    steps = file.get("preprocess")
    bgr = isinstance(steps, Mapping) and steps.get("reverse_channels") is True

    def numbers(key: str) -> tuple[float, ...]:
        value = session.get(key, table("runner-preprocessing")[key])
        if isinstance(value, list) and value and isinstance(value[0], list):
            value = value[0]  # there is a list for each input, and the picture's comes first
        found = () if value is None else numbers_in(_text(value, path), f"{path}: {key}")
        return found[::-1] if bgr else found  # TI's tools reverse the channels first

    resize, details = _geometry(steps if isinstance(steps, Mapping) else {})
    mean, scale = numbers("input_mean"), numbers("input_scale")
    return Preprocessing(mean, scale, bgr, resize=resize, details=tuple(details.items()))


def _geometry(steps: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """How TI's tools on the PC fit a picture. One number for `resize` is the shorter side."""

    def first(key: str) -> float | None:
        value = steps.get(key)
        value = value[0] if isinstance(value, list) and value else value
        return (
            float(value) if isinstance(value, int | float) and 0 <= value <= _MOST_ITEMS else None
        )

    padding = steps.get("resize_with_pad")
    if padding is True or (isinstance(padding, list) and padding[:1] == [True]):
        in_corner = isinstance(padding, list) and "corner" in padding
        return "letterbox", {"fill": first("pad_color") or 0.0, "in_corner": in_corner}
    resize, crop = first("resize"), first("crop")
    if resize and crop and not isinstance(steps["resize"], list):
        return "crop", {"zoom": max(resize / crop, 1.0)}
    return "stretch", {}


def _load(path: Path) -> Mapping[str, Any]:
    try:
        file = yaml.safe_load(read_bytes(path))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else ""
        raise UsageError(f"{path}: it is not valid YAML{where}") from error
    return file if isinstance(file, Mapping) else {}


def _set_entries(entries: object, path: Path) -> dict[str, Any]:
    if not isinstance(entries, Mapping):
        raise UsageError(f"{path}: runtime_options must be a mapping")
    return {str(key): value for key, value in entries.items() if value is not None and value != ""}


def _text(value: object, path: Path) -> str:
    """A value as the runner hands it to TIDL: a list with commas, and a truth as a number."""
    items = value if isinstance(value, list) else [value]
    if len(items) > _MOST_ITEMS or any(isinstance(item, list | dict | set) for item in items):
        raise UsageError(f"{path}: a value under `session` is nested, where plain text is expected")
    return ",".join(str(int(item) if isinstance(item, bool) else item).strip() for item in items)


def _denied_ranges(session: Mapping[str, Any], path: Path) -> tuple[tuple[str, str | None], ...]:
    pairs: list[Any] = []
    for key in ("deny_list_layer_name_search", "deny_list_from_start_end_node"):
        given = session.get(key, [])
        if isinstance(given, Mapping):
            for start, ends in given.items():
                pairs += [(start, end) for end in (ends if isinstance(ends, list) else [ends])]
        elif isinstance(given, list) and all(isinstance(pair, list) for pair in given):
            pairs += given
        else:
            names = [name.strip() for name in _text(given, path).split(",")]
            pairs += [names[start : start + 2] for start in range(0, len(names), 2)]
    if any(len(pair) != 2 for pair in pairs):
        raise UsageError(
            f"{path}: deny_list_layer_name_search must hold pairs of a start and an end"
        )
    texts = [(_text(start, path), _text(end, path)) for start, end in pairs]
    return tuple((start, None if end == "None" else end) for start, end in texts)
