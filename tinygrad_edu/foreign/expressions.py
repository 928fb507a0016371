"""The ops that an engine may have, and the expressions by which each is tried."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .. import rules
from ..engine import Rule

Point = tuple[float, ...]

_BINDS = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 3, "**": 4}  # how tightly, in Python


class Free(str):
    """The name of an op that is a function beside the class, as in relu(a)."""


@dataclass(frozen=True)
class Expr:
    """An op and its operands. With no operands, `op` is the name of a variable."""

    op: str
    operands: "tuple[Expr | float, ...]" = ()

    def __add__(self, other: "Expr") -> "Expr":
        return Expr("+", (self, other))

    def __mul__(self, other: "Expr") -> "Expr":
        return Expr("*", (self, other))

    @property
    def reflected(self) -> bool:
        """Whether a plain number stands on the left, so that Python calls `__radd__` and so on."""
        return not isinstance(self.operands[0], Expr)

    def replacing(self, ops: Mapping[str, str]) -> "Expr":
        operands = (x.replacing(ops) if isinstance(x, Expr) else x for x in self.operands)
        return Expr(ops.get(self.op, self.op), tuple(operands))

    def code(self, methods: Mapping[str, str] | None = None, within: int = 0) -> str:
        """As Python. `methods` has the ops that are written as a call, such as a.mul(b)."""

        def operand(x: Expr | float, within: int = 0) -> str:
            return x.code(methods, within) if isinstance(x, Expr) else str(x)

        if not self.operands:
            return self.op
        (first, *rest), method = self.operands, (methods or {}).get(self.op)
        if isinstance(method, Free) or (self.op == "abs" and not method):
            return f"{method or 'abs'}({', '.join(map(operand, self.operands))})"
        if method or self.op not in _BINDS:
            return f"{operand(first, 5)}.{method or self.op}({', '.join(map(operand, rest))})"
        binds = _BINDS[self.op]
        if self.op == "neg":
            text = f"-{operand(first, binds)}"
        else:
            left = operand(first, binds + (self.op == "**"))
            text = f"{left} {self.op} {operand(rest[0], binds + 1)}"
        return f"({text})" if binds < within else text


class Form(NamedTuple):
    """One way of writing an op, in `a` and perhaps `b`."""

    expr: Expr
    points: tuple[Point, ...]
    optional: bool = False  # many good engines refuse it, so a crash means only that it is missing


a, b, c, u, v, w, x = map(Expr, "abcuvwx")
_TWO = (3.0, 5.0), (-1.5, 0.5), (2.0, 2.0), (0.0, 2.0)
_ANY, _NOT_ZERO, _POSITIVE = ((0.5,), (-1.5,), (0.0,), (2.5,)), ((3.0,), (-1.5,)), ((3.0,), (0.5,))


def _operator(sign: str) -> list[Form]:
    return [
        Form(Expr(sign, (a, b)), _TWO),
        Form(Expr(sign, (a, 2)), _NOT_ZERO, optional=True),
        Form(Expr(sign, (2, a)), _NOT_ZERO),
    ]


def _functions(points: tuple[Point, ...], *ops: str) -> dict[str, list[Form]]:
    return {op: [Form(Expr(op, (a,)), points)] for op in ops}


OPS: dict[str, list[Form]] = {
    "+": _operator("+"),
    "*": _operator("*"),
    "**": [
        Form(Expr("**", (a, 3)), (*_NOT_ZERO, (0.0,)), optional=True),
        Form(Expr("**", (a, -1)), _NOT_ZERO, optional=True),
        Form(Expr("**", (a, 0.5)), _POSITIVE, optional=True),
        Form(Expr("**", (a, b)), ((3.0, 2.0), (0.5, 1.5)), optional=True),
        Form(Expr("**", (2, a)), _NOT_ZERO),
    ],
    **_functions(_NOT_ZERO, "neg"),
    "-": _operator("-"),
    "/": _operator("/"),
    **_functions(_ANY, "exp", "tanh", "sigmoid"),
    **_functions(_NOT_ZERO, "relu"),  # at the kink either slope will do
    **_functions(_POSITIVE, "log", "sqrt"),
    **_functions(_ANY, "sin", "cos", "softplus"),
    **_functions(_NOT_ZERO, "abs"),
}
# The methods that may stand for an op, in any case of letters. The first that a class has is tried.
SPELLINGS = {op: [op] for op in OPS} | {
    "+": ["__add__", "add"],
    "*": ["__mul__", "mul", "mult", "multiply"],
    "**": ["__pow__", "pow", "power"],
    "neg": ["__neg__", "neg"],
    "-": ["__sub__", "sub", "subtract"],
    "/": ["__truediv__", "div", "divide", "truediv"],
    "log": ["log", "ln"],
    "abs": ["__abs__", "abs"],
}
RULES: dict[str, Rule] = {
    "+": rules.add,
    "*": rules.mul,
    "**": rules.power,
    "-": rules.sub,
    "/": rules.div,
    "abs": rules.absolute,
    **{op: getattr(rules, op) for op in OPS if op.isalpha() and op != "abs"},
}
OP_OF = {name: op for op, names in SPELLINGS.items() for name in names}
