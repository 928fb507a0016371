"""The pages in a real JupyterLab, where a frame's script runs before the frame has a size."""

import json
import os
import secrets
import subprocess
import sys
import time

import nbformat
import pytest

from tinygrad_edu import load

CELLS = [
    "from tinygrad_edu import *\nc = Value(3, label='c')\nbackward_steps(c * c + c)",
    "net = MLP(2, [3, 1], activation='tanh', seed=0)\n"
    "page = lab(net, *toy_data('moons', 40), 'logistic', epochs=20)\n"
    "page.save_as('lab.html')\npage",
    "backward_steps((c * -0.000123).tanh())",
    "error_flow(MLP(3, [4, 1], activation='tanh', seed=0), [0.5, -1, 2], 0.4)",
    "error_flow(net, [1, 0], 1).latex()",
    "c.label = r'50% of \\input{x} $'\nchain_rule(c * c + c, c)",
    "loss = sum((net([k, 1]) - 1) ** 2 for k in range(9))\nbackward_steps(loss)",
]
PLOTS_ARE_DRAWN = """() => {
    const canvas = document.querySelector("#plane canvas");
    return canvas?.width > 200 && canvas.height > 100
        && canvas.getContext("2d").getImageData(0, 0, 999, 999).data.some((byte) => byte);
}"""
GRADIENTS_LIE_IN_THEIR_BOXES = """() => {
    const within = (a, b) => a.width > 20 && a.left > b.left && a.right < b.right
        && a.top > b.top && a.bottom < b.bottom;
    const boxes = [...document.querySelectorAll(".node")].map((node) =>
        [node.querySelector(".grad"), node.firstChild, node.ownerSVGElement]
            .map((element) => element.getBoundingClientRect()));
    return boxes.length === 3 && boxes.every(([a, b, c]) => within(a, b) && within(b, c));
}"""


@pytest.fixture
def jupyterlab(browser, tmp_path):
    """A function that opens a notebook of `tmp_path`, in a server with settings of its own."""
    pytest.importorskip("jupyterlab")
    folders = {
        f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    token = secrets.token_hex()
    flags = [
        "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser",
        f"--IdentityProvider.token={token}", "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]  # fmt: skip
    command = [sys.executable, "-m", "jupyterlab", *flags]
    server = subprocess.Popen(command, cwd=tmp_path, env=os.environ | folders)
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(90_000)

    def open_notebook(name):
        deadline = time.monotonic() + 90
        while not list(tmp_path.glob("RUNTIME/jpserver-*-open.html")):  # written when it listens
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        port = json.loads(next(tmp_path.glob("RUNTIME/jpserver-*.json")).read_text())["port"]
        page.goto(f"http://127.0.0.1:{port}/lab/tree/{name}?reset&token={token}")
        page.wait_for_selector(".jp-Notebook .jp-Cell")
        return page

    yield open_notebook
    page.close()
    server.kill()  # a kernel ends when its parent does
    server.wait()


def run(page, command, **options):
    page.evaluate("(call) => void jupyterapp.commands.execute(...call)", [command, options])


def assert_whole(page):
    pane = page.locator(".jp-WindowedPanel-outer").bounding_box()
    checks = [GRADIENTS_LIE_IN_THEIR_BOXES, PLOTS_ARE_DRAWN, GRADIENTS_LIE_IN_THEIR_BOXES]
    for i, check in enumerate(checks):
        element = page.wait_for_selector(f".jp-Cell[data-windowed-list-index='{i}'] iframe")
        element.scroll_into_view_if_needed()
        element.content_frame().wait_for_function(check)
        assert element.bounding_box()["height"] <= pane["height"]
    page.wait_for_function("document.querySelector('.jp-OutputArea img')?.naturalWidth > 1000")
    picture = page.locator(".jp-OutputArea img")
    assert picture.evaluate("(img) => img.parentNode.scrollWidth <= img.parentNode.clientWidth")


def test_pages_are_whole_when_run_and_when_reopened_and_say_why_when_untrusted(
    jupyterlab, tmp_path
):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    page = jupyterlab("mine.ipynb")
    page.get_by_text("| Idle").wait_for()
    run(page, "notebook:run-all-cells")
    assert_whole(page)
    for i in 4, 5:  # the formulas, which MathJax sets
        cell = page.locator(f".jp-Cell[data-windowed-list-index='{i}']")
        cell.scroll_into_view_if_needed()
        cell.locator("mjx-container").first.wait_for()
        assert not cell.locator("mjx-merror").count()
        assert "align" not in cell.locator(".jp-OutputArea").inner_text()

    page.locator(".jp-Cell[data-windowed-list-index='6']").scroll_into_view_if_needed()
    boxes = page.frame_locator("[data-windowed-list-index='6'] iframe")
    for _ in range(4):
        boxes.locator("#next").click()
    assert "net.layers[0] gets δ × input" in boxes.locator("#lines").inner_text()
    page.keyboard.press("ArrowDown")
    assert boxes.locator("#counter").text_content() == "unit 1 of 27"

    with page.expect_download() as caught:
        page.frame_locator("[data-windowed-list-index='1'] iframe").locator("#download").click()
    assert load(caught.value.path()).layers[0].W.shape == (3, 2)

    run(page, "docmanager:save")
    page.get_by_text("Saving completed").wait_for()
    assert_whole(jupyterlab("mine.ipynb"))

    notebook = nbformat.read(tmp_path / "mine.ipynb", 4)
    notebook.cells[0].source += "  # changed elsewhere, so that its signature no longer holds"
    nbformat.write(notebook, tmp_path / "theirs.ipynb")
    run(page, "docmanager:open", path="theirs.ipynb", kernelPreference={"shouldStart": False})
    output = page.locator(".jp-RenderedHTML:visible", has_not=page.locator("iframe, img")).first
    assert output.inner_text() == "To see this page, run the cell again or trust the notebook."
    picture = page.locator(".jp-OutputArea img:visible")
    assert picture.evaluate("(img) => img.decode().then(() => img.naturalWidth)") > 1000

    run(page, "docmanager:open", path="lab.html")
    viewer = page.frame_locator(".jp-HTMLViewer iframe")
    viewer.locator("noscript p").wait_for()
    page.get_by_role("button", name="Trust HTML").click()
    viewer.locator("#no-address").wait_for()
    assert viewer.locator("#link").input_value().startswith("lab.html#")
    viewer.locator("#download").click()
    assert "in a browser" in viewer.locator("#message").inner_text()
