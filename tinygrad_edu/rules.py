"""The calculus: one function per op.

A rule takes floats and returns the op's value, then its derivative with respect to each operand.
Where an op is not defined, its rule raises or returns NaN, and the engine reports a NumericError.
At a kink the rules take the same slope as PyTorch.

There are no rules for second derivatives: autodiff/ differentiates these same lines again.
"""

import math
import operator

One = tuple[float, float]  # the value and one derivative
Two = tuple[float, float, float]
Many = tuple[float, ...]


# Arithmetic


def add(a: float, b: float) -> Two:
    return a + b, 1.0, 1.0


def sub(a: float, b: float) -> Two:
    return a - b, 1.0, -1.0


def mul(a: float, b: float) -> Two:
    return a * b, b, a


def div(a: float, b: float) -> Two:
    # −a/b² is the same on paper, but b² overflows long before the derivative does.
    return a / b, 1 / b, -(a / b) / b


def neg(x: float) -> One:
    return -x, -1.0


def power(a: float, b: float) -> Two:
    value = math.pow(a, b)
    if b >= 1:
        da = b * math.pow(a, b - 1)
    elif a != 0:
        da = b * value / a  # the same slope, in a form that cannot raise when a is tiny
    else:
        da = 0.0 if b == 0 else math.inf
    if a > 0:
        return value, da, value * math.log(a)
    return value, da, 0.0 if a == 0 else math.nan  # a negative base has no slope in b


# Smooth functions


def exp(x: float) -> One:
    value = math.exp(x)
    return value, value


def log(x: float) -> One:
    return math.log(x), 1 / x


def log1p(x: float) -> One:
    return math.log1p(x), 1 / (1 + x)


def sqrt(x: float) -> One:
    value = math.sqrt(x)
    return value, 0.5 / value if value > 0 else math.inf


def sin(x: float) -> One:
    return math.sin(x), math.cos(x)


def cos(x: float) -> One:
    return math.cos(x), -math.sin(x)


def tanh(x: float) -> One:
    # The textbook slope, 1 − tanh²(x), is all rounding error in the tails. This one is not.
    e = math.exp(-2 * abs(x))
    return math.tanh(x), 4 * e / (1 + e) ** 2


def sigmoid(x: float) -> One:
    e = math.exp(-abs(x))  # at most 1, so nothing overflows
    return (1 if x >= 0 else e) / (1 + e), e / (1 + e) ** 2


def softplus(x: float) -> One:
    """log(1 + eˣ), a smooth ReLU. Its slope is sigmoid(x)."""
    e = math.exp(-abs(x))
    return max(x, 0.0) + math.log1p(e), (1 if x >= 0 else e) / (1 + e)


# Functions with a kink or a jump


def relu(x: float) -> One:
    return (0.0, 0.0) if x <= 0 else (x, 1.0)


def leaky_relu(x: float, slope: float) -> Two:
    return (slope * x, slope, x) if x <= 0 else (x, 1.0, 0.0)


def absolute(x: float) -> One:
    return abs(x), 0.0 if x == 0 else math.copysign(1.0, x)


def maximum(a: float, b: float) -> Two:
    if a == b:
        return a, 0.5, 0.5
    return (a, 1.0, 0.0) if a > b else (b, 0.0, 1.0)


def minimum(a: float, b: float) -> Two:
    if a == b:
        return a, 0.5, 0.5
    return (a, 1.0, 0.0) if a < b else (b, 0.0, 1.0)


def step(x: float) -> One:
    return 1.0 if x > 0 else 0.0, 0.0


def detach(x: float) -> One:
    return x, 0.0


# Any number of operands


def total(*xs: float) -> Many:
    return (sum(xs, 0.0),) + (1.0,) * len(xs)


def dot(*operands: float) -> Many:
    """w·x + b, from w₁ … wₙ, x₁ … xₙ, b. Each weight's slope is its input, and the reverse."""
    n = len(operands) // 2
    ws, xs, bias = operands[:n], operands[n:-1], operands[-1]
    return (sum(map(operator.mul, ws, xs), bias), *xs, *ws, 1.0)


def logsumexp(*xs: float) -> Many:
    """log Σ eˣ. Its slopes are the softmax probabilities."""
    top = max(xs)
    shifted = [math.exp(x - top) for x in xs]  # the largest is 1, so nothing overflows
    k = xs.index(top)
    rest = sum(shifted[:k] + shifted[k + 1 :])  # apart from that 1, which would swamp a tiny sum
    return (top + math.log1p(rest), *[e / (1 + rest) for e in shifted])


def softmax(*operands: float) -> Many:
    """The probability p of one class. The operands are the scores, then the class.

    `cross_entropy`, below, is −log p with every digit kept. So p = exp(−that), and the chain rule
    gives the slopes.
    """
    surprise, *slopes = cross_entropy(*operands)
    p = math.exp(-surprise)
    return (p, *[-p * slope for slope in slopes])


# Losses. The target is the last operand; a class label has slope 0.


def squared_error(f: float, y: float) -> Two:
    return 0.5 * (f - y) * (f - y), f - y, y - f


def logistic_loss(z: float, y: float) -> Two:
    """−y log p − (1 − y) log(1 − p) with p = sigmoid(z). The slope in z is p − y."""
    if not 0 <= y <= 1:
        return math.nan, math.nan, math.nan
    e = math.exp(-abs(z))
    if z >= 0:  # p may round to 1 here, so work with 1 − p = e/(1 + e)
        return (1 - y) * z + math.log1p(e), (1 - y) - e / (1 + e), -z
    return -y * z + math.log1p(e), e / (1 + e) - y, -z


def hinge_loss(f: float, y: float) -> Two:
    if abs(y) != 1:
        return math.nan, math.nan, math.nan
    return (0.0, 0.0, 0.0) if y * f >= 1 else (1 - y * f, -y, 0.0)


def cross_entropy(*operands: float) -> Many:
    """−log softmax(scores)[label]. The slopes are the probabilities, less 1 at the label."""
    *scores, label = operands
    k, top = int(label), max(scores)
    if k != label or not 0 <= k < len(scores):
        raise ValueError("no such class")
    log_sum, *slopes = logsumexp(*[score - top for score in scores])
    slopes[k] = -sum(slopes[:k] + slopes[k + 1 :], 0.0)  # p − 1, exact even where p rounds to 1
    return (log_sum + (top - scores[k]), *slopes, 0.0)
