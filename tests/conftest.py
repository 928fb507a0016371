import shutil
import signal
from contextlib import ExitStack

import pytest

from tinygrad_edu import set_notation
from tinygrad_edu.cli import main

pytest.register_assert_rewrite("labs", "typesetting")
# A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A page lives for a second or two, which repays neither an emulated GPU nor V8's slowest compiler.
FLAGS = ["--disable-gpu", "--disable-software-rasterizer", "--js-flags=--no-turbofan"]
# A transparent page is laid out, fills its canvases and takes clicks, but costs no painting.
UNPAINTED = """document.adoptedStyleSheets = [new CSSStyleSheet()];
document.adoptedStyleSheets[0].replaceSync("@media screen { html { opacity: 0 } }");"""


@pytest.fixture(autouse=True)
def default_notation():
    yield
    set_notation("subscript")


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="session")
def spare_tabs():
    """A new tab starts a process, so tests hand theirs on: those without touch, and those with."""
    return {False: [], True: []}


@pytest.fixture
def open_page(browser, spare_tabs):
    """Opens an HTML file, and fails the test if it logs an error or asks for anything else."""
    faults = []

    def open_page(path, width=800, height=600, link="", touch=False):
        url, spare = path.as_uri(), spare_tabs[touch]
        if not spare:
            spare.append(browser.new_page(has_touch=touch, is_mobile=touch))
            spare[0].add_init_script(UNPAINTED)
            # What the oldest Safari that the manual names does not have.
            spare[0].add_init_script("delete Map.groupBy; delete Object.groupBy")
        page = spare.pop()
        cleanup.callback(spare.append, page)
        for event, listener in {
            "console": lambda m: m.type in ("error", "warning") and faults.append(m.text),
            "pageerror": lambda error: faults.append(str(error)),
            "request": lambda r: r.url.split("#")[0] != url and faults.append(r.url),
        }.items():
            page.on(event, listener)
            cleanup.callback(page.remove_listener, event, listener)
        cleanup.callback(page.goto, "about:blank")
        page.set_viewport_size({"width": width, "height": height})
        page.goto(url + link)
        return page

    with ExitStack() as cleanup:
        yield open_page
    assert not faults


@pytest.fixture
def show(open_page, tmp_path):
    """Opens a lab."""
    return lambda made, *size, **more: open_page(made.save_as(tmp_path / "lab.html"), *size, **more)


@pytest.fixture(scope="session")
def toy_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("toy") / "lab.html"
    assert main(["lab", "--epochs", "20", "--out", str(path)]) == 0
    return path


@pytest.fixture
def toy(open_page, toy_file):
    return lambda link="": open_page(toy_file, link=link)
