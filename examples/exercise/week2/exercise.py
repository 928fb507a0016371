# %% [markdown]
# # Week 2. More ops, and a network
#
# You will give your engine the ops that a network needs, and then build a network from it.
#
# Each step has a cell to fill in. Its last line runs the very check that will mark the step, and
# says what is wrong or what is left. Run the cells in order.

# %%
import math
import random

from tinygrad_edu import check_steps, draw_network
from tinygrad_edu.course import Week1Value, steps_of_week

WEEK2 = steps_of_week(2)  # or "steps.py", if your teacher gave you that file

# %% [markdown]
# ## Your engine so far
#
# Replace the next cell by your class `Value` from week 1. If you have none that works, keep ours.
# It has `+`, `*` and `backward`, and you make one as `Value(data, parents, op)`.


# %%
class Value(Week1Value):
    pass


# %%
check_steps(WEEK2, globals(), only="earlier work")

# %% [markdown]
# A method is a function, so a class can be given one later. Here is an op to serve as a pattern.


# %%
def sin(self):
    out = Value(math.sin(self.data), (self,), "sin")

    def step_back():
        self.grad += math.cos(self.data) * out.grad

    out._backward = step_back
    return out


Value.sin = sin

# %% [markdown]
# ## Step 1. A power
#
# Make `a ** 3` and `a ** -1` work. The exponent is a plain number, so it gets no gradient.


# %%
def power(self, exponent):
    raise NotImplementedError


Value.__pow__ = power
check_steps(WEEK2, globals(), only="power")

# %% [markdown]
# ## Step 2. exp
#
# Write `a.exp()`. Python's `math.exp` gives the value.


# %%
def exp(self):
    raise NotImplementedError


Value.exp = exp
check_steps(WEEK2, globals(), only="exp")

# %% [markdown]
# ## Step 3. tanh
#
# This will be the network's activation. Its derivative is tanh′(z) = 1 − tanh²(z).


# %%
def tanh(self):
    raise NotImplementedError


Value.tanh = tanh
check_steps(WEEK2, globals(), only="tanh")

# %% [markdown]
# ## Step 4. ReLU
#
# ReLU(z) is z if z is above 0, and otherwise 0. What is its slope on each side?


# %%
def relu(self):
    raise NotImplementedError


Value.relu = relu
check_steps(WEEK2, globals(), only="relu")

# %% [markdown]
# ## Step 5. Minus
#
# These need no `_backward` of their own: build them from `+` and `*`. For `2 - a`, Python calls
# `a.__rsub__(2)`, and this time the order matters.


# %%
def negate(self):  # -a
    raise NotImplementedError


def subtract(self, other):  # a - b, and a - 2
    raise NotImplementedError


def subtract_from(self, number):  # 2 - a
    raise NotImplementedError


Value.__neg__, Value.__sub__, Value.__rsub__ = negate, subtract, subtract_from
check_steps(WEEK2, globals(), only="minus")

# %% [markdown]
# ## Step 6. Division
#
# Build these from the ops that you have, too.


# %%
def divide(self, other):  # a / b, and a / 2
    raise NotImplementedError


def divide_into(self, number):  # 2 / a
    raise NotImplementedError


Value.__truediv__, Value.__rtruediv__ = divide, divide_into
check_steps(WEEK2, globals(), only="division")

# %% [markdown]
# ## Step 7. A neuron
#
# It holds a weight for each of its `nin` inputs, and a bias. Each is a Value, drawn by
# `random.uniform(-1, 1)`. Called on a list x, it returns the Value z = w·x + b, or tanh(z) if
# `nonlin` is true. `parameters` returns a list of the weights and the bias.


# %%
class Neuron:
    def __init__(self, nin, nonlin):
        raise NotImplementedError

    def __call__(self, x):
        raise NotImplementedError

    def parameters(self):
        raise NotImplementedError


check_steps(WEEK2, globals(), only="neuron")

# %% [markdown]
# ## Step 8. A layer
#
# It holds `nout` neurons that all read the same x, and returns the list of their outputs, even if
# there is only one. `parameters` returns one flat list.


# %%
class Layer:
    def __init__(self, nin, nout, nonlin):
        raise NotImplementedError

    def __call__(self, x):
        raise NotImplementedError

    def parameters(self):
        raise NotImplementedError


check_steps(WEEK2, globals(), only="layer")

# %% [markdown]
# ## Step 9. A network
#
# `MLP(2, [4, 1])` has 2 inputs, a layer of 4 neurons and a layer of 1. Each layer reads the one
# before it, and all but the last use tanh. It returns the last layer's list.


# %%
class MLP:
    def __init__(self, nin, nouts):
        raise NotImplementedError

    def __call__(self, x):
        raise NotImplementedError

    def parameters(self):
        raise NotImplementedError


check_steps(WEEK2, globals(), only="network")

# %% [markdown]
# Once it is right, this draws your network.

# %%
draw_network(MLP(2, [4, 1])) if check_steps(WEEK2, globals(), only="network") else None

# %% [markdown]
# ## Hand it in
#
# Restart the kernel and run all cells, since the marker reads what is written here, from the top.
# The last cell shows your marks. Save this notebook and hand it in. Keep it for week 4.

# %%
print(check_steps(WEEK2, globals()))
