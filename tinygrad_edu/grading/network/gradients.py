"""Does each weight get its gradient, is each that gets one listed, and is the gradient right?"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...check.slip import Slip
from ...foreign.held import Path, pattern
from ...support.arrays import Array
from ...support.text import count, number
from ..feedback import unchecked
from .ideas import slip
from .listing import Listing
from .outputs import always_one
from .reach import Reach


class Gradients:
    def __init__(self, listing: Listing, row: Array, is_steady: bool) -> None:
        self.listing, self.report, self.lister = listing, listing.report, listing.network.lister
        self.reach = Reach(listing.network, listing.weights, listing.frozen, row)
        self.is_steady = is_steady  # whether the same row always gives the same output

    def slips(self) -> Iterator[Slip]:
        listing, reach = self.listing, self.reach
        reach.follow_gradients()
        yield from self._unlisted()
        if listing.frozen.any():
            self.report.notes.append(
                f"Frozen, and so not trained: {listing.names(listing.frozen)}."
            )
        idle = ~reach.reached & ~listing.frozen & ((listing.times > 0) | (not self.lister))
        if listing.frozen.all():
            yield unchecked("none of its weights asks for a gradient")
        elif not reach.reached.any() and (constant := [*always_one([f for *_, f in reach.trials])]):
            yield from constant
        elif not idle.any():
            self.report.tried.append(
                f"a gradient for each of {count(len(listing.weights), 'weight')}"
            )
        else:
            yield from self._idle(idle)
        if self.is_steady and not self.report.found:
            yield from self._wrong_slope()

    def _unlisted(self) -> Iterator[Slip]:
        listing, report = self.listing, self.report
        (report.tried if self.lister else report.untried).append("what parameters() lists")
        left_out = self.reach.reached & (listing.times == 0) & bool(self.lister)
        weights = self._surely_weights(left_out) if left_out.any() else left_out
        if weights.any():
            idea = "unregistered" if listing.weights.dialect.marks_weights else ""
            headline, seen = f"{self.lister}() leaves out {{}}.", "The output depends on them."
            yield listing.about("unlisted", weights, headline, "not listed", seen, idea)
        if (constants := left_out & ~weights).any():
            report.notes.append(
                f"Taken for constants, and so not trained: {listing.names(constants)}."
            )

    def _surely_weights(self, nodes: Any) -> Any:
        """A constant, such as a slope of 0.01, is the same in all its places, and is no bias."""
        weights, own = self.listing.weights, self.reach.own
        families = defaultdict[Path, list[int]](list)
        for k, path in enumerate(weights.paths):
            families[pattern(path)].append(k)
        added, surely = self.reach.only_added(nodes), np.zeros(len(nodes), bool)
        for family in (family for family in families.values() if nodes[family].any()):
            numbers = own[np.isin(weights.owner, family)]
            kinds = len(np.unique(numbers))  # a mask has two, and what was drawn has many
            is_bias, is_drawn = added[family].any() and kinds == 1, kinds > max(1, len(numbers) / 2)
            has_listed_kin = self.listing.times[family].any()
            surely[family] = is_bias or is_drawn or has_listed_kin or weights.dialect.marks_weights
        return nodes & surely

    def _idle(self, idle: Any) -> Iterator[Slip]:
        listing, reach = self.listing, self.reach
        unread = reach.unread(idle)
        self.is_steady = self.is_steady and (reach.is_large or reach.repeats_itself())
        reads_any_row = reach.other_rows or not reach.reached.any()
        if not self.is_steady:
            yield from self._idle_and_unsteady(idle, unread)
        elif self.lister and reads_any_row and unread.any() and reach.never_matter(unread):
            seen = f"On {count(len(reach.trials), 'trial')}, no change in them changed the output."
            yield listing.about("unused", unread, "The output never reads {}.", "never read", seen)
        elif change := reach.nudge_shows(idle):
            seen = f"Adding up to 0.01 to each changes the output by {change}, yet each .grad is 0."
            yield listing.about("cut", idle, "No gradient reaches {}.", "gets no gradient", seen)
        else:
            self.report.notes.append(
                f"On the rows tried, no gradient came to {listing.names(idle)}."
            )

    def _idle_and_unsteady(self, idle: Any, unread: Any) -> Iterator[Slip]:
        if not self.reach.reached.any() and self.reach.in_graph and unread.any():
            seen = "The same x gives another output each time, and no weight that it holds is used."
            yield slip("redrawn", "Each call makes new weights.", seen)
        else:
            self.report.untried.append(f"why no gradient came to {self.listing.names(idle)}")

    def _wrong_slope(self) -> Iterator[Slip]:
        """This finds what no trial of the engine's ops can: an op of their own, or a part cut."""
        is_slow = self.reach.is_large and self.listing.weights.are_scalars
        pairs = [] if is_slow else [*self.reach.slopes_two_ways()]
        wrong = [(true, theirs) for true, theirs, agree in pairs if not agree]
        if len(wrong) < 2 or not self.reach.repeats_itself():
            has_agreed = any(agree for *_, agree in pairs) and len(wrong) < 2
            what = "its gradients against finite differences"
            (self.report.tried if has_agreed else self.report.untried).append(what)
            return
        true, theirs = (number(slope) for slope in wrong[0])
        seen = (
            f"As all weights move a little, a sum of the outputs changes at the rate {true}. "
            f"By the gradients that backward gives, that rate is {theirs}."
        )
        if all(out.size > 1 and abs(out.sum() - 1) < 1e-5 for *_, out in self.reach.trials):
            why = "its backward does not give the slopes of its outputs, which are probabilities"
            advice = (
                "Either an op's backward step is wrong, or the softmax leaves its slopes to the "
                "loss, which is right. To tell which, give the loss to gradcheck."
            )
            yield unchecked(why, f"{seen} {advice}")
        else:
            yield slip("derivative", "Backward does not give the slope of the output.", seen)
