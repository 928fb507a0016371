"""Neural networks made of scalars: a Neuron is g(w·x + b), a Layer is a list of them, and an MLP
feeds each Layer into the next. Their base classes add views such as `layer.W`, and guard what
is assigned to a weight.

>>> net = MLP.from_weights([([[1, 1], [1, 1]], [0, -1]), ([1, -2], 0)])
>>> [net(x).data for x in [(0, 0), (0, 1), (1, 0), (1, 1)]]
[0.0, 1.0, 1.0, 0.0]
"""

from collections.abc import Iterable
from typing import Any

from ..autodiff.ops import Number, dot
from ..engine import Value
from ..support.errors import size
from . import weights
from .activations import Activation, activate, checked_activation, checked_nonlin
from .matrices import LayerBase, MLPBase, NeuronBase
from .notes import note
from .weights import Seed

Inputs = Number | Iterable[Number]


class Neuron(NeuronBase):
    """h = g(z) with z = w·x + b."""

    def __init__(
        self,
        nin: int,
        nonlin: bool = True,
        *,
        activation: Activation | None = None,
        bias: bool = True,
        init: str | None = None,
        seed: Seed = None,
        _nout: int = 1,
    ) -> None:
        usual = getattr(self, "activation", "relu")  # a subclass may have chosen another
        usual = usual if checked_nonlin(nonlin) else "linear"
        self.activation = usual if activation is None else checked_activation(activation)
        w, b = weights.initial(init, size(nin, "nin"), _nout, seed)  # drawn at random
        self.w = [Value(wi) for wi in w]
        self.b = Value(b) if bias else None
        weights.label(self.w, self.b)

    def __call__(self, x: Inputs) -> Value:
        x = weights.checked_inputs(x, len(self.w), "neuron")
        z = dot(self.w, x, self.b)  # w·x + b
        h = activate(self.activation, z)  # g(z)
        note(self, x, z, h)  # for the pictures
        return h

    def parameters(self) -> list[Value]:
        return [*self.w] if self.b is None else [*self.w, self.b]


class Layer(LayerBase):
    """`nout` neurons side by side: h = g(Wx + b). It takes the keywords of Neuron."""

    def __init__(self, nin: int, nout: int, *, seed: Seed = None, **options: Any) -> None:
        nout, rng = size(nout, "a layer's width"), weights.stream(seed)
        self.neurons = [Neuron(nin, seed=rng, _nout=nout, **options) for _ in range(nout)]
        weights.label_layer(self.neurons)

    def __call__(self, x: Inputs) -> Any:
        x = weights.checked_inputs(x, len(self.neurons[0].w), "layer")
        h = [neuron(x) for neuron in self.neurons]
        return h[0] if len(h) == 1 else h

    def parameters(self) -> list[Value]:
        return [p for neuron in self.neurons for p in neuron.parameters()]


class MLP(MLPBase):
    """Layers of the widths `nouts`: hidden ones with `activation`, the last with `output`."""

    def __init__(
        self,
        nin: int,
        nouts: Iterable[int],
        *,
        activation: Activation = "relu",
        output: Activation = "linear",
        bias: bool = True,
        init: str | None = None,
        seed: Seed = None,
    ) -> None:
        sizes, rng = [nin, *weights.widths(nouts)], weights.stream(seed)
        gs = [checked_activation(activation)] * (len(sizes) - 2) + [checked_activation(output)]
        self.layers = [
            Layer(n, width, activation=g, bias=bias, init=init, seed=rng)
            for n, width, g in zip(sizes, sizes[1:], gs)
        ]
        for k, layer in enumerate(self.layers, 1):
            weights.label_layer(layer.neurons, k, is_output=k == len(self.layers))

    def __call__(self, x: Inputs) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def parameters(self) -> list[Value]:
        return [p for layer in self.layers for p in layer.parameters()]
