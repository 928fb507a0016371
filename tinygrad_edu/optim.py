"""Gradient descent, plain and with Adam. The updates are those of `torch.optim`."""

import math
from collections.abc import Iterable

from .autodiff.gradients import value_array
from .engine import Value
from .support.errors import NumericError, real
from .support.symbols import shown


class Optimizer:
    """What SGD and Adam share: the parameters, and a step that happens whole or not at all."""

    def __init__(self, params: Iterable[Value], lr: float, weight_decay: float) -> None:
        # A shared weight may be listed twice, but must move once.
        self.params: list[Value] = list(dict.fromkeys(value_array(params).flat))
        if not self.params:
            raise ValueError("an optimiser needs at least one parameter")
        self.lr = lr
        self.lr = self._rate()
        self.weight_decay = _within("weight_decay", weight_decay)

    def zero_grad(self) -> None:
        for p in self.params:
            p.grad = 0.0

    def _gradients(self) -> list[float]:
        return [p.grad + self.weight_decay * p.data for p in self.params]

    def _rate(self) -> float:
        """`lr`, checked at each use, since a schedule may have taken it below 0."""
        return _within("lr", self.lr)

    def _move(self, directions: Iterable[float]) -> None:
        lr = self._rate()
        moved = [p.data - lr * d for p, d in zip(self.params, directions)]
        for p, data in zip(self.params, moved):
            if not math.isfinite(data):
                hint = "Try a lower learning rate."
                if not math.isfinite(p.grad):
                    hint = "The warning from backward() names the op that spoiled the gradient."
                raise NumericError(
                    f"this step would set {shown(p.label) or 'a parameter'} to {data} (its "
                    f"gradient is {p.grad}), so no weight was changed. {hint}"
                )
        for p, data in zip(self.params, moved):
            p.data = data


class SGD(Optimizer):
    """w ← w − lr·v, where the velocity v ← momentum·v + gradient."""

    def __init__(
        self, params: Iterable[Value], lr: float, *, momentum: float = 0, weight_decay: float = 0
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.momentum = _within("momentum", momentum)
        self._velocity = [0.0] * len(self.params)

    def step(self) -> None:
        velocity = [self.momentum * v + g for v, g in zip(self._velocity, self._gradients())]
        self._move(velocity)
        self._velocity = velocity


class Adam(Optimizer):
    """w ← w − lr·m/√v, where m and v are running means of the gradient and of its square."""

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 0.001,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        beta1, beta2 = betas
        self.betas = _within("betas[0]", beta1, below=1), _within("betas[1]", beta2, below=1)
        self.eps = real(eps)
        if self.eps <= 0:
            raise ValueError(f"eps must be above 0 but is {eps}")
        self._m = [0.0] * len(self.params)
        self._v = [0.0] * len(self.params)
        self._steps = 0

    def step(self) -> None:
        (beta1, beta2), t, gradients = self.betas, self._steps + 1, self._gradients()
        ms = [beta1 * m + (1 - beta1) * g for m, g in zip(self._m, gradients)]
        vs = [beta2 * v + (1 - beta2) * g * g for v, g in zip(self._v, gradients)]
        if math.inf in vs:  # m/√∞ = 0 would freeze that weight for good
            raise NumericError(
                "a gradient is too large for Adam to square, so no weight was changed"
            )
        # Both means start at 0. Dividing by 1 − βᵗ undoes that pull in the first steps.
        scale1, scale2 = 1 - beta1**t, 1 - beta2**t
        self._move(m / scale1 / (math.sqrt(v / scale2) + self.eps) for m, v in zip(ms, vs))
        self._m, self._v, self._steps = ms, vs, t


def _within(name: str, value: float, below: float = math.inf) -> float:
    if not 0 <= real(value) < below:
        raise ValueError(f"{name} must lie in [0, {below}) but is {value}")
    return float(value)
