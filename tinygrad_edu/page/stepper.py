"""Backpropagation one step at a time: as an iterator, as a page and as slides."""

import json
import warnings
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from ..draw.frames import Frames
from ..engine import topological_order
from ..explain.box_steps import BoxSteps
from ..explain.boxes import Box, fits
from ..explain.departures import departures
from ..explain.graph import Graph
from ..explain.names import Names
from ..explain.notation import expression
from ..explain.steps import Card, Step, is_stale, steps_of
from ..explain.units import Unit
from ..foreign.mirror import Mirror, with_slopes
from ..support.files import PathLike, write_file
from ..support.text import Printed, count, factor, listing, number, printable
from .page import Page, assemble

_SCRIPTS = ["layout", "graph", "camera", "inside", "stepper"]
_MOST_INSIDE = 250_000  # Values and edges together, in a page whose boxes open
_PRINTED_STEPS = 60
FRAME_FORMATS = "png", "svg", "pdf"


class Steps(Printed, Page):
    """Each `for` loop starts at the root. `next(steps)` takes the steps one by one."""

    def __init__(self, root: Any, mirror: Mirror) -> None:
        order = with_slopes(topological_order(mirror.graph(root)))
        # Training may go on before the steps are shown, so the numbers are taken now.
        self._graph = Graph(order, Names(order, mirror))
        self._warning, self._departures = "", {}
        if order[-1] is root and (stale := next(filter(is_stale, order), None)) is not None:
            self._warning = (
                f"A .data has changed since {self._graph.names[stale]} was computed, so these "
                "steps mix old and new numbers. Compute the result again."
            )
        else:
            found = islice(departures(order, self._graph.names), _PRINTED_STEPS)
            self._departures = {id(node): words for node, words in found}
            if not fits(order):  # or its own step says so
                self._warning = next(iter(self._departures.values()), "")
        self._cursor = iter(self)

    def __iter__(self) -> Iterator[Step]:
        return steps_of(self._graph, self._departures)

    def __next__(self) -> Step:
        return next(self._cursor)

    def __len__(self) -> int:
        return len(self._graph.order)

    @cached_property
    def _boxed(self) -> BoxSteps | None:
        return None if fits(self._graph.order) else BoxSteps(self._graph)

    def _cards(self) -> list[Card]:
        return self._boxed.cards() if self._boxed else [step._card() for step in self][::-1]

    @property
    def html(self) -> str:
        nodes = [
            card._asdict() | {"links": [link._asdict() for link in card.links]}
            for card in self._cards()
        ]
        data = {"nodes": nodes, "boxed": bool(self._boxed), "warning": self._warning}
        size = len(self) + sum(map(len, self._graph.parents))
        if size > _MOST_INSIDE:
            data["warning"] = (
                f"{self._warning} This page has boxes only. They open in a graph of up to "
                f"{_MOST_INSIDE:,} Values and edges, and this one has {size:,}. Try fewer rows."
            )
        elif self._boxed:
            data["inside"] = _inside(self._boxed)
        return assemble("stepper", "Backpropagation, step by step", data, _SCRIPTS)

    def _frames(self) -> Frames:
        return Frames(self._cards(), bool(self._boxed), self._warning)

    def save_frames(self, folder: PathLike, format: str = "png") -> list[Path]:
        """Write a 16:9 picture of each step that hands something on, and return their paths.

        They are step-01.png and so on. In a large graph a step is a box's. Nothing is deleted.
        """
        if format not in FRAME_FORMATS:
            raise ValueError(f'format is "png", "svg" or "pdf", not {format!r}')
        images = []  # all are drawn first, so that a failure leaves the folder as it was
        for picture in self._frames():
            picture.attr(dpi="144" if format == "png" else "72")
            images.append(picture.pipe(format))
        paths = [Path(folder, f"step-{k + 1:02}.{format}") for k in range(len(images))]
        if others := sorted({*Path(folder).glob(f"step-[0-9][0-9].{format}")} - {*paths}):
            left = listing((path.name for path in others), 4)
            warnings.warn(f"these steps end at {paths[-1]}. Also there: {left}", stacklevel=2)
        return [*map(write_file, paths, images)]

    def _text(self) -> str:
        lines = [f"{i}. {step._text()}" for i, step in zip(range(1, _PRINTED_STEPS + 1), self)]
        more = len(self) - len(lines)
        lines += [f"… and {count(more, 'more step')}"] * (more > 0)
        return "\n".join(filter(None, [self._warning, *lines]))


def _inside(steps: BoxSteps) -> dict[str, Any]:
    """What the page needs to open the boxes. As text, every line would make it ten times larger."""
    boxes, graph, words = steps.boxes, steps.boxes.graph, steps.words
    names = words.value_names()
    numbers: dict[str, int] = {}  # most slopes come many times, and JSON has no infinity
    values = [
        [
            names[node],
            printable(expression(node, names), 48),
            number(graph.data[n]),
            graph.parents[n],
            [numbers.setdefault(json.dumps(float(x)), len(numbers)) for x in graph.slopes[n]],
        ]
        for n, node in enumerate(graph.order)
    ]

    def described(box: Box, unit: Unit) -> dict[str, Any]:
        told = {"nodes": unit.nodes, "delta": number(boxes.delta(box, unit))}
        return told | (
            {"z": unit.z, "slope": factor(words.slope(unit))} if unit.is_activated else {}
        )

    opened = [
        {
            "part": words.part(box),
            "rows": [[described(box, unit) for unit in row] for row in box.rows],
        }
        for box in boxes.all
    ]
    return {"values": values, "slopes": [*numbers], "boxes": opened}


def backward_steps(root: Any, **names: str) -> Steps:
    """The backward pass from `root`, node by node. No `.grad` is changed.

    Loop over the result, print it, show it in a notebook, or `save_as("steps.html")`.
    The page and the slides take a large graph box by box.
    """
    return Steps(root, Mirror(**names))
