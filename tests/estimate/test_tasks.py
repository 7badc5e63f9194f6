"""The task's own measure: top classes, labels, pixels and boxes."""

import json

import numpy as np
import onnx
import pytest

import detectors
from helpers import assert_refused
from sample_models.onnx_builder import Net
from tidlcheck.estimate.quantisation.agreement import Agreement, Task, wilson
from tidlcheck.estimate.quantisation.grades import Output
from tidlcheck.estimate.quantisation.measuring import Noise
from tidlcheck.estimate.quantisation.tasks import tasks_of
from tidlcheck.model.loading import load
from tidlcheck.portable.boxes import Decoding
from tidlcheck.targets.target import resolve_target

RANDOM = np.random.default_rng(0)
QUICK = ("--soc", "am68a", "-O", "advanced_options:calibration_iterations=1")


def graded(pairs, task=None):
    noise, agreement = Noise(), Agreement(task or Task("top class", ("y",), "decides", 1))
    for expected, actual in pairs:
        noise.add(expected, actual)
        agreement.add([expected], [actual])
    return Output("y", noise, {}, agreement=agreement)


def clear_winners(frames, classes=4):
    """Noisy logits, whose top class stays all the same."""
    for frame in range(frames):
        logits = 3 * np.eye(50)[[frame % classes]]
        yield logits, logits + RANDOM.uniform(-1, 1, logits.shape)


@pytest.mark.parametrize(
    ("changed", "grade"), [(0, "fine"), (2, "probably usable"), (3, "poor"), (5, "ruined")]
)
def test_the_top_class_overrules_a_good_ratio(changed, grade):
    logits = np.array([[5, 4.999, 0, -5]])
    output = graded(
        (logits, logits + np.array([0, 0.002 * (n < changed), 0, 0])) for n in range(10)
    )
    assert output.worst > 40 and output.grade == grade


@pytest.mark.parametrize(
    ("frames", "grade"), [(2, "ruined"), (6, "poor"), (12, "probably usable"), (30, "fine")]
)
def test_it_overrules_a_bad_ratio_as_far_as_the_frames_prove(frames, grade):
    output = graded(clear_winners(frames))
    assert output.worst < 10 and output.grade == grade


def test_one_class_alone_proves_nothing_and_nor_does_a_guess():
    assert graded(clear_winners(30, classes=1)).grade == "ruined"
    assert graded(clear_winners(30), Task("top class", ("y",), "lowers", 1)).grade == "ruined"


def test_wilsons_interval():
    assert wilson(0.9, 100) == pytest.approx((0.8396, 0.9393), abs=1e-4)


def test_a_lost_small_class_is_not_hidden_by_the_background():
    scores = np.zeros((1, 2, 100, 100))
    scores[0, 0], scores[0, 1, :1] = 1, 3
    lost = scores * np.reshape([1, 0], (1, 2, 1, 1))
    output = graded([(scores, lost)] * 40, Task("pixel class", ("y",), "decides", 1))
    assert output.agreement.share == 0.99 and output.grade == "ruined"


BOXES = np.array([[20, 20, 10, 10], [21, 20, 10, 10], [60, 60, 20, 20], [90, 10, 8, 8.0]])
SCORES = np.array([[0.9, 0], [0.8, 0], [0, 0.7], [0.01, 0.02]])


def in_form(form, boxes, scores):
    boxes, scores = (np.vstack([each, np.zeros((20, each.shape[1]))]) for each in (boxes, scores))
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
    best, classes = scores.max(1), scores.argmax(1)
    return {
        "YOLOv8": [np.hstack([boxes, scores]).T[None]],
        "YOLOv5": [np.hstack([boxes, np.ones((24, 1)), scores])[None]],
        "YOLO26": [np.column_stack([corners, best, classes])[None]],
        "SSD": [corners[None], scores[None]],
        "RetinaNet": [corners, best, classes],
        "FCOS": [np.column_stack([corners, best])[None], classes[None]],
    }[form]


@pytest.mark.parametrize("form", ["YOLOv8", "YOLOv5", "YOLO26", "SSD", "RetinaNet", "FCOS"])
@pytest.mark.parametrize(
    ("boxes", "scores", "counts"),
    [
        (BOXES + 0.5, 0.9 * SCORES, (2, 2)),
        (BOXES, SCORES[[1, 0, 2, 3]], (2, 2)),  # the other of two that overlap wins
        (BOXES * [1, 1, 1, 0.3], SCORES, (0, 4)),
        (BOXES, SCORES[:, ::-1], (0, 4)),
        (BOXES, SCORES + np.eye(4, 2, -3) / 2, (2, 3)),
        (BOXES, SCORES * [1, 0.35], (2, 2)),  # it only just misses the threshold
        (BOXES, SCORES * [1, 0], (1, 2)),
    ],
)
def test_boxes_are_matched_after_suppression(form, boxes, scores, counts):
    decoding = Decoding(form, 2, selects=form in ("YOLO26", "RetinaNet", "FCOS"))
    agreement = Agreement(Task("boxes", (), "decides", decoding=decoding))
    agreement.add(in_form(form, BOXES, SCORES), in_form(form, boxes, scores))
    assert agreement.by_frame == [counts]


def test_yolox_rows_are_put_on_their_grid():
    rows = np.zeros((1, 20, 7))
    rows[0, [0, 19], 4:6] = 1
    agreement = Agreement(
        Task("boxes", (), "decides", decoding=Decoding("YOLOX", 2, grids=((4, 4, 8), (2, 2, 16))))
    )
    agreement.add([rows], [rows[:, ::-1] * (np.arange(20) > 0)[:, None]])
    assert agreement.by_frame == [(1, 2)]


@pytest.fixture
def accuracy(cli, tmp_path):
    def run(net, shape, *flags, form="json"):
        np.save(tmp_path / "x.npy", RANDOM.normal(size=(8, *shape)))
        net.save(tmp_path / "m.onnx") if net else None
        status, out, err = cli(
            "accuracy", "m.onnx", *QUICK, "--inputs", "x.npy", "--format", form, *flags
        )
        assert status in (0, 1), err
        return json.loads(out) if form == "json" else out

    return run


def detector():
    """Its boxes come as centres and sizes, as Ultralytics exports them."""
    net = detectors.ultralytics(3)
    joining = net.graph.node.pop()
    boxes, scores = joining.input
    net.op("Concat", net.op("Add", net.op("Abs", boxes), net.constant(8)), scores, axis=1)
    return net


def test_the_boxes_do_not_grade_an_output_beside_the_heads(tmp_path):
    model = detectors.ultralytics(3).model()
    state = model.graph.node[0].output[0]
    model.graph.output.append(onnx.helper.make_tensor_value_info(state, 1, None))
    onnx.save(model, tmp_path / "m.onnx")
    (task,) = tasks_of(load(tmp_path / "m.onnx", resolve_target("am68a")))
    assert state not in task.outputs and not task.is_served_by(state)
    assert task.is_served_by(model.graph.output[0].name)


def test_a_detector_leads_with_its_boxes_whether_it_is_whole_or_cut(accuracy, cli):
    shape = (1, 3, detectors.HEIGHT, detectors.WIDTH)
    wide = ("-O", "tensor_bits=16", "-O", "accuracy_level=2")
    (whole,) = accuracy(detector(), shape, *wide)["tasks"]
    assert cli("cut", "m.onnx", "--soc", "am68a", "--at", "heads", "-o", "heads.onnx")[0] == 0
    out = cli("accuracy", "heads.onnx", *QUICK, *wide, "--inputs", "x.npy")[1]
    assert whole["measure"] == "boxes" and whole["of"] > 10 and whole["same"] > 0.8 * whole["of"]
    assert out.splitlines()[3].startswith("  Boxes: ") and "after suppression" in out


@pytest.mark.parametrize(
    ("end", "measure", "decides"),
    [
        (lambda n, x: n.op("Resize", x, "", n.constant([1, 1, 2, 2])), "pixel class", True),
        (lambda n, x: n.op("Softmax", x, axis=1), "pixel class", True),
        (lambda n, x: n.op("ArgMax", x, axis=1), "pixel class", True),
        (lambda n, x: n.op("Flatten", n.op("GlobalAveragePool", x)), "top class", True),
        (lambda n, x: n.op("LpNormalization", n.op("Flatten", x)), None, None),
        (lambda n, x: n.op("Resize", n.conv(x, 5, 3), "", n.constant([1, 1, 2, 2])), None, None),
        (lambda n, x: x, None, None),
    ],
)
def test_the_task_is_told_from_the_graph(accuracy, end, measure, decides):
    net = Net()
    end(net, net.conv(net.input(1, 3, 16, 16), 3, 5, stride=2))
    tasks = accuracy(net, (1, 3, 16, 16))["tasks"]
    assert [(task["measure"], task["decides"]) for task in tasks] == [(measure, decides)] * bool(
        measure
    )


@pytest.fixture
def labelled(cli, tmp_path):
    """A classifier of three classes, and six frames of each; the last of each shows another class."""
    net = Net()
    net.op("Gemm", net.input(1, 3), net.constant(np.eye(3)), net.constant([0, 0, 0]))
    net.save(tmp_path / "m.onnx")
    np.save(tmp_path / "calibration.npy", np.eye(3)[:, None])

    def run(folders, lines=None, encoding="utf-8"):
        for number, folder in enumerate(folders):
            (tmp_path / "test" / folder).mkdir(parents=True, exist_ok=True)
            for frame in range(6):
                np.save(
                    tmp_path / "test" / folder / f"Frame {number}{frame}.npy",
                    np.eye(3)[[(number + frame // 5) % 3]],
                )
        flags = ["--inputs", "calibration.npy", "--test-inputs", "test", "--format", "json"]
        if lines is not None:
            (tmp_path / "labels.txt").write_bytes(lines.encode(encoding))
            flags += ["--labels", "labels.txt"]
        return cli("accuracy", "m.onnx", *QUICK, *flags)

    return run


@pytest.mark.parametrize("folders", [("0", "1", "2"), ("ant", "bee", "cat")])
def test_class_subfolders_give_top_1(labelled, folders):
    top = json.loads(labelled(folders)[1])["top_1"]
    assert (top["frames"], top["float"], top["simulated"]) == (18, 5 / 6, 5 / 6) and top[
        "margin"
    ] > 0


def test_subfolders_that_cannot_be_the_classes_are_said_to_be_so(labelled):
    result = json.loads(labelled(("day", "night"))[1])
    assert result["top_1"] is None and "2 subfolders" in result["warnings"][0]


@pytest.mark.parametrize(
    ("head", "line", "encoding"),
    [
        ("", "Frame {0}{1}.npy {0}\n", "utf-8"),
        ("file,label\r\n\r\n", '"test\\all\\FRAME {0}{1}.NPY",{0}\r\n', "utf-8-sig"),
        ("# names\n", "frame {0}{1}\t{2}\n", "utf-8"),
    ],
)
def test_a_file_of_labels_as_users_save_it(labelled, head, line, encoding):
    lines = (line.format(n, frame, "abc"[n]) for n in range(3) for frame in range(6))
    result = json.loads(labelled(["all"] * 3, head + "".join(lines), encoding)[1])
    assert (result["top_1"]["frames"], result["top_1"]["float"]) == (18, 5 / 6)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("", "none of"),
        ("other.npy 1", "none of"),
        ("Frame 00.npy 3", "from 0 to 2"),
        ("Frame 00.npy 1\nlonely", "line 2"),
    ],
)
def test_labels_that_cannot_be_used_are_refused(labelled, lines, words):
    assert_refused(labelled(["all"], lines), "labels.txt", words)


def test_labels_are_for_a_classifier(cli, tmp_path):
    net = Net()
    net.op("Relu", net.input(1, 3, 4, 4))
    np.save(tmp_path / "x.npy", np.ones((1, 3, 4, 4), np.float32))
    words = (net.save(tmp_path / "m.onnx"), *QUICK, "--inputs", "x.npy", "--labels", "x.txt")
    assert_refused(cli("accuracy", *words), "classifier")
