"""Why a network learns badly, in plain words with the numbers and a remedy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..autodiff.gradients import behind
from ..layerwise.calls import LIST_THEM, by_layer, left_out, run
from ..layerwise.checked_example import as_module, checked_batch
from ..layerwise.passes import Batch, batch_of
from ..losses import Loss, checked_loss
from ..nn import Module
from ..nn.activations import name_of
from ..nn.matrices import plain_layers
from ..support.arrays import Array, hits, one_number
from ..support.errors import NumericError
from ..support.named_losses import facts_of
from ..support.progress import waiting
from ..support.score import Score
from ..support.text import Printed, count, html_lines, number
from .curvature import curvature
from .findings import Finding, layer_findings

_MOST_EDGES = 1_500_000  # a model of the user's own runs row by row: this takes a few seconds
_CHEAP_EDGES, _CHEAP_WEIGHTS = 100_000, 400  # up to these, `curvature` takes a second or two
_LEVEL = 1e-3  # with a larger gradient, a poor fit is simply not finished
_HUGE = 100  # no start gives a weight this large, or a loss this many times a constant's
_WAY_OFF = "Add small random numbers to the weights, and train on."
_REMEDIES = {
    "saddle": _WAY_OFF,
    "maximum": _WAY_OFF,
    "minimum": "Training on will not help. More hidden units may, or a new start for those it has.",
}


class Diagnosis(Printed, list[Finding]):
    """A list of findings, problems first."""

    _fit = ""

    def _lines(self) -> list[str]:
        return [self._fit, *([finding._text() for finding in self] or ["Nothing found."])]

    def _text(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return html_lines(self._lines())


@waiting()
def diagnose(model: Any, X: Any, y: Any, loss: Loss = "squared") -> Diagnosis:
    """Look for the usual reasons why a network does not learn these rows.

    - diverged: the loss is over 100 times the best constant's, and a weight is over 100.
    - stalled: the loss is within 5 % of the best constant's, with no other problem; or the fit is
      poor, no gradient is over 0.001, and `curvature` finds a level place, which is only a note at
      a minimum. That is asked for up to 400 weights and about 100,000 edges.
    - untrained, always a note: the loss is above the best constant's, and no problem is found.
    - dead: the slope is 0 on every row. saturated: it is below a twentieth of its steepest on 90 %
      of them. Each is a problem in an output, in ¾ of a layer, or in all but one unit.
    - vanishing: a layer's δ is under a hundredth of the output's, or a step blocks it.
    - exploding: it is over 100 times the output's, or a weight's mean gradient is over 10,000.
    - symmetric: units have the same weights and bias. It is a problem if those that leave them are
      the same too.

    Every finding on layers is a note if the network fits well: it gets 90 % of the rows right and
    half as many wrong as the commonest class would, or its RMS error is at most 0.3 of the targets'
    standard deviation. The first three kinds need a loss with a name, and "linear" and "range" a
    plain stack. Of a large table, a model of your own sees a sample. A finding's `layer` counts the
    calls of layers from 0, and its `units` count from 0 too.
    """
    model = as_module(model)
    loss = checked_loss(loss, model)
    y = list(y) if isinstance(y, Iterator) else y  # it is read twice
    X, Y = checked_batch(model, X, y, loss)
    rows = _sample(model, X)
    sampled = f" That is a sample of the {count(len(X), 'row')}." if len(rows) < len(X) else ""
    X, Y = ([X[i] for i in rows], [Y[i] for i in rows]) if sampled else (X, Y)
    batch = batch_of(model, X, Y, loss)
    Y = (Y if isinstance(Y, np.ndarray) else np.concatenate(Y)).reshape(len(batch.outputs), -1)
    with np.errstate(all="ignore"):
        findings = list(layer_findings(batch, Y, loss))
        fits_well, fit = _quality(batch.outputs, Y, loss, "row" if len(Y) == len(X) else "position")
    if fits_well:
        remedy = "The network fits well, so nothing needs to change."
        findings = [replace(f, severity="note", remedy=remedy) for f in findings]
    else:
        findings = _why_it_fits_badly(model, findings, batch, Y, loss, None if sampled else (X, y))
    cut_off, unseen = ([], "") if batch.is_chain else _outside_the_layers(model, X[0])
    findings = cut_off + findings
    if words := left_out(model, X[0].tolist()):
        findings.insert(0, Finding("left_out", 0, (), "problem", words, LIST_THEM))
    diagnosis = Diagnosis(sorted(findings, key=lambda f: f.severity != "problem"))
    diagnosis._fit = fit + sampled + unseen
    return diagnosis


def _why_it_fits_badly(
    model: Module, findings: list[Finding], batch: Batch, Y: Array, loss: Loss, all_rows: Any
) -> list[Finding]:
    """Add what the loss says and, if `all_rows` were run, what second derivatives say."""
    losses = None if callable(loss) else _losses(batch.outputs, Y, loss)
    if losses:
        findings = _with_the_loss(model, findings, *losses)
    if all_rows and _has_stopped(findings, batch) and _is_cheap(model, all_rows[0]):
        findings = _with_the_place(findings, model, all_rows[0], all_rows[1], loss)
    if losses and all(f.severity == "note" for f in findings):
        findings += _worse_than_a_constant(*losses)
    return findings


def _outside_the_layers(model: Module, x: Array) -> tuple[list[Finding], str]:
    """The layers that the graph does not reach, and a sentence on what was not examined."""
    _, calls, _, outputs = run(model, x.tolist())
    nodes, findings = behind(outputs), []
    reached, examined = {*map(id, nodes)}, {id(h) for call in calls for h in call.h}
    for same in by_layer(calls):
        if not any(id(z) in reached for call in same for z in call.z):
            message = (
                f"No error reaches {same[0].path}: the output is not computed from its Values."
            )
            remedy = "If it should be, look for a .data that cuts the graph."
            findings.append(
                Finding("vanishing", calls.index(same[0]), (), "problem", message, remedy)
            )
    loose = any(name_of(node) and id(node) not in examined for node in nodes)
    return findings, " Activations that belong to no single layer were not examined." * loose


def _with_the_loss(
    model: Module, findings: list[Finding], loss: float, constant: float
) -> list[Finding]:
    """Add what the loss says, beside that of the best constant output."""
    largest = max((abs(p.data) for p in model.parameters()), default=0.0)
    if constant and not loss <= _HUGE * constant and largest > _HUGE:
        message = (
            f"The run has diverged: the loss is {number(loss)}, where a constant gets "
            f"{number(constant)}, and a weight has grown to {number(largest)}."
        )
        remedy = "Start again with a lower learning rate."
        diverged = Finding("diverged", 0, (), "problem", message, remedy)
        return [diverged, *(replace(finding, remedy=remedy) for finding in findings)]
    if abs(loss - constant) < 0.05 * constant and all(f.severity == "note" for f in findings):
        message = f"The loss, {number(loss)}, is no better than a constant's, {number(constant)}."
        remedy = "Train for longer, with a larger learning rate or with Adam, or add hidden units."
        return [Finding("stalled", 0, (), "problem", message, remedy), *findings]
    return findings


def _worse_than_a_constant(loss: float, constant: float) -> Iterator[Finding]:
    if loss > constant:
        message = (
            f"The loss, {number(loss)}, is worse than a constant's, {number(constant)}. The "
            "network is untrained, or training is not moving its weights downhill."
        )
        remedy = "Train it. If you have, check that the weights change, and try another rate."
        yield Finding("untrained", 0, (), "note", message, remedy)


def _has_stopped(findings: list[Finding], batch: Batch) -> bool:
    """Whether training has stalled, with no other problem to explain that."""
    if problems := [f.kind for f in findings if f.severity == "problem"]:
        return problems == ["stalled"]
    slopes = [abs(flow.dW).max() for flow in batch.layers]
    return bool(slopes) and max(slopes) < _LEVEL


def _with_the_place(
    findings: list[Finding], model: Module, X: Any, y: Any, loss: Loss
) -> list[Finding]:
    """Add what second derivatives say of the place where it stopped."""
    try:
        place = curvature(model, X, y, loss)
    except (TypeError, NumericError):  # an op has no second derivative here
        return findings
    remedy = _REMEDIES.get(place.kind)
    if findings and (stalled := findings[0]).kind == "stalled":
        words, top = place._lines[0], place.eigenvalues[-1]
        if place.kind == "slope":
            words = "The gradient is not 0, so it is not at a minimum or saddle."
            if top > 0:
                words += f" Just here, descent is stable at rates up to {number(2 / top)}."
        message = f"{stalled.message} {words}"
        return [replace(stalled, message=message, remedy=remedy or stalled.remedy), *findings[1:]]
    if remedy:  # a minimum may be the best that noisy data allows
        severity = "note" if place.kind == "minimum" else "problem"
        return [Finding("stalled", 0, (), severity, place._lines[0], remedy), *findings]
    return findings


@np.errstate(all="ignore")
def _losses(F: Array, Y: Array, loss: str) -> tuple[float, float]:
    """The mean loss of these outputs, and that of the best constant."""
    facts = facts_of(loss)
    return facts.value(F, Y).sum(axis=1).mean(), facts.of_best_constant(Y).sum()


def _sample(model: Module, X: Array) -> Any:
    if plain_layers(model):  # the matrix pass is quick
        return np.arange(len(X))
    most = max(_MOST_EDGES // _edges(model, X[0]), 20)
    return np.sort(np.random.default_rng(0).permutation(len(X))[:most])


def _is_cheap(model: Module, X: Any) -> bool:
    few = 0 < len(model.parameters()) <= _CHEAP_WEIGHTS
    return few and len(X) * _edges(model, max(X, key=len)) <= _CHEAP_EDGES


def _edges(model: Module, x: Array) -> int:
    """The work for one row, with a node counted as ten edges."""
    return 1 + sum(len(v.parents) + 10 for v in behind(run(model, x.tolist()).outputs))


def _quality(F: Array, Y: Array, loss: Loss, unit: str) -> tuple[bool, str]:
    score = Score(F, Y, None if one_number(Y, loss) else hits(F, Y, loss))
    if score.right is not None:
        words = f"The network gets {score.right.sum():,} of {count(len(Y), unit)} right."
    elif F.shape != Y.shape:
        return False, f"The network was run on {count(len(Y), unit)}."
    else:
        error, spread = number(score.error), number(score.spread)
        words = f"The typical error is {error}; the targets vary by {spread}."
    return score.is_good, words
