"""What the lab command prints: the table that it read, the scores, and what went wrong."""

from dataclasses import replace

import numpy as np

from ..data.encoding import Encoding
from ..data.table import Split, Table
from ..explain.diagnosis import diagnose
from ..nn import MLP
from ..support.arrays import Array
from ..support.score import Score
from ..support.text import count, listing, number, printable
from .flags import say

_STRONG_DECAY = 0.01  # or three times that with categories, whose recipe has more

# The remedies of `diagnose` are for Python. These are the ones that a flag can apply.
_REMEDIES = {
    "dead": "Lower --lr, or use --activation leaky_relu.",
    "saturated": "Lower --lr, or add --weight-decay 0.001.",
    "vanishing": "Lower --lr, use fewer --hidden layers, or try another --activation.",
    "exploding": "Lower --lr.",
    "diverged": "Lower --lr.",
    "stalled": "For a closer fit, try more --hidden or --epochs, or another --lr.",
    "untrained": "Try more --epochs, or another --lr.",
    "linear": "Use --activation tanh or relu.",
    "symmetric": "Lower --weight-decay, or try another --seed.",
}


def summary(table: Table) -> list[str]:
    lines, target = [table._kept()], printable(table.target)
    if table.dropped > len(table.y):
        lines.append("To keep more rows, leave out the columns with many gaps, with --ignore.")
    lines += [f"Inputs: {listing(map(printable, table.features), most=20)}", *table._notes]
    if table.classes is None:
        return [*lines, f"Target: {target}, a number"]
    sizes = zip(table.classes, np.bincount(table.y.astype(int)))
    classes = listing((f"{printable(name)} ({size:,})" for name, size in sizes), most=20)
    return [*lines, f"Target: {target}, with the classes {classes}"]


def report(
    model: MLP, split: Split, epochs: int, losses: list[float], cut_short: bool, decay: float
) -> bool:
    """Print the scores and what is wrong with the network. Return whether the run diverged."""
    train, poor, train_errors = _score(model, *split.train, split.encoding)
    test, _, test_errors = _score(model, *split.test, split.encoding)
    say(f"After {count(epochs, 'epoch')}:", f"  train {train}", f"  test {test}")
    overshot = cut_short or (poor and losses[-1] > 2 * losses[0])
    diverged = cut_short or (poor and losses[-1] > 10 * losses[0])
    remedy = ""  # that of a cause which lies behind every finding
    if overshot:
        rise = f"the loss rose from {number(losses[0])} to {number(losses[-1])}"
        if cut_short:
            rise = f"after epoch {epochs} the loss is too large to draw, so the page ends there"
        verb = "diverged" if diverged else "overshot"
        say(f"Training {verb}: {rise}.", "The steps are too large: lower --lr.")
        remedy = "Lower --lr."
    elif _overfits(train_errors, test_errors):
        poor = False  # a closer fit would make it worse
        say(
            "It does far better on the train rows than on the test rows, which is overfitting. "
            f"Try --weight-decay {number(max(3 * decay, _STRONG_DECAY))}, or fewer --epochs."
        )
    elif poor and decay >= _STRONG_DECAY * (3 if split.encoding.categories else 1):
        say(f"A weight decay of {number(decay)} pulls the weights hard towards 0.")
        remedy = "Lower --weight-decay."
    if not _say_findings(model, split, poor, remedy) and poor and not overshot:
        say(f"No unit is at fault. {remedy or _REMEDIES['stalled']}")
    return diverged


def _say_findings(model: MLP, split: Split, poor: bool, remedy: str) -> bool:
    """Print what `diagnose` finds, if the fit is poor or has a problem. Return whether it did."""
    findings = diagnose(model, *split.train, split.encoding.loss)
    if not poor and all(finding.severity != "problem" for finding in findings):
        return False
    for finding in findings:
        say(replace(finding, remedy=remedy or _REMEDIES.get(finding.kind, finding.remedy)))
    return bool(findings)


def _score(model: MLP, X: Array, y: Array, encoding: Encoding) -> tuple[str, bool, Array]:
    """How well the model does on these rows, whether that is poor, and each row's error.

    That is 1 for a wrong class, and for a number the squared error in the model's units.
    """
    predicted = np.array(encoding.decode(model.predict(X)))
    if encoding.classes:
        right = (encoding.targets(predicted.tolist()) == y).reshape(len(y), -1).all(axis=1)
        accuracy = f"accuracy {100 * right.mean():.1f} % ({right.sum():,} of {len(y):,})"
        return accuracy, Score(predicted, y, right).is_poor, 1.0 - right
    score = Score(predicted, np.array(encoding.decode(y)))
    with np.errstate(over="ignore"):
        errors = ((score.outputs - score.targets) / encoding.target_scale) ** 2
    return f"RMS error {number(score.error)}", score.is_poor, errors


def _overfits(train: Array, test: Array) -> bool:
    """Whether the test's errors are larger by enough to matter, and by more than chance."""
    with np.errstate(over="ignore", invalid="ignore"):
        chance = 2 * np.sqrt(train.var() / len(train) + test.var() / len(test))
        return bool(test.mean() - train.mean() > max(chance, 0.05))
