"""Writes the folder of probes, with the script that runs them."""

import json
import tarfile
import textwrap
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from tidlcheck.base.terms import FORMATS
from tidlcheck.commands.script.compile_script import session_entries, setup_settings, template
from tidlcheck.commands.script.folder import filled
from tidlcheck.estimate.quantisation.scheme import decibels
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.survey.answers import VERSION
from tidlcheck.targets.survey.probes import MODELS, Probe
from tidlcheck.targets.target import Target


def write_survey(target: Target, probes: Sequence[Probe], folder: Path) -> list[str]:
    """Gives what the user must know of a refresh."""
    remarks: list[str] = []
    with tarfile.open(MODELS) as archive:
        files = ((member.name, archive.extractfile(member)) for member in archive)
        models = {name: file.read() for name, file in files if file}
    listed = [
        {
            "id": p.id,
            "model": _file_of(p),
            "options": p.model.options,
            "ort_opt": "disable",
            "asks": p.asks,
        }
        for p in probes
    ]
    graphs = {
        probe.id: {
            "nodes": probe.nodes,
            "inputs": probe.model.inputs,
            "runs": probe.runs,
            "seconds": _seconds_for(probe),
            "is_of_loading": probe.about.startswith(("model.", "limits:", "opset")),
            "is_control": probe.kind == "control",
        }
        for probe in probes
    }
    index = {"version": VERSION, "soc": target.chip.id, "tidl": target.version, "probes": listed}
    with filled(folder, remarks) as place:
        (place / "probes").mkdir()
        for probe in probes:
            (place / _file_of(probe)).write_bytes(models[probe.model.file])
        (place / "probes" / "graphs.json").write_text(json.dumps(graphs) + "\n")
        (place / "probes.json").write_text(json.dumps(index, indent=1) + "\n")
        (place / "survey.py").write_text(_script(target), newline="\n")
    return remarks


def minutes_for(probes: Sequence[Probe]) -> int:
    return round(sum(map(_seconds_for, probes)) / 60)


def _seconds_for(probe: Probe) -> int:
    seconds = table("survey")["seconds"]
    return int(len(probe.runs) * seconds["run"] or seconds["partition"])


def _file_of(probe: Probe) -> str:
    return f"probes/{probe.id}{Path(probe.model.file).suffix}"


def _script(target: Target) -> str:
    settings = {
        **setup_settings(target),
        "SURVEY_VERSION": VERSION,
        "DISABLE_OPTIMISATIONS": True,
        "SESSION_ENTRIES": session_entries(target),
        "FLOAT_DB": decibels("in_float"),
        "RUINED_DB": decibels("ruined"),
        "RIGHT_DB": table("survey")["right-db"],
        "BANNERS": table("survey")["banners"],
        "TIMEOUT": table("survey")["timeout"],
    }
    names = ", ".join(f'"{name}": {name}_model' for name in FORMATS)
    parts = {
        "SETTINGS": "".join(f"{name} = {value!a}\n" for name, value in settings.items()),
        "SET-UP": template("setup"),
        "RUNTIMES": "\n\n".join((*map(_runtime, FORMATS), f"RUNTIMES = {{{names}}}\n")),
    }
    text = resources.files(__package__).joinpath("survey.py.txt").read_text("utf-8")
    for mark, part in parts.items():
        text = text.replace(f"# {mark}\n", part)
    return text


def _runtime(model_format: str) -> str:
    """What compile.py has for the format, as a function of the model."""
    body = template(model_format).partition("\n\ndef inner_tensors")[0].replace("\n\n\n", "\n\n")
    body += "\nreturn IMPORTER, check_runtime, open_model\n"
    return (
        f"def {model_format}_model(MODEL, INPUTS, INPUT_SHAPES):\n{textwrap.indent(body, '    ')}"
    )
