"""One student's problem: a 2-2-1 tanh network, an input and a target, all from a short code.

Sheets that are already printed must still be marked right. So nothing here may change which
problem a code gives, and the only random numbers are those of `Random.random`, whose sequence
Python promises to keep.
"""

import hashlib
import math
import random
import unicodedata
from typing import NamedTuple

# The nine gradients, in the order in which one works them out.
COLUMNS = ["db2", "dw2_1", "dw2_2", "db1_1", "db1_2", "dW1_11", "dW1_12", "dW1_21", "dW1_22"]
TOLERANCE = 0.02  # an answer this close to the gradient is right

_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # no digits or vowels: a spreadsheet sees no number or date


class Problem(NamedTuple):
    W1: list[list[float]]
    b1: list[float]
    w2: list[float]
    b2: float
    x: list[float]
    y: float


def code_for(student: str, series: str = "") -> str:
    """Six letters that depend on the name, but not its case or spacing, and two that check them."""
    name = " ".join(unicodedata.normalize("NFC", student).casefold().split())
    stem = _letters(f"{series}\n{name}", 6)
    # A new demand on the problems goes here: it passes over a code, and changes none.
    while not _tells_rows_from_columns(problem_for(stem + _letters(stem, 2))):
        stem = _letters(stem, 6)
    return stem + _letters(stem, 2)


def is_code(code: str) -> bool:
    return code[6:] == _letters(code[:6], 2)


def problem_for(code: str) -> Problem:
    rng = random.Random(code)

    def draw(low: int, high: int) -> float:
        """From low to high tenths, of either sign."""
        return (low + int(rng.random() * (high - low + 1))) / (10 if rng.random() < 0.5 else -10)

    while True:
        problem = Problem(
            W1=[[draw(2, 9), draw(2, 9)], [draw(2, 9), draw(2, 9)]],
            b1=[draw(1, 9), draw(1, 9)],
            w2=[draw(11, 19), draw(11, 19)],
            b2=draw(1, 9),
            x=[draw(6, 9), draw(11, 15)],
            y=draw(1, 9),
        )
        if _is_instructive(problem):
            return problem


def solution(
    problem: Problem, boxes: int = 12, products: int = 12, slope=lambda h: 1 - h * h
) -> list[float]:
    """The gradients in the order of COLUMNS, worked as on paper.

    The numbers in the sheet's boxes, and the products between them, keep so many decimals.
    """
    h = [round(math.tanh(z), boxes) for z in _scores(problem)]
    first, second = (round(w * hi, products) for w, hi in zip(problem.w2, h))
    error = round(first + second + problem.b2, boxes) - problem.y
    upstream = [round(error * w, products) for w in problem.w2]
    delta = [round(u * round(slope(hi), boxes), boxes) for u, hi in zip(upstream, h)]
    dW1 = [d * x for d in delta for x in problem.x]
    return [round(g, boxes) for g in [error, *(error * hi for hi in h), *delta, *dW1]]


def light_boxes(problem: Problem) -> dict[str, float]:
    """The steps on the way, which the sheet asks for and does not mark."""
    z1, z2 = _scores(problem)
    h1, h2 = math.tanh(z1), math.tanh(z2)
    f = problem.w2[0] * h1 + problem.w2[1] * h2 + problem.b2
    dh1, dh2 = ((f - problem.y) * w for w in problem.w2)
    forward = {"z1": z1, "z2": z2, "h1": h1, "h2": h2, "f": f, "L": (f - problem.y) ** 2 / 2}
    return forward | {"dh1": dh1, "dh2": dh2, "slope1": 1 - h1 * h1, "slope2": 1 - h2 * h2}


def _scores(problem: Problem) -> list[float]:
    x1, x2 = problem.x
    return [round(w1 * x1 + w2 * x2 + b, 2) for (w1, w2), b in zip(problem.W1, problem.b1)]


def _is_instructive(problem: Problem) -> bool:
    # Beyond this range tanh is nearly flat; below it, a forgotten slope would hardly show.
    z1, z2 = map(abs, _scores(problem))
    if not (min(z1, z2) >= 0.65 and max(z1, z2) <= 1.3 and abs(z1 - z2) >= 0.25):
        return False
    right = solution(problem)
    # With one order of magnitude for all, one tolerance suits them all.
    if not all(0.15 <= abs(gradient) <= 0.95 for gradient in right):
        return False
    # A mistake must be far from right in every answer that it touches, and rounding close to it.
    at_h = solution(problem, slope=lambda h: 1 - math.tanh(h) ** 2)
    gaps = [abs(a - b) for a, b in zip(right[3:], at_h[3:])] + [abs(right[6] - right[7])]
    rough = solution(problem, boxes=2) + solution(problem, boxes=2, products=2)
    rounding = [abs(a - b) for a, b in zip(right * 2, rough)]
    return min(gaps) > 2 * TOLERANCE and max(rounding) < TOLERANCE / 2


def _tells_rows_from_columns(problem: Problem) -> bool:
    """Whether reading W1 by columns costs marks. With a symmetric W1 it does not."""
    by_columns = problem._replace(W1=[list(column) for column in zip(*problem.W1)])
    return any(abs(a - b) > 2 * TOLERANCE for a, b in zip(solution(problem), solution(by_columns)))


def _letters(text: str, n: int) -> str:
    digest = hashlib.sha256(text.encode("utf-8")).digest()
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:n])
