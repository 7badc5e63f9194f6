"""TI's configs in YAML: a runner's *_config.yaml, a compile's param.yaml, and the tools' config.yaml."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tidlcheck.base.files import read_bytes
from tidlcheck.errors import UsageError
from tidlcheck.model.frames.preprocessing import Preprocessing, numbers_in
from tidlcheck.targets.options import META_ARCH_FILE, SCALE_TYPE, known_names
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.sdks import chip_of
from tidlcheck.targets.survey.answers import read_survey
from tidlcheck.targets.target import resolve_target
from tidlcheck.workflow.config import Config, TiConfig

_RUNNER_SPELLINGS = {
    "deny_list_layer_type": "deny_list:layer_type",
    "deny_list_layer_name": "deny_list:layer_name",
}
_LEVEL = "onnxruntime:graph_optimization_level"
_MOST_ITEMS = 100_000
_OF_TVM = "it compiles with TVM, which partitions in its own way"


def runner_defaults(chosen: Config) -> Config:
    """What TI's runner does unless the config says otherwise."""
    surveyed = read_survey(chosen.survey).chip.id if chosen.survey else None
    soc = chosen.soc or (chosen.sdk and chip_of(chosen.sdk)) or surveyed or "am62a"
    options = {
        "advanced_options:max_num_subgraph_nodes": table("runner-subgraph-nodes"),
        **table("runner-options"),
    }
    if not resolve_target(soc, chosen.tidl, sdk=chosen.sdk, survey=chosen.survey).has_scale_type_4:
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


def read_configs(path: Path) -> list[TiConfig]:
    """One for each model that the file lists."""
    file = _load(path)
    if isinstance(file.get("session"), Mapping):
        return [_of_session(file, path)]
    models = file.get("models")
    if not (isinstance(models, Mapping) and models):
        raise UsageError(
            f"{path}: it is not one of TI's configs: it has no `session`, and no `models`"
        )
    return [_of_example(file, str(name), entry, path) for name, entry in models.items()]


def _of_example(file: Mapping[str, Any], name: str, entry: object, path: Path) -> TiConfig:
    """A model of the example in TI's tools from 11.2, which keeps the compiler's own defaults."""
    model = _set_entries(entry, path, f"the model {name}")
    options: dict[str, object] = {}
    for given in (file.get("compile_options"), model.get("compile_options")):
        entries = _set_entries(given or {}, path, "compile_options").items()
        options |= {key: _text(value, path) for key, value in entries}
    if META_ARCH_FILE in options:
        options[META_ARCH_FILE] = str(path.parent / str(options[META_ARCH_FILE]))
    steps = _set_entries(model.get("pre_process_info", {}), path, "pre_process_info")
    scaling = {"session": {key: steps.get(key) for key in ("input_mean", "input_scale")}}
    preprocessing = _preprocessing({**scaling, "preprocess": steps}, path) if steps else None
    is_tvm = _text(model.get("runtime", ""), path).lower().startswith("tvm")
    return TiConfig(
        path,
        path.parent / _text(model["path"], path) if "path" in model else None,
        Config(options=options, preprocessing=preprocessing),
        only_for=_text(model["soc"], path) if "soc" in model else None,
        why_skipped=_OF_TVM if is_tvm else "",
    )


def _of_session(file: Mapping[str, Any], path: Path) -> TiConfig:
    # A compile writes param.yaml beside the model that it really compiled.
    is_result = path.stem.lower().startswith("param") and not path.stem.lower().endswith("_config")
    session = _set_entries(file["session"], path)
    runtime = _text(session.get("session_name", session.get("name", "")), path)
    if runtime.lower().startswith("tvm"):
        raise UsageError(f"{path}: {_OF_TVM}; tidlcheck predicts only ONNX Runtime and TFLite")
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
        optimised_first=surgery is not False and not is_result,
        denied_ranges=_denied_ranges(session, path),
        preprocessing=_preprocessing(file, path),
    )
    named = _text(session.get("model_path", ""), path)
    if not named or named.startswith(("http://", "https://")):
        return TiConfig(path, named or None, config, has_runner_defaults=True)
    model = Path(named) if "/" in named and not is_result else path.parent / named
    return TiConfig(path, model, config, has_runner_defaults=True)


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


def _set_entries(entries: object, path: Path, what: str = "runtime_options") -> dict[str, Any]:
    if not isinstance(entries, Mapping):
        raise UsageError(f"{path}: {what} must be a mapping")
    return {str(key): value for key, value in entries.items() if value is not None and value != ""}


def _text(value: object, path: Path) -> str:
    """A value as the runner hands it to TIDL: a list with commas, and a truth as a number."""
    items = value if isinstance(value, list) else [value]
    if len(items) > _MOST_ITEMS or any(isinstance(item, list | dict | set) for item in items):
        raise UsageError(f"{path}: a value is nested, where plain text is expected")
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
