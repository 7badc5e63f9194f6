"""Each Keras line is converted: the old one meets the rule, and the new one meets no fault."""

import re

import numpy as np
import pytest

from helpers import AM62A, check, findings
from sample_models.tflite_builder import Lite

CONVERTED = {"advanced_options:add_data_convert_ops": 3}
SIDE, CHANNELS = 16, 8
# The old line as the report has it, and the rule.
CASES = [
    ("x * tf.nn.relu6(x + 3) * (1 / 6)", "op.unsupported"),
    ("layers.ReLU(6.0)(x)", "op.unsupported"),
    ('layers.Activation("gelu")(x)', "op.unsupported"),
    ("layers.PReLU(shared_axes=[1, 2])(x)", "values.activation-parameter"),
    ("layers.ELU()(x)", "values.activation-parameter"),
    ("layers.Subtract()([x, y])", "values.sub-as-add"),
    ("c - x", "values.sub-as-add"),
    ("x - c", "values.sub-as-add"),
    ("layers.Normalization(mean=mean, variance=variance)(x)", "values.sub-as-add"),
    ("layers.Lambda(lambda t: tf.split(t, 2, axis=-1)[i])(x)", "op.unsupported"),
    ('layers.Conv2DTranspose(8, 2, strides=2, padding="valid")(x)', "values.deconv-bias"),
    ('layers.Conv2DTranspose(8, 3, strides=2, padding="same")(x)', "values.deconv-size"),
    ('layers.Conv2D(8, 4, strides=4, padding="valid")(x)', "values.patch-conv"),
    ('layers.Conv2D(8, 2, strides=1, padding="same")(x)', "values.same-padding"),
    ("layers.UpSampling2D(2)(x)", "op.unsupported"),
    ("layers.Dense(8)(x)", "values.dense-input"),
    ("layers.ZeroPadding2D(((1, 1), (1, 1)))(x)", "values.pad-into-pool"),
    ('layers.MaxPooling2D(4, strides=4, padding="valid")(x)', "pool.kernel-stride"),
    ('layers.MaxPooling2D(7, strides=1, padding="same")(x)', "pool.kernel-stride"),
    ('layers.MaxPooling2D(2, strides=1, padding="same")(x)', "pool.kernel-stride"),
    ('layers.AveragePooling2D(5, strides=1, padding="valid")(x)', "pool.kernel-stride"),
    ('layers.AveragePooling2D(3, strides=1, padding="same")(x)', "values.average-pool-border"),
    (
        "layers.Lambda(lambda t: tf.compat.v1.image.resize_bilinear(t, (32, 32)))(x)",
        "resize.linear-asymmetric",
    ),
    (
        "layers.Lambda(lambda t: tf.compat.v1.image.resize_bilinear(t, (32, 32), align_corners=True))(x)",
        "resize.align-corners",
    ),
]


def converted(lines, path):
    """A network with the lines after a layer that nothing fuses into, and its output for noise."""
    import keras
    import tensorflow as tf

    layers = keras.layers
    names = {"keras": keras, "layers": layers, "tf": tf, "i": 1, "c": 0.5}
    names |= {"mean": np.linspace(-1, 1, CHANNELS), "variance": np.linspace(1, 2, CHANNELS)}
    image = keras.Input((SIDE, SIDE, CHANNELS), batch_size=1)
    names |= {"x": layers.LeakyReLU(0.5)(image), "y": layers.Activation("tanh")(image)}
    *first, last = lines
    for line in first:
        exec(line, names)
    if last.startswith("layers."):
        result = eval(last, names)
    else:
        result = layers.Lambda(eval(f"lambda x: {last}", names))(names["x"])
    if "ZeroPadding2D" in lines[0]:
        result = layers.MaxPooling2D(3, strides=2)(result)
    model = keras.Model(image, result)
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:  # the converter drops a bias of 0
        weight.assign(random.normal(size=weight.shape))
    path.write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    return np.asarray(model(random.normal(size=image.shape).astype("float32") * 4))


@pytest.mark.keras
@pytest.mark.parametrize(("old", "rule"), CASES)
def test_line(old, rule, tmp_path):
    expected = converted([old], tmp_path / "old.tflite")
    (line,) = findings(check(tmp_path / "old.tflite", options=CONVERTED), rule)[0]["keras"]
    shown, *new = re.findall("`([^`]+)`", line)
    assert shown == old

    actual = converted(new, tmp_path / "new.tflite")

    report = check(tmp_path / "new.tflite", options=CONVERTED)
    assert [f["rule"] for f in findings(report) if f["severity"] != "note"] == []
    assert len(report["subgraphs"]) == 1 and actual.shape == expected.shape
    assert np.allclose(actual, expected, 1e-4, 1e-4) or line.endswith("It needs training.")


@pytest.mark.parametrize(
    ("name", "has_line"), [("model/act/mul", True), ("Net/torch.nn.modules.Hardswish_act;", False)]
)
def test_the_report_has_the_line_unless_pytorch_made_the_file(cli, tmp_path, name, has_line):
    lite = Lite()
    lite.op("HARD_SWISH", [lite.conv(lite.input(1, 8, 8, 3), 4)], (1, 8, 8, 4), name=name)
    assert ("  Keras: For `x * " in cli(lite.save(tmp_path / "m.tflite"), *AM62A)[1]) == has_line
