"""Read gradients from a graph, leaving every `.grad` as it was."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from .. import rules
from ..engine import Value, topological_order
from ..support.arrays import Array, as_array
from ..support.attributes import replaced
from ..support.errors import NumericError, RecordError, real
from .formulas import before_detach, edges_between, is_known, no_derivative
from .ops import Number, dot, total
from .terms import Term

_BORROWING = threading.RLock()  # held while a graph's `.grad`s are borrowed


@overload
def grad(root: Value, wrt: Any, *, create_graph: Literal[False] = False) -> Array: ...
@overload
def grad(root: Value, wrt: Any, *, create_graph: bool) -> Any: ...
def grad(root: Value, wrt: Any, *, create_graph: bool = False) -> Any:
    """∂root/∂v for each Value in `wrt`, as an array of the same shape.

    With `create_graph` the derivatives are Values, which can be differentiated again.

    >>> x = Value(2)
    >>> slope = grad(x**4, x, create_graph=True)
    >>> slope.data, float(grad(slope, x))
    (32.0, 48.0)
    """
    values = value_array(wrt)
    if create_graph:
        return value_array(_gradient_graph(as_root(root), [*values.flat])).reshape(values.shape)[()]
    with fresh_gradients([*topological_order(as_root(root)), *values.flat]):
        root.backward()
        return np.array([v.grad for v in values.flat], dtype=float).reshape(values.shape)


def jacobian(outputs: Value | Iterable[Value], wrt: Any) -> Array:
    """One row of `grad` for each output."""
    values = value_array(wrt)
    return np.array([grad(output, values) for output in value_array(outputs).flat])


def jvp(outputs: Value | Iterable[Value], wrt: Any, v: Any) -> Array:
    """How fast each output changes as `wrt` moves along `v`: the Jacobian times `v`.

    This is forward mode. One sweep, from the inputs on, serves any number of outputs.
    """
    results, values = value_array(outputs), value_array(wrt)
    rates: dict[int, float] = {}
    for value, rate in zip(values.flat, as_direction(v, values).tolist()):
        rates[id(value)] = rates.get(id(value), 0.0) + rate
    with _BORROWING:  # the slopes of a hand-made op are read through `.grad`
        for node in behind(results.flat):
            rate = rates.get(id(node), 0.0)
            for parent, local in zip(node.parents, node.local_grads):
                rate += flow_along(local, rates[id(parent)])
            rates[id(node)] = rate
    return np.array([rates[id(result)] for result in results.flat]).reshape(results.shape)


def _gradient_graph(root: Value, wrt: list[Value]) -> list[Value]:
    """The backward pass, done with Values: a gradient is the sum of local × upstream."""
    order = topological_order(root)
    _refuse_twins(order, wrt)
    inflows: dict[int, list[tuple[Number, Number]]] = {id(root): [(1.0, 1.0)]}
    for node, edges in reversed([*edges_between(order, wrt, recording=not is_known(root))]):
        if id(node) not in inflows:
            continue
        upstream = _sum_of_products(inflows[id(node)])
        inflows[id(node)] = [(1.0, upstream)]
        for parent, slope in edges:
            try:
                local = slope.value() if isinstance(slope, Term) else real(slope)
            except NumericError as error:
                raise no_derivative(node) from error
            inflows.setdefault(id(parent), []).append((local, upstream))
    # A derivative gets a node of its own even where, as in x·y, it equals one of the graph's.
    older = {*map(id, order)}
    sums = [_sum_of_products(inflows.get(id(v), [(0.0, 0.0)])) for v in wrt]
    return [g if isinstance(g, Value) and id(g) not in older else total([g]) for g in sums]


def _refuse_twins(order: list[Value], wrt: list[Value]) -> None:
    """A recording looks up a row that it does not know, so two of its nodes may be one weight."""
    for v in (v for v in wrt if v._op == "lookup" and not is_known(v)):
        column = v.parents[0]
        same = {id(column), *map(id, column.parents)}
        others = (node for node in order if node is not v and node is not column)
        if not same.isdisjoint(id(parent) for node in others for parent in node.parents):
            raise RecordError(
                "a derivative by a row of an Embedding that is used more than once cannot be "
                "recorded, since it depends on which of those uses are the same row."
            )


def _sum_of_products(pairs: list[tuple[Number, Number]]) -> Number:
    if len(pairs) > 3:  # one node is quicker, but a few products are plainer in a picture
        return dot([a for a, _ in pairs], [b for _, b in pairs])
    products = [b if _is_one(a) else a if _is_one(b) else a * b for a, b in pairs]
    return sum(products[1:], products[0])


def _is_one(x: Number) -> bool:
    return not isinstance(x, Value) and x == 1


def above(outputs: Iterable[Any]) -> Value:
    """One root for all the Values among these, so that one walk serves them."""
    return Value(0, [v for v in outputs if isinstance(v, Value)])


def behind(outputs: Iterable[Any]) -> list[Value]:
    """The outputs and all that they were computed from, parents first."""
    return topological_order(above(outputs))[:-1]


def stale_node(root: Value, again: Value, moving: Collection[Value]) -> Value | None:
    """Of two graphs from one function, a node that it computed only once from a `moving` leaf.

    Such a node keeps its old number when the leaf moves, and yet passes gradients on to it.
    """
    older, moves = {*map(id, topological_order(again))}, {*map(id, moving)}
    for node in reversed([*before_detach(topological_order(root))]):
        follows = node._rule is not rules.detach and not moves.isdisjoint(map(id, node.parents))
        if id(node) in older and follows:
            return node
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
    with _BORROWING, replaced(nodes, "grad", 0.0):
        yield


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


def as_direction(v: Any, values: np.ndarray[Any, Any]) -> Array:
    """One number for each of the Values, flat."""
    direction = as_array(v, "v")
    if direction.shape != values.shape:
        raise ValueError(f"v must have the shape of wrt, {values.shape}, but has {direction.shape}")
    return direction.ravel()


def as_root(root: object) -> Value:
    if not isinstance(root, Value):
        raise TypeError(
            f"expected one Value, such as a loss, but got {type(root).__name__}. "
            "Of a flow, take its .root; of several outputs, one or their total()."
        )
    return root
