"""What reads well but looks like a mistake: no header, totals, strays, lone names and IDs."""

import shlex
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ...support.arrays import Array
from ...support.text import count, listing, printable
from .cells import as_number, is_gap, is_number, is_numeric
from .sheet import NO_HEADER, Sheet

Mask = NDArray[np.bool_]

_FOOT = 4  # the last rows, where a spreadsheet has its totals, averages and footnotes


def how_to_ignore(title: str) -> str:
    name = printable(title, 200)
    flag = shlex.quote(f'"{name}"' if "," in name else name)
    return f"To leave the column out, add --ignore {flag} (in Python, ignore=[{name!r}])"


def check_header(sheet: Sheet, names: Sequence[str]) -> None:
    """Refuse a header that is like the rows below it, and was found only by a value in it."""
    for j in map(sheet.find, names):
        if not is_number(sheet.header[j]) and sheet.header[j] not in sheet.column(j):
            return
    for j, title in enumerate(sheet.header):
        if not (is_number(title) or is_gap(title)) and is_numeric(sheet.column(j)):
            return
    numbers = [as_number(title) for title in sheet.header if is_number(title)]
    counts = len(numbers) > 1 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    years = numbers and all(number in range(1800, 2200) for number in numbers)
    if (names and not counts and not years) or (numbers and not names):
        raise ValueError(
            f"{sheet.path} seems to have no header: {listing(map(printable, sheet.header))} looks "
            f"like a row of data. If it is one, {NO_HEADER}. If not, add --header"
        )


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
        if 2 * sums.sum() > len(columns):
            problem = "is the sum of the rows above it. Remove this row of totals"
            raise sheet.fault(i, columns[sums.argmax()], problem)
        if len(columns) > 1 and enough.all():
            gaps, spreads = abs(row - np.nanmean(above, axis=0)), np.nanstd(above, axis=0)
            if (gaps < 0.02 * spreads).all():
                _warn(sheet, np.array([i]), columns[0], "starts a row of the columns' averages")


def warn_of_strays(sheet: Sheet, columns: Sequence[int], numbers: Array, used: Mask) -> None:
    """A stray lies outside the middle 90 % of its column, by over ten times their range."""
    far = np.zeros(numbers.shape, dtype=bool)
    for k, column in enumerate(numbers.T):
        # A column may be nearly all one value, as snowfall is 0. The others then show its range.
        ranked = np.sort(column[used])
        usual = ranked[len(ranked) // 2]
        rest = ranked[ranked != usual]
        if len(rest) >= 7:
            tail = max(len(rest) // 20, 1)
            low, high = min(rest[tail], usual), max(rest[-1 - tail], usual)
            far[:, k] = used & (np.maximum(low - column, column - high) > 10 * (high - low))
    rows, ks = np.nonzero(far)
    if len(rows):
        _warn(sheet, rows, columns[ks[0]], "lies far outside the rest of its column")


def warn_of_row_numbers(sheet: Sheet, columns: Sequence[int], numbers: Array) -> None:
    """In a sorted file, a column that counts the rows gives the answer away."""
    if len(numbers) < 10:
        return
    steps = np.diff(numbers, axis=0)
    steps *= np.sign(steps[0])
    # Rows may have been deleted, so some steps may be larger.
    for k in np.flatnonzero((steps >= 1).all(axis=0) & ((steps == 1).mean(axis=0) > 0.5))[:1]:
        title = sheet.header[columns[k]]
        warnings.warn(
            f"column {printable(title)!r} of {sheet.path} counts the rows. If it is an ID, the "
            "model may learn the file's order, and do worse on new rows than on the test. "
            f"{how_to_ignore(title)}",
            stacklevel=3,
        )


def warn_of_lone_names(
    sheet: Sheet, j: int, labels: Sequence[str | None], used: Mask, what: str
) -> None:
    sizes = Counter(compress(labels, used))
    rows = [i for i, label in enumerate(labels) if used[i] and label and sizes[label] == 1]
    if rows:
        _warn(sheet, np.array(rows), j, f"is the only row of its {what}")


def warn_of_gaps_as_classes(sheet: Sheet, j: int, classes: Sequence[str]) -> None:
    """Beside EU and AS, NA is North America. Beside male and female it is a gap."""
    cells = sheet.column(j)
    names = Counter(c for c in cells if is_gap(c) and c.isalpha() and c not in ("nan", "NaN"))
    if names and not all(map(is_number, classes)):
        name, n = names.most_common(1)[0]
        problem = f"is read as a gap, which leaves out {count(n, 'row')}"
        warnings.warn(
            f"{sheet.fault(cells.index(name), j, problem)}. If it is a class, give it another "
            f"name, such as {name}_. If it is a gap, empty those cells.",
            stacklevel=3,
        )


def _warn(sheet: Sheet, rows: NDArray[np.intp], j: int, problem: str) -> None:
    """One warning, about the first of these rows."""
    others = np.unique(rows)[1:]
    also = f" Check {sheet.where(*others)} too." if len(others) else ""
    warnings.warn(f"{sheet.fault(rows[0], j, problem)}. Is it a mistake?{also}", stacklevel=4)
