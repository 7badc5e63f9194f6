"""The page, in Chromium, with real keys and clicks."""

import onnx
import pytest

from helpers import HOSTILE, SAMPLES, hostile
from in_browser import box, is_in_sight, press, search, settled
from sample_models.onnx_builder import Net
from test_sources import pooled
from tidlcheck.base.words import printable

pytestmark = pytest.mark.browser


def test_the_first_screen(cut):
    header = cut.inner_text("header")
    assert all(words in header for words in ("2 subgraphs", "An estimated", "1 warning"))
    assert is_in_sight(cut, ".command button", "header") and box(cut, "#node0")["height"] > 18
    cut.click(".command button")
    assert cut.evaluate("navigator.clipboard.readText()").startswith("tidlcheck fix ")
    assert "`" not in cut.inner_text("#findings") and "tidlcheck fix" in cut.inner_text(
        ".finding p code >> nth=-1"
    )


def test_an_unknown_size_is_called_a_guess_and_gives_no_macs(opened):
    page = opened(SAMPLES / "dynamic_input.onnx")
    assert "is a guess" in page.inner_text("header")
    search(page, "Conv")
    assert "Conv" in page.inner_text("#node h2") and "MACs" not in page.inner_text(
        "#node p >> nth=1"
    )


def test_a_finding_leads_to_its_nodes_while_the_controls_stay_put(cut):
    button = box(cut, "#next")
    cut.click(".finding strong")
    assert cut.locator("#stage .match").count() == 3
    for name in ("pool0", "pool1", "pool2", "pool0"):
        assert name in cut.inner_text("#node") and is_in_sight(cut, "#stage .chosen")
        assert box(cut, "#next") == button
        cut.mouse.click(button["x"] + 5, button["y"] + 5)
    panel = cut.inner_text("#node")
    assert all(word in panel for word in ("On the CPU", "1x16x16x16", "5, 5", "Fix:", " ms"))


def test_the_keyboard_alone_reaches_a_finding_and_leaves_it(cut):
    for _ in range(25):
        press(cut, "Tab")
        if cut.evaluate("document.activeElement.matches('.finding')"):
            break
    press(cut, "Enter", "n")
    assert cut.inner_text("#position") == "2 of 3"
    cut.evaluate("getSelection().selectAllChildren(document.querySelector('.finding strong'))")
    press(cut, "Control+c", "Shift+Tab")
    assert "MaxPool" in cut.evaluate("navigator.clipboard.readText()")
    assert cut.evaluate("document.activeElement.matches('.cost')")
    press(cut, "Escape")
    assert cut.is_hidden("#node") and cut.locator(".match").count() == 3
    press(cut, "Escape")
    assert cut.locator(".match").count() == 0


def test_pan_zoom_and_fit(cut):
    start = box(cut, "#node1")
    cut.mouse.move(start["x"] + 5, start["y"] + 5)
    cut.mouse.down()
    cut.mouse.move(start["x"] + 105, start["y"] + 5, steps=3)
    cut.mouse.up()
    assert box(cut, "#node1")["x"] == pytest.approx(start["x"] + 100, abs=1)
    assert cut.is_hidden("#node")
    press(cut, "ArrowDown")
    assert box(cut, "#node1")["y"] < start["y"] - 20
    press(cut, "+")
    assert box(cut, "#node1")["width"] > 1.2 * start["width"]
    press(cut, "f")
    assert is_in_sight(cut, "#stage svg")
    cut.set_viewport_size({"width": 640, "height": 500})
    assert is_in_sight(cut, "#stage svg")


def test_the_node_that_was_clicked_stays_in_sight(cut):
    node, frame = box(cut, "#node1"), box(cut, "#stage")
    cut.mouse.move(frame["x"] + 5, frame["y"] + 5)
    cut.mouse.wheel(node["x"] + node["width"] - frame["x"] - frame["width"] + 5, 0)
    settled(cut).click("#node1")
    assert cut.is_visible("#node") and is_in_sight(cut, "#node1")
    cut.set_viewport_size({"width": 640, "height": 500})
    assert is_in_sight(cut, "#node1")


def test_the_address_names_the_finding_and_the_node(cut):
    cut.click(".finding strong")
    press(cut, "n")
    assert "finding=pool.kernel-stride" in cut.url and "pool1" in cut.url
    cut.reload()
    assert "pool1" in cut.inner_text("#node") and is_in_sight(cut, "#stage .chosen")
    cut.go_back()
    assert cut.inner_text("#position") == "1 of 3"
    cut.go_back()
    assert cut.is_hidden("#node")
    cut.goto(cut.url.partition("#")[0] + "#node=nothing&finding=nothing&run=constructor")
    assert cut.is_hidden("#node") and cut.is_visible("#node0")


def test_a_run_opens_with_its_title_and_its_neighbours(long):
    press(long, "n", "n", "Enter")
    assert "nodes on C7x #0, from sigmoid" in long.inner_text("#run")
    assert long.locator("#stage [id^=from]").count() == long.locator("#stage [id^=to]").count() == 1
    long.click("#stage [id^=from]")
    assert "from sigmoid0 " in long.inner_text("#run") and is_in_sight(long, "#stage .chosen")
    press(long, "Escape", "Escape")
    assert long.is_hidden("#run") and long.locator("#node0").count() == 0
    long.click("#run0")
    long.click("#back")
    assert long.is_hidden("#run")


def test_search_reaches_into_runs_and_a_failed_one_moves_nothing(long):
    search(long, "TANH222")
    place = box(long, "#node222.chosen text >> nth=0")
    search(long, "sigmoid and more")
    assert (
        long.inner_text("#position") == "No match" and box(long, "#node222 text >> nth=0") == place
    )


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("x", "Conv"),
        ("constant0", "Conv"),
        ("stages.*.pool", "MaxPool"),
        ("...ck.py:88", "MaxPool"),
    ],
)
def test_search_finds_inputs_weights_modules_and_lines(opened, tmp_path, text, title):
    model = pooled()
    del model.graph.node[1].input[1:]  # so that no weight is folded and renamed
    model.graph.node[1].op_type = "Relu"
    onnx.save(model, tmp_path / "m.onnx")
    page = opened(tmp_path / "m.onnx")
    search(page, text)
    assert title in page.inner_text("#node h2") and "neck.py:8" in page.inner_text("#node")


def test_a_panel_gives_parameters_by_name_and_value(opened, tmp_path):
    net = Net()
    x = net.op("Slice", net.input(1, 4, 8, 8), *(net.integers(n) for n in (0, 8, 3, 2)))
    net.op("Pad", x, net.integers(0, 1, 0, 0, 0, 2, 0, 0))
    page = opened(net.save(tmp_path / "m.onnx"))
    press(page, "n")
    assert "steps: [2]" in page.inner_text("#node")
    press(page, "n")
    assert "pads: [0, 1, 0, 0, 0, 2, 0, 0]" in page.inner_text("#node")


def test_the_theme_follows_the_system(cut):
    def colours():
        paper = cut.evaluate("getComputedStyle(document.body).backgroundColor")
        return paper, cut.evaluate("getComputedStyle(document.querySelector('.edge path')).stroke")

    light = colours()
    assert cut.evaluate("getComputedStyle(document.querySelector('#stage polygon')).fill") == "none"
    cut.emulate_media(color_scheme="dark")
    assert all(dark != other for dark, other in zip(colours(), light, strict=True))


@pytest.mark.parametrize("name", HOSTILE, ids=["markup", "quotes", "backslashes", "control"])
def test_names_stay_text(opened, tmp_path, name):
    page = opened(hostile(name).save(tmp_path / "<b>m.onnx"))
    search(page, "MaxPool")
    page.reload()
    assert page.text_content("#node code") == printable(name)
    assert page.locator("b").count() == 0 and page.locator("script").count() == 2
