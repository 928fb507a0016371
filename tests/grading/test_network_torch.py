import numpy as np
import pytest

from tinygrad_edu import MLP, check_network, diagnose, draw_dot, error_flow

torch = pytest.importorskip("torch")
nn, X = torch.nn, [2.0, 3.0, -1.0]


class Net(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        torch.manual_seed(0)
        self.last, self.first, self.run = nn.Linear(4, 1), nn.Linear(3, 4), forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.run(self, x)


def plain(net, x):
    return net.last(net.first(x).relu())


def between(*middle, end=()):
    return nn.Sequential(nn.Linear(3, 4), *middle, nn.Linear(4, 2), *end)


RIGHT = {
    "defined backwards": lambda: (Net(plain), X),
    "norms and dropout": lambda: (between(nn.BatchNorm1d(4), nn.GELU(), nn.Dropout()), X),
    "softmax": lambda: (between(nn.LayerNorm(4), nn.Tanh(), end=[nn.Softmax(-1)]), X),
    "no loss yet": lambda: (Net(lambda n, x: (plain(n, x), None)), X),
    "no bend": lambda: (between(), torch.tensor([X])),
    "frozen": lambda: (between(nn.Tanh(), nn.Linear(4, 4).requires_grad_(False), nn.ReLU()), X),
    "tied": lambda: (between(*[nn.Linear(4, 4), nn.Tanh()] * 2), X),
    "tokens": lambda: (nn.Sequential(nn.Embedding(9, 3), between(nn.ReLU())), torch.tensor([1, 2])),
    "a batch of tokens": lambda: (
        nn.Sequential(nn.Embedding(9, 1), nn.Flatten(1, 2), between(nn.ReLU())),
        torch.tensor([[1, 2, 8]]),
    ),
    "pictures": lambda: (
        nn.Sequential(nn.Conv2d(1, 3, 3), nn.MaxPool2d(2), nn.Flatten(), between(nn.ReLU())),
        torch.ones(1, 1, 4, 4),
    ),
    "attention": lambda: (nn.TransformerEncoderLayer(4, 2, 8), torch.ones(3, 1, 4)),
    "one step from a state of 0": lambda: (nn.GRUCell(3, 2), X),
    "recurrent": lambda: (nn.LSTM(3, 2), [X, X]),
}
WRONG = {
    "unlisted": lambda: Net(lambda n, x: plain(n, n.more[0](x).tanh()), more=[nn.Linear(3, 3)]),
    "unused": lambda: Net(plain, spare=nn.Linear(4, 4)),
    "cut": lambda: Net(lambda n, x: n.last(n.first(x).detach().tanh())),
    "raises": lambda: between(nn.Linear(5, 4)),
    "redrawn": lambda: Net(lambda n, x: plain(n, nn.Linear(3, 3)(x).tanh())),
    "symmetric": lambda: between(nn.Tanh()).apply(
        lambda m: [nn.init.zeros_(p) for p in m.parameters()]
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_work_passes_and_is_left_as_it_was(name):
    model, x = RIGHT[name]()
    before, seed = {k: t.clone() for k, t in model.state_dict().items()}, torch.get_rng_state()
    report = check_network(model, x)
    assert report.ok, report
    assert all(torch.equal(t, before[k]) for k, t in model.state_dict().items())
    assert model.training and all(p.grad is None for p in model.parameters())
    assert torch.equal(seed, torch.get_rng_state())


@pytest.mark.parametrize("kind", WRONG)
def test_a_bug_is_named(kind):
    assert [slip.kind for slip in check_network(WRONG[kind](), torch.tensor(X)).slips] == [kind]


def test_the_flow_of_a_float32_stack_has_pytorchs_gradients():
    mixed = between(nn.Tanh(), nn.Linear(4, 4, bias=False), nn.LeakyReLU(), end=[nn.Sigmoid()])
    for model, first, y in (net := Net(plain), net.first, [1.0]), (mixed, mixed[0], [1.0, 0.0]):
        x, y = torch.tensor(X), torch.tensor(y)
        (0.5 * (model(x) - y) ** 2).sum().backward()
        dW = error_flow(model, x, y).layers[0].dW
        np.testing.assert_allclose(dW, first.weight.grad, rtol=1e-4, atol=1e-6)
        assert diagnose(model, x[None], y[None]) is not None


def test_the_advice_on_a_softmax_works():
    model = between(nn.ReLU(), end=[nn.Softmax(-1)])
    with pytest.raises(ValueError, match=r"ends in softmax.*model\[:-1\]"):
        MLP.from_model(model)
    loss = error_flow(model[:-1], X, 1, loss="cross_entropy").loss
    assert loss == pytest.approx(-model(torch.tensor(X))[1].log().item(), rel=1e-4)


def test_the_advice_on_another_activation_works():
    model = between(nn.Softsign())
    with pytest.raises(ValueError, match="from_weights"):
        MLP.from_model(model)
    pairs = [(layer.weight, layer.bias) for layer in model[::2]]
    copy = MLP.from_weights(pairs, activation=lambda z: z / (1 + abs(z)))
    assert [f.data for f in copy(X)] == pytest.approx(model(torch.tensor(X)).tolist(), abs=1e-6)


@pytest.mark.filterwarnings("ignore:The .grad attribute")
def test_pytorchs_graph_is_refused_plainly():
    with pytest.raises(TypeError, match="PyTorch's graph cannot be read"):
        draw_dot(between()(torch.tensor(X)))


def test_inference_mode_and_a_table_that_renormalises_itself_do_no_harm():
    made_outside = between(nn.Tanh())
    with torch.inference_mode():
        assert check_network(made_outside, X).ok and check_network(between(nn.Tanh()), X).ok
    normed = nn.Sequential(nn.Embedding(4, 3, max_norm=0.5), nn.Linear(3, 1))
    before = normed[0].weight.detach().clone()
    check_network(normed, torch.tensor([1]))
    assert torch.equal(before, normed[0].weight)


def test_a_function_holds_the_tensors_that_it_names():
    W = torch.tensor([0.3, -0.2, 0.1], requires_grad=True)
    assert "each of 3 weights" in str(check_network(lambda x: (x @ W).tanh(), X))
    report = check_network(lambda x: (x @ W.detach()).tanh(), X)
    assert [slip.kind for slip in report.slips] == ["cut"]
