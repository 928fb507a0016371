"""Backpropagation on scalars.

A `Value` is a number that remembers its parents (the Values it was computed from) and how much
it changes with each of them (its local derivatives). `backward()` walks that graph from the
result to the inputs and multiplies the local derivatives together. That is the chain rule.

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
from .support.errors import REAL, UnknownData, real

Rule = Callable[..., tuple[float, ...]]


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
        backpropagate(order)
        guards.warn_if_not_finite(order)

    def _backward(self) -> None:
        """One step of the chain rule: hand this node's gradient on to its parents."""
        upstream = self.grad
        if upstream:  # a zero on either side passes exactly 0, even against an infinity
            for parent, local in zip(self.parents, self._locals):
                if local:
                    parent.grad += local * upstream

    @property
    def local_grads(self) -> tuple[float, ...]:
        """∂self/∂parent for each of `parents`, as it was in the forward pass."""
        return _probe(self) if has_own_backward(self) else self._locals

    @property
    def _prev(self) -> set[Value]:
        return set(self.parents)

    # Each op hands its rule to `apply`.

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


def apply(op: str, rule: Rule, *operands: Value | float) -> Value:
    """Run `rule` on the operands, and return the result as a new node of the graph."""
    inputs, constants = [], 0
    for operand in operands:
        if isinstance(operand, Value):
            inputs.append(operand.data)
        else:
            inputs.append(real(operand))
            constants += 1
    try:
        result = rule(*inputs)  # the value, then one local derivative per operand
        out = Value(result[0])
    except (ArithmeticError, ValueError) as error:
        raise guards.not_finite(op, inputs) from error
    except UnknownData as unknown:  # only while `record` runs: a graph without numbers
        result, out = (math.nan,) * (len(operands) + 1), Value(0.0)
        out.data = unknown.forgive(out)
    out.parents, out._locals = operands, result[1:]  # type: ignore[assignment]
    if constants:
        out.parents, out._locals = _without_constants(operands, result[1:])
    out._op, out._rule, out._operands = op, rule, operands
    return out


def topological_order(root: Value) -> list[Value]:
    """Every Value that `root` was computed from, each after its parents, and `root` last."""
    order, seen = [], set()
    stack = [(root, iter(root.parents))]  # our own stack, since Python's ends near depth 1000
    while stack:
        node, parents = stack[-1]
        for parent in parents:
            key = parent if type(parent) is Value else id(parent)  # a subclass may redefine ==
            if key not in seen:
                seen.add(key)
                stack.append((parent, iter(parent.parents)))
                break
        else:  # all its parents are placed
            order.append(node)
            stack.pop()
    return order


def backpropagate(order: list[Value]) -> None:
    """Start with a gradient of 1 at the result, and take the chain rule back from there."""
    for node in order:
        if node.parents:  # leaves accumulate; computed nodes start afresh
            node.grad = 0.0
    order[-1].grad += 1.0
    for node in reversed(order):
        node._backward()


# That is all of backpropagation. The rest of this file is small print.


def _without_constants(operands: tuple[Any, ...], slopes: tuple[float, ...]) -> tuple[Any, Any]:
    """A plain number is no node, and needs no gradient."""
    is_node = [isinstance(operand, Value) for operand in operands]
    return tuple(compress(operands, is_node)), tuple(compress(slopes, is_node))


def has_own_backward(node: Value) -> bool:
    """Whether someone has replaced the node's `_backward`, as micrograd scripts do."""
    return getattr(node._backward, "__func__", None) is not Value._backward


def _probe(node: Value) -> tuple[float, ...]:
    """The local derivatives of a hand-made op: what its closure makes of a gradient of 1."""
    saved = {v: v.grad for v in (node, *node.parents)}
    try:
        for v in saved:
            v.grad = 1.0 if v is node else 0.0
        node._backward()
        received = {parent: parent.grad for parent in node.parents}
        return tuple(received.pop(parent, 0.0) for parent in node.parents)
    finally:
        for v, grad in saved.items():
            v.grad = grad


_OPERAND = (Value, *REAL)


def _operator(op: str, rule: Rule, a: Value | float, b: Value | float) -> Value:
    """`apply`, except that an array gets its turn to broadcast the operator."""
    if isinstance(a, _OPERAND) and isinstance(b, _OPERAND):
        return apply(op, rule, a, b)
    return NotImplemented


def _data(x: Value | float) -> float:
    return x.data if isinstance(x, Value) else x
