import math
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from tinygrad_edu.cli import main


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("encoding", "delta"), [("utf-8", "δ"), ("cp1252", "delta"), ("ascii", "delta")]
)
def test_with_no_flags_it_explains_xor_on_any_console(encoding, delta, tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tinygrad_edu", "flow"],
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
        encoding=encoding,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert all(words in done.stdout for words in (f"{delta} = ", "0.18", "(1.2, 0)"))
    assert "kink" not in done.stdout
    assert sorted(os.listdir(tmp_path / "flow")) == ["neuron.svg", "scalar.svg", "steps.html"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--input -1,0", "x = (−1, 0)"),
        ("--input 1,1 --target 0", "Every gradient is 0 because f = y"),
        ("--hidden 3,3 --activation tanh --seed 4 --target -1e-1", "2-3-3-1"),
        ("--hidden 0 --input 1,2,3 --loss logistic", "3-1 network"),
        ("--outputs 3 --loss cross_entropy --target 2", "2-2-3"),
        ("--outputs 2 --target 1,-1 --loss hinge", "2-2-2"),
    ],
)
def test_flags(flags, words, capsys, tmp_path):
    assert main(["flow", *flags.split(), "--out", "a/b"]) == 0
    assert words in capsys.readouterr().out and (tmp_path / "a/b/neuron.svg").exists()


def test_it_fails_if_the_gradients_disagree(monkeypatch, capsys):
    monkeypatch.setattr("tinygrad_edu.rules.tanh", lambda x: (math.tanh(x), 1.0))
    assert main(["flow", "--activation", "tanh"]) == 1
    assert "'tanh' is wrong" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--hidden 3,x", "--hidden"),
        ("--input 1,nan", "--input"),
        ("--loss mse", "--loss"),
        ("--loss hinge --target 0.4", "-1 and +1"),
        ("--outputs 2 --target 1", "2 target"),
        ("--hidden 1000,1000", "100,000"),
        ("--out taken", "taken"),
    ],
)
def test_a_bad_flag_gets_one_line(flags, words, capsys, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(SystemExit, match="2"):
        sys.exit(main(["flow", *flags.split()]))
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_a_large_network_gets_its_steps_and_other_files_are_left_alone():
    os.makedirs("flow/frames")
    others = [Path("flow/notes.txt"), Path("flow/frames/step-40.pdf")]
    for path in others:
        path.write_text("earlier")
    assert main(["flow", "--hidden", "8,8", "--frames", "svg"]) == 0
    assert len([*Path("flow/frames").glob("*.svg")]) == 4 and Path("flow/steps.html").exists()
    assert [path.read_text() for path in others] == ["earlier"] * 2


def test_a_question_comes_with_its_solution_and_what_is_left_of_them_is_named(capsys):
    assert main(["flow", "--hidden", "5", "--blank"]) == 0
    out = capsys.readouterr().out
    assert "Skipped question.pdf: a question must show every weight" in out and "Left" not in out
    texts = [Path("flow", name).read_text("utf-8") for name in ("question.tex", "working.tex")]
    question, solution = (text.partition("The forward pass")[0] for text in texts)
    assert question == solution and "rounded" not in question
    assert main(["flow", "--hidden", "0", "--latex"]) == 0
    (left,) = (line for line in capsys.readouterr().out.splitlines() if "earlier run" in line)
    assert "question.tex" in left and "working.tex" not in left
    assert Path("flow", "question.tex").read_text("utf-8") == texts[0]


def test_it_runs_from_a_checkout_that_is_not_installed(monkeypatch, capsys):
    monkeypatch.setattr("tinygrad_edu.cli.version", lambda _: metadata.version("not installed"))
    assert main([]) == 0 and "predict" in capsys.readouterr().out
