"""Methods whose names we do not know. One that is an op is held against its own forward pass."""

import inspect
import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any

from ...engine import Rule
from ...foreign.dialect import Dialect
from ...foreign.errors import ReadError, TheirError, their_code
from ...foreign.expressions import OP_OF, Expr, Form, a
from ...foreign.roles import USUAL
from ...foreign.spelling import BACKWARD, takes
from .array_ops import METHODS

_KNOWN = {*OP_OF, *USUAL["push"], *(name.lower() for op in METHODS for name in METHODS[op])}
_OUTSIDE = {"io", "_io", "posix", "nt", "_socket", "_posixsubprocess", "_tkinter", "time"}
_STEP = 1e-5


class _ReachesOut(BaseException):
    """Stops a method that is about to draw, save or wait. An op does none of that."""


def own_methods(dialect: Dialect) -> list[str]:
    kinds = () if dialect.is_trusted else type(dialect.spelling.node).__mro__[::-1]
    own = (name for kind in kinds for name, x in vars(kind).items() if inspect.isfunction(x))
    public = (name for name in dict.fromkeys(own) if name[0] != "_" and not BACKWARD.search(name))
    return [name for name in public if name.lower() not in _KNOWN]


def own_ops(dialect: Dialect) -> Iterator[tuple[Form, Rule] | str]:
    """For each op its form and its true rule. A method that may be an op gives only its name."""
    for name in own_methods(dialect):
        if not takes(getattr(dialect.spelling.node, name), 0):
            yield name
            continue
        f = partial(_value_at, dialect, name)
        if points := [x for x in (0.5, -1.5, 2.5) if _is_smooth(f, x)]:
            rule = partial(_by_differences, f)
            # A copy may cut the graph on purpose, and a step may hand on a gradient on purpose.
            is_op = any(f(x) != x and rule(x)[1] for x in points)
            yield (Form(Expr(name, (a,)), tuple((x,) for x in points)), rule) if is_op else name


def when_it_computes(dialect: Dialect) -> str:
    """A lazy engine has no number until it is asked for one. For any other, this is ""."""
    spelling, are_empty = dialect.spelling, []
    for op, right in ("+", 8.0), ("*", 15.0):
        for name in ["", *own_methods(dialect)] if op in spelling.methods else ():
            with suppress(TheirError):
                out = spelling.apply(op, spelling.new(3.0), spelling.new(5.0))
                are_empty.append(dialect.roles.is_node(out) and dialect.held(out, "data") is None)
                results = [out, _sealed_call(out, name)] if name else [out]
                if right in (_number(dialect, result) for result in results):
                    return name and f"{name}() is called"
    return "the graph is run" if are_empty and all(are_empty) else ""


def _value_at(dialect: Dialect, name: str, x: float) -> float:
    with suppress(TheirError):
        result = _sealed_call(node := dialect.spelling.new(x), name)
        if result is not node and dialect.roles.is_node(result):
            return _number(dialect, result)
    return math.nan


def _number(dialect: Dialect, result: Any) -> float:
    with suppress(ReadError):
        return result if isinstance(result, float) else dialect.number(result, "data")
    return math.nan


def _is_smooth(f: Any, x: float) -> bool:
    left, right = (f(x) - f(x - _STEP)) / _STEP, (f(x + _STEP) - f(x)) / _STEP
    notices_tiny_steps = not left or f(x + 1e-11) != f(x)  # which float32 does not
    return notices_tiny_steps and math.isclose(left, right, rel_tol=1e-3, abs_tol=1e-9)


def _by_differences(f: Any, x: float) -> tuple[float, float]:
    return f(x), (f(x + _STEP) - f(x - _STEP)) / (2 * _STEP)


def _sealed_call(node: Any, name: str) -> Any:
    def stop(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and (function is input or function.__module__ in _OUTSIDE):
            raise _ReachesOut

    usual = sys.getprofile()
    with suppress(_ReachesOut), their_code():
        try:
            sys.setprofile(stop)
            return getattr(node, name)()
        finally:
            sys.setprofile(usual)
    return None
