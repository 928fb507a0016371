"""Checked rows of inputs and targets, sorted into one table for each shape of row."""

import copy
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..nn import weights
from ..support.arrays import Array, HitTest, Indices, rows_of

# The results for a row are the objective (loss + penalty), the loss, and the model's outputs.
LOSS, OUTPUTS = 1, slice(2, None)


class Shape(NamedTuple):
    n_inputs: int
    positions: int  # 1 unless the model returns a list of scores per position


class Order:
    """The order in which the rows are visited."""

    def __init__(self, n: int, shuffle: bool, seed: int | None) -> None:
        stream: Any = weights.stream(seed) or random
        self._rng = np.random.default_rng(stream.getrandbits(128)) if shuffle else None
        self._rows = np.arange(n)[None]

    def next(self, epochs: int) -> Indices:
        """The row numbers for the next few epochs, end to end."""
        table = self._rows.repeat(epochs, 0)
        return (self._rng.permuted(table, axis=1, out=table) if self._rng else table).ravel()

    def first(self) -> int:
        """The row with which `next` will start."""
        return int(copy.deepcopy(self).next(1)[0]) if self._rng else 0


class Examples:
    """Row i of the user's data is `tables[kinds[i]][places[i]]`: its inputs, then its targets."""

    def __init__(
        self,
        inputs: Array,
        lengths: Indices,
        targets: Array,
        positions: Indices,
        n_outputs: int,
        hit_test: HitTest | None,
    ) -> None:
        """The inputs of all rows lie end to end, and so do the targets of all positions."""
        self.n_positions: int = len(targets)
        self.n_targets: int = targets.shape[1]
        self._n_outputs, self.hit_test = n_outputs, hit_test
        _, self.kinds = np.unique(lengths * (positions.max() + 1) + positions, return_inverse=True)
        self.places = np.empty_like(self.kinds)
        self.shapes: list[Shape] = []  # the shortest first
        self.tables: list[Array] = []
        self.numbers: list[Indices] = []  # for each table, the user's numbers of its rows
        self._targets: list[Array] = []
        for kind, rows in self.by_kind(np.arange(len(lengths))):
            self.places[rows] = np.arange(len(rows))
            parts = rows_of(inputs, lengths, rows), rows_of(targets, positions, rows)
            self.shapes.append(Shape(int(lengths[rows[0]]), int(positions[rows[0]])))
            self.numbers.append(rows)
            self._targets.append(parts[1].copy())
            self.tables.append(np.empty((len(rows), parts[0].shape[1] + parts[1].shape[1])))
            np.concatenate(parts, axis=1, out=self.tables[kind])
            self.tables[kind].flags.writeable = False  # so a replay need not load it again

    def __len__(self) -> int:
        return len(self.kinds)

    def row(self, i: int) -> tuple[Shape, Array]:
        return self.shapes[self.kinds[i]], self.tables[self.kinds[i]][self.places[i]]

    def by_kind(self, rows: Indices) -> Iterator[tuple[int, Indices]]:
        """Each kind among these rows, and where in `rows` it is."""
        kinds = self.kinds[rows]
        order = np.argsort(kinds, kind="stable")
        for where in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
            yield int(kinds[where[0]]), where

    def scores(self, results: Array, rows: Indices) -> Array:
        """How many positions of each of these rows are right, and its loss.

        They are the first two of the `results`, where the counts take the objective's place.
        """
        scores, k, several = results[: LOSS + 1], self._n_outputs, len(self.tables) > 1
        if self.hit_test is None:
            return scores
        for kind, where in self.by_kind(rows) if several else [(0, slice(None))]:
            positions = self.shapes[kind].positions
            outputs = results[OUTPUTS][: positions * k, where].T.reshape(-1, k)
            targets = self._targets[kind].take(self.places[rows[where]] if several else rows, 0)
            right = self.hit_test(outputs, targets.reshape(-1, self.n_targets))
            scores[0, where] = right.reshape(-1, positions).sum(axis=1) if positions > 1 else right
        return scores
