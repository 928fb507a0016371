"""A table with a learned vector for each word, letter or position."""

import random
from typing import Any

from ..autodiff.gradients import value_array
from ..autodiff.ops import Number
from ..engine import Value
from ..support.arrays import Array
from ..support.errors import real, size
from ..tape.lookup import row_at
from . import weights
from .module import Module, Slots
from .readonly import snapshot
from .weights import Seed, Weights


class Embedding(Module):
    """`n` vectors of `dim` weights each, which start as normal draws with the deviation `std`.

    Calling it with a number from 0 to n − 1 gives the Values of that vector themselves.

    >>> emb = Embedding(3, 2)
    >>> emb.W = [[1, 2], [3, 4], [5, 6]]
    >>> [v.data for v in emb(1)]
    [3.0, 4.0]
    """

    def __init__(self, n: int, dim: int, *, std: float = 1.0, seed: Seed = None) -> None:
        if real(std) < 0:
            raise ValueError(f"std must be 0 or more but is {std}")
        rng: Any = weights.stream(seed) or random
        columns = range(1, size(dim, "dim") + 1)
        self._rows = [
            Weights(Value(rng.gauss(0, std), label=f"E({i})[{j}]") for j in columns)
            for i in range(size(n, "n"))
        ]

    def __call__(self, index: Number) -> list[Value]:
        return row_at(self._rows, index)

    def parameters(self) -> list[Value]:
        return [p for row in self._rows for p in row]

    @property
    def W(self) -> Array:
        """A read-only copy, shaped (n, dim). Assign a whole one to change the weights."""
        return snapshot([p.data for p in row] for row in self._rows)

    @W.setter
    def W(self, W: Any) -> None:
        for row, new in zip(self._rows, weights.shaped(W, self.W.shape, "W").tolist()):
            row[:] = new

    @property
    def dW(self) -> Array:
        return snapshot([p.grad for p in row] for row in self._rows)

    def _slots(self) -> Slots:
        others = {key: slot for key, slot in super()._slots().items() if key != "_rows"}
        return {"weight": value_array(self._rows), **others}  # a subclass may hold more

    def __repr__(self) -> str:
        return f"Embedding({len(self._rows)}, {len(self._rows[0])})"
