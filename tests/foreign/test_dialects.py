"""Every tool that takes someone else's code, against every way of writing an engine."""

import math

import numpy as np
import pytest
from dialects import ARRAYS, SCALARS, learner

import tinygrad_edu as tg

X, Y = [[2.0, 1.0, -1.0], [1.5, -1.0, 0.5], [0.5, 2.0, 1.0]], [1.0, -1.0, -1.0]
any_dialect = pytest.mark.parametrize("dialect", SCALARS + ARRAYS)
right_and_wrong = pytest.mark.parametrize("bug", [False, True], ids=["right", "wrong"])


@any_dialect
@right_and_wrong
def test_check_engine(dialect, bug):
    report = tg.check_engine(learner(dialect, bug).engine)
    assert [slip.op for slip in report.slips] == ["tanh"] * bug


@any_dialect
@right_and_wrong
def test_gradcheck(dialect, bug):
    theirs = learner(dialect, bug)
    a, b = theirs.leaf(0.5), theirs.leaf(-1.5)
    report = tg.gradcheck(lambda: a.tanh() * b, [a, b])
    assert [row.status for row in report.rows] == ["wrong" if bug else "ok", "ok"]
    assert not tg.gradcheck(lambda: a.tanh() * b, [a, b], expected=[99, None])


@any_dialect
@right_and_wrong
def test_check_network(dialect, bug):
    assert tg.check_network(learner(dialect, bug).net, X[0]).ok != bug


@any_dialect
@right_and_wrong
def test_compare(dialect, bug):
    assert tg.compare(learner(dialect, bug).net, X[0], Y[0]).ok != bug


@any_dialect
@pytest.mark.parametrize("sign", [1, -1], ids=["downhill", "uphill"])
def test_check_training(dialect, sign):
    theirs = learner(dialect)
    with tg.check_training(theirs.net) as report:
        for _ in range(4):
            for p in theirs.net.parameters():
                setattr(p, theirs.grad, 0 * getattr(p, theirs.data))
            error = theirs.call(X[0]) + 3
            theirs.backward(error * error)
            for p in theirs.net.parameters():
                step = sign * 0.002 * getattr(p, theirs.grad)
                setattr(p, theirs.data, getattr(p, theirs.data) - step)
    assert [slip.kind for slip in report.slips] == ["uphill"] * (sign < 0)


@any_dialect
@right_and_wrong
def test_the_tools_that_explain_a_network(dialect, bug):
    theirs = learner(dialect, bug)
    outputs = [float(getattr(theirs.call(x), theirs.data)) for x in X]
    assert tg.error_flow(theirs.net, X[0], Y[0]).loss == pytest.approx(
        (outputs[0] - Y[0]) ** 2 / 2, rel=1e-5
    )
    assert "3-4-1" in tg.draw_network(theirs.net).source
    assert tg.accuracy(theirs.net, X, Y, "hinge") == np.mean(np.sign(outputs) == Y)
    assert len(tg.curvature(theirs.net, X, Y).eigenvalues) == 21
    assert all(finding.message for finding in tg.diagnose(theirs.net, X, Y))


@pytest.mark.parametrize("dialect", sorted({*SCALARS} - {"ours"}))
@right_and_wrong
def test_the_tools_that_explain_a_graph_give_the_true_slopes(dialect, bug):
    theirs = learner(dialect, bug)
    a, b = theirs.leaf(0.5), theirs.leaf(-1.5)
    theirs.backward(out := a.tanh() * b)
    true = pytest.approx(-1.5 * (1 - math.tanh(0.5) ** 2))
    assert tg.chain_rule(out, a).total == true
    assert true in [update.after for step in tg.backward_steps(out) for update in step.updates]
    assert ("arrows bring" in tg.draw_dot(out).source) == bug
    assert len(tg.trace(out)[0]) == 4
