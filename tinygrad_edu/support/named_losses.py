"""One record for each loss that has a name: its targets, its formulas in words, and on arrays.

On arrays, F holds the outputs and Y the targets, with a row for each example. These forms owe
nothing to rules.py, so they are an independent witness for the engine. losses.py has the same
losses on Values.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class LossFacts(NamedTuple):
    formula: str  # as a picture shows it
    error: str  # ∂L/∂f, likewise
    term: str = ""  # what one output adds to the loss; a capital F or Y is filled in with numbers
    term_slope: str = ""
    convention: str = ""  # what a question on paper must state
    flat_because: str = "the loss is flat at this output: ∂L/∂f = 0"

    for_classes: bool = False  # whether it says that the targets are classes
    by_index: bool = False  # whether the target is one class index, and not a number per output
    other_class: float = -1.0  # an output's target on the rows that are not of its class
    squash: str = ""  # what turns its scores into probabilities
    example: float = 1.0  # a target that it takes
    targets: str = ""  # those that it takes, in words; {last} is the last class
    takes: Callable[[Any, int], Any] = lambda Y, n_outputs: np.isfinite(Y)

    value: Any = None  # F, Y -> terms that add up, along a row, to its loss
    slope: Any = None  # F, Y -> ∂L/∂F
    of_best_constant: Any = None  # Y -> terms that add up to the least mean loss of a constant


def sigmoid(z: Any) -> Any:
    return np.exp(-np.logaddexp(0, -z))


def softmax(z: Any) -> Any:
    """Along the last axis."""
    return np.exp(z - np.logaddexp.reduce(z, -1, keepdims=True))


def _surprise(F: Any, Y: Any) -> Any:
    return np.logaddexp.reduce(F, axis=1, keepdims=True) - np.take_along_axis(F, Y.astype(int), 1)


def _softmax_minus_one_hot(F: Any, Y: Any) -> Any:
    p = np.exp(F - F.max(axis=1, keepdims=True))
    p /= p.sum(axis=1, keepdims=True)
    is_label = np.arange(F.shape[1]) == Y
    others = np.where(is_label, 0, p)
    return others - is_label * others.sum(axis=1, keepdims=True)


def _entropy(shares: Any) -> Any:
    return -shares[shares > 0] * np.log(shares[shares > 0])


SQUARED = LossFacts(
    formula="½(f − y)²",
    error="f − y",
    term="½(F − Y)²",
    term_slope="F − Y",
    flat_because="f = y, so the error f − y is 0 and there is nothing to send back",
    example=0.4,
    value=lambda F, Y: (F - Y) ** 2 / 2,
    slope=lambda F, Y: F - Y,
    of_best_constant=lambda Y: Y.var(axis=0) / 2,
)
LOGISTIC = LossFacts(
    formula="logistic loss",
    error="σ(f) − y",
    term="log(1 + exp(F)) − Y·F",
    term_slope="σ(F) − Y",
    convention="The logistic loss is log(1 + exp(f)) − y f.\nHere σ(f) = 1 / (1 + exp(−f)).",
    for_classes=True,
    other_class=0.0,
    squash="sigmoid",
    targets="targets in [0, 1]",
    takes=lambda Y, n_outputs: (Y >= 0) & (Y <= 1),
    value=lambda F, Y: np.logaddexp(0, F) - Y * F,
    slope=lambda F, Y: (1 - Y) * sigmoid(F) - Y * sigmoid(-F),  # sigmoid(F) − Y
    of_best_constant=lambda Y: _entropy(np.r_[Y.mean(axis=0), 1 - Y.mean(axis=0)]),
)
CROSS_ENTROPY = LossFacts(
    formula="−log softmax(f)[y]",
    error="p − onehot(y)",
    convention="Here p = softmax(f) = exp(f) / (the sum of exp(f)).",
    for_classes=True,
    by_index=True,
    other_class=0.0,
    squash="softmax",
    example=0.0,
    targets="class indices 0 to {last}",
    takes=lambda Y, n_outputs: np.isin(Y, range(n_outputs)),
    value=_surprise,
    slope=_softmax_minus_one_hot,
    of_best_constant=lambda Y: _entropy(np.bincount(Y[:, 0].astype(int)) / len(Y)),
)
HINGE = LossFacts(
    formula="max(0, 1 − y f)",
    error="∂L/∂f",
    term="max(0, 1 − Y·F)",
    term_slope="−Y·[Y·F < 1]",
    convention="The hinge loss has a slope only if y f < 1.\n[y f < 1] is then 1, and otherwise 0.",
    flat_because="y f ≥ 1, so the margin is met and the hinge loss is flat",
    for_classes=True,
    targets="the labels -1 and +1",
    takes=lambda Y, n_outputs: abs(Y) == 1,
    value=lambda F, Y: np.maximum(1 - Y * F, 0),
    slope=lambda F, Y: np.where(Y * F < 1, -Y, 0.0),
    of_best_constant=lambda Y: 1 - abs(Y.mean(axis=0)),
)
NAMED = {"squared": SQUARED, "logistic": LOGISTIC, "cross_entropy": CROSS_ENTROPY, "hinge": HINGE}
_USERS_OWN = LossFacts(formula="loss(f, y)", error="∂L/∂f")


def facts_of(loss: Any) -> LossFacts:
    """The record of a loss's name. Of a function, nothing is known."""
    return _USERS_OWN if callable(loss) else NAMED[loss]


def usual_loss(n_classes: int) -> str:
    """The name of the loss for so many classes, where 0 stands for a number to predict."""
    return {0: "squared", 2: "logistic"}.get(n_classes, "cross_entropy")
