"""The page, in Chromium."""

import shutil

import pytest

from helpers import AM62A, HOSTILE, SAMPLES, chain, hostile
from tidlcheck.words import printable

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, cli, tmp_path):
    """Opens a model's page, which may raise no error or dialog, and load no other file."""
    page, events, file = browser.new_page(), [], tmp_path / "page.html"
    for kind in ("pageerror", "dialog", "console"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda request: request.url == file.as_uri() or events.append(request))

    def open_page(model):
        cli(model, *AM62A, "--html", file)
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert events == []


def test_a_finding_leads_to_its_nodes_and_a_node_to_its_facts(opened):
    page = opened(SAMPLES / "cut_in_two.onnx")
    assert "2 subgraphs" in page.inner_text("#verdict")
    page.click(".finding")
    assert page.locator("#stage .match").count() == 3 and "sppf/pool0" in page.inner_text("#node")
    page.click("#next")
    panel = page.inner_text("#node")
    assert all(word in panel for word in ("pool1", "On the CPU", "1x16x16x16", "5, 5", "Fix:"))
    page.click("#fit")
    page.click("#node0")
    assert "in subgraph 0" in page.inner_text("#node")


def test_pan_and_zoom(opened):
    page = opened(SAMPLES / "cut_in_two.onnx")
    start = page.locator("#node4").bounding_box()
    page.mouse.move(start["x"] + 5, start["y"] + 5)
    page.mouse.down()
    page.mouse.move(start["x"] + 105, start["y"] + 5, steps=3)
    page.mouse.up()
    assert page.locator("#node4").bounding_box()["x"] == pytest.approx(start["x"] + 100, abs=1)
    assert page.is_hidden("#node")
    page.click("#zoom-in")
    assert page.locator("#node4").bounding_box()["width"] > 1.2 * start["width"]


def test_folded_runs_open_and_search_reaches_into_them(opened, tmp_path):
    page = opened(chain(*["Sigmoid"] * 150, "Hardmax", *["Tanh"] * 150).save(tmp_path / "m.onnx"))
    assert page.locator("#node0").count() == 0
    page.click("#run0")
    assert page.locator("#node0").count() == 1
    page.click("#back")
    page.fill("#search", "TANH222")
    assert page.locator("#node222.chosen").count() == 1
    page.fill("#search", "nothing")
    assert page.inner_text("#position") == "No match"


@pytest.mark.parametrize("name", HOSTILE, ids=["markup", "quotes", "backslashes", "control"])
def test_names_stay_text(opened, tmp_path, name):
    page = opened(hostile(name).save(tmp_path / "<b>m.onnx"))
    page.fill("#search", "MaxPool")
    assert page.text_content("#node code") == printable(name)
    assert page.locator("b").count() == 0 and page.locator("script").count() == 2
