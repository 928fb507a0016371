"""What several test modules build on."""

import xml.etree.ElementTree as ET

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import MLP
from tinygrad_edu.nn import activations

ACTIVATIONS = list(activations.ACTIVATIONS)

UNARY = [
    lambda a: -a,
    abs,
    lambda a: a**2,
    lambda a: a**3,
    lambda a: a**-1,
    lambda a: 2**a,
    *(getattr(tg.Value, name) for name in "exp log log1p sqrt sin cos tanh".split()),  # noqa: SIM905
    *(getattr(tg.Value, name) for name in ("sigmoid", "softplus", "relu", "leaky_relu")),
    lambda a: tg.logistic_loss(a, 0.3),
    lambda a: tg.hinge_loss(a, -1),
]
BINARY = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / b,
    lambda a, b: abs(a) ** b,
    tg.maximum,
    tg.minimum,
    tg.squared_error,
    lambda a, b: tg.dot([a, 2], [b, a], b),
    lambda a, b: tg.mean([a, b, 1]),
    lambda a, b: tg.logsumexp([a, b]),
    lambda a, b: tg.softmax([a, b, 0])[0],
    lambda a, b: tg.cross_entropy([a, b], 1),
]


def random_function(rng, leaves, depth=3):
    """A random expression over the leaves, as a function that builds it."""
    if depth == 0:
        leaf = rng.choice(leaves)
        return lambda: leaf
    arity = rng.choice([1, 2, 2])
    op = rng.choice([UNARY, BINARY][arity - 1])
    parts = [
        random_function(rng, leaves, rng.randrange(depth) if i else depth - 1) for i in range(arity)
    ]
    return lambda: op(*[part() for part in parts])


def xor_net():
    return MLP.from_weights([([[1, 1], [1, 1]], [0, -1]), ([1, -2], 0)])


def random_net(seed, sizes, activation="tanh", output="linear"):
    rng = np.random.default_rng(seed)
    pairs = [(rng.normal(size=(b, a)), rng.normal(size=b)) for a, b in zip(sizes, sizes[1:])]
    return MLP.from_weights(pairs, activation, output)


def svg_texts(picture):
    svg = ET.fromstring(picture.pipe("svg"))
    return [(t.text or "").replace("\xa0", " ").strip() for t in svg.findall(".//{*}text")]
