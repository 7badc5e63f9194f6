"""What a log tells of one compile, or of one run of its result."""

from dataclasses import dataclass, field
from typing import Literal

from tidlcheck.base.terms import Severity

_MOST_LINES = 3
_LONGEST_QUOTE = 320


@dataclass
class Cause:
    rule: str
    severity: Severity
    count: int = 0
    lines: list[str] = field(default_factory=list)  # the first few, from the log
    remark: str = ""


@dataclass
class Run:
    is_compile: bool = False  # which outweighs the next two, since calibration runs the network
    is_inference: bool = False
    is_on_board: bool = False
    is_old: bool = False  # up to 9.2, which prints no version
    is_float: bool = False
    is_standalone: bool = False
    is_in_benchmark: bool = False
    tidl: str | None = None
    offloaded: int | None = None
    total: int | None = None
    subgraphs: int | None = None
    stage: str | None = None  # the last that began
    endings: int = 0
    bad_ending: str = ""  # one that counts errors
    in_float_pass: bool = False
    calibrated: bool = False
    backbone: int | None = None
    has_prototxt: bool = False
    has_run: bool = False  # an inference ended
    succeeded: bool = False  # TI's benchmark ran the result
    failed_afterwards: bool = False  # the first error came when the compile was whole
    open_calls: dict[str, str] = field(default_factory=dict)  # that began, with their lines
    late_refusals: set[str] = field(default_factory=set)
    causes: dict[str, Cause] = field(default_factory=dict)
    harmless: dict[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> Literal["compile", "inference"]:
        is_run = (self.is_inference or self.is_on_board) and not self.is_compile
        return "inference" if is_run else "compile"

    @property
    def cpu(self) -> int | None:
        return None if self.total is None or self.offloaded is None else self.total - self.offloaded

    @property
    def is_importing(self) -> bool:
        """Whether the partition is settled."""
        return self.stage not in (None, "parsing")

    @property
    def is_begun(self) -> bool:
        return bool(self.stage or self.failed) or (
            self.subgraphs is not None and not self.is_compile
        )

    @property
    def is_of_a_body(self) -> bool:
        """TIDL is also asked about the bodies of If and Loop, and prints a summary for each."""
        return (self.total, self.subgraphs) == (1, 0) and not self.failed

    def forget_partition(self) -> None:
        self.offloaded = self.total = self.subgraphs = None

    @property
    def has_all_endings(self) -> bool:
        return bool(self.subgraphs) and self.endings >= (self.subgraphs or 0)

    @property
    def errors(self) -> list[str]:
        return [rule for rule, cause in self.causes.items() if cause.severity == "error"]

    @property
    def failed(self) -> bool:
        return bool(self.bad_ending or self.errors)

    @property
    def is_quiet_on_pc(self) -> bool:
        return not (self.is_on_board or self.failed)

    @property
    def finished(self) -> bool:
        if self.kind == "inference":
            return self.has_run and not self.failed
        # At 32 bits there is no ending.
        is_whole = self.has_all_endings or self.succeeded or (self.is_float and self.is_importing)
        return is_whole and not self.failed

    @property
    def passes(self) -> bool:
        return self.finished or (self.kind == "inference" and not self.failed)

    @property
    def tells_something(self) -> bool:
        signs = (self.causes, self.stage, self.endings, self.tidl, self.open_calls, self.has_run)
        return any(signs) or self.is_on_board or self.is_in_benchmark or self.subgraphs is not None

    def add(self, rule: str, severity: Severity, line: str = "", remark: str = "") -> None:
        cause = self.causes.get(rule) or self.causes.setdefault(rule, Cause(rule, severity))
        cause.count += 1
        cause.remark = cause.remark or remark
        if severity == "error":
            cause.severity = severity
        if line and len(cause.lines) < _MOST_LINES and (quote := _quoted(line)) not in cause.lines:
            cause.lines.append(quote)


def _quoted(line: str) -> str:
    """A long message of Python's has its cause at the end."""
    half = _LONGEST_QUOTE // 2
    return line if len(line) <= _LONGEST_QUOTE else f"{line[:half]}...{line[-half:]}"
