"""A stand-in for a float that remembers what is done to it, so that a rule gives its formulas.

Run on Terms, `rules.sin` returns the slope "cos of x" where it would return 0.54. That formula
can be differentiated in its turn. It is only worked out, or built from Values, if it is needed.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, TypeAlias

from .. import rules
from ..engine import Rule, Value, apply

Formula: TypeAlias = "Term | float"

# While a tape is recorded no number is known, and these are the answers to a rule's comparisons.
ANSWERS: ContextVar[Iterator[bool] | None] = ContextVar("answers", default=None)


class Undecided(BaseException):
    """The answers have run out. Its argument is a Term: 1 if the comparison holds, and else 0."""


def _operator(op: str, rule: Rule) -> tuple[Any, Any]:
    """An operator and its reflection. They leave out such steps as × 1, which clutter a graph."""
    neutral = 0 if op in ("+", "-") else 1

    def method(a: Term, b: Formula) -> Formula:
        if isinstance(b, Term):
            return Term(op, rule, (a, b))
        if b == 0 and op in ("*", "**"):
            return float(op == "**")
        return a if b == neutral else Term(op, rule, (a, float(b)))

    def reflected(b: Term, a: float) -> Formula:
        return method(b, a) if op in ("+", "*") and a in (0, 1) else Term(op, rule, (float(a), b))

    return method, reflected


class Term:
    """An op on other Terms and on floats, or, with no rule, a Value of the graph."""

    __slots__ = ("op", "rule", "operands", "node", "_number")
    __array_ufunc__ = None

    def __init__(
        self, op: str, rule: Rule | None, operands: tuple[Formula, ...], node: Any = None
    ) -> None:
        self.op, self.rule, self.operands, self.node = op, rule, operands, node
        self._number: float | None = None

    def number(self) -> float:
        if self._number is None:
            self._number = (
                self.rule(*map(_number, self.operands))[0] if self.rule else self.node.data
            )
        return self._number

    def value(self) -> Value:
        """The formula as a part of the graph."""
        if self.rule and self.node is None:
            operands = [x.value() if isinstance(x, Term) else x for x in self.operands]
            op = f"**{operands[1]:g}" if self.op == "**" and type(operands[1]) is float else self.op
            self.node = apply(op, self.rule, *operands)
        return self.node  # type: ignore[no-any-return]

    __add__, __radd__ = _operator("+", rules.add)
    __sub__, __rsub__ = _operator("-", rules.sub)
    __mul__, __rmul__ = _operator("*", rules.mul)
    __truediv__, __rtruediv__ = _operator("/", rules.div)
    __pow__, __rpow__ = _operator("**", rules.power)

    def __neg__(self) -> Formula:
        return Term("neg", rules.neg, (self,))

    def __abs__(self) -> Formula:
        # Not the op `abs`, whose slope at 0 is 0: that would make softplus″(0) = 0, and it is ¼.
        return self * _sign(self)  # type: ignore[no-any-return]

    # Comparisons go by the numbers, `==` included, since rules expect floats.

    def __gt__(self, other: Formula) -> bool:
        return _above(self, other)

    def __lt__(self, other: Formula) -> bool:
        return _above(other, self)

    def __le__(self, other: Formula) -> bool:
        return not _above(self, other)

    def __ge__(self, other: Formula) -> bool:
        return not _above(other, self)

    def __eq__(self, other: Any) -> bool:
        return not (_above(self, other) or _above(other, self))

    def __bool__(self) -> bool:
        return self != 0

    def __int__(self) -> int:
        if ANSWERS.get() is not None:
            raise TypeError("the number is not known yet")
        return int(self.number())


def _number(x: Formula) -> float:
    return x.number() if isinstance(x, Term) else x


def total(xs: Iterable[Formula], start: Formula = 0.0) -> Formula:
    """Python's `sum`, as one op."""
    terms: tuple[Any, ...] = (start, *xs)
    return Term("total", rules.total, terms) if Term in map(type, terms) else rules.total(*terms)[0]


def _above(a: Any, b: Any) -> bool:
    answers = ANSWERS.get()
    if answers is None:
        return bool(_number(a) > _number(b))
    for answer in answers:
        return answer
    raise Undecided(Term("step", rules.step, (a - b,)))


def _sign(x: Formula) -> Any:
    """±1, and +1 at 0: the side that a rule's `x >= 0` takes."""
    if isinstance(x, Term) and ANSWERS.get() is not None:
        return 1 - 2 * Term("step", rules.step, (-x,))
    return -1.0 if _number(x) < 0 else 1.0


def _function(name: str) -> Callable[[Formula], Formula]:
    rule = getattr(rules, name)
    return lambda x: Term(name, rule, (x,)) if isinstance(x, Term) else rule(x)[0]


FUNCTIONS = ("exp", "log", "log1p", "sqrt", "sin", "cos", "tanh")

# What a rule finds under the name `math`. Its other functions refuse a Term, as it is no float.
MATH = SimpleNamespace(**vars(math))
vars(MATH).update({name: _function(name) for name in FUNCTIONS})
MATH.pow = operator.pow
MATH.copysign = lambda size, x: abs(size) * _sign(x)
