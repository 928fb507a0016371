"""A trained model moves to PyTorch, and training here is training there."""

import numpy as np
import pytest
from backends import assert_close

import tinygrad_edu as tg

torch = pytest.importorskip("torch")
torch.set_num_threads(1)

X = np.random.default_rng(0).normal(size=(20, 4))
y = X[:, :3].argmax(axis=1)
MODULES = {"relu": "ReLU", "tanh": "Tanh", "sigmoid": "Sigmoid", "leaky_relu": "LeakyReLU"}


def pair(activation):
    model = tg.MLP(4, [6, 5, 3], activation=activation, init="torch", seed=0)
    tg.fit(model, X, y, "cross_entropy", epochs=10)
    linear, g = torch.nn.Linear, getattr(torch.nn, MODULES[activation])
    twin = torch.nn.Sequential(linear(4, 6), g(), linear(6, 5), g(), linear(5, 3)).double()
    twin.load_state_dict({key: torch.tensor(array) for key, array in model.state_dict().items()})
    return model, twin


def torch_backward(twin):
    twin.zero_grad()
    torch.nn.functional.cross_entropy(twin(torch.tensor(X)), torch.tensor(y)).backward()


@pytest.mark.parametrize("activation", MODULES)
def test_the_state_dict_loads_into_torch_with_equal_outputs_and_gradients(activation):
    model, twin = pair(activation)
    assert_close(model.predict(X), twin(torch.tensor(X)).detach().numpy())
    tg.mean(tg.cross_entropy(model(x), label) for x, label in zip(X, y)).backward()
    torch_backward(twin)
    for layer, linear in zip(model.layers, twin[::2]):
        assert_close(layer.dW, linear.weight.grad.numpy())
        assert_close(layer.db, linear.bias.grad.numpy())


@pytest.mark.parametrize(("name", "options"), [("SGD", {"momentum": 0.9}), ("Adam", {})])
def test_fit_takes_the_steps_of_torch_optim(name, options):
    model, twin = pair("tanh")
    options = {"lr": 0.01, "weight_decay": 0.01, **options}
    optimizer = getattr(tg, name)(model.parameters(), **options)
    tg.fit(model, X, y, "cross_entropy", optimizer=optimizer, epochs=50)
    optimizer = getattr(torch.optim, name)(twin.parameters(), **options)
    for _ in range(50):
        torch_backward(twin)
        optimizer.step()
    for key, array in model.state_dict().items():
        assert_close(array, twin.state_dict()[key].numpy())
