"""LaTeX that fits the width of an article, in what pdflatex with amsmath, KaTeX and MathJax share.

A user's text enters only through `words`, after which nothing in it acts as a command.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .arrays import Array
from .text import exact_digits, number

LINE = 32.0  # em. A line of the article class has 34.5 at 10 points, and 32.9 at 11.
_MATRIX = 27.5  # em, which leaves room for a left side
_MOST_ENTRIES = 6  # in a row or a column

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_SIGNS = "times odot pm approx le ge to infty nabla partial ldots backslash sim"
_COMMANDS = zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ×⊙±≈≤≥→∞∇∂…\\~", f"{_GREEK} {_SIGNS}".split())
_CHARACTERS = {  # the braces keep TeX from adding spaces of its own
    **{c: rf"{{\{name}}}" for c, name in _COMMANDS},
    **{c: "\\" + c for c in "{}_#%&$ "},
    **{c: f"{{{c}}}" for c in "+*=<>,:;"},
    **{c: rf"\text{{{c}}}" for c in "-'`\""},
    " − ": " - ", " + ": " + ", " = ": " = ", " × ": r" \times ", "·": r" \cdot ",
    "−": "{-}", "½": r"\tfrac{1}{2}", "^": r"{{}^{\wedge}}", "’": r"\text{'}",
}  # fmt: skip
# The accented letters that pdflatex sets with no further package.
_LETTER = "A-Za-zÀ-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİ-ķĹ-ľŁ-ňŌ-ťŨ-űŴ-žȘ-ț"
_BELOW, _ABOVE = "₀-₉ᵢⱼₖₙₜ", "⁰¹²³⁴-⁹⁽⁾ᵀ′"
_TOKEN = re.compile(
    rf"(?P<words>[{_LETTER}]{{2,}}(?: (?:a )?[{_LETTER}]{{2,}})*)"
    rf"|(?P<below>[{_BELOW}]+|(?<=\b[zδ])_out\b)(?P<both>[{_ABOVE}]+)?|(?P<above>[{_ABOVE}]+)"
    r"| [−+=×] |.",
    re.DOTALL,
)
_FOREIGN = re.compile(rf"[^\n -~{_LETTER}°€£¥§©µ–]")
_WIDTHS = {r"[ .,:;()\[\]'il]": 0.33, r"[A-LN-VX-Z+−=<>×#&_]": 0.8, "[MWm%@…]": 1.05}  # em


@dataclass(frozen=True)
class Formula:
    latex: str = ""
    width: float = 0  # in em, estimated, so that lines can be broken without running TeX

    def __add__(self, other: "Formula") -> "Formula":
        return Formula(self.latex + other.latex, self.width + other.width)


PLUS, MINUS, EQUALS = (Formula(f" {sign} ", 1.35) for sign in "+-=")
DOT, TIMES, ODOT = (Formula(rf" \{sign} ", 1.25) for sign in ("cdot", "times", "odot"))
BOX = Formula(r"\boxed{\phantom{\big|00000}}", 3.5)  # of one size, whatever the answer


class Latex(str):
    """A piece of a document's body, which a notebook typesets.

    A character that may stop pdflatex, though no notebook, stands in it as its Unicode number.
    """

    _whole: str

    def __new__(cls, source: str) -> "Latex":
        numbered = _FOREIGN.sub(lambda c: f"[U+{ord(c[0]):04X}]", source)
        new = super().__new__(cls, numbered)
        new._whole = source
        return new

    def _repr_latex_(self) -> str:
        # VS Code reads this as Markdown, where a block must stand between empty lines.
        return re.sub(r"\n(?=\\begin{align)|(?<=\\end{align\*})\n", "\n\n", self._whole)


def words(text: str) -> Formula:
    """Text as it was typed. A lone letter is a variable, and ₁ or ⁽¹⁾ is a real index."""

    def written(token: re.Match[str]) -> str:
        below, above = token["below"], token["both"] or token["above"]
        if not below and not above:
            plain = token[0].isascii() and not token["words"]
            return _CHARACTERS.get(token[0], token[0] if plain else rf"\text{{{token[0]}}}")
        below, above = (unicodedata.normalize("NFKD", run or "") for run in (below, above))
        below = below.replace("_out", r"\mathrm{out}")
        above = above.replace("T", r"\top").replace("′", r"\prime")
        bare = re.fullmatch(f"[{_BELOW}{_ABOVE} ]?", text[token.start() - 1 : token.start()])
        return "{}" * bool(bare) + f"_{{{below}}}" * bool(below) + f"^{{{above}}}" * bool(above)

    extra = sum((width - 0.54) * len(re.findall(kind, text)) for kind, width in _WIDTHS.items())
    latex = _TOKEN.sub(written, text)
    return Formula(latex, 0.54 * len(text) + extra + 4.5 * len(_FOREIGN.findall(latex)))


def figure(x: float, digits: int = 3) -> Formula:
    """A number, rounded as in a text."""
    text = number(x, digits)
    latex = re.sub("e(.*)", r" \\times 10^{\1}", text.replace("−", "-"))
    latex = latex.replace("inf", r"\infty").replace("nan", r"\text{nan}")
    return Formula(latex, words(text).width + 1.5 * ("e" in text))


def bracketed(formula: Formula) -> Formula:
    return Formula(rf"\left({formula.latex}\right)", formula.width + 1.5)


def as_factor(formula: Formula) -> Formula:
    """In brackets, if it begins with a minus."""
    negative = formula.latex.startswith("-")
    return Formula(f"({formula.latex})", formula.width + 0.8) if negative else formula


def partial(top: Formula, bottom: Formula) -> Formula:
    latex = rf"\frac{{\partial {top.latex}}}{{\partial {bottom.latex}}}"
    return Formula(latex, max(top.width, bottom.width) + 1)


def matrix(rows: Array, boxes: bool = False, digits: int = 3) -> Formula:
    """Of a large one, the first rows and columns and the last. A single number stands alone."""

    def places(n: int, most: int) -> list[int | None]:
        return [*range(n)] if n <= most else [*range(min(most, 5) - 2), None, n - 1]

    def entry(i: int | None, j: int | None) -> Formula:
        if i is None or j is None:
            return Formula(r"\ddots" if i is j else r"\vdots" if i is None else r"\cdots", 1.2)
        return BOX if boxes else figure(rows[i, j], max(digits, exact_digits(float(rows[i, j]))))

    if rows.size == 1:
        return entry(0, 0)
    for most in range(_MOST_ENTRIES, 2, -1):
        columns = places(len(rows[0]), most)
        grid = [[entry(i, j) for j in columns] for i in places(len(rows), _MOST_ENTRIES)]
        width = sum(max(cell.width for cell in column) + 1 for column in zip(*grid)) + 0.4
        if width <= _MATRIX:
            break
    body = (r" \\[1.5ex] " if boxes else r" \\ ").join(
        " & ".join(cell.latex for cell in row) for row in grid
    )
    return Formula(rf"\begin{{bmatrix}} {body} \end{{bmatrix}}", width)


def joined(sign: Formula, parts: Iterable[Formula]) -> list[Formula]:
    """A sum or a product, as the pieces between which a line may break."""
    return [sign + part if k else part for k, part in enumerate(parts)]


def equation(left: Formula, *sides: Sequence[Formula]) -> list[str]:
    """The rows of left = side = side. A side is broken only if it does not fit a row of its own.

    With an empty `left`, the first side starts the row and the further rows are indented.
    """
    indent = Formula() if left.latex else Formula(r"\quad{}", 1)
    room, rows = LINE - (4 if left.latex else 0), [Formula()]
    for k, side in enumerate(sides):
        first, *others = side
        first = EQUALS + first if k or left.latex else first
        if k and sum([first, *others], rows[-1]).width > room:
            rows.append(indent)
        rows[-1] += first
        for piece in others:
            if (rows[-1] + piece).width > room:
                rows.append(Formula(r"\qquad{}", 2))
            rows[-1] += piece
    return [f"{'' if k else left.latex} &{row.latex}" for k, row in enumerate(rows)]


def sentences(*texts: str) -> list[str]:
    """The rows of sentences that may hold a user's words."""
    rows = []
    for text in texts:
        rows.append("")
        for word in text.split():
            if words(f"{rows[-1]} {word}").width > LINE:
                rows.append("")
            rows[-1] = f"{rows[-1]} {word}".strip()
    return [f" &{words(row).latex}" for row in rows]


def display(rows: Sequence[str]) -> str:
    """One block. A page or a slide can end only between blocks."""
    body = " \\\\[0.5ex]\n".join(rows)
    return f"\\begin{{align*}}\n{body}\n\\end{{align*}}"
