"""A teacher's own steps, in a notebook and through the command."""

import csv
import json
import re
from pathlib import Path

import pytest
from handed_in import GOOD, notebook, write

from tinygrad_edu import Value, check_steps
from tinygrad_edu.cli import main

STEPS = """from tinygrad_edu import Step, check_engine
def doubles(work):
    assert work.double(2) + 0 == 4, "<b>2 + 2</b> is 4."
    return True
STEPS = [Step("double", 1.5, doubles), Step("half", 2, lambda work: work.half(3) == 1.5)]
"""
DOUBLE, HALF = "def double(x): return 2 * x\n", "def half(x): return x / 2\n"
STARTER = "def double(x): raise NotImplementedError\ndef half(x): raise NotImplementedError"


@pytest.fixture
def mark(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def mark(files, *flags, steps=STEPS):
        write(write(tmp_path, {"steps.py": steps}) / "c", files)
        main(["check", "c", "--steps", "steps.py", "--csv", "m.csv", "--depth", "1", *flags])
        with open("m.csv", encoding="utf-8-sig", newline="") as file:
            return {row["submission"]: row for row in csv.DictReader(file)}

    return mark


WORKS = {
    "right": (DOUBLE + HALF, "ok", "3.5", ""),
    "absent": (HALF, "missing", "2", "There is no double yet"),
    "stub": (STARTER, "missing", "0", "double is still to be written"),
    "wrong": (HALF + "def double(x): return 5", "wrong", "2", "is 4."),
    "crash": (HALF + "def double(x): return x / 0", "wrong", "2", "ZeroDivisionError"),
    "exits": (HALF + "def double(x): raise SystemExit", "wrong", "2", "SystemExit"),
    "no number": (HALF + "def double(x): pass", "unchecked", "2", "may lie in the step"),
    "borrowed": (HALF + "from statistics import mean as double", "missing", "2", "not your own"),
}


def test_the_marker_agrees_with_the_notebook(mark):
    files = {f"{name}.ipynb": notebook(source) for name, (source, *_) in WORKS.items()}
    rows = mark(files, "--gradescope", "r.json")
    tests = {test["name"]: test for test in json.loads(Path("r.json").read_text())["tests"]}
    for name, (source, status, points, words) in WORKS.items():
        exec(source, variables := {"__name__": "student"})
        report, row = check_steps("steps.py", variables), rows[f"{name}.ipynb"]
        assert (report.rows[0].status, f"{report.points:g}") == (status, points)
        cell = {"ok": "1.5", "unchecked": "unchecked"}.get(status, "0")
        assert (row["double"], row["points"]) == (cell, points)
        assert words in tests[f"{name}.ipynb: double"]["output"]
        assert words in row["report"] and words in str(report) and report.ok == (name == "right")
        assert "<b>2" not in report._repr_html_()
    assert json.loads(Path("r.json").read_text())["score"] == 15.5
    assert [rows[f"{name}.ipynb"]["result"] for name in ("right", "stub", "no number")] == [
        "passed", "failed", "error",
    ]  # fmt: skip


def test_the_work_is_found_among_several_files_and_no_guess_decides(mark):
    rows = mark(
        {
            "beside its starter/a.py": STARTER, "beside its starter/b.py": DOUBLE + HALF,
            "beside less/a.py": "def double(x): return 0", "beside less/b.py": DOUBLE + HALF,
            "in two/a.py": DOUBLE, "in two/b.py": HALF,
            "with a broken cell/a.ipynb": notebook(HALF, "def double(x:"),
            "twice/a.py": DOUBLE + HALF, "twice/b.py": WORKS["wrong"][0],
        }
    )  # fmt: skip
    assert [row["points"] for row in rows.values()] == ["3.5", "3.5", "3.5", "0", "2"]
    assert rows["twice"]["result"] == "error" and "--file" in rows["twice"]["bugs"]
    assert "b.py was marked" in rows["beside less"]["notes"]
    assert "SyntaxError" in rows["with a broken cell"]["report"]


def test_an_object_is_marked_as_the_notebook_leaves_it(mark):
    start = (
        HALF
        + """import random, time
ROWS = [1]
def grow(xs, rows): xs += rows
def again(): grow(box, ROWS)
random.seed(5)
box = list()
drawn = random.random()
def double(x): return len(box) * x * (drawn == random.Random(5).random())
time.sleep(600 * len(ROWS))
"""
    )
    ways = ["grow(box, ROWS)\nbox += [1]", "for _ in range(2): grow(box, ROWS)", "again(); again()"]
    ways += ["box = None\ndef fill():\n    global box\n    box = []\n    grow(box, [1, 1])\nfill()"]
    rows = mark({f"{k}.ipynb": notebook(start, way) for k, way in enumerate(ways)})
    assert [row["points"] for row in rows.values()] == ["3.5"] * 4


def test_a_step_finds_the_data_beside_it(mark, tmp_path):
    write(tmp_path, {"data/half.txt": "1.5"})
    steps = STEPS.replace("== 1.5", "== float(open('data/half.txt').read())")
    assert mark({"a.py": DOUBLE + HALF}, steps=steps)["a.py"]["points"] == "3.5"


def test_a_short_message_is_repeated_and_not_pointed_to(tmp_path):
    write(tmp_path, {"steps.py": STEPS.replace("work.half", "work.double")})
    assert str(check_steps(tmp_path / "steps.py", {})).count("no double yet") == 2


def test_a_step_that_never_ends_costs_no_earlier_one(mark):
    endless = DOUBLE + "def half(x): __import__('time').sleep(600)"
    row = mark({"a.ipynb": notebook(endless)}, "--timeout", "4")["a.ipynb"]
    assert (row["result"], row["points"], row["half"]) == ("error", "1.5", "unchecked")


def test_a_students_import_never_gets_the_teachers_module(mark, tmp_path):
    write(tmp_path, {"answers.py": DOUBLE + HALF})
    files = {"a/answers.py": STARTER, "a/main.py": "from answers import double, half"}
    assert mark(files, "--file", "main.py", steps=f"import answers\n{STEPS}")["a"]["points"] == "0"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("(work):", "(work)"), "SyntaxError"),
        (("check_engine", "check_engin"), "steps.py, line 1: ImportError"),
        (("STEPS =", "steps ="), "a list STEPS"),
        (('"half"', '"double"'), "two steps are named"),
        (('"half"', '"points"'), "another column"),
        (("1.5, doubles", "doubles, 1.5"), "line 5: 'double' needs points"),
        (("return True", "return Ture"), "doubles uses Ture"),
        (
            ("from tiny", "import math\nsquare = lambda: math.sqr(4)\nfrom tiny"),
            "no attribute 'sqr'",
        ),
        (("    return True\n", ""), "doubles must return"),
        (("lambda work", "lambda"), "not defined"),
        (("work.half(3) == 1.5", "check_engine(work.Value, require=['tahn'])"), "line 5: .*'tahn'"),
    ],
)
def test_a_faulty_file_is_the_teachers_error_before_any_work_is_marked(mark, capsys, change, words):
    with pytest.raises(FileNotFoundError, match="m.csv"):
        mark({"a.py": DOUBLE}, steps=STEPS.replace(*change))
    out, err = capsys.readouterr()
    assert not out and re.search(words, err)


def test_the_manuals_assignment_marks_a_student(mark):
    page = (Path(__file__).parents[2] / "docs/teaching.md").read_text("utf-8")
    steps = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    dropout = """
def dropout_forward(x, p):
    mask = (np.random.rand(*x.shape) > p) / (1 - p)
    return x * mask, mask
def dropout_backward(dout, mask): return dout * mask
"""
    files = {"a.py": GOOD + dropout, "b.py": GOOD + dropout.replace("dout * mask", "dout")}
    assert [row["points"] for row in mark(files, steps=steps).values()] == ["5", "2"]
    assert check_steps("steps.py", {"Value": Value}, only="log").points == 0
