# %% [markdown]
# # Week 5. An engine of arrays
#
# A `Tensor` is a `Value` that holds a whole NumPy array, and its `grad` has the shape of its
# `data`. One op then does the work of thousands. Lesson 15 has the one idea that you need: a number
# that is used many times adds up its shares.
#
# Each step has a cell to fill in. Its last line runs the very check that will mark the step, and
# says what is wrong or what is left. Run the cells in order.

# %%
import numpy as np

from tinygrad_edu import check_steps, toy_data
from tinygrad_edu.course import Week1Value, steps_of_week

WEEK5 = steps_of_week(5)  # or "steps.py", if your teacher gave you that file

# %% [markdown]
# ## Your engine so far
#
# `backward` only walks the graph, so the one from week 1 still serves. Put your own in place of
# ours, and let it start from `np.ones(self.data.shape)`, and not from 1.


# %%
class Tensor:
    def __init__(self, data, parents=(), op=""):
        self.data = np.array(data, dtype=float)
        self.grad = np.zeros(self.data.shape)
        self._prev = parents
        self._op = op
        self._backward = lambda: None

    def __repr__(self):
        return f"Tensor(shape={self.data.shape})"

    backward = Week1Value.backward


# %%
check_steps(WEEK5, globals(), only="earlier work")

# %% [markdown]
# ## Step 1. ReLU
#
# As in week 1, an op makes `Tensor(data, parents, op)`, and gives it a `_backward` that adds to its
# parents' gradients. `np.maximum` gives the values. Which entries let a gradient through?


# %%
def relu(self):
    raise NotImplementedError


Tensor.relu = relu
check_steps(WEEK5, globals(), only="relu")

# %% [markdown]
# ## Step 2. A sum
#
# `a.sum()` adds up all the entries, to a Tensor of one number. How fast does that change with each?


# %%
def total(self):
    raise NotImplementedError


Tensor.sum = total
check_steps(WEEK5, globals(), only="sum")

# %% [markdown]
# ## Step 3. The matrix product
#
# Write `a @ b` for two matrices. The entry a[i, k] is used in every entry of the result's row i,
# with the slope b[k, j] in column j. Add up those shares, and write that sum as a matrix product.


# %%
def matmul(self, other):
    raise NotImplementedError


Tensor.__matmul__ = matmul
check_steps(WEEK5, globals(), only="matrix product")

# %% [markdown]
# ## Step 4. Broadcasting
#
# If you add a bias of shape (3,) to a batch of shape (4, 3), NumPy uses each bias four times. So
# its gradient is a sum of four shares. NumPy likewise repeats an axis of length 1, as in (4, 1).
#
# Write `summed_to`, which takes an array of shares and sums it back to `shape`.


# %%
def summed_to(shares, shape):
    raise NotImplementedError


check_steps(WEEK5, globals(), only="broadcasting")

# %% [markdown]
# ## Step 5. Plus and times
#
# Write `+` and `*` for two Tensors. They work entry by entry, so begin with two of the same shape.
# Then use `summed_to`, since either parent may have been broadcast.


# %%
def add(self, other):
    raise NotImplementedError


def multiply(self, other):
    raise NotImplementedError


Tensor.__add__, Tensor.__mul__ = add, multiply
check_steps(WEEK5, globals(), only="plus and times")

# %% [markdown]
# ## Step 6. A whole batch at once
#
# All six arguments are Tensors, and X has a row for each example. The outputs are
# F = ReLU(X W₁ + b₁) W₂ + b₂. Return the sum of the squares of F − Y, with no loop. You have no
# minus, but `Tensor(-1)` broadcasts.


# %%
def batch_loss(X, Y, W1, b1, W2, b2):
    raise NotImplementedError


check_steps(WEEK5, globals(), only="batch")

# %% [markdown]
# Once that is right, this trains your engine on 200 points. With Values, each of these steps would
# build over 20,000 nodes. Here it builds about a dozen.

# %%
if check_steps(WEEK5, globals(), only="batch"):
    points, classes = toy_data("moons", 200)
    rng = np.random.default_rng(0)
    weights = [Tensor(rng.normal(0, 0.5, shape)) for shape in [(2, 16), (16,), (16, 1), (1,)]]
    for step in range(2001):
        loss = batch_loss(Tensor(points), Tensor(classes.reshape(-1, 1)), *weights)
        for w in weights:
            w.grad = np.zeros(w.data.shape)
        loss.backward()
        for w in weights:
            w.data -= 0.0002 * w.grad
        if step % 500 == 0:
            print(f"step {step}: loss {float(loss.data):.1f}")

# %% [markdown]
# ## Hand it in
#
# Restart the kernel and run all cells, since the marker reads what is written here, from the top.
# The last cell shows your marks. Save this notebook and hand it in.

# %%
print(check_steps(WEEK5, globals()))
