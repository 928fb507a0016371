import itertools

import numpy as np
import pytest
from support import ACTIVATIONS, random_net, xor_net

import tinygrad_edu as tg

LOSSES = {
    "squared": (tg.squared_error, lambda k: np.linspace(-1, 1, k)),
    "logistic": (tg.logistic_loss, lambda k: np.linspace(0.2, 1, k)),
    "hinge": (tg.hinge_loss, lambda k: np.resize([1, -1], k)),
    "cross_entropy": (tg.cross_entropy, lambda k: 1),
}
SHAPES = [[3, 1], [3, 4, 1], [2, 1, 2], [4, 4, 4, 3], [1, 5, 2, 3, 6, 2]]


@pytest.mark.parametrize(("activation", "loss"), list(itertools.product(ACTIVATIONS, LOSSES)))
def test_backpropagation_equals_the_closed_form(activation, loss):
    function, target = LOSSES[loss]
    for seed, sizes in itertools.product(range(4), SHAPES):
        if loss == "cross_entropy" and sizes[-1] == 1:
            continue
        output = activation if seed == 0 and loss == "squared" else "linear"
        net = random_net(seed, sizes, activation, output)
        x, y = np.random.default_rng(seed + 9).normal(size=sizes[0]), target(sizes[-1])
        function(net(x), y).backward()
        for layer, (dW, db) in zip(net.layers, tg.analytic_gradients(net, x, y, loss), strict=True):
            np.testing.assert_allclose(layer.dW, dW, rtol=1e-12, atol=1e-15)
            np.testing.assert_allclose(layer.db, db, rtol=1e-12, atol=1e-15)
        assert tg.compare(net, x, y, loss).ok


def test_one_hidden_layer_is_the_textbook_formula():
    net, x, y = random_net(0, [3, 4, 1]), np.array([0.3, -1.2, 0.8]), 0.4
    (W1, b1), (w2, b2) = ((layer.W, layer.b) for layer in net.layers)
    h = np.tanh(W1 @ x + b1)
    error = (w2 @ h + b2 - y)[0]
    (dW1, _), (dw2, _) = tg.analytic_gradients(net, x, y)
    np.testing.assert_allclose(dw2[0], error * h, rtol=1e-12)
    np.testing.assert_allclose(dW1, np.outer(error * w2[0] * (1 - h**2), x), rtol=1e-12)


def test_the_closed_form_runs_no_op_of_the_engine_and_exposes_a_broken_one(monkeypatch):
    net = random_net(0, [2, 2, 1])
    monkeypatch.setattr("tinygrad_edu.rules.tanh", lambda x: (np.sin(x), np.cos(x)))
    report = tg.compare(net, [1, 2], 0)  # differences cannot see this: sin′ is cos
    assert not report.ok and "closed form" in report.rows[0].note
    monkeypatch.setattr(tg.Value, "__init__", None)
    assert tg.analytic_gradients(net, [1, 2], 0)[0][1][0] == report.rows[2].closed_form


def test_the_xor_kink_is_no_alarm():
    report = tg.compare(xor_net(), [1, 0], 0.4)
    row = {row.name: row for row in report.rows}["b₁[2]"]
    assert (row.status, row.left, row.right) == ("kink", 0, pytest.approx(-1.2))
    assert report.ok and report.max_error < 1e-9 and report.mine is None
    assert "7 ok, 2 kink" in str(report)


def test_a_callable_has_no_closed_form_but_is_still_checked():
    net = random_net(0, [2, 3, 1], lambda z: z * z.sigmoid())
    for report in tg.compare(net, [1, 2], 0), tg.compare(xor_net(), [2, 1], 0, lambda f, y: f**4):
        assert {(row.status, row.closed_form) for row in report.rows} == {("ok", None)}
        assert "not available" in str(report)


def test_shared_weights_lone_layers_and_missing_biases():
    net = tg.MLP(2, [2, 2], activation="tanh", bias=False, seed=0)
    net.layers[1].neurons[0].w = net.layers[0].neurons[1].w
    assert [row.status for row in tg.compare(net, [1, 2], [0, 1]).rows] == ["ok"] * 6
    assert tg.compare(tg.Layer(2, 2, activation="tanh", seed=0), [1, 2], [0, 1]).ok
    assert len(tg.compare(tg.Neuron(1, nonlin=False), 3, 1).rows) == 2


def test_rounding_at_a_perfect_fit_or_beside_a_kink_is_no_alarm():
    for seed in range(15):
        net = random_net(seed, [3, 5, 1], "relu")
        x = np.array([0.1, 0.2, 0.7]) * 10.0 ** (seed % 5)
        net.layers[0].b = np.where(np.arange(5) < 2, -net.layers[0].W @ x, net.layers[0].b)
        assert tg.compare(net, x, np.nextafter(net(x).data, 0)).ok
        assert tg.compare(net, x, 1).ok


def test_a_large_network_is_checked_whole_by_the_closed_form_and_sampled_by_differences():
    net = tg.MLP(100, [30, 3], activation="tanh", init="xavier", seed=0)
    report = tg.compare(net, np.linspace(-1, 1, 100), 2, "cross_entropy")
    assert report.ok and all(row.closed_form is not None for row in report.rows)
    assert "evenly spread" in str(report) and len(str(report).splitlines()) < 30


@pytest.mark.parametrize(
    ("model", "x", "y", "loss", "words"),
    [
        (xor_net(), [1], 0, "squared", "2 inputs but got 1"),
        (xor_net(), [[1, 0], [0, 1]], 0, "squared", "one example|2 rows of inputs but 1"),
        (xor_net(), [1, 0], 0, "mse", "unknown loss"),
        (xor_net(), [1, 0], 0, "hinge", r"-1 and \+1"),
        (xor_net(), [1, 0], 0, "cross_entropy", "one output per class"),
        (tg.MLP(2, [1], output="sigmoid"), [1, 0], 0, "logistic", "raw scores"),
    ],
)
@pytest.mark.parametrize("function", [tg.analytic_gradients, tg.compare, tg.error_flow])
def test_an_example_that_does_not_fit_is_refused(function, model, x, y, loss, words):
    with pytest.raises(ValueError, match=words):
        function(model, x, y, loss)
