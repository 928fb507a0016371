"""How a student's class makes a node, spells an op and runs backward, as code that can be shown."""

import inspect
import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np

from .dialect import USUAL, Foreign
from .expressions import OPS, SPELLINGS, Expr

# How a number is handed to their class: as it is, or as the only element of an array.
HOLDERS = "{}", "np.array([{}])", "np.array([[{}]])", "[{}]", "[[{}]]"
BACKWARD = re.compile("back_?(ward|prop|pass)", re.IGNORECASE)
FILE = "<check_engine>"  # where a traceback says that our lines stand


class Engine:
    """`make` turns a number into one of their nodes. Call `study` with the first that it makes."""

    def __init__(self, make: Callable[..., Any], holder: str = "{}", **names: str) -> None:
        self.make, self.holder, self.names, self.foreign = make, holder, names, Foreign(**names)
        name = getattr(make, "__name__", "")
        self.name = name if name.isidentifier() and name not in [*"abcuvwx", "out"] else "Value"
        self.scope: dict[str, Any] = {self.name: make, "np": np}  # what the code may name
        self.imports = ["import numpy as np"] if "np." in holder else []
        self.asking = {False: "({})", True: "({})"}  # the brackets of a variable, and of a constant
        self.backward = ""  # the line that runs it from `out`, or none
        self.backward_code: CodeType | None = None
        self.perhaps_backward = ""  # a method with a name like it, which does not do its work
        self.before_backward: list[str] = []  # lines that make up for a bug that is already found
        self.clips_at = math.inf
        self.grads_are_nodes = False

    def study(self, node: Any) -> None:
        self.node, self._spelled = node, {name.lower(): name for name in dir(node)}
        self.data, self.grad = (self.foreign.name(node, role) for role in ("data", "grad"))
        if isinstance(asked := getattr(node, "requires_grad", None), bool):  # as in PyTorch
            for way in "({}, requires_grad=?)", "({}).requires_grad_(?)", "({})":
                self.asking[asked] = way.replace("?", str(not asked))
                with suppress(Exception):
                    self.new(1.0, constant=asked)
                    break
        self.methods = {op: name for op in OPS if (name := self.find(*SPELLINGS[op]))}
        self.calls = {op: name for op, name in self.methods.items() if not name.startswith("__")}
        self._find_backward()

    @property
    def offers_arrays(self) -> bool:
        holds = isinstance(getattr(self.node, self.data), np.ndarray | list)
        has = any(name in self._spelled for name in ("__matmul__", "matmul", "sum", "shape"))
        return holds or has or self.holder != "{}"

    def leaf(self, x: Any, constant: bool = False) -> str:
        """The code that makes a node of a number, or of an array."""
        held = self.holder.format(x)
        if isinstance(x, np.ndarray):
            held = str(x.tolist()) if self.holder.startswith("[") else f"np.array({x.tolist()})"
        return self.name + self.asking[constant].format(held)

    def new(self, x: Any, constant: bool = False) -> Any:
        return eval(compiled(self.leaf(x, constant), "eval"), self.scope)

    def apply(self, op: str, *nodes: Any) -> Any:
        variables = dict(zip("ab", nodes))
        return self.evaluate(Expr(op, tuple(map(Expr, variables))), variables)

    def evaluate(self, expr: Expr, variables: dict[str, Any]) -> Any:
        return eval(compiled(expr.code(self.calls), "eval"), {}, variables)

    def run_backward(self, out: Any) -> None:
        exec(compiled(self.backward), self.scope | {"out": out})

    def read(self, node: Any, role: str) -> float:
        """Its data or grad. This raises a TypeError or a ValueError if that is not one number."""
        held = getattr(node, self.foreign.name(node, role))
        if role == "grad" and self.grads_are_nodes and self.foreign.is_node(held):
            node, role = held, "data"
        return self.foreign.get(node, role)

    def find(self, *spellings: str) -> str:
        """The first of these methods that a node has, in any case of letters, or ""."""
        names = (name for s in spellings for name in (s, self._spelled.get(s, s)))
        return next((name for name in names if callable(self._method(name))), "")

    def _method(self, name: str) -> Any:
        """Python looks for an operator in the class, and never asks `__getattr__`."""
        there = not name.startswith("__") or name in self._spelled
        return getattr(self.node, name, None) if there else None

    def method_for(self, expr: Expr) -> Any:
        """What Python calls for the outermost op, bound to a node, or None."""
        name = self.methods.get(expr.op, "")
        if expr.reflected:
            name = "" if expr.op in self.calls else SPELLINGS[expr.op][0].replace("__", "__r", 1)
        return self._method(name)

    def _find_backward(self) -> None:
        """It is a method or a function beside the class. A guess must pass a gradient down."""
        usual = self.foreign.tried["backward"]

        def may_be(name: str) -> bool:
            return name in usual or ("backward" not in self.names and bool(BACKWARD.search(name)))

        ways = []
        for name in filter(may_be, dict.fromkeys([*usual, *dir(self.node)])):
            if callable(method := getattr(self.node, name, None)):
                seed = "" if takes(method, 0) else self.holder.format(1.0)
                ways.append((name, method, f"out.{name}({seed})"))
        for name, function in list(getattr(type(self.node).__init__, "__globals__", {}).items()):
            if may_be(name) and inspect.isfunction(function) and takes(function, 1):
                self.scope[name] = function
                ways.append((name, function, f"{name}(out)"))
        known = next((way for way in ways if way[0] in usual), None)
        for way in ways:
            name, function, self.backward = way
            self.backward_code = code_of(function)
            # If another calls the one with the usual name, that one may be only a single step.
            called = self.backward_code.co_names if self.backward_code else ()
            if way is not known and (not known or known[0] in called) and self._reaches():
                return
            if not known and not name.startswith("_") and name not in USUAL["push"]:
                self.perhaps_backward = name
        self.backward, self.backward_code = (known[2], code_of(known[1])) if known else ("", None)

    def _reaches(self) -> bool:
        for op in self.methods:
            with suppress(Exception):
                out = leaf = self.new(0.5)
                for _ in range(2):
                    out = self.apply(op, out, *map(self.new, OPS[op][0].points[0][1:]))
                self.run_backward(out)
                if self.read(leaf, "grad"):
                    return True
        return False


def takes(function: Any, n: int) -> bool:
    """Whether it can be called with n arguments."""
    try:
        inspect.signature(function).bind(*range(n))
    except TypeError:
        return False
    except ValueError:  # compiled code does not say
        pass
    return True


def code_of(function: Any) -> CodeType | None:
    return getattr(inspect.unwrap(function), "__code__", None)


@lru_cache(4096)
def compiled(code: str, mode: str = "exec") -> Any:
    return compile(code, FILE, mode)
