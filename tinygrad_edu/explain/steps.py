"""Backpropagation in slow motion: what each node hands to its parents."""

from collections.abc import Mapping
from dataclasses import dataclass

from .. import rules
from ..autodiff.gradients import Update
from ..engine import Value
from ..support.text import Printed, digits_of_sum, factor, number
from .notation import expression, operands_of


@dataclass(frozen=True, eq=False, repr=False)
class Step(Printed):
    node: Value
    upstream: float  # the node's own gradient, complete by now
    updates: list[Update]  # none for a leaf
    _names: Mapping[Value, str]
    _data: Mapping[Value, float]  # as it was when the steps were made

    def _forward(self) -> str:
        """As in "u = 3 × x = 3 × 2 = 6". A dot product has too many numbers to put in."""
        node, digits, shown = self.node, 3, 3
        if node._rule in (rules.add, rules.sub, rules.total):
            signs = [1, -1] if node._rule is rules.sub else [1] * len(operands_of(node))
            operands = [self._data[v] if isinstance(v, Value) else v for v in operands_of(node)]
            digits, shown = digits_of_sum([*zip(signs, map(float, operands))])
        values = {v: number(self._data[v], digits) for v in node.parents}
        namings = [self._names] if node._rule is rules.dot else [self._names, values]
        forms = dict.fromkeys(expression(node, names, max(digits, 6)) for names in namings)
        return " = ".join(
            [self._names[node], *filter(None, forms), number(self._data[node], shown)]
        )

    def _heading(self) -> str:
        name, how = self._names[self.node], expression(self.node, self._names)
        if not self.updates:
            return f"{name} is a leaf. Its gradient is {number(self.upstream)}."
        return f"{name} = {how} has the gradient {number(self.upstream)} and hands it on:"

    def _lines(self) -> list[str]:
        return [self._line(*update) for update in self.updates]

    def _line(self, parent: Value, local: float, before: float, after: float) -> str:
        digits, shown = digits_of_sum([[before], [local, self.upstream]])
        return (
            f"{self._names[parent]}.grad += {factor(local, digits)} × "
            f"{factor(self.upstream, digits)}   ({number(before, digits)} → {number(after, shown)})"
        )

    def _text(self) -> str:
        return "\n  ".join([self._heading(), *self._lines()])


def is_stale(node: Value) -> bool:
    """Whether its rule, on its operands' present data, no longer gives the node's own."""
    numbers = [v.data if isinstance(v, Value) else float(v) for v in operands_of(node)]
    try:
        return node._rule is not None and node._rule(*numbers)[0] != node.data
    except (ArithmeticError, ValueError):
        return True
