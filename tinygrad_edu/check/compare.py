"""A network's gradients three ways: backpropagation, the closed form and finite differences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..autodiff.gradients import value_array
from ..engine import Value
from ..losses import Loss, loss_of
from ..nn import Module
from ..nn.weights import matrix_name
from ..support.arrays import Array
from ..support.text import subscript
from .analytic import Matrices, closed_form, matrices_of
from .checked_example import Example, checked_example
from .gradcheck import accepted, differences
from .marking import Gradients, Question, mark
from .report import Report, Row
from .slips import activation_slips

# Each difference costs a few forward passes, so checking all P parameters grows as P².
_DIFFERENCE_BUDGET = 500_000


def compare(
    model: Module,
    x: Any,
    y: Any,
    loss: Loss = "squared",
    *,
    mine: Any = None,
    digits: int = 3,
    tolerance: float = 0,
) -> Report:
    """Check every gradient of the loss on one example. No `.data` or `.grad` is changed.

    `mine` holds gradients worked out by hand, as [(dW1, db1), (dW2, db2)], with None or NaN for
    gaps. `report.mine` marks them, to `digits` digits or to within ±`tolerance`.
    """
    example = checked_example(model, x, y, loss)
    names = {p: name for name, p in model.named_parameters().items()}
    params = list(names)
    n_moved = min(len(params), max(20, _DIFFERENCE_BUDGET // len(params)))
    sample = {params[i] for i in np.linspace(0, len(params) - 1, n_moved).round().astype(int)}

    def f() -> Value:
        return loss_of(example.loss, model(example.x.tolist()), example.y.tolist())

    root, rows = differences(f, names, sample)
    remarks = []
    if len(sample) < len(params):
        remarks.append(f"Differences were taken for {len(sample)} parameters, evenly spread.")
    layers = matrices_of(example)
    if layers is None:
        remarks.append("The closed form is not available for your own activation or loss.")
    else:
        exact = _by_parameter(example, closed_form(layers, example))
        nudged = [_by_parameter(example, closed_form(m, example)) for m in _nudged(layers)]
        for p, row in rows.items():
            rounding = max(abs(other[p] - exact[p]) for other in nudged)
            rows[p] = _with_closed_form(row, exact[p], rounding, moved=p in sample)

    def slipped() -> Iterator[tuple[str, str, Gradients]]:
        yield from activation_slips(root)
        if layers:
            turned = [m.W.T if len(m.W) == len(m.W.T) else m.W for m in layers]
            words = "A transposed matrix: the error goes back through Wᵀ, not W."
            yield "transposed", words, _by_parameter(example, closed_form(layers, example, turned))

    marks = None
    if mine is not None:
        marks = mark(_questions(example, mine), names, accepted(rows), slipped, digits, tolerance)
    return Report(list(rows.values()), marks, tuple(remarks))


def _with_closed_form(row: Row, exact: float, rounding: float, moved: bool) -> Row:
    row = replace(row, closed_form=exact)
    if abs(row.backprop - exact) <= 1e-9 * abs(exact) + 10 * rounding + 1e-300:
        return row if moved else replace(row, status="ok", note="")
    if row.status == "wrong":
        return row
    return replace(row, status="wrong", note="backpropagation is not the closed form")


def _nudged(layers: Sequence[Matrices]) -> Iterator[list[Matrices]]:
    """The network with its weights moved as rounding might, to see how much that matters."""
    for seed in (0, 1):
        for size in (1e-13, -1e-13):
            rng = np.random.default_rng(seed)
            yield [m._replace(W=m.W * (1 + size * rng.normal(size=m.W.shape))) for m in layers]


def _by_parameter(example: Example, gradients: Sequence[tuple[Array, Array]]) -> Gradients:
    """A shared weight gets the sum over its places."""
    result: dict[Value, float] = {}
    for layer, (dW, db) in zip(example.layers, gradients):
        for neuron, row, bias in zip(layer.neurons, dW.tolist(), db.tolist()):
            for p, gradient in zip(neuron.parameters(), [*row, bias]):
                result[p] = result.get(p, 0.0) + gradient
    return result


def _questions(example: Example, mine: Any) -> list[Question]:
    """Each layer's W and b beside the answers for them, last layer first."""
    pairs = list(mine) if isinstance(mine, list | tuple) else None
    if pairs is None:
        raise TypeError("mine is a list with one (dW, db) pair per layer, first layer first")
    n = len(example.layers)
    questions = []
    for k, (layer, pair) in enumerate(zip(example.layers, pairs + [None] * n), 1):
        if not (isinstance(pair, list | tuple) and len(pair) == 2):
            pair = pair, None
        W = value_array([neuron.w for neuron in layer.neurons])
        b = value_array([neuron.b for neuron in layer.neurons if neuron.b])
        questions.append(Question(f"∂L/∂b{subscript(k)}", f"layer {k}", b, pair[1]))
        questions.append(Question(f"∂L/∂{matrix_name(k, n, len(W))}", f"layer {k}", W, pair[0]))
    extra = [Question(f"pair {k}", "", value_array([]), 1) for k in range(n + 1, len(pairs) + 1)]
    return questions[::-1] + extra
