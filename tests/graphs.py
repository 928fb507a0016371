"""Large graphs of the kinds that a course builds. Each gives its loss and its variables."""

import math
import random
from functools import reduce
from pathlib import Path
from types import SimpleNamespace

import tinygrad_edu as tg
from tinygrad_edu import MLP, Layer, Value


class Node:
    """A learner's engine: parents in a set, closures, and every plain number wrapped anew."""

    def __init__(self, data, parents=(), op="", slopes=()):
        self.data, self.grad, self._prev, self._op = data, 0.0, set(parents), op

        def backward():
            for parent, slope in zip(parents, slopes):
                parent.grad += slope * self.grad

        self._backward = backward

    def __add__(self, other):
        other = other if isinstance(other, Node) else Node(other)
        return Node(self.data + other.data, (self, other), "+", (1, 1))

    def __mul__(self, other):
        other = other if isinstance(other, Node) else Node(other)
        return Node(self.data * other.data, (self, other), "*", (other.data, self.data))

    def __pow__(self, k):
        return Node(self.data**k, (self,), f"**{k}", (k * self.data ** (k - 1),))

    def __sub__(self, other):
        return self + other * -1

    def tanh(self):
        t = math.tanh(self.data)
        return Node(t, (self,), "tanh", (1 - t * t,))

    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        order, seen, stack = [], set(), [(self, False)]
        while stack:
            node, is_done = stack.pop()
            if is_done:
                order.append(node)
            elif node not in seen:
                seen.add(node)
                stack += [(node, True), *((parent, False) for parent in node._prev)]
        self.grad = 1.0
        for node in reversed(order):
            node._backward()


class Written:
    """Dense layers with their sums written out, on any engine. The last has no activation."""

    def __init__(self, sizes, engine=Node, seed=0):
        rng = random.Random(seed)

        def neuron(n):
            w = [engine(rng.uniform(-1, 1)) for _ in range(n)]
            return SimpleNamespace(w=w, b=engine(rng.uniform(-1, 1)))

        self.layers = [[neuron(a) for _ in range(b)] for a, b in zip(sizes, sizes[1:])]

    def __call__(self, x):
        for layer in self.layers:
            x = [sum((w * v for w, v in zip(unit.w, x)), unit.b) for unit in layer]
            x = x if layer is self.layers[-1] else [z.tanh() for z in x]
        return x


def data(rows, columns, seed=1):
    rng = random.Random(seed)
    return [[rng.uniform(-2, 2) for _ in range(columns)] for _ in range(rows)]


def matrix(rows, columns, seed, scale=0.25):
    return [[Value(scale * x) for x in row] for row in data(rows, columns, seed)]


def squares(net, X, Y):
    outputs = [tg.autodiff.ops.as_list(net(x)) for x in X]
    return sum((f - y) ** 2 for fs, ys in zip(outputs, Y) for f, y in zip(fs, ys))


def written(sizes=(3, 4, 4, 1), rows=4, engine=Node):
    net = Written(sizes, engine)
    return squares(net, data(rows, sizes[0]), data(rows, sizes[-1], 2)), {"net": net}


def mlp(sizes=(3, 4, 4, 1), rows=4):
    net = MLP(sizes[0], sizes[1:], activation="tanh", seed=0)
    return squares(net, data(rows, sizes[0]), data(rows, sizes[-1], 2)), {"net": net}


def autoencoder(rows=5):
    encoder, decoder = MLP(8, [5, 2], activation="tanh", seed=0), MLP(2, [5, 8], seed=1)
    X = data(rows, 8)
    loss = tg.mean(tg.squared_error(decoder(encoder(x)), x) for x in X)
    return loss, {"encoder": encoder, "decoder": decoder}


def residual(rows=4, depth=2):
    first, last = Layer(3, 6, activation="linear", seed=0), Layer(6, 3, nonlin=False, seed=1)
    blocks = [MLP(6, [8, 6], activation="tanh", seed=k) for k in range(depth)]

    def net(x):
        x = first(x)
        for block in blocks:
            x = [a + b for a, b in zip(x, block(x))]
        return last(x)

    loss = tg.mean(tg.cross_entropy(net(x), k % 3) for k, x in enumerate(data(rows, 3)))
    return loss, {"first": first, "blocks": blocks, "last": last}


def convolution(rows=3):
    filters, head = Layer(9, 2, seed=3), Layer(8, 3, nonlin=False, seed=1)
    square = [(0, 0), (0, 1), (1, 0), (1, 1)]

    def net(image):
        def at(r, c):
            return filters([image[6 * (r + i) + c + j] for i in range(3) for j in range(3)])

        pools = [zip(*(at(2 * r + i, 2 * c + j) for i, j in square)) for r, c in square]
        return head([reduce(tg.maximum, four) for pool in pools for four in pool])

    loss = tg.mean(tg.cross_entropy(net(x), k % 3) for k, x in enumerate(data(rows, 36)))
    return loss, {"filters": filters, "head": head}


def gated(turns=50, width=4):
    kinds = {"update": "sigmoid", "reset": "sigmoid", "new": "tanh"}
    gru = SimpleNamespace(
        **{k: Layer(width + 1, width, activation=g, seed=len(k)) for k, g in kinds.items()}
    )
    head, h = Layer(width, 1, nonlin=False, seed=0), [0.1] * width
    for x in data(turns, 1):
        z, r = gru.update(x + h), gru.reset(x + h)
        new = gru.new(x + [a * b for a, b in zip(r, h)])
        h = [(1 - a) * b + a * c for a, b, c in zip(z, h, new)]
    return (head(h) - 1) ** 2, {"gru": gru, "head": head}


def gpt(letters=14, width=16):
    """The model of the lesson, untrained."""
    lesson = (Path(__file__).parents[1] / "examples/14_gpt.py").read_text("utf-8")
    code = lesson[lesson.index("def matrix") : lesson.index("# ## Train it")]
    known = {"WIDTH": width, "HEADS": 4, "PLACES": 16, "letters": range(16), **vars(tg)}
    exec(code, known := known | {"rng": random.Random(0), "__name__": "lesson"})
    model, word = known["GPT"](), [(5 * k) % 11 for k in range(letters + 1)]
    return tg.mean(map(tg.cross_entropy, model(word[:-1]), word[1:])), {"gpt": model}


def chain(ops=1000):
    x = y = Value(0.5)
    for k in range(ops // 2):
        y = (y * 1.01).tanh() if k % 3 else (y + 0.3).sin()
    return y, {"x": x}


def dead(rows=12):
    net = MLP(2, [8, 8, 1], seed=1)
    for k in 1, 4, 5:
        net.layers[0].neurons[k].b.data = -9
    return squares(net, data(rows, 2), data(rows, 1, 2)), {"net": net}


def call(tool, graph, backward=True, **options):
    """`tool(loss)`, from a script that has the graph's variables and no others."""
    loss, variables = graph
    if backward and not loss.grad:
        loss.backward()
    script = {**variables, "loss": loss, "_tool": tool, "_options": options}
    return eval("_tool(loss, **_options)", script)
