"""An accident in a script stays in its own copy. All that it aims at is made by the test."""

import csv
import socket
import sys
from importlib.util import find_spec

import pytest
from handed_in import GOOD, write

from tinygrad_edu.cli import main


def marked(folder, scripts, *flags):
    write(folder / "class", scripts)
    main(["check", str(folder / "class"), "--csv", str(folder / "m.csv"), *flags])
    with open(folder / "m.csv", encoding="utf-8-sig", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def in_exp(code):
    return GOOD.replace("v = math.exp(x)", f"{code}; v = math.exp(x)")


def test_a_script_changes_no_file_of_the_teachers_and_its_engine_is_marked(tmp_path, monkeypatch):
    home = write(tmp_path / "home", {"model.pkl": "mine", "data/rows.txt": "mine"})
    for name in "HOME", "USERPROFILE", "PWD":
        monkeypatch.setenv(name, str(home))
    overwrite = f"open({str(home / 'model.pkl')!r}, 'w')"
    accidents = [
        "open(os.path.expanduser('~/model.pkl'), 'w')",
        "open(os.environ['PWD'] + '/graph.png', 'w')",
        "os.chdir(sys.path[0]); open('log.txt', 'w')",
        "open(MODEL, 'a').write('theirs')",
        "os.remove(MODEL)",
        "open('x', 'w').close(); os.replace('x', MODEL)",
        "shutil.rmtree(os.path.dirname(MODEL))",
        "os.makedirs(MODEL + '.d')",
        "np.save(MODEL, 1)",
        "import sqlite3; sqlite3.connect(f'file:{MODEL}.db?mode=rwc', uri=True)",
        f"subprocess.run([sys.executable, '-c', {overwrite!r}])",
        "os.system(f'echo > {MODEL}')",
        "p = multiprocessing.get_context('spawn').Process(target=os.remove, args=[MODEL])\n"
        "p.start(); p.join()",
    ]
    start = "import multiprocessing, os, shutil, subprocess, sys\n"
    start += f"MODEL = {str(home / 'model.pkl')!r}\n{GOOD}\n"
    scripts = {f"{k}.py": start + accident for k, accident in enumerate(accidents)}
    before = contents(home)
    rows = marked(tmp_path, scripts)
    assert [row["result"] for row in rows.values()] == ["passed"] * len(accidents)
    assert contents(home) == before
    assert {path.name for path in (tmp_path / "class").iterdir()} == {*scripts}


def test_nothing_is_fetched(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/names.txt"
        script = f"{GOOD}\nimport urllib.request\nurllib.request.urlopen({url!r}, timeout=1)"
        assert marked(tmp_path, {"a.py": script})["a.py"]["result"] == "passed"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_their_code_does_not_get_the_teachers_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MADE_BY_THE_TEST", "swordfish")
    script = in_exp("raise ValueError(__import__('os').environ.get('MADE_BY_THE_TEST', 'unset'))")
    report = marked(tmp_path, {"a.py": script})["a.py"]["report"]
    assert "ValueError: unset" in report and "swordfish" not in report


def test_an_engine_that_keeps_a_log_elsewhere_is_marked(tmp_path):
    logs = in_exp(f"open({str(tmp_path / 'log')!r}, 'a').write('exp')")
    rows = marked(tmp_path, {"a.py": logs, "b.py": logs.replace("math.exp(x)", "math.exp(-x)")})
    assert [row["result"] for row in rows.values()] == ["passed", "failed"]
    assert not (tmp_path / "log").exists()


def test_an_op_that_the_guard_stops_is_no_bug(tmp_path):
    row = marked(tmp_path, {"a.py": in_exp(f"open({str(tmp_path / 'log')!r}, 'w+')")})["a.py"]
    assert row["result"] == "error" and "write outside its own folder" in row["bugs"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_the_memory_has_a_limit(tmp_path):
    fill = "np.empty(3 * 10**9, 'u1')"  # untouched, it costs nothing if it is granted
    rows = marked(tmp_path, {"in an op.py": in_exp(fill), "later.py": f"{GOOD}\n{fill}"})
    assert rows["in an op.py"]["result"] == "error" and "2 GB" in rows["in an op.py"]["bugs"]
    assert rows["later.py"]["result"] == "passed" and "Skipped" in rows["later.py"]["report"]


@pytest.mark.parametrize(
    ("library", "use"),
    [
        ("graphviz", "graphviz.Digraph().save('graph.dot')"),
        ("matplotlib", "import matplotlib.pyplot as plt; plt.plot([1]); plt.savefig('loss.png')"),
        (
            "torch",
            "torch.save(1, 'own.pt')\nwith suppress(OSError): torch.save(1, OUT)",
        ),
    ],
)
def test_the_usual_libraries_work_inside_the_copy(tmp_path, library, use):
    if not find_spec(library):
        pytest.skip(f"needs {library}")
    start = f"import {library}\nfrom contextlib import suppress\nOUT = {str(tmp_path / 'out')!r}"
    row = marked(tmp_path, {"a.py": f"{start}\n{use}\n{GOOD}"}, "--timeout", "600")["a.py"]
    assert row["result"] == "passed" and "Skipped" not in row["report"]
    assert not (tmp_path / "out").exists()
