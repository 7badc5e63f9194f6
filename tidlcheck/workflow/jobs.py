"""Puts together, for each file that the user names, the model and all that was chosen for it."""

from dataclasses import dataclass
from pathlib import Path

from tidlcheck.workflow.choices import Choices
from tidlcheck.workflow.settings import find_settings, read_settings


@dataclass(frozen=True)
class Job:
    model: Path
    choices: Choices


def is_ti_config(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def expanded(path: Path) -> list[Path]:
    """An index of TI configs stands for the configs that it lists."""
    if not is_ti_config(path):
        return [path]
    from tidlcheck.workflow.ti_config import indexed_configs

    return indexed_configs(path)


def job_for(path: Path, typed: Choices, config: Path | None) -> Job:
    """The command line wins over a TI config, and that over the settings."""
    model, beneath = path, Choices()
    ti_path = path if is_ti_config(path) else config if config and is_ti_config(config) else None
    if ti_path:
        from tidlcheck.workflow.ti_config import RUNNER_DEFAULTS, read_config

        ti_config = read_config(ti_path)
        model = ti_config.model() if ti_path == path else path
        typed, beneath = typed.over(ti_config.choices), RUNNER_DEFAULTS
    settings = (
        read_settings(config) if config and not is_ti_config(config) else find_settings(model)
    )
    if settings:
        beneath = settings.for_model(model).over(beneath)
    return Job(model, typed.over(beneath))
