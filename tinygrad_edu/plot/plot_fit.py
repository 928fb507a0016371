"""What a model has learned, beside its data."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..draw.style import INK, MUTED, NEGATIVE, POSITIVE
from ..foreign.errors import TheirError
from ..foreign.network import Network, call_of
from ..foreign.nodes import rows_in
from ..foreign.roles import Roles
from ..layerwise.checked_example import as_module
from ..losses import Loss, checked_loss
from ..nn import Module
from ..support.arrays import Array
from ..support.named_losses import facts_of
from ..support.progress import counted, waiting
from ..support.text import count, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Predict = Callable[[Array], Array]  # from rows of inputs to rows of outputs


class _Classes(NamedTuple):
    labels: Any  # of each row, from 0
    names: list[str]
    threshold: float | None  # above which a single output means the second class

    def of(self, outputs: Array) -> Any:
        return outputs.argmax(axis=1) if self.threshold is None else outputs[:, 0] > self.threshold


@waiting()
def plot_fit(model: Any, X: Any, y: Any, loss: Loss = "squared", ax: Any = None) -> "Figure":
    """Plot the decision boundary for two inputs, the curve for one, else outputs against targets.

    `model` is ours, your own or PyTorch's. The `loss` says how one output is read as a class:
    "logistic" and "hinge" take a raw score, whose boundary is at 0. Under "squared" the boundary
    lies midway between the labels, which also suits a model that ends in a sigmoid, unless an
    output below −1 shows that they are raw scores. With several classes, the largest output wins.
    """
    from .figures import panels

    rows, targets = (_table(data, name) for data, name in ((X, "X"), (y, "y")))
    if len(rows) != len(targets):
        raise ValueError(f"X has {count(len(rows), 'row')}, but y has {len(targets):,}")
    if isinstance(model, type) or not (call_of(model) or isinstance(model, list | tuple)):
        raise TypeError(f"plot_fit takes a network, but got {model!r}")
    if rows[0].size <= 2:
        with suppress(TypeError, ValueError):  # on a grid of points, a copy of a stack is quicker
            model = as_module(model)
    predict, points = _predictor(model, rows), rows.reshape(len(rows), -1)
    outputs, targets = predict(points), targets.reshape(len(rows), -1)
    for k in np.flatnonzero(~np.isfinite(outputs).all(axis=1))[:1]:
        raise ValueError(f"the model's output for X[{k}] is not finite. Did its training explode?")
    classes = _classes(targets, outputs, checked_loss(loss, model))
    figure, (ax, *_) = panels(ax, 1)
    if points.shape[1] == 1:
        _curve(
            ax,
            predict,
            points,
            targets if not classes or classes.threshold is not None else None,
            classes,
        )
    elif points.shape[1] == 2 and classes:
        _boundary(ax, predict, points, classes)
    elif classes:
        _by_class(ax, outputs, classes)
    else:
        _against_targets(ax, outputs, targets)
    if classes:
        right = int((classes.of(outputs) == classes.labels).sum())
        ax.set_title(f"{right:,} of {count(len(rows), 'row')} right")
    else:
        ax.set_title(
            f"The root mean square error is {number(np.mean((outputs - targets) ** 2) ** 0.5)}"
        )
    return figure


def _table(data: Any, name: str) -> Array:
    rows = rows_in(data, name, Roles())
    if len({row.shape for row in rows}) > 1:
        raise ValueError(f"the rows of {name} differ in length, so they cannot be plotted")
    return np.array(rows)


def _predictor(model: Any, rows: Array) -> Predict:
    if isinstance(model, Module):
        return lambda points: np.reshape(model.predict(points), (len(points), -1))
    network = Network(model, Roles())

    def predict(points: Array) -> Array:
        shaped = points.reshape(-1, *rows.shape[1:])
        try:
            with network.borrowed():
                network.learn_to_call(shaped[0])
                runs = (network.run(row) for row in counted(shaped, "point"))
                return np.array([network.main_output(outputs).ravel() for outputs in runs])
        except TheirError as error:
            raise ValueError(f"the model does not take a row of X: {error}") from None

    return predict


def _classes(targets: Array, outputs: Array, loss: Loss) -> _Classes | None:
    values, n_outputs = np.unique(targets), outputs.shape[1]
    are_bits, are_signs = np.isin(values, (0, 1)).all(), np.isin(values, (-1, 1)).all()
    if targets.shape[1] == 1 == n_outputs and (are_bits or are_signs):
        low = 0 if are_bits else -1
        are_scores = facts_of(loss).for_classes or outputs.min() < -1
        threshold = 0 if are_scores else (low + 1) / 2
        return _Classes(targets[:, 0] > 0, [f"y = {number(low)}", "y = 1"], threshold)
    names = [f"y = {k}" for k in range(n_outputs)]
    if targets.shape[1] == 1 < n_outputs and np.isin(values, range(n_outputs)).all():
        return _Classes(targets[:, 0].astype(int), names, None)
    if targets.shape[1] != n_outputs:
        raise ValueError(
            f"the model gives {count(n_outputs, 'output')} for a row, but y has "
            f"{targets.shape[1]}, and is no index of an output"
        )
    is_one_hot = n_outputs > 1 and are_bits and (targets.sum(axis=1) == 1).all()
    return _Classes(targets.argmax(axis=1), names, None) if is_one_hot else None


def _span(values: Array, n: int) -> Array:
    margin = 0.15 * np.ptp(values) or 1
    return np.linspace(values.min() - margin, values.max() + margin, n)


def _scatter(ax: Any, across: Array, up: Array, classes: _Classes) -> None:
    from .figures import MARKERS, colour

    for k, name in enumerate(classes.names):
        rows, size = classes.labels == k, np.clip(3000 / len(across), 6, 110)
        look = {"color": colour(k), "marker": MARKERS[k % len(MARKERS)], "zorder": 3}
        ax.scatter(across[rows], up[rows], size, label=name, **look)


def _legend_beside(ax: Any) -> None:
    ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=4, frameon=False, fontsize="small"
    )


def _boundary(ax: Any, predict: Predict, points: Array, classes: _Classes) -> None:
    from .figures import colour

    x1, x2 = np.meshgrid(_span(points[:, 0], 70), _span(points[:, 1], 70))
    F = predict(np.column_stack([x1.ravel(), x2.ravel()]))
    F = F if classes.threshold is None else np.column_stack([classes.threshold + 0 * F, F])
    for k in range(F.shape[1]):
        lead = (F[:, k] - np.delete(F, k, axis=1).max(axis=1)).reshape(x1.shape)
        if lead.max() > 0:
            ax.contourf(x1, x2, lead, [0, np.inf], colors=[colour(k)], alpha=0.13)
        if lead.min() < 0 < lead.max():
            ax.contour(x1, x2, lead, [0], colors=INK, linewidths=1.2)
    _scatter(ax, points[:, 0], points[:, 1], classes)
    if classes.threshold is not None:
        ax.plot([], [], color=INK, label=f"f = {number(classes.threshold)}")
    ax.set(xlabel="x₁", ylabel="x₂", xlim=x1[0, [0, -1]], ylim=x2[[0, -1], 0])
    _legend_beside(ax)


def _curve(
    ax: Any, predict: Predict, x: Array, targets: Array | None, classes: _Classes | None
) -> None:
    """Without targets, each row is put on the curve of its class."""
    from .figures import DASHES, colour

    are_tokens = (x == x.round()).all() and x.min() >= 0  # a table of vectors takes nothing between
    grid = np.linspace(x.min(), x.max(), 400)
    try:
        F = predict(grid[:, None])
    except (TypeError, ValueError, IndexError):
        if not are_tokens:
            raise
        F = predict((grid := np.unique(x))[:, None])
    for k, line in enumerate(F.T):
        name, shade = ("the model", POSITIVE) if len(F.T) == 1 else (f"output {k}", colour(k))
        ax.plot(
            grid,
            line,
            DASHES[k % 4],
            color=INK if classes and len(F.T) == 1 else shade,
            label=name,
            zorder=4,
        )
    if classes:
        up = predict(x)[range(len(x)), classes.labels] if targets is None else targets[:, 0]
        _scatter(ax, x[:, 0], up, classes)
    if classes and classes.threshold is not None:
        ax.axhline(classes.threshold, color=MUTED, linestyle=":", label="the boundary")
    for k, column in enumerate(() if classes or targets is None else targets.T):
        ax.scatter(
            x,
            column,
            14,
            color=NEGATIVE if len(F.T) == 1 else colour(k),
            label=None if k else "the data",
        )
    ax.set(xlabel="x", ylabel="f(x)")
    _legend_beside(ax)


def _by_class(ax: Any, outputs: Array, classes: _Classes) -> None:
    """For one output its spread in each class, and for several a table of the classes given."""
    n, names = len(classes.names), [name.removeprefix("y = ") for name in classes.names]
    if classes.threshold is not None:
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(outputs))
        _scatter(ax, classes.labels + jitter, outputs[:, 0], classes)
        ax.axhline(classes.threshold, color=INK, label=f"f = {number(classes.threshold)}")
        ax.set(xlabel="target", ylabel="output", xticks=range(n), xticklabels=names)
        _legend_beside(ax)
        return
    table = np.zeros((n, n), int)
    np.add.at(table, (classes.of(outputs), classes.labels), 1)
    ax.imshow(table, cmap="Blues", vmax=1.8 * table.max(), origin="lower")
    for given, true in np.argwhere(table) if n <= 20 else ():
        ax.text(true, given, table[given, true], color=INK, ha="center", va="center")
    ticks = range(0, n, 1 + n // 21)
    ax.set(xlabel="true class", ylabel="class with the largest output", xticks=ticks, yticks=ticks)


def _against_targets(ax: Any, outputs: Array, targets: Array) -> None:
    ax.scatter(targets, outputs, 14, color=POSITIVE, label="rows")
    ax.axline((targets.mean(),) * 2, slope=1, color=MUTED, linestyle="--", label="output = target")
    ax.set(xlabel="target", ylabel="output")
    _legend_beside(ax)
