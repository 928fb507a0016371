"""What second derivatives cost, in forward-and-backward passes: python tests/bench/hvp.py"""

import sys
import time
from functools import partial

import numpy as np

sys.modules["numba"] = None  # as on the default install
import tinygrad_edu as tg  # noqa: E402


def network(activation, sizes, loss, n):
    net = tg.MLP(2, sizes, activation=activation, seed=0)
    X, y = (a.tolist() for a in tg.toy_data("moons", n))
    return lambda: tg.mean(map(loss, map(net, X), y)), net.parameters()


def chain(step, n):
    x, w = tg.Value(0.5), tg.Value(0.9)

    def f():
        h = x
        for _ in range(100 * n):
            h = step(h, w)
        return h

    return f, [x, w]


def seconds(*jobs):
    """The least time of each. They take turns, so that a busy spell slows all alike."""
    times = np.empty((5, len(jobs)))
    for run, k in np.ndindex(times.shape):
        start = time.process_time()
        jobs[k]()
        times[run, k] = time.process_time() - start
    return times.min(axis=0)


GRAPHS = {
    "2-16-16-1, tanh": partial(network, "tanh", [16, 16, 1], tg.squared_error),
    "2-16-16-1, ReLU": partial(network, "relu", [16, 16, 1], tg.logistic_loss),
    "2-8-10, cross-entropy": partial(network, "sigmoid", [8, 10], tg.cross_entropy),
    "a chain of h·w + 1": partial(chain, lambda h, w: h * w + 1),
    "a chain of tanh alone": partial(chain, lambda h, w: h.tanh()),
}
print("| graph | nodes | one pass, ms | `hvp`, passes | `create_graph`, passes |")
print("| --- | --: | --: | --: | --: |")
for name, make in GRAPHS.items():
    for n in (8, 80):
        f, wrt = make(n)
        one, product, graph = seconds(  # each with its forward pass
            lambda f=f: f().backward(),
            lambda f=f, wrt=wrt: tg.hvp(f(), wrt, np.ones(len(wrt))),
            lambda f=f, wrt=wrt: tg.grad(f(), wrt, create_graph=True),
        )
        cells = f"{len(tg.topological_order(f())):,} | {1000 * one:.1f}"
        print(f"| {name} | {cells} | {product / one:.1f} | {graph / one:.1f} |")

net, start = tg.MLP(2, [16, 16, 1], activation="tanh", seed=0), time.process_time()
tg.curvature(net, *tg.toy_data("moons", 200))
print(f"\n`curvature` of 2-16-16-1 on 200 rows: {time.process_time() - start:.1f} s")
