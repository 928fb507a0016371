"""A student's own graphs in our pictures and checks."""

import math

import pytest
from engines import STYLES, engine
from support import svg_texts

import tinygrad_edu as tg
from tinygrad_edu.foreign.closures import handed_on
from tinygrad_edu.foreign.mirror import Mirror

READABLE = [style for style in STYLES if style != "switch"]


def graph(Value):
    a, b = Value(0.5), Value(0.5)
    return a, b, lambda: (a * b + a.exp()) * b


def grads(style, *nodes):
    return [float(getattr(node, STYLES[style].grad)) for node in nodes]


@pytest.mark.parametrize("style", READABLE)
def test_every_tool_takes_their_nodes_and_leaves_their_gradients(style):
    a, b, f = graph(engine(style))
    out = f()
    getattr(out, STYLES[style].backward)()
    before, da = grads(style, a, b, out), 0.5 * (0.5 + math.exp(0.5))
    nodes, edges = tg.trace(out)
    assert (len(nodes), len(edges)) == (6, 7) and (style == "by value" or {a, b, out} <= nodes)
    chain = tg.chain_rule(out, a)
    assert (chain.count, chain.total) == (2, pytest.approx(da)) and "But" not in str(chain)
    assert [step.upstream for step in tg.backward_steps(out)].count(pytest.approx(da)) == 1
    assert "exp(" in tg.backward_steps(out).html
    texts = svg_texts(tg.draw_dot(out, highlight=a))
    assert f"grad {da:.3g}" in texts and not any("arrows bring" in text for text in texts)
    report = tg.gradcheck(f, [a, b], expected=[da, None])
    assert [row.status for row in report.rows] == ["ok", "ok"] and report.mine.ok
    assert grads(style, a, b, out) == before and getattr(a, STYLES[style].data) == 0.5


def test_a_node_with_no_readable_slopes_still_draws_and_is_checked():
    a, b, f = graph(engine("switch", ("derivative", "exp")))
    (out := f()).backward()
    out._op = "unheard of"
    texts = svg_texts(tg.draw_dot(out))
    assert "grad 1" in texts and not any("nan" in text for text in texts)
    assert [(r.status, r.note) for r in tg.gradcheck(f, [a, b]).rows] == [("wrong", ""), ("ok", "")]
    with pytest.raises(TypeError, match="cannot read the local derivatives"):
        tg.chain_rule(out, a)


@pytest.mark.parametrize(
    ("bug", "words"),
    [
        (("overwrites", "exp"), "the op 'exp' overwrites"),
        (("upstream", "exp"), "the op 'exp' does not multiply its slope by out.grad"),
        (("derivative", "exp"), "the derivative of the op 'exp' is wrong"),
        (("order", "every path"), "how backward() combines them"),
    ],
)
def test_their_bug_is_named_and_marked(bug, words):
    for _ in range(10):  # their parents are a set, whose order varies
        Value = engine("micrograd", bug)
        a = Value(0.5)

        def f(a=a):
            u = a.exp()
            return (u * u + u) * a

        (row,) = tg.gradcheck(f, [a]).rows
        assert row.status == "wrong" and words in row.note and "'*'" not in row.note
    (out := f()).backward()
    if bug[0] != "derivative":
        assert f"But .grad holds {a.grad:.3g}" in str(tg.chain_rule(out, a))
        assert "arrows bring" in tg.draw_dot(out).source


def test_where_the_parents_cannot_be_found_the_error_says_how_to_name_them():
    class Node:
        def __init__(self, data, inputs=()):
            self.data, self.grad, self.inputs = data, 0, inputs

    out = Node(2, [Node(1)])
    for tool in tg.draw_dot, tg.trace, tg.backward_steps:
        with pytest.raises(TypeError, match='_prev, _children, _childs.*parents="'):
            tool(out)
    assert "value 1" in svg_texts(tg.draw_dot(out, parents="inputs"))
    with pytest.raises(TypeError, match="'parent'"):
        tg.draw_dot(out, parent="inputs")


def hand_made_exp(x, push):
    out = tg.Value(math.exp(x.data), (x,), "exp")
    out._backward = lambda: setattr(x, "grad", push(x, out))
    return out


def test_a_closure_of_our_own_that_overwrites_is_the_only_one_blamed():
    a, b = tg.Value(0.5), tg.Value(2)
    report = tg.gradcheck(
        lambda: hand_made_exp(a, lambda x, out: out.data * out.grad) + a * b, [a, b]
    )
    assert (
        report.rows[0].note
        == "the op 'exp' overwrites a gradient where it should add to it (= for +=)"
    )


def test_the_chain_rule_says_when_a_closure_leaves_out_the_gradient_from_above():
    a = tg.Value(0)
    chain = tg.chain_rule(3 * hand_made_exp(a, lambda x, out: x.grad + out.data), a)
    assert chain.total == 3 and "backward() gives 1. At v₂" in str(chain)
    assert "the op 'exp' does not multiply" in str(chain)


def test_closures_that_call_their_parents_in_turn_show_only_their_own_slopes():
    class Node:
        def __init__(self, data, parents=(), step=lambda g: None):
            self.data, self.grad, self._prev, self._backward = data, 0, parents, step

        def __mul__(a, b):
            return Node(
                a.data * b.data, (a, b), lambda g: [a.backward(g * b.data), b.backward(g * a.data)]
            )

        def backward(self, g=1):
            self.grad += g
            self._backward(g)

    a, b = Node(2), Node(3)
    (out := a * b * a).backward()
    assert tg.chain_rule(out, a).total == a.grad == 12 and "backward" not in vars(a)


def test_a_step_of_training_does_not_make_right_gradients_look_wrong():
    a, _, f = graph(engine("micrograd"))
    (out := f()).backward()
    a.data += 0.5
    assert "arrows bring" not in tg.draw_dot(out).source


def test_a_known_op_has_its_true_slopes_and_says_what_theirs_hands_on():
    x = engine("micrograd", ("overwrites", "*"))(2.0)
    u = x * 3
    (out := u * u + u).backward()
    assert tg.chain_rule(out, x).total == 39 != x.grad
    mirror = Mirror()
    square = next(v for v in tg.topological_order(mirror.graph(out)) if v.data == 36)
    assert square.parents == (mirror.found(u),) * 2 and square.local_grads == (6, 6)
    assert handed_on(square, 1.0, {mirror.found(u): 1.0}) == {mirror.found(u): 6}
    assert handed_on(mirror.found(out), 1.0, dict.fromkeys(mirror.found(out).parents, 0.0)) is None


def test_a_name_alone_does_not_make_an_op_known():
    (out := (a := engine("micrograd")(0.5)).exp())._op = "tanh"
    assert tg.chain_rule(out, a).total == pytest.approx(math.exp(0.5))


def test_a_product_with_a_plain_number_is_not_taken_for_a_square():
    class Node:
        def __init__(self, data, parents=(), slopes=()):
            self.data, self.grad, self._prev, self._op = data, 0.0, set(parents), "*"
            self._backward = lambda: [
                setattr(p, "grad", p.grad + d) for p, d in zip(parents, slopes)
            ]

        def __mul__(self, number):
            return Node(self.data * number, [self], [number])

    assert tg.chain_rule((a := Node(2.0)) * 2.0, a).total == 2
