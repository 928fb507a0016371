# %% [markdown]
# # 10. The loss is not convex
#
# **Claim.** A network's loss is not a bowl. It has level places that are no solution, and ridges
# between solutions. Training a narrow network often gets stuck; training a wide one rarely does.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP, Adam, fit, grad, mean, squared_error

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


widths, seeds = [2, 3, 4, 8, 16], range(40)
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
