# %% [markdown]
# # 7. The hidden layers are a learned feature map
#
# **Claim.** A network is one neuron on features that it has learned. Layer by layer they pull the
# classes apart, and end up doing it better than the same number of fixed or random features.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP, Adam, accuracy, fit, toy_data

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

# %% [markdown]
# ## Watch the classes come apart
#
# The last layer of a network is one neuron, and one neuron can only make a straight cut (lesson
# 2). But it does not see x. It sees h, the outputs of the layer before, which are called
# *features*. So the rest of the network has one job: to move the points until a straight cut does.
#
# No line parts a ring from its centre. We give the last hidden layer just two units, so that we can
# draw every point at its features (h₁, h₂), before training and after.

# %%
X, y = toy_data("circles", 200)
net = MLP(2, [8, 2, 1], activation="tanh", seed=0)
places = {"the inputs x": X, "the features h, before training": net.features(X)}
fit(net, X, y, "logistic", epochs=120)
places["the features h, after training"] = net.features(X)
ring_accuracy = accuracy(net, X, y, "logistic")
print(f"a straight cut through the learned features gets {ring_accuracy:.0%} right")

fig, axes = plt.subplots(1, 3, figsize=(11, 4), layout="constrained")
for ax, (title, points), letter in zip(axes, places.items(), "xhh"):
    ax.scatter(*points[y == 1].T, s=14, color=RUST, marker="^", label="class 1")
    ax.scatter(*points[y == 0].T, s=14, color=BLUE, label="class 0")
    ax.set(title=title, xlabel=f"{letter}₁", ylabel=f"{letter}₂")
(w1, w2), b = net.layers[-1].W[0], net.layers[-1].b[0]
on_the_cut = -b * np.array([w1, w2]) / (w1**2 + w2**2)  # a point where w·h + b = 0
axes[2].axline(on_the_cut, on_the_cut + [-w2, w1], color="black", label="the last neuron's cut")
axes[2].set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1))
fig.legend(*axes[2].get_legend_handles_labels(), loc="outside upper center", ncols=3)
fig.savefig(pictures / "07_layers.png")

# %% [markdown]
# ## Is learning them worth it?
#
# We could choose features by hand instead. Here is a fair test for any features: train one neuron
# on them, and count how many *new* points it gets right. The data are two spirals, which are much
# harder than the ring. Each rival has 14 features:
#
# - each of the three hidden layers of a trained network;
# - the last hidden layer of the same network, frozen at its random start;
# - the products x₁, x₂, x₁², x₁x₂, … up to degree 4;
# - bumps, each of which is 1 at one of the training points and fades to 0 away from it.
#
# One more is allowed to be large: a bump on every training point. That is how a *kernel machine*
# works.

# %%
width, degree, seeds = 14, 4, range(5)
train, test = slice(200), slice(200, None)


def straight_cut(H, y):
    """How well one neuron does on these features, once they all have the same spread."""
    H = (H - H[train].mean(axis=0)) / H[train].std(axis=0)
    neuron = MLP(H.shape[1], [1], init="torch", seed=0)
    adam = Adam(neuron.parameters(), 0.1)  # gradient descent that sizes each weight's step itself
    fit(neuron, H[train], y[train], "logistic", optimizer=adam)
    return accuracy(neuron, H[test], y[test], "logistic")


def products(X):
    powers = [(i, n - i) for n in range(1, degree + 1) for i in range(n + 1)]
    return np.column_stack([X[:, 0] ** i * X[:, 1] ** j for i, j in powers])


def bumps(X, centres, sharpness):
    squared_distances = ((X[:, None] - centres) ** 2).sum(axis=2)
    return np.exp(-sharpness * squared_distances)


scores = {}
for seed in seeds:
    X, y = toy_data("spirals", 600, seed=seed)
    net = MLP(2, [width, width, width, 1], activation="tanh", seed=seed)
    frozen = net.features(X)
    fit(net, X[train], y[train], "logistic", epochs=600)
    maps = {
        "the input": X,
        **{f"learned, layer {k + 1}": net.features(X, layer=k) for k in range(3)},
        "frozen random": frozen,
        "products": products(X),
        "bumps": bumps(X, X[:width], 1),
        "a bump on every point": bumps(X, X[train], 4),
    }
    for name, H in maps.items():
        scores.setdefault(name, []).append(straight_cut(H, y))

medians = {name: np.median(scores[name]) for name in maps}
print(f"features               how many  right, of new points (median of {len(seeds)} runs)")
for name, H in maps.items():
    print(f"{name:22} {H.shape[1]:8}  {medians[name]:.1%}")

fig, ax = plt.subplots(figsize=(8, 4), layout="constrained")
for name, H in maps.items():
    label, colour = f"{name} ({H.shape[1]})", RUST if "learned" in name else BLUE
    ax.barh(label, medians[name], color=colour, alpha=0.3)
    ax.plot(scores[name], [label] * len(seeds), ".", color=colour)
ax.invert_yaxis()
ax.set(title="A straight cut through each set of features", xlim=(0.5, 1.01))
ax.set(xlabel="accuracy on new points (0.5 is guessing; bar: median, dots: runs)")
fig.savefig(pictures / "07_feature_maps.png")

# %% [markdown]
# The first layer alone is no better than its fixed rivals: the gain comes from the layers built on
# it. And fixed features can do the job too, given enough of them. In two dimensions that is cheap,
# but bumps cannot cover a space of hundreds. Learning puts a few features where they count.
#
# **Try it.** Raise `degree`. How many products does it take to catch up? Degree d gives
# d(d + 3)/2 of them, so try 5, 7 and 9.
