import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tinygrad_edu as tg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXTS = {page: page.read_text("utf-8") for page in [*PAGES, ROOT / "examples/README.md"]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", TEXTS[page], re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_code_runs_and_prints_the_output_that_follows_it(page, tmp_path):
    code = "\n".join(blocks(page, "python"))
    if "import torch" in code:
        pytest.importorskip("torch")
    (tmp_path / "page.py").write_text(code, "utf-8")
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "page.py"],
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    for output in blocks(page, "output"):
        assert output in done.stdout


@pytest.mark.parametrize("page", TEXTS, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([\w./-]+)(?:#([\w-]+))?\)", TEXTS[page]):
        path = (page.parent / target).resolve()
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", TEXTS[path], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_manual_is_short():
    assert len(PAGES[1:]) <= 15 and sum(len(TEXTS[page].split()) for page in PAGES[1:]) <= 17_000


def test_the_readme_lists_every_page():
    assert [p.name for p in PAGES[1:] if f"(docs/{p.name})" not in TEXTS[PAGES[0]]] == []


@pytest.mark.parametrize("name", tg.__all__)
def test_the_api_page_has_every_public_name_with_its_arguments(name):
    lines = [
        line for line in TEXTS[ROOT / "docs/api.md"].splitlines() if re.search(rf"`{name}\b", line)
    ]
    thing = getattr(tg, name)
    arguments = [] if name.endswith("Error") else inspect.signature(thing).parameters
    words = set(re.findall(r"\w+", " ".join(lines)))
    assert lines and [a for a in arguments if a not in words and not a.startswith("_")] == []


def test_one_command_redraws_every_picture(browser, tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/redraw.py", tmp_path], check=True)
    used = {
        name
        for text in TEXTS.values()
        for name in re.findall(r"\((?:docs/)?pictures/(.+?)\)", text)
    }
    assert {p.name for p in tmp_path.iterdir()} == used
    assert {p.name for p in (ROOT / "docs/pictures").iterdir()} == used
