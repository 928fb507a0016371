"""The numbers of one example's way forward and back, which words and pictures then show."""

from dataclasses import dataclass

from ..engine import Value
from ..layerwise.layer_flow import FLAT, LayerFlow
from ..losses import Loss
from ..support.arrays import Array
from .wiring import Wiring


@dataclass(frozen=True, eq=False, repr=False)
class FlowNumbers:
    loss: float
    root: Value  # the graph, with x, y, z, h, f and L labelled
    layers: list[LayerFlow]
    x: Array
    y: Array
    _loss: Loss
    _wiring: Wiring | None  # None for an MLP, in which each layer feeds the next
    _positions: int  # over which the loss is a mean
    _f: Array  # the model's outputs


def killer(upstream: float, slope: float) -> str | None:
    """Which factor of δ = upstream × slope stops the error: "upstream", "slope" or neither."""
    if upstream == 0:
        return "upstream"
    return "slope" if abs(slope) < FLAT else None
