"""What check_layer costs beside the layer's own time: python tests/bench/layer.py"""

import time

from timing import figure, print_table, timed  # isort: skip

import numpy as np

from tinygrad_edu import check_layer


def measure(name, forward, backward, *args):
    own = [0.0]

    def clocked(function):
        def call(*args):
            start = time.perf_counter()
            result = function(*args)
            own[0] += time.perf_counter() - start
            return result

        return call

    def check():
        assert check_layer((clocked(forward), clocked(backward)), *args).ok

    return [name, figure(timed(check) - own[0]), figure(own[0])]


def main():
    normal = np.random.default_rng(0).normal
    affine = lambda x, w: (x @ w, (x, w)), lambda d, c: (d @ c[1].T, c[0].T @ d)  # noqa: E731
    tanh = lambda x: (np.tanh(x), x), lambda d, x: d / np.cosh(x) ** 2  # noqa: E731
    rows = [
        measure("tanh of 1,000 numbers", *tanh, normal(size=1000)),
        measure("1,000 × 1,000 affine", *affine, normal(size=(1, 1000)), normal(size=(1000, 1000))),
    ]
    print_table("Seconds:", ["layer", "the check", "the layer's own"], rows)


if __name__ == "__main__":
    main()
