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
from ..foreign.closures import faults, slopes_unknown
from ..support.text import printable
from .finite_differences import Survey, Verdict, evaluate

_CUT = "the graph is cut: a number was taken from .data, or a Value was computed outside f"
_ORDER = "no op's own slope explains it, so look at how backward() combines them"


def blame(f: Callable[[], Value], p: Value, here: Survey, verdict: Verdict) -> str:
    """The cause in words, or "" if the graph changes its shape as `p` moves."""
    step = min(abs(side.step) for side in (verdict.left, verdict.right) if side)
    order = list(here.gradients)
    behind_p = {p}
    behind_p.update(node for node in order if not behind_p.isdisjoint(node.parents))
    if any(map(slopes_unknown, behind_p)):
        return ""
    ends = []
    for side, signed in ((verdict.left, -step), (verdict.right, step)):
        root = evaluate(f, p, signed) if side else None
        moved = topological_order(root) if root else order
        if [node._op[:2] for node in moved] != [node._op[:2] for node in order]:
            return ""
        ends.append(dict(zip(order, moved)))
    low, high = ends
    moves = {node: high[node].data - low[node].data for node in order}
    moves[p] = step * sum(side is not None for side in (verdict.left, verdict.right))

    shares: dict[str, float] = defaultdict(float)
    for node in order:
        if node is not p and here.gradients[node]:
            terms = [d * moves[q] for q, d in zip(node.parents, node.local_grads) if moves[q]]
            surplus = moves[node] - sum(terms)
            cause = _cause(node, low[node], high[node])
            if not math.isfinite(surplus):
                return cause
            shares[cause] += surplus * here.gradients[node]
    largest = max((abs(s) for s in shares.values() if math.isfinite(s)), default=0.0)
    missed = abs(moves[order[-1]] - here.gradients.get(p, 0.0) * moves[p])
    causes = [cause for cause, share in shares.items() if abs(share) > 0.2 * largest]
    causes = causes if largest > 0.01 * missed else []  # or they are only rounding
    return "; ".join(causes + faults(node for node in order if node in behind_p)) or _ORDER


def _cause(node: Value, low: Value, high: Value) -> str:
    constants = [[x for x in v._operands if not isinstance(x, Value)] for v in (low, high)]
    if not node.parents or constants[0] != constants[1]:
        return _CUT
    if node._rule is rules.detach:
        return "detach() hides part of the slope from backpropagation"
    return f"the derivative of the op '{printable(node._op)}' is wrong"
