"""Runs a script that tidlcheck wrote, with the stand-in for TI's packages."""

import json
import os
import subprocess
import sys

import pytest

from helpers import ROOT

TOOLS = (
    "tidl_model_import_onnx.so", "tidl_model_import_tflite.so", "libvx_tidl_rt.so",
    "PC_dsp_test_dl_algo.out", "ti_cnnperfsim.out", "device_config.cfg",
)  # fmt: skip
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="TI's tools are for Linux")


def runner(folder, script):
    """A function that runs it, and gives its status and all that it printed."""
    for name in ("onnxruntime.py", "tflite_runtime/interpreter.py"):
        (folder / "ti" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "ti" / name).write_text((ROOT / "tests/support/stand_in.py").read_text())
    (folder / "tools").mkdir()
    for name in TOOLS:
        (folder / "tools" / name).touch()

    def run(release="11_02_04_00", fault="", tools="tools", packages="ti", flags=(), acts=None):
        variables = {
            "PYTHONPATH": str(folder / packages),
            "TIDL_TOOLS_PATH": str(folder / tools),
            "STAND_IN": json.dumps([release, fault, [1, 10]]),
            "STAND_IN_TRACES": str(folder / "traces"),
            "STAND_IN_ACTS": json.dumps(acts or {}),
        }
        command = [sys.executable, folder / script, *flags]
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, cwd="/"
        )
        return done.returncode, done.stdout + done.stderr

    return run
