# %% [markdown]
# # 15. From scalars to matrices
#
# **Claim.** The backward pass of a layer on a batch needs no new rule. dW = δᵀX, and the bias's
# sum over the rows, only say that a number that is used many times adds up its shares.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import Value, chain_rule, check_layer, dot, draw_dot, total

pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

# %% [markdown]
# ## A tiny layer, one number at a time
#
# The layer has two inputs and one unit, and the batch X has three rows. Each row gives a score
# z = w·x + b. Whatever follows the layer hands each score an error, δ = ∂L/∂z. We choose those
# errors ourselves: the loss L = Σ δ z has exactly these derivatives.

# %%
X = np.array([[1.0, 2.0], [3.0, -1.0], [-2.0, 4.0]])
delta = np.array([[2.0], [5.0], [-1.0]])  # a row for each example, a column for each unit

w, b = [Value(0.5, label="w[1]"), Value(-1, label="w[2]")], Value(1, label="b")
zs = [dot(w, row, b) for row in X]
for n, z in enumerate(zs, 1):
    z.label = f"z{n}"
L = total(d * z for d, z in zip(delta.ravel().tolist(), zs))
L.label = "L"
L.backward()

draw_dot(L, highlight=b).save_as(pictures / "15_bias.png")
draw_dot(L, highlight=b)  # a notebook shows this

# %% [markdown]
# ## Read the formulas off the graph
#
# Three arrows reach b, one from each row, and each carries that row's δ times 1. So ∂L/∂b is the
# sum of δ over the rows. That is all that "summing back a broadcast" means.
#
# Three arrows reach w[1] too. Each carries a row's δ times that row's first input, and a sum of
# such products is an entry of a matrix product: dW = δᵀX. W has a row for each unit, and so has δᵀ.

# %%
draw_dot(L, highlight=w[0]).save_as(pictures / "15_weight.png")
print(chain_rule(L, w[0]))
dW, db = delta.T @ X, delta.sum(axis=0)
print("from the graph:   ", [weight.grad for weight in w], b.grad)
print("from the matrices:", dW[0].tolist(), db[0])

# %% [markdown]
# ## A convolution is one weight, used many times
#
# A kernel k of three weights slides along a signal x: out[i] = k[0] x[i] + k[1] x[i+1] +
# k[2] x[i+2]. That is a layer whose matrix holds the same three weights in every row. So the
# gradient of k[0] is again a sum of shares, one for each place in which it stands.

# %%
x, errors = np.array([1.0, 2.0, -1.0, 3.0, 0.0, 2.0]), np.array([2.0, 5.0, -1.0, 1.0])
kernel = [Value(weight) for weight in (1, -2, 0.5)]
outs = [dot(kernel, x[i : i + 3]) for i in range(4)]
dot(errors, outs).backward()

shares = np.outer(errors, x)  # dW = δᵀX, as if every entry of the matrix were its own weight
along_diagonals = [float(np.trace(shares, j)) for j in range(3)]
print("from the graph:          ", [weight.grad for weight in kernel])
print("summed along diagonals:  ", along_diagonals)

fig, ax = plt.subplots(figsize=(6.4, 4.6), layout="constrained")
for j, shade in enumerate(["#FBEDE3", "#E3F0F8", "#F2F3F5"]):
    for i in range(4):
        ax.add_patch(plt.Rectangle((i + j - 0.5, i - 0.5), 1, 1, facecolor=shade, edgecolor="grey"))
        words = f"k[{j}]\n{errors[i]:g} × {x[i + j]:g}".replace("-", "−")
        ax.text(i + j, i, words, ha="center", va="center", size=13)
ax.set_xticks(range(6), [f"x[{n}]" for n in range(6)], size=13)
ax.set_yticks(range(4), [f"out[{n}]" for n in range(4)], size=13)
ax.set(xlim=(-0.5, 5.5), ylim=(3.5, -0.5))
ax.set_title("Each use of a weight sends back δ × its input.\nIts gradient is its diagonal's sum.")
fig.savefig(pictures / "15_convolution.png")

# %% [markdown]
# ## Exercise: write the backward pass
#
# Here is the layer with arrays, and a backward pass with two mistakes. Courses call the error from
# above `dout`. `check_layer` finds the slope of every output by every input, as the graph above
# has them, and holds your gradients against those. Read its report, and fix one mistake at a time.


# %%
def forward(X, W, b):
    return X @ W.T + b, (X, W)


def backward(dout, cache):
    X, W = cache
    return dout @ W, X.T @ dout, dout.mean(axis=0)


W = np.array([[0.5, -1.0], [2.0, 3.0]])
report = check_layer((forward, backward), X, W, np.array([1.0, -1.0]))
print(report)

# %% [markdown]
# **Try it.** Once it finds no bug, give W a third row and b a third entry. Would the mistake in dW
# have gone unnoticed with that shape? Then write the convolution's `forward` and `backward`, with
# the gradient of x too, and check them.
