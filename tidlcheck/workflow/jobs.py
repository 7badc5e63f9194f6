"""Puts together, for each file that the user names, the model and all that was chosen for it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tidlcheck.base import bounds
from tidlcheck.errors import UsageError
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.workflow.config import Config
from tidlcheck.workflow.repository import tracked_files
from tidlcheck.workflow.settings import find_settings, read_settings

_MODEL_SUFFIXES = (".onnx", ".tflite")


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
        named = (config.rules, config.baseline, config.options.get(META_ARCH_FILE))
        return [self.model, *self.config_files, *(Path(str(file)) for file in named if file)]

    def with_baseline(self, baseline: Path | None) -> "Job":
        return replace(self, config=replace(self.config, baseline=baseline))


def is_ti_config(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def expanded(path: Path) -> list[Path]:
    """The path itself; for an index of TI configs, the configs that it lists."""
    if not is_ti_config(path):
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


def jobs_for(path: Path, typed: Config, config_files: Sequence[Path]) -> list[Job]:
    """One job for each target. The command line wins over a TI config, and that over the settings."""
    model = path
    beneath = Config()
    ti_paths = [file for file in (path, *config_files) if is_ti_config(file)]
    settings_paths = [file for file in config_files if not is_ti_config(file)]
    if len(ti_paths) > 1 or len(settings_paths) > 1:
        raise UsageError("a model takes one of TI's configs and one settings file, at most")
    for ti_path in ti_paths:
        from tidlcheck.workflow.ti_config import read_config

        ti_config = read_config(ti_path)
        model = ti_config.model() if ti_path == path else path
        typed = typed.over(ti_config.config)
    settings = read_settings(settings_paths[0]) if settings_paths else find_settings(model)
    if settings:
        beneath = settings.for_model(model)
        settings_paths = [settings.path]
    configs = typed.over(beneath).for_each_target(typed)
    if ti_paths:
        from tidlcheck.workflow.ti_config import runner_defaults

        configs = [config.over(runner_defaults(config)) for config in configs]
    is_excluded = settings is not None and settings.excludes(model)
    return [Job(model, config, (*ti_paths, *settings_paths), is_excluded) for config in configs]


def models_affected_by(changed: Sequence[Path], jobs_of: Callable[[Path], list[Job]]) -> list[Path]:
    """The changed models, and the tracked ones whose settings, prototxt, rules or baseline changed."""
    models = [path for path in changed if path.suffix.lower() in _MODEL_SUFFIXES]
    others = {os.path.realpath(path) for path in changed if path not in models}
    for model in tracked_files(*(f"*{suffix}" for suffix in _MODEL_SUFFIXES)) if others else ():
        job = jobs_of(model)[0]
        if not job.is_excluded and not others.isdisjoint(map(os.path.realpath, job.inputs)):
            models.append(model)
    return list(dict.fromkeys(models))
