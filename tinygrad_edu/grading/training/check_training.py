"""Watch a training loop through its calls of backward. Nothing here changes a number."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any

import numpy as np

from ...foreign.held import Held
from ...foreign.network import Network
from ...foreign.pytorch import is_torch
from ...foreign.roles import Roles
from ...support.arrays import Array
from ..feedback import Report, unchecked
from .first_steps import Notes, Step, judge

_WATCHED = 6  # steps. After them, only the loss is noted


@contextmanager
def check_training(model: Any, **names: str) -> Iterator[Report]:
    """Watch the loop in a `with` block. `model` is a network, or a list of its parameters.

    The report is filled in when the block ends, also if it ends in an error.
    """
    if isinstance(model, type):
        raise TypeError(f"check_training takes a network, as in {model.__name__}(...), not a class")
    model = list(model) if isinstance(model, Iterator) else model
    watch, report, error = _Watch(Network(model, Roles(**names))), Report("The training loop"), None
    try:
        with watch.wrapping():
            yield report
    except BaseException as raised:
        error = raised
        raise
    finally:
        with report.being_filled():
            watch.finish(report, error)


class _Watch:
    def __init__(self, network: Network) -> None:
        self.network = network
        with network.held.restoring():  # a parameters() may append to a list
            nodes = network.listed() or network.leaves() or network.held.nodes
        if not nodes:
            raise TypeError(
                "check_training needs a network or a list of its parameters, but this "
                f"{network.name} holds no nodes with a .data and a .grad"
            )
        self.dialect = dialect = network.dialect
        self.weights = network.weights_of([n for n in nodes if not dialect.is_frozen(n)] or nodes)
        w, self.grads = self.weights.read("data"), self.weights.read("grad")
        self.notes = Notes(self.weights, w, self.grads)
        self.aside: list[Any] = []  # wrappers that are taken off until the outermost call ends
        self.trouble: Exception | None = None
        self.inside, self.is_torch = False, is_torch(nodes[0])
        self.earlier: Any = None  # the loss of the step before

    @contextmanager
    def wrapping(self) -> Iterator[None]:
        places: list[tuple[Any, Any]] = [
            (partial(setattr, kind, name), vars(kind)[name])
            for kind, name in self.dialect.backward_methods()
        ]
        self.notes.can_see = bool(places)  # a function may also be known under another name
        if not places and (home := (way := self.dialect.spelling.backward).home):
            places.append((partial(home.__setitem__, way.name), home[way.name]))
        with ExitStack() as stack:
            for put, method in places:
                stack.callback(put, method)
                put(self._wrapper(put, method))
            yield

    def _wrapper(
        self, put: Callable[[Any], None], method: Callable[..., Any]
    ) -> Callable[..., Any]:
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
        notes, steps = self.notes, self.notes.steps
        notes.calls += 1
        try:  # this runs at every step, so the usual case must be quick
            held = loss if self.is_torch else getattr(loss, self.dialect.data)
            notes.latest = held if type(held) is float else float(held.item())
        except (AttributeError, ValueError, RuntimeError):
            notes.latest = float(self.dialect.array(loss, "data").sum())
        if math.isfinite(notes.latest):
            notes.peak = max(notes.peak, notes.latest)
        if self._has_seen_enough():
            return
        w, self.grads = self.weights.read("data"), self.weights.read("grad")
        if steps and _same(w, steps[-1].w):
            if not _same(self.grads, steps[-1].grads):
                steps[-1].carried, steps[-1].dropped = self.grads, bool(steps[-1].grads.any())
            return
        if steps:
            steps[-1].moved_to = w
        if self._has_seen_enough():
            self.earlier = None
            return
        if len(steps) == 1:
            notes.old_loss = self._reused(loss, steps[0])
        steps.append(Step(notes.latest, w, self.grads, self.grads))
        self.earlier = loss

    def _reused(self, loss: Any, first: Step) -> str:
        """What the second step's graph has of the first's, which was made with other weights."""
        mark = self.earlier.grad_fn if self.is_torch else self.earlier
        now = {id(node): node for node in self.dialect.graph(loss)}
        if loss is self.earlier or (mark is not None and id(mark) in now):
            return "same" if loss is self.earlier else "held"
        if self.is_torch:  # which refuses an old graph by itself
            return ""
        moved = {id(self.weights.nodes[k]) for k in self.weights.owner[first.change != 0]}
        old = (node for node in self.dialect.graph(self.earlier) if id(node) in now)
        return (
            "part"
            if any(id(p) in moved for node in old for p in self.dialect.parents(node))
            else ""
        )

    def _has_seen_enough(self) -> bool:
        return len(self.notes.steps) == _WATCHED and self.notes.steps[-1].moved_to is not None

    def _after(self, loss: Any) -> None:
        if not self._has_seen_enough():
            notes = self.notes
            notes.steps[-1].grads = self.weights.read("grad")
            notes.arrivals += not _same(notes.steps[-1].grads, self.grads)
            if not notes.arrivals and notes.calls <= _WATCHED:  # a slope of 0, or no path?
                graph = {*map(id, self.dialect.graph(loss))}
                readable = self.dialect.has_readable_graph(loss)
                notes.linked |= not readable or any(id(n) in graph for n in self.weights.nodes)

    def finish(self, report: Report, error: BaseException | None) -> None:
        if self.trouble:
            raise self.trouble
        before, now = self.network.held, Held(self.network.model, self.network.roles)
        if any(id(n) in before.paths and id(n) not in now.paths for n in self.weights.nodes):
            why = "the loop put new nodes in the place of the weights, so it could not be followed"
            report.found.append(unchecked(why, "Only a change to a weight's own number is seen."))
            return
        steps, w = self.notes.steps, self.weights.read("data")
        if steps and steps[-1].moved_to is None and not _same(w, steps[-1].w):
            steps[-1].moved_to = w
        with np.errstate(all="ignore"):
            judge(self.notes, report, error)


def _same(a: Array, b: Array) -> bool:
    return a.tobytes() == b.tobytes() or np.array_equal(a, b)
