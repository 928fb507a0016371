"""Seconds from a big graph to its SVG: python tests/bench/pictures.py"""

import re
import sys
import timeit
from pathlib import Path

import numpy as np

import tinygrad_edu as tg

sys.path.append(str(Path(__file__).parents[1]))
import graphs


def seconds(draw, repeat):
    return np.median(timeit.repeat(draw, "gc.enable()", number=1, repeat=repeat))


def of_graph(name, graph, repeat=3):
    graph[0].backward()
    svgs = []
    taken = seconds(lambda: svgs.append(graphs.call(tg.draw_dot, graph).pipe("svg")), repeat)
    size = int(re.search(rb"([\d,]+) Values\.", svgs[0])[1].replace(b",", b""))
    print(f"| `draw_dot` of {name} | {size:,} | {taken:.2f} | {1e6 * taken / size:.0f} |")


print("| picture | Values | seconds | µs a Value |\n| --- | --: | --: | --: |")
SIZES = 2, 16, 16, 1
for engine, whose in (tg.Value, "our"), (graphs.Node, "a learner's"):
    for rows, repeat in (104, 3), (1040, 1):
        name = f"2-16-16-1 on {rows:,} rows, written out on {whose} engine"
        of_graph(name, graphs.written(SIZES, rows, engine), repeat)
of_graph("lesson 14's GPT on 14 letters", graphs.gpt(14))
of_graph("a chain", graphs.chain(70_000), 1)

wide, pixels = tg.MLP(784, [64, 10], seed=0), np.linspace(0, 1, 784)
taken = seconds(lambda: tg.draw_flow(tg.error_flow(wide, pixels, 3, "cross_entropy")).pipe(), 3)
print(f"| `error_flow` and `draw_flow` of 784-64-10 | | {taken:.2f} | |")
