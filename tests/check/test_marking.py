import numpy as np
import pytest
from support import random_net, xor_net

import tinygrad_edu as tg

X, Y = np.array([0.9, -0.6]), 0.4


def by_hand(net, slope=lambda z, h: 1 - h**2, back=lambda W: W.T, scale=1):
    """A student's backpropagation for a tanh network."""
    hs, zs = [X], []
    for layer in net.layers:
        zs.append(layer.W @ hs[-1] + layer.b)
        hs.append(np.tanh(zs[-1]))
    delta, answers = scale * (zs[-1] - Y), []
    for k in reversed(range(len(zs))):
        answers.insert(0, (np.outer(delta, hs[k]), delta))
        W = net.layers[k].W
        delta = (back(W) if len(W) > 1 else W.T) @ delta * slope(zs[k - 1], hs[k]) if k else None
    return answers


def marks(net, mine, **options):
    report = tg.compare(net, X, Y, mine=mine, **options)
    assert report.ok and bool(report) == report.mine.ok
    return report.mine


def rounded(answers, digits=3):
    significant = np.vectorize(lambda x: float(f"{x:.{digits}g}"))
    return [(significant(dW), significant(db)) for dW, db in answers]


@pytest.mark.parametrize("seed", range(10))
def test_right_answers_pass_rounded_to_digits_or_decimals(seed):
    net = random_net(seed, [2, 2, 1])
    exact = by_hand(net)
    for mine in exact, rounded(exact), [(dW.round(3), db.round(3)) for dW, db in exact]:
        m = marks(net, mine)
        assert (m.ok, m.correct, m.answered, m.total, m.slips) == (True, 9, 9, 9, [])
    assert marks(net, rounded(exact, 1), digits=1).ok
    assert not marks(net, rounded(exact, 1)).ok


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("slip", "kind"),
    [
        ({"scale": -1}, "sign"),
        ({"scale": 2}, "factor"),
        ({"slope": lambda z, h: 1}, "missing_slope"),
        ({"slope": lambda z, h: 1 - np.tanh(h) ** 2}, "slope_at_h"),
        ({"back": lambda W: W}, "transposed"),
    ],
)
def test_the_usual_slips_are_named(seed, slip, kind):
    net = random_net(seed, [2, 3, 3, 1])
    m = marks(net, rounded(by_hand(net, **slip)))
    assert not m.ok and [s.kind for s in m.slips] == [kind]
    assert "No usual mistake" not in str(m)


@pytest.mark.parametrize("width", [2, 3])
def test_a_transposed_answer_is_named_whatever_its_shape(width):
    net = random_net(0, [2, width, 1])
    (dW1, db1), last = by_hand(net)
    m = marks(net, [(dW1.T, db1), last])
    assert not m.ok and m.answered == m.total and [s.kind for s in m.slips] == ["transposed"]


def test_an_odd_factor_points_to_the_forward_pass_unless_a_missing_slope_explains_it():
    net = random_net(0, [2, 3, 3, 1])
    m = marks(net, rounded(by_hand(net, scale=7.3)))
    assert m.slips == [] and "7.3 times the right ones" in str(m) and "forward pass" in str(m)
    net = random_net(0, [2, 3, 1], output="sigmoid")
    slope = tg.error_flow(net, X, Y).layers[-1].slope
    m = marks(net, [(dW / slope, db / slope) for dW, db in tg.analytic_gradients(net, X, Y)])
    assert [s.kind for s in m.slips] == ["missing_slope"] and "forward pass" not in str(m)
    net = random_net(0, [2, 1, 1])
    assert [s.kind for s in marks(net, by_hand(net, lambda z, h: 1)).slips] == ["missing_slope"]


@pytest.mark.parametrize(
    ("slips", "kinds"),
    [
        ({"scale": -2}, {"sign", "factor"}),
        ({"scale": -1, "slope": lambda z, h: 1}, {"sign", "missing_slope"}),
        ({"back": lambda W: W, "slope": lambda z, h: 1}, {"transposed", "missing_slope"}),
    ],
)
def test_two_usual_slips_together_are_both_named(slips, kinds):
    net = random_net(0, [2, 3, 3, 1])
    assert {s.kind for s in marks(net, rounded(by_hand(net, **slips))).slips} == kinds


def test_a_slip_must_explain_all_that_it_would_touch():
    net = random_net(0, [2, 2, 1])
    first, (dw2, db2) = by_hand(net)
    m = marks(net, [first, (2 * dw2, db2)])
    assert m.slips == [] and "the first that disagrees is layer 2" in str(m)


def test_a_slip_is_still_named_beside_a_typing_error_that_it_does_not_touch():
    net = random_net(0, [2, 2, 1])
    first, (dw2, db2) = by_hand(net, lambda z, h: 1)
    m = marks(net, [first, (dw2, db2 + 1)])
    assert [s.kind for s in m.slips] == ["missing_slope"] and "explains the rest" in str(m)


def test_a_layer_is_judged_at_its_own_scale():
    net = tg.MLP(2, [3] * 6 + [1], activation="sigmoid", init="xavier", seed=0)
    example = net, [0.5, -1], 1, "logistic"
    mine = tg.analytic_gradients(*example)
    assert tg.compare(*example, mine=rounded(mine)).mine.ok
    mine[:2] = [(0 * dW, 0 * db) for dW, db in mine[:2]]
    assert tg.compare(*example, mine=mine).mine.correct == 73 - 9 - 12


def test_the_students_verdict_leads():
    net = random_net(0, [2, 2, 1])
    report = tg.compare(net, X, Y, mine=by_hand(net, scale=-1))
    assert not report and str(report).startswith("Yours: 0 right of 9")
    assert "agree" not in str(report) and report._repr_html_().startswith("<p>Yours: 0 right")


def test_nan_is_unanswered_but_is_mentioned():
    net = random_net(0, [2, 2, 1])
    (dW1, db1), last = by_hand(net)
    m = marks(net, [(dW1 * np.nan, db1 * np.nan), last])
    assert m.ok and m.answered == 3 and "6 answers of yours are NaN" in str(m) and "bug" in str(m)
    assert "NaN" not in str(marks(net, [([[None, None], None], None), last]))


def test_without_a_slip_the_first_layer_going_backwards_is_named():
    net = random_net(0, [2, 3, 3, 1])
    mine = by_hand(net)
    mine[0][0][0, 0] += 1
    mine[1][0][2, 1] += 1
    m = marks(net, mine)
    assert (m.slips, m.total - m.correct) == ([], 2)
    assert "layer 2: W₂[3,2]" in str(m)


def test_gaps_are_unanswered_and_vectors_may_be_flat():
    net = random_net(0, [2, 2, 1])
    (dW1, _), (dw2, db2) = by_hand(net)
    m = marks(net, [([[dW1[0, 0], None], [np.nan, None]], None), (dw2[0], db2[0])])
    assert (m.ok, m.correct, m.answered, m.total) == (True, 4, 4, 9)
    assert not marks(net, [None, None]).ok


@pytest.mark.parametrize("answer", [[1, 2, 3], [[1], [2, 3]], "many"])
def test_a_wrong_shape_is_marked_and_not_raised(answer):
    m = marks(xor_net(), [(answer, None)])
    assert (m.ok, m.correct, m.answered) == (False, 0, 4) and "(2, 2)" in str(m)


@pytest.mark.parametrize(("slope", "ok"), [(0, True), (-1.2, True), (1.2, False)])
def test_at_a_kink_either_slope_passes(slope, ok):
    assert tg.compare(xor_net(), [1, 0], 0.4, mine=[(None, [0.6, slope])]).mine.ok == ok


def test_zeros_do_not_pass_for_gradients_that_are_all_small():
    x = tg.Value(1)
    assert not tg.gradcheck(lambda: x * 1e-5, [x], expected=[0]).mine.ok


def test_gradcheck_marks_lists_and_dicts():
    w, b = tg.Value(0.5, label="w"), tg.Value(1, label="b")

    def mine(expected):
        return tg.gradcheck(lambda: (3 * w + b).tanh(), [w, b], expected=expected).mine

    assert mine([0.0798, 0.0266]).ok and mine({"w": 0.0798}).ok and mine({b: 0.0266}).ok
    assert "missing_slope" in [s.kind for s in mine([3, 1]).slips]
    assert mine([0.0798, 0.5]).slips == [] and "These differ: b" in str(mine([0.0798, 0.5]))


def test_a_sheet_rounded_along_the_way_is_called_close_and_passes_with_a_digit_less():
    net = tg.MLP.from_weights(
        [([[0.5, -0.3], [0.8, 0.2]], [0.1, -0.4]), ([0.7, -0.6], 0.2)], "tanh"
    )
    mine = [((dW * 1.02).round(3), (db * 1.02).round(3)) for dW, db in by_hand(net)]
    m = marks(net, mine)
    assert not m.ok and m.slips == [] and "digits=2 passes" in str(m)
    assert marks(net, mine, digits=2).ok and marks(net, mine, tolerance=0.01).ok
    assert not marks(net, mine, tolerance=0.001).ok


def test_a_slip_is_recognised_on_the_other_slope_of_a_kink():
    mine = [([[-0.6, 0], [1.2, 0]], [-0.6, 1.2]), ([-0.6, 0], -0.6)]
    m = tg.compare(xor_net(), [1, 0], 0.4, mine=mine).mine
    assert [s.kind for s in m.slips] == ["sign"] and "No usual mistake" not in str(m)


def test_a_whole_row_may_be_left_out():
    m = tg.compare(xor_net(), [1, 0], 0.4, mine=[([[0.6, 0], None], None)]).mine
    assert (m.ok, m.answered) == (True, 2)


@pytest.mark.parametrize("digits", [2, 3])
@pytest.mark.parametrize(
    ("answer", "right"), [(0, True), (2e-4, True), (-2e-4, False), (4e-4, False), (6e-4, False)]
)
def test_a_small_gradient_may_round_to_zero_but_not_to_another_sign_or_size(answer, right, digits):
    w, b = tg.Value(1), tg.Value(1)
    report = tg.gradcheck(lambda: 0.00021 * w + b, [w, b], expected=[answer, 1], digits=digits)
    assert report.mine.ok == right


def test_each_of_two_slips_lists_only_the_answers_that_it_touches():
    net = random_net(0, [2, 2, 1])
    m = marks(net, rounded(by_hand(net, lambda z, h: 1, scale=-1)))
    assert {s.kind: s.headline.split("explains your ")[1] for s in m.slips} == {
        "sign": "∂L/∂w₂, ∂L/∂b₂, ∂L/∂W₁, ∂L/∂b₁.",
        "missing_slope": "∂L/∂W₁, ∂L/∂b₁.",
    }


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("slope", [lambda f: f * (1 - f), lambda f: 0.25 / np.cosh(f / 2) ** 2])
def test_a_sigmoids_slope_at_a_linear_output_is_named(seed, slope):
    net = random_net(seed, [2, 3, 1])
    m = marks(net, rounded(by_hand(net, scale=slope(net.predict([X]).item()))))
    assert [s.kind for s in m.slips] == ["other_slope"]
    assert "output is linear, but the slope of sigmoid" in str(m)
