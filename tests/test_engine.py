import gc
import math
import warnings
import weakref
from fractions import Fraction

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import NumericError, Value
from tinygrad_edu.engine import apply


@pytest.mark.parametrize(
    ("f", "at", "gradient"),
    [
        (lambda w: sum(w * i for i in range(1500)), 1, 1124250),
        (lambda x: (u := 3 * x) * u + u, 2, 39),
        (lambda a: a ** Value(2), 3, 6),
        (lambda b: Value(3) ** b, 2, 9.887510598012987),
        (lambda a: 5**a, 2, 40.23594781085251),
        (lambda x: x**0 + x**1 + x**2, 0, 1),
        (lambda x: x.tanh(), 25, 7.7149993918556711e-22),
        (lambda x: (7 - x) ** 2, 3, -8),
        (lambda x: 6 / x, 2, -1.5),
        (lambda x: x * x.detach(), 3, 3),
        (lambda x: x.relu().sqrt(), -1, 0),
        (lambda x: x.sqrt() ** 2, 0, 0),
        (lambda x: tg.dot([x, 2], [x, x], x), 3, 9),
        (lambda x: tg.mean([x, x, 1, 5]), 3, 0.5),
    ],
)
def test_gradients_worked_on_paper(f, at, gradient):
    x = Value(at)
    f(x).backward()
    assert x.grad == pytest.approx(gradient, rel=1e-14, abs=0)


def test_second_backward_adds_one_more_gradient():
    x = Value(2)
    u = 3 * x
    y = u * x
    y.backward()
    y.backward()
    assert (x.grad, u.grad, y.grad) == (24, 2, 1)


def test_outputs_that_share_a_layer_each_get_their_own_backward():
    net = tg.MLP.from_weights([([[2, 0], [0, 3]], None), ([[1, 1], [0, 1]], None)], "linear")
    x = [Value(1), Value(1)]
    outputs, rows = net(x), []
    for output in outputs:
        x[0].grad = x[1].grad = 0
        output.backward()
        rows.append([v.grad for v in x])
    assert rows == tg.jacobian(outputs, x).tolist() == [[2, 3], [0, 3]]


def test_grad_keeps_the_shape_and_leaves_every_grad_as_it_was():
    a, b, unused = Value(2), Value(3), Value(1)
    product = a * b
    a.grad, product.grad, unused.grad = 7, 8, 9
    assert tg.grad(product * 2, [[a, b], [unused, product]]).tolist() == [[6, 4], [0, 2]]
    assert (a.grad, b.grad, product.grad, unused.grad) == (7, 0, 8, 9)


def test_a_chain_of_a_million_ops_runs_backward_and_is_freed_without_the_collector():
    gc.disable()
    try:
        x = Value(0)
        y = x + 1
        first = weakref.ref(y)
        for _ in range(999_999):
            y = y + 1
        y.backward()
        assert (y.data, x.grad) == (1e6, 1)
        del y
        assert first() is None
    finally:
        gc.enable()


def test_local_derivatives_are_fixed_in_the_forward_pass_and_constants_are_no_nodes():
    w, x = Value(2), Value(5)
    out = tg.dot([w, 3], [4, x], 1)
    w.data = x.data = 0
    assert (out.data, out.parents, out.local_grads) == (24, (w, x), (4, 3))
    assert tg.topological_order(out) == [w, x, out]
    assert tg.trace(out) == ({w, x, out}, {(w, out), (x, out)})


@pytest.mark.parametrize(
    ("compute", "words"),
    [
        (lambda: Value(-9) ** 0.5, r"\(-9.0\) \*\* 0.5 is not"),
        (lambda: Value(-0.5).log(), r"log\(-0.5\) is not .* logistic_loss"),
        (lambda: Value(1) / 0, "1.0 / 0.0"),
        (lambda: Value(1) / math.inf, "inf"),
        (lambda: Value(math.nan), "nan"),
        (lambda: Value(10**400), "too large"),
    ],
)
def test_a_number_that_is_not_finite_raises_and_names_the_op(compute, words):
    with pytest.raises(NumericError, match=words):
        compute()


@pytest.mark.parametrize("thing", ["3", None, 1j, [1], Value(1)])
def test_only_real_numbers_become_values(thing):
    with pytest.raises(TypeError, match="real number"):
        Value(thing)


@pytest.mark.parametrize("number", [1, True, Fraction(1), np.float32(1), np.int8(1), np.True_])
def test_real_numbers_become_floats(number):
    assert type(Value(number).data) is float
    assert (Value(2) * number).data == (number * Value(2)).data == 2


@pytest.mark.parametrize("cut", [float, math.exp, lambda v: np.array([v], dtype=float)])
def test_a_value_never_turns_into_a_float_unseen(cut):
    with pytest.raises((TypeError, ValueError), match=r"v\.data|sequence"):
        cut(Value(1))


def test_comparison_goes_by_data_and_equality_by_identity():
    a, b = Value(0), Value(0)
    assert a != b and len({a, b}) == 2 and a <= b < 1 and a and max(a, Value(-1)) is a
    assert f"{Value(2 / 3):.3f} {a}" == "0.667 Value(data=0.0, grad=0.0)"


def test_object_arrays_work():
    W = np.array([[Value(1), Value(2)], [Value(0), Value(-1)]])
    x = np.array([0.5, -0.25])
    out = np.mean(Value(2) * np.tanh(W @ x))
    expected = np.outer(1 - np.tanh([0, 0.25]) ** 2, x)
    np.testing.assert_allclose(tg.grad(out, W), expected, rtol=1e-14)


def test_an_update_that_would_be_lost_warns_and_a_running_sum_does_not():
    p = Value(1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        loss = Value(0)
        loss += 1
        loss += p * p
        loss.backward()
        loss -= 1
    with pytest.warns(UserWarning, match=r"p\.data -="):
        p -= 0.1 * p.grad


def test_an_infinite_gradient_warns_once_and_names_the_op():
    a, b = Value(0), Value(0)
    with pytest.warns(RuntimeWarning, match="'sqrt'") as caught:
        ((a + b).sqrt().exp() + (-1 - a).relu() ** 0.5).backward()
    assert len(caught) == 1 and a.grad == math.inf


def test_custom_op_with_a_constant_operand():
    hypot = tg.custom_op("hypot", lambda a, b: (r := math.hypot(a, b), a / r, b / r))
    b = Value(4)
    out = hypot(3, b)
    assert (out.data, out._op, tg.grad(out, b)) == (5, "hypot", 0.8)
    with pytest.raises(NumericError, match=r"hypot\(0.0, 0.0\)"):
        hypot(0, Value(0))


@pytest.mark.parametrize("rule", [lambda x: x, lambda x: (x, 1, 1), lambda x: (x, "1")])
def test_a_malformed_rule_is_named(rule):
    with pytest.raises(TypeError, match="'mine' must return"):
        tg.custom_op("mine", rule)(Value(1))


@pytest.mark.parametrize("op", ["add", "sub", "mul", "truediv", "pow"])
def test_the_short_way_for_two_values_builds_the_node_that_apply_builds(op):
    a, b = Value(1.5), Value(-2)
    quick = getattr(a, f"__{op}__")(b)
    usual = apply(quick._op, quick._rule, a, b)
    for slot in (*Value.__slots__[:-1], "_operands"):
        assert getattr(quick, slot) == getattr(usual, slot)
    with pytest.raises(NumericError, match="is not a finite"):
        getattr(Value(1e308), f"__{op}__")(Value({"sub": -1e308, "truediv": 0}.get(op, 1e308)))
