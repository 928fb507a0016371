"""`gradcheck` for a NumPy function, which has no graph, and so no gradients but the user's."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...engine import Value, apply
from ...support.arrays import Array
from ...support.errors import REAL
from ...support.text import listing, printable
from ..by_hand.answers import Question
from ..by_hand.marking import Key, mark
from ..by_hand.mistakes import Reference, Variant, scalings
from ..finite_differences import judge, survey
from ..gradient_report import Report, Row

_MOST_ENTRIES = 2000  # each costs eight calls of f


def holds_arrays(wrt: Any) -> bool:
    items = wrt.values() if isinstance(wrt, Mapping) else wrt if isinstance(wrt, list) else [wrt]
    return any(isinstance(item, np.ndarray) and item.dtype != object for item in items)


def check_arrays(
    f: Callable[[], Any], wrt: Any, expected: Any, digits: int | None, tolerance: float
) -> Report:
    arrays, claims = _paired(wrt, expected)
    if (first := _number(f())) != (again := _number(f())):
        raise ValueError(f"f gave {first} and then {again}: it must not be random or take a step")
    total = sum(array.size for array in arrays.values())
    rows: list[Row] = []
    questions = []
    for (name, array), claim in zip(arrays.items(), claims):
        most = array.size if total <= _MOST_ENTRIES else max(_MOST_ENTRIES // len(arrays), 1)
        chosen = np.sort(np.random.default_rng(0).permutation(array.size)[:most])
        index = len(rows) + np.arange(len(chosen))
        rows += (_slope(f, name, array, np.unravel_index(k, array.shape)) for k in chosen)
        if len(chosen) == array.size or np.shape(claim) != array.shape:
            index = np.resize(index, array.shape)
        else:
            claim = np.ravel(claim)[chosen]
        questions.append(Question(f"∂f/∂{name}", "" if len(arrays) == 1 else name, index, claim))
    if not any(row.left or row.right for row in rows):
        raise ValueError(
            "f does not change when these arrays do, so nothing can be checked. It must read "
            "these very arrays on each call, not copies or a result that was computed before"
        )

    slopes = np.array([[row.numeric, row.left, row.right] for row in rows], float).T
    slack = np.array([8 * (row.error or 0) for row in rows])
    reference = Reference(lambda answers: _slips(answers, slopes[0]), np.zeros)
    key = Key([row.name for row in rows], slopes, slack)
    marks = mark(questions, key, reference, digits, tolerance, from_code=True)
    for k, row in enumerate(rows):
        claimed, right = marks._answers.get(row.name, (math.nan, False))
        rows[k] = replace(row, backprop=claimed, status=row.status if right else "wrong")
    sampled = [f"Differences were taken for {len(rows):,} of the {total:,} entries."]
    return Report(rows, marks, tuple(sampled * (len(rows) < total)), _has_engine=False)


def _paired(wrt: Any, expected: Any) -> tuple[dict[str, Array], list[Any]]:
    """The arrays by name, and the gradient that is claimed for each."""
    if expected is None:
        raise ValueError(
            "a NumPy function has no backward pass of its own: pass your gradients as expected="
        )
    if isinstance(wrt, np.ndarray):
        wrt, expected = {"wrt": wrt}, [expected]
    elif not isinstance(wrt, Mapping):
        wrt = {f"wrt[{k}]": array for k, array in enumerate(wrt)}
    if isinstance(expected, Mapping):
        if lacking := [key for key in wrt if key not in expected and f"d{key}" not in expected]:
            raise ValueError(f"expected has no gradient for {listing(map(printable, lacking))}")
        expected = [expected[f"d{key}" if f"d{key}" in expected else key] for key in wrt]
    if not isinstance(expected, list | tuple) or len(expected) != len(wrt):
        raise ValueError(f"expected must hold one gradient for each of the {len(wrt)} arrays")
    for name, array in wrt.items():
        if not isinstance(array, np.ndarray) or array.dtype != np.float64:
            kind = f"an array of {array.dtype}" if isinstance(array, np.ndarray) else "no array"
            raise TypeError(
                f"{name} is {kind}, so it cannot be moved in place by a tiny step. Make it with "
                "np.array(..., dtype=float), which is float64, and let f read that array"
            )
        if not array.flags.writeable:
            raise ValueError(f"{name} is read-only, so it cannot be moved. Let f read a copy of it")
    return {printable(name): array for name, array in wrt.items()}, list(expected)


def _slope(f: Callable[[], Any], name: str, array: Array, index: Any) -> Row:
    """f's slope along one entry: a rough guess, for the ladder of steps to confirm or improve."""
    home = float(array[index])

    def at(x: float) -> float:
        try:
            array[index] = x
            with np.errstate(all="ignore"):
                return _number(f())
        finally:
            array[index] = home

    step, p = 1e-6 * (abs(home) or 1), Value(home)
    guess = (at(home + step) - at(home - step)) / (2 * step)

    def node() -> Value:
        return apply("f", lambda x: (at(x), guess), p)

    verdict = judge(node, p, survey(node()))
    sides = [side for side in (verdict.left, verdict.right) if side]
    name += f"[{', '.join(map(str, index))}]" if index else ""
    if not sides:
        return Row(name, "unresolved", guess, note="f is not defined beside this point")
    left, right, error = sides[0].value, sides[-1].value, max(side.error for side in sides)
    status = (
        "kink"
        if verdict.status == "kink"
        else "ok"
        if error <= 1e-4 * abs(left) + 1e-6
        else "unresolved"
    )
    return Row(name, status, guess, None, (left + right) / 2, error, left, right)


def _slips(answers: Array, slopes: Array) -> Iterable[Variant]:
    """The number of rows is not known here, so any whole factor may be that."""
    ratio = abs(np.nansum(answers * slopes) / np.nansum((slopes + 0 * answers) ** 2))
    if not 0 < ratio < math.inf:
        return scalings()
    if ratio > 1:
        return scalings([(round(ratio), "a sum for a mean")])
    return scalings([(1 / round(1 / ratio), "a mean for a sum")])


def _number(result: Any) -> float:
    number = result.item() if isinstance(result, np.ndarray) and result.size == 1 else result
    if isinstance(number, np.float32) or not isinstance(number, REAL):
        shape = f" of the shape {result.shape}" if isinstance(result, np.ndarray) else ""
        raise TypeError(
            f"f must return one float64 number, the loss, not a {type(result).__name__}{shape}"
        )
    return float(number)
