"""Choosing a row of a table by an index that comes from the data."""

import math
from collections.abc import Sequence

from ..engine import Value, apply
from ..support.errors import RowError, real
from .placeholder import Unknown


def row_at(table: Sequence[Sequence[Value]], index: Value | float) -> list[Value]:
    """The Values of that row themselves.

    While a tape is recorded the index may not be known. Then each column becomes a node, once in
    the recording, and each Value of the row a look-up in one of those.
    """
    number = index.data if isinstance(index, Value) else index
    if not isinstance(number, Unknown):
        return list(table[_checked(number, len(table))])
    tables = number._log.tables
    if id(table) not in tables:  # it is kept too, so that no other gets its id
        tables[id(table)] = table, [apply("column", column, *values) for values in zip(*table)]
    return [apply("lookup", lookup, values, index) for values in tables[id(table)][1]]


def column(*values: float) -> tuple[float, ...]:
    """A sum, whose node only serves to hold the Values of a column together."""
    return sum(values), *[1.0] * len(values)


def lookup(column: float, index: float) -> tuple[float, ...]:
    """Only a replay can compute this op, since it reads the operands of the column."""
    return (float(index) * math.nan,) * 3


def _checked(index: float, n: int) -> int:
    number = real(index)
    if not (number.is_integer() and 0 <= number < n):
        shown = str(number).removesuffix(".0")
        raise RowError(f"this Embedding takes a whole number from 0 to {n - 1} but got {shown}")
    return int(number)
