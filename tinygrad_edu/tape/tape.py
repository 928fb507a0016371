"""`record`, and the Tape that it returns."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..autodiff.gradients import value_array
from ..autodiff.ops import as_list
from ..engine import Value
from ..guards import warn_if_not_finite
from ..support.arrays import Array, Indices, as_rows
from . import eager
from .backends import checked_backend, choose, make_replay
from .eager import RowFunction
from .program import Program
from .replay import Replay, seconds
from .state import Snapshot
from .trace import trace

_PIECE = 64 * 64  # rows that are replayed together


class Tape:
    """A recorded function. Each call reads the parameters' current `.data`, and changes no Value.

    `backend` names the one that ran the latest call.
    """

    def __init__(self, fn: RowFunction, params: Any, n_inputs: int, *, backend: str) -> None:
        if not isinstance(n_inputs, int | np.integer) or n_inputs < 0:
            raise ValueError(f"n_inputs must be a whole number, 0 or more, but is {n_inputs!r}")
        self._fn, self._n_inputs, self._asked = fn, int(n_inputs), checked_backend(backend)
        listed = value_array(params)
        places = {p: k for k, p in enumerate(distinct_leaves(listed.flat))}
        self._params = list(places)
        self._places = np.array([places[p] for p in listed.flat], int).reshape(listed.shape)
        self._lock = threading.Lock()
        self.backend = "numpy" if backend == "auto" else backend
        if backend != "eager":
            state = Snapshot({"fn": fn}, wary=False)
            self._graph = trace(fn, self._params, self._n_inputs, state)
            self._program = Program(self._graph, len(self._params))
            self._replays = {self.backend: make_replay(self.backend, self._program)}

    def __call__(self, rows: Any) -> Array:
        """The outputs for each row: shaped (n,) if `fn` returns a Value, else (n, k)."""
        rows = as_rows(rows, self._n_inputs, "rows")
        if self.backend == "eager":
            results = (eager.call(self._fn, row, i) for i, row in enumerate(rows))
            return np.array([_data(result) for result in results])
        with self._lock:
            outputs = evaluate(self._replay(len(rows)), self._fn, rows, np.arange(len(rows)))
        return np.ascontiguousarray(outputs.T if self._graph.returns_list else outputs[0])

    def value_and_grad(self, rows: Any) -> tuple[float, Array]:
        """The mean of `fn` over the rows, and its gradient, shaped like `params`."""
        rows = as_rows(rows, self._n_inputs, "rows")
        outputs, gradient = np.empty((1, len(rows))), np.zeros(len(self._params))
        seed, spoiled = 1 / len(rows), list[Value]()
        with self._lock, np.errstate(all="ignore"):
            replay = None if self.backend == "eager" else self._replay(len(rows))
            if replay:
                _one_output(self._graph.outputs)
            for piece in _pieces(len(rows)):
                if replay and replay.run(rows[piece], outputs[:, piece], seed):
                    gradient += replay.gradient[replay.program.leaf_slots[: len(gradient)]]
                    continue
                with eager.Gradients(self._params) as sums:
                    for i in range(len(rows))[piece]:
                        root = _one_output(as_list(eager.call(self._fn, rows[i], i)))
                        outputs[0, i] = _data(root)
                        sums.add(root, seed)
                    gradient += [p.grad for p in self._params]
                    if not spoiled and not np.isfinite(gradient).all():
                        spoiled = sums.spoiled
                        warn_if_not_finite(spoiled)
        return float((outputs * seed).sum()), np.asarray(gradient[self._places])

    def _replay(self, n_rows: int) -> Replay:
        self.backend = choose(
            self._asked, [self._program], seconds("numpy", self._program, 1, n_rows)
        )
        if self.backend not in self._replays:
            self._replays[self.backend] = make_replay(self.backend, self._program)
        self._replays[self.backend].read(self._graph.leaves.values())
        return self._replays[self.backend]

    def __repr__(self) -> str:
        sizes = f"n_inputs={self._n_inputs}, n_params={len(self._params)}"
        return f"Tape({sizes}, backend={self.backend!r})"


def record(fn: RowFunction, params: Any, n_inputs: int, *, backend: str = "auto") -> Tape:
    """Record `fn`, which takes a list of `n_inputs` Values and returns a Value or a list of them.

    `tape(rows)` gives the outputs, shaped (n,) or (n, k). `tape.value_and_grad(rows)` gives their
    mean, and its gradient shaped like `params`. Each call reads the current `.data` of every Value
    in the graph, and changes none. A plain number that `fn` read is fixed from then on.

    `fn` may neither look at a number nor keep state; up to 40 trial calls must agree. Also refused
    are a Value that was computed from a parameter outside `fn`, a closure assigned to `_backward`,
    and with `create_graph` a derivative by one of several look-ups in an Embedding (differentiate
    by `v + 0`), or through softmax, logsumexp or cross_entropy with many scores or a label from the
    row.

    "auto" takes "native" if NumPy would need over about 1.5 s. It estimates from the size of each
    call, never from a clock. The backends agree to 1e-9 on a gradient and over 100 steps, but add
    up in other orders. That shows where the last digit decides: at a ReLU's kink, in a gradient
    that is only rounding and that Adam magnifies, and in a sum that overflows in one order only.
    Rows on which a replay meets a number that is not finite are run eagerly, and that result
    stands.

    >>> w = Value(3)
    >>> tape = record(lambda row: (w * row[0] - row[1]) ** 2, [w], 2)
    >>> tape([[1, 2], [2, 4]])
    array([1., 4.])
    >>> tape.value_and_grad([[1, 2], [2, 4]])
    (2.5, array([5.]))
    """
    return Tape(fn, params, n_inputs, backend=backend)


def evaluate(
    replay: Replay, fn: RowFunction, rows: Array, numbers: Indices, size: int = _PIECE
) -> Array:
    """The outputs, shaped (outputs, rows). Where the replay is not sound, `fn` decides.

    Smaller and smaller pieces single out those rows, since `fn` may be very slow.
    """
    outputs = np.empty((len(replay.program.outputs), len(rows)))
    with np.errstate(all="ignore"):
        for piece in _pieces(len(rows), size):
            if replay.run(rows[piece], outputs[:, piece]):
                continue
            if size > 1:
                outputs[:, piece] = evaluate(replay, fn, rows[piece], numbers[piece], size // 64)
            else:
                outputs[:, piece] = eager.evaluate(fn, rows[piece], numbers[piece])
    return outputs


def distinct_leaves(params: Iterable[Value]) -> list[Value]:
    leaves = list(dict.fromkeys(params))
    for p in leaves:
        if p.parents:
            raise ValueError(
                f"a parameter must be a leaf, made with Value(number), but one is the result of "
                f"{p._op!r}. Write Value(0.1 * x), not 0.1 * Value(x)."
            )
    return leaves


def _pieces(n: int, size: int = _PIECE) -> list[slice]:
    return [slice(start, start + size) for start in range(0, n, size)]


def _data(result: Any) -> Any:
    return eager.numbers(result) if isinstance(result, Iterable) else eager.numbers(result)[0]


def _one_output(outputs: Sequence[Any]) -> Any:
    if len(outputs) != 1:
        raise ValueError(
            f"a gradient needs a function with one output, such as a loss, but this one has "
            f"{len(outputs)}. Pick one, or add them up with total()."
        )
    return outputs[0]
