"""An engine of arrays as source text, in which a bug can be planted by replacing a phrase."""

SOURCE = """
import numpy as np

def summed_back(g, shape):
    while g.ndim > len(shape):
        g = g.sum(axis=0)
    return g.sum(tuple(k for k, n in enumerate(shape) if n == 1), keepdims=True)

class Tensor:
    def __init__(self, data, parents=(), op="", label=""):
        self.data, self.grad = np.array(data, np.float64), None
        self.parents, self.op, self.label, self.step = parents, op, label, lambda g: None

    def take(self, g):
        if self.grad is None:
            self.grad = np.array(g)
        else:
            self.grad += g

    def result(self, op, data, *shares):
        out = Tensor(data, [p for p, _ in shares], op)
        out.step = lambda g: [p.take(share(g)) for p, share in shares]
        return out

    def binary(self, op, other, f, da, db):
        other = other if isinstance(other, Tensor) else Tensor(other)
        x, y = self.data, other.data
        def share(d, like):
            same = like.shape == f(x, y).shape
            return lambda g: d(g, x, y) if same else summed_back(d(g, x, y), like.shape)
        return self.result(op, f(x, y), (self, share(da, x)), (other, share(db, y)))

    def __add__(self, other):
        return self.binary("+", other, np.add, lambda g, x, y: g, lambda g, x, y: g)

    def __mul__(self, other):
        return self.binary("*", other, np.multiply, lambda g, x, y: g * y, lambda g, x, y: g * x)

    def __sub__(self, other):
        return self + other * -1

    def __matmul__(self, other):
        x, y = self.data, other.data
        return self.result("@", x @ y, (self, lambda g: g @ y.T), (other, lambda g: x.T @ g))

    def relu(self):
        return self.result("relu", np.maximum(self.data, 0), (self, lambda g: g * (self.data > 0)))

    def sum(self, axis=None, keepdims=False):
        def spread(g):
            g = g if keepdims or axis is None else np.expand_dims(g, axis)
            return g + np.zeros(self.data.shape)
        return self.result("sum", self.data.sum(axis, keepdims=keepdims), (self, spread))

    def mean(self, axis=None, keepdims=False):
        total = self.sum(axis, keepdims)
        return total * (total.data.size / self.data.size)

    @property
    def T(self):
        return self.result("T", self.data.T, (self, lambda g: g.T))

    def reshape(self, *shape):
        back = lambda g: g.reshape(self.data.shape)
        return self.result("reshape", self.data.reshape(shape), (self, back))

    def __getitem__(self, index):
        def scatter(g):
            whole = np.zeros(self.data.shape)
            np.add.at(whole, index, g)
            return whole
        return self.result("[]", self.data[index], (self, scatter))

    def backward(self):
        order = []
        def visit(node):
            if not any(node is seen for seen in order):
                for parent in node.parents:
                    visit(parent)
                order.append(node)
        visit(self)
        self.grad = np.ones(self.data.shape)
        for node in reversed(order):
            node.step(node.grad)
"""


def tensor(*changes):
    """The class, with each (old, new) pair of phrases replaced."""
    source, variables = SOURCE, {}
    for old, new in changes:
        assert old in source
        source = source.replace(old, new)
    exec(source, variables)
    return variables["Tensor"]
