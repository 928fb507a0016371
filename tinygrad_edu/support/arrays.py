"""Users' data as checked arrays: rows of inputs, targets that suit a loss, and right answers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import REAL, NumericError

Array = NDArray[np.float64]


def as_array(data: Any, name: str) -> Array:
    """`data` as finite floats. An error names the first row at fault, counted from 0."""
    if isinstance(data, Iterator):
        data = list(data)
    try:
        array = np.asarray(data)
    except ValueError:
        sizes = [np.size(row) for row in data]
        row = next((i for i, size in enumerate(sizes) if size != sizes[0]), 0)
        raise ValueError(
            f"the rows of {name} differ in shape: row {row} has {sizes[row]} numbers "
            f"and row 0 has {sizes[0]}"
        ) from None
    if array.dtype.kind not in "biuf":
        for index, cell in np.ndenumerate(np.asarray(data, dtype=object)):
            if not isinstance(cell, REAL):
                where = f" in row {index[0]}" if index else ""
                raise TypeError(f"{name} must hold plain numbers but has {cell!r}{where}")
    try:
        array = np.asarray(array, dtype=float)
    except OverflowError:
        raise NumericError(f"{name} has a number that is too large for a float") from None
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(np.atleast_1d(array)))[0])
        raise NumericError(f"{name} has {np.atleast_1d(array)[index]} in row {index[0]}")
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


def as_targets(y: Any, n_rows: int, n_outputs: int, loss: object, name: str = "y") -> Array:
    """Targets shaped (rows, columns), checked against a named loss. A callable takes any."""
    targets = as_rows(y, name=name)
    if len(targets) != n_rows:
        raise ValueError(f"there are {n_rows} rows of inputs but {len(targets)} of {name}")
    if callable(loss):
        return targets
    if loss == "cross_entropy" and n_outputs < 2:
        raise ValueError("cross_entropy needs one output per class; for one output use 'logistic'")
    columns = 1 if loss == "cross_entropy" else n_outputs
    if targets.shape[1] != columns:
        raise ValueError(
            f"with {n_outputs} output(s) the {loss} loss takes {columns} target(s) per row, "
            f"but {name} has {targets.shape[1]}"
        )
    if loss == "logistic":
        suits, wanted = (targets >= 0) & (targets <= 1), "targets in [0, 1]"
    elif loss == "hinge":
        suits, wanted = abs(targets) == 1, "the labels -1 and +1"
    elif loss == "cross_entropy":
        suits, wanted = np.isin(targets, range(n_outputs)), f"class indices 0 to {n_outputs - 1}"
    else:
        return targets
    if not suits.all():
        row, column = np.argwhere(~suits)[0]
        raise ValueError(
            f"the {loss} loss takes {wanted}, but {name} has {targets[row, column]:g} in row {row}"
        )
    return targets


def hits(outputs: Array, targets: Array, loss: object) -> NDArray[np.bool_] | None:
    """Which rows of raw outputs give the right class, or None if the targets are no classes.

    Under any loss but the three for classes, classes are 0/1, ±1 or one-hot targets.
    """
    if loss == "cross_entropy":
        return np.asarray(outputs.argmax(axis=1) == targets[:, 0])
    if outputs.shape != targets.shape:
        return None
    if loss == "logistic":
        agree = (outputs > 0) == (targets > 0.5)
    elif loss == "hinge" or ((abs(targets) == 1).all() and targets.min() < 0):
        agree = (outputs > 0) == (targets > 0)
    elif not ((targets == 0) | (targets == 1)).all():
        return None
    elif targets.shape[1] > 1 and (targets.sum(axis=1) == 1).all():
        return np.asarray(outputs.argmax(axis=1) == targets.argmax(axis=1))
    else:
        agree = (outputs > 0.5) == (targets > 0.5)
    return np.asarray(agree.all(axis=1))
