# %% [markdown]
# # 4. XOR needs a hidden layer
#
# **Claim.** No line fits XOR and no thresholded neuron separates it, but two ReLUs set by hand
# compute it exactly.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP, SGD, Neuron, draw_network, error_flow, fit

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
y = np.array([0, 1, 1, 0])  # 1 when exactly one input is 1

# %% [markdown]
# ## No line fits it
#
# Ask f = w₁x₁ + w₂x₂ + b to hit all four rows:
#
# | x | constraint | so |
# |---|---|---|
# | (0, 0) | b = 0 | b = 0 |
# | (0, 1) | w₂ + b = 1 | w₂ = 1 |
# | (1, 0) | w₁ + b = 1 | w₁ = 1 |
# | (1, 1) | w₁ + w₂ + b = 0 | **1 + 1 + 0 = 0** |
#
# That cannot be. The best that a line can do is to give up and say ½ everywhere.

# %%
seeds = range(20)
linear_fits = []
for seed in seeds:
    line = Neuron(2, activation="linear", seed=seed)
    fit(line, X, y, optimizer=SGD(line.parameters(), lr=0.5), epochs=300)
    linear_fits.append(line.predict(X))
print("a trained line says", linear_fits[0].round(4))
print(f"furthest from 0.5 in {len(seeds)} runs: {abs(np.array(linear_fits) - 0.5).max():.1e}")

# %% [markdown]
# ## No threshold separates it
#
# Ask for less: only that z = w₁x₁ + w₂x₂ + b be above 0 on the right rows.
#
# | should say 0 | should say 1 |
# |---|---|
# | (0, 0): b ≤ 0 | (0, 1): w₂ + b > 0 |
# | (1, 1): w₁ + w₂ + b ≤ 0 | (1, 0): w₁ + b > 0 |
# | sum: **w₁ + w₂ + 2b ≤ 0** | sum: **w₁ + w₂ + 2b > 0** |
#
# No number is both. So the perceptron rule of lesson 2 never runs out of mistakes. It *cycles*:
# it comes back to weights that it had before, and from there it must repeat itself for ever.


# %%
def mistakes_until_repeat(start):
    """The number of mistakes in each pass over the rows, until a pass starts where another did."""
    neuron = Neuron(2, activation="step")
    neuron.w, neuron.b = start[:2], start[2]
    seen, mistakes = set(), []
    while (weights := tuple(p.data for p in neuron.parameters())) not in seen:
        seen.add(weights)
        mistakes.append(0)
        for x, target in zip(X, y):
            mistake = target - neuron(x).data
            mistakes[-1] += int(mistake != 0)
            for p, xi in zip(neuron.parameters(), [*x, 1]):
                p.data += mistake * xi
    return mistakes


# Whole numbers add up without rounding, so a repeat is exact.
runs = [mistakes_until_repeat(np.random.default_rng(s).integers(-5, 6, size=3)) for s in seeds]
print("mistakes per pass in the first run:", runs[0])
print(f"all {len(runs)} runs cycle within {max(map(len, runs))} passes")
print("fewest mistakes in any pass:", min(map(min, runs)))

# %% [markdown]
# ## Two ReLUs do it
#
# Let s = x₁ + x₂ count the inputs that are on. Take h₁ = ReLU(s) and h₂ = ReLU(s − 1), which wakes
# only when both are on. Then f = h₁ − 2h₂. Watch row (0, 0): its z₂ is −1, and the ReLU clamps that
# to 0. It is the only place where the ReLU does anything, and without it the network fails.

# %%
weights = [([[1, 1], [1, 1]], [0, -1]), ([1, -2], 0)]
net = MLP.from_weights(weights, activation="relu")
unclamped = MLP.from_weights(weights, activation="linear")

hidden = [error_flow(net, x, target).layers[0] for x, target in zip(X, y)]
print("x1 x2 | z1 z2 | h1 h2 | f  y | f without the clamp")
for x, target, layer in zip(X, y, hidden):
    pairs = " | ".join(f"{first:2g} {second:2g}" for first, second in (x, layer.z, layer.h))
    print(f"{pairs} | {net(x).data:g}  {target} | {unclamped(x).data:g}")

draw_network(net).save_as(pictures / "04_network.png")
draw_network(net)  # a notebook shows this

# %% [markdown]
# Why it works: before the clamp the points lie on one line, with class 1 in the middle. The clamp
# moves one of them off that line, and now a straight cut separates the classes.

# %%
spaces = [
    ("The input: no line separates", "x", X),
    ("Before the ReLU: still none", "z", np.array([layer.z for layer in hidden])),
    ("After the ReLU: one does", "h", np.array([layer.h for layer in hidden])),
]
fig, axes = plt.subplots(1, 3, figsize=(11, 4), layout="constrained")
for ax, (title, letter, rows) in zip(axes, spaces):
    ax.scatter(*rows[y == 1].T, s=120, color=RUST, marker="^", label="y = 1")
    ax.scatter(*rows[y == 0].T, s=120, color=BLUE, label="y = 0")
    for spot in np.unique(rows, axis=0):
        here = (rows == spot).all(axis=1)
        names = " ".join(f"({x1}, {x2})" for x1, x2 in X[here])
        ax.text(spot[0], spot[1] + (-0.28 if y[here][0] else 0.15), names, ha="center")
    ax.set(title=title, xlabel=f"{letter}₁", ylabel=f"{letter}₂", xlim=(-0.5, 2.5))
    ax.set(ylim=(-1.5, 1.5), xticks=[0, 1, 2], yticks=[-1, 0, 1])
axes[2].axline((0.5, 0), slope=0.5, color="black", label="f = ½")
axes[2].annotate("", (0, -0.1), (0, -1), arrowprops={"arrowstyle": "->", "color": "grey"})
axes[2].text(0.07, -0.8, "the clamp", color="dimgrey")
axes[2].legend(loc="lower right")
fig.savefig(pictures / "04_xor.png")

# %% [markdown]
# **Try it.** Change only the second layer, so that the same two hidden units compute AND, then OR.
