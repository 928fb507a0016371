"""Users' data as checked arrays: rows of inputs, targets that suit a loss, and right answers."""

from collections.abc import Callable, Iterator, Sized
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from .errors import REAL, NumericError
from .named_losses import facts_of

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
HitTest = Callable[[Array, Array], NDArray[np.bool_]]

# By id, the targets that a table's split coded as 0 and 1, and that its encoding reads as scores.
FOR_SCORES = WeakValueDictionary[int, Any]()

_LISTS = (list, tuple, range, np.ndarray)


def as_array(data: Any, name: str, rows: Any = range(2**31 - 1)) -> Array:
    """`data` as finite floats. An error names the first row at fault, by its number in `rows`."""
    if isinstance(data, Iterator):
        data = list(data)
    try:
        array = np.asarray(data)
    except ValueError:
        sizes = [np.size(row) for row in data]
        row = next((i for i, size in enumerate(sizes) if size != sizes[0]), 0)
        raise ValueError(
            f"the rows of {name} differ in shape: row {rows[row]} has {sizes[row]} numbers "
            f"and row 0 has {sizes[0]}"
        ) from None
    if array.dtype.kind not in "biuf":
        for index, cell in np.ndenumerate(np.asarray(data, dtype=object)):
            if not isinstance(cell, REAL):
                where = f" in row {rows[index[0]]}" if index else ""
                raise TypeError(f"{name} must hold plain numbers but has {cell!r}{where}")
    try:
        array = np.asarray(array, dtype=float)
    except OverflowError:
        raise NumericError(f"{name} has a number that is too large for a float") from None
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(np.atleast_1d(array)))[0])
        raise NumericError(f"{name} has {np.atleast_1d(array)[index]} in row {rows[index[0]]}")
    return array


def as_rows(X: Any, n_inputs: int | None = None, name: str = "X") -> Array:
    """Inputs shaped (rows, inputs). A flat list is a column: one input per row."""
    rows = as_array(X, name)
    if rows.ndim and len(rows) == 0:
        raise ValueError(f"{name} is empty: it has no rows")
    if rows.ndim == 1 and n_inputs in (None, 1):
        return rows[:, None]
    if rows.ndim != 2 or n_inputs not in (None, rows.shape[1]):
        hint = ". For one example, pass [x]" if rows.shape == (n_inputs,) else ""
        wanted = f"(rows, {'inputs' if n_inputs is None else n_inputs})"
        raise ValueError(f"{name} must have the shape {wanted} but has {rows.shape}{hint}")
    return rows


def end_to_end(data: Any, name: str) -> tuple[Array, Indices]:
    """The items of all rows as one array, and the length of each row."""
    if isinstance(data, np.ndarray) and data.ndim > 1 and data.size:
        return as_array(data, name).reshape(-1, *data.shape[2:]), np.full(len(data), data.shape[1])
    rows = list(data)
    for i, row in enumerate(rows):
        if not isinstance(row, Sized) or len(row) == 0:
            raise ValueError(
                f"each row of {name} must be a list of numbers, but row {i} is {row!r}"
            )
    lengths = np.array([len(row) for row in rows], np.int64)
    items = [item for row in rows for item in row]
    return as_array(items, name, np.arange(len(rows)).repeat(lengths)), lengths


def as_sequences(X: Any, n_inputs: int | None = None, name: str = "X") -> tuple[Array, Indices]:
    """Inputs end to end, and the rows' lengths. Those may differ unless `n_inputs` is given."""
    X = list(X) if isinstance(X, Iterator) else X
    if n_inputs is not None or not is_ragged(X):
        rows = as_rows(X, n_inputs, name)
        return rows.ravel(), np.full(len(rows), rows.shape[1])
    items, lengths = end_to_end(X, name)
    if items.ndim != 1:
        raise ValueError(f"each row of {name} must be a flat list of numbers")
    return items, lengths


def is_ragged(data: Any) -> bool:
    try:
        array = np.asarray(data)
    except ValueError:
        return True
    return array.dtype == object and array.size > 0 and isinstance(array.flat[0], _LISTS)


def rows_of(items: Array, lengths: Indices, chosen: Indices) -> Array:
    """Some rows of one length, from items that lie end to end."""
    if len(chosen) == len(lengths):
        return items.reshape(len(chosen), -1)
    starts: Indices = (lengths.cumsum() - lengths)[chosen]
    places = starts[:, None] + np.arange(lengths[chosen[0]])
    return items.take(places.ravel(), 0).reshape(len(chosen), -1)


def as_targets(y: Any, n_rows: int, n_outputs: int, loss: object, name: str = "y") -> Array:
    """Targets shaped (rows, columns), checked against a named loss. A callable takes any."""
    targets = as_rows(y, name=name)
    if len(targets) != n_rows:
        raise ValueError(f"there are {n_rows} rows of inputs but {len(targets)} of {name}")
    return _suiting(targets, n_outputs, loss, name, np.arange(n_rows), "row")


def as_labels(
    y: Any, n_rows: int, n_outputs: int, loss: object, per_position: bool, name: str = "y"
) -> tuple[Array, Indices]:
    """`as_targets` for all positions end to end, and how many positions each row has."""
    if not per_position:
        return as_targets(y, n_rows, n_outputs, loss, name), np.ones(n_rows, np.int64)
    items, counts = end_to_end(np.asarray(y) if hasattr(y, "__array__") else y, name)
    if len(counts) != n_rows:
        raise ValueError(f"there are {n_rows} rows of inputs but {len(counts)} of {name}")
    rows = np.arange(n_rows).repeat(counts)
    return _suiting(items.reshape(len(items), -1), n_outputs, loss, name, rows, "position"), counts


def _suiting(
    targets: Array, n_outputs: int, loss: object, name: str, rows: Indices, unit: str
) -> Array:
    if callable(loss):
        return targets
    facts = facts_of(loss)
    if facts.by_index and n_outputs < 2:
        raise ValueError(f"{loss} needs one output per class; for one output use 'logistic'")
    columns = 1 if facts.by_index else n_outputs
    if targets.shape[1] != columns:
        raise ValueError(
            f"with {n_outputs} output(s) the {loss} loss takes {columns} target(s) per {unit}, "
            f"but {name} has {targets.shape[1]}"
        )
    suits, wanted = facts.takes(targets, n_outputs), facts.targets.format(last=n_outputs - 1)
    if not suits.all():
        row, column = np.argwhere(~suits)[0]
        raise ValueError(
            f"the {loss} loss takes {wanted}, but {name} has {targets[row, column]:g} "
            f"in row {rows[row]}"
        )
    return targets


def one_number(targets: Array, loss: object) -> bool:
    """Whether all targets are the same, under a loss that does not say that this is a class."""
    return not facts_of(loss).for_classes and not np.ptp(targets)


def hits(outputs: Array, targets: Array, loss: object) -> NDArray[np.bool_] | None:
    """Which rows of raw outputs give the right class, or None if the targets are no classes."""
    test = hit_test(targets, outputs.shape[1], loss)
    return test(outputs, targets) if test else None


def hit_test(targets: Array, n_outputs: int, loss: object) -> HitTest | None:
    """`hits` for any of these targets, with their kind settled once, from all of them.

    Under any loss but the three for classes, classes are 0/1, ±1 or one-hot targets.
    """

    def same_side(of_f: float, of_y: float) -> HitTest:
        return lambda f, y: np.asarray(((f > of_f) == (y > of_y)).all(axis=1))

    facts = facts_of(loss)
    if facts.by_index:
        return lambda f, y: f.argmax(axis=1) == y[:, 0]
    if n_outputs != targets.shape[1]:
        return None
    if facts.for_classes:
        return same_side(0, (facts.other_class + 1) / 2)
    if (abs(targets) == 1).all() and targets.min() < 0:
        return same_side(0, 0)
    if not ((targets == 0) | (targets == 1)).all():
        return None
    if n_outputs > 1 and (targets.sum(axis=1) == 1).all():
        return lambda f, y: f.argmax(axis=1) == y.argmax(axis=1)
    return same_side(0.5, 0.5)
