"""The Python interface. It imports the rest on first use, so that `--help` stays quick."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from tidlcheck.base.isolated import exclusively
from tidlcheck.errors import ModelError, UsageError

if TYPE_CHECKING:
    from io import BytesIO

    from onnx import ModelProto

    from tidlcheck.findings.analysis import Analysis
    from tidlcheck.formats.lines import Lines


class _Program(Protocol):
    @property
    def model_proto(self) -> "ModelProto": ...


_File: TypeAlias = str | os.PathLike[str]
_Model: TypeAlias = "_File | bytes | BytesIO | ModelProto | _Program"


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
        from tidlcheck.formats.data import model_data

        return model_data(self._analysis)

    def assert_passes(
        self,
        *,
        fail_on: Literal["error", "warning"] = "error",
        max_ms: float | None = None,
        max_cpu_nodes: int | None = None,
        max_subgraphs: int | None = None,
    ) -> None:
        """Raise an AssertionError that holds the whole report, where the command line would fail."""
        __tracebackhide__ = True  # pytest then shows the caller's line
        from tidlcheck.formats.text import render
        from tidlcheck.workflow.config import Config
        from tidlcheck.workflow.gates import gate
        from tidlcheck.workflow.outcome import Outcome

        if fail_on not in ("error", "warning"):
            raise UsageError(f"fail_on is error or warning, not {fail_on!r}")
        gates = Config(
            fail_on=fail_on, max_ms=max_ms, max_cpu_nodes=max_cpu_nodes, max_subgraphs=max_subgraphs
        )
        with exclusively():
            outcome = gate(self._analysis, gates, Outcome.ungated(self._analysis).invocation)
            failure = None if outcome.passed else str(render(outcome))
        if failure:
            raise AssertionError(failure)

    @exclusively()
    def _lines(self) -> "Lines":
        from tidlcheck.formats.text import render
        from tidlcheck.workflow.outcome import Outcome

        return render(Outcome.ungated(self._analysis))

    def __str__(self) -> str:
        return str(self._lines())

    @exclusively()
    def __repr__(self) -> str:
        from tidlcheck.base.words import shortened
        from tidlcheck.formats.phrases import in_one_line

        analysis = self._analysis
        return (
            f"<Report of {in_one_line(analysis, analysis.findings, shortened(analysis.path, 40))}>"
        )

    def _repr_html_(self) -> str:
        from tidlcheck.formats.notebook import render

        return render(self._lines())


@dataclass(frozen=True, repr=False)
class FixResult:
    """What `fix` made."""

    model: "ModelProto | bytes"  # for TFLite, the file's bytes
    report: Report  # on `model`, under `options`
    options: dict[str, object]  # to compile it with: the caller's, and those that it needs

    def __repr__(self) -> str:
        return f"<FixResult with options {self.options!r} and {self.report!r}>"


@exclusively()
def check(
    path: _Model,
    soc: str | None = None,
    tidl: str | None = None,
    options: Mapping[str, object] | None = None,
    ort_opt: str = "basic",
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    limits: Mapping[str, int] | None = None,
    rules: _File | None = None,
    sdk: str | None = None,
    runtime: str | None = None,
    survey: _File | None = None,
) -> Report:
    """Predict what TIDL makes of an ONNX or TFLite model.

    `path` may also be the model itself: bytes, an onnx.ModelProto, or what torch.onnx.export
    returns. `options` takes TI's own option names and values. A model that would not compile gives
    a report; a file or an argument that cannot be used raises a TidlcheckError.
    """
    from tidlcheck.model.in_memory import as_file
    from tidlcheck.pipeline import analyse
    from tidlcheck.targets.target import resolve_target

    chosen = (soc, tidl, options, ort_opt, input_shapes, limits, _as_path(rules))
    target = resolve_target(*chosen, sdk=sdk, runtime=runtime, survey=_as_path(survey))
    with as_file(path) as (file, name):
        return Report(replace(analyse(file, target), path=name))


@exclusively()
def fix(
    path: _Model,
    soc: str | None = None,
    tidl: str | None = None,
    options: Mapping[str, object] | None = None,
    ort_opt: str = "basic",
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    limits: Mapping[str, int] | None = None,
    rules: _File | None = None,
    sdk: str | None = None,
    runtime: str | None = None,
    survey: _File | None = None,
    inputs: object = None,
    max_cpu_nodes: int | None = None,
) -> FixResult:
    """Rewrite an ONNX or TFLite model for TIDL, and test that it is equal. The given model stays as it is.

    `inputs` join that test: a path as for --inputs, an array, arrays by input name, or a list of
    either. If no result passes the test, a ModelError is raised.
    """
    from tidlcheck.base.files import scratch_folder
    from tidlcheck.base.outputs import MODELS, Output
    from tidlcheck.commands.fix import fixing
    from tidlcheck.commands.fix.report import tested
    from tidlcheck.model.frames.sets import source_of
    from tidlcheck.model.in_memory import IN_MEMORY, as_file, from_file
    from tidlcheck.model.sniff import format_of
    from tidlcheck.pipeline import errors_named_after
    from tidlcheck.targets.target import resolve_target

    chosen = (soc, tidl, options, ort_opt, input_shapes, limits, _as_path(rules))
    target = resolve_target(*chosen, sdk=sdk, runtime=runtime, survey=_as_path(survey))
    with as_file(path) as (file, name), scratch_folder() as scratch:
        frames = None if inputs is None else source_of(inputs, scratch / "inputs")
        with errors_named_after(file):
            kind = MODELS[format_of(file)]
        output = Output(scratch / f"fixed{kind.suffix}", kind)
        fixed = fixing.fix(
            file, [target], output, lambda _: None, inputs=frames, most_cpu_nodes=max_cpu_nodes
        )
        after = fixed.results[0].after
        if after is None:
            raise ModelError(f"{name}: {fixed.comparison and tested(fixed.comparison)}")
        report = Report(replace(after, path=IN_MEMORY))
        return FixResult(from_file(output.path), report, dict(after.target.given_options))


def _as_path(path: _File | None) -> Path | None:
    try:
        return None if path is None else Path(path)
    except TypeError as error:
        raise UsageError(f"a file's path is expected, not a {type(path).__name__}") from error
