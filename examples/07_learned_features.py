# %% [markdown]
# # 7. The hidden layers are a learned feature map
#
# **Claim.** A network is a linear model on features that it has learned. Layer by layer they pull
# the classes apart, and end up doing it better than the same number of fixed or random features.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

from tinygrad_edu import MLP, fit, toy_data

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

# %% [markdown]
# ## A fair test for features
#
# The last layer is one neuron, which is logistic regression (lesson 2) on h instead of x. So the
# rest of the network is a *feature map* x → h, whose job is to make a straight cut enough.
#
# We can score any feature map in that way: fit a logistic regression on its features, and count
# how many *new* points it gets right. The data are two spirals. The rivals have 14 features each:
#
# - the three hidden layers of a trained network;
# - the last hidden layer of the same network, frozen at its random start;
# - the polynomials x₁, x₂, x₁², x₁x₂, … up to degree 4;
# - radial basis functions (RBF): bumps exp(−γ‖x − c‖²) around 14 centres spread over the data.
#
# One more is allowed to be large: an RBF bump on every training point, as in a kernel machine.

# %%
width, seeds = 14, range(10)


def linear_model():
    # Larger features need smaller weights, so scikit-learn's penalty holds no feature map back.
    stretch = FunctionTransformer(lambda features: 3 * features)
    return make_pipeline(StandardScaler(), stretch, LogisticRegression(max_iter=2000))


def experiment(seed):
    X, y = toy_data("spirals", 600, seed=seed)
    train, test = slice(200), slice(200, None)
    net = MLP(2, [width, width, width, 1], activation="tanh", seed=seed)
    frozen = net.features(X)
    fit(net, X[train], y[train], "logistic", epochs=600)
    centres = KMeans(width, n_init=1, random_state=seed).fit(X[train]).cluster_centers_
    maps = {
        "the input": X,
        **{f"learned, layer {k + 1}": net.features(X, layer=k) for k in range(3)},
        "frozen random": frozen,
        "polynomial": PolynomialFeatures(4, include_bias=False).fit_transform(X),
        "RBF": rbf_kernel(X, centres, gamma=1),
        "RBF on every point": rbf_kernel(X, X[train], gamma=4),
    }
    scores = {
        name: linear_model().fit(H[train], y[train]).score(H[test], y[test])
        for name, H in maps.items()
    }
    return maps, y, scores


runs = [experiment(seed) for seed in seeds]
maps, y, _ = runs[0]
scores = {name: [run[2][name] for run in runs] for name in maps}
medians = {name: np.median(scores[name]) for name in maps}

print(f"feature map         features  accuracy on new points: median (range) of {len(seeds)} seeds")
for name, H in maps.items():
    spread = f"{min(scores[name]):.0%} to {max(scores[name]):.0%}"
    print(f"{name:19} {H.shape[1]:8}  {medians[name]:.1%} ({spread})")

fig, ax = plt.subplots(figsize=(8, 4), layout="constrained")
for name, H in maps.items():
    label, colour = f"{name} ({H.shape[1]})", RUST if "learned" in name else BLUE
    ax.barh(label, medians[name], color=colour, alpha=0.3)
    ax.plot(scores[name], [label] * len(seeds), ".", color=colour)
ax.invert_yaxis()
ax.set(title="A straight cut through each feature map", ylabel="map (number of features)")
ax.set(
    xlabel="accuracy on new points (0.5 is guessing; bar: median, dots: seeds)", xlim=(0.5, 1.01)
)
fig.savefig(pictures / "07_feature_maps.png")

# %% [markdown]
# The first layer alone is no better than its fixed rivals: the gain comes from the layers built on
# it. And fixed features can do the job too, given enough of them. In two dimensions that is cheap,
# but bumps cannot cover a space of hundreds. Learning puts a few features where they count.
#
# ## Watch the classes come apart
#
# We cannot draw 14 dimensions, so the top row shows two: across, the direction that best separates
# the classes, and up, the direction in which the points vary most apart from that.
#
# A feature map also defines a *kernel*, a measure of how alike two points are: k(x, x′) = h·h′.
# The bottom row shows it for every pair of points, with h centred and scaled to length 1.
# At the input, "alike" means "in the same direction". By the last layer the class counts too.


# %%
def kernel(H):
    H = H - H.mean(axis=0)
    unit = H / np.linalg.norm(H, axis=1, keepdims=True)
    return unit @ unit.T


def class_contrast(H, y):
    """How much more alike two points are within a class than between classes."""
    K, same = kernel(H), y[:, None] == y
    return K[same].mean() - K[~same].mean()


contrast = []
for name in list(maps)[:4]:
    contrast.append(np.median([class_contrast(run[0][name], run[1]) for run in runs]))
    print(f"{name:17} median class contrast of the kernel: {contrast[-1]:.2f}")

# %%
fig, axes = plt.subplots(2, 4, figsize=(12, 6.2), layout="constrained")
order = np.lexsort([np.hypot(*maps["the input"].T), y])  # by class, then outwards along the arm
for (top, bottom), (name, H) in zip(axes.T, maps.items()):
    H = H - H.mean(axis=0)
    across = linear_model().fit(H, y).decision_function(H)
    rest = H - np.outer(across, across @ H) / (across @ across)
    up = rest @ np.linalg.svd(rest, full_matrices=False)[2][0]
    top.scatter(across[y == 1], up[y == 1], s=7, color=RUST, marker="^", label="class 1")
    top.scatter(across[y == 0], up[y == 0], s=7, color=BLUE, label="class 0")
    top.axvline(0, color="black", linewidth=1)
    top.set(title=name, xlabel="score of the best straight cut", yticks=[])

    shades = LinearSegmentedColormap.from_list("", [BLUE, "white", RUST])
    image = bottom.imshow(kernel(H[order]), cmap=shades, vmin=-1, vmax=1)
    halves = [len(y) / 4, 3 * len(y) / 4]
    bottom.set_xticks(halves, ["class 0", "class 1"])
    bottom.set_yticks(halves, ["class 0", "class 1"], rotation=90, va="center")
axes[0, 0].set(ylabel="widest other direction")
fig.legend(*top.get_legend_handles_labels(), loc="outside upper center", ncols=2, markerscale=2)
fig.colorbar(image, ax=axes[1], label="kernel: −1 opposite, +1 alike", shrink=0.8)
fig.savefig(pictures / "07_layers.png")

# %% [markdown]
# **Try it.** Raise the polynomial's degree. How many features does it need to catch up?
