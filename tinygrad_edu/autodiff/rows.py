"""What a model is given for one row of data, and the shape of what it gives back."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..engine import Value
from ..support.errors import RowError
from .ops import as_list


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


class FloatCell(Cell):
    """A target that the user gave as a float, and that `isinstance` still takes for one."""

    __slots__ = ()
    __class__ = float  # type: ignore[assignment]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Cell, (self.data,)


class ArrayRow(list[Value]):
    """A row of an array. It is a list, so `row * 2` would repeat it where the array's doubles."""

    def _refuse(self, other: Any) -> Any:
        if type(other) not in (int, float):
            return NotImplemented
        raise TypeError(
            "the model gets each row of X as a list, which has no arithmetic: row * 2 would repeat "
            "it. Begin the model with row = np.array(row), or to repeat it, write list(row) * 2."
        )

    __mul__ = __rmul__ = __imul__ = __truediv__ = __sub__ = __rsub__ = __pow__ = _refuse

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return ArrayRow(found) if isinstance(index, slice) else found


def row_type(X: Any) -> type[list[Value]]:
    """The kind of list in which a model gets the rows of this X, which is not empty."""
    first = X[0] if isinstance(X, list | tuple) else X
    return ArrayRow if isinstance(first, np.ndarray) else list


def cells(row: Iterable[float]) -> list[Value]:
    return [Cell(x) for x in row]


def flattened(result: Any) -> tuple[list[Any], tuple[int, ...]]:
    """A model's outputs for one row as a flat list, and their shape: (k,) or (positions, k)."""
    items = as_list(result)
    if not items or not isinstance(items[0], Iterable):
        return items, (len(items),)
    positions = [as_list(scores) for scores in items]
    if len(sizes := {*map(len, positions)}) > 1:
        raise RowError(f"each position needs as many scores as the next, not {sorted(sizes)}")
    return [score for scores in positions for score in scores], (len(positions), *sizes)
