"""Small seeded data sets that no straight line fits."""

from collections.abc import Callable

import numpy as np

from ..support.arrays import Array
from ..support.errors import size

# A shape places the points, from their class (0 or 1) and how far along it they lie (0 to 1).


def _xor(label: Array, t: Array) -> list[Array]:
    side = np.where(t < 0.5, -1.0, 1.0)
    return [side, side * (1 - 2 * label)]


def _moons(label: Array, t: Array) -> list[Array]:
    flip = 1.4 * (1 - 2 * label)
    return [flip * (np.cos(np.pi * t) - 0.5), flip * (np.sin(np.pi * t) - 0.25)]


def _circles(label: Array, t: Array) -> list[Array]:
    return _polar(1.6 - label, 2 * np.pi * t)


def _spirals(label: Array, t: Array) -> list[Array]:
    turn = np.sqrt(0.02 + 0.98 * t)  # the root spreads the points evenly along the arm
    return _polar(2 * turn, np.pi * (3 * turn + label))


def _polar(radius: Array, angle: Array) -> list[Array]:
    return [radius * np.cos(angle), radius * np.sin(angle)]


# Each shape with the standard deviation of its noise.
_SHAPES: dict[str, tuple[Callable[[Array, Array], list[Array]], float]] = {
    "xor": (_xor, 0.35),
    "moons": (_moons, 0.18),
    "circles": (_circles, 0.16),
    "spirals": (_spirals, 0.06),
}


def toy_data(name: str, n: int = 200, seed: int | None = 0) -> tuple[Array, Array]:
    """`n` rows (X, y) of "xor", "moons", "circles" or "spirals", or of "sine".

    The first four have two inputs and equally many labels 0 and 1. "sine" has one input in
    [−3, 3] and the target sin(2x) plus noise.
    """
    n, rng = size(n, "n"), np.random.default_rng(seed)
    order = rng.permutation(n)
    t = (order + rng.random(n)) / n  # one point in each n-th of [0, 1], so that no gap is left
    if name == "sine":
        x = 6 * t - 3
        return x[:, None], np.sin(2 * x) + rng.normal(0, 0.1, n)
    if name not in _SHAPES:
        raise ValueError(f"unknown toy data {name!r}: use one of {', '.join(_SHAPES)}, sine")
    (shape, noise), labels = _SHAPES[name], (order % 2).astype(float)
    return np.column_stack(shape(labels, t)) + rng.normal(0, noise, (n, 2)), labels
