"""A training run as the plain data that the lab's script reads."""

import base64
import copy
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..check.checked_example import loss_and_slopes
from ..data.encoding import Encoding
from ..explain.flow import FLAT
from ..explain.notation import input_name, output_name
from ..losses import Loss, loss_of
from ..nn import MLP, Layer
from ..nn.activations import activation_title
from ..support.arrays import Array, hits
from ..support.text import number, printable
from ..tape import record

Rows = tuple[Array, Array]  # inputs and targets, both with one row per example

_MOST_POINTS = 600
_MOST_CELLS = 20_000

# For each loss: its formula, its derivative in f, and the name of the output on y's scale.
_WORDS = {
    "squared": ("½ (f − y)²", "(f − y)", "the output f"),
    "hinge": ("max(0, 1 − y f)", "∂L/∂f", "the output f"),
    "logistic": ("−log p(y), p = σ(f)", "(p − y)", "the probability p"),
    "cross_entropy": ("−log p(y), p = softmax(f)", "(p − y)", "the probability p"),
    "custom": ("a custom loss", "∂L/∂f", "the output f"),
}


def loss_formula(loss: Loss) -> str:
    return _WORDS["custom" if callable(loss) else loss][0]


def describe(
    model: MLP,
    snapshots: Mapping[int, Array],
    sets: Sequence[Rows],
    loss: Loss,
    encoding: Encoding | None,
) -> dict[str, Any]:
    """`sets` holds the rows to train on and, if there are any, the rows to test on."""
    X, y = (np.concatenate(arrays) for arrays in zip(*sets))
    n_train, n_outputs = len(sets[0][0]), len(model.layers[-1].neurons)
    if encoding is None:
        names, labels = _class_names(y, n_outputs, loss), _labels(y, loss)
    else:
        names = [printable(name, 200) for name in encoding.classes or ()]
        labels = _labels(y, encoding.loss)
    # One output means the second class when it is above 0, unless it is fitted to 0 and 1.
    threshold = 0.5 if names == ["y = 0", "y = 1"] and loss != "logistic" and n_outputs == 1 else 0
    shown = _sample(*X.shape)
    inputs, target = _units(X.shape[1], n_outputs, encoding)

    weights, custom, frames = [], [], []
    for past in _replayed(model, snapshots.values()):
        weights += [array.ravel() for layer in past.layers for array in (layer.W, layer.b)]
        f = past.predict(X).reshape(len(X), n_outputs)
        losses = _losses(loss, f, y)
        custom += [losses[shown]] if callable(loss) else []
        marks = _choices(f, threshold) == labels if names else (f[:, 0] - y[:, 0]) * target["scale"]
        frames.append(np.split(np.column_stack([losses[:, 0], marks]), [n_train]))

    name = "custom" if callable(loss) else loss
    # Start on the two inputs that move the first layer most, and on a point near the middle.
    axes = sorted(np.argsort(-abs(model.layers[0].W).sum(axis=0) * X.std(axis=0))[:2].tolist())
    central = np.argsort(abs(X[shown] - X.mean(axis=0)).sum(axis=1))[:40].tolist()
    if names and X.shape[1] > 2:
        central = [_truest_slice(model, X[shown], axes, central, threshold)]
    return {
        "layers": list(map(_layer, model.layers)),
        "epochs": list(snapshots),
        "weights": _packed(weights),
        "customLosses": _packed(custom),
        "loss": name,
        **dict(zip(("formula", "error", "estimate"), _WORDS[name])),
        "flat": FLAT,
        "scores": [
            {"name": part} | _scores([frame[k] for frame in frames], bool(names))
            for k, part in enumerate(["train", "test"][: len(sets)])
        ],
        "inputs": inputs,
        "target": target,
        "classes": names or None,
        "threshold": threshold,
        "named": encoding is not None,
        "points": [
            {"x": X[i].tolist(), "y": y[i].tolist(), "label": int(labels[i]), "test": i >= n_train}
            for i in shown
        ],
        "axes": axes,
        "selected": central[0],
        "probe": None,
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
    (nout, nin), g = layer.W.shape, layer.activation
    return {"nin": nin, "nout": nout, "activation": g, "title": activation_title(g)}


def _replayed(model: MLP, snapshots: Iterable[Array]) -> Iterator[MLP]:
    """One copy of the model, with the weights of each snapshot in turn."""
    past = copy.deepcopy(model)
    for snapshot in snapshots:
        for p, data in zip(past.parameters(), snapshot.tolist()):
            p.data = data
        yield past


def _class_names(y: Array, n_outputs: int, loss: Loss) -> list[str] | None:
    """Names for the classes that these targets stand for, or None if they are just numbers."""
    if loss == "cross_entropy":
        return [f"y = {k}" for k in range(n_outputs)]
    if hits(np.zeros((len(y), n_outputs)), y, loss) is None:
        return None
    if n_outputs > 1:
        one_class_each = ((y > 0.5).sum(axis=1) == 1).all()
        return [f"class {k + 1}" for k in range(n_outputs)] if one_class_each else None
    return ["y = −1", "y = +1"] if y.min() < 0 or loss == "hinge" else ["y = 0", "y = 1"]


def _labels(y: Array, loss: Loss) -> Array:
    """Each row's class, if the targets are classes."""
    if loss == "cross_entropy":
        return y[:, 0]
    return np.asarray(y[:, 0] > 0.5 if y.shape[1] == 1 else y.argmax(axis=1), dtype=float)


def _units(
    n_inputs: int, n_outputs: int, encoding: Encoding | None
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The name, mean and scale of each input, and of the target."""
    e = encoding or Encoding(
        ["x"] if n_inputs == 1 else [input_name(j) for j in range(n_inputs)],
        [0] * n_inputs,
        [1] * n_inputs,
        target=output_name("y", 0, n_outputs),
    )
    columns = [*zip(e.features, e.mean, e.scale), (e.target, e.target_mean, e.target_scale)]
    *inputs, target = ({"name": printable(n), "mean": m, "scale": s} for n, m, s in columns)
    return inputs, target


def _sample(n_rows: int, n_inputs: int) -> list[int]:
    """The rows to draw: all of them, or as many as can be told apart, picked at random."""
    most = min(max(_MOST_CELLS // n_inputs, 30), _MOST_POINTS)
    return sorted(np.random.default_rng(0).permutation(n_rows)[:most].tolist())


def _losses(loss: Loss, f: Array, y: Array) -> Array:
    """Each row's loss, from its outputs. The script knows no custom loss, so ∂L/∂f follows it."""
    if callable(loss):
        return np.array([loss_and_slopes(loss, *row) for row in zip(f, y)])
    k, rows = f.shape[1], np.hstack([f, y])
    tape = record(lambda row: loss_of(loss, row[:k], row[k:]), [], rows.shape[1], backend="numpy")
    return tape(rows).reshape(-1, 1)


def _scores(frames: list[Array], classes: bool) -> dict[str, Any]:
    """A frame has two columns: each row's loss, and whether it is right, or how far off."""
    return {
        "loss": [frame[:, 0].mean() for frame in frames],
        "measure": "correct" if classes else "RMS error",
        "headline": [
            f"{marks.sum():.0f} / {len(marks)}" if classes else number(_root_mean_square(marks))
            for marks in (frame[:, 1] for frame in frames)
        ],
    }


def _root_mean_square(xs: Array) -> float:
    return math.hypot(*xs.tolist()) / math.sqrt(len(xs))  # a diverging run's squares overflow


def _packed(arrays: Iterable[Array]) -> str:
    """Floats to the last bit, in about half the room of their digits."""
    return base64.b64encode(b"".join(array.astype("<f8").tobytes() for array in arrays)).decode()
