"""A student's NumPy backpropagation: batches, layouts and slips."""

import itertools

import numpy as np
import pytest
from support import random_net

import tinygrad_edu as tg


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


G = {
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "sigmoid": (sigmoid, lambda z: sigmoid(z) * (1 - sigmoid(z))),
    "relu": (lambda z: np.maximum(z, 0), lambda z: 1.0 * (z > 0)),
}
SLIPS = [
    "sign", "factor", "transposed", "missing_slope", "slope_at_h", "z_for_h", "other_slope",
    "updated_weights", "missing_softmax", "one_row",
]  # fmt: skip


def problem(seed, g, loss, depth, n=6):
    rng, k = np.random.default_rng(seed), 3 if loss == "cross_entropy" else 1
    y = {"squared": rng.normal(size=n), "logistic": rng.integers(2, size=n)}.get(
        loss, rng.integers(3, size=n)
    )
    return random_net(seed, [3, *[4] * depth, k], g), rng.normal(size=(n, 3)), y, loss


def student(net, X, y, loss, layout="Wx", slip=None):
    """Backpropagation as courses write it, with examples as columns."""
    name = net.layers[0].activation
    (g, slope), m = G[name], len(X)
    Ws, As, Zs = [np.array(layer.W) for layer in net.layers], [X.T], []
    for layer in net.layers:
        Zs.append(layer.W @ As[-1] + layer.b[:, None])
        As.append(g(Zs[-1]))
    f, Y = Zs[-1], np.eye(3)[y].T if loss == "cross_entropy" else y[None]
    squashed = {"squared": f, "logistic": sigmoid(f), "cross_entropy": np.exp(f) / np.exp(f).sum(0)}
    dZ = ((f if slip == "missing_softmax" else squashed[loss]) - Y) / m
    dZ *= {"sign": -1, "factor": m, "one_row": m * (np.arange(m) == m - 1)}.get(slip, 1)
    grads = {}
    for k in reversed(range(len(Ws))):
        dW = dZ @ (Zs[k - 1] if slip == "z_for_h" and k else As[k]).T
        grads[f"dW{k + 1}"] = dW if layout == "Wx" else dW.T
        grads[f"db{k + 1}"] = dZ.sum(1)[:, None] if layout == "Wx" else dZ.sum(1)[None]
        W = Ws[k] - 0.1 * dW * (slip == "updated_weights")
        other = G["tanh" if name == "sigmoid" else "sigmoid"][1]
        slopes = {"missing_slope": 1, "slope_at_h": slope(As[k]), "other_slope": other(Zs[k - 1])}
        back = W if slip == "transposed" and W.shape == (4, 4) else W.T
        dZ = back @ dZ * slopes.get(slip, slope(Zs[k - 1])) if k else None
    return grads


@pytest.mark.parametrize("slip", [None, *SLIPS])
def test_each_slip_is_caught_and_named_over_activations_losses_depths_and_layouts(slip):
    first = planted = 0
    losses = ["squared", "logistic", "cross_entropy"]
    for seed, (g, loss, depth, layout) in enumerate(
        itertools.product(G, losses, [1, 2, 3], ["Wx", "xW"])
    ):
        task = problem(seed, g, loss, depth, n=4)
        right, mine = student(*task, layout), student(*task, layout, slip)
        if slip and all(np.allclose(mine[key], right[key], rtol=1e-3, atol=0) for key in right):
            continue  # the slip changes nothing here, as with the slope of ReLU at h
        report = tg.compare(*task, mine=mine, layout=layout)
        assert report.ok and bool(report) == report.mine.ok == (slip is None)
        planted, first = (
            planted + 1,
            first + ([s.kind for s in report.mine.slips] == [slip] * bool(slip)),
        )
    print(f"{slip}: {first} of {planted}")
    assert planted >= 30 and first >= 0.95 * planted


@pytest.fixture(autouse=True)
def few_differences(monkeypatch):
    monkeypatch.setattr("tinygrad_edu.check.compare._DIFFERENCE_BUDGET", 0)


def test_pairs_and_dicts_with_any_usual_keys_are_read():
    task = problem(0, "tanh", "squared", 1)
    grads = student(*task)
    forms = [
        [(grads["dW1"], grads["db1"]), (grads["dW2"], grads["db2"])],
        {key[1:]: value for key, value in grads.items()},
        {f"{key[:2]}{int(key[2]) - 1}": value for key, value in grads.items()},
        grads | {"dZ1": 0, "dA1": 0, "W1": 0},
    ]
    assert [tg.compare(*task, mine=mine).mine.correct for mine in forms] == [21] * 4
    with pytest.raises(ValueError, match="no layer: dW3.*dW2"):
        tg.compare(*task, mine=grads | {"dW3": 0})


def test_wrong_shapes_name_the_layout_that_would_fit():
    net, X, y, loss = task = problem(0, "tanh", "squared", 1)
    assert 'fit layout="xW"' in str(tg.compare(*task, mine=student(*task, "xW")))
    assert 'fit layout="Wx"' in str(tg.compare(*task, mine=student(*task), layout="xW"))
    with pytest.raises(ValueError, match="x.T and y.T"):
        tg.compare(net, X.T, y[None])
    with pytest.raises(ValueError, match="x @ W.*W.T"):
        tg.MLP.from_weights([(layer.W.T, layer.b[None]) for layer in net.layers])
    with pytest.raises(ValueError, match="Take 95,238 or fewer"):
        tg.compare(net, np.zeros((100_000, 3)), np.zeros(100_000))


@pytest.mark.parametrize("shape", [(2, 1), (1, 2)])
def test_biases_may_be_a_row_or_a_column(shape):
    assert tg.MLP.from_weights([(np.eye(2), np.reshape([3, 4], shape))]).layers[0].b.tolist() == [
        3,
        4,
    ]


@pytest.fixture
def regression():
    rng = np.random.default_rng(0)
    X, y, arrays = (
        rng.normal(size=(8, 3)),
        rng.normal(size=(8, 2)),
        {"W": rng.normal(size=(3, 2)), "b": np.zeros(2)},
    )
    dZ = (np.tanh(X @ arrays["W"]) - y) / np.cosh(X @ arrays["W"]) ** 2 / 8

    def loss():
        return ((np.tanh(X @ arrays["W"] + arrays["b"]) - y) ** 2).sum() / 16

    return loss, arrays, {"dW": X.T @ dZ, "db": dZ.sum(0)}


def test_gradcheck_takes_a_numpy_function_with_its_arrays(regression):
    loss, arrays, grads = regression
    before = arrays["W"].copy()
    assert {row.status for row in tg.gradcheck(loss, arrays, expected=grads).rows} == {"ok"}
    assert tg.gradcheck(loss, [*arrays.values()], expected=[*grads.values()]).mine.correct == 8
    assert tg.gradcheck(loss, arrays["W"], expected=grads["dW"])
    summed = tg.gradcheck(loss, arrays, expected={key: 8 * g for key, g in grads.items()})
    assert not summed and [s.kind for s in summed.mine.slips] == ["factor"] and "sum" in str(summed)
    grads["dW"][2, 1] *= 1.02
    report = tg.gradcheck(loss, arrays, expected=grads)
    assert [row.name for row in report.rows if row.status == "wrong"] == ["W[2, 1]"]
    assert not tg.gradcheck(loss, arrays["W"], expected=grads["dW"] * np.nan)
    assert "should have (3, 2)" in str(tg.gradcheck(loss, arrays["W"], expected=grads["dW"].T))
    assert (arrays["W"] == before).all()


def test_the_arrays_are_restored_after_an_error():
    w, calls = np.array([1.0, 2.0]), itertools.count()
    with pytest.raises(KeyError):
        tg.gradcheck(lambda: w @ w if next(calls) < 6 else {}[0], w, expected=2 * w)
    assert w.tolist() == [1, 2]


def test_a_kink_passes_and_a_large_array_is_sampled():
    w = np.array([0.0, 1.0, -1.0])
    assert [
        r.status for r in tg.gradcheck(lambda: np.maximum(w, 0).sum(), w, expected=[0, 1, 0]).rows
    ] == ["kink", "ok", "ok"]
    big = np.linspace(1, 2, 2500).reshape(50, 50)
    report = tg.gradcheck(lambda: (big**2).mean(), big, expected=big / 1250)
    assert report.ok and "2,000 of the 2,500" in str(report)


@pytest.mark.parametrize(
    ("array", "f", "words"),
    [
        (np.array([1, 2]), np.sum, "int64.*dtype=float"),
        (np.ones(2, "float32"), np.sum, "float32.*dtype=float"),
        (np.ones(2), np.exp, r"one float64 number.*shape \(2,\)"),
        (np.ones(2), lambda w: 1.0, "does not change"),
        (np.ones(2), lambda w: np.random.default_rng().random(), "random"),
    ],
)
def test_what_cannot_be_checked_says_what_to_do(array, f, words):
    with pytest.raises((TypeError, ValueError), match=words):
        tg.gradcheck(lambda: f(array), array, expected=[1, 1])


def test_with_small_weights_code_is_held_to_more_digits_and_float32_still_passes():
    net, X, y, loss = task = problem(0, "tanh", "logistic", 1)
    for layer in net.layers:
        layer.W, layer.b = 0.005 * layer.W, 0 * layer.b
    marks = tg.compare(*task, mine=student(*task, slip="missing_slope")).mine
    assert [slip.kind for slip in marks.slips] == ["missing_slope"]
    assert tg.compare(
        *task, mine={k: g.astype("float32") for k, g in student(*task).items()}
    ).mine.ok
    one = tg.compare(
        net, X[0], y[0], loss, mine=student(net, X[:1], y[:1], loss, slip="missing_slope")
    )
    assert one.mine.ok and "try digits=5" in str(one)


def test_one_hot_targets_and_a_flat_list_of_gradients_are_read():
    net, X, y, loss = task = problem(0, "tanh", "cross_entropy", 1)
    flat = [student(*task)[key] for key in ("dW1", "db1", "dW2", "db2")]
    assert tg.compare(net, X, np.eye(3)[y], loss, mine=flat).mine.correct == 31


def test_arrays_have_no_order_so_all_that_differ_are_named():
    x, w = np.array([[1.0, 2], [3, 5]]), np.array([0.5, -1])
    wrong = {"x": np.array([[7.0, 1], [2, -4]]), "w": np.array([1.0, 9])}
    for wrt in {"x": x, "w": w}, {"w": w, "x": x}:
        text = str(tg.gradcheck(lambda: (x @ w).sum(), wrt, expected=wrong).mine)
        assert "backwards" not in text and "∂f/∂x" in text and "∂f/∂w" in text


@pytest.mark.parametrize("factor", [1, 5, 1.37, np.array([1, 2, 3, 5])])
def test_a_negated_loss_is_named_even_if_the_size_is_off_too(factor):
    y, p = np.array([0.1, 0.2, 0.3, 0.4]), np.array([0.4, 0.3, 0.1, 0.2])
    report = tg.gradcheck(lambda: (y * np.log(p)).sum(), p, expected=-factor * y / p)
    assert "every gradient has the other sign, so the loss or the gradient is" in str(report)
