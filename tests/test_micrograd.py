"""The same script on micrograd and on tinygrad_edu."""

import importlib
import math
import random

import pytest

import tinygrad_edu as tg


def on_both(script):
    results = []
    for package in ("micrograd", "tinygrad_edu"):
        engine, nn = (importlib.import_module(f"{package}.{name}") for name in ("engine", "nn"))
        results.append(script(engine.Value, nn))
    return results


@pytest.mark.parametrize("seed", range(200))
def test_random_expressions(seed):
    ops = [
        lambda a, b: a + b,
        lambda a, b: a - 2 * b,
        lambda a, b: a * b,
        lambda a, b: a / (1 + b**2),
        lambda a, b: 3 / (a * a + 1) - -b,
        lambda a, b: (1 - a).relu() + b,
    ]

    def script(Value, nn):
        rng = random.Random(seed)
        nodes = [Value(rng.uniform(-2, 2)) for _ in range(3)]
        for _ in range(10):
            nodes.append(rng.choice(ops)(nodes[-1], rng.choice(nodes)))
        nodes[-1].backward()
        return [x for node in nodes for x in (node.data, node.grad)]

    theirs, ours = on_both(script)
    assert ours == pytest.approx(theirs, rel=1e-11, abs=1e-13)


def test_a_whole_training_run_from_the_same_seed():
    def script(Value, nn):
        random.seed(1337)
        model = nn.MLP(2, [6, 6, 1])
        points = [[random.gauss(0, 1), random.gauss(0, 1)] for _ in range(20)]
        losses = []
        for k in range(40):
            loss = 1e-4 * sum(p * p for p in model.parameters())
            for a, b in points:
                margin = model([Value(a), Value(b)]) * math.copysign(1, a * b)
                loss += (1 - margin).relu() / len(points)
            model.zero_grad()
            loss.backward()
            for p in model.parameters():
                p.data -= (0.3 - k / 200) * p.grad
            losses.append(loss.data)
        assert losses[-1] < losses[0] / 2
        return repr(model), losses + [p.data for p in model.parameters()]

    theirs, ours = on_both(script)
    assert ours[0] == theirs[0]
    assert ours[1] == pytest.approx(theirs[1], rel=1e-10, abs=1e-13)


def test_hand_made_ops_subclasses_and_attributes():
    def script(Value, nn):
        def times(a, b):
            out = Value(a.data * b.data, (a, b), "times")

            def push():
                a.grad += b.data * out.grad
                b.grad += a.data * out.grad

            out._backward = push
            return out

        class Squaring(nn.Neuron):
            def __init__(self):
                self.w, self.b, self.nonlin = [Value(2.0)], Value(1.0), False

            def __call__(self, x):
                z = super().__call__(x)
                return times(z, z)

        neuron = Squaring()
        out = neuron([3.0]) ** 2
        out.m = 5
        out.backward()
        (square,) = out._prev
        grads = [p.grad for p in [*neuron.w, neuron.b]]
        return out.data, grads, out.m, out._op, square._op, out.relu()._op, repr(neuron)

    theirs, ours = on_both(script)
    assert ours == theirs


def test_a_closure_is_probed_for_its_local_derivatives():
    x = tg.Value(-3)
    out = x.relu()
    out._backward = lambda: setattr(x, "grad", x.grad + 0.5 * out.grad)
    x.grad = 7
    assert (out.local_grads, x.grad, out.grad) == ((0.5,), 7, 0)
    assert tg.chain_rule(out * 4, x).total == tg.grad(out * 4, x) == 2


def test_a_forgotten_closure_warns():
    with pytest.warns(UserWarning, match="'square'.*_backward"):
        tg.Value(4, (tg.Value(2),), "square").backward()


def test_fit_sends_a_network_of_another_engine_to_its_copy():
    theirs = importlib.import_module("micrograd.nn").MLP(2, [2, 1])
    with pytest.raises(TypeError, match=r"MLP\.from_model"):
        tg.fit(theirs, [[1, 2]], [1])
    assert len(tg.fit(tg.MLP.from_model(theirs), [[1, 2]], [1], epochs=2).loss) == 2
