"""Read gradients from a graph, leaving every `.grad` as it was."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .. import rules
from ..engine import Value, topological_order
from ..support.arrays import Array

_BORROWING = threading.RLock()  # held while a graph's `.grad`s are borrowed


def grad(root: Value, wrt: Any) -> Array:
    """∂root/∂v for each Value in `wrt`, as an array of the same shape."""
    values = value_array(wrt)
    with fresh_gradients([*topological_order(as_root(root)), *values.flat]):
        root.backward()
        return np.array([v.grad for v in values.flat], dtype=float).reshape(values.shape)


def jacobian(outputs: Value | Iterable[Value], wrt: Any) -> Array:
    """One row of `grad` for each output."""
    values = value_array(wrt)
    return np.array([grad(output, values) for output in value_array(outputs).flat])


def stale_node(root: Value, again: Value, moving: Collection[Value]) -> Value | None:
    """Of two graphs from one function, a node that it computed only once from a `moving` leaf.

    Such a node keeps its old number when the leaf moves, and yet passes gradients on to it.
    """
    older, reached, moves = {*map(id, topological_order(again))}, {id(root)}, {*map(id, moving)}
    for node in reversed(topological_order(root)):
        if id(node) in reached and node._rule is not rules.detach:
            if id(node) in older and not moves.isdisjoint(map(id, node.parents)):
                return node
            reached.update(map(id, node.parents))
    return None


def flow_along(local: float, upstream: float) -> float:
    """The error that passes one edge. As in `Value._backward`, a zero blocks even an infinity."""
    return local * upstream if local and upstream else 0.0


class Update(NamedTuple):
    """`parent.grad += local × upstream`, with the gradient before and after."""

    parent: Value
    local: float
    before: float
    after: float


def sweep(
    order: Sequence[Value],
    slopes: Callable[[Value], Iterable[float]] = lambda node: node.local_grads,
) -> Iterator[tuple[Value, float, list[Update]]]:
    """The backward pass on paper: each node, root first, with its gradient and what it hands on."""
    gradients = {id(order[-1]): 1.0}
    for node in reversed(order):
        upstream, updates = gradients.pop(id(node), 0.0), []
        for parent, local in zip(node.parents, slopes(node)):
            before = gradients.get(id(parent), 0.0)
            gradients[id(parent)] = after = before + flow_along(local, upstream)
            updates.append(Update(parent, local, before, after))
        yield node, upstream, updates


@contextmanager
def fresh_gradients(nodes: Iterable[Value]) -> Iterator[None]:
    """Set these Values' gradients to 0 for the length of a block, then put the old ones back."""
    with _BORROWING:
        saved = [(node, node.grad) for node in nodes]
        try:
            for node, _ in saved:
                node.grad = 0.0
            yield
        finally:
            for node, old in saved:
                node.grad = old


def value_array(values: Any) -> np.ndarray[Any, Any]:
    """A Value, or any iterable, dict or nested list of them, as an object array."""
    if isinstance(values, Mapping):
        values = values.values()
    if isinstance(values, Iterable) and not isinstance(values, np.ndarray):
        values = list(values)
    array = np.array(values, dtype=object)
    for v in array.flat:
        if not isinstance(v, Value):
            raise TypeError(f"expected Values but got {type(v).__name__} {v!r}")
    return array


def as_root(root: object) -> Value:
    if not isinstance(root, Value):
        raise TypeError(
            f"expected one Value, such as a loss, but got {type(root).__name__}. "
            "Of a flow, take its .root; of several outputs, one or their total()."
        )
    return root
