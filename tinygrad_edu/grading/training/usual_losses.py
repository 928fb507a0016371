"""Recognise a loss by its pulls: they are minus its slope, times one number for each batch."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...support.arrays import Array
from ...support.named_losses import HINGE, LOGISTIC, sigmoid, softmax
from ...support.text import count


class Batch(NamedTuple):
    """The rows in one loss. For classes, a row of targets is one-hot."""

    places: list[int]
    outputs: Array
    targets: Array
    pulls: Array


class Usual(NamedTuple):
    name: str
    slope: Callable[[Array, Array], Array]  # of outputs and targets
    squashes: int = 0  # how often it applies a sigmoid or a softmax itself


def _softmax_twice(F: Array, Y: Array) -> Array:
    slopes = softmax(P := softmax(F)) - Y
    return np.asarray(P * (slopes - (P * slopes).sum(axis=1, keepdims=True)))


def _sigmoid_twice(F: Array, Y: Array) -> Array:
    return np.asarray((sigmoid(sigmoid(F)) - (Y > 0)) * sigmoid(F) * sigmoid(-F))


def are_probabilities(F: Array) -> bool:
    return bool(F.min() >= 0 and np.allclose(F.sum(axis=1), 1, atol=1e-4))


SQUARED = Usual("the squared error", lambda F, Y: 2 * (F - Y))
PICKED = Usual("the cross-entropy of log-probabilities", lambda F, Y: -Y)
ABSOLUTE = Usual("the absolute error", lambda F, Y: np.sign(F - Y))
_FOR_NUMBERS = [SQUARED, ABSOLUTE, Usual("the Huber loss", lambda F, Y: np.clip(F - Y, -1, 1))]
_FOR_TWO_CLASSES = [
    Usual("the logistic loss", lambda F, Y: LOGISTIC.slope(F, 1.0 * (Y > 0)), squashes=1),
    Usual("the binary cross-entropy", lambda F, Y: (F - (Y > 0)) / (F * (1 - F))),
    Usual("the hinge loss", lambda F, Y: HINGE.slope(F, np.where(Y > 0, 1, -1))),
    Usual(
        "the squared error of a sigmoid",
        lambda F, Y: 2 * (sigmoid(F) - Y) * sigmoid(F) * sigmoid(-F),
    ),
    Usual("the logistic loss", _sigmoid_twice, squashes=2),
]
_FOR_CLASSES = [
    Usual("the cross-entropy", lambda F, Y: softmax(F) - Y, squashes=1),
    Usual("the cross-entropy of probabilities", lambda F, Y: np.where(Y, -Y / F, 0)),
    PICKED,
    Usual(
        "the cross-entropy with labels smoothed by 0.1",
        lambda F, Y: softmax(F) - 0.9 * Y - 0.1 / Y.shape[1],
        squashes=1,
    ),
    Usual("the cross-entropy", _softmax_twice, squashes=2),
]
USUAL = {
    "numbers": _FOR_NUMBERS,
    "two classes": [SQUARED, *_FOR_TWO_CLASSES, *_FOR_NUMBERS[1:]],
    "classes": [SQUARED, *_FOR_CLASSES, *_FOR_TWO_CLASSES[:2]],
}


def scales(usual: Usual, batches: Sequence[Batch]) -> list[float]:
    """For each batch the factor by which its loss is this one, or none unless all have one."""
    found = [*_factors(usual, batches)]
    if len(found) < len(batches) or min(found, default=0) < 0 or not any(found):
        return []
    # One number is a multiple of any other, so single rows must agree on their factor.
    singles = [k for k, batch in zip(found, batches) if batch.pulls.size < 3 and k]
    is_enough = sum(batch.pulls.size for batch in batches) >= 3
    return found if is_enough and np.allclose(singles, singles[:1], rtol=1e-3) else []


def by_class(batches: Sequence[Batch]) -> Iterator[Batch]:
    """Within one class, weights of the classes are one more factor."""
    for places, outputs, targets, pulls in batches:
        for target in np.unique(targets, axis=0):
            rows = (targets == target).all(axis=1)
            yield Batch([*np.array(places)[rows]], outputs[rows], targets[rows], pulls[rows])


def _factors(usual: Usual, batches: Sequence[Batch]) -> Iterator[float]:
    for _, outputs, targets, pulls in batches:
        slopes = usual.slope(outputs, targets)
        k = -float((pulls * slopes).sum() / (slopes**2).sum()) if slopes.any() else 0.0
        if not (abs(pulls + k * slopes) <= 1e-3 * abs(pulls).max()).all():
            return
        yield k


def in_words(usual: Usual, batch: Batch, factor: float) -> str:
    rows, entries = count(n := len(batch.outputs), "row"), batch.outputs.size
    ways = {1: f"summed over {rows}", 1 / entries: f"averaged over {rows} and the outputs"}
    ways |= {1 / n: f"averaged over {rows}" if n > 1 else "on one row"}
    if usual is PICKED and are_probabilities(batch.outputs):
        return "Your loss is minus the true class's probability. A cross-entropy takes its log."
    for share, half in [(1, ""), (0.5, "half ")][: 2 if usual is SQUARED else 1]:
        for scale, way in ways.items():
            if abs(factor / (share * scale) - 1) < 1e-3:
                return f"Your loss is {half}{usual.name}, {way}."
    return f"Your loss is a multiple of {usual.name}."
