"""The tape beside JAX, PyTorch and NumPy, on one core: python tests/bench/tape.py

The table of docs/speed.md is its first. Name `steps`, `first` or `scaling` to get only that part.

A step is the forward pass, the backward pass and a plain SGD update, on one fixed batch. The
pendulum fits a length and a damping through 200 Euler steps. `native` and `numpy` are whole calls
of fit, with every check on and the loss and accuracy kept; the others keep the loss and check
nothing. JAX runs all steps in one jitted scan, and is credited with the quickest of four forms.
PyTorch updates in place, which is quicker here than torch.optim. All must first reach the same
weights after 20 steps, to 1e-9.

The time per step is the slope between a run of 20 steps and a long one, each at its best of 5
rounds in which the contenders take turns. The time to the first step is that of a new process, at
its best of 3, with compiled code from its cache on disk.
"""

import os
import statistics
import subprocess
import sys
import tempfile

from timing import figure, print_table, timed

# isort: split
import numpy as np
from contenders import CONTENDERS, JAX_TUNINGS, PROBLEMS, jax_scan, network, ours

ROUNDS, SECONDS, FEW = 5, 0.3, 20


def seconds_per_step(runs):
    """The slope between a short run and a long one, each at its best of some interleaved rounds."""
    lengths = []
    for run in runs:
        short, steps = timed(run, FEW), 4 * FEW
        while (extra := timed(run, steps) - short) < SECONDS / 2 or (
            extra := timed(run, steps) - short  # again, in case the first was compiling
        ) < SECONDS / 2:
            steps *= 2 if extra > SECONDS / 8 else 4
        lengths.append(steps)
    rounds = [
        [(timed(run, FEW), timed(run, steps)) for run, steps in zip(runs, lengths)]
        for _ in range(ROUNDS)
    ]
    return [(long - short) / (n - FEW) for (short, long), n in zip(np.min(rounds, 0), lengths)]


def steps():
    rows, speed_ups = [], []
    for make in PROBLEMS:
        problem = make()
        runs = [contender(problem) for contender in CONTENDERS.values()]
        runs += [jax_scan(problem, **tuning) for tuning in JAX_TUNINGS]
        first, *others = [run(FEW) for run in runs]
        for name, weights in zip([*CONTENDERS, *map(str, JAX_TUNINGS)][1:], others, strict=True):
            np.testing.assert_allclose(weights, first, 1e-9, 1e-12, err_msg=name)
        native, jax, numpy, by_hand, torch, *tuned = seconds_per_step(runs)
        jax = min(jax, *tuned)
        times = native, jax, numpy, by_hand, torch
        ratios = [f"{ratio:.2f}" for ratio in (jax / native, by_hand / numpy, torch / numpy)]
        rows.append([problem.name, *(figure(t * 1e6) for t in times), *ratios])
        speed_ups += [jax / native] if problem.activation else []
    ratios = ["JAX ÷ `native`", "by hand ÷ `numpy`", "torch ÷ `numpy`"]
    print_table("Microseconds per step:", ["problem, batch", *CONTENDERS, *ratios], rows)
    mean = statistics.geometric_mean(speed_ups)
    print(f"\nOver the five networks, `native` is {mean:.1f}× as fast as JAX in geometric mean.")


def first():
    def fresh_process(problem, name, **environment):
        code = f"from contenders import *; CONTENDERS[{name!r}](PROBLEMS[{problem}]())(1)"
        code += "; import os; os._exit(0)"  # shutting down is no part of the wait
        options = {"cwd": os.path.dirname(os.path.abspath(__file__)), "capture_output": True}
        options["env"] = os.environ | environment
        return timed(subprocess.run, [sys.executable, "-c", code], check=True, **options)

    def best(problem, name):  # the first run fills the caches of compiled code, JAX's too
        cache = {"JAX_COMPILATION_CACHE_DIR": folder}
        cache["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        return min(fresh_process(problem, name, **cache) for _ in range(3))

    with tempfile.TemporaryDirectory() as folder:
        rows = [
            [make().name, *(f"{best(k, name):.2f}" for name in CONTENDERS)]
            for k, make in enumerate(PROBLEMS)
        ]
    print_table(
        "Seconds from starting Python to the first step:", ["problem, batch", *CONTENDERS], rows
    )
    with tempfile.TemporaryDirectory() as empty:
        cold = fresh_process(0, "`native`", NUMBA_CACHE_DIR=empty)
    print(f"\nThe very first `native` run, which compiles the kernel, takes {cold:.0f} s.")


def scaling():
    sizes = {
        "64-32-10, 1,000 rows": ((64, 32, 10), 1000),
        "10× the rows": ((64, 32, 10), 10_000),
        "10× the parameters": ((64, 320, 10), 1000),
    }
    problems = [network(layers, "relu", batch) for layers, batch in sizes.values()]
    columns = []
    for backend in ("native", "numpy"):
        runs = [ours(backend, problem) for problem in problems]
        best = np.min([[timed(run, 100) for run in runs] for _ in range(3)], 0)
        columns.append([f"{t:.3f} ({t / best[0]:.1f}×)" for t in best])
    title = "Seconds for a whole `fit` of 100 steps, recording included:"
    print_table(title, ["size", "`native`", "`numpy`"], zip(sizes, *columns))


if __name__ == "__main__":
    parts = {"steps": steps, "first": first, "scaling": scaling}
    for part in sys.argv[1:] or parts:
        parts[part]()
