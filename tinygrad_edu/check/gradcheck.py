"""Backpropagation against finite differences, for any function of Values."""

import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from ..autodiff.gradients import as_root, fresh_gradients, stale_node, value_array
from ..engine import Value
from ..support.text import distinct, number, printable
from .blame import blame
from .differences import Survey, Verdict, judge, survey
from .marking import Question, mark
from .report import Report, Row
from .slips import activation_slips


def gradcheck(
    f: Callable[[], Value], wrt: Any, *, expected: Any = None, digits: int = 3, tolerance: float = 0
) -> Report:
    """Check the gradient of `f()` for each Value in `wrt`. No `.data` or `.grad` is changed.

    `f` takes no arguments and builds its graph anew on each call. `expected` holds gradients
    worked out by hand, shaped like `wrt` or as a dict by name or Value; `report.mine` marks them.
    """
    if not callable(f):
        raise TypeError("f must be a function that builds the graph, as in lambda: (w * x).tanh()")
    wrt = wrt if isinstance(wrt, Mapping) else value_array(wrt)
    params = value_array(wrt)
    if params.size == 0:
        raise ValueError("wrt is empty, so there is nothing to check")
    labels = list(wrt) if isinstance(wrt, Mapping) else [p.label for p in params.flat]
    places = [f"wrt[{', '.join(map(str, index))}]" for index in np.ndindex(params.shape or (1,))]
    unique = dict(zip(params.flat, (printable(a or b) for a, b in zip(labels, places))))
    names = dict(zip(unique, distinct(unique.values())))

    with fresh_gradients(names):
        root, rows = differences(f, names, sample=names)
        if expected is None:
            return Report(list(rows.values()))
        question = Question("answer", "", params, _in_order(expected, params, names))
        marks = mark(
            [question], names, accepted(rows), lambda: activation_slips(root), digits, tolerance
        )
        return Report(list(rows.values()), marks)


def differences(
    f: Callable[[], Value], names: Mapping[Value, str], sample: Collection[Value]
) -> tuple[Value, dict[Value, Row]]:
    """The graph of f, and a row for each parameter. Only those in `sample` are moved."""
    for p, name in names.items():
        if p.parents:
            raise ValueError(f"{name} is computed by '{p._op}'; only leaves can be moved to check")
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
                if p in sample:
                    rows[p] = _row(name, f, p, here, judge(f, p, here))
                else:
                    rows[p] = Row(name, "unresolved", here.gradients.get(p, 0.0), note="skipped")
    return root, rows


def accepted(rows: Mapping[Value, Row]) -> dict[Value, list[float]]:
    """The right answers for each parameter, the best first."""
    figures = {
        p: {
            "kink": [row.backprop, row.left, row.right],
            "wrong": [row.numeric if row.closed_form is None else row.closed_form],
        }.get(row.status, [row.backprop])
        for p, row in rows.items()
    }
    return {p: [x for x in slopes if x is not None] for p, slopes in figures.items()}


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


def _in_order(expected: Any, params: np.ndarray[Any, Any], names: Mapping[Value, str]) -> Any:
    if not isinstance(expected, Mapping):
        return expected
    unknown = set(expected) - {*names, *names.values()}
    if unknown:
        raise ValueError(f"expected has keys that are not in wrt: {sorted(map(str, unknown))}")
    answers = [expected.get(p, expected.get(names[p])) for p in params.flat]
    return np.array(answers, dtype=object).reshape(params.shape)
