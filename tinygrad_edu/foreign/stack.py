"""Read someone else's network as a plain stack of dense layers.

The way in which its weights are nested suggests a few stacks. One is believed only if it gives the
network's own outputs, for random weights and random rows.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import filterfalse, islice, product, zip_longest
from typing import Any, NamedTuple

import numpy as np

from ..nn.matrices import dense_layers
from ..support.arrays import Array
from ..support.named_losses import sigmoid, softmax
from ..support.text import count, listing, vector
from .errors import ReadError, TheirError
from .held import Path, pattern
from .network import Network, NoOutput, call_of
from .roles import Roles
from .weights import Weights

_MOST_MIXED = 5  # hidden layers, up to which each may have an activation of its own
_HIDDEN: dict[str, Callable[[Array], Any]] = {
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "leaky_relu": lambda z: np.maximum(z, 0.01 * z),
    "softplus": lambda z: np.logaddexp(z, 0),
}
_ENDS = _HIDDEN | {
    "softmax": softmax,
    "log_softmax": lambda z: z - np.logaddexp.reduce(z, -1, keepdims=True),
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


class Reading(NamedTuple):
    """A network that has proved to be a stack."""

    network: Network
    weights: Weights
    stack: Stack


@dense_layers.register(object)
def _copied_layers(model: Any) -> list[tuple[Array, Array | None, str]]:
    _, weights, stack = model if isinstance(model, Reading) else read_network(model)
    w = weights.read("data")
    return [(w[W], None if b is None else w[b], g) for W, b, g in stack]


def read_network(model: Any) -> Reading:
    """Or an error that says why it is no plain stack."""
    if isinstance(model, type):
        raise TypeError(f"expected a network, such as {model.__name__}(...), not its class")
    network = Network(model, Roles())
    with network.borrowed():
        listed = []
        with suppress(TheirError):  # check_network is the one to judge parameters()
            listed = network.listed()
        pools = {
            len({*map(id, pool)}): pool for pool in (listed + network.leaves(), listed) if pool
        }
        if not pools or not call_of(network.model):
            raise TypeError(
                f"expected a network, which can be called and holds its weights as nodes, but got "
                f"{network.name}. A node needs a .data or .value, and a .grad. "
                "For any other graph, use gradcheck, chain_rule and draw_dot."
            )
        for pool in pools.values():  # what it holds but does not list may be a kept input
            weights = network.weights_of(pool)
            if stack := read_stack(network, weights):
                _confirm(network, weights.read("data"), stack)
                return Reading(network, weights, stack)
        why = _why_not(network, weights)
        raise ValueError(f"cannot copy this {network.name}: {why}. {_BY_HAND}")


def _confirm(network: Network, w: Array, stack: Stack) -> None:
    """It must also hold for the network's own weights."""
    if (end := stack[-1].activation) not in _HIDDEN:
        raise ValueError(
            f"cannot copy this {network.name}: it ends in {end}, which mixes its outputs. Leave "
            'that out, as model[:-1] does for a Sequential, and use loss="cross_entropy"'
        )
    for row in network.rng.normal(size=(2, stack[0].W.shape[1])):
        got, (copied,) = network.outputs(row), _outputs(stack, [[g] for *_, g in stack], w, row)
        if not np.allclose(got, copied, rtol=1e-3, atol=1e-3 * max(1, abs(w).max())):
            raise ValueError(
                f"cannot copy this {network.name}: for x = {vector(row)} it gives {vector(got)}, "
                f"and a stack of dense layers with its weights gives {vector(copied)}. {_BY_HAND}"
            )


def _why_not(network: Network, weights: Weights) -> str:
    for stack in filterfalse(_is_odd, _likeliest(weights)[:1]):
        sizes = [stack[0].W.shape[1], *(len(layer.W) for layer in stack)]
        fits = f"its weights fit a {'-'.join(map(str, sizes))} stack of dense layers"
        try:
            network.learn_to_call(np.ones(sizes[0]))
        except (TheirError, ReadError, NoOutput) as error:
            return f"{fits}, but on {count(sizes[0], 'input')} it fails: {error}"
        return (
            f"{fits}, but its outputs are not those of such a stack with {listing(_HIDDEN)}. It "
            "may have another activation, a short cut, or a layer that is skipped or used twice"
        )
    shapes = listing("×".join(map(str, block.shape)) for block in _blocks(weights))
    blocks = f", in blocks of {shapes}," if shapes else ""
    return f"its {count(len(weights), 'weight')}{blocks} form no plain stack"


def input_width(network: Network) -> int | None:
    """How many inputs it takes, if its weights are nested as those of a stack."""
    layouts = _likeliest(network.weights_of(leaves)) if (leaves := network.leaves()) else ()
    return next((stack[0].W.shape[1] for stack in filterfalse(_is_odd, layouts)), None)


def read_stack(network: Network, weights: Weights) -> Stack | None:
    @cache
    def trial(nin: int, k: int) -> tuple[Array, Array, Array]:
        w, row = network.random_weights(len(weights)), network.rng.normal(size=nin)
        weights.write("data", w)
        with suppress(TheirError, ReadError, NoOutput):  # it takes another number of inputs
            return w, row, network.outputs(row) if k else network.learn_to_call(row)
        return w, row, np.zeros(0)

    def survivor(layout: Stack, options: list[list[str]]) -> Stack | None:
        """Of all the ways to choose from each layer's options, one that passes every trial."""
        choices = [*product(*options)]
        for k in range(24):
            w, row, got = trial(layout[0].W.shape[1], k)
            if len(got) != len(layout[-1].W):
                return None
            gaps = abs(got - _outputs(layout, options, w, row))
            agrees: Any = (gaps <= 1e-5 + 1e-4 * abs(got)).all(axis=1)
            left = {*choices}
            choices = [gs for gs, fits in zip(product(*options), agrees) if fits and gs in left]
            options = [[*dict.fromkeys(gs)] for gs in zip(*choices)]
            is_slow = len(weights) > 2000
            if not choices or (len(choices) == 1 and k >= 2 and is_slow):
                break
        return [Dense(W, b, g) for (W, b, _), g in zip(layout, choices[0])] if choices else None

    with weights.dialect.restoring(weights.nodes, "data", "grad"):
        for layout in _likeliest(weights):
            hidden = len(layout) - 1
            searches = [[[g]] * hidden for g in _HIDDEN] + [[[*_HIDDEN]] * hidden] * (
                hidden <= _MOST_MIXED
            )
            for options in searches:
                if stack := survivor(layout, [*options, [*_ENDS]]):
                    return stack
    return None


def _outputs(layout: Stack, options: list[list[str]], w: Array, row: Array) -> Array:
    """A row of outputs for each choice of activations, in the order of `product`."""
    h = row[None]
    for (W, b, _), names in zip(layout, options):
        z = h @ w[W].T + (0 if b is None else w[b])
        h = np.stack([_ENDS[g](z) for g in names], axis=1).reshape(-1, len(W))
    return h


def _blocks(weights: Weights) -> list[Any]:
    """What may be a matrix: an array, or weights whose paths differ in the last two indices."""
    blocks, tables = [], dict[Path, dict[Path, list[int]]]()
    shapes = [()] * len(weights) if len(weights) == len(weights.nodes) > 4 else weights.shapes
    for path, shape, start in zip(weights.paths, shapes, weights.starts.tolist()):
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
