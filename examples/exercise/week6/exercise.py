# %% [markdown]
# # Week 6. The layers of a GPT
#
# These are the parts of lesson 14, now on a matrix with a row for each position. Each forward pass
# is written. It returns its output, and a `cache` of what the backward pass will need. You write
# the backward pass. It gets `dout`, the gradient of the loss by the output, and returns a gradient
# for each array of floats.
#
# Ask of each entry: which outputs does it move, and with which slopes? Its gradient is the sum of
# those shares, as in week 5.
#
# The last line of each cell runs the very check that will mark the step, and says what is wrong.

# %%
import numpy as np

from tinygrad_edu import check_steps
from tinygrad_edu.course import steps_of_week

WEEK6 = steps_of_week(6)  # or "steps.py", if your teacher gave you that file

# %% [markdown]
# ## Step 1. A linear layer
#
# Start from your matrix product of week 5, or from lesson 15's. Here W has a row for each output.


# %%
def linear_forward(x, W):
    return x @ W.T, (x, W)


def linear_backward(dout, cache):  # returns dx, dW
    raise NotImplementedError


check_steps(WEEK6, globals(), only="linear")

# %% [markdown]
# ## Step 2. An embedding
#
# Each token picks a row of the table. A token can occur twice.


# %%
def embedding_forward(tokens, table):
    return table[tokens], (tokens, table)


def embedding_backward(dout, cache):  # returns dtable
    raise NotImplementedError


check_steps(WEEK6, globals(), only="embedding")

# %% [markdown]
# ## Step 3. Softmax
#
# Each score moves every share of its row: its own share up, and the others down.


# %%
def softmax_forward(x):
    exps = np.exp(x - x.max(axis=1, keepdims=True))
    shares = exps / exps.sum(axis=1, keepdims=True)
    return shares, shares


def softmax_backward(dout, cache):  # returns dx
    raise NotImplementedError


check_steps(WEEK6, globals(), only="softmax")

# %% [markdown]
# ## Step 4. Normalisation
#
# Each row is divided by its size. So x moves the output in two ways, since the size depends on it.


# %%
def norm_forward(x):
    size = np.sqrt((x**2).mean(axis=1, keepdims=True) + 1e-5)
    return x / size, (x / size, size)


def norm_backward(dout, cache):  # returns dx
    raise NotImplementedError


check_steps(WEEK6, globals(), only="norm")

# %% [markdown]
# ## Step 5. Attention
#
# It is two matrix products with a softmax between them. Go back through the three in turn, and use
# your `softmax_backward`.


# %%
def attention_forward(queries, keys, values):
    shares, _ = softmax_forward(queries @ keys.T / np.sqrt(keys.shape[1]))
    return shares @ values, (queries, keys, values, shares)


def attention_backward(dout, cache):  # returns dqueries, dkeys, dvalues
    raise NotImplementedError


check_steps(WEEK6, globals(), only="attention")

# %% [markdown]
# ## Hand it in
#
# Restart the kernel and run all cells, since the marker reads what is written here, from the top.
# The last cell shows your marks. Save this notebook and hand it in.

# %%
print(check_steps(WEEK6, globals()))
