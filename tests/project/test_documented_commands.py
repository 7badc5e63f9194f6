"""Each command in a block of the docs runs. Those in `console` blocks run as the docs are generated."""

import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from helpers import ROOT, SAMPLES
from on_tis_machine import linux_only, runner
from sample_models.onnx_builder import Net
from surveys import answers_of, save

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# CI and the tests of installing run these. The last is a line of usage.
ELSEWHERE = ("python3 -m venv", "tidlcheck MODEL...")


def commands_of(page):
    text = page.read_text("utf-8")
    lines = [
        line for block in re.findall(r"```sh\n(.*?)```", text, re.S) for line in block.splitlines()
    ]
    lines += re.findall(r"run: (tidlcheck [^>\n]*)", text)
    return [line for line in lines if not line.startswith(ELSEWHERE)]


@pytest.fixture
def project(tmp_path):
    """The files that the docs suppose."""
    net = Net(opset=11, ir_version=7)
    net.op("Relu", net.conv(net.input(1, 3, 16, 16), 3, 4))
    models = ["model", "old", "new", "fixed", "models/a", *(f"backbones/{n}" for n in "abc")]
    for name in models:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        net.save(tmp_path / f"{name}.onnx")
    shutil.copy(SAMPLES / "classifier.tflite", tmp_path / "model.tflite")
    random = np.random.default_rng(0)
    folders = ("photos", "calibration", "held_out")
    for name in ("photo", *(f"{folder}/{n}" for folder in folders for n in range(4))):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pixels = random.integers(0, 256, (4, 4, 3), dtype="uint8")
        Image.fromarray(pixels).resize((32, 24)).save(tmp_path / f"{name}.jpg")
    return tmp_path


def python(*words, folder):
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@linux_only
@pytest.mark.parametrize("page", [p for p in PAGES if commands_of(p)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_their_order(cli, project, page):
    if page.name == "ci.md":
        (project / "tidlcheck.toml").write_text('soc = "am62a"\ntidl = "10.1"')
    for line in commands_of(page):
        program, *words = shlex.split(line, comments=True)
        if program == "tidlcheck":
            status, *printed = cli(*words)
        elif program == "python":  # a measurement takes minutes, so only its start is tried
            if "benchmarks.latency_fit" in words:  # CI runs it whole, where it has scipy
                pytest.importorskip("scipy")
            status, *printed = python(*words, "--help", folder=ROOT)
        elif words[-1].endswith("compile.py"):
            status, *printed = runner(project, words[-1])("11_01_06_00", "true")
        elif words[-1].endswith("survey.py"):  # it has tests of its own
            status, *printed = python(words[-1], "--help", folder=project)
            save(project / "survey" / "survey.json", "10_01_00_02", answers_of("10.1"))
        else:  # without a board
            status, *printed = python(*dict.fromkeys([*words, "--cpu"]), folder=project)
        assert status == 0, (line, printed)
