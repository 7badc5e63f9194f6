"""What the search starts from, in either format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from tidlcheck.commands.fix.candidate import Candidate, Model
from tidlcheck.commands.fix.evaluator import Evaluator, Tester


@dataclass(frozen=True)
class Setup(Generic[Model]):
    evaluators: Sequence[Evaluator[Model]]  # one for each target
    recipes: Sequence[Mapping[str, object]]  # the options that each of them has beyond the user's
    plain: Candidate[Model]  # with only the changes that cannot do harm
    start: Candidate[Model]
    tester: Tester[Model]
    save: Callable[[Model, Path], None]
