"""The folder's run.py, against a stand-in for a board and for TI's runtimes on it."""

import ast
import hashlib
import json
import os
import re
import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from helpers import AM62A, ROOT, SAMPLES
from lite_dice import LiteDice
from sample_models.onnx_builder import Net

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="TI's boards run Linux")
STAMPS = {
    "08_06_00_05": 0x20220823,
    "09_02_06_00": 0x20240401,
    "10_01_04_00": 0x20241120,
    "11_02_04_00": 0x20251208,
}
HEADER = "usr/include/processor_sdk/tidl_j7/arm-tidl/rt/inc/itidl_ti.h"
SCORES = [[0.5, 2, 1, 0, 0]]


class Board:
    """An AM62A whose SDK is of the release, with the folder `out` compiled for it."""

    def __init__(self, place, release):
        self.place, self.release, self.folder = place, release, place / "out"
        for name in ("onnxruntime.py", "tflite_runtime/interpreter.py"):
            self.write(f"ti/{name}", (ROOT / "tests/support/board_stand_in.py").read_text())
        self.write("root/proc/device-tree/compatible", "ti,am62a7-sk\0ti,am62a7\0")
        self.write("root/sys/class/remoteproc/remoteproc0/name", "7e000000.dsp\n")
        self.write("root/sys/class/remoteproc/remoteproc0/state", "running\n")
        self.wants(STAMPS[release])
        self.name = "logits" if release < "10" else "subgraph_0"
        self.write("out/artifacts/allowedNode.txt", "1\n3\n0\n1\n2\n")
        self.compiled(STAMPS[release])
        frame = min((self.folder / "calibration").iterdir())
        (self.folder / "expected").mkdir()
        np.savez(self.folder / "expected" / frame.name, np.array(SCORES, "float32"))

    def write(self, name, text):
        (self.place / name).parent.mkdir(parents=True, exist_ok=True)
        (self.place / name).write_text(text)

    def wants(self, stamp):
        lines = f"#define TIDL_NET_VERSION (0x{stamp:x})\n"
        newer = f"#define TIDL_NET_VERSION_FW_ACTIVE FW_NOW\n#define FW_NOW (0x{stamp:x}U)\n"
        self.write(f"root/{HEADER}", lines if self.release < "10" else newer)

    def compiled(self, stamp, device=4):
        network = self.folder / "artifacts" / f"{self.name}_tidl_net.bin"
        network.write_bytes(struct.pack("<III", stamp, 0x100 + device, 3))

    @property
    def was_loaded(self):
        return (self.folder / "artifacts" / "opened").exists()

    def run(self, *words, fault="", outputs=(SCORES,)):
        variables = {
            "PYTHONPATH": str(self.place / "ti"),
            "STAND_IN": json.dumps([self.release, fault, outputs]),
            "TIDLCHECK_BOARD_ROOT": str(self.place / "root"),
        }
        command = [sys.executable, self.folder / "run.py", *words]
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, cwd=self.place
        )
        assert "Traceback" not in done.stderr
        return done.returncode, done.stdout + done.stderr


@pytest.fixture
def board(cli, tmp_path):
    def make(kind="onnx", release="11_02_04_00"):
        if kind == "onnx":
            net = Net(opset=11, ir_version=7)
            x = net.op("Relu", net.conv(net.input(1, 3, 8, 8), 3, 5, name="stem"), name="act")
            net.op("Flatten", net.op("GlobalAveragePool", x, name="pool"))
            model = net.save(tmp_path / "m.onnx")
        else:
            dice = LiteDice()
            dice.dense(dice.mean(dice.convolve(dice.input(1, 8, 8, 3), 3), 1, 2))
            model = dice.written(tmp_path / "m.tflite")
        cli("script", model, "--soc", "am62a", "--tidl", release, "--inputs", "random", "-o", "out")
        return Board(tmp_path, release)

    return make


@pytest.mark.parametrize("release", STAMPS)
@pytest.mark.parametrize("kind", ["onnx", "tflite"])
def test_each_generation_is_proven_compared_and_timed(board, kind, release):
    board = board(kind, release)
    status, out = board.run()
    assert status == 0 and "The C7x ran it." in out and "equal those of the emulation" in out
    rows = dict(re.findall(r"(?m)^(C7x|copies|CPU) +([\d.]+) +[\d.]+$", out))
    assert (rows["C7x"], rows["copies"]) == ("2.00", "0.50") and float(rows["CPU"]) >= 0.5
    for fault in ("create", "run"):  # most runtimes report success for both
        status, out = board.run(fault=fault)
        assert status == 1 and "error: " in out and "The C7x ran it." not in out


@pytest.mark.parametrize("kind", ["onnx", "tflite"])
def test_each_trap_of_the_runtime_ends_in_an_error(board, kind):
    board = board(kind)
    traps = {
        "stock": "without TIDL",
        "option": "fell back to the CPU" if kind == "onnx" else "cannot load",
        "cpu": "ran 0 of 1 subgraphs",
        "crash": "the status 139",
        "differs": "differ from those of the emulation",
    }
    for fault, words in traps.items():
        status, out = board.run(fault=fault)
        assert status == 1 and words in out, fault
    assert "reboot the board" in board.run("--timeout", "0.5", fault="hang")[1]


MISFITS = {
    "stamp 0x20241120, and this board's SDK wants 0x20251208": lambda b: b.compiled(0x20241120),
    "another chip": lambda b: b.compiled(0x20251208, device=0),
    "this board is a ti,j721e": lambda b: b.write("root/proc/device-tree/compatible", "ti,j721e\0"),
    "C7x is not running": lambda b: b.write(
        "root/sys/class/remoteproc/remoteproc0/state", "offline"
    ),
    "no compiled subgraph": lambda b: b.write("out/artifacts/allowedNode.txt", "0\n"),
    "did not finish": lambda b: next(b.folder.glob("artifacts/*.bin")).unlink(),
    "has changed since": lambda b: b.write(
        "out/artifacts/model.sha256", hashlib.sha256().hexdigest()
    ),
}


@pytest.mark.parametrize("words", MISFITS)
def test_artifacts_that_do_not_suit_are_never_loaded(board, words):
    MISFITS[words](board := board())
    status, out = board.run()
    assert status == 1 and words in out and not board.was_loaded


def test_a_patched_board_is_held_to_the_release_that_was_checked(board):
    board = board()
    board.wants(0x20250821)
    assert board.run()[0] == 1 and board.run("--force")[0] == 0
    board.write("root/usr/lib/libvx_tidl_rt.so.bkp", "")
    status, out = board.run()
    assert status == 0 and "was patched" in out
    board.compiled(0x20250821)
    assert "not that of TIDL 11_02_04_00" in board.run()[1]


def test_on_a_pc_the_times_are_said_to_mean_nothing(board, tmp_path):
    board = board()
    (tmp_path / "root/proc/device-tree/compatible").unlink()
    status, out = board.run()
    assert status == 0 and "TI's emulation ran it" in out


@pytest.mark.parametrize("release", ["08_06_00_05", "10_01_04_00", "11_02_04_00"])
def test_layers_are_timed_by_the_models_names(board, release):
    board = board(release=release)
    listing = f"out/artifacts/tempDir/{board.name}_tidl_net.bin.layer_info.txt"
    board.write(listing, "0 0 image\n1 2 act_out\n2 1 pool_out\n")
    status, out = board.run("--layers")
    if release < "09":
        assert status == 1 and "remote log" in out
    else:
        assert [line.split(None, 2) for line in out.splitlines()[1:]] == [
            ["1.500", "75.0%", "pool"],
            ["0.500", "25.0%", "stem, act"],
        ]


def test_a_picture_gets_its_classes_by_the_users_names(board, tmp_path):
    board = board(release="09_02_06_00")
    Image.new("RGB", (30, 20)).save(tmp_path / "photo.JPG")
    names = (board.folder / "dataset.yaml").read_text()
    board.write("out/dataset.yaml", names.replace("class 1", "cat"))
    status, out = board.run("photo.JPG", "--save", "kept.npz")
    assert status == 0 and out.splitlines()[1:3] == ["  cat 2", "  class 2 1"]
    assert np.load(tmp_path / "kept.npz")["arr_0"].tolist() == SCORES  # not of rank 6
    assert "exists" in board.run("photo.JPG", "--save", "kept.npz")[1]
    assert "error: " in board.run("none.jpg")[1]


def test_the_boxes_of_tidls_layer_are_in_the_photos_coordinates(cli, tmp_path):
    """The photo is stored on its side. Upright it is 256 by 128, so it has bars of 16 in the input."""
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (128, 256)).save(tmp_path / "photo.jpg", exif=turned)
    words = (
        "--meta-arch",
        SAMPLES / "detector.prototxt",
        "--inputs",
        "random",
        "--resize",
        "letterbox",
    )
    assert cli("script", SAMPLES / "detector.onnx", *AM62A, *words, "-o", "out")[0] == 0
    rows = [[[8, 20, 32, 40, 0.9, 1], [-1] * 6]]
    out = Board(tmp_path, "11_02_04_00").run("photo.jpg", outputs=[rows])[1]
    assert out.splitlines() == [
        "boxes (left, top, right, bottom): 1",
        "  class 1 0.90 (32, 16, 128, 96)",
    ]


def test_it_needs_only_what_a_board_has(board):
    folder = board().folder
    imported = set()
    for file in (folder / "run.py", *folder.glob("support/*.py")):
        for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 6))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.add((getattr(node, "module", None) or node.names[0].name).split(".")[0])
    assert imported - sys.stdlib_module_names == {"numpy", "onnxruntime", "PIL", "support", "yaml"}
    assert "__future__" not in imported
