"""Seconds from a big graph to its SVG: python tests/bench/pictures.py"""

import timeit

import numpy as np

import tinygrad_edu as tg

net = tg.MLP(2, [16, 16, 1], seed=0)
loss = tg.mean(tg.squared_error(net(x), y) for x, y in zip(*tg.toy_data("moons", 100)))
start = end = tg.Value(1)
for _ in range(100_000):
    end = end + 1
loss.backward()
end.backward()
wide, pixels = tg.MLP(784, [64, 10], seed=0), np.linspace(0, 1, 784)

PICTURES = {
    "`draw_dot` of a loss over 100 points, 2-16-16-1": lambda: tg.draw_dot(loss),
    "`draw_dot` of a chain of 100,000 ops": lambda: tg.draw_dot(end),
    "the same with `highlight`": lambda: tg.draw_dot(end, highlight=start),
    "`error_flow` and `draw_flow` of 784-64-10": lambda: tg.draw_flow(
        tg.error_flow(wide, pixels, 3, "cross_entropy")
    ),
}
print("| picture | seconds |\n| --- | --: |")
for name, draw in PICTURES.items():
    runs = timeit.repeat(lambda draw=draw: draw().pipe("svg"), "gc.enable()", number=1, repeat=5)
    print(f"| {name} | {np.median(runs):.2f} |")
