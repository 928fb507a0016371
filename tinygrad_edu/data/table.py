"""A user's table as inputs and targets, and its split into rows to train and to test on."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import FOR_SCORES, Array
from ..support.files import PathLike
from ..support.named_losses import LOGISTIC, NAMED, usual_loss
from ..support.text import count, listing, printable
from .categories import GAP, one_hot, one_hot_names
from .csv import likely_mistakes
from .csv.cells import as_number, is_number, is_numeric, read_labels, read_numbers
from .csv.columns import Columns, choose_columns, how_to_use, is_category, skipped_notes
from .csv.sheet import CellError, Sheet, fold, frame_sheet, read_sheet
from .encoding import Encoding

TASKS = ("classification", "regression")
_MAX_NUMBERS = 20_000_000  # in X, where a category takes a column for each value
_MAX_CLASSES = 100
_MAX_GUESSED_CLASSES = 10


class Split(NamedTuple):
    """Two pairs (X, y) as a model takes them, and the encoding that made them so."""

    train: tuple[Array, Array]
    test: tuple[Array, Array]
    encoding: Encoding


@dataclass(eq=False)
class Table:
    """`X` and `y` are in the file's units, but categories are one-hot and classes are indices."""

    X: Array = field(repr=False)
    y: Array = field(repr=False)
    features: list[str]
    target: str
    classes: list[str] | None
    dropped: int = 0  # how many rows were left out for a gap
    skipped: list[str] = field(default_factory=list)  # the columns left out unasked
    _gaps: str = field(default="", init=False, repr=False)  # the columns that dropped rows
    _notes: Sequence[str] = field(default=(), init=False, repr=False)  # why some were skipped
    _categories: Sequence[tuple[str, list[str]]] = field(default=(), init=False, repr=False)

    def split(self, test: float = 0.25, *, seed: int | None = 0, loss: str | None = None) -> Split:
        """Hold out a shuffled share of the rows, of each class alike, and standardise on the rest.

        The targets suit `loss`. That is by default "squared" for numbers, "logistic" for two
        classes and "cross_entropy" for more.

        For two classes, "logistic" has one output and y is 0 or 1, "squared" and "hinge" have one
        and y is ±1, and "cross_entropy" has two. For more there is an output for each, and y is
        one-hot, or +1 and −1, or an index. One-hot inputs are not standardised.
        """
        if not 0 < test < 1:
            raise ValueError(f"test is the share of rows to hold out, between 0 and 1, not {test}")
        order = np.random.default_rng(seed).permutation(len(self.y))
        held = np.zeros(len(order), dtype=bool)
        kinds = self.y[order] if self.classes else np.zeros(len(order))
        for kind in np.unique(kinds):
            rows = np.flatnonzero(kinds == kind)
            held[rows[: min(max(round(test * len(rows)), 1), len(rows) - 1)]] = True
        if not held.any():
            cause = "every row is its own class" if self.classes else "there is just one"
            raise ValueError(f"no row can be held out for a test: {cause}. {self._kept()}")
        encoding = self._encoding(order[~held], loss)
        names = np.array(self.classes, dtype=object)[self.y.astype(int)] if self.classes else self.y
        X, y = encoding.inputs(self.X)[order], encoding.targets(names)[order]
        split = Split((X[~held], y[~held]), (X[held], y[held]), encoding)
        if NAMED[encoding.loss] is LOGISTIC:
            FOR_SCORES[id(split.train[1])] = split.train[1]
        return split

    def _kept(self) -> str:
        kept = f"Kept {len(self.y):,} of {count(len(self.y) + self.dropped, 'row')}"
        dropped = f"; dropped {self.dropped:,} for gaps in {self._gaps}" if self.dropped else ""
        return f"{kept}{dropped}."

    def _encoding(self, rows: NDArray[np.int64] | list[int], loss: str | None) -> Encoding:
        columns = np.column_stack([self.X[rows], self.y[rows]])
        varies = (np.ptp(columns, axis=0) > 0) & (columns.std(axis=0) > 0)
        # One-hot inputs stay 0 and 1: standardised, a rare value would be a huge input.
        hot = {name for category in self._categories for name in one_hot_names(*category)}
        scaled = np.array([*(name not in hot for name in self.features), True])
        *mean, target_mean = np.where(scaled, columns.mean(axis=0), 0.0)
        *scale, target_scale = np.where(scaled & varies, columns.std(axis=0), 1.0)
        if self.classes:
            target_mean, target_scale = 0.0, 1.0
        return Encoding(
            self.features,
            mean,
            scale,
            target=self.target,
            classes=self.classes,
            target_mean=target_mean,
            target_scale=target_scale,
            loss=loss or usual_loss(len(self.classes or ())),
            categories=dict(self._categories),
        )


def load_table(
    path: PathLike | Any,
    target: str,
    features: Sequence[str] | None = None,
    *,
    task: str | None = None,
    categories: bool = False,
    ignore: Sequence[str] = (),
    charset: str = "utf-8",
    header: bool | None = None,
) -> Table:
    """Read a CSV file or a data frame, to predict the column `target` from `features`.

    By default these are all the numeric columns but those in `ignore`. With `categories`, columns
    of text with up to 30 values are inputs too, one-hot; so is one that `features` names.

    A target of text, or of a few whole numbers that repeat, is taken for classes, unless `task`
    says "classification" or "regression".

    With `header=False` the file has none, and its columns are named "1", "2" and so on.
    `header=True` vouches for a header that looks like a row of data.

    The header is the row, within the first 50 lines, that has the columns you name. Names match in
    any letter case, and `_` matches a space. The separator is a comma, semicolon, tab or |. A gap
    is an empty cell, NA, N/A, #N/A, NaN, null or ?, and costs its row only in the target or in an
    input of numbers. A file may have 2,000,000 cells and 64 MB, and 20,000,000 numbers once it is
    one-hot, none beyond 1e100.

    A column holds numbers if at least half of its filled cells do. With `categories` or `features`,
    whole counts such as 0, 1, 2, 3+ are a category, and codes with several different words are
    text. A category has 2 to 30 values; five or more that hardly repeat are names, and are skipped,
    as is a column that is mostly gaps. The target is classes if it is text, or up to 10 whole
    numbers that occur twice each on average. There may be 2 to 100 classes.

    It stops, and says where, at a word among numbers, at both decimal marks in one file, at a mark
    that may mean thousands (3,750), at totals in the last four rows, at one name in two spellings,
    at a row of another length, and at a target in which nearly every row is its own class. It warns
    of a class NA, a class or value with one row, a row of means at the foot, a column that counts
    the rows, and a number that misses the middle 90 % of its column by over ten times their range.
    """
    if task not in (None, *TASKS):
        raise ValueError(f"unknown task {task!r}: use {' or '.join(TASKS)}")
    target, features = str(target), None if features is None else _as_names(features)
    if isinstance(path, str | bytes | os.PathLike):
        sheet = open_sheet(os.fsdecode(path), [target, *(features or ())], charset, header)
    else:
        sheet = frame_sheet(path)
    goal = sheet.find(target)
    chosen = choose_columns(sheet, goal, features, _as_names(ignore or ()), categories)
    labelled = (task or _guess_task(sheet, goal)) == "classification"
    measured = [j for j in chosen.inputs if j not in chosen.categories]
    numeric = measured if labelled else [*measured, goal]
    cells, labels = _read(sheet, goal, numeric, sorted(chosen.categories))
    numbers, classes = cells, None
    if labelled:
        whole = np.asarray(~np.isnan(numbers).any(axis=1))
        answers = read_labels(sheet, goal)
        y, classes = _class_indices(answers, whole.tolist())
        cells = np.column_stack([numbers, y])
    used, gaps = np.asarray(~np.isnan(cells).any(axis=1)), sheet.gaps([*measured, goal], cells)
    if not used.any():
        raise sheet.no_whole_row(gaps)
    likely_mistakes.check_foot(sheet, numeric, numbers, used)

    X, names, values = _inputs(sheet, chosen, dict(zip(measured, numbers.T)), labels, used)
    dropped, skipped = int((~used).sum()), [name for name, _ in chosen.skipped]
    table = Table(X, cells[used, -1], names, sheet.header[goal], classes, dropped, skipped)
    table._gaps, table._notes, table._categories = gaps, skipped_notes(chosen), values
    if classes:
        _check_classes(sheet, table, classes)
        likely_mistakes.warn_of_lone_names(sheet, goal, answers, used, "class")
        likely_mistakes.warn_of_gaps_as_classes(sheet, goal, classes)
    for j in labels:
        likely_mistakes.warn_of_lone_names(sheet, j, labels[j], used, "value")
    likely_mistakes.warn_of_strays(sheet, numeric, numbers, used)
    if features is None and len(chosen.inputs) > 1:
        likely_mistakes.warn_of_row_numbers(sheet, measured, cells[used, :-1])
    return table


def _read(
    sheet: Sheet, goal: int, numeric: list[int], categories: list[int]
) -> tuple[Array, dict[int, list[str | None]]]:
    """These numbers and categories. An error in an input says how to do without its column."""
    try:
        return read_numbers(sheet, numeric), {j: read_labels(sheet, j) for j in categories}
    except CellError as error:
        j, title = error.column, sheet.header[error.column]
        if j == goal:
            raise ValueError(str(error)) from None
        use = f"{how_to_use([title])}. " if j in numeric and is_category(sheet.column(j)) else ""
        raise ValueError(f"{error}. {use}{likely_mistakes.how_to_ignore(title)}") from None


def open_sheet(path: str, names: Sequence[str], charset: str, header: bool | None) -> Sheet:
    sheet = read_sheet(path, names, charset, headed=header is not False)
    if header is None:
        likely_mistakes.check_header(sheet, names)
    return sheet


def _as_names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))


def _inputs(
    sheet: Sheet,
    chosen: Columns,
    numbers: dict[int, Array],
    labels: dict[int, list[str | None]],
    used: NDArray[np.bool_],
) -> tuple[Array, list[str], list[tuple[str, list[str]]]]:
    """X and the names of its columns, and each category with its values."""
    labels = {j: list(compress(column, used)) for j, column in labels.items()}
    values = {j: _sorted(column) + [GAP] * (None in column) for j, column in labels.items()}
    for j in values:
        if len(values[j]) < 2:
            way_out = likely_mistakes.how_to_ignore(sheet.header[j])
            raise sheet.fault(used.argmax(), j, f"is the same in every row that is kept. {way_out}")
    names = []
    for j in chosen.inputs:
        names += one_hot_names(sheet.header[j], values[j]) if j in values else [sheet.header[j]]
    if len(names) * used.sum() > _MAX_NUMBERS:
        raise ValueError(f"one-hot, {sheet.path} is past the limit of {_MAX_NUMBERS:,} numbers")
    blocks = [
        one_hot(labels[j], values[j]) if j in values else numbers[j][used] for j in chosen.inputs
    ]
    return np.column_stack(blocks), names, [(sheet.header[j], values[j]) for j in values]


def _sorted(labels: Iterable[str | None]) -> list[str]:
    names = sorted({label for label in labels if label}, key=fold)
    return sorted(names, key=as_number) if all(map(is_number, names)) else names


def _guess_task(sheet: Sheet, goal: int) -> str:
    column = sheet.column(goal)
    if not is_numeric(column):
        return "classification"
    numbers = [as_number(cell) for cell in column if is_number(cell)]
    values = set(numbers)
    few = 2 <= len(values) <= min(_MAX_GUESSED_CLASSES, len(numbers) / 2)
    if few and all(value.is_integer() for value in values):
        try:
            read_numbers(sheet, [goal])  # so that a mistyped cell is reported, and is no new class
        except ValueError as error:
            raise ValueError(f"{error}. If it is a class, set the task to classification") from None
        return "classification"
    return "regression"


def _class_indices(labels: list[str | None], used: list[bool]) -> tuple[Array, list[str]]:
    """Each row's index into the sorted classes of the rows that are used, or NaN for a gap."""
    classes = _sorted(compress(labels, used))
    index = {name: k for k, name in enumerate(classes)}
    return np.array([index.get(label, -1) if label else np.nan for label in labels], float), classes


def _check_classes(sheet: Sheet, table: Table, classes: list[str]) -> None:
    if len(classes) >= max(0.8 * len(table.y), 10):
        problem = "nearly every row is its own class (write a number to predict without its unit)"
    elif not 2 <= len(classes) <= _MAX_CLASSES:
        problem = f"a target needs 2 to {_MAX_CLASSES} classes"
    else:
        return
    raise ValueError(
        f"{problem}. Column {table.target!r} of {sheet.path} has {len(classes):,}: "
        f"{listing(map(printable, classes), most=4)}. {table._kept()}"
    )
