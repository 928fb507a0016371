"""Name what is wrong with a gradient by the pattern of its slopes. No layer is known by name.

A dout that is 1 at one output and 0 elsewhere makes a backward pass give that output's slopes. All
of them together are its Jacobian, which is held beside the true one.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from ...foreign.errors import TheirError, their_code
from ...support.arrays import Array
from ...support.progress import counted
from .slopes import Function, Mover, Slopes, one_hot

_MOST_ENTRIES = 1500  # of an input and of the output, for a Jacobian
_MOST_IN_ALL = 100_000  # entries of all inputs, which each call copies
DIRECTIONS = 6  # that are tried above that size
_DOUTS = (2.0, 5.0, -1.0), (-2.0, -5.0, 1.0)


class Shares(NamedTuple):
    """A small case: one entry of the input, and a dout that is 0 at all but a few outputs."""

    entry: int
    moves: int  # how many outputs that entry moves
    outputs: list[int]
    dout: Array
    true: Array  # the slope of each of those outputs
    mine: Array | None = None  # the same as the backward pass has them
    got: float | None = None  # the gradient that it gives for this dout


class Finding(NamedTuple):
    kind: str  # of a slip; or "ok", or "unchecked" if differences show no slope at all
    shares: Shares | None = None
    factor: float = 1.0  # of the gradient over the true one, where one number says it
    shape: tuple[int, ...] = ()  # of the gradient, if that is wrong
    error: TheirError | None = None
    kinks: int = 0  # entries that were passed over
    sampled: bool = False


def judge(f: Function, name: str) -> Finding:
    return _Judge(f, name).finding()


def fits(shape: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    """It may lack leading axes of length 1, which NumPy adds. One number fits any other."""
    return (1,) * (len(wanted) - len(shape)) + shape == wanted or {*shape, *wanted} <= {1}


class _Judge:
    def __init__(self, f: Function, name: str) -> None:
        self.f, self.name, self.mover = f, name, Mover(f, name)
        self.out_shape, self.rng = np.shape(f.forward(f.inputs)), np.random.default_rng(0)
        self.is_small = max(self.mover.x.size, self.mover.out.size) <= _MOST_ENTRIES
        self.is_small &= sum(x.size for x in f.inputs.values()) <= _MOST_IN_ALL

    def gradient(self, dout: Array) -> Array:
        with their_code():
            return np.asarray(self.f.backward(self.f.inputs, dout)[self.name], float)

    def finding(self) -> Finding:
        slopes = self.mover.jacobian() if self.is_small else None
        try:
            shape = self.gradient(self._any_dout()).shape
            if not fits(shape, self.mover.x.shape):
                return Finding("shape", slopes and self._plain_case(slopes), shape=shape)
            return self._by_entries(slopes) if slopes else self._by_directions()
        except TheirError as error:
            return Finding("raises", slopes and self._plain_case(slopes), error=error)

    def _any_dout(self) -> Array:
        return np.asarray(self.rng.normal(size=self.out_shape))

    def _is_linear(self) -> bool:
        u = self._any_dout()
        v = -abs(self._any_dout()) * np.sign(u)
        a, b, both = (self.gradient(np.asarray(dout)) for dout in (u, v, 2 * u + 3 * v))
        return not (abs(2 * a + 3 * b - both) > 1e-4 * (abs(a) + abs(b)).max() + 1e-6).any()

    def _by_directions(self) -> Finding:
        clear = False
        for _ in range(DIRECTIONS):
            true, slack = self.mover.along(d := self.rng.normal(size=self.mover.x.shape))
            dout = self._any_dout().ravel() * (smooth := np.isfinite(slack))
            allowed = 4 * np.linalg.norm(dout[smooth] * slack[smooth])
            mine = self.gradient(dout.reshape(self.out_shape)).ravel() @ d.ravel()
            if not abs(mine - dout @ true) <= allowed + 1e-9:
                return Finding("derivative" if self._is_linear() else "upstream", sampled=True)
            clear |= bool(abs(dout @ true) > 4 * allowed)
        return Finding("ok" if clear else "unchecked", sampled=True)

    def _by_entries(self, slopes: Slopes) -> Finding:
        true, slack = slopes
        douts = (one_hot(self.out_shape, i) for i in counted(range(len(true)), "output"))
        mine = np.array([self.gradient(dout).ravel() for dout in douts])
        mine = np.where(np.isfinite(slack), mine, true)
        wrong, real = ~(abs(mine - true) <= slack), abs(true) > slack
        kinks = int(np.isinf(slack).any(axis=0).sum())
        if not self._is_linear():
            return Finding("upstream", self._failing_case(slopes, None, wrong | real), kinks=kinks)
        if not wrong.any():
            return Finding("ok" if (abs(true) > 4 * slack).any() else "unchecked", kinks=kinks)
        kind, factor = _pattern(true, mine, slack)
        wrong = wrong & (mine == 0) if kind == "lost_paths" else wrong
        return Finding(kind, self._failing_case(slopes, mine, wrong), factor, kinks=kinks)

    def _cases(self, slopes: Slopes, shown: np.ndarray) -> Iterator[Shares]:
        """Entries that move few outputs come first, and of their outputs those to be `shown`."""
        real = abs(slopes.true) > slopes.slack
        moves, entries = real.sum(axis=0), np.flatnonzero(shown.any(axis=0))
        simplest = sorted(entries, key=lambda j: (not moves[j], moves[j]))[:20]
        for j, values in product(simplest, _DOUTS):
            ranked = [*np.flatnonzero(shown[:, j])[:2], *np.flatnonzero(real[:, j])[:3]]
            rows = sorted([*dict.fromkeys(map(int, ranked))][:3])
            dout = one_hot(self.out_shape, rows, values[: len(rows)])
            yield Shares(int(j), int(moves[j]), rows, dout, (slopes.true * real)[rows, j])

    def _plain_case(self, slopes: Slopes) -> Shares | None:
        return next(self._cases(slopes, abs(slopes.true) > slopes.slack), None)

    def _failing_case(self, slopes: Slopes, mine: Array | None, wrong: np.ndarray) -> Shares | None:
        for case in self._cases(slopes, wrong):
            at, dout = (case.outputs, case.entry), case.dout.flat[case.outputs]
            got = float(self.gradient(case.dout).flat[case.entry])
            if not abs(got - dout @ case.true) <= abs(dout) @ slopes.slack[at]:
                return case._replace(mine=None if mine is None else mine[at], got=got)
        return None


def _pattern(true: Array, mine: Array, slack: Array) -> tuple[str, float]:
    smooth = np.isfinite(slack)
    true, mine, slack = true[smooth], mine[smooth], slack[smooth]
    real = abs(true) > slack
    if real.sum() > 1 and mine[real].any():  # one number is a multiple of any other
        factor = float(mine @ true / (true @ true))
        if (abs(mine - factor * true) <= abs(factor) * slack).all():
            return "factor", factor
        if (abs(np.sort(mine) - np.sort(true)) <= slack.max()).all():
            return "misplaced", 1.0
    if (real & (mine == 0)).any() and (real | (abs(mine) <= slack)).all():
        return "lost_paths", float(mine.any())
    return "derivative", 1.0
