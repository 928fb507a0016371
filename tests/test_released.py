"""The files in released/ were written by releases, as were the numbers that they must give.

Those named `model` are from 4a2d7e4, and make.py wrote those that are named for their commit.
"""

import pickle
import runpy
from pathlib import Path

import pytest

import tinygrad_edu as tg

FOLDER = Path(__file__).with_name("released")


def test_a_released_model_file_predicts_the_same():
    model, encoding = tg.load(FOLDER / "model.json"), tg.load_encoding(FOLDER / "model.json")
    assert model.predict([[1, 2]]) == pytest.approx([0.7949058149372461], rel=1e-14)
    assert encoding.decode(model.predict(encoding.inputs([[4, 10]]))) == ["yes"]


@pytest.mark.parametrize("release", ["4a2d7e4", "1c3a69f", "ccefc5d"])
def test_all_that_a_release_stored_opens_and_does_what_it_did(release, tmp_path):
    make = runpy.run_path(str(FOLDER / "make.py"))
    stored, expected = pickle.loads((FOLDER / f"{release}.pickle").read_bytes())
    kept = pickle.loads(stored)
    assert all(getattr(tg, name) is function for name, function in kept["functions"].items())
    assert (kept["x"].label, kept["x"].note) == ("x", "an attribute of the user's")
    assert kept["root"]._op == "-" and kept["table"].classes == ["a", "b"]
    assert make["numbers_of"](kept) == pytest.approx(expected["numbers"], rel=1e-9)

    file = FOLDER / f"{release}.json"
    again = tg.save(tg.load(file), tmp_path / "again.json", encoding=tg.load_encoding(file))
    for path in (file, again):
        assert tg.load(path).predict(make["ROWS"]) == pytest.approx(expected["outputs"], rel=1e-14)
        assert tg.load_encoding(path) == kept["split"].encoding


def test_a_released_pickle_opens_whole_and_trains_on():
    kept = pickle.loads((FOLDER / "model.pickle").read_bytes())
    net = kept["net"]
    assert net.predict([[1, 2]]) == pytest.approx([0.7949058149372461], rel=1e-14)
    assert kept["custom"].predict([[1, 2]]) == pytest.approx([0.03855043661115211], rel=1e-14)
    assert (kept["W"] == net.layers[0].W).all() and len(kept["history"].loss) == 5
    assert kept["functions"] == [tg.dot, tg.grad, tg.trace, tg.NumericError]
    assert kept["encoding"].inputs([[4, 10]]).tolist() == [[1, 2]]
    assert tg.grad(kept["loss"], net.layers[1].neurons[0].b) == pytest.approx(0.7949058149372461)
    tg.fit(net, *tg.toy_data("moons", 20), "logistic", optimizer=kept["optimizer"], epochs=5)
    assert net.predict([[1, 2]]) == pytest.approx([0.7836675931482544], rel=1e-9)
