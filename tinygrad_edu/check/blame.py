"""Find the op behind a wrong gradient.

Move the parameter a little and build the graph again. Every node should move by its local
derivatives times its parents' moves. What it moves beyond that, times its own gradient, is its
share of the error in the parameter's gradient.
"""

import math
from collections import defaultdict
from collections.abc import Callable

from .. import rules
from ..engine import Value, topological_order
from ..foreign.closures import faults
from ..foreign.mirror import slopes_unknown
from ..support.text import printable
from .finite_differences import Survey, Verdict, evaluate

_CUT = "the graph is cut: a number was taken from .data, or a Value was computed outside f"
_ORDER = "no op's own slope explains it, so look at how backward() combines them"


def blame(f: Callable[[], Value], p: Value, here: Survey, verdict: Verdict) -> str:
    """The cause in words, or "" if the graph changes its shape as `p` moves."""
    step = min(abs(side.step) for side in (verdict.left, verdict.right) if side)
    order = list(here.gradients)
    behind_p = _computed_from(p, order)
    if any(map(slopes_unknown, behind_p)):
        return ""
    steps = [-step if verdict.left else 0, step if verdict.right else 0]
    low, high = (_moved_graph(f, p, signed, order) for signed in steps)
    if low is None or high is None:
        return ""
    moves = {node: high[node].data - low[node].data for node in order}
    moves[p] = steps[1] - steps[0]

    shares: dict[str, float] = defaultdict(float)
    for node in (node for node in order if node is not p and here.gradients[node]):
        terms = [d * moves[q] for q, d in zip(node.parents, node.local_grads) if moves[q]]
        surplus, cause = moves[node] - sum(terms), _cause(node, low[node], high[node])
        if not math.isfinite(surplus):
            return cause
        shares[cause] += surplus * here.gradients[node]
    missed = abs(moves[order[-1]] - here.gradients.get(p, 0.0) * moves[p])
    causes = _largest(shares, missed) + faults(node for node in order if node in behind_p)
    return "; ".join(dict.fromkeys(causes)) or _ORDER


def _computed_from(p: Value, order: list[Value]) -> set[Value]:
    found = {p}
    found.update(node for node in order if not found.isdisjoint(node.parents))
    return found


def _moved_graph(
    f: Callable[[], Value], p: Value, step: float, order: list[Value]
) -> dict[Value, Value] | None:
    """For each node its twin after the step, or None if the graph has another shape there."""
    root = evaluate(f, p, step) if step else None
    moved = topological_order(root) if root else order
    same_shape = [node._op[:2] for node in moved] == [node._op[:2] for node in order]
    return dict(zip(order, moved)) if same_shape else None


def _largest(shares: dict[str, float], missed: float) -> list[str]:
    largest = max((abs(share) for share in shares.values() if math.isfinite(share)), default=0.0)
    if largest <= 0.01 * missed:  # they are only rounding
        return []
    return [cause for cause, share in shares.items() if abs(share) > 0.2 * largest]


def _cause(node: Value, low: Value, high: Value) -> str:
    constants = [[x for x in v._operands if not isinstance(x, Value)] for v in (low, high)]
    if not node.parents or constants[0] != constants[1]:
        return _CUT
    if node._rule is rules.detach:
        return "detach() hides part of the slope from backpropagation"
    return f"the derivative of the op '{printable(node._op)}' is wrong"
