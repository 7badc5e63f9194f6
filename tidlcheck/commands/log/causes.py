"""What the lines of a run say went wrong."""

import re

from tidlcheck.commands.log.lines import Line
from tidlcheck.commands.log.messages import harmless_in, reason_for, rule_for, setting
from tidlcheck.commands.log.run import Run
from tidlcheck.findings.analysis import NOTHING_OFFLOADED, PC_ONLY
from tidlcheck.targets.stamps import size_in_words, stamp_in_words

# In lower case, a part of whatever _ERROR matches.
OF_ERRORS = (
    "error",
    "fatal",
    "killed",
    "interrupt",
    "assert",
    "terminate called",
    "abort",
    "[e:",
    "failed to load",
)
_ERROR = re.compile(
    r"ERROR ?[:\]]|\bFATAL\b|(?:^|\d\S* )error: |\w(?:Error|Exception): |\[ONNXRuntimeError\]|\[E:onnxruntime|EP Error"
    r"|KeyboardInterrupt|(?:^|\s)Killed(?:\s|$)|Assertion .* failed|terminate called|\bAbort(?:ed|ing)\b"
    r"|Failed to load delegate"
)
_NO_ERROR = re.compile(r"VX_ZONE_ERROR(?:\W*Enabled|.*tivxQueueGet)")
_UNKNOWN = "log.error"
_UNEXPLAINED = "log.cpu-nodes"
_AT_EXIT = "free(): invalid pointer"
_RECORDS = {5: "weights", 15: "weights", 7: "feature maps", 9: "traces; lower debug_level"}


def read_reason_row(run: Run, row: str, *, is_sure: bool) -> None:
    op, _, reason = (cell.strip() for cell in ["", "", *row.split("|")[-4:-1]][-3:])
    text = reason.lower()
    if op.lower() == "resize" and (harmless := harmless_in(text)):
        run.harmless.update([harmless])
    elif (rule := reason_for(text, op)) or is_sure:
        run.add(rule or _UNEXPLAINED, "warning", row)


def read_line(run: Run, line: Line, events: set[str]) -> None:
    quote, text = line.text, line.text.lower()
    if line.form == "exception":
        _add_error(run, rule_for(text, "failures") or _UNKNOWN, quote)
    elif harmless := harmless_in(text):
        run.harmless.update([harmless])
    elif "no-plan" in events and run.calibrated and not run.in_float_pass:
        _add_error(run, "log.memory-planning", quote)
    elif "no-plan" in events:
        run.harmless["TIDL_E_DATAFLOW_INFO_NULL"] = "is always printed in the first, float pass"
    elif rule := rule_for(text, "notes"):
        run.add(rule, "note", quote)
    elif rule := rule_for(text, "warnings"):
        run.add(rule, "warning", quote)
    elif rule := rule_for(text, "failures"):
        _add_error(run, rule, quote)
    elif "aside" in events and not _is_error(quote):
        return
    elif rule := _refusal(run, text, events, is_error=_is_error(quote)):
        run.add(rule, "warning", quote)
        if run.is_importing or run.is_standalone:
            run.late_refusals.add(rule)
    elif _is_error(quote):
        _add_error(run, _UNKNOWN, quote)


def _refusal(run: Run, text: str, events: set[str], *, is_error: bool) -> str | None:
    """Some reasons are so short that a line from a board, or from Python, may hold their words."""
    is_importers = not is_error or "refusal" in events or "tidl" in text or run.stage == "parsing"
    rule = reason_for(text) if is_importers and not run.is_on_board else None
    return rule or (_UNEXPLAINED if "refusal" in events and not is_error else None)


def _is_error(line: str) -> bool:
    return bool(_ERROR.search(line)) and not _NO_ERROR.search(line)


def _add_error(run: Run, rule: str, line: str) -> None:
    text = line.lower()
    is_at_exit = _AT_EXIT in text or ("aborted" in text and _AT_EXIT in run.harmless)
    if is_at_exit and run.has_all_endings:
        run.harmless[_AT_EXIT] = "after the last subgraph comes when all is written"
    elif rule == "log.memory-planning" and run.is_float:
        return
    elif rule != _UNKNOWN or not (run.failed and any(t in text for t in setting("consequences"))):
        run.failed_afterwards |= run.has_all_endings and not run.failed and rule == _UNKNOWN
        run.add(rule, "error", line, _remark(run, text))


def _remark(run: Run, text: str) -> str:
    if sizes := re.findall(r"\((\d{1,9}) bytes\)", text):
        tools, board = (size_in_words(int(sizes[place])) for place in (0, -1))
        return f"The sizes fit tools of {tools}, and a board with {board}."
    if stamps := re.findall(r"version - (?:0x)?([0-9a-f]{8})\b", text):
        tools, board = (stamp_in_words(int(stamps[place], 16)) for place in (0, -1))
        return f"The tools were {tools}, and the board has {board}."
    if record := re.search(r"memory record (\d{1,9})", text):
        if what := _RECORDS.get(int(record[1])):
            return f"That record holds the {what}."
        return "That record is small, so other subgraphs or programs have filled the heap."
    if "segmentation" in text and run.subgraphs is None and not (run.stage or run.is_on_board):
        return "Up to 9.2, so early a crash is mostly model.shapes-missing, or a missing prototxt."
    if "floating point" in text:
        return "In memory planning, this was seen with a detector's post-processing offloaded without a prototxt."
    return "The system ended it, mostly for lack of memory." if "killed" in text.split() else ""


def concluded(run: Run) -> Run:
    """The run, with the causes that only several lines together show."""
    if run.is_standalone and run.subgraphs is None:
        run.subgraphs = 1
    if run.failed or not (run.has_all_endings or run.is_float):
        for rule in run.late_refusals:  # by then no node can go to the CPU
            run.causes[rule].severity = "error"
    crashed, unsorted = "log.crash" in run.causes, "log.import-failed" in run.causes
    whole_backbone = run.has_prototxt and run.backbone is not None and run.backbone == run.total
    if (run.backbone == 0 and crashed and run.subgraphs is None) or (whole_backbone and unsorted):
        backbone = f"Number of OD backbone nodes = {run.backbone}"
        run.add("detection.head-not-found", "error", backbone)
    if run.subgraphs == 0:
        run.add(NOTHING_OFFLOADED, "error")
    elif run.is_float:
        run.add(PC_ONLY, "warning")
    elif run.stage == "calibration" and not (run.calibrated or run.failed or run.endings):
        run.add("log.too-few-frames", "error")
    if run.open_calls and not run.failed:
        run.add("log.hang", "error", list(run.open_calls.values())[-1])
    if run.bad_ending and not run.errors:
        run.add("log.import-failed", "error", run.bad_ending)
    for vague in setting("vague"):
        if any(rule not in (vague, _UNKNOWN) for rule in run.errors):
            run.causes.pop(vague, None)
    if _UNKNOWN in run.causes:
        run.causes.pop("log.import-failed", None)
    return run
