"""Judge a loss by the way in which it pulls each output: towards its target, or its class's side.

That needs no list of losses. A false alarm is worse than a miss, so each slip asks for a pattern
that no right loss has.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...check.slip import Slip
from ...support.arrays import Array
from ...support.named_losses import sigmoid
from ...support.text import count, number, vector
from ..network.ideas import slip
from ..network.outputs import (
    always_one,
    is_squashed,
    normalised_down_the_batch,
    outputs_for_other_weights,
)
from .examples import Examples
from .model_calls import ModelCalls, Pulled
from .usual_losses import (
    ABSOLUTE,
    PICKED,
    SQUARED,
    USUAL,
    Batch,
    Usual,
    are_probabilities,
    by_class,
    in_words,
    scales,
)

_MOST_AGAINST = 0.15  # of the rows, which a penalty on the outputs may pull the other way
_LINKS: list[Any] = [lambda f: f, sigmoid, np.exp, np.tanh, lambda f: np.logaddexp(f, 0)]


class Judgement(NamedTuple):
    is_judged: bool
    scope: str  # what was tried, or what was not and why
    slips: list[Slip] = []
    name: str = ""  # a sentence, if it is one of the usual losses


def judge_loss(calls: ModelCalls, sign: int) -> Judgement:
    """With a `sign` of −1, the number that is sent back is to be made large."""
    in_loss = [call for noted in calls.by_backward for call in noted if call.in_loss]
    if shape := [*_slips_in_outputs(calls, in_loss)]:
        return Judgement(False, "the loss, until that is fixed", shape)
    if (examples := calls.examples) is None:
        return Judgement(False, "the loss, which takes the data: check_training(model, X, y)")
    batches = [b for noted in calls.by_backward if (b := _batch(noted, examples, sign))]
    if why := _why_not(calls, in_loss, batches):
        return Judgement(False, f"the loss, since {why}")
    scope = f"which way the loss pulls the outputs, in {count(len(batches), 'call')} of backward"
    if slips := [*_only_one_row(calls.by_backward, batches)]:
        return Judgement(True, scope, slips)
    whole = Batch([k for b in batches for k in b.places], *map(np.vstack, [*zip(*batches)][1:]))
    for usual in USUAL[examples.kind]:
        if factors := scales(usual, batches):
            if usual is ABSOLUTE and not np.ptp(np.sign(whole.pulls)):
                return _judge_equal_pulls(batches, scope)
            slips = [*_misfed(usual, whole, calls)]
            name = "" if slips else in_words(usual, batches[0], factors[0])
            return Judgement(True, scope, slips, name)
    return _judge_unusual(calls, examples, batches, whole, scope)


def _judge_unusual(
    calls: ModelCalls, examples: Examples, batches: list[Batch], whole: Batch, scope: str
) -> Judgement:
    """The pulls are those of no usual loss."""
    if not examples.is_plain:
        return Judgement(False, "the loss, since it may take only a part of what the model gives")
    if _adds_its_input(batches, examples):
        return Judgement(True, scope, [], "Your loss adds the input to the model's output.")
    slips = [*_broadcast(batches, USUAL[examples.kind] if examples.kind != "classes" else [])]
    slips = slips or [*_misfed_with_weights(batches, whole, calls)]
    slips = slips or [*_by_direction(whole, examples.kind)]
    if not slips and examples.kind == "numbers" and _against_numbers(whole).mean() > _MOST_AGAINST:
        why = "it pulls many outputs away from y. That is right only if the loop rescales either"
        return Judgement(False, f"the loss, since {why}")
    return Judgement(True, scope, slips)


def _judge_equal_pulls(batches: list[Batch], scope: str) -> Judgement:
    """Far below all their targets, outputs are pulled alike by many losses. The size can tell."""
    n, factors = len(batches[0].outputs), scales(_with_all_targets(SQUARED), batches)
    is_sum_or_mean = any(np.isclose(k, [1, 1 / n, 1 / n**2], 1e-3, 0).any() for k in factors[:1])
    if is_sum_or_mean and (slips := [*_broadcast(batches, [SQUARED])]):
        return Judgement(True, scope, slips)
    return Judgement(False, "the loss, since it pulled every output alike, as many losses would")


def _adds_its_input(batches: list[Batch], examples: Examples) -> bool:
    """As when the model predicts only the change from the last number of a series."""
    if not (k := batches[0].outputs.shape[1]) <= min(examples.sizes):
        return False
    ends = (np.array([examples.X[i].ravel()[-k:] for i in b.places]) for b in batches)
    shifted = [b._replace(outputs=b.outputs + end) for b, end in zip(batches, ends)]
    return examples.kind == "numbers" and any(scales(u, shifted) for u in USUAL["numbers"])


def _slips_in_outputs(calls: ModelCalls, in_loss: list[Pulled]) -> Iterator[Slip]:
    """A batch whose rows cannot be counted may have its examples as columns, and is passed over."""
    batches = [call.outputs for call in in_loss if call.outputs.shape[:1] == (call.n_rows,)]
    mixed = [normalised_down_the_batch(outputs) for outputs in batches if len(outputs) > 1]
    if mixed and all(mixed):
        yield from filter(None, mixed[:1])
    elif any(always_one([call.outputs.ravel() for call in in_loss] or [np.zeros(0)])):
        yield from always_one(outputs_for_other_weights(calls.network, calls.first_inputs))


def _why_not(calls: ModelCalls, in_loss: list[Pulled], batches: list[Batch]) -> str:
    if not calls.can_see:
        return "that takes a model whose calls can be watched, not a function or a list"
    if calls.examples and not calls.examples.kind:
        return "the model's outputs for a row could not be paired with that row of y"
    if not any(call.pulls.any() for call in in_loss):
        return "no gradient was seen at the model's outputs"
    if 2 * sum(call.places is not None for call in in_loss) <= len(in_loss):
        return "the rows that the model got are not in X. Give X as the model gets it"
    return "" if batches else "no row had both a finite output and a single target in y"


def _batch(noted: list[Pulled], examples: Examples, sign: int) -> Batch | None:
    places, parts = [], []
    for call in (call for call in noted if call.in_loss and call.places):
        n = len(call.places or ())
        by_column = call.outputs.ndim == 2 and len(call.outputs) != n == len(call.outputs.T)
        outputs, pulls = (a.T if by_column else a for a in (call.outputs, call.pulls))
        if outputs.size % n == 0:
            for k, f, pull in zip(call.places or (), outputs.reshape(n, -1), pulls.reshape(n, -1)):
                part = (
                    _with_targets(f, examples.y[k].ravel(), sign * pull, examples) if k >= 0 else []
                )
                places += [k] * len(part)
                parts += part
    return Batch(places, *map(np.array, zip(*parts))) if parts else None


def _with_targets(f: Array, y: Array, pull: Array, examples: Examples) -> list[tuple[Array, ...]]:
    """A row, or one for each position. A class index below 0 marks one that does not count."""
    k = examples.n_classes
    if not np.isfinite([f, pull]).all() or f.size not in (y.size, y.size * k):
        return []
    if f.size == y.size:
        return [(f, y, pull)]
    positions = zip(f.reshape(-1, k), y.astype(int), pull.reshape(-1, k))
    return [(scores, np.eye(1, k, label)[0], p) for scores, label, p in positions if label >= 0]


def _only_one_row(by_backward: Sequence[list[Pulled]], batches: list[Batch]) -> Iterator[Slip]:
    """A loop may also run the model on rows only to log them, and then trains on each in turn."""
    called = [[k for call in noted for k in call.places or ()] for noted in by_backward]
    pulled = [{*np.array(b.places)[b.pulls.any(axis=1)].tolist()} for b in batches]
    if len(batches) < 3 or len(called) != len(batches) or min(map(len, called)) < 2:
        return
    for end, word in (-1, "last"), (0, "first"):
        is_alone = all(
            some == {rows[end]} and rows.count(rows[end]) == 1 for some, rows in zip(pulled, called)
        )
        others = {frozenset(rows) - {rows[end]} for rows in called}
        is_validation = len(others) == 1 < len({rows[end] for rows in called})
        if is_alone and not is_validation:
            seen = (
                f"At step 1 the model was run on {count(len(called[0]), 'row')}, but only the "
                f"output for X[{called[0][end]}] got a gradient. The other steps were alike."
            )
            yield slip("ignored", f"Only the {word} row counts in the loss.", seen, idea="one row")


def _misfed(usual: Usual, whole: Batch, calls: ModelCalls) -> Iterator[Slip]:
    """A usual loss, on outputs of another kind than it is made for."""
    F = whole.outputs
    seen = f"For X[{whole.places[0]}] the model gives {_shown(F[0])}"
    squash = "softmax" if "cross-entropy" in usual.name else "sigmoid"
    twice = "The outputs are probabilities, and are squashed again."
    may_be_squashed = usual.squashes == 1 and F.min() >= 0 and F.max() <= 1
    if usual.squashes == 2:
        seen += f". The pull on that is the one of a {squash} followed by {usual.name} on raw "
        yield slip("squashed_twice", twice, f"{seen}scores, which applies another.")
    elif may_be_squashed and is_squashed(calls.network, calls.first_inputs):
        seen += f". The pull on that is the one of {usual.name} on raw scores, "
        yield slip("squashed_twice", twice, f"{seen}which applies a {squash}.")
    elif usual is PICKED and not are_probabilities(F) and not are_probabilities(np.exp(F)):
        seen += (
            ", which are no log-probabilities. The loss only pushes up the one of the true class."
        )
        yield slip("unbounded", "The loss falls for ever as all the scores rise.", seen)


def _misfed_with_weights(batches: list[Batch], whole: Batch, calls: ModelCalls) -> Iterator[Slip]:
    """With a weight for each class there are fewer numbers to go by, so only one loss may fit."""
    if calls.examples and calls.examples.kind != "numbers":
        classes = [batch for batch in by_class(batches) if batch.pulls.size > 2]
        fitting = [usual for usual in USUAL[calls.examples.kind] if scales(usual, classes)]
        if len(fitting) == 1:
            yield from _misfed(fitting[0], whole, calls)


def _broadcast(batches: list[Batch], usuals: list[Usual]) -> Iterator[Slip]:
    """The pulls are those of a usual loss, had each row all the targets of its batch."""
    mixed = [b for b in batches if np.ptp(b.targets, axis=0).any()]
    for usual in usuals:
        if scales(_with_all_targets(usual), mixed):
            _, F, Y, _ = first = mixed[0]
            seen = (
                f"The output for X[{first.places[0]}] is {_shown(F[0])}, and its target is "
                f"{_shown(Y[0])}. It is pulled as if it had all the {len(Y)} targets of its batch, "
                f"whose mean is {_shown(Y.mean(axis=0))}."
            )
            yield slip("broadcast", "Each output is compared with every target.", seen)
            return


def _with_all_targets(usual: Usual) -> Usual:
    def slope(F: Array, Y: Array) -> Array:
        targets, times = np.unique(Y, axis=0, return_counts=True)
        return sum((n * usual.slope(F, y + 0 * F) for y, n in zip(targets, times)), 0 * F)

    return usual._replace(slope=slope)


def _by_direction(whole: Batch, kind: str) -> Iterator[Slip]:
    places, F, Y, P = whole
    against = {"numbers": _against_numbers, "classes": _against_classes}.get(kind, _against_sides)(
        whole
    )
    is_clear = kind != "numbers" or _no_scale_explains(whole)
    if is_clear and against.sum() >= max(2, _MOST_AGAINST * P.any(axis=1).sum()):
        k = int(against.argmax())
        seen = (
            f"For X[{places[k]}] the model gives {_shown(F[k])}, and the target is {_shown(Y[k])}. "
            f"The loss pulls the output by {_shown(P[k])}, which is minus its gradient. "
            f"That goes for {against.sum():,} of the {count(len(F), 'output')} that were watched."
        )
        yield slip(
            "misaimed",
            "The loss pulls outputs away from their targets.",
            seen.replace(". T", ".\nT"),
        )
    elif kind == "two classes":
        yield from _class_without_pull(whole)


def _against_numbers(whole: Batch) -> Any:
    """The loss may first pass the outputs through a function, as a Poisson loss does."""
    _, F, Y, P = whole
    tries = ((P * (Y - link(F))).sum(axis=1) < -1e-6 * abs(P * Y).sum(axis=1) for link in _LINKS)
    return min(tries, key=np.sum)


def _no_scale_explains(whole: Batch) -> bool:
    """Whether no rising function of the targets could be what the outputs are pulled towards."""
    f, y, p = (column[:500, 0] for column in whole[1:])
    should_sink_more = (f[:, None] >= f) & (y[:, None] <= y)
    if (should_sink_more & (p[:, None] > 0) & (p < 0)).sum() > 1:
        return True
    terms = np.column_stack([y, f, np.ones(len(f))])
    by_target = np.linalg.lstsq(terms, p, rcond=None)[0]
    is_linear = np.allclose(terms @ by_target, p, atol=1e-4 * abs(p).max())
    away_from_all = (
        (p * (y - f) < 0).any() and (p > 0).sum() == 0 and np.ptp(p) < 1e-6 * abs(p).max()
    )
    falls_with_target = by_target[0] * np.ptp(y) < -1e-3 * abs(p).max()
    return bool(is_linear and np.ptp(y) and (falls_with_target or away_from_all))


def _against_sides(whole: Batch) -> Any:
    """Past these bounds a right loss may pull back, as with a squared error or smoothed labels."""
    _, F, Y, P = whole
    return (((Y > 0) & (F < 0.7) & (P < 0)) | ((Y <= 0) & (F > 0.3) & (P > 0))).any(axis=1)


def _against_classes(whole: Batch) -> Any:
    _, F, Y, P = whole
    true = np.arange(len(F)), Y.argmax(axis=1)
    is_wrong = (F[true] < F.max(axis=1)) & (Y[true] > 0.6)
    is_balanced = abs(P.sum(axis=1)) < 1e-3 * abs(P).sum(axis=1)  # as through a softmax
    return is_wrong & (P[true] <= 0) & P.any(axis=1) & ((F[true] < 0.7) | is_balanced)


def _class_without_pull(whole: Batch) -> Iterator[Slip]:
    """A hinge also leaves rows alone, but never while it pulls a row that is further ahead."""
    places, F, Y, P = whole
    # The sides part at ½ for a probability, and at 0 for a raw score.
    are_scores = F.min() < 0 and F[P != 0].max(initial=0) > 0.5
    for rows, to_other, middle in (Y <= 0, F, 0.0 if are_scores else 0.5), (Y > 0, -F, 0.0):
        if rows.sum() > 2 and not P[rows].any() and P.any():
            nearest = np.where(rows, to_other, -np.inf)
            if nearest.max() + to_other[P != 0].max() <= 2 * middle:
                continue
            k, j = np.unravel_index(nearest.argmax(), F.shape)
            target = number(Y[k, j])
            seen = (
                f"For X[{places[k]}] the model gives {number(F[k, j])}, and the target is "
                f"{target}, yet that output gets no gradient. Nor does any other with that target."
            )
            yield slip("ignored", f"Rows whose target is {target} do not count in the loss.", seen)


def _shown(row: Array) -> str:
    return number(row.item()) if row.size == 1 else vector(row)
