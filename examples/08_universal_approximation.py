# %% [markdown]
# # 8. Universal approximation
#
# **Claim.** One hidden layer fits a continuous curve ever more closely as it widens. Weights that
# do so can be written down. Training gains from width too, but with these ReLU units and this many
# epochs it levels off well short of them.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP, Adam, fit

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)


def curve(x):
    return np.sin(2 * x) + 0.5 * np.cos(5 * x)


x = np.linspace(-2, 2, 1001)  # errors are measured here, mostly between the training points


def error(net):
    """The root of the mean squared distance from the curve."""
    return np.sqrt(np.mean((net.predict(x[:, None]) - curve(x)) ** 2))


# %% [markdown]
# ## By hand: join the dots
#
# The unit ReLU(x − k) is 0 up to the knot k and a ramp after it. Adding c times that unit changes
# the slope by c from there on. So put one unit at each knot, and let it turn the line towards the
# curve's next point. On a smooth curve, once the knots are close, halving their spacing divides
# the error by about four. That is the idea of the *universal approximation theorem*.


# %%
def by_hand(width):
    knots = np.linspace(-2, 2, width + 1)
    slopes = np.diff(curve(knots)) / np.diff(knots)
    turns = np.diff(slopes, prepend=0)
    return MLP.from_weights([(np.ones((width, 1)), -knots[:-1]), (turns, curve(knots[0]))])


widths = [2, 4, 8, 16, 32, 64]
built = [error(by_hand(width)) for width in widths]

# %% [markdown]
# ## By training
#
# The theorem says that good weights exist, not that gradient descent will find them. So we try,
# from several random starts for each width.


# %%
def by_training(width, seed):
    net = MLP(1, [width, 1], init="torch", seed=seed)
    X = np.linspace(-2, 2, 90)[:, None]
    for rate in (0.03, 0.003):  # large steps to get near, then small ones to settle
        fit(net, X, curve(X), optimizer=Adam(net.parameters(), lr=rate), epochs=700)
    return net


seeds = range(9)
nets = {width: sorted((by_training(width, s) for s in seeds), key=error) for width in widths}
errors = np.array([[error(net) for net in nets[width]] for width in widths])
trained = np.median(errors, axis=1)

print(f"width  error by hand  by training: median (range) of {len(seeds)} seeds")
for width, hand, median, row in zip(widths, built, trained, errors):
    print(f"{width:5} {hand:14.4f}  {median:.4f} ({row.min():.4f} to {row.max():.4f})")

# %%
fig, axes = plt.subplot_mosaic("abc;ddd", figsize=(10, 6.5), layout="constrained")
for key, width in zip("abc", [4, 16, 64]):
    ax, typical = axes[key], nets[width][len(seeds) // 2]
    ax.plot(x, curve(x), color="lightgrey", linewidth=6, label="the curve")
    ax.plot(x, by_hand(width).predict(x[:, None]), "--", color=BLUE, label="by hand")
    ax.plot(x, typical.predict(x[:, None]), color=RUST, label="trained: the median run")
    ax.set(title=f"{width} hidden units", xlabel="x", ylabel="f(x)", ylim=(-1.7, 1.7))
fig.legend(handles=axes["a"].lines, loc="outside upper center", ncols=3)

ax = axes["d"]
ax.loglog(widths, built, "s--", color=BLUE, label="by hand")
ax.loglog(widths, trained, "o-", color=RUST, label="trained: the median (dots: each seed)")
ax.loglog(widths, errors, ".", color=RUST, alpha=0.3)
ax.set_xticks(widths, widths)
ax.minorticks_off()
ax.set(xlabel="hidden units", ylabel="root mean squared error")
ax.legend()
fig.savefig(pictures / "08_approximation.png")

# %% [markdown]
# Count the corners of the widest trained network: most of its units add no bend of their own, and
# the network set by hand beats it easily. What a network *can* represent and what training *finds*
# are two questions, and the theorem answers only the first.
#
# **Try it.** Plot a trained network from −4 to 4. What does it do where it has seen no data?
