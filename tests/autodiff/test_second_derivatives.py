"""Derivatives of derivatives, against mpmath, PyTorch and numbers worked on paper."""

import math
import random
from itertools import product

import numpy as np
import pytest
from backends import Counted, all_backends, assert_close, by_engine, replays, weights_of
from mpmath import mp
from ops import OPS
from support import random_function, random_net, svg_texts

import tinygrad_edu as tg
from tinygrad_edu import NumericError, RecordError, Value, grad, hessian, hvp, jvp
from tinygrad_edu.autodiff import hessians


def derivative(root, *wrt):
    for v in wrt:
        root = grad(root, v, create_graph=True)
    return root


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-13)


@pytest.mark.parametrize("inside_sin", [False, True])  # which gives a kink's slope a part to play
@pytest.mark.parametrize("name", OPS)
def test_every_op_matches_mpmath_to_the_third_order(name, inside_sin):
    op = OPS[name]
    for point in op.points:
        xs, exact, known = [Value(x) for x in point], op.exact_near(point), {}
        root = op(*xs)
        if inside_sin and max(map(abs, [root.data, *point, *root.local_grads])) > 10:
            continue
        f = (lambda *xs, g=exact: mp.sin(g(*xs))) if inside_sin else exact
        root = root.sin() if inside_sin else root
        H = hessian(root, xs)
        for path in (p for order in (1, 2, 3) for p in product(range(op.arity), repeat=order)):
            orders = tuple(map(path.count, range(op.arity)))
            if orders not in known:
                with mp.workdps(200 if max(point) > 1e100 or 0 < point[0] < 1e-30 else 50):
                    known[orders] = close(float(mp.diff(f, point, orders)))
            assert derivative(root, *[xs[i] for i in path]).data == known[orders], (point, path)
            assert len(path) != 2 or H[path] == known[orders], (point, path)


def test_worked_on_paper():
    x, zero, other = Value(2), Value(0), Value(0)
    assert [derivative(x**4, *[x] * n).data for n in range(7)] == [16, 32, 48, 48, 24, 0, 0]
    assert hessian(x**4, x) == 48
    assert hessian(zero * other, [zero, other]).tolist() == [[0, 1], [1, 0]]
    assert derivative(zero.softplus(), zero, zero).data == 0.25
    assert derivative(zero.tanh(), *[zero] * 5).data == close(16)
    assert derivative(zero**3.5, zero, zero, zero).data == 0
    assert hessian(x * x.detach() * x, x) == 4


def test_results_are_shaped_like_wrt_and_no_grad_changes():
    W = [[Value(1), Value(2)], [Value(3), Value(4)]]
    root = W[0][0] * W[1][1] ** 2
    for node in tg.topological_order(root):
        node.grad = 7
    slopes = grad(root, W, create_graph=True)
    assert [[g.data for g in row] for row in slopes] == [[16, 0], [0, 8]]
    assert hessian(root, W)[0, 0].tolist() == [[0, 0], [0, 8]]
    assert hvp(root, W, np.ones((2, 2))).tolist() == [[8, 0], [0, 10]]
    assert jvp([root, W[0][1]], W, [[1, 5], [0, 1]]).tolist() == [24, 5]
    assert {node.grad for node in tg.topological_order(root)} == {7}
    assert hessian(root, []).shape == (0, 0) and grad(root, [], create_graph=True).shape == (0,)
    for function in (hvp, jvp):
        with pytest.raises(ValueError, match=r"shape of wrt, \(2, 2\)"):
            function(root, W, [1, 2, 3, 4])


def test_a_computed_node_or_a_repeated_one_may_be_in_wrt():
    x = Value(3)
    u = 2 * x
    root = u**3
    assert [g.data for g in grad(root, [u, x, root], create_graph=True)] == [108, 216, 1]
    assert hessian(root, [u, x, x]).tolist() == [[36, 72, 72], [72, 144, 144], [72, 144, 144]]
    assert jvp(root, [u, x, x], [1, 1, 1]) == 540


def test_random_graphs_agree_in_all_modes():
    rng, tried = random.Random(0), 0
    for _ in range(300):
        xs, v = [Value(rng.uniform(0.1, 2)) for _ in range(3)], [1, -2, 0.5]
        f = random_function(rng, xs)
        try:
            root = f()
            slopes, H = grad(root, xs, create_graph=True), hessian(root, xs)
        except NumericError:
            continue
        tried += 1
        same = {"rtol": 1e-7, "atol": 1e-10}
        np.testing.assert_allclose([g.data for g in slopes], grad(root, xs), **same)
        np.testing.assert_allclose(H, tg.jacobian(slopes, xs), **same)
        np.testing.assert_allclose(hvp(root, xs, v), H @ v, **same)
        np.testing.assert_allclose(jvp(slopes, xs, v), H @ v, **same)
    assert tried > 200


@pytest.mark.parametrize("activation", ["tanh", "relu", "softplus"])
def test_a_network_matches_pytorch_however_many_sweeps_it_takes(activation, monkeypatch):
    torch = pytest.importorskip("torch")
    net, X, y = random_net(0, [2, 3, 3], activation), [[0.5, -1], [2, 1]], [0, 2]

    def loss(w):
        first, second = w[:9].reshape(3, 3), w[9:].reshape(3, 4)
        h = getattr(torch.nn.functional, activation)(w.new(X) @ first[:, :2].T + first[:, 2])
        return torch.nn.functional.cross_entropy(
            h @ second[:, :3].T + second[:, 3], torch.tensor(y)
        )

    expected = torch.autograd.functional.hessian(loss, torch.tensor(weights_of(net))).numpy()
    root = tg.mean(map(tg.cross_entropy, map(net, X), y))
    assert_close(hessian(root, net.parameters()), expected)
    monkeypatch.setattr(hessians, "_MOST_TANGENTS", 50)
    assert_close(hessian(root, net.parameters()), expected)


def test_a_derivative_is_an_ordinary_graph():
    x, w = Value(0.7, label="x"), Value(-1.3, label="w")

    def slope():
        return derivative((w * x).tanh() * x**3, x)

    assert [row.status for row in tg.gradcheck(slope, [x, w]).rows] == ["ok", "ok"]
    assert any("exp" in text for text in svg_texts(tg.draw_dot(slope())))
    assert len(tg.backward_steps(slope())) > 5
    assert tg.chain_rule(slope(), w).total == close(hessian((w * x).tanh() * x**3, [x, w])[0, 1])


def test_deep_and_wide_graphs():
    x = root = Value(1)
    for _ in range(3000):
        root = root * x
    assert derivative(root, x, x).data == hessian(root, x) == 3001 * 3000
    assert hessian(tg.logsumexp([x] + [1] * 2999), x) == close(2999 / 3000**2)


SECOND = [lambda f, x: derivative(f, x, x).data, hessian, lambda f, x: hvp(f, x, 1)]
each_way = pytest.mark.parametrize("second", SECOND)


@each_way
def test_a_custom_op_is_differentiated_from_its_rule(second):
    def bump(x, *, height=3):
        value = height * math.exp(-x * x)
        return value, np.float64(-2) * x * value

    x = Value(0)
    assert second(tg.custom_op("bump", bump)(x), x) == -6
    assert second(tg.custom_op("ramp", lambda x: (max(x, -1) ** 2, 2 * max(x, -1)))(x), x) == 2


@each_way
@pytest.mark.parametrize("slope", [math.cosh, np.exp, float, round])
def test_a_float_only_op_is_refused_by_name(second, slope):
    x = Value(0.5)
    root = tg.custom_op("mine", lambda x: (0.0, slope(x)))(x)
    with pytest.raises(TypeError, match="'mine' has no second derivative.*only on floats"):
        second(root, x)


@each_way
def test_a_closure_is_refused_by_name_where_it_matters(second):
    x, w = Value(3), Value(2)
    square = Value(9, [x], "square")
    square._backward = lambda: setattr(x, "grad", x.grad + 6 * square.grad)
    with pytest.raises(TypeError, match="hand-made op 'square'"):
        second(square * w, x)
    assert second(square * w * w, w) == second(square.detach() * x * x, x) == 18
    assert jvp(square * w, x, 1) == 12


@each_way
def test_an_infinite_derivative_is_an_error_unless_a_relu_blocks_it(second):
    x = Value(0)
    for root in (x.sqrt(), x**1.5, (-2) ** x):
        with pytest.raises(NumericError, match="is not finite"):
            second(root, x)
    assert second((x - 1).relu().sqrt() + (x.sqrt() - 1).relu() + x * x, x) == 2


@each_way
def test_a_graph_whose_leaf_has_moved_is_refused(second):
    x = Value(1)
    root = x**3
    x.data = 2
    with pytest.raises(ValueError, match="has changed"):
        second(root, x)


def test_a_large_hessian_is_refused_before_any_work():
    with pytest.raises(ValueError, match="at most 2,000 .* hvp"):
        hessian(None, [Value(0) for _ in range(2001)])


SCORED = ("softmax", "logsumexp", "cross_entropy")


@replays
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", OPS)
def test_the_derivative_of_each_op_is_replayed(name, order, backend):
    op = OPS[name]
    params = [Value(0) for _ in range(op.arity)]
    fn = Counted(lambda row: derivative(op(*map(Value.__add__, params, row)), *[row[0]] * order))
    tape = tg.record(fn, params, op.arity, backend=backend)
    for point in op.points:
        (expected, slopes), fn.calls = by_engine(fn, params, [point]), 0
        assert [*np.hstack(tape.value_and_grad([point]))] == close([*expected, *slopes]), point
        # A row goes to the engine if a branch that it does not take overflows, or divides by 0.
        excused = name == "x ** 0" or (name.startswith(SCORED) and max(map(abs, point)) > 700)
        assert fn.calls == 0 or excused, f"{point} was not replayed"


def test_a_rule_that_must_see_its_numbers_is_refused_by_name_and_trains_eagerly():
    def slope(row):
        return derivative(tg.cross_entropy([w * row[0], 0], row[1]), row[0])

    w = Value(1)
    with pytest.raises(RecordError, match="derivative of 'cross_entropy' cannot be recorded"):
        tg.record(slope, [w], 2)
    with pytest.raises(RecordError, match="derivative of 'logsumexp' cannot be recorded"):
        tg.record(lambda row: derivative(tg.logsumexp(row), row[0]), [], 30)
    model = type("Slope", (tg.Module,), {"__call__": lambda self, row: slope(row)})()
    model.w = w
    with pytest.warns(UserWarning, match="eagerly.*'cross_entropy'"):
        assert tg.fit(model, [[0, 1]], [0], epochs=1).loss == [0.125]


@replays
def test_a_replay_does_not_hide_a_derivative_that_does_not_exist(backend):
    tape = tg.record(lambda row: derivative(row[0] ** row[1], row[1]), [], 2, backend=backend)
    assert tape([[math.e, 0], [0, 2]]).tolist() == close([1, 0])
    with pytest.raises(NumericError):
        tape([[-2, 2]])


class Residual(tg.Module):
    """y″ + y′ + y, for a network y."""

    def __init__(self, activation):
        self.net = tg.MLP(1, [3, 1], activation=activation, seed=0)

    def __call__(self, row):
        y = self.net(row)
        slope = derivative(y, row[0])
        return derivative(slope, row[0]) + slope + y


@pytest.mark.filterwarnings("error")
@all_backends
@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu", lambda z: z**3])
def test_a_loss_that_holds_derivatives_trains_as_by_hand(activation, backend):
    model, by_hand, X = Residual(activation), Residual(activation), [[-1], [0], [0.5], [0.5]]
    optimizer = tg.SGD(model.parameters(), 0.01)
    history = tg.fit(model, X, [1] * 4, optimizer=optimizer, epochs=3, backend=backend)
    for _ in range(3):
        loss = tg.mean(tg.squared_error(by_hand([Value(x)]), 1) for (x,) in X)
        for p, slope in zip(by_hand.parameters(), grad(loss, by_hand.parameters())):
            p.data -= 0.01 * slope
    assert history.backend == backend and history.loss[-1] < history.loss[0]
    assert_close(weights_of(model), weights_of(by_hand))
    assert_close(model.predict(X), [by_hand([Value(x)]).data for (x,) in X])


@pytest.mark.parametrize("exponent", [0.5, 1])
def test_a_power_of_zero_has_no_mixed_derivative_up_to_the_exponent_one(exponent):
    a, b = Value(0), Value(exponent)  # it is a^(b − 1) (1 + b ln a)
    for second in lambda: hessian(a**b, [a, b]), lambda: hvp(a**b, [a, b], [1, 0]):
        with pytest.raises(NumericError, match="not finite"):
            second()


def test_a_power_of_zero_keeps_the_second_derivatives_that_it_has():
    a, one, two = Value(0), Value(1), Value(2)
    assert hessian(a**two, [a, two]).tolist() == [[2, 0], [0, 0]]
    assert hessian(a**one, [a]).tolist() == hessian(a**one, [one]).tolist() == [[0]]
    for square in (a * a) ** one, (a**one) ** 2:
        assert hessian(square, [a, one]).tolist() == [[2, 0], [0, 0]]
