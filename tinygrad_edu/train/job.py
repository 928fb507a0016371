"""What is to be trained on what, checked before the first step."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .. import rules
from ..autodiff.formulas import before_detach
from ..autodiff.gradients import above, stale_node
from ..autodiff.rows import Cell, FloatCell, flattened, row_type
from ..engine import Value, topological_order
from ..layerwise.calls import LIST_THEM, left_out
from ..losses import Loss, checked_loss, loss_of
from ..nn import Module, n_inputs
from ..optim import SGD, Adam
from ..support.arrays import (
    FOR_SCORES,
    Array,
    Indices,
    as_labels,
    as_sequences,
    hit_test,
    is_ragged,
    one_number,
    rows_of,
)
from ..support.attributes import replaced
from ..support.collector import collector_paused
from ..support.errors import NumericError, RowError, naming, size
from ..support.named_losses import SQUARED, facts_of
from ..tape.eager import call, numbers
from ..tape.outputs import check_alike
from ..tape.state import Snapshot, StateError
from ..tape.tape import distinct_leaves
from .examples import LOSS, Examples, Order, Shape

Penalty = Callable[[], Value]

_SAMPLE = 20  # rows to look at, since a loss with a branch may read a parameter on only some


class Job:
    """A model, its data, its loss and its optimiser.

    A model may count its calls, so none is made that a loop by hand would not make, unless all
    that it changes is put back. The call that shows the shape of the output is the first of the
    first step, made early.
    """

    def __init__(
        self,
        model: Module,
        X: Any,
        y: Any,
        loss: Loss,
        optimizer: Any,
        penalty: Penalty | None,
        batch_size: int | None = None,
        seed: int | None = None,
        wary: bool = True,
    ) -> None:
        if not isinstance(model, Module) and not _has_our_values(model):
            raise TypeError(
                f"fit trains a model of this library's Values, which this {type(model).__name__} "
                "is not. Train a copy, MLP.from_model(model), or check your own loop with "
                "check_training"
            )
        self.model, self.loss, self.penalty = model, checked_loss(loss, model), penalty
        if facts_of(self.loss) is SQUARED and id(y) in FOR_SCORES:
            raise ValueError(
                "these targets were coded for the logistic loss, so their encoding would misread "
                "a model that is trained on the squared loss. Pass encoding.loss as the loss, or "
                "use table.split(loss='squared')"
            )
        if penalty is not None and not callable(penalty):
            raise TypeError(
                "penalty must be a function that builds the Value anew for each step, "
                "such as lambda: 0.01 * l2_penalty(model.parameters())"
            )
        inputs, lengths = as_sequences(X, n_inputs(model))
        n, self._row_type = len(lengths), row_type(X)
        self._float_targets = (
            callable(loss) and not is_ragged(y) and np.asarray(y).dtype.kind == "f"
        )
        self.batch_size = n if batch_size is None else min(n, size(batch_size, "batch_size"))
        self.order = Order(n, self.batch_size < n, seed)
        self._first = self.order.first()
        self._first_inputs = rows_of(inputs, lengths, np.array([self._first]))[0]
        self.state = Snapshot({"model": model, "loss": self.loss, "penalty": penalty}, wary)
        with collector_paused():
            self._early = [call(self._output, self._first_inputs, self._first)]
        self._first_call_left_a_trace = not self.state.is_current()
        if self._first_call_left_a_trace:
            self.state = self.state.anew()
        self._output_shape = flattened(self._early[0])[1]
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
        return self._judged(self._output(row[: shape.n_inputs]), shape, row)

    def results_of(self, data: Examples, i: int) -> list[Any]:
        shape, row = data.row(i)
        return call(partial(self.results, shape), row, i)  # type: ignore[no-any-return]

    def next_results(self, i: int) -> list[Any]:
        """`results_of` the row whose turn it is in an eager step."""
        if not self._early:
            return self.results_of(self.data, i)
        shape, row = self.data.row(i)
        return call(partial(self._judged, self._early.pop(), shape), row, i)  # type: ignore[no-any-return]

    def leave_first_call_to_the_tape(self) -> None:
        """Refuse a model whose first call gave what no later one does."""
        if self._first_call_left_a_trace:
            with self.state.rehearsal():
                again = numbers(flattened(call(self._output, self._first_inputs, self._first))[0])
            if again != numbers(flattened(self._early[0])[0]):
                raise StateError("gave one row two different outputs")
        self._early = []

    def recordable(self, shape: Shape, row: list[Value]) -> list[Any]:
        """The results with the penalty, which a tape adds for each row and a loop only once."""
        loss, *others = self.results(shape, row)
        if not self.penalty:
            return [loss, *others]
        penalty = self.penalty_value()
        if any(isinstance(node, Cell) for node in topological_order(penalty)):
            raise StateError("has a penalty that reads what the model kept from a row")
        return [loss + penalty, *others]

    def _output(self, x: list[Value]) -> Any:
        f = self.model(self._row_type(x))
        return list(f) if isinstance(f, Iterator) else f

    def _judged(self, f: Any, shape: Shape, row: list[Value]) -> list[Any]:
        outputs, output_shape = flattened(f)
        check_alike(output_shape, self._output_shape)
        if self._per_position:
            check_positions(output_shape[0], shape.positions)
            f = [outputs[t : t + self.n_outputs] for t in range(0, len(outputs), self.n_outputs)]
        targets = row[shape.n_inputs :]
        for target in targets if self._float_targets else ():
            if type(target) is Cell:
                target.__class__ = FloatCell
        loss = loss_of(self.loss, f, targets)
        return [loss, loss, *outputs]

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
        sentence, shortest = "", self.data.numbers[0][0]
        shape, row = self.data.row(shortest)
        with suppress(StateError), self.state.rehearsal(), naming(f"row {shortest}"):
            sentence = left_out(self.model, row[: shape.n_inputs].tolist())
        return sentence and f"{sentence} {LIST_THEM}"

    def repeat_last_calls(self, row: int, weights: list[float]) -> None:
        """A model may keep Values from a call, such as its attention, which no replay does.

        A loop makes its last calls on this row before the last step, and then in validation.
        """
        with suppress(NumericError), replaced(self.optimizer.params, "data", weights):
            self.results_of(self.data, row)
            self.penalty_value()
        if self.held_out:
            with suppress(NumericError):
                self.results_of(self.held_out, len(self.held_out) - 1)

    def check_fresh(self) -> None:
        """Refuse a graph that would not follow the weights. Recording has a check of its own."""
        trained = self.parameters() if self.has_own_optimizer else self.optimizer.params
        roots = []
        with suppress(StateError, NumericError), self.state.rehearsal():
            roots = [self.results_of(self.data, 0)[LOSS] + self.penalty_value() for _ in range(3)]
        reused = above(_read_by_each(roots))
        if node := stale_node(reused, reused, set(trained)):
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
        with suppress(StateError), self.state.rehearsal():
            return any(id(node) in wanted for loss in losses for node in topological_order(loss))
        return True  # it cannot be tried


def _read_by_each(roots: list[Value]) -> list[Value]:
    """Of the graphs from calls in a row, the older nodes that all the later calls read.

    A state that is carried on is none of them, since each call reads another.
    """
    read = []
    for earlier, later in pairwise(roots):
        old = {*map(id, topological_order(earlier))}
        new = [v for v in before_detach(topological_order(later)) if id(v) not in old]
        parents = (p for v in new if v._rule is not rules.detach for p in v.parents)
        read.append({id(p): p for p in parents if p.parents and id(p) in old})
    return [p for some in read[:1] for p in some.values() if all(id(p) in ids for ids in read)]


def _has_our_values(model: Any) -> bool:
    return hasattr(model, "parameters") and all(isinstance(p, Value) for p in model.parameters())


def check_positions(scored: int, labelled: int) -> None:
    if scored != labelled:
        raise RowError(f"the model scores {scored} position(s), but y has targets for {labelled}")
