# %% [markdown]
# # 2. One neuron is logistic regression
#
# **Claim.** A single neuron is a model you may know already. With the logistic loss it is logistic
# regression, down to the coefficients. With a step it is the perceptron. Both learn AND and OR.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression

from tinygrad_edu import SGD, Neuron, accuracy, fit, l2_penalty

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

# %% [markdown]
# ## The same coefficients as scikit-learn
#
# A neuron computes the score z = w·x + b. Read sigmoid(z) as the probability of class 1, and you
# have logistic regression. The logistic loss has the sigmoid built in, so the neuron stays linear.
#
# scikit-learn minimises C·Σ loss + ½‖w‖². Divide by C·n, and that is our mean loss + λ·½‖w‖² with
# **λ = 1/(C·n)**. The bias is not penalised. The objective is convex, with a single minimum, so
# two quite different methods must end at the same place.

# %%
n, C = 100, 1.0  # scikit-learn's default C
gaps = []
for seed in range(10):
    y = np.arange(n) % 2
    X = np.random.default_rng(seed).normal(size=(n, 2)) + np.outer(y, [1.5, 1.0])  # they overlap

    neuron = Neuron(2, activation="linear", seed=seed)
    fit(
        neuron,
        X,
        y,
        "logistic",
        optimizer=SGD(neuron.parameters(), lr=1.0),
        penalty=lambda w=neuron.w: l2_penalty(w) / (C * n),
        epochs=500,
    )
    ours = np.array([p.data for p in neuron.parameters()])

    reference = LogisticRegression(tol=1e-10).fit(X, y)
    theirs = np.append(reference.coef_, reference.intercept_)
    gaps.append(abs(ours - theirs).max())

print("w1, w2, b of our neuron:  ", ours.round(5))
print("w1, w2, b of scikit-learn:", theirs.round(5))
print(f"largest difference over {len(gaps)} data sets: {max(gaps):.1e}")

# %% [markdown]
# ## With a step, it is the perceptron
#
# A step puts out 1 if z > 0 and 0 otherwise. It is flat, so its gradient is 0 and gradient descent
# has nothing to follow. The perceptron has a rule of its own: after a mistake, add the input to
# the weights if the answer was too low, and subtract it if the answer was too high.

# %%
corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
gates = {"AND": np.array([0, 0, 0, 1]), "OR": np.array([0, 1, 1, 1])}


def perceptron(targets, seed):
    neuron = Neuron(2, activation="step", seed=seed)
    for _ in range(50):
        for x, target in zip(corners, targets):
            mistake = target - neuron(x).data  # −1, 0 or +1
            for p, xi in zip(neuron.parameters(), [*x, 1]):  # the bias's input is always 1
                p.data += 0.3 * mistake * xi
    return neuron


def logistic(targets, seed):
    neuron = Neuron(2, activation="linear", seed=seed)
    fit(neuron, corners, targets, "logistic", optimizer=SGD(neuron.parameters(), lr=1.0))
    return neuron


seeds = range(20)
learned = {}
for gate, targets in gates.items():
    by_rule = sum((perceptron(targets, s).predict(corners) == targets).all() for s in seeds)
    by_descent = sum(
        accuracy(logistic(targets, s), corners, targets, "logistic") == 1 for s in seeds
    )
    learned[gate] = by_rule, by_descent
    print(f"{gate}: of {len(seeds)} starts, perceptron {by_rule}, logistic {by_descent} learn it")

# %% [markdown]
# There is no penalty here: with only n = 4 rows, λ = 1/(C·n) would outweigh the data.
# In every case the neuron's boundary is the straight line z = 0. The perceptron stops as soon as
# it makes no mistake, even if its line grazes a point. The logistic loss keeps pushing for room.


# %%
def points(ax, X, y, size):
    ax.scatter(*X[y == 1].T, s=size, color=RUST, marker="^", label="class 1")
    ax.scatter(*X[y == 0].T, s=size, color=BLUE, label="class 0")
    ax.set(xlabel="x₁", ylabel="x₂")


def boundary(ax, weights, **style):
    w1, w2, b = weights
    x1 = np.array(ax.get_xlim())
    ax.plot(x1, -(w1 * x1 + b) / w2, scalex=False, scaley=False, **style)


fig, axes = plt.subplots(1, 3, figsize=(11, 4.4), layout="constrained")
points(axes[0], X, y, 16)
boundary(axes[0], theirs, color="silver", linewidth=6, label="scikit-learn")
boundary(axes[0], ours, color="black", label="our neuron")
axes[0].set(title="Two programs, one line")
for ax, (gate, targets) in zip(axes[1:], gates.items()):
    ax.set(title=gate, xlim=(-0.5, 1.5), ylim=(-0.5, 1.5), xticks=[0, 1], yticks=[0, 1])
    points(ax, corners, targets, 120)
    for train, dashes in [(logistic, "-"), (perceptron, "--")]:
        weights = [p.data for p in train(targets, seed=0).parameters()]
        boundary(ax, weights, color="black", linestyle=dashes, label=train.__name__)
for ax in axes:
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
fig.savefig(pictures / "02_one_neuron.png")

# %% [markdown]
# **Try it.** Penalise the bias too, with `neuron.parameters()` in place of `neuron.w`. Do the
# coefficients still match? Then add `"XOR": np.array([0, 1, 1, 0])` to the gates.
