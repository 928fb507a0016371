"""Backpropagation against finite differences, for any function of Values."""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..autodiff.gradients import as_root, fresh_gradients, stale_node, value_array
from ..engine import Value, topological_order
from ..foreign.errors import ReadError, TheirError
from ..foreign.mirror import Mirror
from ..support import progress
from ..support.symbols import around
from ..support.text import distinct, number, printable
from .arrays.entry_rows import check_entries, holds_arrays
from .blame import blame
from .by_hand.answers import Question
from .by_hand.marking import Key, mark
from .by_hand.mistakes import graph_reference
from .finite_differences import Survey, Verdict, judge, survey
from .gradient_report import GradientReport, Row

_DIFFERENCE_BUDGET = 2_000_000  # parameters × edges of the graph


@progress.waiting()
def gradcheck(
    f: Callable[[], Any],
    wrt: Any,
    *,
    expected: Any = None,
    digits: int | None = None,
    tolerance: float = 0,
    **names: str,
) -> GradientReport:
    """Check the gradient of `f()` for each Value in `wrt`. No `.data` or `.grad` is changed.

    `f` takes no arguments and builds its graph anew on each call. `expected` holds gradients
    worked out by hand, shaped like `wrt` or as a dict by name or Value; `report.mine` marks them.
    `wrt` may also hold your own engine's nodes, or the float arrays that a NumPy `f` reads.
    Of over about 1,400 Values or 2,000 entries, a sample is checked, and the report says so.

    For single numbers, slopes are measured on each side from three steps, and extrapolated to step
    0. A row is "ok" if the slope is known to 5 parts in a million and matches to 20; a gradient of
    0 needs a slope within 1e-6. At a "kink", `row.left` and `row.right` are the two slopes. Plain
    arrays must be float64: each entry is moved in place, and is always put back.
    """
    if not callable(f):
        raise TypeError("f must be a function that builds the graph, as in lambda: (w * x).tanh()")
    mirror = Mirror(**names)
    is_many = isinstance(wrt, Iterable) and not mirror.roles.is_node(wrt)
    wrt = list(wrt) if is_many and not isinstance(wrt, Mapping | np.ndarray) else wrt
    try:
        with suppress(ReadError):  # their nodes hold arrays, or their graph cannot be read
            if not holds_arrays(wrt):
                return _check_scalars(f, wrt, mirror, expected, digits, tolerance)
        return check_entries(f, wrt, mirror.roles, expected, digits, tolerance)
    except TheirError as crash:
        raise crash.error from None


def _check_scalars(
    f: Callable[[], Any], wrt: Any, mirror: Mirror, expected: Any, digits: int | None, gap: float
) -> GradientReport:
    mirror.as_written = True
    listed = list(wrt.values()) if isinstance(wrt, Mapping) else wrt
    for node in listed if isinstance(listed, list) else [listed]:
        mirror.image(node)  # before NumPy takes a node of arrays for a list
    given = np.array(listed, dtype=object)
    if given.size == 0:
        raise ValueError("wrt is empty, so there is nothing to check")
    with mirror.moving(given.flat) as leaves, fresh_gradients(value_array(leaves).flat):
        params = value_array(leaves).reshape(given.shape)
        titles = _titles(params, list(wrt) if isinstance(wrt, Mapping) else None)
        whole = partial(mirror.call, f)
        work = sum(len(node.parents) for node in topological_order(whole()))
        sample = spread(list(titles), _DIFFERENCE_BUDGET // max(work, 1))
        root, rows = differences(whole, titles, sample, partial(mirror.call, f, whole=False))
        marks = None
        if expected is not None:
            if isinstance(expected, Mapping):
                expected = _in_order(expected, given, [titles[p] for p in params.flat])
            numbers = {p: k for k, p in enumerate(titles)}
            index = np.reshape([numbers[p] for p in params.flat], params.shape)
            question, key = Question("answer", "", index, expected), key_of(rows.values())
            marks = mark([question], key, graph_reference(root, list(titles)), digits, gap)
        return GradientReport(list(rows.values()), marks, tuple(on_sampling(sample, titles)))


def _titles(params: np.ndarray[Any, Any], keys: list[Any] | None) -> dict[Value, str]:
    labels = keys or [p.label for p in params.flat]
    places = (f"wrt[{', '.join(map(str, index))}]" for index in np.ndindex(params.shape or (1,)))
    unique = dict(zip(params.flat, (printable(a or b) for a, b in zip(labels, places))))
    return dict(zip(unique, distinct(unique.values())))


def spread(params: Sequence[Value], most: int, least: int = 20) -> set[Value]:
    """Each difference costs a few forward passes, so checking all P parameters grows as P²."""
    n = min(len(params), max(most, least))
    return {params[i] for i in np.linspace(0, len(params) - 1, n).round().astype(int)}


def on_sampling(sample: Sized, params: Sized) -> list[str]:
    words = f"Differences were taken for {len(sample):,} parameters, evenly spread."
    return [words] if len(sample) < len(params) else []


def differences(
    f: Callable[[], Value],
    names: Mapping[Value, str],
    sample: Collection[Value],
    quick: Callable[[], Value] | None = None,
) -> tuple[Value, dict[Value, Row]]:
    """The graph of f, and a row for each parameter. Only those in `sample` are moved."""
    names = {p: around(p.label, name) for p, name in names.items()}
    for p, name in names.items():
        if p.parents:
            raise ValueError(f"{name} is computed by '{p._op}'; only leaves can be moved to check")
    progress.report(0, len(sample), "weight")
    root, again = as_root(f()), as_root(f())
    if node := stale_node(root, again, names):
        raise ValueError(
            f"f uses the result of a '{node._op}' that was computed before, from a Value that "
            "is to be moved. It must build its graph anew on each call."
        )
    if again.data != root.data:
        raise ValueError(f"f gave {root.data} and then {again.data}: it must not be random")

    rows = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "a gradient is not finite")  # the rows say so
        here = survey(root)
        with fresh_gradients(here.gradients):
            for p, name in names.items():
                rows[p] = Row(name, "unresolved", here.gradients.get(p, 0.0), note="skipped")
            for p in progress.counted([p for p in names if p in sample], "weight"):
                rows[p] = _row(names[p], f, p, here, judge(f, p, here, quick))
    return root, rows


def key_of(rows: Collection[Row]) -> Key:
    def slopes(row: Row) -> list[float | None]:
        if row.status == "kink":
            return [row.backprop if s is None else s for s in (row.backprop, row.left, row.right)]
        best = row.numeric if row.closed_form is None else row.closed_form
        return [best if row.status == "wrong" else row.backprop] * 3

    return Key([row.name for row in rows], np.array([*map(slopes, rows)], float).T)


def _row(name: str, f: Callable[[], Value], p: Value, here: Survey, verdict: Verdict) -> Row:
    claim = here.gradients.get(p, 0.0)
    sides = [side for side in (verdict.left, verdict.right) if side]
    if not sides:
        return Row(name, "unresolved", claim, note="f is not defined beside this point")
    # A slope that cannot be told from 0 is reported as 0.
    left, right = (
        side and (0.0 if abs(side.value) <= side.error else side.value)
        for side in (verdict.left, verdict.right)
    )
    slopes = [slope for slope in (left, right) if slope is not None]
    numeric, error = sum(slopes) / len(slopes), max(side.error for side in sides)
    note = ""
    if verdict.status == "wrong":
        note = blame(f, p, here, verdict)
    elif verdict.status == "kink":
        shown = ["undefined" if slope is None else number(slope) for slope in (left, right)]
        note = f"left slope {shown[0]}, right slope {shown[1]}"
        if not min(slopes) - 8 * error <= claim <= max(slopes) + 8 * error:
            note += "; backprop is not between them"
    elif verdict.status == "unresolved":
        note = f"differences cannot tell (±{number(error, 1)} at best)"
    elif p not in here.gradients:
        note = "f does not use it"
    return Row(name, verdict.status, claim, None, numeric, error, left, right, note)


def _in_order(expected: Mapping[Any, Any], nodes: np.ndarray[Any, Any], titles: list[str]) -> Any:
    answers = {key if isinstance(key, str) else id(key): value for key, value in expected.items()}
    known = {*titles, *map(id, nodes.flat)}
    if unknown := [key for key, own in zip(expected, answers) if own not in known]:
        raise ValueError(f"expected has keys that are not in wrt: {sorted(map(str, unknown))}")
    listed = [answers.get(id(node), answers.get(title)) for node, title in zip(nodes.flat, titles)]
    return np.array(listed, dtype=object).reshape(nodes.shape)
