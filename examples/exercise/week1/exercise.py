# %% [markdown]
# # Week 1. Write your own engine
#
# You will write a number that remembers how it was computed, and then let it find its own
# gradients. Lesson 1 shows the idea. There are four steps, and all go into the class below.
#
# After each change, run the class's cell and the one after it. That one runs the very checks
# that will mark your work, and says what is right, what is wrong, and what is left.

# %%
from tinygrad_edu import check_steps, draw_dot
from tinygrad_edu.course import steps_of_week

WEEK1 = steps_of_week(1)  # or "steps.py", if your teacher gave you that file

# %% [markdown]
# 1. **Forward.** Write `__add__` and `__mul__` for two Values. Each returns a new Value that holds
#    the result, a tuple of its two parents, and the op, `"+"` or `"*"`.
# 2. **One step back.** Inside each op, define a function with no arguments, and store it as the
#    result's `_backward`. When it is called later, the result's `grad` says how fast the loss
#    changes with the result. It must hand each parent its share of that, by the chain rule.
# 3. **Backward.** Write `backward`. It gives `self` its gradient, and calls the `_backward` of
#    every Value that `self` was computed from. In which order?
# 4. **Plain numbers.** Make `a + 2`, `a * 2`, `2 + a` and `2 * a` work. For the last two, Python
#    calls `a.__radd__(2)` and `a.__rmul__(2)`.


# %%
class Value:
    def __init__(self, data, parents=(), op=""):
        self.data = data
        self.grad = 0.0
        self._prev = parents
        self._op = op
        self._backward = lambda: None  # a leaf has nobody to hand its gradient to

    def __repr__(self):
        return f"Value(data={self.data}, grad={self.grad})"

    def __add__(self, other):  # steps 1, 2 and 4
        raise NotImplementedError

    def __mul__(self, other):  # steps 1, 2 and 4
        raise NotImplementedError

    def backward(self):  # step 3
        raise NotImplementedError

    def __radd__(self, other):  # step 4
        raise NotImplementedError

    def __rmul__(self, other):  # step 4
        raise NotImplementedError


# %%
check_steps(WEEK1, globals())

# %% [markdown]
# ## See it work
#
# Once step 3 is right, this draws your own graph. Here `a` is used twice. Work out its gradient on
# paper first, and then compare.

# %%
picture = None
if check_steps(WEEK1, globals(), only="backward"):
    a, b = Value(3.0), Value(-5.0)
    out = a * b + a
    out.backward()
    picture = draw_dot(out)
picture

# %% [markdown]
# ## Hand it in
#
# Restart the kernel and run all cells, since the marker reads what is written here, from the top.
# Then save this notebook and hand it in. Keep it, as week 2 builds on your class.
