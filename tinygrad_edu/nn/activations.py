"""The activations that can be asked for by name."""

from collections.abc import Callable

from .. import rules
from ..engine import Value, apply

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


def checked_activation(activation: Activation) -> Activation:
    if callable(activation) or (isinstance(activation, str) and activation in ACTIVATIONS):
        return activation
    raise ValueError(
        f"unknown activation {activation!r}: use one of {', '.join(ACTIVATIONS)}, "
        "or a function from Value to Value"
    )


def activation_title(activation: Activation) -> str:
    """The name as a textbook prints it."""
    if isinstance(activation, str):
        return activation.replace("relu", "ReLU").replace("_", " ")
    name = getattr(activation, "__name__", "")
    return name if name.isidentifier() else "custom"
