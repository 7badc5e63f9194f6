"""Fills the template of run.py, and gathers the code that it imports."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from typing import Any

from tidlcheck.commands.script.compile_script import session_entries, template
from tidlcheck.commands.script.origin import Origin, layer_places, output_shapes
from tidlcheck.estimate.quantisation.scheme import constant, decibels
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.frames.inputs import Input, InputScale, PixelMap, inputs_of
from tidlcheck.model.frames.preprocessing import Preprocessing
from tidlcheck.portable import board
from tidlcheck.portable.boxes import Decoding
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.stamps import stamps_for
from tidlcheck.targets.target import Target

_SUPPORT = ("board.py", "boxes.py", "pictures.py")


def run_script(
    analysis: Analysis,
    model: str,
    tail: tuple[str, Analysis] | None,
    origin: Origin,
    picture: tuple[PixelMap, Preprocessing] | None,
) -> str:
    graph = analysis.graph
    inputs = inputs_of(graph)
    places = layer_places(analysis)
    limits = constant("boxes")
    is_all_tidl = analysis.tally.cpu_nodes == 0
    settings = {
        "MODEL": model,
        "TAIL": tail and tail[0],
        "TAIL_INPUTS": tail and list(tail[1].graph.fed_inputs),
        "DISABLE_OPTIMISATIONS": analysis.target.ort_opt != "basic",
        "SESSION_ENTRIES": session_entries(analysis.target),
        "INPUTS": [
            _end(new, old.quantisation if old.is_integer else None)
            for new, old in zip(inputs, origin.inputs, strict=True)
        ],
        "OUTPUTS": [_end(each, each.quantisation) for each in origin.outputs],
        "SHAPES": [shape if shape.count(-1) < 2 else () for shape in output_shapes(analysis)],
        "PICTURE": picture and _picture(inputs[0], *picture),
        "DECODING": origin.decoding and origin.decoding._asdict(),
        "DETECTION_LAYER": _layer_decoding(places),
        "SUPPRESSION": (limits["sure"], limits["suppressed_overlap"], limits["most"]),
        "LEAST_DB": decibels("in_float" if is_all_tidl else "usable"),
        "ESTIMATE": _estimate(analysis, tail[1].tally.latency.ms if tail else 0),
    }
    # ascii() makes a literal of any name, in any Python 3 and any locale.
    lines = [f"{name} = {value!a}" for name, value in settings.items()]
    lines.append(f"TARGET = board.{_target(analysis.target)!a}")
    before, _, after = template("run").partition("# SETTINGS\n")
    return (
        before
        + "\n".join(lines)
        + "\n"
        + after.replace("# RUNTIME\n", template(f"run_{graph.format}"))
    )


def support_files() -> Iterator[tuple[str, str]]:
    yield "support/__init__.py", '"""What run.py imports. tidlcheck wrote it."""\n'
    for name in _SUPPORT:
        yield (
            f"support/{name}",
            resources.files("tidlcheck.portable").joinpath(name).read_text("utf-8"),
        )


def _end(end: Input, steps: InputScale | None) -> Mapping[str, Any]:
    shape = end.shape if all(end.shape) else ()
    return {
        "name": end.name,
        "shape": shape,
        "dtype": end.dtype,
        "steps": (steps.scale, steps.zero_point) if steps else None,
    }


def _layer_decoding(places: Sequence[int]) -> Mapping[str, Any] | None:
    if not places:
        return None
    return Decoding(selects=True, places=tuple(places) if len(places) == 3 else ())._asdict()


def _picture(wanted: Input, mapping: PixelMap, said: Preprocessing) -> Mapping[str, Any]:
    return {
        "shape": wanted.picture_shape,
        "channel_axis": wanted.channel_axis,
        "fit": tuple(said.fit),
        "white": said.white,
        **mapping._asdict(),
    }


def _estimate(analysis: Analysis, tail_ms: float) -> tuple[float | None, ...]:
    """In all, on the C7x, for copies, and on the CPU."""
    if analysis.tally.ms is None:
        return (None,) * 4
    latency = analysis.tally.latency
    parts = (latency.ms_at("c7x"), latency.ms_at("handover"), latency.ms_at("cpu") + tail_ms)
    return tuple(round(part, 2) for part in (sum(parts), *parts))


def _target(target: Target) -> board.Target:
    chip = target.chip.id
    devices = table("device-numbers")[chip]
    return board.Target(
        chip.upper(), target.version, table("device-trees")[chip], devices, *stamps_for(target)
    )
