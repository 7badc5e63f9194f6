"""tidlcheck meta-arch."""

import math
import re
from pathlib import Path
from typing import Annotated

from typer import Argument

from tidlcheck.commands import output
from tidlcheck.commands.arguments import TargetArguments, Words, flag
from tidlcheck.errors import UsageError

_LARGEST_COUNT = (1 << 31) - 1


def meta_arch(
    model: Annotated[Path, Argument(metavar="MODEL", help="An ONNX detector.")],
    out: Annotated[str, flag("-o --output FILE", "Where to write the prototxt.")],
    input_shape: Annotated[
        Words,
        flag("--input-shape NAME=1x3x640x640", "For an input without a fixed size."),
    ] = None,
    confidence_threshold: Annotated[
        float | None,
        flag("--confidence-threshold X", "The lowest score kept.", min=0, max=1),
    ] = None,
    nms_threshold: Annotated[
        float | None,
        flag("--nms-threshold X", "The overlap that suppresses a box.", min=0, max=1),
    ] = None,
    top_k: Annotated[
        int | None,
        flag("--top-k N", "Boxes of a class that enter suppression.", min=1, max=_LARGEST_COUNT),
    ] = None,
    keep_top_k: Annotated[
        int | None,
        flag("--keep-top-k N", "Boxes in the output.", min=1, max=_LARGEST_COUNT),
    ] = None,
    anchors: Annotated[
        Words,
        flag(
            "--anchors W,H,...", "YOLOv3, YOLOv5: in pixels; once for each scale, the finest first."
        ),
    ] = None,
    prior_sizes: Annotated[
        Words,
        flag("--prior-sizes MIN[,MAX]", "SSD: in pixels; once for each scale."),
    ] = None,
    aspect_ratios: Annotated[
        Words,
        flag("--aspect-ratios R,...", "SSD: once for each scale. RetinaNet: once."),
    ] = None,
    steps: Annotated[
        str,
        flag("--steps S,...", "SSD: the pixels between cells, for each scale."),
    ] = "",
    variances: Annotated[
        str,
        flag("--variances X,Y,W,H", "SSD, RetinaNet: such as 0.1,0.1,0.2,0.2."),
    ] = "",
    background: Annotated[
        int | None,
        flag("--background N", "SSD: the background's class, or -1.", min=-1, max=_LARGEST_COUNT),
    ] = None,
    octave_base_scale: Annotated[
        float | None,
        flag("--octave-base-scale X", "RetinaNet: the smallest anchor, in strides.", min=0),
    ] = None,
) -> None:
    """Write the meta-architecture prototxt of a detector.

    It reads what the graph holds, and asks for the rest.
    """
    from tidlcheck.base.outputs import PROTOTXT, Output, output_path
    from tidlcheck.commands.meta_arch.report import render
    from tidlcheck.commands.meta_arch.writing import Given, write_prototxt
    from tidlcheck.model.loading import load
    from tidlcheck.pipeline import errors_named_after
    from tidlcheck.targets.chips import chips

    thresholds = {
        "confidence_threshold": confidence_threshold,
        "nms_threshold": nms_threshold,
        "top_k": top_k,
        "keep_top_k": keep_top_k,
    }
    given = Given(
        thresholds={name: value for name, value in thresholds.items() if value is not None},
        anchors=_lists(anchors),
        prior_sizes=_lists(prior_sizes),
        aspect_ratios=_lists(aspect_ratios),
        steps=_numbers(steps) if steps else (),
        variances=_numbers(variances) if variances else (),
        background=background,
        octave_base_scale=octave_base_scale,
    )
    # Heads are the same on every chip; the settings may hold the input's size.
    job = TargetArguments(soc=[next(iter(chips()))], input_shape=input_shape).jobs(model)[0]
    target = job.config.target()
    with errors_named_after(model):
        graph = load(job.model, target)
        written = write_prototxt(graph, given)
    place = output_path(out, f"{job.model.stem}.prototxt")
    # Not job.inputs: the prototxt that the settings name may be written again.
    file = Output(place, PROTOTXT, (job.model, *job.config_files, *graph.data_files))
    with output.noting_replacement(place):
        file.write_text(written.text)
    output.show(render(graph, written, place, output.width()))


def _lists(texts: Words) -> list[list[float]]:
    return [_numbers(text) for text in texts or ()]


def _numbers(text: str) -> list[float]:
    try:
        numbers = [float(word) for word in re.split(r"[\s,]+", text.strip("[]() "))]
    except ValueError:
        numbers = []
    if not numbers or not all(0 < number < math.inf for number in numbers):
        raise UsageError(f"{text!r} should be positive numbers with commas between them")
    return numbers
