"""What a hand-written backward step does, found by calling it.

With a gradient of 1 and parents at 0 it gives its slopes, but hides the two commonest bugs. So it
is also called with other numbers.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from ..autodiff.gradients import fresh_gradients
from ..engine import Value, has_own_backward
from ..support.text import printable
from .dialect import Dialect
from .errors import ReadError, TheirError, their_code
from .spelling import takes

# From the node's gradient and the gradient that its parents start with, to those they end with.
Push = Callable[[float, float], Mapping[Value, float]]
_MOST_NODES = 200  # of each op, whose steps are tried


class Habit(NamedTuple):
    """parent.grad = keeps × parent.grad + slope × node.grad + constant"""

    keeps: float
    slope: float
    constant: float


def faults(nodes: Iterable[Value]) -> list[str]:
    """What is wrong with the way in which these nodes hand their gradient on, in words."""
    found, tried = dict[str, None](), Counter[str]()
    for node in nodes:
        tried[node._op] += 1
        if tried[node._op] <= _MOST_NODES:
            found |= dict.fromkeys(_faults_of(node, _habits(node)))
    return list(found)


def handed_on(
    node: Value, upstream: float, before: Mapping[Value, float]
) -> dict[Value, float] | None:
    """The gradients that the node's own step leaves its parents with, if it has a fault."""
    habits = _habits(node)
    if not any(_faults_of(node, habits)):
        return None
    return {p: h.keeps * before[p] + h.slope * upstream + h.constant for p, h in habits.items()}


def _faults_of(node: Value, habits: Mapping[Value, Habit]) -> Iterator[str]:
    op = f"the op '{printable(node._op)}'"
    for parent, (keeps, slope, constant) in habits.items():
        if not keeps:
            yield f"{op} overwrites a gradient where it should add to it (= for +=)"
        if constant:
            yield f"{op} does not multiply its slope by out.grad"
        true = [d for p, d in zip(node.parents, node.local_grads) if p is parent]
        # A step may hand on nothing since it was cleared away, or since no gradient is wanted.
        can_tell = slope + constant and (keeps or len(true) == 1)
        if can_tell and not math.isclose(slope + constant, sum(true), rel_tol=1e-4, abs_tol=1e-6):
            yield f"the derivative of {op} is wrong"


def _habits(node: Value) -> dict[Value, Habit]:
    """Of a step that someone wrote by hand, on our engine or behind a mirror. Others have none."""
    push: Push | None = getattr(node, "their_step", None)
    if not push and not has_own_backward(node):
        return {}
    push = push or partial(_own_step, node)
    with suppress(TheirError, ReadError):
        once, twice, later = push(1, 0), push(2, 0), push(1, 8)
        return {p: _habit(once[p], twice[p], later[p]) for p in once}
    return {}


def _habit(once: float, twice: float, later: float) -> Habit:
    keeps = 0.0 if later == once and abs(once) < 1e12 else 1.0
    if math.isclose(twice, 2 * once, rel_tol=1e-5) or not math.isfinite(once):
        return Habit(keeps, once, 0.0)
    return Habit(keeps, twice - once, 2 * once - twice)


def _own_step(node: Value, upstream: float, start: float) -> dict[Value, float]:
    with fresh_gradients([node, *node.parents]):
        for parent in node.parents:
            parent.grad = start
        node.grad = upstream
        node._backward()
        return {parent: parent.grad for parent in node.parents}


def their_step(dialect: Dialect, node: Any, upstream: float, start: float) -> dict[int, float]:
    """The gradients of the node's parents, by id, once it has handed this one on to them."""
    parents, slopes = zip(*dialect.edges(node))
    if all(slope is not None for slope in slopes):
        with their_code():
            return _summed(
                parents, [s(upstream) if callable(s) else s * upstream for s in slopes], start
            )
    push = getattr(node, dialect.roles.name(node, "push"))
    with dialect.restoring([node, *parents], "grad"), their_code():
        for parent in parents:
            dialect.write(parent, "grad", float(start))
        dialect.write(node, "grad", float(upstream))
        with _stopping_at(dialect, parents, push):
            shares = push() if _takes_nothing(push) else push(upstream)
        after = {id(parent): dialect.number(parent, "grad") for parent in parents}
        only_returns_them = isinstance(shares, list | tuple) and {*after.values()} == {start}
        return _summed(parents, shares, start) if only_returns_them else after


def _summed(parents: Sequence[Any], shares: Sequence[Any], start: float) -> dict[int, float]:
    after = dict.fromkeys(map(id, parents), start)
    for parent, share in zip(parents, shares, strict=True):
        after[id(parent)] += float(share)
    return after


def _takes_nothing(push: Any) -> bool:
    """Some steps want to be handed the gradient, and others read it from the node."""
    return getattr(getattr(push, "__code__", None), "co_argcount", 1) == 0 or takes(push, 0)


@contextmanager
def _stopping_at(dialect: Dialect, parents: Sequence[Any], push: Any) -> Iterator[None]:
    """A step that calls its parents' own steps in turn gets no further than these parents."""

    def receive(parent: Any, *share: float) -> None:
        dialect.write(parent, "grad", dialect.number(parent, "grad") + sum(share))

    called = getattr(getattr(push, "__code__", None), "co_names", ())
    names = {*called} & {*dialect.roles.tried["backward"], *dialect.roles.tried["push"]}
    saved = [(vars(parent), dict(vars(parent))) for parent in parents] if names else []
    try:
        for parent, name in product(parents, names):
            vars(parent)[name] = partial(receive, parent)
        yield
    finally:
        for (now, before), name in product(saved, names):
            now.pop(name, None)
            now.update({name: before[name]} if name in before else {})
