"""What the two replays have in common."""

from collections.abc import Iterable

import numpy as np

from ..arrays import Array
from ..engine import Value
from .program import Program
from .unknown import LOCK


class Replay:
    """Runs a program over rows. It is for one thread at a time.

    A run is *sound* if the sum of the squares of its numbers is finite. That rules out NaN and
    infinity, and also any overflow that summing in another order than the engine's could hide.
    """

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
        raise NotImplementedError


def aligned(size: int) -> Array:
    """Zeros that start on a cache line, since a vector load across two lines costs double."""
    memory = np.zeros(size + 8)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + size]
