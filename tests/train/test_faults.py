"""Bad data, divergence and Ctrl-C: a clear error, and the weights of a whole step."""

import _thread
import copy
import gc
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from backends import Counted, all_backends, assert_close, replays, weights_of

import tinygrad_edu as tg
from tinygrad_edu import MLP, SGD, Adam, NumericError, fit

X = np.random.default_rng(0).normal(size=(6, 2))
y = np.array([0, 1, 1, 0, 1, 0.0])


def net():
    return MLP(2, [3, 1], activation="tanh", seed=0)


def spoiled(array, value=np.nan):
    array = array.copy()
    array[4] = value
    return array


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"X": spoiled(X)}, NumericError, "X has nan in row 4"),
        ({"y": spoiled(y, np.inf)}, NumericError, "y has inf in row 4"),
        ({"X": X[:, :1]}, ValueError, r"\(rows, 2\)"),
        ({"y": y[:5]}, ValueError, "6 rows of inputs but 5"),
        ({"X": [], "y": []}, ValueError, "empty"),
        ({"y": spoiled(y, -1), "loss": "logistic"}, ValueError, "-1 in row 4"),
        ({"loss": "hinge"}, ValueError, "0 in row 0"),
        ({"loss": "cross_entropy"}, ValueError, "one output per class"),
        ({"loss": "mse"}, ValueError, "unknown loss"),
        ({"validation": (spoiled(X), y)}, NumericError, "validation X has nan in row 4"),
        ({"validation": 0.2}, TypeError, "pair"),
        ({"epochs": -1}, ValueError, "epochs"),
        ({"epochs": 2.5}, TypeError, "epochs"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"seed": "one"}, TypeError, "seed"),
        ({"snapshots": [201]}, ValueError, "0 to 200"),
        ({"snapshots": 0}, ValueError, "snapshots"),
        ({"callback": 3}, TypeError, "callback"),
        ({"penalty": tg.Value(1)}, TypeError, "must be a function"),
        ({"penalty": lambda: 0.1}, TypeError, "one Value"),
        ({"optimizer": Adam}, TypeError, "optimizer must be"),
        ({"optimizer": Adam(net().parameters())}, ValueError, "none of this model's"),
        ({"backend": "torch"}, ValueError, "unknown backend"),
    ],
)
def test_bad_arguments_are_refused_before_training(options, error, words):
    model = net()
    with pytest.raises(error, match=words):
        fit(model, **{"X": X, "y": y, **options})
    assert (weights_of(model) == weights_of(net())).all()


@all_backends
def test_divergence_names_the_step_and_leaves_the_last_finite_weights(backend):
    # With x = 1, y = 0 and lr = 1025, each step multiplies w by −2¹⁰, and ½w² overflows at 2⁵²⁰.
    model = MLP.from_weights([([1], None)])
    optimizer = SGD(model.parameters(), 1025)
    with pytest.raises(
        NumericError, match=r"(?s)step 53 \(epoch 27\).*squared_error.*learning rate"
    ):
        fit(model, [1, 1], [0, 0], optimizer=optimizer, batch_size=1, backend=backend)
    assert weights_of(model).tolist() == [2.0**520]
    assert optimizer._velocity == [-(2.0**510)]


@all_backends
def test_training_goes_on_through_huge_finite_numbers(backend):
    model, loss = MLP.from_weights([([2.0**600], None)]), Counted(tg.squared_error)
    optimizer = SGD(model.parameters(), 2.0**199)
    fit(model, [2.0**-100], [0], loss, optimizer=optimizer, epochs=200, backend=backend)
    assert weights_of(model).tolist() == [2.0**400]
    assert loss.calls == (3 + 200 if backend == "eager" else 2)


@all_backends
def test_training_goes_on_after_a_step_that_only_the_engine_can_take(backend):
    def loss(f, y):
        try:
            y.log()
        except NumericError:
            return f * f
        return (f - y) * (f - y)

    runs = []
    for name in ("eager", backend):
        model = net()
        history = fit(
            model, X, spoiled(y + 1, -1), loss, epochs=5, batch_size=2, seed=0, backend=name
        )
        runs.append([*weights_of(model), *history.loss])
    assert_close(*runs)


@all_backends
def test_an_infinite_gradient_names_its_op(backend):
    model = MLP.from_weights([([1], None)])
    with pytest.raises(NumericError, match="step 1 .*'sqrt'"):
        fit(model, [1], [1], lambda f, y: (f - y).sqrt(), backend=backend)
    assert weights_of(model).tolist() == [1]


@all_backends
def test_a_failure_in_validation_says_so(backend):
    with pytest.raises(NumericError, match="in validation after step 1 "):
        fit(net(), X, y, validation=(X, y * 1e200), backend=backend)


def test_a_bad_step_of_ones_own_optimiser_is_undone():
    model = net()

    class Broken:
        def step(self):
            model.parameters()[0].data = np.nan

    with pytest.raises(NumericError, match="step 1 "):
        fit(model, X, y, optimizer=Broken())
    assert (weights_of(model) == weights_of(net())).all()


def assert_at_a_whole_step(model, optimizer, backend):
    again = net()
    repeat = Adam(again.parameters())
    fit(again, X, y, optimizer=repeat, epochs=optimizer._steps, backend=backend, progress=False)
    assert_close([*weights_of(model), *optimizer._m], [*weights_of(again), *repeat._m])


@all_backends
def test_ctrl_c_stops_an_endless_run_at_a_whole_step(backend):
    fit(net(), X, y, epochs=1, backend=backend)  # any compiling happens here
    model = net()
    optimizer, timer = Adam(model.parameters()), threading.Timer(0.15, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        fit(model, X, y, optimizer=optimizer, epochs=10**12, backend=backend)
    assert_at_a_whole_step(model, optimizer, backend)


@all_backends
def test_ctrl_c_at_any_line_of_a_step_or_of_the_write_back_leaves_a_whole_step(backend):
    fit(net(), X, y, epochs=1, backend=backend)
    before, steps_seen = sys.gettrace(), set()
    for countdown in range(10_000):

        def interrupt(frame, event, arg):
            nonlocal countdown
            if frame.f_code.co_name not in ("step", "_move", "store", "attempt", "_replay_steps"):
                return None
            countdown -= event == "line"
            if countdown == -1:
                raise KeyboardInterrupt
            return interrupt

        model = net()
        optimizer = Adam(model.parameters())
        try:
            sys.settrace(interrupt)
            fit(model, X, y, optimizer=optimizer, epochs=2, backend=backend)
            break
        except KeyboardInterrupt:
            steps_seen.add(optimizer._steps)
        finally:
            sys.settrace(before)
        assert_at_a_whole_step(model, optimizer, backend)
    assert len(steps_seen) > 1


@replays
def test_memory_does_not_grow_with_epochs_beyond_the_history(backend):
    rows = np.random.default_rng(0).normal(size=(2000, 2))

    def peak(epochs):
        gc.collect()
        tracemalloc.start()
        fit(net(), rows, rows[:, 0] > 0, "logistic", epochs=epochs, backend=backend, progress=False)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    assert peak(1200) - peak(200) < 1000 * 200  # keeping an epoch's order alone would take 16 kB


@pytest.mark.parametrize("backend", ["auto", "eager"])
def test_a_penalty_that_was_computed_once_is_refused(backend):
    model = net()
    before, penalty = weights_of(model), 0.1 * tg.l2_penalty(model.parameters())
    with pytest.raises(ValueError, match="would not follow training"):
        fit(model, X, y, penalty=lambda: penalty, backend=backend)
    assert_close(weights_of(model), before)


def test_a_detached_copy_of_a_weight_serves_as_a_constant():
    def trained(constant):
        model = net()
        w = model.parameters()[0]
        start = constant(w)
        fit(model, X, y, penalty=lambda: (w - start) ** 2, epochs=5, backend="eager")
        return weights_of(model)

    assert_close(trained(tg.Value.detach), trained(lambda w: w.data))


@all_backends
def test_a_schedule_that_makes_the_rate_negative_is_stopped(backend):
    model = net()
    optimizer = SGD(model.parameters(), 0.1)

    def schedule(history):
        optimizer.lr -= 0.25

    with pytest.raises(ValueError, match="lr must lie in"):
        fit(model, X, y, optimizer=optimizer, callback=schedule, backend=backend)


@pytest.mark.parametrize("own_loss", [False, True])
def test_an_optimiser_of_another_model_is_refused_with_any_loss_or_penalty(own_loss):
    model = net()
    params, loss = model.parameters(), (lambda f, y: abs(f - y)) if own_loss else "squared"
    for penalty in (None, lambda: tg.l2_penalty(params)):
        with pytest.raises(ValueError, match="none of this model's"):
            fit(copy.deepcopy(model), X, y, loss, optimizer=SGD(params, 0.1), penalty=penalty)


def test_an_optimiser_may_hold_only_a_parameter_of_the_loss():
    model, shift = net(), tg.Value(0)
    fit(model, X, y, lambda f, y: (f + shift - y) ** 2, optimizer=SGD([shift], 0.25))
    assert shift.data == pytest.approx(np.mean(y - model.predict(X)))


@all_backends
def test_a_run_that_blows_up_warns_once_and_names_the_rate(backend):
    model = MLP(2, [4, 1], activation="tanh", seed=0)
    with pytest.warns(UserWarning, match="blew up.*learning rate, which is 2") as caught:
        fit(model, X, y, optimizer=SGD(model.parameters(), 2), epochs=30, backend=backend)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_loss_that_rises_from_next_to_nothing_is_no_blow_up(recwarn):
    model = MLP.from_weights([([1 + 1e-9], None)])
    history = fit(model, [1], [1], epochs=2)
    assert history.loss[1] > 1e6 * history.loss[0] and not recwarn
