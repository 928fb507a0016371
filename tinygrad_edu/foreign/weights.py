"""The numbers of many nodes as one flat array."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..support.arrays import Array
from ..support.attributes import write_all
from ..support.errors import REAL
from .dialect import Dialect
from .held import Path, name_of


class Weights:
    """Nodes, each of one number or of an array. Entry i of a flat array is in `owner[i]`."""

    def __init__(self, nodes: Sequence[Any], paths: Sequence[Path], dialect: Dialect) -> None:
        self.nodes, self.paths, self.dialect = nodes, paths, dialect
        held = [dialect.held(node, "data") for node in nodes]
        self.shapes = [() if type(data) is float else tuple(np.shape(data)) for data in held]
        self.are_scalars = all(isinstance(data, REAL) for data in held)
        sizes = [*map(math.prod, self.shapes)]
        self.starts = np.cumsum([0, *sizes])
        self.owner = np.repeat(np.arange(len(nodes)), sizes)

    def __len__(self) -> int:
        return len(self.owner)

    def name(self, entry: int) -> str:
        k = self.owner[entry]
        index = np.unravel_index(entry - self.starts[k], self.shapes[k]) if self.shapes[k] else ()
        return name_of((*self.paths[k], *map(int, index)))

    def names(self, chosen: Any) -> list[str]:
        """Those of the nodes for which `chosen` is True."""
        return [name_of(path) for path, is_chosen in zip(self.paths, chosen) if is_chosen]

    def by_node(self, entries: Any) -> Any:
        """For each node, whether one of its entries is True."""
        return np.bincount(self.owner[entries], minlength=len(self.nodes)) > 0

    def read(self, role: str) -> Array:
        """All the data, or all the gradients. A gradient of None is 0."""
        if self.are_scalars:
            return np.array([self.dialect.number(node, role) for node in self.nodes])
        flat = np.zeros(len(self))
        for node, start, end in zip(self.nodes, self.starts, self.starts[1:]):
            flat[start:end] = self.dialect.array(node, role).ravel()
        return flat

    def write(self, role: str, flat: Array) -> None:
        if self.are_scalars and role == "data":  # this is done for each trial, so it must be quick
            write_all(self.nodes, self.dialect.data, flat.tolist())
            return
        parts: Any = flat.tolist()
        if not self.are_scalars:
            parts = map(np.reshape, np.split(flat, self.starts[1:-1]), self.shapes)
        for node, numbers in zip(self.nodes, parts):
            self.dialect.write(node, role, numbers)
