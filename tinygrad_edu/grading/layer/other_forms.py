"""As many NumPy tutorials write: a loss beside its derivative, and a backward that also steps."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ...check.arrays.slopes import Function, Mover
from ...check.slip import Slip
from ...foreign.errors import ReadError, TheirError, their_code
from ...foreign.spelling import takes
from ...support.text import number
from ..feedback import Report
from .calling import Object, Pair, arrays_in

_TOO_EARLY = (
    "The error goes back through the weights that the forward pass used. Once they have taken "
    "their step, they are the slopes of another function."
)


class LossAndDerivative(Pair):
    """loss = function(*args), and its gradient by one of them = derivative(*args)."""

    @staticmethod
    def suits(calls: Pair) -> bool:
        if type(calls) is not Pair or not takes(
            partial(calls.layer[1], **calls.settings), len(calls.args)
        ):
            return False
        with suppress(TheirError, ReadError):
            return (
                np.size(
                    LossAndDerivative(calls.layer, calls.args, calls.settings).forward(calls.inputs)
                )
                == 1
            )
        return False

    def find_weights(self) -> None:
        """The derivative belongs to the argument whose true gradient it points along the most."""
        f, args = Function(self.inputs, self.forward, self.backward), self._copies(self.inputs)[0]
        claim = np.asarray(self._call(self.layer[1], args))
        fitting = [
            name for name, x in self.inputs.items() if x.shape == claim.shape and claim.any()
        ]
        along = {name: Mover(f, name).along(claim).true.item() for name in fitting}
        self.owner = max(along, key=along.__getitem__, default=[*self.inputs][-1])
        self.others = [name for name in fitting if name != self.owner]

    def add_findings(self, report: Report) -> None:
        report.subject += f", by {self.owner}"
        for other in self.others:
            report.notes.append(
                f"It was taken as the derivative by {self.owner}, which it fits best. If {other} "
                f"is the prediction, it is wrong: pass functions of {other} alone to see why."
            )

    def _start(self, args: Any) -> tuple[Any, Any]:
        return self._call(self.layer[0], args), args

    def _finish(self, dout: Any, args: Any) -> dict[str, Any]:
        return {self.owner: np.asarray(dout).item() * np.asarray(self._call(self.layer[1], args))}


class Stepping(Object):
    """dx = layer.backward(dout, rate). A weight's gradient is its step at a rate of 1."""

    @staticmethod
    def suits(calls: Pair) -> bool:
        return (
            isinstance(calls, Object)
            and not takes(calls.layer.backward, 1)
            and takes(calls.layer.backward, 2)
        )

    def find_weights(self) -> None:
        """The second argument is a rate if at 0 nothing moves, and it changes nothing else."""
        super().find_weights()
        dout = np.cos(1 + np.arange(np.size(out := self.forward(self.inputs)))).reshape(
            np.shape(out)
        )
        try:
            (self.dx, idle), (self.stepped_dx, steps) = (
                self._at_rate(dout, rate) for rate in (0.0, 1.0)
            )
        except TheirError as crash:
            raise ReadError(f"backward(dout, rate) fails: {crash.in_one_line}") from None
        moves = any(map(np.any, steps.values()))
        if any(map(np.any, idle.values())) or not (
            moves or np.array_equal(self.dx, self.stepped_dx)
        ):
            raise ReadError("its backward pass takes more than dout and a learning rate")

    def backward(self, inputs: Any, dout: Any) -> dict[str, Any]:
        steps = self._at_rate(dout, 1.0, inputs)[1]
        return self._by_name(self._at_rate(dout, 0.0, inputs)[0]) | steps

    def add_findings(self, report: Report) -> None:
        if self.dx is not None and not np.allclose(self.dx, self.stepped_dx):
            k = abs(np.subtract(self.dx, self.stepped_dx)).argmax()
            before, after = (number(np.ravel(dx)[k]) for dx in (self.dx, self.stepped_dx))
            seen = f"An entry of what it returns is {before} at a rate of 0, and {after} at 1."
            what = "The error goes back through weights that have already taken their step."
            report.found.append(
                Slip("updated_weights", what, seen, _TOO_EARLY, op=[*self.places, ""][0])
            )

    def _at_rate(self, dout: Any, rate: float, inputs: Any = None) -> tuple[Any, dict[str, Any]]:
        """What backward returns, and how far each weight has gone down."""
        inputs = inputs or self.inputs
        layer = self._start(self._copies(inputs)[0])[1]
        with their_code():
            dx = layer.backward(dout.copy(), rate)
            after = dict(arrays_in(layer))
            return dx, {name: inputs[name] - after[path] for name, path in self.weights.items()}
