"""The package's errors, and the check that something is a plain finite number."""

import math
import numbers
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

REAL = (float, int, numbers.Real, np.bool_)


class NumericError(ArithmeticError, ValueError):
    """A computation has no finite real result."""


class RecordError(Exception):
    """A function cannot be recorded as a tape, because replaying it could give wrong results."""


class UnknownData(BaseException):
    """Raised by any use of the placeholder that stands in for `.data` while a tape is recorded.

    It is no `Exception`, so that a user's `except Exception` does not swallow it.
    """

    def forgive(self) -> Any:
        """Accept this use as that of an op, and return a `new_node` for results without numbers."""
        raise NotImplementedError


class RowError(ValueError):
    """One row of data does not suit the model. Whoever runs that row adds its number."""


@contextmanager
def naming(place: str) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise RowError(f"{place}: {error}") from None


def real(number: Any) -> float:
    """`number` as a finite float, or an error that says what it is instead."""
    if type(number) is float and number - number == 0:  # every op comes this way, so be quick
        return number
    if not isinstance(number, REAL):
        hint = ""
        if hasattr(number, "grad") and hasattr(number, "item"):
            hint = ". The plain number in a tensor is its .item()"
        elif hasattr(number, "grad"):
            hint = ". Its plain number is its .data, and only such a number may be put in a .data"
        elif isinstance(number, list | tuple | np.ndarray):
            hint = ". Inputs go one example at a time (or use predict), and a class is one index"
        raise TypeError(
            f"expected a real number but got {type(number).__name__} {reprlib.repr(number)}{hint}"
        )
    try:
        if math.isfinite(number):
            return float(number)
    except OverflowError:
        raise NumericError("this number is too large for a float") from None
    raise NumericError(f"{number} is not a finite number")


def size(n: Any, what: str) -> int:
    if not isinstance(n, numbers.Integral):
        raise TypeError(f"{what} must be a whole number but is {n!r}")
    if n < 1:
        raise ValueError(f"{what} must be at least 1 but is {n}")
    return int(n)
