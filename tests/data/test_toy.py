import numpy as np
import pytest

from tinygrad_edu import toy_data

CLASSES = ["xor", "moons", "circles", "spirals"]


@pytest.mark.parametrize("name", [*CLASSES, "sine"])
def test_the_seed_alone_decides_the_rows(name):
    first, again, other = (np.column_stack(toy_data(name, 31, seed)) for seed in (1, 1, 2))
    assert first.shape == (31, 2 if name == "sine" else 3)
    assert (first == again).all() and (first[:, 0] != other[:, 0]).all()


@pytest.mark.parametrize("name", CLASSES)
def test_classes_are_balanced_shuffled_and_beyond_a_line(name):
    X, y = toy_data(name, 400)
    assert set(y) == {0, 1} and y.sum() == 200 and 25 < y[:100].sum() < 75
    A = np.column_stack([X, np.ones(400)])
    assert np.mean((A @ np.linalg.lstsq(A, y, rcond=None)[0] > 0.5) == y) < 0.92


def test_the_shapes_are_what_their_names_say():
    X, y = toy_data("xor", 400)
    assert np.mean((X[:, 0] * X[:, 1] < 0) == y) > 0.98
    X, y = toy_data("circles", 400)
    assert np.mean((np.hypot(*X.T) < 1.1) == y) > 0.98
    X, y = toy_data("sine", 400)
    assert np.std(y - np.sin(2 * X[:, 0])) == pytest.approx(0.1, abs=0.02)


def test_a_bad_name_or_size_is_refused():
    with pytest.raises(ValueError, match="xor, moons, circles, spirals, sine"):
        toy_data("moon", 10)
    with pytest.raises(ValueError, match="at least 1"):
        toy_data("moons", 0)
