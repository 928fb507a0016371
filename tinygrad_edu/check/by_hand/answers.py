"""A student's gradients as they come: arrays, lists or dicts, with gaps, in either layout."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...autodiff.gradients import value_array
from ...engine import Value
from ...nn.matrices import LayerBase
from ...nn.weights import matrix_name
from ...support.arrays import Array
from ...support.symbols import shown, symbol
from ...support.text import listing, printable

LAYOUTS = {"Wx": "rows are units and columns are their inputs", "xW": "columns are units"}
_KEY = re.compile(r"(d|grad_?)?([Wwb]|(?<=d)[AZahz])_?(\d+)")


class Question(NamedTuple):
    """One matrix or vector of gradients, with the answer that was given for it."""

    name: str
    place: str  # where it is, as in "layer 2"
    owners: NDArray[np.intp]  # which parameter each entry belongs to
    answer: Any


class Reading(NamedTuple):
    given: Array  # shaped like the question unless there is a complaint, with NaN for gaps
    nans: int = 0  # how many of the gaps were given as NaN, and not as None
    complaint: str = ""


def questions_for(
    layers: Sequence[tuple[str, LayerBase]], numbers: Mapping[Value, int], mine: Any, layout: str
) -> list[Question]:
    """Each layer's b and W beside the answers for them, last layer first."""
    pairs, n = _pairs(mine, [path for path, _ in layers]), len(layers)
    questions = []
    for k, ((path, layer), pair) in enumerate(zip(layers, pairs + [None] * n), 1):
        if not (isinstance(pair, list | tuple) and len(pair) == 2):
            pair = pair, None
        W, b = (
            np.vectorize(lambda p: numbers[p], otypes=[np.intp])(value_array(values))
            for values in ([u.w for u in layer.neurons], [u.b for u in layer.neurons if u.b])
        )
        names = shown(matrix_name(k, n, len(W))), shown(symbol("b", k))
        if path != f"layer {k}":
            names = f"{path}.W", f"{path}.b"
        questions.append(Question(f"∂L/∂{names[0]}", path, W if layout == "Wx" else W.T, pair[0]))
        questions.append(Question(f"∂L/∂{names[1]}", path, b, pair[1]))
    questions = [q for W, b in zip(questions[-2::-2], questions[::-2]) for q in (W, b)]
    nothing = np.zeros(0, np.intp)
    return questions + [Question(f"pair {k}", "", nothing, 1) for k in range(n + 1, len(pairs) + 1)]


def read(question: Question) -> Reading:
    shape, answer = question.owners.shape, question.answer
    gaps = np.full(shape, np.nan)
    try:
        if isinstance(answer, list | tuple) and any(np.ndim(row) for row in answer):
            answer = [np.full(shape[1:], None) if row is None else row for row in answer]
        given = np.array(answer, dtype=float)  # None becomes NaN
    except (TypeError, ValueError):
        return Reading(gaps, 0, f"is not an array of numbers of the shape {shape}")
    nans = sum(x is not None for x in np.array(answer, dtype=object)[np.isnan(given)])
    if np.isnan(given).all():
        return Reading(gaps, nans)
    if question.owners.size == 0:
        return Reading(gaps, 0, "has no parameters to belong to" if given.any() else "")
    if given.squeeze().shape != question.owners.squeeze().shape:
        return Reading(given, nans, f"has the shape {given.shape} but should have {shape}")
    return Reading(given.reshape(shape), nans)


def _pairs(mine: Any, paths: list[str]) -> list[Any]:
    if isinstance(mine, list | tuple):
        flat = len(mine) == 2 * len(paths) and all(isinstance(a, np.ndarray) for a in mine)
        return list(zip(mine[::2], mine[1::2]) if flat else mine)
    if not isinstance(mine, Mapping):
        raise TypeError(
            "mine is a list with one (dW, db) pair per layer, first layer first, "
            "or a dict with the keys dW1, db1, dW2, …"
        )
    return _pairs_by_key(mine, paths)


def _pairs_by_key(mine: Mapping[Any, Any], paths: list[str]) -> list[Any]:
    matches = {key: _KEY.fullmatch(str(key)) for key in mine}
    first = min((int(m[3]) for m in matches.values() if m and m[2] in "Wwb"), default=1)
    pairs: list[list[Any]] = [[None, None] for _ in paths]
    unknown = []
    for key, m in sorted(matches.items(), key=lambda item: bool(item[1] and item[1][1])):
        path, _, part = str(key).rpartition(".")
        if path in paths and part in ("weight", "bias"):
            pairs[paths.index(path)][part == "bias"] = mine[key]
        elif m and m[2] in "Wwb" and (k := int(m[3]) - min(first, 1)) < len(paths):
            pairs[k][m[2] == "b"] = mine[key]  # dW1 comes after W1, and so is preferred
        elif not m or m[2] in "Wwb":  # dZ1 and dA1 are steps on the way
            unknown.append(printable(key))
    if unknown:
        raise ValueError(
            f"mine has keys that belong to no layer: {listing(unknown)}. "
            f"This model has dW1 and db1 to dW{len(paths)} and db{len(paths)}"
        )
    return pairs
