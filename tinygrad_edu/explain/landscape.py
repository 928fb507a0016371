"""A model's mean loss as a function of its weights: its gradient and its Hessian's eigenvalues."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import rules
from ..autodiff import hessians
from ..engine import Rule, Value, topological_order
from ..losses import Loss
from ..nn import Module
from ..optim import SGD
from ..support.arrays import Array
from ..support.attributes import replaced
from ..support.progress import counted
from ..tape.placeholder import LOCK
from ..train.examples import LOSS
from ..train.job import Job

_BLOCK, _ROUNDS = 32, 12  # directions that are tried at a time in a large model, and how often

# For each op with a kink, a number that is 0 on it and changes its sign across it.
_KINKS: dict[Rule | None, Callable[..., float]] = {
    **dict.fromkeys([rules.relu, rules.leaky_relu, rules.absolute, rules.step], lambda x, *_: x),
    rules.maximum: lambda a, b: a - b,
    rules.minimum: lambda a, b: a - b,
    rules.hinge_loss: lambda f, y: y * f - 1,
}


class Survey(NamedTuple):
    loss: float
    gradient: Array
    products: Array  # the Hessian times some columns
    sides: Array  # for each kink that the weights move, the side that they are on: −1, 0 or 1
    detached: bool


class Landscape:
    def __init__(self, model: Module, X: Any, y: Any, loss: Loss) -> None:
        self.params = list(dict.fromkeys(model.parameters()))
        if not self.params:
            raise ValueError("this model has no parameters, so its loss has no curvature")
        self.is_named = not callable(loss)
        self._job = Job(model, X, y, loss, SGD(self.params, 1), None)  # the very loss of `fit`

    def survey(self, columns: Array, step: Array | float = 0.0) -> Survey:
        """At the weights plus `step`. It goes row by row, so that the graphs stay small."""
        with LOCK:
            moved = np.add([p.data for p in self.params], step).tolist()
            with replaced(self.params, "data", moved):
                return self._survey(columns)

    def spectrum(self) -> tuple[Survey, Array, Array, bool]:
        """Eigenvalues, their directions as rows, and whether the two extremes have converged.

        A large model's are those within a subspace that holds the gradient, and that grows by
        multiplying with the Hessian, which brings out the extremes (the block Lanczos method).
        """
        n = len(self.params)
        if n <= hessians.MOST_VALUES:
            basis = np.eye(n)
        else:
            gradient = self.survey(np.empty((n, 0))).gradient
            others = np.random.default_rng(0).normal(size=(n, _BLOCK - 1))
            basis = np.linalg.qr(np.column_stack([others, gradient]))[0]
        here = self.survey(basis)
        products = here.products
        while True:
            small = basis.T @ products
            values, vectors = np.linalg.eigh((small + small.T) / 2)
            ends = vectors[:, [0, -1]]
            misses = np.linalg.norm(products @ ends - basis @ ends * values[[0, -1]], axis=0)
            enough = 0.01 * abs(values[[0, -1]]) + 1e-6 * abs(values).max()
            converged = len(values) == n or bool((misses <= enough).all())
            if converged or len(values) >= _ROUNDS * _BLOCK:
                break
            new = np.linalg.qr(np.hstack([basis, products[:, -_BLOCK:]]))[0][:, len(values) :]
            basis = np.hstack([basis, new])
            products = np.hstack([products, self.survey(new).products])
        directions = (basis @ vectors).T
        largest = directions[range(len(values)), abs(directions).round(9).argmax(axis=1)]
        slopes = directions @ here.gradient
        directions *= np.sign(np.where(slopes != 0, -slopes, largest))[:, None]
        return here, values, directions, converged

    def _survey(self, columns: Array) -> Survey:
        n, loss, sides, detached = len(self._job.data), 0.0, [], False
        gradient, products = np.zeros(len(columns)), np.zeros(columns.shape)
        for i in counted(range(n), "row"):
            root = self._job.results_of(self._job.data, i)[LOSS]
            slopes, bends = hessians.gradient_and_products(root, self.params, columns)
            loss += root.data
            gradient += slopes
            products += bends
            moving = {*map(id, self.params)}
            for node in topological_order(root):
                if not moving.isdisjoint(map(id, node.parents)):
                    moving.add(id(node))
                    detached |= node._rule is rules.detach
                    if node._rule in _KINKS:
                        numbers = [x.data if isinstance(x, Value) else x for x in node._operands]
                        sides.append(_KINKS[node._rule](*numbers))
        return Survey(loss / n, gradient / n, products / n, np.sign(sides), detached)
