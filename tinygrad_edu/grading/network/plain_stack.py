"""What only a plain stack shows: layers without an activation, and units that start alike."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...check.slip import Slip
from ...foreign.stack import Stack
from ...nn.activations import activation_title
from ...support.arrays import Array
from ...support.text import count, vector
from ..feedback import Report
from .ideas import slip

_RANGES = {"tanh": "between −1 and 1", "sigmoid": "between 0 and 1", "relu": "at 0 or above"}


def layer_slips(
    stack: Stack, w: Array, inputs: int, ready_made: bool, report: Report
) -> Iterator[Slip]:
    shape = "-".join(map(str, [nin := stack[0].W.shape[1], *(len(layer.W) for layer in stack)]))
    *hidden, last = (layer.activation for layer in stack)
    if {*hidden} == {"linear"}:
        evidence = f"It computes a {shape} network with no activation in any hidden layer."
        if ready_made:
            report.notes.append(f"{evidence} Its layers collapse into one.")
        else:
            yield slip("linear", "The layers collapse into one.", evidence)
    elif "linear" in hidden:
        k = hidden.index("linear") + 1
        report.notes.append(f"Layer {k} has no activation, so it and the next act as one.")
    yield from _alike(stack, w)
    if last in _RANGES:
        report.notes.append(
            f"The last layer ends in {activation_title(last)}, so the outputs stay "
            f"{_RANGES[last]}. The targets must lie there too."
        )
    if inputs % nin:
        report.notes.append(f"It reads {count(nin, 'input')}, but x has {inputs}.")


def _alike(stack: Stack, w: Array) -> Iterator[Slip]:
    for k, (layer, after) in enumerate(zip(stack, stack[1:]), 1):
        units = np.column_stack([layer.W, after.W.T, *([] if layer.b is None else [layer.b])])
        [(unit, n)] = Counter(map(tuple, w[units].tolist())).most_common(1)
        if n > 1:
            evidence = (
                f"{n} of its {len(units)} units have the weights {vector(unit[: layer.W.shape[1]])}"
                ", the same bias, and the same weights to the next layer."
            )
            yield slip("symmetric", f"Units of layer {k} start alike, and stay alike.", evidence)
            return
