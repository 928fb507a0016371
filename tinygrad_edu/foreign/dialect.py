"""How to read and set a node of someone else's engine, list its parents, and run backward.

Every tool asks a `Dialect`, so what one of them can read, all can. What no name tells is found by
trying their class, once, when it is first needed.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from ..engine import Value
from ..support.arrays import Array
from ..support.errors import REAL
from .errors import HoldsArrayError, ReadError, TheirError, quietly, their_code
from .expressions import Expr
from .roles import Roles
from .spelling import BACKWARD, Spelling, spelling_of

_ABSENT = object()


class Dialect:
    """`node` is any one of theirs. `make` turns a number into a leaf, if its class does not."""

    keeps_results = True  # whether `graph` gives each result, which then has a gradient to read
    marks_weights = False  # whether a node that is not frozen is surely meant to be trained

    def __init__(self, node: Any, roles: Roles, make: Callable[..., Any] | None = None) -> None:
        self.node, self.roles, self._make = node, roles, make
        self.data = roles.name(node, "data")
        self._seedings: dict[tuple[int, ...], list[str]] = {}

    # What is found by trying their class.

    @cached_property
    def kind(self) -> Any:
        """The class that makes a node of given numbers. A subclass, such as Parameter, may not."""
        probe = np.array([1.5]) if self.holds_arrays else 1.5
        for kind in type(self.node).__mro__:
            with suppress(TheirError, ReadError), quietly(), their_code():
                if self.number(kind(probe), "data") == 1.5:
                    return kind
        return type(self.node)

    @cached_property
    def spelling(self) -> Spelling:
        with quietly():
            return spelling_of(self._make or self.kind, self.roles, self.node)

    @cached_property
    def grad(self) -> str:
        """The attribute's name. Some engines make it only in backward."""
        node = self.node
        if not self.roles.find(node, "grad"):
            with suppress(TheirError), quietly():
                node = self.spelling.new(1.0)
                self.spelling.run([self.spelling.backward.line], out=node)
        return self.roles.name(node, "grad")

    @cached_property
    def adds_to_old_gradients(self) -> bool:
        """Some engines clear the gradients inside backward. If it cannot be told, it is False."""
        with suppress(TheirError, ReadError), quietly():
            a = self.spelling.new(1.0)
            for _ in range(2):
                self.backward(self.spelling.apply("*", a, self.spelling.new(3.0)))
            return self.number(a, "grad") == 6
        return False

    @cached_property
    def wraps_constants(self) -> bool:
        """Whether every operand is a parent, so that a product with one parent is a square."""
        with suppress(TheirError), quietly(), their_code():
            return len(self.edges(self.node * 2.0)) == 2
        return True  # it takes no plain number

    @property
    def holds_arrays(self) -> bool:
        return not isinstance(self.held(self.node, "data"), REAL)

    @property
    def is_trusted(self) -> bool:
        """Whether it is a finished engine, which need not be checked."""
        return self.kind is Value

    # Reading and setting.

    def held(self, node: Any, role: str) -> Any:
        """Its "data" or its "grad" as it stands."""
        return getattr(node, self.data if role == "data" else self.grad, None)

    def array(self, node: Any, role: str) -> Array:
        """A copy of its data or grad. A grad of None is 0, and one that is a node has data."""
        held = self.held(node, role)
        if role == "grad" and self.is_like(held, node):
            return self.array(held, "data")
        try:
            array = np.array(0.0 if held is None and role == "grad" else held)
            if array.dtype.kind != "f":
                array = np.array([*map(float, array.flat)]).reshape(array.shape)
        except (TypeError, ValueError):
            what = f"the {role} of this {type(node).__name__} is a {type(held).__name__}"
            lazy = ". If weights are made in the first call, call the model once" * (held is None)
            raise ReadError(f"{what}, and no number or array of numbers{lazy}") from None
        return array

    def number(self, node: Any, role: str) -> float:
        if type(held := self.held(node, role)) is float:
            return held
        if (array := self.array(node, role)).size != 1:
            raise HoldsArrayError(
                f"this {type(node).__name__} holds an array of the shape {array.shape}, but this "
                "tool follows single numbers. check_engine, gradcheck and draw_dot take arrays"
            )
        return float(array.item())

    def is_like(self, thing: Any, node: Any) -> bool:
        related = isinstance(node, type(thing)) or isinstance(thing, type(node))
        return related and self.roles.is_node(thing)

    def write(self, node: Any, role: str, numbers: Any) -> None:
        """Assign new numbers, held as it holds its own. The old array is not written into."""
        new = self.held_like(self.held(node, "data"), numbers)
        if role == "grad" and self.is_like(old := self.held(node, "grad"), node):
            new = type(old)(new)
        setattr(node, self.data if role == "data" else self.grad, new)

    def held_like(self, old: Any, numbers: Any) -> Any:
        if isinstance(old, REAL):
            return numbers if type(numbers) is float else np.asarray(numbers, float).item()
        array = np.array(np.broadcast_to(numbers, np.shape(old)), float)
        if isinstance(old, np.ndarray):
            return array
        return array.tolist() if isinstance(old, list) else type(old)(array)

    @contextmanager
    def restoring(self, nodes: Iterable[Any], *roles: str) -> Iterator[None]:
        """Put "data" before "grad", since assigning to .data may clear .grad."""
        names = [self.data if role == "data" else self.grad for role in roles]
        saved = [(node, name, getattr(node, name, _ABSENT)) for node in nodes for name in names]
        try:
            yield
        finally:
            for node, name, old in saved:
                if old is not _ABSENT:
                    setattr(node, name, old)
                elif hasattr(node, name):
                    delattr(node, name)

    def is_frozen(self, node: Any) -> bool:
        return getattr(node, "requires_grad", True) is False

    # The graph.

    def op(self, node: Any) -> str:
        op = self.roles.held(node, "op") or ""
        return op if isinstance(op, str) else getattr(op, "__name__", type(op).__name__)

    def edges(self, node: Any) -> list[tuple[Any, Any]]:
        """Each parent with its slope, which is None unless the node stores it."""
        held = getattr(node, self.roles.name(node, "parents")) or ()
        held = held() if callable(held) else held
        if not isinstance(held, Iterable):
            raise ReadError(f"the parents must be a set, a tuple or a list, not {held!r}")
        items = list(held.items() if isinstance(held, Mapping) else held)
        slopes = self.roles.held(node, "slopes") if items else None
        if not isinstance(slopes, list | tuple) or len(slopes) != len(items):
            slopes = [None] * len(items)
        return [edge for edge in map(self._edge, items, slopes) if edge]

    def _edge(self, item: Any, slope: Any) -> tuple[Any, Any] | None:
        a, b = (*item, None)[:2] if isinstance(item, list | tuple) and item else (item, slope)
        if self.roles.is_node(a):
            return a, b
        return (b, a) if self.roles.is_node(b) else None

    def has_readable_graph(self, node: Any) -> bool:
        return bool(self.roles.find(node, "parents"))

    def parents(self, node: Any) -> list[Any]:
        """As far as they can be read."""
        with suppress(ReadError):
            return [parent for parent, _ in self.edges(node)]
        return []

    def graph(self, *roots: Any) -> Iterator[Any]:
        """These, and the nodes that they were computed from."""
        stack, seen = [*roots], {}
        while stack:
            if id(node := stack.pop()) not in seen:
                seen[id(node)] = node  # kept, or its id could be given to another
                yield node
                stack += self.parents(node)

    def is_computed(self, node: Any) -> bool:
        return bool(self.parents(node))

    def can_go_back_from(self, result: Any) -> bool:
        return self.roles.is_node(result)

    # Going back.

    def backward(self, root: Any) -> None:
        if not self.spelling.backward.line:
            raise self.roles.lacks(root, "backward")
        self.spelling.run([self.spelling.backward.line], out=root)

    def pull_back(self, outputs: Sequence[Any], douts: Sequence[Array]) -> None:
        """Run backward as from a loss whose gradient by each output is its `dout`."""
        factors = [self._constant(dout) for dout in douts]
        if len(outputs) == 1 and (lines := self.seeding(douts[0].shape)):
            self.spelling.run(lines, out=outputs[0], dout=factors[0])
            return
        terms = [self.spelling.apply("*", *pair) for pair in zip(outputs, factors)]
        with their_code():
            sums = [term.sum() if dout.size > 1 else term for term, dout in zip(terms, douts)]
            root = reduce(operator.add, sums)
        self.backward(root)

    def _constant(self, numbers: Array) -> Any:
        with suppress(TheirError):
            return self.spelling.new(numbers if numbers.ndim else numbers.item(), constant=True)
        return numbers if numbers.ndim else numbers.item()

    def seedings(self) -> list[list[str]]:
        """Ways to send the node `dout` back from `out`: it is the gradient of Σ out × dout."""
        times, line = (Expr("out") * Expr("dout")).code(self.spelling.calls), self.spelling.backward
        ways = [[f"out = ({times}).sum()", line.line], [f"out = {times}", line.line]]
        if line.line.startswith("out."):
            ways += [[f"out.{line.name}(dout.{self.data})"], [f"out.{line.name}(dout)"]]
        return ways

    def seeding(self, shape: tuple[int, ...]) -> list[str]:
        """The first of those that brings a dout of this shape to a leaf unharmed, if one does."""
        if shape not in self._seedings:
            self._seedings[shape] = next((w for w in self.seedings() if self._seeds(w, shape)), [])
        return self._seedings[shape]

    def _seeds(self, way: list[str], shape: tuple[int, ...]) -> bool:
        dout = np.resize([0.25, -0.5, 0.75, 0.125, -0.375], shape)
        with suppress(TheirError, ReadError), quietly():
            leaf = self.spelling.new(np.full(shape, 2.0) if shape else 2.0)
            self.spelling.run(way, out=leaf, dout=self._constant(dout))
            arrived = self.array(leaf, "grad")
            return arrived.size == dout.size and np.allclose(arrived.ravel(), dout.ravel())
        return False

    def backward_methods(self) -> Iterator[tuple[type, str]]:
        """The classes and names of all that a loop may call to run backward."""
        for kind in self.kind.__mro__:
            for name, method in list(vars(kind).items()):
                is_usual = name in self.roles.tried["backward"]
                may_be = is_usual or (BACKWARD.match(name) and not self.is_trusted)
                if may_be and hasattr(method, "__code__"):
                    yield kind, name

    def mark_of(self, result: Any) -> Any:
        """What stands for this result in `graph`."""
        return result

    def gradient_reader(self, result: Any) -> Callable[[], Array | None]:
        """For after backward. It may give None if backward did not come by this result."""
        return partial(self.array, result, "grad")

    def on_maximizing(self, tell: Callable[[], None]) -> Callable[[], None]:
        """Call `tell` when an optimiser is set to go uphill, until the result is called."""
        return lambda: None

    # Running a network.

    def input_forms(self) -> list[Callable[[Array], Any]]:
        """The ways in which a network on this engine may want a row of numbers."""
        make = self.kind

        def nodes(x: Any) -> Any:
            return [nodes(item) for item in x] if x.ndim else make(float(x))

        plain: list[Any] = [np.ndarray.tolist, nodes, np.array, np.ndarray.item]
        plain += [lambda x: [x.tolist()], lambda x: [nodes(x)]]  # a batch of one
        plain += [lambda x: np.array(nodes(x)), lambda x: np.array([nodes(x)])]
        if self.holds_arrays:
            return [lambda x: make(x[None] * 1.0), make, lambda x: make(x[:, None] * 1.0), *plain]
        return plain

    @contextmanager
    def borrowing(self, nodes: Sequence[Any]) -> Iterator[None]:
        """Whatever the block does to these nodes is undone."""
        with self.restoring(nodes, "data", "grad"):
            for node in nodes if self.holds_arrays else ():
                if isinstance(held := self.held(node, "data"), np.ndarray):
                    setattr(node, self.data, held.copy())
            yield
