"""The error's way back through any Module, read from the scalar graph of the real `model(x)`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..autodiff.gradients import fresh_gradients
from ..autodiff.rows import flattened
from ..engine import Value, backpropagate, topological_order
from ..guards import warn_if_not_finite
from ..layerwise.calls import Call, Run, run
from ..layerwise.checked_example import as_module, checked_input, checked_target, data_of
from ..layerwise.layer_flow import LayerFlow, layer_flow
from ..losses import Loss, checked_loss, loss_of
from ..nn.activations import curve
from ..support.arrays import Array
from ..support.symbols import symbol
from ..support.text import Printed, picture_of, subscript
from .flow_latex import flow_latex
from .flow_numbers import FlowNumbers
from .flow_text import story
from .notation import input_name, output_name, unit_name
from .wiring import wiring


class Flow(Printed, FlowNumbers):
    def _text(self) -> str:
        return story(self)

    def latex(self, blank: bool = False) -> str:
        """Both passes with their matrices, for the body of a document that loads amsmath.

        With `blank` it is a question: the givens stay, and each answer is an empty box.

        Lines are broken to fit the article class, and a matrix of over six rows or columns shows
        the first three and the last. A number that five digits write in full is exact; others have
        three, or more where f − y would not be seen to add up. Labels stay text, and a character
        that may stop pdflatex is written as [U+4E2D]. A question takes a plain stack with named
        activations and loss, and up to six inputs and units a layer; its picture takes four, in
        four layers.
        """
        return flow_latex(self, blank)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return picture_of(self)._repr_mimebundle_(**options)


class RootNotes(NamedTuple):
    """What `draw_dot(flow.root)` needs and cannot read from the graph."""

    gradients: dict[Value, float]  # of the parameters, whose own .grad is left as it was
    numbers: FlowNumbers  # for the headline, and without the root, which it must not keep alive


ROOT_NOTES = WeakKeyDictionary[Value, RootNotes]()


def error_flow(model: Any, x: Any, y: Any, loss: Loss = "squared") -> Flow:
    """Run one example forward and backward. The model's `.grad` stays as it was."""
    model = as_module(model)
    x, loss = checked_input(model, x), checked_loss(loss, model)
    forward = run(model, x.tolist())
    plain = forward.is_mlp
    y = checked_target(y, forward.result, loss)
    _label(forward, plain)
    targets: list[Any] = y.tolist()  # a loss of the user's own gets plain numbers, as in compare
    if not callable(loss):
        targets = [Value(yi, label=output_name("y", i, len(y))) for i, yi in enumerate(y)]
    root = loss_of(loss, forward.result, targets)
    root.label = "L"

    # The nodes made here keep their gradients. Those from outside get their old ones back.
    own = {*forward.x, *(t for t in targets if isinstance(t, Value))}
    order = topological_order(root)
    leaves = [v for v in order if not v.parents and v._rule is None]
    borrowed = {*model.parameters(), *leaves} - own
    with fresh_gradients(borrowed):
        warn_if_not_finite(order, backpropagate(order))
        gradients = {p: p.grad for p in borrowed}
        layers = [_layer_flow(call) for call in forward.calls]
        joins = None if plain else wiring(forward, root)
    positions = len(forward.outputs) // flattened(forward.result)[1][-1]
    f = np.array(data_of(forward.outputs), float)
    flow = Flow(root.data, root, layers, x, y, loss, joins, positions, f)
    ROOT_NOTES[root] = RootNotes(gradients, replace(flow, root=Value(flow.loss)))
    return flow


def _layer_flow(call: Call) -> LayerFlow:
    layer = call.layer
    inputs, z, h = (np.array(data_of(vs), float) for vs in (call.inputs, call.z, call.h))
    backward = _grads(call.h), curve(layer.activation, z)[1], _grads(call.z)
    flow = layer_flow(layer, call.name, (inputs, z, h), backward, call.path)
    # A weight that is also used elsewhere, in the model or in the loss, gets more than δ × input.
    return replace(flow, dW=np.array(layer.dW), db=np.array(layer.db)) if call.turns == 1 else flow


def _label(forward: Run, plain: bool) -> None:
    """With no activation, z and h are one node, which gets the later name."""
    n = len(forward.calls)
    for i, xi in enumerate(forward.x):
        xi.label = input_name(i)
    for k, call in enumerate(forward.calls):
        owner = call.path + subscript(call.turn) * (call.turns > 1)
        for letter, nodes in ("z", call.z), ("h", call.h):
            for i, node in enumerate(nodes):
                if plain:
                    node.label = unit_name(letter, k, i, n, len(nodes))
                else:
                    node.label = symbol(letter).between(f"{owner}.", f"[{i + 1}]")
    for i, f in enumerate(forward.outputs):
        if isinstance(f, Value) and f.parents:
            f.label = output_name("f", i, len(forward.outputs))


def _grads(values: Sequence[Value]) -> Array:
    return np.array([v.grad for v in values])
