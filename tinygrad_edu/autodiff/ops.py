"""The ops that are functions rather than methods of `Value`, and ops of your own."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from .. import rules
from ..engine import Rule, Value, apply
from ..support.errors import REAL

Number = Value | float


def dot(ws: Iterable[Number], xs: Iterable[Number], bias: Number | None = None) -> Value:
    """w·x + bias, as one node."""
    ws, xs = tuple(ws), tuple(xs)
    if len(ws) != len(xs):
        raise ValueError(f"dot needs equal lengths but got {len(ws)} and {len(xs)}")
    return apply("dot", rules.dot, *ws, *xs, 0.0 if bias is None else bias)


def total(vs: Iterable[Number]) -> Value:
    """The sum, as one node."""
    return apply("total", rules.total, *vs)


def mean(vs: Iterable[Number]) -> Value:
    vs = _some(vs, "mean")
    return total(vs) / len(vs)


def logsumexp(vs: Iterable[Number]) -> Value:
    """log Σ exp(v), as one node that cannot overflow."""
    return apply("logsumexp", rules.logsumexp, *_some(vs, "logsumexp"))


def softmax(vs: Iterable[Number]) -> list[Value]:
    """Scores turned into probabilities: exp(v) / Σ exp(v)."""
    vs = _some(vs, "softmax")
    return [apply("softmax", rules.softmax, *vs, k) for k in range(len(vs))]


def maximum(a: Number, b: Number) -> Value:
    return apply("maximum", rules.maximum, a, b)


def minimum(a: Number, b: Number) -> Value:
    return apply("minimum", rules.minimum, a, b)


def custom_op(name: str, rule: Rule) -> Callable[..., Value]:
    """Turn a rule, written like those in rules.py, into a function on Values.

    For a second derivative the rule is run again, on stand-ins that remember its arithmetic. So it
    must be one function that uses only arithmetic, if, abs, min, max, sum, and of math pow, exp,
    log, log1p, sqrt, sin, cos and tanh. Only the branch that is taken counts.

    >>> cube = custom_op("cube", lambda x: (x**3, 3 * x**2))
    >>> cube(Value(2)).local_grads
    (12.0,)
    """
    if not isinstance(name, str) or not callable(rule):
        raise TypeError("custom_op takes a name and then a function")
    return partial(apply, name, partial(checked_rule, name, rule))


def as_list(x: Any) -> list[Any]:
    """Inputs, outputs or targets as a list. A lone number or Value is a list of one."""
    if isinstance(x, list):
        return x
    if isinstance(x, np.ndarray):
        return list(np.atleast_1d(x).tolist())
    return list(x) if isinstance(x, Iterable) else [x]


def checked_rule(name: str, rule: Rule, *inputs: float) -> tuple[float, ...]:
    result = rule(*inputs)
    if not isinstance(result, tuple | list) or len(result) != len(inputs) + 1:
        raise TypeError(
            f"the rule of {name!r} must return {len(inputs) + 1} numbers (the value, then one "
            f"derivative per operand) but returned {result!r}"
        )
    if any(isinstance(x, complex) for x in result):
        raise ValueError("a complex result")
    if not all(isinstance(x, REAL) for x in result):
        raise TypeError(f"the rule of {name!r} must return plain numbers but returned {result!r}")
    return tuple(map(float, result))


def _some(vs: Iterable[Number], op: str) -> tuple[Number, ...]:
    vs = tuple(vs)
    if not vs:
        raise ValueError(f"{op} needs at least one value")
    return vs
