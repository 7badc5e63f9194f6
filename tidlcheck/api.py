"""The Python interface. It imports the rest on first use, so that `--help` stays quick."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tidlcheck.errors import UsageError
from tidlcheck.isolated import exclusively

if TYPE_CHECKING:
    from tidlcheck.diagnose.analysis import Analysis


class Report:
    """What `check` found. `str(report)` is the terminal report."""

    def __init__(self, analysis: "Analysis") -> None:
        self._analysis = analysis

    @property
    def compiles(self) -> bool:
        """False if the compile would stop, or its result could not run."""
        return self._analysis.compiles

    @exclusively()
    def to_dict(self) -> dict[str, Any]:
        """The report as plain data: one entry of `models` in `--format json`."""
        from tidlcheck.report.data import model_data

        return model_data(self._analysis)

    @exclusively()
    def __str__(self) -> str:
        from tidlcheck.report.text import render
        from tidlcheck.workflow.outcome import Outcome

        return str(render(Outcome.ungated(self._analysis)))


@exclusively()
def check(
    path: str | os.PathLike[str],
    soc: str,
    tidl: str | None = None,
    options: Mapping[str, object] | None = None,
    ort_opt: str = "basic",
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    limits: Mapping[str, int] | None = None,
    rules: str | os.PathLike[str] | None = None,
) -> Report:
    """Predict TIDL's partition of an ONNX or TFLite model.

    `options` takes TI's own option names and values. A model that would not compile gives a
    report; a file or an argument that cannot be used raises a TidlcheckError.
    """
    from tidlcheck.pipeline import analyse
    from tidlcheck.targets.target import resolve_target

    rule_file = None if rules is None else _as_path(rules)
    target = resolve_target(soc, tidl, options, ort_opt, input_shapes, limits, rule_file)
    return Report(analyse(_as_path(path), target))


def _as_path(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(path)
    except TypeError as error:
        raise UsageError(f"a file's path is expected, not a {type(path).__name__}") from error
