"""Backpropagation as the textbook writes it, with matrices:

    z = W h + b        δ = (Wₙₑₓₜᵀ δₙₑₓₜ) ⊙ g′(z)        ∂L/∂W = δ hᵀ        ∂L/∂b = δ

It does its own calculus, with no Value and nothing from rules.py, so that it is an independent
witness for the engine. Examples are rows, so W h is written `h @ W.T`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..losses import Loss, checked_loss
from ..nn import Module
from ..nn.matrices import LayerBase
from ..support.arrays import Array
from ..support.errors import NumericError
from ..support.named_losses import NAMED, sigmoid
from .calls import chain_of
from .checked_example import checked_input, checked_target
from .layer_flow import LayerFlow, layer_flow

Curve = Callable[[Array], tuple[Array, Array]]  # z -> g(z), g′(z)

CURVES: dict[str, Curve] = {
    "linear": lambda z: (z, np.ones_like(z)),
    "relu": lambda z: (np.maximum(z, 0), np.where(z > 0, 1.0, 0.0)),
    "leaky_relu": lambda z: (np.maximum(z, 0.01 * z), np.where(z > 0, 1.0, 0.01)),
    "tanh": lambda z: (np.tanh(z), 1 / np.cosh(z) ** 2),
    "sigmoid": lambda z: (sigmoid(z), sigmoid(z) * sigmoid(-z)),
    "softplus": lambda z: (np.logaddexp(0, z), sigmoid(z)),
    "step": lambda z: (np.where(z > 0, 1.0, 0.0), np.zeros_like(z)),
}


def analytic_gradients(
    model: Module, x: Any, y: Any, loss: Loss = "squared"
) -> list[tuple[Array, Array]]:
    """(∂L/∂W, ∂L/∂b) for each layer, from the matrix formula. Without biases, ∂L/∂b is zeros."""
    x, loss = checked_input(model, x), checked_loss(loss, model)
    layers = chain_of(model, x.tolist())
    if not has_closed_form(layers, loss):
        raise ValueError(
            "the closed form knows only layers that each feed the next, with activations and a "
            "loss that have names. For anything else, use compare or gradcheck."
        )
    y = checked_target(y, [0.0] * len(layers[-1].neurons), loss)
    return [(flow.dW, flow.db) for flow in backpropagate(layers, x[None], y[None], str(loss))]


def has_closed_form(layers: Sequence[LayerBase], loss: Loss) -> bool:
    return bool(layers) and not any(map(callable, [loss, *(layer.activation for layer in layers)]))


@np.errstate(over="ignore", invalid="ignore")  # 1/cosh² may overflow on its way to 0
def backpropagate(
    layers: Sequence[LayerBase], X: Array, Y: Array, loss: str, Ws: Sequence[Array] = ()
) -> list[LayerFlow]:
    """Forward, then backward, with the layers' own weights or with `Ws`."""
    Ws, forward, h = Ws or [layer.W for layer in layers], [], X
    for k, (layer, W) in enumerate(zip(layers, Ws), 1):
        inputs, z = h, h @ W.T + layer.b
        if not np.isfinite(z).all():
            raise NumericError(f"z = Wx + b overflows in layer {k}")
        h, slope = CURVES[str(layer.activation)](z)
        forward.append((layer, f"layer {k}", W, (inputs, z, h), slope))

    flows, upstream = [], NAMED[loss].slope(h, Y)
    for layer, name, W, numbers, slope in reversed(forward):
        delta = upstream * slope
        flows.append(layer_flow(layer, name, numbers, (upstream, slope, delta)))
        upstream = delta @ W
    return flows[::-1]
