"""One checked example (x, y) for a network, as the checks and explanations take it."""

from typing import Any, NamedTuple

from ..autodiff.gradients import grad
from ..autodiff.ops import as_list
from ..engine import Value
from ..losses import Loss, checked_loss, loss_of
from ..nn import MLP, Layer, Module, Neuron
from ..nn.matrices import sizes_of as sizes_of
from ..support.arrays import Array, as_array, as_targets


class Example(NamedTuple):
    layers: list[Layer]
    x: Array
    y: Array
    loss: Loss


def checked_example(model: Module, x: Any, y: Any, loss: Loss) -> Example:
    layers, loss = layers_of(model), checked_loss(loss, model)
    x, y = _numbers(x, "x"), _numbers(y, "y")
    nin, *_, nout = sizes_of(layers)
    if len(x) != nin:
        raise ValueError(f"this network takes {nin} inputs but got {len(x)}")
    return Example(layers, x, as_targets([y], 1, nout, loss)[0], loss)


def layers_of(model: Module) -> list[Layer]:
    """The layers of an MLP. A lone Layer or Neuron counts as a network of one layer."""
    if isinstance(model, Neuron):
        layer = Layer.__new__(Layer)
        layer.neurons = [model]
        layers = [layer]
    elif isinstance(model, MLP | Layer):
        layers = model.layers if isinstance(model, MLP) else [model]
    else:
        raise TypeError(
            f"expected an MLP, Layer or Neuron but got {type(model).__name__}. "
            "For any other graph, use gradcheck, chain_rule and draw_dot."
        )
    for part in (model, *layers, *(n for layer in layers for n in layer.neurons)):
        if type(part).__call__ not in (MLP.__call__, Layer.__call__, Neuron.__call__):
            raise TypeError(
                f"{type(part).__name__} has a __call__ of its own, so g(Wx + b) may not describe "
                "it. Pass your function as activation=, or use gradcheck, chain_rule and draw_dot."
            )
    return layers


def loss_and_slopes(loss: Loss, f: Array, y: Array) -> list[float]:
    """L, then ∂L/∂f for each of one example's outputs."""
    outputs = [Value(score) for score in f]
    L = loss_of(loss, outputs[0] if len(outputs) == 1 else outputs, y.tolist())
    return [L.data, *grad(L, outputs)]


def _numbers(values: Any, name: str) -> Array:
    array = as_array([v.data if isinstance(v, Value) else v for v in as_list(values)], name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one example, not an array of the shape {array.shape}")
    return array
