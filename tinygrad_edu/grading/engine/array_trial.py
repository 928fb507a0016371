"""One expression on arrays, run on a student's engine. NumPy gives its right value."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...check.arrays.patterns import Finding, fits, judge
from ...check.arrays.slopes import Arrays, Function
from ...check.slip import Slip
from ...foreign.dialect import Dialect
from ...foreign.errors import ReadError, TheirError
from ...foreign.spelling import execute
from ...support.arrays import Array
from ...support.text import vector
from ..feedback import missing
from ..layer.worked_entry import slip_of
from .array_ops import ArrayForm, leaves_for, right_value
from .trial import Calls, watch


def spelled(dialect: Dialect, op: str, form: ArrayForm) -> "ArrayTrial | None":
    """In a spelling that the engine takes, by choice one that gives NumPy's numbers."""
    trials = (ArrayTrial(dialect, op, form, code) for code in dict.fromkeys(form.spellings))
    first = None
    for trial in trials:
        if trial.runs() and trial.value.size == np.size(trial.truth(trial.leaves)):
            if trial.has_right_value():
                return trial
            first = first or trial
    return first


class ArrayTrial:
    def __init__(
        self, dialect: Dialect, op: str, form: ArrayForm, code: str, truth: Any = None
    ) -> None:
        self.dialect, self.op, self.form, self.code = dialect, op, form, code
        self.truth: Callable[[Arrays], Any] = truth or partial(right_value, op, form)
        self.leaves, self.calls = leaves_for(op, form), Calls()
        self.broadcasts = form.family == "broadcasting" and len(form.shapes) == 2
        self.value = np.zeros(0)
        self.way: list[str] = []  # the lines that send a dout back from its result

    def runs(self, *more: str) -> Any:
        """The variables after it and these lines, or None if it gives no node with numbers."""
        dialect, variables = self.dialect, dict(self.dialect.spelling.scope)
        with suppress(TheirError, ReadError):
            watch(self._lines(self.leaves), variables, self.calls)
            shapes = (
                (x.shape, dialect.array(variables[k], "data").shape) for k, x in self.leaves.items()
            )
            if dialect.roles.is_node(variables["out"]) and all(fits(*pair) for pair in shapes):
                self.value = dialect.array(variables["out"], "data")
                plain = [dialect.spelling.backward.line] * (self.value.size == 1)
                self.way = self.way or dialect.seeding(self.value.shape) or plain
                execute(more, variables)
                return variables
        return None

    def has_right_value(self) -> bool:
        right = np.ravel(self.truth(self.leaves))
        return bool(np.allclose(self.value.ravel(), right, rtol=1e-4, atol=1e-6))

    def slip(self) -> Slip | None:
        if not self.has_right_value():
            code = "\n".join([*self._lines(self.leaves), f"print(out.{self.dialect.data})"])
            mine, true = vector(self.value.flat), vector(np.ravel(self.truth(self.leaves)))
            facts = f"It holds {mine}, where NumPy gives {true}."
            idea = "The forward pass gives other numbers, before any gradient is involved."
            return Slip("value", f"In {self.op}, the value is wrong.", facts, idea, code, self.op)
        for name in sorted(
            self.leaves, key=lambda k: self.leaves[k].size
        ):  # what is broadcast, first
            found = judge(self.function(), name)
            if found.error and isinstance(found.error.error, NotImplementedError):
                return missing(self.op)
            if found.kind not in ("ok", "unchecked"):
                return self.told(found, name)
        return None

    def told(self, found: Finding, name: str) -> Slip:
        slip, grad = slip_of(found, name, self.leaves[name].shape), self.dialect.grad
        lines = self.seeded(found.shares.dout if found.shares else np.ones(self.value.shape))
        lines += [f"{name}.{grad} *= dout.{self.dialect.data}"] * self._cannot_scale()
        code = "\n".join([*self._lines(self.leaves), *lines, f"print({name}.{grad})"])
        return replace(slip, headline=f"In {self.op}, t{slip.headline[1:]}", code=code, op=self.op)

    def seeded(self, dout: Array) -> list[str]:
        return [f"dout = {self.dialect.spelling.leaf(dout, constant=True)}", *self.way]

    def function(self) -> Function:
        def backward(inputs: Arrays, dout: Array) -> dict[str, Any]:
            back, scale = (
                (self.way, dout.item()) if self._cannot_scale() else (self.seeded(dout), 1)
            )
            ran = self.dialect.spelling.run([*self._lines(inputs), *back])
            return {name: scale * self._gradient(ran[name], inputs[name]) for name in inputs}

        return Function(
            self.leaves, lambda x: np.reshape(self.truth(x), self.value.shape), backward
        )

    def _cannot_scale(self) -> bool:
        """Whether its result is one number, and there is only plain backward for it."""
        return self.way == [self.dialect.spelling.backward.line]

    def _lines(self, leaves: Arrays) -> list[str]:
        made = (f"{name} = {self.dialect.spelling.leaf(x)}" for name, x in leaves.items())
        return ["import numpy as np", *made, f"out = {self.code}"]

    def _gradient(self, node: Any, x: Array) -> Array:
        """Some engines make every array a matrix, and some leave a gradient of 0 as None or 0."""
        try:
            data, gradient = (self.dialect.array(node, role) for role in ("data", "grad"))
        except ReadError as error:
            raise TheirError(error) from None
        if not gradient.ndim and not gradient:
            return np.zeros(x.shape)
        return gradient.reshape(x.shape) if gradient.shape == data.shape else gradient
