"""Our rule files, a team's, and the commands that show them."""

import shutil
import subprocess
import sys

import pytest

from helpers import AM62A, ROOT, SAMPLES, assert_refused, chain, check, findings
from tidlcheck import UsageError
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.tidl.rulebook.row_files import read_entries

CUT = SAMPLES / "cut_in_two.onnx"
ROW = '[[row]]\nonnx = ["Conv"]\nrule = "shape.rank"\nwhen = { rank = 3 }\n'
ROW += 'says = "{rank}"\nevidence = "doc"\n'


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("when", "wen", "did you mean when"),
        ("Conv", "Conf", "did you mean Conv"),
        ("shape.rank", "shape.rnak", "did you mean shape.rank"),
        ("rank = 3", "rnak = 3", "unknown fact"),
        ("= 3", "= { abov = 3 }", "did you mean above"),
        ("= 3", '= "@nothing"', "unknown table"),
        ("{rank}", "{span:limit}", "does not test"),
        ("says", 'since = "9.7"\nsays', "unknown release"),
        ('evidence = "doc"', "", "evidence is missing"),
        ("says", 'severity = "note"\ndecision = "cpu"\nsays', "not both"),
        ("says", 'chips = ["am99"]\nsays', "am99"),
    ],
)
def test_a_slip_in_a_row_names_its_file_and_row(tmp_path, old, new, words):
    path = tmp_path / "pools.toml"
    path.write_text(ROW + ROW.replace(old, new))
    with pytest.raises(UsageError, match=f"pools.toml, row 2: .*{words}"):
        [entry.rows for entry in read_entries(path)]


def test_a_new_release_needs_only_data(tmp_path):
    for folder in ("tidlcheck", "rules"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    with (tmp_path / "rules" / "releases.toml").open("a") as file:
        file.write('[[release]]\nid = "13.0"\nline = "13.0"\nversion = "13_00_00_00"\n')
        file.write("limits = { TIDL_MAX_ALG_OUT_BUFS = 20 }\n")
    (tmp_path / "rules" / "operators" / "new.toml").write_text(
        '[[row]]\nonnx = ["Relu"]\nrule = "op.disabled"\nsays = "It is gone."\n'
        'since = "13.0"\nevidence = "doc"\n'
    )

    def report(tidl):
        arguments = SAMPLES / "forum" / "outputs_21.onnx", "--soc", "am69a", "--tidl", tidl
        command = [sys.executable, "-m", "tidlcheck", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert "It is gone." in report("13.0") and "TIDL takes 20" in report("13.0")
    assert "rules read from an earlier release" in report("13.0")
    assert "21 outputs" not in report("12.0") and "23 nodes" in report("12.0")


@pytest.fixture
def team(tmp_path):
    def checked(entries, model=CUT, **target):
        (tmp_path / "team.toml").write_text(f"version = 1\n{entries}")
        return check(model, rules=tmp_path / "team.toml", **target)

    return checked


def test_a_team_sets_a_limit_for_a_chip_and_a_release(team):
    entry = '[[limit]]\nname = "tidl_max_alg_out_bufs"\nvalue = 64\nchips = "TDA4VH"\ntidl = [9.0]'
    model = SAMPLES / "forum" / "outputs_35.onnx"
    targets = [("am69a", "9.0"), ("am68a", "9.0"), ("am69a", "8.6")]
    compiles = [team(entry, model, soc=soc, tidl=tidl)["compiles"] for soc, tidl in targets]
    assert compiles == [True, False, False]


def test_a_team_changes_a_severity_or_switches_a_rule_off(team):
    entry = '[[rule]]\nid = "pool.kernel-stride"\nsince = "10.1"\nseverity = '
    raised = team(entry + '"error"')
    assert raised["findings"][0]["severity"] == "error" and raised["compiles"]
    assert team(entry + '"off"')["summary"]["subgraphs"] == 1
    assert team(entry + '"off"', tidl="10.0")["summary"]["subgraphs"] == 2


def test_a_team_accepts_and_refuses_operators(team):
    entries = (
        '[[operator]]\nname = "hardmax"\nverdict = "accept"\n'
        '[[operator]]\nname = "Tanh"\nverdict = "refuse"\nreason = "Wrong on our board."'
    )
    report = team(entries, chain("Relu", "Hardmax", "Tanh"))
    assert [node["subgraph"] for node in report["nodes"]] == [0, 0, None]
    assert "Wrong on our board." in findings(report, "team.refused")[0]["message"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "version is missing"),
        ("version = 2", "reads version 1"),
        ("version = 1\n[[limits]]", "did you mean limit"),
        ('version = 1\n[[rule]]\nid = "pool"\nseverity = "off"', "rule 1: unknown rule"),
        ('version = 1\n[[limit]]\nname = "OPSET"\nvalue = 0', "1 or more"),
        ('version = 1\n[[operator]]\nname = "A"\nverdict = "refuse"\nuntil = "7"', "unknown TIDL"),
        ("version = ", "not valid TOML"),
    ],
)
def test_a_slip_in_a_teams_file(cli, tmp_path, text, words):
    (tmp_path / "team.toml").write_text(text)
    assert_refused(cli(CUT, *AM62A, "--rules", "team.toml"), "team.toml", words)


def test_rules_lists_what_holds_in_a_release(cli):
    assert "LayerNormalization" in cli("rules")[1]
    assert "LayerNormalization" not in cli("rules", "--tidl", "9.2")[1]
    assert "1x1: 1x1 or 3x3" in cli("rules", "maxpool", "--verbose")[1]
    assert "spells it out" in cli("rules", "Gelu")[1]
    assert "did you mean Conv" in cli("rules", "Convv")[1]


def test_every_rule_is_explained(cli):
    for rule in catalogue().values():
        status, out, _ = cli("explain", rule.id)
        assert status == 0 and rule.summary in out and rule.remedy in out


def test_targets_names_chips_releases_and_limits(cli):
    out = cli("targets")[1]
    assert all(word in out for word in ("tda4vm", "11_02_16_00", "TIDL_MAX_ALG_OUT_BUFS"))


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("Sofmax", [("warning", "did you mean Softmax?")]),
        ("HARD_SWSH", [("warning", "did you mean HARD_SWISH?")]),
        ("OurOwnPlugIn", [("note", "no effect")]),
        ("einsum", []),
        ("GATHER_ND", []),
    ],
)
def test_a_misspelt_operator_in_a_teams_file_is_pointed_out(team, name, found):
    report = team(f'[[operator]]\nname = "{name}"\nverdict = "refuse"')
    met = findings(report, "team.unknown-operator")
    assert [f["severity"] for f in met] == [severity for severity, _ in found]
    assert all(words in f["message"] for f, (_, words) in zip(met, found, strict=True))


@pytest.mark.parametrize(
    ("tidl", "evidence"),
    [
        ("11.2", "recorded"),
        ("11_02_04_00", "recorded"),
        ("11_02_07_00", "read"),
        ("11.2.2", "read"),
    ],
)
def test_only_the_build_that_was_run_is_called_recorded(cli, tidl, evidence):
    assert check(CUT, tidl=tidl)["evidence"] == evidence
    assert ("recorded" in cli(CUT, "--soc", "am62a", "--tidl", tidl)[1]) == (evidence == "recorded")
