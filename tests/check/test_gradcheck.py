import math
import random
from collections import Counter

import pytest
from ops import OPS, RULES
from support import random_function

import tinygrad_edu as tg
from tinygrad_edu import Value, gradcheck, rules
from tinygrad_edu.nn.activations import ACTIVATIONS


def scaled(rule, by):
    def broken(*inputs):
        value, *slopes = rule(*inputs)
        return (value, *(slope * by if any(slopes) else by - 1 for slope in slopes))

    return broken


@pytest.mark.parametrize("name", [name for name in RULES if name != "detach"])
def test_each_rule_passes_and_is_caught_and_named_when_off_by_a_ten_thousandth(name, monkeypatch):
    operands = [Value(x) for x in OPS[name].points[0]]
    wrt = [*operands, Value(1.9, label="unused")]

    def f():
        return OPS[name](*operands)

    assert [row.status for row in gradcheck(f, wrt).rows] == ["ok"] * len(wrt)
    monkeypatch.setattr(rules, name, scaled(getattr(rules, name), 1.0001))
    if operator := getattr(tg.engine, f"_{name.upper()}", None):  # it holds its symbol and its rule
        how = operator[0], getattr(rules, name), None
        monkeypatch.setattr(tg.engine, f"_{name.upper()}", how)
    report = gradcheck(f, wrt)
    assert not report.ok and not report and f"the op '{f()._op}' is wrong" in str(report)


def test_a_broken_detach_is_caught(monkeypatch):
    x = Value(0.7)
    monkeypatch.setattr(rules, "detach", lambda x: (x, 1.0001))
    assert not gradcheck(x.detach, [x]).ok


def random_cases(n, draw):
    rng = random.Random(0)
    while n:
        leaves = [Value(draw(rng)) for _ in range(3)]
        f = random_function(rng, leaves)
        try:
            used = [v for v in leaves if v in tg.topological_order(f())]
        except tg.NumericError:
            continue
        n -= 1
        yield f, used


def test_a_thousand_correct_expressions_raise_no_alarm_and_nearly_all_resolve():
    cases = random_cases(1000, lambda rng: rng.uniform(0.1, 3))
    tally = Counter(row.status for f, wrt in cases for row in gradcheck(f, wrt).rows)
    assert tally["wrong"] == 0
    assert tally["ok"] >= 0.95 * tally.total()


def test_no_alarm_on_inputs_from_a_millionth_to_a_million():
    for f, wrt in random_cases(1000, lambda rng: rng.choice([-1, 1]) * 10 ** rng.uniform(-6, 6)):
        assert "wrong" not in [row.status for row in gradcheck(f, wrt).rows]


@pytest.mark.parametrize("exponents", [(-1, 0.5), (-6, 6)])
def test_wherever_a_row_resolves_an_error_of_a_ten_thousandth_is_caught(exponents):
    off = tg.custom_op("off", lambda x: (x, 1.0001))
    for f, wrt in random_cases(150, lambda rng: 10 ** rng.uniform(*exponents)):
        for good, bad in zip(gradcheck(f, wrt).rows, gradcheck(lambda f=f: off(f()), wrt).rows):
            if good.status == "ok" and good.backprop:
                assert bad.status == "wrong", (good, bad)


@pytest.mark.parametrize(
    ("f", "at", "status"),
    [
        (lambda x: (1e6 * x).sin(), 0.7, "ok"),
        (lambda x: (1 / x).sin(), 1e-5, "ok"),
        (lambda x: x + 1e-5 * (1e5 * x).sin(), 0.3, "ok"),
        (lambda x: x.log(), 1e-200, "ok"),
        (lambda x: (x - 1).sqrt(), 1 + 1e-7, "ok"),
        (lambda x: x**1.5, 0, "ok"),
        (lambda x: x**3, 0, "ok"),
        (lambda x: x.cos(), 0, "ok"),
        (lambda x: x.relu(), -1e-6, "ok"),
        (lambda x: abs(x - 0.5), 0.5 + 1e-9, "ok"),
        (lambda x: 1 + x, 1e-12, "ok"),
        (lambda x: x.relu(), 0, "kink"),
        (lambda x: tg.maximum(x, 1), 1, "kink"),
        (lambda x: x.relu() - (-x).relu(), 0, "kink"),
        (lambda x: x.sqrt() ** 2, 0, "kink"),
        (ACTIVATIONS["step"], 0, "kink"),
        (lambda x: x.tanh(), 20, "unresolved"),
        (lambda x: x.sqrt(), 0, "unresolved"),
        (lambda x: (x + 1e17) - 1e17, 1, "unresolved"),
        (lambda x: (-2) ** x, 3, "unresolved"),
        (lambda x: 1e9 + x + 1e-8 * (1e9 * x).sin(), 0.3, "unresolved"),
        (lambda x: 1e-8 * Value(x.data), 1, "wrong"),
        (tg.custom_op("nan", lambda x: (x, math.nan)), 1, "wrong"),
        (tg.custom_op("flat", lambda x: (1, 1)), 1, "wrong"),
        (tg.custom_op("leak", lambda x: (max(x, 0), 1)), -1e-6, "wrong"),
    ],
)
def test_hard_points(f, at, status):
    x = Value(at)
    report = gradcheck(lambda: f(x), [x])
    assert (report.rows[0].status, report.ok) == (status, status == "ok")


@pytest.mark.parametrize(
    "rule",
    [
        lambda x: (1 - math.cos(x), math.sin(x)),
        lambda x: (math.exp(x) - 1, math.exp(x)),
        lambda x: (math.log(1 + x), 1 / (1 + x)),
        lambda x: (1 - math.tanh(x), -rules.tanh(x)[1]),
        lambda x: (math.sqrt(x + 1) - math.sqrt(x), 0.5 / math.sqrt(x + 1) - 0.5 / math.sqrt(x)),
        lambda x: (math.sin(1e4 * x), 1e4 * math.cos(1e4 * x)),
    ],
)
def test_no_alarm_on_custom_ops_that_round_inside(rule):
    op, rng = tg.custom_op("op", rule), random.Random(0)
    for _ in range(200):
        x = Value(10 ** rng.uniform(-6, 2.5))
        assert gradcheck(lambda x=x: op(x), [x]).rows[0].status != "wrong", x


def test_the_parameter_and_the_faulty_op_are_named():
    w, v = Value(0.5, label="w"), Value(2, label="v")
    good = tg.custom_op("good", lambda x: (x * x, 2 * x))
    bad = tg.custom_op("bad", lambda x: (x**3, 2 * x**2))
    report = gradcheck(lambda: good(bad(w * 3).sin()) + v, [w, v])
    assert [(row.name, row.status) for row in report.rows] == [("w", "wrong"), ("v", "ok")]
    assert report.rows[0].note == "the derivative of the op 'bad' is wrong"


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (lambda x: x * x.data, ".data"),
        (lambda x: x + Value(math.exp(x.data)), ".data"),
        (lambda x: x * x.detach(), "detach()"),
    ],
)
def test_a_cut_graph_is_explained(f, words):
    x = Value(1.5)
    assert words in gradcheck(lambda: f(x), [x]).rows[0].note


@pytest.mark.parametrize("fail_at", [1, 3, 7, None])
def test_data_and_grad_are_restored_also_after_an_exception(fail_at):
    x, other, calls = Value(0.1), Value(3), []
    x.grad, other.grad = 5, 6

    def f():
        calls.append(1)
        if len(calls) == fail_at:
            raise KeyboardInterrupt
        return x * other

    try:
        assert gradcheck(f, [x]).ok and fail_at is None
    except KeyboardInterrupt:
        assert fail_at
    assert (x.data, x.grad, other.data, other.grad) == (0.1, 5, 3, 6)


def test_a_check_that_could_not_work_is_refused():
    x = Value(1)
    stale = x * x
    for f, wrt, words in [
        (lambda: stale, [x], "anew"),
        (lambda: stale * x, [x], "anew"),
        (lambda: x * random.random(), [x], "random"),
        (lambda: x * 2, [stale], "leaves"),
        (lambda: x * 2, [], "empty"),
    ]:
        with pytest.raises(ValueError, match=words):
            gradcheck(f, wrt)


def test_labels_stay_text_in_the_notebook_view():
    x = Value(1, label="<b>")
    assert "<td>&lt;b&gt;</td>" in gradcheck(x.exp, x)._repr_html_()


@pytest.mark.parametrize(
    "rule",
    [
        lambda x: (math.sqrt(1 + x * x) - 1, x / math.sqrt(1 + x * x)),
        lambda x: (math.log(math.cosh(x)), math.tanh(x)),
        lambda x: (1 - math.cos(x), math.sin(x)),
    ],
)
def test_rounding_inside_an_op_does_not_hide_its_wrong_derivative(rule):
    op = tg.custom_op("op", scaled(rule, 1.001))
    for k in range(60):
        x = Value(1e-3 * 1.12**k)
        assert gradcheck(lambda x=x: op(x), [x]).rows[0].status == "wrong", x


def test_no_alarm_or_kink_in_the_tails_of_textbook_activations():
    def gelu(x):
        p = 0.5 * (1 + math.erf(x / math.sqrt(2)))
        return x * p, p + x * math.exp(-x * x / 2) / math.sqrt(2 * math.pi)

    def softplus(x):
        return math.log(1 + math.exp(x)), 1 / (1 + math.exp(-x))

    for rule, lowest in (gelu, -10), (softplus, -40):
        op = tg.custom_op("op", rule)
        for k in range(1, 200):
            x = Value(lowest * k / 200)
            assert gradcheck(lambda op=op, x=x: op(x), [x]).rows[0].status in (
                "ok",
                "unresolved",
            ), x


def test_a_pass_needs_a_gradient_that_was_confirmed_and_no_answer_that_is_wrong():
    far, v = Value(40.0), Value(3.0)
    swamped = tg.custom_op("swamped", lambda x: (1e20 + x, 7.0))
    assert not gradcheck(lambda: swamped(far), [far])
    assert gradcheck(lambda: v * v, [v], expected=[6])
    assert not gradcheck(lambda: v * v, [v], expected=[99])


def test_of_many_values_a_sample_is_moved():
    ws, calls = [Value(k / 5000) for k in range(5000)], []

    def f():
        calls.append(1)
        return tg.dot(ws * 20, ws * 20)

    report = gradcheck(f, ws)
    assert report.ok and len(calls) < 500 and "20 parameters, evenly spread" in str(report)
