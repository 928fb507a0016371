"""How the outputs of a function of arrays move with its inputs, from finite differences."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...support.arrays import Array
from ...support.progress import counted

Arrays = Mapping[str, Array]


class Function(NamedTuple):
    inputs: Arrays
    forward: Callable[[Arrays], Any]
    backward: Callable[[Arrays, Array], Mapping[str, Any]]  # from dout, a gradient for each name


class Slopes(NamedTuple):
    true: Array
    slack: Array  # how far off each may be: infinite at a kink, where any will do


class Mover:
    """Moves one of the inputs."""

    def __init__(self, f: Function, name: str) -> None:
        self.f, self.name, self.x = f, name, f.inputs[name]
        out = np.asarray(f.forward(f.inputs))
        self.out = out.astype(float).ravel()
        # Code that rounds to float32 anywhere on the way does not notice a tiny step.
        tiny = 1e-11 * (1 + abs(self.x)) * np.random.default_rng(0).normal(size=self.x.shape)
        coarse = out.dtype != np.float64 or np.array_equal(self._at(tiny), self.out)
        self.step, self.rounding, self.share = (2e-3, 4e-7, 1e-2) if coarse else (1e-6, 4e-15, 1e-4)
        self.coarse, self.usual = coarse, 0.0
        probe = np.sign(tiny)
        self.usual = abs(self.along(probe).true).max() / np.linalg.norm(probe)  # a slope's size

    def along(self, direction: Array) -> Slopes:
        """Each output's slope, as the input moves this way."""
        h = self.step * (1 + np.average(abs(self.x), weights=direction**2))
        h /= 1 if self.coarse else np.linalg.norm(direction)  # many small steps make a large one
        right = (self._at(h * direction) - self.out) / h
        left = (self.out - self._at(-h * direction)) / h
        true, bend = np.nan_to_num((left + right) / 2, posinf=0, neginf=0), abs(right - left)
        noise, largest = self.rounding * abs(self.out).max() / h, max(abs(true).max(), self.usual)
        slack = bend + noise + self.share * (abs(true) + largest / 100)
        return Slopes(true, np.where(bend <= 3 * noise + 0.03 * largest, slack, np.inf))

    def jacobian(self, entries: Iterable[int] | None = None) -> Slopes:
        """A row for each output, and a column for each entry of the input."""
        chosen = range(self.x.size) if entries is None else list(entries)
        columns = [self.along(one_hot(self.x.shape, j)) for j in counted(chosen, "entry")]
        return Slopes(*(np.column_stack(part) for part in zip(*columns)))

    def _at(self, step: Array) -> Array:
        try:
            moved = self.f.forward({**self.f.inputs, self.name: np.asarray(self.x + step)})
            return np.asarray(moved, float).reshape(self.out.shape)
        except Exception:  # it is not defined there, so there is no slope to hold it to
            return np.full(self.out.shape, np.nan)


def one_hot(shape: tuple[int, ...], places: Any, values: Any = 1.0) -> Array:
    array = np.zeros(shape)
    array.flat[places] = values
    return array
