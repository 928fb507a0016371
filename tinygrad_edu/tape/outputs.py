"""What a model puts out for many rows: the work behind `predict`."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..autodiff.gradients import above
from ..autodiff.rows import flattened
from ..engine import Value, topological_order
from ..support.arrays import Array, Indices, rows_of
from ..support.errors import RecordError, RowError, naming
from ..support.progress import report, waiting
from . import eager
from .eager import RowFunction
from .numpy_replay import NumpyReplay
from .placeholder import LOCK
from .program import Program
from .state import RUNS_EAGERLY, Snapshot, StateError
from .tape import evaluate
from .trace import trace

Part = tuple[Any, Array]  # the numbers of some rows, and their outputs

_FEW_ROWS = 24  # recording a small model costs about as much as running this many rows eagerly


def check_alike(shape: tuple[int, ...], usual: tuple[int, ...]) -> None:
    if (len(shape), shape[-1]) != (len(usual), usual[-1]):
        raise RowError(
            f"the model's output has the shape {shape}, but for another row {usual}. Only the "
            "number of positions may vary: return a list of scores for each, as in [[score], ...]."
        )


@waiting()
def outputs_of(
    fn: RowFunction, params: Iterable[Value], items: Array, lengths: Indices, row_type: type
) -> Any:
    """An array shaped (rows,) or (rows, k), or a list with an array (positions, k) for each row.

    The rows of each length are replayed if that works and pays. One recording is kept at a time.
    """
    model = _Model(fn, items, lengths, row_type)
    try:
        parts = model.replayed(list(dict.fromkeys(params)))
    except RecordError as error:
        if isinstance(error, StateError):
            warnings.warn(f"predict {RUNS_EAGERLY}, because {error}", stacklevel=4)
        parts = []
    parts = parts or model.one_by_one(range(len(lengths)))
    *positions, k = model.shapes[0]
    if positions:
        by_row = {i: out for numbers, outputs in parts for i, out in zip(numbers, outputs)}
        return [by_row[i].reshape(-1, k).copy() for i in range(len(lengths))]
    table = np.empty((len(lengths), k))
    for numbers, outputs in parts:
        table[numbers] = outputs
    return table[:, 0] if k == 1 else table


class _Model:
    """A model and its rows."""

    def __init__(self, fn: RowFunction, items: Array, lengths: Indices, row_type: type) -> None:
        self.fn, self.items, self.lengths, self._row_type = fn, items, lengths, row_type
        self.shapes: list[tuple[int, ...]] = []  # of the first output, and of the latest
        self._ends, self._done = lengths.cumsum(), 0

    def flat(self, row: list[Value]) -> list[Any]:
        outputs, shape = flattened(self.fn(self._row_type(row)))
        self.shapes[1:] = [shape]
        check_alike(shape, self.shapes[0])
        return outputs

    def call(self, i: int) -> list[Any]:
        row = self.items[self._ends[i] - self.lengths[i] : self._ends[i]]
        with LOCK:
            return eager.call(self.flat, row, i)  # type: ignore[no-any-return]

    def one_by_one(self, numbers: Iterable[int]) -> list[Part]:
        parts = []
        for i in numbers:
            parts.append(([i], np.array([eager.numbers(self.call(i))])))
            self._report(1)
        return parts

    def replayed(self, params: list[Value]) -> list[Part]:
        """The outputs of all rows, or of none if no length has enough rows to pay for recording."""
        lengths, counts = np.unique(self.lengths, return_counts=True)
        if counts.max() <= (_FEW_ROWS if len(lengths) == 1 else 3):
            return []
        state, parts = Snapshot({"model": self.fn}, wary=True), list[Part]()
        pays = counts > (self._few(state, len(params), lengths) if len(lengths) > 1 else 0)
        if not pays.any():
            return []
        keeps_values = False
        for length in lengths[pays].tolist():
            numbers = np.flatnonzero(self.lengths == length)
            with naming(f"row {numbers[0]}"):
                graph = trace(self.flat, params, length, state, trusted=bool(parts))
            keeps_values |= graph.keeps_values
            replay = NumpyReplay(Program(graph, 0))
            replay.read(graph.leaves.values())
            rows = rows_of(self.items, self.lengths, numbers)
            parts.append((numbers, evaluate(replay, self.flat, rows, numbers).T))
            self._report(len(rows))
        if not pays.all():
            with state.rehearsal():
                parts += self.one_by_one(np.flatnonzero(np.isin(self.lengths, lengths[~pays])))
                keeps_values |= not state.is_current()
            for length in lengths[~pays].tolist() if keeps_values else ():
                trace(self.flat, params, length, state)  # which refuses state
        if keeps_values:
            self.call(len(self.lengths) - 1)
        return parts

    def _few(self, state: Snapshot, n_params: int, lengths: Indices) -> Array:
        """For each length, how many rows take as long to run eagerly as it takes to record."""
        with state.rehearsal():
            root = above(self.call(int(self.lengths.argmax())))
        per_input = sum(len(node.parents) for node in topological_order(root)) / lengths.max()
        # Measured in the operands of an eager run, a recording costs three rows, four for each
        # parameter, used or not, and 5000 to set up.
        return np.asarray(3 + (4 * n_params + 5000) / (max(per_input, 1) * lengths))

    def _report(self, n_rows: int) -> None:
        self._done += n_rows
        report(min(self._done, len(self.lengths)), len(self.lengths), "row")
