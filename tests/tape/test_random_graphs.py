"""Seeded random programs give the engine's numbers, or its error, on every backend."""

import operator
import random
import warnings

import numpy as np
import pytest
from backends import Counted, all_backends, assert_close, by_engine

import tinygrad_edu as tg
from tinygrad_edu import NumericError, Value, record
from tinygrad_edu.nn.activations import ACTIVATIONS

SAFE_UNARY = [
    *ACTIVATIONS.values(), operator.neg, abs, Value.sin, Value.cos, Value.detach,
    lambda v: v.tanh().exp(), lambda v: (v * v + 0.1).log(), lambda v: abs(v).log1p(),
    lambda v: (v**2 + 0.1).sqrt(), lambda v: v.tanh() ** 3, lambda v: 1.5 ** v.sin(),
    lambda v: 2 - v, lambda v: 0.5 * v, lambda v: tg.hinge_loss(v, -1),
]  # fmt: skip
SAFE_BINARY = [
    operator.add, operator.sub, operator.mul, tg.maximum, tg.minimum, tg.squared_error,
    lambda a, b: a / (b * b + 1), lambda a, b: a.sigmoid() ** b.tanh(),
    lambda a, b: tg.logistic_loss(a, b.sigmoid()), lambda a, b: a.leaky_relu(b),
]  # fmt: skip
RISKY = [Value.log, Value.sqrt, Value.log1p, lambda v: (400 * v).exp().tanh(), lambda v: v**0.5]
MANY = [tg.total, tg.mean, tg.logsumexp, sum, tg.l2_penalty, lambda vs: tg.cross_entropy(vs, 1)]


@pytest.fixture(autouse=True)
def no_further_calls(monkeypatch):
    """These functions seed a generator of their own, for which each would be tried 40 times."""
    monkeypatch.setattr("tinygrad_edu.tape.trace._MOST_CALLS", 0)


def random_program(seed, params, frozen, risky):
    def fn(row):
        rng, pool = random.Random(seed), [*row, *params, *frozen]

        def some(n):
            if rng.random() < 0.5:  # neighbours, so that siblings arise
                start = rng.randrange(len(pool) - n)
                return pool[start : start + n]
            return rng.choices(pool, k=n)

        for _ in range(rng.randint(1, 14)):
            kind, n, k = rng.randrange(7), rng.randint(1, 6), rng.randint(2, 6)
            weights = [rng.choices([*params, *frozen], k=k) for _ in range(n)]
            if kind == 0:
                new = map(rng.choice(SAFE_UNARY + RISKY * risky), some(n))
            elif kind == 1:
                new = map(rng.choice(SAFE_BINARY), some(n), some(n))
            elif kind == 2:
                op = rng.choice(MANY)
                new = [op(some(k)) for _ in range(n)]
            elif kind == 3:
                xs = some(k)
                new = [tg.dot(ws, xs, rng.choice([None, 0.5, *some(2)])) for ws in weights]
            elif kind == 4:
                xs = some(k)
                new = [sum(map(operator.mul, ws, xs), rng.choice([0, *some(2)])) for ws in weights]
            elif kind == 5:
                new = [tg.dot(some(k), [*some(k - 1), 2.0]) for _ in range(n)]
            else:
                new = tg.softmax(some(k))
            pool += [v.tanh() if rng.random() < 0.2 else v for v in new]
        return tg.total([v * rng.uniform(-1, 1) for v in [pool[-1], *some(6)]])

    return fn


def case(seed, risky):
    rng = np.random.default_rng(seed)
    params, frozen = ([Value(x) for x in rng.normal(size=n)] for n in (8, 2))
    rows = rng.normal(size=(rng.choice([1, 3, 8, 21, 101], p=[0.3, 0.3, 0.2, 0.15, 0.05]), 3))
    # An error that depends on no input or parameter is raised by `record` itself.
    return random_program(seed, params, frozen, risky), params + frozen * bool(risky), rows


@all_backends
def test_values_and_gradients_are_the_engines(backend):
    for seed in range(40 if backend == "eager" else 250):  # eager only calls the engine
        fn, params, rows = case(seed, risky=0)
        outputs, gradient = by_engine(fn, params, rows)
        fn = Counted(fn)
        tape = record(fn, params, 3, backend=backend)
        fn.calls = 0
        for _ in range(2):  # the second run finds the first one's numbers in memory
            tape.value_and_grad(rows[:2] + 0.5)
            value, found = tape.value_and_grad(rows)
            assert_close([value, *found], [outputs.mean(), *gradient])
            assert_close(tape(rows), outputs)
        assert backend == "eager" or fn.calls == 0, f"seed {seed} was not replayed"


@all_backends
def test_errors_are_the_engines(backend):
    errors = 0
    for seed in range(150):
        fn, params, rows = case(seed, risky=8)
        tape = record(fn, params, 3, backend=backend)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of an infinite gradient
            try:
                _, gradient = by_engine(fn, params, rows)
            except NumericError as error:
                errors += 1
                for call in (tape, tape.value_and_grad):
                    with pytest.raises(NumericError) as caught:
                        call(rows)
                    assert str(caught.value) == str(error)
            else:
                found = tape.value_and_grad(rows)[1]
                assert (np.isfinite(found) == np.isfinite(gradient)).all()
                assert_close(found[np.isfinite(found)], gradient[np.isfinite(found)])
    assert 20 < errors < 130
