"""Neural networks made of scalars: a Neuron is g(w·x + b), a Layer is a list of them, and an MLP
feeds each Layer into the next.

>>> net = MLP.from_weights([([[1, 1], [1, 1]], [0, -1]), ([1, -2], 0)])
>>> [net(x).data for x in [(0, 0), (0, 1), (1, 0), (1, 1)]]
[0.0, 1.0, 1.0, 0.0]
"""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..autodiff.ops import Number, as_list, dot
from ..engine import Value
from ..support.arrays import Array, as_array, as_rows
from ..support.errors import size
from ..support.text import distinct
from ..tape.tape import outputs_of
from . import weights
from .activations import ACTIVATIONS, Activation, activation_title, checked_activation
from .weights import Seed

Inputs = Number | Iterable[Number]


class Module:
    """Anything with parameters. A subclass defines `__call__` and `parameters`."""

    def __call__(self, x: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, x)")

    def parameters(self) -> list[Value]:
        return []

    def named_parameters(self) -> dict[str, Value]:
        params = list(dict.fromkeys(self.parameters()))
        return dict(zip(distinct(p.label or "p" for p in params), params))

    def zero_grad(self) -> None:
        for p in self.parameters():
            p.grad = 0.0

    def predict(self, X: Any) -> Array:
        """The raw outputs for rows of inputs: shaped (n,) for one output, else (n, k)."""
        out = outputs_of(self, self.parameters(), as_rows(X, n_inputs(self)))
        return out[:, 0] if out.shape[1] == 1 else out


class Neuron(Module):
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
        self.nonlin = nonlin
        if activation is not None:
            self.activation = checked_activation(activation)
        w, b = weights.initial(init, size(nin, "nin"), _nout, seed)
        self.w = [Value(wi) for wi in w]
        self.b: Any = Value(b) if bias else None
        weights.label(self.w, self.b, layer=None, row=None)

    def __call__(self, x: Inputs) -> Value:
        z = self._score(x)  # w·x + b
        return self._activate(z)  # g(z)

    def _score(self, x: Inputs) -> Value:
        return dot(self.w, _inputs(x, len(self.w), "neuron"), self.b)

    def _activate(self, z: Value) -> Value:
        g = self.activation
        h = g(z) if callable(g) else ACTIVATIONS[g](z)
        if not isinstance(h, Value):
            raise TypeError(f"an activation must return a Value but returned {h!r}")
        return h

    def parameters(self) -> list[Value]:
        return [*self.w] if self.b is None else [*self.w, self.b]

    @property
    def nonlin(self) -> bool:
        return self.activation != "linear"

    @nonlin.setter
    def nonlin(self, nonlin: bool) -> None:
        if nonlin not in (True, False):
            raise TypeError(f"nonlin is True or False; did you mean activation={nonlin!r}?")
        if not nonlin or getattr(self, "activation", "linear") == "linear":
            self.activation = "relu" if nonlin else "linear"

    def __setattr__(self, name: str, new: Any) -> None:
        """Keep `w` and `b` trainable when plain numbers are assigned to them."""
        if name == "w":
            new = weights.assigned_all(getattr(self, "w", []), list(new))
        elif name == "b" and new is not None:
            new = weights.assigned(getattr(self, "b", None), new)
        super().__setattr__(name, new)

    def __repr__(self) -> str:
        name = activation_title(self.activation).replace(" ", "")
        return f"{name[0].upper()}{name[1:]}Neuron({len(self.w)})"


class Layer(Module):
    """`nout` neurons side by side: h = g(Wx + b). It takes the keywords of Neuron."""

    def __init__(self, nin: int, nout: int, *, seed: Seed = None, **options: Any) -> None:
        nout, rng = size(nout, "a layer's width"), weights.stream(seed)
        self.neurons = [Neuron(nin, seed=rng, _nout=nout, **options) for _ in range(nout)]
        for row, neuron in enumerate(self.neurons, 1):
            weights.label(neuron.w, neuron.b, layer=None, row=row)

    def __call__(self, x: Inputs) -> Any:
        x = _inputs(x, len(self.neurons[0].w), "layer")
        h = [neuron(x) for neuron in self.neurons]
        return h[0] if len(h) == 1 else h

    def parameters(self) -> list[Value]:
        return [p for neuron in self.neurons for p in neuron.parameters()]

    # The same weights as matrices. These are read-only copies: assign a whole W or b to change
    # them. A layer without biases shows zeros.

    @property
    def W(self) -> Array:
        return weights.snapshot([w.data for w in n.w] for n in self.neurons)

    @W.setter
    def W(self, W: Any) -> None:
        for neuron, row in zip(self.neurons, weights.shaped(W, self.W.shape, "W").tolist()):
            neuron.w = row

    @property
    def b(self) -> Array:
        return weights.snapshot(n.b.data if n.b else 0 for n in self.neurons)

    @b.setter
    def b(self, b: Any) -> None:
        if not all(n.b for n in self.neurons):
            raise ValueError("this layer has no biases: it was made with bias=False")
        for neuron, bias in zip(self.neurons, weights.shaped(b, self.b.shape, "b")):
            neuron.b = bias

    @property
    def dW(self) -> Array:
        return weights.snapshot([w.grad for w in n.w] for n in self.neurons)

    @property
    def db(self) -> Array:
        return weights.snapshot(n.b.grad if n.b else 0 for n in self.neurons)

    @property
    def activation(self) -> Activation:
        first = self.neurons[0].activation
        if any(n.activation != first for n in self.neurons):
            raise ValueError("the neurons of this layer have different activations")
        return first

    def __repr__(self) -> str:
        return f"Layer of {self.neurons}"


class MLP(Module):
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
        if not isinstance(nouts, Iterable):
            raise TypeError(f"nouts is a list of layer widths, such as [4, 1], not {nouts!r}")
        sizes, rng = [nin, *nouts], weights.stream(seed)
        if len(sizes) < 2:
            raise ValueError("an MLP needs at least one layer, but nouts is empty")
        gs = [checked_activation(activation)] * (len(sizes) - 2) + [checked_activation(output)]
        self.layers = [
            Layer(n, width, activation=g, bias=bias, init=init, seed=rng)
            for n, width, g in zip(sizes, sizes[1:], gs)
        ]
        for k, layer in enumerate(self.layers, 1):
            one_output = k == len(self.layers) and len(layer.neurons) == 1
            for row, neuron in enumerate(layer.neurons, 1):
                weights.label(neuron.w, neuron.b, layer=k, row=None if one_output else row)

    def __call__(self, x: Inputs) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def parameters(self) -> list[Value]:
        return [p for layer in self.layers for p in layer.parameters()]

    # That is the whole network. The rest of this file reads and writes its weights as matrices.

    @classmethod
    def from_weights(
        cls,
        layers: Iterable[tuple[Any, Any]],
        activation: Activation = "relu",
        output: Activation = "linear",
    ) -> MLP:
        """The network with these (W, b) pairs. W is (nout, nin); b is None for no bias."""
        pairs = [(np.atleast_2d(as_array(W, "W")), b) for W, b in layers]
        if not pairs:
            raise ValueError("from_weights needs at least one (W, b) pair")
        nin, nouts = pairs[0][0].shape[1], [len(W) for W, _ in pairs]
        model = cls(nin, nouts, activation=activation, output=output, seed=0)
        for k, (layer, (W, b)) in enumerate(zip(model.layers, pairs), 1):
            layer.W = weights.shaped(W, layer.W.shape, f"W of layer {k}")
            if b is None:
                for neuron in layer.neurons:
                    neuron.b = None
            else:
                layer.b = weights.shaped(b, layer.b.shape, f"b of layer {k}")
        return model

    def features(self, X: Any, layer: int = -2) -> Array:
        """What `layers[layer]` puts out for each row, shaped (n, width)."""
        if not -len(self.layers) <= layer < len(self.layers):
            raise IndexError(f"there is no layer {layer}: this MLP has {len(self.layers)}")
        front = MLP.__new__(MLP)
        front.layers = self.layers[: layer % len(self.layers) + 1]
        return front.predict(X).reshape(-1, len(front.layers[-1].neurons))

    def collapse(self) -> tuple[Array, Array]:
        """(W, b) of the single layer that is left when the activations are dropped."""
        W, b = np.array(self.layers[0].W), np.array(self.layers[0].b)
        for layer in self.layers[1:]:
            W, b = layer.W @ W, layer.W @ b + layer.b
        return W, b

    def state_dict(self) -> dict[str, Array]:
        """Copies of the weights, under the keys of the matching `torch.nn.Sequential`."""
        return {key: np.array(getattr(*slot)) for key, slot in self._slots().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Write the arrays of a `state_dict` into the weights: all of them, or on error none."""
        slots = self._slots()
        if set(state) != set(slots):
            raise ValueError(f"expected the keys {list(slots)} but got {list(state)}")
        new = {key: weights.shaped(state[key], getattr(*slots[key]).shape, key) for key in slots}
        for key, (layer, attribute) in slots.items():
            setattr(layer, attribute, new[key])

    def _slots(self) -> dict[str, tuple[Layer, str]]:
        slots = {}
        for k, layer in enumerate(self.layers):
            slots[f"{2 * k}.weight"] = layer, "W"
            if layer.neurons[0].b:
                slots[f"{2 * k}.bias"] = layer, "b"
        return slots

    def __setattr__(self, name: str, new: Any) -> None:
        if name in ("activation", "output") and type(self) is MLP:  # a subclass may have a use
            raise AttributeError(f"an MLP ignores a new .{name}: assign each neuron's .activation")
        super().__setattr__(name, new)

    def __repr__(self) -> str:
        return f"MLP of {self.layers}"


def _inputs(x: Inputs, n: int, what: str) -> list[Number]:
    x = as_list(x)
    if len(x) != n:
        hint = ". For many rows, use predict(X)" if x and isinstance(x[0], list) else ""
        raise ValueError(f"this {what} takes {n} inputs but got {len(x)}: {reprlib.repr(x)}{hint}")
    return x


def n_inputs(model: Module) -> int | None:
    """How many inputs a Neuron, Layer or MLP takes. Of another Module it is not known."""
    first = model.layers[0] if isinstance(model, MLP) and model.layers else model
    first = first.neurons[0] if isinstance(first, Layer) else first
    return len(first.w) if isinstance(first, Neuron) else None
