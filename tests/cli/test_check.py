"""The command, with its processes. What the loader does inside one is in test_loader.py."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from glob import glob
from pathlib import Path

import pytest
from handed_in import BAD, GOOD, notebook, write, zipped

from tinygrad_edu.cli import main
from tinygrad_edu.grading.submissions import runner

ROOT = Path(__file__).parents[2]
ENDLESS = GOOD.replace("v = math.exp(x)", "__import__('time').sleep(600)")


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def check(files, *arguments):
        write(tmp_path, files)
        return main(["check", *arguments]), *capsys.readouterr()

    return check


def marks(path="marks.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


def points(path="r.json"):
    results = json.loads(Path(path).read_text())
    return results["score"], [(t["name"], t["score"], t["max_score"]) for t in results["tests"]]


def test_one_file_prints_its_report_and_writes_gradescopes_format(check):
    arguments = "e.py", "--gradescope", "r.json", "--require", "exp,tanh=2.5,sin"
    status, out, _ = check({"e.py": BAD}, *arguments)
    assert status == 1 and "Value in e.py: 1 bug" in out and "In exp, a gradient is over" in out
    assert points() == (5.5, [
        ("backward", 1, 1), ("+", 1, 1), ("*", 1, 1), ("exp", 0, 1), ("tanh", 2.5, 2.5),
        ("sin", 0, 1), ("no bug at all", 0, 1),
    ])  # fmt: skip
    assert "overwritten" in json.loads(Path("r.json").read_text())["output"]


def test_gradescope_gets_a_file_even_if_the_command_is_refused(check):
    assert check({}, "missing.py", "--gradescope", "r.json", "--require", "exp=3")[0] == 2
    assert points()[0] == 0 and ("exp", 0, 3) in points()[1]
    assert "no file or folder" in Path("r.json").read_text()


def test_unusual_names_have_flags(check):
    odd = GOOD.replace(".grad", ".slope").replace("def backward", "def go")
    status, out, _ = check({"e.py": odd}, "e.py")
    assert status == 1 and "Not checked" in out and "--grad" in out
    assert check({}, "e.py", "--grad", "slope", "--backward", "go")[0] == 0


def test_each_submission_of_a_class_gets_its_own_result_and_stays_as_it_was(check, tmp_path):
    writes = "\nopen(__file__ + '.log', 'w').close()"
    expected = {
        "=1+1.py": (GOOD + writes, "passed", ""),
        "ask.py": (GOOD + "\ninput()", "passed", ""),
        "bug.py": (BAD + "\nfrom micrograd.engine import Value", "failed", "overwrites in exp"),
        "late.zip": (zipped({"e.py": GOOD})[:-30], "error", "damaged"),
        "loop.py": (GOOD + "\n__import__('time').sleep(600)", "passed", ""),
        "notes.txt": ("", "skipped", "skipped"),
        "Zoë/src/engine.py": ("from .tools import *\n" + GOOD + writes, "passed", ""),
    }
    files = {f"class/{name}": text for name, (text, *_) in expected.items()}
    files |= {"class/Zoë/src/tools.py": "", "class/Zoë/nn.py": "1 / 0"}
    flags = "--csv", "marks.csv", "--reports", "feedback", "--timeout", "12"
    status, out, err = check(files, "class", *flags)
    assert status == 1 and "no sandbox" in err
    assert "[3/7] bug.py: overwrites in exp" in out and "4 of 6 passed" in out
    rows = marks()
    assert ([*rows][0], [*rows][-1], rows["bug.py"]["exp"]) == ("'=1+1.py", "Zoë", "wrong")
    for row, (_, verdict, words) in zip(rows.values(), expected.values(), strict=True):
        assert row["result"] == verdict and words in row["bugs"]
    assert len(os.listdir("feedback")) == 6
    assert Path("feedback/Zoë.txt").read_text("utf-8").startswith("Value in src/engine.py: no bug")
    there = (path for path in Path("class").rglob("*") if path.is_file())
    assert {path.as_posix() for path in there} == {*files}


def test_the_zip_beside_a_starter_is_marked_and_the_line_says_so(check):
    starter = "class Value:\n    def __add__(self, other):\n        raise NotImplementedError"
    status, out, _ = check({"c/ann/e.py": starter, "c/ann/hw.zip": zipped({"e.py": GOOD})}, "c")
    assert status == 0 and "ann: no bug found (Value in hw.zip/e.py was marked, of several" in out


def test_a_lone_script_finds_its_modules_and_none_writes_beside_itself(check):
    writes = "open(__file__ + '.log', 'w').close()\n"
    start = "import sys, near\nsys.path.append(__file__[:-4] + 'lib')\nfrom far import math\n"
    files = {"w/near.py": writes, "w/lib/far.py": "import math"}
    files["w/e.py"] = start + writes + GOOD.replace("import math\n", "")
    status, *_ = check(files, "w/e.py", "--require", "exp")
    assert status == 0 and not [*Path("w").rglob("*.log")]


def test_a_stray_file_changes_neither_the_exit_status_nor_the_points(check):
    status, *_ = check(
        {"c/e.py": GOOD, "c/a.pdf": ""}, "c", "--gradescope", "r.json", "--require=+"
    )
    assert status == 0 and points()[0] == len(points()[1]) == 4


def test_where_a_worker_cannot_fork_each_student_gets_a_new_one(check, monkeypatch):
    """As on macOS and Windows."""
    serve = f"import {runner.__package__}.worker as w; w.serve(forks=False)"
    start = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda c, **k: start([c[0], "-c", serve], **k))
    _, out, _ = check({"c/a.py": GOOD + "\n1 / 0", "c/b.py": BAD}, "c", "--jobs", "1")
    assert "a.py: no bug found" in out and "b.py: overwrites" in out


def test_an_op_that_never_ends_is_not_checked(check):
    status, out, _ = check({"e.py": ENDLESS}, "e.py", "--timeout", "1")
    assert status == 1 and "Not checked: it took over 1 s" in out


def test_earlier_marks_and_edited_feedback_are_kept(check):
    flags = "--csv", "c/marks.csv", "--reports", "c/feedback", "--gradescope", "r.json"
    check({"c/ann.py": GOOD, "c/bo.py": BAD}, "c", *flags)
    assert "Kept" not in check({}, "c", *flags)[1]  # nothing changed
    _, out, _ = check({"c/feedback/bo.py.txt": "See me."}, "c/bo.py", *flags)
    assert all(name in out for name in ("marks.old1.csv", "feedback.old1", "r.old1.json"))
    assert [*marks("c/marks.old1.csv")] == ["ann.py", "bo.py"]
    assert Path("c/feedback.old1/bo.py.txt").read_text() == "See me."
    assert sorted(os.listdir("c/feedback")) == ["ann.py.txt", "bo.py.txt"]
    assert "1 of 2 passed" in check({}, "c", *flags)[1]
    assert [*marks("c/marks.old2.csv")] == ["bo.py"] and len(marks("c/marks.csv")) == 2


@contextmanager
def stuck_on_the_second_student(folder, *flags):
    """The running command, and the process id of the worker that is stuck."""
    tells = "open('pid', 'w').write(str(__import__('os').getpid()))\n"
    write(folder, {"c/a.py": GOOD, "c/b.py": tells + ENDLESS})
    command = [sys.executable, "-m", "tinygrad_edu", "check", "c", "--jobs", "1", *flags]
    env = os.environ | {"TMPDIR": str(folder), "PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, cwd=folder, env=env) as process:
        while not (pid := "".join(map(Path.read_text, map(Path, glob(f"{folder}/*/*/pid"))))):
            assert process.poll() is None
            time.sleep(0.05)
        yield process, int(pid)


def ends(pid):
    for _ in range(300):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
        if state.strip()[:1] in (b"", b"Z"):
            return True
        time.sleep(0.1)


needs_signals = pytest.mark.skipif(os.name != "posix" or not shutil.which("ps"), reason="needs ps")


@needs_signals
def test_a_run_that_is_stopped_ends_its_processes_and_keeps_the_marks_so_far(tmp_path):
    write(tmp_path, {"marks.csv": "older", "r.json": "older"})
    flags = "--csv", "marks.csv", "--gradescope", "r.json", "--timeout", "600"
    with stuck_on_the_second_student(tmp_path, *flags) as (process, worker):
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM and ends(worker)
    rows = marks(tmp_path / "marks.partial.csv")
    assert rows["a.py"]["result"] == "passed" and "stopped" in rows["b.py"]["bugs"]
    assert points(tmp_path / "r.partial.json")[0] == float(rows["a.py"]["points"]) > 0
    assert (tmp_path / "marks.csv").read_text() == (tmp_path / "r.json").read_text() == "older"


@needs_signals
def test_a_worker_keeps_to_its_time_after_the_command_is_killed(tmp_path):
    with stuck_on_the_second_student(tmp_path, "--timeout", "4") as (process, worker):
        process.kill()
    assert ends(worker)


@pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="Gradescope is Linux")
def test_the_manuals_gradescope_set_up_marks_a_submission(tmp_path):
    """What installs the package is stood in for, since it needs the network."""
    page = (ROOT / "docs/teaching.md").read_text("utf-8").replace("/autograder", str(tmp_path))
    setup, run = re.findall(r"```sh\n(#!.*?)```", page, re.DOTALL)
    stand_ins = {
        "apt-get": "",
        "pip": "",
        "tinygrad-edu": f'exec "{sys.executable}" -m tinygrad_edu "$@"',
        "python3": f'mkdir "$3" && cp -r "{tmp_path}/bin" "$3"',  # as in python3 -m venv FOLDER
    }
    write(tmp_path, {f"bin/{name}": f"#!/bin/sh\n{text}" for name, text in stand_ins.items()})
    write(tmp_path, {"submission/a.ipynb": notebook(BAD), "submission/old/a.ipynb": notebook(BAD)})
    step = 'Step("{0}", 2, lambda work: check_engine(work.Value).rows[{1}].status == "ok")'
    steps = f"[{step.format('backward', 0)}, {step.format('exp', 7)}]"
    write(tmp_path, {"source/steps.py": f"from tinygrad_edu import *\nSTEPS = {steps}"})
    for name in stand_ins:
        (tmp_path / "bin" / name).chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    for script in setup, run:
        subprocess.run(["bash", "-c", script], env=env, check=True, cwd=ROOT)
    score, tests = points(tmp_path / "results/results.json")
    assert score == 2 and sum(most for *_, most in tests) == 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nothing.py"], "no file or folder"),
        (["e.txt"], "no .py file"),
        (["e.zip"], "damaged"),
        (["e.py", "--require", "tahn"], "'tahn'"),
        (["e.py", "--require", "tanh=two"], "points from 0 up"),
        (["e.py", "--csv", "e.txt"], "ends in .csv"),
        (["e.py", "--reports", "."], "folder of its own"),
    ],
)
def test_a_mistake_in_the_command_is_refused_before_anything_runs(check, arguments, words):
    status, _, err = check({"e.py": GOOD, "e.txt": GOOD, "e.zip": GOOD}, *arguments)
    assert status == 2 and words in err
