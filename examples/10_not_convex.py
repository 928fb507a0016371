# %% [markdown]
# # 10. The loss is not convex
#
# **Claim.** A network's loss is not a bowl. It has saddles, local minima that are not the best, and
# ridges between solutions. Training a narrow network often gets stuck; a wide one rarely does.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP, SGD, Adam, curvature, fit, grad, mean, squared_error

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

X = [[0, 0], [0, 1], [1, 0], [1, 1]]
y = [0, 1, 1, 0]


def loss(net):
    return mean(squared_error(net(x), target) for x, target in zip(X, y))


# %% [markdown]
# ## Level, but no solution
#
# On a *convex* loss, such as logistic regression's, a gradient of 0 means that nothing is better.
# Now set all weights to 0 and the output bias b₂ to ½. The errors of ±½ cancel, so b₂ stays. Every
# h is 0, so w₂ gets no gradient. And w₂ is 0, so no error reaches the first layer.

# %%
level = MLP.from_weights([(np.zeros((2, 2)), [0, 0]), ([0, 0], 0.5)], activation="tanh")
print("gradient:", grad(loss(level), level.parameters()))
history = fit(level, X, y, epochs=1000)
print(f"loss before training {history.loss[0]}, and after {history.loss[-1]}")

# %% [markdown]
# ## A saddle and a local minimum
#
# Where the gradient is 0, second derivatives tell what kind of place it is. Their *eigenvalues* say
# how the loss curves along certain directions: up if positive, down if negative. At a *minimum* all
# are positive. A *saddle* has both signs, like a mountain pass.
#
# The smallest network shows both. Its one tanh unit can draw one step, and we give it a hill, which
# has two. It may copy the large step up or the smaller step down.

# %%
xs = np.linspace(-6, 6, 25)
hill = 3 * np.tanh(xs / 2 + 1) - 2.7 * np.tanh(xs / 2 - 1)


def one_unit(w1, b1, w2, b2, epochs=0):
    net = MLP.from_weights([([[w1]], [b1]), ([w2], b2)], activation="tanh")
    fit(net, xs, hill, optimizer=SGD(net.parameters(), 0.3, momentum=0.95), epochs=epochs)
    return net


def weights(net):
    return np.array([p.data for p in net.parameters()])


def hill_loss(w1, b1, w2, b2):
    return np.mean((w2 * np.tanh(w1 * xs + b1) + b2 - hill) ** 2) / 2


nets = {"saddle": one_unit(0, 0, 0, hill.mean()), "minimum": one_unit(1.5, -5, -1, 1, epochs=2000)}
best = one_unit(1.5, 5, 1, 1, epochs=2000)
best_loss = hill_loss(*weights(best))
places = {name: curvature(net, xs, hill) for name, net in nets.items()}
for place in places.values():
    print(place, end="\n\n")
print(f"that minimum is only local: the other step has the loss {best_loss:.3f}")

# %% [markdown]
# We cannot draw four weights, so we cut through the loss along the two extreme directions. Then we
# start gradient descent a little way off each place, and draw its path as seen in that plane.

# %%
views = {  # how far to look along the two directions, where descent starts, its rate and its epochs
    "saddle": ([0.5, 0.5], [0.002, 0.45], 0.3, 200),
    "minimum": ([0.6, 0.03], [0.45, 0.025], 0.6, 6000),
}
fig, axes = plt.subplots(2, 3, figsize=(12.5, 7.5), layout="constrained")
trails, descents = {}, {}
for (name, net), (fits, bars, surface) in zip(nets.items(), axes):
    place, (reach, start, rate, epochs) = places[name], views[name]
    here, plane = weights(net), place.directions[[0, -1]]
    walker = one_unit(*(here + start @ plane))
    optimizer = SGD(walker.parameters(), rate)
    descents[name] = fit(walker, xs, hill, optimizer=optimizer, epochs=epochs, snapshots=1)
    trails[name] = ([*descents[name].snapshots.values()] - here) @ plane.T

    fits.plot(xs, hill, ".", color="grey", label="the data")
    fits.plot(xs, net.predict(xs), color=RUST, label=f"here: loss {hill_loss(*here):.2f}")
    fits.plot(xs, best.predict(xs), "--", color=BLUE, label=f"best: loss {best_loss:.2f}")
    fits.set(title=f"The network at the {place.kind}", xlabel="x", ylim=(-0.5, 6.3))
    fits.legend(loc="upper left")

    bends = place.eigenvalues.round(4) + 0.0
    drawn = bars.bar(["lowest", "2", "3", "highest"], bends, color=np.where(bends < 0, BLUE, RUST))
    bars.bar_label(drawn, [f"{bend:.2g}" for bend in bends])
    bars.axhline(0, color="grey")
    bars.set(title="Its eigenvalues", ylim=(-1, 2))

    a, b = (np.linspace(-r, r, 41) for r in reach)
    rise = [[hill_loss(*(here + [s, t] @ plane)) - hill_loss(*here) for s in a] for t in b]
    top = np.abs(rise).max()
    colours = surface.contourf(a, b, rise, 15, cmap="RdBu_r", vmin=-1.5 * top, vmax=1.5 * top)
    fig.colorbar(colours, label="loss above that at the cross")
    surface.plot(*trails[name].T, ".-", color="black", markersize=4, linewidth=0.8)
    surface.annotate("start", start, (-32, -3), textcoords="offset points")
    surface.plot(0, 0, "x", color="black", markersize=12)
    surface.set(title="Descent leaves" if name == "saddle" else "Descent comes back")
    surface.set(xlim=a[[0, -1]], ylim=b[[0, -1]])
    surface.set(xlabel="along the lowest direction", ylabel="along the highest")
fig.savefig(pictures / "10_saddle.png")

# %% [markdown]
# A saddle only delays descent: it slides in, lingers where the gradient is small, and leaves along
# the direction that curves down. A local minimum keeps it for good, though the way back is slow
# where the eigenvalue is small. And the level place of XOR, above? There all eigenvalues but one
# are 0, and `curvature` says that it cannot tell.

# %%
print(curvature(level, X, y))

# %% [markdown]
# ## A ridge between two solutions
#
# Take the XOR network of lesson 4 and swap its hidden units. The weights differ, but the function
# is the same, so both have loss 0. A convex loss could not rise on the straight path between them.
# This one must: halfway, the two units are copies of each other, and one ReLU cannot do XOR.


# %%
def between(t):
    """Lesson 4's network at t = 0, and its twin at t = 1."""
    b1 = (1 - t) * np.array([0, -1]) + t * np.array([-1, 0])
    w2 = (1 - t) * np.array([1, -2]) + t * np.array([-2, 1])
    return MLP.from_weights([([[1, 1], [1, 1]], b1), (w2, 0)])


path = np.linspace(-0.15, 1.15, 131)
along = [loss(between(t)).data for t in path]
for t in (0, 0.5, 1):
    print(f"t = {t:3}: loss {loss(between(t)).data:.3f}")

fig, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
ax.plot(path, along, color=RUST, label="the loss")
ax.plot([0, 1], [0, 0], "o--", color=BLUE, label="a convex loss could not rise above this")
ax.set(title="A straight path from one solution to another", ylabel="loss on XOR")
ax.set(xlabel="t (0: the network of lesson 4, 1: its units swapped)")
fig.legend(loc="outside lower center", ncols=2)
fig.savefig(pictures / "10_ridge.png")

# %% [markdown]
# ## How often does training get stuck?
#
# Two hidden units are enough for XOR. We train from many random starts, and call a run *stuck* if
# it ends with a loss above 0.01. To tell stuck from slow, we also look at how much those runs
# gained in the last quarter of their training.


# %%
def learning_curve(activation, width, seed):
    net = MLP(2, [width, 1], activation=activation, seed=seed)
    return fit(net, X, y, optimizer=Adam(net.parameters(), lr=0.05), epochs=400).loss


widths, seeds = [2, 3, 4, 8, 16], range(24)
curves = {
    g: np.array([[learning_curve(g, width, s) for s in seeds] for width in widths])
    for g in ("relu", "tanh")
}
stuck = {g: (runs[:, :, -1] > 0.01).mean(axis=1) for g, runs in curves.items()}

print("hidden units" + "".join(f"{width:6}" for width in widths))
for g, shares in stuck.items():
    print(f"stuck, {g} " + "".join(f"{share:6.0%}" for share in shares))
gains = [1 - c[-1] / c[-100] for runs in curves.values() for c in np.vstack(runs) if c[-1] > 0.01]
print(f"in its last 100 epochs, the median stuck run shed {np.median(gains):.3%} of its loss")

# %%
fig, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for run in curves["tanh"][0]:
    left.plot(run, color=RUST if run[-1] > 0.01 else BLUE, linewidth=0.8, alpha=0.6)
left.set(title="Two tanh units: some runs level off", xlabel="epoch", ylabel="loss", ylim=(0, 0.2))
for (g, shares), shift, colour in zip(stuck.items(), (-0.2, 0.2), (RUST, "grey")):
    bars = right.bar(np.arange(len(widths)) + shift, 100 * shares, 0.4, color=colour, label=g)
    right.bar_label(bars, fmt="%.0f")
right.set_xticks(range(len(widths)), widths)
right.set(title=f"Stuck runs, of {len(seeds)} each", xlabel="hidden units", ylabel="% stuck")
right.set(ylim=(0, 100))
right.legend()
fig.savefig(pictures / "10_stuck.png")

# %% [markdown]
# Spare units are spare lottery tickets: it is enough that some of them start out useful. ReLU needs
# more of them, since a unit that is off for every row gets no gradient and never comes back.
#
# **Try it.** Train a ReLU network that gets stuck, then print `diagnose(net, X, y)`.
