# %% [markdown]
# # Exercise: write your own engine
#
# Fill in `Value`, one step at a time. After each step run this file, or its cells in a notebook.
# `check_engine` tells you what works, what is still missing, and why a number is wrong.
#
# 1. **Forward.** Write `__add__` and `__mul__`. Each returns a new Value that holds the result, its
#    parents and the name of the op. The report then calls both "unchecked": their values are right.
# 2. **One step back.** In each op, give the result a `_backward` function that hands the result's
#    gradient on to its parents, by the chain rule.
# 3. **All the way back.** Write `backward`. It must call every node's `_backward`. In which order?
# 4. **Plain numbers.** Make `a + 2` and `2 * a` work. Python calls `__radd__` for `2 + a`.
# 5. **More ops.** Write `**` for a plain exponent, `exp`, `tanh` and `relu`.
# 6. **Ops for free.** Write `-a`, `a - b` and `a / b` with the ops that you have.
#
# You are done when the report says "no bug found", and the last line prints 14.

# %%
from tinygrad_edu import check_engine


class Value:
    def __init__(self, data, parents=(), op=""):
        self.data = data
        self.grad = 0.0
        self._prev = parents
        self._op = op
        self._backward = lambda: None  # a leaf has nobody to hand its gradient to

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

    def __pow__(self, exponent):  # step 5
        raise NotImplementedError

    def exp(self):  # step 5
        raise NotImplementedError

    def tanh(self):  # step 5
        raise NotImplementedError

    def relu(self):  # step 5
        raise NotImplementedError

    def __neg__(self):  # step 6
        raise NotImplementedError

    def __sub__(self, other):  # step 6
        raise NotImplementedError

    def __truediv__(self, other):  # step 6
        raise NotImplementedError


# %%
report = check_engine(Value, require=["+", "*", "**", "exp", "tanh", "relu", "neg", "-", "/"])
print(report)
if report.ok:
    print("And with plain numbers on the left, 2 + 3 * 4 is", (2 + 3 * Value(4.0)).data)

# %% [markdown]
# In a notebook, end a cell with `report` to see the graph of each bug. Your own graphs draw too:
# import `draw_dot` from `tinygrad_edu`, and try it on `Value(2.0) * Value(3.0)`.
