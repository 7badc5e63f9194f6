"""The SVG."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from benchmarks.models import dense_block
from helpers import AM62A, SAMPLES, chain
from sample_models.onnx_builder import Net
from tidlcheck.base import bounds
from tidlcheck.formats.picture.dot import Drawing
from tidlcheck.pipeline import analyse
from tidlcheck.targets.target import resolve_target

SVG = "{http://www.w3.org/2000/svg}"


def groups(path, kind):
    """The text of each box, cluster or edge."""
    found = (g for g in ElementTree.parse(path).iter(f"{SVG}g") if g.get("class") == kind)
    return [" / ".join(text.text for text in group.iter(f"{SVG}text")) for group in found]


def test_it_shows_where_the_graph_is_cut_and_why(cli, tmp_path):
    cli(SAMPLES / "cut_in_two.onnx", *AM62A, "--svg", "p.svg")
    on_cpu = [text for text in groups(tmp_path / "p.svg", "node") if text.startswith("CPU")]
    assert len(on_cpu) == 3
    assert all(word in on_cpu[0] for word in ("4:MaxPool", "sppf/pool0", "kernel-stride", "5x5"))
    assert groups(tmp_path / "p.svg", "cluster") == ["C7x #0", "C7x #1"]
    assert any("1x16x16x16" in text for text in groups(tmp_path / "p.svg", "edge"))


def test_a_large_graph_folds_but_its_cut_stays_open(cli, tmp_path):
    chain(*["Sigmoid"] * 1500, "Hardmax", *["Tanh"] * 1500).save(tmp_path / "m.onnx")
    cli("m.onnx", *AM62A, "--svg", "p.svg")
    boxes = groups(tmp_path / "p.svg", "node")
    assert len(boxes) < 40
    assert all(any(label in box for box in boxes) for label in ("1499:Sig", "1500:Hardmax"))


def test_a_folded_run_names_its_modules(cli, tmp_path):
    net = Net()
    x = net.input(1, 4, 8, 8)
    for layer in range(200):
        x = net.op("Sigmoid", x, name=f"/body/body.{layer}/Sigmoid")
    model = net.model()
    model.producer_name = "pytorch"
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    cli("m.onnx", *AM62A, "--svg", "p.svg")
    assert any("body.0 to body." in box for box in groups(tmp_path / "p.svg", "node"))


def test_every_run_gives_the_same_bytes(tmp_path):
    models = SAMPLES / "detector.onnx", SAMPLES / "forum" / "yolov5s6.onnx"
    for seed in "12":
        subprocess.run(
            [sys.executable, "-m", "tidlcheck", *models, *AM62A, "--svg", tmp_path / seed],
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
    first, second = ({f.name: f.read_bytes() for f in (tmp_path / s).iterdir()} for s in "12")
    assert first == second and set(first) == {"detector.svg", "yolov5s6.svg"}


def test_dense_skips_are_simplified_and_the_picture_says_so(cli, tmp_path):
    cli(dense_block(tmp_path / "m.onnx", 32), *AM62A, "--svg", "p.svg")
    text = (tmp_path / "p.svg").read_text()
    assert "long connections left out" in text and "outline." not in text
    assert len(groups(tmp_path / "p.svg", "edge")) < 200


@pytest.mark.parametrize("flag", ["--svg", "--html"])
def test_too_many_boxes_give_way_to_an_outline(cli, tmp_path, monkeypatch, flag):
    monkeypatch.setattr(bounds, "MAX_LAID_OUT_BOXES", 3)
    assert cli(dense_block(tmp_path / "m.onnx", 12), *AM62A, flag, "p")[0] == 0
    assert "only its outline" in (tmp_path / "p").read_text()


def test_the_neighbours_of_a_run_get_one_line_each(tmp_path):
    analysis = analyse(dense_block(tmp_path / "m.onnx", 60), resolve_target("am62a"))
    drawing = Drawing(analysis)
    sources = [drawing.opened(box) for box in drawing.boxes if box.is_run]
    assert 12 < max(source.count("dotted") for source in sources) <= 24
