# %% [markdown]
# # Exercise: write your own engine
#
# Fill in `Value`, one step at a time. After each step run this file, or its cells in a notebook.
# `check_engine` tells you what works, what is still missing, and why a number is wrong.
#
# 1. **Forward.** Write `__add__` and `__mul__`. Each returns a new Value that holds the result, its
#    parents and the name of the op. The report then calls both "unchecked": their values are right.
# 2. **One step back.** In each op, give the result a `_backward` function that hands the result's
#    gradient on to its parents, by the chain rule.
# 3. **All the way back.** Write `backward`. It must call every node's `_backward`. In which order?
# 4. **Plain numbers.** Make `a + 2` and `2 * a` work. Python calls `__radd__` for `2 + a`.
# 5. **More ops.** Write `**` for a plain exponent, `exp`, `tanh` and `relu`.
# 6. **Ops for free.** Write `-a`, `a - b` and `a / b` with the ops that you have.
#
# The engine is done when the report says "no bug found", and the last line prints 14.

# %%
import random

from tinygrad_edu import check_engine, check_network, check_training


class Value:
    def __init__(self, data, parents=(), op=""):
        self.data = data
        self.grad = 0.0
        self._prev = parents
        self._op = op
        self._backward = lambda: None  # a leaf has nobody to hand its gradient to

    def __add__(self, other):  # steps 1, 2 and 4
        raise NotImplementedError

    def __mul__(self, other):  # steps 1, 2 and 4
        raise NotImplementedError

    def backward(self):  # step 3
        raise NotImplementedError

    def __radd__(self, other):  # step 4
        raise NotImplementedError

    def __rmul__(self, other):  # step 4
        raise NotImplementedError

    def __pow__(self, exponent):  # step 5
        raise NotImplementedError

    def exp(self):  # step 5
        raise NotImplementedError

    def tanh(self):  # step 5
        raise NotImplementedError

    def relu(self):  # step 5
        raise NotImplementedError

    def __neg__(self):  # step 6
        raise NotImplementedError

    def __sub__(self, other):  # step 6
        raise NotImplementedError

    def __truediv__(self, other):  # step 6
        raise NotImplementedError


# %%
report = check_engine(Value, require=["+", "*", "**", "exp", "tanh", "relu", "neg", "-", "/"])
print(report)
if report.ok:
    print("And with plain numbers on the left, 2 + 3 * 4 is", (2 + 3 * Value(4.0)).data)

# %% [markdown]
# In a notebook, end a cell with `report` to see the graph of each bug. Your own graphs draw too:
# import `draw_dot` from `tinygrad_edu`, and try it on `Value(2.0) * Value(3.0)`.

# %% [markdown]
# # Go on: write a network, and train it
#
# Once the engine is right, build on it. `check_network` and `check_training` follow each step.
#
# 7. **A neuron.** It holds a Value for each of its `nin` inputs, drawn at random from −1 to 1, and
#    one for its bias. Called on a list x, it gives z = w·x + b, or tanh(z) if it has a `bend`.
#    `parameters` lists all its Values.
# 8. **A layer.** It holds `nout` neurons, and gives the list of their outputs for one x.
# 9. **A network.** `MLP(2, [4, 1])` has 2 inputs, and layers of 4 neurons and of 1. Each layer
#    reads the one before it, and all but the last have a bend.
# 10. **The loop.** Write `train`. In each step, add up the squared errors of all the rows, run
#     backward, and move each parameter a little against its gradient. What else must a step do?
#
# You are done when all four reports say "no bug found", and the network has learned XOR.


# %%
class Neuron:  # step 7
    def __init__(self, nin, bend):
        raise NotImplementedError

    def __call__(self, x):
        raise NotImplementedError

    def parameters(self):
        raise NotImplementedError


class Layer:  # step 8
    def __init__(self, nin, nout, bend):
        raise NotImplementedError

    def __call__(self, x):
        raise NotImplementedError

    def parameters(self):
        raise NotImplementedError


class MLP:  # step 9
    def __init__(self, nin, nouts):
        raise NotImplementedError

    def __call__(self, x):
        raise NotImplementedError

    def parameters(self):
        raise NotImplementedError


def train(net, rows, targets, steps, rate):  # step 10
    raise NotImplementedError


# %%
def check_the_steps():
    """The reports on steps 7 to 10, as far as the first that finds something."""
    rows, targets = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], [0.0, 1.0, 1.0, 0.0]
    random.seed(0)
    for make in lambda: Neuron(2, False), lambda: Layer(2, 3, False), lambda: MLP(2, [4, 1]):
        net = make()
        yield (checked := check_network(net, [0.5, -1.0]))
        if not checked.ok:
            return
    with check_training(net) as watched:
        train(net, rows, targets, steps=500, rate=0.05)
    yield watched
    outputs = [f[0] if isinstance(f, list) else f for f in map(net, rows)]
    print("XOR is 0, 1, 1, 0. Your network gives", [round(f.data, 2) for f in outputs])


reports = []
try:
    for checked in check_the_steps() if report.ok else []:
        print(f"\nStep {7 + len(reports)}. {checked}")
        reports.append(checked)
except NotImplementedError:
    print(f"\nStep {7 + len(reports)} is still to be written.")

# %% [markdown]
# In a notebook, end a cell with `reports[-1]` to see the weights that a bug is about. To see the
# error flow back through your own network, import `error_flow` from `tinygrad_edu`, and try
# `error_flow(MLP(2, [4, 1]), [1.0, 0.0], 1.0)`.
