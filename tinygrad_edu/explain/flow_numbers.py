"""The numbers of one example's way forward and back, which words and pictures then show."""

from dataclasses import dataclass

from ..engine import Value
from ..losses import Loss
from ..nn.activations import Activation, activation_title
from ..support.arrays import Array
from .wiring import Wiring

FLAT = 0.05  # an activation with a slope below this starves its unit of gradient


@dataclass(frozen=True, eq=False)
class LayerFlow:
    """The numbers of one call of a layer. Over its calls, a layer's `dW` and `db` add up."""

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
class FlowNumbers:
    loss: float
    root: Value  # the graph, with x, y, z, h, f and L labelled
    layers: list[LayerFlow]
    x: Array
    y: Array
    _loss: Loss
    _wiring: Wiring | None  # None for a plain MLP, in which each layer feeds the next
    _positions: int  # over which the loss is a mean


def killer(upstream: float, slope: float) -> str | None:
    """Which factor of δ = upstream × slope stops the error: "upstream", "slope" or neither."""
    if upstream == 0:
        return "upstream"
    return "slope" if abs(slope) < FLAT else None
