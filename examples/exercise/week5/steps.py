"""The marks of week 5. Change the points or the steps in STEPS, at the end."""

import numpy as np

from tinygrad_edu import Step, check_layer

# Each op, as Tensors spell it and as NumPy does.
OPS = {
    "a + b": (lambda a, b: a + b, np.add),
    "a * b": (lambda a, b: a * b, np.multiply),
    "a @ b": (lambda a, b: a @ b, np.matmul),
    "a.relu()": (lambda a: a.relu(), lambda a: np.maximum(a, 0)),
    "a.sum()": (lambda a: a.sum(), np.sum),
}


def numbers(shapes):
    rng = np.random.default_rng(0)
    return [np.array(rng.normal(size=shape).round(1) + 0.05) for shape in shapes]


def earlier_work(work):
    """Their backward, on sums that are made here, so that it needs none of their ops."""

    def plus(*parents):
        out = work.Tensor(sum(parent.data for parent in parents), parents, "+")

        def step_back():
            for parent in parents:
                parent.grad = parent.grad + out.grad

        out._backward = step_back
        return out

    h = plus(x := work.Tensor(1.0))
    plus(plus(h), h, plus(h)).backward()
    assert np.allclose(x.grad, 3), (
        f"With h = x and out = h + h + h, your backward gives x the gradient {x.grad}, where 3 is "
        "right. It must start from ones, and run each node's _backward once, after all that use "
        "that node. Fix it, or go back to ours: backward = Week1Value.backward"
    )
    return True


def is_right(work, code, *shapes):
    """One op alone: its value, then its step back, and that this adds to the gradients."""
    op, true = OPS[code]
    arrays, case = numbers(shapes), f"{code}, with the shapes {' and '.join(map(str, shapes))},"
    out, right = op(*map(work.Tensor, arrays)), true(*arrays)
    assert isinstance(out, work.Tensor), f"{code} gives {out!r}, but should return a Tensor."
    assert not isinstance(out._prev, work.Tensor), "A tuple of one parent needs a comma: (self,)."
    assert out.data.shape == right.shape and np.allclose(out.data, right), (
        f"{case} gives\n{out.data}\nbut should give\n{right}"
    )

    def forward(a, b=None):
        given = [a] if b is None else [a, b]
        return op(*map(work.Tensor, given)).data, given

    def backward(dout, given, before=0.0):
        parents = [work.Tensor(array) for array in given]
        out = op(*parents)
        assert {*map(id, out._prev)} == {*map(id, parents)}, f"{code} must remember its parents."
        out.grad = np.array(dout)
        for parent in parents:
            parent.grad += before
        out._backward()
        return tuple(parent.grad for parent in parents)

    shares = backward(np.ones(right.shape), arrays)
    if not any(map(np.any, shares)):
        raise NotImplementedError(
            f"The value of {code} is right. Its _backward hands nothing on yet."
        )
    report = check_layer((forward, backward), *arrays)
    report.subject = case.removesuffix(",")
    assert report.ok, report
    for share, got in zip(shares, backward(np.full(right.shape, 2.0), arrays)):
        assert np.allclose(got, 2 * share), (
            f"{code} hands on the same whatever out.grad is. It need not be the last op, so by the "
            "chain rule its slope must be multiplied by out.grad."
        )
    for share, got in zip(shares, backward(np.ones(right.shape), arrays, before=100.0)):
        assert np.allclose(got, share + 100), (
            f"{code} replaces the gradient that a parent has already. A Tensor that is used twice "
            "gets a share from each use, and its gradient is their sum."
        )
    return True


def matrix_product(work):
    # A square one first: there a wrong transpose gives wrong numbers, and not only a crash.
    return is_right(work, "a @ b", (2, 2), (2, 2)) and is_right(work, "a @ b", (4, 3), (3, 2))


def broadcasting(work):
    shares = np.arange(12.0).reshape(4, 3)
    sums = {(4, 3): shares, (3,): [18, 22, 26], (4, 1): [[3], [12], [21], [30]], (): 66}
    for shape, right in sums.items():
        got = work.summed_to(shares.copy(), shape)
        assert np.shape(got) == shape and np.array_equal(got, right), (
            f"Summed to the shape {shape}, the shares\n{shares}\nshould give\n{np.array(right)}\n"
            f"but give\n{got}"
        )
    return True


def plus_and_times(work):
    for code in "a + b", "a * b":
        is_right(work, code, (2, 3), (2, 3))
    for code in "a + b", "a * b":
        for shapes in [(4, 3), (3,)], [(4, 1), (4, 3)], [(1, 3), (4, 1)], [(), (2, 3)]:
            try:
                is_right(work, code, *shapes)
            except ValueError as error:
                raise NotImplementedError(
                    f"With equal shapes, {code} is right. With {shapes[0]} and {shapes[1]} it "
                    "still crashes: each share must be summed to its parent's shape. "
                    f"NumPy says: {error}"
                ) from None
    return True


def batch(work):
    X, Y, *weights = numbers([(4, 2), (4, 1), (2, 3), (3,), (3, 1), (1,)])

    def loss(W1, b1, W2, b2):
        tensors = [work.Tensor(array) for array in (X, Y, W1, b1, W2, b2)]
        out = work.batch_loss(*tensors)
        assert isinstance(out, work.Tensor), f"It returns {out!r}, but backward needs a Tensor."
        assert out.data.size == 1, (
            f"The loss must be one number, but has the shape {out.data.shape}."
        )
        out.backward()
        return out.data.item(), *(tensor.grad for tensor in tensors[2:])

    W1, b1, W2, b2 = weights
    got, right = loss(*weights)[0], np.sum((np.maximum(X @ W1 + b1, 0) @ W2 + b2 - Y) ** 2)
    assert np.isclose(got, right), (
        f"On a small batch, it gives {got:.4g} where {right:.4g} is right."
    )
    report = check_layer(loss, *weights)
    report.subject = "batch_loss"
    if not report.ok:
        earlier_work(work)
    return report


STEPS = [
    Step("earlier work", 0, earlier_work),
    Step("relu", 1, lambda work: is_right(work, "a.relu()", (2, 3))),
    Step("sum", 1, lambda work: is_right(work, "a.sum()", (2, 3))),
    Step("matrix product", 2, matrix_product),
    Step("broadcasting", 2, broadcasting),
    Step("plus and times", 2, plus_and_times),
    Step("batch", 2, batch),
]
