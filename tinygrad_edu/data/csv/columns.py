"""Which columns of a sheet become inputs, as numbers or as categories, and which are left out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...support.text import listing, printable
from .cells import as_number, filled_cells, is_number, is_numeric, is_word
from .sheet import Sheet

MAX_VALUES = 30
_MAX_CODES = 10  # numbers that may be names, beside such a word as "none"
# What programs write where they have no number: a dash, a dot, or a spreadsheet's error.
_NO_NUMBER = re.compile(r"[-–—.]+|#.+[!?]|#+|Err:\d+")
_NOT_NUMERIC = "as unnamed or not numeric"


@dataclass
class Columns:
    inputs: list[int] = field(default_factory=list)
    categories: set[int] = field(default_factory=set)  # the inputs that are text
    skipped: list[tuple[str, str]] = field(default_factory=list)  # each one's name, and the reason
    on_offer: list[str] = field(default_factory=list)  # the skipped that could be categories


def choose_columns(
    sheet: Sheet, goal: int, features: Sequence[str] | None, ignore: Sequence[str], categories: bool
) -> Columns:
    """The `features` if they are given, or else every column that can be used."""
    ignored = {j for name in ignore for j in sheet.find_all(name)}
    if features is None:
        others = [j for j in range(len(sheet.header)) if j != goal and j not in ignored]
        chosen = _usable(sheet, others, categories)
    else:
        named = [j for j in map(sheet.find, features) if j not in ignored]
        if len({*named, goal}) <= len(named):
            raise ValueError("the features must differ from each other and from the target")
        chosen = Columns(named, {j for j in named if _is_text(sheet.column(j))})
        for j in chosen.categories:
            if problem := _no_category(sheet.column(j)):
                first = next(i for i, cell in enumerate(sheet.column(j)) if is_word(cell))
                raise sheet.fault(first, j, f"is no number, and as a category it has {problem}")
    if not chosen.inputs:
        kind = "numbers or categories" if categories else "numbers"
        notes = "".join(f". {note}" for note in skipped_notes(chosen))
        raise ValueError(f"there is no column of {kind} to learn from in {sheet.path}{notes}")
    return chosen


def skipped_notes(chosen: Columns) -> list[str]:
    """The columns that were left out, by reason, and how to use more of them."""
    groups: dict[str, list[str]] = {}
    for name, reason in chosen.skipped:
        groups.setdefault(reason, []).append(printable(name))
    notes = [f"Skipped, {reason}: {listing(names, most=20)}" for reason, names in groups.items()]
    if chosen.on_offer:
        notes.append(how_to_use(chosen.on_offer))
    return notes


def how_to_use(titles: Sequence[str]) -> str:
    names = listing(map(printable, titles), most=20)
    return f"To use {names}, add --categories (in Python, categories=True)"


def is_category(cells: list[str]) -> bool:
    """Whether `categories=True` would make this column one."""
    return _is_text(cells) and not _why_not(cells)


def _usable(sheet: Sheet, candidates: list[int], categories: bool) -> Columns:
    chosen = Columns()
    for j in candidates:
        title, cells = sheet.header[j], sheet.column(j)
        if not title and not any(cells):
            continue
        if not title:  # as are the row numbers that pandas and R write
            reason: str | None = "as unnamed" if categories else _NOT_NUMERIC
        elif categories:
            reason = _why_not(cells)
        else:
            reason = None if is_numeric(cells) else _NOT_NUMERIC
            if reason and is_category(cells):
                chosen.on_offer.append(title)
        if reason:
            chosen.skipped.append((title or f"column {j + 1}", reason))
        else:
            chosen.inputs.append(sheet.find(title))  # which refuses two columns of one name
            if categories and _is_text(cells):
                chosen.categories.add(j)
    return chosen


def _why_not(cells: list[str]) -> str | None:
    """Why a column is of no use even with categories, if it is not."""
    if 2 * filled_cells(cells).total() < len(cells):
        return "as mostly gaps"
    problem = _is_text(cells) and _no_category(cells)
    return f"as text with {problem}" if problem else None


def _is_text(cells: list[str]) -> bool:
    """Whether a column's words are meant. If not, reading it as numbers will report the first."""
    filled = filled_cells(cells)
    words = Counter({cell: n for cell, n in filled.items() if is_word(cell)})
    if len(words) < len(filled) and all(map(_NO_NUMBER.fullmatch, words)):
        return False
    if not is_numeric(cells):
        return bool(words)
    codes = len(words) > max(1, filled.total() / 10)  # such as tickets, of which some have letters
    if _no_category(cells):
        return codes
    recurs = words.total() > len(words)  # as 3+ does among 0, 1 and 2, and a typing mistake not
    numbers = [as_number(cell) for cell in filled if is_number(cell)]
    few = len(numbers) <= _MAX_CODES or all(re.search(r"\d", word) for word in words)
    return (codes or recurs) and few and all(number.is_integer() for number in numbers)


def _no_category(cells: list[str]) -> str | None:
    filled = filled_cells(cells)
    if len(filled) > MAX_VALUES:
        return f"over {MAX_VALUES} values"
    if len(filled) + (filled.total() < len(cells)) < 2:
        return "only one value"
    return "values that hardly repeat" if len(filled) > max(0.8 * filled.total(), 4) else None
