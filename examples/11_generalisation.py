# %% [markdown]
# # 11. Capacity is not generalisation
#
# **Claim.** A large network can memorise labels that are wrong, and it pays for that on new data.
# Weight decay makes it fit the training set *worse* and new data *better*.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP, Adam, accuracy, fit, plot_fit, toy_data

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

# %% [markdown]
# ## Spoil some labels
#
# We take 80 points of two moons and flip a fifth of their labels. A model that has understood the
# moons gets about 80% of this training set "right". To score higher, it must learn the noise.
# The test points are new, and their labels are left alone.
#
# *Weight decay* adds λ·w to each parameter's gradient, as a penalty of λ·½w² would. Fencing off a
# single point takes sharp turns, sharp turns take large weights, and those now have a price.

# %%
n, flipped = 80, 16
X_test, y_test = toy_data("moons", 1000, seed=100)


def noisy_moons(seed):
    X, y = toy_data("moons", n, seed=seed)
    y[:flipped] = 1 - y[:flipped]  # the rows come in random order
    return X, y


def train(decay, seed):
    net = MLP(2, [24, 24, 1], activation="tanh", seed=seed)
    optimizer = Adam(net.parameters(), lr=0.02, weight_decay=decay)
    fit(net, *noisy_moons(seed), "logistic", optimizer=optimizer, epochs=800)
    return net


decays, seeds = [0, 0.001, 0.003, 0.01, 0.03, 0.3], range(10)
nets = {decay: [train(decay, s) for s in seeds] for decay in decays}
on_training = {
    decay: [accuracy(net, *noisy_moons(s), "logistic") for s, net in zip(seeds, nets[decay])]
    for decay in decays
}
on_test = {d: [accuracy(net, X_test, y_test, "logistic") for net in nets[d]] for d in decays}

print(f"{len(nets[0][0].parameters())} parameters, {n} points; medians of {len(seeds)} seeds")
print("decay  training    test  seeds that beat no decay")
for d in decays:
    wins = np.greater(on_test[d], on_test[0]).sum()
    print(f"{d:<6} {np.median(on_training[d]):8.1%} {np.median(on_test[d]):7.1%} {wins:5}")

# %% [markdown]
# ## See the memorising
#
# Without decay, the boundary goes out of its way to collect each flipped point. With some, it
# follows the moons. With too much, the network cannot afford even the shape that is really there.

# %%
fig, axes = plt.subplot_mosaic("abc;ddd", figsize=(11, 7), layout="constrained")
X, y = noisy_moons(0)
for key, decay in zip("abc", [0, 0.01, 0.3]):
    plot_fit(nets[decay][0], X, y, "logistic", ax := axes[key])
    ax.scatter(*X[:flipped].T, s=110, facecolor="none", edgecolor="black")
    scores = f"training {on_training[decay][0]:.0%}, test {on_test[decay][0]:.0%}"
    ax.set_title(f"decay {decay}: {scores}")
fig.suptitle("The labels of the ringed points were flipped")

ax, places = axes["d"], [str(decay) for decay in decays]
lines = [
    (on_training, BLUE, "s--", "training set, noisy labels"),
    (on_test, RUST, "o-", "new data"),
]
for results, colour, style, label in lines:
    table = np.array(list(results.values()))
    ax.plot(places, np.median(table, axis=1), style, color=colour, label=label)
    ax.plot(places, table, ".", color=colour, alpha=0.3)
ax.set(xlabel="weight decay λ", ylabel="accuracy (line: median, dots: seeds)")
ax.legend()
fig.savefig(pictures / "11_generalisation.png")

# %% [markdown]
# The training score alone would have picked the network that memorises. In real work, choose λ on
# data held out for the purpose (`fit` takes `validation=`), and keep the test set for the very end.
#
# **Try it.** Flip no labels, then half of them. What can the network still fit? What can it learn?
