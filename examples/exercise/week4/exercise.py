# %% [markdown]
# # Week 4. Make your network learn
#
# You will write a loss, a step against its gradient, and the loop that repeats both, as in
# lesson 6.
#
# Each step has a cell to fill in. Its last line runs the very check that will mark the step, and
# says what is wrong or what is left. Run the cells in order.

# %%
from tinygrad_edu import check_steps
from tinygrad_edu.course import Week2MLP, steps_of_week

WEEK4 = steps_of_week(4)  # or "steps.py", if your teacher gave you that file

ROWS = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
XOR = [0.0, 1.0, 1.0, 0.0]

# %% [markdown]
# ## Your network so far
#
# Replace the next cell by your code cells from week 2, from the imports to `MLP`. You can select
# them there, copy them and paste them here. If you have none that work, keep ours.
#
# Either way, `MLP(2, [4, 1])` makes a network, `net(x)` is a list of its outputs, and
# `net.parameters()` lists its weights and biases.


# %%
class MLP(Week2MLP):
    pass


# %% [markdown]
# This has no points, but the last step needs it to be right.

# %%
check_steps(WEEK4, globals(), only="earlier work")

# %% [markdown]
# ## Step 1. The loss
#
# One number must say how wrong the network is. For a row x with the target y, the error is f − y,
# where f is `net(x)[0]`. Return the sum of the squared errors of all the rows, as a Value.


# %%
def squared_loss(net, rows, targets):
    raise NotImplementedError


check_steps(WEEK4, globals(), only="loss")

# %% [markdown]
# ## Step 2. One step
#
# Suppose that `backward` has run. Move the `data` of each parameter so that the loss falls, by
# `rate` times its gradient.


# %%
def descend(parameters, rate):
    raise NotImplementedError


check_steps(WEEK4, globals(), only="one step")

# %% [markdown]
# ## Step 3. The loop
#
# Repeat `steps` times: compute the loss, run backward, and descend. One more thing must happen in
# every turn. What is in each `grad` when the second turn begins?


# %%
def train(net, rows, targets, steps, rate):
    raise NotImplementedError


check_steps(WEEK4, globals(), only="loop")

# %% [markdown]
# ## Step 4. Learn XOR
#
# Make a network, train it on `ROWS` and `XOR`, and return it. You choose its hidden layer, the
# rate and the number of steps, until every output is within 0.1 of its target. Eight hidden
# neurons and 500 steps are plenty, and the marker waits only some seconds.


# %%
def learn_xor():
    raise NotImplementedError


check_steps(WEEK4, globals(), only="XOR")

# %% [markdown]
# **Try it.** How large can the rate be before the loss explodes? What does a network with no hidden
# layer learn? Lesson 4 has the answer to that one.
#
# ## Hand it in
#
# Restart the kernel and run all cells, since the marker reads what is written here, from the top.
# The last cell shows your marks. Save this notebook and hand it in.

# %%
print(check_steps(WEEK4, globals()))
