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

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [str(LESSON), *arguments])
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Glyph|fit runs eagerly")
            return SimpleNamespace(**runpy.run_path(str(LESSON), run_name="__main__"))

    yield run
    plt.close("all")


def test_it_beats_pair_counts_by_looking_back_at_a_vowel(run, capsys):
    lesson = run()
    pairs = Counter(pair for row in zip(*lesson.train) for pair in zip(*row))
    firsts = Counter(token for row in lesson.train[0] for token in row)
    counted = [
        [-np.log(pairs[a, b] / firsts[a]) for a, b in zip(*row)] for row in zip(*lesson.test)
    ]
    assert lesson.pair_loss == pytest.approx(np.mean([*map(np.mean, counted)]), abs=0.01)

    # By the rule, a word of n syllables has the probability 1/3 × 1/5 × 1/9ⁿ.
    best = np.mean([np.log(15 * 9 ** (len(row) // 2)) / len(row) for row in lesson.test[0]])
    assert best - 0.02 < lesson.history.val_loss[-1] < best + 0.1 < lesson.pair_loss - 0.3
    rule = r"[bdklmnrst]([aeiou])([bdklmnrst]\1){1,3}"
    assert sum(bool(re.fullmatch(rule, word)) for word in lesson.samples) >= 17

    shares = lesson.attention[lesson.head]
    np.testing.assert_allclose(np.nansum(shares, axis=1), 1)
    assert (np.nansum(shares[3::2, 2::2], axis=1) > 0.8).all()  # later consonants look at vowels
    assert plt.imread("lesson_pictures/14_attention.png").std() > 0
    assert capsys.readouterr().out.isascii()


def test_it_learns_the_words_of_a_file(run):
    lines = ["Zoë", "Al", "x" * 16] * 300
    Path("words.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    lesson = run("words.txt")
    assert lesson.letters[1:] == sorted("ZoëAl")
    assert sum(word in ("Zoë", "Al") for word in lesson.samples) >= 17
