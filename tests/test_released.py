"""The files in released/ were written by the release 4a2d7e4, as were the numbers here."""

import pickle
from pathlib import Path

import pytest

import tinygrad_edu as tg

FOLDER = Path(__file__).with_name("released")


def test_a_released_model_file_predicts_the_same_and_is_written_the_same(tmp_path):
    model, encoding = tg.load(FOLDER / "model.json"), tg.load_encoding(FOLDER / "model.json")
    assert model.predict([[1, 2]]) == pytest.approx([0.7949058149372461], rel=1e-14)
    assert encoding.decode(model.predict(encoding.inputs([[4, 10]]))) == ["yes"]
    again = tg.save(model, tmp_path / "m.json", encoding=encoding)
    assert again.read_text() == (FOLDER / "model.json").read_text()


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
