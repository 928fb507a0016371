"""What the cells of a sheet mean: gaps, numbers with a decimal point or comma, and class labels."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...support.arrays import Array
from ...support.text import printable
from .sheet import Sheet, fold

_GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "?"}
_LARGEST = 1e100  # so that a variance cannot overflow
_MARKS = {".": "point", ",": "comma"}
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+−]?\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
# As in $1,200.50 or 12 %. Such a column is meant as numbers, so it is reported and not skipped.
_FORMATTED = re.compile(r"['(]?[-+−]?[$€£]?\s?-?\d+([.,'’\s]\d{3})*([.,]\d+)?\s?[-%$€£]?\)?")


def is_gap(cell: str) -> bool:
    return cell.lower() in _GAPS


def is_number(cell: str) -> bool:
    return len(cell) < 400 and bool(_NUMBER.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether a cell is neither a gap nor meant as a number."""
    return not (is_gap(cell) or is_number(cell) or _FORMATTED.fullmatch(cell))


def filled_cells(column: Sequence[str]) -> Counter[str]:
    """How often each cell occurs, but for gaps. What repeats then needs only one look."""
    return Counter({cell: n for cell, n in Counter(column).items() if not is_gap(cell)})


def is_numeric(column: Sequence[str]) -> bool:
    """Whether a column is meant to hold numbers: at least half of its filled cells do."""
    filled = filled_cells(column)
    return bool(filled) and 2 * sum(filled[c] for c in filter(is_word, filled)) <= filled.total()


def numeric_columns(sheet: Sheet) -> list[int]:
    """Those that have a name, which the row numbers that pandas and R write do not."""
    return [j for j, title in enumerate(sheet.header) if title and is_numeric(sheet.column(j))]


def read_numbers(sheet: Sheet, columns: Sequence[int]) -> Array:
    """These columns as floats, with NaN for a gap. Any other cell is an error, by its line."""
    numbers = np.full((len(sheet.rows), len(columns)), math.nan)
    marked: dict[str, list[tuple[int, int]]] = {mark: [] for mark in _MARKS}
    for k, j in enumerate(columns):
        for i, cell in enumerate(sheet.column(j)):
            if is_gap(cell):
                continue
            if not is_number(cell):
                raise sheet.fault(i, j, "is not a plain number. Correct it or leave the cell empty")
            numbers[i, k] = number = as_number(cell)
            if abs(number) > _LARGEST:
                raise sheet.fault(i, j, f"is beyond the limit of {_LARGEST:g}")
            if "." in cell or "," in cell:
                marked["." if "." in cell else ","].append((i, j))
    _check_decimal_mark(sheet, marked)
    for k, j in enumerate(columns):
        _check_scale(sheet, j, abs(numbers[:, k]))
    return numbers


def as_number(cell: str) -> float:
    return float(_plain(cell))


def _plain(number: str) -> str:
    return number.replace(",", ".").replace("−", "-")


def _check_decimal_mark(sheet: Sheet, marked: dict[str, list[tuple[int, int]]]) -> None:
    """Make sure that every point or comma was a decimal mark, and none separated thousands."""
    rare, usual = sorted(marked, key=lambda mark: len(marked[mark]))
    if marked[rare]:
        raise sheet.fault(
            *marked[rare][0],
            f"has a {_MARKS[rare]}, but other numbers have a {_MARKS[usual]}. "
            "Use one decimal mark, and no thousands separator",
        )
    cells = (sheet.rows[i][j].strip() for i, j in marked[usual])
    in_doubt = usual == "," or sheet.delimiter == ";"
    if in_doubt and marked[usual] and all(map(_THOUSANDS_OR_DECIMALS.fullmatch, cells)):
        raise _ambiguous(sheet, *marked[usual][0])


def _check_scale(sheet: Sheet, j: int, sizes: Array) -> None:
    """Catch 1.200 beside 950: as decimals, a column's marked numbers are dwarfed by the others."""
    cells = sheet.column(j)
    marked = [i for i, cell in enumerate(cells) if "." in cell or "," in cell]
    in_doubt = marked and all(_THOUSANDS_OR_DECIMALS.fullmatch(cells[i]) for i in marked)
    if in_doubt and (np.delete(sizes, marked) > 10 * np.median(sizes[marked])).any():
        raise _ambiguous(sheet, marked[0], j)


def _ambiguous(sheet: Sheet, i: int, j: int) -> ValueError:
    mark = _MARKS["." if "." in sheet.rows[i][j] else ","]
    return sheet.fault(
        i,
        j,
        f"is ambiguous: the {mark} may mark decimals or thousands. If it marks thousands, remove "
        "it from the whole column, or else add a 0 to the end of this number",
    )


def read_labels(sheet: Sheet, j: int) -> list[str | None]:
    """Classes or categories, with None for a gap. The name 1.0 is 1, and 1,5 is 1.5."""
    cells = sheet.column(j)
    coded: dict[str, str] = {}  # é may be one character or two, which look the same
    labels = {c: coded.setdefault(unicodedata.normalize("NFC", c), c) for c in filled_cells(cells)}
    numeric = all(map(is_number, labels))
    if numeric:
        read_numbers(sheet, [j])  # for its checks
        labels = {cell: re.sub(r"(?<=\d)\.0*$", "", _plain(cell)) for cell in labels}
    key, slight = (as_number, "how it is written") if numeric else (fold, "letter case or spacing")
    first: dict[object, str] = {}
    for cell, label in labels.items():
        if "\n" in label or "\r" in label:
            problem = "runs over several lines. Check its quotation marks"
            raise sheet.fault(cells.index(cell), j, problem)
        if labels[other := first.setdefault(key(label), cell)] != label:
            raise sheet.fault(
                cells.index(cell),
                j,
                f"differs from '{printable(labels[other])}' on {sheet.where(cells.index(other))} "
                f"only in {slight}. Spell one name one way, and two names apart",
            )
    return list(map(labels.get, cells))


def inert(cell: str) -> str:
    """The cell, with an apostrophe in front if a spreadsheet would run it as a formula."""
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number(cell.strip())
    return f"'{cell}" if formula and len(cell.strip()) > 1 else cell
