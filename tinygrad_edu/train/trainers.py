"""Optimiser steps on each backend. All take the same steps, up to rounding."""

import math
import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..engine import Value
from ..guards import warn_if_not_finite
from ..optim import SGD
from ..support.arrays import Array, Indices
from ..support.attributes import replaced, write_all
from ..support.errors import NumericError, RecordError
from ..support.progress import alive
from ..tape import eager
from ..tape.backends import choose
from ..tape.replay import SLICE, finite
from ..tape.tape import evaluate
from .examples import Examples, Shape
from .job import Job
from .recordings import Recordings

_MOST_RESULTS = 2**18  # numbers that are kept at a time


class Trainer:
    """Trains on the scalar engine: the loop that a student writes by hand."""

    backend = "eager"
    epochs_at_once = 1

    def __init__(self, job: Job) -> None:
        self.job, self.batch_size, self._n_rows = job, job.batch_size, len(job.data)
        self.steps_per_epoch = math.ceil(len(job.data) / job.batch_size)
        self.steps = 0
        self._grads: dict[Value, float] = {}  # of the step before

    def train(self, order: Indices) -> Array:
        """Take the steps of whole epochs, and return the rows' `scores`, epoch after epoch."""
        data, n = self.job.data, self._n_rows
        # The outputs of a long epoch would fill the memory, so they are scored piece by piece.
        size = max(_MOST_RESULTS // self.job.n_results // self.batch_size, 1) * self.batch_size
        scores = []
        for piece in [order] if len(order) > n else np.split(order, range(size, len(order), size)):
            results, start = np.empty((self.job.n_results, len(piece))), 0
            while start < len(piece):
                alive()
                start = self._advance(piece, results, start)
            if len(piece) == len(order):
                return data.scores(results, piece)
            scores.append(data.scores(results, piece).copy())
        return np.hstack(scores)

    def evaluate(self, data: Examples, rows: Indices) -> Array:
        """The scores of these rows as in `train`, but without a step."""
        each = (eager.numbers(self.job.results_of(data, i)) for i in rows)
        return np.hstack([data.scores(np.array([row]).T, i[None]) for row, i in zip(each, rows)])

    def store(self) -> None:
        """Bring the model and the optimiser up to date."""

    def finish(self) -> None:
        """`store`, before the user looks at the model."""

    def watch(self) -> None:
        """Note how things stand, before the user may change them."""

    def reload(self) -> None:
        """Take up whatever was changed since `watch`."""

    def _batch(self, order: Indices, start: int) -> slice:
        left = self._n_rows - start % self._n_rows
        return slice(start, start + min(self.batch_size, left, len(order) - start))

    def _advance(self, order: Indices, results: Array, start: int) -> int:
        """Take one step or more from this place in the order, and return the next place."""
        job, batch = self.job, self._batch(order, start)
        params = job.parameters()
        weights = [p.data for p in params]
        state = {} if job.has_own_optimizer else dict(vars(job.optimizer))
        # A loop by hand builds the whole loss while .grad still holds the step before's gradient.
        seen = params if job.state.may_read_grad else []
        grads = [self._grads.get(p, p.grad) for p in seen]
        with eager.Gradients(params) as sums:
            for place in range(batch.start, batch.stop):
                alive()
                with replaced(seen, "grad", grads):
                    row = job.next_results(order[place])
                results[: len(row), place] = eager.numbers(row)
                sums.add(row[0], 1 / (batch.stop - batch.start))
            with replaced(seen, "grad", grads):
                penalty = job.penalty_value()
            sums.add(penalty, 1.0)
            self._grads = {p: p.grad for p in seen}
            try:
                job.optimizer.step()
                if not all(math.isfinite(p.data) for p in params):
                    raise NumericError("the optimiser made a weight that is not finite.")
            except BaseException as error:  # Ctrl-C too must leave the weights of a whole step
                write_all(params, "data", weights)
                for name, value in state.items():
                    setattr(job.optimizer, name, value)
                if isinstance(error, NumericError) and sums.spoiled:
                    raise NumericError(_blame(sums) or str(error)) from error
                raise
        self.steps += 1
        return int(batch.stop)


def _blame(sums: eager.Gradients) -> str:
    """The engine's warning, which names the op where a gradient stopped being finite."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_if_not_finite(sums.spoiled)
    return "".join(f"{warning.message}." for warning in caught)


class State(NamedTuple):
    """What changes in a step, in the order of the program's slots. It is replaced, never edited,
    so that an interruption at any moment finds a whole step."""

    weights: Array
    m: Array  # SGD's velocity, or Adam's mean gradient
    v: Array
    t: int


class TapeTrainer(Trainer):
    """Trains by replay. A step that is not sound is taken again by the scalar engine."""

    def __init__(self, job: Job, backend: str, epochs: int) -> None:
        super().__init__(job)
        self._state: State | None = None  # None while the model and optimiser are up to date
        self._before_step: Array | None = None  # the weights, until `finish` has used them
        tapes = Recordings(job)
        numpy_seconds = epochs * tapes.seconds("numpy", job.batch_size)
        self.backend = choose(backend, tapes.programs.values(), numpy_seconds)
        self._use(tapes)

    def _use(self, tapes: Recordings) -> None:
        self._tapes, self._replay = tapes, tapes.start(self.backend)
        self._slots = self._replay.program.leaf_slots[: self._replay.program.n_trained]
        self._has_custom_ops = any(program.custom_ops for program in tapes.programs.values())
        epochs = SLICE / tapes.seconds(self.backend, self.batch_size)
        self._steps_at_once = int(epochs * self.steps_per_epoch)
        memory = _MOST_RESULTS // (len(self.job.data) * self.job.n_results)
        self.epochs_at_once = max(1, min(int(epochs), memory))

    def train(self, order: Indices) -> Array:
        data, self._last_row = self.job.data, int(order[-1])
        if data.tables[1:] and self.batch_size > 1:  # in a batch, rows of one kind go together
            epoch, place = divmod(np.arange(len(order)), self._n_rows)
            order = order[np.lexsort((data.kinds[order], place // self.batch_size, epoch))]
        return super().train(order)

    def watch(self) -> None:
        self._before = self.job.state.anew(ignored=self.job.parameters())

    def reload(self) -> None:
        # A callback can change more than weights: a number in the penalty, an activation, ...
        if self._before.is_current() and not self.job.has_own_optimizer:
            return
        self.job.state = self.job.state.anew()
        if self.job.has_own_optimizer:
            raise RecordError("the callback replaced the optimiser's step, which no replay can run")
        self._use(Recordings(self.job))

    def finish(self) -> None:
        self.store()
        if self._tapes.keep_values and self._before_step is not None:
            self.job.repeat_last_calls(self._last_row, self._before_step[self._slots].tolist())
        self._before_step = None

    def store(self) -> None:
        if self._state is None:
            return
        optimizer = self.job.optimizer
        weights, m, v = (array[self._slots].tolist() for array in self._state[:3])
        for p, data in zip(optimizer.params, weights):
            p.data = data
        if isinstance(optimizer, SGD):
            optimizer._velocity = m
        else:
            optimizer._m, optimizer._v, optimizer._steps = m, v, self._state.t
        self._state = None

    def _load(self) -> State:
        """The current state, with its weights put into the replay."""
        if self._has_custom_ops:  # its rule may read any parameter's .data
            self.store()
        if self._state is None:
            optimizer = self.job.optimizer
            self._tapes.read()
            m, v, t = np.zeros(len(self._slots)), np.zeros(len(self._slots)), 0
            if isinstance(optimizer, SGD):
                m[self._slots] = optimizer._velocity
            else:
                m[self._slots], v[self._slots], t = optimizer._m, optimizer._v, optimizer._steps
            return State(self._replay.weights.copy(), m, v, t)
        self._replay.weights[:] = self._state.weights
        return self._state

    def evaluate(self, data: Examples, rows: Indices) -> Array:
        """Kind after kind."""
        scores = []
        for kind, where in data.by_kind(rows):
            shape, numbers = data.shapes[kind], rows[where]
            replay, table = self._tapes.replays[shape], data.tables[kind][data.places[numbers]]
            replay.weights[:] = self._load().weights
            results = evaluate(replay, partial(self._eagerly, shape), table, numbers)
            scores.append(data.scores(results, numbers))
        return np.hstack(scores)

    def _eagerly(self, shape: Shape, row: list[Any]) -> list[Any]:
        self.store()
        return self.job.results(shape, row)

    def _advance(self, order: Indices, results: Array, start: int) -> int:
        with np.errstate(all="ignore"):
            if self.backend == "native" and self._steps_at_once:
                start, sound = self._kernel_steps(order, results, start)
            else:
                start, sound = self._replay_steps(order, results, start)
        if sound:
            return start
        self.evaluate(self.job.data, order[self._batch(order, start)])  # finds a bad row quickly
        self._before_step = self._load().weights
        self.store()
        return super()._advance(order, results, start)

    def _kernel_steps(self, order: Indices, results: Array, start: int) -> tuple[int, bool]:
        """Many steps in one call of the native kernel."""
        replay: Any = self._replay
        data, size, per_epoch = self.job.data, self.batch_size, self.steps_per_epoch
        work = [(self._tapes.replays[s], table) for s, table in zip(data.shapes, data.tables)]
        rows = (data.kinds[order], data.places[order]) if work[1:] else (order, order)
        first, end = (
            i // len(data) * per_epoch - (i % len(data)) // -size for i in (start, len(order))
        )

        def attempt(n_steps: int) -> int:
            state = self._load()
            moments = np.array([state.m, state.v, state.v])
            batches = *rows, len(data), start, size, n_steps, results
            done: int = replay.train(work, batches, self.job.optimizer, moments, state.t)
            if done == n_steps:
                self._state = State(replay.weights.copy(), moments[0], moments[1], state.t + done)
                self.steps, self._before_step = self.steps + done, state.weights
            return done

        wanted = min(self._steps_at_once, end - first)
        if self._tapes.keep_values and wanted == end - first > 1:
            wanted -= 1  # the last step goes alone, to show the weights before it
        done = attempt(wanted)
        if 0 < done < wanted:  # the failed step spoiled the state, so go up to it once more
            attempt(done)
        epochs, steps = divmod(first + done, per_epoch)
        return epochs * len(data) + steps * size, done == wanted

    def _replay_steps(self, order: Indices, results: Array, start: int) -> tuple[int, bool]:
        lr = self.job.optimizer._rate()
        while start < len(order):
            alive()
            batch, old = self._batch(order, start), self._load()
            gradient = self._gradient(order[batch], results[:, batch], old.weights)
            if gradient is None:
                return start, False
            state = self._updated(old, gradient, lr)
            if not (finite(state.weights) and (state.v is old.v or finite(state.v))):
                return start, False
            self._state, self._before_step, start = state, old.weights, batch.stop
            self.steps += 1
        return start, True

    def _gradient(self, rows: Indices, results: Array, weights: Array) -> Array | None:
        """That of one batch, or None if its replay is not sound."""
        data, replay, seed = self.job.data, self._replay, 1 / len(rows)
        if len(data.tables) == 1:
            table = data.tables[0] if self.steps_per_epoch == 1 else data.tables[0].take(rows, 0)
            return replay.gradient if replay.run(table, results, seed) else None
        total = np.zeros_like(weights)
        for kind, where in data.by_kind(rows):
            replay = self._tapes.replays[data.shapes[kind]]
            replay.weights[:] = weights
            outputs = results[: len(replay.program.outputs), where[0] : where[-1] + 1]
            if not replay.run(data.tables[kind][data.places[rows[where]]], outputs, seed):
                return None
            total += replay.gradient
        return total

    def _updated(self, state: State, g: Array, lr: float) -> State:
        """The step of optim.py, on arrays."""
        optimizer = self.job.optimizer
        w, m, v, t = state
        if optimizer.weight_decay:
            g = g + optimizer.weight_decay * w
        if isinstance(optimizer, SGD):
            m = optimizer.momentum * m + g if optimizer.momentum else g.copy()
            return State(w - lr * m, m, v, t + 1)
        (beta1, beta2), t = optimizer.betas, t + 1
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g * g
        root = math.sqrt(1 - beta2**t)
        rate = lr * root / (1 - beta1**t)
        return State(w - rate * m / (np.sqrt(v) + optimizer.eps * root), m, v, t)
