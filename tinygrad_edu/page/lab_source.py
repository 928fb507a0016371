"""A data set as the lab's script reads it: its points, its columns and its classes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ..data.encoding import Encoding
from ..explain.notation import input_name, output_name
from ..losses import Loss
from ..support.arrays import Array, hits
from ..support.named_losses import facts_of
from ..support.text import printable

Rows = tuple[Array, Array]  # inputs and targets, both with one row per example

_MOST_POINTS = 600
_MOST_CELLS = 20_000


def source(
    sets: Sequence[Rows], n_outputs: int, loss: Loss, encoding: Encoding | None, title: str = ""
) -> dict[str, Any]:
    """`sets` holds the rows to train on and, if there are any, the rows to test on."""
    X, y = joined(sets)
    n_classes = len(encoding.classes or ()) if encoding else _n_classes(y, n_outputs, loss)
    if encoding:
        loss = encoding.loss
    elif callable(loss):  # the page can train on the same targets with the squared loss
        loss, n_outputs = "squared", y.shape[1]
    # One output means the second class when it is above 0, unless it is fitted to 0 and 1.
    fitted = not encoding and n_classes and not facts_of(loss).for_classes
    zero_one = fitted and n_outputs == 1 and y.min() >= 0
    names = ["x"] if X.shape[1] == 1 else [input_name(j) for j in range(X.shape[1])]
    e = encoding or Encoding(
        names, [0] * len(names), [1] * len(names), target=output_name("y", 0, n_outputs)
    )
    labels, n_train = labels_of(y, loss), len(sets[0][0])
    return {
        "title": printable(title, 60),
        "loss": loss,
        "nOutputs": n_outputs,
        "nClasses": n_classes,
        "classes": e.classes and [printable(name, 200) for name in e.classes],
        "threshold": 0.5 if zero_one else 0,
        "named": encoding is not None,
        "encoding": encoding and asdict(encoding),
        "features": list(map(printable, e.features)),
        "columns": _columns(e),
        "target": {"name": printable(e.target), "mean": e.target_mean, "scale": e.target_scale},
        "points": [
            {"x": X[i].tolist(), "y": y[i].tolist(), "label": int(labels[i]), "test": i >= n_train}
            for i in sample(*X.shape)
        ],
    }


def joined(sets: Sequence[Rows]) -> Rows:
    X, y = (np.concatenate(arrays) for arrays in zip(*sets))
    return X, y


def labels_of(y: Array, loss: Loss) -> Array:
    """Each row's class, if the targets are classes."""
    if facts_of(loss).by_index:
        return y[:, 0]
    return np.asarray(y[:, 0] > 0.5 if y.shape[1] == 1 else y.argmax(axis=1), dtype=float)


def sample(n_rows: int, n_inputs: int) -> list[int]:
    """The rows to draw: all of them, or as many as can be told apart, picked at random.

    The first and the last are among them, so that both the train and the test rows are.
    """
    most = min(max(_MOST_CELLS // n_inputs, 30), _MOST_POINTS)
    rows = sorted(np.random.default_rng(0).permutation(n_rows)[:most].tolist())
    rows[0], rows[-1] = 0, n_rows - 1
    return rows


def _n_classes(y: Array, n_outputs: int, loss: Loss) -> int:
    """How many classes these targets stand for: 0 if they are just numbers."""
    if facts_of(loss).by_index:
        return n_outputs
    if hits(np.zeros((len(y), n_outputs)), y, loss) is None:
        return 0
    if n_outputs == 1:
        return 2
    return n_outputs if ((y > 0.5).sum(axis=1) == 1).all() else 0


def _columns(encoding: Encoding) -> list[dict[str, Any]]:
    """Each of the user's columns, and the first of the model's inputs that it fills.

    A category fills one for each value: with its `hot` number for the row's value, else `cold`.
    """
    columns, first = [], 0
    for name in encoding.columns:
        values = encoding.categories.get(name, ())
        own = slice(first, first + (len(values) or 1))
        mean, scale = np.array(encoding.mean[own]), np.array(encoding.scale[own])
        units: dict[str, Any] = {"mean": mean[0], "scale": scale[0]}
        if values:
            cold, hot = (((bit - mean) / scale).tolist() for bit in (0, 1))
            units = {"categories": list(map(printable, values)), "cold": cold, "hot": hot}
        columns.append({"name": printable(name), "first": first} | units)
        first = own.stop
    return columns
