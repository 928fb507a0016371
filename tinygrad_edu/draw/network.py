"""The architecture, as the textbook draws it: circles for units and lines for weights."""

from itertools import product

from ..check.checked_example import layers_of, sizes_of
from ..explain.notation import input_name, output_name, unit_name
from ..nn import Module
from ..nn.activations import activation_title
from ..nn.weights import matrix_name
from ..support.text import count, subscript
from . import style
from .picture import Picture
from .style import GREY, INK, MUTED, stack, text

_MOST_UNITS = 8
_MOST_LAYERS = 6
_DIAMETER, _GAP = 0.7, 0.12  # inches


def draw_network(model: Module) -> Picture:
    """Draw the units of each layer, with its weight matrix and activation marked."""
    layers = layers_of(model)
    n, sizes = len(layers), sizes_of(layers)
    matrices = [matrix_name(k, n, width) for k, width in enumerate(sizes)]
    formula = "x"
    for k, layer in enumerate(layers, 1):
        formula = f"{matrices[k]} {formula}" + f" + b{subscript(k)}" * bool(layer.neurons[0].b)
        if layer.activation != "linear":
            formula = f"g({formula})"
        elif k < n:
            formula = f"({formula})"
    columns = list(range(n + 1)) if n <= _MOST_LAYERS else [0, 1, 2, n - 2, n - 1, n]
    shape = "-".join(map(str, sizes)) if n <= _MOST_LAYERS else f"{n}-layer"
    picture = style.canvas(
        f"{shape} network, {count(len(model.named_parameters()), 'parameter')}",
        [f"f = {formula}" if n <= 4 else "Each layer computes h = g(W h + b) from the one before."],
        splines="line",
        nodesep=str(_GAP),
        ranksep="1.5" if n < 4 else "0.9",
        outputorder="edgesfirst",
    )

    drawn: dict[int, list[str]] = {}
    for k in columns:
        units: list[int | None] = list(range(sizes[k]))
        if sizes[k] > _MOST_UNITS:
            units[_MOST_UNITS - 3 : -2] = [None]
        drawn[k] = [f"u{k}_{i}" for i in units if i is not None]
        with picture.subgraph(graph_attr={"rank": "same", "label": ""}) as column:
            role = "input" if k == 0 else "output" if k == n else "hidden"
            caption = [text(role, bold=True), text(count(sizes[k], "unit"), MUTED, 13)]
            if k:
                g = activation_title(layers[k - 1].activation)
                caption[1] = text(g if g == "linear" else f"g = {g}", MUTED)
            column.node(f"caption{k}", stack(caption, height=48))
            # A spacer centres the column, and the weights' lines are kept from pulling on it.
            gap = (min(max(sizes), _MOST_UNITS) - len(units)) / 2 * (_DIAMETER + _GAP) + 0.02
            column.node(
                f"spacer{k}", "", shape="box", style="invis", height=str(gap), fixedsize="true"
            )
            for i in units:
                column.node(f"u{k}_{i}", **_unit(k, i, sizes))
            ids = [f"caption{k}", f"spacer{k}", *(f"u{k}_{i}" for i in units)]
            for above, below in zip(ids, ids[1:]):
                column.edge(above, below, style="invis")

    for before, k in zip(columns, columns[1:]):
        if k == before + 1:
            lines = [
                text(matrices[k], size=20, bold=True),
                text(f"{sizes[k]} × {sizes[before]}", MUTED),
            ]
        else:
            lines = [
                text("⋯", size=20),
                text(f"{k - before - 1} more", MUTED),
            ]
        picture.edge(
            f"caption{before}",
            f"caption{k}",
            headlabel=stack(lines),
            color="none",
            dir="none",
            weight="100",
            labelangle="0",
            labeldistance="5.4" if n < 4 else "3.2",
        )
        dashes = {} if k == before + 1 else {"style": "dotted"}
        for ends in product(drawn[before], drawn[k]):
            picture.edge(*ends, dir="none", color=GREY, weight="0", **dashes)
    return picture


def _unit(k: int, i: int | None, sizes: list[int]) -> dict[str, str]:
    n = len(sizes) - 1
    if i is None:
        label = stack([text(f"{sizes[k] - _MOST_UNITS + 1:,} more", MUTED, 13)], bgcolor="white")
        return {"label": label, "shape": "none", "height": str(_DIAMETER), "margin": "0"}
    if k == 0:
        name, fill = input_name(i), "white"
    elif k == n:
        name, fill = output_name("f", i, sizes[k]), style.tint(1)
    else:
        name, fill = unit_name("h", k - 1, i, n), style.tint(-1)
    return {
        "label": f"<{text(name, size=16 if len(name) < 6 else 13)}>", "shape": "circle",
        "width": str(_DIAMETER), "fixedsize": "shape", "style": "filled", "fillcolor": fill,
        "color": INK,
    }  # fmt: skip
