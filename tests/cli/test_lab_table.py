import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tinygrad_edu import load_encoding, load_table
from tinygrad_edu.cli import main
from tinygrad_edu.cli.recipes import recipe_for

COMMAND = [sys.executable, "-m", "tinygrad_edu"]


@pytest.fixture(autouse=True)
def beside_a_table(tmp_path, monkeypatch):
    """Smoking decides most of the charges."""
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), ["age,bmi,smoker,region,charges"]
    for _ in range(600):
        age, bmi, smoker = rng.integers(18, 65), rng.normal(30, 6), rng.random() < 0.2
        charges = 260 * age + smoker * (20_000 + 900 * (bmi - 30)) + rng.normal(3000, 2500)
        region = rng.choice(["north", "south", "east", ""])
        rows.append(f"{age},{bmi:.1f},{'yes' if smoker else 'no'},{region},{charges:.2f}")
    Path("t.csv").write_text("\n".join(rows))


@pytest.fixture
def run(capsys):
    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    return run


def test_without_the_flag_text_is_skipped_and_the_flag_is_named(run):
    output = run("lab t.csv --target charges --epochs 1")
    assert "Inputs: age, bmi\n" in output and "To use smoker, region, add --categories" in output


def test_with_categories_it_is_level_with_scikit_learn(run):
    networks = pytest.importorskip("sklearn.neural_network")
    output = run("lab t.csv --target charges --categories")
    ours = float(re.search(r"test RMS error (\S+)", output)[1])
    train, (X, y), encoding = load_table("t.csv", "charges", categories=True).split()
    peer = networks.MLPRegressor(max_iter=2000, random_state=0).fit(*train)
    assert ours < 1.05 * np.sqrt(np.mean((peer.predict(X) - y) ** 2)) * encoding.target_scale


def write_passengers():
    """Sex decides 85 % of the target, and the other columns are noise."""
    rng, rows = np.random.default_rng(0), ["sex,port,a,b,c,d,e,lived"]
    for female in rng.random(300) < 0.5:
        noise = ",".join(f"{x:.2f}" for x in rng.normal(size=5))
        lived = female ^ (rng.random() < 0.15)
        rows.append(f"{'mf'[int(female)]},{rng.choice(list('SCQ'))},{noise},{lived}")
    Path("p.csv").write_text("\n".join(rows))


def test_where_one_category_decides_a_class_it_is_level_with_logistic_regression(run):
    linear = pytest.importorskip("sklearn.linear_model")
    write_passengers()
    table, behind = load_table("p.csv", "lived", categories=True), []
    for seed in range(3):
        output = run(f"lab p.csv --target lived --categories --seed {seed}")
        assert "weight" not in output
        train, test, _ = table.split(seed=seed)
        ours = float(re.search(r"test accuracy (\S+)", output)[1])
        behind.append(100 * linear.LogisticRegression().fit(*train).score(*test) - ours)
    assert np.mean(behind) < 2


@pytest.mark.parametrize("task", ["--target lived --hidden 32", "--target a --hidden 32"])
def test_overfitting_is_named_with_the_flag_to_try(run, task):
    write_passengers()
    output = run(f"lab p.csv {task} --categories --weight-decay 0")
    assert "overfitting. Try --weight-decay 0.01" in output and "closer fit" not in output
    assert "overfitting" not in run(f"lab p.csv {task} --categories --weight-decay 0.03")


def test_only_a_table_with_categories_gets_more_weight_decay():
    assert recipe_for(load_table("t.csv", "charges", categories=True)).weight_decay == 0.007
    numbers = load_table("t.csv", "charges", categories=True, ignore=["smoker", "region"])
    assert recipe_for(numbers).weight_decay == 0.001


def test_categories_go_with_the_model_to_predict_and_flow(run):
    run("lab t.csv --target charges --categories --ignore bmi --save m.json --epochs 30")
    assert load_encoding("m.json").columns == ("age", "smoker", "region")
    Path("new.csv").write_text("region,smoker,age\n,yes,40\n,no,40\n")
    lines = run("predict m.json new.csv").splitlines()[1:]
    smoker, other = (float(line.split(",")[-1]) for line in lines)
    assert smoker - other == pytest.approx(20_000, rel=0.25)
    output = run("flow --model m.json --input 40,yes, --target 30000")
    assert "age = 40, smoker = yes, region = NA" in output
    assert float(re.search(r"predicts charges = (\d+)", output)[1]) == pytest.approx(smoker, 1e-3)


def test_the_flags_for_reading_reach_the_table(run):
    Path("u.csv").write_bytes("1,5;chêne\n2;pin\n".encode("cp1252") * 3)
    flags = "--no-header --charset cp1252"
    assert "chêne (3)" in run(f"lab u.csv --target 2 {flags} --save m.json")
    assert run(f"predict m.json u.csv {flags}").splitlines()[1] == "1,5;chêne;chêne"


def test_the_files_are_written_though_nobody_reads_the_output():
    reader, writer = os.pipe()
    os.close(reader)
    flags = ["lab", "t.csv", "--target", "charges", "--epochs", "1", "--save", "m.json"]
    done = subprocess.run([*COMMAND, *flags], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert sorted(os.listdir()) == ["lab.html", "m.json", "t.csv"]


def test_too_many_weights_are_refused_before_the_rows_are_scaled(monkeypatch, capsys):
    monkeypatch.delattr("tinygrad_edu.data.table.Table.split")
    assert main(["lab", "t.csv", "--target", "charges", "--categories", "--hidden", "20000"]) == 2
    assert "200,001 weights" in capsys.readouterr().err  # (8 + 1) × 20,000 + 20,001
