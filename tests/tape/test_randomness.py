import random

import numpy as np
import pytest

from tinygrad_edu import MLP, Module, RecordError, Value, fit, record

GLOBAL = np.random.default_rng(0)


def keep(rng):
    """A draw that almost never shows in the graph."""
    return float(rng.random() > 1e-9)


class Dropout(Module):
    def __init__(self, rng):
        self.options = {"rng": rng}

    def __call__(self, x):
        return x[0] * keep(self.options["rng"])


class NamesAGlobal(Module):
    def __call__(self, x):
        return [xi * keep(GLOBAL) for xi in x]


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_draw_from_a_private_generator_is_never_replayed(make):
    rng = make(0)
    for fn in Dropout(rng), NamesAGlobal(), lambda row: row[0] * keep(rng):
        with pytest.raises(RecordError, match="draws random numbers"):
            record(fn, [], 1)


def test_fit_runs_dropout_eagerly():
    net = MLP(1, [2, 1], activation=lambda z: z.tanh() * keep(GLOBAL), seed=0)
    with pytest.warns(UserWarning, match="draws random numbers"):
        assert fit(net, [1, 2], [0, 1], epochs=2).backend == "eager"


def test_a_generator_that_is_only_held_does_not_matter():
    rng, w = random.Random(0), Value(2)
    assert record(lambda row: row[0] * w if rng else 0, [w], 1)([3]).tolist() == [6]
