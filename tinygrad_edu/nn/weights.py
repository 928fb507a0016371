"""Bookkeeping for nn.py: how weights start, what they are called, and how they are assigned."""

import math
import numbers
import random
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..engine import Value
from ..support.arrays import Array, as_array
from ..support.errors import real
from ..support.text import subscript

Seed = int | random.Random | None


def stream(seed: Seed) -> random.Random | None:
    """The random stream for a seed. None stands for Python's global one."""
    if seed is None or isinstance(seed, random.Random):
        return seed
    if not isinstance(seed, numbers.Integral):
        raise TypeError(f"seed must be a whole number but is {seed!r}")
    return random.Random(int(seed))


def initial(init: str | None, nin: int, nout: int, seed: Seed) -> tuple[list[float], float]:
    """The first weights and bias of one neuron in a layer of `nout`."""
    rng: Any = stream(seed) or random
    if init == "he":
        return [rng.gauss(0, math.sqrt(2 / nin)) for _ in range(nin)], 0.0
    limits = {None: 1, "xavier": math.sqrt(6 / (nin + nout)), "torch": 1 / math.sqrt(nin)}
    if init not in limits:
        raise ValueError(f"unknown init {init!r}: use None, 'he', 'xavier' or 'torch'")
    limit = limits[init]
    weights = [rng.uniform(-limit, limit) for _ in range(nin)]
    return weights, rng.uniform(-limit, limit) if init == "torch" else 0.0


def label(w: list[Value], b: Value | None, layer: int | None, row: int | None) -> None:
    """Name one neuron's parameters, as W₁[2,1] and b₁[2], or with no row as w₂[1] and b₂."""
    k = "" if layer is None else subscript(layer)
    for column, weight in enumerate(w, 1):
        weight.label = f"w{k}[{column}]" if row is None else f"W{k}[{row},{column}]"
    if b is not None:
        b.label = f"b{k}" if row is None else f"b{k}[{row}]"


def matrix_name(layer: int, n_layers: int, width: int) -> str:
    """W₁, counted from 1. The weights of a lone output are a vector, as in w₂."""
    return ("w" if layer == n_layers and width == 1 else "W") + subscript(layer)


def assigned(old: Value | None, new: Value | float) -> Value:
    """The parameter after `old = new`.

    A number is written into the old Value, so that an optimiser that holds it keeps training it.
    A Value takes the old one's place, which is how weights are shared.
    """
    if isinstance(new, Value) and new.parents:  # backward() would reset its gradient each time
        warnings.warn(
            "a parameter must be a leaf, so only the number of this computed Value is assigned. "
            "Assign its .data to say so, or for weights that are computed use dot(ws, xs, b).",
            stacklevel=3,
        )
        new = new.data
    if isinstance(new, Value):
        new.label = new.label or (old.label if old else "")
        return new
    if old is None:
        return Value(new)
    old.data = real(new)
    return old


def assigned_all(old: list[Value], new: list[Any]) -> "Weights":
    if len(new) == len(old):
        checked = [w if isinstance(w, Value) else real(w) for w in new]  # before any is written
        return Weights(map(assigned, old, checked))
    if old and not all(isinstance(w, Value) for w in new):
        raise ValueError(f"expected {len(old)} weights but got {len(new)}")
    return Weights(assigned(None, w) for w in new)


class Weights(list[Value]):
    """A neuron's weights: a list whose items stay Values when numbers are assigned to them."""

    def __setitem__(self, index: Any, new: Any) -> None:
        if isinstance(index, slice):
            super().__setitem__(index, assigned_all(self[index], list(new)))
        else:
            super().__setitem__(index, assigned(self[index], new))


class _Snapshot(np.ndarray[Any, Any]):
    """An array that says what to do when it refuses a write. What is computed from it is plain."""

    def _check(self) -> None:
        if not self.flags.writeable:
            raise ValueError(
                "a layer's arrays are read-only copies. Assign a whole one, as in "
                "layer.W = layer.W - lr * layer.dW, or one weight, as in layer.neurons[0].w[0] = 1."
            )

    def __setitem__(self, index: Any, new: Any) -> None:
        self._check()
        super().__setitem__(index, new)

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        if out := options.get("out"):
            if any(array is self for array in out):
                self._check()
            options["out"] = tuple(map(_plain, out))
        return getattr(ufunc, method)(*map(_plain, inputs), **options)

    def __repr__(self) -> str:
        return repr(_plain(self))


def _plain(x: Any) -> Any:
    return np.asarray(x) if isinstance(x, _Snapshot) else x


def snapshot(numbers: Iterable[Any]) -> Array:
    """A read-only array, so that `layer.W[0, 0] = 1` raises where it would otherwise be lost."""
    array = np.array(list(numbers), dtype=float)
    array.flags.writeable = False
    return array.view(_Snapshot)


def shaped(data: Any, shape: tuple[int, ...], name: str) -> Array:
    """`data` as an array of this shape. The axis of a lone neuron may be left out."""
    array = as_array(data, name)
    if array.shape != shape and (1, *array.shape) != shape:
        raise ValueError(f"{name} must have the shape {shape} but has {array.shape}")
    return array.reshape(shape)
