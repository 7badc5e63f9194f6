"""From the answers to the rows and switches that explain them. No probe is loaded for this."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tidlcheck.base.words import shortened
from tidlcheck.errors import UsageError
from tidlcheck.targets.releases import Release, releases
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.survey.answers import Answer, Survey
from tidlcheck.targets.survey.observed import FaultState, Observed
from tidlcheck.targets.survey.probes import Expectation, Fault, Probe, Refusal, probes_for
from tidlcheck.targets.survey.switches import with_value

Answered = tuple[Probe, Answer]


def answered_in(survey: Survey) -> list[Answered]:
    """The probes of which the survey says something."""
    pairs = ((probe, survey.answers.get(probe.id)) for probe in probes_for(survey.chip.id))
    answered = [(p, a) for p, a in pairs if a and (a.outcome != "unknown" or a.offloaded)]
    for probe, answer in answered:
        if strangers := answer.offloaded.difference(probe.nodes):
            raise UsageError(
                f"{survey.path}: {probe.id} has no node {shortened(min(strangers), 60)!r}; "
                "probes/graphs.json lists each probe's nodes"
            )
    return answered


def infer(survey: Survey, named: Release) -> tuple[Release, Observed]:
    """How the tools behave: as a release, and by the rows in which they differ from it."""
    answered = answered_in(survey)
    if not answered:
        raise UsageError(f"{survey.path}: it answers no probe; run survey.py to its end")
    of_controls = [answer for probe, answer in answered if probe.kind == "control"]
    if of_controls and not any(answer.offloaded for answer in of_controls):
        raise UsageError(
            f"{survey.path}: the tools offloaded none of the probes that every release takes, "
            "so their set-up was broken"
        )
    return explain(survey, answered, _nearest_release(answered, named))


def explain(
    survey: Survey, answered: Sequence[Answered], base: Release
) -> tuple[Release, Observed]:
    inference = _Inference(base, [probe for probe, _ in answered if probe.kind == "control"])
    inference.settle_verdicts([(p, a) for p, a in answered if p.kind not in ("switch", "fault")])
    inference.settle_faults([(p, a) for p, a in answered if p.kind == "fault"])
    for probe, answer in answered:
        if probe.kind == "switch":
            inference.settle_switch(probe, answer)
    asked = len(probes_for(survey.chip.id))
    is_whole = len(answered) >= table("survey")["whole"] * asked
    release = inference.release
    doubted = [p for p in release.doubted_patterns if f"patterns:{p}" not in inference.switches]
    release = replace(release, doubted_patterns=doubted, assumed=release.assumed and not is_whole)
    return release, Observed(
        path=survey.path,
        answered=len(answered),
        asked=asked,
        is_whole=is_whole,
        decisions=inference.decisions,
        faults=inference.faults,
        switches=inference.switches,
        doubted_rows=inference.doubted_rows,
        doubted_operators=inference.doubted_operators,
        unexplained=inference.unexplained,
    )


def _nearest_release(answered: Sequence[Answered], named: Release) -> Release:
    """The named release, unless another's rules fit far better. They then serve where no probe reaches."""
    of_groups = Counter(ids for probe, answer in answered for ids in probe.missed_by(answer))
    misses: Counter[str] = Counter()
    for ids, count in of_groups.items():
        misses.update(dict.fromkeys(ids.split(), count))
    order = list(releases())
    best = min(order, key=lambda id: (misses[id], abs(order.index(id) - order.index(named.id))))
    bounds = table("survey")
    is_far_better = (
        misses[best] <= bounds["nearer-by-share"] * misses[named.id]
        and misses[best] <= misses[named.id] - bounds["nearer-by-probes"]
    )
    return releases()[best] if is_far_better else named


class _Inference:
    def __init__(self, base: Release, controls: Sequence[Probe]) -> None:
        self._base = base
        # These stand around what a switch's probe is about, and have probes of their own.
        self._fillers = {op for probe in controls for op in probe.operators}
        self._switched_operators: set[str] = set()
        self._cleared_by: dict[str, list[Probe]] = {}
        self.release = base
        self.decisions: dict[str, str | None] = {}
        self.faults: dict[str, FaultState] = {}
        self.switches: set[str] = set()
        self.doubted_rows: set[str] = set()
        self.doubted_operators: set[str] = set()
        self.unexplained: set[str] = set()

    def settle_verdicts(self, answered: Sequence[Answered]) -> None:
        """A node that is offloaded clears each row that it meets. One that is not needs a row to blame."""
        seen, others = [], []
        for probe, answer in answered:
            expected = probe.on(self._base.id)
            if expected.shows_verdict and (decision := _decision(probe, answer, expected)):
                refusals = expected.refusals
                if refusals or decision != "accept":
                    seen.append((decision, refusals, probe, answer))
            elif not probe.agrees(answer, expected.answer):
                others.append((probe, answer))
        # Those that meet few rows come first, since they leave no choice.
        seen.sort(key=lambda each: (each[0] != "accept", len(each[1])))
        cleared: set[str] = set()
        for decision, refusals, probe, answer in seen:
            before = next((row.decision for row in refusals if row.decision), "accept")
            if before != decision:
                self._switched_operators.add(probe.operators[probe.subject])
            if decision == "accept":
                cleared.update(self._clear(refusals))
            elif len(refusals) == 1 and before == decision and refusals[0].key not in cleared:
                self.decisions.setdefault(refusals[0].key, decision)  # as for most
            elif not self._blame(decision, refusals, cleared):
                self._doubt(probe, answer, [row.key for row in refusals])
        for probe, answer in others:
            self._doubt_partition(probe, answer)

    def _clear(self, refusals: Sequence[Refusal]) -> list[str]:
        """An exception that accepts the node hides the rows after it."""
        cleared = []
        for place, row in enumerate(refusals):
            if row.decision_if_on != "accept":
                self.decisions[row.key] = None
                cleared.append(row.key)
            elif row.decision or any(later.decision for later in refusals[place + 1 :]):
                self.decisions[row.key] = "accept"
                break
        return cleared

    def _blame(self, decision: str, refusals: Sequence[Refusal], cleared: set[str]) -> bool:
        suspects = [r for r in refusals if r.decision_if_on != "accept" and r.key not in cleared]
        holding = [row for row in suspects if self.decisions.get(row.key, row.decision)]
        alike = [
            row
            for row in (*holding, *suspects)
            if decision == (self.decisions.get(row.key, row.decision) or row.decision_if_on)
        ]
        # Tools may merely refuse a node that others crash on. But a refusal explains no crash.
        culprit = next(iter(alike if decision == "stop" else holding or alike), None)
        if culprit is None or (holding and suspects.index(holding[0]) < suspects.index(culprit)):
            return False
        for row in refusals:
            if row.decision_if_on == "accept":
                self.decisions.setdefault(row.key, None)
        self.decisions.setdefault(culprit.key, decision)
        return True

    def settle_faults(self, answered: Sequence[Answered]) -> None:
        failed = []
        for probe, answer in answered:
            expected = self._with_partition(probe, answer)
            if expected is None:
                self._doubt_partition(probe, answer)
            elif answer.outcome == "ok":
                self._clear_faults(probe, expected)
            elif answer.outcome != "unknown":
                failed.append((probe, answer, expected))
        for probe, answer, expected in sorted(failed, key=lambda each: len(each[2].faults)):
            if probe.asks == "compile" and answer.outcome == "wrong":
                continue
            own = probe.on(self._base.id)
            of_base = {fault.key: fault.severity for fault in own.faults}
            alike = [
                f if f.severity == of_base.get(f.key) else f._replace(severity=of_base.get(f.key))
                for f in expected.faults
                if f.outcome == answer.outcome
            ]
            is_foreseen = own.outcome == answer.outcome
            if is_foreseen and all(fault.severity != "error" for fault in alike):
                continue  # for another reason than these rows
            if culprits := self._culprits(alike):
                self.faults.update((fault.key, "present") for fault in culprits)
            elif expected.outcome != answer.outcome or alike:
                self._doubt(probe, answer, [])

    def _clear_faults(self, probe: Probe, expected: Expectation) -> None:
        for fault in expected.faults:
            if probe.cannot_miss(fault):
                self.faults[fault.key] = "absent"
                self._cleared_by.setdefault(fault.key, []).append(probe)
            elif fault.rule == probe.about:
                self.faults.setdefault(fault.key, "unseen")

    def _is_ruled_out(self, key: str) -> bool:
        """Releases merge layers in their own ways, so a probe must meet the row on all that partition it alike."""
        for probe in self._cleared_by.get(key, ()):
            every = probe.on_each
            meeting = [each for each in every if any(f.key == key for f in each.faults)]
            partitions = {each.answer.offloaded for each in meeting}
            if all(each in meeting for each in every if each.answer.offloaded in partitions):
                return True
        return False

    def _with_partition(self, probe: Probe, answer: Answer) -> Expectation | None:
        """What the rules say of a probe that is partitioned as it was."""
        own = probe.on(self._base.id)
        is_unseen = answer.outcome == "stops" and not answer.offloaded
        if is_unseen or own.answer.offloaded == answer.offloaded:
            return own
        return next((e for e in probe.on_each if e.answer.offloaded == answer.offloaded), None)

    def _culprits(self, met: Sequence[Fault]) -> Sequence[Fault]:
        """The likeliest of the rows that no other probe has cleared, if they tell one story."""
        suspects = [fault for fault in met if not self._is_ruled_out(fault.key)]
        for likeliest in (
            [f for f in suspects if f.severity == "error" or self.faults.get(f.key) == "present"],
            [fault for fault in suspects if fault.severity == "warning"],
        ):
            if likeliest:
                return likeliest
        held = [fault for fault in suspects if fault.severity] or suspects
        return held if len({fault.rule for fault in held}) == 1 else []

    def settle_switch(self, probe: Probe, answer: Answer) -> None:
        expected = probe.on(self._base.id)
        is_expected = probe.agrees(answer, expected.answer)
        others = [value for value, other in expected.if_switched if probe.agrees(answer, other)]
        if is_expected and len(others) < len(expected.if_switched):
            self.switches.add(probe.about)
        elif others and not is_expected:
            self.switches.add(probe.about)
            self.release = with_value(self.release, probe.about, others[0])
        elif not is_expected:
            self._doubt_partition(probe, answer)

    def _doubt_partition(self, probe: Probe, answer: Answer) -> None:
        """Doubts an unexpected answer, unless nodes moved whose rows have been switched."""
        moved = self._moved(probe, answer)
        concerned = moved | (set(probe.operators) - self._fillers)
        is_explained = not concerned.isdisjoint(self._switched_operators | self.doubted_operators)
        if not (moved and is_explained and answer.outcome != "stops"):
            self._doubt(probe, answer, [])

    def _moved(self, probe: Probe, answer: Answer) -> set[str]:
        names = answer.offloaded ^ probe.on(self._base.id).answer.offloaded
        return {op for name, op in zip(probe.nodes, probe.operators, strict=True) if name in names}

    def _doubt(self, probe: Probe, answer: Answer, keys: Sequence[str]) -> None:
        """As narrowly as the probe allows: its rows, or else its operators."""
        self.unexplained.add(probe.id)
        expected = probe.on(self._base.id)
        keys = keys or [*(r.key for r in expected.refusals), *(f.key for f in expected.faults)]
        own = set(probe.operators) - self._fillers
        if probe.kind in ("row", "fault") and keys:
            self.doubted_rows.update(keys)
        elif probe.kind in ("switch", "fault") and own:
            self.doubted_operators |= own & self._moved(probe, answer) or own
        else:
            self.doubted_operators.add(probe.operators[probe.subject])


def _decision(probe: Probe, answer: Answer, expected: Expectation) -> str | None:
    """What the tools did with the subject; None if the answer does not tell."""
    placed = "accept" if probe.nodes[probe.subject] in answer.offloaded else "cpu"
    if answer.outcome != "stops":
        return placed
    if expected.decision == "stop":
        return "stop"
    # It may have stopped after the partition, for a reason that has a probe of its own.
    is_late = any(e.outcome == "stops" and e.decision != "stop" for e in probe.on_each)
    if not is_late:
        return "stop"
    return placed if answer.offloaded else None
