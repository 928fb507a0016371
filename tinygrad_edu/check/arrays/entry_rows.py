"""`gradcheck` with a row for each entry of an array: of NumPy's, or in a node of any engine."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...foreign.nodes import dialect_of
from ...foreign.roles import Roles
from ...support.arrays import Array
from ...support.errors import REAL
from ...support.progress import counted
from ...support.text import distinct, listing, printable
from ..by_hand.answers import Question
from ..by_hand.marking import Key, Marks, mark
from ..by_hand.mistakes import Reference, Variant, scalings
from ..gradient_report import GradientReport, Row
from .patterns import fits
from .slopes import Arrays, Function, Mover, one_hot

_MOST_ENTRIES = 2000  # each costs two calls of f, or four


def holds_arrays(wrt: Any) -> bool:
    items = wrt.values() if isinstance(wrt, Mapping) else wrt if isinstance(wrt, list) else [wrt]
    return any(isinstance(item, np.ndarray) and item.dtype != object for item in items)


def check_entries(
    f: Callable[[], Any], wrt: Any, roles: Roles, expected: Any, digits: int | None, gap: float
) -> GradientReport:
    things = _named(wrt)
    source = _Plain(f, things) if holds_arrays(wrt) else _Nodes(f, things, roles)
    claims = _claims(wrt, things, expected, needed=isinstance(source, _Plain))
    if (first := source.at(source.home)) != (again := source.at(source.home)):
        raise ValueError(f"f gave {first} and then {again}: it must not be random or take a step")
    function = Function(source.home, source.beside, lambda *_: {})
    chosen = _sample(source.home)
    rows = {name: _rows(Mover(function, name), chosen[name]) for name in things}
    marks = claims and _marked(rows, chosen, source.home, claims, digits, gap)
    judged, remarks = source.judged(rows, chosen, marks)
    taken, total = sum(map(len, chosen.values())), sum(x.size for x in source.home.values())
    if taken < total:
        remarks.insert(0, f"Differences were taken for {taken:,} of the {total:,} entries.")
    return GradientReport(judged, marks, tuple(remarks), has_engine=isinstance(source, _Nodes))


class _Source:
    """What f reads, by name. `home` has their numbers as they were given."""

    home: dict[str, Array]

    def at(self, inputs: Arrays) -> Any:
        raise NotImplementedError

    def beside(self, inputs: Arrays) -> Any:
        try:
            with np.errstate(all="ignore"):
                return self.at(inputs)
        except (ArithmeticError, ValueError):  # it is not defined there
            return math.nan


class _Plain(_Source):
    """A NumPy function has no graph, and so no gradients but the user's."""

    def __init__(self, f: Callable[[], Any], arrays: dict[str, Any]) -> None:
        for name, array in arrays.items():
            if not isinstance(array, np.ndarray) or array.dtype != np.float64:
                kind = f"an array of {array.dtype}" if isinstance(array, np.ndarray) else "no array"
                raise TypeError(
                    f"{name} is {kind}, so it cannot be moved in place by a tiny step. Make it "
                    "with np.array(..., dtype=float), which is float64, and let f read that array"
                )
            if not array.flags.writeable:
                raise ValueError(f"{name} is read-only, so it cannot be moved. Let f read a copy")
        self.f, self.arrays, self.home = f, arrays, {k: x.copy() for k, x in arrays.items()}

    def at(self, inputs: Arrays) -> float:
        moved = [name for name in inputs if inputs[name] is not self.home[name]]
        try:
            for name in moved:
                self.arrays[name][...] = inputs[name]
            result = self.f()
        finally:
            for name in moved:
                self.arrays[name][...] = self.home[name]
        number = result.item() if isinstance(result, np.ndarray) and result.size == 1 else result
        if isinstance(number, np.float32) or not isinstance(number, REAL):
            shape = f" of the shape {result.shape}" if isinstance(result, np.ndarray) else ""
            raise TypeError(
                f"f must return one float64 number, the loss, not a {type(result).__name__}{shape}"
            )
        return float(number)

    def judged(
        self, rows: dict[str, list[Row]], chosen: Any, marks: Any
    ) -> tuple[list[Row], list[str]]:
        judged = []
        for row in (row for of_one in rows.values() for row in of_one):
            claimed, right = marks.answers.get(row.name, (math.nan, False))
            judged.append(replace(row, backprop=claimed, status=row.status if right else "wrong"))
        if not any(row.left or row.right for row in judged):
            raise ValueError(
                "f does not change when these arrays do, so nothing can be checked. It must read "
                "these very arrays on each call, not copies or a result that was computed before"
            )
        return judged, []


class _Nodes(_Source):
    def __init__(self, f: Callable[[], Any], nodes: dict[str, Any], roles: Roles) -> None:
        self.f, self.nodes, self.dialect = f, nodes, dialect_of([*nodes.values()][0], roles)
        self.home = {k: self.dialect.array(node, "data").astype(float) for k, node in nodes.items()}

    def at(self, inputs: Arrays) -> Any:
        with self.dialect.restoring(self.nodes.values(), "data", "grad"):
            for name, node in self.nodes.items():
                self.dialect.write(node, "data", inputs[name])
            loss = self.dialect.array(self.f(), "data")
        if loss.size != 1:
            raise TypeError(f"f must return one number, but its result has the shape {loss.shape}")
        return loss.ravel()[0]

    def judged(
        self, rows: dict[str, list[Row]], chosen: Any, marks: Any
    ) -> tuple[list[Row], list[str]]:
        judged: list[Row] = []
        for name, gradient in self._gradients().items():
            if fits(gradient.shape, shape := self.home[name].shape):
                judged += map(_with_claim, rows[name], gradient.flat[chosen[name]].tolist())
            else:
                note = f"it has the shape {shape}, but its gradient has {gradient.shape}"
                judged.append(Row(name, "wrong", math.nan, note=note))
        advice = "To find the op that is at fault, give your class to check_engine."
        return judged, [advice] * any(row.status == "wrong" for row in judged)

    def _gradients(self) -> Arrays:
        dialect = self.dialect
        with dialect.restoring(self.nodes.values(), "grad"):
            for node in self.nodes.values():
                dialect.write(node, "grad", 0.0)
            dialect.backward(self.f())
            return {name: dialect.array(node, "grad") for name, node in self.nodes.items()}


def _with_claim(row: Row, claim: float) -> Row:
    is_off = row.numeric is not None and not abs(claim - row.numeric) <= row.allowed
    return replace(row, backprop=claim, status="wrong" if is_off else row.status)


def _named(wrt: Any) -> dict[str, Any]:
    if isinstance(wrt, Mapping):
        return dict(zip(distinct(map(printable, wrt)), wrt.values()))
    places = {f"wrt[{k}]": x for k, x in enumerate(wrt)} if isinstance(wrt, list) else {"wrt": wrt}
    names = (printable(getattr(thing, "label", "") or place) for place, thing in places.items())
    return dict(zip(distinct(names), places.values()))


def _claims(wrt: Any, things: dict[str, Any], expected: Any, needed: bool) -> Any:
    """The gradient that the user gives for each, if they give any."""
    if expected is None and needed:
        raise ValueError(
            "a NumPy function has no backward pass of its own: pass your gradients as expected="
        )
    if expected is None:
        return None
    if isinstance(expected, Mapping):
        keys = list(wrt if isinstance(wrt, Mapping) else things)
        if lacking := [key for key in keys if key not in expected and f"d{key}" not in expected]:
            raise ValueError(f"expected has no gradient for {listing(map(printable, lacking))}")
        expected = [expected[f"d{key}" if f"d{key}" in expected else key] for key in keys]
    elif not isinstance(wrt, Mapping | list):
        expected = [expected]
    if not isinstance(expected, list | tuple) or len(expected) != len(things):
        raise ValueError(f"expected must hold one gradient for each of the {len(things)} arrays")
    return dict(zip(things, expected))


def _sample(arrays: Arrays) -> dict[str, Any]:
    total = sum(array.size for array in arrays.values())
    most = total if total <= _MOST_ENTRIES else max(_MOST_ENTRIES // len(arrays), 1)
    rng = np.random.default_rng(0)
    return {name: np.sort(rng.permutation(x.size)[:most]) for name, x in arrays.items()}


def _rows(mover: Mover, entries: Any) -> list[Row]:
    """Their status is that of the differences alone."""
    x = mover.x
    measured = [mover.sides(one_hot(x.shape, j)) for j in counted(entries, "entry")]
    largest = max((abs(sides.mean.item()) for sides in measured), default=0)
    rows = []
    for j, sides in zip(entries, measured):
        name = mover.name + f"[{', '.join(map(str, np.unravel_index(j, x.shape)))}]" * bool(x.ndim)
        left, right, allowed = sides.left.item(), sides.right.item(), mover.slack(sides).item()
        if not math.isfinite(left + right):
            rows.append(
                Row(name, "unresolved", math.nan, note="f is not defined beside this point")
            )
            continue
        status = "ok" if allowed <= 0.05 * largest + 1e-6 else "unresolved"
        status = "kink" if allowed == math.inf else status
        error = sides.noise if status == "kink" else sides.doubt.item()
        error = allowed / 2 if mover.is_coarse and status != "kink" else error
        numeric = sides.mean.item()
        rows.append(Row(name, status, math.nan, None, numeric, error, left, right, "", allowed))
    return rows


def _marked(
    rows: dict[str, list[Row]], chosen: Any, home: Arrays, claims: Any, digits: Any, gap: float
) -> Marks:
    questions, flat = [], list[Row]()
    for name, claim in claims.items():
        index, shape = len(flat) + np.arange(len(chosen[name])), home[name].shape
        flat += rows[name]
        if len(index) == home[name].size or np.shape(claim) != shape:
            index = np.resize(index, shape)
        else:
            claim = np.ravel(claim)[chosen[name]]
        questions.append(Question(f"∂f/∂{name}", name * (len(claims) > 1), index, claim))
    slopes = np.array([[row.numeric, row.left, row.right] for row in flat], float).T
    key = Key([row.name for row in flat], slopes, np.array([2 * (row.error or 0) for row in flat]))
    reference = Reference(lambda answers: _scalings(answers, slopes[0]), np.zeros)
    return mark(questions, key, reference, digits, gap, from_code=True)


def _scalings(answers: Array, slopes: Array) -> Iterable[Variant]:
    """The number of rows is not known here, so any whole factor may be that."""
    ratio = abs(np.nansum(answers * slopes) / np.nansum((slopes + 0 * answers) ** 2))
    if not 0 < ratio < math.inf:
        return scalings()
    if ratio > 1:
        return scalings([(round(ratio), "a sum for a mean")])
    return scalings([(1 / round(1 / ratio), "a mean for a sum")])
