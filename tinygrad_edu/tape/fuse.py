"""Rewrite a graph so that it has fewer kinds of op, and as many `dot`s as pay.

A number is *shared* if it is the same for every row of a batch, as weights are. Afterwards every
`dot` has shared weights and bias and per-row inputs, so that siblings make one matrix product.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from .. import rules
from ..engine import Rule
from .array_rules import ELEMENTWISE
from .lookup import column
from .trace import Graph, Ids

# These make shared results from shared operands. Any other rule runs once for each row.
_SHAREABLE = {*ELEMENTWISE, rules.total, rules.dot, column}
_SUMS = (rules.add, rules.total)
_LONG = 4  # a sum of this many terms is worth a step of its own


def fuse(graph: Graph) -> tuple[Graph, set[int]]:
    """The rewritten graph, and the numbers in it that differ from row to row."""
    rewriter = _Rewriter(graph)
    sums, absorbed = _long_sums(graph, rewriter.per_row)
    for i, (rule, operands) in graph.nodes.items():
        if i in sums:
            rewriter.sum(i, *sums[i])
        elif i not in absorbed:
            rewriter.node(i, rule, operands)
    return rewriter.graph, rewriter.per_row


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self.graph = replace(graph, nodes={}, constants=dict(graph.constants))
        self.per_row = set(range(graph.n_inputs))
        for i, (rule, operands) in graph.nodes.items():
            self._mark(i, rule, operands)

    def node(self, i: int, rule: Rule, operands: Ids) -> None:
        if rule is rules.dot:
            n = len(operands) // 2
            self._dot(i, operands[:n], operands[n:-1], operands[-1:])
        elif rule is rules.softmax:
            surprise = self._emit(rules.cross_entropy, operands)
            self._emit(rules.exp, (self._emit(rules.neg, (surprise,)),), i)
        elif rule is rules.power and operands[1] == self.graph.constants.get(2.0):
            self._emit(rules.mul, (operands[0], operands[0]), i)
        elif rule is rules.total and not operands:
            self._emit(rules.total, (self.graph.constant(0.0),), i)
        else:
            self._emit(rule, operands, i)

    def sum(self, i: int, ws: Ids, xs: Ids, rest: Ids) -> None:
        if ws:
            self._dot(i, ws, xs, rest)
        else:
            self.node(i, rules.total, rest)

    def _dot(self, i: int, ws: Ids, xs: Ids, rest: Ids) -> None:
        if not self.per_row.isdisjoint(ws):
            ws, xs = xs, ws
        if not self.per_row.isdisjoint(ws) or self.per_row.isdisjoint(xs):
            products = [self._emit(rules.mul, pair) for pair in zip(ws, xs)]
            rest = tuple(term for term in rest if term != self.graph.constants.get(0.0))
            self.node(i, rules.total, (*rest, *products))
        elif len(rest) == 1 and rest[0] not in self.per_row:
            self._emit(rules.dot, ws + xs + rest, i)
        elif not rest:
            self._emit(rules.dot, (*ws, *xs, self.graph.constant(0.0)), i)
        else:
            product = self._emit(rules.dot, (*ws, *xs, self.graph.constant(0.0)))
            self._emit(rules.add if len(rest) == 1 else rules.total, (product, *rest), i)

    def _emit(self, rule: Rule, operands: Ids, i: int | None = None) -> int:
        i = self.graph.new() if i is None else i
        self.graph.nodes[i] = rule, operands
        self._mark(i, rule, operands)
        return i

    def _mark(self, i: int, rule: Rule, operands: Ids) -> None:
        if rule not in _SHAREABLE or not self.per_row.isdisjoint(operands):
            self.per_row.add(i)


class _Sum(NamedTuple):
    """A sum written with bare + and *."""

    root: int
    terms: list[int]
    adds: list[int]  # the partial sums inside it
    products: dict[int, tuple[int, int]]  # those terms that are a weight times an input
    inputs: Ids


def _long_sums(graph: Graph, per_row: set[int]) -> tuple[dict[int, tuple[Ids, Ids, Ids]], set[int]]:
    """The sums that pay for a step, as (weights, inputs, other terms), and the nodes inside."""
    found = list(_sums_in(graph, per_row))
    siblings = Counter(one.inputs for one in found)
    sums: dict[int, tuple[Ids, Ids, Ids]] = {}
    absorbed = set[int]()
    for root, terms, adds, products, xs in found:
        if len(xs) >= _LONG or (len(xs) > 1 and siblings[xs] > 1):
            ws = tuple(w for w, _ in products.values())
            sums[root] = ws, xs, tuple(i for i in terms if i not in products)
            absorbed.update(adds, products)
        elif len(terms) >= _LONG:
            sums[root] = (), (), tuple(terms)
            absorbed.update(adds)
    return sums, absorbed


def _sums_in(graph: Graph, per_row: set[int]) -> Iterator[_Sum]:
    nodes = graph.nodes
    roots = [i for i, (rule, _) in nodes.items() if rule in _SUMS]
    if not roots:
        return
    uses = Counter(chain(graph.outputs, *[operands for _, operands in nodes.values()]))
    # Only a node that nothing else reads may vanish into a sum.
    private_adds, private_products = (
        {i: operands for i, (rule, operands) in nodes.items() if rule in kinds and uses[i] == 1}
        for kinds in (_SUMS, (rules.mul,))
    )
    inner = set[int]()
    for root in reversed(roots):
        if root not in inner:
            terms, adds = _terms(graph, root, private_adds, per_row)
            products = _weights_times_inputs(terms, private_products, per_row)
            inner.update(adds)
            yield _Sum(root, terms, adds, products, tuple(x for _, x in products.values()))


def _terms(
    graph: Graph, root: int, private_adds: dict[int, Ids], per_row: set[int]
) -> tuple[list[int], list[int]]:
    """The terms of a sum from left to right, and its partial sums."""
    terms, adds, zero = [], [], graph.constants.get(0.0)
    stack = list(graph.nodes[root][1][::-1])
    while stack:
        i = stack.pop()
        if i in private_adds and (i in per_row) == (root in per_row):
            adds.append(i)
            stack += private_adds[i][::-1]
        elif i != zero:
            terms.append(i)
    return terms, adds


def _weights_times_inputs(
    terms: list[int], private_products: dict[int, Ids], per_row: set[int]
) -> dict[int, tuple[int, int]]:
    products = {}
    for i in filter(private_products.__contains__, terms):
        a, b = private_products[i]
        if (a in per_row) != (b in per_row):
            products[i] = (a, b) if b in per_row else (b, a)
    return products
