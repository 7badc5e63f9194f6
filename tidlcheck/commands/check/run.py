"""One run of `check`, over one model or many."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tidlcheck.base.outputs import BASELINE, Output
from tidlcheck.commands import output
from tidlcheck.commands.arguments import TargetArguments
from tidlcheck.commands.check.pictures import Pictures
from tidlcheck.errors import ModelError, TidlcheckError, UsageError
from tidlcheck.pipeline import analyse
from tidlcheck.targets.target import Target
from tidlcheck.tidl.rulebook.row_files import all_entries
from tidlcheck.workflow.baseline import write_baseline
from tidlcheck.workflow.config import Config
from tidlcheck.workflow.gates import gate
from tidlcheck.workflow.jobs import Job, expanded, is_ti_config, jobs_for
from tidlcheck.workflow.outcome import Result, Unusable


class Run:
    def __init__(
        self,
        paths: Sequence[Path],
        arguments: TargetArguments,
        typed: Config,
        pictures: Pictures,
        new_baseline: Path | None,
    ) -> None:
        self._paths = paths
        self._arguments = arguments
        self._typed = typed
        self._pictures = pictures
        self._new_baseline = new_baseline

    def results(self) -> Iterator[Result]:
        """A result for each model, also for one that cannot be used. A bad argument ends the run."""
        all_entries()  # while the helper process is still importing
        planned = [plan for path in self._paths for plan in self._plans(path)]
        self._pictures.refuse_one_file_for_two(several=len(planned) > 1)
        counts = Counter(plan[1].model for plan in planned if not isinstance(plan, Unusable))
        refused: set[Unusable] = set()
        for plan in planned:
            if isinstance(plan, Unusable):
                yield plan
                continue
            path, job, target = plan
            try:
                analysis = analyse(job.model, target)
            except TidlcheckError as error:
                named = isinstance(error, ModelError) or len(planned) == 1
                unusable = Unusable(
                    str(job.model), str(error) if named else f"{job.model}: {error}"
                )
                if unusable not in refused:  # once is enough for all of its targets
                    refused.add(unusable)
                    yield unusable
                continue
            others = (*analysis.graph.data_files, *self._paths)
            if self._new_baseline:
                inputs = (*job.with_baseline(None).inputs, *others)
                write_baseline(Output(self._new_baseline, BASELINE, inputs), [analysis])
                job = job.with_baseline(self._new_baseline)
            outcome = gate(analysis, job.config, self._arguments.invocation(job, path))
            yield outcome
            stem = job.model.stem
            if counts[job.model] > 1:
                stem += f"-{target.chip.id}-{target.named.id}"
            self._pictures.draw(outcome, stem, [*job.inputs, *others], several=len(planned) > 1)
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
                    jobs = jobs_for(
                        path, self._typed, self._arguments.config or (), output.progress
                    )
                    yield from [(path, job, job.config.target()) for job in jobs]
            except UsageError as error:
                if not is_ti_config(path):
                    raise
                yield Unusable(str(path), str(error))
