"""The page under hurried hands, and where it says that time and accuracy go."""

import re
import shutil

import numpy as np
import onnx
import pytest

from helpers import AM62A, ONE_PASS, SAMPLES
from in_browser import box, is_in_sight, press, search, settled
from sample_models.onnx_builder import Net
from test_sources import pooled

pytestmark = [pytest.mark.browser, pytest.mark.parametrize("opened", [720, 1366], indirect=True)]


def test_a_search_can_begin_at_a_folded_run(long):
    press(long, "n", "/")
    long.keyboard.type("tanh200 fnpt")
    assert long.input_value("#search") == "tanh200 fnpt"
    assert long.get_attribute("#heat", "aria-pressed") == "false"


@pytest.mark.parametrize("zooming", ["", "--", "+"])
def test_closing_a_run_brings_back_the_very_view(long, zooming):
    press(long, "n", *zooming)
    place = box(long, "#run0")
    for closing in (["Escape"], ["n", "Backspace"], ["n", "Escape", "Escape"]):
        press(settled(long), "Enter")
        assert long.is_visible("#run")
        for key in closing:
            press(settled(long), key)
        assert box(long, "#run0") == pytest.approx(place, abs=0.6)


def test_a_new_search_begins_at_its_best_match_and_a_failed_one_stays(cut):
    search(cut, "pool1")
    search(cut, "MaxPool")
    assert cut.inner_text("#position") == "1 of 3" and "pool0" in cut.inner_text("#node")
    search(cut, "nothing like it")
    cut.click("#next")
    press(cut, "n")
    assert cut.inner_text("#position") == "No match" and "pool0" in cut.inner_text("#node")


def test_enter_does_what_the_hint_says(long):
    long.click("#next")
    assert "Enter opens it" in long.inner_text("#position")
    long.focus("#next")
    assert "Enter" not in long.inner_text("#position")
    long.click("#zoom-out")
    press(long, "Enter")
    assert long.is_visible("#run")
    press(long, "/")
    long.keyboard.type("Hardmax")
    long.click("#fit")
    assert "press Enter" in long.inner_text("#position")
    press(long, "Enter")
    assert "Hardmax" in long.inner_text("#node h2")


def test_a_double_click_is_one_click(long):
    long.dblclick("#run0", delay=60)
    assert long.is_visible("#run") and long.is_hidden("#node")
    press(long, "-", "-")
    settled(long).dblclick("#node3", delay=60)
    assert long.inner_text("#node h2") == "3:Sigmoid"


def test_the_time_stands_first_and_each_row_leads_to_its_figure(cut):
    rows = cut.locator("#times .cost").all()
    assert is_in_sight(cut, "#times", "#findings") and is_in_sight(
        cut, ".finding strong >> nth=0", "#findings"
    )
    assert any("hand-over" in row.inner_text() for row in rows)
    for row in rows[:5]:
        row.click()
        assert row.locator("span").last.inner_text() in cut.inner_text("#node")
        assert "none of its own" not in cut.inner_text("#node")
        assert is_in_sight(cut, "#stage .chosen")


def test_a_module_leads_to_its_nodes(opened, tmp_path):
    net = Net()
    x = net.input(1, 8, 64, 64)
    for name in ("stem/a", "stem/b", "neck/a", "head/a"):
        x = net.op("Conv", x, net.weight(8, 8, 1, 1), name=f"/{name}/Conv")
    page = opened(net.save(tmp_path / "m.onnx"))
    page.click("#times h3 + .cost")
    name = page.inner_text("#times .cost.chosen code")
    assert name.replace(".", "/") in page.inner_text("#node")
    page.reload()
    assert page.inner_text("#times .cost.chosen code") == name


def test_the_graph_takes_the_colours_of_its_time(cut):
    def green_of(node):
        fill = cut.evaluate(
            f"getComputedStyle(document.querySelector('{node} :is(polygon, path)')).fill"
        )
        return int(re.findall(r"\d+", fill)[1])

    search(cut, "pool0")
    slow = "#" + cut.get_attribute("#stage .chosen", "id")
    before = green_of(slow)
    press(cut, "t")
    assert green_of(slow) < 130 and green_of("#node1") > 200
    cut.click("#heat")
    assert green_of(slow) == before


def test_it_says_what_was_only_read_and_points_to_no_flag(opened, tmp_path):
    onnx.save(pooled(), tmp_path / "m.onnx")
    page = opened(tmp_path / "m.onnx", ("--soc", "am62a", "--sdk", "10.1"))
    page.set_viewport_size({"width": 480, "height": 600})
    assert all(words in page.inner_text("header") for words in ("read, not tested", "10_01_00_02"))
    assert "--verbose" not in page.content()


def test_a_prepared_folder_shows_the_accuracy_along_the_network(cli, opened, tmp_path):
    model = SAMPLES / "cut_in_two.onnx"
    sizes = onnx.load(model).graph.input[0].type.tensor_type.shape.dim
    frames = np.random.default_rng(0).random(
        [6, *(size.dim_value for size in sizes[1:])], "float32"
    )
    np.save(tmp_path / "x.npy", frames)
    assert cli("prepare", model, *AM62A, *ONE_PASS, "--inputs", "x.npy", "-o", "out")[0] == 0
    shutil.copy(tmp_path / "out" / "report.html", tmp_path / "page.html")
    page = opened()
    point = page.locator("#accuracy circle").nth(2)
    point.click()
    assert f"Accuracy: {point.text_content().rpartition(': ')[2]}" in page.inner_text("#node")
