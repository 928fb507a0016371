import copy
import pickle
import random

import numpy as np
import pytest
from support import random_net, xor_net

import tinygrad_edu as tg
from tinygrad_edu import MLP, Layer, Neuron, Value

XOR = [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_xor_by_hand():
    net = xor_net()
    assert [net(x).data for x in XOR] == net.predict(XOR).tolist() == [0, 1, 1, 0]
    assert net.features(XOR).tolist() == [[0, 0], [1, 0], [1, 0], [2, 1]]


def test_outputs_equal_the_matrix_formula():
    net, X = random_net(0, [3, 4, 2]), np.random.default_rng(1).normal(size=(5, 3))
    first, second = net.layers
    expected = np.tanh(X @ first.W.T + first.b) @ second.W.T + second.b
    np.testing.assert_allclose(net.predict(X), expected, rtol=1e-12)


def test_collapse_is_the_network_without_activations():
    net, X = random_net(0, [3, 4, 5, 2], "linear"), np.eye(3)
    W, b = net.collapse()
    np.testing.assert_allclose(X @ W.T + b, net.predict(X), rtol=1e-12)


@pytest.mark.parametrize("wrap", [tuple, np.array, iter, lambda x: map(Value, x)])
def test_any_iterable_is_an_input_and_a_layer_may_have_width_one(wrap):
    net = MLP(np.int64(3), (np.int32(1), 2), activation="tanh", seed=0)
    assert [f.data for f in net(wrap([1, 2, 3]))] == [f.data for f in net([1, 2, 3])]


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: xor_net()([1, 0, 1]), ValueError, "takes 2 inputs but got 3"),
        (lambda: Neuron(2)([1]), ValueError, "takes 2 inputs but got 1"),
        (lambda: tg.dot([1, 2], [1]), ValueError, "2 and 1"),
        (lambda: xor_net().predict([1, 0]), ValueError, r"pass \[x\]"),
        (lambda: xor_net().predict([[1, 0], [1]]), ValueError, "row 1"),
        (lambda: xor_net().predict([[1, 0], [1, np.nan]]), ValueError, "nan in row 1"),
        (lambda: xor_net().predict([[1, 0], [1, "0"]]), TypeError, "'0' in row 1"),
        (lambda: Neuron(2, nonlin="tanh"), TypeError, "activation='tanh'"),
        (lambda: MLP(2, [1], activation="rleu"), ValueError, "unknown activation 'rleu'"),
        (lambda: MLP(2, [1], init="glorot"), ValueError, "xavier"),
        (lambda: MLP(2, [0, 1]), ValueError, "at least 1"),
        (lambda: MLP(2, []), ValueError, "at least one layer"),
        (lambda: MLP(2, 3), TypeError, "list of layer widths"),
        (lambda: MLP.from_weights([([[1, 1]], 0), ([1, 1], 0)]), ValueError, "W of layer 2"),
        (lambda: MLP.from_weights([(np.eye(2), 0)]), ValueError, "b of layer 1"),
    ],
)
def test_a_mistake_is_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_assigned_numbers_keep_learning_under_an_optimiser_made_before():
    neuron = Neuron(2, nonlin=False)
    optimizer = tg.SGD(neuron.parameters(), lr=1)
    neuron.w = [0.5, -1.0]
    neuron.w[1] = 3
    neuron.b = 2
    neuron([1, 2]).backward()
    optimizer.step()
    assert [p.data for p in neuron.parameters()] == [-0.5, 1, 1]
    with pytest.raises(ValueError, match="2 weights but got 3"):
        neuron.w = [1, 2, 3]


def test_matrix_views_are_assigned_whole_and_never_lose_a_write():
    layer = Layer(3, 2, nonlin=False)
    params = layer.parameters()
    layer.W, layer.b = [[1, 2, 3], [4, 5, 6]], [7, 8]
    assert [p.data for p in params] == [1, 2, 3, 7, 4, 5, 6, 8]
    layer([1, 0, 2])[1].backward()
    assert (layer.dW.tolist(), layer.db.tolist()) == ([[0, 0, 0], [1, 0, 2]], [0, 1])
    with pytest.raises(ValueError, match="read-only.*layer.W = "):
        layer.W[0, 0] = 9
    with pytest.raises(ValueError, match="read-only.*layer.W = "):
        layer.W -= 1
    with pytest.raises(ValueError, match=r"\(2, 3\) but has \(3, 2\)"):
        layer.W = layer.W.T


def test_parameter_names_count_from_one():
    net = xor_net()
    names = net.named_parameters()
    assert " ".join(names) == "W₁[1,1] W₁[1,2] b₁[1] W₁[2,1] W₁[2,2] b₁[2] w₂[1] w₂[2] b₂"
    assert names["W₁[1,2]"] is net.layers[0].neurons[0].w[1]


def test_two_networks_in_one_module_keep_all_their_names():
    class Pair(tg.Module):
        nets = xor_net(), xor_net()

        def parameters(self):
            return [p for net in self.nets for p in net.parameters()]

    assert list(Pair().named_parameters().values()) == Pair().parameters()


@pytest.mark.parametrize(
    ("init", "deviation"),
    [(None, 3**-0.5), ("he", 0.1), ("xavier", (2 / 250) ** 0.5), ("torch", 600**-0.5)],
)
def test_initial_weights_have_the_stated_spread(init, deviation):
    layer = Layer(200, 50, init=init, seed=0)
    assert layer.W.std() == pytest.approx(deviation, rel=0.03)
    assert layer.b.any() == (init == "torch")


def test_a_seed_gives_one_stream_and_leaves_the_global_state_alone():
    state = random.getstate()
    a, b = (MLP(2, [2, 2], seed=3) for _ in range(2))
    xor_net()
    assert random.getstate() == state
    weights = [w for layer in a.layers for w in layer.W.flat]
    assert weights == [w for layer in b.layers for w in layer.W.flat]
    assert len(set(weights)) == 8


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_is_whole_and_separate_whatever_was_last_computed(clone):
    net = MLP(2, [3, 1], activation="step", seed=0)
    sum(net([1, i]) for i in range(2000)).backward()
    net.predict(XOR)
    twin = clone(net)
    assert [(p.label, p.data, p.grad) for p in twin.parameters()] == [
        (p.label, p.data, p.grad) for p in net.parameters()
    ]
    twin.layers[1].b = 5
    twin.layers[0].neurons[0].w[0] = 1
    assert net.layers[1].b == 0 and twin.predict([[0, 0]]) == 5


def test_state_dict_loads_whole_or_not_at_all():
    source, target = random_net(0, [2, 3, 1]), random_net(1, [2, 3, 1])
    state, before = source.state_dict(), target.predict(XOR)
    assert list(state) == ["0.weight", "0.bias", "2.weight", "2.bias"]
    with pytest.raises(ValueError, match="2.bias"):
        target.load_state_dict(state | {"2.bias": [1, 2]})
    assert (target.predict(XOR) == before).all()
    target.load_state_dict(state)
    assert (target.predict(XOR) == source.predict(XOR)).all()
    assert list(MLP(2, [3, 1], bias=False).state_dict()) == ["0.weight", "2.weight"]


def test_lists_of_weights_can_be_swapped():
    layer = Layer(2, 2, seed=0)
    before, (a, b) = layer.W, layer.neurons
    a.w, b.w = b.w, a.w
    assert (before[::-1] == layer.W).all()


def test_a_computed_value_as_a_weight_warns_and_stays_trainable():
    neuron = Neuron(1, nonlin=False)
    neuron.w = [10]
    (w,) = neuron.w
    with pytest.warns(UserWarning, match="must be a leaf"):
        neuron.w = [w * 0.5]
    assert neuron.w == [w] and w.data == 5


def test_a_subclass_keeps_an_activation_that_it_set_first():
    class Smooth(Neuron):
        def __init__(self):
            self.activation = "tanh"
            super().__init__(1)

    assert repr(Smooth()) == "TanhNeuron(1)"


def test_an_activation_assigned_to_a_whole_network_is_not_lost_silently():
    with pytest.raises(AttributeError, match="each neuron"):
        MLP(2, [2, 1], seed=0).activation = "tanh"
