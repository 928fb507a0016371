"""The weights of a Neuron, a Layer and an MLP as matrices, and guards on what is assigned to them.

Each class here is the base of its namesake in layers.py, which keeps that file to the mathematics.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import singledispatch
from typing import Any, TypeVar

import numpy as np

from ..autodiff.gradients import value_array
from ..engine import Value
from ..support.arrays import Array, as_array, as_rows
from ..support.text import listing
from . import weights
from .activations import Activation, activation_title, checked_nonlin
from .module import Module, Slots, write_slots
from .readonly import snapshot
from .weights import shaped

Network = TypeVar("Network", bound="MLPBase")


@singledispatch
def dense_layers(model: object) -> list[tuple[Array, Array | None, str]]:
    """W, b and the activation of each layer. `foreign/` registers how any network is read."""
    raise TypeError(f"cannot read a {type(model).__name__} as dense layers")


class _Plain(Module):
    def _fixed_inputs(self) -> int | None:
        layers = plain_layers(self)
        return sizes_of(layers)[0] if layers else None

    def _with_extras(self, slots: Slots) -> Slots:
        """These, and whatever else a subclass holds."""
        held = {p for slot in slots.values() for p in slot.flat}
        return slots | {k: s for k, s in Module._slots(self).items() if not held.issuperset(s.flat)}


class NeuronBase(_Plain):
    w: list[Value]
    b: Any
    activation: Activation

    @property
    def nonlin(self) -> bool:
        return self.activation != "linear"

    @nonlin.setter
    def nonlin(self, nonlin: bool) -> None:
        """For micrograd scripts, which assign it."""
        if not checked_nonlin(nonlin) or getattr(self, "activation", "linear") == "linear":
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

    def _slots(self) -> Slots:
        return self._with_extras(layer_of([self])._matrices())


class LayerBase(_Plain):
    """`W`, `b`, `dW` and `db` are read-only copies: assign a whole W or b to change them.

    A layer without biases shows zeros.
    """

    neurons: list[Any]

    @property
    def W(self) -> Array:
        return snapshot([w.data for w in n.w] for n in self.neurons)

    @W.setter
    def W(self, W: Any) -> None:
        for neuron, row in zip(self.neurons, shaped(W, self.W.shape, "W").tolist()):
            neuron.w = row

    @property
    def b(self) -> Array:
        return snapshot(n.b.data if n.b else 0 for n in self.neurons)

    @b.setter
    def b(self, b: Any) -> None:
        if not all(n.b for n in self.neurons):
            raise ValueError("this layer has no biases: it was made with bias=False")
        for neuron, bias in zip(self.neurons, shaped(b, self.b.shape, "b")):
            neuron.b = bias

    @property
    def dW(self) -> Array:
        return snapshot([w.grad for w in n.w] for n in self.neurons)

    @property
    def db(self) -> Array:
        return snapshot(n.b.grad if n.b else 0 for n in self.neurons)

    @property
    def activation(self) -> Activation:
        first: Activation = self.neurons[0].activation
        if any(n.activation != first for n in self.neurons):
            raise ValueError("the neurons of this layer have different activations")
        return first

    def __repr__(self) -> str:
        return f"Layer of {self.neurons}"

    def _matrices(self) -> Slots:
        slots = {"weight": value_array([n.w for n in self.neurons])}
        biases = [n.b for n in self.neurons if n.b]
        return slots | ({"bias": value_array(biases)} if biases else {})

    def _slots(self) -> Slots:
        return self._with_extras(self._matrices())


class MLPBase(_Plain):
    layers: list[Any]

    def __setstate__(self, state: Any) -> None:
        """A pickle holds the labels as plain text. Those that are ours become symbols again."""
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        vars(self).update(attributes or {})
        for name, value in slots.items():
            setattr(self, name, value)
        with suppress(AttributeError, TypeError):  # a layer of the user's own has no such labels
            for k, layer in enumerate(self.layers, 1):
                weights.label_layer(layer.neurons, k, k == len(self.layers), restore=True)

    @classmethod
    def from_weights(
        cls: type[Network],
        layers: Iterable[tuple[Any, Any]],
        activation: Activation = "relu",
        output: Activation = "linear",
    ) -> Network:
        """The network with these (W, b) pairs. W is (nout, nin); b is None for no bias."""
        if isinstance(layers, Mapping):
            raise TypeError("from_weights takes a list of pairs, as in [(W1, b1), (W2, b2)]")
        plain = ([x.tolist() if hasattr(x, "tolist") else x for x in pair] for pair in layers)
        pairs = [(np.atleast_2d(as_array(W, "W")), b) for W, b in plain]
        if not pairs:
            raise ValueError("from_weights needs at least one (W, b) pair")
        if not _fit_together(pairs) and _fit_together([(W.T, b) for W, b in pairs]):
            raise ValueError(
                f"the shapes {listing(W.shape for W, _ in pairs)} fit the layout x @ W, but here a "
                "row of W is a unit, as in W @ x. Pass each W.T"
            )
        nin, nouts = pairs[0][0].shape[1], [len(W) for W, _ in pairs]
        model = cls(nin, nouts, activation=activation, output=output, seed=0)  # type: ignore[call-arg]
        for k, (layer, (W, b)) in enumerate(zip(model.layers, pairs), 1):
            layer.W = shaped(W, layer.W.shape, f"W of layer {k}")
            if b is None:
                for neuron in layer.neurons:
                    neuron.b = None
            else:
                layer.b = shaped(b, layer.b.shape, f"b of layer {k}")
        return model

    @classmethod
    def from_model(cls: type[Network], model: Any) -> Network:
        """A copy of a plain stack of dense layers: your own, on your own engine, or PyTorch's."""
        layers = dense_layers(model)
        copy = cls.from_weights((W, b) for W, b, _ in layers)
        for layer, (_, _, activation) in zip(copy.layers, layers):
            for neuron in layer.neurons:
                neuron.activation = activation
        return copy

    def features(self, X: Any, layer: int = -2) -> Array:
        """What `layers[layer]` puts out for each row, shaped (n, width)."""
        if not -len(self.layers) <= layer < len(self.layers):
            raise IndexError(f"there is no layer {layer}: this MLP has {len(self.layers)}")
        front = self.layers[: layer % len(self.layers) + 1]
        nin, *_, width = sizes_of(front)
        return np.reshape(_Chain(front).predict(as_rows(X, nin)), (-1, width))

    def collapse(self) -> tuple[Array, Array]:
        """(W, b) of the single layer that is left when the activations are dropped."""
        W, b = np.array(self.layers[0].W), np.array(self.layers[0].b)
        for layer in self.layers[1:]:
            W, b = layer.W @ W, layer.W @ b + layer.b
        return W, b

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        layers = self._matrices()  # a subclass that holds more may be given just these
        write_slots(layers if set(state) == set(layers) else self._slots(), state)

    def _matrices(self) -> Slots:
        """The keys are those of a `torch.nn.Sequential`, in which activations count too."""
        return {
            f"{2 * k}.{key}": slot
            for k, layer in enumerate(self.layers)
            for key, slot in layer._matrices().items()
        }

    def _slots(self) -> Slots:
        return self._with_extras(self._matrices())

    def __setattr__(self, name: str, new: Any) -> None:
        if name in ("activation", "output") and _is_ours(type(self)):  # a subclass may use it
            raise AttributeError(f"an MLP ignores a new .{name}: assign each neuron's .activation")
        super().__setattr__(name, new)

    def __repr__(self) -> str:
        return f"MLP of {self.layers}"


class _Chain(Module):
    def __init__(self, layers: list[Any]) -> None:
        self.layers = layers

    def __call__(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x


def layer_of(neurons: list[Any]) -> LayerBase:
    """The matrices of any neurons that take the same inputs."""
    layer = LayerBase()
    layer.neurons = neurons
    return layer


def plain_layers(model: Module) -> list[LayerBase] | None:
    """The layers of an MLP, Layer or Neuron, unless some `__call__` in it is the user's own."""
    callables: list[Module]
    if isinstance(model, NeuronBase):
        layers, callables = [layer_of([model])], [model]
    elif isinstance(model, MLPBase | LayerBase):
        layers = model.layers if isinstance(model, MLPBase) else [model]
        if not all(isinstance(layer, LayerBase) for layer in layers):
            return None
        callables = [model, *layers, *(n for layer in layers for n in layer.neurons)]
    else:
        return None
    return layers if all(_is_ours(kind.__call__) for kind in {*map(type, callables)}) else None


def sizes_of(layers: Iterable[LayerBase]) -> list[int]:
    """The number of inputs, then the width of each layer."""
    first, *_ = layers = list(layers)
    return [len(first.neurons[0].w), *(len(layer.neurons) for layer in layers)]


def _fit_together(pairs: list[tuple[Array, Any]]) -> bool:
    widths = [len(W) for W, _ in pairs]
    biases = all(b is None or np.size(b) == len(W) for W, b in pairs)
    return biases and widths[:-1] == [W.shape[1] for W, _ in pairs[1:]]


def _is_ours(thing: Any) -> bool:
    return bool(getattr(thing, "__module__", "") == f"{__package__}.layers")
