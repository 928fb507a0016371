"""Why a network learns badly, in plain words with the numbers and a remedy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..autodiff.gradients import grad
from ..check.analytic import CURVES, LOSS_SLOPES, Matrices, Pass, backpropagate
from ..check.checked_example import layers_of, loss_and_slopes, sizes_of
from ..engine import Value
from ..losses import Loss, checked_loss
from ..nn import Layer, Module, Neuron
from ..nn.activations import activate, activation_title
from ..support.arrays import Array, as_rows, as_targets, hits
from ..support.errors import NumericError
from ..support.text import Printed, count, html_lines, listing, number

_FLAT = 0.05  # of an activation's steepest slope
_SAMPLE = np.linspace(-5, 5, 41)[None]  # where to look at an activation's slope
_MOST = 0.75  # good ReLU networks often have a third of their units dead
_TOO_SMALL, _TOO_LARGE = 0.01, 100  # a layer's error over the output's
_HUGE_GRADIENT = 1e4


@dataclass(frozen=True, repr=False)
class Finding(Printed):
    kind: str  # "dead" "saturated" "vanishing" "exploding" "symmetric" "linear" "range"
    layer: int  # an index into model.layers; the message counts from 1
    units: tuple[int, ...]  # indices into that layer's neurons
    severity: str  # "note" or "problem"
    message: str
    remedy: str

    def _text(self) -> str:
        return f"{self.severity}: {self.message} {self.remedy}"


class Diagnosis(Printed, list[Finding]):
    """A list of findings, problems first."""

    _fit = ""

    def _lines(self) -> list[str]:
        return [self._fit, *([finding._text() for finding in self] or ["Nothing found."])]

    def _text(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return html_lines(self._lines())


def diagnose(model: Module, X: Any, y: Any, loss: Loss = "squared") -> Diagnosis:
    """Look for the usual reasons why a network does not learn these rows."""
    layers, loss = layers_of(model), checked_loss(loss, model)
    nin, *_, nout = sizes_of(layers)
    X = as_rows(X, nin)
    Y = as_targets(y, len(X), nout, loss)
    matrices = [
        Matrices(layer.W, layer.b, partial(_curve, layer.neurons[0]))
        if callable(g := layer.activation)
        else Matrices(layer.W, layer.b, CURVES[g])
        for layer in layers
    ]
    slope = partial(_loss_slope, loss) if callable(loss) else LOSS_SLOPES[loss]
    passes = backpropagate(matrices, X, Y, slope)

    with np.errstate(over="ignore", invalid="ignore"):
        findings = [
            *_target_range(layers, Y, loss),
            *_linear_stack(matrices),
            *_idle_units(layers, matrices, passes),
            *_copies(matrices),
            *_gradient_sizes(layers, passes),
        ]
        fits_well, fit = _quality(passes[-1], Y, loss)
    if fits_well:
        remedy = "The network fits well, so nothing needs to change."
        findings = [replace(f, severity="note", remedy=remedy) for f in findings]
    diagnosis = Diagnosis(sorted(findings, key=lambda f: f.severity != "problem"))
    diagnosis._fit = fit
    return diagnosis


def _quality(output: Pass, Y: Array, loss: Loss) -> tuple[bool, str]:
    right = hits(output.h, Y, loss)
    if right is not None:
        commonest = np.unique(Y, axis=0, return_counts=True)[1].max() / len(Y)
        well = right.mean() >= max(0.9, (1 + commonest) / 2)
        return bool(well), f"The network gets {right.sum():,} of {count(len(Y), 'row')} right."
    if output.h.shape != Y.shape:
        return False, f"The network was run on {count(len(Y), 'row')}."
    error, spread = (np.sqrt(np.mean(d**2)) for d in (output.h - Y, Y - Y.mean(axis=0)))
    words = f"The typical error is {number(error)}; the targets vary by {number(spread)}."
    return bool(error <= 0.3 * spread + 1e-9), words


def _target_range(layers: Sequence[Layer], Y: Array, loss: Loss) -> Iterator[Finding]:
    g = layers[-1].activation
    if callable(g) or callable(loss):
        return
    ends = CURVES[g](np.array([-1e300, 1e300]))[0]  # every named activation rises
    low, high = np.where(abs(ends) > 1e100, np.copysign(np.inf, ends), ends)
    can_give = f"The {activation_title(g)} output lies in [{number(low)}, {number(high)}]"
    outside = (low > Y) | (high < Y)
    if loss in ("squared", "hinge") and outside.any():
        units = tuple(np.flatnonzero(outside.any(axis=0)).tolist())
        message = (
            f"{can_give}, but {outside.any(axis=1).sum():,} of {len(Y):,} targets are outside that "
            f"range: they run from {number(Y.min())} to {number(Y.max())}."
        )
    elif loss == "logistic" and low == 0:
        units = tuple(range(Y.shape[1]))
        message = f"{can_give}, a range in which the logistic loss can never predict class 0."
    else:
        return
    remedy = "Use a linear output, or rescale the targets."
    yield Finding("range", len(layers) - 1, units, "problem", message, remedy)


def _linear_stack(layers: Sequence[Matrices]) -> Iterator[Finding]:
    slopes = [_slopes(layer) for layer in layers[:-1]]
    if slopes and all(slope.min() == slope.max() != 0 for slope in slopes):
        message = f"There is no non-linearity between the {len(layers)} layers: they act as one."
        remedy = 'Give the hidden layers an activation, such as "relu" or "tanh".'
        yield Finding("linear", 0, (), "problem", message, remedy)


def _slopes(layer: Matrices) -> Array:
    try:
        return layer.g(_SAMPLE)[1]
    except NumericError:  # an activation such as log, which has no value at some of the points
        return np.full(1, np.nan)


def _idle_units(
    layers: Sequence[Layer], matrices: Sequence[Matrices], passes: Sequence[Pass]
) -> Iterator[Finding]:
    for k, (layer, p) in enumerate(zip(layers, passes)):
        if layer.activation in ("leaky_relu", "step"):  # one is never off, the other never on
            continue
        slopes = abs(_slopes(matrices[k]))
        if (slopes == 0).sum() > 1:  # it switches off, as ReLU does
            idle = ~p.slope.any(axis=0)
            kind, state = "dead", f"off on all {count(len(p.z), 'row')}, so they get no gradient"
            remedy = 'Lower the learning rate, start again with init="he", or use "leaky_relu".'
        else:
            idle = (abs(p.slope) < _FLAT * min(slopes.max(), 1)).mean(axis=0) >= 0.9
            kind, state = "saturated", "their activation is almost flat on 90 % of the rows or more"
            remedy = 'Standardise the inputs, or start from smaller weights (init="xavier").'
        if idle.any():
            units = tuple(np.flatnonzero(idle).tolist())
            serious = idle.mean() >= _MOST or (~idle).sum() == 1 or k == len(layers) - 1
            message = (
                f"In layer {k + 1}, {len(units)} of {idle.size} units are {kind} "
                f"({_numbered(units)}): {state}."
            )
            yield Finding(kind, k, units, "problem" if serious else "note", message, remedy)


def _copies(matrices: Sequence[Matrices]) -> Iterator[Finding]:
    for k, (layer, after) in enumerate(zip(matrices, matrices[1:])):
        groups: dict[tuple[str, ...], list[int]] = {}
        for unit, row in enumerate(np.column_stack([layer.W, layer.b])):
            groups.setdefault(tuple(f"{w + 0.0:.7g}" for w in row), []).append(unit)
        for units in (group for group in groups.values() if len(group) > 1):
            outgoing = after.W[:, units]
            stuck = np.allclose(outgoing, outgoing[:, :1], rtol=1e-6, atol=0)
            message = f"In layer {k + 1}, {_numbered(units)} are copies of each other" + (
                ": they get the same gradients and stay one unit, as after a symmetric start."
                if stuck
                else ", though their outgoing weights differ, so training can part them."
            )
            remedy = "Start from random weights."
            yield Finding(
                "symmetric", k, tuple(units), "problem" if stuck else "note", message, remedy
            )


def _gradient_sizes(layers: Sequence[Layer], passes: Sequence[Pass]) -> Iterator[Finding]:
    last = len(passes) - 1
    sizes = [float(np.linalg.norm(p.delta, axis=1).mean()) for p in passes]
    by_layer = f"The mean size of δ, from layer 1 on, is {listing(map(number, sizes), 12)}."
    steps = [k for k, layer in enumerate(layers) if layer.activation == "step"]
    small = [k for k in range(last) if 0 < sizes[k] < _TOO_SMALL * sizes[last]]
    large = [k for k in range(last) if not sizes[k] <= _TOO_LARGE * sizes[last]]

    if steps:
        message = f"The gradient vanishes at layer {steps[-1] + 1}: a step has slope 0 everywhere."
        remedy = 'Use a smooth step: "sigmoid" or "tanh".'
        yield Finding("vanishing", steps[-1], (), "problem", message, remedy)
    revive = 'Use fewer layers, or "relu" with init="he".'
    if all(layer.activation in ("relu", "leaky_relu") for layer in layers[:-1]):
        revive = 'Start again with init="he" and, if training did this, a lower learning rate.'
    for kind, verb, ks, pick, remedy in (
        ("vanishing", "vanishes", small, min, revive),
        ("exploding", "explodes", large, max, 'Start smaller, with init="he" or "xavier".'),
    ):
        if ks:
            k = pick(ks, key=sizes.__getitem__)
            message = (
                f"The gradient {verb} on its way back: layer {k + 1} gets "
                f"{number(sizes[k] / sizes[last], 2)} times the output's error. {by_layer}"
            )
            yield Finding(kind, k, (), "problem", message, remedy)

    peaks = [float(abs(p.delta.T @ p.inputs).max()) / len(p.z) for p in passes]
    peaks = [np.inf if np.isnan(peak) else peak for peak in peaks]  # from ∞ − ∞
    if not large and max(peaks) > _HUGE_GRADIENT:
        k = int(np.argmax(peaks))
        message = f"The gradient explodes in layer {k + 1}: a weight gets {number(peaks[k])}."
        remedy = "Standardise the inputs and the targets, and start from smaller weights."
        yield Finding("exploding", k, (), "problem", message, remedy)


def _numbered(units: Sequence[int]) -> str:
    return f"unit{'s' * (len(units) > 1)} {listing(unit + 1 for unit in units)}"


def _curve(neuron: Neuron, Z: Array) -> tuple[Array, Array]:
    """An activation of the user's own and its slope, number by number."""
    zs = [Value(z) for z in Z.flat]
    hs = [activate(neuron.activation, z) for z in zs]
    slopes = [grad(h, z) for h, z in zip(hs, zs)]
    return np.reshape([h.data for h in hs], Z.shape), np.reshape(slopes, Z.shape)


def _loss_slope(loss: Loss, F: Array, Y: Array) -> Array:
    return np.array([loss_and_slopes(loss, f, y)[1:] for f, y in zip(F, Y)])
