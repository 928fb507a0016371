"""The backward pass as slides. The graph is laid out once, and each step paints it anew."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from ..autodiff.gradients import flow_along
from ..explain.steps import Step
from ..support.text import factor, number
from . import style
from .picture import Picture
from .style import INK, KILLER, LINE, MUTED, cell, stack, table, text

# All in points, on a slide of 13⅓ by 7½ inches.
_WIDTH, _HEIGHT, _MARGIN = 960, 540, 18
_SENTENCE, _SUMS, _LEAST_TYPE, _LEAST_ROOM = 24, 20, 10, 150
_FORMS = (38, 1), (66, 1), (66, 2)  # of the panel: letters in a line of the sentence, and columns


class Frames:
    """A panel says all that a step is about in large type, and the graph gets the room left.

    Where the graph's numbers would be too small to read, it is a map of the names alone.
    """

    form: tuple[int, int]

    def __init__(self, steps: Sequence[Step], warning: str) -> None:
        self.steps, self.warning = steps, warning
        self.ids = {step.node: f"n{k}" for k, step in enumerate(steps)}
        panels = style.canvas("")
        for k in range(len(steps)):
            for form in _FORMS:
                panels.node(f"{k} {form}", self._panel(k, form))
        self.sizes = {
            node["name"]: (72 * float(node["width"]), 72 * float(node["height"]))
            for node in json.loads(panels.pipe("json0"))["objects"]
        }
        self._lay_out(numbers=True)
        if 14 * self.scale < _LEAST_TYPE:
            self._lay_out(numbers=False)

    def __iter__(self) -> Iterator[Picture]:
        for k in range(len(self.steps)):
            # The layout nop2 keeps every place as it is given.
            picture = style.canvas("", layout="nop2", notranslate="true", pad="0")
            page = {"width": f"{_WIDTH / 72:.4f}", "height": f"{_HEIGHT / 72}", "shape": "none"}
            picture.node("page", "", pos=f"{_WIDTH / 2},{_HEIGHT / 2}", **page)
            width, height = self.sizes[f"{k} {self.form}"]
            centre = f"{_MARGIN + width / 2},{_HEIGHT - _MARGIN - height / 2}"
            picture.node("panel", self._panel(k, self.form), id="panel", pos=centre)
            self._paint(picture, k)
            yield picture

    def _panel(self, k: int, form: tuple[int, int]) -> str:
        (letters, columns), step = form, self.steps[k]
        remark = textwrap.wrap(f"Step {k + 1} of {len(self.steps)}. {self.warning}", letters)
        head = [text(line, MUTED, _SUMS) for line in remark]
        head += [
            text(line, INK, _SENTENCE, True) for line in textwrap.wrap(step._heading(), letters)
        ]
        sums = [cell(text(f"{line}     ", INK, _SUMS), align="left") for line in step._lines()]
        rows = [[cell(line, align="left", colspan=columns)] for line in head]
        return f"<{table(rows + [sums[i : i + columns] for i in range(0, len(sums), columns)])}>"

    def _lay_out(self, numbers: bool) -> None:
        """Find a place for each box and edge, with room for all that it will ever say."""
        self.numbers, self.scale = numbers, 1.0
        plan = style.canvas("", nodesep="0.08", ranksep="0.2" if numbers else "0.45")
        plan.node_attr.update(shape="box", margin="0.1,0.03", height="0", width="0")
        for step in reversed(self.steps):
            name = self.ids[step.node]
            sums = [u.after for s in self.steps for u in s.updates if u.parent is step.node]
            longest = max([step.upstream, *sums], key=lambda x: len(number(x)))
            plan.node(name, self._box(step, longest), id=name)
            for i, update in enumerate(step.updates):
                label = self._slope(update.local, INK)
                plan.edge(self.ids[update.parent], name, label, id=f"{name}e{i}", dir="back")
        graph = json.loads(plan.pipe("json0"))
        width, height = map(float, graph["bb"].split(",")[2:])
        if not (fits := list(self._fits(width, height))):
            raise ValueError(
                f"one step has {max(len(step.updates) for step in self.steps)} sums, more than a "
                "frame holds in large type. Use a smaller network, or the page of steps"
            )
        self.scale, self.form, x, y = max(fits)

        def moved(point: re.Match[str]) -> str:
            return f"{x + self.scale * float(point[1]):.2f},{y + self.scale * float(point[2]):.2f}"

        self.places: dict[str, dict[str, str]] = {}
        for part in graph["objects"] + graph.get("edges", []):
            place = self.places[part["id"]] = {"id": part["id"]}
            for key in sorted(part.keys() & {"pos", "lp"}):
                place[key] = re.sub(r"(-?\d[-+.\de]*),([-+.\de]+)", moved, part[key])
            for key in sorted(part.keys() & {"width", "height"}):
                place[key] = f"{self.scale * float(part[key]):.3f}"

    def _fits(self, width: float, height: float) -> Iterator[tuple[float, Any, float, float]]:
        """The graph's scale and bottom left, for each form of the panel, beside it or above it."""
        for form in _FORMS:
            sizes = (self.sizes[f"{k} {form}"] for k in range(len(self.steps)))
            wide, high = (max(lengths) + _MARGIN for lengths in zip(*sizes))
            for left, above in (wide, 0.0), (0.0, high):
                across, up = _WIDTH - 2 * _MARGIN - left, _HEIGHT - 2 * _MARGIN - above
                if min(across, up) >= _LEAST_ROOM and wide < _WIDTH and high < _HEIGHT:
                    scale = min(across / width, up / height, _SENTENCE / 14)
                    x, y = left + (across - scale * width) / 2, (up - scale * height) / 2
                    yield scale, form, _MARGIN + x, _MARGIN + y

    def _text(self, words: str, colour: str) -> str:
        return text(words, colour, round(14 * self.scale, 1), bold=True)

    def _box(self, step: Step, gradient: float) -> str:
        name = step._names[step.node]
        value = self._text(f"{name} = {number(step._data[step.node])}", INK)
        lines = [value, self._text(f"grad {number(gradient)}", style.colour(gradient))]
        return stack(lines if self.numbers else [self._text(name, INK)], cellpadding=0)

    def _slope(self, local: float, colour: str) -> str | None:
        return f"<{self._text(f'×{factor(local)}', colour)}>" if self.numbers else None

    def _paint(self, picture: Picture, now: int) -> None:
        """The moment after a step. An arrow is pale until its error has flowed."""
        gradients = {u.parent: u.after for step in self.steps[: now + 1] for u in step.updates}
        lit = {self.steps[now].node, *(update.parent for update in self.steps[now].updates)}
        picture.attr("node", shape="box", fixedsize="shape", margin="0")
        picture.edge_attr.update(dir="back", arrowsize=f"{0.75 * self.scale:.2f}")
        for k, step in enumerate(self.steps):
            name, gradient = self.ids[step.node], gradients.get(step.node, float(k == 0))
            look = {"color": INK, "penwidth": "2"} if step.node in lit else {"color": LINE}
            look["fillcolor"] = KILLER if k == now else style.tint(gradient)
            look["style"] = "filled" if step.updates else "filled,rounded"
            picture.node(name, self._box(step, gradient), **look, **self.places[name])
            for i, (parent, local, *_) in enumerate(step.updates):
                shade = style.colour(flow_along(local, step.upstream)) if k <= now else MUTED
                look = {
                    "color": shade if k <= now else LINE,
                    "penwidth": "2.5" if k == now else "1",
                }
                place = self.places[f"{name}e{i}"]
                picture.edge(self.ids[parent], name, self._slope(local, shade), **look, **place)
