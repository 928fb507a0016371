"""Any Module from top to bottom: a box for each call of a layer, joined as the model joins them."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ..explain.error_flow import Flow
from ..explain.flow_text import NO_LAYERS, loss_line
from ..explain.wiring import Box, Link, Wiring
from ..layerwise.layer_flow import LayerFlow
from ..nn.activations import activation_title
from ..support.text import count, listing, number, vector
from . import style
from .picture import Picture
from .style import GREY, INK, LINE, MUTED, NEUTRAL, cell, stack, table, text

_FIRST, _LAST = 12, 21  # the boxes that are drawn of a long model
_BAR = 170  # points


def draw_calls(flow: Flow, wiring: Wiring, title: str | None) -> Picture:
    sizes = [float(np.linalg.norm(layer.delta)) for layer in flow.layers]
    powers = [math.log10(size) for size in sizes if 0 < size < math.inf] or [0.0]
    top, decades = max(powers), max(math.ceil(max(powers) - min(powers) + 0.2), 2)
    largest = style.largest_finite(link.error for link in wiring.links)
    picture = canvas(
        "How the error flows back" if title is None else title,
        [
            "An arrow carries error backwards, and its label is the size of that error.",
            f"A bar is the size of δ = ∂L/∂z. Each stripe in it is a factor of {_step(decades)}.",
        ]
        if flow.layers
        else NO_LAYERS,
    )

    def call(box: Box) -> str:
        size = sizes[box.call]
        share = 1 + (math.log10(size) - top) / decades if size > 0 else 0
        return _card(box, flow.layers[box.call], size, _bar(min(share, 1), decades))

    def arrow(link: Link) -> dict[str, str]:
        words = f"   {'short cut: ' * link.short_cut}{number(link.error)} "
        look = style.arrow(link.error, largest) | {"color": INK if link.error else GREY}
        return look | {"label": f"<{text(words, INK, 13, bold=link.short_cut)}>"}

    draw_wiring(picture, wiring, call, loss_line(flow), arrow)
    return picture


def canvas(title: str, lines: Sequence[str]) -> Picture:
    return style.canvas(title, lines, rankdir="TB", nodesep="0.3", ranksep="0.16")


def draw_wiring(
    picture: Picture,
    wiring: Wiring,
    call: Callable[[Box], str],
    end: str,
    line: Callable[[Link], dict[str, str]],
) -> None:
    """`call` gives a call's label, `end` the words in the last box, and `line` a link's look."""
    inner = [box for box in wiring.boxes if box.kind != "input"]
    folded = set(inner[_FIRST:-_LAST]) if len(inner) > _FIRST + _LAST + 1 else set()
    links = [link for link in wiring.links if link.target not in folded or link.source in inner]
    ids = {box: "fold" if box in folded else f"b{k}" for k, box in enumerate(wiring.boxes)}
    inputs = dict.fromkeys(link.source for link in links if link.source.kind == "input")
    column = _line_up(picture, inner, ids)
    for box in [*inputs, *inner]:
        if box.kind == "call" and box not in folded:
            picture.node(ids[box], call(box), group=column)
        elif box not in folded:
            picture.node(ids[box], **_plain_box(box, end))
    if folded:
        n = sum(box.kind == "call" for box in folded)
        words = text(f"{count(n, 'call')} folded", bold=True)
        picture.node("fold", stack([words]), shape="box", style="dashed", color=MUTED, group="main")
    _draw_links(picture, links, ids, line)


def _line_up(picture: Picture, inner: list[Box], ids: dict[Box, str]) -> str:
    """The calls' group. The "main" one stands in a straight line: the joins, or else the calls."""
    if not any(box.kind == "join" for box in inner):
        return "main"
    calls = dict.fromkeys(ids[box] for box in inner if box.kind == "call")
    for above, below in pairwise(calls):  # side by side they would fan out
        picture.edge(above, below, style="invis", weight="50")
    return "calls"


def _plain_box(box: Box, end: str) -> dict[str, str]:
    words = listing(box.ops, 4) if box.kind == "join" else box.name or end
    look = {"shape": "box", "style": "rounded", "color": MUTED, "height": "0.3"}
    if box.kind == "join":
        look["width"] = "0.4"
    if box.kind != "input" or box.name == "x":
        look["group"] = "main"
    return look | {"label": f"<{text(words, bold=True)}>"}


def _draw_links(
    picture: Picture, links: list[Link], ids: dict[Box, str], line: Callable[[Link], dict[str, str]]
) -> None:
    bundles: dict[tuple[str, str], Link] = {}
    for link in links:
        ends = ids[link.source], ids[link.target]
        old = bundles.get(ends, link._replace(error=0))
        bundles[ends] = old._replace(error=math.hypot(old.error, link.error))
    bundles.pop(("fold", "fold"), None)
    for ends, link in bundles.items():
        beside = link.source.kind == "input" and link.source.name != "x"
        if beside and sum(other.source is link.source for other in links) == 1:
            with picture.subgraph(graph_attr={"rank": "same", "label": ""}) as row:
                row.edge(*ends, **line(link))
        else:
            picture.edge(*ends, **line(link))


def heading(box: Box, width: int, activation: str) -> list[str]:
    then = f", then {listing(box.ops, 3)}" if box.ops else ""
    return [
        cell(text(box.name, bold=True), align="left", bgcolor=NEUTRAL),
        cell(text(f"{count(width, 'unit')}, {activation}{then}", MUTED, 13), align="right",
             bgcolor=NEUTRAL),
    ]  # fmt: skip


def _card(box: Box, layer: LayerFlow, size: float, bar: str) -> str:
    rows: list[list[str] | str] = [
        heading(box, len(layer.z), activation_title(layer._activation)),
        [
            cell(
                text(f"δ = {vector(layer.delta, 3 + (len(layer.z) == 4))}", size=13),
                align="left",
                width=290,
            ),
            cell(
                table([[cell(bar), cell(text(number(size), bold=True), align="right", width=72)]])
            ),
        ],
    ]
    return f"<{table(rows, border=1, color=MUTED, bgcolor='white')}>"


def _step(decades: int) -> str:
    return number(10.0 ** math.ceil(decades / 8))


def _bar(share: float, decades: int) -> str:
    """Filled to this share of its length, in shades that alternate from the full end down."""
    stripe, cells = _BAR * math.ceil(decades / 8) / decades, []
    edges = sorted({0, _BAR, round(share * _BAR), *(round(e) for e in np.arange(_BAR, 0, -stripe))})
    for left, right in zip(edges, edges[1:]):
        shade = [INK, MUTED][int((_BAR - (left + right) / 2) / stripe) % 2]
        shade = shade if right <= round(share * _BAR) else LINE
        cells.append(cell("", width=right - left, height=11, fixedsize="true", bgcolor=shade))
    return table([cells], cellpadding=0)
