"""The exercises as a student fills them in: what takes the place of each stub, in their order."""

import re
import textwrap

from tinygrad_edu.course.weeks import EXAMPLES, WEEKS


def op(value, parents, name, *shares, make="Value"):
    lines = "".join(f"    {parent}.grad += {share}\n" for parent, share in zip(parents, shares))
    return (
        f"out = {make}({value}, ({', '.join(parents)},), {name!r})\n"
        f"def back():\n{lines}out._backward = back\nreturn out"
    )


ONE, TWO = ["self"], ["self", "other"]
WRAP = "other = other if isinstance(other, Value) else Value(other)\n"
BACKWARD = """order, seen = [], set()
def visit(node):
    if node not in seen:
        seen.add(node)
        for parent in node._prev:
            visit(parent)
        order.append(node)
visit(self)
self.grad = 1.0
for node in reversed(order):
    node._backward()"""
# For each week and step, the bodies of its stubs.
BODIES = {
    1: {
        "forward": [
            WRAP + op("self.data + other.data", TWO, "+", "out.grad", "out.grad"),
            WRAP + op("self.data * other.data", TWO, "*", "other.data * out.grad", "self.data * out.grad"),
        ],
        "backward": [BACKWARD],
        "plain numbers": ["return self + other", "return self * other"],
    },
    2: {
        "power": [op("self.data**exponent", ONE, "**", "exponent * self.data ** (exponent - 1) * out.grad")],
        "exp": [op("math.exp(self.data)", ONE, "exp", "out.data * out.grad")],
        "tanh": [op("math.tanh(self.data)", ONE, "tanh", "(1 - out.data**2) * out.grad")],
        "relu": [op("max(self.data, 0.0)", ONE, "relu", "(self.data > 0) * out.grad")],
        "minus": ["return self * -1", "return self + -other", "return -self + number"],
        "division": ["return self * other**-1", "return self**-1 * number"],
        "neuron": [
            "self.w = [Value(random.uniform(-1, 1)) for _ in range(nin)]\n"
            "self.b, self.nonlin = Value(random.uniform(-1, 1)), nonlin",
            "z = sum((w * xi for w, xi in zip(self.w, x)), self.b)\n"
            "return z.tanh() if self.nonlin else z",
            "return self.w + [self.b]",
        ],
        "layer": [
            "self.neurons = [Neuron(nin, nonlin) for _ in range(nout)]",
            "return [neuron(x) for neuron in self.neurons]",
            "return [p for neuron in self.neurons for p in neuron.parameters()]",
        ],
        "network": [
            "sizes, last = [nin, *nouts], len(nouts) - 1\n"
            "self.layers = [Layer(sizes[k], n, k < last) for k, n in enumerate(nouts)]",
            "h = x\nfor layer in self.layers:\n    h = layer(h)\nreturn h",
            "return [p for layer in self.layers for p in layer.parameters()]",
        ],
    },
    4: {
        "loss": ["return sum((net(x)[0] - y) ** 2 for x, y in zip(rows, targets))"],
        "one step": ["for p in parameters:\n    p.data -= rate * p.grad"],
        "loop": [
            "for _ in range(steps):\n    loss = squared_loss(net, rows, targets)\n"
            "    for p in net.parameters(): p.grad = 0.0\n"
            "    loss.backward()\n    descend(net.parameters(), rate)"
        ],
        "XOR": ["net = MLP(2, [4, 1])\ntrain(net, ROWS, XOR, 500, 0.05)\nreturn net"],
    },
    5: {
        "relu": [op("np.maximum(self.data, 0)", ONE, "relu", "(self.data > 0) * out.grad", make="Tensor")],
        "sum": [op("self.data.sum()", ONE, "sum", "1.0 * out.grad", make="Tensor")],
        "matrix product": [
            op("self.data @ other.data", TWO, "@", "out.grad @ other.data.T", "self.data.T @ out.grad", make="Tensor")
        ],
        "broadcasting": [
            "while shares.ndim > len(shape):\n    shares = shares.sum(axis=0)\n"
            "return shares.sum(tuple(k for k, n in enumerate(shape) if n == 1), keepdims=True)"
        ],
        "plus and times": [
            op(f"self.data {sign} other.data", TWO, sign, *shares, make="Tensor")
            for sign, shares in {
                "+": [f"summed_to(out.grad, {p}.data.shape)" for p in TWO],
                "*": [f"summed_to({q}.data * out.grad, {p}.data.shape)" for p, q in (TWO, TWO[::-1])],
            }.items()
        ],
        "batch": ["E = (X @ W1 + b1).relu() @ W2 + b2 + Y * Tensor(-1)\nreturn (E * E).sum()"],
    },
    6: {
        "linear": ["x, W = cache\nreturn dout @ W, dout.T @ x"],
        "embedding": [
            "tokens, table = cache\nd = np.zeros_like(table)\nnp.add.at(d, tokens, dout)\nreturn d"
        ],
        "softmax": ["return cache * (dout - (dout * cache).sum(1, keepdims=True))"],
        "norm": ["y, size = cache\nreturn (dout - y * (dout * y).mean(1, keepdims=True)) / size"],
        "attention": [
            "q, k, v, p = cache\nscores = softmax_backward(dout @ v.T, p) / k.shape[1] ** 0.5\n"
            "return scores @ k, scores.T @ q, p.T @ dout"
        ],
    },
}  # fmt: skip
STUB = re.compile(r"(?m)^( +)raise NotImplementedError$")


def starter(week):
    return (EXAMPLES / WEEKS[week].folder / "exercise.py").read_text("utf-8")


def solve(texts, week, skip=None, change=("", "")):
    """The texts, such as a notebook's cells, with their stubs filled in and one phrase changed."""
    steps = BODIES[week].items()
    bodies = ["raise NotImplementedError" if s == skip else b for s, own in steps for b in own]
    assert change[0] in "".join(bodies)
    left = (body.replace(*change) for body in bodies)
    return [STUB.sub(lambda stub: textwrap.indent(next(left), stub[1]), text) for text in texts]


# A usual bug for each step: a phrase of the solution, what stands there instead, and what is said.
BUGS = {
    (1, "forward"): ("self.data * other.data", "self.data + other.data", "should be 6"),
    (1, "one step back"): (".grad +=", ".grad =", "used twice"),
    (1, "backward"): ("reversed(order)", "order", "order"),
    (1, "plain numbers"): (WRAP, "", "do not work yet: a + 2, a * 2"),
    (2, "power"): ("(exponent - 1)", "exponent", "derivative"),
    (2, "exp"): ("+= out.data * out.grad", "+= out.data", "from above"),
    (2, "tanh"): ("1 - out.data**2", "1 - out.data", "derivative"),
    (2, "relu"): ("+= (self.data > 0)", "= (self.data > 0)", "overwritten"),
    (2, "minus"): ("-self + number", "self - number", "the other way"),
    (2, "division"): ("self**-1 * number", "self / number", "the other way"),
    (2, "neuron"): ("self.w + [self.b]", "self.w", "parameters"),
    (2, "layer"): ("[Neuron(nin, nonlin) for _ in range(nout)]", "[Neuron(nin, nonlin)] * nout", "weight"),
    (2, "network"): ("k < last", "True", "where tanh is used"),
    (4, "loss"): ("- y) ** 2", "- y)", "not squared"),
    (4, "one step"): ("-= rate", "+= rate", "where the loss rises"),
    (4, "loop"): ("p.grad = 0.0", "pass", "not cleared"),
    (4, "XOR"): ("[4, 1]", "[1]", "gives [0.5, 0.5, 0.5, 0.5]"),
    (5, "relu"): ("(self.data > 0) * out.grad", "out.grad", "gradient of a"),
    (5, "sum"): ("+= 1.0 * out.grad", "= np.full(self.data.shape, out.grad)", "used twice"),
    (5, "matrix product"): ("@ other.data.T", "@ other.data", "gradient of a"),
    (5, "broadcasting"): ("shares.sum(axis=0)", "shares.mean(axis=0)", "should give"),
    (5, "plus and times"): ("summed_to(out.grad, other.data.shape)", "out.grad", "With equal shapes"),
    (5, "batch"): ("Y * Tensor(-1)", "Y", "is right"),
    (6, "linear"): ("dout.T @ x", "x.T @ dout", "gradient of W"),
    (6, "embedding"): ("np.add.at(d, tokens, dout)", "d[tokens] += dout", "gradient of table"),
    (6, "softmax"): ("(dout - (dout * cache).sum(1, keepdims=True))", "(1 - cache) * dout", "gradient of x"),
    (6, "norm"): ("(dout - y * (dout * y).mean(1, keepdims=True))", "dout", "gradient of x"),
    (6, "attention"): (" / k.shape[1] ** 0.5", "", "times the true"),
}  # fmt: skip


def solution(week, **options):
    return solve([starter(week)], week, **options)[0]
