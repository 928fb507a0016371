# %% [markdown]
# # Exercise: the layers of a GPT, with arrays
#
# These are the parts of lesson 14, now on a matrix with a row for each position. Each forward pass
# returns its output, and a `cache` of what the backward pass will need. Write each backward pass.
# It gets `dout`, the gradient of the loss by the output, and returns one for each array of floats.
#
# Ask of each entry: which outputs does it move, and with which slopes? Its gradient is the sum of
# those shares, as in lesson 15. Run this file after each layer, and `check_layer` says how you did.

# %%
import numpy as np

from tinygrad_edu import check_layer


def linear_forward(x, W):
    return x @ W.T, (x, W)


def linear_backward(dout, cache):  # returns dx, dW
    raise NotImplementedError


def embedding_forward(tokens, table):
    return table[tokens], (tokens, table)


def embedding_backward(dout, cache):  # returns dtable. A token can occur twice
    raise NotImplementedError


def softmax_forward(x):
    exps = np.exp(x - x.max(axis=1, keepdims=True))
    shares = exps / exps.sum(axis=1, keepdims=True)
    return shares, shares


def softmax_backward(dout, cache):  # returns dx. Each score moves every share of its row
    raise NotImplementedError


def norm_forward(x):
    size = np.sqrt((x**2).mean(axis=1, keepdims=True) + 1e-5)
    return x / size, (x / size, size)


def norm_backward(dout, cache):  # returns dx. The size depends on x too
    raise NotImplementedError


def attention_forward(queries, keys, values):
    shares, _ = softmax_forward(queries @ keys.T / np.sqrt(keys.shape[1]))
    return shares @ values, (queries, keys, values, shares)


def attention_backward(dout, cache):  # returns dqueries, dkeys, dvalues. Use softmax_backward
    raise NotImplementedError


# %%
normal = np.random.default_rng(0).normal
ARGUMENTS = {
    "linear": (normal(size=(3, 2)), normal(size=(2, 2))),
    "embedding": (np.array([1, 0, 1]), normal(size=(3, 2))),
    "softmax": (normal(size=(2, 3)),),
    "norm": (normal(size=(2, 3)),),
    "attention": (normal(size=(3, 2)), normal(size=(3, 2)), normal(size=(3, 2))),
}

if __name__ == "__main__":
    for name, arguments in ARGUMENTS.items():
        layer = globals()[f"{name}_forward"], globals()[f"{name}_backward"]
        print(check_layer(layer, *arguments), end="\n\n")
