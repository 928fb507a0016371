"""Element-wise rules for the kernel: all of rules.py as it is, and vector twins of the hot ones.

A twin that is handed a number outside its range gives NaN, and the scalar rule is run instead.
"""

import math
from typing import Any

from ... import rules
from ..array_rules import ELEMENTWISE
from .simd import V, floor, inlined, into_exponent, magnitude, splat, switch, where

# Constants split in parts with few digits, so that a whole number times a part is exact.
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32)

# Taylor series, highest power first, cut where the next term is below 1e-16 of the sum.
_EXPM1 = tuple(1 / math.factorial(n) for n in range(13, 0, -1))
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(7, -1, -1))
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(8, -1, -1))
_ATANH = tuple(1 / (2 * n + 1) for n in range(11, -1, -1))
_HALVINGS = tuple((float(bits), 2.0**bits) for bits in (16, 8, 4, 2, 1))


@inlined
def _polynomial(coefficients: tuple[float, ...], x: V) -> V:
    result = splat(coefficients[0])
    for i in range(1, len(coefficients)):
        result = result * x + coefficients[i]
    return result


@inlined
def _exp_parts(x: V) -> tuple[V, V]:
    """(s, p) with eˣ = s(1 + p), where s is a power of 2 and p is small. For x up to 709."""
    x = where(x < -760.0, -760.0, x)
    n = floor(x * (1 / math.log(2)) + 0.5)
    r = x - n * _LN2[0] - n * _LN2[1]
    half = floor(0.5 * n)  # 2ⁿ in two factors, since it may be too small for an exponent
    scale = into_exponent(half + (2.0**52 + 1023)) * into_exponent(n - half + (2.0**52 + 1023))
    return scale, r * _polynomial(_EXPM1, r)


@inlined
def exponential(x: V) -> V:
    scale, p = _exp_parts(x)
    return scale * (1.0 + p)


@inlined
def _log1p(x: V) -> V:
    """log(1 + x) for x in [0, 1], as 2 atanh(s) with s kept small."""
    large = x > 0.41
    f = where(large, 0.5 * (x - 1.0), x)
    s = f / (2.0 + f)
    return 2.0 * s * _polynomial(_ATANH, s * s) + where(large, math.log(2), 0.0)


@inlined
def log1p(x: V) -> V:
    """log(1 + x) for x from 0 to 2³². It halves 1 + x until the series applies."""
    halvings = splat(0.0)
    for bits, power in _HALVINGS:
        large = power - 1.0 <= x
        x = where(large, (x + 1.0) * (1 / power) - 1.0, x)
        halvings += where(large, bits, 0)
    return _log1p(x) + halvings * math.log(2)


@inlined
def _sin_cos(x: V) -> tuple[V, V]:
    n = floor(x * (2 / math.pi) + 0.5)
    r = x - n * _HALF_PI[0] - n * _HALF_PI[1] - n * _HALF_PI[2] - n * _HALF_PI[3]
    r = where(magnitude(x) < 1e6, r, math.nan)
    sin, cos = r * _polynomial(_SIN, r * r), _polynomial(_COS, r * r)
    halves = floor(0.5 * n)
    odd, sign = 2.0 * halves < n, 1.0 - 2.0 * (halves - 2.0 * floor(0.5 * halves))
    return sign * where(odd, cos, sin), sign * where(odd, 0.0 - sin, cos)


def exp(x: V) -> tuple[V, V]:
    value = where(x < 709.0, exponential(x), math.nan)
    return value, value


def sin(x: V) -> tuple[V, V]:
    return _sin_cos(x)  # type: ignore[no-any-return]


def cos(x: V) -> tuple[V, V]:
    sin, cos = _sin_cos(x)
    return cos, 0.0 - sin


def tanh(x: V) -> tuple[V, V]:
    scale, p = _exp_parts(-2.0 * magnitude(x))
    e, one_minus_e = scale * (1.0 + p), (1.0 - scale) - scale * p
    share = 1.0 / (1.0 + e)
    return one_minus_e * where(x < 0.0, 0.0 - share, share), 4.0 * e * share * share


def sigmoid(x: V) -> tuple[V, V]:
    e = exponential(0.0 - magnitude(x))
    share = 1.0 / (1.0 + e)
    return where(x < 0.0, e, 1.0) * share, e * share * share


def softplus(x: V) -> tuple[V, V]:
    e = exponential(0.0 - magnitude(x))
    return where(x < 0.0, 0.0, x) + _log1p(e), where(x < 0.0, e, 1.0) / (1.0 + e)


def leaky_relu(x: V, slope: V) -> tuple[V, V, V]:
    return where(x <= 0.0, slope * x, x), where(x <= 0.0, slope, 1.0), where(x <= 0.0, x, 0.0)


def neg(x: V) -> tuple[V, V]:
    return -1.0 * x, splat(-1.0)


def sub(a: V, b: V) -> tuple[V, V, V]:
    return a - b, splat(1.0), splat(-1.0)


def div(a: V, b: V) -> tuple[V, V, V]:
    return a / b, 1.0 / b, (0.0 - a / b) / b


def squared_error(f: V, y: V) -> tuple[V, V, V]:
    return 0.5 * (f - y) * (f - y), f - y, y - f


def logistic_loss(z: V, y: V) -> tuple[V, V, V]:
    e = exponential(0.0 - magnitude(z))
    gap = where(y * (1.0 - y) >= 0.0, where(z < 0.0, 0.0, 1.0) - y, math.nan)
    return gap * z + _log1p(e), gap + where(z < 0.0, e, 0.0 - e) / (1.0 + e), 0.0 - z


_UNARY: list[Any] = [exp, sin, cos, tanh, sigmoid, softplus, neg]
_TWINS = [*_UNARY, leaky_relu, sub, div, squared_error, logistic_loss]
N_TWINS, N_UNARY_TWINS = len(_TWINS), len(_UNARY)

# The kernel knows a rule by its place in this list. Those with a twin come first.
RULES = list(dict.fromkeys([*(getattr(rules, twin.__name__) for twin in _TWINS), *ELEMENTWISE]))
run_twin = switch([inlined(twin) for twin in _TWINS])
run_rule = switch([inlined(rule) for rule in RULES])
