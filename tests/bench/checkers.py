"""What checking a network and watching a loop cost: python tests/bench/checkers.py"""

import gc
import statistics
import sys
import time
import tracemalloc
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


def added(model, step):
    """Entering, leaving and the wrapper, timed directly: the difference of two loops is noisy."""
    kind = type(next(iter(model.parameters())))
    kind = next(base for base in kind.__mro__ if "backward" in vars(base))
    plain, spent = kind.backward, {"inner": 0.0, "outer": 0.0, "steps": 0.0}

    def timing(function, name):
        def timed(*args):
            spent[name] += seconds(function, *args)

        return timed

    def watched():
        with tg.check_training(model) as report:
            kind.backward = timing(kind.backward, "outer")
            timing(lambda: [step() for _ in range(200)], "steps")()
        assert report.ok

    kind.backward = timing(plain, "inner")
    gc.disable()  # or a collection is charged to whoever happens to run
    whole = seconds(watched)
    gc.enable()
    kind.backward = plain
    extra = whole - spent["steps"] + spent["outer"] - spent["inner"]
    return extra / (whole - extra)


def kept_kb(model, step, steps):
    tracemalloc.start()
    with tg.check_training(model):
        for _ in range(steps):
            step()
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return figure(kept / 1000)


def loops():
    cases = {
        "a student's engine": lambda: scalar_step(network()),
        "ours": lambda: scalar_step(tg.MLP(3, [4, 4, 1], activation="tanh", seed=0)),
        **({"PyTorch": torch_step} if find_spec("torch") else {}),
    }
    for name, make in cases.items():
        share = statistics.median(added(*make()) for _ in range(5))
        yield name, f"{share:.1%}", kept_kb(*make(), 100), kept_kb(*make(), 500)


print_table("check_network on a micrograd-like engine", ["network", "seconds"], checks())
header = ["engine", "time added to 200 steps", "kB after 100 steps", "kB after 500 steps"]
print_table("check_training", header, loops())
