"""Backpropagation on scalars.

A `Value` is a number that remembers its parents (the Values it was computed from) and how much
it changes with each of them (its local derivatives). `apply` notes both as an op runs.
`backward()` then walks that graph from the result to the inputs, and multiplies the local
derivatives together. That is the chain rule.

>>> x = Value(2)
>>> y = 3 * x * x
>>> y.backward()
>>> x.grad
12.0
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import compress
from typing import Any, NoReturn

from . import guards, rules
from .support.attributes import replaced
from .support.errors import REAL, UnknownData, real

Rule = Callable[..., tuple[float, ...]]


def apply(op: str, rule: Rule, *operands: Value | float) -> Value:
    """Run `rule` on the operands, and return the result as a new node of the graph."""
    inputs, constants = [], 0
    for operand in operands:
        if isinstance(operand, Value):
            inputs.append(operand.data)
        else:
            inputs.append(real(operand))  # the same number, checked to be finite
            constants += 1
    try:
        result = rule(*inputs)  # the value, then one local derivative per operand
        out = Value(result[0])
    except (ArithmeticError, ValueError) as error:
        raise guards.not_finite(op, inputs) from error
    except UnknownData as unknown:  # only while `record` runs: a graph without numbers
        out, result = unknown.forgive(), (math.nan,) * (len(operands) + 1)
    out.parents, out._locals = operands, result[1:]  # type: ignore[assignment]
    if constants:
        out.parents, out._locals = _without_constants(operands, result[1:])
    out._op, out._rule, out._operands = op, rule, operands
    return out


def topological_order(root: Value) -> list[Value]:
    """Every Value that `root` was computed from, each after its parents, and `root` last."""
    order, seen = [], set()
    path, unvisited = [root], [iter(root.parents)]  # no recursion: Python's ends near depth 1000
    while path:
        for parent in unvisited[-1]:
            key = parent if type(parent) is Value else id(parent)  # a subclass may redefine ==
            if key not in seen:
                seen.add(key)
                path.append(parent)
                unvisited.append(iter(parent.parents))
                break
        else:  # all the parents of the path's last node are placed
            order.append(path.pop())
            unvisited.pop()
    return order


def backpropagate(order: list[Value]) -> list[Value]:
    """Take the chain rule back from a gradient of 1 at the result, and return the leaves."""
    leaves = []
    for node in order:
        if node.parents:
            node.grad = 0.0  # a computed node starts afresh
        else:
            leaves.append(node)  # a leaf, such as a weight, adds to what it has
    order[-1].grad += 1.0
    for node in reversed(order):
        node._backward()
    return leaves


class Value:
    """A float `data`, and `grad`: the derivative of the last result with respect to it."""

    # Slots keep a node small and quick. "__dict__" still lets you add attributes of your own.
    __slots__ = (
        "data", "grad", "label", "parents", "_locals", "_op", "_rule", "_operands",
        "__dict__", "__weakref__",
    )  # fmt: skip

    def __init__(
        self, data: float, _children: Iterable[Value] = (), _op: str = "", label: str = ""
    ) -> None:
        self.data = real(data)
        self.grad = 0.0
        self.label = label
        self.parents: tuple[Value, ...] = ()
        self._locals: tuple[float, ...] = ()  # ∂self/∂parent, for each parent
        self._op = _op
        self._rule: Rule | None = None  # the rule and its operands, so that a tape can replay it
        self._operands: tuple[Value | float, ...] = ()
        if _children:  # an op made by hand, as in micrograd: its author assigns `_backward`
            self.parents = guards.parents_from(_children)
            vars(self)["_backward"] = partial(guards.warn_of_missing_backward, _op)

    def backward(self) -> None:
        """Add ∂self/∂v to `v.grad` for every Value v that this one was computed from."""
        order = topological_order(self)
        leaves = backpropagate(order)
        guards.warn_if_not_finite(order, leaves)

    def _backward(self) -> None:
        """One step of the chain rule: hand this node's gradient on to its parents."""
        upstream = self.grad
        if upstream:  # a zero on either side passes exactly 0, even against an infinity
            for parent, local in zip(self.parents, self._locals):
                if local:
                    parent.grad += local * upstream

    # That is all of backpropagation. Each op below only hands its rule to `apply`.

    def __add__(self, other: Value | float) -> Value:
        return _operator("+", rules.add, self, other)

    def __sub__(self, other: Value | float) -> Value:
        return _operator("-", rules.sub, self, other)

    def __mul__(self, other: Value | float) -> Value:
        return _operator("*", rules.mul, self, other)

    def __truediv__(self, other: Value | float) -> Value:
        return _operator("/", rules.div, self, other)

    def __pow__(self, other: Value | float) -> Value:
        op = "**" if isinstance(other, Value) else f"**{other}"
        return _operator(op, rules.power, self, other)

    def __radd__(self, other: float) -> Value:
        return _operator("+", rules.add, other, self)

    def __rsub__(self, other: float) -> Value:
        return _operator("-", rules.sub, other, self)

    def __rmul__(self, other: float) -> Value:
        return _operator("*", rules.mul, other, self)

    def __rtruediv__(self, other: float) -> Value:
        return _operator("/", rules.div, other, self)

    def __rpow__(self, other: float) -> Value:
        return _operator("**", rules.power, other, self)

    def __iadd__(self, other: Value | float) -> Value:
        guards.warn_of_lost_update(self, other, "+=")
        return self + other

    def __isub__(self, other: Value | float) -> Value:
        guards.warn_of_lost_update(self, other, "-=")
        return self - other

    def __neg__(self) -> Value:
        return apply("neg", rules.neg, self)

    def __abs__(self) -> Value:
        return apply("abs", rules.absolute, self)

    def exp(self) -> Value:
        return apply("exp", rules.exp, self)

    def log(self) -> Value:
        return apply("log", rules.log, self)

    def log1p(self) -> Value:
        return apply("log1p", rules.log1p, self)

    def sqrt(self) -> Value:
        return apply("sqrt", rules.sqrt, self)

    def sin(self) -> Value:
        return apply("sin", rules.sin, self)

    def cos(self) -> Value:
        return apply("cos", rules.cos, self)

    def tanh(self) -> Value:
        return apply("tanh", rules.tanh, self)

    def sigmoid(self) -> Value:
        return apply("sigmoid", rules.sigmoid, self)

    def softplus(self) -> Value:
        return apply("softplus", rules.softplus, self)

    def relu(self) -> Value:
        return apply("ReLU", rules.relu, self)

    def leaky_relu(self, slope: float = 0.01) -> Value:
        return apply("leaky_relu", rules.leaky_relu, self, slope)

    def detach(self) -> Value:
        """The same number, with no gradient passing through."""
        return apply("detach", rules.detach, self)

    @property
    def local_grads(self) -> tuple[float, ...]:
        """∂self/∂parent for each of `parents`, as it was in the forward pass."""
        return _probe(self) if has_own_backward(self) else self._locals

    @property
    def _prev(self) -> set[Value]:
        return set(self.parents)

    # Order goes by data. `==` stays identity, so that Values can be kept in sets.

    def __lt__(self, other: Value | float) -> bool:
        return self.data < _data(other)

    def __le__(self, other: Value | float) -> bool:
        return self.data <= _data(other)

    def __gt__(self, other: Value | float) -> bool:
        return self.data > _data(other)

    def __ge__(self, other: Value | float) -> bool:
        return self.data >= _data(other)

    def __float__(self) -> NoReturn:
        raise guards.cuts_the_graph()

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={self.grad})"


# The rest of this file is small print.


def _operator(op: str, rule: Rule, a: Value | float, b: Value | float) -> Value:
    """`apply` for two operands. Most nodes come from two Values, which get a short way."""
    if isinstance(a, Value) and isinstance(b, Value) and type(a.data) is type(b.data) is float:
        try:
            value, da, db = rule(a.data, b.data)
        except (ArithmeticError, ValueError):
            value = math.nan  # `apply` will say what is wrong
        if math.isfinite(value):
            out = object.__new__(Value)
            out.data, out.grad, out.label = value, 0.0, ""
            out.parents = out._operands = a, b
            # All sums share one pair, which leaves the garbage collector less to look through.
            out._locals = (1.0, 1.0) if da == db == 1.0 else (da, db)
            out._op, out._rule = op, rule
            return out
    if isinstance(a, _OPERAND) and isinstance(b, _OPERAND):
        return apply(op, rule, a, b)
    return NotImplemented  # an array gets its turn to broadcast the operator


_OPERAND = (Value, *REAL)


def _without_constants(operands: tuple[Any, ...], slopes: tuple[float, ...]) -> tuple[Any, Any]:
    """A plain number is no node, and needs no gradient."""
    is_node = [isinstance(operand, Value) for operand in operands]
    return tuple(compress(operands, is_node)), tuple(compress(slopes, is_node))


def has_own_backward(node: Value) -> bool:
    """Whether someone has replaced the node's `_backward`, as micrograd scripts do."""
    return getattr(node._backward, "__func__", None) is not Value._backward


def _probe(node: Value) -> tuple[float, ...]:
    """The local derivatives of a hand-made op: what its closure makes of a gradient of 1."""
    with replaced(node.parents, "grad", 0.0), replaced([node], "grad", 1.0):
        node._backward()
        received = {parent: parent.grad for parent in node.parents}
        return tuple(received.pop(parent, 0.0) for parent in node.parents)


def _data(x: Value | float) -> float:
    return x.data if isinstance(x, Value) else x
