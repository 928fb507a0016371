"""The graph of a student's engine of arrays: a box for each node, with its shapes."""

from collections import deque
from typing import Any

from ..foreign.dialect import Dialect
from ..support.text import count, number, printable
from . import style
from .picture import Picture
from .style import GREY, KILLER, LINE, MUTED, NEUTRAL, cell, table, text


def draw_tensors(
    root: Any, dialect: Dialect, title: str | None, rankdir: str, max_nodes: int
) -> Picture:
    """Of a large graph, the nodes that are nearest to the root are drawn."""
    ids, edges, queue = {id(root): "n0"}, dict[tuple[str, str], int](), deque([root])
    shown, hidden = list[Any](), 0
    while queue:
        node = queue.popleft()
        shown += [node] * (ids[id(node)] != "fold")
        for parent, _ in dialect.edges(node):
            if id(parent) not in ids:
                ids[id(parent)] = f"n{len(ids)}" if len(ids) < max_nodes else "fold"
                hidden += len(ids) > max_nodes
                queue.append(parent)
            if ids[id(node)] != "fold":
                ends = ids[id(parent)], ids[id(node)]
                edges[ends] = edges.get(ends, 0) + 1
    # Before backward a gradient is often a plain 0, whatever the shape of its value.
    is_back = any(dialect.array(node, "grad").any() for node in shown)
    lines = ["A box has the shape of its value. After backward(), it has its gradient's too."]
    if is_back:
        lines = ["An arrow carries error backwards. A gradient must have the shape of its value."]
    picture = style.canvas(
        "The shapes in the graph" if title is None else title,
        lines if title != "" else [],
        rankdir=rankdir,
        nodesep="0.25",
        ranksep="0.4",
    )
    for node in reversed(shown):
        picture.node(ids[id(node)], _box(node, dialect, is_back))
    if hidden:
        label = style.stack([text(f"{count(hidden, 'earlier node')} folded", bold=True)])
        picture.node("fold", label, shape="box", style="dashed", color=MUTED)
    for (parent, child), n in edges.items():
        for _ in range(1 if parent == "fold" else min(n, 3)):
            picture.edge(parent, child, dir="back" if is_back else "none", color=GREY)
    return picture


def _box(node: Any, dialect: Dialect, is_back: bool) -> str:
    value, gradient = dialect.array(node, "data"), dialect.array(node, "grad")
    label = getattr(node, "label", "") or getattr(node, "name", "")
    names = [printable(name, 24) for name in (label, dialect.op(node)) if name]
    heading = text(": ".join(names) or ("op" if dialect.edges(node) else "leaf"), bold=True)
    rows = [[cell(heading, colspan=2, bgcolor=NEUTRAL)], _row("value", "shape", value)]
    if is_back and (gradient.any() or gradient.shape == value.shape):
        rows.append(_row("grad", "grad’s shape", gradient))
        if gradient.shape != value.shape and gradient.size * value.size != 1:
            mark = text("≠ the shapes differ", bold=True)
            rows.append([cell(mark, colspan=2, bgcolor=KILLER, border=2)])
    return f"<{table(rows, border=1, color=LINE, cellpadding=4)}>"


def _row(of_number: str, of_array: str, array: Any) -> list[str]:
    name, words = (of_array, array.shape) if array.ndim else (of_number, number(array.item()))
    return [cell(text(name, MUTED, 13), align="left"), cell(text(words), align="right")]
