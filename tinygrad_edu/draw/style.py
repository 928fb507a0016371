"""The look that all pictures share, and the HTML-like labels that carry it."""

import html
import math
import textwrap
from collections.abc import Iterable, Sequence

from ..support.arrays import Array
from ..support.text import number, printable
from .picture import Picture

INK, MUTED, GREY, LINE = "#1B2230", "#596273", "#8A919E", "#C5CAD3"
POSITIVE, NEGATIVE, KILLER = "#A84300", "#00629B", "#FFF3C4"
NEUTRAL, FADED = "#F2F3F5", "#A9AFBA"
_FONT = "Helvetica,Arial,sans-serif"


def colour(x: float) -> str:
    return POSITIVE if x > 0 else NEGATIVE if x < 0 else MUTED


def tint(x: float) -> str:
    return "#FBEDE3" if x > 0 else "#E3F0F8" if x < 0 else NEUTRAL


def shade(share: float) -> str:
    """From white at 0 to half of the sign's colour at ±1, on which ink can still be read."""
    strength = 0.5 * math.sqrt(min(abs(share), 1)) if share == share else 0
    full = bytes.fromhex(colour(share)[1:])
    return "#" + bytes(round(255 + strength * (part - 255)) for part in full).hex()


def text(words: object, colour: str = INK, size: float = 14, bold: bool = False) -> str:
    """Words as they were typed. Graphviz gives meaning to \\ and ] even in HTML-like labels."""
    safe = html.escape(printable(words, 150)).replace("\\", "\\\\").replace("]", "&#93;") or " "
    return f'<font color="{colour}" point-size="{size}">{f"<b>{safe}</b>" if bold else safe}</font>'


def signed(x: float, bold: bool = False) -> str:
    return text(number(x), colour(x), bold=bold)


def cell(content: str, **attributes: object) -> str:
    return f"<td{_attributes(attributes)}>{content}</td>"


def table(rows: Iterable[Sequence[str] | str], **attributes: object) -> str:
    """Rows of cells. The string "<hr/>" in place of a row is a rule."""
    body = "".join(row if isinstance(row, str) else f"<tr>{''.join(row)}</tr>" for row in rows)
    defaults = {"border": 0, "cellborder": 0, "cellspacing": 0, "cellpadding": 2}
    return f"<table{_attributes(defaults | attributes)}>{body}</table>"


def stack(lines: Iterable[str], width: int = 0, **attributes: object) -> str:
    """A label of centred lines, at least `width` points wide."""
    return f"<{table([[cell(line, width=width)] for line in lines], **attributes)}>"


def matrix(name: str, rows: Array) -> str:
    """`name =` and the numbers, of which a large matrix shows its top left corner."""
    more = [cell(text("…", MUTED))]
    lines = [
        [cell(signed(w), align="right") for w in row[:8]] + more * (len(row) > 8)
        for row in rows[:8]
    ]
    grid = table(lines + [more] * (len(rows) > 8), border=1, color=LINE, cellpadding=3)
    return table([[cell(text(f"{name} =")), cell(grid)]])


def arrow(error: float, largest: float) -> dict[str, str]:
    """An edge, declared forwards, that shows this error flowing back along it."""
    share = abs(error) / largest if math.isfinite(error) and largest else float(error != 0)
    return {
        "dir": "back",
        "color": colour(error) if error else GREY,
        "penwidth": f"{1 + 3 * share:.2f}",
    }


def largest_finite(errors: Iterable[float]) -> float:
    return max((abs(e) for e in errors if math.isfinite(e)), default=0.0)


def differs(brought: float, gradient: float, size: float) -> bool:
    """Whether a gradient is not the sum of its arrows, whose sizes add up to `size`."""
    return not (math.isnan(brought) or math.isclose(brought, gradient, abs_tol=1e-6 * size))


def default_title(root: str, known: bool) -> str:
    return f"How the error flows back from {root}" if known else f"How {root} is computed"


def arrow_legend(meaning: str) -> list[str]:
    keys = [("▬ positive", POSITIVE), ("▬ negative", NEGATIVE), ("— zero", MUTED)]
    keys += [("- - blocked", INK)]
    return [cell(text(words, shade, 13)) for words, shade in [(meaning, MUTED), *keys]]


def canvas(
    title: str, lines: Sequence[str] = (), legend: Sequence[str] = (), **graph: str
) -> Picture:
    """An empty picture under a title, lines of explanation and a legend made of cells.

    What is too long for the title, or follows a line break in it, goes under it in smaller type.
    """
    if not isinstance(title, str):
        raise TypeError(f"title must be a str but is {type(title).__name__}")
    first, *others = title.split("\n")
    title, *rest = textwrap.wrap(first, 70) or [""]
    under = [line for part in (" ".join(rest), *others) for line in textwrap.wrap(part, 110)]
    heading = [text(title, size=22, bold=True)] if title else []
    heading += [text(line, size=15) for line in (*under, *lines)]
    rows = [[cell(line, align="left")] for line in heading]
    if legend:
        keys = table([legend], cellspacing=4, cellpadding=3, align="left")
        rows.append([cell(keys, align="left")])
    label = f"<{table([*rows, [cell(' ', height=6)]])}>" if rows else ""
    return Picture(
        comment=printable(title).replace("\\", ""),
        graph_attr={
            "label": label, "labelloc": "t", "labeljust": "l", "fontname": _FONT,
            "rankdir": "LR", "pad": "0.25", "bgcolor": "white", **graph,
        },
        node_attr={"fontname": _FONT, "shape": "plain", "tooltip": " "},
        edge_attr={"fontname": _FONT, "arrowsize": "0.75"},
    )  # fmt: skip


def _attributes(attributes: dict[str, object]) -> str:
    return "".join(f' {name}="{value}"' for name, value in attributes.items())
