"""Reads a log as people paste it: with colours and times, cut short, or several in one."""

import re
from collections.abc import Iterator
from pathlib import Path

from tidlcheck.base import bounds
from tidlcheck.commands.log.messages import harmless_in, rule_for, signs
from tidlcheck.commands.log.run import Run
from tidlcheck.errors import UsageError
from tidlcheck.targets.stamps import size_in_words, stamp_in_words

_COLOUR = re.compile(r"(?:\x1b|\^\[|\\033|\\x1b|\ufffd)?\[[0-9;]{1,12}m|\x1b\[[0-9;?]*[A-Za-z]")
_PIECE = 1 << 20
_LONGEST_LINE = 2000
_N = r"(\d{1,9})"
_VERSION = re.compile(r"tidl tools version \| (\d\d(?:_\d\d){3})")
_VERSION_IN_PATH = re.compile(r"(?:tidl_j7[a-z0-9]*_|tidl[-_]tools/)(\d\d(?:[_.]\d\d){3})")
_COUNTS = (
    re.compile(
        r"subgraphs created are ?: ?(?P<subgraphs>\d{1,9}).{0,9}"
        r"offloaded nodes - (?P<offloaded>\d{1,9}), total nodes - (?P<total>\d{1,9})"
    ),
    re.compile(
        r"number of subgraphs ?: ?(?P<subgraphs>\d{1,9}) ?, "
        r"(?P<offloaded>\d{1,9}) nodes delegated(?: out of (?P<total>\d{1,9}))?"
    ),
    re.compile(r"\| c7x \| (?P<offloaded>\d{1,9}) \| (?P<subgraphs>\d{1,9}) \|"),
)
_CPU_ROW = re.compile(rf"\| cpu \| {_N} \| x \|")
_STAGE = re.compile(
    r"\[(parsing|optimization|quantization & calibration|memory planning)( for subgraph_\d+)? started\]"
)
_ENDING = re.compile(
    rf"subgraph compiled successfully|all model check passed|\d (?:warnings and|warnings) {_N} errors"
)
_BACKBONE = re.compile(rf"number of od backbone nodes = {_N}")
# These come before a run's counts, so after counts they begin another run.
_OPENINGS = (
    "available execution providers", "tidl_tools_path", "supported tidl layer type", "is meta arch name",
    "preliminary subgraphs created", "libtidl_onnxrt_ep loaded", "tidl tools version",
    "allowlisting layer check", "number of od backbone nodes",
)  # fmt: skip
_OF_STRUCTURE = (
    "|", "started]", "subgraph", "model check passed", " errors", "running ", "calibration iteration",
    "tidl_j7", "tidl-tools/", "tidl_tools/", "tidl_e_dataflow_info_null", "allowlisting", *_OPENINGS,
)  # fmt: skip


def read_log(path: Path) -> list[Run]:
    reader = _Reader()
    for line in _relevant_lines(path):
        reader.take(line)
    runs = [_concluded(run) for run in reader.runs if run.tells_something]
    if not runs:
        raise UsageError(f"{path}: it holds nothing that TIDL prints; a log must be text, in UTF-8")
    return runs


def _relevant_lines(path: Path) -> Iterator[str]:
    """The lines that hold a known text, read in pieces, since a debug log has millions."""
    lists = (*signs("reasons").values(), *signs("failures").values())
    texts = {*_OF_STRUCTURE, *map(str.lower, signs("harmless"))}
    texts.update(words[0] for sign in lists for words in sign)
    for piece in _pieces(path):
        lines = [
            " ".join(line[:_LONGEST_LINE].split()) for line in _COLOUR.sub("", piece).split("\n")
        ]
        whole = "\n".join(lines).lower()
        if present := [re.escape(text) for text in texts if text in whole]:
            search = re.compile("|".join(present)).search
            yield from (line for line in lines if search(line.lower()))


def _pieces(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            while piece := file.read(_PIECE) + file.readline(_LONGEST_LINE):
                yield piece
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


class _Reader:
    def __init__(self) -> None:
        self.runs = [Run()]
        self._in_reasons = False

    @property
    def _run(self) -> Run:
        return self.runs[-1]

    def take(self, line: str) -> None:
        text = line.lower()
        counts = next(filter(None, (pattern.search(text) for pattern in _COUNTS)), None)
        self._begin_if_new(text, has_counts=counts is not None)
        run = self._run
        if version := _VERSION.search(text) or (not run.tidl and _VERSION_IN_PATH.search(text)):
            run.tidl = version[1].replace(".", "_")
        if counts:
            numbers = {name: int(number) for name, number in counts.groupdict().items() if number}
            run.offloaded, run.subgraphs = numbers["offloaded"], numbers["subgraphs"]
            run.total = numbers.get("total")
        if row := _CPU_ROW.search(text):
            run.total = (run.offloaded or 0) + int(row[1])
        if backbone := _BACKBONE.search(text):
            run.backbone = int(backbone[1])
        if "libtidl_onnxrt_ep loaded" in text or "nodes delegated out of" in text:
            run.kind = "inference"
        run.is_old |= "preliminary subgraphs created" in text or "running float import" in text
        run.has_prototxt |= "is meta arch name" in text
        self._follow_stages(text)
        self._find_causes(line, text)

    def _begin_if_new(self, text: str, *, has_counts: bool) -> None:
        run = self._run
        is_opening = has_counts or any(opening in text for opening in _OPENINGS)
        is_past = run.subgraphs is not None or run.failed or run.endings
        # Up to 9.2 a compile prints its options again while it imports.
        is_echo = "tidl_tools_path" in text and not (run.has_all_endings or run.failed)
        if (is_opening and is_past and not is_echo) or (
            "[model compilation started]" in text and run.stage
        ):
            if len(self.runs) >= bounds.MAX_LOGGED_RUNS:
                raise UsageError(
                    f"the log holds more than {bounds.MAX_LOGGED_RUNS:,} runs; cut it up"
                )
            self.runs.append(Run())

    def _follow_stages(self, text: str) -> None:
        run = self._run
        if stage := _STAGE.search(text):
            run.stage = (
                stage[1].replace("quantization & ", "").replace("optimization", "optimisation")
            )
        if "running float import" in text:
            run.stage = "calibration"
            run.in_float_pass = True
        if any(
            t in text
            for t in (
                "running fixed point mode",
                "running calibration in float",
                "calibration iteration",
            )
        ):
            run.stage = "calibration"
            run.in_float_pass = False
            run.calibrated = True
        if (ending := _ENDING.search(text)) and not run.in_float_pass:
            # Compiles that run side by side print their endings late.
            compiles = (run for run in self.runs if run.subgraphs and run.kind == "compile")
            waiting = (run for run in compiles if not (run.has_all_endings or run.failed))
            run = next(waiting, run) if run.has_all_endings else run
            run.endings += 1
        if ending and int(ending[1] or 0):
            run.has_errors = True

    def _find_causes(self, line: str, text: str) -> None:
        run = self._run
        if "| node | node name | reason |" in text:
            self._in_reasons = True
            return
        self._in_reasons &= text.count("|") >= 4 and "| layer |" not in text
        if harmless := harmless_in(text):
            run.harmless.update([harmless])
        elif "tidl_e_dataflow_info_null" in text:
            if run.calibrated and not run.in_float_pass:
                run.add("log.memory-planning", "error", line)
            else:
                run.harmless["TIDL_E_DATAFLOW_INFO_NULL"] = (
                    "is always printed in the first, float pass"
                )
        elif rule := rule_for(text, "reasons"):
            run.add(rule, "warning", line)
        elif rule := rule_for(text, "failures"):
            self._add_failure(rule, line, text)
        elif self._in_reasons or "allowlisting" in text:
            run.add("log.cpu-nodes", "warning", line)

    def _add_failure(self, rule: str, line: str, text: str) -> None:
        run = self._run
        remark = ""
        is_late = "invalid pointer" in text or (
            "aborted" in text and "free(): invalid pointer" in run.harmless
        )
        if is_late and run.has_all_endings:
            run.harmless["free(): invalid pointer"] = (
                "after the last subgraph comes when all is written"
            )
            return
        if sizes := re.findall(rf"\({_N} bytes\)", text):
            tools, board = (size_in_words(int(sizes[place])) for place in (0, -1))
            remark = f"The sizes fit tools of {tools}, and a board with {board}."
        elif stamps := re.findall(r"version - (?:0x)?([0-9a-f]{8})\b", text):
            tools, board = (stamp_in_words(int(stamps[place], 16)) for place in (0, -1))
            remark = f"The tools were {tools}, and the board has {board}."
        elif "segmentation" in text and run.subgraphs is None and not (run.stage or run.calibrated):
            remark = (
                "Up to 9.2, so early a crash is mostly model.shapes-missing, or a missing prototxt."
            )
        elif "floating point" in text:
            remark = "In memory planning, this was seen with a detector's post-processing offloaded without a prototxt."
        run.add(rule, "error", line, remark)


def _concluded(run: Run) -> Run:
    """The run, with the causes that only several lines together show."""
    crashed, unsorted = "log.crash" in run.causes, "log.import-failed" in run.causes
    whole_backbone = run.has_prototxt and run.backbone is not None and run.backbone == run.total
    if (run.backbone == 0 and crashed and run.subgraphs is None) or (whole_backbone and unsorted):
        run.add(
            "detection.head-not-found", "error", f"Number of OD backbone nodes = {run.backbone}"
        )
    if run.subgraphs == 0:
        run.add("partition.nothing-offloaded", "error")
    elif run.stage == "calibration" and not (run.calibrated or run.failed or run.endings):
        run.add("log.too-few-frames", "error")
    # These only repeat that something went wrong, once another cause says what.
    for vague in ("log.crash", "log.import-failed", "log.board-refused"):
        if sum(cause.severity == "error" for cause in run.causes.values()) > 1:
            run.causes.pop(vague, None)
    return run
