"""Settings files, and TI's config files."""

import json
import shutil

import pytest

from helpers import SAMPLES, assert_refused, chain, rules
from sample_models import build

SETTINGS = 'soc = "am62a"\ntidl = "10.1"\nmax-subgraphs = 1\n\n[options]\ntensor_bits = 16\n'
CONFIG = """session:
  session_name: onnxrt
  model_path: cut.onnx
  target_device: TDA4VM
  model_surgery: false
  runtime_options:
    deny_list:layer_type: [Softmax, Flatten]
    tensor_bits: null
    calibration_dataset: own
"""


@pytest.fixture
def reported(cli, tmp_path):
    """The JSON entry of a model in a repository that holds cut.onnx."""
    (tmp_path / ".git").mkdir()
    shutil.copy(SAMPLES / "cut_in_two.onnx", tmp_path / "cut.onnx")

    def run(*arguments):
        _, out, err = cli(*arguments, "--format", "json")
        assert err == ""
        return json.loads(out)["models"][0]

    return run


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tidlcheck.toml", SETTINGS),
        ("tidlcheck.toml", "\ufeff\n" + SETTINGS.replace("\n", " \r\n")),
        ("tidlcheck.toml", 'SoC = "AM62A7"\ntidl = 10.1\nmax_subgraphs = 1\nversion = 1'),
        ("pyproject.toml", "[tool.tidlcheck]\n" + SETTINGS.replace("[", "[tool.tidlcheck.")),
    ],
    ids=["plain", "from Windows", "typed loosely", "pyproject"],
)
def test_settings_make_the_flags_needless(reported, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    report = reported("cut.onnx")
    assert (report["soc"], report["tidl"], report["passed"]) == ("am62a", "10_01_04_00", False)
    assert reported("cut.onnx", "--max-subgraphs", 2)["passed"]


def test_overrides_apply_by_glob_with_paths_from_the_settings_file(reported, tmp_path, monkeypatch):
    folder = tmp_path / "models" / "detectors"
    folder.mkdir(parents=True)
    for name in ("detector.onnx", "detector.prototxt"):
        shutil.copy(SAMPLES / name, folder)
    (tmp_path / "tidlcheck.toml").write_text(
        'soc = "am62a"\n[[overrides]]\nfiles = "models/**/*.onnx"\nsoc = "am68a"\n'
        'meta-arch = "models/detectors/detector.prototxt"\nmeta-arch-type = 6'
    )
    monkeypatch.chdir(tmp_path / "models")
    detector, other = reported("detectors/detector.onnx"), reported("../cut.onnx")
    assert (detector["soc"], len(detector["detector"]["heads"])) == ("am68a", 2)
    assert other["soc"] == "am62a" and "option.misread" not in rules(other)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max-subgraps = 1", "did you mean max-subgraphs"),
        ('[[overrides]]\nfiles = "*"\nsock = "a"', "override 1: unknown key 'sock'"),
        ('[[overrides]]\nsoc = "am62a"', "files is missing"),
        ('max-subgraphs = "1"', "whole number"),
        ("min-offload = 101", "cannot be 101"),
        ('ignore = ["perf.deconf"]', "did you mean perf.deconv"),
        ("version = 2", "reads version 1"),
    ],
)
def test_a_slip_in_the_settings(cli, tmp_path, text, words):
    (tmp_path / "tidlcheck.toml").write_text(text)
    assert_refused(cli(SAMPLES / "classifier.onnx"), "tidlcheck.toml", words)


@pytest.mark.parametrize("text", [CONFIG, "\ufeff" + CONFIG.replace("\n", "\r\n\r\n")])
def test_a_config_stands_for_a_model_or_for_options(reported, tmp_path, text):
    (tmp_path / "cut_config.yaml").write_bytes(text.encode())
    (tmp_path / "configs.yaml").write_text("configs:\n  cl-1: cut_config.yaml\n")
    report = reported("cut_config.yaml")
    denied = [node["op"] for node in report["nodes"] if node["rules"] == ["option.denied"]]
    assert (report["soc"], denied, report["uncertain"]) == ("am68pa", ["Flatten", "Softmax"], False)
    assert reported("cut.onnx", "--config", "cut_config.yaml") == report == reported("configs.yaml")
    assert reported("cut_config.yaml", "--soc", "am67a")["soc"] == "am67a"


def test_a_config_that_optimises_first_is_uncertain_and_drops_the_ir_version(reported, tmp_path):
    net = build.classifier()
    net.ir_version = 10
    net.save(tmp_path / "cut.onnx")
    (tmp_path / "plain.yaml").write_text(CONFIG)
    (tmp_path / "surgery.yaml").write_text(CONFIG.replace("  model_surgery: false\n", ""))
    plain, surgery = reported("plain.yaml"), reported("surgery.yaml")
    assert rules(plain) ^ rules(surgery) == {"model.ir-version", "config.optimised"}
    assert surgery["uncertain"] and surgery["compiles"] and not plain["compiles"]


def test_a_config_denies_the_nodes_from_a_start_to_an_end(reported, tmp_path):
    chain("Relu", "Tanh", "Sigmoid", "Exp", "Abs").save(tmp_path / "cut.onnx")
    (tmp_path / "c.yaml").write_text(CONFIG + "  deny_list_from_start_end_node:\n    tanh1: exp3\n")
    assert [node["subgraph"] for node in reported("c.yaml")["nodes"]] == [0, None, None, None, 1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CONFIG.replace("onnxrt", "tvmdlr"), "TVM"),
        (CONFIG, "is not there"),
        (CONFIG.replace("cut.onnx", "https://example.invalid/m.onnx"), "download it"),
        ("repos: []", "not one of TI's"),
        ("session: [", "not valid YAML"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_config_that_cannot_be_used(cli, tmp_path, text, words):
    (tmp_path / "c.yaml").write_text(text)
    assert_refused(cli("c.yaml"), "c.yaml", words)


def test_two_configs_are_compared_each_with_its_own_options(cli, tmp_path):
    session = f"session:\n  model_path: {SAMPLES / 'classifier.onnx'}\n"
    (tmp_path / "a.yaml").write_text(session)
    (tmp_path / "b.yaml").write_text(session + "  runtime_options: {deny_list: Relu}\n")
    assert "Moved to the CPU" in cli("compare", "a.yaml", "b.yaml")[1]


def test_settings_hold_beside_a_config_and_in_the_suggested_command(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes((SAMPLES / "cut_in_two.onnx").read_bytes())
    (tmp_path / "m.yaml").write_text("session:\n  model_path: m.onnx\n  target_device: AM68A\n")
    (tmp_path / "s.toml").write_text('[options]\n"advanced_options:max_num_subgraph_nodes" = 3\n')
    out = cli("m.yaml", "--config", "s.toml")[1]
    assert "2 subgraphs" not in out
    fixed = cli(*out.splitlines()[-1].split()[2:])[1]
    assert "AM68A" in fixed and "1 subgraph\n" not in fixed


def test_a_folder_stands_for_the_models_in_it(cli, tmp_path):
    for name in ("a/ONE.ONNX", "a/b/two.onnx", "a/b/two.tail.onnx", "a/.old/three.onnx"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLES / "classifier.onnx", tmp_path / name)
    assert cli("a", "--soc", "am62a")[1].endswith("2 files: 2 passed\n")
    (tmp_path / "empty").mkdir()
    assert_refused(cli("empty", "--soc", "am62a"), "no .onnx or .tflite file")


def test_the_type_follows_from_the_prototxt_unless_that_is_tis_own_option(cli):
    words = (SAMPLES / "detector.onnx", "--soc", "am62a")
    assert cli(*words, "--meta-arch", SAMPLES / "detector.prototxt")[0] == 0
    option = f"object_detection:meta_layers_names_list={SAMPLES / 'detector.prototxt'}"
    assert "detection.meta-arch-type" in cli(*words, "-O", option)[1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[inputs]\nresize = "squash"', "stretch, crop or letterbox"),
        ('[inputs]\nmean = ["a"]', "one number"),
        ("[inputs]\nbgr = 1", "bgr must be"),
        (
            'targets = [{ soc = "am62a" }, { soc = "am62a", options = { tensor_bits = 16 } }]',
            "other options",
        ),
    ],
)
def test_a_slip_in_the_inputs_or_the_targets_is_named(cli, tmp_path, text, words):
    (tmp_path / "tidlcheck.toml").write_text(text)
    assert_refused(cli(SAMPLES / "classifier.onnx", "--soc", "am62a"), words)
