"""Opens a page in Chromium, and looks at it."""

import shutil

import pytest

from helpers import AM62A, SAMPLES, chain


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    # The shell has the same engine, and opens a page in half the time.
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture(scope="session")
def written_pages():
    """Most tests open one of two pages, at each width."""
    return {}


@pytest.fixture(params=[720, 960, 1366])
def opened(request, browser, written_pages, cli, tmp_path):
    """Opens a model's page, which may raise no error or dialog, and load no other file."""
    size = {"width": request.param, "height": 720}
    context = browser.new_context(viewport=size, permissions=["clipboard-read", "clipboard-write"])
    page, events, file = context.new_page(), [], tmp_path / "page.html"
    page.set_default_timeout(5000)
    for kind in ("pageerror", "dialog", "console"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda sent: sent.url.startswith(file.as_uri()) or events.append(sent))

    def open_page(model=None, target=AM62A):
        if model:
            key = model.name, model.read_bytes(), target
            if key not in written_pages:
                cli(model, *target, "--html", file)
                written_pages[key] = file.read_bytes()
            file.write_bytes(written_pages[key])
        page.goto(file.as_uri())
        return page

    yield open_page
    context.close()
    assert events == []


@pytest.fixture
def cut(opened):
    return opened(SAMPLES / "cut_in_two.onnx")


@pytest.fixture
def long(opened, tmp_path):
    return opened(chain(*["Sigmoid"] * 150, "Hardmax", *["Tanh"] * 150).save(tmp_path / "m.onnx"))


def settled(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page


def box(page, selector):
    return settled(page).locator(selector).bounding_box()


def is_within(inner, outer):
    return all(
        outer[start] - 1 <= inner[start] <= outer[start] + outer[size] - inner[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def is_in_sight(page, selector, frame="#stage"):
    window = {"x": 0, "y": 0, **page.viewport_size}
    return is_within(box(page, selector), box(page, frame)) and is_within(box(page, frame), window)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def search(page, text):
    press(page, "/")
    page.keyboard.type(text)
    press(page, "Enter", "Escape")
