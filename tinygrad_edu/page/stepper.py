"""Backpropagation one step at a time: as an iterator, and as a page."""

from collections.abc import Iterator
from functools import cached_property

from ..autodiff.gradients import as_root
from ..draw.scalar import ScalarView
from ..draw.style import colour, tint
from ..engine import Value, topological_order
from ..explain.notation import NodeNames
from ..explain.steps import Step, steps_of
from ..support.text import Printed, count, html_lines, number
from .page import Page, assemble

_MOST_EDGES = 10_000  # in a page
_PRINTED_STEPS = 60


class Steps(Printed, Page):
    """Each `for` loop starts at the root. `next(steps)` takes the steps one by one."""

    def __init__(self, root: Value) -> None:
        self._order = topological_order(as_root(root))
        self._names = NodeNames(self._order)
        self._cursor = iter(self)

    def __iter__(self) -> Iterator[Step]:
        return steps_of(self._order, self._names)

    def __next__(self) -> Step:
        return next(self._cursor)

    def __len__(self) -> int:
        return len(self._order)

    @cached_property
    def html(self) -> str:
        n_edges = sum(len(node.parents) for node in self._order)
        if n_edges > _MOST_EDGES:
            raise ValueError(
                f"this graph has {n_edges:,} edges, and a page of steps holds {_MOST_EDGES:,}. "
                "Loop over backward_steps(root), or use draw_flow or chain_rule."
            )
        steps = list(self)
        view = ScalarView(self._order, {s.node: s.upstream for s in steps})
        svg = view.draw(title="").pipe("svg", encoding="utf-8")
        data = {
            "svg": svg[svg.index("<svg") :],
            "edges": [[edge.child, edge.parent] for edge in view.edges],
            "start": _badge(view, self._order[-1], 1.0),
            "steps": [
                {
                    "node": view.ids[step.node],
                    "heading": step._heading(),
                    "lines": step._lines(),
                    "badges": [_badge(view, u.parent, u.after) for u in step.updates],
                }
                for step in steps
            ],
        }
        return assemble("stepper", "Backpropagation, step by step", data, ["stepper.js"])

    def _repr_html_(self) -> str:
        try:
            return super()._repr_html_()
        except ValueError as too_large:
            return html_lines([str(too_large)])

    def _text(self) -> str:
        lines = [f"{i}. {step._text()}" for i, step in zip(range(1, _PRINTED_STEPS + 1), self)]
        more = len(self) - len(lines)
        return "\n".join(lines + [f"… and {count(more, 'more step')}"] * (more > 0))


def backward_steps(root: Value) -> Steps:
    """The backward pass from `root`, node by node. No `.grad` is changed.

    Loop over the result, print it, show it in a notebook, or `save_as("steps.html")`.
    """
    return Steps(root)


def _badge(view: ScalarView, node: Value, gradient: float) -> dict[str, str]:
    return {
        "id": view.ids[node],
        "text": f"grad {number(gradient)}",
        "colour": colour(gradient),
        "tint": tint(gradient),
    }
