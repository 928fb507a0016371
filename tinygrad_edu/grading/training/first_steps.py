"""Judge a training loop by the notes on its first steps. A step ends when the weights move."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...check.slip import Slip
from ...foreign.weights import Weights
from ...support.arrays import Array
from ...support.text import count, factor, listing, number
from ..feedback import Report, unchecked
from ..network.ideas import slip


@dataclass
class Step:
    loss: float  # at its first call of backward
    w: Array
    carried: Array  # the gradients that its calls added to
    grads: Array  # after its last call
    moved_to: Any = None
    dropped: bool = False  # whether gradients were cleared between its calls

    @property
    def change(self) -> Any:
        return self.moved_to - self.w


@dataclass
class Notes:
    weights: Weights
    first_w: Array
    first_grads: Array
    steps: list[Step] = field(default_factory=list)
    can_see: bool = False  # whether there is a backward method to wrap
    same_rows: bool = False  # whether every loss is known to be for the same rows
    calls: int = 0
    arrivals: int = 0  # watched calls that changed a weight's gradient
    linked: bool = False  # whether a loss that gave no gradient had a path to a weight
    old_loss: str = ""  # whether the second loss is the "same" as the first, "held" it, or a "part"
    latest: float = math.nan
    peak: float = -math.inf
    trough: float = math.inf
    rises: int = 0  # for how many calls on end the loss has been rising
    falls: int = 0

    def add(self, loss: float) -> None:
        self.calls += 1
        self.rises = self.rises + 1 if loss > self.latest else 0
        self.falls = self.falls + 1 if loss < self.latest else 0
        self.latest = loss
        if self.peak < loss < math.inf:
            self.peak = loss
        if self.trough > loss > -math.inf:
            self.trough = loss

    def negated(self) -> "Notes":
        """For a loop that maximises."""
        steps = [replace(s, loss=-s.loss, carried=-s.carried, grads=-s.grads) for s in self.steps]
        return replace(self, steps=steps, latest=-self.latest, peak=-self.trough, rises=self.falls)

    @property
    def whole_steps(self) -> list[Step]:
        return [s for s in self.steps if s.moved_to is not None and np.isfinite(s.change).all()]


def slips_in_steps(notes: Notes, error: BaseException | None) -> list[Slip]:
    if not (steps := notes.whole_steps):
        return [] if error else [*_standing_still(notes)]
    found = [*_old_loss(notes, steps), *_stale(notes, steps), *_direction(notes, steps)]
    return found or [*_rate(notes, steps)]


def add_doubts(report: Report, notes: Notes, error: BaseException | None) -> None:
    """What was tried, and what was seen that is no slip."""
    steps = notes.whole_steps
    if not report.found and (why := _doubt(notes, steps, error)):
        report.found.append(unchecked(why))
    if len(steps) > 1:
        report.tried.append(f"the gradients and updates of the first {len(steps)} steps")
        report.untried.append(
            "whether backward gives the true gradients, which check_network tests"
        )
    if notes.steps:
        report.notes += _remarks(notes, steps, report.ok)
    if error:
        report.notes.append(f"The loop was ended by {type(error).__name__}.")


def _doubt(notes: Notes, steps: list[Step], error: BaseException | None) -> str:
    """Why a loop in which no slip was found is no pass."""
    if not notes.calls and not error:
        return (
            "no call of backward was seen. Only a method of the node's class can be watched: "
            "not fit, nor a function that is imported by its name or kept on each node"
        )
    if notes.calls and not math.isfinite(notes.latest):
        return "the loss stopped being finite: look for log(0) or 0/0, and try a lower rate"
    if notes.calls and not notes.arrivals and not error:
        return "every gradient was 0, as when all units are dead or saturated, or the loss is flat"
    if len(steps) == 1 and notes.calls > 3:
        once = f"backward ran {notes.calls:,} times, but the weights moved only once"
        if len(notes.steps) > 1 and not notes.steps[-1].grads.any():
            return f"{once}: after that step every gradient was 0, as when all units are dead"
        return f"{once}. Is the update inside the loop?"
    if len(steps) < 2:
        return f"too few steps ran to judge: it takes 2, and {len(steps)} moved the weights"
    downhill = [s.change @ s.grads < 0 for s in steps if s.grads.any()]
    if not (2 * sum(downhill) > len(downhill) or _is_decay(steps) or notes.latest < steps[0].loss):
        return "the first steps did not clearly go against the gradient, and the loss did not fall"
    return "the loop ended in an error" if isinstance(error, Exception) else ""


def _standing_still(notes: Notes) -> Iterator[Slip]:
    read, calls = notes.weights.read, count(notes.calls, "call")
    if not np.array_equal(read("data"), notes.first_w):
        return
    if not notes.calls:
        if notes.can_see and np.array_equal(read("grad"), notes.first_grads):
            evidence = "No weight and no gradient changed while the block ran."
            yield slip("no_backward", "backward is never called.", evidence)
    elif not notes.arrivals and not notes.linked and not notes.steps[0].grads.any():
        evidence = f"After {calls} of backward, no weight has a gradient."
        yield slip("cut", "The loss does not lead back to the weights.", evidence, idea="cut loss")
    elif notes.arrivals and notes.calls > 1:
        step = notes.steps[0]
        decays = len(step.w) > 1 and _along(step.grads, step.w) and step.grads @ step.w < 0
        if decays or 0 < abs(step.grads).max() < 1e-4 * abs(step.w).max():
            return  # at rest: weight decay balances the gradient, or rounding swallows the step
        k = int(abs(step.grads).argmax())
        evidence = (
            f"{notes.weights.name(k)} got the gradient {number(step.grads[k])}, but after {calls} "
            f"of backward it is still {number(step.w[k])}."
        )
        yield slip("frozen", "There are gradients, but no weight moves.", evidence)


def _old_loss(notes: Notes, steps: list[Step]) -> Iterator[Slip]:
    first = steps[0]
    should_change = all(abs(s.change @ s.grads) > 1e-3 * abs(s.loss) for s in steps)
    stuck = len(steps) > 2 and all(s.loss == first.loss for s in steps)
    stuck = stuck and not np.allclose(steps[2].w, first.w)  # as when it hops across a valley
    if notes.old_loss == "held":
        evidence = f"The loss of step 2 is computed from that of step 1, {number(first.loss)}."
        yield slip("old_loss", "The loss still holds the earlier losses.", evidence)
    elif notes.old_loss == "part":
        evidence = (
            "The weights moved, but step 2 uses nodes that were computed from them in step 1."
        )
        yield slip("old_loss", "The forward pass is not run again for each step.", evidence)
    elif notes.old_loss or (stuck and should_change and first.loss and notes.latest == first.loss):
        evidence = f"The weights moved, but step 2 ran backward on the same {number(first.loss)}."
        yield slip("old_loss", "The forward pass is not run again for each step.", evidence)


def _carried_over(notes: Notes, steps: list[Step]) -> list[tuple[int, Array, Array]]:
    """For each step that began with gradients: its number, those, and the last step's own."""
    found = []
    for n, (last, step) in enumerate(zip(steps, steps[1:]), 2):
        both_move = (last.change != 0) & (step.change != 0)
        if (carried := np.where(both_move, step.carried, 0)).any():
            found.append((n, carried, np.where(both_move, last.grads, 0)))
    return found if found and notes.weights.dialect.adds_to_old_gradients else []


def _stale(notes: Notes, steps: list[Step]) -> Iterator[Slip]:
    overs = _carried_over(notes, steps)
    for n, carried, before in overs:
        old = carried if _are_only_shrunk(overs) else np.where(carried == before, carried, 0)
        if old.any():
            k = int(abs(old).argmax())
            new = steps[n - 1].grads[k] - old[k]
            evidence = (
                f"At step {n}, {notes.weights.name(k)}.grad was still {number(old[k])} from step "
                f"{n - 1}, so the step used {number(old[k])} + {factor(new)}."
            )
            yield slip("stale", "The gradients of the last step are not cleared.", evidence)
            return


def _are_only_shrunk(overs: list[tuple[int, Array, Array]]) -> bool:
    """As by clipping or unscaling. Momentum that is kept in .grad shrinks them by a fixed share."""
    if not all(((old * g >= 0) & (abs(old) <= abs(g))).all() for _, old, g in overs):
        return False
    shares = [float(old @ g / (g @ g)) for _, old, g in overs]
    is_one_share = all(_along(old, g) for _, old, g in overs) and np.ptp(shares) < 1e-4
    return not is_one_share or shares[0] < 0.05


def _direction(notes: Notes, steps: list[Step]) -> Iterator[Slip]:
    first = steps[0]
    moved = first.change != 0
    w, g, new = (
        np.array([getattr(s, a)[moved] for s in steps]) for a in ("w", "grads", "moved_to")
    )
    k = int(np.where(moved, abs(first.grads), -1).argmax())
    seen = (
        f"At step 1, {notes.weights.name(k)} had the gradient {number(first.grads[k])}, and went "
        f"from {number(first.w[k])} to {number(first.moved_to[k])}, by {number(first.change[k])}."
    )
    far = np.linalg.norm(new[0] - w[0]) > 0.1 * np.linalg.norm(w[0])
    n = 1 if moved.sum() > 1 else 2  # one number alone is a multiple of any other
    off = "The steps do not follow the gradient."
    if far and _forgets(w[:n], g[:n], new[:n]):
        yield slip("off_gradient", off, f"{seen}\nEach new weight is a multiple of its gradient.")
    elif g[0].min() < 0 < g[0].max() and all(map(_ignores_gradient, w, g, new - w)):
        yield slip("off_gradient", off, f"{seen}\nAll change alike, whatever their gradients are.")
    elif _climbs(g, new - w) and not _is_decay(steps):
        yield slip("uphill", "The steps go uphill.", seen)


def _climbs(g: Array, change: Array) -> bool:
    """A row for each step. Momentum also climbs after it has overshot, but it slows as it does."""
    signs = np.sign(change * g)
    if g.size < 2 or (signs > 0).sum() <= 20 * (signs < 0).sum():
        return False
    speeds = np.linalg.norm(change, axis=1)
    keeps_up = g.size >= 40 and len(g) > 3 and speeds[-1] > 0.8 * speeds[0]
    return keeps_up or _along(change, g, within=0.1 if g.size >= 40 else 1e-3)


def _aside(a: Array, b: Array) -> float:
    """The length of what is left of a when its part along b is taken away."""
    a, b = a.ravel(), b.ravel()
    return float(np.linalg.norm(a - (a @ b) / (b @ b) * b))


def _along(a: Array, b: Array, within: float = 1e-3) -> bool:
    return bool(_aside(a, b) <= within * np.linalg.norm(a))


def _forgets(w: Array, g: Array, new: Array) -> bool:
    """Whether nothing of the old weights is in the new. A huge step only drowns them."""
    return not _along(w, g) and _aside(new, g) < 1e-3 * _aside(w, g)


def _ignores_gradient(w: Array, g: Array, change: Array) -> bool:
    follows = _along(change, g) or (change * g <= 0).all()
    return not follows and (_along(change, w) or _along(change, np.ones(len(w))))


def _is_decay(steps: list[Step]) -> bool:
    """Whether each change is −a·gradient − b·weight. Strong decay can outweigh the gradient."""
    rows = np.concatenate([np.column_stack([s.grads, s.w, s.change])[s.change != 0] for s in steps])
    if not np.isfinite(rows).all():
        return False
    a, b = np.linalg.lstsq(rows[:, :2], -rows[:, 2], rcond=None)[0]
    return bool(a > 0 and b > 0 and _along(rows[:, 2], rows[:, :2] @ [a, b]))


def _rate(notes: Notes, steps: list[Step]) -> Iterator[Slip]:
    """Losses of mini-batches differ widely, so a mere rise is not enough."""
    start, pairs = abs(steps[0].loss), list(zip(steps, steps[1:]))
    swings = [b.loss > a.loss > 0 and a.grads @ b.grads < 0 for a, b in pairs]
    swinging = len(swings) >= 3 and all(swings[-4:]) and not notes.latest < steps[-1].loss
    huge = notes.peak > (1e4 if notes.same_rows else 1e8) * max(start, 1)
    explodes = (swinging or huge) and not notes.latest <= 10 * start
    only_rises = swings[-2:] == [True, True] and notes.rises >= max(7, notes.calls - 4)
    if (explodes or only_rises) and steps[0].change @ steps[0].grads < 0:
        losses = listing(number(s.loss) for s in notes.steps)
        evidence = f"The losses began {losses}, and the last was {number(notes.latest)}."
        yield slip(
            "rate",
            f"The steps point downhill, but the loss {'explodes' if explodes else 'keeps rising'}.",
            evidence,
        )


def _remarks(notes: Notes, steps: list[Step], ok: bool) -> Iterator[str]:
    start = notes.steps[0].loss
    advice = " So it" if notes.same_rows else " If those were for the same rows, it"
    advice = f"{advice} did not learn." * (ok and notes.latest >= start)
    yield (
        f"In {count(notes.calls, 'call')} of backward, the loss went from {number(start)} to "
        f"{number(notes.latest)}.{advice}"
    )
    if ok and (overs := _carried_over(notes, steps)):
        yield (
            f"At step {overs[0][0]} the gradients were changed but not cleared before backward. "
            "That is right only if you keep momentum or weight decay in .grad."
        )
    if len(steps) > 1 and all(s.dropped for s in steps):
        yield "Gradients are cleared between the calls of one step, so only the last ones count."
    if len(steps) > 1:
        pulled = np.all([abs(s.grads) > 1e-3 * abs(s.grads).max() for s in steps], axis=0)
        pulled &= np.all([s.change == 0 for s in steps], axis=0)
        if (still := pulled & (notes.weights.read("data") == notes.first_w)).any():
            names = listing(map(notes.weights.name, np.flatnonzero(still).tolist()), 4)
            yield f"Some weights got gradients but never moved, as if frozen: {names}."
