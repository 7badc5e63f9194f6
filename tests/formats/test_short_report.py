"""The terminal report keeps to one screen, and the hook and Markdown to what matters."""

import json

import pytest

from helpers import AM62A, SAMPLES, chain, check
from sample_models.onnx_builder import Net

CUT = SAMPLES / "cut_in_two.onnx"


def with_causes(curable, others):
    net = Net()
    x = net.conv(net.input(1, 4, 16, 16), 4, 4)
    steps = [
        lambda x: net.op("MaxPool", x, kernel_shape=[5, 5], pads=[2] * 4),
        lambda x: net.op("Softmax", x, axis=1),
        lambda x: net.op("Sub", net.constant(1), x),
        lambda x: net.op("Softsign", x),
    ][:curable]
    for step in (*steps, *(lambda x, op=op: net.op(op, x, domain="mine") for op in others)):
        x = net.conv(step(x), 4, 4)
    return net


@pytest.mark.parametrize("curable", range(5))
@pytest.mark.parametrize("others", [0, 1, 3, 30])
def test_it_fits_a_screen_and_keeps_every_error(cli, tmp_path, curable, others):
    model = with_causes(curable, [f"Op{n}" for n in range(others)]).save(tmp_path / "m.onnx")
    out = cli(model, *AM62A)[1]
    errors = [f["rule"] for f in check(model)["findings"] if f["severity"] == "error"]
    assert len(out.splitlines()) <= 25 and all(f"error[{rule}]" in out for rule in errors)
    assert out.count("next: ") <= 1


def test_one_cure_has_one_total_gain(cli, tmp_path):
    model = with_causes(4, ()).save(tmp_path / "m.onnx")
    out = cli(model, *AM62A)[1]
    assert "`tidlcheck fix` has a cure for 3 findings" in out and "subgraphs 4 -> 1" in out
    assert "gain without" not in out and "gain without" in cli(model, *AM62A, "-v")[1]


def test_reasons_and_harmless_notes_wait_for_verbose(cli):
    flags = (SAMPLES / "forum" / "pad.tflite", "--soc", "am62a", "--tidl", "10.1")
    short, full = cli(*flags)[1], cli(*flags, "-v")[1]
    for words in ("range is wide", "read, not tested", "pad.standalone"):
        assert words not in short and words in full
    assert "rules read" in short


@pytest.mark.parametrize("name", ["TDA4VM", "BeagleBone-AI-64"])
def test_the_chip_is_named_as_the_user_did(cli, tmp_path, name):
    assert f" on {name}, " in cli(CUT, "--soc", name)[1]
    (tmp_path / "tidlcheck.toml").write_text(f'targets = [{{ soc = "{name}" }}]')
    assert f" on {name}, " in cli(CUT)[1]
    assert json.loads(cli(CUT, "--format", "json")[1])["models"][0]["soc"] == "am68pa"


def test_a_doubt_about_the_whole_names_its_cause(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(CUT.read_bytes())
    (tmp_path / "m_config.yaml").write_text("session: {model_path: m.onnx}")
    (line,) = [line for line in cli("m_config.yaml")[1].splitlines() if "uncertain:" in line]
    assert "[config.optimised]" in line


def test_the_hook_gives_a_passing_model_one_line(cli):
    status, out, _ = cli("check", "--changed", CUT, SAMPLES / "classifier.onnx", *AM62A)
    assert status == 0 and len(out.splitlines()) == 2 and "pool.kernel-stride" in out
    status, out, _ = cli("check", "--changed", CUT, SAMPLES / "lost_scale.onnx", *AM62A)
    assert status == 1 and "  fix: " in out and "1 passed, 1 failed" in out


def test_markdown_sums_up_and_says_what_changed(cli, tmp_path):
    chain("Relu", "Sigmoid").save(tmp_path / "m.onnx")
    (tmp_path / "tidlcheck.toml").write_text('targets = [{ soc = "am62a" }, { soc = "am68a" }]')
    table = cli("m.onnx", "--format", "markdown")[1].splitlines()
    assert len(table) == 4 and "AM68A" in table[3] and "baseline" not in table[0]
    cli("m.onnx", "--write-baseline", "b.json")
    before = json.loads((tmp_path / "b.json").read_text())["models"][0]["estimated_ms"]
    against = ("m.onnx", "--baseline", "b.json", "--format", "markdown")
    assert cli(*against)[1].count("no change") == 2
    (tmp_path / "m.onnx").write_bytes(CUT.read_bytes())
    row = cli(*against)[1].splitlines()[2]
    assert f"{before} ms, now 6.6; 1 subgraph, now 2" in row and "new: pool.kernel-stride" in row


def test_no_next_command_leads_in_a_circle(cli, tmp_path):
    detector = SAMPLES / "detector.onnx"
    out = cli("script", detector, *AM62A, "--inputs", "random", "-o", "out")[1]
    assert "detection.no-meta-arch" in out and "next:" not in out
    out = cli("out/model/detector.onnx", *AM62A)[1]
    assert "lacks the options" in out and "next:" not in out
