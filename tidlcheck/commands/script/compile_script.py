"""Fills the template of compile.py."""

from collections.abc import Mapping
from importlib import resources

from tidlcheck.commands.script.options import Choice
from tidlcheck.estimate.quantisation.scheme import constant, decibels
from tidlcheck.findings.analysis import Analysis
from tidlcheck.targets.releases import patches_of
from tidlcheck.targets.rule_files import rule_file, table


def compile_script(
    analysis: Analysis, model: str, choices: Mapping[str, Choice], pictures: str
) -> str:
    graph = analysis.graph
    target = analysis.target
    chip = target.chip
    settings = {
        "MODEL": model,
        "INPUTS": list(graph.fed_inputs),
        "RELEASE": target.version,
        "PATCHES": patches_of(target.release),
        "CHIP": chip.id.upper(),
        "CHIP_NAMES": [name.lower() for name in (chip.id, *chip.aliases)],
        "DEVICE_NUMBERS": table("device-numbers").get(chip.id, []),
        "STAMPS": {stamp: " or ".join(v) for stamp, v in rule_file("logs.toml")["stamps"].items()},
        "COMPARE_AS": [_comparison(analysis, name) for name in graph.outputs],
        "RUINED_DB": decibels("ruined"),
        "RUINED_AGREEMENT": constant("agreement")["ruined"],
    }
    if graph.runtime.has_ort_levels:
        settings["DISABLE_OPTIMISATIONS"] = target.ort_opt != "basic"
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


def _template(name: str) -> str:
    return (
        resources.files("tidlcheck.commands.script").joinpath(f"{name}.py.txt").read_text("utf-8")
    )
