"""The probes, and what follows from their answers."""

import json
import shutil
import tarfile

import pytest

import build_probes
import tidlcheck
from helpers import ROOT, SAMPLES, assert_refused, chain, check, findings, rules
from probes import choosing
from probes.cases import Case
from row_cases import DOCUMENTS, X, one
from surveys import answers_of, probe_of, save
from tidlcheck.targets.chips import find_chip
from tidlcheck.targets.releases import releases
from tidlcheck.targets.survey.probes import MODELS, TABLE, probes_for
from tidlcheck.targets.target import resolve_target
from tidlcheck.tidl.rulebook.in_force import is_probed
from tidlcheck.tidl.rulebook.row_files import all_rows

ENTRIES = build_probes.stored_entries()
REBUILD = "run python tests/support/build_probes.py"
LOST_SCALE = SAMPLES / "lost_scale.onnx"
FOLD = "values.scale-before-grouped-conv"
NEG = chain("Relu", "Neg", "Relu", opset=13)  # from 11.0 on


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    with tarfile.open(MODELS) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def surveyed(tmp_path):
    """Checks a model with a survey in which `like` has answered, or for some operators or rules another."""

    def check_with(model, release, like=None, answers=(), **others):
        given = answers_of(like or release)
        for about, other in others.items():
            theirs = answers_of(other)
            ids = (
                p.id
                for p in probes_for("am62a")
                if about in (p.operators[p.subject], *(f.rule for f in p.on(release).faults))
            )
            given |= {name: theirs[name] for name in ids}
        survey = save(tmp_path / "survey.json", release, given | dict(answers))
        return check(model, tidl=release, survey=survey, ort_opt="disable")

    return check_with


def on_cpu(report):
    return [node["op"] for node in report["nodes"] if node["subgraph"] is None]


def uncertain(report):
    return [node["op"] for node in report["nodes"] if node["uncertain"]]


def test_each_dated_or_doubtful_row_has_a_probe():
    isolated = {key.split()[0] for entry in ENTRIES for key in build_probes.isolated_by(entry)}
    dated = [
        row
        for row in all_rows()
        if row.doubt or any(case.releases != set(releases()) for case in row.cases)
    ]
    probed = {row.where for row in dated if row.key in isolated}
    assert len(probed) > 200
    assert {row.where for row in dated if is_probed(row)} - probed == set(), REBUILD


def test_each_switch_has_a_probe():
    asked = {entry["about"] for entry in ENTRIES if entry["kind"] == "switch"}
    assert set(choosing.switches()) == asked, REBUILD


def test_the_table_is_of_todays_rules():
    assert json.loads(TABLE.read_bytes())["rules"] == build_probes.digest_of_rules(), REBUILD


def test_a_sample_of_the_table_is_what_the_code_predicts(models):
    for entry in ENTRIES[::60]:
        question = (entry[key] for key in choosing.Choice._fields[1:])
        choice = choosing.Choice(Case(models / entry["file"], entry["options"]), *question)
        chips = entry["chips"]
        assert build_probes.entry_of(choice, chips[0]) | {"chips": chips} == entry, REBUILD


def test_the_controls_come_first_and_every_release_takes_them():
    probes = probes_for("am62a")
    controls = [probe for probe in probes if probe.kind == "control"]
    assert probes[: len(controls)] == controls
    assert len({(probe.asks, probe.model.file.rpartition(".")[2]) for probe in controls}) == 4
    for probe in controls:
        assert {probe.on(r).answer for r in releases()} == {(frozenset(probe.nodes), "ok")}


@pytest.mark.parametrize("release", ["8.6", "9.2", "10.1", "11.1", "11.2", "11.2.16"])
def test_a_releases_own_answers_switch_nothing(tmp_path, release):
    survey = save(tmp_path / "s.json", release, answers_of(release))
    target = resolve_target(None, survey=survey)
    assert (target.chip, target.release.id) == (find_chip("am62a"), release)
    assert target.survey.unexplained == set()
    for probe in probes_for("am62a"):
        expected = probe.on(release)
        for row in expected.refusals:
            decided = target.survey.decisions.get(row.key, row.decision)
            # A crash that was seen only on a later release is no error, so its probe did not stop.
            is_spared = (row.decision, decided) == (
                "stop",
                "cpu",
            ) and expected.answer.outcome != "stops"
            assert decided == row.decision or (
                is_spared and not releases()[release].has_recorded_crashes
            ), probe.id
        for fault in expected.faults:
            assert fault.severity or target.survey.faults.get(fault.key) != "present", probe.id


def test_own_answers_change_no_probes_verdict(models, tmp_path):
    survey = save(tmp_path / "s.json", "11.2", answers_of("11.2"))
    for probe in [p for p in probes_for("am62a") if p.on("11.2").answer.outcome != "ok"][::6]:
        arguments = {"options": probe.model.options, "ort_opt": "disable", "survey": survey}
        report = check(models / probe.model.file, **arguments)
        assert report["compiles"] == (probe.on("11.2").answer.outcome != "stops"), probe.id


@pytest.mark.parametrize("kind", ["operator", "row", "switch", "fault"])
def test_a_probe_that_stops_never_passes_for_sure(models, tmp_path, kind):
    passing = (p for p in probes_for("am62a") if p.on("10.1").answer.outcome == "ok")
    chosen = [probe for probe in passing if probe.kind == kind][::17]
    other = {p.id: answers_of("11.2")[p.id] for p in [probe_of("row", "conv.pad-exceeds-width")]}
    for probe in chosen:
        stopped = {probe.id: {"offloaded": [], "outcome": "stops"}}
        survey = save(tmp_path / "s.json", "10.1", answers_of("10.1") | other | stopped)
        arguments = {"options": probe.model.options, "ort_opt": "disable", "survey": survey}
        report = check(models / probe.model.file, tidl="10.1", **arguments)
        is_warned = report["verdict"].startswith(("Will not", "May not"))
        assert report["uncertain"] or is_warned, probe.id
    assert chosen


def test_own_answers_keep_the_verdict_and_end_the_doubt(surveyed):
    model = chain("Relu", "Neg", "Relu", opset=11)
    before, after = check(model, tidl="9.1"), surveyed(model, "9.1")
    assert on_cpu(before) == on_cpu(after) == ["Neg"]
    assert (before["uncertain"], before["evidence"]) == (True, "read")
    assert (after["uncertain"], after["evidence"]) == (False, "observed")


def test_one_operator_is_switched_and_its_siblings_are_not(surveyed):
    model = chain("Relu", "Neg", "Relu", "Cos", "Relu", opset=13)
    assert on_cpu(surveyed(model, "10.1")) == ["Neg", "Cos"]
    assert on_cpu(surveyed(model, "10.1", Neg="11.2")) == ["Cos"]
    report = surveyed(model, "11.2", Neg="10.1")
    assert on_cpu(report) == ["Neg"] and not report["uncertain"]


def test_a_limit_is_switched(surveyed):
    model = one("GlobalAveragePool", [[1, 4, 2, 4, 4]], [1, 4, 1, 1, 1], opset=11)
    assert "pool.global-3d" in rules(surveyed(model, "10.1", GlobalAveragePool="11.2"))
    assert "pool.global-3d" not in rules(surveyed(model, "11.2", GlobalAveragePool="10.1"))


def test_what_the_documents_exclude_is_settled_either_way(surveyed):
    model = chain("Relu", "Sqrt", "Relu", opset=13)
    assert uncertain(check(model, tidl="10.0")) == ["Sqrt"]
    report = surveyed(model, "10.0")
    assert on_cpu(report) == [] and DOCUMENTS not in rules(report)
    of_sqrt = [p for p in probes_for("am62a") if p.operators[p.subject] == "Sqrt"]
    refused = {
        p.id: {"offloaded": [n for n in p.nodes if n != p.nodes[p.subject]], "outcome": "ok"}
        for p in of_sqrt
        if p.asks == "partition"
    }
    report = surveyed(model, "10.0", answers=refused)
    assert on_cpu(report) == ["Sqrt"] and not report["uncertain"]


def test_a_fault_is_confirmed_or_cleared(surveyed):
    assert findings(check(LOST_SCALE, tidl="10.1"), FOLD)[0]["uncertain"]
    (found,) = findings(surveyed(LOST_SCALE, "10.1", **{FOLD: "11.2"}), FOLD)
    assert (found["severity"], found["uncertain"]) == ("error", False)
    assert FOLD not in rules(surveyed(LOST_SCALE, "10.1"))


def test_a_switch_is_set(tmp_path):
    probe = probe_of("switch", "visiting_order")
    ((value, answer),) = probe.on("10.1").if_switched
    given = {"offloaded": list(answer.offloaded), "outcome": "ok"}
    survey = save(tmp_path / "s.json", "10.1", answers_of("10.1") | {probe.id: given})
    release = resolve_target(None, survey=survey).release
    assert (release.id, release.visiting_order, value) == ("10.1", "index", "index")


@pytest.mark.parametrize(("op", "is_offloaded"), [("Sigmoid", False), ("Hardmax", True)])
def test_an_answer_that_no_row_explains_is_not_guessed_at(surveyed, op, is_offloaded):
    probe = probe_of("operator", op)
    others = [name for name in probe.nodes if name != probe.nodes[probe.subject]]
    odd = {"offloaded": list(probe.nodes) if is_offloaded else others, "outcome": "ok"}
    model = chain("Relu", op, "Relu", opset=13)
    report = surveyed(model, "11.2", answers={probe.id: odd})
    assert uncertain(report) == [op] and "survey.unexplained" in rules(report)
    assert on_cpu(report) == on_cpu(check(model))


def test_an_unfinished_survey_says_so_and_keeps_the_other_doubts(cli, tmp_path):
    save(tmp_path / "s.json", "9.1", dict(list(answers_of("9.1").items())[:8]))
    out = cli(chain("Relu", "Neg", opset=11).save(tmp_path / "m.onnx"), "--survey", "s.json")[1]
    assert "in part, 8 of" in out and "uncertain" in out


def test_a_release_that_does_not_exist_yet(cli, tmp_path):
    assert_refused(cli(LOST_SCALE, "--soc", "am62a", "--tidl", "13.1"), "tidlcheck survey")
    assert cli("survey", "--soc", "am62a", "--tidl", "13.1", "-o", "s")[0] == 0
    save(tmp_path / "s" / "survey.json", "13_01_02_00", answers_of("11.2"))
    status, out, _ = cli(LOST_SCALE, "--tidl", "13.1", "--survey", "s")
    assert status == 1 and "TIDL 13_01_02_00 (rules observed on your tools)" in out
    assert FOLD in out and "uncertain" not in out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--soc", "am68a"), "of the AM62A, not of the AM68A"),
        (("--tidl", "10.0"), "not of 10_00_08_00"),
        (("--tidl", "10_01_00_02"), "not of 10_01_00_02"),
        (("--sdk", "9.2"), "refuses what TIDL 10_01_04_00 compiles"),
    ],
)
def test_a_survey_of_another_chip_or_build_is_refused(cli, tmp_path, flags, words):
    save(tmp_path / "s.json", "10.1", answers_of("10.1"))
    assert_refused(cli(LOST_SCALE, *flags, "--survey", "s.json"), words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "not valid JSON"),
        ("[]", "a table is expected"),
        ('{"version": 1, "probes": []}', "holds no answers"),
        ('{"version": 2, "answers": {}}', "version 2"),
        ('{"soc": "am62a", "tidl": "10.1", "answers": {}}', "answers no probe"),
        (
            '{"soc": "am62a", "tidl": "10.1", "answers": {"a": {"outcome": "fine"}}}',
            "an outcome of ok",
        ),
    ],
)
def test_a_bad_file_gets_one_line(cli, tmp_path, text, words):
    (tmp_path / "s.json").write_text(text)
    assert_refused(cli(LOST_SCALE, "--survey", "s.json"), "s.json", words)


def test_it_serves_every_command_and_the_settings(cli, tmp_path):
    survey = save(tmp_path / "s.json", "10.1", answers_of("11.2"))
    survey.write_text(
        "\ufeff" + json.dumps(json.loads(survey.read_text()), indent=1), newline="\r\n"
    )
    model = NEG.save(tmp_path / "m.onnx")
    assert "on the CPU" not in cli("rules", "Neg", "--survey", "s.json")[1]
    assert "--survey s.json" in cli(LOST_SCALE, "--survey", "s.json")[1]
    assert tidlcheck.fix(LOST_SCALE, survey=survey).report.to_dict()["evidence"] == "observed"
    cli("script", model, "--survey", "s.json", "--inputs", "random", "-o", "out")
    assert "RELEASE = '10_01_04_00'" in (tmp_path / "out" / "compile.py").read_text()
    targets = 'targets = [{ soc = "am62a", survey = "s.json" }, { soc = "am68a", tidl = "10.1" }]'
    (tmp_path / "tidlcheck.toml").write_text(targets)
    reports = json.loads(cli(model, "--format", "json")[1])["models"]
    assert [on_cpu(report) for report in reports] == [[], ["Neg"]]


def test_the_report_offers_it_only_where_it_would_decide(cli, tmp_path):
    def offers(model, release):
        return cli(model, "--soc", "am62a", "--tidl", release)[1].count("tidlcheck survey")

    model = chain("Relu", "Neg", "Relu", opset=11).save(tmp_path / "m.onnx")
    plain = tmp_path / "plain.onnx"
    plain.write_bytes(one("Relu", [X], opset=11).SerializeToString())
    assert [offers(model, "9.1"), offers(model, "11.2"), offers(plain, "9.1")] == [1, 0, 0]


def test_the_differences_are_listed_for_a_bug_report(cli, tmp_path):
    sigmoid, neg = probe_of("operator", "Sigmoid"), probe_of("operator", "Max")
    odd = {sigmoid.id: {"offloaded": [], "outcome": "stops"}, neg.id: answers_of("9.2")[neg.id]}
    save(tmp_path / "s.json", "10.1", answers_of("10.1") | odd)
    status, out, _ = cli("survey", "--survey", "s.json")
    assert status == 0 and "expect: 2." in out and str(tmp_path) not in out
    rows = {line.split()[0]: line.split()[-1] for line in out.splitlines()[4:]}
    assert rows == {sigmoid.id: "unexplained", neg.id: "explained"}


def test_a_survey_of_version_1_still_opens_whole(cli, tmp_path):
    stored = shutil.copy(ROOT / "tests" / "stored" / "survey-1.json", tmp_path)
    count = len(json.loads((tmp_path / "survey-1.json").read_text())["answers"])
    assert f"{count} of " in cli("survey", "--survey", stored)[1]
    assert on_cpu(check(NEG, tidl=None, survey=stored)) == []


@pytest.mark.parametrize(
    ("nodes", "words"), [(["nope"], "no node 'nope'"), ([], "set-up was broken")]
)
def test_answers_that_no_tools_could_give_are_refused(cli, tmp_path, nodes, words):
    answer = {"offloaded": nodes, "outcome": "ok"}
    save(tmp_path / "s.json", "10.1", dict.fromkeys(answers_of("10.1"), answer))
    assert_refused(cli(LOST_SCALE, "--survey", "s.json"), words)
