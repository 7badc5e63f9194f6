"""The options of a compile script: the user's, and those that the model calls for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from tidlcheck.advice.options import Options, curing, settled, under
from tidlcheck.advice.recipe import recipe_for
from tidlcheck.estimate.quantisation.passes import fewer_passes
from tidlcheck.findings.analysis import Analysis, diagnose
from tidlcheck.model.graph import Graph
from tidlcheck.targets.options import (
    CALIBRATION_FRAMES,
    CALIBRATION_PASSES,
    CONVERSIONS,
    DENIED_NAMES,
    DENIED_OPERATORS,
    PREQUANTIZED,
    SCALE_TYPE,
)
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.engine import partition

_RECIPE = {
    PREQUANTIZED: "The model holds its own scales",
    SCALE_TYPE: "4 keeps a quantised model's zero points; 0 is for one that has a fault under 4",
}
_TFLITE_SETTINGS = {
    SCALE_TYPE: "Calibrated, since scale type 3 does not suit this file or this target",
    CONVERSIONS: "With this scale type, any other value misreads the inputs or the outputs",
    DENIED_OPERATORS: "TIDL computes QUANTIZE and DEQUANTIZE wrongly in a calibrated file",
}


@dataclass(frozen=True)
class Choice:
    value: int | str
    why: str  # holds no name from the model


def with_choices(target: Target, choices: Mapping[str, Choice]) -> Target:
    options = {name: choice.value for name, choice in choices.items()}
    return replace(target, given_options=options, denied_ranges=(), optimised_first=False)


def choose(
    graph: Graph, target: Target, frames: int, reasons: Mapping[str, str]
) -> dict[str, Choice]:
    paths = ("tidl_tools_path", "artifacts_folder")
    given = {name: value for name, value in target.given_options.items() if name not in paths}
    whose = "Yours, or the default of TI's runner" if target.for_runner else "Yours"
    choices = {
        name: Choice(_as_tidl_reads(value), reasons.get(name, whose))
        for name, value in given.items()
    }
    asked = {name: choice for name, choice in choices.items() if name not in reasons}
    for name, choice in _usual(graph, target).items():
        choices.setdefault(name, choice)
    if target.denied_ranges:
        placed = partition(graph, target)
        causes = {node: placed.verdicts[node.index].reasons[0].rule for node in placed.on_cpu}
        denied = (node.label for node, rule in causes.items() if rule == "option.denied")
        choices[DENIED_NAMES] = Choice(",".join(denied), "The nodes that your config denies")

    def propose(analysis: Analysis) -> Options:
        serious = [finding for finding in analysis.findings if finding.severity != "note"]
        for finding in serious:
            why = f"{finding.entry.summary} ({finding.rule})"
            choices.update(
                (name, Choice(_as_tidl_reads(v), why)) for name, v in finding.options.items()
            )
        return curing(serious)

    analysis = diagnose(partition(graph, with_choices(target, choices)))
    for name, value in recipe_for(analysis).items():
        choices[name] = Choice(_as_tidl_reads(value), _why(graph, name, value))
    analysis, _ = settled(under(analysis, with_choices(target, choices).given_options), propose)
    if analysis.partition.offload.is_calibrated:
        why = "With fewer runs than this, TIDL writes nothing, and says nothing"
        choices[CALIBRATION_FRAMES] = Choice(frames, why)
        if passes := fewer_passes(analysis.partition, frames):
            choices[CALIBRATION_PASSES] = Choice(
                passes, "As many as `tidlcheck accuracy` simulates"
            )
    else:
        choices[CALIBRATION_FRAMES] = Choice(1, "The model holds its own scales")
    for name in (name for name in asked if choices[name].value != asked[name].value):
        was = asked[name].value if isinstance(asked[name].value, int) else "value"
        choices[name] = replace(choices[name], why=f"{choices[name].why}; in place of your {was}")
    return choices


def _why(graph: Graph, name: str, value: object) -> str:
    """The reason for an option of the recipe."""
    if graph.is_onnx:
        return _RECIPE[name]
    if (name, value) == (SCALE_TYPE, 3):
        return _RECIPE[PREQUANTIZED]
    return _TFLITE_SETTINGS[name]


def _as_tidl_reads(value: object) -> int | str:
    text = {"true": "1", "false": "0"}.get(str(value).lower(), str(value))
    return int(text) if re.fullmatch("0|-?[1-9][0-9]{0,8}", text) else text


def _usual(graph: Graph, target: Target) -> dict[str, Choice]:
    why = "The C7x converts inputs and outputs. Without that, a compile was seen to hang"
    choices = {} if graph.is_8_bit else {CONVERSIONS: Choice(3, why)}
    if target.is_among("releases-with-quiet-logs"):
        choices["debug_level"] = Choice(1, "Without it, this release's log gives no reasons")
    return choices
