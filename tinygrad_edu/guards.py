"""The engine's checks and messages, kept here so that engine.py shows only the algorithm.

The engine imports this file, so this file cannot name `Value`: a `Node` below is one.
"""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from .support.errors import REAL, NumericError

Node: TypeAlias = Any

_HINTS = {
    "/": "The divisor is 0, or too near it.",
    "**": "A negative base needs a whole exponent, 0 has no negative power, floats end at 1e308.",
    "exp": "For probabilities, use sigmoid(), softmax() or logsumexp(), which cannot overflow.",
    "log": "For a loss on scores, use logistic_loss(z, y) or cross_entropy(logits, label).",
    "logistic_loss": "The target y must lie in [0, 1].",
    "hinge_loss": "The label y must be -1 or +1.",
    "cross_entropy": "The label, which comes last, must be the index of a score, counted from 0.",
    "dot": "If this is training, the weights have diverged: lower the learning rate.",
}
_NAN_HINT = (  # no op returns a NaN, so someone assigned it
    "An operand is NaN already, so look at the code that assigns to .data. "
    "An update makes a NaN from 0/0 (Adam without its eps), or from a gradient that is not finite."
)


def not_finite(op: str, inputs: Sequence[float]) -> NumericError:
    """The error for an op that has no finite value at these inputs."""
    op = "**" if op.startswith("**") else op
    shown = [str(x) for x in inputs]
    if op in ("+", "-", "*", "/", "**") and len(shown) == 2:
        call = f" {op} ".join(f"({x})" if x.startswith("-") else x for x in shown)
    else:
        call = f"{op}({', '.join(shown if len(shown) <= 8 else [*shown[:6], '...', shown[-1]])})"
    hint = _NAN_HINT if "nan" in shown else _HINTS.get(op, "")
    return NumericError(f"{call} is not a finite real number. {hint}".rstrip())


def parents_from(children: Iterable[Node]) -> tuple[Node, ...]:
    if isinstance(children, str):
        raise TypeError(f"a label is given by name: Value(..., label={children!r})")
    return tuple({id(child): child for child in children}.values())


def cuts_the_graph() -> TypeError:
    return TypeError(
        "a Value does not turn into a float by itself, because gradients would stop there unseen. "
        "Use its methods (v.exp(), not math.exp(v)), or v.data for the plain number."
    )


def warn_of_lost_update(value: Node, other: object, sign: str) -> None:
    """Catch `p -= lr * p.grad`, which makes a new Value and leaves the parameter as it was."""
    known = issubclass(type(value.grad), float)  # not the placeholder of a recording
    if not value.parents and isinstance(other, REAL) and known and value.grad != 0:
        warnings.warn(
            f"`p {sign} number` makes a new Value and leaves the parameter unchanged. "
            f"To update it, write `p.data {sign} ...`.",
            stacklevel=3,
        )


def warn_of_missing_backward(op: str) -> None:
    warnings.warn(
        f"no gradient passes the hand-made node {op!r}, because nothing was assigned to its "
        "_backward. Assign a closure, or define the op with custom_op().",
        stacklevel=3,
    )


def warn_if_not_finite(order: list[Node], leaves: list[Node] | None = None) -> None:
    """After a backward pass: if a leaf's gradient is not finite, name the op where that began."""
    spoiled = {v for v in leaves or order if not math.isfinite(v.grad) and not v.parents}
    if not spoiled:
        return
    cause = "it overflowed in a sum, or was not finite before this call"
    for node in order:
        slopes = [d for p, d in zip(node.parents, node.local_grads) if d and p in spoiled]
        if slopes and not math.isfinite(node.grad):
            spoiled.add(node)
        elif node.grad and (bad := [d for d in slopes if not math.isfinite(d * node.grad)]):
            cause = f"{node._op!r} with value {node.data} has the local derivative {bad[0]}"
            break
    warnings.warn(f"a gradient is not finite: {cause}", RuntimeWarning, stacklevel=3)
