"""What is to be trained on what, checked before the first step."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from ..autodiff.gradients import stale_node
from ..autodiff.rows import flattened
from ..engine import Value, topological_order
from ..layerwise.calls import LIST_THEM, left_out
from ..losses import Loss, checked_loss, loss_of
from ..nn import Module, n_inputs
from ..optim import SGD, Adam
from ..support.arrays import (
    Array,
    Indices,
    as_labels,
    as_sequences,
    hit_test,
    is_ragged,
    one_number,
    rows_of,
)
from ..support.errors import NumericError, RowError, naming
from ..tape.eager import call
from ..tape.outputs import check_alike
from ..tape.tape import distinct_leaves
from .examples import LOSS, Examples, Shape

Penalty = Callable[[], Value]

_SAMPLE = 20  # rows to look at, since a loss with a branch may read a parameter on only some


class Job:
    """A model, its data, its loss and its optimiser."""

    def __init__(
        self, model: Module, X: Any, y: Any, loss: Loss, optimizer: Any, penalty: Penalty | None
    ) -> None:
        if not isinstance(model, Module) and not _has_our_values(model):
            raise TypeError(
                f"fit trains a model of this library's Values, which this {type(model).__name__} "
                "is not. Train a copy, MLP.from_model(model), or check your own loop with "
                "check_training"
            )
        self.model, self.loss, self.penalty = model, checked_loss(loss, model), penalty
        if penalty is not None and not callable(penalty):
            raise TypeError(
                "penalty must be a function that builds the Value anew for each step, "
                "such as lambda: 0.01 * l2_penalty(model.parameters())"
            )
        inputs, lengths = as_sequences(X, n_inputs(model))
        shortest = lengths.argmin(0, keepdims=True)
        result = call(model, rows_of(inputs, lengths, shortest)[0], shortest[0])
        self._output_shape = flattened(result)[1]
        self.n_outputs, self._per_position = self._output_shape[-1], len(self._output_shape) == 2
        self.data = self._examples(inputs, lengths, y, "y", False)
        self.n_results = 2 + self.n_outputs * max(shape.positions for shape in self.data.shapes)
        self.held_out: Examples | None = None
        self.optimizer = Adam(model.parameters(), lr=0.01) if optimizer is None else optimizer
        self._check_optimizer()

    def validate_on(self, pair: Any) -> None:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError("validation must be a pair (X, y)")
        inputs = as_sequences(pair[0], n_inputs(self.model), "the validation X")
        self.held_out = self._examples(
            *inputs, pair[1], "the validation y", bool(self.data.hit_test)
        )
        if self.held_out.n_targets != self.data.n_targets:
            raise ValueError("y and the validation y have different numbers of columns")

    @property
    def has_own_optimizer(self) -> bool:
        return type(self.optimizer) not in (SGD, Adam) or "step" in vars(self.optimizer)

    def parameters(self) -> list[Value]:
        """Those that the optimiser holds, then the model's frozen ones."""
        held = [] if self.has_own_optimizer else self.optimizer.params
        return list(dict.fromkeys([*held, *self.model.parameters()]))

    def n_columns(self, shape: Shape) -> int:
        return shape.n_inputs + shape.positions * self.data.n_targets

    def results(self, shape: Shape, row: list[Value]) -> list[Any]:
        """The results for one row, leaving out the penalty."""
        f, y = self.model(row[: shape.n_inputs]), row[shape.n_inputs :]
        f = list(f) if isinstance(f, Iterator) else f
        outputs, output_shape = flattened(f)
        check_alike(output_shape, self._output_shape)
        if self._per_position:
            check_positions(output_shape[0], shape.positions)
            f = [outputs[t : t + self.n_outputs] for t in range(0, len(outputs), self.n_outputs)]
        loss = loss_of(self.loss, f, y)
        return [loss, loss, *outputs]

    def results_of(self, data: Examples, i: int) -> list[Any]:
        shape, row = data.row(i)
        return call(partial(self.results, shape), row, i)  # type: ignore[no-any-return]

    def penalised(self, shape: Shape, row: list[Value]) -> list[Any]:
        objective, *others = self.results(shape, row)
        return [objective + self.penalty_value() if self.penalty else objective, *others]

    def penalty_value(self) -> Value:
        value = self.penalty() if self.penalty else Value(0)
        if not isinstance(value, Value):
            raise TypeError(f"penalty must return one Value but returned {value!r}")
        return value

    def untrained_layers(self) -> str:
        """A sentence on the layers that the model uses and does not list, if there are any."""
        if not isinstance(self.model, Module):
            return ""
        if len(self.parameters()) > len(set(self.model.parameters())):
            return ""  # the optimiser was given more, perhaps those very layers
        shape, row = self.data.row(0)
        with naming("row 0"):
            sentence = left_out(self.model, row[: shape.n_inputs].tolist())
        return sentence and f"{sentence} {LIST_THEM}"

    def run_last_row(self) -> None:
        """What a model keeps from a call, such as its attention, has no numbers once recorded."""
        shape, row = self.data.row(len(self.data) - 1)
        with suppress(NumericError):
            call(self.model, row[: shape.n_inputs], len(self.data) - 1)

    def check_fresh(self) -> None:
        """Refuse a graph that would not follow the weights. Recording has a check of its own."""
        trained = self.parameters() if self.has_own_optimizer else self.optimizer.params
        shape, row = self.data.row(0)
        root, again = (call(partial(self.penalised, shape), row, 0)[0] for _ in range(2))
        if node := stale_node(root, again, set(trained)):
            raise ValueError(
                f"the model, loss or penalty reuses a {node._op!r} node that was computed from a "
                "parameter before, so it would not follow training. Compute it on each call, or "
                "detach() it if it is meant to stay."
            )

    def _examples(
        self, inputs: Array, lengths: Indices, y: Any, name: str, classes: bool
    ) -> Examples:
        if lengths.min() < lengths.max() and not self._per_position and is_ragged(y):
            raise ValueError(
                f"the rows of {name} differ in length, so the model must return a list of scores "
                "for each position, as in [[score], ...]"
            )
        sizes = len(lengths), self.n_outputs
        labels = as_labels(y, *sizes, self.loss, self._per_position, name)
        is_number = not classes and one_number(labels[0], self.loss)
        test = None if is_number else hit_test(labels[0], self.n_outputs, self.loss)
        return Examples(inputs, lengths, *labels, self.n_outputs, test)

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
        losses = (self.results_of(self.data, i)[LOSS] for i in range(len(self.data))[:_SAMPLE])
        return any(id(node) in wanted for loss in losses for node in topological_order(loss))


def _has_our_values(model: Any) -> bool:
    return hasattr(model, "parameters") and all(isinstance(p, Value) for p in model.parameters())


def check_positions(scored: int, labelled: int) -> None:
    if scored != labelled:
        raise RowError(f"the model scores {scored} position(s), but y has targets for {labelled}")
