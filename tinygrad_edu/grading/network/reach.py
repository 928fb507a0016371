"""Which weights get a gradient, and whether the others move the output.

The model's own weights could hide one behind a dead ReLU, and the given row behind a 0. So it is
also run with other weights and rows, first all positive, so that every ReLU is alive.
"""

import operator
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from ...foreign.held import Weights, is_torch
from ...foreign.network import Theirs, is_frozen
from ...support.arrays import Array
from ...support.text import vector
from .their_engine import TheirEngine


class Reach:
    def __init__(self, theirs: Theirs, engine: TheirEngine, weights: Weights, row: Array) -> None:
        self.theirs, self.engine, self.weights, self.row = theirs, engine, weights, row
        self.own = weights.read("data")
        self.trials: list[tuple[Array, Array, Array]] = []  # weights, a row, and the outputs
        self.reached = np.zeros(len(weights.nodes), bool)  # by node
        self.frozen = np.array([is_frozen(node) for node in weights.nodes])
        self.is_large = len(weights) > 2000  # and so slow to run
        self.in_graph: set[int] = set()
        self.other_rows = False  # whether it took them: a token cannot be 0.37

    def follow_gradients(self) -> None:
        """An error for their own weights and row is raised. Ours may be out of their range."""
        self._try(self.own, self.row)
        for w, row in self._settings():
            if (self.reached | self.frozen).all():
                return
            with suppress(Exception):
                self._try(w, row)
                if not self.other_rows and not (self.reached | self.frozen).all():
                    nearby = self.theirs.outputs(row + 1e-3)
                    self.other_rows = not np.array_equal(nearby, self.trials[-1][2])
                continue
            with suppress(Exception):
                self._try(w, self.row)

    def _settings(self) -> Iterator[tuple[Array, Array]]:
        n, rng, shape = len(self.own), self.theirs.rng, self.row.shape
        yield rng.uniform(0.5, 1, n) / n**0.5, rng.uniform(0.2, 1, shape)
        for k in range(1 if self.is_large else 12):
            yield self.theirs.random_weights(n), rng.normal(size=shape) * (1 + k % 3)

    def _try(self, w: Array, row: Array) -> None:
        self.weights.write("data", w)
        self.weights.write("grad", np.zeros(len(w)))
        outputs = self.theirs.run(row)
        numbers = self.theirs.numbers(outputs)
        if nodes := [out for out in outputs if self._has_graph(out)]:
            # Each output counts, and the sum is not constant even for a softmax.
            terms = [f * f * f + f for f in nodes]
            sums = (t.sum() if self.theirs.numbers([t]).size > 1 else t for t in terms)
            root = reduce(operator.add, sums)
            if len(self.trials) == 1:  # some weights got no gradient at the first
                self.in_graph = {*map(id, self.engine.graph(root))}
            self.engine.backward_from(root)
        self.reached[self.weights.owner[self.weights.read("grad") != 0]] = True
        self.trials.append((w, row, numbers))

    def _has_graph(self, out: Any) -> bool:
        return bool(out.requires_grad) if is_torch(out) else self.theirs.foreign.is_node(out)

    def _moved(self, nodes: Any, by: float) -> Iterator[tuple[Array, Array]]:
        """For each trial, the outputs before and after these nodes' numbers are moved."""
        for w, row, before in self.trials:
            step = by * self.theirs.rng.uniform(0.5, 1, len(w)) * nodes[self.weights.owner]
            self.weights.write("data", w + step)
            with suppress(Exception):
                yield before, self.theirs.outputs(row)
                continue
            yield before, before * np.nan

    def repeats_itself(self) -> bool:
        """With dropout, two calls may agree by chance, but not those of all the trials."""
        return all(np.array_equal(*pair, equal_nan=True) for pair in self._moved(self.reached, 0))

    def nudge_shows(self, nodes: Any) -> str:
        """Evidence that the output has a slope by them. Once may be a kink, so it takes twice."""
        moved = (m for m in self._moved(nodes, 0.01) if (abs(m[1] - m[0]) > _noise(m[0])).any())
        first, second = next(moved, None), next(moved, None)
        return vector(first[1] - first[0]) if first and second else ""

    def unread(self, nodes: Any) -> Any:
        """Those outside the graph. One within may be multiplied by 0, as by a first state."""
        return nodes & np.array([id(node) not in self.in_graph for node in self.weights.nodes])

    def never_matter(self, nodes: Any) -> bool:
        pairs = (
            pair for by in (3, -3)[: 1 if self.is_large else 2] for pair in self._moved(nodes, by)
        )
        return all(np.array_equal(before, after) for before, after in pairs)


def _noise(outputs: Array) -> Any:
    single = np.array_equal(outputs, outputs.astype(np.float32))
    return (1e-5 if single else 1e-10) * (1 + abs(outputs))
