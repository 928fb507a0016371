"""The translation between a user's units and class names, and the numbers that a model sees."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..check.checked_example import sizes_of
from ..losses import LOSSES, checked_loss
from ..nn import MLP
from ..support.arrays import Array, as_array, as_rows
from ..support.text import count, listing, printable
from .csv.cells import as_number, is_number
from .csv.sheet import fold


@dataclass(frozen=True)
class Encoding:
    """A model sees (x − mean) / scale for each feature, and a numeric target likewise.

    With `classes`, the targets are those that `loss` takes: indices for "cross_entropy", 0 and 1
    for "logistic", and ±1 for "squared" and "hinge". Two classes need one output, which is
    positive for the second class. More classes, or "cross_entropy", need one output each.
    """

    features: Sequence[str]
    mean: Sequence[float]
    scale: Sequence[float]
    _: KW_ONLY
    target: str = "y"
    classes: Sequence[str] | None = None
    target_mean: float = 0.0
    target_scale: float = 1.0
    loss: str = "squared"

    def __post_init__(self) -> None:
        plain = {
            "features": _names(self.features, "features"),
            "mean": tuple(as_array(self.mean, "mean").ravel().tolist()),
            "scale": tuple(as_array(self.scale, "scale").ravel().tolist()),
            "target": _names([self.target], "target")[0],
            "classes": None if self.classes is None else _names(self.classes, "classes"),
            "target_mean": as_array(self.target_mean, "target_mean").item(),
            "target_scale": as_array(self.target_scale, "target_scale").item(),
        }
        for field, value in plain.items():
            object.__setattr__(self, field, value)
        if not len(self.features) == len(self.mean) == len(self.scale):
            raise ValueError("an encoding needs one mean and one scale for each feature")
        if min([*self.scale, self.target_scale]) <= 0:
            raise ValueError("the scales of an encoding must be above 0")
        if self.classes is not None and len(self.classes) < 2:
            raise ValueError("an encoding with classes needs at least two")
        if self.loss not in LOSSES:
            raise ValueError(f"unknown loss {self.loss!r}: use one of {', '.join(LOSSES)}")
        if self.classes is None and self.loss != "squared":
            raise ValueError(
                f"the {self.loss} loss is for classes, but {self.target!r} is a number to predict"
            )

    @property
    def n_outputs(self) -> int:
        """How many outputs the model must have."""
        if self.classes is None or (len(self.classes) == 2 and self.loss != "cross_entropy"):
            return 1
        return len(self.classes)

    def inputs(self, X: Any) -> Array:
        """Rows in the user's units, as the model takes them."""
        return np.asarray((as_rows(X, len(self.features)) - self.mean) / self.scale)

    def targets(self, y: Any) -> Array:
        """Class names, or numbers in the user's units, as the loss takes them."""
        if self.classes is None:
            return (as_array(y, "y") - self.target_mean) / self.target_scale
        index = {name: self._index(str(name), self.classes) for name in set(y)}
        labels = np.array([index[name] for name in y])
        if self.loss == "cross_entropy":
            return labels.astype(float)
        chosen = labels == 1 if self.n_outputs == 1 else labels[:, None] == range(self.n_outputs)
        return np.where(chosen, 1.0, 0.0 if self.loss == "logistic" else -1.0)

    def decode(self, outputs: Any) -> list[str] | list[float]:
        """What `model.predict` returned, as class names or as numbers in the user's units."""
        f = as_rows(outputs, self.n_outputs, "outputs")
        if self.classes is None:
            return [score * self.target_scale + self.target_mean for score in f[:, 0].tolist()]
        labels = f[:, 0] > 0 if self.n_outputs == 1 else f.argmax(axis=1)
        return [self.classes[label] for label in labels.tolist()]

    def _index(self, name: str, classes: Sequence[str]) -> int:
        for key in (str, lambda text: as_number(text) if is_number(text) else fold(text)):
            if key(name) in (keys := [key(known) for known in classes]):
                return keys.index(key(name))
        known = listing(map(printable, classes), most=20)
        raise ValueError(f"{name!r} is no class of {self.target!r}. Its classes are: {known}")


def check_encoding(encoding: Encoding, model: MLP) -> None:
    if not isinstance(encoding, Encoding):
        raise TypeError(f"expected an Encoding, as from table.split(), but got {encoding!r}")
    nin, nout = len(encoding.features), encoding.n_outputs
    has = sizes_of(model.layers)
    if (has[0], has[-1]) != (nin, nout):
        raise ValueError(
            f"this encoding, made for the {encoding.loss} loss, needs a model with "
            f"{count(nin, 'input')} and {count(nout, 'output')}, not {has[0]} and {has[-1]}"
        )
    checked_loss(encoding.loss, model)


def _names(names: Sequence[str], what: str) -> tuple[str, ...]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{what} must be given by name, as text, not as {names!r}")
    if len(set(names)) < len(names):
        raise ValueError(f"a name occurs twice among the {what}: {listing(names)}")
    return tuple(map(str, names))
