"""Which weights get a gradient, and whether the others move the output.

The model's own weights could hide one behind a dead ReLU, and the given row behind a 0. So it is
also run with other weights and rows, first all positive, so that every ReLU is alive.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from ...check.arrays.slopes import Arrays, Function, Mover
from ...foreign.errors import TheirError
from ...foreign.network import Network, NoOutput
from ...foreign.weights import Weights
from ...support.arrays import Array
from ...support.progress import alive
from ...support.text import vector


class Reach:
    def __init__(self, network: Network, weights: Weights, frozen: Any, row: Array) -> None:
        self.network, self.weights, self.frozen, self.row = network, weights, frozen, row
        self.own = weights.read("data")
        self.trials: list[tuple[Array, Array, Array]] = []  # weights, a row, and the outputs
        self.reached = np.zeros(len(weights.nodes), bool)  # by node
        self.is_large = len(weights) > 2000  # and so slow to run
        self.in_graph: set[int] = set()
        self.other_rows = False  # whether it took them: a token cannot be 0.37

    def follow_gradients(self) -> None:
        """An error for their own weights and row is raised. Ours may be out of their range."""
        self._try(self.own, self.row)
        for w, row in self._settings():
            if (self.reached | self.frozen).all():
                return
            with suppress(TheirError, NoOutput):
                self._try(w, row)
                if not self.other_rows and not (self.reached | self.frozen).all():
                    nearby = self.network.outputs(row + 1e-3)
                    self.other_rows = not np.array_equal(nearby, self.trials[-1][2])
                continue
            with suppress(TheirError, NoOutput):
                self._try(w, self.row)

    def _settings(self) -> Iterator[tuple[Array, Array]]:
        n, rng, shape = len(self.own), self.network.rng, self.row.shape
        yield rng.uniform(0.5, 1, n) / n**0.5, rng.uniform(0.2, 1, shape)
        for k in range(1 if self.is_large else 12):
            yield self.network.random_weights(n), rng.normal(size=shape) * (1 + k % 3)

    def _run(self, w: Array, row: Array) -> list[Any]:
        alive()
        self.weights.write("data", w)
        return self.network.run(row)

    def _try(self, w: Array, row: Array) -> None:
        network = self.network
        numbers = network.numbers(outputs := self._run(w, row))
        if len(self.trials) == 1:  # some weights got no gradient at the first
            self.in_graph = {*map(id, self._graph(outputs))}
        dout = network.rng.uniform(0.5, 1.5, len(numbers))  # unequal, or a softmax would be flat
        self.reached |= self.weights.by_node(network.gradients(self.weights, outputs, dout) != 0)
        self.trials.append((w, row, numbers))

    def _graph(self, outputs: list[Any]) -> Iterator[Any]:
        dialect = self.network.dialect
        return dialect.graph(*filter(dialect.can_go_back_from, outputs))

    def _moved(self, nodes: Any, by: float) -> Iterator[tuple[Array, Array]]:
        """For each trial, the outputs before and after these nodes' numbers are moved."""
        for w, row, before in self.trials:
            step = by * self.network.rng.uniform(0.5, 1, len(w)) * nodes[self.weights.owner]
            after = before * np.nan
            with suppress(TheirError, NoOutput):
                after = self.network.numbers(self._run(w + step, row))
            yield before, after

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
        steps = (3, -3)[: 1 if self.is_large else 2]
        return all(np.array_equal(*pair) for by in steps for pair in self._moved(nodes, by))

    def only_added(self, nodes: Any) -> Any:
        """Of these nodes, those that the graph reads in sums alone, as it does a bias."""
        dialect, w = (
            self.network.dialect,
            self.own + self.network.rng.uniform(0.1, 0.2, len(self.own)),
        )
        wanted = {id(node) for node, is_wanted in zip(self.weights.nodes, nodes) if is_wanted}
        in_sums: dict[int, bool] = {}
        with suppress(TheirError, NoOutput):
            for reader in self._graph(self._run(w, self.row)):
                parents = dialect.parents(reader)
                for key in wanted.intersection(map(id, parents)):
                    numbers = [dialect.array(node, "data") for node in (reader, *parents)]
                    in_sums[key] = in_sums.get(key, True) and _is_sum(*numbers)
        return np.array([in_sums.get(id(node), False) for node in self.weights.nodes])

    def slopes_two_ways(self) -> Iterator[tuple[float, float, bool]]:
        """Along a few directions: the slope by differences, that by backward, and if they agree."""
        network, moves = self.network, self.reached[self.weights.owner]
        off_kinks = 0.1 * (self.own.std() or 1) * network.rng.normal(size=len(moves)) * moves
        w = self.own + off_kinks

        def forward(inputs: Arrays) -> Array:
            return network.numbers(self._run(inputs["w"], self.row))

        @cache
        def gradient(scale: float) -> Array:
            return network.gradients(self.weights, self._run(w, self.row), scale * dout) / scale

        with suppress(TheirError, NoOutput):
            mover = Mover(Function({"w": w}, forward, lambda *_: {}), "w")
            dout = network.rng.normal(size=len(mover.out))
            for _ in range(4 if moves.any() else 0):
                direction = network.rng.normal(size=len(w)) * moves * 3 / moves.sum() ** 0.5
                slopes, slack = mover.along(direction)
                true, allowed = float(dout @ slopes), 4 * float(abs(dout) @ slack)
                # An engine that clips its gradients is right for small ones.
                gaps = (abs(gradient(scale) @ direction - true) for scale in (1, 1e-4))
                agree = any(gap <= allowed + 0.01 * abs(true) for gap in gaps)
                if not agree or abs(true) > 2 * allowed:
                    yield true, float(gradient(1) @ direction), agree


def _is_sum(result: Array, *terms: Array) -> bool:
    with suppress(ValueError):  # their shapes do not fit
        return len(terms) > 1 and np.allclose(result, sum(terms), rtol=1e-5)
    return False


def _noise(outputs: Array) -> Any:
    single = np.array_equal(outputs, outputs.astype(np.float32))
    return (1e-5 if single else 1e-10) * (1 + abs(outputs))
