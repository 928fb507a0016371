"""The network lab: train a network, and get a page on which to watch it learn and train it anew."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..data.encoding import Encoding, check_encoding
from ..data.model_file import activation_names
from ..losses import Loss, checked_loss
from ..nn import MLP, Module
from ..nn.matrices import sizes_of
from ..support.arrays import Array, as_rows, as_targets
from ..support.symbols import NOTATIONS, notation
from ..train import History, fit
from .lab_data import describe
from .lab_setup import RATES, notes_on, own_optimizer, setup_of
from .lab_source import Rows, source
from .page import Page, assemble

_SCRIPTS = [
    *("text", "network", "task", "training", "setup", "run", "projection"),  # the numbers
    *("plot", "inputs", "readout", "diagram", "errors", "curves", "units", "space", "collapse"),
    *("experiments", "verdict", "share", "builder", "pointing", "player", "lab"),  # the controls
]
_WEIGHTS_PER_PAGE = 100_000  # about 1 MB


class Lab(Page):
    """The page of one training run. `history` is what `fit` returned for it."""

    def __init__(self, data: dict[str, Any], history: History) -> None:
        self._data = data
        self.history = history

    @property
    def html(self) -> str:
        unusual = notation() if notation() != next(iter(NOTATIONS)) else ""
        data = self._data | {"symbols": NOTATIONS[notation()], "notation": unusual}
        return assemble("lab", f"Network lab: {data['title']}", data, _SCRIPTS)

    @property
    def _losses(self) -> list[float]:
        """The mean loss on the train rows in each frame, from the untrained network on."""
        return [frame["scores"][0]["loss"] for frame in self._data["frames"]]

    def __repr__(self) -> str:
        return f"<lab page: {self._data['title']}; write it with .save_as(path)>"


def lab(
    model: MLP,
    X: Any,
    y: Any,
    loss: Loss = "squared",
    *,
    validation: tuple[Any, Any] | None = None,
    encoding: Encoding | None = None,
    title: str | None = None,
    epochs: int = 200,
    **training: Any,
) -> Lab:
    """Train `model` in place with `fit`, which gets the other keywords, and return the page.

    The rows are as the model takes them: for a table, those of `table.split()`. With their
    `encoding`, the page shows the user's own units and class names.
    The rows of `validation` appear as test points.

    Without an encoding, 0 and 1, ±1, one-hot rows and class indices are shown as classes. The model
    is an MLP whose activations have names. Like `fit`, this raises a NumericError if the run
    overflows. The first run keeps up to 121 moments and 600 points, and fewer of a large network;
    its scores count every row, but a run in the page has only the points that are drawn. Up to
    about 20,000 weights and 600 inputs, a page stays under 2 MB.

    From the same weights, 100 full-batch steps in the page equal `fit` to 1e-9, except where Adam
    magnifies a rounding error. The page has no momentum, penalty, callback or frozen weights, and
    cannot train with a loss of your own. Adam's running means start afresh when you go on from the
    first run, from an earlier moment or with new settings. With several numeric targets the plots
    show the first. The legend names ten classes. A factor is boxed if it is exactly 0, or a slope
    below 0.05.

    The page stops a run whose loss passes 1e30. Others are judged at their end, against the loss at
    which their rate took over or that of a network that always gives 0, whichever is larger: ten
    times that is divergence, and twice is overshooting. A fit is poor above a fifth of that blank
    network's loss, and a change helps if it lowers the loss by a fifth. A run of under 100 epochs
    is examined only if it bounces or is no better than a guess.
    """
    if not isinstance(model, Module):
        raise TypeError(
            f"lab trains in place, which it cannot do with this {type(model).__name__} of another "
            "engine. Give it a copy: lab(MLP.from_model(model), X, y)"
        )
    activation_names(model, "lab")
    loss = checked_loss(loss, model)
    if encoding is not None:
        check_encoding(encoding, model)
        if not callable(loss) and loss != encoding.loss:
            raise ValueError(
                f"this encoding was made for the {encoding.loss} loss, not {loss}. "
                f"Get the rows and the encoding from table.split(loss={loss!r})"
            )
    sets = [_rows(model, X, y, loss)]
    if encoding is not None:
        _check_scaled(*sets[0], encoding)
    if validation is not None:
        sets.append(_rows(model, *validation, loss=loss))
    frames = _frames(epochs, len(model.parameters()))
    history = fit(
        model, *sets[0], loss, validation=sets[1] if sets[1:] else None,
        epochs=epochs, snapshots=frames, **training,
    )  # fmt: skip
    # A callback may have stopped the run between two frames.
    snapshots = history.snapshots | {len(history.loss): _weights(model)}
    sizes = sizes_of(model.layers)
    points = source(sets, sizes[-1], loss, encoding, "" if title is None else title)
    data = describe(model, snapshots, sets, loss, points | {"rates": RATES})
    for before, frame in pairwise(data["frames"]):
        between = history.loss[before["epoch"] : frame["epoch"]]
        frame |= {"low": min(between), "high": max(between)}
    data["title"] = points["title"] or f"{'-'.join(map(str, sizes))} network"
    data["setup"] = setup_of(model, points["loss"], epochs, training)
    data["method"] = own_optimizer(training)
    data["notes"] = notes_on(model, loss, training, len(points["points"]), data["nRows"])
    return Lab(data, history)


def collapse_lab() -> tuple[MLP, Lab]:
    """A fixed net of two ReLUs, and a page whose probe starts where both are on."""
    model = MLP.from_weights([([[1, 1], [-1, 1]], None), ([2, -1], None)])
    probe = [0.3, 0.9]
    sets = [_rows(model, [probe], [0], "squared")]
    title = "f = 2 ReLU(x₁ + x₂) − ReLU(x₂ − x₁), with fixed weights and no biases"
    points = source(sets, 1, "squared", None) | {"title": title, "nClasses": 0}
    data = describe(model, {0: _weights(model)}, sets, "squared", points)
    data |= {"title": "Collapse", "setup": setup_of(model, "squared", 0, {}), "notes": []}
    return model, Lab(data | {"probe": probe}, History("eager"))


def _weights(model: MLP) -> Array:
    return np.array([p.data for p in model.parameters()])


def _rows(model: MLP, X: Any, y: Any, loss: Loss) -> Rows:
    nin, *_, nout = sizes_of(model.layers)
    inputs = as_rows(X, nin)
    return inputs, as_targets(y, len(inputs), nout, loss)


def _check_scaled(X: Array, y: Array, encoding: Encoding) -> None:
    """Refuse a column that is too large to be standardised, and that the encoding would make so."""
    given, scaled = X, encoding.inputs(X)
    if encoding.classes is None:
        given, scaled = np.hstack([X, y]), np.hstack([scaled, encoding.targets(y)])
    raw = (np.median(abs(given), axis=0) > 3) & (np.median(abs(scaled), axis=0) < 2)
    if raw.any():
        name = [*encoding.features, encoding.target][raw.argmax()]
        raise ValueError(
            f"{name!r} is still in its own units, but with an encoding the rows must be "
            "standardised. Pass the train and test rows of table.split(), not table.X and table.y"
        )


def _frames(epochs: int, n_weights: int) -> Sequence[int]:
    """The epochs to record: closer together at first, when most changes."""
    if not isinstance(epochs, int | np.integer) or epochs < 0:
        raise ValueError(f"epochs must be a whole number from 0 but is {epochs!r}")
    shares = np.linspace(0, 1, min(max(_WEIGHTS_PER_PAGE // n_weights, 5), 121)) ** 2
    return sorted({round(epochs * share) for share in shares.tolist()})
