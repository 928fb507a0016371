"""What each call of a layer sees on a batch of rows, forward and back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..autodiff.gradients import grad
from ..losses import Loss, loss_of
from ..nn import Module
from ..nn.activations import Activation, curve
from ..nn.calls import Call, layer_paths, run
from ..nn.matrices import LayerBase, plain_layers
from ..support.arrays import Array
from ..support.errors import NumericError
from ..tape.outputs import flattened
from .analytic import CURVES, Pass, backpropagate, matrices_of
from .checked_example import data_of


class Stage(NamedTuple):
    """One call of a layer."""

    path: str
    name: str
    layer: LayerBase
    numbers: Pass
    in_longest: Any = slice(None)  # its rows that make the most calls


class Batch(NamedTuple):
    stages: list[Stage]
    outputs: Array  # a row for each example, or for each position of a sequence
    errors: Array  # ∂L/∂f
    is_chain: bool


def batch_of(model: Module, X: Any, Y: Any, loss: Loss) -> Batch:
    layers = plain_layers(model) or []
    if matrices := matrices_of(layers, loss):  # the same numbers, hundreds of times as fast
        passes = backpropagate(matrices, X, Y, str(loss))
        names = [f"layer {k}" for k in range(1, len(layers) + 1)]
        return Batch(
            [*map(Stage, names, names, layers, passes)], passes[-1].h, passes[-1].upstream, True
        )
    return batch_of_calls(model, X, Y, loss)


def batch_of_calls(model: Module, X: Any, Y: Any, loss: Loss) -> Batch:
    """From the real `model(x)`. A call that only some rows make has only those rows."""
    paths, outputs, errors, is_chain = layer_paths(model), [], [], True
    seen: dict[tuple[int, int], tuple[Call, list[Sequence[Any]]]] = {}
    longest: list[tuple[int, int]] = []
    for x, y in zip(X, Y):
        forward = run(model, x.tolist(), paths)
        nodes = [v for call in forward.calls for v in call.h + call.z]
        loose = [v for v in forward.outputs if hasattr(v, "grad")]
        slopes = iter(grad(loss_of(loss, forward.result, y.tolist()), nodes + loose).tolist())
        keys = [(id(call.layer.neurons[0]), call.turn) for call in forward.calls]
        for key, call in zip(keys, forward.calls):
            upstream, delta = ([next(slopes) for _ in call.z] for _ in range(2))
            rows = seen.setdefault(key, (call, []))[1]
            rows.append(
                [
                    data_of(call.inputs),
                    data_of(call.z),
                    data_of(call.h),
                    upstream,
                    delta,
                    len(forward.calls),
                ]
            )
        width = flattened(forward.result)[1][-1]
        outputs.append(np.reshape(data_of(forward.outputs), (-1, width)))
        errors.append([next(slopes) if hasattr(v, "grad") else 0 for v in forward.outputs])
        longest = max(longest, keys, key=len)  # the row whose calls give the order
        is_chain &= forward.is_chain and len(seen) == len(forward.calls)
    stages = []
    for call, rows in [*map(seen.pop, longest), *seen.values()]:
        inputs, z, h, upstreams, deltas, n_calls = (
            np.array(column, float) for column in zip(*rows)
        )
        numbers = Pass(inputs, z, h, upstreams, curve(call.layer.activation, z)[1], deltas)
        stages.append(Stage(call.path, call.name, call.layer, numbers, n_calls == n_calls.max()))
    F = np.vstack(outputs)
    return Batch(stages, F, np.concatenate(errors).reshape(F.shape), is_chain)


def slope_at(g: Activation, at: Array) -> Array:
    """g′ at these points, or all NaN if g, like log, has no value at one of them."""
    try:
        return (curve(g, at) if callable(g) else CURVES[g](at))[1]
    except NumericError:
        return at * np.nan
