"""The numbers of one call of a layer, forward and back, which every report and picture reads."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..nn.activations import Activation, activation_title
from ..nn.matrices import LayerBase
from ..support.arrays import Array

FLAT = 0.05  # an activation with a slope below this starves its unit of gradient


@dataclass(frozen=True, eq=False)
class LayerFlow:
    """Over its calls, a layer's `dW` and `db` add up.

    For a batch, they are those of the mean loss, and the vectors have a row for each example.
    """

    name: str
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
    _layer: LayerBase = field(repr=False)
    _path: str = field(repr=False)  # the name, without the number of the call
    _in_longest: Any = field(repr=False)  # the rows of a batch that make the most calls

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


@np.errstate(over="ignore", invalid="ignore")
def layer_flow(
    layer: LayerBase,
    name: str,
    forward: tuple[Array, Array, Array],
    backward: tuple[Array, Array, Array],
    path: str = "",
    in_longest: Any = slice(None),
) -> LayerFlow:
    """From (inputs, z, h) and (upstream, slope, δ), with ∂L/∂W = δ inputsᵀ and ∂L/∂b = δ."""
    (inputs, z, h), biased = forward, [neuron.b is not None for neuron in layer.neurons]
    rows, deltas = np.atleast_2d(inputs, backward[2])
    dW, db = deltas.T @ rows / len(rows), np.where(biased, deltas.mean(axis=0), 0.0)
    W, b = np.array(layer.W), np.array(layer.b)
    arrays = inputs, W, b, z, h, *backward, dW, db
    return LayerFlow(name, *arrays, layer.activation, biased[0], layer, path or name, in_longest)
