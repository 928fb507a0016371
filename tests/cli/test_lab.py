import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tinygrad_edu import load, load_encoding, toy_data
from tinygrad_edu.cli import main


@pytest.fixture(autouse=True)
def beside_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = toy_data("moons", 120)
    rows = [f"{'ab'[int(k)]},{900 * u + 5000:.0f},{v / 100:.5f},x\n" for (u, v), k in zip(X, y)]
    Path("t.csv").write_text("".join(["kind,big,small,note\n", *sorted(rows), "a,NA,1,x\n"]))


@pytest.fixture
def lab(capsys):
    def lab(flags=""):
        assert main(["lab", *flags.split()]) == 0
        return capsys.readouterr().out

    return lab


def held_out(output):
    return float(re.search(r"test (?:accuracy|RMS error) (\S+)", output)[1])


def test_with_no_flags_it_writes_one_small_page_of_two_moons(lab):
    assert held_out(lab()) >= 95
    assert sorted(os.listdir()) == ["lab.html", "t.csv"]
    assert "Two moons" in Path("lab.html").read_text("utf-8") and os.path.getsize("lab.html") < 3e5


@pytest.mark.parametrize("name", ["xor", "moons", "circles", "spirals", "sine"])
def test_each_toy_set_trains_well_from_any_seed(name, lab):
    for seed in (1, 2, 3):
        output = lab(f"{name} --seed {seed} --save m.json")
        X, y = toy_data(name, 1000, seed=99)
        answers = np.array(load_encoding("m.json").decode(load("m.json").predict(X)), dtype=float)
        assert np.std(answers - y) < 0.2 if name == "sine" else np.mean((answers > 0) == y) > 0.95
        assert "problem" not in output


def test_a_table_is_reported_scaled_and_learned(lab):
    output = lab("t.csv --target KIND --save m.json")
    assert (
        "Kept 120 of 121 rows; dropped 1 for gaps in big (1)" in output
        and "not numeric: note" in output
    )
    assert "a (60), b (60)" in output and held_out(output) >= 85
    assert load_encoding("m.json").mean == pytest.approx([5000, 0], abs=200)
    assert "RMS error" in lab("t.csv --target big --features small --epochs 2")


def test_each_training_flag_changes_the_run_and_nothing_else_does(lab):
    def model(flags):
        lab(f"--epochs 3 --save m.json {flags}")
        return Path("m.json").read_text()

    changes = [
        "", "--hidden 3,2", "--hidden 0", "--activation relu", "--loss hinge", "--loss logistic",
        "--loss cross_entropy", "--optimizer sgd", "--lr 0.5", "--epochs 4", "--batch-size 7",
        "--weight-decay 0.1", "--seed 1",
    ]  # fmt: skip
    assert len(set(map(model, changes))) == len(changes)
    assert model("--batch-size 7") == model("--batch-size 7")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("xor --activation linear", "no non-linearity"),
        ("--activation step --epochs 5", "vanishes"),
        ("--lr 0.5 --epochs 3", "overshot"),
        ("--weight-decay 1", "Lower --weight-decay"),
        ("xor --hidden 0", "try more --hidden"),
        ("sine --optimizer sgd --lr 100 --epochs 9", "lower --lr"),
    ],
)
def test_a_run_that_trains_badly_says_why(flags, words, lab):
    output = lab(flags)
    assert words in output and '"' not in output  # as in init="he", which is no flag


def test_collapse_is_a_fixed_net_without_biases(lab):
    lab("collapse --save m.json --out pages/c.html")
    assert len(load("m.json").parameters()) == 6 and Path("pages/c.html").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("mons", "none of moons"),
        ("--hidden 8,x", "--hidden"),
        ("--hidden 9999,9999", "limit"),
        ("--lr -1", "--lr"),
        ("--lr nan", "--lr"),
        ("--epochs 0", "--epochs"),
        ("--activation gelu", "--activation"),
        ("--out t.csv", "ends in .html"),
        ("--save t.csv", "ends in .json"),
        ("--target kind", "--target does not apply"),
        ("collapse --epochs 3", "--epochs does not apply"),
        ("sine --loss hinge", "for classes"),
        ("t.csv", "--target"),
        ("t.csv --target sort", "kind, big, small, note"),
        ("t.csv --target kind --features note", "line 2"),
        ("t.csv --target kind --out ./t.csv", "overwrite an input"),
        ("t.csv --target kind --save t.csv", "overwrite an input"),
        ("--save lab.html", "overwrite the file of --out"),
        ("--epochs 99999999 --out .", "name of a file"),
        ("--epochs 99999999 --save t.csv/m.json", "no writable folder"),
    ],
)
def test_a_bad_flag_gets_one_line_and_writes_nothing(flags, words, capsys):
    before = Path("t.csv").read_bytes()
    try:
        status = main(["lab", *flags.split()])
    except SystemExit as exit:
        status = exit.code
    error = capsys.readouterr().err
    assert status == 2 and words in error and error.count("\n") == 1
    assert os.listdir() == ["t.csv"] and Path("t.csv").read_bytes() == before


@pytest.mark.parametrize(
    "flags",
    [
        "--lr 2",
        "xor --lr 3 --activation relu",
        "sine --lr 100 --epochs 3",
        "t.csv --target big --lr 1e200",
    ],
)
def test_a_run_that_diverges_gets_a_page_and_advice_but_is_not_saved(flags, capsys, open_page):
    assert main(["lab", *flags.split(), "--optimizer", "sgd", "--save", "m.json"]) == 1
    output = capsys.readouterr().out
    assert "Training diverged" in output and "lower --lr" in output
    assert "Did not write m.json" in output and not Path("m.json").exists()
    epochs = int(re.search(r"After (\d+)", output)[1])
    page = open_page(Path("lab.html").resolve())
    assert page.text_content("#epoch") == f"Epoch {epochs}"
    assert ("rises" in page.text_content("#falls h2")) == (epochs > 0)
    assert (epochs == 0) == ("1e200" in flags)


def test_a_warning_about_the_table_is_one_line(capsys):
    Path("t.csv").write_text(Path("t.csv").read_text() + "#REF!,5000,0,x\n")
    assert main(["lab", "t.csv", "--target", "kind", "--epochs", "1"]) == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("tinygrad-edu lab: warning: t.csv, line 123: '#REF!'")


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tinygrad_edu", "flow"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""
