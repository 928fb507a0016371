"""The scalar view: a box for each Value, and an arrow for the error along each edge."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import rules
from ..autodiff.gradients import flow_along
from ..engine import Value, topological_order
from ..explain.chain import chain_in
from ..explain.error_flow import ROOT_NOTES
from ..explain.flow_text import headline
from ..explain.notation import NodeNames, expression
from ..foreign.errors import HoldsArrayError
from ..foreign.mirror import Mirror, slopes_unknown, with_slopes
from ..grading.engine.engine_report import Evidence
from ..support.errors import size
from ..support.text import count, factor, number, picture_of, printable
from . import style
from .fold import shown_nodes
from .picture import Picture
from .style import INK, KILLER, LINE, MUTED, NEUTRAL, cell, stack, text
from .tensors import draw_tensors

_FADED = "#A9AFBA"
_MOST_NODES = 500
FOLD = "fold"  # the id of the box of folded Values


class Edge(NamedTuple):
    parent: str
    child: str
    local: float | None  # None for a bundle of edges into or out of the fold
    error: float
    lit: bool
    blocked: bool = False


def draw_dot(
    root: Any,
    format: str = "svg",
    rankdir: str = "LR",
    *,
    highlight: Any = None,
    title: str | None = None,
    max_nodes: int = 60,
    **names: str,
) -> Picture:
    """Draw the graph behind `root`, with its gradients once `backward()` has run.

    `highlight` lights the paths from the root to that Value. Further lines of `title` go under
    the first. A graph of more than `max_nodes` Values, or too long for a page, is folded.
    The nodes may be those of your own engine, whose unusual attributes `names` gives.
    """
    if rankdir not in ("LR", "TB", "RL", "BT"):
        raise ValueError(
            f"rankdir is 'LR' (left to right) or 'TB' (top to bottom), not {rankdir!r}"
        )
    if size(max_nodes, "max_nodes") > _MOST_NODES:
        raise ValueError(
            f"Graphviz cannot lay out more than {_MOST_NODES} Values legibly. "
            "For a network use draw_flow, and for one gradient chain_rule."
        )
    mirror = Mirror(**names)
    try:
        root, highlight = mirror.graph(root), mirror.image(highlight)
    except HoldsArrayError:
        if highlight is not None:
            raise TypeError("highlight follows single numbers, but this graph has arrays") from None
        picture = draw_tensors(root, mirror.dialect(root), title, rankdir, max_nodes)
        picture.format = format
        return picture
    if highlight is not None and not isinstance(highlight, Value):
        raise TypeError(f"highlight must be a Value but is {type(highlight).__name__}")
    order = topological_order(root)
    order = order if highlight is None else with_slopes(order)
    gradients = {node: node.grad for node in order} if root.grad else None
    if gradients and (notes := ROOT_NOTES.get(root)):  # error_flow put the .grads back
        gradients |= notes.gradients
        if title is None and highlight is None:
            title = f"How the error flows back from L\n{headline(notes.numbers)}"
    picture = ScalarView(order, gradients, highlight, max_nodes).draw(title, rankdir)
    picture.format = format
    return picture


class ScalarView:
    """The boxes and arrows for a graph. `gradients` is None before the backward pass."""

    def __init__(
        self,
        order: Sequence[Value],
        gradients: Mapping[Value, float] | None,
        highlight: Value | None = None,
        max_nodes: int = 60,
    ) -> None:
        self.corrections: Mapping[Value, str] = {}  # words for the nodes whose numbers are wrong
        self.order, self.known = order, gradients is not None
        self.chain = None if highlight is None else chain_in(order, highlight, most=3)
        self.names = self.chain._names if self.chain else NodeNames(order)
        self.lit = self.chain._between if self.chain else set(order)

        self.gradients = gradients or dict.fromkeys(order, 0.0)
        paths = [path.nodes for path in self.chain.paths] if self.chain else []
        shown = shown_nodes(order, self.gradients, paths, max_nodes)
        self.ids = {v: f"n{i}" if v in shown else FOLD for i, v in enumerate(order)}
        self.folded = [node for node in order if node not in shown]
        self.shown = [node for node in order if node in shown]
        self.unseen: dict[Value, float] = defaultdict(float)  # what has no arrow of its own
        self.edges = self._edges()
        self.weights = {
            w
            for node in order
            if node._rule is rules.dot
            for w in (*node._operands[: len(node._operands) // 2], node._operands[-1])
            if w in shown
        }

    def _edges(self) -> list[Edge]:
        edges = []
        bundles: dict[tuple[str, str], Edge] = {}
        for node in self.order:
            upstream = self.gradients[node]
            for parent, local in zip(node.parents, node.local_grads):
                ends = self.ids[parent], self.ids[node]
                if ends == (FOLD, FOLD):
                    continue
                error, lit = flow_along(local, upstream), parent in self.lit
                if FOLD not in ends and slopes_unknown(node):
                    edges.append(Edge(*ends, None, math.nan, lit))
                elif FOLD not in ends:
                    blocked = local == 0 and upstream != 0 and len(node.parents) == 1
                    edges.append(Edge(*ends, local, error, lit, blocked))
                elif ends[1] == FOLD and parent.parents:  # an arrow here could close a loop
                    self.unseen[parent] += error
                else:
                    old = bundles.get(ends, Edge(*ends, None, 0.0, False))
                    bundles[ends] = old._replace(error=old.error + error, lit=old.lit or lit)
        return edges + list(bundles.values())

    def draw(self, title: str | None, rankdir: str = "LR") -> Picture:
        """With the title "", the picture has no heading or legend."""
        root = self.names[self.order[-1]]
        if title is None:
            title = (
                f"How the error flows back from {root}" if self.known else f"How {root} is computed"
            )
        lines = []
        if self.chain:
            lines.append(self.chain._summary())
        elif self.folded and title:
            lines.append("To see more, raise max_nodes; for a network, use draw_flow.")
        picture = style.canvas(
            title,
            lines,
            self._legend() if title else [],
            rankdir=rankdir,
            nodesep="0.16",
            ranksep="0.3",
        )
        for node in self.shown:
            picture.node(self.ids[node], id=self.ids[node], **self._box(node))
        if self.folded:
            picture.node(
                FOLD, self._fold_label(), id=FOLD, shape="box", style="dashed", color=MUTED
            )
        self._draw_arrows(picture)
        return picture

    def _draw_arrows(self, picture: Picture) -> None:
        # An input that feeds several neurons stands a rank further back, clear of their weights.
        weights = {self.ids[w] for w in self.weights}
        a_weight = (
            {} if self.folded else {e.child: e.parent for e in self.edges if e.parent in weights}
        )
        fans = Counter(edge.parent for edge in self.edges if edge.child in a_weight)
        far = [e for e in self.edges if e.child in a_weight and fans[e.parent] > 1]
        largest = style.largest_finite(edge.error for edge in self.edges)
        for i, edge in sorted(enumerate(self.edges), key=lambda e: e[1] in far):
            span, attributes = 2 if edge in far else 1, self._arrow(edge, largest)
            picture.edge(edge.parent, edge.child, id=f"e{i}", minlen=str(span), **attributes)
        if far and weights.isdisjoint(edge.parent for edge in far):  # room for the first fan
            room = stack([" "], width=min(12 * len(far), 140))
            picture.edge(far[0].parent, a_weight[far[0].child], room, style="invis", weight="0")

    def _box(self, node: Value) -> dict[str, str]:
        lit, gradient = node in self.lit, self.gradients[node]
        ink = INK if lit else _FADED
        name, how = self.names[node], printable(expression(node, self.names), 48)
        heading = [name, f"= {how}"] if how else [name]
        if len(name + how) <= 11:
            heading = [" ".join(heading)]
        lines = [text(line, ink, bold=True) for line in heading]
        lines.append(text(f"value {number(node.data)}", ink))
        if self.known:
            shade = style.colour(gradient) if lit else _FADED
            lines.append(text(f"grad {number(gradient)}", shade, bold=gradient != 0))
        else:
            lines.append(text("grad not computed", MUTED, 12))
        if self.known and node in self.unseen:
            lines.append(text(f"{number(self.unseen[node])} of it via the fold", MUTED, 12))
        arrows = [e.error for e in self.edges if e.parent == self.ids[node]]
        brought, size = sum(arrows, self.unseen.get(node, 0.0)), sum(map(abs, arrows))
        doubts = [self.corrections[node]] if node in self.corrections else []
        comparable = self.known and arrows and not math.isnan(brought) and not self.corrections
        if comparable and not math.isclose(brought, gradient, abs_tol=1e-6 * size):
            doubts.append(f"arrows bring {number(brought)}")
        lines += [text(f" {words} ", INK, 13, bold=True) for words in doubts]

        box = {"label": stack(lines, cellpadding=0), "shape": "box", "margin": "0.09,0.05"}
        if node._rule is rules.dot and not self.folded:  # keeps a neuron's weights in order
            box["ordering"] = "in"
        if doubts:
            return box | {"style": "filled", "fillcolor": KILLER, "color": INK, "penwidth": "2.5"}
        if self.chain and lit:
            return box | {
                "style": "filled",
                "fillcolor": style.tint(gradient),
                "color": INK,
                "penwidth": "2.5",
            }
        if node.parents:
            fill = style.tint(gradient) if lit else "white"
            return box | {"style": "filled", "fillcolor": fill, "color": LINE}
        box["color"] = ink
        return box | (
            {"penwidth": "2" if lit else "1"} if node in self.weights else {"style": "rounded"}
        )

    def _arrow(self, edge: Edge, largest: float) -> dict[str, str]:
        known = self.known and not (edge.local is None and math.isnan(edge.error))
        attributes = style.arrow(edge.error, largest) if known else {"dir": "none", "color": MUTED}
        if edge.local is not None:
            words = f"×{factor(edge.local)}" + " blocked" * edge.blocked
        else:
            words = f"{number(edge.error)} in all" if known else ""
        if edge.blocked:
            attributes |= {"style": "dashed", "color": INK}
        shade = INK if edge.blocked else style.colour(edge.error)
        if not edge.lit:
            attributes, shade = attributes | {"color": LINE, "penwidth": "1"}, _FADED
        return attributes | {"label": f"<{text(f' {words} ', shade, 13, bold=edge.blocked)}>"}

    def _fold_label(self) -> str:
        kinds = Counter(f"op {v._op}" if v.parents else "leaves" for v in self.folded)
        lines = [f"{printable(kind, 20)}: {n:,}" for kind, n in kinds.most_common()]
        lines[5:] = [f"and {count(len(lines) - 5, 'more op')}"] if len(lines) > 5 else []
        heading = text(f"{count(len(self.folded), 'Value')} folded", bold=True)
        return stack([heading, *(text(line, MUTED, 13) for line in lines)], cellpadding=0)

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
    view = ScalarView(order, {node: node.grad for node in order})
    view.corrections = evidence.corrections
    return view.draw(title="")
