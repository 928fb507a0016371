import csv
import json
from pathlib import Path

import pytest
from engines import source

from tinygrad_edu.cli import main

GOOD, BAD = source("micrograd"), source("micrograd", ("overwrites", "exp"))


def notebook(*cells):
    return json.dumps(
        {"cells": [{"cell_type": "code", "source": c.splitlines(True)} for c in cells]}
    )


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def check(files, *arguments):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return main(["check", *arguments]), *capsys.readouterr()

    return check


def test_one_file_prints_its_report_and_writes_gradescopes_format(check):
    status, out, _ = check(
        {"e.py": BAD}, "e.py", "--gradescope", "r.json", "--require", "exp,tanh,sin"
    )
    assert status == 1 and "In exp, a gradient is overwritten" in out
    results = json.loads(Path("r.json").read_text())
    assert [(t["name"], t["score"], t["max_score"], t["status"]) for t in results["tests"]] == [
        ("backward", 1, 1, "passed"), ("+", 1, 1, "passed"), ("*", 1, 1, "passed"),
        ("exp", 0, 1, "failed"), ("tanh", 1, 1, "passed"),
        ("sin", 0, 1, "failed"), ("no bug at all", 0, 1, "failed"),
    ]  # fmt: skip
    assert results["score"] == 4 and "overwritten" in results["output"]
    windows = GOOD.replace("Value", "Scalar").replace("\n", "\r\n").encode("utf-8-sig")
    assert check({"e.py": windows}, "e.py", "--class", "Scalar")[0] == 0


def test_a_notebook_gives_its_last_class_and_runs_no_training(check):
    cells = [
        "%matplotlib inline\n!pip install x\nimport no_such_module\nONE = 1",
        "try:\n    from math import cos\nexcept ImportError:\n    !pip install y\ncos?",
        BAD,
        "this is no Python",
        "%%writefile engine.py\n" + GOOD + "\nwhile True: out = x = 1",
        "from engine import Value",
        "def sin(self):\n    out = Value(math.sin(self.data), (self,), 'sin')\n"
        "    def back(): self.grad += ONE * cos(self.data) * out.grad\n"
        "    out._backward = back\n    return out\nValue.sin = sin",
        "out = train_for_ever()\nx = input()",
    ]
    assert check({"n.ipynb": notebook(*cells)}, "n.ipynb", "--require", "sin")[0] == 0
    status, out, _ = check({"n.ipynb": notebook(GOOD, "class Value:\n  def (")}, "n.ipynb")
    assert status == 1 and "SyntaxError" in out and "code cell 2" in out


def test_each_submission_of_a_class_gets_its_own_result(check):
    expected = {
        "=1+1.py": (GOOD, "passed", ""),
        "ask.py": (GOOD + "\ninput()", "error", "input()"),
        "bug.py": (BAD + "\nfrom micrograd.engine import Value", "failed", "overwrites in exp"),
        "exit.py": (GOOD + "\nraise SystemExit(0)", "error", "SystemExit"),
        "import.py": ("import no_such_module\n" + GOOD, "error", "no_such_module"),
        "loop.py": (GOOD + "\nwhile True: print(1)", "error", "took over 6 s"),
        "syntax.py": ("class Value(:", "error", "syntax.py, line 1"),
        "Zoë/src/engine.py": ("from .tools import *\n" + GOOD, "passed", ""),
    }
    files = {f"class/{name}": text for name, (text, *_) in expected.items()}
    files |= {"class/Zoë/src/tools.py": "", "class/Zoë/nn.py": "1 / 0", "class/late.zip": ""}
    status, out, err = check(files, "class", "--csv", "marks.csv", "--timeout", "6")
    assert status == 1 and "no sandbox" in err and "late.zip" in err
    assert "[3/8] bug.py: overwrites in exp" in out and "2 of 8 passed" in out
    rows = list(csv.DictReader(Path("marks.csv").read_text("utf-8-sig").splitlines(True)))
    assert (rows[0]["submission"], rows[-1]["submission"], rows[2]["exp"]) == (
        "'=1+1.py",
        "Zoë",
        "wrong",
    )
    for row, (_, verdict, words) in zip(rows, expected.values(), strict=True):
        assert row["result"] == verdict and words in row["bugs"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nothing.py"], "no file or folder"),
        (["e.txt"], "no .py file"),
        (["e.py", "--require", "tahn"], "'tahn'"),
        (["e.py", "--csv", "e.py"], "ends in .csv"),
    ],
)
def test_a_mistake_in_the_command_is_refused_before_anything_runs(check, arguments, words):
    status, _, err = check({"e.py": GOOD, "e.txt": GOOD}, *arguments)
    assert status == 2 and words in err
