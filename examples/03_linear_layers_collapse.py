# %% [markdown]
# # 3. Linear layers collapse
#
# **Claim.** Without activations, any number of layers computes what one layer does. A ReLU network
# without biases is that same one layer too, until one of its units switches off.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

# %% [markdown]
# ## Two layers
#
# W₂(W₁x) = (W₂W₁)x, and the product W₂W₁ is just another matrix:
#
#     [1 1] [2 0]   [2 3]
#     [0 1] [0 3] = [0 3]
#
# `collapse()` multiplies a network's layers out in this way.

# %%
W1, W2 = [[2, 0], [0, 3]], [[1, 1], [0, 1]]
two = MLP.from_weights([(W1, None), (W2, None)], activation="linear")  # None: no bias
W, _ = two.collapse()
print("collapsed:", W.tolist())
print("x = (1, 2) through both layers:", two.predict([[1, 2]])[0], "and through W:", W @ [1, 2])

# %% [markdown]
# ## A hundred layers
#
# Biases do not help: W₂(W₁x + b₁) + b₂ = (W₂W₁)x + (W₂b₁ + b₂). Two layers become one, so a
# hundred do. We send a square grid through them. Its lines stay straight, parallel and evenly
# spaced, whatever the depth.

# %%
rng = np.random.default_rng(0)
layers = [(np.eye(2) + rng.normal(0, 0.04, (2, 2)), rng.normal(0, 0.04, 2)) for _ in range(100)]
hundred = MLP.from_weights(layers, activation="linear")
one = MLP.from_weights([hundred.collapse()])

ticks = np.linspace(-1, 1, 9)
grid = np.array([(x1, x2) for x1 in ticks for x2 in ticks])
deep_gap = abs(hundred.predict(grid) - one.predict(grid)).max()
print(f"{len(hundred.parameters())} parameters against {len(one.parameters())}")
print(f"largest difference in their outputs: {deep_gap:.1e}")

fig, axes = plt.subplots(1, 3, figsize=(10, 2.8), sharex=True, sharey=True, layout="constrained")
views = [
    ("The input", "x", grid),
    ("After 100 linear layers", "f", hundred.predict(grid)),
    ("After their collapse: 1 layer", "f", one.predict(grid)),
]
for ax, (title, letter, rows) in zip(axes, views):
    first, second = rows.T.reshape(2, len(ticks), len(ticks))
    ax.plot(first, second, color=RUST)
    ax.plot(first.T, second.T, color=BLUE)
    ax.set(title=title, xlabel=f"{letter}₁", ylabel=f"{letter}₂", aspect="equal")
fig.savefig(pictures / "03_hundred_layers.png")

# %% [markdown]
# ## ReLU: linear until a unit switches off
#
# Put a ReLU, max(0, z), between the first two matrices. While every z is positive it changes
# nothing, and the network still equals its collapse. We walk x once round the unit circle and see
# where they part.

# %%
bent = MLP.from_weights([(W1, None), (W2, None)], activation="relu")
degrees = np.arange(0.5, 360)
circle = np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])

all_on = (bent.features(circle) > 0).all(axis=1)
gap = abs(bent.predict(circle) - circle @ W.T).max(axis=1)
print(f"both units on: {all_on.sum():3} points, largest difference  {gap[all_on].max():.2g}")
print(f"a unit off:    {(~all_on).sum():3} points, smallest difference {gap[~all_on].min():.2g}")

fig, ax = plt.subplots(figsize=(8, 3.8), layout="constrained")
ax.axvspan(degrees[all_on].min(), degrees[all_on].max(), color="#FBEDE3", label="both units on")
ax.plot(degrees, bent.predict(circle)[:, 0], color=RUST, linewidth=3, label="ReLU network")
ax.plot(degrees, (circle @ W.T)[:, 0], "--", color=BLUE, label="its collapse")
ax.set(title="They part where a unit switches off", xticks=range(0, 361, 90))
ax.set(xlabel="direction of x, in degrees", ylabel="first output, f₁")
ax.legend()
fig.savefig(pictures / "03_relu.png")

# %% [markdown]
# Each pattern of units on and off gives a different matrix. All that a ReLU network can do beyond
# one layer comes from switching between them.
#
# **Try it.** Which matrix does `bent` apply between 90° and 180°? Work it out, then check it.
