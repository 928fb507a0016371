"""The translation between a user's units and class names, and the numbers that a model sees."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from ..losses import checked_loss
from ..nn import Module
from ..nn.matrices import plain_layers, sizes_of
from ..support.arrays import Array, as_array, as_rows
from ..support.named_losses import NAMED
from ..support.text import count, listing, printable
from .categories import one_hot, one_hot_names, positions
from .csv.sheet import title_key


@dataclass(frozen=True)
class Encoding:
    """A model sees (x − mean) / scale for each feature, and a numeric target likewise.

    With `classes`, the targets are those that `loss` takes: indices for "cross_entropy", 0 and 1
    for "logistic", and ±1 for "squared" and "hinge". Two classes need one output, which is
    positive for the second class. More classes, or "cross_entropy", need one output each.

    `categories` maps a column of text to its values. Each value is a feature of its own, and
    these stand together, in order: "island=Biscoe", "island=Dream". A gap is the value "NA".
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
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        plain = {
            "features": _names(self.features, "features"),
            "mean": tuple(as_array(self.mean, "mean").ravel().tolist()),
            "scale": tuple(as_array(self.scale, "scale").ravel().tolist()),
            "target": _names([self.target], "target")[0],
            "classes": None if self.classes is None else _names(self.classes, "classes"),
            "target_mean": as_array(self.target_mean, "target_mean").item(),
            "target_scale": as_array(self.target_scale, "target_scale").item(),
            "categories": {
                column: _names(values, f"values of {column!r}")
                for column, values in dict(self.categories).items()
            },
        }
        vars(self).update(plain)
        if not len(self.features) == len(self.mean) == len(self.scale):
            raise ValueError("an encoding needs one mean and one scale for each feature")
        if min([*self.scale, self.target_scale]) <= 0:
            raise ValueError("the scales of an encoding must be above 0")
        if self.classes is not None and len(self.classes) < 2:
            raise ValueError("an encoding with classes needs at least two")
        if self.loss not in NAMED:
            raise ValueError(f"unknown loss {self.loss!r}: use one of {', '.join(NAMED)}")
        if self.classes is None and NAMED[self.loss].for_classes:
            raise ValueError(
                f"the {self.loss} loss is for classes, but {self.target!r} is a number to predict"
            )
        self._check_categories()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"categories": {}} | state)  # which older pickles lack

    @property
    def columns(self) -> tuple[str, ...]:
        """The user's own columns, in order: the features, with each category named once."""
        column_of = {
            feature: column
            for column, values in self.categories.items()
            for feature in one_hot_names(column, values)
        }
        return tuple(dict.fromkeys(column_of.get(name, name) for name in self.features))

    @property
    def n_outputs(self) -> int:
        """How many outputs the model must have."""
        if self.classes is None or (len(self.classes) == 2 and not NAMED[self.loss].by_index):
            return 1
        return len(self.classes)

    def inputs(self, X: Any) -> Array:
        """Rows of the user's `columns`, as the model takes them.

        A data frame that has all these columns is read by name, and anything else by position.
        Rows that are one-hot already, as those of `table.X` are, are only scaled.
        """
        X = _by_name(X, self.columns)
        if self.categories:
            X = self._one_hot_rows(np.array(list(X) if isinstance(X, Iterator) else X, object))
        return np.asarray((as_rows(X, len(self.features)) - self.mean) / self.scale)

    def targets(self, y: Any) -> Array:
        """Class names, or numbers in the user's units, as the loss takes them."""
        if self.classes is None:
            return (as_array(y, "y") - self.target_mean) / self.target_scale
        labels = np.array(positions(y, self.classes))
        if (labels < 0).any():
            name, known = str(list(y)[labels.argmin()]), _listed(self.classes)
            raise ValueError(f"{name!r} is no class of {self.target!r}. Its classes are: {known}")
        if NAMED[self.loss].by_index:
            return labels.astype(float)
        chosen = labels == 1 if self.n_outputs == 1 else labels[:, None] == range(self.n_outputs)
        return np.where(chosen, 1.0, NAMED[self.loss].other_class)

    def decode(self, outputs: Any) -> list[str] | list[float]:
        """What `model.predict` returned, as class names or as numbers in the user's units."""
        f = as_rows(outputs, self.n_outputs, "outputs")
        if self.classes is None:
            return [score * self.target_scale + self.target_mean for score in f[:, 0].tolist()]
        labels = f[:, 0] > 0 if self.n_outputs == 1 else f.argmax(axis=1)
        return [self.classes[label] for label in labels.tolist()]

    def _check_categories(self) -> None:
        places = {name: j for j, name in enumerate(self.features)}
        for column, values in self.categories.items():
            names = tuple(one_hot_names(column, values))
            if len(values) < 2:
                raise ValueError(f"the category {column!r} needs at least two values")
            start = places.get(names[0], 0)
            if self.features[start : start + len(names)] != names or column in places:
                raise ValueError(
                    f"in place of {column!r}, the features must have {_listed(names)}, "
                    "together and in this order"
                )

    def _one_hot_rows(self, cells: Any) -> Any:
        columns = self.columns
        if cells.ndim == 1 and len(columns) == 1:
            cells = cells[:, None]
        if cells.shape[1:] == (len(self.features),) and not any(
            isinstance(cell, str) for cell in cells[:1].flat
        ):
            return cells
        if cells.shape[1:] != (len(columns),):
            hint = ". For one example, pass [x]" if cells.shape == (len(columns),) else ""
            raise ValueError(
                f"each row of X must have {count(len(columns), 'column')} ({_listed(columns)}), "
                f"but X has the shape {cells.shape}{hint}"
            )
        return np.column_stack([self._numbers(*pair) for pair in zip(columns, cells.T)])

    def _numbers(self, column: str, cells: Any) -> Array:
        if column not in self.categories:
            return as_array(cells, f"column {column!r}")
        hot = one_hot(cells, self.categories[column])
        if not (known := hot.any(axis=1)).all():
            row = known.argmin()
            raise ValueError(
                f"{str(cells[row])!r} in row {row} is no value of {column!r}. "
                f"Its values are: {_listed(self.categories[column])}"
            )
        return hot


def check_encoding(encoding: Encoding, model: Module) -> None:
    if not isinstance(encoding, Encoding):
        raise TypeError(f"expected an Encoding, as from table.split(), but got {encoding!r}")
    nin, nout = len(encoding.features), encoding.n_outputs
    layers = plain_layers(model)
    has = sizes_of(layers) if layers else [nin, nout]  # of another Module they are not known
    if (has[0], has[-1]) != (nin, nout):
        raise ValueError(
            f"this encoding, made for the {encoding.loss} loss, needs a model with "
            f"{count(nin, 'input')} and {count(nout, 'output')}, not {has[0]} and {has[-1]}"
        )
    checked_loss(encoding.loss, model)


def _by_name(X: Any, names: Sequence[str]) -> Any:
    """These columns of a data frame that has them all. Anything else stays as it is."""
    titles = [title for title in getattr(X, "columns", ()) if isinstance(title, str)]
    for key in (str, title_key):
        found = {key(title): title for title in titles}
        if found and all(key(name) in found for name in names):
            return X[[found[key(name)] for name in names]]
    return X


def _listed(names: Sequence[str]) -> str:
    return listing(map(printable, names), most=30)


def _names(names: Sequence[str], what: str) -> tuple[str, ...]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{what} must be given by name, as text, not as {names!r}")
    if len(set(names)) < len(names):
        raise ValueError(f"a name occurs twice among the {what}: {listing(names)}")
    return tuple(map(str, names))
