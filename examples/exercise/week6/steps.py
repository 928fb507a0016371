"""The marks of week 6. Change the points or the steps in STEPS, at the end."""

import numpy as np

from tinygrad_edu import Step, check_layer

normal = np.random.default_rng(0).normal


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


def layer(forward_name, backward_name, true, *arguments):
    """A step for one layer. Its forward pass must still give what `true` gives."""

    def check(work):
        forward, backward = getattr(work, forward_name), getattr(work, backward_name)
        out, cache = forward(*map(np.copy, arguments))
        right = true(*arguments)
        assert np.shape(out) == right.shape and np.allclose(out, right), (
            f"{forward_name} no longer gives the output that it gave in the exercise."
        )
        got = backward(np.ones(right.shape), cache)
        written = sum(g is not None for g in (got if isinstance(got, tuple | list) else [got]))
        if written < (needed := sum(array.dtype == float for array in arguments)):
            raise NotImplementedError(f"{backward_name} returns {written} of {needed} gradients.")
        report = check_layer((forward, backward), *arguments)
        report.subject = backward_name
        return report

    return check


linear = layer(
    "linear_forward", "linear_backward", lambda x, W: x @ W.T,
    normal(size=(3, 2)), normal(size=(2, 2)),
)  # fmt: skip
embedding = layer(
    "embedding_forward", "embedding_backward", lambda tokens, table: table[tokens],
    np.array([1, 0, 1]), normal(size=(3, 2)),
)  # fmt: skip
shares = layer("softmax_forward", "softmax_backward", softmax, normal(size=(2, 3)))
norm = layer(
    "norm_forward", "norm_backward", lambda x: x / np.sqrt((x**2).mean(1, keepdims=True) + 1e-5),
    normal(size=(2, 3)),
)  # fmt: skip
attention = layer(
    "attention_forward", "attention_backward", lambda q, k, v: softmax(q @ k.T / 2**0.5) @ v,
    *normal(size=(3, 3, 2)),
)  # fmt: skip

STEPS = [
    Step("linear", 2, linear),
    Step("embedding", 2, embedding),
    Step("softmax", 2, shares),
    Step("norm", 2, norm),
    Step("attention", 2, attention),
]
