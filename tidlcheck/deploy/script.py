"""Writes a folder to copy to the machine that has TI's tools."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from itertools import islice
from pathlib import Path

import numpy as np

from tidlcheck.accuracy.scheme import decibels
from tidlcheck.deploy import board_apps
from tidlcheck.deploy.cutting import tail_of
from tidlcheck.deploy.options import FRAMES, Choice, choose, with_choices
from tidlcheck.diagnose.analysis import NOTHING_OFFLOADED, Analysis
from tidlcheck.errors import UsageError
from tidlcheck.execute.frames import Arrays, FrameSource, inputs_of
from tidlcheck.execute.preparing import with_shapes
from tidlcheck.execute.trials import Trials
from tidlcheck.execute.weight_store import WeightStore, read_whole
from tidlcheck.files import scratch_folder, staged_folder
from tidlcheck.graph import Graph
from tidlcheck.load.model import load
from tidlcheck.load.onnx import shapes
from tidlcheck.pipeline import analyse, errors_named_after
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.target import Target

_RANDOM_FRAMES = 2


@dataclass(frozen=True)
class Script:
    analysis: Analysis  # under the script's own options
    folder: Path
    choices: Mapping[str, Choice]
    remarks: Sequence[str] = ()
    obstacle: str | None = None  # why nothing was written

    @property
    def passes(self) -> bool:
        return not self.obstacle and self.analysis.passes and not self.analysis.unrunnable


def write_script(path: Path, target: Target, folder: Path, source: FrameSource | None) -> Script:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists and is not an empty folder; nothing in it is replaced")
    with errors_named_after(path):
        graph = load(path, target)
    has_sizes = all(graph.tensors[name].is_static for name in graph.fed_inputs)
    frames = source.frames(inputs_of(graph)) if source and has_sizes else None
    choices = choose(graph, target, len(frames) if frames else _RANDOM_FRAMES)
    analysis = analyse(path, with_choices(target, choices))
    if obstacle := _obstacle(analysis, has_sizes=has_sizes):
        return Script(analysis, folder, choices, obstacle=obstacle)
    model = f"model/{path.stem}.{graph.format}"
    with staged_folder(folder) as place:
        (place / "model").mkdir()
        _copy_model(path, graph, target, place / model)
        written = analyse(place / model, replace(analysis.target, input_shapes={}))
        if META_ARCH_FILE in choices:
            shutil.copyfile(
                str(choices[META_ARCH_FILE].value), place / "model" / "detector.prototxt"
            )
            choices[META_ARCH_FILE] = Choice("model/detector.prototxt", "A copy of yours")
        drawn = (trial.feeds for trial in Trials(inputs_of(graph), (), None))
        _write_frames(
            place,
            islice(frames or drawn, int(choices[FRAMES].value)),
            "frame" if frames else "random",
        )
        text = _script(written, model, choices, source.preprocessing if source else "")
        (place / "compile.py").write_text(text, "utf-8", newline="\n")
        parameters, remark = board_apps.parameters(written, model, source)
        if parameters:
            (place / "param.yaml").write_text(parameters, "utf-8")
    return Script(
        replace(written, path=analysis.path),  # advice is for the user's file, not for the copy
        folder,
        choices,
        [*_remarks(path, written, source), *filter(None, [remark])],
    )


def _obstacle(analysis: Analysis, *, has_sizes: bool) -> str | None:
    if not analysis.compiles:
        return "the model would not compile"
    if not has_sizes:
        return "an input has no fixed size"
    is_idle = any(finding.rule == NOTHING_OFFLOADED for finding in analysis.findings)
    return "the C7x would have nothing to do" if is_idle else None


def _remarks(path: Path, analysis: Analysis, source: FrameSource | None) -> Iterator[str]:
    if source is None:
        yield "Without --inputs it calibrates on random data, which is good for timing only."
    else:
        yield from source.cautions(inputs_of(analysis.graph))
        if source.preprocessing:
            yield f"The pictures were {source.preprocessing}. The board must feed it alike."
    for finding in analysis.findings:
        if finding.rule == "fault.transformer-ort-opt":
            yield f"{finding.details[0]} For that, give --ort-opt disable."
    tail = tail_of(path.with_name(path.name.replace(".fixed.", ".")))
    if tail.is_file():
        yield f"The rest of the network, {tail}, is not in the folder. Take it to the board too."


def _copy_model(path: Path, graph: Graph, target: Target, place: Path) -> None:
    """TIDL infers no shapes, so the copy has them stored."""
    if graph.format != "onnx":
        shutil.copyfile(path, place)
        return
    with errors_named_after(path), scratch_folder() as scratch:
        store = WeightStore(scratch)
        model = read_whole(path, graph, store)
        shapes.set_input_shapes(model, target.input_shapes)
        store.save(with_shapes(model), place, external=False)


def _write_frames(folder: Path, frames: Iterable[Arrays], stem: str) -> None:
    """Arrays go by position, since an input's name may be any text."""
    (folder / "calibration").mkdir()
    for number, frame in enumerate(frames):
        np.savez_compressed(folder / "calibration" / f"{stem}{number:05}.npz", *frame.values())


def _script(analysis: Analysis, model: str, choices: Mapping[str, Choice], pictures: str) -> str:
    graph, chip = analysis.graph, analysis.target.chip
    settings = {
        "MODEL": model,
        "INPUTS": list(graph.fed_inputs),
        "RELEASE": analysis.target.version,
        "CHIP": chip.id.upper(),
        "CHIP_NAMES": [name.lower() for name in (chip.id, *chip.aliases)],
        "DEVICE_NUMBERS": table("device-numbers").get(chip.id, []),
        "FIXED_SIZES": [graph.tensors[name].is_static for name in graph.outputs],
        "RUINED_DB": decibels("ruined"),
        **(
            {"DISABLE_OPTIMISATIONS": analysis.target.ort_opt != "basic"}
            if graph.format == "onnx"
            else {}
        ),
    }
    # ascii() makes a literal of any name, in any Python 3 and any locale.
    lines = [f"{name} = {value!a}" for name, value in settings.items()]
    if pictures:
        lines.append(f"# The pictures of calibration/ were {pictures}.")
    entries = [
        f"    {name!a}: {choice.value!a},  # {choice.why}." for name, choice in choices.items()
    ]
    before, _, after = _template("compile").partition("# SETTINGS\n")
    middle = "\n".join((*lines, "OPTIONS = {", *entries, "}\n"))
    return before + middle + after.replace("# RUNTIME\n", _template(graph.format))


def _template(name: str) -> str:
    return resources.files("tidlcheck.deploy").joinpath(f"{name}.py.txt").read_text("utf-8")
