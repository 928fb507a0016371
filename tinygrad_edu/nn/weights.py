"""Bookkeeping for layers.py: how weights start, what they are called, and how they are assigned."""

import math
import numbers
import random
import reprlib
import warnings
from collections.abc import Iterable
from typing import Any

from ..autodiff.ops import as_list
from ..engine import Value
from ..support.arrays import Array, as_array
from ..support.errors import real
from ..support.symbols import Symbol, symbol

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


def label(
    w: list[Value], b: Value | None, layer: int = 0, row: int = 0, restore: bool = False
) -> None:
    """Name one neuron's parameters, as W₁[2,1] and b₁[2], or with no row as w₂[1] and b₂.

    With `restore`, only those that have this name already get it, as a symbol in place of text.
    """
    W, start = symbol("W" if row else "w", layer), f"[{row}," if row else "["
    places = [f"{start}{column}]" for column in range(1, len(w) + 1)]
    names = [W.between("", place) if layer else W + place for place in places]
    for p, name in zip([*w, b], [*names, symbol("b", layer).between("", f"[{row}]" * bool(row))]):
        if p is not None and (not restore or p.label == name):
            p.label = name


def matrix_name(layer: int, n_layers: int, width: int) -> Symbol:
    """W₁, counted from 1. The weights of a lone output are a vector, as in w₂."""
    return symbol("w" if layer == n_layers and width == 1 else "W", layer)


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


def shaped(data: Any, shape: tuple[int, ...], name: str) -> Array:
    """`data` as an array of this shape. The axis of a lone neuron may be left out, and a vector
    may be a row or a column.
    """
    array = as_array(data, name)
    vectors = [(*shape, 1), (1, *shape)] if len(shape) == 1 else []
    if array.shape not in (shape, *vectors) and (1, *array.shape) != shape:
        raise ValueError(f"{name} must have the shape {shape} but has {array.shape}")
    return array.reshape(shape)


def label_layer(
    neurons: list[Any], layer: int = 0, is_output: bool = False, restore: bool = False
) -> None:
    lone_output = is_output and len(neurons) == 1
    for row, neuron in enumerate(neurons, 1):
        label(neuron.w, neuron.b, layer, 0 if lone_output else row, restore)


def widths(nouts: Any) -> list[int]:
    if not isinstance(nouts, Iterable):
        raise TypeError(f"nouts is a list of layer widths, such as [4, 1], not {nouts!r}")
    if not (listed := list(nouts)):
        raise ValueError("an MLP needs at least one layer, but nouts is empty")
    return listed


def checked_inputs(x: Any, n: int, what: str) -> list[Any]:
    """`x` as a list, with one input for each of `n` weights."""
    listed = x if type(x) is list else as_list(x)
    if len(listed) != n:
        hint = ". For many rows, use predict(X)" if listed and isinstance(listed[0], list) else ""
        shown = reprlib.repr(listed)
        raise ValueError(f"this {what} takes {n} inputs but got {len(listed)}: {shown}{hint}")
    return listed
