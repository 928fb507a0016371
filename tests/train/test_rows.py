"""The rows and targets that the user's code gets act like those that the user gave, or refuse."""

import pickle

import numpy as np
import pytest

from tinygrad_edu import MLP, Module, Neuron, fit, mean

X = np.random.default_rng(0).normal(size=(30, 2))
y = X[:, 0]


class Pooled(Module):
    def __init__(self, prepare):
        self.neuron, self.prepare = Neuron(1, nonlin=False, seed=0), prepare

    def __call__(self, row):
        return mean(self.neuron([x]).tanh() for x in self.prepare(row))


@pytest.mark.parametrize("rows", [X, list(X)])
@pytest.mark.parametrize("prepare", [lambda r: r * 2, lambda r: 2 * r[:1], lambda r: r**2])
def test_arithmetic_on_a_row_of_an_array_is_refused(prepare, rows):
    for use in (lambda model: model.predict(rows), lambda model: fit(model, rows, y)):
        with pytest.raises(TypeError, match=r"np\.array\(row\)"):
            use(Pooled(prepare))


@pytest.mark.parametrize(
    ("prepare", "rows"),
    [
        (lambda r: r * 2, X.tolist()),
        (lambda r: np.array(r) * 2, X),
        (lambda r: r * np.array([1, 2]) - X[0], X),
        (lambda r: list(r) * 2 + [1], X),
    ],
)
def test_what_has_one_meaning_gives_what_a_call_by_hand_gives(prepare, rows):
    model = Pooled(prepare)
    assert model.predict(rows) == pytest.approx([model(row).data for row in rows])


def test_a_row_of_an_array_is_still_a_list():
    model = Pooled(lambda r: r[1:] + [1])
    assert model.predict(X) == pytest.approx(model.predict(X.tolist()))


@pytest.mark.parametrize("backend", ["numpy", "eager"])
@pytest.mark.parametrize("targets", [y, list(range(30))])
def test_a_target_is_a_float_if_it_was_given_as_one(targets, backend):
    def loss(f, t):
        return (f - t) ** 2 * (3 if isinstance(t, float) else 1)

    net = MLP(2, [1], seed=0)
    by_hand = mean(loss(net(x), t) for x, t in zip(X, targets)).data
    assert fit(net, X, targets, loss, epochs=1, backend=backend).loss == [pytest.approx(by_hand)]


def test_a_target_is_still_a_value_and_pickles():
    log = []

    def loss(f, t):
        log.append(t)
        return (f - t.tanh() + t.data) ** 2

    fit(MLP(2, [1]), X, y, loss, epochs=1, backend="eager")
    assert pickle.loads(pickle.dumps(log))[-30:] == y.tolist()


def test_a_loss_that_keeps_its_target_stays_on_the_tape():
    kept = {}

    def loss(f, t):
        kept["target"] = t
        return (f - t) ** 2

    assert fit(MLP(2, [1]), X, y, loss, epochs=1).backend == "numpy"
    assert kept["target"] == y[-1]
