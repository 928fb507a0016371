"""Cells that read well but look like mistakes: totals, stray values and classes of one row."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...support.arrays import Array
from ...support.text import listing
from .sheet import Sheet

Mask = NDArray[np.bool_]

_FOOT = 4  # the last rows, where a spreadsheet has its totals, averages and footnotes


def check_foot(sheet: Sheet, columns: Sequence[int], numbers: Array, used: Mask) -> None:
    """Refuse a row with the sums of most of these columns, and warn of one with all their means."""
    for i in range(len(numbers))[-_FOOT:]:
        if not used[i]:
            continue
        above, row, sizes = numbers[:i], numbers[i], np.nan_to_num(abs(numbers[:i]))
        # A few numbers may match by chance, and so may many of both signs whose sum stays small.
        enough = np.count_nonzero(sizes, axis=0) >= 4
        sums = enough & (abs(row) > sizes.max(axis=0, initial=0))
        sums &= np.isclose(np.nansum(above, axis=0), row, rtol=1e-3, atol=0)
        if sums.mean() > 0.5:
            problem = "is the sum of the rows above it. Remove this row of totals"
            raise sheet.fault(i, columns[sums.argmax()], problem)
        if len(columns) > 1 and enough.all():
            gaps, spreads = abs(row - np.nanmean(above, axis=0)), np.nanstd(above, axis=0)
            if (gaps < 0.02 * spreads).all():
                _warn(sheet, np.array([i]), columns[0], "starts a row of the columns' averages")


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
