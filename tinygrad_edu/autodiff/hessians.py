"""Second derivatives as numbers: how fast the whole backward pass changes as the inputs move.

The rate at which a number changes along a direction is its *tangent*. Here it is a float for one
direction, an array for several at once, and None for a number that stays still.
"""

from typing import Any

import numpy as np

from .. import rules
from ..engine import Value, topological_order
from ..support.arrays import Array
from ..support.errors import NumericError
from .formulas import edges_between, no_derivative
from .gradients import as_direction, as_root, value_array
from .terms import Term

MOST_VALUES = 2000  # in a Hessian, which then takes 32 MB
# A node, and for each parent: its id, the local derivative, and the tangent of that or None.
_Step = tuple[Value, list[tuple[int, Any, Any]]]
_MOST_TANGENTS = 10_000_000  # numbers that one sweep keeps


def hvp(root: Value, wrt: Any, v: Any) -> Array:
    """The Hessian times `v`, without forming the Hessian. Both are shaped like `wrt`."""
    values = value_array(wrt)
    direction = as_direction(v, values)
    return _sweeps(topological_order(as_root(root)), [*values.flat], direction)[1].reshape(
        values.shape
    )


def hessian(root: Value, wrt: Any) -> Array:
    """∂²root/∂a∂b for each pair of Values in `wrt`.

    It takes at most 2,000. A derivative that is not finite is a NumericError, and so is ∂²aᵇ/∂a∂b
    at a = 0, b = 1. If a `.data` has changed, compute `root` again first.

    >>> x, y = Value(0), Value(0)
    >>> hessian(x * y, [x, y]).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    values = value_array(wrt)
    if values.size > MOST_VALUES:
        raise ValueError(
            f"hessian takes at most {MOST_VALUES:,} Values but got {values.size:,}. "
            "hvp(root, wrt, v) multiplies by the Hessian without forming it."
        )
    products = gradient_and_products(as_root(root), [*values.flat], np.eye(values.size))[1]
    return products.reshape(values.shape * 2)


def gradient_and_products(root: Value, wrt: list[Value], columns: Array) -> tuple[Array, Array]:
    """The gradient, and the Hessian times a matrix."""
    order = topological_order(root)
    n_blocks = 1 + len(order) * columns.shape[1] // _MOST_TANGENTS
    parts = [_sweeps(order, wrt, block) for block in np.array_split(columns, n_blocks, 1)]
    return parts[0][0], np.hstack([products for _, products in parts])


@np.errstate(all="ignore")
def _sweeps(order: list[Value], wrt: list[Value], direction: Array) -> tuple[Array, Array]:
    """The gradient and its tangent."""
    tangents: dict[int, Any] = {}
    for value, tangent in zip(wrt, direction if direction.ndim > 1 else direction.tolist()):
        _add(tangents, id(value), tangent)

    steps = _forwards(order, wrt, tangents)
    gradients, changes = _backwards(order[-1], steps, tangents)
    products = np.empty(direction.shape)
    for i, value in enumerate(wrt):
        products[i] = changes.get(id(value), 0.0)
    if not np.isfinite(products).all():
        raise _not_finite([step for step in steps if id(step[0]) in gradients])
    return np.array([gradients.get(id(value), 0.0) for value in wrt]), products


def _forwards(order: list[Value], wrt: list[Value], tangents: dict[int, Any]) -> list[_Step]:
    """Add each node's tangent to `tangents`, and find that of each of its local derivatives."""
    steps = []
    for node, edges in edges_between(order, wrt, recording=False):
        slopes, seen = [], dict[int, Any]()
        for parent, slope in edges:
            local, tangent = slope, None
            if type(slope) is Term:
                local, tangent = _with_tangent(slope, tangents, seen)
            slopes.append((id(parent), local, tangent))
            _add(tangents, id(node), local * tangents[id(parent)])
        steps.append((node, slopes))
    return steps


def _backwards(root: Value, steps: list[_Step], tangents: dict[int, Any]) -> tuple[Any, Any]:
    """The usual local × upstream, and its tangent by the product rule."""
    gradients, changes = {id(root): 1.0}, dict[int, Any]()
    for node, slopes in reversed(steps):
        if id(node) in gradients:
            upstream, its_change = gradients[id(node)], changes.get(id(node), 0.0)
            if node._rule is rules.power and upstream and _is_steep_power(node, tangents):
                raise no_derivative(node)
            for parent, local, tangent in slopes:
                change = local * its_change
                _add(gradients, parent, local * upstream)
                _add(changes, parent, change if tangent is None else change + tangent * upstream)
    return gradients, changes


def _not_finite(steps: list[_Step]) -> NumericError:
    for node, slopes in steps:
        numbers = [x for _, *pair in slopes for x in pair if x is not None]
        if not np.isfinite(np.hstack(numbers)).all():
            return no_derivative(node)
    return NumericError("a second derivative is too large for a float")


def _is_steep_power(node: Value, tangents: dict[int, Any]) -> bool:
    """∂²aᵇ/∂a∂b is infinite at a = 0 if b ≤ 1. The rule hides that, as its ∂/∂b there is just 0."""
    if not all(id(x) in tangents for x in node._operands):
        return False
    a, b = node.parents
    return a.data == 0 and b.data <= 1 and bool(np.any(tangents[id(a)]))


def _add(sums: dict[int, Any], key: int, x: Any) -> None:
    sums[key] = sums[key] + x if key in sums else x


def _with_tangent(term: Term, of_nodes: dict[int, Any], seen: dict[int, Any]) -> Any:
    """The number that a formula gives, and its tangent."""
    if term.rule is None:
        return term.node.data, of_nodes.get(id(term.node))
    if id(term) not in seen:
        numbers: list[Any] = []
        moving = []  # the places of slopes in the rule's result, each with its operand's tangent
        for x in term.operands:
            if isinstance(x, Term):
                x, tangent = _with_tangent(x, of_nodes, seen)
                if tangent is not None:
                    moving.append((len(numbers) + 1, tangent))
            numbers.append(x)
        result, total = term.rule(*numbers), None
        for k, tangent in moving:
            total = result[k] * tangent if total is None else total + result[k] * tangent
        seen[id(term)] = result[0], total
    return seen[id(term)]
