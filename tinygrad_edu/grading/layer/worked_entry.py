"""What a mistake in an array's gradient is, what usually causes it, and one entry worked out."""

from collections.abc import Iterator

import numpy as np

from ...check.arrays.patterns import Finding, Shares
from ...check.slip import Slip
from ...support.text import count, factor, number

# For each kind: the pattern, and the idea with its usual causes.
_WORDS = {
    "shape": (
        "has the wrong shape",
        "A gradient has one number for each entry of its input. The usual causes are a broadcast "
        "that is not summed back, a sum over the wrong axis, and a missing transpose or reshape.",
    ),
    "upstream": (
        "is not in proportion to dout",
        "Each share is the gradient from above times a slope, and the slope depends only on the "
        "forward pass. The usual causes are that dout is left out, that a mask or a slope is taken "
        "from dout in place of the input, and that something else is added, such as a penalty.",
    ),
    "factor": (
        "is {factor} times the true one",
        "Every slope is off by the same factor. The usual causes are a mean for a sum, a sum for a "
        "mean, the wrong count, and a constant of the forward pass that is left out.",
    ),
    "misplaced": (
        "has the right slopes in the wrong places",
        "The error must go back along the very paths by which each entry went forward. The usual "
        "causes are a transpose, the wrong axis, and a flipped kernel or mask.",
    ),
    "lost_paths": (
        "misses some of its paths",
        "An entry that moves several outputs gets a share from each of them. The usual causes are "
        "= for +=, an index that occurs twice, and taking for a constant what depends on the "
        "input, such as the sum in a softmax or the mean of a batch.",
    ),
    "derivative": (
        "is wrong",
        "Its slopes show no simple pattern, so no single cause stands out. Write that output as a "
        "formula in this one entry, differentiate it, and compare. A clip or a tiny number in the "
        "forward pass, as in log(p + 1e-8), changes the true slopes too.",
    ),
    "raises": (
        "",
        "The forward pass takes these arrays, so the backward pass must too. Write down the shape "
        "of each array in that line.",
    ),
}
_SIGN = "has the wrong sign", "Every slope has the right size. Follow each minus sign."
_NOTHING = "is always 0", "The output moves with this input, but no error comes back to it."
_TOO_LARGE = "These arrays are too large to compare entry by entry. Pass smaller ones to learn why."


def slip_of(found: Finding, name: str, shape: tuple[int, ...], is_loss: bool = False) -> Slip:
    pattern, idea = _WORDS[found.kind]
    if found.kind == "factor" and number(found.factor) == number(-1):
        pattern, idea = _SIGN
    if found.kind == "lost_paths" and not found.factor:
        pattern, idea = _NOTHING
    if found.sampled and found.kind == "derivative":
        idea = _TOO_LARGE
    facts = [str(found.error)] if found.error else []
    if found.kind == "shape":
        facts.append(f"{name} has the shape {shape}, but its gradient has {found.shape}.")
    if case := found.shares:
        entry = _entry(name, shape, case.entry)
        if not is_loss:
            facts += _worked_out(case, entry, found.factor)
        elif case.mine is not None:
            true, mine = (number(slopes[0], 5) for slopes in (case.true, case.mine))
            facts.append(f"The slope of the loss in {entry} is {true}. Yours is {mine}.")
    headline = f"The gradient of {name} {pattern.format(factor=_fraction(found.factor))}."
    headline = "The backward pass crashes." if found.error else headline
    return Slip(found.kind, headline, "\n".join(facts), idea, op=name)


def _worked_out(case: Shares, entry: str, scale: float) -> Iterator[str]:
    douts, n = case.dout.flat[case.outputs], len(case.outputs)
    yield f"{entry} moves {count(case.moves, 'output')}. Take a dout that is 0, except here:"
    for k, (i, dout, slope) in enumerate(zip(case.outputs, douts, case.true)):
        line = f"  at {_entry('out', case.dout.shape, i)} it is {number(dout)}, and the slope is "
        theirs = "" if case.mine is None else number(case.mine[k], 4)
        yield (
            line + number(slope, 4) + f" (yours: {theirs})" * (theirs not in ("", number(slope, 4)))
        )
    terms = " + ".join(f"{factor(dout)} × {factor(s, 4)}" for dout, s in zip(douts, case.true))
    what = f"the sum of {n} shares, " * (n > 1)
    yield f"So its gradient is {what}{terms} = {number(float(douts @ case.true), 4)}."
    if case.got is not None:
        is_mean = case.moves == n > 1 and _fraction(scale) == f"1/{n}"
        yield f"Yours is {number(case.got, 4)}{', their mean' * is_mean}."


def _entry(name: str, shape: tuple[int, ...], k: int) -> str:
    return f"{name}[{', '.join(map(str, np.unravel_index(k, shape)))}]" if shape else name


def _fraction(x: float) -> str:
    is_fraction = 0 < x < 0.6 and abs(1 / x - round(1 / x)) < 0.01
    return f"1/{round(1 / x)}" if is_fraction else number(x)
