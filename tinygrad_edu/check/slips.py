"""Backpropagation with a student's slip built in, to see whether it gives their numbers."""

from collections.abc import Iterator

from ..autodiff.gradients import flow_along
from ..engine import Value, topological_order
from ..nn.activations import ACTIVATIONS
from .marking import Gradients

_ACTIVATIONS = {g(Value(1))._rule for g in ACTIVATIONS.values()} - {None}
_MOST_LAYERS = 12  # each variant costs a backward pass


def activation_slips(root: Value) -> Iterator[tuple[str, str, Gradients]]:
    """The gradients if g′ is left out, or taken at h: everywhere, or in one layer."""
    order = topological_order(root)
    depth: dict[Value, int] = {}  # how many activations deep a node is
    for node in order:
        depth[node] = max(map(depth.__getitem__, node.parents), default=0)
        depth[node] += node._rule in _ACTIVATIONS
    units = [node for node in order if node._rule in _ACTIVATIONS and len(node.parents) == 1]
    layers = sorted({depth[node] for node in units})
    groups = [layers, layers[:-1], *([k] for k in layers[-_MOST_LAYERS:])]
    for group in dict.fromkeys(map(tuple, filter(None, groups))):
        chosen = [node for node in units if depth[node] in group]
        words = "g′ left out: the error must be multiplied by the slope of each activation."
        yield "missing_slope", words, _backward(order, dict.fromkeys(chosen, 1.0))
        words = "g′ taken at h instead of z: the slope belongs at the activation's input."
        yield "slope_at_h", words, _backward(order, {h: _slope_at_output(h) for h in chosen})


def _slope_at_output(h: Value) -> float:
    assert h._rule
    return h._rule(h.data, *h._operands[1:])[1]


def _backward(order: list[Value], slopes: dict[Value, float]) -> Gradients:
    gradients = dict.fromkeys(order, 0.0) | {order[-1]: 1.0}
    for node in reversed(order):
        for parent, local in zip(node.parents, node.local_grads):
            gradients[parent] += flow_along(slopes.get(node, local), gradients[node])
    return gradients
