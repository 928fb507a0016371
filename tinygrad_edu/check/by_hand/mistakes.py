"""Backpropagation with a student's mistake built in, to see whether it gives their numbers.

A mistake is a `Variant`: one changed setting of a reference pass. Two can be combined if they
change different settings.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...autodiff.gradients import sweep
from ...engine import Value, topological_order
from ...layerwise.passes import Batch, slope_at
from ...losses import Loss
from ...nn.activations import activation_title, name_of
from ...support.arrays import Array
from ...support.named_losses import NAMED, facts_of
from ...support.text import number

_MOST_LAYERS = 12  # each variant costs a backward pass
NEGATED = "every gradient has the other sign, so the loss or the gradient is negated"
_MISSING = "g′ left out: the error must be multiplied by the slope of each activation."
_AT_H = "g′ taken at h instead of z: the slope belongs at the activation's input."
_FROM_H = {"sigmoid": lambda h: h * (1 - h), "tanh": lambda h: 1 - h * h}  # as textbooks write g′


class Variant(NamedTuple):
    kind: str  # "" for one that can pass for a usual mistake, and must not be named
    words: str
    setting: str
    value: Any
    exact: bool = False  # whether it fits rough answers too easily, and so needs precise ones


class Reference(NamedTuple):
    variants: Callable[[Array], Iterable[Variant]]  # from the answers, with NaN for gaps
    gradients: Callable[..., Array]  # from settings


def scalings(factors: Iterable[tuple[float, str]] = ()) -> Iterator[Variant]:
    """A wrong sign, the two factors that a ½ gives, and these, each with its likely reason."""
    words = f"Wrong sign: {NEGATED} (y − f for f − y, or the step for the gradient?)."
    yield Variant("sign", words, "sign", -1)
    reasons: dict[float, list[str]] = {}
    for f, reason in [(2, "the missing ½ in the loss"), (0.5, "a ½ too many"), *factors]:
        reasons.setdefault(f, []).append(reason)
    for f in reasons.keys() - {1}:
        words = f"A constant factor of {number(f, 4)} ({', or '.join(reasons[f])}?)."
        yield Variant("factor", words, "scale", f)


def graph_reference(root: Value, params: Sequence[Value]) -> Reference:
    """For any graph: its activations' slopes are left out, or taken at h."""
    order = topological_order(root)

    def variants(answers: Array) -> Iterator[Variant]:
        yield from scalings()
        depth: dict[Value, int] = {}  # how many activations deep a node is
        for node in order:
            depth[node] = max(map(depth.__getitem__, node.parents), default=0)
            depth[node] += bool(name_of(node))
        units = [node for node in order if name_of(node) and node.parents]
        for group in _groups(sorted({depth[node] for node in units})):
            chosen: list[Any] = [node for node in units if depth[node] in group]
            yield Variant("missing_slope", _MISSING, "slopes", dict.fromkeys(chosen, (1.0,)))
            at_h = {h: h._rule(h.data, *h._operands[1:])[1:2] for h in chosen}
            yield Variant("slope_at_h", _AT_H, "slopes", at_h)

    def gradients(slopes: Mapping[Value, Sequence[float]]) -> Array:
        found = {v: g for v, g, _ in sweep(order, lambda v: slopes.get(v) or v.local_grads)}
        return np.array([found.get(p, 0.0) for p in params])

    return Reference(variants, gradients)


class _Network:
    """Layers that each feed the next, on a batch."""

    def __init__(self, batch: Batch, Y: Array, loss: Loss, numbers: Mapping[Value, int]) -> None:
        self.batch, self.Y, self.loss, self.size = batch, Y, loss, len(numbers)
        self.layers = [flow._layer for flow in batch.layers]
        self.passes = batch.layers
        self.Ws = [flow.W for flow in batch.layers]
        self.index = [  # of each neuron's weights and bias; a missing bias goes to a spare place
            np.array([[numbers.get(p, self.size) for p in (*n.w, n.b)] for n in layer.neurons])
            for layer in self.layers
        ]

    def gradients(self, **changed: Any) -> Array:
        """The reference pass."""
        n, result = len(self.Y), np.zeros(self.size + 1)
        upstream = changed.get("error", self.batch.errors) * changed.get("rows", 1 / n)
        for k, p in reversed(list(enumerate(self.passes))):
            delta = upstream * changed.get("slopes", {}).get(k, p.slope)
            dW = delta.T @ changed.get("inputs", {}).get(k, p.inputs)
            db = delta.sum(axis=0) * changed.get("bias_scale", 1)
            gradient = np.column_stack([dW, db])
            result += np.bincount(self.index[k].ravel(), gradient.ravel(), len(result))
            W = changed.get("weights", {}).get(k, self.Ws[k])
            upstream = delta @ (W - changed.get("lr", 0) * dW)
        return result[:-1]

    def variants(self, answers: Array) -> Iterator[Variant]:
        (n, k), later = self.batch.outputs.shape, range(1, len(self.layers))
        summed, per_output = f"a sum over the {n:,} rows for their mean", "a mean over the outputs"
        factors = [
            (n, summed),
            (2 * n, f"{summed}, and no ½"),
            (1 / n, "divided by the rows twice"),
        ]
        yield from scalings(
            factors * (n > 1) + [(1 / k, per_output), (2 / k, per_output)] * (k > 1)
        )
        if n > 1:
            yield Variant(
                "factor", f"A factor of {n:,} in the biases ({summed}?).", "bias_scale", n
            )
            yield from self._one_row(answers)
        yield from self._slopes()
        for group in _groups(later):
            words = "z for h: a weight's gradient is δ times its input, which has been through g."
            yield Variant("z_for_h", words, "inputs", {j: self.passes[j - 1].z for j in group})
        for group in _groups([j for j in later if len(self.Ws[j]) == len(self.Ws[j].T)]):
            words = "A transposed matrix: the error goes back through the transpose of W."
            yield Variant("transposed", words, "weights", {j: self.Ws[j].T for j in group})
        yield from self._updated_weights(answers)
        yield from self._errors()
        yield Variant("", "W left out", "weights", {j: np.ones_like(self.Ws[j]) for j in later})

    def _slopes(self) -> Iterator[Variant]:
        gs = [layer.activation for layer in self.layers]

        def slopes(group: Sequence[int], slope: Callable[[Any, Array, Array], Any]) -> Any:
            return {k: slope(gs[k], self.passes[k].z, self.passes[k].h) for k in group}

        for group in _groups([k for k, g in enumerate(gs) if g != "linear"]):
            yield Variant("missing_slope", _MISSING, "slopes", dict.fromkeys(group, 1.0))
            yield Variant(
                "slope_at_h", _AT_H, "slopes", slopes(group, lambda g, z, h: slope_at(g, h))
            )
            if all(gs[k] in _FROM_H for k in group):
                words = "z for h: your formula for g′ is one in h = g(z), but you gave it z."
                yield Variant(
                    "z_for_h", words, "slopes", slopes(group, lambda g, z, h: _FROM_H[g](z))
                )
            for other in ("sigmoid", "tanh", "relu"):
                words = f"Another activation's slope: that of {activation_title(other)} was used."
                at_z = {k: slope_at(other, self.passes[k].z) for k in group}
                from_h = {k: _FROM_H[other](self.passes[k].h) for k in group if other in _FROM_H}
                for found in at_z, from_h:
                    if any((slope != 1).any() for slope in found.values()):  # or it is left out
                        yield Variant("other_slope", words, "slopes", found)

    def _errors(self) -> Iterator[Variant]:
        f, Y = self.batch.outputs, self.Y
        if name := facts_of(self.loss).squash:
            words = (
                f"The {name} left out: the error is the probability less y, not the score less y."
            )
            targets = np.arange(f.shape[1]) == Y if facts_of(self.loss).by_index else Y
            yield Variant("missing_softmax", words, "error", f - targets)
        for g in _FROM_H if self.layers[-1].activation == "linear" else ():
            title = activation_title(g)
            words = f"A slope too many: the output is linear, but the slope of {title} was applied."
            for extra in slope_at(g, f), _FROM_H[g](f):
                yield Variant("other_slope", words, "error", self.batch.errors * extra, f.size == 1)
        if not callable(self.loss):  # with one output these scale every gradient alike
            slope = NAMED[self.loss].slope
            yield Variant("", "no last bias", "error", slope(f - self.layers[-1].b, Y))
            yield Variant("", "no target", "error", slope(f, 0 * Y))

    def _one_row(self, answers: Array) -> Iterator[Variant]:
        n, delta = len(self.Y), self.passes[-1].delta
        db = np.append(answers, np.nan)[self.index[-1][:, -1]]
        for share in 1, 1 / n:
            likeliest = int(np.nansum(abs(share * delta - db), axis=1).argmin())
            for i in dict.fromkeys([n - 1, 0, likeliest]):
                words = f"One row only: this is the gradient of row {i} alone, not of all {n:,}."
                yield Variant("one_row", words, "rows", share * (np.arange(n)[:, None] == i))

    def _updated_weights(self, answers: Array) -> Iterator[Variant]:
        """The last hidden layer's gradient is linear in the learning rate, which reveals it."""
        if len(self.layers) < 2:
            return
        right, index = self.gradients(), self.index[-2]
        off, per_rate = (
            np.nan_to_num(np.append(g - right + 0 * answers, 0)[index])
            for g in (answers, self.gradients(lr=1))
        )
        units = int(per_rate.any(axis=1).sum())
        if units > 1:  # some rate fits anything in a single unit, and roughly in two or three
            lr = float(f"{(off * per_rate).sum() / (per_rate**2).sum():.2g}")
            words = (
                f"Weights updated too early: the error went back through W after its step (at a "
                f"rate of {number(lr)}), not through the W of the forward pass."
            )
            yield from [Variant("updated_weights", words, "lr", lr, exact=units < 4)] * (
                0 < lr <= 2
            )


def network_reference(
    batch: Batch, Y: Array, loss: Loss, numbers: Mapping[Value, int]
) -> Reference:
    network = _Network(batch, Y, loss, numbers)
    return Reference(network.variants, network.gradients)


def _groups(layers: Sequence[int]) -> Iterable[tuple[int, ...]]:
    """Where a mistake is made: everywhere, everywhere but in the last layer, or in one."""
    groups = [layers, layers[:-1], *([k] for k in layers[-_MOST_LAYERS:])]
    return dict.fromkeys(map(tuple, filter(None, groups)))
