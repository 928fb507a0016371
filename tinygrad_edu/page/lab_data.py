"""A training run as the plain data that the lab's script reads."""

import base64
import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..layerwise.checked_example import loss_and_slopes
from ..layerwise.layer_flow import FLAT
from ..losses import Loss, loss_of
from ..nn import MLP, Layer
from ..nn.activations import ACTIVATIONS, activation_title
from ..support.arrays import Array
from ..support.named_losses import NAMED, facts_of
from ..support.score import Score
from ..support.text import number
from ..tape import record
from .lab_source import Rows, joined, labels_of, sample


def describe(
    model: MLP,
    snapshots: Mapping[int, Array],
    sets: Sequence[Rows],
    loss: Loss,
    source: dict[str, Any],
) -> dict[str, Any]:
    """`source` is what the function of that name made of the same `sets`."""
    X, y = joined(sets)
    shown, labels = sample(*X.shape), labels_of(y, source["loss"])
    classes, threshold, columns = source["nClasses"] > 0, source["threshold"], source["columns"]

    weights, custom, frames = [], [], []
    for epoch, past in zip(snapshots, _replayed(model, snapshots.values())):
        weights += [array.ravel() for layer in past.layers for array in (layer.W, layer.b)]
        f = past.predict(X).reshape(len(X), -1)
        losses = _losses(loss, f, y)
        custom += [losses[shown]] if callable(loss) else []
        scale, scores = source["target"]["scale"], []
        for rows in np.split(np.arange(len(X)), [len(sets[0][0])])[: len(sets)]:
            right = _choices(f[rows], threshold) == labels[rows] if classes else None
            score = Score(scale * f[rows, 0], scale * y[rows, 0], right)
            headline = f"{score.right.sum()} / {len(rows)}" if classes else number(score.error)
            scores.append({"loss": losses[rows, 0].mean(), "headline": headline})
        frames.append({"epoch": epoch, "scores": scores})

    # Start on the two columns that move the first layer most, numbers before categories, and on a
    # point near the middle.
    pull = abs(model.layers[0].W).sum(axis=0) * X.std(axis=0)
    ranks = [("categories" in column, -pull[column["first"]]) for column in columns]
    axes = sorted(sorted(range(len(columns)), key=ranks.__getitem__)[:2])
    central = np.argsort(abs(X[shown] - X.mean(axis=0)).sum(axis=1))[:40].tolist()
    if classes and len(columns) > 2:
        inputs = [columns[j]["first"] for j in axes]
        central = [_truest_slice(model, X[shown], inputs, central, threshold)]
    known = NAMED | {"custom": facts_of(loss)}
    return {
        "sources": {"": source},
        "layers": list(map(_layer, model.layers)),
        "frames": frames,
        "weights": _packed(weights),
        "customLosses": _packed(custom),
        "loss": "custom" if callable(loss) else loss,
        "words": {name: (facts.formula, facts.error) for name, facts in known.items()},
        "titles": {name: activation_title(name) for name in ACTIVATIONS},
        "flat": FLAT,
        "nRows": len(X),
        "axes": axes,
        "selected": central[0],
    }


def _choices(f: Array, threshold: float) -> Array:
    """The class that each row of outputs stands for."""
    return np.asarray(f[:, 0] > threshold if f.shape[1] == 1 else f.argmax(axis=1))


def _truest_slice(model: MLP, X: Array, axes: list[int], rows: list[int], threshold: float) -> int:
    """Of these rows, the one whose slice shows most points in the class predicted for them."""
    on_axes = np.isin(range(X.shape[1]), axes)
    inputs = np.concatenate([X, *(np.where(on_axes, X, X[i]) for i in rows)])
    choices = _choices(model.predict(inputs).reshape(len(inputs), -1), threshold)
    own, sliced = choices[: len(X)], choices[len(X) :].reshape(len(rows), -1)
    return rows[int((sliced == own).sum(axis=1).argmax())]


def _layer(layer: Layer) -> dict[str, Any]:
    (nout, nin), bias = layer.W.shape, any(neuron.b for neuron in layer.neurons)
    return {"nin": nin, "nout": nout, "activation": layer.activation, "bias": bias}


def _replayed(model: MLP, snapshots: Iterable[Array]) -> Iterator[MLP]:
    """One copy of the model, with the weights of each snapshot in turn."""
    past = copy.deepcopy(model)
    for snapshot in snapshots:
        for p, data in zip(past.parameters(), snapshot.tolist()):
            p.data = data
        yield past


def _losses(loss: Loss, f: Array, y: Array) -> Array:
    """Each row's loss, from its outputs. The script knows no custom loss, so ∂L/∂f follows it."""
    if callable(loss):
        return np.array([loss_and_slopes(loss, *row) for row in zip(f, y)])
    k, rows = f.shape[1], np.hstack([f, y])
    tape = record(lambda row: loss_of(loss, row[:k], row[k:]), [], rows.shape[1], backend="numpy")
    return tape(rows).reshape(-1, 1)


def _packed(arrays: Iterable[Array]) -> str:
    """Floats to the last bit, in about half the room of their digits."""
    return base64.b64encode(b"".join(array.astype("<f8").tobytes() for array in arrays)).decode()
