"""A graph as plain lists, with each node's kind of op, and which of its leaves are weights."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property

from .. import rules
from ..engine import Value
from .names import Names, Path
from .notation import is_built_in, operands_of

# An int is a node's place in the order, and a float is a plain number. As 1 == 1.0, operands are
# compared by `is`: each place is one object, the one in `Graph.places`.
Operand = int | float
Kind = IntEnum("Kind", ["LEAF", "SUM", "PRODUCT", "DOT", "CHOICE", "FUNCTION"])
LEAF, SUM, PRODUCT, DOT, CHOICE, FUNCTION = Kind

_KINDS: dict[object, Kind] = {
    **dict.fromkeys([rules.add, rules.sub, rules.total], SUM),
    **dict.fromkeys([rules.mul, rules.div, rules.neg], PRODUCT),
    **dict.fromkeys([rules.maximum, rules.minimum], CHOICE),
    rules.dot: DOT,
}


class Graph:
    """The numbers are those of the moment at which it was made."""

    def __init__(self, order: Sequence[Value], names: Names) -> None:
        self.order, self.names = order, names
        self.places = {id(node): n for n, node in enumerate(order)}
        self.data = [node.data for node in order]
        self.slopes = [node.local_grads for node in order]
        self.parents = [[self.places[id(p)] for p in node.parents] for node in order]

    @cached_property
    def readers(self) -> list[list[int]]:
        """In u × u the node u has one reader. In u + u it has two, as it is two terms."""
        readers: list[list[int]] = [[] for _ in self.order]
        for n, parents in enumerate(self.parents):
            for parent in parents if self.kinds[n] is SUM else set(parents):
                readers[parent].append(n)
        return readers

    @cached_property
    def kinds(self) -> list[Kind]:
        return [
            _KINDS.get(node._rule) or self._kind_by_hand(n) for n, node in enumerate(self.order)
        ]

    @cached_property
    def homes(self) -> list[Path]:
        return [*map(self.names.home, self.order)]

    def _kind_by_hand(self, n: int) -> Kind:
        """An op that is not ours is known by its sign, or else by what it does."""
        op, numbers = self.order[n]._op, [self.data[p] for p in self.parents[n]]
        if not numbers:
            return LEAF
        if is_built_in(self.order[n]) or len(operands_of(self.order[n])) > len(numbers):
            return FUNCTION
        if op in ("+", "*"):
            return SUM if op == "+" else PRODUCT
        slopes = [*self.slopes[n]]
        if len(numbers) == 2 and slopes == numbers[::-1] and math.prod(numbers) == self.data[n]:
            return PRODUCT
        added = sum(slope * x for slope, x in zip(slopes, numbers))
        is_sum = {*map(abs, slopes)} == {1} and math.isclose(added, self.data[n])
        return SUM if is_sum and len(numbers) > 1 else FUNCTION

    def operands(self, n: int) -> Sequence[Operand]:
        """In the order in which they were written. NaN is a number that the op has not kept."""
        node, parents = self.order[n], self.parents[n]
        if len(operands_of(node)) == len(parents) > 1:
            return parents
        found: list[Operand] = [
            self.places[id(v)] if isinstance(v, Value) else float(v) for v in operands_of(node)
        ]
        if node._rule is rules.neg:
            return [-1.0, *found]
        is_short = len(found) == 1 and not is_built_in(node) and self.kinds[n] is not FUNCTION
        return found + [math.nan] * is_short

    def signs(self, n: int) -> list[int]:
        """Those of a sum's operands."""
        node, signs = self.order[n], [1] * len(self.operands(n))
        if is_built_in(node) or node._op == "+":
            return [1, -1] if node._rule is rules.sub else signs
        return [-1 if slope < 0 else 1 for slope in self.slopes[n]]

    def factors(self, n: int) -> list[tuple[Operand, Operand]]:
        """The pairs that a product or a dot product multiplies."""
        operands = self.operands(n)
        if len(operands) == 2:
            return [(operands[0], operands[1])]
        half = len(operands) // 2
        return [*zip(operands[:half], operands[half:])]

    def is_square(self, n: int) -> bool:
        """Whether a node is w × w or w·w, as in a penalty."""
        parents = self.parents[n]
        half = len(parents) // 2
        return self.kinds[n] is not SUM and half > 0 and parents[:half] == parents[half:]

    def leaves(self, operands: Sequence[Operand]) -> list[int]:
        return [v for v in operands if isinstance(v, int) and not self.parents[v]]

    def number(self, operand: Operand) -> float | None:
        """A plain number, also if it was wrapped in a leaf, or negated, for one use."""
        if not isinstance(operand, int):
            return operand
        if self.homes[operand] or len(self.readers[operand]) > 1:
            return None
        parents = self.parents[operand]
        if not parents:
            return self.data[operand]
        if self.kinds[operand] is not PRODUCT or any(map(self.parents.__getitem__, parents)):
            return None
        factors = [*map(self.number, self.operands(operand))]
        return self.data[operand] if -1 in factors and None not in factors else None


def weights_and_inputs(graph: Graph) -> tuple[set[int], set[int]]:
    """The leaves that are the w and b of some w·x + b, and those that are its x.

    In the graph w × x is x × w. But a unit's weights are used wherever its bias is, and
    nowhere else. And a leaf that nobody holds, and that is used once, cannot be trained.
    """
    sums = _outermost_sums(graph)
    products, alone = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for n, kind in enumerate(graph.kinds):
        if kind is PRODUCT or kind is DOT:
            products[sums[n]].append(n)
        if kind is SUM or kind is DOT:
            for v in graph.leaves(graph.parents[n] if kind is SUM else graph.operands(n)[-1:]):
                alone[sums[n]] += [v] * (graph.number(v) != 0)

    leaves = _Leaves(graph, sums)
    for outermost, nodes in products.items():
        pairs = [pair for n in nodes for pair in graph.factors(n) if pair[0] is not pair[1]]
        leaves.sort_out(pairs, alone[outermost], in_order=graph.kinds[nodes[0]] is DOT)
    weights = leaves.weights | (leaves.factors - leaves.weighed)
    return weights, leaves.inputs - weights


def _outermost_sums(graph: Graph) -> list[int]:
    """For each node, the sum that it is a term of, or else the node itself."""
    sums = [*range(len(graph.order))]
    for n in reversed(sums[:-1]):
        readers = graph.readers[n]
        if len(readers) == 1 and graph.kinds[readers[0]] is SUM:
            sums[n] = sums[readers[0]]
    return sums


class _Leaves:
    def __init__(self, graph: Graph, sums: list[int]) -> None:
        self.graph, self.weights, self.inputs = graph, set[int](), set[int]()
        # The h of a lone gate × h is no weight if it is the x of some w·x, as a first state is.
        self.factors, self.weighed = set[int](), set[int]()
        leaves = [n for n, kind in enumerate(graph.kinds) if kind is LEAF]
        self.repeats = Counter(graph.data[n] for n in leaves)
        readers_of_leaves = {reader for n in leaves for reader in graph.readers[n]}
        penalties = {
            r for r in readers_of_leaves if graph.kinds[r] is FUNCTION or graph.is_square(r)
        }
        self.uses: dict[Operand, int] = {}  # equal for leaves that the same sums use
        for n in leaves:
            readers = (r for r in graph.readers[n] if r not in penalties)
            self.uses[n] = hash((bool(graph.homes[n]), frozenset(sums[r] for r in readers)))

    def sort_out(
        self, pairs: list[tuple[Operand, Operand]], alone: list[int], in_order: bool
    ) -> None:
        """Find the weights of one sum, from its products and the leaves that stand alone in it."""
        graph = self.graph
        bias = max(alone, key=lambda n: (bool(graph.homes[n]), len(graph.readers[n])), default=-1)
        is_evidence = alone and (len(pairs) > 1 or graph.number(bias) is None)
        use = self.uses[bias] if is_evidence else None
        with_leaves = [(pair, leaves) for pair in pairs if (leaves := graph.leaves(pair))]
        for pair, leaves in with_leaves:
            w = leaves[0] if len(leaves) == 1 else self._likelier(leaves, use, in_order)
            x = pair[pair[0] is w]
            if self.uses[w] == use:
                self.weights.add(bias)
            elif not self._is_weight_without_bias(w, x, len(pairs)):
                continue
            if self.uses[w] == use or len(with_leaves) > 1:
                self.weights.add(w)
                self.weighed.update({*leaves} - {w})
            else:
                self.factors.add(w)
            self.inputs.update(leaves)

    def _likelier(self, leaves: list[int], use: int | None, in_order: bool) -> int:
        def likelihood(n: int) -> tuple[object, ...]:
            home, is_first = self.graph.homes[n], in_order and n == leaves[0]
            is_shared = not home and len(self.graph.readers[n]) > 1
            rarity = 0 if home else -self.repeats[self.graph.data[n]]  # an input comes again
            alphabet = -ord(home[0][0]) if home else 0  # so that at least all units agree
            return bool(home), self.uses[n] == use, is_first, len(home), is_shared, rarity, alphabet

        return max(leaves, key=likelihood)

    def _is_weight_without_bias(self, w: int, x: Operand, products: int) -> bool:
        if self.graph.number(x) == -1:  # the y of f − y
            return False
        return len(self.graph.readers[w]) > 1 or (products > 1 and bool(self.graph.homes[w]))
