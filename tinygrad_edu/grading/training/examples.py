"""The data of a watched loop. They are checked against the model, and a row is found by value."""

from typing import Any

import numpy as np

from ...foreign.errors import ReadError, TheirError
from ...foreign.network import Network, NoOutput, call_of
from ...foreign.nodes import rows_in
from ...foreign.stack import input_width, read_stack
from ...support.arrays import Array
from ...support.text import count, vector

_OR_WITHOUT = "To watch the loop without judging its loss, leave X and y out."


class Examples:
    """`kind` is "numbers", "two classes" (for each output) or "classes" (one for all outputs).

    It is "" if the outputs cannot be paired with the targets. `is_plain` says that the model's
    output is surely the prediction, of which the loop cannot have picked a part.
    """

    def __init__(self, network: Network, X: Any, y: Any) -> None:
        rows, self.y = rows_in(X, "X", network.roles), rows_in(y, "y", network.roles)
        if len(rows) != len(self.y):
            raise ValueError(
                f"X has {count(len(rows), 'row')}, but y has {len(self.y):,}. Each example must be "
                "a row: if yours are columns, pass X.T and y.T"
            )
        self.X, self.sizes = rows, {row.size for row in rows}
        self._places: dict[int, int] = {}  # -1 for a row that stands twice with other targets
        for k, row in enumerate(rows):
            first = self._places.setdefault(key := _key(row), k)
            if first >= 0 and not np.array_equal(self.y[first], self.y[k]):
                self._places[key] = -1
        self.n_classes, self.kind, self.is_plain = 0, "", False
        if call_of(network.model) and (results := _results_for(network, rows[0])):
            fits = results[0].squeeze().shape == self.y[0].squeeze().shape
            is_one_row = results[0].size == np.atleast_1d(results[0]).shape[-1]
            self.is_plain = len(results) == 1 and (fits or is_one_row)
            self._read_targets(results[0])

    def find(self, inputs: Array) -> list[int] | None:
        """The place in X of each row of a call's inputs, or None unless they are rows of X."""
        (size, *others) = self.sizes
        size = inputs.size if others else size
        layouts = [inputs, inputs.T] if inputs.ndim == 2 else [inputs]
        for rows in (layout.reshape(-1, size) for layout in layouts if inputs.size % size == 0):
            if _key(rows[0]) in self._places:
                return [self._places.get(_key(row), -1) for row in rows]
        return None

    def _read_targets(self, outputs: Array) -> None:
        values = np.concatenate([row.ravel() for row in self.y])
        n, k = self.y[0].size, outputs.shape[-1] if outputs.ndim else 1
        k = outputs.size if n == 1 else k
        are_whole = bool((values == values.round()).all())
        if outputs.size == n:
            self.kind = _kind_of(values, [row.sum() for row in self.y], n)
            self.n_classes = n * (self.kind == "classes")
        elif are_whole and outputs.size == n * k and values.max() < k:
            self.kind, self.n_classes = "classes", k
        elif self.is_plain:
            classes = f" As class indices they must lie in 0 to {k - 1}." * (are_whole and k > 1)
            raise ValueError(
                f"the model gives {count(outputs.size, 'output')} for a row, but y has "
                f"{count(n, 'target')} for it, up to {values.max():g}.{classes} "
                f"Give y as the loss gets it. {_OR_WITHOUT}"
            )


def _kind_of(values: Array, sums: list[Any], n_outputs: int) -> str:
    if n_outputs > 1 and values.min() >= 0 and np.allclose(sums, 1, atol=1e-4):
        return "classes"
    is_binary = np.isin(values, (0, 1)).all() or np.isin(values, (-1, 1)).all()
    return "two classes" if is_binary else "numbers"


def _results_for(network: Network, row: Array) -> list[Array]:
    """What the model gives for a row, or nothing if it takes further arguments, such as a state."""
    errors = []
    with network.borrowed():
        for shaped in row, row.ravel(), row[..., None]:  # the loop may reshape its rows
            try:
                network.learn_to_call(shaped)
                outputs = network.run(shaped)
            except (TheirError, ReadError, NoOutput) as error:
                errors.append(error)
            else:
                _check_width(network, row)
                main = network.main_output(outputs)
                is_all = main.size == len(network.numbers(outputs))
                return [main] if is_all else [main, network.numbers(outputs[1:])]
    if "required positional argument" in str(errors[0]):
        return []
    raise ValueError(
        f"the model does not take the first row of X, {vector(row.ravel())}, in any form that was "
        f"tried. Give X as the model gets it. {_OR_WITHOUT} The error was {errors[0]}"
    )


def _check_width(network: Network, row: Array) -> None:
    """A zip would cut the row or the weights short, and raise nothing."""
    width = input_width(network) if network.held.nodes else None
    if width not in (None, row.size) and not network.dialect.holds_arrays:
        stack = read_stack(network, network.weights_of(network.leaves()))
        if stack and stack[0].W.shape[1] != row.size:
            takes = count(stack[0].W.shape[1], "input")
            raise ValueError(f"the model takes {takes}, but a row of X has {row.size}")


def _key(row: Array) -> int:
    """In float32, to which a loop may have rounded it."""
    return hash((row.astype(np.float32) + 0).tobytes())
