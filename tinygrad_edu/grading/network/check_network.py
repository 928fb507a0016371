"""Compare the nodes that a model holds, those that it lists, and those that move its output."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from ...foreign.held import Held, is_torch, name_of, numbers_in, pattern
from ...foreign.network import NoOutput, Theirs
from ...foreign.stack import read_stack
from ...nn.matrices import NeuronBase
from ...support.arrays import Array
from ...support.errors import REAL
from ...support.text import count, listing, number, vector
from ..engine.trial import describe, their_line
from ..feedback import Report, Slip, unchecked
from .ideas import Marked, Shared, slip
from .plain_stack import layer_slips
from .reach import Reach
from .their_engine import TheirEngine, bugs_met


def check_network(model: Any, x: Any, **names: str) -> Report:
    """Test a network, on your own engine, on ours or on PyTorch, with one row of inputs.

    It is left as it was. `names` are the keywords of `check_engine`, for unusual attributes.
    """
    if isinstance(model, type):
        raise TypeError(f"check_network takes a network, as in {model.__name__}(...), not a class")
    theirs = Theirs(model, **names)
    if not callable(model) and not hasattr(model, "forward"):
        raise TypeError(f"a network has a __call__ or a forward, but {theirs.name} has neither")
    try:
        row = numbers_in(x, theirs.foreign)
    except (TypeError, ValueError):
        row = np.array([])
    if not row.size or not np.isfinite(row).all():
        raise ValueError("x must be one row of finite numbers, such as [2.0, 3.0, -1.0]")
    theirs.x = x
    search = _Search(theirs, row)
    with theirs.borrowed():
        try:
            search.run()
        except Exception as error:
            search.report.found.append(search.crash(error))
    return search.report


class _Search:
    def __init__(self, theirs: Theirs, row: Array) -> None:
        self.theirs, self.row, self.report = theirs, row, Report(theirs.name)
        self.was_called = False
        self.doing = f"the call with x = {vector(row.ravel())}"
        # Whoever builds on ready-made layers has most likely chosen a tie, or no bend.
        self.ready_made = any(is_torch(h) or isinstance(h, NeuronBase) for h in theirs.held.holders)

    def crash(self, error: Exception) -> Slip:
        line = their_line(error)
        if isinstance(error, NotImplementedError):
            return Slip("missing", f"Still to be written: {line.name if line else 'a method'}")
        if isinstance(error, NoOutput):
            return Slip("raises", f"{error}.", "", "Each part must hand its result to its caller.")
        is_batch = self.row.ndim > 1 and not self.theirs.foreign.is_node(self.theirs.x)
        if not self.was_called and (is_batch or not self.theirs.x_is_ready()):
            why = f"it takes this x, of the shape {self.row.shape}, in no form that was tried"
            advice = "Give x as your own code does: one example, of the same type and shape."
            return unchecked(why, f"{advice} The error was {' '.join(describe(error).split())}")
        if self.doing and line and not isinstance(error, RecursionError | ImportError):
            return slip("raises", f"It crashes in {self.doing}.", describe(error))
        return unchecked(f"it could not be examined: {' '.join(describe(error).split())}")

    def run(self) -> None:
        theirs, report = self.theirs, self.report
        if theirs.held.nodes and not self._engine_is_sound(theirs.held.nodes[0]):
            with suppress(Exception):  # these slips need no arithmetic
                self.weights = theirs.weights_of(theirs.leaves())
                report.found += self._repeats(theirs.listed(), theirs.listed())
            return
        first, self.was_called = theirs.learn_to_call(self.row), True
        theirs.held = earlier = Held(theirs.model, theirs.foreign)  # a call may have made weights
        self.doing, doing = f"{theirs.lister}()", self.doing
        listed, again = theirs.listed(), theirs.listed()
        self.doing = doing
        outputs = theirs.run(self.row)
        second, self.doing = theirs.numbers(outputs), ""
        theirs.held = Held(theirs.model, theirs.foreign)
        kept = [node for node in theirs.leaves() if id(node) in earlier.paths]
        self.is_steady = np.array_equal(first, second, equal_nan=True)
        lost = any(id(n) in earlier.paths and id(n) not in theirs.held.paths for n in listed)
        has_nodes = theirs.foreign.is_node(outputs[0])
        evidence = f"For the same x it gave {vector(first)}, and then {vector(second)}."
        if not self.is_steady and lost and any(map(theirs.is_computed, listed)):
            headline = "Each call overwrites a weight with a result."
            report.found.append(slip("redrawn", headline, evidence, idea="overwritten"))
        elif not self.is_steady and has_nodes and (lost or not kept + listed or self._new_layers()):
            report.found.append(slip("redrawn", "Each call makes new weights.", evidence))
        elif not kept + listed:
            report.found.append(unchecked("it holds no nodes that have .data, .grad, and + or *"))
        elif not np.isfinite(second).all():
            report.found.append(unchecked(f"its output for this x is {vector(second)}"))
        elif hasattr(self, "engine") or self._engine_is_sound((kept + listed)[0]):
            self.weights = theirs.weights_of(kept + listed)
            nodes, restoring = self.weights.nodes, theirs.foreign.restoring
            with restoring(nodes, "grad"), restoring(nodes, "data"):
                checks = (
                    self._entries(),
                    self._repeats(listed, again),
                    self._paths(),
                    self._layers(),
                )
                report.found += chain(*checks, self._zero_grad())

    def _new_layers(self) -> bool:
        """Whether two calls use different nn.Parameters, as when forward makes a layer."""
        roots = (out for _ in range(2) for out in self.theirs.run(self.row)[:1] if is_torch(out))
        graphs = [[*TheirEngine(root, {}).graph(root)] for root in roots]
        used = [{id(n) for n in graph if type(n).__name__ == "Parameter"} for graph in graphs]
        return bool(used and used[1] - used[0] - self.theirs.held.paths.keys())

    def _entries(self) -> Iterator[Slip]:
        entries, lister = self.theirs.entries, f"{self.theirs.lister}()"
        if plain := [k for k, entry in enumerate(entries) if isinstance(entry, REAL)]:
            headline = f"{lister} lists {count(len(plain), 'plain number')}."
            seen = f"{lister}[{plain[0]}] is {number(entries[plain[0]])}, which is no node."
            yield slip("cut", headline, seen, idea="plain")
        if self.weights.are_scalars and any(isinstance(entry, list) for entry in entries):
            self.report.notes.append(f"{lister} gives nested lists. The usual loop needs one list.")

    def _engine_is_sound(self, node: Any) -> bool:
        self.engine = TheirEngine(node, self.theirs.names)
        met, note = bugs_met(self.engine.bugs(), lambda: self.theirs.learn_to_call(self.row))
        if met:
            self.report.found.append(self.engine.excuse(met))
        elif note:
            self.report.notes.append(note)
        return not met

    def _repeats(self, listed: list[Any], again: list[Any]) -> Iterator[Slip]:
        times = Counter(map(id, listed))
        self.times = np.array([times[id(node)] for node in self.weights.nodes])
        shared = self._shared()
        if len(again) > len(listed):
            evidence = f"It gave {count(len(listed), 'weight')}, and the next time {len(again):,}."
            yield slip("listed_twice", "parameters() grows at each call.", evidence)
        elif shared and self.ready_made:
            self.report.notes.append(f"{listing(shared.places, 4)} are tied: they are one object.")
        elif shared:
            evidence = f"{listing(shared.places, 4)} are one and the same {shared.thing}."
            yield slip("shared", "Several places hold the same weights.", evidence, shared)
        elif (self.times > 1).any():
            yield self._about(
                "listed_twice", self.times > 1, "parameters() repeats {}.", "repeated"
            )
        self.report.tried.append("shared weights")

    def _shared(self) -> Shared | None:
        """Something with weights in places that differ only by an index. Others are aliases."""
        held = self.theirs.held
        owners = {path[:k] for path in self.weights.paths for k in range(1, len(path) + 1)}
        for thing in [*held.holders, *self.weights.nodes]:
            first, *others = held.paths.get(id(thing), [()])
            if others and first in owners:
                alike = [p for p in others if pattern(p) == pattern(first)]
                if self.ready_made:
                    alike += (p for p in others if p[-1:] == first[-1:] and p not in alike)
                is_link = any(len(p) < len(first) for p in others) and hasattr(thing, "__dict__")
                if alike and not (is_link and not self.theirs.foreign.is_node(thing)):
                    return Shared([*map(name_of, [first, *alike])], type(thing).__name__)
        return None

    def _about(
        self, kind: str, nodes: Any, headline: str, meaning: str, seen: str = "", idea: str = ""
    ) -> Slip:
        paths = [path for path, marked in zip(self.weights.paths, nodes) if marked]
        some = f"{nodes[self.weights.owner].sum():,} of the {count(len(self.weights), 'weight')}"
        evidence = "\n".join(filter(None, [f"That is {listing(map(name_of, paths), 4)}.", seen]))
        picture = Marked([*self.weights.paths], {*paths}, meaning)
        return slip(kind, headline.format(some), evidence, picture, idea)

    def _names(self, nodes: Any) -> str:
        return listing((name_of(path) for path, m in zip(self.weights.paths, nodes) if m), 4)

    def _paths(self) -> Iterator[Slip]:
        report, lister = self.report, self.theirs.lister
        self.reach = reach = Reach(self.theirs, self.engine, self.weights, self.row)
        reach.follow_gradients()
        unlisted = reach.reached & (self.times == 0) & bool(lister)
        constants = np.array([left and self._is_constant(k) for k, left in enumerate(unlisted)])
        if (unlisted := unlisted & ~constants).any():
            idea = "unregistered" if is_torch(self.theirs.model) else ""
            seen = "The output depends on them."
            headline = f"{lister}() leaves out {{}}."
            yield self._about("unlisted", unlisted, headline, "not listed", seen, idea)
        (report.tried if lister else report.untried).append("what parameters() lists")
        for nodes, what in (constants, "Taken for constants"), (reach.frozen, "Frozen"):
            if nodes.any():
                report.notes.append(f"{what}, and so not trained: {self._names(nodes)}.")

        idle = ~reach.reached & ~reach.frozen & ((self.times > 0) | (not lister))
        unread, all_rows = reach.unread(idle), reach.other_rows or not reach.reached.any()
        if self.is_steady and idle.any() and not reach.is_large:
            self.is_steady = reach.repeats_itself()
        if reach.frozen.all():
            yield unchecked("none of its weights asks for a gradient")
        elif not idle.any():
            report.tried.append(f"a gradient for each of {count(len(self.weights), 'weight')}")
        elif not self.is_steady and not reach.reached.any() and reach.in_graph and unread.any():
            seen = "The same x gives another output each time, and no weight that it holds is used."
            yield slip("redrawn", "Each call makes new weights.", seen)
        elif not self.is_steady:
            report.untried.append(f"why no gradient came to {self._names(idle)}")
        elif lister and all_rows and unread.any() and reach.never_matter(unread):
            seen = f"On {count(len(reach.trials), 'trial')}, no change in them changed the output."
            yield self._about("unused", unread, "The output never reads {}.", "never read", seen)
        elif change := reach.nudge_shows(idle):
            seen = f"Adding up to 0.01 to each changes the output by {change}, yet each .grad is 0."
            yield self._about("cut", idle, "No gradient reaches {}.", "gets no gradient", seen)
        else:
            report.notes.append(f"On the rows tried, no gradient came to {self._names(idle)}.")

    def _is_constant(self, k: int) -> bool:
        """A round number, such as a slope of 0.01, unless it is named like a weight or a bias."""
        name = next((key for key in reversed(self.weights.paths[k]) if isinstance(key, str)), "")
        numbers = self.reach.own[self.weights.starts[k] : self.weights.starts[k + 1]]
        is_round = all(float(f"{x:.3g}") == x for x in numbers)
        return is_round and not name.lower().lstrip("_").startswith(("w", "b"))

    def _layers(self) -> Iterator[Slip]:
        if self.reach.is_large and self.report.found:
            self.report.untried.append("bends, and units that start alike, until this is mended")
            return
        used = [n for n, k, r in zip(self.weights.nodes, self.times, self.reach.reached) if k or r]
        weights = self.theirs.weights_of(used) if used and self.is_steady else None
        self.weights.write("data", self.reach.own)
        stack = read_stack(self.theirs, weights) if weights else None
        if not weights or not stack:
            why = "it is no plain stack" if self.is_steady else "its output varies for the same x"
            self.report.untried.append(f"bends, and units that start alike, since {why}")
            return
        yield from layer_slips(
            stack, weights.read("data"), self.row.size, self.ready_made, self.report
        )

    def _zero_grad(self) -> Iterator[Slip]:
        zero_grad = getattr(self.theirs.model, "zero_grad", None)
        if callable(zero_grad) and self.engine.adds_to_old_gradients():
            self.weights.write("grad", np.full(len(self.weights), 0.5))
            self.doing = "zero_grad()"
            zero_grad()
            self.doing, grads = "", self.weights.read("grad")
            left = np.zeros(len(self.times), bool)
            left[self.weights.owner[grads != 0]] = True
            if (left := left & (self.times > 0) & ~self.reach.frozen).any():
                seen = (
                    f"A .grad of 0.5 was {number(grads[left[self.weights.owner]][0])} afterwards."
                )
                yield self._about("zero_grad", left, "zero_grad() misses {}.", "not cleared", seen)
            self.report.tried.append("zero_grad()")
