import shutil

import pytest

pytest.register_assert_rewrite("labs")


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Opens an HTML file, and fails the test if it logs an error or asks for anything else."""
    faults, pages = [], []

    def open_page(path, width=1366, height=768, link="", touch=False):
        size, url = {"width": width, "height": height}, path.as_uri()
        page = browser.new_page(viewport=size, has_touch=touch, is_mobile=touch)
        pages.append(page)
        page.on("console", lambda m: m.type in ("error", "warning") and faults.append(m.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda r: r.url.split("#")[0] != url and faults.append(r.url))
        page.goto(url + link)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def show(open_page, tmp_path):
    """Opens a lab."""
    return lambda made, *size, **more: open_page(made.save_as(tmp_path / "lab.html"), *size, **more)
