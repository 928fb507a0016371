"""Real typesetters. A test that needs one skips without it."""

import json
import re
import shutil
import subprocess

import pytest

KATEX = r"""const katex = require("katex");
const set = (source) =>
  katex.renderToString(source, { displayMode: true, output: "mathml", strict: "ignore" });
console.log(JSON.stringify(JSON.parse(require("fs").readFileSync(0, "utf8")).map(set)));"""


def article(body):
    start = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    return "\n".join([start, body, r"\end{document}"])


def pdflatex(folder, document, needs="amsmath.sty"):
    """The number of pages, once it is seen that nothing is missing from them or sticks out."""
    if not shutil.which("pdflatex") or subprocess.run(["kpsewhich", needs]).returncode:
        pytest.skip(f"needs pdflatex with {needs}")
    (folder / "set.tex").write_text(document, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "set.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    log = (folder / "set.log").read_text("latin-1")
    assert re.findall("^(?:!|Overfull|Missing character).*", log, re.M) == []
    assert done.returncode == 0
    return int(re.search(r"set\.pdf \((\d+) page", log)[1])


def katex(pieces):
    """What a reader sees of each piece, without its spaces."""
    if not shutil.which("node") or subprocess.run(["node", "-e", "require('katex')"]).returncode:
        pytest.skip("needs node, and katex on its NODE_PATH")
    pages = subprocess.check_output(["node", "-e", KATEX], input=json.dumps(pieces).encode())
    return [
        re.sub(r"<annotation.*</annotation>|<.*?>|\s", "", p, flags=re.S) for p in json.loads(pages)
    ]
