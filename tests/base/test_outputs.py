"""No writer loses a file of the user's, or tells others where the user keeps things."""

import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from helpers import AM62A, ONE_PASS, SAMPLES, assert_refused
from sample_models import build
from sample_models.tflite_builder import Lite

DETECTOR = SAMPLES / "detector.onnx"
WRITERS = {
    "fix": ("fix", SAMPLES / "cut_in_two.onnx", *AM62A, "-o"),
    "cut": ("cut", DETECTOR, "--at", "heads", "-o"),
    "meta-arch": ("meta-arch", DETECTOR, "-o"),
    "svg": (DETECTOR, *AM62A, "--svg"),
    "html": (DETECTOR, *AM62A, "--html"),
    "baseline": (DETECTOR, *AM62A, "--write-baseline"),
    "accuracy": ("accuracy", SAMPLES / "classifier.onnx", *AM62A, "--inputs", "x.npy", "--svg"),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_is_replaced_only_by_one_of_its_kind(cli, tmp_path, writer):
    np.save(tmp_path / "x.npy", np.ones((3, 64, 64)))
    for name, content in (
        ("best.pt", b"PK\x03\x04\0"),
        ("m.onnx.data", bytes(99)),
        ("notes", b"mine"),
    ):
        (tmp_path / name).write_bytes(content)
        status, _, err = cli(*WRITERS[writer], name)
        assert status == 2 and name in err and (tmp_path / name).read_bytes() == content
    assert all(cli(*WRITERS[writer], "result")[0] != 2 for _ in range(2))


def save_with_data(path, gain):
    model = build.cut_in_two().model()
    for tensor in model.graph.initializer:
        scaled = onnx.numpy_helper.to_array(tensor) * np.float32(gain)
        tensor.CopyFrom(onnx.numpy_helper.from_array(scaled, tensor.name))
    onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.bin")
    return path


def weights_of(path):
    return [tensor.raw_data for tensor in onnx.load(path).graph.initializer]


@pytest.mark.parametrize("keep", [shutil.move, shutil.copy])
def test_an_earlier_result_keeps_its_weights(cli, tmp_path, keep):
    cli("fix", save_with_data(tmp_path / "a.onnx", 1), *AM62A, "-o", "out.onnx")
    before = weights_of(tmp_path / "out.onnx")
    keep(tmp_path / "out.onnx", tmp_path / "first.onnx")
    for _ in range(2):
        cli("fix", save_with_data(tmp_path / "b.onnx", 2), *AM62A, "-o", "out.onnx")
        (tmp_path / "b.bin").unlink()
    assert weights_of(tmp_path / "first.onnx") == before != weights_of(tmp_path / "out.onnx")
    assert len(list(tmp_path.glob("*.data"))) == 2


@pytest.mark.parametrize("target", ["real.onnx", "kept/real.onnx"])
def test_a_result_behind_a_link_opens_by_either_name(cli, tmp_path, target):
    (tmp_path / "kept").mkdir()
    (tmp_path / "link.onnx").symlink_to(target)
    assert cli("fix", save_with_data(tmp_path / "a.onnx", 1), *AM62A, "-o", "link.onnx")[0] == 0
    assert weights_of(tmp_path / target) == weights_of(tmp_path / "link.onnx")


def test_a_tail_is_replaced_only_with_its_first_part(cli, tmp_path):
    cli(*WRITERS["cut"], "heads.onnx")
    assert "replaced the earlier heads.tail.onnx" in cli(*WRITERS["cut"], "heads.onnx")[2]
    (tmp_path / "heads.onnx").rename(tmp_path / "first.onnx")
    assert_refused(cli(*WRITERS["cut"], "heads.onnx"), "heads.tail.onnx")


def test_what_a_killed_run_left_does_not_block_the_next(cli, tmp_path):
    (tmp_path / "out" / ".tidlcheck-0123456789abcdef" / "new").mkdir(parents=True)
    words = ("script", SAMPLES / "classifier.onnx", *AM62A, "--inputs", "random", "-o", "out")
    assert cli(*words)[0] == 0 and not list(tmp_path.glob("out/.tidlcheck-*"))


def test_a_report_outlives_its_tflite_file(tmp_path):
    lite = Lite()
    x = lite.conv(lite.input(1, 4, 4, 3), 64)
    lite.op("RESIZE_NEAREST_NEIGHBOR", [x, lite.constant([32, 32], "int32")], (1, 32, 32, 64))
    code = (
        "import sys, tidlcheck; report = tidlcheck.check(sys.argv[1], 'am62a');"
        "open(sys.argv[1], 'wb').close(); print(report.to_dict()['nodes'][1]['stages'])"
    )
    command = [sys.executable, "-c", code, lite.save(tmp_path / "m.tflite")]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[4, 2]\n"


@pytest.mark.parametrize("folder", ["", "private"])
def test_no_picture_holds_an_absolute_path(cli, tmp_path, monkeypatch, folder):
    secret = tmp_path / "private"
    secret.mkdir()
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / (folder or "work"))
    model = build.cut_in_two().model()
    for node in model.graph.node:
        trace = f'File "{secret}/net.py", line 3, in forward\n    x = pool(x)'
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    onnx.save(model, secret / "m.onnx")
    (secret / "rules.toml").write_text("version = 1")
    np.save(secret / "x.npy", np.ones((3, 64, 64)))
    target = (*AM62A, "--rules", secret / "rules.toml")
    inputs = ("--inputs", secret / "x.npy", *ONE_PASS)
    missing = ("--meta-arch", secret / "no.prototxt", "--meta-arch-type", 6)
    cli(secret / "m.onnx", *target, "--svg", "a.svg", "--html", "a.html")
    cli(secret / "m.onnx", *target, *missing, "--html", "b.html")
    cli("accuracy", secret / "m.onnx", *target, *inputs, "--svg", "b.svg")
    texts = [file.read_text() for file in (tmp_path / (folder or "work")).glob("[ab].*")]
    assert len(texts) == 4 and "net.py:3" in "".join(texts)
    assert all("m.onnx" in text and "private/" not in text for text in texts)
