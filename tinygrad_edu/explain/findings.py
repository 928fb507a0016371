"""What can be wrong with a layer, and the signs by which each fault is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..layerwise.closed_form import CURVES
from ..layerwise.layer_flow import LayerFlow
from ..layerwise.passes import Batch, slope_at
from ..losses import Loss
from ..nn.activations import activation_title
from ..support.arrays import Array
from ..support.named_losses import facts_of
from ..support.text import Printed, count, listing, number

_FLAT = 0.05  # of an activation's steepest slope
_SAMPLE = np.linspace(-5, 5, 41)[None]  # where to look at an activation's slope
_MOST = 0.75  # good ReLU networks often have a third of their units dead
_TOO_SMALL, _TOO_LARGE = 0.01, 100  # a layer's error over the output's
_HUGE_GRADIENT = 1e4


@dataclass(frozen=True, repr=False)
class Finding(Printed):
    kind: str  # docs/wrong.md lists them
    layer: int  # an index into the flow's layers, as into an MLP's; the message counts from 1
    units: tuple[int, ...]  # indices into that layer's neurons
    severity: str  # "note" or "problem"
    message: str
    remedy: str

    def _text(self) -> str:
        return f"{self.severity}: {self.message} {self.remedy}"


def layer_findings(batch: Batch, Y: Array, loss: Loss) -> Iterator[Finding]:
    layers: dict[int, list[int]] = {}  # the places of each layer's calls
    for k, flow in enumerate(batch.layers):
        layers.setdefault(id(flow._layer.neurons[0]), []).append(k)
    if batch.is_chain:
        yield from _target_range(batch.layers, Y, loss)
        yield from _linear_stack(batch.layers)
    for ks in layers.values():
        yield from _idle_units(batch, ks)
    for k, *_ in layers.values():
        yield from _copies(batch, k)
    if layers:
        yield from _gradient_sizes(batch, repeats=len(layers) < len(batch.layers))


def _target_range(layers: Sequence[LayerFlow], Y: Array, loss: Loss) -> Iterator[Finding]:
    g = layers[-1]._activation
    if callable(g) or callable(loss):
        return
    ends = CURVES[g](np.array([-1e300, 1e300]))[0]  # every named activation rises
    low, high = np.where(abs(ends) > 1e100, np.copysign(np.inf, ends), ends)
    can_give = f"The {activation_title(g)} output lies in [{number(low)}, {number(high)}]"
    outside = (low > Y) | (high < Y)
    squash = facts_of(loss).squash
    if not squash and outside.any():
        units = tuple(np.flatnonzero(outside.any(axis=0)).tolist())
        message = (
            f"{can_give}, but {outside.any(axis=1).sum():,} of {len(Y):,} targets are outside that "
            f"range: they run from {number(Y.min())} to {number(Y.max())}."
        )
    elif squash == "sigmoid" and low == 0:
        units = tuple(range(Y.shape[1]))
        message = f"{can_give}, a range in which the logistic loss can never predict class 0."
    else:
        return
    remedy = "Use a linear output, or rescale the targets."
    yield Finding("range", len(layers) - 1, units, "problem", message, remedy)


def _linear_stack(layers: Sequence[LayerFlow]) -> Iterator[Finding]:
    slopes = [slope_at(flow._activation, _SAMPLE) for flow in layers[:-1]]
    if slopes and all(slope.min() == slope.max() != 0 for slope in slopes):
        message = f"There is no non-linearity between the {len(layers)} layers: they act as one."
        remedy = 'Give the hidden layers an activation, such as "relu" or "tanh".'
        yield Finding("linear", 0, (), "problem", message, remedy)


def _idle_units(batch: Batch, ks: Sequence[int]) -> Iterator[Finding]:
    flow = batch.layers[ks[0]]
    if flow._activation in ("leaky_relu", "step"):  # one is never off, the other never on
        return
    slopes, seen = (
        abs(slope_at(flow._activation, _SAMPLE)),
        np.vstack([batch.layers[k].slope for k in ks]),
    )
    if (slopes == 0).sum() > 1:  # it switches off, as ReLU does
        idle, rows = ~seen.any(axis=0), count(len(flow.z), "row")
        kind, state = "dead", f"off on all {rows}, so they get no gradient"
        remedy = 'Lower the learning rate, start again with init="he", or use "leaky_relu".'
    else:
        idle = (abs(seen) < _FLAT * min(slopes.max(), 1)).mean(axis=0) >= 0.9
        kind, state = "saturated", "their activation is almost flat on 90 % of the rows or more"
        remedy = (
            'Standardise the inputs, or start from smaller weights (init="xavier"). '
            "If training did this, lower the learning rate."
        )
    if idle.any():
        units = tuple(np.flatnonzero(idle).tolist())
        is_output = batch.is_chain and flow is batch.layers[-1]
        serious = idle.mean() >= _MOST or (~idle).sum() == 1 or is_output
        message = (
            f"In {flow._path}, {len(units)} of {idle.size} units are {kind} "
            f"({_numbered(units)}): {state}."
        )
        yield Finding(kind, ks[0], units, "problem" if serious else "note", message, remedy)


def _copies(batch: Batch, k: int) -> Iterator[Finding]:
    if k == len(batch.layers) - 1:
        return
    flow, groups = batch.layers[k], dict[tuple[str, ...], list[int]]()
    for unit, row in enumerate(np.column_stack([flow.W, flow.b])):
        groups.setdefault(tuple(f"{w + 0.0:.7g}" for w in row), []).append(unit)
    for units in (group for group in groups.values() if len(group) > 1):
        after = (batch.layers[k + 1].W if batch.is_chain else flow.upstream)[:, units]
        stuck = np.allclose(after, after[:, :1], rtol=1e-6, atol=0)
        message = f"In {flow._path}, {_numbered(units)} are copies of each other" + (
            ": they get the same gradients and stay one unit, as after a symmetric start."
            if stuck
            else ", though their outgoing weights differ, so training can part them."
        )
        severity, remedy = "problem" if stuck else "note", "Start from random weights."
        yield Finding("symmetric", k, tuple(units), severity, message, remedy)


def _gradient_sizes(batch: Batch, repeats: bool) -> Iterator[Finding]:
    flows = batch.layers
    # Of sequences that differ in length, a short one says nothing of the way back from a late step.
    sizes = [float(np.linalg.norm(s.delta[s._in_longest], axis=1).mean()) for s in flows]
    top = sizes[-1] if batch.is_chain else float(np.linalg.norm(batch.errors, axis=1).mean())
    by_layer = f"The mean size of δ, from {flows[0].name} on, is {listing(map(number, sizes), 12)}."
    inner = range(len(flows) - batch.is_chain) if top else ()
    small = [k for k in inner if 0 < sizes[k] < _TOO_SMALL * top]
    large = [k for k in inner if not sizes[k] <= _TOO_LARGE * top]
    yield from _steps(flows)
    for kind, verb, ks, pick, remedy in (
        ("vanishing", "vanishes", small, min, _revival(flows, repeats)),
        ("exploding", "explodes", large, max, 'Start smaller, with init="he" or "xavier".'),
    ):
        if ks:
            k = pick(ks, key=sizes.__getitem__)
            message = (
                f"The gradient {verb} on its way back: {flows[k].name} gets "
                f"{number(sizes[k] / top, 2)} times the output's error. {by_layer}"
            )
            yield Finding(kind, k, (), "problem", message, remedy)
    if not large:
        yield from _huge_gradient(flows)


def _steps(flows: Sequence[LayerFlow]) -> Iterator[Finding]:
    if steps := [k for k, flow in enumerate(flows) if flow._activation == "step"]:
        name = flows[steps[-1]].name
        message = f"The gradient vanishes at {name}: a step has slope 0 everywhere."
        remedy = 'Use a smooth step: "sigmoid" or "tanh".'
        yield Finding("vanishing", steps[-1], (), "problem", message, remedy)


def _revival(flows: Sequence[LayerFlow], repeats: bool) -> str:
    """The remedy for a gradient that vanishes."""
    if repeats:
        return (
            "Use fewer steps, or give the error a short cut: add each step's result to its input."
        )
    if all(flow._activation in ("relu", "leaky_relu") for flow in flows[:-1]):
        return 'Start again with init="he" and, if training did this, a lower learning rate.'
    return 'Use fewer layers, or "relu" with init="he".'


def _huge_gradient(flows: Sequence[LayerFlow]) -> Iterator[Finding]:
    peaks = [float(abs(flow.dW).max()) for flow in flows]
    peaks = [np.inf if np.isnan(peak) else peak for peak in peaks]  # from ∞ − ∞
    if max(peaks) > _HUGE_GRADIENT:
        k = int(np.argmax(peaks))
        message = f"The gradient explodes in {flows[k].name}: a weight gets {number(peaks[k])}."
        remedy = "Standardise the inputs and the targets, and start from smaller weights."
        yield Finding("exploding", k, (), "problem", message, remedy)


def _numbered(units: Sequence[int]) -> str:
    return f"unit{'s' * (len(units) > 1)} {listing(unit + 1 for unit in units)}"
