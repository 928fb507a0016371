"""A column of names as numbers: one input for each value, 1 where the row has it and else 0."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..support.arrays import Array
from .csv.cells import as_number, is_gap, is_number
from .csv.sheet import cell_text, fold

GAP = "NA"  # the value that stands for every kind of gap


def one_hot_names(column: str, values: Sequence[str]) -> list[str]:
    return [f"{column}={value}" for value in values]


def one_hot(cells: Iterable[object], values: Sequence[str]) -> Array:
    """A row for each cell, which is all 0 if the cell is none of the values.

    >>> one_hot(["yes", "No", None, "maybe"], ["no", "yes", "NA"]).tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, 0.0, 0.0]]
    """
    return np.asarray(np.array(positions(cells, values))[:, None] == range(len(values)), float)


def positions(cells: Iterable[object], names: Sequence[str]) -> list[int]:
    """Where each cell is among the names, or −1. Case and spacing only break a tie."""
    exact = {name.strip(): k for k, name in enumerate(names)}
    loose = {_key(name): k for name, k in reversed(exact.items())}
    texts = list(map(cell_text, cells))
    found = {text: exact.get(text, loose.get(_key(text), -1)) for text in set(texts)}
    return [found[text] for text in texts]


def _key(text: str) -> str | float:
    text = text.removeprefix("'")  # a spreadsheet's mark for text, which `predict` writes too
    return GAP if is_gap(text) else as_number(text) if is_number(text) else fold(text)
