"""The page in the folder, with the accuracy along the network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tidlcheck.commands.accuracy.assessing import Assessment
from tidlcheck.commands.accuracy.figures import add_figures
from tidlcheck.commands.accuracy.plot import HIGHEST, LOWEST
from tidlcheck.estimate.quantisation.losses import notable
from tidlcheck.estimate.quantisation.scheme import decibels
from tidlcheck.findings.analysis import Analysis
from tidlcheck.formats import next_steps
from tidlcheck.formats.lines import Lines
from tidlcheck.formats.page import html
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.workflow.outcome import Outcome

PAGE = "report.html"


def page_of(analysis: Analysis, assessment: Assessment | None) -> Mapping[str, str]:
    prototxt = analysis.target.options.text(META_ARCH_FILE)
    inputs = [Path(prototxt)] if prototxt else []
    commands = [next_steps.compile_command(Path()), "python3 run.py"]
    accuracy = _accuracy(analysis, assessment) if assessment else None
    return {PAGE: html.render(Outcome(analysis), inputs, commands, accuracy)}


def _accuracy(analysis: Analysis, assessment: Assessment) -> dict[str, Any]:
    run = assessment.run
    figures = Lines()
    add_figures(figures, run, assessment.labels)
    # The simulation has a graph of its own, but the tensors keep their names.
    producers = analysis.graph.producers
    losses = {loss.layer: loss for loss in assessment.losses}
    worst = notable(assessment.losses)
    layers = (layer for layer in run.layers if layer in losses and layer.outputs[0] in producers)
    return {
        "title": f"Simulated accuracy at {run.compile.scheme.bits} bits",
        "figures": [line.text.strip() for line in figures.lines],
        "grades": {"fine": decibels("good"), "ruined": decibels("ruined")},
        "layers": [
            {
                "node": producers[layer.outputs[0]].index,
                "name": losses[layer].name,
                "db": round(min(max(losses[layer].after, LOWEST), HIGHEST)),
                "is_notable": losses[layer] in worst,
                "causes": list(losses[layer].causes),
            }
            for layer in layers
        ],
    }
