"""Cut a graph into units: w·x + b with its activation is one, however the sum was written.

A sum or a product that has one reader belongs to that reader. But a weighted sum ends at its
activation, so that an output f is not swallowed by the (f − y)² that reads it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from .. import rules
from .graph import CHOICE, DOT, FUNCTION, LEAF, PRODUCT, SUM, Graph, Operand, weights_and_inputs

_DEEPEST = 4  # brackets within brackets, in one unit
_LONGEST = 16  # ops in an activation


@dataclass(eq=False, slots=True)
class Unit:
    nodes: list[int]  # in topological order. The last is its result, and no other is read outside
    z: int  # the node whose gradient is its δ
    weights: list[int] = field(default_factory=list)
    sources: list["Unit"] = field(default_factory=list)  # the computed units that it reads
    depth: int = 0  # the most units with weights on any way to it, itself included
    row: int = 0  # the term of the loss that it serves first
    column: int = 0  # in its box
    rank: int = 0  # when it is reached, on a walk from the root through each sum's terms in order

    @property
    def is_activated(self) -> bool:
        return self.z != self.nodes[-1]


class Units:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.weights, self.inputs = weights_and_inputs(graph)
        self._pure: dict[int, bool] = {}
        self.weighted = [False] * len(graph.order)  # a w × x, or a sum of them
        for n in range(len(graph.order)):
            self.weighted[n] = self._is_weighted(n)
        self.nesting = [0] * len(graph.order)
        self._find_units(bare=set())
        if bare := self._unevenly_activated():
            self._find_units(bare)
        self._find_rows()
        self._join_rows()

    def _find_units(self, bare: set[int]) -> None:
        self.of: list[Unit] = self._cut(bare)
        self.all = [unit for n, unit in enumerate(self.of) if unit.nodes[-1] == n]
        self.computed = [unit for unit in self.all if self.graph.parents[unit.nodes[-1]]]
        for unit in self.computed:
            self._connect(unit)

    def _unevenly_activated(self) -> set[int]:
        """Each z of a layer whose weights meet an activation in some rows only, as with `if`."""
        layers, found = defaultdict(list), defaultdict(set)
        for unit in (unit for unit in self.computed if unit.weights):
            layer = unit.depth, self.graph.order[unit.nodes[-1]]._op if unit.is_activated else None
            layers[layer].append(unit.z)
            found[unit.depth, min(unit.weights)].add(layer)
        uneven = {layer for both in found.values() if len(both) > 1 for layer in both}
        return {z for layer in uneven for z in layers[layer]}

    def _is_weighted(self, n: int) -> bool:
        kind, parents = self.graph.kinds[n], self.graph.parents[n]
        if kind is SUM:
            return any(self.weighted[p] and self._is_term_of(p, n) for p in parents)
        has_weight = kind in (PRODUCT, DOT) and not self.weights.isdisjoint(parents)
        return has_weight and not self.graph.is_square(n)

    def _is_term_of(self, n: int, total: int) -> bool:
        """Whether a weighted node goes on in this sum, which then adds nothing of another sort."""
        graph = self.graph
        if len(graph.readers[n]) > 1 or graph.kinds[n] is PRODUCT:
            return len(graph.readers[n]) == 1
        if total not in self._pure:
            self._pure[total] = all(self._fits_sum(v, total) for v in graph.operands(total))
        return self._pure[total]

    def _fits_sum(self, term: Operand, total: int) -> bool:
        graph = self.graph
        if isinstance(term, int) and self.weighted[term]:
            return len(graph.readers[term]) == 1
        if isinstance(term, int) and term in self.weights:
            return True
        if graph.number(term) != 0 or -1 in graph.signs(total):
            return False
        # A 0 starts a sum, or is a bias. But that of (f + 0)² is a target.
        return not any(self._is_power(r) or graph.is_square(r) for r in graph.readers[total])

    def _belongs(self, n: int, reader: int) -> bool:
        """Whether a node is part of its only reader's unit."""
        graph = self.graph
        kind, outer = graph.kinds[n], graph.kinds[reader]
        if kind is LEAF:
            return not (graph.homes[n] or n in self.weights or n in self.inputs)
        if self.weighted[n]:
            return self._is_term_of(n, reader) if outer is SUM else self._is_activation(reader)
        if kind is CHOICE or kind is FUNCTION:
            return kind is CHOICE and graph.order[n]._op == graph.order[reader]._op
        if self.nesting[reader] >= _DEEPEST and not (kind is outer is SUM):
            return False
        if outer is PRODUCT:
            return not self.weighted[reader]
        return outer is SUM or self._is_activation(reader) or self._is_power(reader)

    def _is_power(self, n: int) -> bool:
        node = self.graph.order[n]
        return node._rule is rules.power or node._op.startswith(("**", "^", "pow"))

    def _is_activation(self, n: int) -> bool:
        if self.graph.kinds[n] is not FUNCTION or self._is_power(n):
            return False
        return self.graph.order[n]._rule is rules.leaky_relu or len(self.graph.operands(n)) == 1

    def _written_activations(self) -> dict[int, list[int]]:
        """Each z whose activation has several ops, as 1 / (1 + exp(−z)) has, with
        those ops. They depend on z alone, and only the last one's result is used.
        """
        graph, origins, ops = self.graph, dict[int, int](), defaultdict(list)
        for n, parents in enumerate(graph.parents):
            if parents and not self.weighted[n]:
                variables = (p for p in parents if graph.number(p) is None)
                z, *others = {p if self.weighted[p] else origins.get(p, -1) for p in variables} or {
                    -1
                }
                if z >= 0 and not others:
                    origins[n] = z
                    ops[z].append(n)

        found = {z: self._activation_among(z, nodes) for z, nodes in ops.items()}
        return {z: nodes for z, nodes in found.items() if nodes}

    def _activation_among(self, z: int, nodes: list[int]) -> list[int]:
        """All these ops, if only weights read their result. Elsewhere a sigmoid's value tells."""
        graph = self.graph
        readers = graph.readers[nodes[-1]]
        if not (readers and len(nodes) <= _LONGEST and all(self.weighted[r] for r in readers)):
            sigmoid, nodes = rules.sigmoid(graph.data[z])[0], nodes[:5]
            while len(nodes) > 2 and (
                graph.kinds[nodes[-1]] is SUM or not math.isclose(graph.data[nodes[-1]], sigmoid)
            ):
                nodes.pop()
            if len(nodes) <= 2:
                return []
        return nodes if all({*graph.readers[n]} <= {*nodes} for n in (z, *nodes[:-1])) else []

    def _cut(self, bare: set[int]) -> list[Unit]:
        """A z that is `bare` ends its unit."""
        graph, units = self.graph, dict[int, Unit]()
        activations = {z: ops for z, ops in self._written_activations().items() if z not in bare}
        results = {n: ops[-1] for z, ops in activations.items() for n in (z, *ops[:-1])}
        ends = bare | {*results.values()}
        for n in reversed(range(len(graph.order))):
            readers = graph.readers[n]
            if n in results:
                unit = units[n] = units[results[n]]
                unit.nodes.append(n)
                unit.z = n  # of these nodes, z comes last
                self.nesting[n] = 1
                continue
            if n in ends or len(readers) != 1 or not self._belongs(n, reader := readers[0]):
                units[n], self.nesting[n] = Unit([n], n), 0
                continue
            unit = units[n] = units[reader]
            unit.nodes.append(n)
            goes_on = graph.kinds[n] is graph.kinds[reader] is not PRODUCT
            self.nesting[n] = self.nesting[reader] + (not goes_on)
            if self.weighted[n] and graph.kinds[reader] is FUNCTION:
                unit.z = n
        for unit in set(units.values()):
            unit.nodes.reverse()
        return [*reversed(units.values())]

    def _in_order(self, n: int) -> list[int]:
        """A node's parents. A set has lost their order, but a sum's earlier terms lie deeper."""
        parents, kinds = self.graph.parents[n], self.graph.kinds
        goes_on = kinds[n] is kinds[parents[-1]] is SUM and self.of[parents[-1]] is self.of[n]
        return parents[::-1] if goes_on and kinds[parents[0]] is not SUM else parents

    def _connect(self, unit: Unit) -> None:
        graph, sources, stack = self.graph, dict[Unit, None](), [unit.nodes[-1]]
        seen = set()
        while stack:
            if (n := stack.pop()) in seen:
                continue
            seen.add(n)
            if self.of[n] is unit:
                stack += reversed(self._in_order(n)) if graph.parents[n] else ()
            elif graph.parents[n]:
                sources[self.of[n]] = None
            elif n in self.weights and self.weighted[unit.z]:
                unit.weights.append(n)
        unit.sources = [*sources]
        unit.depth = max((source.depth for source in sources), default=0) + bool(unit.weights)

    def _find_rows(self) -> None:
        """Each term of the loss starts a row."""
        loss = self.of[-1]
        while len(loss.sources) == 1 and not loss.weights:
            loss = loss.sources[0]
        is_sum = not loss.weights and any(self.graph.kinds[n] is SUM for n in loss.nodes)
        ranks = count(1)
        for row, term in enumerate(loss.sources):
            stack = [term]
            while stack:
                if not (unit := stack.pop()).rank:
                    unit.rank, unit.row = next(ranks), row if is_sum else 0
                    stack += reversed(unit.sources)

    def _join_rows(self) -> None:
        """The terms for several outputs of one example read the same units, and share a row."""
        first_layer = [unit for unit in self.computed if unit.weights and not unit.sources]
        if len({unit.row for unit in first_layer}) == len(first_layer):  # it is also the last
            uses = defaultdict[int, Iterator[int]](count)
            for unit in sorted(first_layer, key=lambda unit: unit.row):
                unit.row = next(uses[min(unit.weights)])
        for unit in self.computed:
            unit.row = min(unit.row, max((source.row for source in unit.sources), default=unit.row))
