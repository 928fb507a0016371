"""The scalar engine beside micrograd, and on ever longer chains: python tests/bench/engine.py

Each measurement runs in a process of its own, so that no engine pays for another's garbage.
"""

import gc
import importlib
import multiprocessing
import random
import statistics
import sys
import time
import tracemalloc

ROUNDS, STEPS = 5, 8


def step_function(variant):
    """One full step on 100 points: MLP(2, [16, 16, 1]), hinge loss, L2, gradient descent."""
    package = "micrograd" if variant == "micrograd" else "tinygrad_edu"
    nn, Value = (importlib.import_module(f"{package}.{m}") for m in ("nn", "engine"))
    Value = Value.Value
    random.seed(1337)
    model = nn.MLP(2, [16, 16, 1])
    X = [[random.gauss(0, 1), random.gauss(0, 1)] for _ in range(100)]
    y = [1.0 if a * b > 0 else -1.0 for a, b in X]

    def bare(x):
        for layer in model.layers:
            x = [sum((w * xi for w, xi in zip(n.w, x)), n.b) for n in layer.neurons]
            x = [z.relu() if n.nonlin else z for z, n in zip(x, layer.neurons)]
        return x[0]

    net = bare if variant == "bare * and +" else model

    def step():  # the same script for every variant
        start = time.perf_counter()
        scores = [net([Value(xi) for xi in x]) for x in X]
        loss = sum((1 + -yi * s).relu() for yi, s in zip(y, scores)) * (1 / len(X))
        loss = loss + 1e-4 * sum(p * p for p in model.parameters())
        middle = time.perf_counter()
        model.zero_grad()
        loss.backward()
        end = time.perf_counter()
        for p in model.parameters():
            p.data -= 0.1 * p.grad
        return loss.data, middle - start, end - middle

    return step


def measure(variant, collector):
    sys.setrecursionlimit(10_000)  # micrograd recurses
    step = step_function(variant)
    step()
    if not collector:
        gc.disable()
    start = time.perf_counter()
    losses, forward, backward = zip(*[step() for _ in range(STEPS)])
    seconds = (time.perf_counter() - start) / STEPS
    gc.collect()
    tracemalloc.start()
    step()
    return seconds, sum(backward) / sum(forward), tracemalloc.get_traced_memory()[1], losses[-1]


def chain(n, trace):
    from tinygrad_edu import Value

    if trace:
        tracemalloc.start()
    start = time.perf_counter()
    x = y = Value(1.0)
    for _ in range(n):
        y = y + 1.0
    y.backward()
    del y
    assert x.grad == 1
    return tracemalloc.get_traced_memory() if trace else time.perf_counter() - start


def main():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        variants = ("micrograd", "tinygrad_edu", "bare * and +")
        for collector in (True, False):
            rounds = [
                [pool.apply(measure, (v, collector)) for v in variants] for _ in range(ROUNDS)
            ]
            medians = [[statistics.median(x) for x in zip(*runs)] for runs in zip(*rounds)]
            print(f"\ngarbage collector {'on' if collector else 'off'}")
            print("                ms/step  speed-up  backward/forward  peak MB  of micrograd's")
            base_seconds, _, base_memory, base_loss = medians[0]
            for variant, (seconds, ratio, memory, loss) in zip(variants, medians):
                assert abs(loss - base_loss) < 1e-12, "the engines disagree"
                print(
                    f"{variant:14} {seconds * 1e3:8.1f} {base_seconds / seconds:8.1f}x"
                    f" {ratio:17.2f} {memory / 1e6:8.1f}  1/{base_memory / memory:.1f}"
                )
        print("\nchain: built, run backward, freed\n      ops  us/op  peak bytes/op  bytes left")
        for n in (10_000, 100_000, 1_000_000):
            seconds, (left, peak) = pool.apply(chain, (n, False)), pool.apply(chain, (n, True))
            print(f"{n:9,} {seconds / n * 1e6:6.2f} {peak / n:14.0f} {left:11,}")


if __name__ == "__main__":
    main()
