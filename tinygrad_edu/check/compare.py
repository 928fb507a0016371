"""A network's gradients three ways: backpropagation, the closed form and finite differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..autodiff.ops import as_list, mean
from ..engine import Value
from ..layerwise.calls import by_layer, result_of, run
from ..layerwise.checked_example import (
    as_module,
    checked_batch,
    checked_input,
    data_of,
    output_shape,
)
from ..layerwise.closed_form import backpropagate, has_closed_form
from ..layerwise.passes import batch_of
from ..losses import Loss, checked_loss, loss_of
from ..nn import Module, n_inputs
from ..nn.matrices import LayerBase
from ..support.arrays import Array, is_ragged
from ..support.progress import alive, waiting
from .by_hand.answers import LAYOUTS, questions_for
from .by_hand.marking import mark
from .by_hand.mistakes import graph_reference, network_reference
from .gradcheck import differences, key_of
from .gradient_report import Report, Row

# Each difference costs a few forward passes, so checking all P parameters grows as P².
_DIFFERENCE_BUDGET = 500_000
_MOST_WORK = 2_000_000  # rows × parameters, for a batch


@waiting()
def compare(
    model: Any,
    x: Any,
    y: Any,
    loss: Loss = "squared",
    *,
    mine: Any = None,
    layout: str = "Wx",
    digits: int | None = None,
    tolerance: float = 0,
) -> Report:
    """Check every gradient of the loss on one example, or of its mean over a batch of rows.

    `mine` holds your own gradients, as [(dW1, db1), (dW2, db2)] or {"dW1": …, "db1": …}, with None
    for gaps. With `layout="xW"` a column of W is a unit. `report.mine` marks them, to `digits`
    digits or to within ±`tolerance`. No `.data` or `.grad` is changed.
    """
    if layout not in LAYOUTS:
        raise ValueError(f'layout is "Wx", for W @ x, or "xW", for x @ W, but not {layout!r}')
    model = as_module(model)
    loss = checked_loss(loss, model)
    X, Y = _rows(model, x, y, loss)
    first = run(model, X[0].tolist())
    layers = [(calls[0].path, calls[0].layer) for calls in by_layer(first.calls)]
    names = {p: name for name, p in model.named_parameters().items()}
    for path, layer in layers:  # those that the model's parameters() leaves out
        own = (p for neuron in layer.neurons for p in neuron.parameters())
        names |= {p: f"{path}.{p.label}" for p in own if p not in names}
    sample = _sample(list(names), len(X))

    inputs, all_targets = ([row.tolist() for row in rows] for rows in (X, Y))

    def f() -> Value:
        losses = []
        for row, targets in zip(inputs, all_targets):
            alive()
            losses.append(loss_of(loss, result_of(model, row), targets))
        return losses[0] if len(losses) == 1 else mean(losses)

    root, rows = differences(f, names, sample)
    remarks = []
    if len(sample) < len(names):
        remarks.append(f"Differences were taken for {len(sample)} parameters, evenly spread.")
    batch = batch_of(model, X, Y, loss) if first.is_chain else None
    # A later row may take another branch than the first.
    chain = [flow._layer for flow in batch.layers] if batch and batch.is_chain else []
    if has_closed_form(chain, loss):
        exact, *nudged = (_closed_form(chain, Ws, X, Y, str(loss)) for Ws in _nudged(chain))
        for p in exact.keys() & rows.keys():
            rounding = max(abs(other[p] - exact[p]) for other in nudged)
            rows[p] = _with_closed_form(rows[p], exact[p], rounding, moved=p in sample)
    else:
        own_part = "activation or loss" if chain else "way of joining layers"
        remarks.append(f"The closed form is not available for your own {own_part}.")

    marks = None
    if mine is not None:
        numbers = {p: k for k, p in enumerate(names)}
        if batch and chain:
            layers = [(flow._path, flow._layer) for flow in batch.layers]
            reference = network_reference(batch, Y, loss, numbers)
        else:
            reference = graph_reference(root, list(names))
        questions = questions_for(layers, numbers, mine, layout)
        marks = mark(
            questions, key_of(rows.values()), reference, digits, tolerance, layout, len(X) > 1
        )
    return Report(list(rows.values()), marks, tuple(remarks))


def _rows(model: Module, x: Any, y: Any, loss: Loss) -> tuple[Array, Array]:
    x = x if isinstance(x, np.ndarray) else as_list(x)
    if not (np.ndim(x) == 2 if isinstance(x, np.ndarray) else x and np.ndim(x[0])):
        x, y = [checked_input(model, x)], [data_of(as_list(y))]
    y = as_list(y)
    y = [y] if len(x) == 1 and not (y and np.ndim(y[0])) else y
    if n_inputs(model) == len(x) != len(x[0]) or (len(y) == 1 < len(x) == np.size(y[0])):
        raise ValueError(
            f"x has {len(x)} rows of {len(x[0])} and y has {len(y)}, but each example must be a "
            "row, whatever the layout of W. If yours are columns, pass x.T and y.T"
        )
    if loss == "cross_entropy" and not is_ragged(y) and np.ndim(y) == 2 and len(y[0]) > 1:
        one_hot = np.isin(y, (0, 1)).all() and (np.sum(y, axis=1) == 1).all()
        if one_hot and len(output_shape(model, x[0])) == 1:  # else they are labels of positions
            y = np.argmax(y, axis=1)
    return checked_batch(model, x, y, loss)


def _sample(params: Sequence[Value], n_rows: int) -> set[Value]:
    """The parameters for which to take differences."""
    if not params:
        raise ValueError("this model has no parameters, so there is nothing to check")
    work = len(params) * n_rows
    if work > _MOST_WORK and n_rows > 1:
        raise ValueError(
            f"{n_rows:,} rows through {len(params):,} parameters are too many to check one number "
            f"at a time. Take {max(_MOST_WORK // len(params), 1):,} or fewer: a bug shows on a few"
        )
    n = min(len(params), max(20 // n_rows, 2, _DIFFERENCE_BUDGET // (work + 600 * (n_rows - 1))))
    return {params[i] for i in np.linspace(0, len(params) - 1, n).round().astype(int)}


def _with_closed_form(row: Row, exact: float, rounding: float, moved: bool) -> Row:
    row = replace(row, closed_form=exact)
    if abs(row.backprop - exact) <= 1e-9 * abs(exact) + 10 * rounding + 1e-300:
        return row if moved else replace(row, status="ok", note="")
    if row.status == "wrong":
        return row
    return replace(row, status="wrong", note="backpropagation is not the closed form")


def _nudged(layers: Sequence[LayerBase]) -> Iterator[list[Array]]:
    """The weights, then the same moved as rounding might, to see how much that matters."""
    Ws = [layer.W for layer in layers]
    yield Ws
    for seed in (0, 1):
        for size in (1e-13, -1e-13):
            rng = np.random.default_rng(seed)
            yield [W * (1 + size * rng.normal(size=W.shape)) for W in Ws]


def _closed_form(
    layers: Sequence[LayerBase], Ws: Sequence[Array], X: Array, Y: Array, loss: str
) -> Mapping[Value, float]:
    """A shared weight gets the sum over its places."""
    result: dict[Value, float] = {}
    for layer, flow in zip(layers, backpropagate(layers, X, Y, loss, Ws)):
        for neuron, row in zip(layer.neurons, np.column_stack([flow.dW, flow.db]).tolist()):
            for p, gradient in zip(neuron.parameters(), row):
                result[p] = result.get(p, 0.0) + gradient
    return result
