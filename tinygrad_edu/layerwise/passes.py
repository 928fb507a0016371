"""What each call of a layer sees on a batch of rows, forward and back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..autodiff.gradients import grad
from ..autodiff.rows import flattened
from ..losses import Loss, loss_of
from ..nn import Module
from ..nn.activations import Activation, curve
from ..nn.matrices import plain_layers
from ..support.arrays import Array
from ..support.errors import NumericError
from ..support.progress import counted
from .calls import Call, layer_paths, run
from .checked_example import data_of
from .closed_form import CURVES, backpropagate, has_closed_form
from .layer_flow import LayerFlow, layer_flow


class Batch(NamedTuple):
    layers: list[LayerFlow]  # one for each call
    outputs: Array  # a row for each example, or for each position of a sequence
    errors: Array  # ∂L/∂f
    is_chain: bool


def batch_of(model: Module, X: Any, Y: Any, loss: Loss) -> Batch:
    layers = plain_layers(model) or []
    if has_closed_form(layers, loss):  # the same numbers, hundreds of times as fast
        flows = backpropagate(layers, X, Y, str(loss))
        return Batch(flows, flows[-1].h, flows[-1].upstream, True)
    return batch_of_calls(model, X, Y, loss)


def batch_of_calls(model: Module, X: Any, Y: Any, loss: Loss) -> Batch:
    """From the real `model(x)`. A call that only some rows make has only those rows."""
    paths, outputs, errors, is_chain = layer_paths(model), [], [], True
    seen: dict[tuple[int, int], tuple[Call, list[Sequence[Any]]]] = {}
    longest: list[tuple[int, int]] = []
    for x, y in counted([*zip(X, Y)], "row"):
        forward = run(model, x.tolist(), paths)
        nodes = [v for call in forward.calls for v in call.h + call.z]
        loose = [v for v in forward.outputs if hasattr(v, "grad")]
        slopes = iter(grad(loss_of(loss, forward.result, y.tolist()), nodes + loose).tolist())
        keys = [(id(call.layer.neurons[0]), call.turn) for call in forward.calls]
        for key, call in zip(keys, forward.calls):
            upstream, delta = ([next(slopes) for _ in call.z] for _ in range(2))
            numbers = [data_of(call.inputs), data_of(call.z), data_of(call.h), upstream, delta]
            seen.setdefault(key, (call, []))[1].append([len(forward.calls), *numbers])
        width = flattened(forward.result)[1][-1]
        outputs.append(np.reshape(data_of(forward.outputs), (-1, width)))
        errors.append([next(slopes) if hasattr(v, "grad") else 0 for v in forward.outputs])
        longest = max(longest, keys, key=len)  # the row whose calls give the order
        is_chain &= forward.is_chain and len(seen) == len(forward.calls)
    flows = []
    for call, rows in [*map(seen.pop, longest), *seen.values()]:
        n_calls, inputs, z, h, upstreams, deltas = (np.array(c, float) for c in zip(*rows))
        back, most = (upstreams, curve(call.layer.activation, z)[1], deltas), n_calls.max()
        flows.append(
            layer_flow(call.layer, call.name, (inputs, z, h), back, call.path, n_calls == most)
        )
    F = np.vstack(outputs)
    return Batch(flows, F, np.concatenate(errors).reshape(F.shape), is_chain)


def slope_at(g: Activation, at: Array) -> Array:
    """g′ at these points, or all NaN if g, like log, has no value at one of them."""
    try:
        return (curve(g, at) if callable(g) else CURVES[g](at))[1]
    except NumericError:
        return at * np.nan
