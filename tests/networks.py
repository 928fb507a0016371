"""Networks as students write them, as source text in which a line can be swapped for another."""

import random

import engines

LECTURE = """
import random

class Neuron:
    def __init__(self, nin, bend):
        self.w = [Value(random.uniform(-1, 1)) for _ in range(nin)]
        self.b = Value(random.uniform(-1, 1))
        self.bend = bend
    def __call__(self, x):
        z = sum((w * xi for w, xi in zip(self.w, x)), self.b)
        return z.tanh() if self.bend else z
    def parameters(self):
        return self.w + [self.b]

class Layer:
    def __init__(self, nin, nout, bend):
        self.neurons = [Neuron(nin, bend) for _ in range(nout)]
    def __call__(self, x):
        return [neuron(x) for neuron in self.neurons]
    def parameters(self):
        return [p for neuron in self.neurons for p in neuron.parameters()]

class MLP:
    def __init__(self, nin, nouts):
        sizes = [nin, *nouts]
        self.layers = [Layer(sizes[k], n, k < len(nouts) - 1) for k, n in enumerate(nouts)]
    def __call__(self, x):
        h = x
        for layer in self.layers:
            h = layer(h)
        return h[0] if len(h) == 1 else h
    def parameters(self):
        return [p for layer in self.layers for p in layer.parameters()]
    def zero_grad(self):
        for p in self.parameters(): p.grad = 0.0
"""

MATRICES = """
import random

def new(n): return [Value(random.gauss(0, 1)) for _ in range(n)]

class MLP:
    def __init__(self, nin, nouts):
        self.offsets = [new(n) for n in nouts]
        self.tables = [[new(n) for _ in range(m)] for m, n in zip([nin, *nouts], nouts)]
    def forward(self, x):
        for k, (table, offset) in enumerate(zip(self.tables, self.offsets), 1):
            x = [sum((row[j] * xi for row, xi in zip(table, x)), b) for j, b in enumerate(offset)]
            x = [z.relu() for z in x] if k < len(self.tables) else x
        return x
    def parameters(self):
        for rows in [*self.tables, self.offsets]:
            for row in rows: yield from row
"""

ARRAYS = """
import numpy as np

class Tensor:
    def __init__(self, data, parents=(), shares=()):
        self.data, self.parents, self.shares = np.array(data, float), parents, shares
        self.grad = np.zeros_like(self.data)
    def _op(self, other, value, da, db):
        other = other if isinstance(other, Tensor) else Tensor(other)
        a, b = self.data, other.data
        return Tensor(value(a, b), (self, other), (lambda g: da(g, a, b), lambda g: db(g, a, b)))
    def __add__(self, o): return self._op(o, np.add, lambda g, a, b: g, lambda g, a, b: g)
    def __mul__(self, o):
        return self._op(o, np.multiply, lambda g, a, b: g * b, lambda g, a, b: g * a)
    def __matmul__(self, o):
        return self._op(o, np.matmul, lambda g, a, b: g @ b.T, lambda g, a, b: a.T @ g)
    def sum(self): return Tensor(self.data.sum(), (self,), (lambda g: g + 0 * self.data,))
    def tanh(self):
        t = np.tanh(self.data)
        return Tensor(t, (self,), (lambda g: g * (1 - t * t),))
    def backward(self):
        order = []
        def visit(n):
            if n not in order:
                for p in n.parents: visit(p)
                order.append(n)
        visit(self)
        self.grad = np.ones_like(self.data)
        for n in reversed(order):
            for p, share in zip(n.parents, n.shares):
                g = np.asarray(share(n.grad))
                g = g.sum(tuple(range(g.ndim - p.data.ndim)))
                ones = tuple(k for k, size in enumerate(p.data.shape) if size == 1)
                p.grad = p.grad + g.sum(ones, keepdims=True)

class MLP:
    def __init__(self, nin, nouts):
        self.Ws = [Tensor(np.random.randn(m, n)) for m, n in zip([nin, *nouts], nouts)]
        self.bs = [Tensor(np.random.randn(1, n)) for n in nouts]
    def __call__(self, x):
        for W, b in zip(self.Ws[:-1], self.bs):
            x = (x @ W + b).tanh()
        return x @ self.Ws[-1] + self.bs[-1]
    def parameters(self):
        return self.Ws + self.bs
"""


def source(*swaps, text=LECTURE, style="micrograd", bugs=()):
    for old, new in zip(swaps[::2], swaps[1::2]):
        assert old in text, old
        text = text.replace(old, new)
    names = engines.STYLES[style]
    return engines.source(style, *bugs) + text.replace("p.grad", f"p.{names.grad}")


def network(*swaps, sizes=(3, [4, 4, 1]), **options):
    variables = {"__name__": "student"}
    exec(compile(source(*swaps, **options), "student.py", "exec"), variables)
    random.seed(0)
    variables["np"].random.seed(0)
    return variables["MLP"](*sizes)


# The exercise's step 10, for a network whose last layer gives a list.
TRAIN = """
def train(net, rows, targets, steps, rate):
    for _ in range(steps):
        loss = sum((net(x)[0] - y) ** 2 for x, y in zip(rows, targets))
        net.zero_grad()
        loss.backward()
        for p in net.parameters(): p.data -= rate * p.grad
"""
