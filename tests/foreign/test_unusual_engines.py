"""Right code in an unusual style gets no accusation, and a bug in it gets its true cause."""

import math

import numpy as np

from tinygrad_edu import backward_steps, check_engine, check_network, check_training, compare

NODE = """
class Node:
    def __init__(self, data, parents=()):
        self.data, self.grad, self.parents = data, 0.0, parents

    def __add__(self, other):
        return Node(self.data + other.data, [(self, 1.0), (other, 1.0)])

    def __mul__(self, other):
        return Node(self.data * other.data, [(self, other.data), (other, self.data)])

    def backward(self, upstream=1.0):
        self.grad += upstream
        for parent, slope in self.parents:
            parent.backward(upstream * slope)
"""


def node_class(text, **names):
    exec(text, scope := {"math": math, "__name__": "student", **names})
    return scope["Node"]


class Matrix:
    def __init__(self, data, parents=()):
        self.data, self.parents = np.array(data, float), parents
        self.grad = np.zeros_like(self.data)

    def __add__(self, other):
        return Matrix(self.data + other.data, [(self, lambda g: g), (other, lambda g: g)])

    def __mul__(self, other):
        steps = [(self, lambda g: g * other.data), (other, lambda g: g * self.data)]
        return Matrix(self.data * other.data, steps)

    def __matmul__(self, other):
        steps = [(self, lambda g: g @ other.data.T), (other, lambda g: self.data.T @ g)]
        return Matrix(self.data @ other.data, steps)

    def backward(self, upstream=None):
        upstream = np.ones_like(self.data) if upstream is None else upstream
        upstream = upstream.sum(tuple(range(upstream.ndim - self.data.ndim)))
        spread = tuple(axis for axis, n in enumerate(self.data.shape) if n == 1)
        self.grad = self.grad + (upstream := upstream.sum(spread, keepdims=True))
        for parent, step in self.parents:
            parent.backward(np.asarray(step(upstream)))


class OnlyWhileTraining:
    def __init__(self):
        self.W, self.training = Matrix([[0.3], [0.7]]), True

    def parameters(self):
        return [self.W]

    def __call__(self, x):
        return x @ (self.W if self.training else Matrix(self.W.data))


def test_an_op_may_be_a_function_beside_the_class():
    relu = "def relu(a):\n    return Node(max(a.data, 0.0), [(a, {})])"
    assert check_engine(node_class(NODE + relu.format("1.0 * (a.data > 0)")), require=["relu"])
    slips = check_engine(node_class(NODE + relu.format("1.0"))).slips
    assert [(slip.op, slip.kind) for slip in slips] == [("relu", "derivative")]


def test_a_function_of_ours_is_not_taken_for_their_backward():
    unwritten = NODE.partition("    def backward")[0]
    alone, beside = (
        node_class(unwritten, **ours) for ours in ({}, {"backward_steps": backward_steps})
    )
    assert str(check_engine(alone)) == str(check_engine(beside))


def test_a_lazy_engine_is_not_accused():
    lazy = NODE.replace("self.data + other.data", "None").replace("self.data * other.data", "None")
    report = check_engine(node_class(lazy))
    assert "compute nothing until" in str(report) and not report


def test_a_network_may_build_its_graph_only_while_training():
    net = OnlyWhileTraining()
    assert check_network(net, Matrix([[1.0, 2.0]])).ok and net.training


def test_compare_takes_inputs_as_their_own_tensor():
    assert compare(OnlyWhileTraining(), Matrix([[1.0, 2.0]]), 1.0).ok


def test_a_bias_may_be_a_plain_number_beside_a_matrix():
    class Unit:
        def __init__(self):
            self.b, self.W = Matrix(0.0), Matrix([[0.3], [0.7]])
            self.b.data = 0.5

        def __call__(self, x):
            return x @ self.W + self.b

    with check_training(Unit(), Matrix([[1.0, 2.0]]), [1.0]) as report:
        pass
    assert [slip.kind for slip in report.slips] == ["no_backward"]
