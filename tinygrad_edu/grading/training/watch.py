"""Watch a training loop through its calls of backward."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any

import numpy as np

from ...foreign.held import Held
from ...foreign.network import Network
from ...support.arrays import Array
from .first_steps import Notes, Step
from .model_calls import ModelCalls
from .run import Run, layers_of

_WATCHED = 6  # steps, whose weights and gradients are kept
Put = Callable[[Any], None]  # assigns a method to its place


class Watch:
    def __init__(self, network: Network, run: Run) -> None:
        self.network, self.run = network, run
        with network.held.restoring():  # a parameters() may append to a list
            nodes = network.listed() or network.leaves() or network.held.nodes
        if not nodes:
            raise TypeError(
                "check_training needs a network or a list of its parameters, but this "
                f"{network.name} holds no nodes with a .data and a .grad. Name other attributes "
                'with data="..." and grad="..."'
            )
        self.dialect = dialect = network.dialect
        self.weights = network.weights_of([n for n in nodes if not dialect.is_frozen(n)] or nodes)
        w, self.grads = self.weights.read("data"), self.weights.read("grad")
        self.notes = Notes(self.weights, w, self.grads)
        run.layers, self.layer_of_entry = layers_of(self.weights)
        self.next_sample = 1  # the call after which the layers' gradients are measured next
        self.is_early = True  # whether it is still in the steps that are kept
        self.maximizes = False
        self.aside: list[Any] = []  # wrappers that are taken off until the outermost call ends
        self.trouble: Exception | None = None
        self.inside = False
        self.earlier: Any = None  # the loss of the step before

    @contextmanager
    def wrapping(self, calls: ModelCalls) -> Iterator[None]:
        self.calls = calls
        places: list[tuple[Put, Any]] = [
            (partial(setattr, kind, name), vars(kind)[name])
            for kind, name in self.dialect.backward_methods()
        ]
        self.notes.can_see = bool(places)
        if not self.dialect.is_trusted and (home := (way := self.dialect.spelling.backward).home):
            self.notes.can_see = False  # the loop may know that function under another name
            places.append((partial(home.__setitem__, way.name), home[way.name]))
        with ExitStack() as self.undo:
            for put, method in places:
                self.undo.callback(put, method)
                put(self._wrapper(put, method))
            self.stop_asking = self.dialect.on_maximizing(partial(setattr, self, "maximizes", True))
            self.undo.callback(self.stop_asking)
            yield

    def _wrapper(self, put: Put, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def backward(loss: Any, *args: Any, **options: Any) -> Any:
            if self.inside:  # a recursive backward must not need twice the depth
                self.aside.append(partial(put, backward))
                put(method)
                return method(loss, *args, **options)
            self.inside, self.aside = True, []
            try:
                self._safely(self._before, loss)
                result = method(loss, *args, **options)
                self._safely(self._after, loss)
                return result
            finally:
                self.inside = False
                for put_back in self.aside:
                    put_back()

        return backward

    def _safely(self, note: Callable[[Any], None], loss: Any) -> None:
        try:
            if not self.trouble:
                note(loss)
        except Exception as error:  # trouble in our reading must not stop their loop
            self.trouble = error

    def _before(self, loss: Any) -> None:
        notes = self.notes
        try:  # this runs at every step, so the usual case must be quick
            held = getattr(loss, self.dialect.data)
            number = held if type(held) is float else float(held.item())
        except (AttributeError, ValueError, RuntimeError):
            number = float(self.dialect.array(loss, "data").sum())
        if not math.isfinite(number):
            self.calls.look_for_bad_row()
        notes.add(number)
        self.run.add(number)
        if self.is_early:
            self._begin_step(loss)

    def _begin_step(self, loss: Any) -> None:
        """A step ends when the weights move."""
        notes, steps = self.notes, self.notes.steps
        w, self.grads = self.weights.read("data"), self.weights.read("grad")
        if steps and _same(w, steps[-1].w):
            if not _same(self.grads, steps[-1].grads):
                steps[-1].carried, steps[-1].dropped = self.grads, bool(steps[-1].grads.any())
            return
        if steps:
            steps[-1].moved_to = w
        if len(steps) == _WATCHED:
            self.is_early, self.earlier = False, None
            self.stop_asking()
            return
        if len(steps) == 1:
            notes.old_loss = self._reused(loss, steps[0])
        steps.append(Step(notes.latest, w, self.grads, self.grads))
        self.earlier = loss

    def _reused(self, loss: Any, first: Step) -> str:
        """What the second step's graph has of the first's, which was made with other weights."""
        mark = self.dialect.mark_of(self.earlier)
        now = {id(node): node for node in self.dialect.graph(loss)}
        if loss is self.earlier or (mark is not None and id(mark) in now):
            return "same" if loss is self.earlier else "held"
        if not self.dialect.keeps_results:  # PyTorch refuses an old graph by itself
            return ""
        moved = {id(self.weights.nodes[k]) for k in self.weights.owner[first.change != 0]}
        old = (node for node in self.dialect.graph(self.earlier) if id(node) in now)
        read_by_old = (id(parent) for node in old for parent in self.dialect.parents(node))
        return "" if moved.isdisjoint(read_by_old) else "part"

    def _after(self, loss: Any) -> None:
        notes = self.notes
        self.calls.after_backward(loss)
        if notes.calls >= self.next_sample:
            self.next_sample += 1 + notes.calls // 12
            squares = np.bincount(self.layer_of_entry, self.weights.read("grad") ** 2)
            self.run.lengths[notes.calls] = np.sqrt(squares)
        if self.is_early:
            notes.steps[-1].grads = self.weights.read("grad")
            notes.arrivals += not _same(notes.steps[-1].grads, self.grads)
            if not notes.arrivals and notes.calls <= _WATCHED:  # a slope of 0, or no path?
                graph = {*map(id, self.dialect.graph(loss))}
                readable = self.dialect.has_readable_graph(loss)
                notes.linked |= not readable or any(id(n) in graph for n in self.weights.nodes)

    def finish(self) -> bool:
        """Whether the model still holds the weights that were watched."""
        if trouble := self.trouble or self.calls.trouble:
            raise trouble
        steps, w = self.notes.steps, self.weights.read("data")
        if steps and steps[-1].moved_to is None and not _same(w, steps[-1].w):
            steps[-1].moved_to = w
        before, now = self.network.held, Held(self.network.model, self.network.roles)
        return all(id(n) in now.paths for n in self.weights.nodes if id(n) in before.paths)


def _same(a: Array, b: Array) -> bool:
    return a.tobytes() == b.tobytes() or np.array_equal(a, b)
