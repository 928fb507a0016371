"""Every way of writing an engine that the tools take, each right or with a wrong slope of tanh."""

import math
import random
from typing import NamedTuple

import engines
import networks
import numpy as np
import pytest

import tinygrad_edu as tg

LATE_GRAD = (
    "self.data, self.grad = data, 0.0", "self.data = data",
    "self.grad = 1.0", "for n in order: n.grad = 0.0\n        self.grad = 1.0",
)  # fmt: skip
# Changes to the engine in micrograd's style, and the line that then runs backward.
REWRITTEN = {
    "backward_pass": (("def backward", "def backward_pass"), "out.backward_pass()"),
    "a free backward": (("    def backward(self):", "def backward(self):"), "backward(out)"),
    "a late grad": (LATE_GRAD, "out.backward()"),
}
SCALARS = [*engines.STYLES, *REWRITTEN, "ours"]
ARRAYS = ["tensors", "torch"]


class Learner(NamedTuple):
    engine: object  # what check_engine is given
    leaf: object
    net: object  # 3-4-1, with tanh in between
    call: object  # from a row to the one output
    backward: object
    data: str = "data"
    grad: str = "grad"


def learner(dialect, bug=False):
    random.seed(0)
    np.random.seed(0)
    return {"ours": _ours, "tensors": _tensors, "torch": _torch}.get(dialect, _scalars)(
        dialect, bug
    )


def _backward(out):
    out.backward()


def _run(text):
    variables = {"__name__": "student"}
    exec(compile(text, "student.py", "exec"), variables)
    return variables


def _scalars(dialect, bug):
    name = dialect if dialect in engines.STYLES else "micrograd"
    style = engines.STYLES[name]
    swaps, line = REWRITTEN.get(dialect, ((), f"out.{style.backward}()"))
    text = engines.source(name, *[("derivative", "tanh")] * bug)
    for old, new in zip(swaps[::2], swaps[1::2]):
        assert old in text
        text = text.replace(old, new)
    variables = _run(text + networks.LECTURE.replace("p.grad", f"p.{style.grad}"))
    Value, net = variables["Value"], variables["MLP"](3, [4, 1])

    def backward(out):
        exec(line, variables, {"out": out})

    return Learner(Value, Value, net, net, backward, style.data, style.grad)


def _ours(_, bug):
    class Value(tg.Value):
        def tanh(self):
            return tanh(self)

    tanh = tg.custom_op("tanh", lambda x: (math.tanh(x), 1 - (x if bug else math.tanh(x)) ** 2))
    net = tg.MLP(3, [4, 1], activation=tanh, seed=0)
    return Learner(Value, Value, net, net, _backward)


def _tensors(_, bug):
    variables = _run(networks.ARRAYS.replace("1 - t * t", "1 - t" if bug else "1 - t * t"))
    Tensor, net = variables["Tensor"], variables["MLP"](3, [4, 1])
    return Learner(Tensor, Tensor, net, lambda x: net(Tensor([x])).sum(), _backward)


def _torch(_, bug):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)

    def tanh(x):
        t = torch.tanh(x)
        return t.detach() + (t - t.detach()) * (2 if bug else 1)

    class Tanh(torch.nn.Module):
        forward = staticmethod(tanh)

    class Tensor(torch.Tensor):
        def tanh(self):
            return tanh(self)

    def leaf(x):
        return torch.tensor(x, dtype=torch.float64).as_subclass(Tensor).requires_grad_()

    net = torch.nn.Sequential(torch.nn.Linear(3, 4), Tanh(), torch.nn.Linear(4, 1))
    return Learner(leaf, leaf, net, lambda x: net(torch.tensor(x))[0], _backward)
