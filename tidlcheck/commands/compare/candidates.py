"""Ranks models by what each can become, since few exports suit TIDL as they are."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tidlcheck.base.files import scratch_folder
from tidlcheck.base.outputs import MODELS, Output
from tidlcheck.errors import TidlcheckError
from tidlcheck.findings.analysis import Analysis


class Candidate(NamedTuple):
    exported: Analysis
    fixed: Analysis | None = None  # under the options that it needs; None if `fix` changes nothing
    most_ms: float | None = None

    @property
    def best(self) -> Analysis:
        return self.fixed or self.exported

    @property
    def is_too_slow(self) -> bool:
        """A time that is not known fails too, as in a check."""
        ms = self.best.tally.ms
        return self.most_ms is not None and (ms is None or ms > self.most_ms)

    @property
    def passes(self) -> bool:
        return self.exported.passes and not self.is_too_slow


def after_fix(analysis: Analysis, progress: Callable[[str], None]) -> Analysis | None:
    if not any(f.fixable and f.severity != "note" for f in analysis.findings):
        return None
    from tidlcheck.commands.fix.fixing import fix

    progress(f"fixing a copy of {analysis.path}")
    with scratch_folder() as scratch:
        output = Output(scratch / f"fixed.{analysis.graph.format}", MODELS[analysis.graph.format])
        try:
            fixed = fix(Path(analysis.path), [analysis.target], output, lambda _: None)
        except TidlcheckError:  # its sizes are open, or it cannot be run
            return None
    (result,) = fixed.results
    return result.after if fixed.changes or result.options else None


def ranking(candidates: Sequence[Candidate]) -> list[int]:
    """Their indices: those without an error first, and then by estimated time."""

    def rank(index: int) -> tuple[bool, bool, float]:
        analysis = candidates[index].best
        return not analysis.passes, analysis.tally.ms is None, analysis.tally.latency.ms

    return sorted(range(len(candidates)), key=rank)
