"""A function of Values run row by row on the scalar engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..autodiff.ops import Number, as_list
from ..engine import Value, backpropagate, topological_order
from ..support.arrays import Array, Indices
from ..support.errors import naming, real

RowFunction = Callable[[list[Value]], Any]


class Cell(Value):
    """A number from a row of data. It is a Value that also behaves as a float.

    Models and losses are written for either: one calls `x.sin()`, the next asks `y == 1`, which
    for a plain Value is always false. No gradient is lost, since data needs none.
    """

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Value) and not isinstance(other, Cell):
            return False
        return self.data == (other.data if isinstance(other, Cell) else other)

    def __hash__(self) -> int:
        return hash(self.data)

    def __getattr__(self, name: str) -> Any:
        """np.arctan(cell) and the like, which look for a method of that name."""
        ufunc = getattr(np, name, None) if name.isalnum() else None
        if not isinstance(ufunc, np.ufunc):
            raise AttributeError(f"a Value has no attribute {name!r}")
        return lambda *others: ufunc(float(self.data), *map(float, others))

    def __int__(self) -> int:
        return int(self.data)

    def __index__(self) -> int:
        if not self.data.is_integer():
            raise TypeError(f"{self.data} is not a whole number, so it cannot be an index")
        return int(self.data)


def _as_for_a_float(name: str) -> Callable[..., Any]:
    return lambda cell, *others: getattr(float(cell.data), name)(*map(float, others))


def _keeping_cells(name: str) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        out = getattr(Value, name)(*operands)
        if isinstance(out, Value) and all(isinstance(p, Cell) for p in out.parents):
            out.__class__ = Cell
        return out

    return method


for _name in ("float", "bool", "mod", "floordiv"):
    setattr(Cell, f"__{_name}__", _as_for_a_float(f"__{_name}__"))
Cell.__round__ = lambda cell, digits=None: round(cell.data, digits)  # type: ignore[attr-defined]
for _name in ("add", "sub", "mul", "truediv", "pow"):
    setattr(Cell, f"__{_name}__", _keeping_cells(f"__{_name}__"))
    setattr(Cell, f"__r{_name}__", _keeping_cells(f"__r{_name}__"))
for _name in ("neg", "abs"):
    setattr(Cell, f"__{_name}__", _keeping_cells(f"__{_name}__"))


def cells(row: Iterable[float]) -> list[Value]:
    return [Cell(x) for x in row]


def numbers(result: Any) -> list[float]:
    """The data of a function's outputs."""
    return [v.data if isinstance(v, Value) else real(v) for v in as_list(result)]


def call(fn: RowFunction, row: Array, number: int) -> Any:
    """`fn` of one row, which an error may name by its number."""
    with naming(f"row {number}"):
        return fn(cells(row.tolist()))


def evaluate(fn: RowFunction, rows: Array, row_numbers: Indices) -> Array:
    """The outputs of `fn`, shaped (outputs, rows)."""
    return np.array([numbers(call(fn, *pair)) for pair in zip(rows, row_numbers)]).T


class Gradients:
    """Adds up gradients in the leaves' `.grad`, one graph at a time, so memory stays small."""

    def __init__(self, params: Iterable[Value]) -> None:
        self.before = {p: p.grad for p in params}
        self.spoiled: list[Value] = []  # the first graph that gave a gradient that is not finite

    def add(self, root: Number, weight: float) -> None:
        if not isinstance(root, Value):
            return
        order = topological_order(weight * root)
        leaves = [node for node in order if not node.parents and not isinstance(node, Cell)]
        for leaf in leaves:
            if leaf not in self.before:
                self.before[leaf], leaf.grad = leaf.grad, 0.0
        backpropagate(order)
        if not self.spoiled and not np.isfinite(sum(leaf.grad for leaf in leaves)):
            self.spoiled = order


@contextmanager
def gradients(params: Iterable[Value]) -> Iterator[Gradients]:
    """Gradients that start at 0. Every leaf has its old `.grad` back after the block."""
    sums = Gradients(params)
    try:
        for p in sums.before:
            p.grad = 0.0
        yield sums
    finally:
        for leaf, grad in sums.before.items():
            leaf.grad = grad
