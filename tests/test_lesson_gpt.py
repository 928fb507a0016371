"""The GPT lesson beats counting pairs, writes words that follow the rule, and reads a file."""

import re
import runpy
import sys
import warnings
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

LESSON = Path(__file__).parents[1] / "examples" / "14_gpt.py"


@pytest.fixture
def run(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "numba", None)

    def run(*arguments, lesson=LESSON):
        monkeypatch.setattr(sys, "argv", [str(LESSON), *arguments])
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Glyph|fit runs eagerly")
            return SimpleNamespace(**runpy.run_path(str(lesson), run_name="__main__"))

    yield run
    plt.close("all")


def test_it_beats_pair_counts_by_looking_back_at_the_first_half(run, capsys):
    lesson = run("-f", "kernel.json")  # as in a notebook
    pairs = Counter(pair for row in zip(*lesson.train) for pair in zip(*row))
    firsts = Counter(token for row in lesson.train[0] for token in row)
    counted = [
        [-np.log(pairs[a, b] / firsts[a]) for a, b in zip(*row)] for row in zip(*lesson.test)
    ]
    assert lesson.pair_loss == pytest.approx(np.mean([*map(np.mean, counted)]), abs=0.01)

    # By the rule, a word with n syllables in each half has the probability 1/2 × 1/45ⁿ.
    best = np.mean([np.log(2 * 45 ** (len(row) // 4)) / len(row) for row in lesson.test[0]])
    assert best - 0.02 < lesson.history.val_loss[-1] < best + 0.1 < lesson.pair_loss - 0.3
    rule = r"(([bdklmnrst][aeiou]){2,3})-\1"
    assert sum(bool(re.fullmatch(rule, word)) for word in lesson.samples) >= 17

    shares = lesson.attention[lesson.head]
    np.testing.assert_allclose(np.nansum(shares, axis=1), 1)
    half = len(shares) // 2
    assert np.diagonal(shares[half:-1, 1:]).mean() > 0.5  # at the letter that comes next
    assert plt.imread("lesson_pictures/14_attention.png").std() > 0
    assert capsys.readouterr().out.isascii()


def test_equal_shares_cannot_copy_the_first_half(run):
    source, equal = LESSON.read_text("utf-8"), "[Value(1 / len(keys)) for key in keys]"
    assert f"`{equal}`" in source
    Path("equal.py").write_text(re.sub("shares = .*", f"shares = {equal}", source), "utf-8")
    lesson = run(lesson="equal.py")
    assert lesson.history.val_loss[-1] > 1.2  # learned shares reach under 0.95
    assert sum(len({*word.split("-")}) == 1 for word in lesson.samples) < 10


def test_a_file_in_another_encoding_is_told_how_to_be_saved(run):
    Path("words.txt").write_bytes("Zoë\n".encode("cp1252") * 20)
    with pytest.raises(SystemExit, match="Save it as UTF-8"):
        run("words.txt")


def test_it_learns_the_words_of_a_file(run):
    lines = ["Zoë", "Al", "x" * 16] * 300
    Path("words.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    lesson = run("words.csv")
    assert lesson.letters[1:] == sorted("ZoëAl")
    assert sum(word in ("Zoë", "Al") for word in lesson.samples) >= 17
