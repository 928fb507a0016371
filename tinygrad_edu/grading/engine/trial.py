"""Run a few assignments on a student's engine, and on ours for the right answer."""

import math
import os
import sys
import traceback
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from ...engine import Value, topological_order
from ...foreign.adapter import FILE, Engine, compiled
from ...foreign.expressions import Expr
from ...support.text import printable

Calls = Counter[CodeType | None]
_OURS = FILE, "<frozen", f"{Path(__file__).parents[2]}{os.sep}"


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
    error: Exception | None = None
    crash: str = ""  # the same in words, with the student's line
    why: str = ""

    @property
    def declined(self) -> bool:
        """Whether the op says that it is not written yet, or returns NotImplemented."""
        by_python = self.error and not their_line(self.error)
        unsupported = by_python and str(self.error).startswith("unsupported operand")
        return bool(unsupported) or isinstance(self.error, NotImplementedError)

    @property
    def wrong(self) -> list[str]:
        return [name for name, got in self.got.items() if not same(got, self.right.get(name, 0))]


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-6)  # which float32 passes


def run(
    engine: Engine,
    leaves: Mapping[str, float],
    *,
    constant: str = "",
    twice: bool = False,
    **steps: Expr,
) -> Trial:
    """One leaf may be a `constant`. `twice` builds the graph anew, after clearing the leaves."""
    right, steepest = _right_answers(tuple(leaves.items()), tuple(steps.items()))
    trial = Trial(leaves, steps, {name: x for name, x in right.items() if name != constant})
    lines = [f"{name} = {expr.code(engine.calls)}" for name, expr in steps.items()]
    backward = [*engine.before_backward, engine.backward]
    if 10 * steepest > engine.clips_at:  # an op may have inner nodes that ours lacks
        trial.scale = 10.0 ** math.floor(math.log10(engine.clips_at / steepest / 10))
        scaled = Expr("out") * Expr(engine.leaf(trial.scale))
        backward.insert(0, f"out = {scaled.code(engine.calls)}  # so that no gradient is clipped")
    if twice:
        zero = engine.holder.format(0.0)
        lines += [*backward, *(f"{name}.{engine.grad} = {zero}" for name in leaves), *lines]
    made = [f"{name} = {engine.leaf(x, name == constant)}" for name, x in leaves.items()]
    forward = [*engine.imports, *made, *lines]
    trial.code, trial.nodes = "\n".join([*forward, *backward]).strip(), dict(engine.scope)
    try:
        watch(forward, trial.nodes, trial.called)
        if not engine.foreign.is_node(out := trial.nodes["out"]):
            trial.code = "\n".join([*forward, "print(out)"])
            raise TypeError(f"the result is {printable(repr(out))}, which is no {engine.name}")
        _read(engine, trial, "out", "data")
        if engine.backward:
            watch(backward, trial.nodes, calls := Calls())
            trial.nodes["out"], trial.recursive = out, calls[engine.backward_code] > 1
            for name in (name for name in leaves if name != constant):
                _read(engine, trial, name, "grad")
    except Exception as error:
        trial.error, trial.crash = error, describe(error)
    return trial


def watch(lines: list[str], variables: dict[str, Any], calls: Calls) -> None:
    """Run the lines, and count the calls of each function."""

    def count(frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            calls[frame.f_code] += 1

    code, usual = compiled("\n".join(lines)), sys.getprofile()
    sys.setprofile(count)
    try:
        exec(code, variables)
    finally:
        sys.setprofile(usual)


def _read(engine: Engine, trial: Trial, name: str, role: str) -> None:
    try:
        scale = trial.scale if role == "grad" else 1
        trial.got[name] = engine.read(trial.nodes[name], role) / scale
    except (TypeError, ValueError):
        held = getattr(trial.nodes[name], getattr(engine, role))
        trial.got[name], trial.no_numbers[name] = math.nan, type(held).__name__


@cache
def _right_answers(
    leaves: tuple[tuple[str, float], ...], steps: tuple[tuple[str, Expr], ...]
) -> tuple[dict[str, float], float]:
    """With them, the largest gradient of any node."""
    ours: dict[str, Any] = {name: Value(x) for name, x in leaves}
    variables = dict(ours)
    for name, expr in steps:
        variables[name] = eval(compiled(expr.code(), "eval"), variables)
    (out := variables["out"]).backward()
    right = {"out": out.data} | {name: leaf.grad for name, leaf in ours.items()}
    return right, max(abs(node.grad) for node in topological_order(out))


def their_line(error: BaseException) -> traceback.FrameSummary | None:
    """The last line of the student's own that the error passed."""
    passed = traceback.extract_tb(error.__traceback__)
    frames = [f for f in passed if not f.filename.startswith(_OURS)]
    own = [f for f in frames if not f.filename.startswith((sys.prefix, sys.base_prefix))] or frames
    return own[-1] if own and not isinstance(error, SyntaxError) else None


def describe(error: BaseException) -> str:
    words = f"{type(error).__name__}: {printable(error, 200)}".removesuffix(": ")
    if not (frame := their_line(error)):
        return words
    source = f": {printable(frame.line, 120)}" if frame.line else ""
    return f"{words}\nin {frame.name}, line {frame.lineno}{source}"
