"""Backpropagation in slow motion: what each node hands to its parents."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .. import rules
from ..autodiff.gradients import Update, flow_along, sweep
from ..engine import Value
from ..support.text import Printed, digits_of_sum, factor, number, printable
from .graph import SUM, Graph
from .notation import expression, operands_of

Products = list[list[float]]  # the terms of a sum, each as its factors


class Link(NamedTuple):
    parent: int  # its place among the cards
    label: str
    error: str
    after: str  # the parent's gradient so far


class Card(NamedTuple):
    """All that the page and the slides say of one Value, or one box, and of its step."""

    name: str
    how: str
    value: str  # for a box, its size
    forward: str
    heading: str
    lines: list[str]
    links: list[Link]
    tables: list[tuple[str, str, list[list[str]]]]  # the sign before it, its caption, its rows
    departure: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Step(Printed):
    node: Value
    upstream: float  # the node's own gradient, complete by now
    updates: list[Update]  # none for a leaf
    _graph: Graph
    _last_sum: Products  # that went into its gradient, which is written as it was there
    _departure: str  # what the node's hand-written step does instead, if that is wrong

    def _forward(self) -> str:
        """As in "u = 3 × x = 3 × 2 = 6". A dot product has too many numbers to put in."""
        node, graph = self.node, self._graph
        values = {v: written(graph, v) for v in node.parents}
        digits = max(_digits(graph, graph.places[id(node)])[0], 6)
        namings = [graph.names] if node._rule is rules.dot else [graph.names, values]
        forms = dict.fromkeys(expression(node, names, digits) for names in namings)
        return " = ".join([graph.names[node], *filter(None, forms), written(graph, node)])

    def _heading(self) -> str:
        name, how = self._graph.names[self.node], expression(self.node, self._graph.names)
        gradient = number(self.upstream, digits_of_sum(self._last_sum)[1])
        if not self.updates:
            return f"{name} is a leaf. Its gradient is {gradient}."
        return f"{name} = {how} has the gradient {gradient} and hands it on:"

    def _lines(self) -> list[str]:
        return [*map(self._line, self.updates)]

    def _line(self, update: Update) -> str:
        parent, local, before, _ = update
        digits = digits_of_sum(self._sum(update))[0]
        return (
            f"{self._graph.names[parent]}.grad += {factor(local, digits)} × "
            f"{factor(self.upstream, digits)}   ({number(before, digits)} → {self._after(update)})"
        )

    def _sum(self, update: Update) -> Products:
        return [[update.before], [update.local, self.upstream]]

    def _after(self, update: Update) -> str:
        return number(update.after, digits_of_sum(self._sum(update))[1])

    def _text(self) -> str:
        return "\n  ".join(filter(None, [self._heading(), *self._lines(), self._departure]))

    def _card(self) -> Card:
        node, graph = self.node, self._graph
        links = [
            Link(
                graph.places[id(update.parent)],
                f"×{factor(update.local)}",
                number(flow_along(update.local, self.upstream)),
                self._after(update),
            )
            for update in self.updates
        ]
        name, how = graph.names[node], printable(expression(node, graph.names), 48)
        words = self._forward(), self._heading(), self._lines()
        return Card(name, how, written(graph, node), *words, links, [], self._departure)


def steps_of(graph: Graph, departures: Mapping[int, str]) -> Iterator[Step]:
    sums: dict[int, Products] = {}
    for node, upstream, updates in sweep(graph.order, lambda v: graph.slopes[graph.places[id(v)]]):
        words = sums.pop(id(node), []), departures.get(id(node), "")
        step = Step(node, upstream, updates, graph, *words)
        sums |= {id(update.parent): step._sum(update) for update in updates}
        yield step


def written(graph: Graph, node: Value) -> str:
    """A node's value, with the digits that its own sum, and each sum that reads it, needs."""
    n = graph.places[id(node)]
    needed = (_digits(graph, reader)[0] for reader in graph.readers[n])
    return number(graph.data[n], max([_digits(graph, n)[1], *needed]))


def _digits(graph: Graph, n: int) -> tuple[int, int]:
    """For a node's operands and for its value, so that a sum or a difference can be checked."""
    rule = graph.order[n]._rule
    if graph.kinds[n] is not SUM and rule is not rules.squared_error:
        return 3, 3
    numbers = [graph.data[v] if isinstance(v, int) else v for v in graph.operands(n)]
    if graph.kinds[n] is not SUM:
        return digits_of_sum([[numbers[0]], [-numbers[1]]])[0], 3
    return digits_of_sum([*zip(graph.signs(n), numbers)])


def is_stale(node: Value) -> bool:
    """Whether its rule, on its operands' present data, no longer gives the node's own."""
    numbers = [v.data if isinstance(v, Value) else float(v) for v in operands_of(node)]
    try:
        return node._rule is not None and node._rule(*numbers)[0] != node.data
    except (ArithmeticError, ValueError):
        return True
