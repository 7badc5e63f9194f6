"""The JSON of `tidlcheck accuracy`."""

from typing import Any

from tidlcheck.commands.accuracy.assessing import Assessment
from tidlcheck.commands.accuracy.labelled import Labels
from tidlcheck.estimate.quantisation.agreement import Agreement
from tidlcheck.estimate.quantisation.grades import Output
from tidlcheck.estimate.quantisation.losses import notable
from tidlcheck.estimate.quantisation.measuring import Noise
from tidlcheck.estimate.quantisation.simulation import Simulation
from tidlcheck.estimate.tally import tally
from tidlcheck.formats.data import finding_data, rounded


def data(assessment: Assessment) -> dict[str, Any]:
    run = assessment.run
    causes = {loss.layer.outputs[0]: loss for loss in notable(assessment.losses)}
    return {
        "passed": assessment.passes,
        "findings": list(map(finding_data, (*assessment.faults, *assessment.doubled_clips))),
        "warnings": assessment.warnings,
        "options": dict(assessment.assumed),
        "frames": {
            "calibration": len(assessment.frames.calibration),
            "test": len(assessment.frames.test),
            "tested_on": assessment.frames.tested_on,
        },
        **_figures(run, assessment.labels),
        "layers": [
            {
                "name": name,
                "snr_db": round(run.ratios[name], 2),
                "module": layer.main.source.module or None,
                "causes": list(causes[name].causes) if name in causes else [],
            }
            for layer in run.layers
            if (name := layer.outputs[0]) in run.ratios
        ],
        "advice": _change(assessment, assessment.advice),
        "free_gain": _change(assessment, assessment.free_gain),
    }


def _change(assessment: Assessment, run: Simulation | None) -> dict[str, Any] | None:
    if run is None:
        return None
    return {
        "options": {**assessment.assumed, **run.compile.options},
        "clips": {name: list(ends) for name, ends in run.compile.clips.items()},
        **_figures(run, assessment.labels),
        "ms": rounded(tally(run.compile.partition.offload).ms),
    }


def _figures(run: Simulation, labels: Labels) -> dict[str, Any]:
    top = labels.top_1(run)
    return {
        "tasks": [_task(each) for each in run.agreements if each.total],
        "top_1": top
        and {
            "frames": top.frames,
            "float": top.before / top.frames,
            "simulated": top.after / top.frames,
            "margin": round(top.margin, 4),
        },
        "outputs": list(map(_output, run.outputs)),
    }


def _task(agreement: Agreement) -> dict[str, Any]:
    return {
        "measure": agreement.task.kind,
        "outputs": list(agreement.task.outputs),
        "same": agreement.same,
        "of": agreement.total,
        "interval": [round(end, 4) for end in agreement.interval],
        "decides": agreement.task.weight == "decides",
    }


def _output(output: Output) -> dict[str, Any]:
    def ratios(noise: Noise) -> dict[str, float | None]:
        figures = {"snr_db": noise.decibels, "varying_snr_db": noise.varying_decibels}
        return {key: None if db is None else round(db, 2) for key, db in figures.items()}

    agreement = output.agreement
    is_of_classes = (
        agreement and agreement.task.kind != "boxes" and agreement.task.weight != "shown"
    )
    return {
        "name": output.name,
        "verdict": output.grade,
        **ratios(output.noise),
        "same_top_class": agreement.share if agreement and is_of_classes else None,
        "parts": [{"name": name, **ratios(part)} for name, part in output.parts.items()],
    }
