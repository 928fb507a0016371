# %% [markdown]
# # 12. Real data, and why backpropagation won
#
# **Claim.** The same machinery reads handwritten digits. It is practical because one backward pass
# gives every gradient for a small multiple of the cost of a forward pass, however large the
# network, while finite differences need a forward pass for each parameter.

# %%
import timeit
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from tinygrad_edu import MLP, Value, accuracy, cross_entropy, fit, grad, softmax, topological_order

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

X, y = load_digits(return_X_y=True)  # 8 × 8 pixels each; the data come with scikit-learn
X = X / 16  # the ink, from 0 to 1

# %% [markdown]
# ## Ten classes: softmax and cross-entropy
#
# The network puts out one score per class. *Softmax* turns scores into probabilities,
# pₖ = exp(zₖ) / Σ exp(z). The *cross-entropy* loss is −log p of the true class. Its gradient is an
# old friend, prediction minus target: p, less 1 at the true class.

# %%
scores = [Value(2.0), Value(1.0), Value(-1.0)]
p = np.array([v.data for v in softmax(scores)])
score_gradient = grad(cross_entropy(scores, 1), scores)
print("probabilities:              ", p.round(3))
print("gradient if class 1 is true:", score_gradient.round(3))

# %% [markdown]
# ## Train, and test on digits that the network has not seen

# %%
accuracies = []
for seed in range(10):
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    net = MLP(64, [32, 10], init="he", seed=seed)
    fit(net, X_train, y_train, "cross_entropy", epochs=25, batch_size=64, seed=seed)
    accuracies.append(accuracy(net, X_test, y_test, "cross_entropy"))
print(f"test accuracy over {len(accuracies)} splits and starts: median {np.median(accuracies):.1%}")
print(f"worst {min(accuracies):.1%}, best {max(accuracies):.1%}")

chances = np.array([[v.data for v in softmax(row)] for row in net.predict(X_test)])
hardest = np.argsort(chances[np.arange(len(y_test)), y_test])[:8]
fig, axes = plt.subplots(2, 8, figsize=(11, 3.9), layout="constrained")
for ax, i in zip(axes.flat, [*range(8), *hardest]):
    guess = chances[i].argmax()
    ax.imshow(X_test[i].reshape(8, 8), cmap="gray_r")
    ax.set_title(f"says {guess} ({chances[i, guess]:.0%})", size=11)
    ax.title.set_color(BLUE if guess == y_test[i] else RUST)
    ax.set(xlabel=f"is {y_test[i]}", xticks=[], yticks=[])
axes[0, 0].set(ylabel="first test digits")
axes[1, 0].set(ylabel="the hardest")
fig.savefig(pictures / "12_digits.png")

# %% [markdown]
# ## The price of a gradient
#
# We could do without backpropagation: nudge one parameter, run the network again, and see how the
# loss moved. These *finite differences* give the same gradient, at one forward pass per parameter.
# Backpropagation crosses each edge of the graph once, just as the forward pass did.
#
# We count edges, which is the same on every machine, and we also time both methods on yours.


# %%
def by_differences(loss, params, nudge=1e-6):
    before, slopes = loss().data, []
    for p in params:
        old = p.data
        p.data = old + nudge
        slopes.append((loss().data - before) / nudge)
        p.data = old
    return np.array(slopes)


def costs(width):
    net = MLP(64, [width, 10], activation="tanh", init="xavier", seed=0)
    params, pixels, passes = net.parameters(), X[0].tolist(), 0

    def loss():
        nonlocal passes
        passes += 1
        return cross_entropy(net(pixels), y[0])

    start = timeit.default_timer()
    slopes = by_differences(loss, params)
    differences = {"differences": timeit.default_timer() - start, "passes": passes}
    root = loss()
    return {
        "parameters": len(params),
        "edges": sum(len(node.parents) for node in topological_order(root)),
        "gap": abs(grad(root, params) - slopes).max(),
        "forward": min(timeit.repeat(loss, number=1, repeat=20)),
        "backward": min(timeit.repeat(root.backward, number=1, repeat=20)),
        **differences,
    }


table = [costs(width) for width in (2, 4, 8, 16, 32)]
print("              edges crossed by         time, in forward passes   largest gap")
print("parameters  backward  differences      backward  differences     in a gradient")
for row in table:
    edges = f"{row['edges']:9,} {row['edges'] * row['passes']:12,}"
    times = f"{row['backward'] / row['forward']:13.1f} {row['differences'] / row['forward']:12,.0f}"
    print(f"{row['parameters']:10,} {edges} {times} {row['gap']:17.0e}")

# %%
fig, ax = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
sizes = [row["parameters"] for row in table]
for key, label, style, colour in [
    ("differences", "every gradient by finite differences", "s-", BLUE),
    ("backward", "every gradient by backward()", "o-", RUST),
    ("forward", "one forward pass", ".--", "grey"),
]:
    ax.loglog(sizes, [1000 * row[key] for row in table], style, color=colour, label=label)
ax.set_xticks(sizes, sizes)
ax.minorticks_off()
ax.set(title="The time for one digit, on this machine", xlabel="parameters", ylabel="milliseconds")
ax.legend()
fig.savefig(pictures / "12_cost.png")

# %% [markdown]
# Double the network, and backpropagation does twice the work, but finite differences four times:
# twice as many passes, each twice as long. They remain useful for *checking* a gradient.
#
# **Try it.** From your timings, estimate both methods for a network of a million parameters.
