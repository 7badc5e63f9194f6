"""What a log tells of one compile, or of one run of its result."""

from dataclasses import dataclass, field
from typing import Literal

from tidlcheck.base.terms import Severity
from tidlcheck.base.words import shortened

_MOST_LINES = 3
_LONGEST_QUOTE = 200


@dataclass
class Cause:
    rule: str
    severity: Severity
    count: int = 0
    lines: list[str] = field(default_factory=list)  # the first few, from the log
    remark: str = ""


@dataclass
class Run:
    kind: Literal["compile", "inference"] = "compile"
    tidl: str | None = None
    is_old: bool = False  # up to 9.2, which prints no version
    offloaded: int | None = None
    total: int | None = None
    subgraphs: int | None = None
    stage: str | None = None  # the last that began
    endings: int = 0
    has_errors: bool = False  # an ending counts some
    in_float_pass: bool = False
    calibrated: bool = False
    backbone: int | None = None
    has_prototxt: bool = False
    causes: dict[str, Cause] = field(default_factory=dict)
    harmless: dict[str, str] = field(default_factory=dict)

    @property
    def cpu(self) -> int | None:
        return None if self.total is None or self.offloaded is None else self.total - self.offloaded

    @property
    def has_all_endings(self) -> bool:
        return bool(self.subgraphs) and self.endings >= (self.subgraphs or 0)

    @property
    def failed(self) -> bool:
        return self.has_errors or any(cause.severity == "error" for cause in self.causes.values())

    @property
    def finished(self) -> bool:
        return self.has_all_endings and not self.failed

    @property
    def tells_something(self) -> bool:
        return (
            bool(self.causes or self.stage or self.endings or self.tidl)
            or self.subgraphs is not None
        )

    def add(self, rule: str, severity: Severity, line: str = "", remark: str = "") -> None:
        cause = self.causes.setdefault(rule, Cause(rule, severity, remark=remark))
        cause.count += 1
        quote = shortened(line, _LONGEST_QUOTE)
        if quote and quote not in cause.lines and len(cause.lines) < _MOST_LINES:
            cause.lines.append(quote)
