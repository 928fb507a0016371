"""What a hand-written `_backward` does, found by calling it.

With a gradient of 1 and parents at 0 it gives its slopes, but hides the two commonest bugs. So it
is also called with other numbers.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from ..autodiff.gradients import fresh_gradients
from ..engine import Value, has_own_backward
from ..support.text import printable

# From the node's gradient and the gradient that its parents start with, to those they end with.
Push = Callable[[float, float], Sequence[float]]


class Habit(NamedTuple):
    """parent.grad = keeps × parent.grad + slope × node.grad + constant"""

    keeps: float
    slope: float
    constant: float


def habits(push: Push) -> list[Habit]:
    found = []
    for once, twice, later in zip(push(1, 0), push(2, 0), push(1, 8)):
        keeps = 0.0 if later == once and abs(once) < 1e12 else 1.0
        linear = math.isclose(twice, 2 * once, rel_tol=1e-5) or not math.isfinite(once)
        slope = once if linear else twice - once
        found.append(Habit(keeps, slope, 0.0 if linear else once - slope))
    return found


def faults(nodes: Iterable[Value]) -> list[str]:
    """What is wrong with the way in which these nodes hand their gradient on, in words."""
    found = {}
    for node in filter(has_own_backward, nodes):
        op, seen = printable(node._op), habits(partial(_push, node))
        if not all(habit.keeps for habit in seen):
            found[f"the op '{op}' overwrites a gradient where it should add to it (= for +=)"] = 1
        if any(habit.constant for habit in seen):
            found[f"the op '{op}' does not multiply its slope by out.grad"] = 1
    return list(found)


def slopes_unknown(node: Value) -> bool:
    """Whether this mirrors a node of a student's engine whose slopes could not be read."""
    return node._rule is None and any(map(math.isnan, node._locals))


def _push(node: Value, upstream: float, start: float) -> list[float]:
    with fresh_gradients([node, *node.parents]):
        for parent in node.parents:
            parent.grad = start
        node.grad = upstream
        node._backward()
        return [parent.grad for parent in node.parents]
