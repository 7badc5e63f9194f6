"""Writes a folder to copy to the machine that has TI's tools."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tidlcheck.base.words import counted
from tidlcheck.commands.cut.cutting import tail_on_cpu
from tidlcheck.commands.script import board_apps
from tidlcheck.commands.script.compile_script import compile_script, layer_listing
from tidlcheck.commands.script.folder import filled
from tidlcheck.commands.script.options import Choice, choose, with_choices
from tidlcheck.commands.script.origin import Origin, origin_of
from tidlcheck.commands.script.run_script import run_script, support_files
from tidlcheck.findings.analysis import NOTHING_OFFLOADED, Analysis
from tidlcheck.model.copying import copy_with_shapes
from tidlcheck.model.equality.trials import Trials
from tidlcheck.model.frames.arrays import Arrays
from tidlcheck.model.frames.inputs import PixelMap, inputs_of, pixel_map
from tidlcheck.model.frames.preprocessing import Preprocessing
from tidlcheck.model.frames.sets import Frames, Sources, Split, split_frames
from tidlcheck.model.graph import Graph
from tidlcheck.model.halves import tail_of
from tidlcheck.model.loading import load
from tidlcheck.pipeline import analyse, errors_named_after
from tidlcheck.targets.options import CALIBRATION_FRAMES, META_ARCH_FILE
from tidlcheck.targets.target import Target

PROTOTXT = "model/detector.prototxt"
_RANDOM_FRAMES = 2


class Script(NamedTuple):
    analysis: Analysis  # under the script's own options
    folder: Path
    choices: Mapping[str, Choice]
    remarks: Sequence[str] = ()
    obstacle: str | None = None  # why nothing was written
    model: str | None = None  # within the folder, like `tail`
    tail: str | None = None

    @property
    def passes(self) -> bool:
        return not self.obstacle and self.analysis.passes and not self.analysis.unrunnable


class Plan(NamedTuple):
    """The compile that a folder would hold."""

    analysis: Analysis  # under the choices
    choices: dict[str, Choice]
    split: Split | None
    obstacle: str | None


def plan_compile(
    path: Path, target: Target, sources: Sources, reasons: Mapping[str, str] = {}
) -> Plan:
    """`reasons` are for those of the target's options that are not the user's."""
    target = target.through_runtime()
    with errors_named_after(path):
        graph = load(path, target)
    has_sizes = all(graph.tensors[name].is_static for name in graph.fed_inputs)
    split = None
    if sources.frames and has_sizes:
        split = split_frames(sources.frames, sources.tests, inputs_of(graph), target.options)
    choices = choose(graph, target, len(split.calibration) if split else _RANDOM_FRAMES, reasons)
    analysis = analyse(path, with_choices(target, choices))
    obstacle = _obstacle(analysis, has_sizes=has_sizes) or _why_not_for_tidl_rt(analysis)
    return Plan(analysis, choices, split, obstacle)


def _why_not_for_tidl_rt(analysis: Analysis) -> str | None:
    tally = analysis.tally
    if not analysis.target.is_for_tidl_rt or (tally.subgraphs, tally.cpu_nodes) == (1, 0):
        return None
    has = f"{counted(tally.subgraphs, 'subgraph')} and {counted(tally.cpu_nodes, 'CPU node')}"
    return f"TIDL-RT loads only one subgraph with no CPU node, and this has {has}"


def write_script(
    plan: Plan,
    folder: Path,
    said: Preprocessing,
    origin: Origin | None = None,
    more_files: Callable[[Analysis], Mapping[str, str]] = lambda _: {},
) -> Script:
    """Writes the folder. Without frames, the script calibrates on noise.

    `origin` is of the user's model, if the plan is for one that was made of it.
    """
    analysis, choices = plan.analysis, dict(plan.choices)
    if plan.obstacle:
        return Script(analysis, folder, choices, obstacle=plan.obstacle)
    path, graph, target = Path(analysis.path), analysis.graph, analysis.target
    frames = plan.split.calibration if plan.split else None
    model = f"model/{path.stem}.{graph.format}"
    remarks: list[str] = []
    with filled(folder, remarks) as place:
        (place / "model").mkdir()
        tail = _copy_with_tail(path, graph, target, place / model)
        tail_name = tail_of(Path(model)).as_posix() if tail else None
        written = analyse(place / model, replace(target, input_shapes={}))
        origin = origin or origin_of(path, graph, tail)
        if META_ARCH_FILE in choices:
            shutil.copyfile(str(choices[META_ARCH_FILE].value), place / PROTOTXT)
            choices[META_ARCH_FILE] = replace(choices[META_ARCH_FILE], value=PROTOTXT)
        drawn = (trial.feeds for trial in Trials(inputs_of(graph), (), None))
        count = int(choices[CALIBRATION_FRAMES].value)
        _write_frames(place, islice(frames or drawn, count), "frame" if frames else "random")
        picture = _picture(graph, frames, said)
        for_apps, of_apps = board_apps.files(written, model, origin, picture, has_tail=bool(tail))
        ending = (tail_name, tail) if tail and tail_name else None
        texts = {
            "compile.py": compile_script(written, model, choices, frames.recipe if frames else ""),
            "run.py": run_script(written, model, ending, origin, picture),
            "layers.json": layer_listing(written),
            **dict(support_files()),
            **for_apps,
            **more_files(replace(written, path=model)),
        }
        for name, text in texts.items():
            (place / name).parent.mkdir(exist_ok=True)
            (place / name).write_text(text, "utf-8", newline="\n")
        remarks += [
            *_frame_remarks(plan.split, count, written),
            *_remarks(written, ending),
            *of_apps,
        ]
    # Advice is for the user's file, not for the copy.
    return Script(
        replace(written, path=analysis.path), folder, choices, remarks, None, model, tail_name
    )


def _picture(
    graph: Graph, frames: Frames | None, said: Preprocessing
) -> tuple[PixelMap, Preprocessing] | None:
    """How a picture becomes the input; None if nothing shows that."""
    if frames and frames.pixel_map:
        return frames.pixel_map, frames.preprocessing
    wanted, *others = inputs_of(graph)
    # Arrays that were ready do not show it. Eight bits mostly hold pixels.
    is_shown = frames is None or said.normalises or wanted.dtype in ("int8", "uint8")
    return (
        (pixel_map(said, wanted), said) if is_shown and wanted.channel_axis and not others else None
    )


def _obstacle(analysis: Analysis, *, has_sizes: bool) -> str | None:
    if not analysis.compiles:
        return "the model would not compile"
    if not has_sizes:
        return "an input has no fixed size"
    is_idle = any(finding.rule == NOTHING_OFFLOADED for finding in analysis.findings)
    return "the C7x would have nothing to do" if is_idle else None


def _frame_remarks(split: Split | None, count: int, analysis: Analysis) -> Iterator[str]:
    is_calibrated = analysis.partition.offload.is_calibrated
    if split is None:
        if is_calibrated:
            yield "It calibrates on noise, which is good for timing only."
        return
    if count < split.available and is_calibrated:
        yield (
            f"It calibrates on {count:,} of the {split.available:,} frames, taken evenly, as `accuracy` does. "
            f"-O {CALIBRATION_FRAMES}=N asks for another number."
        )
    yield from split.remarks
    if split.calibration.recipe:
        yield f"The pictures were {split.calibration.recipe}. run.py does the same."


def _remarks(analysis: Analysis, tail: tuple[str, Analysis] | None) -> Iterator[str]:
    if analysis.target.is_for_tidl_rt:
        rest = f" Your own code must then do the work of {tail[0]}." if tail else ""
        yield (
            "It is one subgraph with no CPU node, so TIDL-RT loads the *_tidl_net.bin and *_tidl_io_1.bin "
            f"that compile.py writes to artifacts/, with no need of the standalone importer.{rest}"
        )
    if tail and not tail[1].compiles:
        yield f"The board's runtime may not load {tail[0]}. `tidlcheck prepare` on the whole model sees to that."
    elif tail:
        yield f"The rest of the network is {tail[0]}. run.py runs it on the CPU, after the first part."
    for finding in analysis.findings:
        if finding.rule == "fault.transformer-ort-opt":
            yield f"{finding.details[0]} For that, give --ort-opt disable."


def _copy_with_tail(path: Path, graph: Graph, target: Target, place: Path) -> Analysis | None:
    """Copies the model. If it was cut, this copies its tail too, and gives that."""
    with errors_named_after(path):
        copy_with_shapes(path, graph, target.input_shapes, place)
    if tail := tail_on_cpu(path, target):
        with errors_named_after(Path(tail.path)):
            copy_with_shapes(Path(tail.path), tail.graph, {}, tail_of(place))
    return tail


def _write_frames(folder: Path, frames: Iterable[Arrays], stem: str) -> None:
    """Saves each frame's arrays by position, since an input's name may be any text."""
    (folder / "calibration").mkdir()
    for number, frame in enumerate(frames):
        np.savez_compressed(folder / "calibration" / f"{stem}{number:05}.npz", *frame.values())
