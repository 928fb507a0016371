"""The architecture, as the textbook draws it: circles for units and lines for weights."""

from itertools import pairwise, product
from typing import Any

from ..autodiff.ops import total
from ..explain.notation import input_name, unit_name
from ..explain.wiring import Box, Link, wiring
from ..layerwise.calls import Run, layers_in, run
from ..layerwise.checked_example import as_module, checked_input
from ..nn.activations import activation_title
from ..nn.matrices import LayerBase, plain_layers, sizes_of
from ..nn.weights import matrix_name
from ..support.symbols import reworded, shown, symbol
from ..support.text import count
from . import style
from .call_view import canvas, draw_wiring, heading
from .picture import Picture
from .style import GREY, INK, MUTED, cell, stack, text

_MOST_UNITS = 8
_MOST_LAYERS = 6
_KEY = "A thicker line is a larger weight. Orange is positive, and dashed blue is negative."
_DIAMETER, _GAP = 0.7, 0.12  # inches


def draw_network(
    model: Any, x: Any = None, *, weights: bool = False, title: str | None = None
) -> Picture:
    """Draw a model's layers, and with `weights` their numbers too.

    A Module of your own is run on the example `x`, to see how it joins its layers.

    Without `x`, an example as long as the first layer's input is tried, and if that fails the
    layers are drawn unjoined. Of over 8 units or 6 layers, the first and the last are drawn.
    """
    model = as_module(model)
    if x is not None:
        x = checked_input(model, x).tolist()
    size = count(len(model.named_parameters()), "parameter")
    if layers := plain_layers(model):  # which needs no example
        return _draw_units(layers, size, weights, title)
    held, named = list(layers_in(model)), f"{type(model).__name__}, {size}"
    try:
        forward = run(model, x or [0.5] * (len(held[0][1].neurons[0].w) if held else 1))
    except Exception:
        if x:
            raise
        return _draw_unjoined(held, weights, named if title is None else title)
    if forward.is_mlp:
        return _draw_units(forward.chain, size, weights, title)
    return _draw_calls(forward, weights, named if title is None else title)


def _draw_unjoined(held: list[tuple[str, LayerBase]], weights: bool, title: str) -> Picture:
    picture = canvas(title, ["To see how the layers are joined, use draw_network(model, x)."])
    for k, (path, layer) in enumerate(held):
        picture.node(f"b{k}", _card(Box("call", path), layer, weights))
        if k:
            picture.edge(f"b{k - 1}", f"b{k}", style="invis")
    return picture


def _draw_calls(forward: Run, weights: bool, title: str) -> Picture:
    def call(box: Box) -> str:
        this = forward.calls[box.call]
        return _card(box, this.layer, weights and this.turn == 1)

    def line(link: Link) -> dict[str, str]:
        words = text(" short cut" * link.short_cut, MUTED, 13)
        return {"dir": "none", "color": GREY, "penwidth": "1.5", "label": f"<{words}>"}

    picture = canvas(
        title, [f"As it runs, from top to bottom, on {count(len(forward.x), 'input')}."]
    )
    end = count(len(forward.outputs), "output")
    draw_wiring(picture, wiring(forward, total(forward.outputs)), call, end, line)
    return picture


def _card(box: Box, layer: LayerBase, weights: bool) -> str:
    rows: list[list[str] | str] = [heading(box, len(layer.W), activation_title(layer.activation))]
    if weights:
        rows.append([cell(style.table([_numbers(layer, "W", "b")]), colspan=2)])
    return f"<{style.table(rows, border=1, color=MUTED, cellpadding=4)}>"


def _numbers(layer: LayerBase, W: str, b: str) -> list[str]:
    biases = [cell(style.matrix(b, layer.b[:, None]))] if layer.neurons[0].b else []
    return [cell(style.matrix(W, layer.W)), *biases]


def _draw_units(layers: list[LayerBase], size: str, weights: bool, title: str | None) -> Picture:
    n, sizes = len(layers), sizes_of(layers)
    columns = list(range(n + 1)) if n <= _MOST_LAYERS else [0, 1, 2, n - 2, n - 1, n]
    shape = "-".join(map(str, sizes)) if n <= _MOST_LAYERS else f"{n}-layer"
    picture = style.canvas(
        f"{shape} network, {size}" if title is None else title,
        [_formula(layers)],
        [_legend(layers, columns[1:])] if weights else [],
        splines="line",
        nodesep=str(_GAP),
        ranksep="1.5" if n < 4 else "0.9",
        outputorder="edgesfirst",
    )
    drawn = {k: _draw_column(picture, layers, k) for k in columns}
    largest = max(abs(layer.W).max() for layer in layers)
    for before, k in pairwise(columns):
        _draw_caption_between(picture, layers, before, k)
        W = layers[k - 1].W
        for j, i in product(drawn[before], drawn[k]):
            look = {"color": GREY}
            if k > before + 1:
                look["style"] = "dotted"
            elif weights:
                look = style.arrow(W[i, j], largest) | {"style": "dashed" if W[i, j] < 0 else ""}
            picture.edge(f"u{before}_{j}", f"u{k}_{i}", **(look | {"dir": "none"}), weight="0")
    return picture


def _names(layers: list[LayerBase], k: int) -> tuple[str, str]:
    """The W and b of layer k, counted from 1."""
    return shown(matrix_name(k, len(layers), len(layers[k - 1].neurons))), shown(symbol("b", k))


def _formula(layers: list[LayerBase]) -> str:
    if len(layers) > 4:
        return reworded("Each layer computes h = g(W h + b) from the one before.")
    formula = "x"
    for k, layer in enumerate(layers, 1):
        W, b = _names(layers, k)
        formula = f"{W} {formula} + {b}" if layer.neurons[0].b else f"{W} {formula}"
        if layer.activation != "linear":
            formula = f"g({formula})"
        elif k < len(layers):
            formula = f"({formula})"
    return f"f = {formula}"


def _legend(layers: list[LayerBase], ks: list[int]) -> str:
    rows = [style.table([_numbers(layers[k - 1], *_names(layers, k))]) for k in ks]
    return cell(style.table([[cell(row, align="left")] for row in [text(_KEY, MUTED, 13), *rows]]))


def _draw_column(picture: Picture, layers: list[LayerBase], k: int) -> list[int]:
    """Draw the inputs or layer k, and return the units that there was room for."""
    sizes = sizes_of(layers)
    units: list[int | None] = list(range(sizes[k]))
    if sizes[k] > _MOST_UNITS:
        units[_MOST_UNITS - 3 : -2] = [None]
    role, detail = "input", text(count(sizes[k], "unit"), MUTED, 13)
    if k:
        role = "output" if k == len(layers) else "hidden"
        g = activation_title(layers[k - 1].activation)
        detail = text(g if g == "linear" else f"g = {g}", MUTED)
    # A spacer centres the column, and the weights' lines are kept from pulling on it.
    gap = (min(max(sizes), _MOST_UNITS) - len(units)) / 2 * (_DIAMETER + _GAP) + 0.02
    with picture.subgraph(graph_attr={"rank": "same", "label": ""}) as column:
        column.node(f"caption{k}", stack([text(role, bold=True), detail], height=48))
        column.node(f"spacer{k}", "", shape="box", style="invis", height=str(gap), fixedsize="true")
        for i in units:
            column.node(f"u{k}_{i}", **_unit(k, i, sizes))
        for above, below in pairwise([f"caption{k}", f"spacer{k}", *(f"u{k}_{i}" for i in units)]):
            column.edge(above, below, style="invis")
    return [i for i in units if i is not None]


def _draw_caption_between(picture: Picture, layers: list[LayerBase], before: int, k: int) -> None:
    sizes = sizes_of(layers)
    lines = [text("⋯", size=20), text(f"{k - before - 1} more", MUTED)]
    if k == before + 1:
        name = text(_names(layers, k)[0], size=20, bold=True)
        lines = [name, text(f"{sizes[k]} × {sizes[before]}", MUTED)]
    picture.edge(
        f"caption{before}",
        f"caption{k}",
        headlabel=stack(lines),
        color="none",
        dir="none",
        weight="100",
        labelangle="0",
        labeldistance="5.4" if len(layers) < 4 else "3.2",
    )


def _unit(k: int, i: int | None, sizes: list[int]) -> dict[str, str]:
    n = len(sizes) - 1
    if i is None:
        label = stack([text(f"{sizes[k] - _MOST_UNITS + 1:,} more", MUTED, 13)], bgcolor="white")
        return {"label": label, "shape": "none", "height": str(_DIAMETER), "margin": "0"}
    if k == 0:
        name, fill = input_name(i), "white"
    else:
        name, fill = shown(unit_name("h", k - 1, i, n, sizes[k])), style.tint(1 if k == n else -1)
    return {
        "label": f"<{text(name, size=16 if len(name) < 6 else 13)}>", "shape": "circle",
        "width": str(_DIAMETER), "fixedsize": "shape", "style": "filled", "fillcolor": fill,
        "color": INK,
    }  # fmt: skip
