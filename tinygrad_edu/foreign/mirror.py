"""A student's graph as Values with their numbers, so that nothing further in need know of it.

An op that we know gets its true slopes. Any other gets those that its own backward step gives.
"""

import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..autodiff.gradients import as_root
from ..engine import Value, apply, topological_order
from ..support.collector import collector_paused
from .closures import their_step
from .dialect import Dialect
from .errors import ReadError, TheirError
from .known_ops import Call, known_call, op_named
from .nodes import dialect_of
from .roles import Roles


@dataclass(eq=False)
class _AsWritten:
    """In the place of a rule: the slopes that were read, or NaN where none could be."""

    slopes: tuple[float, ...]

    def __call__(self, *operands: float) -> tuple[float, ...]:
        return 0.0, *self.slopes


class Mirror:
    """One of our own Values is its own mirror image. Their `.grad`s are left as they were."""

    def __init__(self, **names: str) -> None:
        self.roles = Roles(**names)
        self.as_written = False  # whether even a known op gets their slopes, to have them checked
        self._dialect: Dialect | None = None
        self._leaves: dict[int, tuple[Any, Value]] = {}  # by id, as a node may compare by value
        self._pairs: dict[int, tuple[Any, Value]] = {}
        self._shapes: dict[Value, int] = {}  # a hash of all that lies behind an image

    def dialect(self, node: Any) -> Dialect:
        self._dialect = self._dialect or dialect_of(node, self.roles)
        return self._dialect

    def graph(self, root: Any) -> Value:
        self._pairs = dict(self._leaves)
        self._shapes = {image: k for k, (_, image) in enumerate(self._leaves.values())}
        return as_root(self.image(root))

    def image(self, node: Any) -> Any:
        """The Value for one of their nodes. Anything else is left for the caller to refuse."""
        if isinstance(node, Value) or not self.roles.is_node(node):
            return node
        if id(node) not in self._pairs:
            self._copy(node)
        return self._pairs[id(node)][1]

    @collector_paused()
    def _copy(self, root: Any) -> None:
        dialect, stack = self.dialect(root), [root]
        waiting: dict[int, list[Any]] = {}  # the parents of nodes whose turn is still to come
        while stack:
            top = stack[-1]
            if id(top) in self._pairs:
                stack.pop()
            elif id(top) in waiting:
                self._pairs[id(top)] = top, self._new_image(stack.pop(), waiting[id(top)])
            else:
                waiting[id(top)] = parents = [parent for parent, _ in dialect.edges(top)]
                stack += parents

    def found(self, node: Any) -> Value | None:
        """The image of a node that has one already."""
        return node if isinstance(node, Value) else self._pairs.get(id(node), (None, None))[1]

    def originals(self, images: Iterable[Value]) -> list[Any]:
        originals = {id(image): node for node, image in self._pairs.values()}
        return [originals.get(id(image), image) for image in images]

    @contextmanager
    def moving(self, leaves: Iterable[Any]) -> Iterator[list[Any]]:
        """The images of these leaves. Within the block, `call` passes on a change in their data."""
        images = [self.image(leaf) for leaf in leaves]
        self._leaves = dict(self._pairs)
        with ExitStack() as stack:
            if nodes := [node for node, _ in self._leaves.values()]:
                stack.enter_context(self.dialect(nodes[0]).restoring(nodes, "data", "grad"))
            yield images

    def call(self, f: Callable[[], Any], whole: bool = True) -> Value:
        """The image of `f()`. Its number alone is far quicker than the `whole` graph."""
        for node, image in self._leaves.values():
            self.dialect(node).write(node, "data", image.data)
        root = f()
        if not whole and not isinstance(root, Value):
            return Value(self.dialect(root).number(root, "data"))
        image = self.graph(root)
        if image is not root:  # it is their backward pass that is to be checked
            order = topological_order(image)
            vars(image)["backward"] = partial(self._their_backward, self.originals(order), order)
        return image

    def _new_image(self, node: Any, their_parents: list[Any]) -> Value:
        dialect = self.dialect(node)
        op, value = dialect.op(node), dialect.number(node, "data")
        try:
            parents = [self._pairs[id(parent)][1] for parent in their_parents]
        except KeyError:
            raise ReadError(f"a result of {op!r} is among its own parents, or theirs") from None
        if parents:
            step = partial(_step_on_images, dialect, self._pairs, node)
            rule, operands = self._call_of(node, op, value, parents, step)
            image = apply(op, rule, *operands)
            if not slopes_unknown(image):
                vars(image)["their_step"] = step
        else:
            image = Value(0.0, _op=op)
        image.data, image.grad = value, dialect.number(node, "grad")
        image.label = str(getattr(node, "label", "") or "")
        behind = sorted([self._shapes[parent] for parent in parents]) or [hash(value)]
        self._shapes[image] = hash((zlib.crc32(op.encode(errors="ignore")), *behind))
        return image

    def _call_of(self, node: Any, op: str, value: float, parents: list[Value], step: Any) -> Call:
        """The rule and the operands of one of their results."""
        ordered = not isinstance(self.roles.held(node, "parents"), set | frozenset | dict)
        if not ordered:  # give them an order that depends only on the graph's shape
            parents.sort(key=lambda parent: (parent.label, self._shapes[parent]))
            if len(parents) == 1 and self._is_one_node_twice(node, op, value, parents[0]):
                parents *= 2
        known = known_call(op, value, parents, ordered)
        if known and not self.as_written:
            return known
        slopes = dict.fromkeys(parents, math.nan)
        # After a step of training, a product's closure would read the new weight.
        if known or op_named(op) != "*" or len(parents) != 2:
            with suppress(TheirError, ReadError):  # it is drawn without slopes
                slopes = step(1.0, 0.0)
        times = Counter(parents)  # a step shows only the sum of the slopes by one node
        return _AsWritten(tuple(slopes[p] / times[p] for p in parents)), tuple(parents)

    def _is_one_node_twice(self, node: Any, op: str, value: float, parent: Value) -> bool:
        """A set holds the two operands of u * u only once."""
        fits = op_named(op) in ("+", "*") and known_call(op, value, [parent, parent], True)
        return bool(fits) and self.dialect(node).wraps_constants

    def _their_backward(self, nodes: Sequence[Any], images: Sequence[Value]) -> None:
        dialect = self.dialect(nodes[-1])
        with dialect.restoring(nodes, "grad"):
            for node in nodes:
                dialect.write(node, "grad", 0.0)
            dialect.backward(nodes[-1])
            for node, image in zip(nodes, images):
                image.grad = dialect.number(node, "grad")


def _step_on_images(dialect: Dialect, pairs: Any, node: Any, *numbers: float) -> dict[Value, float]:
    return {
        pairs[key][1]: gradient for key, gradient in their_step(dialect, node, *numbers).items()
    }


def trace(root: Any, **names: str) -> tuple[set[Any], set[tuple[Any, Any]]]:
    """The nodes of the graph, and its edges as (parent, child).

    If a student's nodes compare by value, no set can hold them, and their images stand in.
    """
    mirror = Mirror(**names)
    order = topological_order(mirror.graph(root))
    by_identity = id(type(root).__hash__) == id(object.__hash__)
    nodes = dict(zip(map(id, order), mirror.originals(order) if by_identity else order))
    return {*nodes.values()}, {(nodes[id(p)], nodes[id(v)]) for v in order for p in v.parents}


def slopes_unknown(node: Value) -> bool:
    """Whether this mirrors a node of a student's engine whose slopes could not be read."""
    return isinstance(node._rule, _AsWritten) and any(map(math.isnan, node._rule.slopes))


def outdated(order: Iterable[Value]) -> str:
    """What to tell a student whose products have lost their slopes, or else ""."""
    products = (v for v in order if slopes_unknown(v) and op_named(v._op) == "*")
    if all(len(v.parents) != 2 or known_call("*", v.data, v.parents, True) for v in products):
        return ""
    return (
        "A product no longer fits the .data of its factors, as after a step of training, so its "
        "slopes are lost. Compute the result again, and call backward() on it."
    )


def with_slopes(order: list[Value]) -> list[Value]:
    """The same graph, for a tool that cannot do without its local derivatives."""
    if (node := next(filter(slopes_unknown, order), None)) is not None:
        raise TypeError(
            outdated(order)
            or f"cannot read the local derivatives of your op {node._op!r}. They are looked for "
            'in a _backward closure, in _local_grads and in (parent, slope) pairs; push="..." or '
            'slopes="..." names another attribute. draw_dot and check_engine work without them'
        )
    return order
