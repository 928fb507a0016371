import math
import random

import pytest
from support import random_net, xor_net

import tinygrad_edu as tg
from tinygrad_edu import Value, chain_rule


def xor_chain(name):
    net = xor_net()
    return chain_rule(tg.error_flow(net, [1, 0], 0.4).root, net.named_parameters()[name])


def test_one_path_in_symbols_and_numbers():
    chain = xor_chain("W₁[1,1]")
    assert str(chain) == (
        "∂L/∂W₁[1,1] = ∂L/∂f · ∂f/∂h₁ · ∂h₁/∂z₁ · ∂z₁/∂W₁[1,1] = 0.6 × 1 × 1 × 1 = 0.6"
    )
    assert r"\frac{\partial L}{\partial f}" in chain._repr_latex_()


def every_product(node, wrt):
    if node is wrt:
        return [1.0]
    pairs = zip(node.parents, node.local_grads)
    return [local * rest for parent, local in pairs for rest in every_product(parent, wrt)]


@pytest.mark.parametrize("seed", range(20))
def test_the_largest_paths_the_count_and_the_remainder_match_brute_force(seed):
    net = random_net(seed, [2, 3, 3, 3, 1], random.Random(seed).choice(["tanh", "relu"]))
    root, w = net([1, -0.5]) * net([0.3, 2]), net.parameters()[0]
    products = sorted(every_product(root, w), key=abs, reverse=True)
    chain = chain_rule(root, w, max_paths=4)
    assert [path.product for path in chain.paths] == pytest.approx(products[:4])
    assert [math.prod(path.factors) for path in chain.paths] == pytest.approx(products[:4])
    assert (chain.count, chain.remainder) == (18, pytest.approx(sum(products[4:])))
    assert chain.total == tg.grad(root, w) and w.grad == 0


def test_exponentially_many_paths():
    x = y = Value(1)
    for _ in range(20_000):
        y = 0.75 * y + 0.25 * y
    chain = chain_rule(y, x)
    assert (chain.count, chain.total, chain.remainder) == (2**20_000, 1, pytest.approx(1))
    assert 0.25 not in chain.paths[0].factors
    assert "3.98e6020 paths" in str(chain) and len(str(chain)) < 4000


def test_a_small_remainder_is_not_lost_beside_a_large_path():
    x = Value(1)
    assert chain_rule(1e20 * x + 3 * x, x, max_paths=1).remainder == 3


def test_a_zero_gradient_says_why():
    a, b = Value(2, label="a"), Value(3, label="b")
    assert "no path" in str(chain_rule(a * 2, b))
    assert "cancel" in str(chain_rule(a * b - b * a, a))
    assert "too small" in str(chain_rule(a * 1e-200 * 1e-200, a))
    assert "∂h₂/∂z₂ = 0, as h₂ = ReLU(z₂) at z₂ = 0" in str(xor_chain("W₁[2,1]"))
    assert "at x₂ = 0" in xor_chain("W₁[1,2]").reason
    assert chain_rule(a * b, a).reason == "" and chain_rule(a, a).total == 1


def test_a_label_that_is_a_formula_gets_brackets():
    x = Value(1, label="x")
    a = x + 1
    a.label = "x+1"
    text = str(chain_rule(a * a, x))
    assert "∂(x+1)/∂x" in text and "(x+1) × (x+1)" in text


def test_paths_that_each_underflow_are_not_said_to_vanish_if_their_sum_does_not():
    x = y = Value(1)
    for _ in range(1100):
        y = y * 0.5 + y * 0.5
    chain = chain_rule(y, x)
    assert (chain.total, chain.reason) == (1, "")


def test_a_long_path_is_written_by_its_two_ends():
    x = end = Value(1, label="x")
    for k in range(1, 13):
        end = end * k
        end.label = f"n{k}"
    text = str(chain_rule(end, x))
    assert "∂n9/∂n8 · [4…] · ∂n4/∂n3" in text and "∂n1/∂x = " in text
    assert "= 12 × 11 × 10 × 9 × [4…] × 4 × 3 × 2 × 1 =" in text
