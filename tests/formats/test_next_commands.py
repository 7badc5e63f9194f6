"""Each command that a report suggests is run as it is printed."""

import re
import shlex
import shutil

import numpy as np
import onnx
import pytest

from helpers import AM62A, SAMPLES


def suggested(out):
    return [shlex.split(line)[1:] for line in re.findall(r"(?m)^(?:next|or): (.*)", out)]


@pytest.mark.parametrize("name", ["-m.onnx", "my model's.onnx", "$(x);*.onnx"])
def test_the_chain_runs_whatever_the_model_is_called(cli, tmp_path, name):
    shutil.copy(SAMPLES / "dynamic_input.onnx", tmp_path / name)
    (fix,) = suggested(cli(*AM62A, "--", name)[1])
    for _ in range(2):  # the second time, the first folder is taken
        status, out, _ = cli(*fix)
        (script,) = suggested(out)
        assert status == 0 and "timing only" in out and cli(*script)[0] == 0


@pytest.mark.parametrize("output", ["net.fixed.onnx", "elsewhere/net.onnx"])
def test_the_target_outlives_the_name_that_chose_it(cli, tmp_path, output):
    shutil.copy(SAMPLES / "cut_in_two.onnx", tmp_path / "net.onnx")
    (tmp_path / "tidlcheck.toml").write_text(
        'soc = "am62a"\n[[overrides]]\nfiles = ["net.onnx"]\nsoc = "tda4vm"\ntidl = "9.2"\n'
        "options = { tensor_bits = 16 }\n"
    )
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "tidlcheck.toml").write_text(
        'soc = "am69a"\noptions = { accuracy_level = 0 }'
    )
    (script,) = suggested(cli("fix", "net.onnx", "-o", output)[1])
    status, out, _ = cli(*script)
    assert status == 0 and "TDA4VM, TIDL 09_02" in out and '"tensor_bits": 16' in out
    assert "accuracy_level" not in out


def test_an_option_of_the_user_is_repeated_once(cli):
    fold = "advanced_options:pre_batchnorm_fold"
    out = cli("fix", SAMPLES / "cut_in_two.onnx", *AM62A, "-O", f"{fold}=0", "-o", "m.onnx")[1]
    assert [word for word in suggested(out)[0] if fold in word] == [f"{fold}=0"]


def test_every_way_on_keeps_the_inputs_size(cli, tmp_path):
    model = onnx.load(SAMPLES / "detector.onnx")
    image = model.graph.input[0]
    shape = "x".join(str(dim.dim_value) for dim in image.type.tensor_type.shape.dim)
    image.type.tensor_type.shape.dim[0].dim_param = "batch"
    for node in model.graph.node:
        node.input[:] = ["my image" if name == image.name else name for name in node.input]
    image.name = "my image"
    del model.graph.value_info[:]
    onnx.save(model, tmp_path / "m.onnx")
    commands = suggested(cli("m.onnx", *AM62A, "--input-shape", f"my image={shape}")[1])
    assert [command[0] for command in commands] == ["prepare"]
    assert [cli(*command)[0] for command in commands] == [0] * len(commands)
    asked = cli("fix", "m.onnx", *AM62A, "-o", "out.onnx")[2].partition("run at: ")[2]
    assert shlex.split(asked) == ["--input-shape", f"my image=?{shape[1:]}"]


def test_accuracy_hands_its_frames_on(cli, tmp_path):
    for name, count in (("-a.npy", 5), ("b c.npy", 3)):
        np.save(tmp_path / name, np.random.default_rng(count).normal(size=(count, 3, 64, 64)))
    shutil.copy(SAMPLES / "cut_in_two.onnx", tmp_path / "m.onnx")
    inputs = ("--inputs", "-a.npy", "--test-inputs", "b c.npy", "-O", "tensor_bits=16")
    (script,) = suggested(cli("accuracy", "m.onnx", *AM62A, *inputs)[1])
    assert cli(*script)[0] == 0 and len(list(tmp_path.glob("m.compile/calibration/*"))) == 5
