import numpy as np
import pytest
from support import xor_net

import tinygrad_edu as tg
from tinygrad_edu import MLP, diagnose

X = np.random.default_rng(0).normal(size=(60, 2))
Y = (X[:, 0] * X[:, 1] > 0).astype(float)


def problems(net, X=X, y=Y, loss="squared"):
    return {f.kind: f for f in diagnose(net, X, y, loss) if f.severity == "problem"}


def test_dead_means_off_on_every_row():
    net = MLP(2, [6, 1], init="he", seed=0)
    z = X @ net.layers[0].W.T
    net.layers[0].b = [0, -99, 0, 0, 0.01 - z[:, 4].max(), 0]  # unit 5 is on for one row
    finding, untrained = diagnose(net, X, Y)
    assert untrained.kind == "untrained"
    assert (finding.kind, finding.layer, finding.units, finding.severity) == (
        "dead",
        0,
        (1,),
        "note",
    )
    assert "1 of 6" in str(finding) and "unit 2" in str(finding)
    net.layers[0].b = [-99] * 6
    assert problems(net)["dead"].units == tuple(range(6))


def test_unscaled_inputs_saturate():
    net = MLP(2, [8, 1], activation="tanh", seed=0)
    assert not problems(net)
    assert "Standardise" in str(problems(net, X * 500)["saturated"])


@pytest.mark.parametrize("seed", range(5))
def test_depth_makes_gradients_vanish_or_explode_unless_the_start_suits(seed):
    def deep(**options):
        return problems(MLP(2, [32] * 12 + [1], seed=seed, **options))

    assert deep(activation="sigmoid", init="xavier")["vanishing"].layer == 0
    assert "exploding" in deep()
    assert not deep(init="he") and not deep(activation="tanh", init="xavier")


def test_a_step_stops_every_gradient():
    assert problems(MLP(2, [4, 1], activation="step", seed=0))["vanishing"].layer == 0


def test_a_symmetric_start():
    net = MLP.from_weights([([[1, 2], [3, 1], [1, 2]], [0, 0, 0]), ([1, 1, 1], 0)], "tanh")
    assert problems(net)["symmetric"].units == (0, 2)
    net.layers[1].W = [1, 1, -1]
    assert "symmetric" not in problems(net)


def test_a_stack_with_no_nonlinearity():
    assert "linear" in problems(MLP(2, [4, 1], activation="linear", seed=0))
    assert not problems(MLP(2, [1], seed=0))


def test_targets_outside_the_outputs_range():
    net = MLP(2, [4, 1], output="sigmoid", seed=0)
    assert "range" not in problems(net)
    assert "from −1 to 1" in str(problems(net, y=2 * Y - 1)["range"])


def test_a_network_that_fits_well_has_only_notes():
    W1, b1 = [[1, 1], [1, 1], *[[0, 0]] * 8], [0, -1, *[-1] * 8]
    net = MLP.from_weights([(W1, b1), ([1, -2, *[0] * 8], 0)])
    corners = [(0, 0), (0, 1), (1, 0), (1, 1)]
    findings = diagnose(net, corners, [0, 1, 1, 0])
    assert {(f.kind, f.severity) for f in findings} == {("dead", "note"), ("symmetric", "note")}
    assert "dead" in problems(net, corners, [1, 1, 0, 0])
    assert diagnose(xor_net(), corners, [0, 1, 1, 0]) == []


def test_own_activations_and_losses_give_the_findings_of_the_named_ones():
    named, own = (MLP(2, [4, 4, 1], activation=g, seed=2) for g in ("relu", tg.Value.relu))
    named.layers[0].b = own.layers[0].b = [-99, -99, -99, 0]
    theirs = diagnose(own, X, Y, lambda f, y: 0.5 * (f - y) ** 2)
    assert diagnose(named, X, Y) == theirs != []


def test_own_activations_are_seen_to_saturate_or_be_linear():
    assert "saturated" in problems(MLP(2, [8, 1], activation=tg.Value.tanh, seed=0), X * 500)
    assert "linear" in problems(MLP(2, [8, 1], activation=lambda z: 2 * z, seed=0))


def test_a_relu_network_is_not_told_to_use_relu():
    net = MLP(2, [6, 1], init="he", seed=0)
    net.layers[1].W = 1e-4 * net.layers[1].W
    assert "relu" not in problems(net)["vanishing"].remedy


def test_a_gradient_that_overflows_is_called_infinite():
    message = problems(MLP(2, [4, 1], seed=0), X * 1e200)["exploding"].message
    assert "inf" in message


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_a_run_that_blew_up_is_put_down_to_the_rate_first():
    net, (X, y) = MLP(2, [4, 1], activation="tanh", seed=0), tg.toy_data("moons", 100)
    tg.fit(net, X, y, optimizer=tg.SGD(net.parameters(), 2), epochs=30)
    findings = diagnose(net, X, y)
    assert findings[0].kind == "diverged" and "fewer layers" not in str(findings)
    assert all("lower learning rate" in finding.remedy for finding in findings)
    assert "diverged" not in problems(MLP(2, [4, 1], seed=0), X * 1e4, y)  # that is the inputs


def test_a_loss_that_is_no_better_than_a_constants_is_said():
    net = MLP(2, [2, 1], activation="sigmoid", output="sigmoid", seed=0)
    corners, y = [(0, 0), (0, 1), (1, 0), (1, 1)], [0, 1, 1, 0]
    tg.fit(net, corners, y, optimizer=tg.SGD(net.parameters(), 0.2), epochs=2000)
    finding = problems(net, corners, y)["stalled"]
    assert "no better than a constant's, 0.125" in finding.message and "Adam" in finding.remedy


@pytest.mark.parametrize(
    ("loss", "y", "best", "constant"),
    [
        ("logistic", [0, 0, 0, 1], [-np.log(3)], "0.562"),
        ("cross_entropy", [0, 0, 0, 1], [np.log(3), 0], "0.562"),
        ("hinge", [-1, -1, -1, 1], [-1], "0.5"),
    ],
)
def test_the_best_constant_is_known_for_each_loss(loss, y, best, constant):
    net = MLP.from_weights([(np.zeros((len(best), 2)), best)])
    message = problems(net, X[:4], y, loss)["stalled"].message
    assert f"The loss, {constant}, is no better than a constant's, {constant}." in message


def test_a_network_that_is_worse_than_a_constant_is_told_so():
    net, xor = MLP(2, [4, 1], activation="tanh", seed=0), [[0, 0], [0, 1], [1, 0], [1, 1]]
    (finding,) = diagnose(net, xor, [0, 3, 3, 0])
    assert finding.kind == "untrained" and "worse than a constant's, 1.12" in finding.message
