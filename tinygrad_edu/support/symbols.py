"""The one table of symbols, from which texts, pictures, LaTeX and the pages take their names."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from .text import subscript

# What the units' outputs are called, and what follows a letter in each place. k counts the layers,
# and i the units. The only hidden layer needs no number, which leaves the subscript to its units.
NOTATIONS = {
    "subscript": {"h": "h", "layer": "ₖ", "last": "_out", "only": "", "unit of only": "ᵢ"},
    "superscript": {
        "h": "a", "layer": "⁽ᵏ⁾", "last": "⁽ᵏ⁾", "only": "⁽ᵏ⁾", "unit of only": "⁽ᵏ⁾[i]",
    },
}  # fmt: skip
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_notation = "subscript"


def set_notation(name: str) -> None:
    """Write layers as W₁, b₁, z₁, h₁, δ₁ ("subscript") or as W⁽¹⁾, b⁽¹⁾, z⁽¹⁾, a⁽¹⁾, δ⁽¹⁾.

    The second is "superscript". It changes what is shown, and never a key, a label or a file.
    """
    global _notation
    if not isinstance(name, str) or name not in NOTATIONS:
        raise ValueError(f'the notation is "subscript" or "superscript", not {name!r}')
    _notation = name


def notation() -> str:
    return _notation


class Symbol(str):
    """A name of ours, which unlike a user's label has a spelling in each notation.

    As a str it is the first of them, so that labels and keys stay the same. `shown` picks one.
    """

    __slots__ = ("spellings",)
    spellings: tuple[str, ...]

    @classmethod
    def of(cls, spellings: Iterable[str]) -> "Symbol":
        spellings = tuple(spellings)
        new = cls(spellings[0])
        new.spellings = spellings
        return new

    def between(self, before: str, after: str) -> "Symbol":
        return Symbol.of([before + spelling + after for spelling in self.spellings])

    def __reduce__(self) -> Any:
        return str, (self[:],)  # a stored label is plain text

    def __deepcopy__(self, memo: Any) -> "Symbol":
        return self


@lru_cache  # every neuron asks for its layer's
def symbol(letter: str, layer: int = 0, place: str = "layer", unit: int = 0) -> Symbol:
    """The W, b, z, h or δ of a layer, which counts from 1. With no layer it is the bare letter."""
    marks = {"ₖ": subscript(layer), "ᵏ": str(layer).translate(_SUPERSCRIPTS)}
    numbers = str.maketrans(marks | {"ᵢ": subscript(unit), "i": str(unit)})
    return Symbol.of(
        row.get(letter, letter) + (row[place].translate(numbers) if layer else "")
        for row in NOTATIONS.values()
    )


def shown(name: str, notation: str = "") -> str:
    """A symbol in the notation that is set, or in this one. Any other text stays as it is."""
    if not isinstance(name, Symbol):
        return name
    return name.spellings[list(NOTATIONS).index(notation or _notation)]


def around(label: str, name: str) -> str:
    """A name that was made from a label, such as "body.W₁[1,2]", as a symbol if that is one."""
    if not isinstance(label, Symbol) or label not in name:
        return name
    before, _, after = name.rpartition(label)
    return label.between(before, after)


def reworded(sentence: str) -> str:
    """A sentence of ours that speaks of h, with the letter that the notation has for it."""
    return re.sub(r"\bh\b", shown(symbol("h")), sentence)
