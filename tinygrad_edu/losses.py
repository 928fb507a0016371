"""Losses for one example. With several outputs, all but `cross_entropy` add up over them."""

from collections.abc import Callable, Iterable
from typing import Any

from . import rules
from .autodiff.ops import Number, as_list, dot, mean, total
from .engine import Rule, Value, apply
from .nn import Inputs, Module
from .nn.matrices import plain_layers
from .support.errors import RowError
from .support.named_losses import facts_of

Loss = str | Callable[[Any, Any], Value]


def squared_error(f: Inputs, y: Inputs) -> Value:
    """½(f − y)². The ½ makes the derivative plain f − y."""
    return _per_output("squared_error", rules.squared_error, f, y)


def logistic_loss(z: Inputs, y: Inputs) -> Value:
    """The cross-entropy between a target y in [0, 1] and sigmoid(z), from the raw score z."""
    return _per_output("logistic_loss", rules.logistic_loss, z, y)


def hinge_loss(f: Inputs, y: Inputs) -> Value:
    """max(0, 1 − y f), for a label y of −1 or +1."""
    return _per_output("hinge_loss", rules.hinge_loss, f, y)


def cross_entropy(logits: Iterable[Number], label: Number) -> Value:
    """−log softmax(logits)[label], from raw scores and a class index counted from 0."""
    logits = as_list(logits)
    if len(logits) < 2:
        raise ValueError("cross_entropy needs one score per class; for one score use logistic_loss")
    return apply("cross_entropy", rules.cross_entropy, *logits, label)


def l2_penalty(params: Iterable[Value]) -> Value:
    """½ Σ w²."""
    params = list(params)
    return 0.5 * dot(params, params)


LOSSES: dict[str, Callable[[Any, Any], Value]] = {
    "squared": squared_error,
    "logistic": logistic_loss,
    "cross_entropy": cross_entropy,
    "hinge": hinge_loss,
}


def checked_loss(loss: Loss, model: Module) -> Loss:
    """The loss, by name if it is a built-in one, once it is seen to suit the model."""
    loss = next((name for name, function in LOSSES.items() if function is loss), loss)
    if callable(loss):
        return loss
    if not isinstance(loss, str) or loss not in LOSSES:
        raise ValueError(
            f"unknown loss {loss!r}: use one of {', '.join(LOSSES)}, or a function (f, y) -> Value"
        )
    layers = plain_layers(model)
    if facts_of(loss).for_classes and layers and layers[-1].neurons[0].activation == "sigmoid":
        raise ValueError(
            f"the {loss} loss takes raw scores, but this model ends in a sigmoid. "
            "Give it a linear output, or use the squared loss."
        )
    return loss


def loss_of(loss: Loss, f: Any, targets: list[Any]) -> Value:
    """A named or callable loss on a model's output and one row of targets.

    With a list of scores for each position, it is the mean over the positions.
    """
    if isinstance(f, list | tuple) and f and isinstance(f[0], list | tuple):
        n, spare = divmod(len(targets), len(f))
        if spare or not n:
            raise RowError(f"the model scores {len(f)} positions, but y has {len(targets)} targets")
        return mean(loss_of(loss, s, targets[t * n : t * n + n]) for t, s in enumerate(f))
    function = loss if callable(loss) else LOSSES[loss]
    result = function(f, targets[0] if len(targets) == 1 else targets)
    if not isinstance(result, Value):
        raise TypeError(f"a loss must return one Value but returned {result!r}")
    return result


def _per_output(op: str, rule: Rule, outputs: Inputs, targets: Inputs) -> Value:
    fs, ys = as_list(outputs), as_list(targets)
    if len(fs) != len(ys):
        raise ValueError(f"{op} got {len(fs)} output(s) but {len(ys)} target(s)")
    terms = [apply(op, rule, f, y) for f, y in zip(fs, ys)]
    return terms[0] if len(terms) == 1 else total(terms)
