"""A user's CSV file as inputs and targets, and its split into rows to train and to test on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import Array
from ..support.files import PathLike
from ..support.text import count, listing, printable
from .csv.cells import as_number, is_number, is_numeric, numeric_columns, read_labels, read_numbers
from .csv.likely_mistakes import check_foot, warn_of_lone_classes, warn_of_strays
from .csv.sheet import Sheet, fold, read_sheet
from .encoding import Encoding

TASKS = ("classification", "regression")
_MAX_CLASSES = 100
_MAX_GUESSED_CLASSES = 10


class Split(NamedTuple):
    """Two pairs (X, y) as a model takes them, and the encoding that made them so."""

    train: tuple[Array, Array]
    test: tuple[Array, Array]
    encoding: Encoding


@dataclass(eq=False)
class Table:
    """`X` is in the file's units. So is `y`, or else it holds indices into `classes`."""

    X: Array = field(repr=False)
    y: Array = field(repr=False)
    features: list[str]
    target: str
    classes: list[str] | None
    dropped: int = 0  # how many rows were left out for a gap
    skipped: list[str] = field(default_factory=list)  # the columns left out as not numeric
    _gaps: str = field(default="", init=False, repr=False)  # the columns that dropped rows

    def split(self, test: float = 0.25, *, seed: int | None = 0, loss: str | None = None) -> Split:
        """Hold out a shuffled share of the rows, of each class alike, and standardise on the rest.

        The targets suit `loss`. That is by default "squared" for numbers, "logistic" for two
        classes and "cross_entropy" for more.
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
        return Split((X[~held], y[~held]), (X[held], y[held]), encoding)

    def _kept(self) -> str:
        kept = f"Kept {len(self.y):,} of {count(len(self.y) + self.dropped, 'row')}"
        dropped = f"; dropped {self.dropped:,} for gaps in {self._gaps}" if self.dropped else ""
        return f"{kept}{dropped}."

    def _encoding(self, rows: NDArray[np.int64], loss: str | None) -> Encoding:
        columns = np.column_stack([self.X[rows], self.y[rows]])
        varies = (np.ptp(columns, axis=0) > 0) & (columns.std(axis=0) > 0)
        *mean, target_mean = columns.mean(axis=0)
        *scale, target_scale = np.where(varies, columns.std(axis=0), 1.0)
        usual = "squared"
        if self.classes:
            usual = "logistic" if len(self.classes) == 2 else "cross_entropy"
            target_mean, target_scale = 0.0, 1.0
        return Encoding(
            self.features,
            mean,
            scale,
            target=self.target,
            classes=self.classes,
            target_mean=target_mean,
            target_scale=target_scale,
            loss=loss or usual,
        )


def load_table(
    path: PathLike, target: str, features: Sequence[str] | None = None, *, task: str | None = None
) -> Table:
    """Read a CSV file, to predict the column `target` from `features` or all numeric columns.

    A target of text, or of a few whole numbers that repeat, is taken for classes, unless `task`
    says "classification" or "regression".
    """
    if task not in (None, *TASKS):
        raise ValueError(f"unknown task {task!r}: use {' or '.join(TASKS)}")
    features = [features] if isinstance(features, str) else features
    sheet = read_sheet(path, [target, *(() if features is None else features)])
    goal = sheet.find(target)
    columns, skipped = _feature_columns(sheet, goal, features)
    labelled = (task or _guess_task(sheet, goal)) == "classification"
    numeric = columns if labelled else [*columns, goal]
    cells = numbers = read_numbers(sheet, numeric)
    classes = None
    if labelled:
        whole = np.asarray(~np.isnan(numbers).any(axis=1))
        y, classes = _class_indices(sheet, goal, whole.tolist())
        cells = np.column_stack([numbers, y])
    used, gaps = np.asarray(~np.isnan(cells).any(axis=1)), sheet.gaps([*columns, goal], cells)
    if not used.any():
        raise sheet.no_whole_row(gaps)
    check_foot(sheet, numeric, numbers, used)
    names, dropped = [sheet.header[j] for j in columns], int((~used).sum())
    X, y = cells[used, :-1], cells[used, -1]
    table = Table(X, y, names, sheet.header[goal], classes, dropped, skipped)
    table._gaps = gaps
    if classes:
        _check_classes(sheet, table, classes)
        warn_of_lone_classes(sheet, goal, cells[:, -1], used)
    warn_of_strays(sheet, numeric, numbers, used)
    return table


def _feature_columns(
    sheet: Sheet, goal: int, features: Sequence[str] | None
) -> tuple[list[int], list[str]]:
    """The columns to use, and the names of those that were passed over unasked."""
    skipped = []
    if features is None:
        numeric = set(numeric_columns(sheet)) - {goal}
        features = [sheet.header[j] for j in sorted(numeric)]
        skipped = [
            title or f"column {j + 1}"
            for j, title in enumerate(sheet.header)
            if j != goal and j not in numeric and (title or any(sheet.column(j)))
        ]
    columns = [sheet.find(name) for name in features]
    if not columns:
        others = f". Not numeric: {listing(map(printable, skipped))}" if skipped else ""
        raise ValueError(f"there is no column of numbers to learn from in {sheet.path}{others}")
    if len({*columns, goal}) <= len(columns):
        raise ValueError("the features must differ from each other and from the target")
    return columns, skipped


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


def _class_indices(sheet: Sheet, goal: int, used: list[bool]) -> tuple[Array, list[str]]:
    """Each row's index into the sorted classes of the rows that are used, or NaN for a gap."""
    labels = read_labels(sheet, goal)
    classes = sorted({label for label, use in zip(labels, used) if label and use}, key=fold)
    if all(map(is_number, classes)):
        classes.sort(key=as_number)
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
