"""What checking a network and watching a loop cost: python tests/bench/checkers.py"""

import sys
import time
import tracemalloc
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

from timing import figure, print_table, timed

import tinygrad_edu as tg

sys.path.insert(0, str(Path(__file__).parents[1]))
from networks import network  # noqa: E402

X, Y = [[2.0, 3.0, -1.0], [3.0, -1.0, 0.5], [0.5, 1.0, 1.0], [1.0, 1.0, -1.0]], [1, -1, -1, 1]
SMALL = "Value(random.uniform(-1, 1))", "Value(random.uniform(-0.1, 0.1))"


def checks():
    for sizes in (3, [4, 4, 1]), (784, [64, 10]):
        for name, swaps in ("right", ()), ("no bias is added", (", self.b)", ")")):
            model, x = network(*SMALL, *swaps, sizes=sizes), [0.5] * sizes[0]
            shape = "-".join(map(str, [sizes[0], *sizes[1]]))
            yield f"{shape}, {name}", figure(timed(tg.check_network, model, x))


def scalar_step(model):
    def step():
        loss = sum((model(x) - y) ** 2 for x, y in zip(X, Y))
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= 0.02 * p.grad

    return model, step


def torch_step():
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
    optimiser = torch.optim.SGD(model.parameters(), 0.02)
    x, y = torch.tensor(X), torch.tensor(Y)

    def step():
        optimiser.zero_grad()
        ((model(x)[:, 0] - y) ** 2).sum().backward()
        optimiser.step()

    return model, step


def loop(model, step, steps, watch):
    start = time.process_time()
    with tg.check_training(model) if watch else nullcontext():
        for _ in range(steps):
            step()
    return time.process_time() - start


def peak_kb(model, step, steps):
    tracemalloc.start()
    loop(model, step, steps, True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return figure(peak / 1000)


def loops():
    cases = {
        "a student's engine": scalar_step(network()),
        "ours": scalar_step(tg.MLP(3, [4, 4, 1], activation="tanh", seed=0)),
    }
    if find_spec("torch"):
        cases["PyTorch"] = torch_step()
    for name, case in cases.items():
        pairs = [[loop(*case, 200, watch) for watch in (False, True)] for _ in range(9)]
        plain, watched = map(min, zip(*pairs))
        yield name, f"{watched / plain - 1:+.1%}", peak_kb(*case, 100), peak_kb(*case, 500)


print_table("check_network on a micrograd-like engine", ["network", "seconds"], checks())
header = ["engine", "time added to 200 steps", "peak kB, 100 steps", "peak kB, 500 steps"]
print_table("check_training", header, loops())
