"""Cells that read well but look like mistakes: totals, stray values and classes of one row."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array
from ..text import listing
from .sheet import Sheet

Mask = NDArray[np.bool_]


def refuse_totals(sheet: Sheet, columns: Sequence[int], numbers: Array) -> None:
    """Raise if, in most of these columns, the last row holds the sum of the rows above it."""
    above, last = np.nan_to_num(numbers[:-1]), numbers[-1]
    sums = np.isclose(above.sum(axis=0), last, rtol=1e-3, atol=0) & (last != 0)
    sums &= np.count_nonzero(above, axis=0) >= 4  # a few numbers may add up by chance
    if sums.mean() > 0.5:
        problem = "is the sum of the rows above it. Remove this row of totals"
        raise sheet.fault(len(above), columns[sums.argmax()], problem)


def warn_of_strays(sheet: Sheet, columns: Sequence[int], numbers: Array, used: Mask) -> None:
    """A stray lies outside the middle 90 % of its column, by over ten times their range."""
    ranked, tail = np.sort(numbers[used], axis=0), max(used.sum() // 20, 1)
    if len(ranked) < 8:
        return
    low, high = ranked[tail], ranked[-1 - tail]
    beyond = np.maximum(low - numbers, numbers - high)
    rows, ks = np.nonzero((beyond > 10 * (high - low)) & (high > low) & used[:, None])
    if len(rows):
        _warn(sheet, rows, columns[ks[0]], "lies far outside the rest of its column")


def warn_of_lone_classes(sheet: Sheet, goal: int, y: Array, used: Mask) -> None:
    lone = np.flatnonzero(np.bincount(y[used].astype(int)) == 1)
    if len(rows := np.flatnonzero(np.isin(y, lone) & used)):
        _warn(sheet, rows, goal, "is the only row of its class")


def _warn(sheet: Sheet, rows: NDArray[np.intp], j: int, problem: str) -> None:
    """One warning, about the first of these rows."""
    others = [sheet.lines[i] for i in np.unique(rows)[1:]]
    also = f" Check line {listing(others)} too." if others else ""
    warnings.warn(f"{sheet.fault(rows[0], j, problem)}. Is it a mistake?{also}", stacklevel=4)
