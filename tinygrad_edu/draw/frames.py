"""The backward pass as slides. The graph is laid out once, and each step paints it anew."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from ..autodiff.gradients import flow_along
from ..engine import Value
from ..explain.steps import Step
from ..support.text import factor, number
from . import style
from .picture import Picture
from .style import INK, KILLER, LINE, MUTED, cell, stack, table, text

# All in points, on a slide of 13⅓ by 7½ inches.
_WIDTH, _HEIGHT, _MARGIN = 960, 540, 18
_SENTENCE, _VALUE, _LEAST_TYPE, _LEAST_ROOM = 24, 20, 16, 150
# The panel's forms: letters in a line of the sentence, columns of sums, and their type.
_FORMS = (72, 1, 20), (72, 2, 20), (72, 3, 20), (38, 1, 20), (72, 2, 18)
_ZOOM = 1.35  # of the step's own box


class Frames:
    """A panel says all that a step is about in large type, and the graph fills the room left.

    Where the graph's type would be too small, its boxes leave out the gradient, then the value.
    """

    form: tuple[int, ...]

    def __init__(self, steps: Sequence[Step], warning: str) -> None:
        self.steps, self.warning = steps, warning
        self.ids = {step.node: f"n{k}" for k, step in enumerate(steps)}
        panels = style.canvas("")
        for k in range(len(steps)):
            for form in _FORMS:
                panels.node(f"{k} {form}", self._panel(k, form))
        self.sizes = {
            box["name"]: _size(box) for box in json.loads(panels.pipe("json0"))["objects"]
        }
        for self.detail in "gradient", "value", "name":
            self.scale, graph = 1.0, self._plan()
            self.scale, self.form, across, up = self._largest_fit(graph)
            if 14 * self.scale >= _LEAST_TYPE:
                break
        self._place(graph, across, up)

    def __iter__(self) -> Iterator[Picture]:
        for k in range(len(self.steps)):
            # The layout nop2 keeps every place as it is given.
            picture = style.canvas("", layout="nop2", notranslate="true", pad="0", margin="0")
            picture.attr(outputorder="edgesfirst")
            page = {"width": f"{_WIDTH / 72:.4f}", "height": f"{_HEIGHT / 72}", "shape": "none"}
            picture.node("page", "", pos=f"{_WIDTH / 2},{_HEIGHT / 2}", **page)
            width, height = self.sizes[f"{k} {self.form}"]
            centre = f"{_MARGIN + width / 2},{_HEIGHT - _MARGIN - height / 2}"
            picture.node("panel", self._panel(k, self.form), id="panel", pos=centre)
            self._paint(picture, k)
            yield picture

    def _panel(self, k: int, form: tuple[int, ...]) -> str:
        (letters, columns, size), step = form, self.steps[k]
        value = f"Step {k + 1} of {len(self.steps)}:  {step._forward()}. {self.warning}"
        head = [text(line, INK, _VALUE) for line in textwrap.wrap(value, letters)]
        head += [
            text(line, INK, _SENTENCE, True) for line in textwrap.wrap(step._heading(), letters)
        ]
        sums = [cell(text(f"{line}  ", INK, size), align="left") for line in step._lines()]
        rows = [[cell(line, align="left", colspan=columns)] for line in head]
        rows += [sums[i : i + columns] for i in range(0, len(sums), columns)]
        return f"<{table(rows, cellpadding=1)}>"

    def _plan(self, **shape: str) -> Any:
        """Graphviz's layout, with room for all that a box will ever say and for a slope by it."""
        widest = max(len(slopes) for step in self.steps for slopes in ["", *_slopes(step).values()])
        gap = 0.08 * widest + (0.15 if self.detail == "name" else 0.45)  # in inches
        plan = style.canvas("", nodesep="0.02", ranksep=f"{gap}", **shape)
        plan.node_attr.update(shape="box", margin="0.06,0.01", height="0", width="0")
        plan.edge_attr.update(dir="back", tailport="e")
        for step in reversed(self.steps):
            name = self.ids[step.node]
            sums = [u.after for s in self.steps for u in s.updates if u.parent is step.node]
            longest = max([step.upstream, *sums], key=lambda x: len(number(x)))
            plan.node(name, self._box(step, longest, 14), id=name)
            for i, update in enumerate(step.updates):
                plan.edge(self.ids[update.parent], name, id=f"{name}e{i}")
        return json.loads(plan.pipe("json0"))

    def _largest_fit(self, graph: Any) -> tuple[float, tuple[int, ...], float, float]:
        """The graph's scale, the panel's form, and the room beside or under the panel."""
        (width, height), (more_x, more_y), fits = _extent(graph), _overhang(graph), []
        for form in _FORMS:
            sizes = (self.sizes[f"{k} {form}"] for k in range(len(self.steps)))
            wide, high = (max(lengths) + _MARGIN / 2 for lengths in zip(*sizes))
            for left, above in (wide, 0.0), (0.0, high):
                across, up = _WIDTH - 2 * _MARGIN - left, _HEIGHT - 2 * _MARGIN - above
                if min(across, up) >= _LEAST_ROOM and wide < _WIDTH - 9 and high < _HEIGHT - 9:
                    scale = min(across / (width + more_x), up / (height + more_y), _SENTENCE / 14)
                    fits.append((scale, form, across, up))
        if not fits:
            raise ValueError(
                f"one step has {max(len(step.updates) for step in self.steps)} sums, more than a "
                "frame holds in large type. Use a smaller network, or the page of steps"
            )
        # The smallest type, of the graph or of the sums, is to be as large as it can be.
        return max(fits, key=lambda fit: (min(14 * fit[0], fit[1][2]), fit[1][2], fit[0]))

    def _place(self, graph: Any, across: float, up: float) -> None:
        """Spread the boxes and edges over the room, which is at the bottom right."""
        more_x, more_y = (self.scale * more for more in _overhang(graph))
        graph = self._plan(ratio=f"{(up - more_y) / (across - more_x):.4f}")
        width, height = _extent(graph)
        self.scale = min(self.scale, (across - more_x) / width, (up - more_y) / height)
        x = _WIDTH - _MARGIN - (across + self.scale * width) / 2
        y = _MARGIN + (up - self.scale * height) / 2

        def moved(point: re.Match[str]) -> str:
            return f"{x + self.scale * float(point[1]):.2f},{y + self.scale * float(point[2]):.2f}"

        self.places = {
            part["id"]: re.sub(r"(-?\d[-+.\de]*),([-+.\de]+)", moved, part["pos"])
            for part in graph["objects"] + graph.get("edges", [])
        }
        self.sizes |= {box["id"]: _size(box, self.scale) for box in graph["objects"]}

    def _box(self, step: Step, gradient: float, size: float, lit: bool = True) -> str:
        value = f" = {number(step._data[step.node])}" * (self.detail != "name")
        lines = [text(step._names[step.node] + value, INK if lit else MUTED, round(size, 1), lit)]
        if self.detail == "gradient":
            shade = style.colour(gradient)
            lines.append(text(f"grad {number(gradient)}", shade, round(size, 1), lit))
        return stack(lines, cellpadding=0)

    def _paint(self, picture: Picture, now: int) -> None:
        """The moment after a step. An arrow is pale until its error has flowed."""
        gradients = {u.parent: u.after for step in self.steps[: now + 1] for u in step.updates}
        slopes, size = _slopes(self.steps[now]), 14 * self.scale
        picture.attr("node", shape="box", fixedsize="shape", margin="0")
        picture.edge_attr.update(dir="back", arrowsize=f"{0.75 * self.scale:.2f}")
        order = sorted(enumerate(self.steps), key=lambda pair: pair[0] == now)  # this step on top
        for k, step in order:
            name, gradient = self.ids[step.node], gradients.get(step.node, float(k == 0))
            lit, zoom = k == now or step.node in slopes, _ZOOM if k == now else 1
            look = {"color": INK, "penwidth": "2"} if lit else {"color": LINE}
            look["fillcolor"] = KILLER if k == now else style.tint(gradient)
            look["style"] = "filled" if step.updates else "filled,rounded"
            look["width"], look["height"] = (f"{zoom * n / 72:.3f}" for n in self.sizes[name])
            box = self._box(step, gradient, size * (zoom if lit else 0.8), lit)
            picture.node(name, box, id=name, pos=self.places[name], **look)
        for k, step in order:
            name = self.ids[step.node]
            for i, (parent, local, *_) in enumerate(step.updates):
                shade = style.colour(flow_along(local, step.upstream)) if k <= now else LINE
                look = {"color": shade, "penwidth": "3" if k == now else "0.7"}
                picture.edge(self.ids[parent], name, pos=self.places[f"{name}e{i}"], **look)
        for parent, words in slopes.items():  # in the parent's own row, behind the arrow's head
            name = self.ids[parent]
            x, y = map(float, self.places[name].split(","))
            x += self.sizes[name][0] / 2 + size * (0.75 + 0.24 * len(words))
            label = stack([text(words, INK, round(0.9 * size, 1))], cellpadding=0, bgcolor="white")
            picture.node(f"{name}slope", label, id=f"{name}slope", pos=f"{x},{y}", shape="plain")


def _slopes(step: Step) -> dict[Value, str]:
    """The label for each parent. In x × x one parent has two arrows."""
    return {
        parent: ", ".join(f"×{factor(u.local)}" for u in step.updates if u.parent is parent)
        for parent in step.node.parents
    }


def _size(box: Any, scale: float = 1) -> list[float]:
    return [72 * scale * float(box[side]) for side in ("width", "height")]


def _extent(graph: Any) -> list[float]:
    return [*map(float, graph["bb"].split(",")[2:])]


def _overhang(graph: Any) -> list[float]:
    """By how much the enlarged box can widen and heighten the graph."""
    return [(_ZOOM - 1) * max(lengths) for lengths in zip(*map(_size, graph["objects"]))]
