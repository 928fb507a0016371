"""Every command and link of "Teach with it", on a class of one good and one careless student."""

import csv
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import networks
import pytest
import tensors

from tinygrad_edu.cli import main

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/teaching.md").read_text("utf-8")
WEEKS = PAGE.split("\n## Week ")[1:]
NETWORK = networks.source("h[0] if len(h) == 1 else h", "h")
LOOP = NETWORK + networks.TRAIN
LAYERS = f"""{(ROOT / "examples/exercise/your_layers.py").read_text("utf-8")}
def linear_backward(d, cache): return d @ cache[1], d.T @ cache[0]
def embedding_backward(d, cache): return np.eye(len(cache[1]))[cache[0]].T @ d
def softmax_backward(d, p): return p * (d - (d * p).sum(1, keepdims=True))
def norm_backward(d, c): return (d - c[0] * (d * c[0]).mean(1, keepdims=True)) / c[1]
def attention_backward(d, cache):
    q, k, v, p = cache
    scores = softmax_backward(d @ v.T, p) / k.shape[1] ** 0.5
    return scores @ k, scores.T @ q, p.T @ d
"""
# For a week: the solution, a phrase of it, what the careless student has there, and the slip.
HANDED_IN = {
    1: (NETWORK[: NETWORK.index("import random")], ".grad +=", ".grad =", "overwrites"),
    2: (NETWORK, "h = layer(h)", "h = layer(x)", "unused"),
    4: (LOOP, "net.zero_grad()\n        loss.back", "loss.back", "stale"),
    5: (tensors.SOURCE, "g.sum(axis=0)", "g.mean(axis=0)", "factor"),
    6: (LAYERS, "d.T @ cache[0]", "cache[0].T @ d", "misplaced"),
}


def commands(text):
    return [
        line for block in re.findall("```sh\n(.*?)```", text, re.S) for line in block.splitlines()
    ]


def run(command, capsys):
    program, *arguments = shlex.split(command)
    if program == "tinygrad-edu":
        assert main(arguments) in (0, 1)
        return capsys.readouterr().out
    script = [sys.executable, ROOT / arguments[0], *arguments[1:]]
    return subprocess.check_output(script, encoding="utf-8", env=os.environ | {"PYTHONUTF8": "1"})


@pytest.mark.parametrize("week", HANDED_IN)
def test_a_weeks_commands_pass_the_solution_and_name_the_slip(week, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    solution, phrase, careless, slip = HANDED_IN[week]
    with zipfile.ZipFile(f"week{week}.zip", "w") as download:
        for name, work in {"ann.py": solution, "bo.py": solution.replace(phrase, careless)}.items():
            download.writestr(name, work)
    *_, printed = (run(command, capsys) for command in commands(WEEKS[week - 1]))
    if (marks := Path(f"week{week}.csv")).exists():
        ann, bo = csv.DictReader(marks.read_text("utf-8-sig").splitlines(True))
        assert (ann["result"], bo["result"]) == ("passed", "failed")
        assert slip in bo["bugs"] + bo["network"] + bo["arrays"]
        assert len(list(Path(f"feedback{week}").iterdir())) == 2
    else:
        ann, bo = printed.splitlines()
        assert re.fullmatch(r"ann.py: (\w+ ok(; )?)+", ann) and slip in bo
    assert week != 1 or Path("slides/frames/step-01.pdf").exists()


def test_the_week_on_paper(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("class.txt").write_text("Ann\n")
    make, mark, exam = commands(WEEKS[2])
    run(make, capsys)
    key = next(csv.DictReader(Path("week3/key.csv").read_text("utf-8-sig").splitlines()))
    columns = Path("week3/answers.csv").read_text("utf-8-sig").splitlines()[0]
    answers = ",".join(key[column] for column in next(csv.reader([columns])))
    Path("week3/answers.csv").write_text(f"{columns}\n{answers}\n", "utf-8")
    assert "9/9" in run(mark, capsys)
    run(exam, capsys)
    assert {"question.tex", "working.tex"} <= {path.name for path in Path("exam").iterdir()}


def test_each_week_has_a_lab_link_that_sets_up_what_it_says(
    open_page, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    run(commands(PAGE)[0], capsys)
    links = [re.search(r"`lab.html(#.*?)`", week)[1] for week in WEEKS]
    assert len(links) == 6
    page = open_page(tmp_path / "lab.html")
    for link in links:
        page.evaluate("link => { location.hash = link }", link)
        same = "parts => parts.every((part) => `&${fragmentOf(run.setup)}&`.includes(`${part}&`))"
        page.wait_for_function(same, arg=link[1:].split("&"), polling=50, timeout=20_000)
