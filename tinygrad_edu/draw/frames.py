"""The backward pass as slides. The graph is laid out once, and each step paints it anew."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from ..explain.steps import Card
from . import style
from .picture import Picture
from .style import INK, KILLER, LINE, MUTED, cell, stack, table, text

# All in points, on a slide of 13⅓ by 7½ inches.
_WIDTH, _HEIGHT, _MARGIN = 960, 540, 18
_SENTENCE, _VALUE, _LEAST_TYPE, _LEAST_ROOM = 24, 20, 16, 150
# The panel's forms: letters in a line of the sentence, columns of sums, and their type.
_FORMS = (72, 1, 20), (72, 2, 20), (72, 3, 20), (38, 1, 20), (72, 2, 18), (72, 2, 16)


class Frames:
    """A panel says all that a step is about in large type, and the graph fills the room left.

    Where the graph's type would be too small, its boxes leave out the gradient, then the value.
    The cards are those of boxes, if `boxed`, and their gradients are then lengths.
    """

    form: tuple[int, ...]

    def __init__(self, cards: Sequence[Card], boxed: bool, warning: str) -> None:
        self.cards, self.boxed, self.warning = cards, boxed, warning
        self.steps = [n for n in reversed(range(len(cards))) if cards[n].links] or [0]
        panels = style.canvas("")
        for n in self.steps:
            for form in _FORMS:
                panels.node(f"{n} {form}", self._panel(n, form))
        self.sizes = {
            box["name"]: _size(box) for box in json.loads(panels.pipe("json0"))["objects"]
        }
        for self.detail in "gradient", "value", "name":
            self.scale, graph = 1.0, self._plan()
            self.scale, self.form, across, up = self._largest_fit(graph)
            if 14 * self.scale >= _LEAST_TYPE:
                break
        self._place(across, up)

    def __iter__(self) -> Iterator[Picture]:
        for n in self.steps:
            # The layout nop2 keeps every place as it is given.
            picture = style.canvas("", layout="nop2", notranslate="true", pad="0", margin="0")
            picture.attr(outputorder="edgesfirst")
            page = {"width": f"{_WIDTH / 72:.4f}", "height": f"{_HEIGHT / 72}", "shape": "none"}
            picture.node("page", "", pos=f"{_WIDTH / 2},{_HEIGHT / 2}", **page)
            width, height = self.sizes[f"{n} {self.form}"]
            centre = f"{_MARGIN + width / 2},{_HEIGHT - _MARGIN - height / 2}"
            picture.node("panel", self._panel(n, self.form), id="panel", pos=centre)
            self._paint_boxes(picture, n)
            self._paint_arrows(picture, n)
            yield picture

    def _panel(self, n: int, form: tuple[int, ...]) -> str:
        (letters, columns, size), card = form, self.cards[n]
        value = f"Step {self.steps.index(n) + 1} of {len(self.steps)}:  {card.forward}. "
        head = [text(line, INK, _VALUE) for line in textwrap.wrap(value + self.warning, letters)]
        head += [text(line, INK, _SENTENCE, True) for line in textwrap.wrap(card.heading, letters)]
        head += [_tables(card, size - 5)] if card.tables else []
        head += [text(line, INK, size) for line in textwrap.wrap(card.departure, letters)]
        sums = [cell(text(f"{line}  ", INK, size), align="left") for line in card.lines]
        rows = [[cell(line, align="left", colspan=columns)] for line in head]
        rows += [sums[i : i + columns] for i in range(0, len(sums), columns)]
        return f"<{table(rows, cellpadding=1)}>"

    def _plan(self, **shape: str) -> Any:
        """Graphviz's layout, with room for all that a box will ever say and for a label by it."""
        widest = max(
            len(label) for card in self.cards for label in ["", *self._labels(card).values()]
        )
        gap = 0.08 * widest + (0.15 if self.detail == "name" else 0.45)  # in inches
        plan = style.canvas("", nodesep="0.06", ranksep=f"{gap}", **shape)
        plan.node_attr.update(shape="box", margin="0.06,0.01", height="0", width="0")
        plan.edge_attr.update(dir="back", tailport="e")
        links = [link for card in self.cards for link in card.links]
        for n, card in enumerate(self.cards):
            longest = max(["1", *(link.after for link in links if link.parent == n)], key=len)
            plan.node(f"n{n}", self._box(card, longest, 14), id=f"n{n}")
            for i, link in enumerate(card.links):
                plan.edge(f"n{link.parent}", f"n{n}", id=f"n{n}e{i}")
        return json.loads(plan.pipe("json0"))

    def _largest_fit(self, graph: Any) -> tuple[float, tuple[int, ...], float, float]:
        """The graph's scale, the panel's form, and the room beside or under the panel."""
        (width, height), fits = _extent(graph), []
        for form in _FORMS:
            sizes = (self.sizes[f"{n} {form}"] for n in self.steps)
            wide, high = (max(lengths) + _MARGIN / 2 for lengths in zip(*sizes))
            for left, above in (wide, 0.0), (0.0, high):
                across, up = _WIDTH - 2 * _MARGIN - left, _HEIGHT - 2 * _MARGIN - above
                if min(across, up) >= _LEAST_ROOM and wide < _WIDTH - 9 and high < _HEIGHT - 9:
                    fits.append(
                        (min(across / width, up / height, _SENTENCE / 14), form, across, up)
                    )
        if not fits:
            raise ValueError(
                f"one step has {max(len(card.lines) for card in self.cards)} sums, more than a "
                "frame holds in large type. Use a smaller network, or the page of steps"
            )
        # The smallest type, of the graph or of the sums, is to be as large as it can be.
        return max(fits, key=lambda fit: (min(14 * fit[0], fit[1][2]), fit[1][2], fit[0]))

    def _place(self, across: float, up: float) -> None:
        """Spread the boxes and edges over the room, which is at the bottom right."""
        graph = self._plan(ratio=f"{up / across:.4f}")
        width, height = _extent(graph)
        self.scale = min(self.scale, across / width, up / height)
        x = _WIDTH - _MARGIN - (across + self.scale * width) / 2
        y = _MARGIN + (up - self.scale * height) / 2

        def moved(point: re.Match[str]) -> str:
            return f"{x + self.scale * float(point[1]):.2f},{y + self.scale * float(point[2]):.2f}"

        self.places = {
            part["id"]: re.sub(r"(-?\d[-+.\de]*),([-+.\de]+)", moved, part["pos"])
            for part in graph["objects"] + graph.get("edges", [])
        }
        self.sizes |= {box["id"]: _size(box, self.scale) for box in graph["objects"]}

    def _box(self, card: Card, gradient: str, size: float, lit: bool = True) -> str:
        value = f" = {card.value}" * (self.detail != "name" and not self.boxed)
        lines = [text(card.name + value, INK if lit else MUTED, round(size, 1), lit)]
        if self.detail == "gradient":
            words = f"{'error' if self.boxed else 'grad'} {gradient}"
            lines.append(text(words, style.colour(self._sign(gradient)), round(size, 1), lit))
        return stack(lines, cellpadding=0)

    def _sign(self, number: str) -> int:
        return 0 if self.boxed or number == "0" else -1 if number.startswith("−") else 1

    def _labels(self, card: Card) -> dict[int, str]:
        """The label for each parent. In x × x one parent has two arrows."""
        parents = [] if self.boxed else [link.parent for link in card.links]
        return {
            n: ", ".join(link.label for link in card.links if link.parent == n) for n in parents
        }

    def _paint_boxes(self, picture: Picture, now: int) -> None:
        """The moment after a step."""
        done = (link for card in self.cards[now:][::-1] for link in card.links)
        gradients = {len(self.cards) - 1: "1"} | {link.parent: link.after for link in done}
        lit = {now, *(link.parent for link in self.cards[now].links)}
        picture.attr("node", shape="box", fixedsize="shape", margin="0")
        for n, card in enumerate(self.cards):
            name, gradient = f"n{n}", gradients.get(n, "0")
            look = {"color": INK, "penwidth": "2"} if n in lit else {"color": LINE}
            look["fillcolor"] = KILLER if n == now else style.tint(self._sign(gradient))
            look["style"] = "filled" if card.links else "filled,rounded"
            look["width"], look["height"] = (f"{side / 72:.3f}" for side in self.sizes[name])
            box = self._box(card, gradient, 14 * self.scale * (1 if n in lit else 0.85), n in lit)
            picture.node(name, box, id=name, pos=self.places[name], **look)

    def _paint_arrows(self, picture: Picture, now: int) -> None:
        """An arrow is pale until its error has flowed. This step's are on top, with labels."""
        size = 14 * self.scale
        picture.edge_attr.update(dir="back", arrowsize=f"{0.75 * self.scale:.2f}")
        for n in sorted(self.steps, key=now.__eq__):
            for i, link in enumerate(self.cards[n].links):
                shade = style.colour(self._sign(link.error)) if n >= now else LINE
                look = {"color": shade, "penwidth": "3" if n == now else "0.7"}
                picture.edge(f"n{link.parent}", f"n{n}", pos=self.places[f"n{n}e{i}"], **look)
        for n, words in self._labels(self.cards[now]).items():  # behind the arrow's head
            x, y = map(float, self.places[f"n{n}"].split(","))
            x += self.sizes[f"n{n}"][0] / 2 + size * (0.75 + 0.24 * len(words))
            label = stack([text(words, INK, round(0.9 * size, 1))], cellpadding=0, bgcolor="white")
            picture.node(f"n{n}slope", label, id=f"n{n}slope", pos=f"{x},{y}", shape="plain")


def _tables(card: Card, size: float) -> str:
    """Side by side, under their captions, with their signs between them."""
    captions, grids = [], []
    for sign, caption, rows in card.tables:
        numbers = [[cell(text(f" {x} ", INK, size), align="right") for x in row] for row in rows]
        captions += [cell(""), cell(text(caption, MUTED, size))]
        grids += [cell(text(sign, INK, size + 4)), cell(table(numbers, border=1, color=LINE))]
    return table([captions, grids])


def _size(box: Any, scale: float = 1) -> list[float]:
    return [72 * scale * float(box[side]) for side in ("width", "height")]


def _extent(graph: Any) -> list[float]:
    return [*map(float, graph["bb"].split(",")[2:])]
