"""A user's example (x, y), or a batch of them, checked against any Module."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..autodiff.gradients import grad
from ..autodiff.ops import as_list
from ..autodiff.rows import flattened
from ..engine import Value
from ..foreign import stack as _stack  # noqa: F401  (it tells from_model how to read any network)
from ..foreign.nodes import numbers_in
from ..foreign.roles import Roles
from ..losses import Loss, loss_of
from ..nn import MLP, Module, n_inputs
from ..support.arrays import Array, as_array, as_labels, as_sequences
from .calls import result_of


def as_module(model: Any) -> Module:
    """One of our Modules as it is, and of any other network a copy."""
    return model if isinstance(model, Module) else MLP.from_model(model)


def checked_input(model: Module, x: Any) -> Array:
    nin, numbers = n_inputs(_module(model)), one_row(x, "x")
    if nin not in (None, len(numbers)):
        raise ValueError(f"this network takes {nin} inputs but got {len(numbers)}")
    return numbers


def checked_target(y: Any, result: Any, loss: Loss) -> Array:
    """The targets for this result of a model, as one flat row."""
    shape = flattened(result)[1]
    row = y if len(shape) == 2 else one_row(y, "y")
    return as_labels([row], 1, shape[-1], loss, per_position=len(shape) == 2)[0].ravel()


def checked_batch(model: Module, X: Any, y: Any, loss: Loss) -> tuple[Any, Any]:
    """The rows of inputs and of targets: two arrays, or for sequences two lists of flat rows."""
    inputs, lengths = as_sequences(X, n_inputs(_module(model)))
    shape = output_shape(model, inputs[: lengths[0]])
    targets, counts = as_labels(y, len(lengths), shape[-1], loss, per_position=len(shape) == 2)
    return _in_rows(inputs, lengths), _in_rows(targets, counts)


def output_shape(model: Module, x: Any) -> tuple[int, ...]:
    return flattened(result_of(model, checked_input(model, x).tolist()))[1]


def _in_rows(items: Array, lengths: Any) -> Any:
    if np.ptp(lengths) == 0:
        return items.reshape(len(lengths), -1)
    return [row.ravel() for row in np.split(items, lengths.cumsum()[:-1])]


def loss_and_slopes(loss: Loss, f: Array, y: Array) -> list[float]:
    """L, then ∂L/∂f for each of one example's outputs."""
    outputs = [Value(score) for score in f]
    L = loss_of(loss, outputs[0] if len(outputs) == 1 else outputs, y.tolist())
    return [L.data, *grad(L, outputs)]


def data_of(values: Sequence[Any]) -> list[Any]:
    """The numbers in nodes, be they ours or those of another engine."""
    ours, roles = (v.data if isinstance(v, Value) else v for v in values), Roles()
    return [numbers_in(v, roles) if roles.is_node(v) else v for v in ours]


def one_row(values: Any, name: str) -> Array:
    array = as_array(data_of(as_list(values)), name)
    if Roles().is_node(values):  # their Tensor may be a row or a column
        array = np.atleast_1d(array.squeeze())
    if array.ndim != 1:
        raise ValueError(f"{name} must be one example, not an array of the shape {array.shape}")
    return array


def _module(model: Module) -> Module:
    if not isinstance(model, Module):
        raise TypeError(
            f"expected a Module, such as an MLP, but got {type(model).__name__}. "
            "For any other graph, use gradcheck, chain_rule and draw_dot."
        )
    return model
