# %% [markdown]
# # 6. Learning is a loop of four lines
#
# **Claim.** Forward, `zero_grad`, `backward`, and a small step against the gradient: repeating
# these finds weights for XOR. It fails if the step is too small or too large, and it does not
# settle if `zero_grad` is forgotten. How large is too large can be computed from the curvature.

# %%
import copy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP, curvature, mean, plot_fit, squared_error

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

X = [[0, 0], [0, 1], [1, 0], [1, 1]]
y = [0, 1, 1, 0]

# %% [markdown]
# ## The loop
#
# In lesson 4 we set the weights by hand. Now they start at random. A gradient says in which
# direction the loss rises, so each weight takes a step the other way. The *learning rate* scales
# the step. An *epoch* is one pass over the data.


# %%
def train(seed, rate=0.4, zero_grad=True, batch_size=4, epochs=250, net=None):
    net = net or MLP(2, [4, 1], activation="tanh", seed=seed)
    rng = np.random.default_rng(seed)
    losses = []
    for _ in range(epochs):
        seen = []
        for batch in rng.permutation(4).reshape(-1, batch_size):
            loss = mean(squared_error(net(X[i]), y[i]) for i in batch)  # 1. forward
            if zero_grad:
                net.zero_grad()  # 2. forget the old gradients
            loss.backward()  # 3. find the new ones
            for p in net.parameters():
                p.data -= rate * p.grad  # 4. step downhill
            seen.append(loss.data)
        losses.append(np.mean(seen))
        if losses[-1] > 1e6:  # it has blown up: stop before the numbers overflow
            break
    return net, losses


net, losses = train(seed=0)
print(f"the loss went from {losses[0]:.3g} to {losses[-1]:.2g}")
print("outputs:", net.predict(X).round(3), "targets:", y)

# %% [markdown]
# ## Ways to get it wrong, and one other way to get it right
#
# One run may be luck, so each setting gets the same random starts. Always saying ½ has a loss of
# 0.125. We call a run *solved* if its loss stays below 0.01 for its last 20 epochs.
#
# - **Too small a rate** goes the right way, but crawls.
# - **Too large a rate** jumps across the valley and lands higher up the other side, each time.
# - **Without `zero_grad`**, `backward` adds to the old gradients, so each step repeats all earlier
#   ones. That is a ball rolling without friction: it may pass through a solution but cannot stop.
# - **Stochastic** descent steps after each row instead of after the *full batch* of all four. The
#   steps are noisy, but there are four times as many. We give it a quarter of the rate, so that an
#   epoch covers about the same ground.

# %%
settings = {
    "full batch, rate 0.4": {},
    "too small: rate 0.004": {"rate": 0.004},
    "too large: rate 4": {"rate": 4},
    "no zero_grad": {"zero_grad": False},
    "stochastic, rate 0.1": {"batch_size": 1, "rate": 0.1},
}
seeds = range(16)
curves = {name: [train(s, **options)[1] for s in seeds] for name, options in settings.items()}

solved, blown_up = {}, {}
print(f"of {len(seeds)} runs              solved  blown up  median last loss")
for name, runs in curves.items():
    solved[name] = sum(max(run[-20:]) < 0.01 for run in runs)
    blown_up[name] = sum(run[-1] > 1e6 for run in runs)
    print(f"{name:23} {solved[name]:6} {blown_up[name]:9} {np.median([r[-1] for r in runs]):17.2g}")

# %%
fig, axes = plt.subplots(2, 3, figsize=(11, 6.5), layout="constrained")
for ax, (name, runs) in zip(axes.flat, curves.items()):
    for run in runs:
        ax.plot(run, color=BLUE if max(run[-20:]) < 0.01 else RUST, linewidth=0.8, alpha=0.7)
    ax.axhline(0.01, color="grey", linestyle=":")
    ax.set(title=f"{name}\n{solved[name]} of {len(runs)} solved (blue)", xlabel="epoch")
    ax.set(ylabel="loss", yscale="log", ylim=(1e-6, 1e4))

plot_fit(net, X, y, ax=axes[1, 2])
axes[1, 2].set_title("What the first run learned")
fig.savefig(pictures / "06_learning.png")

# %% [markdown]
# On four rows, stochastic descent gains nothing. On a million it is the only practical choice,
# since it makes progress long before it has seen them all.
#
# ## How large is too large?
#
# Take the bowl L = ½λw², whose second derivative is λ. Its gradient is λw, so a step multiplies w
# by 1 − rate × λ. That shrinks w only while the rate is below 2/λ. Above it, w changes its sign and
# grows with every step.
#
# Near a solution, a network's loss is such a bowl in each of many directions. Their λs are the
# *eigenvalues* of its second derivatives, and the largest sets the limit. `curvature` finds it. To
# test that, we nudge the trained network a little and go on training at rates around the limit.

# %%
settled, _ = train(seed=0, epochs=600)
bends = curvature(settled, X, y)
limit = 2 / bends.eigenvalues[-1]
print(f"the largest eigenvalue is {bends.eigenvalues[-1]:.3f}, so the limit is {limit:.3f}")

around = {}
for share in (0.9, 0.98, 1.02, 1.1):
    nudged = copy.deepcopy(settled)
    for p, step in zip(nudged.parameters(), bends.directions[-1]):
        p.data += 1e-4 * step
    around[share] = train(0, rate=share * limit, epochs=50, net=nudged)[1]
    print(f"{share:4} of the limit: the loss goes from {around[share][0]:.1e}", end=" ")
    print(f"to {around[share][-1]:.1e}")

fig, ax = plt.subplots(figsize=(8, 4.5), layout="constrained")
epochs = np.arange(50)
for share, run in around.items():
    colour = BLUE if share < 1 else RUST
    ax.plot(run, color=colour, linewidth=3, alpha=0.5)
    (line,) = ax.plot(run[0] * (1 - 2 * share) ** (2 * epochs), ":", color="black")
    ax.text(50, run[-1], f"{share} × the limit", color=colour, va="center")
ax.legend([line], ["what the bowl predicts"])
ax.set(title=f"Descent turns unstable at the rate 2/λ = {limit:.3f}", xlabel="epoch")
ax.set(ylabel="loss", yscale="log", xlim=(0, 62))
fig.savefig(pictures / "06_limit.png")

# %% [markdown]
# The prediction holds for as long as the weights stay near, since further off the loss is no
# longer that bowl. The run at 1.1 is thrown out of it, and starts to settle in a wider one.
#
# From here on we call `fit`, which runs this same loop faster.
#
# **Try it.** Find the largest rate that solves most runs from random starts. How does it compare
# with the limits that `curvature` gives at those starts, and at their solutions?
