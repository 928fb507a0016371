# %% [markdown]
# # 9. Depth against width
#
# **Claim.** k layers of two ReLUs fold a line into a sawtooth of 2ᵏ straight pieces. One hidden
# layer needs about a unit for every piece. Depth multiplies where width only adds.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP, fit

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

x = np.linspace(0, 1, 1025)[:, None]  # steps of 1/1024, so every corner below is on the grid


def pieces(net):
    """How many straight pieces the network's output has between 0 and 1."""
    return 1 + np.count_nonzero(abs(np.diff(net.predict(x), 2)) > 1e-9)


def units(net):
    return sum(len(layer.neurons) for layer in net.layers[:-1])


# %% [markdown]
# ## Fold, and fold again
#
# The tent t(x) = 2·ReLU(x) − 4·ReLU(x − ½) rises from 0 to 1 and falls back to 0. Its output runs
# over the whole interval twice, so a second tent, t(t(x)), draws its shape twice. Like folding a
# sheet of paper, each layer doubles the pieces.


# %%
def deep(folds):
    first = ([[1], [1]], [0, -0.5])
    again = ([[2, -4], [2, -4]], [0, -0.5])  # both units read the tent of the layer before
    return MLP.from_weights([first, *[again] * (folds - 1), ([2, -4], 0)])


# %% [markdown]
# ## The same in one layer
#
# With one input, a ReLU bends in one place, and a sum of ReLUs bends only where one of them does.
# The sawtooth has 2ᵏ − 1 corners, so one layer needs **at least 2ᵏ − 1 units**, whatever its
# weights. Joining the dots as in lesson 8 does it with one more, for the first slope.


# %%
def shallow(folds):
    n = 2**folds
    slopes = n * (-1) ** np.arange(n)
    turns = np.diff(slopes, prepend=0)
    return MLP.from_weights([(np.ones((n, 1)), -np.arange(n) / n), (turns, 0)])


folds = range(1, 9)
table = []
print("folds  pieces  units: deep  one layer  largest difference")
for k in folds:
    tall, wide = deep(k), shallow(k)
    gap = abs(tall.predict(x) - wide.predict(x)).max()
    table.append((pieces(tall), units(tall), units(wide), gap))
    print(f"{k:5} {pieces(tall):7} {units(tall):12} {units(wide):10} {gap:19g}")

# %%
fig, axes = plt.subplot_mosaic("abcd;eeee", figsize=(10, 6), layout="constrained")
for key, k in zip("abcd", folds):
    axes[key].plot(x, deep(k).predict(x), color=RUST)
    axes[key].set(title=f"depth {k}: {pieces(deep(k))} pieces", xlabel="x", yticks=[0, 1])
axes["a"].set(ylabel="f(x)")
n_pieces, deep_units, shallow_units, gaps = zip(*table)
axes["e"].plot(n_pieces, shallow_units, "s--", color=BLUE, label="one hidden layer")
axes["e"].plot(n_pieces, deep_units, "o-", color=RUST, label="layers of two units")
axes["e"].set(title="The price of the same function", xlabel="pieces", ylabel="hidden units")
axes["e"].legend()
fig.savefig(pictures / "09_sawtooth.png")

# %% [markdown]
# ## What this does not show
#
# We set those weights by hand. Does training find them? We train the very shape that can draw four
# folds exactly, from random starts. For scale, a flat line at ½ is off by about 0.29.

# %%
target = deep(4).predict(x)
errors = []
for seed in range(15):
    net = MLP(1, [2, 2, 2, 2, 1], init="he", seed=seed)
    fit(net, x[::8], target[::8], epochs=1000)
    errors.append(np.sqrt(np.mean((net.predict(x) - target) ** 2)))
print(f"root mean squared error: median {np.median(errors):.2f}, best {min(errors):.2f}")

# %% [markdown]
# It does not. Depth makes some functions cheap to *represent*, not easy to *learn*, and networks
# that are to be trained need units to spare. The next lesson shows how much those help.
#
# **Try it.** Build a fold with three pieces from three ReLUs. How many pieces do k layers give?
