"""Every fast form of a rule is held to the function in rules.py."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from backends import Counted, all_backends, by_engine, replays
from ops import OPS, RULES

from tinygrad_edu import NumericError, Value, record
from tinygrad_edu.engine import apply

FIXED = {name: f for name, f in RULES.items() if f.__code__.co_argcount}
SWEPT = {name for name in FIXED if not OPS[name].constants}  # whose points join the sweep
SIZES = [1e-140, 1e-17, 1e-8, 0.01, 0.3, 0.5, 1, 2, 3, math.pi, 19.5, 40, 300, 700, 750, 1e5, 1e9]
POINTS = [0.0, *SIZES, *(-x for x in SIZES)]


def truth(rule, operands):
    try:
        result = rule(*operands)
    except (ArithmeticError, ValueError):
        return None
    return result if math.isfinite(result[0]) else None


def check(rule, cases, backend, shared=False):
    """Value and slopes at each case, with the operands as row + parameter or as parameters."""
    params = [Value(0) for _ in cases[0]]
    op = partial(apply, "op", rule)
    fn = Counted(lambda row: op(*params) if shared else op(*map(Value.__add__, params, row)))
    tape = record(fn, params, len(params), backend=backend)
    compared = []  # all at once, since NumPy's check costs more than a replay
    for operands in cases:
        for p, x in zip(params, operands):
            p.data = float(x) if shared else 0.0
        expected, fn.calls = truth(rule, operands), 0
        if expected is None:
            with pytest.raises(NumericError):
                tape([operands])
        elif all(abs(x) < 1e150 for x in expected):
            value, slopes = tape.value_and_grad([operands])
            compared.append((operands, [value, *slopes], expected))
            assert fn.calls == 0, f"{operands} was not replayed"
        else:
            assert tape([operands])[0] == pytest.approx(expected[0], rel=1e-12)
    tried, found, expected = zip(*compared)
    close = np.isclose(found, expected, 1e-12, 1e-300).all(axis=1)
    assert list(itertools.compress(tried, ~close)) == []


@all_backends
@pytest.mark.parametrize("name", OPS)
def test_each_op_of_the_table_agrees_with_the_engine(name, backend):
    op = OPS[name]
    params = [Value(0) for _ in range(op.arity)]
    fn = Counted(lambda row: op(*map(Value.__add__, params, row)))
    tape = record(fn, params, op.arity, backend=backend)
    for point in op.points[:1] if name in SWEPT else op.points:
        (expected, slopes), fn.calls = by_engine(fn, params, [point]), 0
        found = np.hstack(tape.value_and_grad([point]))
        np.testing.assert_allclose(found, [*expected, *slopes], 1e-12, 1e-300, err_msg=point)
        assert fn.calls == (backend == "eager"), f"{point} was not replayed"


def test_every_rule_is_swept():
    assert set(RULES) - set(FIXED) == {"total", "dot", "logsumexp", "softmax", "cross_entropy"}


@replays
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("name", FIXED)
def test_rule_is_replayed_to_its_tails_and_kinks(name, shared, backend):
    rule = FIXED[name]
    grid = itertools.product(POINTS, repeat=rule.__code__.co_argcount)
    own = OPS[name].points if name in SWEPT else []
    check(rule, list(dict.fromkeys([*grid, *own])), backend, shared)


@replays
@pytest.mark.parametrize("name", ["exp", "sin", "cos", "tanh", "sigmoid", "softplus"])
def test_series_hold_between_the_points(name, backend):
    rng = np.random.default_rng(0)
    near_zeros = np.arange(1, 300) ** 2 * math.pi / 2 if name in ("sin", "cos") else []
    xs = [*rng.uniform(-2, 2, 2000), *rng.uniform(-300, 300, 2000), *near_zeros]
    tape = record(lambda row: apply(name, RULES[name], row[0]), [], 1, backend=backend)
    np.testing.assert_allclose(tape(xs), [RULES[name](x)[0] for x in xs], 1e-14)


SCORES = [(0, 0, 0), (1, 2, 3), (400, 0, 399), (-800, 0, 800), (40, 0, -5), (5, 5, -1), (1e9, 1, 0)]


@replays
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("name", ["total", "dot", "logsumexp"])
def test_rule_of_many_operands_is_replayed(name, shared, backend):
    check(RULES[name], SCORES, backend, shared)
    check(RULES[name], [(0.0,) * 101, tuple(np.linspace(-1, 2, 101))], backend, shared)


@replays
@pytest.mark.parametrize("name", ["softmax", "cross_entropy"])
def test_rule_with_a_label_is_replayed(name, backend):
    labels = (0, 1, 2, 3, -1, 0.5, 1e30)
    check(RULES[name], [(*scores, label) for scores in SCORES for label in labels], backend)
