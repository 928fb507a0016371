# %% [markdown]
# # 5. The error flow
#
# **Claim.** The error that reaches a hidden layer is δ = (f − y) w₂ ⊙ g′(z). Every further layer
# multiplies it by weights and slopes again, so the activation decides how much survives depth:
# next to none with the sigmoid, and a usable amount with tanh and ReLU. A short cut past each
# layer saves it even from the sigmoid.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP, Layer, Module, Neuron, compare, draw_flow, error_flow, squared_error

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

# %% [markdown]
# ## One formula for a whole layer
#
# The network is z = W₁x + b₁, h = g(z), f = w₂·h + b₂, with the loss L = ½(f − y)². Going back:
#
# 1. The output is off by **f − y**.
# 2. Each hidden unit gets the blame in proportion to its say in the output: times **w₂**.
# 3. It passes on only as much as its activation responds: times **g′(z)**. (⊙ is unit by unit.)
#
# A weight's gradient is then the error at its unit times the input that it carries.

# %%
W1, b1 = np.array([[0.5, -0.3], [0.8, 0.9]]), np.array([0.4, -0.2])
w2, b2 = np.array([1.2, -0.7]), 0.3
x, y = np.array([1.0, 2.0]), 1.0

h = np.tanh(W1 @ x + b1)
f = w2 @ h + b2
delta = (f - y) * w2 * (1 - h**2)  # tanh′(z) = 1 − h²
by_formula = [(np.outer(delta, x), delta), ((f - y) * h, f - y)]
print("delta =", delta.round(4))

# %% [markdown]
# `backward()` knows nothing of layers or matrices. It only does what we did in lesson 1, scalar by
# scalar. It arrives at the same numbers, and `compare` checks both against finite differences.

# %%
net = MLP.from_weights([(W1, b1), (w2, b2)], activation="tanh")
squared_error(net(x), y).backward()
print("dL/dW1 by the formula:", by_formula[0][0].round(4).tolist())
print("dL/dW1 by backward(): ", net.layers[0].dW.round(4).tolist(), "\n")

report = compare(net, x, y, mine=by_formula, digits=9)
print(report)

# %% [markdown]
# The second unit has a large z, where tanh is almost flat. See how little error gets through it.

# %%
flow = error_flow(net, x, y)
draw_flow(flow).save_as(pictures / "05_flow.png")
draw_flow(flow)  # a notebook shows this

# %% [markdown]
# ## Many layers
#
# Steps 2 and 3 repeat for each layer. The sigmoid's slope is at most ¼, so it shrinks the error
# every time. The slope of tanh is near 1 for small z. A ReLU's is 1 or 0, and "he" initialisation
# makes the weights larger to make up for the units that are off.
#
# We measure the share of the output's error that reaches the first layer, ‖δ₁‖ / |f − y|, in
# untrained networks of width 16. Single networks vary a lot, so we take the median over seeds.

# %%
width, depths, seeds = 16, [1, 2, 4, 8, 16], range(21)
inits = {"sigmoid": "xavier", "tanh": "xavier", "relu": "he"}


def surviving_share(activation, depth, seed):
    sizes = [width] * depth + [1]
    return share_of(
        MLP(width, sizes, activation=activation, init=inits[activation], seed=seed), seed
    )


def share_of(deep, seed):
    layers = error_flow(deep, np.random.default_rng(seed).normal(size=width), 1.0).layers
    return np.linalg.norm(layers[0].delta) / np.linalg.norm(layers[-1].delta)


shares = {g: [[surviving_share(g, depth, s) for s in seeds] for depth in depths] for g in inits}
medians = {g: np.median(shares[g], axis=1) for g in inits}

print("hidden layers" + "".join(f"{depth:10}" for depth in depths))
for g in inits:
    print(f"{g:13}" + "".join(f"{share:10.2g}" for share in medians[g]))

# %%
fig, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
z = np.linspace(-4, 4, 401)
slopes = {"sigmoid": 0.25 / np.cosh(z / 2) ** 2, "tanh": 1 / np.cosh(z) ** 2, "relu": z > 0}
for g, colour, dashes in zip(inits, [BLUE, "dimgrey", RUST], ["-.", "--", "-"]):
    left.plot(z, slopes[g], dashes, color=colour, label=g)
    right.plot(depths, medians[g], dashes, marker="o", color=colour, label=f"{g}, {inits[g]}")
    quartiles = np.percentile(shares[g], [25, 75], axis=1)
    right.fill_between(depths, *quartiles, color=colour, alpha=0.15)
left.set(title="The factor that each layer applies", xlabel="z", ylabel="slope g′(z)")
right.set(title=f"What is left: median and middle half of {len(seeds)} seeds", yscale="log")
right.set(xlabel="hidden layers", ylabel="share of the error at layer 1", xticks=depths)
left.legend()
right.legend()
fig.savefig(pictures / "05_depth.png")

# %% [markdown]
# This is the *vanishing gradient*: the first layers of a deep sigmoid network hardly hear of the
# error, so gradient descent hardly moves them.
#
# ## The remedy: a short cut
#
# A *residual* network adds each layer's result to its input: x ← x + g(Wx + b). A sum hands its
# error to both of its terms, so the error can go back past every layer without being multiplied
# by anything. Here are the same sigmoid layers, joined in that way.


# %%
class Residual(Module):
    def __init__(self, width, depth, seed):
        self.blocks = [
            Layer(width, width, activation="sigmoid", init="xavier", seed=100 * seed + k)
            for k in range(depth)
        ]
        self.head = Neuron(width, nonlin=False, init="xavier", seed=seed)

    def __call__(self, x):
        for block in self.blocks:
            x = [old + new for old, new in zip(x, block(x))]
        return self.head(x)


with_short_cuts = np.median([share_of(Residual(width, depths[-1], s), s) for s in seeds[:7]])
print(f"\nThrough {depths[-1]} sigmoid layers: {medians['sigmoid'][-1]:.2g} of the error.")
print(f"With short cuts: {with_short_cuts:.2g}.")

residual_flow = error_flow(Residual(3, 3, seed=0), [0.5, -1, 1], -1)
draw_flow(residual_flow).save_as(pictures / "05_residual.png")
draw_flow(residual_flow)

# %% [markdown]
# **Try it.** Give ReLU the "xavier" weights. How much of its advantage was the initialisation?
