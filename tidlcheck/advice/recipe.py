"""The options with which a quantised ONNX model, or a TFLite file, is compiled."""

from collections.abc import Sequence
from dataclasses import replace

from tidlcheck.advice.options import Options, under
from tidlcheck.advice.tflite_settings import OF_INTEGERS, integer_faults, settings_for
from tidlcheck.base.words import counted, listed
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.targets.options import CONVERSIONS, PREQUANTIZED, SCALE_TYPE, specs
from tidlcheck.targets.rule_files import table

OPTION_MISSING = "quantize.option-missing"
_SETTINGS_CURE = "Under other settings, TIDL reads this file's integers rightly."
_NO_SETTINGS_CURE = "No settings are right for this file: compile it as a float one."


def recipe_for(analysis: Analysis) -> Options:
    """What the recipe adds to the user's options; nothing for ONNX without offloaded pairs."""
    if not analysis.graph.is_onnx:
        return settings_for(analysis)
    target = analysis.target
    nodes = (node for subgraph in analysis.partition.subgraphs for node in subgraph.nodes)
    is_quantised = any(node.op in table("pair-operators") for node in nodes)
    if not is_quantised or target.release.id not in specs()[PREQUANTIZED].releases:
        return {}
    recipe: dict[str, object] = {}
    if target.options.number(PREQUANTIZED) != 1:
        recipe[PREQUANTIZED] = 1
    if not target.options.text(CONVERSIONS):
        recipe[CONVERSIONS] = 3
    if target.has_scale_type_4 and not target.options.text(SCALE_TYPE):
        # Only scale type 4 keeps the model's zero points, but some layers go wrong under it.
        symmetric, asymmetric = ({**recipe, SCALE_TYPE: kind} for kind in (0, 4))
        is_safe = _faults(analysis, asymmetric).keys() <= _faults(analysis, symmetric).keys()
        recipe = asymmetric if is_safe else symmetric
    return recipe


def _faults(analysis: Analysis, options: Options) -> dict[str, Finding]:
    return {fault.rule: fault for fault in under(analysis, options).serious_faults}


def with_recipe(analysis: Analysis, findings: Sequence[Finding]) -> list[Finding]:
    """Gives the whole recipe in place of its first option, and says what would go wrong under it."""

    def advised(finding: Finding) -> Finding:
        if finding.rule in OF_INTEGERS and analysis.graph.is_8_bit:
            settings = settings_for(analysis)
            if not integer_faults(under(analysis, settings)):
                return replace(finding, options=settings, remedy=_SETTINGS_CURE)
            return replace(finding, remedy=_NO_SETTINGS_CURE)
        if finding.rule != OPTION_MISSING or not (recipe := recipe_for(analysis)):
            return finding
        known = {fault.rule for fault in analysis.serious_faults}
        later = [f for rule, f in _faults(analysis, recipe).items() if rule not in known]
        names = (
            f"{f.rule} ({counted(len(f.nodes), 'node')})" if f.nodes else f.rule for f in later
        )
        then = (f"With the options below it meets {listed(names)}: check again with them.",)
        return replace(finding, options=recipe, also=(*finding.also, *(then if later else ())))

    return list(map(advised, findings))
