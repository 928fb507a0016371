"""What is to be trained on what, checked before the first step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..autodiff.gradients import stale_node
from ..autodiff.ops import as_list
from ..engine import Value, topological_order
from ..losses import Loss, checked_loss, loss_of
from ..nn import Module, n_inputs
from ..optim import SGD, Adam
from ..support.arrays import Array, as_rows, as_targets
from ..tape.eager import cells
from ..tape.tape import distinct_leaves

Penalty = Callable[[], Value]

# The results for a row are the objective (loss + penalty), the loss, and the model's outputs.
LOSS, OUTPUTS = 1, slice(2, None)

_SAMPLE = 20  # rows to look at, since a loss with a branch may read a parameter on only some


class Job:
    """A model, its loss and its optimiser. A row of `data` holds the inputs, then the targets."""

    def __init__(
        self, model: Module, X: Any, y: Any, loss: Loss, optimizer: Any, penalty: Penalty | None
    ) -> None:
        self.model, self.loss, self.penalty = model, checked_loss(loss, model), penalty
        if penalty is not None and not callable(penalty):
            raise TypeError(
                "penalty must be a function that builds the Value anew for each step, "
                "such as lambda: 0.01 * l2_penalty(model.parameters())"
            )
        rows = as_rows(X, n_inputs(model))
        self.n_inputs = rows.shape[1]
        self.n_outputs = len(as_list(model(cells(rows[0].tolist()))))
        self.data = self._joined(rows, y, "y")
        self.optimizer = Adam(model.parameters(), lr=0.01) if optimizer is None else optimizer
        self._check_optimizer()

    def validation(self, pair: Any) -> Array:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError("validation must be a pair (X, y)")
        rows = as_rows(pair[0], self.n_inputs, "the validation X")
        data = self._joined(rows, pair[1], "the validation y")
        if data.shape[1] != self.data.shape[1]:
            raise ValueError("y and the validation y have different numbers of columns")
        return data

    @property
    def has_own_optimizer(self) -> bool:
        return type(self.optimizer) not in (SGD, Adam) or "step" in vars(self.optimizer)

    def parameters(self) -> list[Value]:
        """Those that the optimiser holds, then the model's frozen ones."""
        held = [] if self.has_own_optimizer else self.optimizer.params
        return list(dict.fromkeys([*held, *self.model.parameters()]))

    def results(self, row: list[Value]) -> list[Any]:
        """The results for one row, leaving out the penalty."""
        f = self.model(row[: self.n_inputs])
        loss = loss_of(self.loss, f, row[self.n_inputs :])
        return [loss, loss, *as_list(f)]

    def penalised(self, row: list[Value]) -> list[Any]:
        objective, *others = self.results(row)
        return [objective + self.penalty_value() if self.penalty else objective, *others]

    def penalty_value(self) -> Value:
        value = self.penalty() if self.penalty else Value(0)
        if not isinstance(value, Value):
            raise TypeError(f"penalty must return one Value but returned {value!r}")
        return value

    def check_fresh(self) -> None:
        """Refuse a graph that would not follow the weights. Recording has a check of its own."""
        trained = self.parameters() if self.has_own_optimizer else self.optimizer.params
        root, again = (self.penalised(cells(self.data[0].tolist()))[0] for _ in range(2))
        if node := stale_node(root, again, set(trained)):
            raise ValueError(
                f"the model, loss or penalty reuses a {node._op!r} node that was computed from a "
                "parameter before, so it would not follow training. Compute it on each call, or "
                "detach() it if it is meant to stay."
            )

    def _joined(self, rows: Array, y: Any, name: str) -> Array:
        targets = as_targets(y, len(rows), self.n_outputs, self.loss, name)
        data = np.empty((len(rows), rows.shape[1] + targets.shape[1]))
        np.concatenate([rows, targets], axis=1, out=data)
        data.flags.writeable = False  # which tells a replay that it need not load it again
        return data

    def _check_optimizer(self) -> None:
        if isinstance(self.optimizer, type) or not callable(getattr(self.optimizer, "step", None)):
            raise TypeError(
                "optimizer must be an object with a step() method, such as "
                f"SGD(model.parameters(), lr=0.1), but is {self.optimizer!r}"
            )
        if self.has_own_optimizer:
            return
        held, own = distinct_leaves(self.optimizer.params), set(self.model.parameters())
        if own and own.isdisjoint(held) and not self._loss_reads(held):
            raise ValueError(
                "the optimiser holds none of this model's parameters, so nothing would be "
                "trained. Make it from model.parameters() after making the model."
            )

    def _loss_reads(self, params: list[Value]) -> bool:
        """Whether the loss depends on one of these, as on a temperature of its own."""
        wanted = {*map(id, params)}
        losses = (self.results(cells(row))[LOSS] for row in self.data[:_SAMPLE].tolist())
        return any(id(node) in wanted for loss in losses for node in topological_order(loss))
