"""Scalar backpropagation for learning and teaching. The names in `__all__` are the public ones."""

from .engine import Value, topological_order
from .errors import NumericError, RecordError
from .graph import grad, jacobian, trace
from .losses import cross_entropy, hinge_loss, l2_penalty, logistic_loss, squared_error
from .nn import MLP, Layer, Module, Neuron
from .ops import custom_op, dot, logsumexp, maximum, mean, minimum, softmax, total
from .optim import SGD, Adam

__all__ = [
    "MLP",
    "SGD",
    "Adam",
    "Layer",
    "Module",
    "Neuron",
    "NumericError",
    "RecordError",
    "Value",
    "cross_entropy",
    "custom_op",
    "dot",
    "grad",
    "hinge_loss",
    "jacobian",
    "l2_penalty",
    "logistic_loss",
    "logsumexp",
    "maximum",
    "mean",
    "minimum",
    "softmax",
    "squared_error",
    "topological_order",
    "total",
    "trace",
]
