"""A function of Values run row by row on the scalar engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np

from .. import rules
from ..autodiff.ops import Number, as_list
from ..autodiff.rows import Cell, cells
from ..engine import Value, backpropagate
from ..support.arrays import Array, Indices
from ..support.attributes import replaced
from ..support.errors import naming, real

RowFunction = Callable[[list[Value]], Any]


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


def _up_to_detach(root: Value) -> list[Value]:
    """`topological_order`, without what lies behind a `detach`.

    No gradient goes there, and behind a running mean lie the graphs of all rows so far.
    """
    order, seen, path = [], set(), [(root, iter(root.parents))]
    while path:
        for parent in path[-1][1]:
            if id(parent) not in seen:
                seen.add(id(parent))
                if parent._rule is rules.detach or not parent.parents:
                    order.append(parent)
                else:
                    path.append((parent, iter(parent.parents)))
                    break
        else:
            order.append(path.pop()[0])
    return order


class Gradients(ExitStack):
    """Adds up gradients in the leaves' `.grad`, one graph at a time, so memory stays small.

    They start at 0, and every leaf has its old `.grad` back after the `with` block.
    """

    def __init__(self, params: Iterable[Value]) -> None:
        super().__init__()
        self.spoiled: list[Value] = []  # the first graph that gave a gradient that is not finite
        self._borrowed: set[Value] = set()
        self._borrow(params)

    def add(self, root: Number, weight: float) -> None:
        if not isinstance(root, Value):
            return
        order = _up_to_detach(weight * root)
        leaves = [node for node in order if not node.parents and not isinstance(node, Cell)]
        self._borrow(leaves)
        backpropagate(order)
        if not self.spoiled and not np.isfinite(sum(leaf.grad for leaf in leaves)):
            self.spoiled = order

    def _borrow(self, leaves: Iterable[Value]) -> None:
        if new := set(leaves) - self._borrowed:
            self._borrowed |= new
            self.enter_context(replaced(new, "grad", 0.0))
