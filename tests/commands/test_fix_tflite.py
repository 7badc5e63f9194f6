"""What `fix` keeps of a TFLite file, and what it does to the whole of one."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import tidlcheck
from helpers import AM62A, ROOT, SAMPLES, assert_refused, check, findings
from lite_dice import LiteDice, run_in_litert
from tidlcheck.model.tflite.reader import read

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
RECORDED = ROOT / "tests" / "suites" / "quantisation-tflite"


def with_signature_and_metadata(source, path):
    import flatbuffers

    model = schema.ModelT.InitFromPackedBuf(source.read_bytes())
    signature = schema.SignatureDefT()
    signature.signatureKey = "serve"
    for side, name in (("inputs", "picture"), ("outputs", "classes")):
        entry = schema.TensorMapT()
        entry.name, entry.tensorIndex = name, getattr(model.subgraphs[0], side)[0]
        setattr(signature, side, [entry])
    buffer, note = schema.BufferT(), schema.MetadataT()
    buffer.data, note.name, note.buffer = list(b"by us"), "author", len(model.buffers)
    model.buffers, model.metadata, model.signatureDefs = (
        [*model.buffers, buffer],
        [note],
        [signature],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    with zipfile.ZipFile(path, "a") as packed:
        packed.writestr("labels.txt", "cat\ndog\n")


def test_the_result_keeps_signatures_metadata_and_packed_files(cli, tmp_path):
    from ai_edge_litert.interpreter import Interpreter

    before, after = tmp_path / "in.tflite", tmp_path / "out.tflite"
    with_signature_and_metadata(SAMPLES / "classifier.tflite", before)
    original = before.read_bytes()
    status, out, _ = cli("fix", before, *AM62A, "-o", after)
    assert status == 0 and "HARD_SWISH" in out and before.read_bytes() == original
    feeds, (expected,) = run_in_litert(before)
    served = Interpreter(str(after)).get_signature_runner("serve")(picture=feeds["image"])
    np.testing.assert_allclose(served["classes"], expected, 1e-4, 1e-6)
    model = schema.ModelT.InitFromPackedBuf(after.read_bytes())
    assert {m.name: bytes(model.buffers[m.buffer].data) for m in model.metadata} == {
        b"author": b"by us"
    }
    assert zipfile.ZipFile(after).read("labels.txt") == b"cat\ndog\n"


def test_the_input_gets_another_size(cli, tmp_path):
    words = ("--input-shape", "image=1x32x48x3", "-o", "out.tflite")
    assert cli("fix", SAMPLES / "classifier.tflite", *AM62A, *words)[0] == 0
    tensors = read(tmp_path / "out.tflite").tensors
    assert (tensors["image"].shape, tensors["conv2"].shape) == ((1, 32, 48, 3), (1, 8, 12, 16))


def test_a_size_that_the_model_cannot_take_is_refused(cli, tmp_path):
    dice = LiteDice()
    dice.dense(dice.reshape(dice.image(4, 4, 2), 1, -1))
    words = ("--input-shape", "tensor0=1x5x5x2", "-o", "out.tflite")
    assert_refused(cli("fix", dice.written(tmp_path / "m.tflite"), *AM62A, *words), "LiteRT")
    assert not (tmp_path / "out.tflite").exists()


def test_an_int8_file_that_some_settings_suit_is_left_as_it_is():
    path = RECORDED / "mobile-int8.tflite"
    fixed = tidlcheck.fix(path, "am68a", "11.2")
    assert fixed.model == path.read_bytes()
    assert [
        f for f in findings(check(path, "am68a", options=fixed.options)) if f["wrong_values"]
    ] == []


def test_an_int8_file_that_no_settings_suit_becomes_float(cli, tmp_path):
    """Its input is never negative, which rules out calibration; and a LOGISTIC rules out scale type 3."""
    dice = LiteDice()
    x = dice.input(1, 8, 8, 3, dtype="int8", quantisation=(1 / 255, -128))
    weights = dice.constant(
        dice.random.integers(-127, 128, (4, 1, 1, 3)),
        "int8",
        quantisation=([0.01, 0.02] * 2, [0] * 4),
    )
    bias = dice.constant(
        [50] * 4, "int32", quantisation=(np.array([0.01, 0.02] * 2) / 255, [0] * 4)
    )
    x = dice.op(
        "CONV_2D",
        [x, weights, bias],
        (1, 8, 8, 4),
        "Conv2DOptions",
        StrideH=1,
        StrideW=1,
        dtype="int8",
        quantisation=(0.05, 0),
    )
    dice.same("LOGISTIC", x, dtype="int8", quantisation=(1 / 256, -128))
    before, after = dice.written(tmp_path / "in.tflite"), tmp_path / "out.tflite"

    status, out, _ = cli("fix", before, *AM62A, "-o", after, "--format", "json")

    assert status == 0 and "back into float" in json.dumps(json.loads(out)["changes"])
    from ai_edge_litert.interpreter import Interpreter

    feeds, (levels,) = run_in_litert(before)
    runtime = Interpreter(str(after))
    runtime.allocate_tensors()
    reals = (next(iter(feeds.values())).astype("float32") + 128) / 255
    runtime.set_tensor(runtime.get_input_details()[0]["index"], reals)
    runtime.invoke()
    got = runtime.get_tensor(runtime.get_output_details()[0]["index"])
    np.testing.assert_allclose(got, (levels + 128.0) / 256, atol=0.015)


def test_weights_that_ti_cannot_load_become_float(tmp_path):
    dice = LiteDice()
    weights = dice.constant(np.ones((2, 4)), "int8", quantisation=([0.1, 0.2], [0, 0]))
    inputs = [dice.mean(dice.image(channels=4), 1, 2), weights, dice.noise(2)]
    dice.op("FULLY_CONNECTED", inputs, (1, 2), "FullyConnectedOptions", version=12)
    path = dice.written(tmp_path / "m.tflite")
    assert findings(check(path), "tflite.op-version")[0]["fixable"]
    assert tidlcheck.fix(path, "am62a", "11.2").report.to_dict()["verdict"] == "Expected to work."


def test_a_shift_of_the_input_is_kept_from_folding(tmp_path):
    dice = LiteDice()
    dice.convolve(dice.join("SUB", dice.input(1, 8, 8, 3), dice.noise(3)), 3)
    fixed = tidlcheck.fix(dice.written(tmp_path / "m.tflite"), "am62a", "11.2")
    assert fixed.options["advanced_options:pre_batchnorm_fold"] == 0
    assert fixed.report.to_dict()["verdict"] == "Expected to work."


def test_only_fix_needs_litert(tmp_path):
    program = "import sys; sys.modules['ai_edge_litert'] = None; from tidlcheck.commands.main import main; main()"

    def run(*words):
        command = [sys.executable, "-c", program, *words, SAMPLES / "classifier.tflite", *AM62A]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        return done.returncode, done.stdout, done.stderr

    assert "HARD_SWISH" in run("check")[1]
    assert_refused(run("fix", "-o", "out.tflite"), "ai-edge-litert")
