"""The backends as pytest parameters, and a scalar-engine reference that uses no tape code."""

from importlib.util import find_spec

import numpy as np
import pytest

from tinygrad_edu import Value, grad, mean

needs_numba = pytest.mark.skipif(not find_spec("numba"), reason="needs the fast extra")
REPLAYS = ["numpy", pytest.param("native", marks=needs_numba)]
replays = pytest.mark.parametrize("backend", REPLAYS)
all_backends = pytest.mark.parametrize("backend", ["eager", *REPLAYS])


def by_engine(fn, params, rows):
    """The outputs, and the gradient of their mean."""
    outputs = [fn([Value(x) for x in row]) for row in rows]
    return np.array([out.data for out in outputs]), grad(mean(outputs), params)


def weights_of(model):
    return np.array([p.data for p in model.parameters()])


def assert_close(actual, expected, rtol=1e-9):
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=1e-3 * rtol * scale + 1e-15)


class Counted:
    """A function that counts its calls, to show that a replay did not fall back on it.

    The count lies under a name of Python's own kind, where the tape does not look for state.
    """

    def __init__(self, fn):
        self.fn, self.__calls__ = fn, 0

    def __call__(self, *args):
        self.__calls__ += 1
        return self.fn(*args)

    calls = property(lambda self: self.__calls__, lambda self, n: setattr(self, "__calls__", n))
