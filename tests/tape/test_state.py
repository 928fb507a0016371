"""By default, fit and predict give what a loop by hand gives, whatever state the code keeps."""

import argparse
import collections
import dataclasses
import functools
import io
import itertools
import logging
import pathlib
import random
import secrets
import sys
import time
import types
import warnings

import numpy as np
import pytest

from tinygrad_edu import (
    SGD,
    Layer,
    Module,
    Neuron,
    RecordError,
    Value,
    fit,
    l2_penalty,
    mean,
    record,
)

# Each maker returns a function that is applied to a list of Values, and one that reads its state.


def counter():
    box = types.SimpleNamespace(calls=0)

    def step(h):
        box.calls += 1
        return [v * min(1, (box.calls // 7 + 1) / 4) for v in h]

    return step, lambda: box.calls


def private_count():
    box = types.SimpleNamespace(__calls=0)

    def step(h):
        box.__calls += 1
        return h

    return step, lambda: box.__calls


def closure_count():
    calls = 0

    def step(h):
        nonlocal calls
        calls += 1
        return h

    return step, lambda: calls


def global_count():
    space = {"calls": 0}
    exec("def step(h):\n global calls\n calls += 1\n return [v + calls // 9 for v in h]", space)
    return space["step"], lambda: space["calls"]


def class_count():
    class Counted:
        calls = 0

        def __call__(self, h):
            type(self).calls += 1
            return h

    return Counted(), lambda: Counted.calls


def slot_count():
    class Counted:
        __slots__ = ("calls",)

        def step(self, h):
            self.calls = getattr(self, "calls", 0) + 1
            return h

    return (counted := Counted()).step, lambda: counted.calls


def array_count():
    counts = np.zeros(3)

    def step(h):
        counts[1] += 1
        return h

    return step, counts.tolist


def value_count():
    kept = {"n": Value(0), "m": Value(0)}

    def step(h):
        kept["n"] = kept["n"] + 1
        return h

    return step, lambda: kept["n"].data


def data_count():
    n = Value(0)

    def step(h):
        n.data += 1
        return h

    return step, lambda: n.data


def schedule():
    factors = itertools.chain([1.0] * 5, itertools.cycle([0.5, 0.9]))
    return (lambda h: [v * f for f in [next(factors)] for v in h]), lambda: next(factors)


def generator():
    factors = (1 + k // 6 / 10 for k in itertools.count())
    return (lambda h: [h[0] * next(factors), *h[1:]]), lambda: [next(factors) for _ in range(6)]


def first_call_only():
    flags = {"first": True}

    def step(h):
        first, flags["first"] = flags["first"], False
        return [v * 3 for v in h] if first else h

    return step, lambda: flags["first"]


def log_of_numbers():
    log = []
    return (lambda h: log.append(h[0].data) or h), lambda: log


def log_of_values():
    log = collections.defaultdict(list)
    return (lambda h: log["h"].append(h[0]) or h), lambda: [v.data for v in log["h"]]


def log_in_a_file():
    file = io.StringIO()
    return (lambda h: file.write(".") and h), lambda: len(file.getvalue())


def logger():
    file, log = io.StringIO(), logging.Logger("model")
    log.addHandler(logging.StreamHandler(file))
    return (lambda h: log.info("called") or h), lambda: len(file.getvalue())


def printing():
    return (lambda h: print("called") or h), lambda: 0


def running_mean(used=True):
    box = types.SimpleNamespace(mean=0.0)

    def step(h):
        box.mean = (0.9 * box.mean + 0.1 * h[0]).detach()
        return [v - box.mean for v in h] if used else h

    return step, lambda: box.mean.data


def unused_running_mean():
    return running_mean(used=False)


def delay():
    queue = collections.deque(Value(0) for _ in range(6))
    return (lambda h: queue.append(h[0].detach()) or [h[0] + queue.popleft(), *h[1:]]), lambda: 0


def dropout_from_a_module():
    utils = types.ModuleType("utils")
    utils.rng = np.random.default_rng(0)
    return (lambda h: [v * float(utils.rng.random() > 0.05) for v in h]), utils.rng.random


def dropout_from_the_globals():
    def step(h):
        return [v * float(random.random() + np.random.rand() > 0.2) for v in h]

    return step, lambda: [random.random(), np.random.rand()]


def dropout_in_a_dataclass():
    @dataclasses.dataclass
    class Mask:
        def __post_init__(self):
            self.keep = random.random() > 0.05

    return (lambda h: [v * Mask().keep for v in h]), random.random


def settings():
    args, config = argparse.Namespace(k=0.5), {"k": 3, "out": pathlib.Path("runs")}
    return (lambda h: [v * args.k * config["k"] for v in h]), lambda: 0


def pure():
    scales = {"h": np.array([0.5, 2.0])}
    return (lambda h: [v * np.sqrt(scales["h"][1]) for v in h]), lambda: 0


def kept():
    box = types.SimpleNamespace()

    def step(h):
        box.last = {"h": h, "sizes": [0.0, len(h)]}
        return h

    return step, lambda: box.last["h"][0].data


def cached():
    cache = {}
    return (lambda h: [v * cache.setdefault(len(h), 0.5) for v in h]), lambda: len(cache)


PURE = [pure, kept, cached, settings]
STATEFUL = [
    counter, closure_count, global_count, class_count, slot_count, array_count, value_count,
    data_count, schedule, generator, first_call_only, log_of_numbers, log_of_values, log_in_a_file,
    logger, printing, running_mean, unused_running_mean, delay, dropout_from_a_module,
    dropout_from_the_globals, dropout_in_a_dataclass, private_count,
]  # fmt: skip


class Net(Module):
    def __init__(self, between):
        self.hidden = Layer(1, 2, activation="tanh", seed=0)
        self.out, self.between = Neuron(2, nonlin=False, seed=1), between

    def __call__(self, row):
        return self.out(self.between(self.hidden([mean(row)])))


def rows(n, ragged):
    rng = np.random.default_rng(n)
    return [rng.normal(size=rng.integers(1, 3) if ragged else 2).tolist() for _ in range(n)]


def by_fit(net, loss, penalty, X, y, size):
    optimizer, held_out = SGD(net.parameters(), 0.05), (X[:4], y[:4])
    options = {"batch_size": size, "penalty": penalty, "validation": held_out, "seed": 0}
    history = fit(net, X, y, loss, optimizer=optimizer, epochs=3, **options)
    return history.loss + history.val_loss, history.backend


def by_hand(net, loss, penalty, X, y, size):
    optimizer, trained, tested = SGD(net.parameters(), 0.05), [], []
    rng = np.random.default_rng(random.Random(0).getrandbits(128))
    for _ in range(3):
        order, losses = rng.permuted(range(len(X))) if size < len(X) else range(len(X)), []
        for start in range(0, len(X), size):
            batch = [loss(net(X[i]), y[i]) for i in order[start : start + size]]
            optimizer.zero_grad()
            (mean(batch) + penalty()).backward()
            optimizer.step()
            losses += batch
        trained.append(mean(losses).data)
        tested.append(mean(loss(net(X[i]), y[i]) for i in range(4)).data)
    return trained + tested, ""


def outcome(train, makers, X, size, capsys):
    """The losses, weights and states after training with these in the model, loss and penalty."""
    random.seed(0)
    np.random.seed(0)
    (in_model, in_loss, in_penalty), reads = zip(*(make() for make in makers))
    net = Net(in_model)
    losses, backend = train(
        net,
        lambda f, y: (in_loss([f])[0] - y) ** 2,
        lambda: 0.01 * in_penalty([l2_penalty(net.parameters())])[0],
        *(X, [row[0] for row in X], size),
    )
    states = [np.ravel(read()) for read in reads]
    printed = len(capsys.readouterr().out)
    return np.hstack([losses, [p.data for p in net.parameters()], *states, printed]), backend


def cases():
    for maker, place in itertools.product(PURE + STATEFUL, range(3)):
        yield [maker if k == place else pure for k in range(3)]
    rng = random.Random(0)
    for _ in range(40):
        yield [rng.choice(rng.choice([PURE, STATEFUL])) for _ in range(3)]


@pytest.mark.parametrize(
    ("seed", "makers"),
    [pytest.param(k, m, id="-".join(f.__name__ for f in m)) for k, m in enumerate(cases())],
)
def test_fit_gives_what_a_loop_by_hand_gives(seed, makers, capsys):
    rng = random.Random(seed)
    X, size = rows(9, ragged=rng.random() < 0.5), rng.choice([1, 4, 9])
    expected, _ = outcome(by_hand, makers, X, size, capsys)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        got, backend = outcome(by_fit, makers, X, size, capsys)
    np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-12)
    is_pure = all(maker in PURE for maker in makers)
    assert (backend, len(caught)) == (("numpy", 0) if is_pure else ("eager", 1))


@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize("maker", PURE + STATEFUL)
def test_predict_gives_what_a_loop_by_hand_gives(maker, ragged, capsys, recwarn):
    X, results = rows(1200 if ragged else 40, ragged) + [[1, 2, 3]] * ragged, []
    for predict in (lambda net: [net(x).data for x in X], lambda net: net.predict(X)):
        random.seed(0)
        np.random.seed(0)
        step, read = maker()
        results.append(np.hstack([predict(Net(step)), read(), len(capsys.readouterr().out)]))
    np.testing.assert_allclose(*results, rtol=1e-9, atol=1e-12)
    assert len(recwarn) == (maker in STATEFUL)


def torch_rand():
    torch = pytest.importorskip("torch")
    return lambda: torch.rand(1).item()


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: lambda: np.random.default_rng().random(), "default_rng"),
        (lambda: lambda: random.Random().random(), "random.Random"),
        (lambda: lambda: secrets.randbelow(9), "secrets.randbelow"),
        (lambda: lambda: time.time(), "time.time"),
        (lambda path=pathlib.Path(): lambda: path.exists(), "path.exists"),
        (torch_rand, "torch.rand"),
    ],
)
def test_a_source_that_cannot_be_watched_is_named_though_it_never_shows_in_a_graph(make, name):
    draw = make()
    net = Net(lambda h: [v * float(draw() >= 0) for v in h])
    with pytest.warns(UserWarning, match=f"times slower.*{name}"):
        assert fit(net, rows(3, False), [0, 1, 2], epochs=1).backend == "eager"


def test_a_backend_that_cannot_be_right_raises_and_record_leaves_no_trace():
    step, read = counter()
    with pytest.raises(RecordError, match=r"changes `box\.calls`"):
        record(step, [], 1)
    assert read() == 0
    with pytest.raises(RecordError, match=r"changes `box\.calls`"):
        fit(Net(step), rows(3, False), [0, 1, 2], backend="numpy")


def test_a_tape_that_is_asked_for_tries_unknown_code_many_times():
    def dropped(x, seed):
        return [x[0] * float(keep) for keep in np.random.default_rng(seed).random(4) > 0.1]

    assert record(lambda x: dropped(x, 1), [], 1)([2]).tolist() == [[2, 2, 2, 2]]
    for _ in range(20):
        with pytest.raises(RecordError, match="two different graphs"):
            record(lambda x: dropped(x, None), [], 1)


def test_what_a_call_never_names_does_not_matter():
    class Holding(Net):
        def __init__(self):
            super().__init__(lambda h: h)
            self.batches, self.started = iter(range(9)), time.time()
            self.log, self.noise = logging.getLogger(), np.random.default_rng()

        @functools.cached_property
        def scale(self):
            return 1 + sys.float_info.epsilon

        def __call__(self, row):
            return Net.__call__(self, row) * self.scale if isinstance(self, Holding) else 0

        def sample(self):
            return next(self.batches) + self.noise.random()

    assert fit(Holding(), rows(3, False), [0, 1, 2], epochs=1).backend == "numpy"


def test_a_layer_that_the_first_call_makes_is_trained_on_the_tape():
    class Lazy(Module):
        layer = None

        def __call__(self, x):
            self.layer = self.layer or Neuron(len(x), nonlin=False)
            return self.layer(x)

    history = fit(Lazy(), [[1], [2]], [2, 4], epochs=2000)
    assert history.backend == "numpy" and history.loss[-1] < 0.01


def test_a_penalty_on_what_the_model_kept_sees_the_last_row_of_the_step():
    def train(backend):
        box = types.SimpleNamespace()
        net = Net(lambda h: setattr(box, "h", h) or h)
        options = {"penalty": lambda: box.h[0] ** 2, "epochs": 5, "backend": backend}
        return fit(net, rows(5, False), [0, 1, 2, 3, 4], **options).loss

    with pytest.warns(UserWarning, match="penalty that reads what the model kept"):
        assert train("auto") == train("eager")


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("watched", [False, True])
def test_what_a_model_keeps_is_from_the_last_row_before_the_last_step(backend, watched):
    if backend == "native":
        pytest.importorskip("numba")

    def seen(backend):
        (step, read), log = kept(), []
        options = {"callback": lambda _: log.append(read())} if watched else {}
        X, y = rows(9, True), range(9)
        fit(Net(step), X, y, epochs=3, batch_size=5, seed=0, backend=backend, **options)
        return [*log, read()]

    assert seen(backend) == pytest.approx(seen("eager"), rel=1e-9)


def test_code_that_reads_a_grad_sees_that_of_the_step_before():
    X, y = rows(4, False), [0, 1, 2, 3]

    def losses(train):
        net = Net(lambda h: [v + w.grad for v in h])
        w = net.out.parameters()[0]
        return train(net, SGD(net.parameters(), 0.1), lambda: w.grad**2 * w)

    def loop(net, optimizer, penalty):
        for _ in range(3):
            loss = mean((net(x) - t) ** 2 / 2 for x, t in zip(X, y))
            objective = loss + penalty()
            optimizer.zero_grad()
            objective.backward()
            optimizer.step()
            yield loss.data

    with pytest.warns(UserWarning, match="eagerly"):
        got = losses(lambda net, o, p: fit(net, X, y, optimizer=o, penalty=p, epochs=3).loss)
    assert got == pytest.approx(list(losses(loop)))


def test_state_that_a_callback_switches_on_is_followed_from_then():
    switch, (step, read) = {}, counter()
    net = Net(lambda h: step(h) if switch else h)
    with pytest.warns(UserWarning, match="box.calls"):
        fit(net, rows(5, False), [0] * 5, epochs=4, callback=lambda _: switch.update(on=True))
    assert read() == 15


def test_an_object_with_odd_slots_does_not_stop_the_search_for_state():
    class Proxy:
        __slots__ = ("scale",)

        def __getattr__(self, name):
            return 2.0

    class Fixed(Proxy):
        __slots__ = ()
        scale = property(lambda self: 3.0)

    w, settings = Value(1.0), Fixed()
    tape = record(lambda row: w * row[0] * settings.scale * settings.other, [w], 1)
    assert np.ravel(tape([[5.0]])).tolist() == [30.0]
