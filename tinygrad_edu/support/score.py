"""How well a model's outputs match their targets."""

import math
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array


class Score(NamedTuple):
    """Between a good fit and a poor one lies a middle ground, of which no report makes much."""

    outputs: Array
    targets: Array
    right: Any = None  # for classes, whether each row gets its own

    @property
    def error(self) -> float:
        return _root_mean_square(self.outputs - self.targets)

    @property
    def spread(self) -> float:
        """The error of the best constant."""
        return _root_mean_square(self.targets - self.targets.mean(axis=0))

    @property
    def is_good(self) -> bool:
        if self.right is None:
            return self.error <= 0.3 * self.spread + 1e-9
        commonest = np.unique(self.targets, axis=0, return_counts=True)[1].max() / len(self.right)
        return not self.is_poor and bool(self.right.mean() >= (1 + commonest) / 2)

    @property
    def is_poor(self) -> bool:
        return bool(
            self.error > 0.5 * self.spread if self.right is None else self.right.mean() < 0.9
        )


def _root_mean_square(xs: Array) -> float:
    return math.hypot(*xs.flat) / math.sqrt(xs.size)  # a diverging run's squares overflow
