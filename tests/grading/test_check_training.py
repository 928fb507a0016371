import random
import sys

import numpy as np
import pytest
from networks import ARRAYS, network

import tinygrad_edu as tg
from tinygrad_edu import check_training

X, Y = [[2.0, 3.0, -1.0], [3.0, -1.0, 0.5], [0.5, 1.0, 1.0], [1.0, 1.0, -1.0]], [1, -1, -1, 1]
HELPERS = """
def loss_of(rows=range(4)): return sum((f(X[i]) - Y[i]) ** 2 for i in rows)
def grad(p): return 0 * p.data if p.grad is None else p.grad
def zero(some=ps):
    for p in some: p.grad = 0 * p.data
def step(rate=0.02, some=ps):
    for p in some: p.data = p.data - rate * grad(p)
v, s = [0] * len(ps), [0] * len(ps)
"""
EACH = "\n    for i, p in enumerate(ps): "
BACK = "zero(); loss_of().backward()"
RIGHT = {
    "zero first": f"{BACK}; step()",
    "zero last": "loss_of().backward(); step(); zero()",
    "zero between": "loss = loss_of(); zero(); loss.backward(); step()",
    "a schedule": f"{BACK}; step(0.02 * k / 12)",
    "one row": "zero(); loss_of([k % 4]).backward(); step()",
    "summed calls": "zero(); [loss_of([i]).backward() for i in range(4)]; step()",
    "every third": "loss_of([k % 4]).backward()\n    if k % 3 == 2: step(); zero()",
    "validation": f"{BACK}; step(); loss_of([0])",
    "a validation backward": f"{BACK}; step(); loss_of([0]).backward()",
    "momentum": f"{BACK}{EACH}v[i] = 0.9 * v[i] + p.grad; p.data = p.data - 0.01 * v[i]",
    "momentum in grad": f"loss_of().backward(); step(0.01){EACH}p.grad = p.grad * 0.9",
    "RMSprop": f"{BACK}{EACH}s[i] = 0.9 * s[i] + p.grad ** 2; "
    "p.data = p.data - 0.01 * p.grad / (s[i] ** 0.5 + 1e-8)",
    "strong decay": f"{BACK}{EACH}p.data = p.data - 0.001 * (p.grad + 200 * p.data)",
    "clipping": f"{BACK}{EACH}p.grad = p.grad / (1 + abs(p.grad))\n    step()",
    "the last layer only": "zero(ps[-2:]); loss_of().backward(); step(0.02, ps[-2:])",
    "a tiny rate": f"{BACK}; step(1e-7)",
}
WRONG = [
    ("no_backward", "zero(); loss_of(); step()"),
    ("old_loss", "zero(); once = loss_of() if k == 0 else once; once.backward(); step()"),
    ("old_loss", "zero(); total = loss_of() + (total if k else 0); total.backward(); step()"),
    ("frozen", "loss_of().backward(); zero(); step()"),
    ("frozen", f"{BACK}{EACH}p = p - 0.02 * p.grad"),
    ("frozen", BACK),
    ("stale", "loss_of().backward(); step()"),
    ("stale", "zero(ps[:1]); loss_of().backward(); step()"),
    ("uphill", f"{BACK}; step(-0.002)"),
    ("uphill", f"{BACK}; step(-0.002 * (1 - k / 100))"),
    ("uphill", f"{BACK}{EACH}p.data = p.data + 0.01 * p.grad / (abs(p.grad) + 1e-8)"),
    ("off_gradient", f"{BACK}{EACH}p.data = -0.02 * p.grad"),
    ("off_gradient", f"{BACK}{EACH}p.data = p.data - 0.02 * p.data"),
    ("off_gradient", f"{BACK}{EACH}p.data = p.data - 0.02"),
    ("rate", f"{BACK}; step(3)"),
    ("rate", f"{BACK}; step(1e4)"),
    ("cut", "zero(); constant(loss_of()).backward(); step()"),
]


def setting(engine):
    if engine == "torch":
        torch = pytest.importorskip("torch")
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
        return model, lambda x: model(torch.tensor(x))[0], lambda v: v.detach().requires_grad_()
    model = tg.MLP(3, [4, 1], activation="tanh", seed=0)
    model = model if engine == "ours" else network(sizes=(3, [4, 1]))
    return model, model, lambda v: type(v)(v.data)


def trained(model, f, body, steps=12, watched=None, **more):
    variables = {"f": f, "ps": list(model.parameters()), "X": X, "Y": Y, **more}
    exec(HELPERS, variables)
    with check_training(model if watched is None else watched) as report:
        try:
            exec(f"for k in range({steps}):\n    {body}", variables)
        except RuntimeError as error:  # PyTorch itself refuses an old graph
            assert "second time" in str(error)
    return report


def kinds(report):
    return [slip.kind for slip in report.slips]


each_engine = pytest.mark.parametrize("engine", ["theirs", "ours", "torch"])


@each_engine
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_loop_passes(engine, name):
    report = trained(*setting(engine)[:2], RIGHT[name])
    assert report.ok, report


@each_engine
@pytest.mark.parametrize(("kind", "body"), WRONG)
def test_a_wrong_loop_is_named(engine, kind, body):
    model, f, constant = setting(engine)
    assert kinds(trained(model, f, body, constant=constant)) == [kind]


@pytest.mark.parametrize("engine", ["theirs", "ours"])
@pytest.mark.parametrize("rows", ["range(4)", "[k % 4]"])
def test_predictions_that_are_made_before_the_loop_are_an_old_loss(engine, rows):
    model, f, _ = setting(engine)
    body = f"zero(); sum((fs[i] - Y[i]) ** 2 for i in [0, *{rows}]).backward(); step()"
    assert kinds(trained(model, f, body, fs=[*map(f, X)])) == ["old_loss"]


def test_features_of_a_frozen_layer_may_be_computed_once():
    net = tg.MLP(3, [4, 1], activation="tanh", seed=0)
    hs = {tuple(x): net.layers[0](x) for x in X}
    assert trained(net, lambda x: net.layers[1](hs[tuple(x)]), f"{BACK}; step(0.02, ps[-5:])").ok


def test_a_long_loop_with_one_update_is_not_told_to_run_longer():
    report = trained(*setting("ours")[:2], f"{BACK}; step(0.02 * (k == 11))")
    assert kinds(report) == ["unchecked"] and "12 times" in report.slips[0].headline


@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "LBFGS"])
def test_pytorchs_optimisers_pass_also_when_they_go_on(name):
    model, f, _ = setting("torch")
    optimiser = getattr(sys.modules["torch"].optim, name)(model.parameters(), lr=0.01)
    body = "o.step(lambda: (o.zero_grad(), loss := loss_of(), loss.backward())[1])"
    for _ in range(3):
        assert trained(model, f, body, steps=7, o=optimiser).ok


def test_stale_gradients_are_told_in_numbers():
    w = tg.Value(1.0, label="w")
    with check_training([w]) as report:
        for _ in range(3):
            (w * w).backward()  # 2, then 2 × 0.8
            w.data -= 0.1 * w.grad
    assert "At step 2, w.grad was still 2 from step 1, so the step used 2 + 1.6." in str(report)


@pytest.mark.parametrize("sign", [1, -1])
def test_momentum_that_has_overshot_is_not_uphill_but_a_wrong_sign_is(sign):
    w, velocity = tg.Value(0.1), 0.2  # it has just passed the minimum at 0
    with check_training([w]) as report:
        for _ in range(4):
            w.grad = 0.0
            (w * w).backward()
            velocity = 0.9 * velocity - 0.01 * w.grad if sign > 0 else 0.01 * w.grad
            w.data += velocity
    assert kinds(report) == ["unchecked" if sign > 0 else "uphill"]


def test_predictions_made_once_are_an_old_loss():
    model = tg.MLP(3, [4, 1], activation="tanh", seed=0)
    old = {id(x): model(x) for x in X}
    assert kinds(trained(model, lambda x: old[id(x)], RIGHT["zero first"])) == ["old_loss"]


def test_an_engine_that_clears_gradients_needs_no_zeroing():
    model = network()
    kind = type(model.parameters()[0])
    plain = kind.backward

    def backward(self):
        nodes = [self]
        for node in nodes:
            node.grad = 0.0
            nodes += (p for p in node._prev if p not in nodes)
        plain(self)

    kind.backward = backward
    assert trained(model, model, "loss_of([0]).backward(); step()", steps=3).ok


def test_a_recursive_backward_counts_once_and_needs_no_more_depth():
    class Node:
        def __init__(self, data, parent=None):
            self.data, self.grad, self.parents = data, 0.0, [parent] if parent else []

        def __add__(self, number):
            return Node(self.data + number, self)

        def backward(self, share=1.0):
            self.grad += share
            for parent in self.parents:
                parent.backward(share)

    w = Node(1.0)
    with check_training([w]) as report:
        for _ in range(3):
            w.grad = 0.0
            sum([0.0] * (sys.getrecursionlimit() - 200), w).backward()
            w.data -= 0.1 * w.grad
    assert report.ok and "3 calls" in str(report)


def test_an_error_goes_through_and_the_method_is_put_back():
    model, before = tg.MLP(3, [1], seed=0), tg.Value.backward
    with pytest.raises(KeyError), check_training(model) as report:
        for k in range(9):
            (model(X[0]) ** 2).backward()
            tg.SGD(model.parameters(), 0.01).step()
            {0: 0, 1: 1, 2: 2}[k]
    assert kinds(report) == ["stale"] and tg.Value.backward is before


def test_watching_changes_no_number():
    watched, plain = network(), network()
    state = random.getstate()
    trained(watched, watched, RIGHT["momentum"])
    trained(plain, plain, RIGHT["momentum"], watched=[tg.Value(0)])
    assert random.getstate() == state
    numbers = [[p.data for p in model.parameters()] for model in (watched, plain)]
    np.testing.assert_allclose(*numbers, rtol=1e-12)


def test_what_cannot_be_judged_is_no_pass():
    model = network()
    assert "too few steps" in str(trained(model, model, RIGHT["zero first"], steps=1)).lower()
    renew = "; n = f.layers[0].neurons[0]; n.b = type(n.b)(n.b.data - 0.01 * n.b.grad)"
    assert kinds(trained(model, model, BACK + renew)) == ["unchecked"]
    broken = network(bugs=[("seed", "backward")])
    assert kinds(trained(broken, broken, RIGHT["zero first"])) == ["unchecked"]
    ours = tg.MLP(3, [4, 1], seed=0)
    with check_training(ours) as report:
        tg.fit(ours, X, Y, epochs=3)
    assert kinds(report) == ["unchecked"]
    with pytest.raises(TypeError, match="holds no nodes"), check_training([1.0, 2.0]):
        pass


def test_an_arrays_gradient_may_be_cleared_with_a_plain_zero():
    model = network(text=ARRAYS)
    with check_training(model) as report:
        for _ in range(4):
            for p in model.parameters():
                p.grad = 0
            out = model(type(model.Ws[0])(X))
            (out * out).sum().backward()
            for p in model.parameters():
                p.data -= 0.01 * p.grad
    assert report.ok, report


def test_a_step_that_kills_the_only_unit_is_not_taken_for_a_missing_update():
    w = tg.Value(0.3)
    with check_training([w]) as report:
        for _ in range(9):
            w.grad = 0
            ((w.relu() + 1) ** 2).backward()
            w.data -= 0.5 * w.grad
    assert "after that step every gradient was 0" in report.slips[0].headline
