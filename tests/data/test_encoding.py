import pickle
from pathlib import Path

import numpy as np
import pytest

from tinygrad_edu import Encoding

FEATURES = ["a", "sex=f", "sex=m", "sex=NA", "ok=FALSE", "ok=TRUE"]
CATEGORIES = {"sex": ("f", "m", "NA"), "ok": ("FALSE", "TRUE")}
MIXED = Encoding(FEATURES, [10, 0, 0, 0, 0, 0], [2, 1, 1, 1, 1, 1], categories=CATEGORIES)
ROWS = [[12, "m", True], [8, None, "FALSE"], [10, " F", np.False_]]
INPUTS = [[1, 0, 1, 0, 0, 1], [-1, 0, 0, 1, 1, 0], [0, 1, 0, 0, 1, 0]]


def test_inputs_takes_the_original_columns():
    assert MIXED.columns == ("a", "sex", "ok") and MIXED in {MIXED}
    for rows in (ROWS, iter(ROWS), np.array(ROWS, dtype=object)):
        assert MIXED.inputs(rows).tolist() == INPUTS
    assert MIXED.inputs([[12, 0, 1, 0, 0, 1]]).tolist() == INPUTS[:1]


def test_a_data_frame_is_read_by_name_if_it_has_every_name_and_else_by_position():
    frame = pytest.importorskip("pandas").DataFrame
    plain = Encoding(["a", "b"], [0, 10], [1, 1])
    assert plain.inputs(frame({"b": [12], "c": ["x"], "a": [1]})).tolist() == [[1, 2]]
    assert plain.inputs(frame({" B": [12], "A": [1]})).tolist() == [[1, 2]]
    assert plain.inputs(frame({"b": [12], "c": [1]})).tolist() == [[12, -9]]
    mixed = frame(ROWS, columns=["a", "sex", "ok"])[["ok", "a", "sex"]]
    assert MIXED.inputs(mixed).tolist() == MIXED.inputs(mixed.convert_dtypes()).tolist() == INPUTS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROWS[0], [1, "x", True]], "'x' in row 1 is no value of 'sex'. Its values are: f, m, NA"),
        ([[1, "f"]], r"3 columns \(a, sex, ok\)"),
        (ROWS[0], r"pass \[x\]"),
        ([["f", 1, True]], "column 'a' must hold plain numbers"),
    ],
)
def test_rows_that_do_not_fit_are_refused(rows, message):
    with pytest.raises((TypeError, ValueError), match=message):
        MIXED.inputs(rows)


@pytest.mark.parametrize("features", [["c=x", "a", "c=y"], ["c=y", "c=x", "a"], ["c", "a", "b"]])
def test_the_features_must_spell_out_each_category(features):
    with pytest.raises(ValueError, match="must have c=x, c=y, together"):
        Encoding(features, [0] * 3, [1] * 3, categories={"c": ["x", "y"]})


def test_pickles_from_before_categories_still_work():
    table, old = pickle.loads(Path(__file__).with_name("table_and_encoding.pickle").read_bytes())
    assert old == table.split().encoding and old.columns == ("height",)
    assert old.inputs([old.mean]).tolist() == [[0]]
