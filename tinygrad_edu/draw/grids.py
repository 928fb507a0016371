"""The numbers of a box at a glance: written out, as a grid of colours, or as a row of bars."""

import math
from collections.abc import Container, Sequence

from ..support.text import number
from . import style
from .style import KILLER, MUTED, cell, table, text

Rows = Sequence[Sequence[float]]
_WRITTEN = 5  # columns, or twice as many rows, whose numbers are written out
_COLUMNS, _SIDE = 32, 12  # of a grid of colours, and the points of a square in it
_BARS = 40


def is_small(rows: Sequence[Sequence[object]], most_rows: int) -> bool:
    columns = max(map(len, rows))
    return columns == 1 or (columns <= _WRITTEN and len(rows) <= min(2 * _WRITTEN, most_rows))


def width(rows: Sequence[Sequence[object]], most_rows: int) -> int:
    """Roughly, in points."""
    columns = max(map(len, rows))
    return 66 * columns if is_small(rows, most_rows) else _SIDE * min(columns, _COLUMNS)


def grid(
    rows: Rows, most_rows: int, dead: Container[tuple[int, int]] = (), ink: bool = True
) -> str:
    """The numbers, or if there are many their signs. With `ink`, colour shows their size."""
    small, largest = is_small(rows, most_rows), style.largest_finite(x for r in rows for x in r)

    def entry(x: float, is_dead: bool) -> str:
        fill = (
            KILLER if is_dead else style.shade(x / largest if largest and (ink or not small) else 0)
        )
        if small:
            return cell(
                text(f" {'×' if is_dead else number(x)} ", size=13), align="right", bgcolor=fill
            )
        sign = "×" if is_dead else "−" if x < 0 else "+" if x > 0 else " "
        return cell(text(sign, size=8), bgcolor=fill, cellpadding=0, width=_SIDE - 1)

    lines = [
        [entry(x, (i, j) in dead) for j, x in enumerate(row[:_COLUMNS])]
        for i, row in enumerate(rows[:most_rows])
    ]
    across, notes = max(map(len, lines)), [] if small else [f"up to ±{number(largest)}"]
    if (len(lines), across) != (len(rows), max(map(len, rows))):
        notes.insert(0, f"the first {len(lines)}" + f" × {across}" * (across > 1))
    drawn = table(lines, cellspacing=1)
    if not notes:
        return drawn
    return table([[cell(drawn)], [cell(text("; ".join(notes), MUTED, 12))]], cellpadding=0)


def bars(lengths: Sequence[float]) -> str:
    """A bar for each length, or for evenly spaced ones, on a log scale between the end ones."""
    n = min(len(lengths), _BARS)
    picked = [lengths[k * (len(lengths) - 1) // max(n - 1, 1)] for k in range(n)]
    powers = {x: math.log10(x) for x in picked if 0 < x < math.inf}
    top = max(powers.values(), default=0)
    span = max(top - min(powers.values(), default=0), 1)
    cells = []
    for x in picked:
        height = round(40 + 36 * (powers[x] - top) / span) if x in powers else 1
        size = {"width": 200 // n - 1, "height": height, "fixedsize": "true"}
        cells.append(cell(table([[cell("", bgcolor=MUTED, **size)]], cellpadding=0, **size)))
    first, last = (cell(text(f" {number(x)} ", size=13)) for x in (lengths[0], lengths[-1]))
    return table([[first, *cells, last]], cellpadding=0, cellspacing=1)
