"""Choosing a row of a table by an index that comes from the data."""

from collections.abc import Sequence

from ..engine import Value, apply
from ..support.errors import RowError, real
from .placeholder import Unknown


def row_at(table: Sequence[Sequence[Value]], index: Value | float) -> list[Value]:
    """The Values of that row themselves.

    While a tape is recorded the index may not be known. Then each column becomes one op.
    """
    number = index.data if isinstance(index, Value) else index
    if isinstance(number, Unknown):
        return [apply("lookup", lookup, *column, index) for column in zip(*table)]
    return list(table[_checked(number, len(table))])


def lookup(*operands: float) -> tuple[float, ...]:
    """The rule of that op. The operands are a column, then the index."""
    k = _checked(operands[-1], len(operands) - 1)
    return (operands[k], *[float(i == k) for i in range(len(operands))])


def _checked(index: float, n: int) -> int:
    number = real(index)
    if not (number.is_integer() and 0 <= number < n):
        shown = str(number).removesuffix(".0")
        raise RowError(f"this Embedding takes a whole number from 0 to {n - 1} but got {shown}")
    return int(number)
