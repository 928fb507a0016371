"""A large graph as boxes of Values that do the same job, with arrows for the error between them."""

import math
from collections import Counter
from textwrap import wrap

from ..autodiff.gradients import flow_along
from ..explain.box_text import BoxText
from ..explain.boxes import Box, Boxes
from ..explain.chain import Chain
from ..explain.graph import SUM
from ..explain.notation import expression
from ..foreign.mirror import outdated
from ..support.text import count, factor, number, printable
from . import grids, style
from .picture import Picture
from .style import FADED, GREY, INK, KILLER, LINE, MUTED, NEUTRAL, cell, stack, table, text

_WIDEST = 1400  # points. At 1,600 pixels, type of 13 points is then 15 pixels high


class BoxView:
    """Before the backward pass the root's gradient is 0. `chain` has the paths that are lit."""

    def __init__(self, boxes: Boxes, chain: Chain | None) -> None:
        self.boxes, self.graph, self.chain = boxes, boxes.graph, chain
        self.words, self.known = BoxText(boxes), bool(boxes.gradients[-1])
        self.ids = {box: f"b{k}" for k, box in enumerate(boxes.all)}
        between = (self.graph.places[id(node)] for node in chain._between) if chain else ()
        self.lit = {*map(boxes.of.__getitem__, between)} if chain else {*boxes.all}
        self.doubted = self._doubted() if self.known else set()
        self.most_rows = 12 if len(boxes.all) <= 16 else 5

    def draw(self, title: str | None, rankdir: str | None) -> Picture:
        """With the title "", the picture has no heading or legend."""
        rankdir = rankdir or ("LR" if self._width() <= _WIDEST else "TB")
        is_upright = rankdir in ("TB", "BT")
        if title is None:
            title = style.default_title(self.words.root, self.known)
        picture = style.canvas(
            title,
            [self.chain._summary()] if self.chain else wrap(outdated(self.graph.order), 90),
            self._legend() if title else [],
            rankdir=rankdir,
            nodesep="0.3",
            ranksep="0.12" if is_upright else "0.25",
        )
        picture.attr("node", shape="box", margin="0.08,0.04")
        for box, name in self.ids.items():
            picture.node(name, self._label(box, is_upright), id=name, **self._outline(box))
        self._draw_arrows(picture, is_upright)
        if self.chain and self.chain.paths and len(self.chain.paths[0].nodes) > 1:
            self._open_unit(picture, self.chain)
        return picture

    def _width(self) -> float:
        """A guess at the picture's width from left to right, in points."""
        ends: dict[Box, float] = {}
        for box in self.boxes.all:
            own = 300 if box.is_run else max(grids.width(box.rows, self.most_rows), 120)
            before = max(map(ends.__getitem__, box.sent), default=0)
            ends[box] = 100 if box.is_leaves else before + 55 + own
        return ends[self.boxes.all[-1]]

    def _legend(self) -> list[str]:
        words = f"{count(len(self.graph.order), 'Value')}. Those that do the same job share a box. "
        if self.known:
            words += "An arrow gives the length of the error along it."
        else:
            words += "Call backward() for the gradients."
        return [cell(text(words, MUTED), align="left")]

    def _doubted(self) -> set[Box]:
        """The boxes with a `.grad` that is not what flows in."""
        graph, gradients = self.graph, self.boxes.gradients
        brought, sizes = [0.0] * len(gradients), [0.0] * len(gradients)
        for gradient, parents, slopes in zip(gradients, graph.parents, graph.slopes):
            for parent, slope in zip(parents, slopes):
                brought[parent] += (error := flow_along(slope, gradient))
                sizes[parent] += abs(error)
        return {
            self.boxes.of[n]
            for n in range(len(gradients) - 1)
            if style.differs(brought[n], gradients[n], sizes[n]) and graph.number(n) is None
        }

    def _label(self, box: Box, is_upright: bool) -> str:
        words = self.words
        lines = [text(words.title(box), INK if box in self.lit else FADED, 15, bold=True)]
        lines += [text(line, MUTED, 13) for line in words.remarks(box)]
        warnings = ["a .grad is not what flows in"] * (box in self.doubted)
        warnings += words.warnings(box) if self.known else []
        lines += [text(line, INK, 13, bold=True) for line in warnings]
        if box not in self.lit or (box.is_leaves and len(box.nodes) > 1):
            return stack(lines)
        if len(box.units) == 1 and not box.is_run:
            return stack(lines + self._lone_numbers(box))
        if box.is_run and not self.known:
            return stack(lines)
        caption, numbers = self._numbers(box)
        lines.append(text(caption, MUTED, 13))
        if is_upright and not box.is_run and len(box.rows) > 1:  # side by side, to save height
            return f"<{table([[cell(table([cell(line)] for line in lines)), cell(numbers)]])}>"
        return stack([*lines, numbers])

    def _lone_numbers(self, box: Box) -> list[str]:
        (unit,) = box.units
        lines = [text(f"value {number(self.graph.data[unit.nodes[-1]])}")]
        if self.known and box is not self.boxes.all[-1]:
            delta, letter = self.boxes.delta(box, unit), "δ" if unit.is_activated else "grad"
            lines.append(text(f"{letter} {number(delta)}", style.colour(delta), bold=True))
        return lines

    def _numbers(self, box: Box) -> tuple[str, str]:
        deltas = self.words.deltas(box)
        if box.is_run:
            return f"{deltas.caption}, on a log scale", grids.bars(deltas.rows[0])
        # The terms of a sum all have the same gradient, so their values tell more.
        is_even = (
            box in self.boxes.all[-1].sent and len({x for row in deltas.rows for x in row}) == 1
        )
        shown = self.words.values(box) if is_even or not self.known else deltas
        dead = self.words.dead(box) if self.known else set()
        marks = {(i, j) for i, row in enumerate(box.rows) for j, u in enumerate(row) if u in dead}
        return shown.caption, grids.grid(shown.rows, self.most_rows, marks, ink=shown is deltas)

    def _outline(self, box: Box) -> dict[str, str]:
        look = {"style": "filled", "fillcolor": NEUTRAL, "color": LINE}
        if box.is_leaves:
            ink = INK if box in self.lit else FADED
            look = {"style": "filled,rounded", "fillcolor": "white", "color": ink}
        if box.is_run:
            look |= {"style": "filled,dashed", "color": MUTED}
        if box in self.doubted:
            look |= {"fillcolor": KILLER, "color": INK}
        return look | ({"color": INK, "penwidth": "2.5"} if self.chain and box in self.lit else {})

    def _draw_arrows(self, picture: Picture, is_upright: bool) -> None:
        boxes = self.boxes.all
        largest = style.largest_finite(error for box in boxes for error in box.sent.values())
        readers = Counter(source for box in boxes for source in box.sent)
        layers = Counter(box.first.depth for box in boxes if box.first.weights)
        for box in boxes:
            latest = max(box.sent, key=boxes.index, default=None)  # kept in a straight line
            for source in box.sent:
                ends, look = (self.ids[source], self.ids[box]), self._arrow(source, box, largest)
                is_alone = readers[source] == 1 and layers[box.first.depth] <= 1
                if is_upright and source.kind == "weights" and is_alone:  # it has room beside
                    with picture.subgraph(graph_attr={"rank": "same", "label": ""}) as row:
                        row.edge(*ends, **look)
                else:
                    picture.edge(*ends, weight="30" if source is latest else "1", **look)

    def _arrow(self, source: Box, box: Box, largest: float) -> dict[str, str]:
        error, lit = box.sent[source], source in self.lit
        words = ["short cut"] * self.words.is_short_cut(source, box)
        look = {"dir": "none", "color": MUTED}
        if self.known and not math.isnan(error):
            look = style.arrow(error, largest) | {"color": MUTED if error else GREY}
            words.append(number(error))
        label = stack([text(f" {': '.join(words)} ", INK if lit else FADED, 13)], cellpadding=4)
        return look | {"label": label} | ({} if lit else {"color": LINE, "penwidth": "1"})

    def _open_unit(self, picture: Picture, chain: Chain) -> None:
        """The Values by which the largest path crosses its last unit."""
        graph, path, names = self.graph, chain.paths[0], self.words.value_names()
        places = [graph.places[id(node)] for node in path.nodes]
        unit = self.boxes.units.of[places[-2]]
        first = places.index(unit.nodes[-1])
        rows = [[cell(text("Inside one unit, along the largest path", bold=True), colspan=4)]]
        heads = "", "value", "slope", "this path's error"
        rows.append([cell(text(head, MUTED, 13)) for head in heads])
        for k, node in enumerate(path.nodes[first:], first):
            is_partial_sum = graph.kinds[places[k]] is graph.kinds[places[k - 1]] is SUM
            if k > first and is_partial_sum and path.factors[k - 1] == 1:
                continue
            formula = "a sum" if graph.kinds[places[k]] is SUM else expression(node, names)
            how = " = ".join(filter(None, [names[node], formula]))
            slope = f"×{factor(path.factors[k - 1])}" if k > first else ""
            numbers = (
                text(number(node.data)),
                text(slope),
                style.signed(math.prod(path.factors[:k])),
            )
            rows.append([cell(text(printable(how, 60)), align="left")])
            rows[-1] += [cell(x, align="right") for x in numbers]
        picture.node("unit", f"<{table(rows, cellpadding=4)}>", id="unit", penwidth="2.5")
        picture.edge("unit", self.ids[self.boxes.of[unit.z]], dir="none", style="dotted")
