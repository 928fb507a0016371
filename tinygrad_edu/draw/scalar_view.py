"""The scalar view: a box for each Value, and an arrow for the error along each edge."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import Any, NamedTuple

from .. import rules
from ..autodiff.gradients import flow_along
from ..engine import Value, topological_order
from ..explain.boxes import MOST_VALUES, Boxes, fits
from ..explain.chain import Chain, chain_in
from ..explain.error_flow import ROOT_NOTES
from ..explain.flow_text import headline
from ..explain.graph import Graph
from ..explain.names import Names
from ..explain.notation import expression
from ..foreign.errors import HoldsArrayError
from ..foreign.mirror import Mirror, outdated, slopes_unknown, with_slopes
from ..grading.engine.engine_report import Evidence
from ..support.collector import collector_paused
from ..support.errors import size
from ..support.text import factor, number, picture_of, printable
from . import style
from .box_view import BoxView
from .picture import Picture
from .style import FADED, INK, KILLER, LINE, MUTED, NEUTRAL, cell, stack, text
from .tensors import draw_tensors

_MOST_NODES = 500
_MOST_ACROSS = 15  # Values in a row. A deeper graph runs down the page


class Edge(NamedTuple):
    parent: Value
    child: Value
    local: float
    error: float  # NaN if the slopes of a student's op cannot be read


@collector_paused()
def draw_dot(
    root: Any,
    format: str = "svg",
    rankdir: str | None = None,
    *,
    highlight: Any = None,
    title: str | None = None,
    max_nodes: int = MOST_VALUES,
    **names: str,
) -> Picture:
    """Draw the graph behind `root`, with its gradients once `backward()` has run.

    In a graph of more than `max_nodes` Values, or of twice as many edges, those that do the same
    job share a box. `highlight` lights the paths from the root to that Value. Further lines of
    `title` go under the first. Without a `rankdir`, the picture runs from left to right if it
    then fits a page, and else from top to bottom.
    The nodes may be those of your own engine, whose unusual attributes `names` gives.
    """
    _check_options(rankdir, max_nodes)
    mirror = Mirror(**names)
    try:
        root, highlight = mirror.graph(root), mirror.image(highlight)
    except HoldsArrayError:
        if highlight is not None:
            raise TypeError("highlight follows single numbers, but this graph has arrays") from None
        picture = draw_tensors(root, mirror.dialect(root), title, rankdir or "LR", max_nodes)
    else:
        if root.grad and root in ROOT_NOTES and title is None and highlight is None:
            title = f"How the error flows back from L\n{headline(ROOT_NOTES[root].numbers)}"
        picture = _view(root, highlight, max_nodes, mirror).draw(title, rankdir)
    picture.format = format
    return picture


def _check_options(rankdir: str | None, max_nodes: int) -> None:
    if rankdir not in (None, "LR", "TB", "RL", "BT"):
        raise ValueError(
            f"rankdir is 'LR' (left to right) or 'TB' (top to bottom), not {rankdir!r}"
        )
    if size(max_nodes, "max_nodes") > _MOST_NODES:
        raise ValueError(
            f"Graphviz cannot lay out more than {_MOST_NODES} Values legibly. Leave max_nodes "
            "out to see boxes, or use draw_flow for a network and chain_rule for one gradient."
        )


def _view(root: Value, highlight: Any, max_nodes: int, mirror: Mirror) -> "ScalarView | BoxView":
    if highlight is not None and not isinstance(highlight, Value):
        raise TypeError(f"highlight must be a Value but is {type(highlight).__name__}")
    order = topological_order(root)
    chain = None if highlight is None else chain_in(with_slopes(order), highlight, 3, mirror)
    names = chain._names if chain else Names(order, mirror)
    gradients = {node: node.grad if root.grad else 0.0 for node in order}
    if root.grad and root in ROOT_NOTES:  # error_flow put the .grads back
        gradients |= ROOT_NOTES[root].gradients
    if fits(order, max_nodes):
        return ScalarView(order, names, gradients, chain)
    return BoxView(Boxes(Graph(order, names), [gradients[node] for node in order]), chain)


class ScalarView:
    """The boxes and arrows for a graph. Before the backward pass the root's gradient is 0."""

    def __init__(
        self,
        order: Sequence[Value],
        names: Names,
        gradients: Mapping[Value, float],
        chain: Chain | None = None,
    ) -> None:
        self.order, self.names, self.gradients, self.chain = order, names, gradients, chain
        self.corrections: Mapping[Value, str] = {}  # words for the nodes whose numbers are wrong
        self.known = bool(gradients[order[-1]])
        self.lit = chain._between if chain else set(order)
        self.ids = {node: f"n{i}" for i, node in enumerate(order)}
        self.edges = [
            Edge(
                parent,
                node,
                local,
                math.nan if slopes_unknown(node) else flow_along(local, gradients[node]),
            )
            for node in order
            for parent, local in zip(node.parents, node.local_grads)
        ]
        self.weights = {
            w
            for node in order
            if node._rule is rules.dot
            for w in (*node._operands[: len(node._operands) // 2], node._operands[-1])
            if isinstance(w, Value)
        }

    def draw(self, title: str | None, rankdir: str | None = None) -> Picture:
        """With the title "", the picture has no heading or legend."""
        if title is None:
            title = style.default_title(self.names[self.order[-1]], self.known)
        depths: dict[Value, int] = {}
        for node in self.order:
            depths[node] = 1 + max(map(depths.__getitem__, node.parents), default=0)
        picture = style.canvas(
            title,
            [self.chain._summary()] if self.chain else wrap(outdated(self.order), 90),
            self._legend() if title else [],
            rankdir=rankdir or ("LR" if depths[self.order[-1]] <= _MOST_ACROSS else "TB"),
            nodesep="0.16",
            ranksep="0.3",
        )
        for node in self.order:
            doubts = self._doubts(node)
            lines = self._lines(node) + [text(f" {d} ", INK, 13, bold=True) for d in doubts]
            look = {"shape": "box", "margin": "0.09,0.05"} | self._outline(node, bool(doubts))
            if node._rule is rules.dot:  # keeps a neuron's weights in order
                look["ordering"] = "in"
            picture.node(self.ids[node], stack(lines, cellpadding=0), id=self.ids[node], **look)
        self._draw_arrows(picture)
        return picture

    def _draw_arrows(self, picture: Picture) -> None:
        # An input that feeds several neurons stands a rank further back, clear of their weights.
        a_weight = {e.child: e.parent for e in self.edges if e.parent in self.weights}
        fans = Counter(edge.parent for edge in self.edges if edge.child in a_weight)
        far = [e for e in self.edges if e.child in a_weight and fans[e.parent] > 1]
        largest = style.largest_finite(edge.error for edge in self.edges)
        for i, edge in sorted(enumerate(self.edges), key=lambda e: e[1] in far):
            ends, look = (self.ids[edge.parent], self.ids[edge.child]), self._arrow(edge, largest)
            picture.edge(*ends, id=f"e{i}", minlen="2" if edge in far else "1", **look)
        if far and self.weights.isdisjoint(edge.parent for edge in far):  # room for the first fan
            room = stack([" "], width=min(12 * len(far), 140))
            ends = self.ids[far[0].parent], self.ids[a_weight[far[0].child]]
            picture.edge(*ends, room, style="invis", weight="0")

    def _lines(self, node: Value) -> list[str]:
        lit, gradient = node in self.lit, self.gradients[node]
        ink = INK if lit else FADED
        name, how = self.names[node], printable(expression(node, self.names), 48)
        heading = [name, f"= {how}"] if how else [name]
        if len(name + how) <= 11:
            heading = [" ".join(heading)]
        lines = [text(line, ink, bold=True) for line in heading]
        lines.append(text(f"value {number(node.data)}", ink))
        if not self.known:
            return [*lines, text("grad not computed", MUTED, 12)]
        shade = style.colour(gradient) if lit else FADED
        return [*lines, text(f"grad {number(gradient)}", shade, bold=gradient != 0)]

    def _doubts(self, node: Value) -> list[str]:
        if self.corrections:
            return [self.corrections[node]] if node in self.corrections else []
        arrows = [edge.error for edge in self.edges if edge.parent is node]
        if arrows and style.differs(sum(arrows), self.gradients[node], sum(map(abs, arrows))):
            return [f"arrows bring {number(sum(arrows))}"]
        return []

    def _outline(self, node: Value, is_doubted: bool) -> dict[str, str]:
        lit, tint = node in self.lit, style.tint(self.gradients[node])
        if is_doubted or (self.chain and lit):
            fill = KILLER if is_doubted else tint
            return {"style": "filled", "fillcolor": fill, "color": INK, "penwidth": "2.5"}
        if node.parents:
            return {"style": "filled", "fillcolor": tint if lit else "white", "color": LINE}
        if node in self.weights:
            return {"color": INK, "penwidth": "2"} if lit else {"color": FADED}
        return {"color": INK if lit else FADED, "style": "rounded"}

    def _arrow(self, edge: Edge, largest: float) -> dict[str, str]:
        if slopes_unknown(edge.child):
            return {"dir": "none", "color": MUTED}
        look = style.arrow(edge.error, largest) if self.known else {"dir": "none", "color": MUTED}
        words, shade = f"×{factor(edge.local)}", style.colour(edge.error)
        blocked = (
            not edge.local and bool(self.gradients[edge.child]) and len(edge.child.parents) == 1
        )
        if blocked:
            look, words, shade = look | {"style": "dashed", "color": INK}, f"{words} blocked", INK
        if edge.parent not in self.lit:
            look, shade = look | {"color": LINE, "penwidth": "1"}, FADED
        return look | {"label": f"<{text(f' {words} ', shade, 13, bold=blocked)}>"}

    def _legend(self) -> list[str]:
        keys = [
            cell(text(" input " if self.weights else " leaf ", size=13), border=1, style="rounded"),
            cell(text(" computed ", size=13), border=1, color=LINE, bgcolor=NEUTRAL),
        ]
        if self.weights:
            keys.insert(0, cell(text(" parameter ", size=13), border=2))
        if not self.known:
            words = "Each line has its local derivative. Call backward() for the gradients."
            return [*keys, cell(text(words, MUTED, 13))]
        return keys + style.arrow_legend("Arrow = gradient at its tail × its label:")


@picture_of.register
def _draw_evidence(evidence: Evidence) -> Picture:
    """The failing graph of a `check_engine`, with the student's own gradients."""
    order = topological_order(evidence.root)
    view = ScalarView(order, Names(order), {node: node.grad for node in order})
    view.corrections, view.known = evidence.corrections, True
    return view.draw(title="")
