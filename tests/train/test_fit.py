"""`fit` against the loop that a student writes by hand."""

import math
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from backends import Counted, all_backends, assert_close, replays, weights_of

import tinygrad_edu as tg
from tinygrad_edu import MLP, SGD, Adam, RecordError, Value, accuracy, fit
from tinygrad_edu.losses import LOSSES

X = np.random.default_rng(0).normal(size=(11, 2))
SIDE = (X[:, 0] * X[:, 1] > 0).astype(int)
TARGETS = {
    "squared": X[:, 0] * X[:, 1],
    "logistic": SIDE,
    "hinge": 2 * SIDE - 1,
    "cross_entropy": SIDE + (X[:, 0] > 0),
}
y = TARGETS["squared"]
OPTIMIZERS = {
    "sgd": lambda params: SGD(params, 0.05),
    "momentum": lambda params: SGD(params, 0.02, momentum=0.9, weight_decay=0.01),
    "adam": lambda params: Adam(params, 0.02, betas=(0.8, 0.99), eps=1e-4, weight_decay=0.01),
}


def net(outputs=1, activation="tanh"):
    return MLP(2, [3, outputs], activation=activation, init="torch", seed=1)


def by_hand(model, optimizer, steps, loss=tg.squared_error, y=y, penalty=lambda: 0):
    losses = []
    for _ in range(steps):
        mean = tg.mean(loss(model(x), target) for x, target in zip(X.tolist(), y.tolist()))
        optimizer.zero_grad()
        (mean + penalty()).backward()
        optimizer.step()
        losses.append(mean.data)
    return losses


@all_backends
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("loss", TARGETS)
def test_100_steps_are_those_of_a_hand_written_loop(loss, optimizer, backend):
    mine, theirs = (net(3 if loss == "cross_entropy" else 1) for _ in range(2))
    make, targets = OPTIMIZERS[optimizer], TARGETS[loss]
    history = fit(
        mine, X, targets, loss, optimizer=make(mine.parameters()), epochs=100, backend=backend
    )
    assert_close(
        history.loss, by_hand(theirs, make(theirs.parameters()), 100, LOSSES[loss], targets)
    )
    assert_close(weights_of(mine), weights_of(theirs))
    assert history.backend == backend
    assert len(history.accuracy) == (0 if loss == "squared" else 100)
    assert all(p.grad == 0 and type(p.data) is float for p in mine.parameters())


@replays
@pytest.mark.parametrize("batch_size", [1, 4, 99])
def test_mini_batches_agree_with_the_eager_backend(batch_size, backend):
    runs = []
    for name in ("eager", backend):
        model = net(activation="relu")
        options = {"batch_size": batch_size, "validation": (X[:5], SIDE[:5]), "seed": 3}
        history = fit(model, X, SIDE, "logistic", epochs=34, backend=name, **options)
        lists = history.loss, history.val_loss, history.accuracy, history.val_accuracy
        runs.append(np.concatenate([weights_of(model), *lists]))
    assert_close(*runs)


@replays
def test_a_batch_of_many_tiles_follows_the_matrix_formula(backend):
    rows = np.random.default_rng(1).normal(size=(40_001, 2))
    model, w = MLP.from_weights([([0, 0], None)]), np.zeros(2)
    optimizer, penalty = SGD(model.parameters(), 0.1), lambda: tg.l2_penalty(model.parameters())
    fit(model, rows, rows[:, 0], optimizer=optimizer, penalty=penalty, epochs=3, backend=backend)
    for _ in range(3):
        w -= 0.1 * ((rows @ w - rows[:, 0]) @ rows / len(rows) + w)
    assert_close(weights_of(model), w)


def test_each_epoch_sees_every_row_once_in_a_new_order_with_a_short_last_batch():
    model, batches = net(), [[]]

    class Watcher:
        def step(self):
            batches.append([])

    def loss(f, row):
        batches[-1].append(int(row))
        return f

    fit(model, X, range(11), loss, optimizer=Watcher(), epochs=2, batch_size=4, seed=0)
    assert list(map(len, batches)) == [4, 4, 3, 4, 4, 3, 0]
    first, second = sum(batches[:3], []), sum(batches[3:], [])
    assert sorted(first) == sorted(second) == list(range(11)) and first != second


@all_backends
def test_the_seed_alone_settles_the_run(backend):
    def run(**options):
        return fit(net(), X, y, epochs=6, batch_size=4, backend=backend, **options).loss

    state = random.getstate()
    assert run(seed=1) == run(seed=1, snapshots=1) == run(seed=1, callback=lambda history: None)
    assert run(seed=1) != run(seed=2) and random.getstate() == state
    first = run()
    random.setstate(state)
    assert first == run() != run()


@all_backends
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_another_fit_or_a_loop_carries_on_with_the_optimisers_state(optimizer, backend):
    mine, theirs = net(), net()
    shared = OPTIMIZERS[optimizer](mine.parameters()[::-1])
    for _ in range(2):
        fit(mine, X, y, optimizer=shared, epochs=4, backend=backend)
        by_hand(mine, shared, 3)
    by_hand(theirs, OPTIMIZERS[optimizer](theirs.parameters()), 14)
    assert_close(weights_of(mine), weights_of(theirs))


@all_backends
def test_frozen_and_tied_weights_and_a_penalty_on_some(backend):
    def setup():
        model = net()
        hidden, last = model.layers
        hidden.neurons[1].w[0] = last.neurons[0].w[2]
        optimizer = Adam([*hidden.neurons[1].parameters(), *last.parameters()], 0.05)
        return model, optimizer, lambda: 0.1 * sum(abs(w) + w * w for w in last.neurons[0].w)

    model, optimizer, penalty = setup()
    frozen = weights_of(model)[:3].tolist()
    history = fit(model, X, y, optimizer=optimizer, penalty=penalty, epochs=20, backend=backend)
    theirs, optimizer, penalty = setup()
    assert_close(history.loss, by_hand(theirs, optimizer, 20, penalty=penalty))
    assert_close(weights_of(model), weights_of(theirs))
    assert weights_of(model)[:3].tolist() == frozen


@all_backends
def test_history_and_snapshots_describe_the_right_moments(backend):
    model, held_out = net(), (X[:6] + 0.3, SIDE[:6])
    start = weights_of(model)
    history = fit(
        model, X, SIDE, "logistic", epochs=7, snapshots=3, validation=held_out, backend=backend
    )
    assert list(history.snapshots) == [0, 3, 6, 7]
    assert (history.snapshots[0] == start).all() and (
        history.snapshots[7] == weights_of(model)
    ).all()
    for p, data in zip(model.parameters(), history.snapshots[3]):
        p.data = float(data)
    for (rows, labels), loss, right in [
        ((X, SIDE), history.loss[3], history.accuracy[3]),
        (held_out, history.val_loss[2], history.val_accuracy[2]),
    ]:
        z = model.predict(rows)
        assert loss == pytest.approx(np.mean(np.logaddexp(0, z) - labels * z))
        assert right == np.mean((z > 0) == labels) == accuracy(model, rows, labels, "logistic")


def test_snapshots_by_list_and_zero_epochs():
    assert list(fit(net(), X, y, epochs=9, snapshots=np.array([5, 2, 5])).snapshots) == [2, 5]
    history = fit(net(), X, y, epochs=0, snapshots=1)
    assert (history.loss, list(history.snapshots)) == ([], [0])


@all_backends
def test_a_callback_stops_the_run_only_with_true(backend):
    answers = iter([None, 7, False, np.True_])
    history = fit(net(), X, y, snapshots=3, callback=lambda _: next(answers), backend=backend)
    assert (len(history.loss), list(history.snapshots)) == (4, [0, 3, 4])


@all_backends
def test_whatever_a_callback_changes_takes_effect(backend):
    def setup():
        model, settings = net(), {"strength": 0.1}
        optimizer = SGD(model.layers[1].parameters(), 0.1, momentum=0.5)

        def change(epoch):
            optimizer.lr *= 0.9
            model.layers[0].W = 1.1 * model.layers[0].W
            model.layers[1].b = 0.5 * model.layers[1].b
            if epoch == 2:
                settings["strength"] = 0.7
            if epoch == 4:
                model.layers[0].neurons[0].activation = "relu"

        return (
            model,
            optimizer,
            lambda: settings["strength"] * tg.l2_penalty(optimizer.params),
            change,
        )

    model, optimizer, penalty, change = setup()
    options = {"penalty": penalty, "callback": lambda history: change(len(history.loss))}
    fit(model, X, y, optimizer=optimizer, epochs=6, backend=backend, **options)
    theirs, optimizer, penalty, change = setup()
    for epoch in range(1, 7):
        by_hand(theirs, optimizer, 1, penalty=penalty)
        change(epoch)
    assert_close(weights_of(model), weights_of(theirs))


def test_a_callback_that_brings_in_a_branch_makes_the_rest_eager():
    mine, theirs = net(activation="relu"), net(activation="relu")

    def callback(history):
        mine.layers[0].neurons[0].activation = lambda z: z if z > 0 else 0 * z

    with pytest.warns(UserWarning, match="eagerly"):
        assert fit(mine, X, y, epochs=5, callback=callback).backend == "eager"
    fit(theirs, X, y, epochs=5)
    assert_close(weights_of(mine), weights_of(theirs))


def test_a_callback_that_replaces_the_optimisers_step_makes_the_rest_eager():
    mine, theirs = net(), net()
    optimizer = SGD(mine.parameters(), 0.1)

    def callback(history):
        optimizer.step = lambda: None

    with pytest.warns(UserWarning, match="replaced the optimiser's step"):
        fit(mine, X, y, optimizer=optimizer, epochs=5, callback=callback)
    by_hand(theirs, SGD(theirs.parameters(), 0.1), 1)
    assert_close(weights_of(mine), weights_of(theirs))


def test_a_custom_rule_that_reads_a_parameter_sees_every_step():
    def setup():
        bias = lambda: model.layers[1].neurons[0].b.data  # noqa: E731
        model = net(activation=tg.custom_op("scale", lambda z: (z * bias(), bias())))
        return model

    mine, theirs = setup(), setup()
    assert fit(mine, X, y, epochs=10).backend == "numpy"
    by_hand(theirs, Adam(theirs.parameters(), 0.01), 10)
    assert_close(weights_of(mine), weights_of(theirs))


@pytest.mark.parametrize(
    "loss",
    [
        lambda f, y: f * f if y == 1 else abs(f),
        lambda f, y: f * f if 1 - y else abs(f),
        lambda f, y: [f * f, abs(f)][y],
        lambda f, y: {0: 1.0, 1: 5.0}[y] * f * f,
        lambda f, y: (f - math.cos(y) - np.arctan(y) - y % 2) ** 2,
        lambda f, y: f * f if f.data > 0.2 else abs(f),
    ],
)
def test_a_loss_that_looks_at_numbers_runs_eagerly_and_says_so_once(loss):
    mine, theirs = net(), net()
    with pytest.warns(UserWarning, match="eagerly.*test_fit.py") as caught:
        assert fit(mine, X, SIDE, loss, epochs=5).backend == "eager"
    assert [warning.filename for warning in caught] == [__file__]
    by_hand(theirs, Adam(theirs.parameters(), 0.01), 5, loss, SIDE)
    assert_close(weights_of(mine), weights_of(theirs))
    with pytest.raises(RecordError):
        fit(mine, X, SIDE, loss, backend="numpy")


@all_backends
def test_any_module_and_any_loss(backend):
    class Wave(tg.Module):
        def __init__(self):
            self.height, self.shift = Value(1), Value(0)

        def __call__(self, x):
            return self.height * (np.float64(2) * x[0]).sin() + self.shift

        def parameters(self):
            return [self.height, self.shift]

    wave, xs, loss = Wave(), np.linspace(-2, 2, 9), Counted(lambda f, y: (f - y) ** 2)
    optimizer = SGD(wave.parameters(), 0.4)
    fit(wave, xs, 3 * np.sin(2 * xs) - 1, loss, optimizer=optimizer, epochs=80, backend=backend)
    assert weights_of(wave) == pytest.approx([3, -1])
    assert loss.calls == (3 + 9 * 80 if backend == "eager" else 2)


def test_an_optimiser_of_ones_own_runs_eagerly():
    class SignSGD(SGD):
        def step(self):
            for p in self.params:
                p.data -= math.copysign(self.lr, p.grad)

    mine, theirs = net(), net()
    assert fit(mine, X, y, optimizer=SignSGD(mine.parameters(), 0.01), epochs=5).backend == "eager"
    by_hand(theirs, SignSGD(theirs.parameters(), 0.01), 5)
    assert_close(weights_of(mine), weights_of(theirs))
    with pytest.raises(ValueError, match="runs eagerly"):
        fit(mine, X, y, optimizer=SignSGD(mine.parameters(), 0.01), backend="numpy")


def test_accuracy_counts_right_classes_and_refuses_a_regression():
    identity = MLP.from_weights([(np.eye(2), None)])
    rows = [[2, 1], [1, 2], [3, 0], [0, 3]]
    assert accuracy(identity, rows, [0, 1, 1, 1], "cross_entropy") == 0.75
    assert accuracy(MLP.from_weights([([1, -1], 0)]), rows, [1, 1, 1, 1], "hinge") == 0.5
    with pytest.raises(ValueError, match="needs classes"):
        accuracy(net(), X, y, "squared")


def test_the_bar_shows_when_asked_for_or_on_a_long_run(capsys, monkeypatch):
    def shown(**options):
        fit(net(), X, y, epochs=3, **options)
        return "3/3" in capsys.readouterr().err

    assert shown(progress=True) and not shown()
    monkeypatch.setattr("tinygrad_edu.support.progress._QUIET_SECONDS", -1)
    assert shown() and not shown(progress=False)


def test_a_sweep_over_seeds_runs_on_a_process_pool():
    options = {"epochs": 5, "batch_size": 4, "snapshots": [5]}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        runs = [pool.submit(fit, net(), X, y, seed=seed, **options) for seed in range(3)]
    for seed, run in enumerate(runs):
        model = net()
        assert run.result().loss == fit(model, X, y, seed=seed, **options).loss
        assert (run.result().snapshots[5] == weights_of(model)).all()


def test_targets_that_are_all_the_same_number_are_no_classes():
    zeros = X, np.zeros(len(X))
    history = fit(net(), *zeros, epochs=1, validation=zeros)
    assert history.accuracy == history.val_accuracy == []
    assert fit(net(), *zeros, "logistic", epochs=1).accuracy
    assert fit(net(), X, X[:, 0] > 0, epochs=1, validation=zeros).val_accuracy
