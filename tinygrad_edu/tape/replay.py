"""What the two replays have in common."""

import math
from collections.abc import Iterable

import numpy as np

from ..engine import Value
from ..support.arrays import Array
from .placeholder import LOCK
from .program import Program

SLICE = 0.1  # seconds of work, by estimate, between chances to show progress or to stop


def seconds(backend: str, program: Program, n_batches: int, n_rows: int) -> float:
    """About how long batches with this many rows in all take. It is counted, never timed."""
    per_step = 5e-6 if backend == "numpy" else 1e-7
    per_batch = per_step * (2 + len(program.steps)) + 2e-9 * program.n_shared
    return n_batches * per_batch + n_rows * program.work * 2e-9


class Replay:
    """Runs a program over rows. It is for one thread at a time, inside `np.errstate`.

    A run is *sound* if every value in it, and every gradient asked for, is finite.
    """

    most_rows: int  # that `_run` takes at once

    def __init__(self, program: Program, shared: Array, shared_grads: Array) -> None:
        self.program, self.shared, self.shared_grads = program, shared, shared_grads
        self.shared[program.constant_slots] = program.constants
        self.weights = self.shared[: program.n_trained]
        self.gradient = self.shared_grads[: program.n_trained]

    def read(self, leaves: Iterable[Value]) -> None:
        with LOCK:
            self.shared[self.program.leaf_slots] = [leaf.data for leaf in leaves]

    def run(self, rows: Array, outputs: Array, seed: float | None = None) -> bool:
        """Write `outputs`, shaped (outputs, rows), and return whether the run was sound.

        With a seed, `gradient` becomes that of seed × the sum of output 0 over the rows.
        """
        n = len(rows)
        if n <= self.most_rows:
            return self._run(rows, outputs, seed)
        size = math.ceil(n / math.ceil(n / self.most_rows))
        gradient = np.zeros_like(self.gradient)
        for start in range(0, n, size):
            if not self._run(rows[start : start + size], outputs[:, start : start + size], seed):
                return False
            if seed is not None:
                gradient += self.gradient
        self.gradient[:] = gradient
        return finite(gradient)

    def _run(self, rows: Array, outputs: Array, seed: float | None) -> bool:
        raise NotImplementedError


def finite(numbers: Array) -> bool:
    """Whether all are finite. One quick product settles it, unless some are huge."""
    return math.isfinite(numbers.dot(numbers)) or bool(np.isfinite(numbers).all())


def aligned(size: int) -> Array:
    """Zeros that start on a cache line, since a vector load across two lines costs double."""
    memory = np.zeros(size + 8)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + size]
