"""Puts together, for each file that the user names, the model and all that was chosen for it."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tidlcheck.base import bounds
from tidlcheck.base.files import read_bytes
from tidlcheck.errors import UsageError
from tidlcheck.targets.chips import find_chip
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.workflow.config import Config, TiConfig
from tidlcheck.workflow.repository import tracked_files
from tidlcheck.workflow.settings import find_settings, read_settings

_MODEL_SUFFIXES = (".onnx", ".tflite")
_IMPORTER_KEY = re.compile(rb"^[ \t]*inputNetFile[ \t]*=", re.MULTILINE | re.IGNORECASE)
_LARGEST_IMPORTER_CONFIG = bounds.MIB


@dataclass(frozen=True)
class Job:
    model: Path
    config: Config
    config_files: tuple[Path, ...] = ()
    is_excluded: bool = False  # by the settings

    @property
    def inputs(self) -> list[Path]:
        """The files that it reads, and that no output may replace."""
        config = self.config
        named = (config.rules, config.survey, config.baseline, config.options.get(META_ARCH_FILE))
        return [self.model, *self.config_files, *(Path(str(file)) for file in named if file)]

    def with_baseline(self, baseline: Path | None) -> "Job":
        return replace(self, config=replace(self.config, baseline=baseline))


def is_ti_config(path: Path) -> bool:
    return _is_yaml(path) or _is_importers(path)


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _is_importers(path: Path) -> bool:
    """That config may have any name."""
    if path.suffix.lower() in (*_MODEL_SUFFIXES, ".toml") or not os.path.isfile(path):  # noqa: PTH113
        return False
    is_small = path.stat().st_size <= _LARGEST_IMPORTER_CONFIG
    return is_small and bool(_IMPORTER_KEY.search(read_bytes(path).removeprefix(BOM_UTF8)))


def expanded(path: Path) -> list[Path]:
    """The path itself; for an index of TI configs, the configs that it lists."""
    if not _is_yaml(path):
        return [path]
    from tidlcheck.workflow.ti_config import indexed_configs

    return indexed_configs(path)


def models_in(folder: Path) -> list[Path]:
    """The models below it; but not hidden ones, a cut's tail, an environment's or those of `script`."""
    found = []
    for count, (place, folders, files) in enumerate(os.walk(folder)):
        if count >= bounds.MAX_INPUT_FILES:
            raise UsageError(f"{folder}: it holds more than {bounds.MAX_INPUT_FILES:,} folders")
        is_foreign = "pyvenv.cfg" in files or {"compile.py", "calibration"} <= {*files, *folders}
        if is_foreign and count:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        names = (
            name
            for name in files
            if not (name.startswith(".") or name.lower().endswith(".tail.onnx"))
        )
        found += [Path(place, name) for name in names if name.lower().endswith(_MODEL_SUFFIXES)]
    if not found:
        raise UsageError(f"{folder}: there is no .onnx or .tflite file in this folder")
    return sorted(found)


def jobs_for(
    path: Path,
    typed: Config,
    config_files: Sequence[Path],
    tell: Callable[[str], None] = lambda _: None,
) -> list[Job]:
    """One job for each model and target. The command line wins over a TI config, and that over the settings."""
    ti_paths = [file for file in (path, *config_files) if is_ti_config(file)]
    settings_paths = [file for file in config_files if file not in ti_paths]
    if len(ti_paths) > 1 or len(settings_paths) > 1:
        raise UsageError("a model takes one of TI's configs and one settings file, at most")
    if not ti_paths:
        return _jobs(path, typed, None, settings_paths)
    listed = _read_ti_config(ti_paths[0])
    if ti_paths[0] != path:
        return _jobs(path, typed, _entry_for(path, listed), settings_paths)
    jobs = []
    for entry in listed:
        # Among several, a model that is missing must not keep the others from being checked.
        model = (
            entry.model_path if listed[1:] and isinstance(entry.model_path, Path) else entry.model()
        )
        own = [] if entry.why_skipped else _jobs(model, typed, entry, settings_paths)
        own = [job for job in own if _is_for_chip(entry, job.config.soc)]
        if not own:
            tell(f"skipped {model}: {entry.why_skipped or f'it is only for the {entry.only_for}'}")
        jobs += own
    if not jobs:
        raise UsageError(
            f"{path}: none of its models is for this chip and for ONNX Runtime or TFLite"
        )
    return jobs


def _read_ti_config(path: Path) -> list[TiConfig]:
    if _is_yaml(path):
        from tidlcheck.workflow.ti_config import read_configs

        return read_configs(path)
    from tidlcheck.workflow.importer_config import read_importer_config

    return [read_importer_config(path)]


def _entry_for(model: Path, listed: Sequence[TiConfig]) -> TiConfig:
    """The config's entry for the model, or for the one that `fix` or `cut` named it after."""
    paths = [(entry, Path(entry.model_path or "")) for entry in listed if not entry.why_skipped]
    same = [entry for entry, path in paths if os.path.realpath(path) == os.path.realpath(model)]
    alike = [entry for entry, path in paths if model.name.startswith(f"{path.stem}.")]
    found = same or alike or [entry for entry, _ in paths]
    if not found or any(entry.config != found[0].config for entry in found):
        raise UsageError(f"{listed[0].path}: it is not clear which of its models is {model}")
    return found[0]


def _is_for_chip(entry: TiConfig, soc: str | None) -> bool:
    return not (entry.only_for and soc) or find_chip(entry.only_for) == find_chip(soc)


def _jobs(
    model: Path, typed: Config, of_ti: TiConfig | None, settings_paths: Sequence[Path]
) -> list[Job]:
    typed = typed.over(of_ti.config) if of_ti else typed
    settings = read_settings(settings_paths[0]) if settings_paths else find_settings(model)
    configs = typed.over(settings.for_model(model) if settings else Config()).for_each_target(typed)
    if of_ti and of_ti.only_for:
        configs = [config.over(Config(soc=of_ti.only_for)) for config in configs]
    if of_ti and of_ti.has_runner_defaults:
        from tidlcheck.workflow.ti_config import runner_defaults

        configs = [config.over(runner_defaults(config)) for config in configs]
    files = tuple(source.path for source in (of_ti, settings) if source)
    is_excluded = settings is not None and settings.excludes(model)
    return [Job(model, config, files, is_excluded) for config in configs]


def models_affected_by(changed: Sequence[Path], jobs_of: Callable[[Path], list[Job]]) -> list[Path]:
    """The changed models, and the tracked ones whose settings, prototxt, rules, survey or baseline changed."""
    models = [path for path in changed if path.suffix.lower() in _MODEL_SUFFIXES]
    others = {os.path.realpath(path) for path in changed if path not in models}
    for model in tracked_files(*(f"*{suffix}" for suffix in _MODEL_SUFFIXES)) if others else ():
        job = jobs_of(model)[0]
        if not job.is_excluded and not others.isdisjoint(map(os.path.realpath, job.inputs)):
            models.append(model)
    return list(dict.fromkeys(models))
