"""The rules as a survey has changed them."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

# `unseen`: the probe ran well, but that it does so may depend on its values.
FaultState = Literal["present", "absent", "unseen"]


@dataclass(frozen=True, eq=False)
class Observed:
    path: Path
    answered: int = 0
    asked: int = 0
    is_whole: bool = False  # enough was answered to speak for the release
    decisions: Mapping[str, str | None] = field(default_factory=dict)  # by row and operator
    faults: Mapping[str, FaultState] = field(default_factory=dict)  # by row
    switches: Set[str] = frozenset()  # those whose value was seen
    # An answer that no row explains may concern the nodes that meet these, or are of these.
    doubted_rows: Set[str] = frozenset()
    doubted_operators: Set[str] = frozenset()
    unexplained: Set[str] = frozenset()  # the ids of those probes
