"""What checking a network and watching a loop cost: python tests/bench/checkers.py"""

import gc
import sys
import time
import tracemalloc
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

from timing import figure, print_table

import tinygrad_edu as tg

sys.path.insert(0, str(Path(__file__).parents[1]))
from networks import source  # noqa: E402

X, Y = [[2.0, 3.0, -1.0], [3.0, -1.0, 0.5], [0.5, 1.0, 1.0], [1.0, 1.0, -1.0]], [1, -1, -1, 1]
SMALL = "Value(random.uniform(-1, 1))", "Value(random.uniform(-0.1, 0.1))"


def network(*swaps, sizes=(3, [4, 4, 1])):
    """With micrograd's own sort, which appends and then reverses."""
    text = (
        source(*swaps).replace("insert(0, n)", "append(n)").replace("in order:", "in order[::-1]:")
    )
    exec(text, variables := {})
    return variables["MLP"](*sizes)


def checks():
    for sizes in (3, [4, 4, 1]), (784, [64, 10]):
        for name, swaps in ("right", ()), ("no bias is added", (", self.b)", ")")):
            model, x = network(*SMALL, *swaps, sizes=sizes), [0.5] * sizes[0]
            shape = "-".join(map(str, [sizes[0], *sizes[1]]))
            yield f"{shape}, {name}", figure(seconds(tg.check_network, model, x))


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


def seconds(function, *args):
    start = time.process_time()
    function(*args)
    return time.process_time() - start


def added(make, steps=1000, first=40):
    """The quickest of seven runs of each, by turns, since the difference of two loops is noisy."""
    times = {False: [], True: []}
    for is_watched in [False, True] * 7:
        model, step = make()
        with tg.check_training(model, X, Y) if is_watched else nullcontext():
            seconds(lambda step=step: [step() for _ in range(first)])
            gc.collect()
            times[is_watched].append(seconds(lambda step=step: [step() for _ in range(steps)]))
    return min(times[True]) / min(times[False]) - 1


def loops():
    cases = {
        "a student's engine": lambda: scalar_step(network()),
        "ours": lambda: scalar_step(tg.MLP(3, [4, 4, 1], activation="tanh", seed=0)),
        **({"PyTorch": torch_step} if find_spec("torch") else {}),
    }
    return ((name, f"{added(make):.1%}") for name, make in cases.items())


def memory():
    neuron = tg.Neuron(1, nonlin=False, bias=False, seed=0)
    tracemalloc.start()
    with tg.check_training(neuron, [[1.0]], [0.0]):
        for step in range(1, 1_000_001):
            neuron.w[0].grad = 0.0
            (neuron([1.0]) ** 2).backward()
            neuron.w[0].data -= 1e-6 * neuron.w[0].grad
            if step in (10_000, 100_000, 1_000_000):
                yield f"{step:,}", figure(tracemalloc.get_traced_memory()[0] / 1000)
    tracemalloc.stop()


print_table("check_network on a micrograd-like engine", ["network", "seconds"], checks())
print_table("check_training with the data", ["engine", "time added to 1,000 steps"], loops())
print_table("check_training on one neuron", ["steps", "kB kept"], memory())
