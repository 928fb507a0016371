"""Run a few lines of code on a student's engine, and on ours for the right answer."""

import inspect
import math
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from types import CodeType, FrameType
from typing import Any

from ...autodiff.foreign import Foreign, arguments
from ...autodiff.gradients import grad
from ...engine import Value
from ...support.text import printable

_FILE = "<check_engine>"


@dataclass
class Trial:
    leaves: Mapping[str, float]
    lines: Sequence[str]  # the last of them assigns `out`
    code: str  # all of it, as the student can paste it
    right: dict[str, float]  # under "out" the value, and under each leaf its gradient
    got: dict[str, float] = field(default_factory=dict)
    nodes: dict[str, Any] = field(default_factory=dict)
    called: set[CodeType] = field(default_factory=set)  # by the forward pass
    error: Exception | None = None
    crash: str = ""  # the same in words, with the student's line
    why: str = ""

    @property
    def declined(self) -> bool:
        """Whether the op says that it is not written yet, or returns NotImplemented."""
        by_python = (
            self.crash.startswith("TypeError: unsupported operand") and "\n" not in self.crash
        )
        return by_python or isinstance(self.error, NotImplementedError)

    @property
    def wrong(self) -> list[str]:
        return [name for name, got in self.got.items() if not same(got, self.right.get(name, got))]


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-6)  # which float32 passes


class Engine:
    """`make` turns a number into one of their nodes."""

    def __init__(self, make: Callable[[float], Any], **names: str) -> None:
        self.make, self.names, self.foreign = make, names, Foreign(**names)
        name = getattr(make, "__name__", "")
        self.name = name if name.isidentifier() and len(name) > 1 else "Value"
        self.before_backward: list[str] = []  # lines that make up for a bug that is already found
        self.backward = ""
        self.options: dict[str, bool] = {}

    def new(self, number: float) -> Any:
        return self.make(number, **self.options)

    def gradient(self, node: Any) -> float:
        return self.foreign.get(node, "grad")

    def find_names(self, node: Any) -> None:
        if getattr(node, "requires_grad", None) is False:  # as in PyTorch, it must be asked for
            with suppress(TypeError):
                self.make(1.0, requires_grad=True)  # type: ignore[call-arg]
                self.options = {"requires_grad": True}
        self.data, self.grad = (self.foreign.name(node, role) for role in ("data", "grad"))
        if name := self.foreign.find(node, "backward"):
            self.backward = f"out.{name}({'1.0' * len(arguments(getattr(node, name), 1))})"

    def code_of(self, node: Any, method: str) -> CodeType | None:
        return getattr(inspect.unwrap(getattr(type(node), method, None)), "__code__", None)  # type: ignore[arg-type]

    def run(
        self, leaves: Mapping[str, float], *lines: str, right: dict[str, float] | None = None
    ) -> Trial:
        """`right` holds the right answers, for lines that our engine cannot run."""
        options = "".join(f", {name}=True" for name in self.options)
        made = [f"{name} = {self.name}({x}{options})" for name, x in leaves.items()]
        forward = "\n".join([*made, *lines])
        backward = "\n".join([*self.before_backward, self.backward]).strip()
        trial = Trial(leaves, lines, f"{forward}\n{backward}".strip(), right or {})
        if right is None:
            trial.right = _right_answers(tuple(leaves.items()), lines)

        def watch(frame: FrameType, event: str, _: Any) -> None:
            trial.called.add(frame.f_code)

        trial.nodes, usual = {self.name: self.make}, sys.getprofile()
        try:
            try:
                sys.setprofile(watch if right is None else usual)
                exec(_compiled(forward), trial.nodes)
            finally:
                sys.setprofile(usual)
            if not self.foreign.is_node(out := trial.nodes["out"]):
                raise TypeError(f"the result is {printable(repr(out))}, which is no {self.name}")
            trial.got["out"] = self.foreign.get(out, "data")
            if self.backward:
                exec(_compiled(backward), trial.nodes)
                trial.got |= {name: self.foreign.get(trial.nodes[name], "grad") for name in leaves}
        except Exception as error:
            trial.error, trial.crash = error, describe(error)
        return trial


@cache
def _right_answers(
    leaves: tuple[tuple[str, float], ...], lines: tuple[str, ...]
) -> dict[str, float]:
    ours: dict[str, Any] = {name: Value(x) for name, x in leaves}
    exec(_compiled("\n".join(lines)), ours)
    slopes = {name: float(grad(ours["out"], ours[name])) for name, _ in leaves}
    return {"out": ours["out"].data, **slopes}


@cache
def _compiled(code: str) -> CodeType:
    return compile(code, _FILE, "exec")


def describe(error: BaseException) -> str:
    """The error, with the last line of the student's own that it passed."""
    words = f"{type(error).__name__}: {printable(error, 200)}".removesuffix(": ")
    package = __file__[: __file__.rindex("tinygrad_edu")] + "tinygrad_edu"
    frames = traceback.extract_tb(error.__traceback__)
    frames = [
        f for f in frames if f.filename != _FILE and not f.filename.startswith((package, "<frozen"))
    ]  # type: ignore[assignment]
    own = [f for f in frames if not f.filename.startswith((sys.prefix, sys.base_prefix))] or frames
    if not own or isinstance(error, SyntaxError):
        return words
    source = f": {printable(own[-1].line, 120)}" if own[-1].line else ""
    return f"{words}\nin {own[-1].name}, line {own[-1].lineno}{source}"
