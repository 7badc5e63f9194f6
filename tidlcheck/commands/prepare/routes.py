"""The ways to compile a model: whole; and for a detector, cut at its heads or with a prototxt."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tidlcheck.advice.detectors import CHANGES_OUTPUT
from tidlcheck.base.outputs import MODELS, ONNX, Output
from tidlcheck.base.words import counted
from tidlcheck.commands.cut.cutting import cut, on_cpu, tail_on_cpu
from tidlcheck.commands.fix.candidate import Change, merged
from tidlcheck.commands.fix.fixing import Fixed, fix
from tidlcheck.commands.fix.report import tested
from tidlcheck.commands.meta_arch.writing import Given, write_prototxt
from tidlcheck.commands.prepare.carrying import carried_over
from tidlcheck.commands.script.writing import Plan, plan_compile
from tidlcheck.errors import ModelError, UsageError
from tidlcheck.model.detectors.families import recognise
from tidlcheck.model.frames.inputs import inputs_of
from tidlcheck.model.frames.sets import Sources
from tidlcheck.model.graph import Graph
from tidlcheck.model.halves import find_tail, tail_of
from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.heads import meta_arch_types

Name = Literal["whole", "cut", "prototxt"]
_OF_FIX = "The model needs it, since no change to it does the same"
_OF_PROTOTXT = "TIDL's own layer decodes and suppresses the boxes"


class NotEqual(Exception):
    """No changed model passed the test."""


@dataclass(frozen=True)
class Route:
    name: Name
    path: Path  # of the model to compile
    target: Target  # with the options that the route needs
    reasons: Mapping[str, str]  # for those
    sources: Sources
    plan: Plan
    changes: Sequence[Change]
    ms: float  # with the tail, and before any options for the accuracy
    tail_ms: float
    remarks: Sequence[str] = ()
    is_too_inexact: bool = False  # the simulation rejected it

    @property
    def is_sound(self) -> bool:
        analysis = self.plan.analysis
        return not self.plan.obstacle and analysis.passes and not analysis.unrunnable

    @property
    def rank(self) -> tuple[bool, int, bool, float]:
        needs_own_code = self.target.is_for_tidl_rt and self.name == "cut"
        return not self.is_sound, len(self.plan.analysis.serious_faults), needs_own_code, self.ms


@dataclass(frozen=True)
class Router:
    path: Path
    graph: Graph  # of that file, at the target's sizes if it can be resized
    target: Target
    sources: Sources
    scratch: Path
    progress: Callable[[str], None]
    most_cpu_nodes: int | None

    def routes(self) -> list[Route]:
        """The best first. If there is none, the error is that of the whole model."""
        unsuited: list[str] = []
        routes = list(self._of_detector(unsuited))
        try:
            self.progress("fixing the model as a whole" if routes else "fixing the model")
            routes.insert(0, self._route("whole", self.path, self.target))
        except NotEqual:
            if not routes:
                raise
        routes = [replace(route, remarks=[*route.remarks, *unsuited]) for route in routes]
        return sorted(routes, key=lambda route: route.rank)

    def _of_detector(self, unsuited: list[str]) -> Iterator[Route]:
        """Why a way does not suit the model goes into `unsuited`."""
        found = None if self.target.options.text(META_ARCH_FILE) else recognise(self.graph)
        ways = {"cut at its heads": self._cut} if found and self.graph.can_be_cut else {}
        if found and found.meta_arch_type in meta_arch_types(self.graph, self.target):
            ways["given a prototxt"] = self._with_prototxt
        for words, way in ways.items():
            try:
                yield way()
            except (ModelError, UsageError, NotEqual) as why:
                unsuited.append(f"It could not be {words}: {str(why).rstrip('.')}.")

    def _cut(self) -> Route:
        self.progress("trying it cut at its heads")
        # The tail too must have an opset and types that the board's runtime takes.
        loadable, first = self._fixed(self.path, on_cpu(self.target), "loadable")
        sized = replace(self.target, input_shapes={})
        halves = cut(loadable, sized, None, Output(self._place("halves"), ONNX))
        if not halves.comparison.equal:
            raise NotEqual(tested(halves.comparison))
        heads = counted(len(halves.tensors), "head")
        summary = f"Cut it at its {heads}; run.py decodes them on the CPU, in float"
        return self._route("cut", halves.front, sized, [*first.changes, Change(summary)])

    def _with_prototxt(self) -> Route:
        written = write_prototxt(self.graph, Given())
        if written.is_doubtful:
            raise ModelError(written.remarks[0])
        self.progress("trying it with a prototxt")
        file = self.scratch / "detector.prototxt"
        file.write_text(written.text, "utf-8")
        options = {META_ARCH_TYPE: written.found.meta_arch_type, META_ARCH_FILE: str(file)}
        options |= self.graph.runtime.detector_options
        change = Change(f"Wrote a prototxt for this {written.found.name} detector")
        reasons = dict.fromkeys(options, _OF_PROTOTXT)
        route = self._route(
            "prototxt", self.path, self.target.with_options(options), [change], reasons
        )
        return replace(route, remarks=[f"{CHANGES_OUTPUT} Its thresholds are in the prototxt."])

    def _route(
        self,
        name: Name,
        path: Path,
        target: Target,
        changes: Sequence[Change] = (),
        reasons: Mapping[str, str] = {},
    ) -> Route:
        place, fixed = self._fixed(path, target, name)
        if tail := find_tail(path):
            fix(
                tail,
                [replace(on_cpu(target), input_shapes={})],
                Output(tail_of(place), ONNX),
                lambda _: None,
            )
        (result,) = fixed.results
        reasons = {**reasons, **dict.fromkeys(result.options, _OF_FIX)}
        target = replace(target, input_shapes={}).with_options(result.options)
        old, new = inputs_of(self.graph), inputs_of((result.after or result.before).graph)
        sized = [
            each._replace(shape=self.target.input_shapes.get(each.name, each.shape)) for each in old
        ]
        sources = carried_over(self.sources, sized, new, place.parent)
        plan = plan_compile(place, target, sources, reasons)
        rest = tail_on_cpu(place, target)
        every = merged([*changes, *fixed.changes])
        tail_ms = rest.tally.latency.ms if rest else 0
        ms = plan.analysis.tally.latency.ms + tail_ms
        return Route(name, place, target, reasons, sources, plan, every, ms, tail_ms)

    def _fixed(self, path: Path, target: Target, step: str) -> tuple[Path, Fixed]:
        """The user's frames join the test only if noise shows nothing, since they may be many."""
        output = Output(self._place(step), MODELS[self.graph.format])
        for inputs in dict.fromkeys((None, self.sources.frames)):
            fixed = fix(
                path,
                [target],
                output,
                lambda _: None,
                inputs=inputs,
                most_cpu_nodes=self.most_cpu_nodes,
            )
            if fixed.written:
                return output.path, fixed
            if not (fixed.comparison and fixed.comparison.chaotic):
                break
        raise NotEqual(tested(fixed.comparison) if fixed.comparison else "")

    def _place(self, step: str) -> Path:
        return self.scratch / step / f"{self.path.stem}.{self.graph.format}"
