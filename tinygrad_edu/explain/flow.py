"""The error's way back through a network, layer by layer, read from the scalar graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..autodiff.gradients import fresh_gradients, grad
from ..autodiff.ops import dot
from ..check.checked_example import checked_example
from ..engine import Value, topological_order
from ..losses import Loss, loss_of
from ..nn import Module, Neuron
from ..nn.activations import Activation, activate, activation_title
from ..support.arrays import Array
from ..support.text import Printed
from .flow_text import headline, story
from .notation import input_name, output_name, unit_name

FLAT = 0.05  # an activation with a slope below this starves its unit of gradient


@dataclass(frozen=True, eq=False)
class LayerFlow:
    """One layer's numbers, forward and back."""

    inputs: Array  # x, or the layer before's h
    W: Array
    b: Array
    z: Array
    h: Array
    upstream: Array  # ∂L/∂h
    slope: Array  # g′(z)
    delta: Array  # ∂L/∂z = upstream × slope
    dW: Array
    db: Array
    _activation: Activation
    _has_bias: bool

    def _state(self, unit: int) -> str:
        """What is special about a unit's slope here, or ""."""
        g, z, slope = self._activation, self.z[unit], self.slope[unit]
        if z == 0 and g in ("relu", "leaky_relu", "step"):
            return f"on the kink, slope taken as {slope:g}"
        if abs(slope) >= FLAT:
            return ""
        if g == "relu":
            return "switched off"
        return f"{activation_title(g)} is {'almost flat' if slope else 'flat'} here"


@dataclass(frozen=True, eq=False, repr=False)
class Flow(Printed):
    loss: float
    root: Value  # the graph, with x, y, z, h, f and L labelled
    layers: list[LayerFlow]
    x: Array
    y: Array
    _loss: Loss

    def _text(self) -> str:
        return story(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        from ..draw.flow import draw_flow

        return draw_flow(self)._repr_mimebundle_(**options)


class RootNotes(NamedTuple):
    """What `draw_dot(flow.root)` needs and cannot read from the graph."""

    gradients: dict[Value, float]  # of the parameters, whose own .grad is left as it was
    headline: str


def error_flow(model: Module, x: Any, y: Any, loss: Loss = "squared") -> Flow:
    """Run one example forward and backward. The model's `.grad` stays as it was."""
    layers, x, y, loss = checked_example(model, x, y, loss)
    h = [Value(xi, label=input_name(i)) for i, xi in enumerate(x)]
    stages = []
    for k, layer in enumerate(layers):
        inputs, z = h, [dot(neuron.w, h, neuron.b) for neuron in layer.neurons]
        h = [activate(neuron.activation, zi) for neuron, zi in zip(layer.neurons, z)]
        for i, (zi, hi) in enumerate(zip(z, h)):  # with no activation they are one node
            if k < len(layers) - 1:
                zi.label, hi.label = (unit_name(letter, k, i, len(layers)) for letter in "zh")
            else:
                zi.label, hi.label = (output_name(letter, i, len(h)) for letter in "zf")
        stages.append((layer, inputs, z, h))

    targets: list[Any] = y.tolist()  # a loss of the user's own gets plain numbers, as in compare
    if not callable(loss):
        targets = [Value(yi, label=output_name("y", i, len(y))) for i, yi in enumerate(y)]
    root = loss_of(loss, h[0] if len(h) == 1 else h, targets)
    root.label = "L"

    # The nodes made here keep their gradients. Those from outside get their old ones back.
    outside = [v for v in topological_order(root) if not v.parents and v._rule is None]
    own = {*stages[0][1], *(t for t in targets if isinstance(t, Value))}
    borrowed = [*model.parameters(), *(v for v in outside if v not in own)]
    with fresh_gradients(borrowed):
        root.backward()
        gradients = {p: p.grad for p in borrowed}
        flows = [
            LayerFlow(
                inputs=_data(inputs),
                W=np.array(layer.W),
                b=np.array(layer.b),
                z=_data(z),
                h=_data(h),
                upstream=_grads(h),
                slope=np.array([_slope(n, zi) for n, zi in zip(layer.neurons, z)]),
                delta=_grads(z),
                dW=np.array(layer.dW),
                db=np.array(layer.db),
                _activation=layer.activation,
                _has_bias=layer.neurons[0].b is not None,
            )
            for layer, inputs, z, h in stages
        ]
    flow = Flow(root.data, root, flows, x, y, loss)
    vars(root)["_from_flow"] = RootNotes(gradients, headline(flow))
    return flow


def killer(upstream: float, slope: float) -> str | None:
    """Which factor of δ = upstream × slope stops the error: "upstream", "slope" or neither."""
    if upstream == 0:
        return "upstream"
    return "slope" if abs(slope) < FLAT else None


def _slope(neuron: Neuron, z: Value) -> float:
    """g′(z), from a graph of the activation alone, however many nodes that takes."""
    alone = Value(z.data)
    return float(grad(activate(neuron.activation, alone), alone))


def _data(values: list[Value]) -> Array:
    return np.array([v.data for v in values])


def _grads(values: list[Value]) -> Array:
    return np.array([v.grad for v in values])
