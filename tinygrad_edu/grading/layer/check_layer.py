"""`check_layer`: a layer's backward pass, held against its own forward pass."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...check.arrays.patterns import DIRECTIONS, Finding, judge
from ...check.arrays.slopes import Arrays, Function, Mover
from ...check.slip import Slip
from ...foreign.errors import ReadError, TheirError, quietly
from ...support.errors import NumericError
from ...support.progress import waiting
from ..feedback import Report, unchecked
from .calling import Loss, Object, Pair, is_floats
from .other_forms import LossAndDerivative, Stepping
from .worked_entry import slip_of

_WRAP_IT = "Wrap it in two functions of this form, and pass them as (forward, backward)."
_WRAPPER = """\
def forward(x, w):
    ...  # call your forward pass
    return out, cache

def backward(dout, cache):
    ...  # call your backward pass
    return dx, dw"""
_RANDOM = (
    "A slope compares two calls, so they must draw the same random numbers. Those of np.random's "
    "own functions are repeated, and so are those of a generator that the layer holds."
)


class LayerReport(Report):
    def _verdict(self) -> str:
        if len(self.found) < 2:
            return super()._verdict()
        return f"{self.subject}: {len(self.found)} gradients are wrong. One bug may spoil several."


@waiting()
def check_layer(layer: Any, /, *args: Any, **settings: Any) -> Report:
    """Check a backward pass that is written with NumPy, on these arguments of the forward pass.

    `layer` is a pair (forward, backward), an object with those two methods, a function that returns
    (loss, dx), or a pair (loss, derivative). An object's `backward(dout, rate)` may also take the
    step. Keywords, and arguments that are no arrays of floats, are passed on.

    Gradients go with the arrays of floats, in order, and None is not checked. A loss's only
    gradient goes with the first array of its shape. An object's weights are checked if their
    gradients lie beside them: W with dW, grad_W or W_grad, params["W"] with grads["W"], or W.data
    with W.grad.

    Every call runs on copies and from one seed, so running statistics and dropout are no trouble.
    At a kink any slope will do, and the layer is tried again beside it. A slope must be right to
    0.01 %, or 1 % in float32. If an array has over 1,500 entries, or all inputs over 100,000, six
    random directions are tried, which find an error of 0.1 % (5 % in float32) but cannot name it.

    >>> def forward(x): return x**2, x
    >>> def backward(dout, x): return dout * x
    >>> check_layer((forward, backward), np.array([1.0, 2.0])).slips[0].headline
    'The gradient of x is 1/2 times the true one.'
    """
    calls = _kind(layer)(layer, args, settings)
    _check_arguments(calls)
    report = LayerReport(calls.title)
    with quietly(), report.being_filled():
        try:
            _fill_in(report, _closer_form(calls))
        except ReadError as error:
            report.found = [unchecked(str(error), _WRAP_IT, _WRAPPER)]
    return report


def _closer_form(calls: Pair) -> Pair:
    """Some forms are known only by what a call does."""
    for form in LossAndDerivative, Stepping:
        if form.suits(calls):
            return form(calls.layer, calls.args, calls.settings)
    return calls


def _kind(layer: Any) -> type[Pair]:
    if isinstance(layer, type):
        raise TypeError(f"check_layer takes a layer that you have made: {layer.__name__}(...)")
    if isinstance(layer, tuple | list) and len(layer) == 2 and all(map(callable, layer)):
        return Pair
    if callable(getattr(layer, "backward", None)) and callable(getattr(layer, "forward", layer)):
        return Object
    if callable(layer) and not hasattr(layer, "parameters"):
        return Loss
    raise TypeError(
        "check_layer takes a pair (forward, backward), an object with those two methods, or a "
        f"function that returns (loss, dx), but got a {type(layer).__name__}. If an engine does "
        "its backward pass, use check_network or gradcheck"
    )


def _check_arguments(calls: Pair) -> None:
    for k, array in enumerate(calls.args, 1):
        if isinstance(array, np.ndarray) and array.dtype.kind == "c":
            raise TypeError(f"argument {k} is complex, but only real numbers can be checked")
        if isinstance(array, np.ndarray) and not array.size:
            raise ValueError(f"argument {k} is empty: it has the shape {array.shape}")
        if is_floats(array) and np.isnan(array).any():
            raise NumericError(f"argument {k} holds NaN, so it has no slopes")
    if not calls.inputs and not isinstance(calls, Object):
        raise TypeError(
            "no argument is a NumPy array of floats, so there is no gradient to check. Make the "
            "inputs with np.array(..., dtype=float)"
        )


def _fill_in(report: Report, calls: Pair) -> None:
    if obstacle := _obstacle(calls):
        report.found = [obstacle]
        return
    f, shape = (
        Function(calls.inputs, calls.forward, calls.backward),
        np.shape(calls.forward(calls.inputs)),
    )
    gradients, is_loss = calls.backward(calls.inputs, np.ones(shape)), {*shape} <= {1}
    if is_loss and _ignores_dout(f, gradients, shape):
        f = f._replace(backward=partial(_times_dout, calls))
        report.notes.append("It takes dout to be 1, which is right for a loss that comes last.")
    for name, x in calls.inputs.items():
        if gradients.get(name) is not None:
            _note(report, name, x.shape, _judge_off_kinks(f, name), is_loss)
        elif name in calls.places or Mover(f, name).along(np.cos(x + 1)).true.any():
            report.untried.append(f"{name}, for which no gradient was found")
    if report.found and (first := report.found[0]).op in calls.places:
        for rival in (name for name in calls.rivals if _is_right_for(f, first.op, name)):
            other = f"It is right as the gradient of {rival}. If you mean that, put None before it."
            report.found[0] = replace(first, evidence=f"{first.evidence}\n{other}")
    calls.add_findings(report)


def _obstacle(calls: Pair) -> Slip | None:
    """Why no gradient can be judged."""
    stage = "forward"
    try:
        calls.find_weights()
        out = calls.forward(calls.inputs)
        if not np.isfinite(out).all() or not np.size(out):
            return unchecked("its output is empty or not finite, so it has no slopes")
        if not all(np.array_equal(out, calls.forward(calls.inputs)) for _ in range(3)):
            return unchecked("the same input gives another output each time", _RANDOM)
        stage = "backward"
        calls.backward(calls.inputs, np.ones(np.shape(out)))
    except TheirError as crash:
        if isinstance(crash.error, NotImplementedError):
            return Slip("missing", f"Still to be written: the {stage} pass.", op=stage)
        advice = "Write down the shape of each array in that line, and of the arguments."
        return Slip("raises", f"The {stage} pass crashes.", str(crash), advice, op=stage)
    return None


def _is_right_for(f: Function, name: str, other: str) -> bool:
    renamed = f._replace(backward=lambda inputs, dout: {other: f.backward(inputs, dout)[name]})
    return judge(renamed, other).kind == "ok"


def _ignores_dout(f: Function, gradients: dict[str, Any], shape: tuple[int, ...]) -> bool:
    again = f.backward(f.inputs, np.full(shape, 2.0))
    given = [name for name in gradients if np.any(gradients[name])]
    return bool(given) and all(np.array_equal(gradients[name], again[name]) for name in given)


def _times_dout(calls: Pair, inputs: Arrays, dout: Any) -> dict[str, Any]:
    gradients = calls.backward(inputs, np.ones_like(dout)).items()
    return {name: dout.item() * np.asarray(g) for name, g in gradients if g is not None}


def _judge_off_kinks(f: Function, name: str) -> Finding:
    """Kinks can hide a mistake, or cancel and pass for one. Beside the input there are none."""
    found = judge(f, name)
    if found.kinks or found.kind not in ("ok", "shape", "raises"):
        x = f.inputs[name]
        beside = x + 1e-3 * (abs(x) + 0.01) * np.random.default_rng(1).normal(size=x.shape)
        again = judge(f._replace(inputs={**f.inputs, name: np.asarray(beside)}), name)
        if again.kind not in (found.kind, "unchecked", "raises"):
            return again._replace(kinks=found.kinks)
    return found


def _note(report: Report, name: str, shape: tuple[int, ...], found: Finding, is_loss: bool) -> None:
    if found.kind == "unchecked":
        report.untried.append(f"{name}, which does not measurably move the output here")
        return
    report.tried.append(f"{name}, along {DIRECTIONS} random directions" if found.sampled else name)
    if found.kind != "ok":
        report.found.append(slip_of(found, name, shape, is_loss))
    if found.kinks:
        report.notes.append(f"{name} lies on a kink, so it was also tried just beside that.")
    too_large = "Smaller arrays are compared entry by entry, which is a closer check."
    if found.sampled and too_large not in report.notes:
        report.notes.append(too_large)
