"""What is kept of a whole run for its plot, in bounded memory."""

import math
from dataclasses import dataclass, field

import numpy as np

from ...foreign.held import Path, name_of
from ...foreign.weights import Weights
from ...support.arrays import Array

_MOST_STRETCHES = 1024
_MOST_LAYERS = 24


@dataclass
class Run:
    """The lowest and the highest loss of each stretch of steps, so that no swing is hidden."""

    steps: int = 0
    width: int = 1  # of a stretch
    lows: list[float] = field(default_factory=list)
    highs: list[float] = field(default_factory=list)
    layers: list[str] = field(default_factory=list)
    lengths: dict[int, Array] = field(default_factory=dict)  # of each layer's gradient, by step

    def add(self, loss: float) -> None:
        lows, highs = self.lows, self.highs
        if self.steps % self.width == 0:
            if len(lows) == _MOST_STRETCHES:
                lows[:] = map(min, lows[::2], lows[1::2])
                highs[:] = map(max, highs[::2], highs[1::2])
                self.width *= 2
            lows.append(math.inf)
            highs.append(-math.inf)
        self.steps += 1
        if loss < lows[-1]:
            lows[-1] = loss
        if loss > highs[-1]:
            highs[-1] = loss


def layers_of(weights: Weights) -> tuple[list[str], Array]:
    """The names of the first parts into which the model falls, and for each entry its part."""
    paths = weights.paths
    for depth in range(1, max(map(len, paths)) + 1):
        parts: dict[Path, int] = {}
        of_node = [parts.setdefault(path[:depth], len(parts)) for path in paths]
        are_lists = not weights.are_scalars and all(
            len(path) == depth + 1 and isinstance(path[-1], int) for path in paths
        )
        is_each_alone = weights.are_scalars and len(parts) == len(paths) > 3
        if 1 < len(parts) <= _MOST_LAYERS and not are_lists and not is_each_alone:
            names = (f"model{name}" if name[0] == "[" else name for name in map(name_of, parts))
            return [*names], np.array(of_node)[weights.owner]
    return ["all weights"], np.zeros(len(weights), int)
