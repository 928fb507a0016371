"""Backpropagation in slow motion: what each node hands to its parents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .. import rules
from ..autodiff.gradients import Update, sweep
from ..engine import Value
from ..support.text import Printed, factor, number
from .notation import expression


@dataclass(frozen=True, eq=False, repr=False)
class Step(Printed):
    node: Value
    upstream: float  # the node's own gradient, complete by now
    updates: list[Update]  # none for a leaf
    _names: Mapping[Value, str]

    def _forward(self) -> str:
        """As in "u = 3 × x = 3 × 2 = 6". A dot product has too many numbers to put in."""
        node = self.node
        values = {v: number(v.data) for v in node.parents}
        namings = [self._names] if node._rule is rules.dot else [self._names, values]
        forms = dict.fromkeys(expression(node, names) for names in namings)
        return " = ".join([self._names[node], *filter(None, forms), number(node.data)])

    def _heading(self) -> str:
        name, how = self._names[self.node], expression(self.node, self._names)
        if not self.updates:
            return f"{name} is a leaf. Its gradient is {number(self.upstream)}."
        return f"{name} = {how} has the gradient {number(self.upstream)} and hands it on:"

    def _lines(self) -> list[str]:
        return [
            f"{self._names[u.parent]}.grad += {factor(u.local)} × {factor(self.upstream)}"
            f"   ({number(u.before)} → {number(u.after)})"
            for u in self.updates
        ]

    def _text(self) -> str:
        return "\n  ".join([self._heading(), *self._lines()])


def steps_of(order: Sequence[Value], names: Mapping[Value, str]) -> Iterator[Step]:
    """One step per node, root first. Gradients start from 0 and are kept apart from `.grad`."""
    return (Step(*step, names) for step in sweep(order))
