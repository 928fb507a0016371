"""A network's gradients three ways: backpropagation, the closed form and finite differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..autodiff.ops import as_list, mean
from ..engine import Value
from ..foreign.nodes import numbers_in
from ..foreign.roles import Roles
from ..foreign.stack import read_network
from ..layerwise.calls import by_layer, result_of, run
from ..layerwise.checked_example import (
    checked_batch,
    checked_input,
    data_of,
    output_shape,
)
from ..layerwise.closed_form import backpropagate, has_closed_form
from ..layerwise.passes import Batch, batch_of
from ..losses import Loss, checked_loss, loss_of
from ..nn import MLP, Module, n_inputs
from ..nn.matrices import LayerBase
from ..support.arrays import Array, is_ragged
from ..support.named_losses import facts_of
from ..support.progress import alive, waiting
from .by_hand.answers import LAYOUTS, questions_for
from .by_hand.marking import mark
from .by_hand.mistakes import graph_reference, network_reference
from .gradcheck import differences, key_of, on_sampling, spread
from .gradient_report import GradientReport, Row
from .their_backward import add_their_backward

_DIFFERENCE_BUDGET = 500_000  # differences × rows × parameters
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
) -> GradientReport:
    """Check every gradient of the loss on one example, or of its mean over a batch of rows.

    `mine` holds your own gradients, as [(dW1, db1), (dW2, db2)] or {"dW1": …, "db1": …}, with None
    for gaps. With `layout="xW"` a column of W is a unit. `report.mine` marks them, to `digits`
    digits or to within ±`tolerance`. No `.data` or `.grad` is changed. For a network on another
    engine, it is that engine's backward pass that is compared.

    An answer must be within half a unit of the last of `digits` significant digits: 3, or 5 for
    unrounded gradients of a batch or of arrays. If it has at most `digits` + 2 decimals, so many
    decimals will do too, unless its whole layer would round to 0; its sign and first digit must be
    right. At a kink either slope passes. None and NaN are unanswered, so for a complete sheet ask
    for `mine.answered == mine.total`. A vector may be flat, a row or a column. For a model that is
    no plain stack, the pairs follow the first calls of its layers, keys may be like "cell.weight",
    and only sign, factor, transposed, missing_slope and slope_at_h are looked for. A step too early
    that fewer than four units show, and a slope at a lone output, are named only if three digits
    match.

    A row is also wrong if the closed form differs by over 1e-9 of the gradient, beyond rounding.
    Above about 700 parameters, or fewer on a batch, differences are taken for a sample. It takes up
    to 2,000,000 rows × parameters. It moves the weights, so give each thread a copy of the model.
    """
    if layout not in LAYOUTS:
        raise ValueError(f'layout is "Wx", for W @ x, or "xW", for x @ W, but not {layout!r}')
    reading = None if isinstance(model, Module) else read_network(model)
    model = MLP.from_model(reading) if reading else model
    loss = checked_loss(loss, model)
    X, Y = _rows(model, x, y, loss)
    first = run(model, X[0].tolist())
    layers = [(calls[0].path, calls[0].layer) for calls in by_layer(first.calls)]
    names = _names(model, layers)
    sample = _sample(list(names), len(X))
    root, rows = differences(partial(_mean_loss, model, X, Y, loss), names, sample)
    batch = batch_of(model, X, Y, loss) if first.is_chain else None
    batch = batch if batch and batch.is_chain else None  # a later row may take another branch
    remarks = on_sampling(sample, names) + _add_closed_form(rows, sample, batch, X, Y, loss)

    marks = None
    if mine is not None:
        numbers = {p: k for k, p in enumerate(names)}
        if batch:
            layers = [(flow._path, flow._layer) for flow in batch.layers]
            reference = network_reference(batch, Y, loss, numbers)
        else:
            reference = graph_reference(root, list(names))
        questions, key = questions_for(layers, numbers, mine, layout), key_of(rows.values())
        marks = mark(questions, key, reference, digits, tolerance, layout, len(X) > 1)
    if reading and batch:
        remarks += add_their_backward(rows, model, reading, X, batch.errors / len(X))
    return GradientReport(list(rows.values()), marks, tuple(remarks))


def _names(model: Module, layers: Sequence[tuple[str, LayerBase]]) -> dict[Value, str]:
    names = {p: name for name, p in model.named_parameters().items()}
    for path, layer in layers:  # those that the model's parameters() leaves out
        own = (p for neuron in layer.neurons for p in neuron.parameters())
        names |= {p: f"{path}.{p.label}" for p in own if p not in names}
    return names


def _mean_loss(model: Module, X: Any, Y: Any, loss: Loss) -> Value:
    losses = []
    for row, targets in zip(X, Y):
        alive()
        losses.append(loss_of(loss, result_of(model, row.tolist()), targets.tolist()))
    return losses[0] if len(losses) == 1 else mean(losses)


def _add_closed_form(
    rows: dict[Value, Row], sample: set[Value], batch: Batch | None, X: Array, Y: Array, loss: Loss
) -> list[str]:
    """This changes the rows, or returns a remark on why it cannot."""
    chain = [flow._layer for flow in batch.layers] if batch else []
    if not has_closed_form(chain, loss):
        own_part = "activation or loss" if chain else "way of joining layers"
        return [f"The closed form is not available for your own {own_part}."]
    exact, *nudged = (_closed_form(chain, Ws, X, Y, str(loss)) for Ws in _nudged(chain))
    for p in exact.keys() & rows.keys():
        rounding = max(abs(other[p] - exact[p]) for other in nudged)
        rows[p] = _with_closed_form(rows[p], exact[p], rounding, moved=p in sample)
    return []


def _rows(model: Module, x: Any, y: Any, loss: Loss) -> tuple[Array, Array]:
    x, y = _plain(x, n_inputs(model)), _plain(y, 0)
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
    if facts_of(loss).by_index and not is_ragged(y) and np.ndim(y) == 2 and len(y[0]) > 1:
        one_hot = np.isin(y, (0, 1)).all() and (np.sum(y, axis=1) == 1).all()
        if one_hot and len(output_shape(model, x[0])) == 1:  # else they are labels of positions
            y = np.argmax(y, axis=1)
    return checked_batch(model, x, y, loss)


def _plain(given: Any, row_size: int | None) -> Any:
    """The numbers in another engine's nodes. One row may have come as a row or as a column."""
    first, roles = given, Roles()
    while (isinstance(first, list | tuple) or getattr(first, "dtype", "") == "O") and len(first):
        first = first[0]
    if isinstance(first, Value) or not roles.is_node(first):
        return given
    numbers = numbers_in(given, roles)
    return numbers.ravel() if numbers.size == row_size else numbers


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
    return spread(params, _DIFFERENCE_BUDGET // (work + 600 * (n_rows - 1)), max(20 // n_rows, 2))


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
