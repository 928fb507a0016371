"""A scalar engine cut down for speed: slots, tuples of parents and slopes, and no checks."""

import math


class Lean:
    __slots__ = ("data", "grad", "parents", "slopes")

    def __init__(self, data, parents=(), slopes=()):
        self.data, self.grad, self.parents, self.slopes = data, 0.0, parents, slopes

    def __add__(self, other):
        if isinstance(other, Lean):
            return Lean(self.data + other.data, (self, other), (1.0, 1.0))
        return Lean(self.data + other, (self,), (1.0,))

    def __mul__(self, other):
        if isinstance(other, Lean):
            return Lean(self.data * other.data, (self, other), (other.data, self.data))
        return Lean(self.data * other, (self,), (other,))

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, n):
        return Lean(self.data**n, (self,), (n * self.data ** (n - 1),))

    def exp(self):
        value = math.exp(self.data)
        return Lean(value, (self,), (value,))

    def log(self):
        return Lean(math.log(self.data), (self,), (1 / self.data,))

    def relu(self):
        return Lean(max(self.data, 0.0), (self,), (float(self.data > 0),))

    def backward(self):
        order = []
        _visit(self, set(), order)
        self.grad = 1.0
        for node in reversed(order):
            for parent, slope in zip(node.parents, node.slopes):
                parent.grad += slope * node.grad


def _visit(node, seen, order):
    seen.add(node)
    for parent in node.parents:
        if parent not in seen:
            _visit(parent, seen, order)
    order.append(node)
