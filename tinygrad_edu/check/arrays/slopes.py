"""How the outputs of a function of arrays move with its inputs, from finite differences."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ...foreign.errors import TheirError
from ...support.arrays import Array
from ...support.progress import counted

Arrays = Mapping[str, Array]
# The step, the rounding of an output, and the share of a slope by which it may be off.
_FINE, _COARSE = (1e-6, 4e-15, 1e-4), (2e-3, 4e-7, 1e-2)


class Function(NamedTuple):
    inputs: Arrays
    forward: Callable[[Arrays], Any]
    backward: Callable[[Arrays, Array], Mapping[str, Any]]  # from dout, a gradient for each name


class Slopes(NamedTuple):
    true: Array
    slack: Array  # how far off each may be: infinite at a kink, where any will do


class Sides(NamedTuple):
    """Each output's slope on either side. It is NaN where the function is not defined."""

    left: Array
    right: Array
    noise: float  # how far rounding may have moved one

    @property
    def mean(self) -> Array:
        return np.nan_to_num((self.left + self.right) / 2, posinf=0, neginf=0)

    @property
    def doubt(self) -> Array:
        return np.nan_to_num(abs(self.right - self.left) + self.noise, nan=np.inf, posinf=np.inf)


class Mover:
    """Moves one of the inputs."""

    def __init__(self, f: Function, name: str) -> None:
        self.f, self.name, self.x = f, name, f.inputs[name]
        out = np.asarray(f.forward(f.inputs))
        self.out = out.astype(float).ravel()
        # Code that rounds to float32 anywhere on the way does not notice a tiny step.
        tiny = 1e-11 * (1 + abs(self.x)) * np.random.default_rng(0).normal(size=self.x.shape)
        self.is_coarse = out.dtype != np.float64 or np.array_equal(self._at(tiny), self.out)
        self.step, self.rounding, self.share = _COARSE if self.is_coarse else _FINE
        self.usual, probe = 0.0, np.sign(tiny)
        self.usual = abs(self.sides(probe).mean).max() / np.linalg.norm(probe)  # a slope's size

    def along(self, direction: Array) -> Slopes:
        """Each output's slope, as the input moves this way."""
        sides = self.sides(direction)
        return Slopes(sides.mean, self.slack(sides))

    def sides(self, direction: Array) -> Sides:
        """Near 0 a function such as log curves sharply, and needs a step of its input's size."""
        size = float(np.average(abs(self.x), weights=direction**2))
        sides = self._sides(direction, 1 + size)
        if 0 < size < 0.1 and sides.doubt.max() > 2 * sides.noise + self.share * self._top(sides):
            closer = self._sides(direction, size)
            return closer if closer.doubt.max() < sides.doubt.max() / 10 else sides
        return sides

    def slack(self, sides: Sides) -> Array:
        largest = self._top(sides)
        slack = sides.doubt + self.share * (abs(sides.mean) + largest / 100)
        return np.where(sides.doubt <= 4 * sides.noise + 0.03 * largest, slack, np.inf)

    def jacobian(self) -> Slopes:
        """A row for each output, and a column for each entry of the input."""
        entries = counted(range(self.x.size), "entry")
        columns = [self.along(one_hot(self.x.shape, j)) for j in entries]
        return Slopes(*(np.column_stack(part) for part in zip(*columns)))

    def _top(self, sides: Sides) -> float:
        return float(max(abs(sides.mean).max(), self.usual))

    def _sides(self, direction: Array, scale: float) -> Sides:
        h = self.step * scale
        h /= 1 if self.is_coarse else float(np.linalg.norm(direction))  # small steps add up
        left = (self.out - self._at(-h * direction)) / h
        right = (self._at(h * direction) - self.out) / h
        return Sides(left, right, self.rounding * abs(self.out).max() / h)

    def _at(self, step: Array) -> Array:
        with suppress(TheirError):  # it is not defined there, so there is no slope to hold it to
            moved = self.f.forward({**self.f.inputs, self.name: np.asarray(self.x + step)})
            if np.size(moved) == self.out.size:
                return np.asarray(moved, float).reshape(self.out.shape)
        return np.full(self.out.shape, np.nan)


def one_hot(shape: tuple[int, ...], places: Any, values: Any = 1.0) -> Array:
    array = np.zeros(shape)
    array.flat[places] = values
    return array
