"""Mark a student's gradients, and name a mistake only if it explains all that it would touch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ...support.arrays import Array
from ...support.errors import real, size
from ...support.symbols import reworded, shown
from ...support.text import Printed, count, listing, number
from ..slip import Slip
from .answers import LAYOUTS, Question, read
from .mistakes import NEGATED, Reference, Variant

Mask = Any  # a truth value for each answer
Explained = dict[tuple[str, str], list[str]]  # for a mistake's kind and words, the questions
_CODE_DIGITS = 5  # with small weights, a mistake may show only in the fourth
_MOST_PAIR_WORK = 30_000_000  # pairs of mistakes × answers


@dataclass(frozen=True, repr=False)
class Marks(Printed):
    correct: int
    answered: int
    total: int
    slips: list[Slip]
    _remarks: list[str] = field(default_factory=list)
    answers: dict[str, tuple[float, bool]] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether something was answered, and every answer is right."""
        return 0 < self.answered == self.correct

    def __bool__(self) -> bool:
        return self.ok

    def _lines(self) -> list[str]:
        score = f"Yours: {self.correct} right of {self.answered} answered, out of {self.total}."
        return [score, *(slip.headline for slip in self.slips), *self._remarks]

    def _text(self) -> str:
        return "\n".join(self._lines())


class Key(NamedTuple):
    """The right answers."""

    names: Sequence[str]
    accepted: Array  # a column for each parameter: its gradient, and the two slopes at a kink
    slack: Array | float = 0.0  # how far those may be off


@np.errstate(all="ignore")
def mark(
    questions: Sequence[Question],
    key: Key,
    reference: Reference,
    digits: int | None,
    tolerance: float,
    layout: str = "",
    from_code: bool = False,
) -> Marks:
    """Mark the questions. With a `layout` they are a network's, and come last layer first."""
    if real(tolerance) < 0:
        raise ValueError(f"tolerance must be 0 or more but is {tolerance}")
    readings = [read(question) for question in questions]
    given = [
        np.full(q.owners.shape, np.nan) if r.complaint else r.given
        for q, r in zip(questions, readings)
    ]
    precision = _precision(given, digits, tolerance, from_code)
    sheet = _Sheet(questions, given, key, precision)
    turn = f"A transposed matrix: {LAYOUTS[layout or 'Wx']}."
    explained: Explained = {}
    remarks: list[str] = []
    if not sheet.right.all():
        explained, remarks = _explain(sheet, reference, turn, ordered=bool(layout))
    elif digits is None and sheet.is_rough_for_code():
        remarks = [f"Code should be right to more digits than yours is: try digits={_CODE_DIGITS}."]

    unread = [(q, reading) for q, reading in zip(questions, readings) if reading.complaint]
    for question, reading in unread:
        turned = reading.given.ndim == 2 and reading.given.T.shape == question.owners.shape
        other = f' That would fit layout="{layout[::-1]}".' if turned and layout else ""
        remarks.append(f"Your {question.name} {reading.complaint}.{other}")
        if turned and _Sheet([question], [reading.given.T], key, precision).right.all():
            explained.setdefault(("transposed", turn), []).append(question.name)
    remarks += _on_nans(sum(reading.nans for reading in readings))
    answered = len(sheet.given) + sum(max(question.owners.size, 1) for question, _ in unread)
    return sheet.marks(answered, explained, remarks)


class _Precision(NamedTuple):
    digits: int
    tolerance: float
    rounded: bool  # whether the answers are short, as those of a person are


def _precision(
    given: Sequence[Array], digits: int | None, tolerance: float, from_code: bool
) -> _Precision:
    numbers = np.concatenate([answers[np.isfinite(answers) & (answers != 0)] for answers in given])
    rounded = all(x == float(f"{x:.7g}") for x in numbers[:100].tolist())
    usual = _CODE_DIGITS if from_code and not rounded else 3
    return _Precision(usual if digits is None else size(digits, "digits"), tolerance, rounded)


def _on_nans(nans: int) -> Iterator[str]:
    if nans:
        yield (
            f"{count(nans, 'answer')} of yours {'is' if nans == 1 else 'are'} NaN, which counts as "
            "unanswered. Code that gives NaN has a bug: look for 0/0, log(0) or an overflow."
        )


class _Sheet:
    """All the answers that were given, end to end."""

    def __init__(
        self, questions: Sequence[Question], given: list[Array], key: Key, precision: _Precision
    ) -> None:
        self.questions, self.key = questions, key
        self.digits, self.tolerance, self.rounded = precision
        filled = [~np.isnan(answers) for answers in given]
        self.given = np.concatenate([a[f] for a, f in zip(given, filled)])
        self.index = np.concatenate([q.owners[f] for q, f in zip(questions, filled)])
        self.question = np.repeat(range(len(filled)), [f.sum() for f in filled])
        # A layer is judged at its own scale, or zeros would pass for a gradient that vanishes.
        sizes, largest = np.nan_to_num(abs(key.accepted[0]), posinf=0), dict[str, float]()
        for q in questions:
            largest[q.place] = sizes[q.owners].max(initial=largest.get(q.place, 0.0))
        self.scale = np.array([largest[q.place] or sizes.max() for q in questions])[self.question]
        slack = (key.slack + 0 * sizes)[self.index]
        self.slack = slack + 1e-12 * self.scale
        self.right = self.matches(key.accepted)

    def matches(self, gradients: Array, digits: int = 0, tolerant: bool = True) -> Mask:
        """Which answers are one of these gradients, rounded to significant digits or decimals."""
        digits, a, truth = digits or self.digits, self.given, gradients[:, self.index]
        gap, unit = abs(a - truth), 10.0**-digits
        significant = gap <= 0.501 * unit * 10 ** (np.floor(np.log10(abs(truth))) + 1)
        # Decimals count for an answer that is written with few: 0.0001234 claims more than that.
        # However small it is, its first digit must be right.
        short = np.isclose(a, a.round(digits + 2), rtol=1e-15, atol=0)
        units = np.where(a == 0, unit, np.minimum(unit, 10 ** np.floor(np.log10(abs(a)))))
        decimals = short & (self.scale.round(digits) != 0) & (gap <= 0.501 * units)
        float32 = not self.rounded and digits <= _CODE_DIGITS and gap <= 2e-6 * self.scale
        allowed = self.slack + self.tolerance * tolerant
        near = np.isfinite(gap) & ((gap <= allowed) | significant | decimals | float32)
        return (near | (a == truth)).any(axis=0)

    def is_rough_for_code(self) -> bool:
        return not self.rounded and not self.matches(self.key.accepted, _CODE_DIGITS).all()

    def marks(self, answered: int, explained: Explained, remarks: list[str]) -> Marks:
        slips = [
            Slip(kind, f"{reworded(words)} That explains your {listing(parts)}.")
            for (kind, words), parts in explained.items()
        ]
        names = [self.key.names[i] for i in self.index.tolist()]
        answers = dict(zip(names, zip(self.given.tolist(), self.right.tolist())))
        total = sum(question.owners.size for question in self.questions)
        return Marks(int(self.right.sum()), answered, total, slips, remarks, answers)

    def gaps(self, gradients: Array) -> Array:
        gaps = abs(self.given - gradients[:, self.index]).min(axis=0)
        return np.asarray(gaps / np.where(self.scale, self.scale, 1))

    def differ(self, a: Array, b: Array) -> Mask:
        rows = min(len(a), len(b))
        a, b = a[:rows, self.index], b[:rows, self.index]
        return ~((a == b) | (abs(a - b) < 1e-9 * abs(b))).all(axis=0)

    def questions_with(self, answers: Mask) -> list[Question]:
        return [self.questions[k] for k in np.unique(self.question[answers])]


class _Fit(NamedTuple):
    variants: tuple[Variant, ...]
    explained: Mask  # the wrong answers that they explain
    misfit: float


def _explain(
    sheet: _Sheet, reference: Reference, turn: str, ordered: bool
) -> tuple[Explained, list[str]]:
    """The mistakes, each with the questions that it explains, and remarks on what is left."""
    wrong = ~sheet.right
    fits = _best(_candidates(sheet, reference, _variants(sheet, reference, turn)), wrong)
    explained, remarks = {}, []
    for fit in fits:
        guess = _guess(sheet, reference, fit.variants)
        for variant in fit.variants:
            without = _guess(sheet, reference, [v for v in fit.variants if v is not variant])
            if own := sheet.questions_with(fit.explained & sheet.differ(guess, without)):
                explained[variant[:2]] = [q.name for q in own]
    if len(fits) > 1:
        remarks.append("Your numbers cannot tell these apart, so look for each of them.")
    left = wrong & ~fits[0].explained if fits else wrong
    if left.any():
        where = _where(sheet, left, ordered)
        remarks.append(f"No usual mistake explains {'the rest' if fits else 'it'}. {where}.")
    return explained, remarks + ([] if fits else [*_hint(sheet)])


def _variants(sheet: _Sheet, reference: Reference, turn: str) -> list[Variant]:
    by_parameter = np.full(len(sheet.key.names), np.nan)
    by_parameter[sheet.index] = sheet.given
    matrices = (q.owners for q in sheet.questions if q.owners.ndim == 2)
    squares = [owners for owners in matrices if len(owners) == len(owners.T)]
    groups = [[square] for square in squares] + [squares] * (len(squares) > 1)
    turned = (Variant("transposed", turn, "turned", group) for group in groups)
    return [*reference.variants(by_parameter), *turned]


def _candidates(sheet: _Sheet, reference: Reference, variants: list[Variant]) -> list[_Fit]:
    """Single mistakes that fit. If none explains everything, also the pairs that do."""
    wrong = ~sheet.right
    fits = [*_fits(sheet, reference, [(variant,) for variant in variants])]
    if not any(fit.explained[wrong].all() for fit in fits):
        pairs = [(a, b) for a, b in combinations(variants, 2) if a.setting != b.setting]
        pairs = pairs[: _MOST_PAIR_WORK // len(sheet.key.names)]
        fits += (fit for fit in _fits(sheet, reference, pairs) if fit.explained[wrong].all())
    return fits


def _best(fits: list[_Fit], wrong: Mask) -> list[_Fit]:
    """Those that explain the most and fit the closest, unless one of them has no name."""
    most = max((fit.explained.sum() for fit in fits), default=0)
    fits = [fit for fit in fits if fit.explained.sum() == most and 4 * most >= 3 * wrong.sum()]
    least = min((fit.misfit for fit in fits), default=0)
    fits = [fit for fit in fits if fit.misfit <= 1.5 * least + 1e-9]
    if not all(variant.kind for fit in fits for variant in fit.variants):
        return []
    # Of fits that are equally good and of the same kinds, the first will do.
    return list({frozenset(v.kind for v in fit.variants): fit for fit in reversed(fits)}.values())


def _fits(
    sheet: _Sheet, reference: Reference, guesses: Sequence[tuple[Variant, ...]]
) -> Iterator[_Fit]:
    right, off = sheet.key.accepted, sheet.gaps(sheet.key.accepted)
    for variants in guesses:
        guess, exact = _guess(sheet, reference, variants), any(v.exact for v in variants)
        touched = sheet.differ(guess, right)
        explained, misfit = touched & ~sheet.right, sheet.gaps(guess)[touched].max(initial=0)
        if (
            explained.any()
            and misfit <= off[touched].max() / 3  # which a guess that is hardly wrong is not
            and sheet.matches(guess, max(sheet.digits, 3 * exact), not exact)[touched].all()
            # An answer of 0 is any small number rounded, so it points only to an exact 0.
            and (sheet.given[explained].any() or not guess[0, sheet.index[explained]].all())
        ):
            yield _Fit(variants, explained, misfit)


def _guess(sheet: _Sheet, reference: Reference, variants: Sequence[Variant]) -> Array:
    """The gradients that these mistakes give together."""
    settings = {variant.setting: variant.value for variant in variants}
    factor, turned = settings.pop("sign", 1) * settings.pop("scale", 1), settings.pop("turned", ())
    guess: Array = factor * (
        reference.gradients(**settings)[None] if settings else sheet.key.accepted
    )
    for index in turned:
        guess[:, index] = guess[:, index.T]
    return guess


def _where(sheet: _Sheet, wrong: Mask, ordered: bool) -> str:
    questions, where = sheet.questions_with(wrong), "These differ"
    if ordered:
        place = questions[0].place
        where = f"Going backwards, the first that disagrees is {place}"
        wrong = wrong & np.array([q.place == place for q in sheet.questions])[sheet.question]
    elif len(questions) > 1:
        return f"{where}: {listing(q.name for q in questions)}"
    return f"{where}: {listing(shown(sheet.key.names[i]) for i in sheet.index[wrong].tolist())}"


def _hint(sheet: _Sheet) -> Iterator[str]:
    """What can be said of wrong answers without naming a mistake."""
    right, fewer = sheet.key.accepted, sheet.digits - 1
    truth = right[0, sheet.index]
    ratio = (sheet.given * truth).sum() / (truth**2).sum()
    if fewer and sheet.matches(right, fewer).all():
        cause = ", as from rounding along the way" if sheet.rounded else ""
        yield f"All are close{cause}: digits={fewer} passes."
    elif (
        ratio
        and np.count_nonzero(truth[~sheet.right]) > 1
        and sheet.matches(ratio * right, fewer).all()
    ):
        yield (
            f"All your answers are {number(ratio)} times the right ones, so the error that you "
            "start from is off: check the forward pass and the loss."
        )
    if np.count_nonzero(truth) > 3 and (np.sign(sheet.given) == -np.sign(truth)).all():
        yield f"Besides, {NEGATED}."
