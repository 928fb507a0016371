import numpy as np
import pytest
from backends import assert_close, weights_of
from models import Recurrent, Tagger

import tinygrad_edu as tg
from tinygrad_edu import MLP, Value, curvature, diagnose
from tinygrad_edu.autodiff import hessians
from tinygrad_edu.explain import diagnosis, landscape


class Surface(tg.Module):
    """A model whose output, and loss, is a formula of its weights."""

    def __init__(self, formula, at):
        self.formula, self.w = formula, [Value(x) for x in at]

    def __call__(self, x):
        return self.formula(*self.w)


def on(formula, *at):
    return curvature(Surface(formula, at), [0], [0], lambda f, y: f)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    ("formula", "at", "kind"),
    [
        (lambda a, b: a * a + 3 * b * b, (0, 0), "minimum"),
        (lambda a, b: a * a + 3 * b * b + 1, (1e-5, -1e-5), "minimum"),
        (lambda a, b: a * a + 1e-8 * b * b, (0, 0), "minimum"),
        (lambda a, b: a * a + 3 * b * b, (0.01, 0), "slope"),
        (lambda a, b: 1e6 * a * a + b * b, (0, 1), "slope"),
        (lambda a, b: a * a + b, (0, 0), "slope"),
        (lambda a: (-a).exp(), (30,), "slope"),  # it curves up and has almost no gradient
        (lambda a, b: a * b, (0, 0), "saddle"),
        (lambda a, b, c: a * b + 1, (1e-6, 0, 5), "saddle"),
        (lambda a, b: a.cos() + b.cos(), (0, 0), "maximum"),
        (lambda a, b: a * a + b**3, (0, 0), "flat"),
        (lambda a, b: a * a + b**3, (0, 1e-4), "flat"),  # both eigenvalues are positive
        (lambda a, b: a * a + b**3, (0, -1e-4), "flat"),
        (lambda a, b: (a * b - 1) ** 2, (2, 0.5 + 1e-6), "flat"),  # a valley of minima
        (lambda a, b: (a * b - 1) ** 2, (2, 0.5 - 1e-6), "flat"),
        (lambda a, b: -a * a + b**4, (0, 0), "flat"),
        (lambda a: 0 * a, (1,), "flat"),
        (lambda a: a * a - a.relu(), (0,), "flat"),  # on a kink, with a way down to the right
        (lambda a: a * a - (a + 1e-5).relu() * 1e-9, (-1e-4,), "flat"),  # short of one
        (lambda a: a * a + (a - 1).relu(), (0,), "minimum"),
    ],
)
def test_places_worked_on_paper(formula, at, kind, scale):
    place = on(lambda *w: scale * formula(*w), *at)
    assert place.kind == kind and kind in str(place).splitlines()[0]
    assert ("The way down" in str(place)) == (kind in ("saddle", "maximum"))


def test_it_says_the_way_down_the_limit_and_what_it_cannot_see():
    place = on(lambda a, b: 2 * a * a - b * b, 0, 1e-7)
    assert place.eigenvalues.tolist() == [-2, 4] and place.directions.tolist() == [[0, 1], [1, 0]]
    assert place.gradient_norm == pytest.approx(2e-7)
    assert "moves w[1] by 1." in str(place) and "2/λmax = 0.5." in str(place)
    assert "kink" not in str(place) and "<p>This is a saddle" in place._repr_html_()
    assert "cannot see kinks" in str(on(lambda a: a.relu() ** 2, 1))
    assert "detach" in str(on(lambda a: a * a.detach(), 1))
    assert "2/λmax" not in str(on(lambda a: -a * a, 0))


def test_linear_regression_has_the_eigenvalues_of_its_inputs():
    rng = np.random.default_rng(0)
    X, y, net = rng.normal(size=(30, 3)), rng.normal(size=30), MLP(3, [1], bias=False, seed=0)
    assert curvature(net, X, y).kind == "slope"
    net.layers[0].W = np.linalg.lstsq(X, y, rcond=None)[0][None] + 1e-6
    before = weights_of(net)
    place = curvature(net, X, y)
    assert place.kind == "minimum"
    assert_close(place.eigenvalues, np.linalg.eigvalsh(X.T @ X / 30))
    assert (weights_of(net) == before).all() and not any(p.grad for p in net.parameters())


@pytest.mark.parametrize(
    ("model", "X", "y", "loss"),
    [
        (Recurrent(), [[1, 2], [0.5, -1, 1]], [0, 1], "logistic"),
        (Tagger(), [[0, 3], [1, 1, 2]], [[0, 1], [2, 2, 0]], "cross_entropy"),
    ],
)
def test_any_module_bends_as_the_loss_of_fit_does(model, X, y, loss):
    place, start = curvature(model, X, y, loss), weights_of(model)

    def loss_at(step):
        for p, data in zip(model.parameters(), start + step):
            p.data = float(data)
        return tg.fit(model, X, y, loss, epochs=1, backend="eager").loss[0]

    for k in (0, -1):
        ahead, here, behind = (loss_at(t * place.directions[k]) for t in (1e-4, 0, -1e-4))
        assert (ahead - 2 * here + behind) / 1e-8 == pytest.approx(place.eigenvalues[k], abs=1e-5)
        assert ahead <= behind


def test_a_large_model_gets_its_two_extremes(monkeypatch):
    net, data = MLP(2, [8, 6, 1], activation="tanh", seed=0), tg.toy_data("moons", 6)
    full = curvature(net, *data)
    monkeypatch.setattr(hessians, "MOST_VALUES", 10)
    monkeypatch.setattr(landscape, "_BLOCK", 4)
    ends = curvature(net, *data)
    assert ends.eigenvalues == pytest.approx(full.eigenvalues[[0, -1]], rel=1e-3)
    assert abs(ends.directions @ full.directions[[0, -1]].T) == pytest.approx(np.eye(2), abs=0.03)
    assert ends.kind == "slope" and "two extreme" in str(ends) and "settled" not in str(ends)

    def bowl(first):
        return on(lambda *w: tg.dot([first, *range(2, 61)], [x * x for x in w]), *[0] * 60)

    assert [bowl(first).kind for first in (-5, 0, 0.5)] == ["saddle", "flat", "minimum"]
    monkeypatch.setattr(landscape, "_ROUNDS", 1)
    assert bowl(-0.01).kind == "flat" and "not settled" in str(bowl(-0.01))


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="no parameters"):
        on(lambda: Value(1))
    with pytest.raises(ValueError, match="2 rows of inputs but 1"):
        curvature(MLP(1, [1]), [1, 2], [1])


XS = np.linspace(-6, 6, 25)
HILL = 3 * np.tanh(XS / 2 + 1) - 2.7 * np.tanh(XS / 2 - 1)


def one_unit(w1, b1, w2, b2, activation="tanh"):
    return MLP.from_weights([([[w1]], [b1]), ([w2], b2)], activation)


def test_diagnose_names_the_saddle_of_a_stalled_run_if_that_is_cheap(monkeypatch):
    net = one_unit(0, 0, 0, HILL.mean())
    (finding,) = diagnose(net, XS, iter(HILL))
    assert finding.kind == "stalled" and "a saddle" in finding.message
    assert "no better than a constant's" in finding.message and "random" in finding.remedy
    assert "not at a minimum" in diagnose(one_unit(0.1, 0, 0.1, 1.9), XS, HILL)[0].message
    monkeypatch.setattr(diagnosis, "_CHEAP_EDGES", 100)
    assert "saddle" not in diagnose(net, XS, HILL)[0].message


def test_diagnose_notes_the_minimum_that_holds_a_poor_fit():
    net = one_unit(1.5, 5, 1, 1)
    assert "stalled" not in [finding.kind for finding in diagnose(net, XS, HILL)]
    tg.fit(net, XS, HILL, optimizer=tg.SGD(net.parameters(), 0.3, momentum=0.95), epochs=2000)
    finding = diagnose(net, XS, HILL)[0]
    assert (finding.kind, finding.severity) == ("stalled", "note")
    assert "local minimum" in finding.message


def test_diagnose_does_without_second_derivatives_where_there_are_none():
    tanh = tg.custom_op("mine", lambda z: (np.tanh(z), 1 - np.tanh(z) ** 2))
    (finding,) = diagnose(one_unit(0, 0, 0, HILL.mean(), tanh), XS, HILL)
    assert finding.kind == "stalled" and "saddle" not in finding.message
