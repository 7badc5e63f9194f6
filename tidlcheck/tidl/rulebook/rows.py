"""A row of the rule table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from tidlcheck.base.terms import Format, Severity
from tidlcheck.targets.target import RowScope
from tidlcheck.tidl.network.views import BoundaryView, LayerView, SubgraphView
from tidlcheck.tidl.nodes.operands import Undetermined
from tidlcheck.tidl.nodes.views import ModelView, NodeView
from tidlcheck.tidl.rulebook import conditions
from tidlcheck.tidl.rulebook.conditions import Condition

# In order. `graph` rows hold whatever lists and patterns say; `limit` rows need a variable input.
VERDICT_STAGES = ("graph", "generic", "release", "reached", "parse", "types", "limit")
# After the partition: `late` rows see offloaded nodes, `imported` rows those that are in no pattern,
# and `cpu` rows the others.
SUBJECTS: dict[str, type[ModelView]] = {
    **dict.fromkeys(VERDICT_STAGES, NodeView),
    "late": LayerView,
    "imported": LayerView,
    "cpu": NodeView,
    "model": ModelView,
    "subgraph": SubgraphView,
    "input": BoundaryView,
    "output": BoundaryView,
}
Decision = Literal["cpu", "stop", "accept"]
PLACEHOLDER = re.compile(r"\{([\w.]+)(:limit)?\}")
EVERY_OPERATOR = "*"
FIRST_CONSTANT = "first-constant"


@dataclass(frozen=True)
class Case:
    """What a row does on some releases and chips: it places the node, or it makes a finding."""

    decision: Decision | None
    severity: Severity | None
    releases: frozenset[str]
    chips: tuple[str, ...]  # ids or sizes; none means all
    formats: tuple[str, ...]
    uncertain: bool

    def is_for_chip(self, scope: RowScope) -> bool:
        return not self.chips or scope.chip.id in self.chips or scope.chip.size in self.chips

    def fits(self, scope: RowScope, model_format: Format) -> bool:
        return (
            scope.release.id in self.releases
            and self.is_for_chip(scope)
            and (not self.formats or model_format in self.formats)
        )


@dataclass(frozen=True, eq=False)
class Row:
    where: str
    key: str  # by which the table of probes names it
    operators: dict[str, tuple[str, ...]]  # by format
    stage: str
    rule: str
    position: int | str | None  # the input that it is about
    when: Condition
    unless: tuple[Condition, ...]
    cases: tuple[Case, ...]  # the first that fits counts
    doubt: frozenset[str]  # releases in which it is not sure whether the row exists
    evidence: str
    says: str
    allows: str  # the limit as someone who designs a network needs it; empty for malformed models
    remedy: str | None
    options: Mapping[str, object] | None  # that cure it, in place of the catalogue's
    final: bool  # later rows would say nothing true of such a node
    unprobed: str  # why no probe can show it

    def case(self, scope: RowScope, model_format: Format) -> Case | None:
        """What the rules say of the release. `in_force` has what a survey makes of that."""
        return next((case for case in self.cases if case.fits(scope, model_format)), None)

    def key_for(self, model_format: Format, op: str) -> str:
        """A release may have a verdict's row for some of its operators only."""
        return f"{self.key} {op if op in self.operators[model_format] else model_format}"

    def subject(self, view: ModelView) -> ModelView | None:
        """The view of the input that the row is about; None if the node has no such input."""
        if self.position is None or not isinstance(view, NodeView):
            return view
        if isinstance(self.position, int):
            return view.at(self.position)
        kinds = [operand.kind for operand in view.inputs]
        return view.at(kinds.index("constant")) if "constant" in kinds else None

    def applies(self, node: ModelView) -> bool | None:
        """Whether the row holds; None if a fact that matters cannot be told."""
        if (view := node if self.position is None else self.subject(node)) is None:
            return False
        outcome = conditions.holds(self.when, view)
        if outcome is False or not self.unless:
            return outcome
        exceptions = [conditions.holds(exception, view) for exception in self.unless]
        return False if any(exceptions) else None if None in exceptions else outcome

    def message(self, view: ModelView) -> str:
        """`says`, with what the model has and what the row's own tests allow."""
        view = self.subject(view) or view
        return PLACEHOLDER.sub(lambda match: self._fill(match[1], bool(match[2]), view), self.says)

    def allowance(self, view: ModelView) -> str:
        """`allows`, with the limits of the view's target."""
        return PLACEHOLDER.sub(lambda match: self._limit_in_words(match[1], view), self.allows)

    def _limit_in_words(self, name: str, view: ModelView) -> str:
        test = self.test_on(name)
        assert test is not None  # reading the row made sure of it
        if test.key is not None and test.key.subject is not ModelView:
            return "; ".join(f"{conditions.wording(v)} at {key}" for key, v in test.operand.items())
        limit = test.limit(view)
        written = (
            [v for v in limit if v != conditions.OMITTED] if isinstance(limit, list) else limit
        )
        return conditions.wording(written)

    def test_on(self, name: str) -> conditions.Test | None:
        tests = (test for condition in (self.when, *self.unless) for test in condition)
        return next((test for test in tests if test.name == name), None)

    def _fill(self, name: str, is_limit: bool, view: ModelView) -> str:
        test = self.test_on(name) if is_limit else None
        try:
            value = (
                test.limit(view) if test else conditions.find_fact(name, type(view)).compute(view)
            )
        except Undetermined:
            return "unknown"
        if isinstance(value, list):
            value = [item for item in value if item != conditions.OMITTED]
        return conditions.wording(value)
