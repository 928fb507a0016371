"""What several test modules build on."""

import xml.etree.ElementTree as ET

import numpy as np
from ops import OPS

from tinygrad_edu import MLP
from tinygrad_edu.nn import activations

ACTIVATIONS = list(activations.ACTIVATIONS)


def random_function(rng, leaves, depth=3):
    """A random expression over the leaves, as a function that builds it."""
    if depth == 0:
        leaf = rng.choice(leaves)
        return lambda: leaf
    arity = rng.choice([1, 2, 2])
    op = rng.choice([op for op in OPS.values() if op.arity == arity and op.honest])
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
