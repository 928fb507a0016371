"""Mark gradients that were worked out by hand, and name the slip that explains a wrong one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..engine import Value
from ..support.arrays import Array
from ..support.errors import real, size
from ..support.text import Printed, Sentence, listing, number

Gradients = Mapping[Value, float]
Slopes = Mapping[Value, Sequence[float]]  # each gradient and, at a kink, the others that pass
Guess = tuple[str, str, Slopes]  # a slip's kind, its words, and the gradients that it gives
Close = Callable[[float, float], bool]  # whether an answer is a number, rounded


class Slip(Sentence):
    """A sentence about a usual slip that explains wrong answers. `kind` is for scripts."""

    kind: str


class Question(NamedTuple):
    """One matrix or vector of gradients, with the answer that was given for it."""

    name: str
    place: str  # where it is, as in "layer 2"
    params: np.ndarray[Any, Any]
    answer: Any


class _Wrong(NamedTuple):
    question: Question
    sheet: Gradients  # all its answers
    mistakes: list[Value]


@dataclass(frozen=True, repr=False)
class Marks(Printed):
    correct: int
    answered: int
    total: int
    slips: list[Slip]
    _remarks: list[str] = field(default_factory=list)
    _answers: dict[str, tuple[float, bool]] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether something was answered, and every answer is right."""
        return 0 < self.answered == self.correct

    def __bool__(self) -> bool:
        return self.ok

    def _lines(self) -> list[str]:
        score = f"Yours: {self.correct} right of {self.answered} answered, out of {self.total}."
        return [score, *self.slips, *self._remarks]

    def _text(self) -> str:
        return "\n".join(self._lines())


def mark(
    questions: Sequence[Question],
    names: Mapping[Value, str],
    accepted: Slopes,
    slipped: Callable[[], Iterable[tuple[str, str, Gradients]]],
    digits: int,
    tolerance: float,
) -> Marks:
    """Mark the questions, which come last layer first.

    `slipped()` gives (kind, words, gradients) for slips that change the backward pass itself.
    """
    digits = size(digits, "digits")
    if real(tolerance) < 0:
        raise ValueError(f"tolerance must be 0 or more but is {tolerance}")
    truth = {p: slopes[0] for p, slopes in accepted.items()}
    close = _rounding(digits, tolerance, truth.values())
    nearly = _rounding(max(digits - 1, 1), tolerance, truth.values())
    answers: dict[str, tuple[float, bool]] = {}
    remarks, wrong = [], []
    explained: dict[tuple[str, str], list[str]] = {}
    correct = answered = 0

    for question in questions:
        given, complaint = _read(question)
        if complaint:
            answered += max(question.params.size, 1)
            remarks.append(f"Your {question.name} {complaint}.")
            if given is not None and given.shape == question.params.shape[::-1]:
                turned = _filled(question.params.T, given)
                if turned and all(close(a, truth[p]) for p, a in turned.items()):
                    explained.setdefault(_TRANSPOSED, []).append(question.name)
            continue
        sheet = _filled(question.params, given)
        right = {p: any(close(a, slope) for slope in accepted[p]) for p, a in sheet.items()}
        answers |= {names[p]: (sheet[p], right[p]) for p in sheet}
        answered, correct = answered + len(right), correct + sum(right.values())
        if not all(right.values()):
            wrong.append(_Wrong(question, sheet, [p for p in sheet if not right[p]]))

    if wrong:
        far_off = [w.sheet for w in wrong if not _fits(w.sheet, accepted, nearly)]
        guesses = [*_scalings(far_off, accepted)]
        guesses += [(kind, words, _single(guess)) for kind, words, guess in slipped()]
        unexplained = []
        for w in wrong:
            fitting = _slips_behind(w, [*guesses, *_transposition(w.question, accepted)], close)
            for slip in fitting:
                explained.setdefault(slip, []).append(w.question.name)
            if not fitting:
                unexplained.append(w)
        if unexplained:
            what = "the rest" if explained else "it"
            remarks.append(f"No usual slip explains {what}. {_first_place(unexplained, names)}.")
        if not far_off:
            remarks.append(
                f"All are close, as from rounding along the way: digits={digits - 1} passes."
            )

    slips = []
    for (kind, words), parts in explained.items():
        slips.append(Slip(f"{words} That explains your {listing(parts)}."))
        slips[-1].kind = kind
    total = sum(question.params.size for question in questions)
    return Marks(correct, answered, total, slips, remarks, answers)


_TRANSPOSED = "transposed", "A transposed matrix: rows are units and columns are their inputs."


def _fits(sheet: Gradients, slopes: Slopes, close: Close) -> bool:
    return all(any(close(a, slope) for slope in slopes.get(p, [0.0])) for p, a in sheet.items())


def _slips_behind(wrong: _Wrong, guesses: Iterable[Guess], close: Close) -> list[tuple[str, str]]:
    fitting = (
        (kind, words)
        for kind, words, guess in guesses
        if _fits(wrong.sheet, guess, close)
        # An answer of 0 is any small number rounded, so it points only to an exact 0.
        and any(wrong.sheet[p] or 0 in guess.get(p, [0.0]) for p in wrong.mistakes)
    )
    return list(dict.fromkeys(fitting))


def _first_place(wrong: Sequence[_Wrong], names: Mapping[Value, str]) -> str:
    place = wrong[0].question.place
    where = f"Going backwards, the first that disagrees is {place}" if place else "These differ"
    mistakes = (p for w in wrong if w.question.place == place for p in w.mistakes)
    return f"{where}: {listing(names[p] for p in mistakes)}"


def _rounding(digits: int, tolerance: float, truths: Iterable[float]) -> Close:
    """A test for "this answer is that number, rounded to significant digits or to decimals"."""
    largest = max((abs(t) for t in truths if np.isfinite(t)), default=0.0)
    decimals_tell = round(largest, digits) != 0  # else a sheet of zeros would get full marks

    def close(answer: float, truth: float) -> bool:
        if not np.isfinite([answer, truth]).all():
            return answer == truth
        gap, unit = abs(answer - truth), 10.0**-digits
        if gap <= tolerance + 1e-12 * largest:
            return True
        if truth and gap <= 0.501 * unit * 10 ** (np.floor(np.log10(abs(truth))) + 1):
            return True
        if answer:  # however small it is, its first digit must be right
            unit = min(unit, 10 ** np.floor(np.log10(abs(answer))))
        # Decimals count for an answer that is written with few: 0.0001234 claims more than that.
        return decimals_tell and answer == round(answer, digits + 2) and gap <= 0.501 * unit

    return close


def _read(question: Question) -> tuple[Any, str]:
    """The answer as an array with NaN for gaps, and what is amiss with it, if anything."""
    shape = question.params.shape
    try:
        answer = question.answer
        if isinstance(answer, list | tuple) and any(np.ndim(row) for row in answer):
            answer = [np.full(shape[1:], None) if row is None else row for row in answer]
        given = np.array(answer, dtype=float)  # None becomes NaN
    except (TypeError, ValueError):
        return None, f"is not an array of numbers of the shape {shape}"
    if np.isnan(given).all():
        return np.full(shape, np.nan), ""
    if question.params.size == 0:
        return (given, "has no parameters to belong to") if given.any() else (np.empty(shape), "")
    if given.squeeze().shape != question.params.squeeze().shape:
        return given, f"has the shape {given.shape} but should have {shape}"
    return given.reshape(shape), ""


def _filled(params: np.ndarray[Any, Any], given: Array) -> dict[Value, float]:
    return {p: float(a) for p, a in zip(params.flat, given.flat) if not np.isnan(a)}


def _single(gradients: Gradients) -> Slopes:
    return {p: [gradient] for p, gradient in gradients.items()}


def _scalings(sheets: Sequence[Gradients], accepted: Slopes) -> Iterable[Guess]:
    usual, factors = [1.0, -1.0, 2.0, 0.5, -2.0, -0.5], []
    # Any one number is a multiple of any other, so an unusual factor must show at least twice.
    for group in [{p: a for sheet in sheets for p, a in sheet.items()}, *sheets]:
        pairs = [(a, t) for p, a in group.items() if (t := accepted[p][0]) and np.isfinite(a * t)]
        if len(pairs) >= 2:
            ratio = sum(a * np.sign(t) for a, t in pairs) / sum(abs(t) for _, t in pairs)
            if ratio and all(abs(ratio / f - 1) > 0.05 for f in usual):
                factors += [float(f"{ratio:.2g}"), ratio]
    for f in usual[1:] + factors:
        scaled = {p: [f * slope for slope in slopes] for p, slopes in accepted.items()}
        if f < 0:
            yield "sign", "Wrong sign: y − f for f − y, or the step for the gradient?", scaled
        if f != -1:
            hint = {2: " (the missing ½ in the loss?)", 0.5: " (a ½ too many?)"}.get(abs(f), "")
            yield "factor", f"A constant factor of {number(abs(f), 2)}{hint}.", scaled


def _transposition(question: Question, accepted: Slopes) -> Iterable[Guess]:
    params = question.params
    if params.ndim == 2 and params.shape[0] == params.shape[1]:
        yield *_TRANSPOSED, {p: accepted[q] for p, q in zip(params.flat, params.T.flat)}
