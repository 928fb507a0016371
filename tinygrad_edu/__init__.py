"""Scalar backpropagation for learning and teaching. The names in `__all__` are the public ones."""

from .engine import Value, topological_order
from .errors import NumericError, RecordError
from .graph import grad, jacobian, trace
from .losses import cross_entropy, hinge_loss, l2_penalty, logistic_loss, squared_error
from .nn import MLP, Layer, Module, Neuron
from .ops import custom_op, dot, logsumexp, maximum, mean, minimum, softmax, total
from .optim import SGD, Adam
from .tape import record
from .train import accuracy, fit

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
    "accuracy",
    "cross_entropy",
    "custom_op",
    "dot",
    "fit",
    "grad",
    "hinge_loss",
    "jacobian",
    "l2_penalty",
    "logistic_loss",
    "logsumexp",
    "maximum",
    "mean",
    "minimum",
    "record",
    "softmax",
    "squared_error",
    "topological_order",
    "total",
    "trace",
]
