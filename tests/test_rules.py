"""Every op against derivatives.json, which was computed with mpmath at 500 digits."""

import json
import math
from pathlib import Path

import mpmath
import pytest
from ops import OPS, RULES

import tinygrad_edu as tg
from tinygrad_edu import NumericError, Value

CASES = json.loads(Path(__file__).with_name("derivatives.json").read_text())


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=1e-300)


@pytest.mark.parametrize("name", RULES)
def test_every_rule_is_in_the_table_of_ops(name):
    assert name in OPS, f"list {name} in tests/ops.py"
    assert OPS[name](*map(Value, OPS[name].points[0]))._rule is RULES[name]


@pytest.mark.filterwarnings("ignore:a gradient is not finite")
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['op']}{case['args']}")
def test_value_and_derivatives_match_the_reference(case):
    op = OPS[case["op"]].function
    leaves = [Value(x) for x in case["args"]]
    operands = leaves + ([case["const"]] if "const" in case else [])
    if case["kind"] == "error":
        with pytest.raises(NumericError):
            op(*operands)
        return
    out = op(*operands)
    out.backward()
    assert out.data == close(case["value"])
    assert [v.grad for v in leaves] == close([float(d) for d in case["partials"]])


@pytest.mark.parametrize("scores", [[1, 2, 3], [40, 0], [-300, 5, 300], [1e15, 1e15 + 1]])
def test_softmax_keeps_its_digits_in_the_tails(scores):
    with mpmath.workdps(400):
        exps = [mpmath.exp(mpmath.mpf(s) - max(scores)) for s in scores]
        ps = [e / sum(exps) for e in exps]
        slopes = [[float(p * ((i == j) - q)) for j, q in enumerate(ps)] for i, p in enumerate(ps)]
    leaves = [Value(s) for s in scores]
    outputs = tg.softmax(leaves)
    assert [p.data for p in outputs] == close([float(p) for p in ps])
    assert tg.jacobian(outputs, leaves).tolist() == [close(row) for row in slopes]


def test_a_slope_that_overflows_does_not_spoil_a_finite_value():
    out = Value(1e-200) ** -1
    assert (out.data, out.local_grads) == (1e200, (-math.inf,))


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (lambda: tg.logistic_loss(Value(0), -1), r"\[0, 1\]"),
        (lambda: tg.hinge_loss(Value(0), 0), r"-1 or \+1"),
        (lambda: tg.cross_entropy([Value(0), Value(1)], 2), "counted from 0"),
        (lambda: tg.cross_entropy([Value(0), Value(1)], -1), "counted from 0"),
        (lambda: tg.cross_entropy([Value(0), Value(1)], 0.5), "counted from 0"),
        (lambda: tg.cross_entropy(Value(0), 0), "logistic_loss"),
        (lambda: tg.squared_error([Value(0), Value(1)], 1), "2 output.* 1 target"),
    ],
)
def test_a_target_that_does_not_suit_the_loss_is_refused(loss, words):
    with pytest.raises(ValueError, match=words):
        loss()


def test_losses_worked_on_paper():
    f = [Value(1), Value(-2)]
    assert tg.squared_error(f, [0, 1]).data == 5
    assert tg.l2_penalty(f).data == 2.5
    assert tg.grad(tg.l2_penalty(f), f).tolist() == [1, -2]
    assert tg.hinge_loss(f, [1, 1]).data == 3
    assert tg.grad(tg.hinge_loss(f, [1, 1]), f).tolist() == [0, -1]
