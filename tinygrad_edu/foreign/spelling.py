"""How their class makes a node, spells an op and runs backward, as lines that a report can show."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, MethodType
from typing import Any, NamedTuple

import numpy as np

from .errors import OUR_LINES, TheirError, their_code
from .expressions import OP_OF, OPS, SPELLINGS, Expr, Free
from .roles import USUAL, Roles

# How a number is handed to their class: as it is, or as the only element of an array.
HOLDERS = "{}", "np.array([{}])", "np.array([[{}]])", "[{}]", "[[{}]]"
BACKWARD = re.compile("back_?(ward|prop|pass)", re.IGNORECASE)


class Backward(NamedTuple):
    name: str = ""
    line: str = ""  # which runs it from `out`
    code: CodeType | None = None
    home: dict[str, Any] | None = None  # the globals of a function that is no method


def spelling_of(make: Callable[..., Any], roles: Roles, node: Any) -> "Spelling":
    """An engine of arrays need not take bare numbers. It gets them in the form that suits it."""
    by_crashes: dict[int, Spelling] = {}
    for holder in HOLDERS:
        with suppress(TheirError):
            spelling = Spelling(make, holder, roles, make_leaf(make, holder))
            by_crashes.setdefault(crashes := spelling.crashes(), spelling)
            if not crashes:
                break
    return by_crashes[min(by_crashes)] if by_crashes else Spelling(make, "{}", roles, node)


def make_leaf(make: Callable[..., Any], holder: str) -> Any:
    return evaluate(f"make({holder.format(3.0)})", {"make": make, "np": np})


def title_of(make: Callable[..., Any]) -> str:
    name = getattr(make, "__name__", "")
    return name if name.isidentifier() and name not in [*"abcuvwx", "out"] else "Value"


class Spelling:
    """`make` turns a number into one of their nodes, such as `node`."""

    def __init__(self, make: Callable[..., Any], holder: str, roles: Roles, node: Any) -> None:
        self.name, self.holder, self.roles, self.node = title_of(make), holder, roles, node
        self.scope: dict[str, Any] = {self.name: make, "np": np}  # what the lines may name
        self.imports = ["import numpy as np"] if "np." in holder else []
        self._home = getattr(type(node).__init__, "__globals__", {})
        self._spelled = {name.lower(): name for name in dir(node)}
        self._brackets = {False: "({})", True: "({})"}  # of a variable, and of a constant
        if isinstance(asks := getattr(node, "requires_grad", None), bool):  # as in PyTorch
            self._learn_to_ask(asks)
        self.methods = {op: name for op in OPS if (name := self.find(*SPELLINGS[op]))}
        self.calls = {op: name for op, name in self.methods.items() if not name.startswith("__")}
        self._find_free_ops()
        self.backward = self._find_backward()

    def leaf(self, x: Any, constant: bool = False) -> str:
        """The code that makes a node of a number, or of an array."""
        held = self.holder.format(x)
        if isinstance(x, np.ndarray):
            held = str(x.tolist()) if self.holder.startswith("[") else f"np.array({x.tolist()})"
        return self.name + self._brackets[constant].format(held)

    def new(self, x: Any, constant: bool = False) -> Any:
        return evaluate(self.leaf(x, constant), self.scope)

    def apply(self, op: str, *nodes: Any) -> Any:
        variables = dict(zip("ab", nodes))
        return evaluate(
            Expr(op, tuple(map(Expr, variables))).code(self.calls), self.scope | variables
        )

    def run(self, lines: Iterable[str], **nodes: Any) -> dict[str, Any]:
        """The variables after these lines."""
        variables = self.scope | nodes
        execute(lines, variables)
        return variables

    def find(self, *spellings: str) -> str:
        """The first of these methods that a node has, in any case of letters, or ""."""
        names = (name for s in spellings for name in (s, self._spelled.get(s, s)))
        return next((name for name in names if callable(self._method(name))), "")

    def method_for(self, expr: Expr) -> Any:
        """What Python calls for the outermost op, bound to a node, or None."""
        name = self.methods.get(expr.op, expr.op * (expr.op not in OPS))
        if expr.reflected:
            name = "" if expr.op in self.calls else SPELLINGS[expr.op][0].replace("__", "__r", 1)
        return (
            MethodType(self.scope[name], self.node)
            if isinstance(name, Free)
            else self._method(name)
        )

    def _method(self, name: str) -> Any:
        """Python looks for an operator in the class, and never asks `__getattr__`."""
        is_there = not name.startswith("__") or name in self._spelled
        return getattr(self.node, name, None) if is_there else None

    def crashes(self) -> int:
        """How many of its ops fail, forward or backward."""
        return sum(self._through(op, 1, self.backward) is None for op in self.methods)

    def _learn_to_ask(self, by_default: bool) -> None:
        for way in "({}, requires_grad=?)", "({}).requires_grad_(?)", "({})":
            self._brackets[by_default] = way.replace("?", str(not by_default))
            with suppress(TheirError):
                self.new(1.0, constant=by_default)
                return

    def _find_backward(self) -> Backward:
        """One that has no usual name must pass a gradient down two ops."""
        ways = [*self._backward_candidates()]
        usual = next((way for way in ways if way.name in self.roles.tried["backward"]), None)
        for way in ways:
            # If another calls the one with the usual name, that one may be only a single step.
            calls_usual = usual and way.code and usual.name in way.code.co_names
            if way is not usual and (not usual or calls_usual) and self._reaches(way):
                return way
        unproven = [w.name for w in ways if w.name[0] != "_" and w.name not in USUAL["push"]]
        return usual or Backward(unproven[-1] if unproven else "")

    def _backward_candidates(self) -> Iterator[Backward]:
        """Methods, and functions beside the class."""
        usual = self.roles.tried["backward"]

        def may_be(name: str) -> bool:
            is_given = "backward" in self.roles.names
            return name in usual or (not is_given and bool(BACKWARD.search(name)))

        for name in filter(may_be, dict.fromkeys([*usual, *dir(self.node)])):
            if callable(method := getattr(self.node, name, None)):
                seed = "" if takes(method, 0) else self.holder.format(1.0)
                yield Backward(name, f"out.{name}({seed})", code_of(method))
        for name, function in self._functions_beside_the_class().items():
            if may_be(name) and takes(function, 1):
                self.scope[name] = function
                yield Backward(name, f"{name}(out)", code_of(function), self._home)

    def _functions_beside_the_class(self) -> dict[str, Any]:
        functions = {name: f for name, f in self._home.items() if inspect.isfunction(f)}
        return {name: f for name, f in functions.items() if not _is_ours(f)}

    def _find_free_ops(self) -> None:
        """An op that is no method may be a function. One that works on arrays gives no node."""
        for name, function in self._functions_beside_the_class().items():
            if (op := OP_OF.get(name.lower())) and op not in self.methods:
                with suppress(TheirError), their_code():
                    if self.roles.is_node(function(*map(self.new, OPS[op][0].points[0]))):
                        self.scope[name] = function
                        self.methods[op] = self.calls[op] = Free(name)

    def _reaches(self, way: Backward) -> bool:
        leaves = (self._through(op, 2, way) for op in self.methods)
        gradients = (self.roles.held(leaf, "grad") for leaf in leaves)
        held = (self.roles.held(g, "data") if self.roles.is_node(g) else g for g in gradients)
        return any(gradient is not None and np.any(gradient) for gradient in held)

    def _through(self, op: str, times: int, way: Backward) -> Any:
        """A leaf, after backward has run from this many of the op. None if that crashes."""
        with suppress(TheirError):
            out = leaf = self.new(0.5)
            for _ in range(times):
                others = [self.new(x) for x in OPS[op][0].points[0][1:]]
                expr = OPS[op][0].expr.code(self.calls)
                out = evaluate(expr, self.scope | dict(zip("ab", [out, *others])))
            self.run([way.line], out=out)
            return leaf
        return None


def evaluate(code: str, variables: dict[str, Any]) -> Any:
    with their_code():
        return eval(_compiled(code, "eval"), dict(variables))


def execute(lines: Iterable[str], variables: dict[str, Any]) -> None:
    with their_code():
        exec(_compiled("\n".join(lines), "exec"), variables)


@lru_cache(4096)
def _compiled(code: str, mode: str) -> Any:
    return compile(code, OUR_LINES, mode)


def takes(function: Any, n: int) -> bool:
    """Whether it can be called with n arguments."""
    try:
        inspect.signature(function).bind(*range(n))
    except TypeError:
        return False
    except ValueError:  # compiled code does not say
        pass
    return True


def _is_ours(function: Any) -> bool:
    return str(function.__module__).partition(".")[0] == __name__.partition(".")[0]


def code_of(function: Any) -> CodeType | None:
    return getattr(inspect.unwrap(function), "__code__", None)
