"""Find the matrix form of a graph of scalars: units that do the same job share a box.

Units with weights do the same job if they have the same ops and lie equally deep. Others do if
they have the same ops and the same boxes read them. So the boxes depend neither on the number of
rows nor on a layer's width. Where there are still too many, a run of them becomes one.
"""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Literal, TypeVar

from ..autodiff.gradients import flow_along
from ..engine import Value
from .graph import Graph
from .names import family
from .units import Unit, Units

MOST_VALUES = 60  # in a graph that is shown whole
_MOST_BOXES = 60
_MOST_COMPUTED = 36
_MORE_LEAVES = 5  # boxes of leaves, beyond one for each layer
_FEWEST_TURNS = 4  # that are folded
_ENDS, _STRETCHES = 3, 4  # of a long chain: the boxes that stay at each end, and the runs between
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(eq=False)
class Box:
    kind: Literal["units", "turns", "stretch", "weights", "leaves"]
    rows: list[list[Unit]]  # a run has one row, with a unit for each turn, or each box, in it
    sent: dict["Box", float] = field(default_factory=dict)  # the length of the error, to each

    @property
    def first(self) -> Unit:
        return self.rows[0][0]

    @cached_property
    def units(self) -> list[Unit]:
        return [*chain(*self.rows)]

    @cached_property
    def nodes(self) -> list[int]:
        return [n for unit in self.units for n in unit.nodes]

    @property
    def is_run(self) -> bool:
        return self.kind in ("turns", "stretch")

    @property
    def is_leaves(self) -> bool:
        return self.kind in ("weights", "leaves")


def fits(order: Sequence[Value], most: int = MOST_VALUES) -> bool:
    """Whether a graph is small enough to be shown Value by Value."""
    return len(order) <= most and sum(len(node.parents) for node in order) <= 2 * most


class Boxes:
    """`all` has each box after those that it reads, and `of` has each node's box."""

    def __init__(self, graph: Graph, gradients: Sequence[float]) -> None:
        self.graph, self.gradients, self.units = graph, gradients, Units(graph)
        computed = _folded(self._computed())
        self.of = {n: box for box in computed for n in box.nodes}
        layers = sum(box.is_run or bool(box.first.weights) for box in computed)
        leaves = self._leaves(room=min(layers + _MORE_LEAVES, _MOST_BOXES - len(computed)))
        self.of |= {n: box for box in leaves for n in box.nodes}
        self.all = leaves + computed
        for box in computed:
            errors = self.handed_on(box.nodes)
            for source, nodes in grouped(errors, self.of.__getitem__).items():
                box.sent[source] = math.hypot(*map(errors.__getitem__, nodes))

    def handed_on(self, nodes: Sequence[int]) -> dict[int, float]:
        """The error that these nodes, together, hand to each of their parents outside."""
        inside, errors = set(nodes), defaultdict[int, float](float)
        for n in nodes:
            for parent, slope in zip(self.graph.parents[n], self.graph.slopes[n]):
                if parent not in inside:
                    errors[parent] += flow_along(slope, self.gradients[n])
        return errors

    def delta(self, box: Box, unit: Unit) -> float:
        """A unit's δ. For a part of a run, it is the length of the error that goes on from it."""
        if not box.is_run:
            return self.gradients[unit.z]
        errors = self.handed_on(unit.nodes)
        onwards = [error for n, error in errors.items() if self.graph.parents[n]]
        return math.hypot(*(onwards or errors.values()))

    def _computed(self) -> list[Box]:
        graph, units = self.graph, self.units
        families = {w: family(graph.homes[w]) for w in units.weights}
        groups: dict[Hashable, list[Unit]] = {}
        readers = defaultdict[Unit, set[int]](set)
        for unit in reversed(units.computed):
            computed = filter(graph.parents.__getitem__, unit.nodes)
            ops = frozenset(
                (graph.kinds[n], graph.order[n]._op, units.nesting[n]) for n in computed
            )
            read_by = readers.pop(unit, set())
            job = frozenset(map(families.get, unit.weights) if unit.weights else read_by)
            key = unit.depth, ops, job
            (group := groups.setdefault(key, [])).append(unit)
            for source in unit.sources:
                readers[source].add(id(group))
        found = sorted(reversed(groups.values()), key=lambda g: (g[0].depth, not g[0].weights))
        return [Box("units", self._laid_out(group)) for group in found]

    def _laid_out(self, units: list[Unit]) -> list[list[Unit]]:
        """In rows. Units that share weights share a column, and others follow their sources."""
        units.sort(key=lambda unit: (unit.row, unit.rank))
        columns: dict[int, tuple[list[int], int]] = {}
        for unit in units:
            if unit.weights and (w := min(unit.weights)) not in columns:
                homes = ("".join(self.graph.homes[n]) for n in unit.weights)
                indices = ([*map(int, re.findall(r"\d+", home))] for home in homes)
                columns[w] = min(filter(None, indices), default=[]), len(columns)
        if columns:
            units.sort(key=lambda unit: (unit.row, columns[min(unit.weights)]))
        else:
            units.sort(key=lambda unit: (unit.row, sorted(s.column for s in unit.sources)))
        rows = [*grouped(units, lambda unit: unit.row).values()]
        for row in rows:
            for column, unit in enumerate(row):
                unit.column = column
        return rows

    def _leaves(self, room: int) -> list[Box]:
        """Weights go by the boxes that they serve, and other leaves by their names."""
        graph, units = self.graph, self.units
        served = defaultdict[int, set[Box]](set)
        for unit in units.computed:
            for w in unit.weights:
                served[w].add(self.of[unit.z])

        def job(n: int) -> Hashable:
            return frozenset(served[n]) if n in served else family(graph.homes[n])

        leaves = (n for n in range(len(graph.order)) if n not in self.of)
        groups = [*grouped(leaves, job).values()]
        if len(groups) > room:
            groups.sort(key=len, reverse=True)
            groups[room - 1 :] = [[*chain(*groups[room - 1 :])]]
        return [
            Box(
                "weights" if served.keys() >= {*nodes} else "leaves", [[units.of[n] for n in nodes]]
            )
            for nodes in groups
        ]


def _folded(boxes: list[Box]) -> list[Box]:
    """A recurrent net keeps its first and last turn, and a long chain its two ends."""
    depths = defaultdict[int, set[int]](set)  # at which each weight is used
    for unit in (unit for box in boxes for unit in box.units):
        for w in unit.weights:
            depths[w].add(unit.depth)
    starts = max(map(sorted, depths.values()), key=lambda d: (len(d), -d[0]), default=[])
    if len(starts) >= _FEWEST_TURNS:
        turns = grouped(boxes, lambda box: max(bisect_right(starts, box.first.depth), 1))
        first, *between, last = turns.values()
        boxes = [*first, _run("turns", ([*chain(*(b.nodes for b in t))] for t in between)), *last]
    if len(boxes) <= _MOST_COMPUTED:
        return boxes
    between_ends = [box.nodes for box in boxes[_ENDS:-_ENDS]]
    size = math.ceil(len(between_ends) / _STRETCHES)
    runs = (_run("stretch", between_ends[k : k + size]) for k in range(0, len(between_ends), size))
    return [*boxes[:_ENDS], *runs, *boxes[-_ENDS:]]


def _run(kind: Literal["turns", "stretch"], parts: Iterable[list[int]]) -> Box:
    return Box(kind, [[Unit(nodes, nodes[-1]) for nodes in parts]])


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
