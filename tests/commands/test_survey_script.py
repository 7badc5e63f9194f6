"""The folder of `survey`. Its script runs here against a stand-in for TI's packages."""

import ast
import json
import re
import signal

import pytest

from helpers import AM62A, assert_refused
from on_tis_machine import linux_only, runner
from tidlcheck.targets.survey.probes import probes_for

PROBES = probes_for("am62a")
CONTROLS = [probe for probe in PROBES if probe.kind == "control"]


def some(asks, suffix, count):
    alike = (
        p for p in PROBES if p.asks == asks and p.model.file.endswith(suffix) and p not in CONTROLS
    )
    fed_floats = (p for p in alike if all(kind == "float32" for *_, kind in p.model.inputs))
    return [p for p in fed_floats if len(p.nodes) > 1][:count]


@pytest.fixture
def surveying(cli, tmp_path):
    """Runs survey.py on the controls and some probes, each with its act. Gives the answers too."""
    assert cli("survey", *AM62A, "-o", "s")[0] == 0
    run = runner(tmp_path, "s/survey.py")
    index = json.loads((tmp_path / "s" / "probes.json").read_text())

    def survey(acts, formats=("onnx",), **arguments):
        controls = [p for p in CONTROLS if p.model.file.endswith(formats)]
        controls = list({(p.asks, p.model.file[-4:]): p for p in controls}.values())
        acts = {
            p.id: [arguments.get("fault", ""), list(range(len(p.nodes)))] for p in controls
        } | acts
        by_id = {probe["id"]: probe for probe in index["probes"]}
        chosen = index | {"probes": [by_id[name] for name in acts]}
        (tmp_path / "s" / "probes.json").write_text(json.dumps(chosen))
        status, out = run(acts=acts, **arguments)
        file = tmp_path / "s" / "survey.json"
        return status, out, json.loads(file.read_text())["answers"] if file.exists() else None

    return survey


def test_the_folder(cli, tmp_path):
    status, out, _ = cli("survey", "--soc", "TDA4VM", "--sdk", "10.1", "-o", "s")
    index = json.loads((tmp_path / "s" / "probes.json").read_text())
    assert status == 0 and "python3 s/survey.py" in out
    assert (index["version"], index["soc"], index["tidl"]) == (1, "am68pa", "10_01_00_02")
    assert all((tmp_path / "s" / probe["model"]).is_file() for probe in index["probes"])
    assert len({probe["id"] for probe in index["probes"]}) == len(index["probes"])
    assert int(re.search(r"about (\d+) minutes", out)[1]) < 30
    ast.parse((tmp_path / "s" / "survey.py").read_text(), feature_version=(3, 6))
    (tmp_path / "s" / "survey.json").write_text("answers")
    assert cli("survey", "--soc", "TDA4VM", "--sdk", "10.1", "-o", "s")[0] == 0
    assert (tmp_path / "s" / "survey.json").read_text() == "answers"


def test_it_needs_a_build_a_c7x_and_something_to_do(cli):
    assert_refused(cli("survey", "--soc", "am62a", "-o", "s"), "--sdk or --tidl")
    assert_refused(cli("survey", "--soc", "am62", "--tidl", "10.1", "-o", "s"), "no C7x")
    assert_refused(cli("survey", *AM62A), "-o DIR")


@linux_only
def test_crashes_and_hangs_are_answers(cli, surveying, tmp_path):
    part, dies, hangs, invalid, late, grown = some("partition", "onnx", 6)
    wrong, right = some("values", "onnx", 2)
    (compiled,), (lite,) = some("compile", "onnx", 1), some("partition", "tflite", 1)
    expected = {
        part.id: (["", [1]], part.nodes[1:2], "ok"),
        dies.id: (["dies", []], [], "stops"),
        hangs.id: (["hangs", []], [], "stops"),
        invalid.id: (["invalid", []], [], "unknown"),
        late.id: (["dies-late", [0]], late.nodes[:1], "stops"),
        grown.id: (["", [0, 40]], [], "unknown"),
        compiled.id: (["crash", [0]], compiled.nodes[:1], "stops"),
        wrong.id: (["noise", [0]], wrong.nodes[:1], "wrong"),
        right.id: (["", [0]], right.nodes[:1], "ok"),
        lite.id: (["", []], [], "ok"),
    }
    acts = {name: act for name, (act, *_) in expected.items()}
    status, out, answers = surveying(acts, ("onnx", "tflite"), flags=["--timeout", "8"])
    assert status == 0 and "14 of 14" in out
    for name, (_, offloaded, outcome) in expected.items():
        assert answers[name] == {"offloaded": offloaded, "outcome": outcome}
    assert "at the time limit" in (tmp_path / "s" / "logs" / f"{hangs.id}.log").read_text()
    assert "12 of " in cli("survey", "--survey", "s")[1]


@linux_only
def test_it_goes_on_after_an_interruption(surveying):
    first, second = (probe.id for probe in some("partition", "onnx", 2))
    status, out, answers = surveying({first: ["", [0]], second: ["interrupted", []]})
    assert status == 130 and "Traceback" not in out and first in answers and second not in answers
    status, out, answers = surveying({first: ["dies", []], second: ["", [0]]})
    assert status == 0 and [answers[name]["outcome"] for name in (first, second)] == ["ok", "ok"]
    status, out, _ = surveying({}, release="11_02_05_00")
    assert status == 1 and "move it away" in out


@linux_only
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"release": "10_01_04_00"}, "these tools are 10_01"),
        ({"tools": "ti"}, "lacks tidl_model_import_onnx.so"),
        ({"packages": "nothing"}, "none of TI's runtimes"),
        ({"fault": "option"}, "the set-up does not work"),
        ({"fault": "crash-in-float"}, "the set-up does not work"),
    ],
)
def test_a_broken_set_up_records_nothing(surveying, arguments, words):
    status, out, answers = surveying({}, **arguments)
    assert (status, answers) == (1, None) and words in out


@linux_only
def test_a_set_up_that_breaks_on_the_way_is_not_recorded_either(surveying):
    fine, breaks, later = (probe.id for probe in some("partition", "onnx", 3))
    acts = {fine: ["", [0]], breaks: ["breaks-tools", []], later: ["", [0]]}
    status, out, answers = surveying(acts)
    assert status == 1 and "the set-up does not work" in out
    assert fine in answers and not {breaks, later} & set(answers)


@linux_only
def test_it_outlives_the_terminal_under_nohup(surveying):
    (probe,) = some("partition", "onnx", 1)
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        status, _, answers = surveying({probe.id: ["logs-out", [0]]})
    finally:
        signal.signal(signal.SIGHUP, before)
    assert status == 0 and probe.id in answers
