"""`compare` on someone else's network: our copy gives the truth, and their backward is judged."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Value, topological_order
from ..foreign.closures import faults
from ..foreign.errors import ReadError, TheirError
from ..foreign.mirror import Mirror
from ..foreign.stack import Reading
from ..nn import MLP
from ..support.arrays import Array
from .gradient_report import Row


def add_their_backward(
    rows: dict[Value, Row], copy: MLP, reading: Reading, X: Array, douts: Array
) -> list[str]:
    """Put their gradients into the rows, and return remarks. `douts` is ∂L/∂f for each row."""
    network, weights, stack = reading
    with network.borrowed():
        try:
            network.learn_to_call(X[0])
            runs = (network.gradients(weights, network.run(x), dout) for x, dout in zip(X, douts))
            theirs = sum(runs, np.zeros(len(weights)))
            outputs = network.run(X[0])
        except (TheirError, ReadError) as error:
            rows |= {
                p: replace(row, status="unresolved", backprop=np.nan) for p, row in rows.items()
            }
            return [f"Your backward could not be run: {error}"]
        is_single = network.dialect.array(outputs[0], "data").dtype != np.float64
        has_kinks = any(row.status == "kink" for row in rows.values())
        for layer, (W, b, _) in zip(copy.layers, stack):
            params = [p for neuron in layer.neurons for p in neuron.parameters()]
            entries = (W if b is None else np.column_stack([W, b])).ravel()
            # tanh′ = 1 − t² is rounded at the size of 1, however small it is.
            allowed = (1e-5 if is_single else 1e-9) * max(abs(theirs).max(), abs(douts).max())
            for p, entry in zip(params, entries):
                rows[p] = _judged(rows[p], float(theirs[entry]), allowed, has_kinks)
                if network.dialect.is_frozen(weights.nodes[weights.owner[entry]]):
                    rows[p] = replace(rows[p], status="unresolved", note="it is frozen")
        is_wrong = any(row.status == "wrong" for row in rows.values())
        return [_cause(outputs)] if is_wrong else []


def _judged(row: Row, theirs: float, allowed: float, has_kinks: bool) -> Row:
    agrees = abs(theirs - row.backprop) <= allowed + 1e-4 * abs(row.backprop)
    if agrees or row.status == "kink":
        return replace(row, backprop=theirs)
    may_be_a_kink = has_kinks and row.numeric is None  # at which any slope will do
    return replace(row, backprop=theirs, status="unresolved" if may_be_a_kink else "wrong")


def _cause(outputs: list[Any]) -> str:
    try:
        causes = faults(topological_order(Mirror().graph(outputs[0])))
    except TypeError:  # their graph cannot be read
        causes = []
    if causes:
        return f"In your engine, {'; '.join(causes)}."
    return "To find the cause, run check_network."
