"""Run a few assignments on a student's engine, and on ours for the right answer."""

import math
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from ...engine import Rule, Value, apply, topological_order
from ...foreign.dialect import Dialect
from ...foreign.errors import ReadError, TheirError
from ...foreign.expressions import RULES, Expr
from ...foreign.spelling import execute
from ...support.text import printable

Calls = Counter[CodeType | None]


@dataclass
class Trial:
    leaves: Mapping[str, float]
    steps: Mapping[str, Expr]  # each assigns a variable, and the last one `out`
    right: dict[str, float]  # under "out" the value, and under each leaf its gradient
    code: str = ""  # the very lines that were run, as the student can paste them
    scale: float = 1.0  # the code's last factor, which `right` and `got` leave out
    got: dict[str, float] = field(default_factory=dict)
    no_numbers: dict[str, str] = field(default_factory=dict)  # what stood there instead: its type
    nodes: dict[str, Any] = field(default_factory=dict)
    called: Calls = field(default_factory=Counter)  # by the forward pass
    recursive: bool = False  # whether backward called itself
    error: Exception | None = None  # what their code raised
    crash: str = ""  # the same in words, with their line; or that the result is no node
    why: str = ""

    @property
    def declined(self) -> bool:
        """Whether the op says that it is not written yet, or returns NotImplemented."""
        by_python = self.crash.startswith("TypeError: unsupported") and "\n" not in self.crash
        return by_python or isinstance(self.error, NotImplementedError)

    @property
    def wrong(self) -> list[str]:
        return [name for name, got in self.got.items() if not same(got, self.right.get(name, 0))]


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-6)  # which float32 passes


class Rig:
    """Their engine, with what we have learned that a fair trial must allow for."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect, self.spelling = dialect, dialect.spelling
        self.backward = dialect.spelling.backward.line  # or none, once it is known to be useless
        self.before_backward: list[str] = []  # lines that make up for a bug that is already found
        self.clips_at = math.inf
        self.grads_are_nodes = False
        self.rules: dict[str, Rule] = dict(RULES)

    def run(
        self, leaves: Mapping[str, float], *, constant: str = "", twice: bool = False, **steps: Expr
    ) -> Trial:
        """One leaf may be a `constant`. `twice` builds the graph anew, with the leaves cleared."""
        spelling, (right, steepest) = self.spelling, self._right_answers(leaves, steps)
        trial = Trial(leaves, steps, {name: x for name, x in right.items() if name != constant})
        lines = [f"{name} = {expr.code(spelling.calls)}" for name, expr in steps.items()]
        back = [*self.before_backward, self.backward]
        if 10 * steepest > self.clips_at:  # an op may have inner nodes that ours lacks
            trial.scale = 10.0 ** math.floor(math.log10(self.clips_at / steepest / 10))
            scaled = Expr("out") * Expr(spelling.leaf(trial.scale))
            back.insert(0, f"out = {scaled.code(spelling.calls)}  # so that no gradient is clipped")
        if twice:
            zero = spelling.holder.format(0.0)
            lines += [*back, *(f"{name}.{self.dialect.grad} = {zero}" for name in leaves), *lines]
        made = [f"{name} = {spelling.leaf(x, name == constant)}" for name, x in leaves.items()]
        try:
            self._perform(trial, [*spelling.imports, *made, *lines], back)
        except TheirError as crash:
            trial.error, trial.crash = crash.error, str(crash)
        return trial

    def _perform(self, trial: Trial, forward: list[str], back: list[str]) -> None:
        trial.code, trial.nodes = "\n".join([*forward, *back]).strip(), dict(self.spelling.scope)
        watch(forward, trial.nodes, trial.called)
        if not self.dialect.roles.is_node(out := trial.nodes["out"]):
            trial.code, trial.why = "\n".join([*forward, "print(out)"]), "no node"
            trial.no_numbers["out"] = "None" if out is None else f"a {type(out).__name__}"
            trial.crash = f"Here the result is {printable(repr(out))}, which is no node."
            return
        self._read(trial, "out", "data")
        if self.backward:
            watch(back, trial.nodes, calls := Calls())
            trial.nodes["out"], trial.recursive = out, calls[self.spelling.backward.code] > 1
            for name in trial.right.keys() & trial.leaves.keys():
                self._read(trial, name, "grad")
            trial.got = {name: trial.got[name] for name in trial.right}

    def _read(self, trial: Trial, name: str, role: str) -> None:
        node = trial.nodes[name]
        held = self.dialect.held(node, role)
        try:
            trial.got[name] = self.dialect.number(node, role) / (
                trial.scale if role == "grad" else 1
            )
            if self.grads_are_nodes or not self.dialect.is_like(held, node) or role == "data":
                return
        except ReadError:
            pass
        trial.got[name], trial.no_numbers[name] = math.nan, type(held).__name__

    def _right_answers(
        self, leaves: Mapping[str, float], steps: Mapping[str, Expr]
    ) -> tuple[dict[str, float], float]:
        """With them, the largest gradient of any node."""
        ours = {name: Value(x) for name, x in leaves.items()}
        variables = dict(ours)

        def value_of(expr: Expr | float) -> Any:
            if not isinstance(expr, Expr) or not expr.operands:
                return variables[expr.op] if isinstance(expr, Expr) else expr
            return apply(expr.op, self.rules[expr.op], *map(value_of, expr.operands))

        for name, expr in steps.items():
            variables[name] = value_of(expr)
        (out := variables["out"]).backward()
        right = {"out": out.data} | {name: leaf.grad for name, leaf in ours.items()}
        return right, max(abs(node.grad) for node in topological_order(out))


def watch(lines: list[str], variables: dict[str, Any], calls: Calls) -> None:
    """Run the lines, and count the calls of each function."""

    def count(frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            calls[frame.f_code] += 1

    usual = sys.getprofile()
    sys.setprofile(count)
    try:
        execute(lines, variables)
    finally:
        sys.setprofile(usual)
