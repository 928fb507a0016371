import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ACTIVATIONS, random_net, xor_net

import tinygrad_edu as tg


def test_xor_worked_on_paper():
    flow = tg.error_flow(xor_net(), (1, 0), 0.4)
    hidden, output = flow.layers
    assert (output.h, flow.loss) == (1, pytest.approx(0.18))
    assert (hidden.upstream.tolist(), hidden.delta.tolist()) == ([0.6, -1.2], [0.6, 0])
    assert "(f − y) w₂ ⊙ g′(z) = 0.6 · (1, −2) ⊙ (1, 0) = (0.6, 0)" in str(flow)
    assert "unit 2 has z = 0: it sits on the kink" in str(flow)
    labels = {node.label for node in tg.topological_order(flow.root)}
    assert labels >= {"x₁", "x₂", "y", "z₁", "z₂", "h₁", "h₂", "f", "L"}


@pytest.mark.parametrize(
    ("y", "loss", "words"), [(1, "squared", "because f = y"), (1, "hinge", "margin is met")]
)
def test_the_flow_says_why_every_gradient_is_zero(y, loss, words):
    assert words in str(tg.error_flow(xor_net(), (1, 0), y, loss))
    assert "Every gradient is 0" not in str(tg.error_flow(xor_net(), (0, 0), y, loss))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_flow_equals_the_closed_form_and_leaves_grad_alone(activation):
    net, x, y = random_net(0, [3, 4, 1, 2], activation, "tanh"), [0.5, -1, 2], [0, 1]
    for p in net.parameters():
        p.grad = 7
    flow = tg.error_flow(net, x, y)
    for layer, (dW, db) in zip(flow.layers, tg.analytic_gradients(net, x, y), strict=True):
        for ours, theirs in [(layer.dW, dW), (layer.db, db), (layer.upstream * layer.slope, db)]:
            np.testing.assert_allclose(ours, theirs, rtol=1e-12)
    assert {p.grad for p in net.parameters()} == {7}


def test_the_slope_of_an_activation_of_several_nodes():
    net = random_net(0, [2, 3, 1], lambda z: z * z + z.sin())
    hidden = tg.error_flow(net, [1, 2], 0, lambda f, y: (f - y) ** 4).layers[0]
    np.testing.assert_allclose(hidden.slope, 2 * hidden.z + np.cos(hidden.z))
    np.testing.assert_allclose(hidden.delta, hidden.upstream * hidden.slope)


def test_a_call_of_ones_own_is_followed():
    class Doubled(tg.MLP):
        def __call__(self, x):
            return 2 * super().__call__(x)

    flow = tg.error_flow(Doubled.from_weights([([3], 0)]), [1], 0)
    assert (flow.loss, flow.layers[0].delta, flow.layers[0].dW) == (18, 12, 12)


def test_two_threads_on_one_model_get_the_serial_results():
    net, rows = random_net(0, [2, 8, 8, 1]), np.random.default_rng(0).normal(size=(120, 2))

    def gradients(x):
        return tg.error_flow(net, x, 1).layers[0].dW.tolist(), tg.grad(
            net(x), net.parameters()
        ).tolist()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(2) as pool:
            together = list(pool.map(gradients, rows))
    finally:
        sys.setswitchinterval(interval)
    assert together == list(map(gradients, rows)) and not any(p.grad for p in net.parameters())
