"""Optimiser steps on each backend. All take the same steps, up to rounding."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from ..guards import warn_if_not_finite
from ..optim import SGD
from ..support.arrays import Array
from ..support.errors import NumericError, RecordError
from ..tape import eager
from ..tape.backends import choose, make_replay
from ..tape.program import Indices, Program
from ..tape.replay import SLICE, finite, seconds
from ..tape.tape import evaluate
from ..tape.trace import retrace, trace
from .job import Job


class Trainer:
    """Trains on the scalar engine: the loop that a student writes by hand."""

    backend = "eager"
    epochs_at_once = 1

    def __init__(self, job: Job, batch_size: int) -> None:
        self.job, self.batch_size = job, batch_size
        self.steps_per_epoch = math.ceil(len(job.data) / batch_size)
        self.steps = 0

    def train(self, order: Indices) -> Array:
        """Take the steps of whole epochs, and return the results, shaped (results, len(order))."""
        results = np.empty((2 + self.job.n_outputs, len(order)))
        start = 0
        while start < len(order):
            start = self._advance(order, results, start)
        return results

    def evaluate(self, data: Array) -> Array:
        return eager.evaluate(self.job.results, data)

    def store(self) -> None:
        """Bring the model and the optimiser up to date."""

    def reload(self) -> None:
        """Take up whatever was changed since `store`."""

    def _batch(self, start: int) -> slice:
        n = len(self.job.data)
        return slice(start, start + min(self.batch_size, n - start % n))

    def _advance(self, order: Indices, results: Array, start: int) -> int:
        """Take one step or more from this place in the order, and return the next place."""
        job, batch = self.job, self._batch(start)
        params = job.parameters()
        weights = [p.data for p in params]
        state = {} if job.has_own_optimizer else dict(vars(job.optimizer))
        with eager.gradients(params) as sums:
            for place in range(batch.start, batch.stop):
                row = job.results(eager.cells(job.data[order[place]].tolist()))
                results[:, place] = eager.numbers(row)
                sums.add(row[0], 1 / (batch.stop - batch.start))
            sums.add(job.penalty_value(), 1.0)
            try:
                job.optimizer.step()
                if not all(math.isfinite(p.data) for p in params):
                    raise NumericError("the optimiser made a weight that is not finite.")
            except BaseException as error:  # Ctrl-C too must leave the weights of a whole step
                for p, data in zip(params, weights):
                    p.data = data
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

    def __init__(self, job: Job, batch_size: int, backend: str, epochs: int) -> None:
        super().__init__(job, batch_size)
        self._state: State | None = None  # None while the model and optimiser are up to date
        program, n = self._record(), len(job.data)
        self.backend = choose(backend, program, epochs * self.steps_per_epoch, epochs * n)
        self._use(program)

    def _record(self) -> Program:
        job = self.job
        self._graph = trace(job.penalised, job.parameters(), job.data.shape[1])
        return Program(self._graph, len(job.optimizer.params))

    def _use(self, program: Program) -> None:
        self._replay = make_replay(self.backend, program)
        self._slots = program.leaf_slots[: program.n_trained]
        self._steps_at_once = int(SLICE / seconds(self.backend, program, 1, self.batch_size))
        memory = 2**18 // (len(self.job.data) * len(program.outputs))
        self.epochs_at_once = max(1, min(self._steps_at_once // self.steps_per_epoch, memory))

    def reload(self) -> None:
        # A callback can change more than weights: a number in the penalty, an activation, ...
        job = self.job
        if job.has_own_optimizer:
            raise RecordError("the callback replaced the optimiser's step, which no replay can run")
        graph = retrace(self._graph, job.penalised, job.parameters())
        if graph is None:
            self._use(self._record())
        else:
            self._graph = graph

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
        if self._replay.program.custom_ops:  # its rule may read any parameter's .data
            self.store()
        if self._state is None:
            optimizer = self.job.optimizer
            self._replay.read(self._graph.leaves.values())
            m, v, t = np.zeros(len(self._slots)), np.zeros(len(self._slots)), 0
            if isinstance(optimizer, SGD):
                m[self._slots] = optimizer._velocity
            else:
                m[self._slots], v[self._slots], t = optimizer._m, optimizer._v, optimizer._steps
            return State(self._replay.weights.copy(), m, v, t)
        self._replay.weights[:] = self._state.weights
        return self._state

    def evaluate(self, data: Array) -> Array:
        def results(row: list[Any]) -> list[Any]:
            self.store()
            return self.job.results(row)

        self._load()
        return evaluate(self._replay, results, data)

    def _advance(self, order: Indices, results: Array, start: int) -> int:
        with np.errstate(all="ignore"):
            if self.backend == "native" and self._steps_at_once:
                start, sound = self._kernel_steps(order, results, start)
            else:
                start, sound = self._replay_steps(order, results, start)
        if sound:
            return start
        self.evaluate(self.job.data[order[self._batch(start)]])  # finds a bad row quickly
        self.store()
        return super()._advance(order, results, start)

    def _kernel_steps(self, order: Indices, results: Array, start: int) -> tuple[int, bool]:
        """Many steps in one call of the native kernel."""
        replay: Any = self._replay
        data, per_epoch = self.job.data, self.steps_per_epoch
        first = start // len(data) * per_epoch + start % len(data) // self.batch_size

        def attempt(n_steps: int) -> int:
            state = self._load()
            moments = np.array([state.m, state.v])
            batches = data, order, start, self.batch_size, n_steps, results
            done: int = replay.train(*batches, self.job.optimizer, moments, state.t)
            if done == n_steps:
                self._state = State(replay.weights.copy(), moments[0], moments[1], state.t + done)
                self.steps += done
            return done

        wanted = min(self._steps_at_once, len(order) // len(data) * per_epoch - first)
        done = attempt(wanted)
        if 0 < done < wanted:  # the failed step spoiled the state, so go up to it once more
            attempt(done)
        epochs, steps = divmod(first + done, per_epoch)
        return epochs * len(data) + steps * self.batch_size, done == wanted

    def _replay_steps(self, order: Indices, results: Array, start: int) -> tuple[int, bool]:
        data, replay = self.job.data, self._replay
        while start < len(order):
            batch, old = self._batch(start), self._load()
            rows = data if self.steps_per_epoch == 1 else data.take(order[batch], 0)
            if not replay.run(rows, results[:, batch], 1 / len(rows)):
                return start, False
            state = self._updated(old, replay.gradient)
            if not (finite(state.weights) and (state.v is old.v or finite(state.v))):
                return start, False
            self._state, start = state, batch.stop
            self.steps += 1
        return start, True

    def _updated(self, state: State, g: Array) -> State:
        """The step of optim.py, on arrays."""
        optimizer = self.job.optimizer
        w, m, v, t = state
        if optimizer.weight_decay:
            g = g + optimizer.weight_decay * w
        if isinstance(optimizer, SGD):
            m = optimizer.momentum * m + g if optimizer.momentum else g.copy()
            return State(w - optimizer._rate() * m, m, v, t + 1)
        (beta1, beta2), t = optimizer.betas, t + 1
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g * g
        root = math.sqrt(1 - beta2**t)
        rate = optimizer._rate() * root / (1 - beta1**t)
        return State(w - rate * m / (np.sqrt(v) + optimizer.eps * root), m, v, t)
