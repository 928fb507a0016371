"""Watch the calls of the model: which rows it gets, and which way the loss pulls each output."""

import inspect
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from ...autodiff.rows import Cell
from ...check.slip import Slip
from ...engine import Value
from ...foreign.network import Network, flat
from ...foreign.nodes import numbers_in
from ...support.arrays import Array
from ...support.text import vector
from ..network.ideas import slip
from .examples import Examples

# Pulls are noted for this many calls of backward, or from the least on until there are enough rows.
_LEAST_CALLS, _MOST_CALLS, _ENOUGH_ROWS = 6, 32, 400
_MOST_WAITING = 1024  # calls of the model between two of backward


class Pulled(NamedTuple):
    """One call of the model, after backward."""

    places: list[int] | None  # of its rows in X
    n_rows: int  # or 0, if that cannot be told
    outputs: Array
    pulls: Array  # minus their gradient
    in_loss: bool


class _Waiting(NamedTuple):
    inputs: Array | None
    outputs: Array
    nodes: list[Any]
    readers: list[Callable[[], Array | None]]


class ModelCalls:
    def __init__(self, network: Network, examples: Examples | None) -> None:
        self.network, self.dialect, self.examples = network, network.dialect, examples
        self.by_backward: list[list[Pulled]] = []
        self.first_inputs = np.zeros(0)
        self.bad_row: list[Slip] = []
        self.trouble: Exception | None = None
        self.can_see = self.inside = False
        self.is_early, self._rows = True, 0
        self._waiting = deque[_Waiting](maxlen=_MOST_WAITING)
        self._latest = deque[Any](maxlen=1 if self.dialect.holds_arrays else _MOST_WAITING)

    @contextmanager
    def wrapping(self) -> Iterator[None]:
        """The class is wrapped, and not the model, which can then still be copied and saved."""
        model = self.network.model
        with ExitStack() as undo:
            for name in "__call__", "forward", "predict":
                kind = next((k for k in type(model).__mro__ if name in vars(k)), None)
                is_library = self.dialect.is_trusted and getattr(kind, "__name__", "") == "Module"
                if kind and inspect.isfunction(method := vars(kind)[name]) and not is_library:
                    undo.callback(setattr, kind, name, method)
                    setattr(kind, name, self._wrapper(method))
                    self.can_see = True
            yield

    def _wrapper(self, method: Callable[..., Any]) -> Callable[..., Any]:
        model = self.network.model

        @wraps(method)
        def call(this: Any, /, *args: Any, **options: Any) -> Any:
            given = (*args, *options.values())
            if this is not model or self.inside or not given or _is_from_the_tape(given[0]):
                return method(this, *args, **options)
            self.inside = True
            try:
                self._latest.append(given[0])
                result = method(this, *args, **options)
            finally:
                self.inside = False
            if self.is_early:
                self._note(args or given, result)
            return result

        vars(call)["only_watches"] = True
        return call

    def _note(self, args: tuple[Any, ...], result: Any) -> None:
        dialect, inputs = self.dialect, None
        try:
            nodes = flat(result)[: 1 if dialect.holds_arrays else None]
            if nodes and all(map(dialect.can_go_back_from, nodes)):
                with suppress(TypeError, ValueError):  # they are no numbers, and so no rows of X
                    given = args[0] if np.ndim(numbers_in(args[0], dialect.roles)) else args
                    inputs = numbers_in(given, dialect.roles)
                    self.first_inputs = self.first_inputs if self.first_inputs.size else inputs
                readers = [*map(dialect.gradient_reader, nodes)]
                outputs = self.network.main_output(nodes)
                if outputs.size:  # a batch may be empty
                    self._waiting.append(_Waiting(inputs, outputs, nodes, readers))
        except Exception as error:  # trouble in our reading must not stop their loop
            self.trouble, self.is_early = error, False

    def after_backward(self, loss: Any) -> None:
        self._latest.clear()
        if not self.is_early:
            return
        pulls = [_pulls(call) for call in self._waiting]
        must_look = (
            not all(pull is None or pull.any() for pull in pulls) and self.dialect.keeps_results
        )
        graph = {*map(id, self.dialect.graph(loss))} if must_look else set()
        self.by_backward.append([])
        for (inputs, outputs, nodes, _), pull in zip(self._waiting, pulls):
            places = self.examples.find(inputs) if self.examples and inputs is not None else None
            in_loss = pull is not None and (
                not must_look or bool(pull.any()) or not graph.isdisjoint(map(id, nodes))
            )
            n_rows = len(places) if places else _rows_in_both(inputs, outputs)
            pull = np.zeros(outputs.shape) if pull is None else pull
            self.by_backward[-1].append(Pulled(places, n_rows, outputs, pull, in_loss))
            self._rows += max(n_rows, 1) * in_loss
        self._waiting.clear()
        n = len(self.by_backward)
        self.is_early = n < _LEAST_CALLS or (n < _MOST_CALLS and self._rows < _ENOUGH_ROWS)

    @property
    def repeats_its_rows(self) -> bool:
        """Whether each loss that was watched is for the same rows of X."""
        rows = {
            frozenset(k for call in noted if call.in_loss for k in call.places or ())
            for noted in self.by_backward
        }
        return len(rows) == 1 and all(rows)

    def look_for_bad_row(self) -> None:
        """The loss is not finite. That may be due to a row which the model has just been given."""
        for given in () if self.bad_row else self._latest:
            with suppress(TypeError, ValueError):
                rows = np.atleast_2d(numbers_in(given, self.dialect.roles))
                rows = rows.reshape(len(rows), -1)
                for k in np.flatnonzero(~np.isfinite(rows).all(axis=1))[:1]:
                    where = f"Row {k} of a batch" if len(rows) > 1 else "A row of inputs"
                    seen = f"{where} is {vector(rows[k])}, and the loss on it is not finite."
                    self.bad_row = [slip("data", "An input is not a finite number.", seen)]


def _rows_in_both(inputs: Array | None, outputs: Array) -> int:
    if inputs is None or min(inputs.ndim, outputs.ndim) < 2:
        return 0
    may_be_columns = inputs.shape[-1] == outputs.shape[-1]
    return len(inputs) if len(inputs) == len(outputs) and not may_be_columns else 0


def _pulls(call: _Waiting) -> Array | None:
    gradients = [read() for read in call.readers]
    if any(gradient is None for gradient in gradients):
        return None
    found = np.concatenate([np.ravel(gradient) for gradient in gradients if gradient is not None])
    fits = found.size == call.outputs.size  # an array's gradient may still be a plain 0
    return (
        -found.astype(float).reshape(call.outputs.shape) if fits else np.zeros(call.outputs.shape)
    )


def _is_from_the_tape(row: Any) -> bool:
    """`predict` and `fit` give rows of their own, which may hold no numbers, and want no state."""
    first = row[0] if isinstance(row, list) and row else None
    return isinstance(first, Cell) or (isinstance(first, Value) and type(first.data) is not float)
