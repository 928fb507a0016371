"""A student's graph as Values with their numbers, so that nothing further in need know of it."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ..autodiff.gradients import as_root
from ..engine import Value, topological_order
from .closures import Habit, habits, slopes_unknown
from .dialect import Foreign, arguments


class Mirror:
    """One of our own Values is its own mirror image. Their `.grad`s are left as they were."""

    def __init__(self, **names: str) -> None:
        self.foreign = Foreign(**names)
        self._leaves: dict[int, tuple[Any, Value]] = {}  # by id, as a node may compare by value
        self._pairs: dict[int, tuple[Any, Value]] = {}

    def graph(self, root: Any) -> Value:
        if isinstance(root, Value) or not self.foreign.is_node(root):
            return as_root(root)
        self._pairs = dict(self._leaves)
        order = topological_order(self._copy(root))
        pairs = [*zip(self._originals(order), order)]
        with self.foreign.restoring((node for node, _ in pairs), "grad"):
            for node, image in pairs:
                if image.parents:
                    self._read_slopes(node, image)
        self._sort_parents(order)
        return order[-1]

    def image(self, node: Any) -> Any:
        """The Value for one of their nodes. Anything else is left for the caller to refuse."""
        if isinstance(node, Value) or not self.foreign.is_node(node):
            return node
        return self._copy(node)

    def _originals(self, images: Iterable[Value]) -> list[Any]:
        originals = {id(image): node for node, image in self._pairs.values()}
        return [originals.get(id(image), image) for image in images]

    @contextmanager
    def moving(self, leaves: Iterable[Any]) -> Iterator[list[Any]]:
        """The images of these leaves. Within the block, `call` passes on a change in their data."""
        images = [self.image(leaf) for leaf in leaves]
        self._leaves = dict(self._pairs)
        with self.foreign.restoring((node for node, _ in self._leaves.values()), "data"):
            yield images

    def call(self, f: Callable[[], Any], whole: bool = True) -> Value:
        """The image of `f()`. Its number alone is far quicker than the `whole` graph."""
        for node, image in self._leaves.values():
            self.foreign.set(node, "data", image.data)
        root = f()
        if not whole and not isinstance(root, Value):
            return Value(self.foreign.get(root, "data"))
        image = self.graph(root)
        if image is not root:  # it is their backward pass that is to be checked
            order = topological_order(image)
            pairs = [*zip(self._originals(order), order)]
            vars(image)["backward"] = partial(self._their_backward, pairs)
        return image

    def _copy(self, root: Any) -> Value:
        found, stack = [], [root]
        while stack:
            if id(node := stack.pop()) not in self._pairs:
                image = Value(
                    0, _op=self.foreign.op(node), label=str(getattr(node, "label", "") or "")
                )
                image.data, image.grad = (self.foreign.get(node, role) for role in ("data", "grad"))
                self._pairs[id(node)] = node, image
                found.append((image, [parent for parent, _ in self.foreign.edges(node)]))
                stack += found[-1][1]
        for image, parents in found:
            image.parents = tuple(self._pairs[id(parent)][1] for parent in parents)
        return self._pairs[id(root)][1]

    def _read_slopes(self, node: Any, image: Value) -> None:
        seen = [Habit(1, math.nan, 0)] * len(image.parents)
        # After a step of training, a product's closure would read the new weight.
        factors = [parent.data for parent in image.parents]
        product = image._op == "*" and len(factors) == 2
        if not product or math.isclose(image.data, math.prod(factors), rel_tol=1e-5):
            with suppress(Exception):  # their code is not ours to judge: it is drawn without slopes
                seen = habits(partial(self._push, node))
        image._locals = tuple(habit.slope + habit.constant for habit in seen)
        if image._op in ("+", "*") and image.parents == image.parents[:1] * 2:
            image._locals = (sum(image._locals) / 2,) * 2  # a closure shows only the sum of the two
        if any(habit.constant or not habit.keeps for habit in seen):
            vars(image)["_backward"] = partial(_push_like, image, list(zip(image.parents, seen)))

    def _push(self, node: Any, upstream: float, start: float) -> list[float]:
        """The gradients of the node's parents, once it has handed this one on to them."""
        foreign, (parents, slopes) = self.foreign, zip(*self.foreign.edges(node))
        if all(slope is not None for slope in slopes):
            return [start + float(s(upstream) if callable(s) else s * upstream) for s in slopes]
        for parent in parents:
            foreign.set(parent, "grad", start)
        foreign.set(node, "grad", upstream)
        push = getattr(node, foreign.name(node, "push"))
        with foreign.stopping_at(parents, push):
            shares = push(*arguments(push, upstream))
        after = {id(parent): foreign.get(parent, "grad") for parent in parents}
        if isinstance(shares, list | tuple) and {*after.values()} == {start}:
            return [start + float(share) for _, share in zip(parents, shares, strict=True)]
        return [after.pop(id(parent), start) for parent in parents]  # one listed twice counts once

    def _sort_parents(self, order: Sequence[Value]) -> None:
        """A set has no order. Give it one that depends only on the graph's shape."""
        keys = {id(image): k for k, (_, image) in enumerate(self._leaves.values())}
        for image, node in zip(order, self._originals(order)):
            shape = image._op, sorted(keys[id(p)] for p in image.parents) or image.data
            keys.setdefault(id(image), zlib.crc32(ascii(shape).encode()))
            if image.parents and isinstance(getattr(node, self.foreign.name(node, "parents")), set):
                edges = sorted(
                    zip(image.parents, image._locals), key=lambda e: (e[0].label, keys[id(e[0])])
                )
                image.parents, image._locals = zip(*edges)

    def _their_backward(self, pairs: Sequence[tuple[Any, Value]]) -> None:
        with self.foreign.restoring((node for node, _ in pairs), "grad"):
            for node, _ in pairs:
                self.foreign.set(node, "grad", 0.0)
            backward = getattr(pairs[-1][0], self.foreign.name(pairs[-1][0], "backward"))
            backward(*arguments(backward, 1.0))
            for node, image in pairs:
                image.grad = self.foreign.get(node, "grad")


def trace(root: Any, **names: str) -> tuple[set[Any], set[tuple[Any, Any]]]:
    """The nodes of the graph, and its edges as (parent, child).

    If a student's nodes compare by value, no set can hold them, and their images stand in.
    """
    mirror = Mirror(**names)
    order = topological_order(mirror.graph(root))
    by_identity = id(type(root).__hash__) == id(object.__hash__)
    nodes = dict(zip(map(id, order), mirror._originals(order) if by_identity else order))
    return {*nodes.values()}, {(nodes[id(p)], nodes[id(v)]) for v in order for p in v.parents}


def with_slopes(order: list[Value]) -> list[Value]:
    """The same graph, for a tool that cannot do without its local derivatives."""
    if (node := next(filter(slopes_unknown, order), None)) is not None:
        raise TypeError(
            f"cannot read the local derivatives of your op {node._op!r}. If a .data has changed, "
            "compute the result again. They are looked for in a "
            '_backward closure, in _local_grads and in (parent, slope) pairs; push="..." or '
            'slopes="..." names another attribute. draw_dot and check_engine work without them'
        )
    return order


def _push_like(image: Value, edges: Sequence[tuple[Value, Habit]]) -> None:
    for parent, (keeps, slope, constant) in edges:
        parent.grad = keeps * parent.grad + slope * image.grad + constant
