"""Every op, once. Being listed here tests an op on every backend and to the third derivative.

The entry under a rule's own name reaches that rule directly. The others are further uses of it.
"""

import inspect
import operator
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from mpmath import mp

import tinygrad_edu as tg
from tinygrad_edu import Value, rules
from tinygrad_edu.nn.activations import ACTIVATIONS

RULES = dict(inspect.getmembers(rules, inspect.isfunction))


class Op(NamedTuple):
    function: Callable  # of Values, and then the `constants`
    exact: Callable  # the same in mpmath
    points: list  # the first is an ordinary one
    constants: tuple = ()
    kink: tuple = ()  # a test for being on it, and the smooth function with PyTorch's slopes there
    honest: bool = True  # whether its slope is that of its value, jumps included

    def __call__(self, *values):
        return self.function(*values, *self.constants)

    @property
    def arity(self):
        return len(self.points[0])

    def exact_near(self, point):
        """The mpmath function whose derivatives the op must have at this point."""
        if self.kink and self.kink[0](*point):
            return self.kink[1]
        return lambda *xs: self.exact(*xs, *self.constants)


def singles(*xs):
    return [(x,) for x in xs]


def log_sum(*xs):
    return mp.log(mp.fsum(map(mp.exp, xs)))


def surprise(*operands):
    return log_sum(*operands[:-1]) - operands[operands[-1]]


def logistic(z, y):
    return mp.log1p(mp.exp(z)) - y * z


def power_of(exponent, points):
    return Op(operator.pow, operator.pow, points, (exponent,))


LINE = singles(0.7, 0, -0.0, 1e-17, -1e-9, 1, -1, -2.5, 19.5, -19.5, 40, -40, 300, -300)
TAILS = LINE + singles(750, -750, 1e9, -1e9)
POSITIVE = singles(0.7, 1, 2, 1e-9, 1e-60, 40, 1e9, 1e150)
PAIRS = [(0.7, 1.9), *product([0, 1, -1, 2.5, 1e-9, -40, 1e9], repeat=2)]
SCORES = [
    (0.7, 1.9, -0.4), (0, 0, 0), (5, 5, -1), (-1, 5, 5), (5, -1, 5), (2, 1, 1), (0, 1e-17, -1e-17),
    (40, 0, -5), (400, 0, 399), (-800, 0, 800), (1e9, 1e9, 0),
]  # fmt: skip
TWO_SCORES = [point[:2] for point in SCORES]
POWERS = [(0.7, 1.9), *product([1, 2, 1e-9, 40], [0, 1, 2, 3, 0.5, -1, -2.5])]


def at_zero(x, *others):
    return x == 0


OPS = {
    "add": Op(operator.add, operator.add, PAIRS),
    "sub": Op(operator.sub, operator.sub, PAIRS),
    "mul": Op(operator.mul, operator.mul, PAIRS),
    "div": Op(operator.truediv, operator.truediv, [(a, b) for a, b in PAIRS if b]),
    "neg": Op(operator.neg, operator.neg, LINE),
    "power": Op(operator.pow, operator.pow, POWERS),
    **{f"x ** {n}": power_of(n, LINE) for n in range(5)},
    "x ** -1": power_of(-1, [point for point in LINE if point[0]]),
    "x ** 0.5": power_of(0.5, POSITIVE),
    "2 ** x": Op(lambda x: 2**x, lambda x: 2**x, LINE),
    "|a| ** b": Op(lambda a, b: abs(a) ** b, lambda a, b: abs(a) ** b, [*POWERS, (-2, 0.5)]),
    "exp": Op(Value.exp, mp.exp, LINE + singles(-750)),
    "log": Op(Value.log, mp.log, POSITIVE),
    "log1p": Op(Value.log1p, mp.log1p, POSITIVE + singles(0, -0.5, -1 + 1e-9)),
    "sqrt": Op(Value.sqrt, mp.sqrt, POSITIVE),
    "sin": Op(Value.sin, mp.sin, TAILS),
    "cos": Op(Value.cos, mp.cos, TAILS),
    "tanh": Op(Value.tanh, mp.tanh, TAILS),
    "sigmoid": Op(Value.sigmoid, mp.sigmoid, TAILS),
    "softplus": Op(Value.softplus, lambda x: mp.log1p(mp.exp(x)), TAILS),
    "relu": Op(Value.relu, lambda x: max(x, 0), LINE, kink=(at_zero, lambda x: 0)),
    "leaky_relu": Op(
        Value.leaky_relu, lambda x, a: x if x > 0 else a * x, PAIRS, kink=(at_zero, operator.mul)
    ),
    "leaky_relu(x)": Op(
        Value.leaky_relu, lambda x: max(x, 0.01 * x), LINE, kink=(at_zero, lambda x: 0.01 * x)
    ),
    "absolute": Op(abs, abs, LINE, kink=(at_zero, lambda x: 0)),
    "maximum": Op(tg.maximum, max, PAIRS, kink=(operator.eq, lambda a, b: (a + b) / 2)),
    "minimum": Op(tg.minimum, min, PAIRS, kink=(operator.eq, lambda a, b: (a + b) / 2)),
    "step": Op(
        ACTIVATIONS["step"], lambda x: int(x > 0), LINE, kink=(at_zero, lambda x: 0), honest=False
    ),
    "detach": Op(Value.detach, lambda x: mp.mpf(float(x)), singles(0.7, -3), honest=False),
    "total": Op(lambda *vs: tg.total(vs), lambda *xs: sum(xs), SCORES),
    "mean": Op(lambda a, b: tg.mean([a, b, 1]), lambda a, b: (a + b + 1) / 3, TWO_SCORES),
    "dot": Op(lambda w, x, b: tg.dot([w], [x], b), lambda w, x, b: w * x + b, SCORES),
    "dot with repeats": Op(
        lambda a, b: tg.dot([a, 2], [b, a], b), lambda a, b: a * b + 2 * a + b, TWO_SCORES
    ),
    "logsumexp": Op(lambda *vs: tg.logsumexp(vs), log_sum, SCORES),
    "logsumexp of two": Op(lambda *vs: tg.logsumexp(vs), log_sum, TWO_SCORES),
    "softmax": Op(
        lambda a, b: tg.softmax([a, b, 0])[0],
        lambda a, b: mp.exp(a - log_sum(a, b, 0)),
        TWO_SCORES,
    ),
    "squared_error": Op(tg.squared_error, lambda f, y: (f - y) ** 2 / 2, PAIRS),
    "logistic_loss": Op(
        tg.logistic_loss, logistic, [(z, y) for (z,) in TAILS for y in (0.3, 0, 1)]
    ),
    "logistic_loss(z, 0.3)": Op(tg.logistic_loss, logistic, TAILS, (0.3,)),
    "hinge_loss": Op(
        tg.hinge_loss,
        lambda f, y: max(0, 1 - y * f),
        LINE,
        (-1,),
        kink=(lambda f: f == -1, lambda f: 0),
    ),
    "cross_entropy": Op(lambda *vs: tg.cross_entropy(vs[:-1], vs[-1]), surprise, SCORES, (0,)),
    "cross_entropy of two": Op(
        lambda a, b, k: tg.cross_entropy([a, b], k), surprise, TWO_SCORES, (1,)
    ),
}
