"""Backpropagation one step at a time: as an iterator, and as a page."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..autodiff.gradients import as_root, flow_along, sweep
from ..draw.frames import Frames
from ..engine import Value, topological_order
from ..explain.notation import NodeNames, expression
from ..explain.steps import Step, is_stale
from ..foreign.mirror import Mirror, with_slopes
from ..support.files import PathLike, write_file
from ..support.text import Printed, count, factor, html_lines, number, printable
from .page import Page, assemble

_SCRIPTS = ["layout", "graph", "camera", "stepper"]
_MOST_EDGES = 10_000  # in a page
_PRINTED_STEPS = 60
_MOST_FRAMES = 60
FRAME_FORMATS = "png", "svg", "pdf"
_FRAME_NAME = re.compile(rf"step-[0-9][0-9]\.({'|'.join(FRAME_FORMATS)})")


class Steps(Printed, Page):
    """Each `for` loop starts at the root. `next(steps)` takes the steps one by one."""

    def __init__(self, root: Value) -> None:
        self._order = topological_order(as_root(root))
        self._names = NodeNames(self._order)
        # Training may go on before the steps are shown, so the numbers are taken now.
        self._data = {node: node.data for node in self._order}
        self._slopes = {node: node.local_grads for node in self._order}
        self._warning = ""
        if (stale := next(filter(is_stale, self._order), None)) is not None:
            self._warning = (
                f"A .data has changed since {self._names[stale]} was computed, so these steps mix "
                "old and new numbers. Compute the result again."
            )
        self._cursor = iter(self)

    def __iter__(self) -> Iterator[Step]:
        steps = sweep(self._order, self._slopes.__getitem__)
        return (Step(*step, self._names, self._data) for step in steps)

    def __next__(self) -> Step:
        return next(self._cursor)

    def __len__(self) -> int:
        return len(self._order)

    @property
    def html(self) -> str:
        n_edges = sum(len(node.parents) for node in self._order)
        if n_edges > _MOST_EDGES:
            raise ValueError(
                f"this graph has {n_edges:,} edges, and a page of steps holds {_MOST_EDGES:,}. "
                "Loop over backward_steps(root), or use draw_flow or chain_rule."
            )
        ids = {node: i for i, node in enumerate(self._order)}
        nodes = [self._described(step, ids) for step in self][::-1]
        data = {"nodes": nodes, "warning": self._warning}
        return assemble("stepper", "Backpropagation, step by step", data, _SCRIPTS)

    def save_frames(self, folder: PathLike, format: str = "png") -> list[Path]:
        """Write a 16:9 picture of each step, as step-01.png and so on, and return their paths.

        Frames of an earlier run are removed from the folder, in whichever format they are.
        """
        if format not in FRAME_FORMATS:
            raise ValueError(f'format is "png", "svg" or "pdf", not {format!r}')
        if len(self) > _MOST_FRAMES:
            raise ValueError(
                f"this graph has {len(self):,} steps, and the limit for frames is {_MOST_FRAMES}. "
                "Use a smaller network, or the page of steps"
            )
        images = []  # all are drawn first, so that a failure leaves the folder as it was
        for picture in Frames(list(self), self._warning):
            picture.attr(dpi="144" if format == "png" else "72")
            images.append(picture.pipe(format))
        paths = [Path(folder, f"step-{k + 1:02}.{format}") for k in range(len(images))]
        for old in Path(folder).glob("step-*"):
            if _FRAME_NAME.fullmatch(old.name) and old not in paths and not old.is_dir():
                old.unlink()
        return [*map(write_file, paths, images)]

    def _described(self, step: Step, ids: dict[Value, int]) -> dict[str, Any]:
        """All that the page says of one node, on the way forward and on the way back."""
        name, how = self._names[step.node], expression(step.node, self._names)
        return {
            "name": name,
            "how": printable(how, 48),
            "value": number(self._data[step.node]),
            "forward": step._forward(),
            "heading": step._heading(),
            "lines": step._lines(),
            "links": [
                {
                    "parent": ids[update.parent],
                    "child": ids[step.node],
                    "local": factor(update.local),
                    "error": number(flow_along(update.local, step.upstream)),
                    "after": number(update.after),
                }
                for update in step.updates
            ],
        }

    def _repr_html_(self) -> str:
        try:
            return super()._repr_html_()
        except ValueError as too_large:
            return html_lines([str(too_large)])

    def _text(self) -> str:
        lines = [f"{i}. {step._text()}" for i, step in zip(range(1, _PRINTED_STEPS + 1), self)]
        more = len(self) - len(lines)
        lines += [f"… and {count(more, 'more step')}"] * (more > 0)
        return "\n".join(filter(None, [self._warning, *lines]))


def backward_steps(root: Any, **names: str) -> Steps:
    """The backward pass from `root`, node by node. No `.grad` is changed.

    Loop over the result, print it, show it in a notebook, or `save_as("steps.html")`.
    """
    return Steps(with_slopes(topological_order(Mirror(**names).graph(root)))[-1])
