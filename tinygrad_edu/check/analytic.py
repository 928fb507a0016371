"""Backpropagation as the textbook writes it, with matrices:

    z = W h + b        δ = (Wₙₑₓₜᵀ δₙₑₓₜ) ⊙ g′(z)        ∂L/∂W = δ hᵀ        ∂L/∂b = δ

It does its own calculus, with no Value and nothing from rules.py, so that it is an independent
witness for the engine. Examples are rows, so W h is written `h @ W.T`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..losses import Loss, checked_loss
from ..nn import Module
from ..nn.calls import Run, run
from ..nn.matrices import LayerBase, plain_layers
from ..support.arrays import Array
from ..support.errors import NumericError
from .checked_example import checked_input, checked_target

Curve = Callable[[Array], tuple[Array, Array]]  # z -> g(z), g′(z)
LossSlope = Callable[[Array, Array], Array]  # f, y -> ∂L/∂f


def _sigmoid(z: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -z)))


def _softmax_minus_one_hot(f: Array, y: Array) -> Array:
    p = np.exp(f - f.max(axis=1, keepdims=True))
    p /= p.sum(axis=1, keepdims=True)
    is_label = np.arange(f.shape[1]) == y
    others = np.where(is_label, 0, p)
    return np.asarray(others - is_label * others.sum(axis=1, keepdims=True))


CURVES: dict[str, Curve] = {
    "linear": lambda z: (z, np.ones_like(z)),
    "relu": lambda z: (np.maximum(z, 0), np.where(z > 0, 1.0, 0.0)),
    "leaky_relu": lambda z: (np.maximum(z, 0.01 * z), np.where(z > 0, 1.0, 0.01)),
    "tanh": lambda z: (np.tanh(z), 1 / np.cosh(z) ** 2),
    "sigmoid": lambda z: (_sigmoid(z), _sigmoid(z) * _sigmoid(-z)),
    "softplus": lambda z: (np.logaddexp(0, z), _sigmoid(z)),
    "step": lambda z: (np.where(z > 0, 1.0, 0.0), np.zeros_like(z)),
}

LOSS_SLOPES: dict[str, LossSlope] = {
    "squared": lambda f, y: f - y,
    "logistic": lambda f, y: (1 - y) * _sigmoid(f) - y * _sigmoid(-f),  # sigmoid(f) − y
    "cross_entropy": _softmax_minus_one_hot,
    "hinge": lambda f, y: np.where(y * f < 1, -y, 0.0),
}


class Matrices(NamedTuple):
    W: Array
    b: Array
    g: Curve


class Pass(NamedTuple):
    """One layer's numbers, a row for each example."""

    inputs: Array
    z: Array
    h: Array
    upstream: Array
    slope: Array
    delta: Array

    @property
    def gradients(self) -> tuple[Array, Array]:
        """(∂L/∂W, ∂L/∂b) of the mean loss."""
        return self.delta.T @ self.inputs / len(self.z), self.delta.mean(axis=0)


def analytic_gradients(
    model: Module, x: Any, y: Any, loss: Loss = "squared"
) -> list[tuple[Array, Array]]:
    """(∂L/∂W, ∂L/∂b) for each layer, from the matrix formula. Without biases, ∂L/∂b is zeros."""
    x, loss = checked_input(model, x), checked_loss(loss, model)
    layers = plain_layers(model) or chain_of(run(model, x.tolist()))
    matrices = matrices_of(layers, loss)
    if not matrices:
        raise ValueError(
            "the closed form knows only layers that each feed the next, with activations and a "
            "loss that have names. For anything else, use compare or gradcheck."
        )
    y = checked_target(y, [0.0] * len(layers[-1].neurons), loss)
    gradients = (p.gradients for p in backpropagate(matrices, x[None], y[None], str(loss)))
    return [
        (dW, db if layer.neurons[0].b else np.zeros_like(db))
        for layer, (dW, db) in zip(layers, gradients)
    ]


def chain_of(forward: Run) -> list[LayerBase]:
    """The layers, if each feeds the next and nothing else happens. Otherwise none."""
    return [call.layer for call in forward.calls] if forward.is_chain else []


def matrices_of(layers: Sequence[LayerBase], loss: Loss) -> list[Matrices]:
    """The layers as matrices, or none if an activation or the loss has no closed form here."""
    gs = [layer.activation for layer in layers]
    if any(map(callable, [*gs, loss])):
        return []
    return [Matrices(layer.W, layer.b, CURVES[str(g)]) for layer, g in zip(layers, gs)]


@np.errstate(over="ignore", invalid="ignore")  # 1/cosh² may overflow on its way to 0
def backpropagate(layers: Sequence[Matrices], X: Array, Y: Array, loss: str) -> list[Pass]:
    """Forward, then backward."""
    forward, h = [], X
    for k, (W, b, g) in enumerate(layers, 1):
        inputs, z = h, h @ W.T + b
        if not np.isfinite(z).all():
            raise NumericError(f"z = Wx + b overflows in layer {k}")
        h, slope = g(z)
        forward.append((inputs, z, h, slope))

    passes, upstream = [], LOSS_SLOPES[loss](h, Y)
    for layer, (inputs, z, h, slope) in zip(reversed(layers), reversed(forward)):
        delta = upstream * slope
        passes.append(Pass(inputs, z, h, upstream, slope, delta))
        upstream = delta @ layer.W
    return passes[::-1]
