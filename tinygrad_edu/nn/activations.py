"""The activations that can be asked for by name."""

from collections.abc import Callable

import numpy as np

from .. import rules
from ..autodiff.gradients import grad
from ..engine import Value, apply
from ..support.arrays import Array

Activation = str | Callable[[Value], Value]

ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "linear": lambda z: z,
    "relu": Value.relu,
    "leaky_relu": Value.leaky_relu,
    "tanh": Value.tanh,
    "sigmoid": Value.sigmoid,
    "softplus": Value.softplus,
    "step": lambda z: apply("step", rules.step, z),
}
_NAMES = {g(Value(1))._rule: name for name, g in ACTIVATIONS.items() if name != "linear"}


def name_of(node: Value) -> str:
    """The name of the activation that made this node, or ""."""
    is_usual = node._operands[1:] in ((), (0.01,))  # a leaky ReLU may have another slope
    return _NAMES.get(node._rule, "") if is_usual else ""


def checked_activation(activation: Activation) -> Activation:
    if callable(activation) or (isinstance(activation, str) and activation in ACTIVATIONS):
        return activation
    raise ValueError(
        f"unknown activation {activation!r}: use one of {', '.join(ACTIVATIONS)}, "
        "or a function from Value to Value"
    )


def checked_nonlin(nonlin: bool) -> bool:
    if nonlin not in (True, False):
        raise TypeError(f"nonlin is True or False; did you mean activation={nonlin!r}?")
    return nonlin


def activation_title(activation: Activation) -> str:
    """The name as a textbook prints it."""
    if isinstance(activation, str):
        return activation.replace("relu", "ReLU").replace("_", " ")
    name = getattr(activation, "__name__", "")
    return name if name.isidentifier() else "custom"


def activate(g: Activation, z: Value) -> Value:
    h = g(z) if callable(g) else ACTIVATIONS[g](z)
    if not isinstance(h, Value):
        raise TypeError(f"an activation must return a Value but returned {h!r}")
    return h


def curve(g: Activation, zs: Array) -> tuple[Array, Array]:
    """g(z) and g′(z), each from a graph of the activation alone, however many nodes that takes."""
    alone = [Value(z) for z in zs.flat]
    hs = [activate(g, z) for z in alone]
    slopes = np.array([grad(h, z) for h, z in zip(hs, alone)])
    return np.reshape([h.data for h in hs], zs.shape), slopes.reshape(zs.shape)
