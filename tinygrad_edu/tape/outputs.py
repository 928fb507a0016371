"""What a model puts out for many rows: the work behind `predict`."""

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
from .placeholder import LOCK, CarriedState
from .program import Program
from .tape import evaluate
from .trace import trace

_FEW_ROWS = 24  # recording a small model costs about as much as running this many rows eagerly


def check_alike(shape: tuple[int, ...], usual: tuple[int, ...]) -> None:
    if (len(shape), shape[-1]) != (len(usual), usual[-1]):
        raise RowError(
            f"the model's output has the shape {shape}, but for another row {usual}. Only the "
            "number of positions may vary: return a list of scores for each, as in [[score], ...]."
        )


@waiting()
def outputs_of(fn: RowFunction, params: Iterable[Value], items: Array, lengths: Indices) -> Any:
    """An array shaped (rows,) or (rows, k), or a list with an array (positions, k) for each row.

    The rows of each length are replayed if that works and pays. One recording is kept at a time.
    """
    params, shapes = list(dict.fromkeys(params)), list[tuple[int, ...]]()

    def flat(row: list[Value]) -> list[Any]:
        outputs, shape = flattened(fn(row))
        shapes[1:] = [shape]
        check_alike(shape, shapes[0])
        return outputs

    parts, trusted, distinct = list[tuple[Any, Array]](), False, np.unique(lengths)
    work = _operands_per_input(flat, items, lengths) if len(distinct) > 1 else None
    done = 0
    for length in distinct.tolist():
        report(done, len(lengths), "row")
        numbers = np.flatnonzero(lengths == length)
        rows, graph = rows_of(items, lengths, numbers), None
        # Measured in the operands of an eager run, a recording costs three rows, four for each
        # parameter, used or not, and 5000 to set up.
        few = 3 + (4 * len(params) + 5000) / (work * length) if work else _FEW_ROWS
        if len(rows) > few:
            try:
                with naming(f"row {numbers[0]}"):
                    graph, trusted = trace(flat, params, length, trusted), True
            except RecordError as error:
                if isinstance(error, CarriedState):
                    raise
        if graph:
            replay = NumpyReplay(Program(graph, 0))
            replay.read(graph.leaves.values())
            parts.append((numbers, evaluate(replay, flat, rows, numbers).T))
            done, last = done + len(rows), (rows[-1], numbers[-1])
            continue
        with LOCK:
            for row, i in zip(rows, numbers.tolist()):
                parts.append(([i], np.array([eager.numbers(eager.call(flat, row, i))])))
                report(done := done + 1, len(lengths), "row")
    report(done, len(lengths), "row")
    if graph:  # what the model keeps from a call has no numbers after a recording
        with LOCK:
            eager.call(fn, *last)

    k = shapes[0][-1]
    if len(shapes[0]) == 2:
        by_row = {i: out for numbers, outputs in parts for i, out in zip(numbers, outputs)}
        return [by_row[i].reshape(-1, k).copy() for i in range(len(lengths))]
    table = np.empty((len(lengths), k))
    for numbers, outputs in parts:
        table[numbers] = outputs
    return table[:, 0] if k == 1 else table


def _operands_per_input(fn: RowFunction, items: Array, lengths: Indices) -> float:
    """The size of the longest row's graph, over its length."""
    longest = lengths.argmax(0, keepdims=True)
    with LOCK:
        outputs = eager.call(fn, rows_of(items, lengths, longest)[0], longest[0])
    root = above(outputs)
    return sum(len(node.parents) for node in topological_order(root)) / int(lengths.max())
