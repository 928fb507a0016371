"""The ways in which a layer is written, each as a plain Function of its float arrays.

Every call runs on copies and from one seed. So running statistics and dropout repeat exactly, and
nothing of the caller's changes.
"""

import copy
import inspect
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ...check.arrays.slopes import Arrays
from ...foreign.errors import ReadError, TheirError, their_code
from ...foreign.spelling import takes
from ...support.arrays import Array
from ...support.text import count, distinct, listing, printable
from ..feedback import Report

_GRADIENTS = "d{}", "d_{}", "grad_{}", "grad{}", "g{}", "{}_grad", "{}_gradient", "dl_d{}", "dld{}"
Path = tuple[str, ...]


class Pair:
    """out, cache = forward(*args), and gradients = backward(dout, cache)."""

    def __init__(self, layer: Any, args: Sequence[Any], settings: dict[str, Any]) -> None:
        self.layer, self.args, self.settings, self.changed = layer, args, settings, set[str]()
        self.rivals: list[str] = []  # the other arguments that a lone gradient would fit
        function = self._function()
        self.title = printable(getattr(function, "__name__", "").strip("<>") or "the layer", 60)
        if not takes(partial(function, **settings), len(args)):
            raise TypeError(f"{self.title} cannot be called with {count(len(args), 'argument')}")
        names = [f"argument{k}" for k in range(1, len(args) + 1)]
        with suppress(ValueError):  # compiled code does not say
            for k, p in zip(range(len(args)), inspect.signature(function).parameters.values()):
                names[k] = p.name if p.kind < p.VAR_POSITIONAL else names[k]
        self.places = {name: k for k, name in enumerate(names) if is_floats(args[k])}
        self.inputs = {name: np.array(args[k], float) for name, k in self.places.items()}

    def find_weights(self) -> None:
        """Add to `inputs` the arrays that the layer holds itself."""

    def add_findings(self, report: Report) -> None:
        """What the calls have shown beside the gradients."""
        if self.changed:
            report.notes.append(
                f"The backward pass changes {listing(sorted(self.changed))} in place. Whatever "
                "uses that afterwards, such as another branch or a later line, gets other numbers."
            )

    def forward(self, inputs: Arrays) -> Any:
        out = self._start(self._copies(inputs)[0])[0]
        if not isinstance(out, np.ndarray | np.floating | float) or np.asarray(out).dtype == object:
            raise ReadError(f"its output is a {type(out).__name__}, and not one NumPy array")
        return out

    def backward(self, inputs: Arrays, dout: Array) -> dict[str, Any]:
        state, arrays = self._copies(inputs)
        cache = self._start(state)[1]
        arrays["dout"] = dout.copy()
        before = {name: array.copy() for name, array in arrays.items()}
        with their_code():
            gradients = self._finish(arrays["dout"] if dout.ndim else float(dout), cache)
        self.changed |= {name for name in before if (before[name] != arrays[name]).any()}
        return gradients

    def _copies(self, inputs: Arrays) -> tuple[Any, dict[str, Array]]:
        args: list[Any] = [
            None if k in self.places.values() else x for k, x in enumerate(self.args)
        ]
        args = copy.deepcopy(args)
        for name, k in self.places.items():
            args[k] = inputs[name].copy()
        np.random.seed(0)
        random.seed(0)
        return args, {name: args[k] for name, k in self.places.items()}

    def _call(self, forward: Any, args: Any) -> Any:
        with their_code():
            return forward(*args, **copy.deepcopy(self.settings))

    def _function(self) -> Any:
        return self.layer[0]

    def _start(self, args: Any) -> tuple[Any, Any]:
        result = self._call(self._function(), args)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ReadError("its forward pass does not return two things")
        return result[0], result[1]

    def _finish(self, dout: Any, cache: Any) -> dict[str, Any]:
        if not takes(self.layer[1], 2):
            raise ReadError("its backward pass does not take (dout, cache)")
        return self._by_name(self.layer[1](dout, cache))

    def _by_name(self, gradients: Any) -> dict[str, Any]:
        if isinstance(gradients, Mapping):
            return {name: gradients.get(f"d{name}", gradients.get(name)) for name in self.places}
        listed = list(gradients) if isinstance(gradients, tuple | list) else [gradients]
        listed = [g for g in listed if g is not None] if listed[len(self.places) :] else listed
        if len(listed) > len(self.places):
            raise ReadError(
                f"it returns {count(len(listed), 'gradient')}, but the arrays of floats among its "
                f"arguments are {listing(self.places) or 'none'}. An array of integers is taken "
                "for labels: for an input, use dtype=float"
            )
        if len(listed) == 1:  # as in loss(X, y, W), which returns dW
            fitting = [n for n in self.places if self.inputs[n].shape == np.shape(listed[0])]
            self.rivals = fitting[1:]
            if fitting and isinstance(self, Loss):
                return {fitting[0]: listed[0]}
        return dict(zip(self.places, listed))


class Loss(Pair):
    """loss, dx = function(*args)."""

    def _function(self) -> Any:
        return self.layer

    def _start(self, args: Any) -> tuple[Any, Any]:
        result = self._call(self.layer, args)
        if not isinstance(result, tuple | list) or len(result) < 2 or np.size(result[0]) != 1:
            raise ReadError("a lone function must return (loss, dx), with one number as loss")
        return result[0], result[1] if len(result) == 2 else result[1:]

    def _finish(self, dout: Any, cache: Any) -> dict[str, Any]:
        scale, gradients = np.asarray(dout).item(), self._by_name(cache).items()
        return {name: scale * np.asarray(g) for name, g in gradients if g is not None}


class Object(Pair):
    """out = layer.forward(*args), and dx = layer.backward(dout), with .dW beside .W."""

    def __init__(self, layer: Any, args: Sequence[Any], settings: dict[str, Any]) -> None:
        super().__init__(layer, args, settings)
        self.title, self.weights = type(layer).__name__, dict[str, Path]()

    def find_weights(self) -> None:
        """They are the arrays that a forward pass leaves alone. The others are its notes."""
        (layer, args), _ = self._copies(self.inputs)
        before = {path: (array, array.copy()) for path, array in arrays_in(layer)}
        self._start((layer, args))
        kept = [
            path
            for path, array in arrays_in(layer)
            if path in before and array is before[path][0] and (array == before[path][1]).all()
        ]
        gradients = {_gradient_of(path, before) for path in kept}
        paths = [*{id(before[p][0]): p for p in reversed(kept) if p not in gradients}.values()][
            ::-1
        ]
        names = distinct([*self.inputs, *(printable(".".join(path)) for path in paths)])
        self.weights = dict(zip(names[len(self.inputs) :], paths))
        self.inputs |= {name: before[path][1].astype(float) for name, path in self.weights.items()}

    def _function(self) -> Any:
        return getattr(self.layer, "forward", self.layer)

    def _copies(self, inputs: Arrays) -> tuple[Any, dict[str, Array]]:
        try:
            with their_code():
                layer = copy.deepcopy(self.layer)
        except TheirError as crash:
            raise ReadError(f"it cannot be copied ({printable(crash.error, 80)})") from None
        (args, arrays), held = super()._copies(inputs), dict(arrays_in(layer))
        for name, path in self.weights.items():
            arrays[name], held[path][...] = held[path], inputs[name]
            if gradient := _gradient_of(path, held):
                held[gradient][...] = 0  # backward may add to it
        return (layer, args), arrays

    def _start(self, state: Any) -> tuple[Any, Any]:
        layer, args = state
        return self._call(getattr(layer, "forward", layer), args), layer

    def _finish(self, dout: Any, layer: Any) -> dict[str, Any]:
        if not takes(layer.backward, 1):
            raise ReadError("its backward pass does not take dout alone")
        gradients, held = self._by_name(layer.backward(dout)), dict(arrays_in(layer))
        return gradients | {n: held.get(_gradient_of(p, held)) for n, p in self.weights.items()}


def is_floats(thing: Any) -> bool:
    return isinstance(thing, np.ndarray) and thing.dtype.kind == "f"


def arrays_in(thing: Any, path: Path = ()) -> Iterator[tuple[Path, Array]]:
    if is_floats(thing):
        yield path, thing
    elif len(path) < 4 and not inspect.ismodule(thing) and not inspect.isroutine(thing):
        items = dict(enumerate(thing)) if isinstance(thing, list | tuple) else thing
        items = items if isinstance(items, dict) else getattr(thing, "__dict__", {})
        for key, item in items.items():
            yield from arrays_in(item, (*path, str(key)))


def _gradient_of(path: Path, held: Mapping[Path, Any]) -> Path:
    """Where a weight's gradient is kept: as dW or grad_W, in grads["W"], or in W.grad."""
    *owner, name = (part.lower().strip("_") for part in path)
    guesses = [(*owner, form.format(name)) for form in _GRADIENTS]
    guesses += [
        (*owner[:-1], box, key) for box in ("grads", "gradients") for key in (name, f"d{name}")
    ]
    guesses += [(*owner, "grad")] * (name in ("data", "value"))
    if name in ("weight", "weights", "bias", "biases"):
        guesses += [(*owner, form.format(name[0])) for form in _GRADIENTS]
    places = {tuple(part.lower().strip("_") for part in p): p for p in held if p != path}
    return next((places[guess] for guess in guesses if guess in places), ())
