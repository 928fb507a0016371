"""Finite differences that know how good they are.

A slope is measured on each side of the point, from three steps, each a few times the next. Its
error is how much the estimate still moves as the step shrinks, plus what rounding could hide.
Most gradients are confirmed at the first step that is tried. For the others we climb a ladder of
steps from the smallest that floats allow, and trust a larger step only while it agrees with the
smaller ones, since a large step can jump a kink or a whole oscillation.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from .. import rules
from ..autodiff.gradients import grad, sweep
from ..engine import Value, topological_order

_EPS = sys.float_info.epsilon
_RATIO = math.exp(1.5)  # irrational, so that the steps cannot fall in with a period
_SHARP = 5e-6  # a slope is resolved if it is known this well, relative to its size,
_CLOSE = 2e-5  # and then confirms a gradient that is this near
_ZERO = 1e-6  # a gradient of 0 has no size, so it needs a slope known this well absolutely


class Slope(NamedTuple):
    value: float
    error: float
    step: float  # the smallest of the three, signed

    def allows(self, value: float, error: float = 0.0) -> bool:
        return self.value == value or abs(self.value - value) <= 4 * (self.error + error)

    def confirms(self, claim: float) -> bool:
        if claim == 0:
            return self.allows(0) and self.error <= _ZERO
        size = abs(claim)
        return self.error <= _SHARP * size and abs(self.value - claim) <= _CLOSE * size < math.inf

    def refutes(self, claim: float) -> bool:
        if math.isinf(self.value):
            return self.value != claim
        return not abs(self.value - claim) <= max(8 * self.error, _CLOSE * abs(self.value))


class Verdict(NamedTuple):
    status: str
    left: Slope | None  # None where the function is not defined
    right: Slope | None


class Survey(NamedTuple):
    """One evaluation of the function, with what backpropagation claims about it."""

    value: float
    gradients: dict[Value, float]
    noise: float  # how far rounding may have moved the value,
    hidden_noise: float  # and how much further, if a user's op computes something like 1 − cos(x)


def survey(root: Value) -> Survey:
    order = topological_order(root)
    gradients = dict(zip(order, grad(root, order).tolist()))
    noise, hidden = 4 * math.ulp(0.0), 0.0
    computed = [node for node in order if node.parents or node is root]
    for node in computed:
        size = abs(node.data)
        if len(node._operands) > 2 or not _is_built_in(node):  # terms may cancel inside it
            size += sum(abs(d * parent.data) for parent, d in zip(node.parents, node.local_grads))
        shift = abs(gradients[node]) * size * _EPS
        noise += shift if math.isfinite(shift) else 0.0
        if node.parents and not _is_built_in(node) and math.isfinite(gradients[node]):
            hidden += abs(gradients[node]) * max(1, *(abs(v.data) for v in node.parents)) * _EPS
    return Survey(root.data, gradients, noise, hidden)


def evaluate(f: Callable[[], Value], p: Value, step: float) -> Value | None:
    """f with `p` moved by `step`, or None if that is outside its domain."""
    try:
        with _moved(p, step):
            return f()
    except (ArithmeticError, ValueError, TypeError):  # TypeError: a result turned complex
        return None


@contextmanager
def _moved(p: Value, step: float) -> Iterator[None]:
    home = p.data
    try:
        p.data = home + step
        yield
    finally:
        p.data = home


def judge(
    f: Callable[[], Value], p: Value, here: Survey, quick: Callable[[], Value] | None = None
) -> Verdict:
    """Whether the slope of f along `p` bears out backpropagation's claim.

    `quick` gives the same number as `f`, but need not give its graph.
    """
    claim = here.gradients.get(p, 0.0)
    if confirmed := _at_usual_steps(quick or f, p, here, claim):
        return confirmed
    ladders = [_Ladder(f, p, here, sign) for sign in (-1, 1)]
    may_hide_rounding = here.hidden_noise and not _Sides.best_of(ladders).agree_near(claim)
    if may_hide_rounding and any(ladder.is_rough() for ladder in ladders):
        for ladder in ladders:
            ladder.measure(here.hidden_noise)
    for sides in map(_Sides, ladders[0].slopes, ladders[1].slopes):
        if claim and sides.confirm(claim):
            return Verdict("ok", *sides)
    sides = _Sides.best_of(ladders)
    if not math.isfinite(claim) and not any(map(_own_op_is_not_finite, here.gradients)):
        return Verdict("unresolved", *sides)  # an overflow, or √0: backward() warns of those
    status = _status(claim, [(ladder, slope) for ladder, slope in zip(ladders, sides) if slope])
    # A student's backward pass may change from run to run. The chain rule does not.
    if status == "unresolved" and sides.refute(claim) and sides.confirm(_on_paper(p, here)):
        status = "wrong"
    return Verdict(status, *sides)


class _Sides(NamedTuple):
    left: Slope | None
    right: Slope | None

    @classmethod
    def best_of(cls, ladders: Sequence["_Ladder"]) -> "_Sides":
        return cls(*(ladder.best() for ladder in ladders))

    def confirm(self, claim: float) -> bool:
        return all(side and side.confirms(claim) for side in self)

    def refute(self, claim: float) -> bool:
        return all(side and side.refutes(claim) for side in self)

    def agree_near(self, claim: float) -> bool:
        """Rounding does not make both sides agree sharply on a slope that is so near the claim."""
        left, right = self
        if not (left and right and abs(left.value - claim) < 1e-3 * abs(claim)):
            return False
        return left.confirms(right.value) and right.confirms(left.value)


def _at_usual_steps(f: Callable[[], Value], p: Value, here: Survey, claim: float) -> Verdict | None:
    x = abs(p.data)
    for step in dict.fromkeys([1e-4 * min(x or 1, 1), 1e-4 * max(x, 1), 1e-2 * max(x, 1)]):
        sides = _Sides(*(_quick_slope(f, p, here, sign * step) for sign in (-1, 1)))
        if sides.confirm(claim):
            return Verdict("ok", *sides)
        if claim == 0 and sides.refute(0):
            break  # a larger step must not flatten a real slope into 0
    return None


def _on_paper(p: Value, here: Survey) -> float:
    return next((g for node, g, _ in sweep(list(here.gradients)) if node is p), 0.0)


def _own_op_is_not_finite(node: Value) -> bool:
    return not _is_built_in(node) and not all(map(math.isfinite, node.local_grads))


def _is_built_in(node: Value) -> bool:
    return getattr(node._rule, "__module__", "") == rules.__name__


def _status(claim: float, sides: Sequence[tuple["_Ladder", Slope]]) -> str:
    slopes = [slope for _, slope in sides]
    if not slopes:
        return "unresolved"
    first, last = slopes[0], slopes[-1]
    if first.refutes(last.value) and last.refutes(first.value) and first is not last:
        return "kink"
    if any(s.confirms(claim) for s in slopes) and not any(s.refutes(claim) for s in slopes):
        return "ok"
    sides = [(ladder, s) for ladder, s in sides if math.isfinite(s.value) and s.refutes(claim)]
    return _after_defences(claim, sides) if sides else "unresolved"


def _after_defences(claim: float, sides: Sequence[tuple["_Ladder", Slope]]) -> str:
    """The slope is not the claim. Before we raise an alarm, the claim has two defences."""
    # Larger steps may bear it out, when rounding inside an op has made the small ones useless.
    if all(ladder.bears_out(claim, against=slope) for ladder, slope in sides):
        return "unresolved"
    # Or the function may do something within the step that differences cannot see. Then
    # backpropagation's own claims along the step do not lead smoothly up to this one.
    nearby = [(ladder.claimed(slope), slope.value) for ladder, slope in sides]
    if all(abs(c.value - value) + c.error <= 1e-3 * abs(value) for c, value in nearby) and all(
        not abs(c.value - claim) <= 10 * (abs(c.value - value) + c.error) for c, value in nearby
    ):
        return "kink"  # right on both sides: kinks that cancel, as in relu(x) − relu(−x) at 0
    if not math.isfinite(claim):
        return "wrong" if len(sides) == 2 else "unresolved"
    steady = all(abs(c.value - claim) + c.error < abs(value - claim) / 4 for c, value in nearby)
    return "wrong" if steady else "unresolved"


class _Ladder:
    """Slopes on one side, at steps from the smallest up to the edge of the domain."""

    def __init__(self, f: Callable[[], Value], p: Value, here: Survey, sign: int) -> None:
        steps, rises, noises = [], [], []
        self._claims: dict[float, float] = {}
        step = max(8 * math.ulp(p.data), 1e-300) if p.data else 1e-20
        while step < max(abs(p.data), 1):
            exact = (p.data + sign * step) - p.data
            root = evaluate(f, p, exact)
            if root is None:
                break
            with _moved(p, exact):  # a hand-written _backward reads .data late
                there = survey(root)
            steps.append(exact)
            rises.append(there.value - here.value)
            noises.append(max(there.noise, here.noise))
            self._claims[exact] = there.gradients.get(p, 0.0)
            step *= _RATIO
        self._steps, self._rises, self._noises, self._here = steps, rises, noises, here
        self.measure(extra_noise=0.0)

    def measure(self, extra_noise: float) -> None:
        steps, rises = self._steps, self._rises
        self.slopes = [
            _slope(steps[k : k + 3], rises[k : k + 3], noise + extra_noise)
            for k, noise in enumerate(self._noises[:-2])
        ]
        quotients = [abs(rise / step) for rise, step in zip(rises[:3], steps)]
        self._runaway = (  # a jump, or a vertical tangent
            len(quotients) == 3
            and abs(rises[0]) > 1e3 * (self._noises[0] + extra_noise)
            and quotients[0] > 1.5 * quotients[1] > 2.25 * quotients[2]
        )

    def is_rough(self) -> bool:
        """Whether to allow for hidden rounding: if that costs little, or there are stairs."""
        hidden = self._here.hidden_noise
        return (
            hidden < 1e4 * self._here.noise
            or any(
                rise == 0 and abs(self._claims[step] * step) > 100 * noise
                for step, rise, noise in zip(self._steps, self._rises, self._noises)
            )
            or any(
                300 * a.error < b.error and b.error * abs(b.step) < 1e3 * hidden
                for a, b in zip(self.slopes, self.slopes[1:])
                if a.error < 1e-3 * abs(a.value) or a.value == 0
            )
        )

    def best(self) -> Slope | None:
        if not self.slopes:
            return None
        best = self.slopes[0]
        if self._runaway:
            return Slope(math.copysign(math.inf, best.value), 0.0, best.step)
        for slope in self.slopes[1:]:
            if not best.allows(slope.value, slope.error):
                break
            if slope.error < best.error:
                best = slope
        return best

    def bears_out(self, claim: float, against: Slope) -> bool:
        return any(
            s.error < 0.1 * abs(claim) and s.allows(claim) and s.refutes(against.value)
            for s in self.slopes
        )

    def claimed(self, slope: Slope) -> Slope:
        """Where backpropagation's claims at this slope's three steps lead as the step shrinks."""
        steps = [step for step in self._claims if abs(step) >= abs(slope.step)][:3]
        return _limit(steps, [self._claims[step] for step in steps])


def _quick_slope(f: Callable[[], Value], p: Value, here: Survey, largest: float) -> Slope | None:
    steps, rises = [(p.data + largest / _RATIO**k) - p.data for k in (2, 1, 0)], []
    for step in steps:
        root = evaluate(f, p, step) if abs(step) > 1e-300 else None
        if root is None:
            return None
        rises.append(root.data - here.value)
    return _slope(steps, rises, here.noise)


def _slope(steps: Sequence[float], rises: Sequence[float], noise: float) -> Slope:
    """The slope from three growing steps and the function's rise over each."""
    value, error, step = _limit(steps, [rise / step for rise, step in zip(rises, steps)])
    error += 3 * (noise + _EPS * abs(rises[0])) / abs(step)
    return Slope(value, error if math.isfinite(error) else math.inf, step)


def _limit(steps: Sequence[float], values: Sequence[float]) -> Slope:
    """Extend the lines through the first and the last two values to step 0, and compare them.

    On a smooth function the fine line's error is a nineteenth of their gap. We allow a third.
    """
    fine, coarse = (
        values[k] - (values[k + 1] - values[k]) * (steps[k] / (steps[k + 1] - steps[k]))
        for k in (0, 1)
    )
    return Slope(fine, abs(fine - coarse) / 3 + 1e-6 * abs(values[0] - fine), steps[0])
