"""A GPT of plain sums beside other engines, on one core: python tests/bench/gpt.py NAMES_FILE

The file has one lower-case name per line, of at most 15 letters. Times are CPU times.
"""

import multiprocessing
import resource
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from timing import figure, print_table

# isort: split
import gpts
import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Value
from tinygrad_edu.train.examples import Order
from tinygrad_edu.train.job import Job
from tinygrad_edu.train.trainers import TapeTrainer

HELD_OUT, EPOCHS, LEAN_STEPS, ROUNDS = 1000, 5, 15, 3


def cpu(function, *args):
    start = time.process_time()
    function(*args)
    return time.process_time() - start


def seconds_per_token(train, rows):
    """In a new process, where the garbage collector has no other engine's objects to search."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(cpu, (train, rows)) / sum(len(row) - 1 for row in rows)


def ours(weights, backend, rows, epochs=1):
    return gpts.GPT(weights).train(rows, backend, epochs)


def mean_loss(model, rows):
    losses = []
    for scores, row in zip(model.predict([row[:-1] for row in rows]), rows):
        surprise = np.logaddexp.reduce(scores, axis=1) - scores[range(len(scores)), row[1:]]
        losses.append(surprise.mean())
    return np.mean(losses)


def gpt(path):
    names = Path(path).read_text(encoding="utf-8").split()
    rows = [[0, *(ord(letter) - ord("a") + 1 for letter in name), 0] for name in names]
    rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]
    held_out, rows, weights = rows[:HELD_OUT], rows[HELD_OUT:], gpts.first_weights()

    few = rows[:6]
    in_fits_order = [few[i] for i in Order(len(few), True, 0).next(1)]
    same_weights = partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-12)
    expected = gpts.lean(weights, in_fits_order)
    same_weights(gpts.lean(weights, in_fits_order, Value), expected)
    for backend in ("native", "numpy", "eager"):
        same_weights(ours(weights, backend, few), expected, err_msg=backend)

    # The lean engine runs between the others, so that a change in the machine's pace meets both.
    lean_times, script_times, eager_times = [], [], []

    def time_lean():
        some = rows[len(lean_times) * LEAN_STEPS :][:LEAN_STEPS]
        lean_times.append(seconds_per_token(partial(gpts.lean, weights), some))
        script_times.append(seconds_per_token(partial(gpts.lean, weights, node=Value), some))
        eager_times.append(seconds_per_token(partial(ours, weights, "eager"), some))

    time_lean()
    recording, model = cpu(ours, weights, "native", rows, 0), gpts.GPT(weights)
    time_lean()
    whole = cpu(model.train, rows, "native", EPOCHS)
    time_lean()
    loss = mean_loss(model, held_out)
    numpy_whole = cpu(ours, weights, "numpy", rows[:1000])
    time_lean()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # before JAX and torch are loaded

    steps, tokens = EPOCHS * len(rows), np.mean([len(row) - 1 for row in rows])
    lean = statistics.mean(lean_times) * tokens
    times = {
        "lean engine": lean,
        "the same script on `Value`": statistics.mean(script_times) * tokens,
        "`eager`": statistics.mean(eager_times) * tokens,
        "`native`": (whole - recording) / steps,
    }
    for name, train, n in (
        ("JAX `scan`", gpts.make_jax_scan(), 10_000),
        ("torch eager", gpts.torch_eager, 1000),
    ):
        same_weights(train(weights, in_fits_order), expected, err_msg=name)
        train(weights, rows[:n])  # JAX compiles for each number of steps
        times[name] = min(cpu(train, weights, rows[:n]) for _ in range(ROUNDS)) / n
    print_table(
        "One Adam step on one name. All reach the same weights after 6 steps, to 1e-9:",
        ["engine", "µs", "lean ÷ this"],
        [[name, figure(t * 1e6), figure(lean / t)] for name, t in times.items()],
    )
    runs = [(f"`native`, {EPOCHS} epochs", steps, whole), ("`numpy`", 1000, numpy_whole)]
    print_table(
        f"Whole runs, with recording. The lean engine's are scaled up from {4 * LEAN_STEPS} steps:",
        ["backend", "steps", "seconds", "lean engine", "lean ÷ this"],
        [[name, f"{n:,}", *map(figure, (t, lean * n, lean * n / t))] for name, n, t in runs],
    )
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"\nRecording takes {recording:.1f} s. Peak memory is {megabytes:.0f} MB.")
    print(f"The loss on {HELD_OUT:,} held-out names after {EPOCHS} epochs is {loss:.3f}.")


class Network(tg.Module):
    def __init__(self, neuron):
        self.neuron, self.layers = neuron, tg.MLP(64, [32, 1], init="he", seed=0).layers

    def __call__(self, x):
        hidden = [self.neuron(n.w, x, n.b).relu() for n in self.layers[0].neurons]
        (last,) = self.layers[1].neurons
        return self.neuron(last.w, hidden, last.b)


def plain_sums():
    neurons = {
        "`dot(ws, xs, b)`": tg.dot,
        "`sum(w * x …)`": lambda ws, xs, b: sum(w * x for w, x in zip(ws, xs)),
        "`sum(w * x …) + b`": lambda ws, xs, b: sum(w * x for w, x in zip(ws, xs)) + b,
        "`sum((w * x …), b)`": lambda ws, xs, b: sum((w * x for w, x in zip(ws, xs)), b),
    }
    X = np.random.default_rng(0).normal(size=(128, 64))

    def trainer(neuron, backend):
        """What `fit` runs once it has recorded."""
        model = Network(neuron)
        job = Job(model, X, X[:, 0], "squared", tg.SGD(model.parameters(), 0.01), None)
        return TapeTrainer(job, backend, epochs=1)

    columns, steps = [], 100
    order = np.tile(np.arange(len(X)), steps)
    for backend in ("native", "numpy"):
        trainers = [trainer(neuron, backend) for neuron in neurons.values()]
        times = np.array([[cpu(t.train, order) / steps for t in trainers] for _ in range(40)])
        pairs = zip(np.median(times, 0), np.median(times / times[:, :1], 0))
        columns.append([f"{figure(t * 1e6)} ({ratio:.2f}×)" for t, ratio in pairs])
    title = "Microseconds per step of 64-32-1 on 128 rows:"
    print_table(title, ["a neuron is", "`native`", "`numpy`"], zip(neurons, *columns))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    gpt(sys.argv[1])
    plain_sums()
