"""One run of `check`, over one model or many."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tidlcheck.cli import output
from tidlcheck.cli.arguments import TargetArguments
from tidlcheck.errors import ModelError, TidlcheckError, UsageError
from tidlcheck.files import refuse_overwriting, write_text
from tidlcheck.pipeline import analyse
from tidlcheck.report.outcome import Outcome, Result, Unusable
from tidlcheck.rulebook.row_files import all_rows
from tidlcheck.target.target import Target
from tidlcheck.workflow.baseline import write_baseline
from tidlcheck.workflow.choices import Choices
from tidlcheck.workflow.gates import gate
from tidlcheck.workflow.jobs import Job, expanded, is_ti_config, job_for


class Run:
    def __init__(
        self,
        paths: Sequence[Path],
        arguments: TargetArguments,
        typed: Choices,
        pictures: Mapping[str, Path | None],
        new_baseline: Path | None,
    ) -> None:
        self._paths, self._arguments, self._typed = paths, arguments, typed
        self._pictures = {kind: place for kind, place in pictures.items() if place}
        self._new_baseline = new_baseline
        self._written: set[Path] = set()

    def results(self) -> Iterator[Result]:
        """A model that cannot be used is a result; an argument that cannot be used ends the run."""
        all_rows()  # while the helper process is still importing
        planned = [plan for path in self._paths for plan in self._plans(path)]
        for plan in planned:
            if isinstance(plan, Unusable):
                yield plan
                continue
            path, job, target = plan
            try:
                analysis = analyse(job.model, target)
            except TidlcheckError as error:
                named = isinstance(error, ModelError) or len(planned) == 1
                yield Unusable(str(job.model), str(error) if named else f"{job.model}: {error}")
                continue
            choices = job.choices
            if self._new_baseline:
                refuse_overwriting(self._new_baseline, job.model)
                write_baseline(self._new_baseline, [analysis])
                choices = replace(choices, baseline=self._new_baseline)
            outcome = gate(analysis, choices, self._arguments.as_typed(job, path))
            yield outcome
            self._draw(outcome, several=len(planned) > 1)
        if self._new_baseline and self._new_baseline.exists():
            output.progress(f"wrote {self._new_baseline}")

    def _plans(self, given: Path) -> Iterator[tuple[Path, Job, Target] | Unusable]:
        paths = [given]
        while paths:
            path = paths.pop(0)
            try:
                if path == given and (listed := expanded(path)) != [path]:
                    paths += [entry for entry in listed if entry != given]
                else:
                    job = job_for(path, self._typed, self._arguments.config)
                    yield path, job, job.choices.target()
            except UsageError as error:
                if not is_ti_config(path):
                    raise
                yield Unusable(str(path), str(error))

    def _draw(self, outcome: Outcome, *, several: bool) -> None:
        model = Path(outcome.analysis.path)
        for kind, place in self._pictures.items():
            if several or place.is_dir():
                place = self._unused(place, model.name, kind)
            refuse_overwriting(place, model, *self._paths)
            if place.suffix.lower() in (".onnx", ".tflite"):  # `--svg a.onnx b.onnx`
                raise UsageError(
                    f"--{kind} takes the file to write, and {place} is named as a model"
                )
            if kind == "svg":
                from tidlcheck.report.picture import svg

                write_text(place, svg.render(outcome.analysis))
            else:
                from tidlcheck.report.page import html

                write_text(place, html.render(outcome))
            output.progress(f"wrote {place}")

    def _unused(self, folder: Path, model_name: str, kind: str) -> Path:
        """Models in different folders may share a name."""
        stem = Path(model_name).stem
        names = (
            f"{stem}-{n}.{kind}" if n > 1 else f"{stem}.{kind}"
            for n in range(1, len(self._written) + 2)
        )
        place = next(folder / name for name in names if folder / name not in self._written)
        self._written.add(place)
        return place
