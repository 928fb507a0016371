# %% [markdown]
# # 1. A Value, its graph, and backpropagation
#
# **Claim.** Backpropagation is the chain rule, applied to one node at a time from the result
# backwards. You can do it by hand, and `backward()` gets the same numbers.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import Value, backward_steps, chain_rule, draw_dot, topological_order

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

# %% [markdown]
# ## Forward: a number that remembers where it came from
#
# We compute L = (b·a + a)² in three steps. Each result is a `Value` that keeps its *parents*, and
# its *local derivatives*: how fast it changes when one parent changes and the other stands still.

# %%
a = Value(3, label="a")
b = Value(-5, label="b")
c = b * a
d = c + a
L = d**2
c.label, d.label, L.label = "c", "d", "L"

for node in (c, d, L):
    slopes = [f"by {p.label}: {local:g}" for p, local in zip(node.parents, node.local_grads)]
    print(f"{node.label} = {node.data:<4g} local derivative {', '.join(slopes)}")

# %% [markdown]
# ## Backward, by hand
#
# The *gradient* of a node is how fast L changes when that node does. Start at L and walk back.
# At every step, multiply the gradient that you already have by one local derivative.
# Watch `a`: it is used twice, so it changes L along two paths, and the two effects add up.

# %%
by_hand = {"L": 1}
by_hand["d"] = by_hand["L"] * 2 * d.data  # L = d²
by_hand["c"] = by_hand["d"] * 1  # d = c + a
by_hand["b"] = by_hand["c"] * a.data  # c = b·a
by_hand["a"] = by_hand["c"] * b.data + by_hand["d"] * 1  # through c, and straight into d
print(by_hand)

# %% [markdown]
# ## Backward, by a loop
#
# That took no thought, so a loop can do it. It only has to finish a node's gradient before passing
# it on, which the reversed *topological order* ensures. `backward()` is this loop.

# %%
nodes = topological_order(L)
by_loop = dict.fromkeys(nodes, 0.0)
by_loop[L] = 1.0
for node in reversed(nodes):
    for parent, local in zip(node.parents, node.local_grads):
        by_loop[parent] += local * by_loop[node]

L.backward()

print("node  by hand  by loop  backward()")
for node in reversed(nodes):
    print(f"{node.label:4} {by_hand[node.label]:8g} {by_loop[node]:8g} {node.grad:11g}")
print()
print(chain_rule(L, a))

# %% [markdown]
# In the picture, the arrows into a node add up to its gradient. To watch them appear one at a
# time, open `lesson_pictures/01_steps.html` in a browser.

# %%
backward_steps(L).save_as(pictures / "01_steps.html")
draw_dot(L).save_as(pictures / "01_graph.png")
draw_dot(L)  # a notebook shows this

# %% [markdown]
# ## What a gradient tells you
#
# It is a slope. We can check that with no calculus: nudge an input, and see how far L moves.


# %%
def formula(a, b):
    return (b * a + a) ** 2


nudge = 1e-6
by_nudging = {
    "a": (formula(a.data + nudge, b.data) - L.data) / nudge,
    "b": (formula(a.data, b.data + nudge) - L.data) / nudge,
}
print(f"by nudging: a {by_nudging['a']:.3f}, b {by_nudging['b']:.3f}")

shift = np.linspace(-2, 2, 100)
curves = [formula(a.data + shift, b.data), formula(a.data, b.data + shift)]
fig, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for ax, v, curve in zip(axes, (a, b), curves):
    colour = RUST if v.grad > 0 else BLUE
    ax.plot(v.data + shift, curve, color="grey", label=f"L as {v.label} alone changes")
    ax.plot(v.data + shift, L.data + v.grad * shift, "--", color=colour, label=f"slope {v.grad:g}")
    ax.plot(v.data, L.data, "o", color=colour)
    ax.set(xlabel=v.label, ylabel="L", title=f"{v.label}.grad is the slope of the tangent")
    ax.legend()
fig.savefig(pictures / "01_slopes.png")

# %% [markdown]
# **Try it.** Set b to −1. Predict every gradient before you run the lesson again. Why does `a` no
# longer matter?
