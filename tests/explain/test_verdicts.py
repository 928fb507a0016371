"""Verdicts on data in large units, and on a loss that holds a derivative."""

import numpy as np
import pytest

from tinygrad_edu import MLP, Module, curvature, diagnose, fit, grad

X = np.linspace(0, 1, 30)


@pytest.mark.parametrize("sizes", [[1], [4, 1]])
def test_large_targets_do_not_make_a_slope_look_level(sizes):
    assert curvature(MLP(1, sizes, activation="tanh", seed=0), X, 3e6 * (1 + X)).kind == "slope"


def test_large_inputs_do_not_make_a_slope_look_level():
    assert curvature(MLP.from_weights([([0], None)]), 1e6 * X, X).kind == "slope"


def test_targets_that_are_all_zero_are_no_classes():
    assert "typical error" in str(diagnose(MLP.from_weights([([0.3], 0)]), X, 0 * X))


def test_a_derivative_without_create_graph_is_named():
    class Slope(Module):
        def __init__(self):
            self.net = MLP(1, [2, 1], activation="tanh", seed=0)

        def __call__(self, row):
            y = self.net(row)
            return y + float(grad(y, row[0]))

    with pytest.warns(UserWarning, match="create_graph=True"):
        fit(Slope(), X[:2], X[:2], epochs=1)
