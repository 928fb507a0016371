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
from typing import Any, NoReturn

from . import guards, rules
from .support.attributes import replaced
from .support.errors import REAL, UnknownData, real

Rule = Callable[..., tuple[float, ...]]
How = tuple[str, Rule | None, Any]  # an op's name, its rule, and its operands or None for `parents`


class Value:
    """A float `data`, and `grad`: the derivative of the last result with respect to it."""

    # Slots keep a node small and quick. "__dict__" still lets you add attributes of your own.
    __slots__ = ("data", "grad", "label", "parents", "_locals", "_how", "__dict__", "__weakref__")

    def __init__(
        self, data: float, _children: Iterable[Value] = (), _op: str = "", label: str = ""
    ) -> None:
        self.data = real(data)
        self.grad = 0.0
        self.label = label
        self.parents: tuple[Value, ...] = ()
        self._locals: tuple[float, ...] = ()  # ∂self/∂parent, for each parent
        self._how: How = (_op, None, None) if _op else _LEAF  # for pictures, and for the tape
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

    # Each op only hands its rule to `apply`, which follows this class.

    def __add__(self, other: Value | float) -> Value:
        return _operator(_ADD, self, other)

    def __sub__(self, other: Value | float) -> Value:
        return _operator(_SUB, self, other)

    def __mul__(self, other: Value | float) -> Value:
        return _operator(_MUL, self, other)

    def __truediv__(self, other: Value | float) -> Value:
        return _operator(_DIV, self, other)

    def __pow__(self, other: Value | float) -> Value:
        op = "**" if isinstance(other, Value) else f"**{other}"
        return _operator((op, rules.power, None), self, other)

    def __radd__(self, other: float) -> Value:
        return _mixed(_ADD, other, self)

    def __rsub__(self, other: float) -> Value:
        return _mixed(_SUB, other, self)

    def __rmul__(self, other: float) -> Value:
        return _mixed(_MUL, other, self)

    def __rtruediv__(self, other: float) -> Value:
        return _mixed(_DIV, other, self)

    def __rpow__(self, other: float) -> Value:
        return _mixed(("**", rules.power, None), other, self)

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
    def _op(self) -> str:
        return self._how[0]

    @_op.setter
    def _op(self, name: str) -> None:
        _, rule, operands = getattr(self, "_how", _LEAF)
        self._how = name, rule, operands

    @property
    def _rule(self) -> Rule | None:
        return self._how[1]

    @property
    def _operands(self) -> tuple[Value | float, ...]:
        """What the rule was run on: the parents, and any plain numbers in their places."""
        return self._how[2] or (self.parents if self._how[1] else ())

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

    def __setstate__(self, state: tuple[dict[str, Any] | None, dict[str, Any]]) -> None:
        own, slots = state[0] or {}, dict(state[1])
        if "_how" not in slots:  # earlier releases pickled its three parts
            slots["_how"] = slots.pop("_op"), slots.pop("_rule"), slots.pop("_operands")
        for name, value in (own | slots).items():
            setattr(self, name, value)

    def __float__(self) -> NoReturn:
        raise guards.cuts_the_graph()

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={self.grad})"


def topological_order(root: Value) -> list[Value]:
    """Every Value that `root` was computed from, each after its parents, and `root` last."""
    order, seen, path = [], set(), []  # no recursion: Python's ends near depth 1000
    node, unvisited = root, iter(root.parents)
    while True:
        for parent in unvisited:
            key = parent if type(parent) is Value else id(parent)  # a subclass may redefine ==
            if key not in seen:
                seen.add(key)
                path.append((node, unvisited))
                node, unvisited = parent, iter(parent.parents)
                break
        else:  # all of this node's parents are placed
            order.append(node)
            if not path:
                return order
            node, unvisited = path.pop()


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


def apply(op: str, rule: Rule, *operands: Value | float) -> Value:
    """Run `rule` on the operands, and return the result as a new node of the graph."""
    inputs: list[float] = []
    constants = []
    for operand in operands:
        if isinstance(operand, Value):
            inputs.append(operand.data)
        else:
            constants.append(len(inputs))
            inputs.append(real(operand))  # the same number, checked to be finite
    try:
        result = rule(*inputs)  # the value, then one local derivative per operand
        make, value = new_node, real(result[0])
    except (ArithmeticError, ValueError) as error:
        raise guards.not_finite(op, inputs) from error
    except UnknownData as unknown:  # only while `record` runs: a graph without numbers
        make, value, result = unknown.forgive(), math.nan, (math.nan,) * (len(operands) + 1)
    if not constants:
        return make(value, operands, result[1:], (op, rule, None))
    parents, slopes = list(operands), list(result[1:])
    for place in reversed(constants):  # a plain number is no node, and needs no gradient
        del parents[place], slopes[place]
    return make(value, tuple(parents), tuple(slopes), (op, rule, operands))


def new_node(data: Any, parents: Any, slopes: Any, how: How, kind: type = Value) -> Value:
    """Every result of an op is made here."""
    out: Value = _blank(kind)
    out.data = data
    out.grad = 0.0
    out.label = ""
    out.parents = parents
    out._locals = slopes
    out._how = how
    return out


# That is all of backpropagation. The rest of this file is small print.

_blank = object.__new__
_LEAF = "", None, None
_ADD, _SUB = ("+", rules.add, None), ("-", rules.sub, None)
_MUL, _DIV = ("*", rules.mul, None), ("/", rules.div, None)
_OPERAND: Any = (Value, *REAL)


def _operator(how: Any, a: Value, b: Any) -> Value:
    """`apply` for `a + b` and the like. Most nodes come from two Values, which need few checks."""
    if isinstance(b, Value) and type(a.data) is type(b.data) is float:
        try:
            value, da, db = how[1](a.data, b.data)
        except (ArithmeticError, ValueError):
            value = math.nan  # `apply` will say what is wrong
        if value - value == 0.0:  # it is finite
            # All sums share one pair, which leaves the garbage collector less to look through.
            return new_node(value, (a, b), (1.0, 1.0) if da == db == 1.0 else (da, db), how)
    return _mixed(how, a, b)


def _mixed(how: Any, a: Any, b: Any) -> Value:
    if isinstance(a, _OPERAND) and isinstance(b, _OPERAND):
        return apply(how[0], how[1], a, b)
    return NotImplemented  # type: ignore[no-any-return]  # an array gets its turn to broadcast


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
