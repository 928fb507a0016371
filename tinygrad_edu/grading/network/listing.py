"""What a network's `parameters()` lists and its `zero_grad()` clears, and what its places share."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...check.slip import Slip
from ...foreign.errors import their_code
from ...foreign.held import name_of, pattern
from ...foreign.network import Network
from ...foreign.pytorch import is_torch
from ...nn.matrices import NeuronBase
from ...support.errors import REAL
from ...support.text import count, listing, number
from ..feedback import Report
from .ideas import Marked, Shared, slip


class Listing:
    """`nodes` are all its weights, and `listed` is what `parameters()` gave."""

    def __init__(
        self, network: Network, nodes: list[Any], listed: list[Any], report: Report
    ) -> None:
        self.network, self.listed, self.report = network, listed, report
        self.weights = network.weights_of(nodes)
        times = Counter(map(id, listed))
        self.times = np.array([times[id(node)] for node in self.weights.nodes])  # it is listed
        self.frozen = np.array([*map(network.dialect.is_frozen, self.weights.nodes)])
        # Whoever builds on ready-made layers has most likely chosen a tie, or no activation.
        holders = network.held.holders
        self.is_ready_made = any(is_torch(h) or isinstance(h, NeuronBase) for h in holders)

    def about(
        self, kind: str, nodes: Any, headline: str, meaning: str, seen: str = "", idea: str = ""
    ) -> Slip:
        """A slip about the nodes that are True, with a map of where they lie."""
        weights = self.weights
        some = f"{nodes[weights.owner].sum():,} of the {count(len(weights), 'weight')}"
        evidence = "\n".join(filter(None, [f"That is {self.names(nodes)}.", seen]))
        marked = {path for path, is_marked in zip(weights.paths, nodes) if is_marked}
        return slip(
            kind, headline.format(some), evidence, Marked([*weights.paths], marked, meaning), idea
        )

    def names(self, nodes: Any) -> str:
        return listing(self.weights.names(nodes), 4)

    def plain_numbers(self) -> Iterator[Slip]:
        entries, lister = self.network.entries, f"{self.network.lister}()"
        if plain := [k for k, entry in enumerate(entries) if isinstance(entry, REAL)]:
            headline = f"{lister} lists {count(len(plain), 'plain number')}."
            seen = f"{lister}[{plain[0]}] is {number(entries[plain[0]])}, which is no node."
            yield slip("cut", headline, seen, idea="plain")
        if self.weights.are_scalars and any(isinstance(entry, list) for entry in entries):
            self.report.notes.append(f"{lister} gives nested lists. The usual loop needs one list.")

    def repeats(self, again: list[Any]) -> Iterator[Slip]:
        shared = self._shared()
        if len(again) > len(self.listed):
            seen = f"It gave {count(len(self.listed), 'weight')}, and the next time {len(again):,}."
            yield slip("listed_twice", "parameters() grows at each call.", seen)
        elif shared and self.is_ready_made:
            self.report.notes.append(f"{listing(shared.places, 4)} are tied: they are one object.")
        elif shared:
            evidence = f"{listing(shared.places, 4)} are one and the same {shared.thing}."
            yield slip("shared", "Several places hold the same weights.", evidence, shared)
        elif (self.times > 1).any():
            yield self.about("listed_twice", self.times > 1, "parameters() repeats {}.", "repeated")
        self.report.tried.append("shared weights")

    def _shared(self) -> Shared | None:
        """Something with weights in places that differ only by an index. Others are aliases."""
        held = self.network.held
        owners = {path[:k] for path in self.weights.paths for k in range(1, len(path) + 1)}
        for thing in [*held.holders, *self.weights.nodes]:
            first, *others = held.paths.get(id(thing), [()])
            if others and first in owners and not self._links_back(thing, first, others):
                alike = [p for p in others if pattern(p) == pattern(first)]
                if self.is_ready_made:
                    alike += (p for p in others if p[-1:] == first[-1:] and p not in alike)
                if alike:
                    return Shared([*map(name_of, [first, *alike])], type(thing).__name__)
        return None

    def _links_back(self, thing: Any, first: Any, others: list[Any]) -> bool:
        is_object = hasattr(thing, "__dict__") and not self.network.roles.is_node(thing)
        return is_object and any(len(path) < len(first) for path in others)

    def zero_grad(self) -> Iterator[Slip]:
        zero_grad, weights = getattr(self.network.model, "zero_grad", None), self.weights
        if callable(zero_grad) and self.network.dialect.adds_to_old_gradients:
            weights.write("grad", np.full(len(weights), 0.5))
            with their_code():
                zero_grad()
            grads = weights.read("grad")
            if (left := weights.by_node(grads != 0) & (self.times > 0) & ~self.frozen).any():
                seen = f"A .grad of 0.5 was {number(grads[left[weights.owner]][0])} afterwards."
                yield self.about("zero_grad", left, "zero_grad() misses {}.", "not cleared", seen)
            self.report.tried.append("zero_grad()")
