"""What kind of place the weights are at: a slope, a minimum, a saddle, a maximum or a flat."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..layerwise.checked_example import as_module
from ..losses import Loss
from ..nn import Module
from ..support.arrays import Array
from ..support.progress import waiting
from ..support.symbols import around, shown
from ..support.text import Printed, count, html_lines, listing, number, printable
from .landscape import Landscape, Survey

_NEAR = 1e-3  # a place counts as level if the gradient is 0 within this distance
_ROUNDING = 1e-10  # of the largest eigenvalue
_SOLVED = 1e-12  # a loss
_NO_SLOPE = 1e-6  # of the loss, per unit of distance


@dataclass(frozen=True, repr=False, eq=False)
class Curvature(Printed):
    kind: str  # "slope" "minimum" "saddle" "maximum" "flat"
    gradient_norm: float
    eigenvalues: Array  # of the Hessian, ascending
    directions: Array  # a row of length 1 for each, in the order of `parameters()`; none uphill
    _lines: tuple[str, ...]  # the first says what kind of place it is

    def _text(self) -> str:
        return "\n".join(self._lines)

    def _repr_html_(self) -> str:
        return html_lines(self._lines)


@waiting()
def curvature(model: Any, X: Any, y: Any, loss: Loss = "squared") -> Curvature:
    """How the mean loss on these rows curves around the model's weights, and what follows.

    Above 2,000 parameters it estimates only the lowest and the highest eigenvalue.

    That can take minutes. The gradient is about 0 if, along each direction, the level point is
    within 0.001 and hardly lower, or the slope is below a millionth of the loss and of its root. An
    eigenvalue counts only if it changes by less than a quarter on the way to that point. A place on
    a kink is never called a minimum or a saddle, but a kink inside a `custom_op` goes unnoticed.
    The limit on the rate is for plain gradient descent on all rows, here, and without a penalty.
    The weights are moved and put back, so other threads must leave the model alone meanwhile.

    >>> from tinygrad_edu import MLP
    >>> zeros = MLP.from_weights([([[0]], None), ([0], None)], activation="tanh")
    >>> c = curvature(zeros, [1], [1])
    >>> c.kind, c.eigenvalues.round(9).tolist()
    ('saddle', [-1.0, 1.0])
    """
    model = as_module(model)
    landscape = Landscape(model, X, y, loss)
    here, values, directions, converged = landscape.spectrum()
    kind, verdict = _place(landscape, here, values, directions, converged)
    norm, complete = float(np.linalg.norm(here.gradient)), len(values) == len(here.gradient)
    if not complete:
        values, directions = values[[0, -1]], directions[[0, -1]]
    seen = np.where(abs(values) > _ROUNDING * abs(values).max(), values, 0)
    lines = [
        verdict,
        f"The loss is {number(here.loss)}, and its gradient has the length {number(norm)}. "
        f"The Hessian's eigenvalues run from {number(seen[0])} to {number(seen[-1])}.",
    ]
    if not callable(loss) and here.loss < _SOLVED:
        lines.append("The loss is as good as 0, and cannot go below that.")
    if kind in ("saddle", "maximum"):
        lines.append(_way_down(model, landscape, directions[0]))
    if seen[-1] > 0:
        lines.append(
            f"Near here, plain gradient descent is stable only at rates below 2/λmax = "
            f"{number(2 / values[-1])}. Above that, each step overshoots further than the last."
        )
    return Curvature(kind, norm, values, directions, (*lines, *_unseen(here, complete, converged)))


def _place(
    landscape: Landscape, here: Survey, values: Array, directions: Array, converged: bool
) -> tuple[str, str]:
    """The kind of place, and a sentence on it."""
    slopes, noise = directions @ here.gradient, _ROUNDING * abs(values).max()
    near = (abs(values) > noise) & (abs(slopes) <= _NEAR * abs(values))
    slope = "slope", "This is a slope: the gradient is not 0, and it points the way uphill."
    size = min(abs(here.loss), abs(here.loss) ** 0.5)  # a gradient grows as a large loss's root
    if np.linalg.norm(slopes[~near]) > _NO_SLOPE * size + noise:
        return slope

    # Training stops a little short of the level point, and the eigenvalues may owe their signs to
    # that: x³ curves up at 0.0001. So take Newton's step there, and trust those that stay put.
    step = -(slopes[near] / values[near]) @ directions[near]
    there, again = here, values
    if step.any():
        there = landscape.survey(directions.T, step)
        again = np.linalg.eigvalsh(directions @ there.products).astype(float)
    # With large inputs the level point can be near, and yet far lower. A named loss has a scale.
    if landscape.is_named and abs(there.loss - here.loss) > _NEAR * max(abs(here.loss), 1):
        return slope
    firm = (abs(values) > noise) & (abs(again - values) < abs(values) / 4)
    up, down = int((firm & (values > 0)).sum()), int((firm & (values < 0)).sum())

    level, complete = "the gradient is about 0", len(values) == len(here.gradient)
    if not here.sides.all() or not np.array_equal(here.sides, there.sides):
        return "flat", (
            f"This place looks flat: {level}. But it lies on a kink, where second derivatives "
            "cannot tell a minimum from a saddle."
        )
    if up == len(values) and converged:
        return "minimum", (
            f"This is a local minimum: {level}, and the loss curves up in every direction. "
            "No small step lowers it, though it may be lower far away."
        )
    if down == len(values) and converged:
        return "maximum", f"This is a local maximum: {level}, and the loss curves down all round."
    bends = f"up in {count(up, 'direction')} and down in {down or 'none'}"
    if not complete:
        bends = (
            f"up in {'some' if up else 'no'} directions and down in {'some' if down else 'none'}"
        )
        bends += " of those that were tried"
    if up and down:
        return "saddle", f"This is a saddle: {level}, and the loss curves {bends}."
    doubt = "a valley's floor from a ledge with a way down."
    if down:
        doubt = "a maximum from a saddle. It is no minimum: directions[0] leads down."
    if not up and not down:
        return "flat", f"This place is flat: {level}, and second derivatives show no clear curve."
    return "flat", (
        f"This place is flat: {level}, and the loss curves {bends}. In the rest it shows no clear "
        f"curve, so second derivatives cannot tell {doubt}"
    )


def _way_down(model: Module, landscape: Landscape, direction: Array) -> str:
    names = {p: shown(around(p.label, name)) for name, p in model.named_parameters().items()}
    moves = [
        f"{printable(names.get(landscape.params[i], 'p'))} by {number(direction[i], 2)}"
        for i in np.argsort(-abs(direction).round(9), kind="stable")
        if abs(direction[i]) >= 0.2 * abs(direction).max()
    ]
    return (
        "The way down is a small step along directions[0], or against it. "
        f"That mostly moves {listing(moves, 6)}."
    )


def _unseen(here: Survey, complete: bool, converged: bool) -> Iterator[str]:
    if here.sides.size:
        yield (
            "Second derivatives cannot see kinks, such as ReLU's. All this holds only until a "
            "step crosses one, as when a unit switches on or off."
        )
    if here.detached:
        yield "What passes through detach() is taken for a constant."
    if not complete:
        yield "The model is large, so only the two extreme eigenvalues were estimated." + (
            "" if converged else " They had not settled: the true ones may lie further out."
        )
