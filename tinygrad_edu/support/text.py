"""How numbers, names and tables are written, wherever a person reads them."""

import html
import math
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Any

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_SPELLED = {
    "δ": "delta", "∂": "d", "⊙": "(.)", "−": "-", "×": "*", "·": "*", "′": "'", "½": "1/2",
    "²": "^2", "ᵀ": "^T", "Σ": "sum", "σ": "sigma", "λ": "lambda", "≈": "~", "±": "+/-",
    "≤": "<=", "≥": ">=", "→": "->", "←": "<-", "√": "sqrt", "’": "'",
}  # fmt: skip


def subscript(n: int) -> str:
    return str(n).translate(_SUBSCRIPTS)


def number(x: float, digits: int = 3) -> str:
    """Rounded to significant digits, but not to tens. It has a true minus sign, and is never −0."""
    rounded = f"{x + 0.0:.{digits}g}"
    if 1 <= abs(x) < 999_999.5 and "e" in rounded:
        rounded = f"{x:.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", rounded).replace("-", "−")


def exact_digits(x: float) -> int:
    """The digits that write a short number such as 1.125 in full, or 0 for one such as ⅓."""
    return 5 * math.isclose(float(number(x, 5).replace("−", "-")), x, rel_tol=1e-12)


def digits_of_sum(products: Sequence[Sequence[float]]) -> tuple[int, int]:
    """Digits for the factors in a sum of products, and for the sum, so that it is seen to add up.

    The sum shows even its smallest term, and the factors as they are written give that sum.
    """

    def written(x: float, digits: int) -> float:
        return float(number(x, digits).replace("−", "-"))

    terms = [term for term in map(math.prod, products) if term]
    total = sum(terms)
    for shown in range(3, 13) if len(terms) > 1 else ():
        if abs(written(total, shown) - total) <= min(map(abs, terms)) / 20:
            for digits in range(shown, 16):
                by_hand = sum(math.prod(written(x, digits) for x in xs) for xs in products)
                if number(by_hand, shown) == number(total, shown):
                    return digits, shown
    return 3, 3


def factor(x: float, digits: int = 3) -> str:
    """A number as it stands in a product: in brackets if it is negative."""
    return f"({number(x, digits)})" if x < 0 else number(x, digits)


def vector(xs: Iterable[float], most: int = 8) -> str:
    shown = [number(x) for x in xs]
    return shown[0] if len(shown) == 1 else f"({listing(shown, most)})"


def listing(items: Iterable[object], most: int = 8) -> str:
    """Items with commas between, cut off with a count if there are many."""
    shown = [str(item) for item in items]
    return ", ".join(
        shown if len(shown) <= most else [*shown[: most - 1], f"… {len(shown)} in all"]
    )


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def printable(text: object, most: int = 40) -> str:
    """A user's text on one line, without control characters, and cut if it is long."""
    line = _UNPRINTABLE.sub("\ufffd", str(text))
    return line if len(line) <= most else line[: most - 1] + "…"


def for_console(text: str) -> str:
    """The text, with the symbols that standard output cannot print spelled out: δ₁ as delta1."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    spelled = {
        ord(symbol): _SPELLED.get(symbol) or unicodedata.normalize("NFKD", symbol)
        for symbol in set(text)
        if not symbol.encode(encoding, "ignore")
    }
    return text.translate(spelled).encode(encoding, "backslashreplace").decode(encoding)


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with #1, #2, … added to those that occur more than once."""
    names = list(names)
    totals, seen = Counter(names), Counter[str]()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if totals[name] == 1 else f"{name}#{seen[name]}")
    return result


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Rows in aligned columns: the first and last to the left, the numbers to the right."""
    rows = [[for_console(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, middle, widths[1:]), last]).rstrip()
        for first, *middle, last in rows
    )


def html_table(rows: Sequence[Sequence[str]]) -> str:
    """Rows as an HTML table, with the first as its header."""
    lines = [
        "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th"] + ["td"] * len(rows), rows)
    ]
    return f"<table>{''.join(lines)}</table>"


def html_lines(lines: Iterable[str]) -> str:
    return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


class Sentence(str):
    """Text that can be printed on any console, alone or inside a list."""

    def __str__(self) -> str:
        return for_console(self[:])

    def __repr__(self) -> str:
        return for_console(super().__repr__())


class Printed:
    """A result that reads as its `_text()`, at the prompt and in `print`."""

    def _text(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return for_console(self._text())


@singledispatch
def picture_of(result: object) -> Any:
    """`draw/` registers its pictures here, so that results need not import it."""
    raise TypeError(f"there is no picture of a {type(result).__name__}")
