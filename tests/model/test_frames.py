"""What `--inputs` makes of pictures and arrays, as seen in the frames that `script` writes."""

import json
import shutil
import struct
import zlib

import numpy as np
import onnx
import pytest
import yaml
from PIL import Image

from helpers import AM62A, ONE_PASS, assert_refused, quantised_tflite
from sample_models.onnx_builder import Net
from tidlcheck.portable.pictures import Fit, pixels_of

RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)
COLOURS = np.stack([RAMP, RAMP // 2, RAMP // 4], -1)
IMAGENET = ("--mean", "123.7,116.3,103.5", "--scale", "0.0171,0.0175,0.0174")
RAW = ("--scale", "1")
FRAMES = "advanced_options:calibration_frames"


def classifier(dtype="float32", batch=1, before=None):
    net = Net()
    x = net.input(batch, 3, 16, 16, dtype=dtype)
    if before:
        x = before(net, x)
    elif dtype != "float32":
        x = net.op("Cast", x, to=onnx.TensorProto.FLOAT)
    net.op("GlobalAveragePool", net.conv(x, 3, 4))
    return net


@pytest.fixture
def script(cli, tmp_path):
    """Runs it on a model, with `pics` as its inputs."""
    (tmp_path / "pics").mkdir()

    def run(net, *flags):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        return cli(
            "script", net.save(tmp_path / "m"), *AM62A, "--inputs", "pics", *flags, "-o", "out"
        )

    return run


@pytest.fixture
def frames(script, tmp_path):
    def run(net, *flags):
        _, out, err = script(net, *flags)
        assert "Wrote out" in out, out + err
        return [np.load(file)["arr_0"] for file in sorted(tmp_path.glob("out/calibration/*"))]

    return run


def save_greys(folder, values):
    folder.mkdir(parents=True, exist_ok=True)
    for value in values:
        Image.new("RGB", (4, 4), (value,) * 3).save(folder / f"{value:03}.png")


def session_of(tmp_path):
    return yaml.safe_load((tmp_path / "out" / "param.yaml").read_text())["session"]


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point", "flags", "shift"),
    [
        ("int8", 1 / 255, -128, (), 128),
        ("int8", 1 / 255, -128, ("--scale", 1 / 255), 128),
        ("uint8", 1 / 128, 128, ("--mean", 128, "--scale", 1 / 128), 0),
    ],
)
def test_a_tflite_input_is_quantised_as_the_file_says(
    frames, tmp_path, dtype, scale, zero_point, flags, shift
):
    Image.fromarray(COLOURS).save(tmp_path / "pics" / "a.png")
    (frame,) = frames(quantised_tflite(dtype, scale, zero_point), *flags)
    assert frame.dtype == dtype and (frame[0] == COLOURS.astype(int) - shift).all()
    session = session_of(tmp_path)
    assert (session["input_mean"] or [0] * 3) == pytest.approx([shift] * 3, abs=0.01)
    assert (session["input_scale"] or [1] * 3) == pytest.approx([1] * 3, abs=0.001)


def test_real_numbers_are_quantised_too(frames, tmp_path):
    np.save(tmp_path / "pics" / "a.npy", COLOURS / 255)
    assert (frames(quantised_tflite("int8", 1 / 255, -128))[0] == COLOURS.astype(int) - 128).all()


def test_real_numbers_that_would_saturate_are_refused(script, tmp_path):
    np.save(tmp_path / "pics" / "a.npy", COLOURS.astype("float32"))
    assert_refused(script(quantised_tflite("int8", 1 / 255, -128)), "0 to 255", "takes 0 to 1")


@pytest.mark.parametrize("net", [quantised_tflite("uint8", 1 / 128, 128), classifier("uint8")])
def test_a_config_that_asks_for_pixels_gets_them(frames, tmp_path, net):
    Image.fromarray(COLOURS).save(tmp_path / "pics" / "a.png")
    (tmp_path / "c.yaml").write_text("session: {input_mean: [0, 0, 0], input_scale: [1, 1, 1]}")
    assert frames(net, "--config", "c.yaml")[0].sum() == COLOURS.sum()


@pytest.mark.parametrize(("other", "count"), [("images", 2), ("no_mask", 4)])
def test_masks_are_told_from_a_class_of_that_name(frames, tmp_path, other, count):
    for name in ("mask", other):
        save_greys(tmp_path / "pics" / name, [1, 2])
    assert len(frames(classifier(), *RAW, "-O", f"{FRAMES}={count}")) == count
    assert len(frames(classifier(), *RAW)) == count - 1


def test_an_onnx_input_is_quantised_as_its_reader_says(frames, tmp_path):
    def dequantised(net, x):
        return net.op("DequantizeLinear", x, net.constant(1 / 128), net.constant(128, "uint8"))

    Image.fromarray(COLOURS).save(tmp_path / "pics" / "a.png")
    (frame,) = frames(classifier("uint8", before=dequantised), "--mean", 128, "--scale", 1 / 128)
    assert (frame[0, 0] == RAMP).all()


def quantised_inside(net, x):
    grid = net.constant(0.02), net.constant(0, "int8")
    return net.op("DequantizeLinear", net.op("QuantizeLinear", x, *grid), *grid)


@pytest.mark.parametrize(
    ("net", "flags", "words"),
    [
        (classifier("uint8"), IMAGENET, "leave out --mean"),
        (quantised_tflite("uint8", 1, 0), ("--scale", 1 / 255), "leave out --mean"),
        (classifier(before=quantised_inside), (), "that it was quantised with"),
        (classifier(), ("--mean", "0.485", "--scale", "0.229"), "--mean 123.67 --scale 0.017125"),
        (classifier(), ("--mean", "123.7", "--scale", "58.4"), "give --scale 0.017123"),
        (classifier(), ("--mean", "123.7", "--scale", "0.229,0.224,0.225"), "standard deviation"),
        (classifier(), ("--mean", "127.5", "--scale", "0.5"), "give --scale 0.0078431"),
        (classifier(), ("--scale", "255"), "give --scale 0.0039216"),
    ],
)
def test_numbers_that_cannot_be_meant_are_refused(script, tmp_path, net, flags, words):
    Image.fromarray(COLOURS).save(tmp_path / "pics" / "a.png")
    assert_refused(script(net, *flags), words)


@pytest.mark.parametrize(
    ("session", "flags", "first_channel"),
    [
        ({"input_mean": [10, 20, 30], "input_scale": [1, 1, 0.5]}, (), COLOURS[..., 2] - 10.0),
        ({"input_mean": [[10, 20, 30]], "input_scale": None}, (), COLOURS[..., 2] - 10.0),
        (
            {"input_mean": [10, 20, 30], "input_scale": 1},
            ("--mean", "2,3,4"),
            COLOURS[..., 2] - 4.0,
        ),
        ({}, (), (COLOURS[..., 2] - 123.675) * 0.017125),
    ],
)
def test_a_ti_config_prepares_the_pictures(frames, tmp_path, session, flags, first_channel):
    Image.fromarray(COLOURS).save(tmp_path / "pics" / "a.png")
    config = {"session": session, "preprocess": {"reverse_channels": True}}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    (frame,) = frames(classifier(), "--config", "c.yaml", "--ort-opt", "basic", *flags)
    np.testing.assert_allclose(frame[0, 0], first_channel, atol=1e-5)
    parameters = yaml.safe_load((tmp_path / "out" / "param.yaml").read_text())
    blue_mean = parameters["session"]["input_mean"][2]  # the board gives the first mean to red
    assert parameters["preprocess"]["reverse_channels"] and blue_mean in (10, 4, 123.675)


@pytest.mark.parametrize(
    ("name", "dtype", "white"),
    [
        ("a.png", "uint16", 1023),
        ("a.png", "uint16", 4095),
        ("a.png", "uint16", 65535),
        ("a.tif", "float32", 1),
        ("a.tif", "float32", 255),
    ],
)
def test_deep_pictures_give_what_8_bits_would(frames, tmp_path, name, dtype, white):
    for prefix, gain in (("bright", 1), ("dark", 0.1)):
        values = (RAMP / 255 * white * gain).astype(dtype)
        Image.fromarray(values).save(tmp_path / "pics" / f"{prefix}-{name}")
    bright, dark = frames(classifier(), *RAW, "-O", f"{FRAMES}=2")
    np.testing.assert_allclose([bright[0, 1], dark[0, 1]], [RAMP, RAMP * 0.1], atol=0.3)


def test_a_depth_that_cannot_be_told_is_asked_for(script, frames, tmp_path):
    Image.fromarray(RAMP.astype("uint16") * 6).save(tmp_path / "pics" / "a.png")
    assert_refused(script(classifier(), *RAW), "a.png", "--white")
    assert frames(classifier(), *RAW, "--white", 255 * 12)[0].max() == 127.5


def test_16_bit_colour_that_pillow_would_darken_is_refused(script, tmp_path):
    def chunk(kind, data):
        return (
            len(data).to_bytes(4, "big") + kind + data + zlib.crc32(kind + data).to_bytes(4, "big")
        )

    rows = b"".join(b"\0" + (row.astype(">u2") << 2).astype(">u2").tobytes() for row in COLOURS)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 16, 16, 16, 2, 0, 0, 0))
    picture = (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    )
    (tmp_path / "pics" / "a.png").write_bytes(picture)
    assert_refused(script(classifier(), *RAW), "a.png", "more than 8 bits")


def test_pictures_of_any_mode_and_size_are_stretched(frames, tmp_path):
    Image.new("RGBA", (50, 30), (10, 20, 30, 255)).save(tmp_path / "pics" / "b.PNG")
    Image.new("L", (9, 9), 110).save(tmp_path / "pics" / "a.jpeg")
    (tmp_path / "pics" / "._a.jpeg").write_bytes(b"left by macOS")
    found = frames(classifier(), "--mean", 10, "--scale", "1,0.5,0.1", "-O", f"{FRAMES}=2")
    np.testing.assert_allclose([frame[0, :, 3, 5] for frame in found], [[100, 50, 10], [0, 5, 2]])


def test_frames_come_evenly_from_all_subfolders(frames, script, tmp_path):
    for number in range(4):
        save_greys(tmp_path / "pics" / f"class{number}", range(50 * number, 50 * number + 25))
    save_greys(tmp_path / "pics", [255])
    save_greys(tmp_path / "pics" / "masks", [254])
    np.save(tmp_path / "pics" / "labels.npy", np.arange(101))
    (tmp_path / "pics" / "class0" / "loop").symlink_to("..")
    classes = [int(frame.max()) // 50 for frame in frames(classifier(), *RAW)]
    assert len(classes) == 20 and all(classes.count(number) >= 4 for number in range(4))
    out = script(classifier(), *RAW)[1]
    assert "20 of the 101 frames" in out and "masks/, labels.npy" in out


@pytest.mark.parametrize(
    ("count", "flags", "calibration"),
    [
        (8, (), 6),
        (60, (), 20),
        (60, ("-O", f"{FRAMES}=40"), 40),
        (8, ("--test-inputs", "pics/z"), 8),
    ],
)
def test_script_writes_the_frames_that_accuracy_simulates(
    frames, cli, tmp_path, count, flags, calibration
):
    save_greys(tmp_path / "pics", range(count))
    if "--test-inputs" in flags:
        save_greys(tmp_path / "pics" / "z", [200, 201])
    flags = (*flags, *ONE_PASS)
    written = frames(classifier(), *RAW, *flags)
    result = json.loads(
        cli("accuracy", "m", *AM62A, "--inputs", "pics", *RAW, *flags, "--format", "json")[1]
    )
    assert len(written) == result["frames"]["calibration"] == calibration
    assert result["frames"]["test"] == (count - calibration or 2) and np.max(written) < 200


STACK = np.arange(8, dtype=np.float32).reshape(8, 1, 1, 1) * np.ones((3, 16, 16), np.float32)


@pytest.mark.parametrize(
    ("arrays", "batch", "flags", "firsts"),
    [
        ({"images": STACK}, 1, (), [[0], [2], [4], [6]]),
        ({"images": STACK, "labels": np.arange(8)}, 1, (), [[0], [2], [4], [6]]),
        ({"x": STACK[:, 0].astype("uint8")}, 1, RAW, [[0], [2], [4], [6]]),
        ({"x": STACK}, 2, (), [[0, 1], [2, 3], [4, 5], [6, 7]]),
        (
            {"x": STACK.transpose(0, 2, 3, 1).astype("uint8")},
            1,
            ("--mean", 2),
            [[-2], [0], [2], [4]],
        ),
        ({"x": STACK.astype("uint8")}, 2, RAW, [[0, 1], [2, 3], [4, 5], [6, 7]]),
    ],
)
def test_ordinary_arrays_are_read(frames, tmp_path, arrays, batch, flags, firsts):
    np.savez(tmp_path / "pics" / "a.npz", **arrays)
    found = frames(classifier(batch=batch), *flags, "-O", f"{FRAMES}=4")
    assert [frame[:, 0, 0, 0].tolist() for frame in found] == firsts


def test_a_stack_is_not_unpacked_for_each_frame(frames, tmp_path, monkeypatch):
    np.savez(tmp_path / "pics" / "a.npz", np.zeros((40, 3, 16, 16), np.float32))
    reads, read = [], np.lib.format.read_array
    monkeypatch.setattr(
        np.lib.format, "read_array", lambda *a, **k: reads.append(1) or read(*a, **k)
    )
    written = len(frames(classifier()))
    assert written == 20 and 1 <= len(reads) - written <= 4


def test_a_letterbox_does_not_smooth_what_it_shrinks():
    stripes = np.tile(np.array([0, 100, 200, 0], "uint8"), (8, 4))
    fitted = pixels_of(Image.fromarray(stripes), (2, 4, 1), Fit("letterbox"))
    assert (fitted == 150).all()  # halfway between the two middle pixels of each four
