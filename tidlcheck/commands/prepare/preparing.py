"""The whole of `prepare`. Each step is that of a single command."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tidlcheck.base.files import scratch_folder
from tidlcheck.base.outputs import ONNX, Output
from tidlcheck.base.words import counted
from tidlcheck.commands.accuracy.assessing import Assessment, assess, write_moved_clips
from tidlcheck.commands.cut.cutting import tail_on_cpu
from tidlcheck.commands.fix.candidate import Change
from tidlcheck.commands.prepare.page import page_of
from tidlcheck.commands.prepare.routes import NotEqual, Route, Router
from tidlcheck.commands.prepare.sizes import with_sizes
from tidlcheck.commands.script.origin import Origin, origin_of
from tidlcheck.commands.script.writing import PROTOTXT, Script, plan_compile, write_script
from tidlcheck.errors import NotSimulated
from tidlcheck.estimate.quantisation.grades import USABLE
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.frames.sets import Sources
from tidlcheck.model.loading import load
from tidlcheck.model.running import require_fixed_sizes
from tidlcheck.pipeline import analyse, errors_named_after
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.targets.target import Target

_OF_ACCURACY = "The simulation found that the accuracy needs it"
_HARDLY_VARIES = (
    "Even in float an output hardly depends on these inputs, so its accuracy is not known. "
    "Is the model trained, and are --mean and --scale right?"
)
Progress = Callable[[str], None]


@dataclass(frozen=True)
class Prepared:
    before: Analysis
    routes: Sequence[Route] = ()  # the chosen one first, with its final options
    assessment: Assessment | None = None
    script: Script | None = None  # None if nothing was written
    obstacle: str = ""  # why not
    remarks: Sequence[str] = ()


def prepare(
    path: Path,
    target: Target,
    sources: Sources,
    folder: Path,
    progress: Progress,
    most_cpu_nodes: int | None = None,
) -> Prepared:
    before = analyse(path, replace(target, input_shapes={}))
    if target.is_for_tidl_rt:
        target, most_cpu_nodes = target.through_runtime(), 0
    with errors_named_after(path):
        target, remarks = with_sizes(path, before.graph, target)
        graph = before.graph
        if graph.can_be_resized:
            graph = load(path, target) if target.input_shapes else graph
            require_fixed_sizes(path, graph)
    with scratch_folder() as scratch:
        try:
            routes = Router(
                path, graph, target, sources, scratch, progress, most_cpu_nodes
            ).routes()
        except NotEqual as error:
            return Prepared(before, obstacle=f"no changed model passed the test: {error}")
        result = _assessed(Prepared(before, routes, remarks=remarks), progress)
        # The routes share all but the decoding, which only the whole model does in 8 bits.
        if result.obstacle and routes[0].name == "whole" and routes[1:] and routes[1].is_sound:
            routes = [*routes[1:], replace(routes[0], is_too_inexact=True)]
            result = _assessed(Prepared(before, routes, remarks=remarks), progress)
        if result.obstacle:
            return result
        progress(f"writing {folder}")
        route = result.routes[0]
        with errors_named_after(path):
            origin = _origin(path, target, before, route)

        def page(analysis: Analysis) -> Mapping[str, str]:
            return page_of(analysis.without_commands(), result.assessment)

        script = write_script(route.plan, folder, route.sources.preprocessing, origin, page)
    return replace(result, script=script._replace(analysis=_as_written(script)))


def _assessed(result: Prepared, progress: Progress) -> Prepared:
    """With the cheapest options that hold the first route's accuracy."""
    route, *others = result.routes
    if not route.is_sound:
        why = route.plan.obstacle or "an error remains that neither a change nor an option cures"
        return replace(result, obstacle=why)
    frames, tests, _ = route.sources
    if frames is None:
        return result
    try:
        found = assess(route.path, route.plan.analysis.target, frames, tests, progress, adopts=True)
    except NotSimulated as error:
        why = f"The accuracy was not simulated: {error.why}. compile.py compares one frame with the CPU's."
        return replace(result, remarks=[*result.remarks, why])
    changes = list(route.changes)
    if found.run.compile.clips:
        write_moved_clips(found, Output(route.path, ONNX))
        clips = counted(len(found.run.compile.clips), "Clip")
        changes.append(
            Change(f"Raised the bound of {clips} a little, or TIDL would double it", exact=False)
        )
    reasons = {**route.reasons, **dict.fromkeys(found.assumed, _OF_ACCURACY)}
    plan = route.plan
    if found.assumed or found.run.compile.clips:
        plan = plan_compile(
            route.path, route.target.with_options(found.assumed), route.sources, reasons
        )
    result = replace(
        result, routes=[replace(route, plan=plan, changes=changes), *others], assessment=found
    )
    if found.run.doubled:
        return replace(
            result, obstacle="TIDL would double the bound of a Clip, and no option avoids that"
        )
    unusable = [output for output in found.run.outputs if output.grade not in USABLE]
    if any(
        output.grade == "ruined" and not output.is_all_but_constant("as_hardly_varying")
        for output in unusable
    ):
        why = "TIDL's quantisation ruins an output, under every option that is safe"
        return replace(result, obstacle=why)
    if any(output.is_all_but_constant("as_hardly_varying") for output in unusable):
        return replace(result, remarks=[*result.remarks, _HARDLY_VARIES])
    return result


def _origin(path: Path, target: Target, before: Analysis, route: Route) -> Origin:
    if before.graph.can_be_resized:
        return origin_of(path, load(path, target), tail_on_cpu(path, target))
    origin = origin_of(path, before.graph)
    graph = route.plan.analysis.graph  # only it has the sizes that were asked for
    shapes = (graph.tensors[name].shape or () for name in graph.outputs)
    outputs = [
        each._replace(shape=shape) for each, shape in zip(origin.outputs, shapes, strict=True)
    ]
    return origin._replace(outputs=outputs)


def _as_written(script: Script) -> Analysis:
    target = script.analysis.target
    if META_ARCH_FILE in script.choices:
        target = target.with_options({META_ARCH_FILE: str(script.folder / PROTOTXT)})
    return analyse(script.folder / (script.model or ""), target).without_commands()
