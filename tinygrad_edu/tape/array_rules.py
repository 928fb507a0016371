"""The rules of rules.py for whole arrays. A test holds each to its scalar original.

Value and slopes are separate here, so that a slope nobody needs is never computed. Where the
scalar rule raises, these give NaN or infinity.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .. import rules
from ..engine import Rule
from ..support.arrays import Array
from ..support.errors import UnknownData


class ArrayRule(NamedTuple):
    value: Callable[..., Any]  # (*operands, out), as a ufunc takes them
    slopes: tuple[Callable[..., Any] | float, ...]  # per operand: (*operands, value), or a number


def _rule(value: Callable[..., Any], *slopes: Callable[..., Any] | float) -> ArrayRule:
    """An ArrayRule from a ufunc, or from a function that returns its value."""
    if isinstance(value, np.ufunc):
        return ArrayRule(value, slopes)
    return ArrayRule(lambda *args: args[-1].__setitem__(..., value(*args[:-1])), slopes)


def _power_base_slope(a: Array, b: Array, value: Array) -> Array:
    at_zero = np.where(b == 0, 0.0, np.inf)
    return np.where(b >= 1, b * a ** (b - 1), np.where(a != 0, b * value / a, at_zero))


def _tanh_slope(x: Array, value: Array) -> Array:
    slope: Array = np.cosh(x)  # 1/cosh² keeps every digit in the tails, in three passes
    np.reciprocal(slope, slope)
    slope *= slope
    return slope


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))  # an overflow gives 0: right to within 1e-308


def _sigmoid_slope(x: Array, value: Array) -> Array:
    e = np.exp(-np.abs(x))
    return np.asarray(e / (1 + e) ** 2)


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))


def _logistic_loss(z: Array, y: Array) -> Array:
    loss = ((z >= 0) - y) * z + np.log1p(np.exp(-np.abs(z)))
    return loss if y.min() >= 0 and y.max() <= 1 else loss * np.nan


def _logistic_slope(z: Array, y: Array, value: Array) -> Array:
    e = np.exp(-np.abs(z))
    return np.asarray((~np.signbit(z) - y) - np.copysign(e / (1 + e), z))


def _hinge_loss(f: Array, y: Array) -> Array:
    return np.where(np.abs(y) == 1, np.maximum(1 - y * f, 0.0), np.nan)


def _larger(a: Array, b: Array, value: Array) -> Array:
    return np.where(a == b, 0.5, a > b)


def _smaller(a: Array, b: Array, value: Array) -> Array:
    return _larger(b, a, value)


_ZERO = np.zeros(())  # NumPy takes this faster than a Python float

ELEMENTWISE: dict[Rule, ArrayRule] = {
    rules.add: _rule(np.add, 1.0, 1.0),
    rules.sub: _rule(np.subtract, 1.0, -1.0),
    rules.mul: _rule(np.multiply, lambda a, b, v: b, lambda a, b, v: a),
    rules.div: _rule(np.divide, lambda a, b, v: 1 / b, lambda a, b, v: -v / b),
    rules.neg: _rule(np.negative, -1.0),
    rules.power: _rule(
        np.power, _power_base_slope, lambda a, b, v: np.where(a == 0, 0.0, v * np.log(a))
    ),
    rules.exp: _rule(np.exp, lambda x, v: v),
    rules.log: _rule(np.log, lambda x, v: 1 / x),
    rules.log1p: _rule(np.log1p, lambda x, v: 1 / (1 + x)),
    rules.sqrt: _rule(np.sqrt, lambda x, v: 0.5 / np.abs(v)),
    rules.sin: _rule(np.sin, lambda x, v: np.cos(x)),
    rules.cos: _rule(np.cos, lambda x, v: -np.sin(x)),
    rules.tanh: _rule(np.tanh, _tanh_slope),
    rules.sigmoid: _rule(_sigmoid, _sigmoid_slope),
    rules.softplus: _rule(_softplus, lambda x, v: _sigmoid(x)),
    rules.relu: ArrayRule(lambda x, out: np.maximum(x, _ZERO, out=out), (lambda x, v: x > _ZERO,)),
    rules.leaky_relu: _rule(
        lambda x, slope: np.where(x > 0, x, slope * x),
        lambda x, slope, v: np.where(x > 0, 1.0, slope),
        lambda x, slope, v: np.minimum(x, 0.0),
    ),
    rules.absolute: _rule(np.abs, lambda x, v: np.sign(x)),
    rules.maximum: _rule(lambda a, b: np.maximum(a, b), _larger, _smaller),
    rules.minimum: _rule(lambda a, b: np.minimum(a, b), _smaller, _larger),
    rules.step: _rule(lambda x: x > 0, 0.0),
    rules.detach: _rule(np.positive, 0.0),
    rules.squared_error: _rule(
        lambda f, y: 0.5 * (f - y) ** 2, lambda f, y, v: f - y, lambda f, y, v: y - f
    ),
    rules.logistic_loss: _rule(_logistic_loss, _logistic_slope, lambda z, y, v: -z),
    rules.hinge_loss: _rule(_hinge_loss, lambda f, y, v: (y * f < 1) * -y, 0.0),
}


# Ops on k operands take them as the k rows of `xs`, and write their value and their slopes.


def logsumexp(xs: Array, out: Array, slopes: Array) -> None:
    top = xs.max(axis=0)
    np.exp(xs - top, slopes)
    ones = np.floor(slopes)  # kept apart from the others, since a 1 would swamp a tiny sum
    rest = (slopes - ones).sum(axis=0) + (ones.sum(axis=0) - 1)
    np.divide(slopes, rest + 1, slopes)
    np.add(top, np.log1p(rest), out)


def cross_entropy(xs: Array, out: Array, slopes: Array) -> None:
    scores, labels, p = xs[:-1], xs[-1], slopes[:-1]
    classes, ones, columns = _ranges(*scores.shape)
    chosen = labels.astype(np.intp)
    if np.count_nonzero(classes.take(chosen, mode="clip") - labels):
        out.fill(np.nan)
        return
    chosen = chosen * len(labels) + columns  # as places in the flattened scores
    gaps = scores - scores.take(chosen)
    np.exp(gaps, p)
    p.put(chosen, 0.0)
    odds = ones.dot(p)  # against the label. Through them, p − 1 is exact even where p rounds to 1.
    if math.isfinite(odds.dot(odds)):
        np.log1p(odds, out)
        p.put(chosen, -odds)
        np.divide(p, odds + 1.0, p)
    else:
        logsumexp(gaps, out, p)
        p.put(chosen, 0.0)
        p.put(chosen, -ones.dot(p))


@lru_cache(maxsize=16)
def _ranges(k: int, n: int) -> tuple[Array, Array, Any]:
    return np.arange(k, dtype=float), np.ones(k), np.arange(n)


def lookup(table: Array, indices: Array, out: Array) -> None:
    """Each column of `out` becomes a row of the table."""
    whole = indices.ravel().astype(np.intp).clip(0, len(table) - 1)
    out[...] = table[whole].T if (whole == indices.ravel()).all() else np.nan


def lookup_gradient(indices: Array, upstream: Array, out: Array) -> None:
    out.fill(0.0)
    np.add.at(out, indices.ravel().astype(np.intp), upstream.T)


def custom(rule: Rule, xs: Array, out: Array, slopes: Array) -> None:
    """Any other rule, element by element."""
    try:
        results = np.array([rule(*operands) for operands in xs.T.tolist()]).T
    except (Exception, UnknownData):  # the eager run that follows raises it in its proper place
        out.fill(np.nan)
    else:
        out[...], slopes[...] = results[0], results[1:]
