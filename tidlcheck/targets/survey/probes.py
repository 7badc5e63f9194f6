"""The probes of rules/probes/, and what each release's rules expect of them."""

import json
from collections.abc import Mapping, Sequence
from functools import cache, partial
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from tidlcheck.targets.rule_files import RULES
from tidlcheck.targets.survey.answers import Answer

FOLDER = RULES / "probes"
MODELS = FOLDER / "models.tar.xz"
MODEL_INDEX = FOLDER / "models.json"
TABLE = FOLDER / "table.json"
Kind = Literal["control", "operator", "row", "switch", "fault"]


class Refusal(NamedTuple):
    """A verdict's row whose condition the probe's subject meets."""

    key: str  # of the row for this operator
    decision: str | None  # on this release
    decision_if_on: str


class Fault(NamedTuple):
    """A finding's row whose condition the probe meets."""

    key: str
    rule: str
    outcome: str  # of a probe on tools that have the fault
    severity: str | None  # on this release
    is_gross: bool  # it is an error where it is sure
    shows_in_float: bool


# A check with a survey makes thousands of these, and `_make` takes twice as long.
_as_refusal = partial(tuple.__new__, Refusal)
_as_fault = partial(tuple.__new__, Fault)


class Expectation:
    """What one release's rules say of one probe."""

    __slots__ = ("_entry", "_nodes")

    def __init__(self, nodes: Sequence[str], entry: Mapping[str, Any]) -> None:
        self._nodes = nodes
        self._entry = entry

    def _answer(self, entry: Mapping[str, Any]) -> Answer:
        offloaded = frozenset(self._nodes)
        if "cpu" in entry:
            offloaded -= {self._nodes[place] for place in entry["cpu"]}
        return Answer(offloaded, entry.get("outcome", "ok"))

    @property
    def answer(self) -> Answer:
        return self._answer(self._entry)

    @property
    def outcome(self) -> str:
        return str(self._entry.get("outcome", "ok"))

    @property
    def shows_verdict(self) -> bool:
        """Whether the subject is offloaded exactly if no row refuses it."""
        return "refusals" in self._entry

    @property
    def refusals(self) -> list[Refusal]:
        return list(map(_as_refusal, self._entry.get("refusals", ())))

    @property
    def decision(self) -> str:
        """That of the first row which holds."""
        return next((row.decision for row in self.refusals if row.decision), "accept")

    @property
    def faults(self) -> list[Fault]:
        return list(map(_as_fault, self._entry.get("faults", ())))

    @property
    def if_switched(self) -> list[tuple[Any, Answer]]:
        """The other values of the probe's switch that would give another answer."""
        return [(value, self._answer(entry)) for value, entry in self._entry.get("switched", ())]


class Model(NamedTuple):
    """What a probe puts to the tools. It has a file of its own, since a check does not need it."""

    file: str
    options: Mapping[str, object]
    inputs: Sequence[tuple[str, Sequence[int], str]]  # name, shape and type


class Probe(NamedTuple):
    id: str
    kind: Kind
    about: str  # an operator, a rule or a switch
    asks: Literal["partition", "compile", "values"]
    has_float_form: bool  # it has no scales of its own, so TIDL can compute it unrounded
    nodes: Sequence[str]
    operators: Sequence[str]
    subject: int  # the node whose verdict it asks for
    chips: str  # joined by spaces
    expected: Mapping[str, Mapping[str, Any]]  # by the ids of releases, joined by spaces

    @property
    def model(self) -> Model:
        return Model(**_models()[self.id])

    def on(self, release: str) -> Expectation:
        for ids, entry in self.expected.items():
            if release in _split(ids):
                return Expectation(self.nodes, entry)
        raise KeyError(release)

    @property
    def on_each(self) -> list[Expectation]:
        """One for each group of releases."""
        return [Expectation(self.nodes, entry) for entry in self.expected.values()]

    @property
    def runs(self) -> tuple[str, ...]:
        """Its compiles. A fault is sought in float if it shows there, since nothing is rounded."""
        if self.asks != "values" or not self.has_float_form:
            return () if self.asks == "partition" else ("fixed",)
        own = [
            f.shows_in_float for each in self.on_each for f in each.faults if f.rule == self.about
        ]
        return ("float", "fixed") if not own else ("float",) if any(own) else ("fixed",)

    def cannot_miss(self, fault: Fault) -> bool:
        if not fault.is_gross or fault.outcome == "stops":
            return fault.is_gross
        return fault.shows_in_float and (fault.rule == self.about or "float" in self.runs)

    def agrees(self, answer: Answer, expected: Answer) -> bool:
        is_alike = answer.offloaded == expected.offloaded
        return self._agrees(answer, is_alike, expected.outcome)

    def missed_by(self, answer: Answer) -> list[str]:
        """The groups of releases that expect another answer. Each check asks this of every probe."""
        offloaded, outcome = answer
        on_cpu = None
        if len(offloaded) < len(self.nodes):
            on_cpu = [place for place, name in enumerate(self.nodes) if name not in offloaded]
        missing = []
        is_placed = outcome != "stops" or bool(offloaded)
        for ids, entry in self.expected.items():
            is_alike, expected = entry.get("cpu") == on_cpu, entry.get("outcome", "ok")
            if is_alike and expected == outcome:
                continue
            if (is_placed and not is_alike) or not self._agrees(answer, is_alike, expected):
                missing.append(ids)
        return missing

    def _agrees(self, answer: Answer, has_partition: bool, outcome: str) -> bool:
        """Only what the probe asks for counts. A compile that stops may have left no partition."""
        if answer.outcome == "stops" and not answer.offloaded:
            return outcome == "stops"
        if not has_partition or answer.outcome in (outcome, "unknown"):
            return has_partition
        if self.asks == "partition":  # it ends before most of what can stop a compile
            return answer.outcome != "stops"
        return self.asks == "compile" and "stops" not in (answer.outcome, outcome)


@cache
def _split(ids: str) -> frozenset[str]:
    return frozenset(ids.split())


@cache
def _models() -> Any:
    return json.loads(MODEL_INDEX.read_bytes())


_FIELDS = itemgetter(*Probe._fields)


@cache
def probes_for(chip: str) -> list[Probe]:
    """In the order in which they are run."""
    entries = json.loads(TABLE.read_bytes())["probes"]
    return [Probe._make(_FIELDS(entry)) for entry in entries if chip in _split(entry["chips"])]
