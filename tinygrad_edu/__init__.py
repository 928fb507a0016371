"""Scalar backpropagation for learning and teaching. The names in `__all__` are the public ones."""

from .autodiff.gradients import grad, jacobian, jvp
from .autodiff.hessians import hessian, hvp
from .autodiff.ops import custom_op, dot, logsumexp, maximum, mean, minimum, softmax, total
from .check.compare import compare
from .check.gradcheck import gradcheck
from .data.encoding import Encoding
from .data.model_file import load, load_encoding, save
from .data.table import load_table
from .data.toy import toy_data
from .draw import weights as _weights  # noqa: F401  (it registers its pictures)
from .draw.network_view import draw_network
from .draw.neuron_view import draw_flow
from .draw.scalar_view import draw_dot
from .engine import Value, topological_order
from .explain.chain import chain_rule
from .explain.curvature import curvature
from .explain.diagnosis import diagnose
from .explain.error_flow import error_flow
from .foreign.mirror import trace
from .grading.engine.check_engine import check_engine
from .grading.layer.check_layer import check_layer
from .grading.network.check_network import check_network
from .grading.steps.check_steps import check_steps
from .grading.steps.steps_file import Step
from .grading.training.check_training import check_training
from .layerwise.closed_form import analytic_gradients
from .losses import cross_entropy, hinge_loss, l2_penalty, logistic_loss, squared_error
from .moved import add_aliases as _add_aliases
from .nn import MLP, Embedding, Layer, Module, Neuron
from .optim import SGD, Adam
from .page.lab import lab
from .page.stepper import backward_steps
from .plot.plot_fit import plot_fit
from .plot.plot_training import plot_training
from .support.errors import NumericError, RecordError
from .support.symbols import set_notation
from .tape import record
from .train import accuracy, fit

_add_aliases()

__all__ = [
    "MLP",
    "SGD",
    "Adam",
    "Encoding",
    "Embedding",
    "Layer",
    "Module",
    "Neuron",
    "NumericError",
    "RecordError",
    "Step",
    "Value",
    "accuracy",
    "analytic_gradients",
    "backward_steps",
    "chain_rule",
    "check_engine",
    "check_layer",
    "check_network",
    "check_steps",
    "check_training",
    "compare",
    "cross_entropy",
    "curvature",
    "custom_op",
    "diagnose",
    "dot",
    "draw_dot",
    "draw_flow",
    "draw_network",
    "error_flow",
    "fit",
    "grad",
    "gradcheck",
    "hessian",
    "hinge_loss",
    "hvp",
    "jacobian",
    "jvp",
    "l2_penalty",
    "lab",
    "load",
    "load_encoding",
    "load_table",
    "logistic_loss",
    "logsumexp",
    "maximum",
    "mean",
    "minimum",
    "plot_fit",
    "plot_training",
    "record",
    "save",
    "set_notation",
    "softmax",
    "squared_error",
    "topological_order",
    "total",
    "toy_data",
    "trace",
]
