"""Recognise an op of someone else's engine by its name, and confirm it by its value."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from .. import rules
from ..engine import Rule, Value
from .expressions import OP_OF, RULES

Call = tuple[Rule, tuple[Value | float, ...]]
_SIGNS = {"×": "*", "·": "*", "−": "-", "^": "**", "sum": "+", "σ": "sigmoid"}


def known_call(name: str, value: float, parents: Sequence[Value], ordered: bool) -> Call | None:
    """Our rule for the op, with its operands, if that gives this value and leaves no doubt."""
    op, constants = _parsed(name)
    if op == "-" and len(parents) == 1:
        op = "neg"
    if op not in RULES or (op in ("relu", "abs") and parents[0].data == 0):  # any slope will do
        return None
    rule = rules.total if op == "+" and len(parents) > 2 else RULES[op]
    orders: list[tuple[Value | float, ...]] = [(*parents, *constants)]
    if len(parents) == 2 and op not in ("+", "*"):
        orders.append((parents[1], parents[0]))
    fitting = [operands for operands in orders if _gives(rule, operands, value)]
    return (rule, fitting[0]) if fitting and (ordered or len(fitting) == 1) else None


def op_named(name: str) -> str:
    return _parsed(name)[0]


@lru_cache(1024)
def _parsed(name: str) -> tuple[str, tuple[float, ...]]:
    """The op in a name such as "ReLU", "MulBackward" or "**2", with its constant."""
    name = name.strip().lower().removesuffix("backward")
    if power := re.fullmatch(
        r"(?:\*\*|\^|pow)\W?(?<!-)(-?\d+(?:\.\d+)?)\)?", name.replace(" ", "")
    ):
        return "**", (float(power[1]),)
    return _SIGNS.get(name) or OP_OF.get(name, name), ()


def _gives(rule: Rule, operands: Sequence[Value | float], value: float) -> bool:
    try:
        ours = rule(*[x.data if isinstance(x, Value) else x for x in operands])[0]
    except (ArithmeticError, ValueError, TypeError):  # outside its domain, or another arity
        return False
    return math.isfinite(ours) and math.isclose(ours, value, rel_tol=1e-5, abs_tol=1e-12)
