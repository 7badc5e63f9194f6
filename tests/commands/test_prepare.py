"""`prepare`, and that its run.py gives at a desk what the original does."""

import json
import runpy
import shutil
import tempfile

import numpy as np
import onnx
import onnxruntime
import pytest
import yaml
from PIL import Image

from helpers import AM62A, HOSTILE, ROOT, SAMPLES, assert_refused, chain
from lite_dice import LiteDice, run_in_litert
from sample_models.onnx_builder import Net
from tidlcheck.commands.prepare.routes import Route

QUICK = ("-O", "advanced_options:calibration_iterations=1")
PHOTOS = ("--inputs", "photos", "--scale", "0.004")


@pytest.fixture
def prepared(cli, tmp_path):
    (tmp_path / "photos").mkdir()
    random = np.random.default_rng(0)
    for number in range(6):
        blocks = Image.fromarray(random.integers(0, 256, (6, 9, 3), "uint8"))
        blocks.resize((90, 60)).save(tmp_path / "photos" / f"{number}.png")

    def run(model, *words, target=AM62A, status=0):
        result = cli("prepare", model, *target, *QUICK, *words, "-o", "out", "--format", "json")
        assert result[0] == status, result
        return json.loads(result[1])

    return run


def model_in(folder):
    return runpy.run_path(str(folder / "run.py"))["Model"](cpu=True)


def assert_gives_the_same(original, folder, shape):
    session = onnxruntime.InferenceSession(original)
    (given,) = session.get_inputs()
    x = np.random.default_rng(1).uniform(0, 1, shape).astype("f2" if "16" in given.type else "f4")
    for expected, actual in zip(
        session.run(None, {given.name: x}), model_in(folder)(x), strict=True
    ):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(actual, expected, 1e-3, 1e-3)


def test_a_model_is_sized_fixed_and_simulated(prepared, tmp_path):
    report = prepared(SAMPLES / "dynamic_input.onnx", *PHOTOS)
    assert report["written"] and not report["before"]["subgraphs"] and report["after"]["subgraphs"]
    assert report["model"] == "model/dynamic_input.onnx" and report["tail"] is None
    assert "Fixed the input image at 1x3x64x64" in [each["summary"] for each in report["changes"]]
    assert report["accuracy"]["passed"] and report["accuracy"]["advice"] is None
    assert_gives_the_same(SAMPLES / "dynamic_input.onnx", tmp_path / "out", (1, 3, 64, 64))


def test_a_detector_takes_the_route_that_is_fastest_in_all(prepared, tmp_path):
    report = prepared(SAMPLES / "detector.onnx", *PHOTOS)
    times = {each["route"]: each["ms"] for each in report["routes"]}
    assert list(times) == ["prototxt", "cut", "whole"] and times["prototxt"] == min(times.values())
    assert report["options"]["object_detection:meta_layers_names_list"] == "model/detector.prototxt"
    assert_gives_the_same(SAMPLES / "detector.onnx", tmp_path / "out", (1, 3, 64, 64))
    texts = (file.read_bytes() for file in (tmp_path / "out").rglob("*.*"))
    assert not any(f"{tempfile.gettempdir()}/".encode() in text for text in texts)


def test_a_cut_keeps_its_tail_at_an_opset_that_the_board_loads(prepared, tmp_path, monkeypatch):
    model = onnx.load(SAMPLES / "detector.onnx")
    model.ir_version = 10
    onnx.save(model, tmp_path / "m.onnx")
    monkeypatch.setattr(Route, "rank", property(lambda route: route.name != "cut"))
    report = prepared("m.onnx", *PHOTOS)
    assert report["tail"] == "model/m.tail.onnx" and report["routes"][0]["tail_ms"] > 0
    assert onnx.load(tmp_path / "out" / report["tail"]).ir_version < 10
    assert not (tmp_path / "out" / "param.yaml").exists()
    assert_gives_the_same(tmp_path / "m.onnx", tmp_path / "out", (1, 3, 64, 64))


def test_the_options_that_hold_the_accuracy_are_those_of_the_compile(prepared, tmp_path):
    net = Net()
    x = net.conv(net.input(1, 3, 16, 16), 3, 4)
    uneven = net.op("Mul", net.op("Tanh", x), net.constant(np.reshape([300, 1, 1, 1], (4, 1, 1))))
    net.op("Conv", net.op("Abs", uneven), net.constant(np.reshape([0, 1, 1, 1], (1, 4, 1, 1))))
    report = prepared(net.save(tmp_path / "m.onnx"), *PHOTOS)
    assert "16" in json.dumps(report["options"]) and report["accuracy"]["outputs"][0]["snr_db"] > 20
    assert runpy.run_path(str(tmp_path / "out" / "compile.py"))["OPTIONS"] == report["options"]
    assert report["accuracy"]["options"].items() <= report["options"].items()


def test_an_output_that_ignores_the_input_is_written_with_a_note(prepared, tmp_path):
    net = Net()
    nothing = net.constant(np.zeros((4, 3, 1, 1)))
    net.op("Conv", net.input(1, 3, 8, 8), nothing, net.constant([1, 2, 3, 4]))
    assert "hardly depends" in prepared(net.save(tmp_path / "m.onnx"), *PHOTOS)["notes"][0]


def test_without_a_right_result_nothing_is_written(cli, prepared, tmp_path):
    chain("Sign", shape=(1, 3, 8, 8)).save(tmp_path / "m.onnx")
    assert not prepared("m.onnx", *PHOTOS, status=1)["written"] and not (tmp_path / "out").exists()
    assert (
        "Nothing was written, since the C7x"
        in cli("prepare", "m.onnx", *AM62A, *PHOTOS, "-o", "out")[1]
    )


def test_a_size_that_nothing_tells_is_asked_for(cli, tmp_path):
    net = Net()
    net.conv(net.input(1, 3, "height", "width"), 3, 4)
    result = cli(
        "prepare", net.save(tmp_path / "m.onnx"), *AM62A, "--inputs", "random", "-o", "out"
    )
    assert_refused(result, "--input-shape")


def test_ultralytics_metadata_gives_the_size_the_pictures_and_the_names(prepared, tmp_path):
    net = Net()
    x = net.conv(net.input("batch", 3, "height", "width"), 3, 2)
    net.op("Flatten", net.op("GlobalAveragePool", x))
    model = net.model()
    said = {"task": "classify", "imgsz": "[32, 32]", "names": "{0: 'cat', 1: 'a: [dog'}"}
    onnx.helper.set_model_props(model, said)
    onnx.save(model, tmp_path / "m.onnx")
    prepared("m.onnx", "--inputs", "photos")
    parameters, names = (
        yaml.safe_load((tmp_path / "out" / f"{n}.yaml").read_text()) for n in ("param", "dataset")
    )
    assert (parameters["preprocess"]["resize"], parameters["preprocess"]["crop"]) == (32, [32, 32])
    assert parameters["session"]["input_scale"] == [1 / 255] * 3
    assert [each["name"] for each in names["categories"]] == ["cat", "a: [dog"]


def test_an_int8_file_that_became_float_still_takes_and_gives_integers(prepared, tmp_path):
    pytest.importorskip("ai_edge_litert")
    dice = LiteDice()
    x = dice.input(1, 8, 8, 3, dtype="int8", quantisation=(4 / 255, -128))
    x = dice.same("ADD", x, x, options="AddOptions", dtype="int8", quantisation=(8 / 255, -128))
    dice.same("LOGISTIC", x, dtype="int8", quantisation=(1 / 256, -128))
    path = dice.written(tmp_path / "m.tflite")
    report = prepared(path, "--inputs", "photos", target=("--soc", "am68a"))
    assert "back into float" in report["changes"][0]["summary"]
    feeds, (expected,) = run_in_litert(path)
    (actual,) = model_in(tmp_path / "out")(*feeds.values())
    assert actual.dtype == np.int8 and np.abs(actual.astype(int) - expected).max() <= 1
    frame = np.load(min((tmp_path / "out" / "calibration").iterdir()))["arr_0"]
    assert 3 < frame.max() <= 4  # the pixels, as the real values that they stood for


def test_a_model_that_cannot_be_simulated_is_written_with_a_note(prepared, tmp_path):
    pytest.importorskip("ai_edge_litert")
    dice = LiteDice()
    dice.convolve(dice.same("ROUND", dice.input(1, 8, 8, 3)), 3)
    report = prepared(dice.written(tmp_path / "m.tflite"), *PHOTOS)
    assert report["accuracy"] is None and "was not simulated" in report["notes"][0]


def test_the_settings_say_it_all_and_each_target_gets_a_folder(cli, prepared, tmp_path):
    shutil.copy(SAMPLES / "cut_in_two.onnx", tmp_path / "m.onnx")
    (tmp_path / "tidlcheck.toml").write_text(
        'targets = [{ soc = "am62a" }, { soc = "tda4vm", tidl = "9.2", options = { tensor_bits = 16 } }]\n'
        '[inputs]\npath = "photos"\nmean = [120, 110, 100]\nscale = 0.02\nresize = "crop"\nbgr = true\n'
    )
    status, out, err = cli("prepare", "m.onnx", *QUICK, "-o", "out")
    assert status == 0 and out.count("Wrote out") == 2 and "calibrating on" in err
    folders = sorted((tmp_path / "out").iterdir())
    assert [folder.name for folder in folders] == ["am62a-11_02_04_00", "am68pa-09_02_06_00"]
    options = [runpy.run_path(str(folder / "compile.py"))["OPTIONS"] for folder in folders]
    assert [each.get("tensor_bits") for each in options] == [None, 16]
    frame = np.load(folders[0] / "calibration" / "frame00000.npz")["arr_0"]
    (own,) = runpy.run_path(str(folders[0] / "run.py"))["read"](tmp_path / "photos" / "0.png")
    assert np.array_equal(frame, own)
    middle = Image.open(tmp_path / "photos" / "0.png").resize((96, 64), 2).crop((16, 0, 80, 64))
    expected = ((np.asarray(middle) - np.array([120, 110, 100])) * 0.02)[..., ::-1]
    np.testing.assert_allclose(frame[0].transpose(1, 2, 0), expected, atol=0.021)


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text(cli, tmp_path, name):
    net = Net()
    net.conv(net.input(1, 3, 8, 8, name=f"{name} in"), 3, 4, name=name)
    cli("script", net.save(tmp_path / "m.onnx"), *AM62A, "--inputs", "random", "-o", "out")
    assert runpy.run_path(str(tmp_path / "out" / "run.py"))["INPUTS"][0]["name"] == f"{name} in"


class TestRefresh:
    @pytest.fixture
    def written(self, cli):
        def run(*words, model=SAMPLES / "classifier.onnx"):
            return cli("script", model, *AM62A, "--inputs", "random", *words, "-o", "out")

        assert run()[0] == 0
        return run

    def test_edits_and_other_files_are_kept(self, written, tmp_path):
        folder = tmp_path / "out"
        for name in ("compile.py", "dataset.yaml", "notes.txt", "artifacts/net.bin"):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text("mine")
        status, out, _ = written("-O", "tensor_bits=16")
        mine = {
            file.relative_to(folder).as_posix()
            for file in folder.rglob("*.*")
            if file.read_bytes() == b"mine"
        }
        assert mine == {"compile.py.yours", "dataset.yaml", "notes.txt", "artifacts/net.bin"}
        assert status == 0 and "compile.py.yours" in out and "run compile.py again" in out
        (folder / "compile.py").write_text("mine too")
        written()
        assert [(folder / f"compile.py.yours{n}").read_text() for n in ("", 2)] == [
            "mine",
            "mine too",
        ]

    def test_files_of_the_earlier_model_go(self, written, tmp_path):
        written(model=SAMPLES / "cut_in_two.onnx")
        assert [file.name for file in (tmp_path / "out" / "model").iterdir()] == ["cut_in_two.onnx"]

    def test_an_input_in_the_folder_is_never_replaced(self, written):
        assert_refused(written(model="out/model/classifier.onnx"), "is an input")

    def test_a_manifest_of_version_1_is_read_and_cannot_reach_outside(self, written, tmp_path):
        shutil.copy(
            ROOT / "tests" / "stored" / "folder-1.json", tmp_path / "out" / ".tidlcheck.json"
        )
        for name in ("outside.txt", "out/old.txt"):
            (tmp_path / name).write_text("")
        assert written()[0] == 0
        assert (tmp_path / "outside.txt").exists() and not (tmp_path / "out" / "old.txt").exists()
