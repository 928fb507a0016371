"""Backpropagation a box at a time: δ = (Wᵀδ) ⊙ g′, in each box's own numbers."""

import math
from collections import defaultdict

from ..autodiff.gradients import flow_along
from ..support.text import number
from .box_text import BoxText, Table
from .boxes import Box, Boxes
from .graph import SUM, Graph
from .steps import Card, Link

_ROWS, _COLUMNS = 4, 4  # of a table
_LINES = 6


class BoxSteps:
    def __init__(self, graph: Graph) -> None:
        gradients = [0.0] * (len(graph.order) - 1) + [1.0]
        for n in reversed(range(len(gradients))):
            for parent, slope in zip(graph.parents[n], graph.slopes[n]):
                gradients[parent] += flow_along(slope, gradients[n])
        self.boxes = Boxes(graph, gradients)
        self.words = BoxText(self.boxes)

    def cards(self) -> list[Card]:
        """One for each box, the root's last."""
        arrived = defaultdict[Box, defaultdict[int, float]](lambda: defaultdict(float))
        cards = []
        for box in reversed(self.boxes.all):
            for n, error in self.boxes.handed_on(box.nodes).items():
                arrived[self.boxes.of[n]][n] += error
            links = [
                Link(
                    self.boxes.all.index(source),
                    number(error),
                    number(error),
                    _length(arrived[source]),
                )
                for source, error in box.sent.items()
            ]
            words = self.words
            about = ", ".join(words.remarks(box) or [words.size(box)])
            told = f"{words.title(box)}: {about}", self._heading(box, _length(arrived[box]))
            lines = self._lines(box)
            name, how, size = words.names[box], words.formula(box), words.size(box)
            cards.append(Card(name, how, size, *told, lines, links, self._tables(box)))
        return cards[::-1]

    def _heading(self, box: Box, length: str) -> str:
        title = self.words.title(box)
        if box is self.boxes.all[-1]:
            return f"{title} has the gradient 1 and hands it on:"
        if box.is_leaves:
            return f"The gradient of {title} is complete. Its length is {length}."
        if box.first.is_activated:
            return f"{title}: δ = {self._arriving(box)} ⊙ g′(z)"
        subject = self.words.names[box] if box.is_run else title
        return f"{subject} gets an error of length {length} and hands it on:"

    def _arriving(self, box: Box) -> str:
        """The error at a box's outputs. It is Wᵀδ if they are read only through weights."""
        graph, units = self.boxes.graph, self.boxes.units
        readers = {r for unit in box.units for r in graph.readers[unit.nodes[-1]]}
        if readers and all(units.weighted[r] and graph.kinds[r] is not SUM for r in readers):
            return "(Wᵀδ)"
        return f"∂{self.words.root}/∂{self.words.names[box]}"

    def _lines(self, box: Box) -> list[str]:
        lines = [self._line(box, source) for source in sorted(box.sent, key=lambda b: b.is_leaves)]
        if len(lines) > _LINES:
            lines[_LINES - 1 :] = [f"… and so do {len(lines) - _LINES + 1} more boxes"]
        if box.is_run:
            first, last = (number(self.boxes.delta(box, box.units[k])) for k in (-1, 0))
            part = self.words.part(box)
            lines.insert(0, f"From {part} to {part}, its length goes from {first} to {last}.")
        return lines + self.words.warnings(box)

    def _line(self, box: Box, source: Box) -> str:
        name, length = self.words.names[source], number(box.sent[source])
        if not box.first.weights:
            return f"{name} gets an error of length {length}"
        if source.kind == "weights":
            return f"{name} gets δ × input, summed over the rows: length {length}"
        return f"{name} gets Wᵀδ, of length {length}"

    def _tables(self, box: Box) -> list[tuple[str, str, list[list[str]]]]:
        words, gradients = self.words, self.boxes.gradients
        if not box.first.is_activated:
            return (
                [] if box.is_run or box is self.boxes.all[-1] else [_corner("", words.deltas(box))]
            )
        caption = self._arriving(box).strip("()")
        return [
            _corner("", words.table(box, caption, lambda unit: gradients[unit.nodes[-1]])),
            _corner("⊙", words.table(box, "g′(z)", words.slope)),
            _corner("=", words.deltas(box)),
        ]


def _length(errors: dict[int, float]) -> str:
    return number(math.hypot(*errors.values()))


def _corner(sign: str, table: Table) -> tuple[str, str, list[list[str]]]:
    rows = [[*map(number, row[:_COLUMNS])] for row in table.rows[:_ROWS]]
    is_cut = sum(map(len, rows)) < sum(map(len, table.rows))
    return sign, table.caption + f" (first {len(rows)} × {max(map(len, rows))})" * is_cut, rows
