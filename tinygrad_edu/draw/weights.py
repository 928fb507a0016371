"""Where in a student's network a slip lies: a map of its weights, and places that share one."""

from collections.abc import Callable
from itertools import groupby

from ..foreign.held import Path, name_of
from ..grading.network.ideas import Marked, Shared
from ..support.text import picture_of
from . import style
from .picture import Picture
from .style import GREY, INK, KILLER, LINE, MUTED, cell, text

_MOST = 6  # layers, rows of a layer, and weights of a row


@picture_of.register
def _draw_marked(weights: Marked) -> Picture:
    key = [cell(text(f"✕ {weights.meaning}", bold=True), bgcolor=KILLER, border=1)]
    picture = style.canvas("", legend=key, rankdir="TB", ranksep="0.15")
    layers = _some(_grouped(weights.paths, _layer), weights.marked)
    for k, paths in enumerate(layers):
        picture.node(f"layer{k}", _card(paths, weights.marked) if paths else f"<{text('⋮')}>")
        if k:
            picture.edge(f"layer{k - 1}", f"layer{k}", style="invis")
    return picture


def _layer(path: Path) -> Path:
    """The path up to the first index, if that leaves two more steps for a unit and its weight."""
    first = next((k for k, key in enumerate(path) if isinstance(key, int)), len(path))
    return path[: first + 1] if len(path) - first > 3 else path[: min(first, len(path) - 1)]


def _unit(path: Path) -> Path:
    return path[:-2] if isinstance(path[-1], int) and isinstance(path[-2:][0], str) else path[:-1]


def _grouped(paths: list[Path], key: Callable[[Path], Path]) -> list[list[Path]]:
    return [list(group) for _, group in groupby(paths, key)]


def _some(groups: list[list[Path]], marked: set[Path]) -> list[list[Path]]:
    """The first groups, the first that is marked, and the last. An empty one stands for a gap."""
    hit = next((k for k, group in enumerate(groups) if marked.intersection(group)), 0)
    shown = {*range(_MOST - 2), hit, len(groups) - 1} if len(groups) > _MOST else range(_MOST)
    kept = [group if k in shown else [] for k, group in enumerate(groups)]
    return [group for k, group in enumerate(kept) if group or kept[k - 1]]


def _card(paths: list[Path], marked: set[Path]) -> str:
    layer, gap = _layer(paths[0]), cell(text("…", MUTED))
    rows = [[cell(text(name_of(layer), bold=True), align="left", colspan=2)]]
    for unit in _some(_grouped(paths, _unit), marked):
        skip = max(len(_unit(unit[0])), len(layer)) if unit else 0
        cells = [
            _weight(name_of(one[0][skip:]), one[0] in marked) if one else gap
            for one in _some([[path] for path in unit], marked)
        ]
        title = text(name_of(unit[0][len(layer) : skip]) if unit else "⋮", MUTED)
        rows.append([cell(title, align="left"), *cells])
    return f"<{style.table(rows, border=1, color=LINE, cellspacing=4)}>"


def _weight(name: str, is_marked: bool) -> str:
    if is_marked:
        return cell(text(f"✕ {name}", bold=True), bgcolor=KILLER, border=1, color=INK)
    return cell(text(name), bgcolor=style.NEUTRAL)


@picture_of.register
def _draw_shared(shared: Shared) -> Picture:
    picture = style.canvas("")
    picture.node(
        "one",
        style.stack(
            [text(f"one {shared.thing}", bold=True)], border=1, bgcolor=KILLER, cellpadding=8
        ),
    )
    more = len(shared.places) - _MOST
    for k, place in enumerate(shared.places[:_MOST] + [f"{more:,} more"] * (more > 0)):
        picture.node(f"place{k}", style.stack([text(place)], bgcolor=style.NEUTRAL, cellpadding=4))
        picture.edge(f"place{k}:e", "one", dir="none", color=GREY, penwidth="1.5")
    return picture
