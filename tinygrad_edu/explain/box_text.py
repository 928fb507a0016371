"""What is said of each box, in the picture, on the page of steps and on the slides."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from .. import rules
from ..autodiff.gradients import flow_along
from ..engine import Value
from ..support.symbols import Symbol, shown, symbol
from ..support.text import count, distinct, listing, printable, subscript
from .boxes import Box, Boxes
from .formula import Formula
from .graph import LEAF, SUM
from .names import Path, family
from .units import Unit

_LETTERS = {*"wuxbgzyc"}  # of the formulas, which no computed box may take for its name


class Table(NamedTuple):
    """A number for each unit of a box."""

    caption: str
    rows: list[list[float]]


class BoxText:
    def __init__(self, boxes: Boxes) -> None:
        self.boxes, self.graph = boxes, boxes.graph
        root = self.graph.names[self.graph.order[-1]]
        self.root = root if self.graph.homes[-1] and root not in _LETTERS - {"y"} else "result"
        self.behind: dict[Box, set[Box]] = {}  # all that leads to each box
        for box in boxes.all:
            self.behind[box] = set(box.sent).union(*map(self.behind.__getitem__, box.sent))
        sources = [box for box in boxes.all[-1].sent if not box.is_leaves]
        is_sum = len(sources) == 1 and len(sources[0].units) > 1 and not sources[0].first.weights
        self.terms = sources[0] if is_sum and sources[0].first.depth else None  # of the loss
        self.names = dict(zip(boxes.all, distinct(self._names())))
        self._formulas = {b: Formula(boxes, b, self.names) for b in boxes.all if b.kind == "units"}

    def _names(self) -> list[str]:
        """The user's, or else h₁, h₂, …, with f for the outputs and ℓ for the terms of the loss."""
        *boxes, root = self.boxes.all
        deepest = [b for b in boxes if b.first.weights and b.first.depth == root.first.depth]
        usual = {self.terms: "ℓ"} | ({deepest[0]: "f"} if len(deepest) == 1 else {})
        names = {root: self.root}
        for k, box in enumerate((box for box in boxes if not box.is_leaves), 1):
            held = [] if box.is_run else self._holders(box)
            own = held[0] if len(held) == 1 and held[0] not in _LETTERS else usual.get(box)
            names[box] = own or shown(symbol("h")) + subscript(k)
        return [names.get(box) or self._name_of_leaves(box, names) for box in self.boxes.all]

    def _name_of_leaves(self, box: Box, names: dict[Box, str]) -> str:
        if held := self._holders(box):
            return ", ".join(held if len(held) <= 3 else [held[0], "…", held[-1]])
        readers = (other for other in self.boxes.all if box in other.sent)
        reader = max(readers, key=lambda other: bool(other.first.weights))  # not a penalty
        return f"weights of {names[reader]}" if box.kind == "weights" else "x"

    @cached_property
    def _owners(self) -> dict[Path, set[Box]]:
        """The boxes that have something under each path."""
        owners = defaultdict(set)
        for n, home in enumerate(self.graph.homes):
            for length in range(1, len(home)):
                owners[home[:length]].add(self.boxes.of[n])
        return owners

    def _holders(self, box: Box) -> list[str]:
        """The shortest paths that lead to this box and to no other, if they cover it."""
        holders = set()
        for unit in box.units:
            home = self.graph.homes[unit.nodes[-1]]
            starts = (home[:length] for length in range(1, len(home)))
            holders.add(next((start for start in starts if self._owners[start] == {box}), home))
        if () in holders:
            return []
        families = {*map(family, holders)}
        if len(holders) > 1 == len(families) == max(map(len, holders)) and all(families):
            return [*families]  # x, for x₁ to x₈
        return sorted((printable("".join(path), 32) for path in holders), key=_in_counting_order)

    def value_names(self) -> dict[Value, str]:
        """A unit's result is named for its place, as h₂[1,3], unless the user has named it."""
        graph = self.graph
        names = {node: graph.names[node] for node in graph.order}
        for box in (box for box in self.boxes.all if box.kind == "units"):
            for i, row in enumerate(box.rows, 1):
                for j, unit in enumerate(row, 1):
                    place = (f"[{i},{j}]" if len(box.rows) > 1 else f"[{j}]") * (len(box.units) > 1)
                    for n, letter in {unit.z: "z", unit.nodes[-1]: self.names[box]}.items():
                        node = graph.order[n]
                        if not graph.names.is_given(node) or isinstance(node.label, Symbol):
                            names[node] = letter + place
        return names

    def formula(self, box: Box) -> str:
        if box.kind == "turns":
            return f"turns 2 to {len(box.units) + 1} of {len(box.units) + 2}"
        if box.kind == "stretch":
            return f"a stretch of {count(len(box.units), 'step')}"
        return "" if box.is_leaves else printable(self._formulas[box].whole(), 60)

    def title(self, box: Box) -> str:
        return (": " if box.is_run else " = ").join(
            filter(None, [self.names[box], self.formula(box)])
        )

    def size(self, box: Box) -> str:
        widths, n = {len(row) for row in box.rows}, len(box.nodes)
        if box.is_leaves and self.boxes.units.inputs >= {*box.nodes}:
            graph = self.graph
            if n > 1 and all(graph.number(leaf) is not None for leaf in box.nodes):
                return f"inputs: a Value for each of {n:,} uses"
            return f"inputs, in {count(n, 'Value')}"
        if box.kind != "units" or (len(box.units) == 1 and not box.first.weights):
            return count(n, "weight" if box.kind == "weights" else "Value")
        if widths == {1} and not box.first.weights:
            is_penalty = all(source.kind == "weights" for source in box.sent)
            return count(len(box.rows), "term" if is_penalty else "row")
        across = "up to " * (len(widths) > 1) + count(max(widths), "unit")
        return f"{count(len(box.rows), 'row')} × {across}" if len(box.rows) > 1 else across

    def remarks(self, box: Box) -> list[str]:
        """Its size, and what the formula and the arrows do not tell."""
        order = self.graph.order
        if box.kind == "stretch":
            ops = dict.fromkeys(printable(order[n]._op, 12) for n in box.nodes if order[n]._op)
            return [f"{self.size(box)}: {listing(ops, 5)}"]
        if box.first.weights:
            return [self.size(box), *self._on_weights(box)]
        if len(box.units) == 1:
            return []
        shares = [s for s in box.sent if order[s.first.z]._rule is rules.softmax]
        if shares and len(box.sent) == 2 and order[box.first.z]._rule is rules.dot:
            return [self.size(box), f"attention, with the shares {self.names[shares[0]]}"]
        hides_sign = self.formula(box).endswith(" + c)²")
        return [self.size(box)] + ["if you wrote − y, c is −y"] * hides_sign

    def _on_weights(self, box: Box) -> list[str]:
        graph, unit = self.graph, box.first
        found, row = [], box.rows[0]
        if self.formula(box).startswith("g("):
            found.append(printable(f"g(z) = {self._formulas[box].activation()}", 70))
        if not unit.sources:
            products = (n for n in unit.nodes if self.boxes.units.weighted[n])
            inputs = sum(len(graph.factors(n)) for n in products if graph.kinds[n] is not SUM)
            found.append(f"each from {count(inputs, 'input')}")
        filters = len({min(other.weights) for other in row})
        if filters < len(row):
            places = count(len(row) // filters, "place")
            found.append(f"{count(filters, 'filter')} at {places}, sharing weights")
        weights = self.boxes.of[unit.weights[0]]
        turns = [other for other in self.boxes.all if weights in other.sent]
        if any(other.kind == "turns" for other in turns) and box in (turns[0], turns[-1]):
            found.append(f"{self.names[weights]}, {'first' if box is turns[0] else 'last'} turn")
        return found

    def is_short_cut(self, source: Box, box: Box) -> bool:
        """Whether a plain sum adds `source` to something that was computed from it."""
        if box.kind != "units" or source.is_leaves or box is self.boxes.all[-1]:
            return False
        is_sum = all(self.graph.kinds[n] in (SUM, LEAF) for n in box.first.nodes)
        return is_sum and any(source in self.behind[other] for other in box.sent)

    def slope(self, unit: Unit) -> float:
        """g′(z), for a unit with an activation."""
        rates = {unit.z: 1.0}
        for n in unit.nodes[unit.nodes.index(unit.z) + 1 :]:
            edges = zip(self.graph.parents[n], self.graph.slopes[n])
            rates[n] = sum(flow_along(slope, rates.get(parent, 0)) for parent, slope in edges)
        return rates[unit.nodes[-1]]

    def dead(self, box: Box) -> set[Unit]:
        """The units whose activation has the slope 0 wherever their weights are used."""
        if not box.first.is_activated:
            return set()
        alive = {min(unit.weights) for unit in box.units if self.slope(unit)}
        return {unit for unit in box.units if min(unit.weights) not in alive}

    def warnings(self, box: Box) -> list[str]:
        dead = len({min(unit.weights) for unit in self.dead(box)})
        if len(box.rows) == 1:
            return [f"× {count(dead, 'unit')} off: slope 0"] * (dead > 0)
        return [f"× {count(dead, 'dead unit')}: slope 0 in every row"] * (dead > 0)

    def table(self, box: Box, caption: str, entry: Callable[[Unit], float]) -> Table:
        return Table(caption, [[*map(entry, row)] for row in box.rows])

    def deltas(self, box: Box) -> Table:
        caption = f"δ = ∂{self.root}/∂{'z' if box.first.is_activated else self.names[box]}"
        if box.kind != "units":
            caption = f"the error that leaves each {self.part(box)}" if box.is_run else "grad"
        return self.table(box, caption, lambda unit: self.boxes.delta(box, unit))

    def values(self, box: Box) -> Table:
        return self.table(box, "value", lambda unit: self.graph.data[unit.nodes[-1]])

    def part(self, box: Box) -> str:
        return {"turns": "turn", "stretch": "step", "units": "unit"}.get(box.kind, "Value")


def _in_counting_order(name: str) -> list[object]:
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"([0-9]+)", name))]
