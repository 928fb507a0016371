import copy
import pickle

import numpy as np
import pytest

from tinygrad_edu import check_layer


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def through_softmax(d, p):
    return p * (d - (d * p).sum(-1, keepdims=True))


def affine(x, w, b):
    return x @ w + b, (x, w)


def relu(x):
    return np.maximum(x, 0), x


def soft(x):
    return softmax(x), softmax(x)


def norm(x, settings):
    settings["mean"] = 0.9 * settings.get("mean", 0) + 0.1 * x.mean(0)
    std = np.sqrt(x.var(0) + 1e-5)
    return (x - x.mean(0)) / std, ((x - x.mean(0)) / std, std)


def conv(x, w):
    return np.correlate(x, w), (x, w)


def pool(x):
    return x.reshape(-1, 2).max(1), x.reshape(-1, 2)


def embed(rows, table):
    return table[rows], (rows, table)


def scattered(d, cache, add=np.add.at):
    add(whole := 0 * cache[1], cache[0], d)
    return whole


def dropout(x, keep):
    mask = (np.random.rand(*x.shape) < keep) / keep
    return x * mask, mask


def attend(q, k, v):
    return (p := softmax(q @ k.T / 2)) @ v, (q, k, v, p)


def attended(d, cache, scale=2):
    q, k, v, p = cache
    ds = through_softmax(d @ v.T, p) / scale
    return ds @ k, ds.T @ q, p.T @ d


def entropy(x, y, rows=3):
    p = softmax(x)
    return -np.log(p[range(3), y]).mean(), (p - np.eye(4)[y]) / rows


ARGS = {
    affine: (normal(3, 3), normal(3, 3).T + 1, normal(3)),
    relu: (np.array([[-1, 0, 2], [0.5, -3, 0]]),),
    soft: (normal(2, 3),),
    norm: (5 * normal(4, 2) + 12, {}),
    conv: (normal(6), normal(3)),
    pool: (np.array([1.0, 1, 2, 3, 5, 4]),),
    embed: (np.array([1, 0, 1]), normal(3, 2)),
    dropout: (normal(4, 3), 0.5),
    attend: (normal(3, 4), normal(2, 4), normal(2, 3)),
}
RIGHT = {
    affine: lambda d, c: (d @ c[1].T, c[0].T @ d, d.sum(0)),
    relu: lambda d, x: d * (x >= 0),
    soft: through_softmax,
    norm: lambda d, c: (d - d.mean(0) - c[0] * (d * c[0]).mean(0)) / c[1],
    conv: lambda d, c: (np.convolve(d, c[1]), np.correlate(c[0], d)),
    pool: lambda d, x: ((x == x.max(1, keepdims=True)) * d[:, None]).ravel(),
    embed: scattered,
    dropout: lambda d, mask: d * mask,
    attend: attended,
}
WRONG = [
    (affine, lambda d, c: (None, None, d), "b", "shape"),
    (affine, lambda d, c: (None, None, d.sum(0, keepdims=True)), "b", "shape"),
    (affine, lambda d, c: (None, None, d.mean(0)), "b", "factor"),
    (affine, lambda d, c: (None, None, d.sum(1)), "b", "misplaced"),
    (affine, lambda d, c: d @ c[1], "x", "misplaced"),
    (affine, lambda d, c: (None, d.T @ c[0]), "w", "misplaced"),
    (affine, lambda d, c: d @ c[1][:2], "backward", "raises"),
    (relu, lambda d, x: d * (d > 0), "x", "upstream"),
    (relu, lambda d, x: 1.0 * (x > 0), "x", "upstream"),
    (relu, lambda d, x: d, "x", "derivative"),
    (soft, lambda d, p: d * p * (1 - p), "x", "lost_paths"),
    (norm, lambda d, c: d / c[1], "x", "lost_paths"),
    (conv, lambda d, c: np.convolve(d, c[1][::-1]), "x", "misplaced"),
    (embed, lambda d, c: scattered(d, c, np.ndarray.__setitem__), "table", "lost_paths"),
    (dropout, lambda d, mask: d * (mask > 0), "x", "factor"),
    (attend, lambda d, c: attended(d, c, 1)[:1], "q", "factor"),
]


def in_float32(forward):
    def rounded(*args):
        return forward(*(a.astype("f4") if getattr(a, "dtype", 0) == "f8" else a for a in args))

    return rounded


@pytest.mark.parametrize("wrap", [lambda f: f, in_float32], ids=["float64", "float32"])
@pytest.mark.parametrize("forward", RIGHT, ids=lambda f: f.__name__)
def test_a_right_layer_passes_and_everything_comes_back_as_it_was(forward, wrap):
    before = pickle.dumps((ARGS[forward], np.random.get_state()))
    report = check_layer((wrap(forward), RIGHT[forward]), *ARGS[forward])
    assert report.ok and not report.untried
    assert pickle.dumps((ARGS[forward], np.random.get_state())) == before


@pytest.mark.parametrize(("forward", "backward", "name", "kind"), WRONG)
def test_a_slip_is_named_by_its_pattern_also_in_float32(forward, backward, name, kind):
    (slip,) = check_layer((forward, backward), *ARGS[forward]).slips
    assert (slip.op, slip.kind) == (name, kind)
    assert ("Yours is" in slip.evidence) == (kind not in ("shape", "raises"))
    (slip,) = check_layer((in_float32(forward), backward), *ARGS[forward]).slips
    assert slip.kind == kind


def test_the_small_case_is_worked_out_entry_by_entry():
    report = check_layer((affine, lambda d, c: (None, None, d.mean(0))), *ARGS[affine])
    for words in ("b[0] moves 3 outputs", "2 × 1 + 5 × 1 + (−1) × 1 = 6", "is 2, their mean"):
        assert words in report._text() and words in report._repr_html_()
    assert [words[0] for words in report.untried] == ["x", "w"]


def test_a_loss_returns_its_own_gradient():
    args = normal(3, 4), np.array([0, 3, 1])
    assert check_layer(entropy, *args).ok
    assert "is 3 times" in check_layer(entropy, *args, 1).slips[0].headline


def test_kinks_that_cancel_are_no_slip_and_a_kink_hides_none():
    def both(x):
        return np.maximum(x, 0) - np.maximum(-x, 0), x

    assert check_layer((both, lambda d, x: d * (x != 0)), np.zeros(3)).ok
    assert not check_layer((relu, lambda d, x: 2 * d * (x > 0)), np.zeros(6)).ok


class Dense:
    def __init__(self, rows=1):
        self.W, self.bias, self.rows = normal(3, 2), normal(2), rows
        self.grad_W, self.seen, self.rng = np.ones((3, 2)), np.zeros(3), np.random.default_rng(0)

    def forward(self, x):
        self.seen += x.mean(0)
        self.x, self.mask = x, self.rng.random((len(x), 2)) < 0.8
        return (x @ self.W + self.bias) * self.mask

    def backward(self, dout):
        dout *= self.mask
        self.grad_W += self.x.T @ dout / self.rows
        self.db, self.dx = dout.sum(0), dout @ self.W.T
        return self.dx


class Boxed:
    def __init__(self):
        self.params, self.grads = {"scale": normal(3), "shift": normal(3)}, {}

    def forward(self, x):
        self.x = x
        return x * self.params["scale"] + self.params["shift"]

    def backward(self, dout):
        self.grads["scale"] = (dout * self.x).sum(0)
        return dout * self.params["scale"]


def test_an_object_has_its_weights_checked_and_is_left_alone():
    layer = Dense()
    layer.backward(layer.forward(normal(4, 3)))  # so it holds an old x and old gradients
    before = copy.deepcopy(layer)
    report = check_layer(layer, normal(4, 3))
    assert report.ok and report.tried == ["x", "W", "bias"] and not report.untried
    assert "changes dout in place" in report.notes[0]
    assert pickle.dumps(layer) == pickle.dumps(before)
    assert [(s.op, s.kind) for s in check_layer(Dense(4), normal(4, 3)).slips] == [("W", "factor")]
    report = check_layer(Boxed(), normal(2, 3))
    assert report.tried == ["x", "params.scale"] and "params.shift" in report.untried[0]


def test_a_loss_layer_may_take_dout_to_be_1():
    report = check_layer((lambda x: ((x**2).sum(), x), lambda d, x: 2 * x), normal(3))
    assert report.ok and "dout to be 1" in report.notes[0]


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        ((lambda x: (x * np.random.default_rng().random(), 0), np.add), "another output"),
        ((np.tanh, np.multiply), "return out, cache"),
        ((relu, lambda d: d), "return out, cache"),
        ((relu, lambda d, x: None), "no gradient was found"),
        ((relu, lambda d, x: (d, d)), "dtype=float"),
        ((lambda x: (0 * x, x), lambda d, x: 0 * d), "does not measurably move"),
    ],
)
def test_what_cannot_be_judged_is_not_checked(layer, words):
    report = check_layer(layer, normal(3, 3))
    assert [slip.kind for slip in report.slips] == ["unchecked"]
    assert words in " ".join(report._text().split())


def test_a_large_layer_is_tried_along_a_few_directions():
    calls = []

    def counting(x, w, b):
        calls.append(1)
        return affine(x, w, b)

    args = normal(50, 60), normal(60, 40), normal(40)
    report = check_layer((counting, RIGHT[affine]), *args)
    assert report.ok and "random directions" in str(report) and len(calls) < 100
    (slip,) = check_layer((affine, lambda d, c: (None, 1.01 * c[0].T @ d)), *args).slips
    assert slip.kind == "derivative" and "smaller" in slip.explanation


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (np.array([1j]), "complex"),
        (np.zeros((0, 2)), "empty"),
        (np.array([np.nan]), "NaN"),
        (np.array([1, 2]), "dtype=float"),
    ],
)
def test_input_that_has_no_slopes_is_refused(x, words):
    with pytest.raises((TypeError, ValueError), match=words):
        check_layer((relu, RIGHT[relu]), x)


def test_a_small_term_that_is_left_out_of_a_large_gradient_is_found():
    def loss(w, share):
        return 100 * w.sum() + 50 * (w**2).sum(), 100 + share * 100 * w

    w = 0.004 * normal(3000, 10)
    assert check_layer(loss, w, share=1).ok and not check_layer(loss, w, share=0).ok


def test_a_lone_gradient_that_suits_another_argument_is_not_simply_blamed():
    def squared(target, guess):
        return ((guess - target) ** 2).sum(), 2 * (guess - target)

    def fitted(X, w):
        return ((X @ w) ** 2).sum(), 2 * X.T @ X @ w

    (slip,) = check_layer(squared, normal(3), normal(3) + 1).slips
    assert "wrong sign" in slip.headline and "right as the gradient of guess" in slip.evidence
    report = check_layer(fitted, normal(3, 2), normal(2))
    assert report.ok and report.tried == ["w"]


class Stepper:
    def __init__(self, early=False, share=1):
        self.W, self.early, self.share = normal(3, 2), early, share

    def forward(self, x):
        self.x = x
        return x @ self.W

    def backward(self, dout, rate):
        dx = dout @ self.W.T
        self.W -= rate * self.share * self.x.T @ dout
        return dout @ self.W.T if self.early else dx


@pytest.mark.parametrize(
    ("options", "found"),
    [({}, []), ({"early": True}, [("x", "updated_weights")]), ({"share": 2}, [("W", "factor")])],
)
def test_a_backward_that_also_takes_the_step_is_checked(options, found):
    report = check_layer(layer := Stepper(**options), normal(4, 3))
    assert [(slip.op, slip.kind) for slip in report.slips] == found
    assert report.tried == ["x", "W"] and (normal(3, 2) == layer.W).all()


def test_a_second_argument_that_is_no_rate_is_not_taken_for_one():
    class Rectifier:
        def forward(self, x):
            return np.maximum(x, 0)

        def backward(self, dout, x):
            return dout * (x > 0)

    report = check_layer(Rectifier(), normal(4, 3))
    assert [slip.kind for slip in report.slips] == ["unchecked"]
    assert "<pre>def forward(x, w):\n    ..." in report._repr_html_()


@pytest.mark.parametrize(("two", "kinds"), [(2, []), (1, ["factor"])])
def test_a_loss_and_its_derivative_may_be_two_functions(two, kinds):
    def loss(y, f):
        return ((f - y) ** 2).mean()

    report = check_layer((loss, lambda y, f: two * (f - y) / y.size), normal(3), normal(3) + 1)
    assert [slip.kind for slip in report.slips] == kinds and str(report).startswith("loss, by f")
