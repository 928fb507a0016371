"""Read someone else's network as a plain stack of dense layers.

The way in which its weights are nested suggests a few stacks. One is believed only if it gives the
network's own outputs, for random weights and random rows.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import filterfalse, islice, product, zip_longest
from typing import Any, NamedTuple

import numpy as np

from ..nn.matrices import dense_layers
from ..support.arrays import Array
from ..support.text import count, listing, vector
from .held import Path, Weights, pattern
from .network import Theirs

_BENDS: dict[str, Callable[[Array], Any]] = {
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
    "leaky_relu": lambda z: np.maximum(z, 0.01 * z),
    "softplus": lambda z: np.logaddexp(z, 0),
}
_ENDS = _BENDS | {
    "softmax": lambda z: np.exp(z - np.logaddexp.reduce(z)),
    "log_softmax": lambda z: z - np.logaddexp.reduce(z),
}
_BY_HAND = (
    "If it is meant to be a plain stack, run check_network. If only its activation is another, use "
    "MLP.from_weights([(W1, b1), (W2, b2)], activation=...). Any other shape, such as a CNN or an "
    "RNN, cannot be copied: use gradcheck on it"
)


class Dense(NamedTuple):
    """Where a layer's numbers stand in the flat array of all the weights."""

    W: Any
    b: Any  # or None
    activation: str = ""


Stack = list[Dense]


@dense_layers.register(object)
def copied_layers(model: Any) -> list[tuple[Array, Array | None, str]]:
    """W, b and the activation of each layer, or an error that says why it is no plain stack."""
    if isinstance(model, type):
        raise TypeError(f"expected a network, such as {model.__name__}(...), not its class")
    theirs = Theirs(model)
    with theirs.borrowed():
        listed = []
        with suppress(Exception):  # check_network is the one to judge parameters()
            listed = theirs.listed()
        pools = {len({*map(id, pool)}): pool for pool in (listed + theirs.leaves(), listed) if pool}
        if not pools or not (callable(model) or hasattr(model, "forward")):
            raise TypeError(
                f"expected a network, which can be called and holds its weights as nodes, but got "
                f"{theirs.name}. For any other graph, use gradcheck, chain_rule and draw_dot."
            )
        for pool in pools.values():  # what it holds but does not list may be a kept input
            weights = theirs.weights_of(pool)
            if stack := read_stack(theirs, weights):
                return _checked_copy(theirs, weights.read("data"), stack)
        raise ValueError(f"cannot copy this {theirs.name}: {_why_not(theirs, weights)}. {_BY_HAND}")


def _checked_copy(theirs: Theirs, w: Array, stack: Stack) -> list[tuple[Array, Any, str]]:
    if (end := stack[-1].activation) not in _BENDS:
        raise ValueError(
            f"cannot copy this {theirs.name}: it ends in {end}, which mixes its outputs. Leave "
            'that out, as model[:-1] does for a Sequential, and use loss="cross_entropy"'
        )
    for row in theirs.rng.normal(size=(2, stack[0].W.shape[1])):
        got, copied = theirs.outputs(row), _outputs(stack, w, row)
        if not np.allclose(got, copied, rtol=1e-3, atol=1e-3 * max(1, abs(w).max())):
            raise ValueError(
                f"cannot copy this {theirs.name}: for x = {vector(row)} it gives {vector(got)}, "
                f"and a stack of dense layers with its weights gives {vector(copied)}. {_BY_HAND}"
            )
    return [(w[W], None if b is None else w[b], g) for W, b, g in stack]


def _why_not(theirs: Theirs, weights: Weights) -> str:
    for stack in filterfalse(_is_odd, _likeliest(weights)[:1]):
        sizes = [stack[0].W.shape[1], *(len(layer.W) for layer in stack)]
        fits = f"its weights fit a {'-'.join(map(str, sizes))} stack of dense layers"
        try:
            theirs.learn_to_call(np.ones(sizes[0]))
        except Exception as error:
            return f"{fits}, but on {count(sizes[0], 'input')} it raises {error!r}"
        return (
            f"{fits}, but its outputs are not those of such a stack with {listing(_BENDS)}. It may "
            "have another activation, a short cut, or a layer that is skipped or used twice"
        )
    shapes = listing("×".join(map(str, block.shape)) for block in _blocks(weights))
    blocks = f", in blocks of {shapes}," if shapes else ""
    return f"its {count(len(weights), 'weight')}{blocks} form no plain stack"


def input_width(theirs: Theirs) -> int | None:
    """How many inputs it takes, if its weights are nested as those of a stack."""
    layouts = _likeliest(theirs.weights_of(leaves)) if (leaves := theirs.leaves()) else ()
    return next((stack[0].W.shape[1] for stack in filterfalse(_is_odd, layouts)), None)


def read_stack(theirs: Theirs, weights: Weights) -> Stack | None:
    @cache
    def trial(nin: int, k: int) -> tuple[Array, Array, Array | None]:
        w, row = theirs.random_weights(len(weights)), theirs.rng.normal(size=nin)
        weights.write("data", w)
        try:
            return w, row, theirs.outputs(row) if k else theirs.learn_to_call(row)
        except Exception:  # it takes another number of inputs
            return w, row, None

    def agrees(stack: Stack, k: int) -> bool:
        w, row, got = trial(stack[0].W.shape[1], k)
        if got is None or len(got) != len(stack[-1].W):
            return False
        return bool((abs(got - _outputs(stack, w, row)) <= 1e-5 + 1e-4 * abs(got)).all())

    def survivor(stacks: Iterable[Stack]) -> Stack | None:
        left = list(stacks)
        for k in range(24):
            left = [stack for stack in left if agrees(stack, k)]
            if len(left) == 1 and k >= 2 and len(weights) > 2000:  # a large one is slow to run
                break
        return left[0] if left else None

    restoring = theirs.foreign.restoring  # assigning to .data may clear .grad
    with restoring(weights.nodes, "grad"), restoring(weights.nodes, "data"):
        for layout in _likeliest(weights):
            hidden = len(layout) - 1
            alike = dict.fromkeys((g,) * hidden for g in _BENDS)
            for bends in alike, islice(product(_BENDS, repeat=hidden), 216):
                choices = ([*gs, end] for gs, end in product(bends, _ENDS))
                stacks = ([Dense(W, b, g) for (W, b, _), g in zip(layout, gs)] for gs in choices)
                if stack := survivor(stacks):
                    return stack
    return None


def _outputs(stack: Stack, w: Array, h: Array) -> Array:
    for W, b, g in stack:
        h = _ENDS[g](w[W] @ h + (0 if b is None else w[b]))
    return h


def _blocks(weights: Weights) -> list[Any]:
    """What may be a matrix: an array, or weights whose paths differ in the last two indices."""
    blocks, tables = [], dict[Path, dict[Path, list[int]]]()
    for path, shape, start in zip(weights.paths, weights.shapes, weights.starts.tolist()):
        entries, path = range(start, start + math.prod(shape)), (*path, 0) if shape else path
        if len(shape) > 1:
            blocks.append(np.reshape(entries, (-1, shape[-1])))
        elif at := [k for k, key in enumerate(path) if isinstance(key, int)][-2:]:
            table = tables.setdefault(path[: at[0]] + pattern(path[at[0] :]), {})
            table.setdefault(path[: at[-1]], []).extend(entries)
    rows = (list(table.values()) for table in tables.values())
    return blocks + [np.array(table) for table in rows if len({*map(len, table)}) == 1]


def _layouts(weights: Weights) -> Iterator[Stack]:
    """The ways to join blocks into layers so that all the other weights are their biases."""
    blocks = _blocks(weights)
    readings = [
        [Dense(W, None) for W in blocks],
        [Dense(W.T, None) for W in blocks],
        [Dense(W[:, :-1], W[:, -1]) for W in blocks if W.shape[1] > 1],
        [Dense(W[:, 1:], W[:, 0]) for W in blocks if W.shape[1] > 1],
    ]
    by_turns = zip_longest(*(islice(_chains([], layers), 200) for layers in readings))
    for chain in (chain for turn in by_turns for chain in turn if chain):
        spare = np.ones(len(weights), bool)
        for W, b, _ in chain:
            spare[W] = spare[W if b is None else b] = False
        if spare.sum() <= sum(len(layer.W) for layer in chain if layer.b is None):
            yield from islice(_with_biases(chain, np.flatnonzero(spare)), 4)


def _likeliest(weights: Weights) -> list[Stack]:
    def doubt(stack: Stack) -> tuple[bool, bool]:
        starts = [layer.W[0, 0] for layer in stack]
        return starts != sorted(starts), _is_odd(stack)  # layers mostly run as they were assigned

    return sorted(_layouts(weights), key=doubt)[:12]


def _is_odd(stack: Stack) -> bool:
    """Some biases are missing, or a hidden layer has one unit: it may well fit by chance."""
    return len({b is None for _, b, _ in stack}) > 1 or any(len(W) == 1 for W, _, _ in stack[:-1])


def _chains(start: Stack, layers: Stack) -> Iterator[Stack]:
    for k, layer in enumerate(layers):
        if not start or layer.W.shape[1] == len(start[-1].W):
            yield from _chains([*start, layer], layers[:k] + layers[k + 1 :])
    if start:
        yield start


def _with_biases(chain: Stack, spare: Any) -> Iterator[Stack]:
    """Hand out the spare weights, in the order in which the model holds the layers."""
    if not len(spare):
        yield chain
        return
    order = sorted(range(len(chain)), key=lambda k: chain[k].W[0, 0])
    for wanted in islice(product([1, 0], repeat=len(chain)), 256):
        widths = [len(chain[k].W) * has for k, has in zip(order, wanted)]
        if sum(widths) == len(spare):
            b = {k: b for k, b in zip(order, np.split(spare, np.cumsum(widths))) if len(b)}
            yield [Dense(layer.W, b.get(k)) for k, layer in enumerate(chain)]
