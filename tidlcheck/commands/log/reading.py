"""Follows the runs of a log, which may be cut short or hold several."""

import re
from pathlib import Path

from tidlcheck.base import bounds
from tidlcheck.commands.log import causes
from tidlcheck.commands.log.lines import Line, relevant_lines
from tidlcheck.commands.log.messages import events_in, known_texts
from tidlcheck.commands.log.run import Run
from tidlcheck.errors import UsageError

_N = r"(\d{1,9})"
_VERSION = re.compile(r"tidl tools version \| (\d\d(?:_\d\d){3})")
_VERSION_IN_PATH = re.compile(r"(?:tidl_j7[a-z0-9]*_|tidl[-_]tools/)(\d\d(?:[_.]\d\d){3})")
_COUNTS = re.compile(
    rf"subgraphs created are ?: ?{_N}.{{0,9}}offloaded nodes - {_N}, total nodes - {_N}"
    rf"|number of subgraphs ?: ?{_N} ?, {_N} nodes delegated(?: out of {_N})?"
)
_C7X_ROW = re.compile(rf"\| c7x \| {_N} \| {_N} \|")
_CPU_ROW = re.compile(rf"\| cpu \| {_N} \| x \|")
_STAGE = re.compile(
    r"\[(parsing|optimization|quantization & calibration|memory planning)( for subgraph_\S+)? started\]"
)
_ENDING = re.compile(
    rf"subgraph compiled successfully|all model check passed|\d (?:warnings and|warnings) {_N} errors"
)
_BACKBONE = re.compile(rf"number of od backbone nodes = {_N}")
_BENCHMARK = re.compile(r"(?:info|success): ?[\d-]+: (running|import|infer|benchmark results) -")
_OF_STRUCTURE = (
    "started]", "subgraph", "model check passed", " errors", "tidl_j7", "tidl-tools/", "tidl_tools/",
    "info:", "success:", "| c7x |", "| cpu |",
)  # fmt: skip


def read_log(path: Path) -> list[Run]:
    reader = _Reader()
    for line in relevant_lines(path, (*known_texts(), *causes.OF_ERRORS, *_OF_STRUCTURE)):
        reader.take(line)
    runs = _without_side_runs([causes.concluded(run) for run in reader.runs if run.tells_something])
    if not runs:
        raise UsageError(f"{path}: it holds nothing that TIDL prints; a log must be text, in UTF-8")
    return runs


def _without_side_runs(runs: list[Run]) -> list[Run]:
    """A compile script also checks in float first, and emulates its result. Those count only if they fail."""
    kept: list[Run] = []
    for run in runs:
        last = kept[-1] if kept else None
        if last and last.kind == "compile" and run.kind == "inference" and run.is_quiet_on_pc:
            last.succeeded |= run.succeeded
            continue
        if (
            last
            and last.is_float
            and not last.failed
            and run.kind == "compile"
            and not run.is_float
        ):
            kept.pop()
        kept.append(run)
    return kept


class _Reader:
    def __init__(self) -> None:
        self.runs = [Run()]
        self._in_reasons = False

    def take(self, line: Line) -> None:
        text = line.text.lower()
        if line.form == "row" and self._takes_row(line.text, text):
            return
        self._in_reasons = False
        events = events_in(text)
        counts = _counts_in(text)
        benchmark = _BENCHMARK.search(text)
        is_opening = "opening" in events or bool(benchmark and benchmark[1] == "running")
        # TFLite's delegate ends a compile with its counts.
        is_repeat = "compile" in events and self.runs[-1].is_compile
        self._begin_if_new(text, events, is_opening or (counts is not None and not is_repeat))
        run = self.runs[-1]
        if counts:
            run.subgraphs, run.offloaded = counts[:2]
            run.total = counts[2] or run.total
        if benchmark:
            _follow_benchmark(run, benchmark[1], text)
        _read_figures(run, text)
        _follow_events(run, events, line.text)
        self._count_ending(line.text, text)
        if line.form != "row":
            causes.read_line(run, line, events)

    def _takes_row(self, row: str, text: str) -> bool:
        """Whether it is a reason, or a row that tells nothing."""
        if "| node | node name | reason |" in text:
            self._in_reasons = True
        elif any(sign in text for sign in ("| c7x |", "| cpu |", "tidl tools version")):
            return False
        elif "| layer |" in text or "| core |" in text:
            self._in_reasons = False
        elif self._in_reasons or not self.runs[-1].stage:  # or the table's head was not pasted
            causes.read_reason_row(self.runs[-1], row, is_sure=self._in_reasons)
        return True

    def _begin_if_new(self, text: str, events: set[str], is_opening: bool) -> None:
        run = self.runs[-1]
        if is_opening and run.is_of_a_body:
            run.forget_partition()
        is_past = run.subgraphs is not None or run.failed or run.endings
        # Up to 9.2 a compile prints its options again while it imports.
        is_echo = "tidl_tools_path" in text and not (run.has_all_endings or run.failed)
        is_echo |= "tidl_tools_path" in text and "error" in text
        is_echo |= "allowlisting layer check" in text and run.is_importing and not run.endings
        if (is_opening and is_past and not is_echo) or (
            "compile-begins" in events and run.is_begun
        ):
            if len(self.runs) >= bounds.MAX_LOGGED_RUNS:
                raise UsageError(
                    f"the log holds more than {bounds.MAX_LOGGED_RUNS:,} runs; cut it up"
                )
            follows_compile = run.is_compile and (run.has_all_endings or run.is_float)
            self.runs.append(Run(is_inference=follows_compile and "opening" not in events))

    def _count_ending(self, line: str, text: str) -> None:
        run = self.runs[-1]
        ending = _ENDING.search(text)
        if ending and not run.in_float_pass:
            # Compiles that run side by side print their endings late.
            compiles = (run for run in self.runs if run.subgraphs and run.kind == "compile")
            waiting = (r for r in compiles if not (r.has_all_endings or r.failed or r.is_float))
            run = next(waiting, run) if run.has_all_endings else run
            run.endings += 1
            run.is_compile = True
        if ending and int(ending[1] or 0):
            run.bad_ending = line


def _counts_in(text: str) -> tuple[int, int, int | None] | None:
    """The subgraphs, the offloaded nodes, and all nodes."""
    if row := _C7X_ROW.search(text):
        return int(row[2]), int(row[1]), None
    if not (found := _COUNTS.search(text)):
        return None
    subgraphs, offloaded, *total = map(int, filter(None, found.groups()))
    return subgraphs, offloaded, next(iter(total), None)


def _read_figures(run: Run, text: str) -> None:
    if version := _VERSION.search(text) or (not run.tidl and _VERSION_IN_PATH.search(text)):
        run.tidl = version[1].replace(".", "_")
    if row := _CPU_ROW.search(text):
        run.total = (run.offloaded or 0) + int(row[1])
        run.is_compile = True
    if backbone := _BACKBONE.search(text):
        run.backbone = int(backbone[1])


def _follow_benchmark(run: Run, step: str, text: str) -> None:
    """TI's benchmark often keeps the compiler's own lines out of its log."""
    run.is_compile |= step == "import"
    run.is_inference |= step == "infer"
    run.is_in_benchmark = True
    if step == "benchmark results" and (count := re.search(rf"num_subgraphs\W+{_N}", text)):
        run.subgraphs = int(count[1])
        run.succeeded = run.has_run = True


def _follow_events(run: Run, events: set[str], line: str) -> None:
    if stage := _STAGE.search(line.lower()):
        run.stage = stage[1].replace("quantization & ", "").replace("optimization", "optimisation")
    if events & {"float-pass", "calibration"}:
        run.stage = "calibration"
        run.in_float_pass = "float-pass" in events
        run.calibrated |= "calibration" in events
    run.is_compile |= "compile" in events or run.stage is not None
    run.is_inference |= "inference" in events
    run.is_on_board |= "board" in events
    run.is_old |= "old" in events
    run.is_float |= "bits-of-float" in events
    run.is_standalone |= "standalone" in events
    run.has_prototxt |= "prototxt" in events
    run.has_run |= "inference-ends" in events
    for call in ("graph", "invoke"):
        if f"{call}-begins" in events:
            run.open_calls[call] = line
        if f"{call}-ends" in events:
            run.open_calls.pop(call, None)
