"""Backpropagation as the textbook writes it, with matrices:

    z = W h + b        δ = (Wₙₑₓₜᵀ δₙₑₓₜ) ⊙ g′(z)        ∂L/∂W = δ hᵀ        ∂L/∂b = δ

It does its own calculus, with no Value and nothing from rules.py, so that it is an independent
witness for the engine. Examples are rows, so W h is written `h @ W.T`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..losses import Loss
from ..nn import Module
from ..support.arrays import Array
from ..support.errors import NumericError
from .checked_example import Example, checked_example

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
    slope: Array
    delta: Array


def analytic_gradients(
    model: Module, x: Any, y: Any, loss: Loss = "squared"
) -> list[tuple[Array, Array]]:
    """(∂L/∂W, ∂L/∂b) for each layer, from the matrix formula. Without biases, ∂L/∂b is zeros."""
    example = checked_example(model, x, y, loss)
    layers = matrices_of(example)
    if layers is None:
        raise ValueError(
            "the closed form knows only the activations and losses that have names. "
            "For a function of your own, use compare or gradcheck."
        )
    return [
        (dW, db if layer.neurons[0].b else np.zeros_like(db))
        for layer, (dW, db) in zip(example.layers, closed_form(layers, example))
    ]


def matrices_of(example: Example) -> list[Matrices] | None:
    """The network as matrices, or None if an activation or the loss has no closed form here."""
    gs = [layer.activation for layer in example.layers]
    if any(map(callable, [*gs, example.loss])):
        return None
    return [Matrices(layer.W, layer.b, CURVES[str(g)]) for layer, g in zip(example.layers, gs)]


def closed_form(
    layers: Sequence[Matrices], example: Example, backward_weights: Sequence[Array] = ()
) -> list[tuple[Array, Array]]:
    X, Y, loss_slope = example.x[None], example.y[None], LOSS_SLOPES[str(example.loss)]
    passes = backpropagate(layers, X, Y, loss_slope, backward_weights)
    return [(np.outer(p.delta, p.inputs), p.delta[0]) for p in passes]


@np.errstate(over="ignore", invalid="ignore")  # 1/cosh² may overflow on its way to 0
def backpropagate(
    layers: Sequence[Matrices],
    X: Array,
    Y: Array,
    loss_slope: LossSlope,
    backward_weights: Sequence[Array] = (),
) -> list[Pass]:
    """Forward, then backward. `backward_weights` replace each W on the way back."""
    forward, h = [], X
    for k, (W, b, g) in enumerate(layers, 1):
        inputs, z = h, h @ W.T + b
        if not np.isfinite(z).all():
            raise NumericError(f"z = Wx + b overflows in layer {k}")
        h, slope = g(z)
        forward.append((inputs, z, h, slope))

    passes, upstream = [], loss_slope(h, Y)
    weights = backward_weights or [layer.W for layer in layers]
    for W, (inputs, z, h, slope) in zip(reversed(weights), reversed(forward)):
        delta = upstream * slope
        passes.append(Pass(inputs, z, h, slope, delta))
        upstream = delta @ W
    return passes[::-1]
