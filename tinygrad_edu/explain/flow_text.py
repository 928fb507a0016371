"""An error flow in words: the forward pass, then the textbook formula with its numbers."""

import numpy as np

from ..nn.activations import activation_title
from ..nn.weights import matrix_name
from ..support.arrays import Array
from ..support.named_losses import facts_of
from ..support.symbols import shown, symbol
from ..support.text import exact_digits, listing, number, vector
from .flow_numbers import FlowNumbers as Flow
from .notation import layer_name

_MOST_NOTES = 8
_CONVENTIONS = {
    "relu": "The slope of ReLU at 0 is taken as 0.",
    "leaky_relu": "Leaky ReLU is z above 0, and 0.01 z elsewhere. Its slope at 0 is taken as 0.01.",
    "sigmoid": "Here sigmoid(z) = 1 / (1 + exp(−z)).",
    "softplus": "Here softplus(z) = log(1 + exp(z)).",
    "step": "The step is 1 above 0, and 0 elsewhere. Its slope is taken as 0.",
}
NO_LAYERS = [
    "This model calls no Layer or Neuron, so there is no δ to show.",
    "draw_dot(flow.root) shows its Values, and chain_rule(flow.root, w) the way back to a weight.",
]


def story(flow: Flow) -> str:
    forward, backward = _call_by_call(flow) if flow._wiring else (_forward(flow), _backward(flow))
    loss = f"{loss_line(flow)}   for the target y = {vector(flow.y)}"
    forward = [f"x = {vector(flow.x)}", *forward, loss]
    parts = {"Forward": forward, "Backward": backward, "Notes": notes(flow)}
    return "\n\n".join("\n  ".join([title, *lines]) for title, lines in parts.items() if lines)


def loss_formula(flow: Flow) -> str:
    mean = f"the mean over {flow._positions} positions of " * (flow._positions > 1)
    return mean + facts_of(flow._loss).formula


def loss_line(flow: Flow) -> str:
    return f"L = {loss_formula(flow)} = {number(flow.loss)}"


def headline(flow: Flow) -> str:
    """The first layer's gradient as a formula, with its numbers where they fit on a line."""
    if flow._wiring:
        return "δ = ∂L/∂z for each call of a layer, and each weight’s gradient is δ × its input"
    first, last = flow.layers[0], flow.layers[-1]
    if not is_textbook(flow):
        return "δ = (Wᵀ δ of the next layer) ⊙ g′(z), and each weight’s gradient is δ × its input"
    (W, _, z, *_), (w, *_) = symbols(flow, 0), symbols(flow, 1)
    formula = f"∂L/∂{W} = [{error_symbol(flow)} {w} ⊙ g′({z})] xᵀ"
    if first.W.size > 4 or len(flow.x) == 1:
        return formula
    delta = f"{number(last.delta[0])} · {vector(last.W[0])} ⊙ {vector(first.slope)}"
    return f"{formula} = [{delta}] {vector(flow.x)}ᵀ = {_matrix(first.dW)}"


def is_textbook(flow: Flow) -> bool:
    """One hidden layer and one output: the case of δ = (f − y) w₂ ⊙ g′."""
    return len(flow.layers) == 2 and len(flow.layers[-1].z) == 1


def error_symbol(flow: Flow) -> str:
    """The output's δ as a factor in a formula."""
    error = facts_of(flow._loss).error
    if flow.layers[-1]._activation != "linear":
        return symbols(flow, len(flow.layers) - 1)[-1]
    return f"({error})" if " " in error else error


def notes(flow: Flow) -> list[str]:
    """Why the error stops where it does."""
    lines = [] if flow.layers else [*NO_LAYERS]
    for k, layer in enumerate(flow.layers, 1):
        place = "Output" if k == len(flow.layers) else "Hidden unit"
        of_layer = f" of layer {k}" if 2 < len(flow.layers) != k else ""
        for i, z in enumerate(layer.z):
            if state := layer._state(i):
                state = f"it sits {state}" if state.startswith("on") else state
                unit = f"{place} {i + 1}{of_layer}"
                unit = f"In {layer.name}, unit {i + 1}" if flow._wiring else unit
                lines.append(f"{unit} has z = {number(z)}: {state}.")
    if len(lines) > _MOST_NOTES:
        lines[_MOST_NOTES - 1 :] = [f"{len(lines) - _MOST_NOTES + 1} more units are off or flat."]
    return [*filter(None, [why_no_gradient(flow)]), *lines]


def conventions(flow: Flow) -> list[str]:
    """What a question must state besides its numbers, whether or not this example needs it."""
    used = {layer._activation for layer in flow.layers if isinstance(layer._activation, str)}
    lines = [sentence for name, sentence in _CONVENTIONS.items() if name in used]
    lines += facts_of(flow._loss).convention.splitlines()
    givens = flow.x, flow.y, *(array for layer in flow.layers for array in (layer.W, layer.b))
    if not all(exact_digits(float(x)) for array in givens for x in array.flat):
        lines.append("Some givens are shown rounded, so results from them may differ a little.")
    return lines


def check_question(flow: Flow) -> None:
    """Refuse a flow that could not be worked out from its numbers and `conventions`."""
    if flow._wiring:
        raise ValueError("blank=True needs a plain stack of layers, which its weights describe")
    if any(map(callable, [flow._loss, *(layer._activation for layer in flow.layers)])):
        raise ValueError(
            "a question cannot state an activation or a loss that is a Python function. "
            'For blank=True give them by name, such as "tanh" and "squared"'
        )


def why_no_gradient(flow: Flow) -> str:
    """The reason if every gradient is 0, else ""."""
    if flow._wiring or any(layer.dW.any() or layer.db.any() for layer in flow.layers):
        return ""
    last = flow.layers[-1]
    if last.delta.any():
        reason = "each is δ times an input, and one of the two is 0 for every weight"
    elif last.upstream.any():
        reason = "the output's activation is flat here, so the error stops at once"
    else:
        reason = facts_of(flow._loss).flat_because
    return f"Every gradient is 0 because {reason}."


def symbols(flow: Flow, k: int) -> list[str]:
    """What layer k calls its W, b, z, h and δ."""
    n = len(flow.layers)
    W, b = matrix_name(k + 1, n, len(flow.layers[k].z)), symbol("b", k + 1)
    return [shown(name) for name in (W, b, *(layer_name(letter, k, n) for letter in "zhδ"))]


def _forward(flow: Flow) -> list[str]:
    lines, before = [], "x"
    for k, layer in enumerate(flow.layers):
        W, b, z, h, _ = symbols(flow, k)
        score = f"{W} {before}" + (f" + {b}" if layer._has_bias else "")
        if layer._activation == "linear":
            lines.append(f"{h} = {score} = {vector(layer.h)}")
        else:
            lines.append(f"{z} = {score} = {vector(layer.z)}")
            lines.append(f"{h} = {activation_title(layer._activation)}({z}) = {vector(layer.h)}")
        before = h
    return lines


def _backward(flow: Flow) -> list[str]:
    lines = []
    for k, layer in reversed(list(enumerate(flow.layers))):
        W, b, z, h, delta = symbols(flow, k)
        formula, figures = f" ⊙ g′({z})", f" ⊙ {vector(layer.slope)}"
        if h == "f":
            error = facts_of(flow._loss).error
            if layer._activation == "linear":
                line = f"{delta} = {error}"
            else:
                line = f"{delta} = ({error}){formula} = {vector(layer.upstream)}{figures}"
        elif is_textbook(flow):
            after = flow.layers[k + 1]
            line = f"{delta} = {error_symbol(flow)} {symbols(flow, 1)[0]}{formula}"
            line += f" = {number(after.delta[0])} · {vector(after.W[0])}{figures}"
        else:
            next_W, *_, next_delta = symbols(flow, k + 1)
            line = (
                f"{delta} = ({next_W}ᵀ {next_delta}){formula} = {vector(layer.upstream)}{figures}"
            )
        lines.append(f"{line} = {vector(layer.delta)}")
        before = symbols(flow, k - 1)[3] if k else "x"
        lines.append(f"    ∂L/∂{W} = {delta} {before}ᵀ = {_matrix(layer.dW)}")
        if layer._has_bias:
            lines.append(f"    ∂L/∂{b} = {delta} = {vector(layer.db)}")
    return lines


def _call_by_call(flow: Flow) -> tuple[list[str], list[str]]:
    """Both passes of a model that is no plain MLP."""
    assert flow._wiring
    forward, backward, h = [], [], shown(symbol("h"))
    for layer in flow.layers:
        g, product = "Wx + b", ""
        if layer._activation != "linear":
            g = f"{activation_title(layer._activation)}({g})"
            product = f" ⊙ g′(z) = {vector(layer.upstream, 4)} ⊙ {vector(layer.slope, 4)}"
        size = number(float(np.linalg.norm(layer.delta)))
        forward.append(f"{layer.name}: {h} = {g} = {vector(layer.h)}")
        delta = f"δ = ∂L/∂{h}{product} = {vector(layer.delta, 4)}"
        backward.append(f"{layer.name}: {delta}, size {size}")
    sizes = [number(link.error) for link in reversed(flow._wiring.links) if link.short_cut]
    cuts = [f"Along the short cuts goes an error of size {listing(sizes)}."] if sizes else []
    return forward, backward[::-1] + cuts


def _matrix(rows: Array) -> str:
    return vector(rows[0]) if len(rows) == 1 else f"[{listing((vector(r, 4) for r in rows), 4)}]"
