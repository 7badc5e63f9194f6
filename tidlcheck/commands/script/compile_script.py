"""Fills the template of compile.py."""

import json
from collections.abc import Mapping
from importlib import resources

from tidlcheck.advice.options import under
from tidlcheck.commands.script.options import Choice
from tidlcheck.estimate.quantisation.scheme import constant, decibels
from tidlcheck.findings.analysis import Analysis
from tidlcheck.portable.board import DIGEST_FILE
from tidlcheck.targets.options import DENIED_NAMES
from tidlcheck.targets.releases import patches_of
from tidlcheck.targets.rule_files import rule_file, table
from tidlcheck.targets.target import Target


def compile_script(
    analysis: Analysis, model: str, choices: Mapping[str, Choice], pictures: str
) -> str:
    graph = analysis.graph
    target = analysis.target
    grade = _grade_in_float(analysis)
    settings = {
        "MODEL": model,
        "INPUTS": list(graph.fed_inputs),
        **setup_settings(target),
        "STAMPS": {stamp: " or ".join(v) for stamp, v in rule_file("logs.toml")["stamps"].items()},
        "DIGEST_FILE": DIGEST_FILE,
        "DENIES_BY_NAME": target.options.exists(DENIED_NAMES),
        "COMPARE_AS": [_comparison(analysis, name) for name in graph.outputs],
        "RUINED_DB": decibels("ruined"),
        "RUINED_AGREEMENT": constant("agreement")["ruined"],
        "FLOAT_DB": grade and decibels(grade),
        "FLOAT_AGREEMENT": grade and constant("agreement")[grade],
    }
    if graph.runtime.has_ort_levels:
        settings["DISABLE_OPTIMISATIONS"] = target.ort_opt != "basic"
        settings["SESSION_ENTRIES"] = session_entries(target)
        settings["INPUT_SHAPES"] = [graph.tensors[name].shape for name in graph.fed_inputs]
    # ascii() makes a literal of any name, in any Python 3 and any locale.
    lines = [f"{name} = {value!a}" for name, value in settings.items()]
    if pictures:
        lines.append(f"# The pictures of calibration/ were {pictures}.")
    entries = [
        f"    {name!a}: {choice.value!a},  # {choice.why}." for name, choice in choices.items()
    ]
    before, _, after = template("compile").partition("# SETTINGS\n")
    middle = "\n".join((*lines, "OPTIONS = {", *entries, "}\n"))
    after = after.replace("# SET-UP\n", template("setup"))
    return before + middle + after.replace("# RUNTIME\n", template(graph.format))


def setup_settings(target: Target) -> dict[str, object]:
    """What the checks of the set-up, in setup.py.txt, need to know."""
    chip = target.chip
    return {
        "RELEASE": target.version,
        "PATCHES": patches_of(target.named),
        "CHIP": chip.id.upper(),
        "CHIP_NAMES": [name.lower() for name in (chip.id, *chip.aliases)],
        "DEVICE_NUMBERS": table("device-numbers").get(chip.id, []),
    }


def session_entries(target: Target) -> dict[str, str]:
    """TIDL pads its tensors and reshapes a detector's outputs, which a newer runtime would refuse."""
    is_strict = target.is_among("releases-that-validate-tensors")
    return dict(table("session-entries")) if is_strict else {}


def layer_listing(analysis: Analysis) -> str:
    """layers.json: for the tensor that names each of TIDL's layers, the nodes that it is made of."""
    layers = (layer for network in analysis.partition.offload.networks for layer in network.layers)
    tensors = analysis.graph.tensors
    nodes = {
        tensors[name].file_name: [node.label for node in layer.nodes]
        for layer in layers
        if layer.kind != "detection"
        for name in layer.outputs
    }
    return json.dumps({"version": 1, "layers": nodes}, indent=1) + "\n"


def _grade_in_float(analysis: Analysis) -> str | None:
    """The grade that a compile in float must reach; None for a model that is quantised already."""
    number = analysis.target.options.number
    has_scales = analysis.graph.has_quantised_weights
    if has_scales or number("prequantized_model") or number("quantization_scale_type") == 3:
        return None
    # The user has been told of these, and has gone on.
    in_float = under(analysis, {"tensor_bits": 32}).findings
    told = (f for f in in_float if f.severity != "note" or not f.uncertain)
    return "ruined" if any(f.wrong_values for f in told) else "in_float"


def _comparison(analysis: Analysis, output: str) -> str | None:
    """How an output is held against the CPU's; None if their rows cannot be paired."""
    graph = analysis.graph
    tensor = analysis.graph.tensors[output]
    is_selected = any(
        graph.nodes[i].op in table("selecting-operators") for i in graph.needed_for([output])
    )
    if is_selected or analysis.partition.context.detector.heads or not tensor.is_static:
        return None
    is_whole = (tensor.dtype or "").startswith(("int", "uint", "bool"))
    source = graph.producers.get(output)
    is_quantised = tensor.has_scale or (source is not None and source.op == "QuantizeLinear")
    return "classes" if is_whole and not is_quantised else "signal"


def template(name: str) -> str:
    return (
        resources.files("tidlcheck.commands.script").joinpath(f"{name}.py.txt").read_text("utf-8")
    )
