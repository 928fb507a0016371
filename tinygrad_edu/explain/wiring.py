"""Which call of a layer feeds which, read from the graph, and how much error goes back each way.

Every node that depends on the input belongs to a box: the input, a call, the loss, or a *join*,
where the model's own ops bring several boxes together, as in x + layer(x).
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ..autodiff.gradients import behind, flow_along
from ..engine import Value, topological_order
from ..layerwise.calls import Run
from .notation import input_name


@dataclass(eq=False)
class Box:
    kind: str  # "input", "call", "join" or "end"
    name: str = ""
    call: int = -1  # its place among the calls
    ops: dict[str, None] = field(default_factory=dict)  # the model's own, in it or after the call


class Link(NamedTuple):
    source: Box
    target: Box
    error: float  # the length of the vector of errors that goes back along it
    short_cut: bool


class Wiring(NamedTuple):
    boxes: list[Box]  # each after its sources
    links: list[Link]


def wiring(run: Run, root: Value) -> Wiring:
    """The errors are those that the nodes' `.grad`s hold."""
    order = behind([*(h for call in run.calls for h in call.h), root])
    x = Box("input")
    owner, sources = _owners(run, root, order, x)
    places = {id(v): {i} for i, v in enumerate(run.x)}  # which inputs a node of `x` comes from
    errors: dict[tuple[Box, Box], dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for node in order:
        target = owner.get(id(node))
        for parent, local in zip(node.parents, node.local_grads):
            source = owner.get(id(parent))
            if source is target is x:
                places.setdefault(id(node), set()).update(places[id(parent)])
            elif source and target and source is not target:
                errors[source, target][id(parent)] += flow_along(local, node.grad)

    before: dict[Box, set[Box]] = {x: set()}  # all that leads to a box
    for box, direct in sources.items():
        before[box] = direct.union(*(before.get(source, ()) for source in direct))
    inputs: dict[frozenset[int], Box] = {}  # those that go to one place get a box of their own
    links = []
    for (source, target), sent in errors.items():
        passed = any(source in before.get(other, ()) for other in sources[target] - {source})
        if source is x:
            used = frozenset[int]().union(*map(places.__getitem__, sent))
            passed = passed and target.kind == "join" and len(used) == len(run.x)
            source = inputs.setdefault(used, Box("input", _inputs_name(used, len(run.x))))
        links.append(Link(source, target, math.hypot(*sent.values()), passed))
    return Wiring([*inputs.values(), *sources], links)


def _owners(
    run: Run, root: Value, order: list[Value], x: Box
) -> tuple[dict[int, Box], dict[Box, set[Box]]]:
    """Each node's box, by id, and the boxes that feed each box."""
    calls, end = [Box("call", call.name, k) for k, call in enumerate(run.calls)], Box("end")
    owner = {id(v): x for v in run.x}
    owner |= {id(v): box for box, call in zip(calls, run.calls) for v in call.z + call.h}
    in_loss = {*map(id, topological_order(root))} - {*map(id, behind(run.outputs))}
    joins: dict[frozenset[Box], Box] = {}
    sources: dict[Box, set[Box]] = {}
    for node in order:
        feeding = frozenset(owner[id(p)] for p in node.parents if id(p) in owner)
        if id(node) not in owner and feeding and id(node) in in_loss:
            owner[id(node)] = end
        elif id(node) not in owner and feeding:
            owner[id(node)] = _stays_in(feeding, sources) or joins.setdefault(feeding, Box("join"))
            owner[id(node)].ops[node._op] = None
        if (box := owner.get(id(node), x)) is not x:
            sources.setdefault(box, set()).update(feeding - {box})
    sources[end] = sources.pop(end, set())  # which puts it last
    return owner, sources


def _stays_in(feeding: frozenset[Box], sources: dict[Box, set[Box]]) -> Box | None:
    """A node stays in the box that it comes from, unless it brings in something new."""
    if len(feeding) == 1:
        return next(iter(feeding))
    joins = (box for box in feeding if box.kind == "join")
    return next((box for box in joins if feeding <= {box, *sources.get(box, ())}), None)


def _inputs_name(used: frozenset[int], n: int) -> str:
    if len(used) == n:
        return "x"
    names = [input_name(i) for i in sorted(used)]
    return ", ".join(names if len(names) <= 3 else [names[0], "…", names[-1]])
