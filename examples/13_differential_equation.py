# %% [markdown]
# # 13. A network solves a differential equation
#
# **Claim.** A derivative is a graph like any other, so a loss may hold one. A network can then
# learn the solution of y′ = −y, y(0) = 1 from the equation alone, without seeing a single value of
# it beyond the start. Reverse mode is the cheap way to train it; forward mode wins on other jobs.

# %%
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import MLP, Adam, Module, Value, fit, grad, jvp, mean, squared_error

RUST, BLUE = "#A84300", "#00629B"
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)

# %% [markdown]
# ## The equation is the loss
#
# Let a network be y(x). Backpropagation to its *input* gives y′(x), and with `create_graph=True`
# that slope is a Value, computed from the weights. The model below returns how far the network is
# from obeying the equation, and from starting at 1. Both should be 0, so the targets are all zeros.
# To train it, `fit` differentiates the slope with respect to the weights: a second derivative.


# %%
class Misfit(Module):
    def __init__(self, seed=0):
        self.net = MLP(1, [8, 1], activation="tanh", seed=seed)

    def __call__(self, row):
        (x,) = row
        y = self.net(x)
        slope = grad(y, x, create_graph=True)
        return [slope + y, self.net(0) - 1]


model, points = Misfit(), np.linspace(0, 2, 20)
zeros = np.zeros((len(points), 2))
grid = np.linspace(0, 4, 401)
untrained = model.net.predict(grid)
history = fit(model, points, zeros, optimizer=Adam(model.parameters(), lr=0.01), epochs=2000)

# %% [markdown]
# Only now do we look at the true solution, exp(−x). We also look beyond x = 2, where the equation
# was never enforced.

# %%
learned = model.net.predict(grid)
errors = abs(learned - np.exp(-grid))
print(f"the loss went from {history.loss[0]:.2g} to {history.loss[-1]:.2g}")
print(f"largest error on [0, 2]: {errors[grid <= 2].max():.4f}")
print(f"largest error on [2, 4]: {errors[grid >= 2].max():.4f}")

# %% [markdown]
# ## Forward mode or reverse mode?
#
# The chain rule can be run from either end of a graph. *Reverse mode* (`grad`, `backward`) starts
# at one output, and a sweep gives its slope in every input. *Forward mode* (`jvp`) starts at one
# input, and a sweep gives the slope of every output in it. So count the inputs and the outputs.
#
# - The gradient of the loss has one output and many inputs, the weights.
# - Euler's method solves y′ = −k y in small steps, each from the one before. How its whole curve
#   moves with the constant k has one input and many outputs.


# %%
def both_ways(outputs, inputs):
    """The slope of each output in each input, by both modes, with the sweeps and seconds taken."""
    start = time.perf_counter()
    rows = [grad(output, inputs) for output in outputs]
    middle = time.perf_counter()
    columns = [jvp(outputs, inputs, one_input) for one_input in np.eye(len(inputs))]
    return {
        "gap": abs(np.array(rows) - np.transpose(columns)).max(),
        "sweeps": (len(rows), len(columns)),
        "seconds": (middle - start, time.perf_counter() - middle),
    }


weights = model.parameters()
loss = mean(squared_error(model([Value(x)]), [0, 0]) for x in points)

k, steps = Value(1), [Value(1)]
for _ in range(200):
    steps.append(steps[-1] - 0.01 * k * steps[-1])

jobs = {
    f"1 loss, {len(weights)} weights": both_ways([loss], weights),
    "200 steps, 1 constant": both_ways(steps[1:], [k]),
}
print("outputs, inputs                     reverse                  forward")
for name, job in jobs.items():
    costs = [f"{n:3} sweeps, {1000 * s:6.1f} ms" for n, s in zip(job["sweeps"], job["seconds"])]
    print(f"{name:22}", *costs, f"(they differ by {job['gap']:.0e})", sep="    ")

# %%
fig, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.9), layout="constrained")
left.plot(grid, untrained, ":", color="grey", label="before training")
left.plot(grid, np.exp(-grid), color=BLUE, linewidth=5, alpha=0.3, label="exp(−x)")
left.plot(grid, learned, color=RUST, label="after training")
left.set(title="Learned from y′ = −y and y(0) = 1", xlabel="x", ylabel="y")
left.legend()
middle.plot(grid, errors, color=RUST)
middle.axhline(0.01, color="grey", linestyle=":")
middle.set(title="The error (shaded: where it trained)", xlabel="x", yscale="log", ylim=(1e-5, 1))
for ax in (left, middle):
    ax.axvspan(0, 2, color="grey", alpha=0.1)
for i, (mode, colour) in enumerate([("reverse", RUST), ("forward", BLUE)]):
    times = [1000 * job["seconds"][i] for job in jobs.values()]
    bars = right.bar(np.arange(2) + 0.4 * i - 0.2, times, 0.4, color=colour)
    right.bar_label(bars, [f"{mode}\n× {job['sweeps'][i]}" for job in jobs.values()])
right.set_xticks(range(2), jobs)
right.set(title="All the slopes: sweeps and time", ylabel="milliseconds")
right.margins(y=0.2)
fig.savefig(pictures / "13_differential_equation.png")

# %% [markdown]
# Training always has one loss and many weights, which is why backpropagation is reverse mode.
#
# **Try it.** Solve y″ = −y with y(0) = 0 and y′(0) = 1 on [0, 3], by taking `grad` of the slope.
