"""The neuron view: a card for each unit, with δ = upstream × slope worked out on it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..explain.error_flow import Flow
from ..explain.flow_numbers import killer
from ..explain.flow_text import check_question, conventions, error_symbol, headline, why_no_gradient
from ..explain.notation import input_name, unit_name
from ..layerwise.layer_flow import LayerFlow
from ..nn.activations import activation_title
from ..support.arrays import Array
from ..support.named_losses import SQUARED, facts_of
from ..support.symbols import shown, symbol
from ..support.text import count, exact_digits, listing, number, picture_of
from . import style
from .call_view import draw_calls
from .picture import Picture
from .style import INK, KILLER, MUTED, NEUTRAL, cell, stack, table, text

_MOST_CARDS = 4  # in a column
_MOST_LAYERS = 4
_GAP = "______"  # for an answer
_TASK = "Fill in the gaps. g is a unit’s activation, and w·δ is the error that a weight sends back."
_ONE_HOT = "onehot(y) is 1 for the output of class y, and 0 for the others."


class Group(NamedTuple):
    """What one box stands for: a unit, or all the folded units of a layer."""

    id: str
    name: str
    units: list[int]
    folded: bool = False


class Arrow(NamedTuple):
    to: str
    source: str
    error: float
    blocked: bool


def draw_flow(flow: Flow, *, title: str | None = None, blank: bool = False) -> Picture:
    """Draw an `error_flow`. Of a wide layer, the units with the largest δ are drawn.

    With `blank` it is a question: x, y and the weights stay, and all that follows is a gap.

    Up to 4 layers of 4 units are drawn whole. Beyond that it shows three units and three inputs,
    and the first layer and the last two. A model of your own gets a box for each call of a layer,
    up to 34, and otherwise the first 12 and the last 21. An Embedding has no box.
    """
    if not isinstance(flow, Flow):
        raise TypeError("draw_flow takes the result of error_flow(model, x, y)")
    if flow._wiring and not blank:
        return draw_calls(flow, flow._wiring, title)
    flow, n = _erased(flow) if blank else flow, len(flow.layers)
    picture = _canvas(flow, "Which neuron gets the blame?" if title is None else title)

    # columns[k] feeds layer k, so columns[0] is the input and columns[k + 1] is layer k itself.
    columns = [_groups(0, flow.x, [input_name(i) for i in range(len(flow.x))])]
    for k, layer in enumerate(flow.layers):
        names = [shown(unit_name("h", k, i, n, len(layer.z))) for i in range(len(layer.z))]
        columns.append(_groups(k + 1, layer.delta, names))
    _column(picture, columns[0], [_input(flow, group) for group in columns[0]])

    arrows: list[Arrow] = []
    drawn = range(n) if n <= _MOST_LAYERS else [0, n - 2, n - 1]
    for k in drawn:
        layer, sources, groups = flow.layers[k], columns[k], columns[k + 1]
        _column(picture, groups, [_card(flow, k, group, sources) for group in groups])
        arrows += _arrows_from(layer, groups, sources, to_folded=k > 0 and k - 1 not in drawn)
    if n > _MOST_LAYERS:
        picture.node("layers", _folded_layers(flow), shape="box", style="dashed", color=MUTED)
        arrows += _arrows_into(columns[1], flow.layers[0], "layers")
    picture.node("loss", _loss_card(flow))
    arrows += _arrows_into(columns[-1], flow.layers[-1], "loss:w")

    largest = style.largest_finite(arrow.error for arrow in arrows)
    for arrow in arrows:
        dashes = {"style": "dashed"} if arrow.blocked else {}
        look = style.arrow(0 if blank else arrow.error, largest)
        picture.edge(arrow.to, arrow.source, **look, **dashes)
    return picture


picture_of.register(Flow, draw_flow)


class _Question(Flow):
    """A flow of which only the givens are left, so that no colour or note can tell an answer."""


def _canvas(flow: Flow, title: str) -> Picture:
    if isinstance(flow, _Question):
        lines, legend = [_TASK, *[_ONE_HOT] * facts_of(flow._loss).by_index, *conventions(flow)], []
    else:
        lines = [*filter(None, [headline(flow), why_no_gradient(flow)])]
        legend = style.arrow_legend("Arrow = the error w·δ that a weight sends back:")
        legend.append(cell(text("factor that kills δ", size=13), border=2, bgcolor=KILLER))
    gap = "0.75" if len(flow.layers) < 4 else "0.5"
    return style.canvas(title, lines, legend, splines="line", nodesep="0.2", ranksep=gap)


def _erased(flow: Flow) -> Flow:
    check_question(flow)
    widest = max([len(flow.x), *(len(layer.z) for layer in flow.layers)])
    if widest > _MOST_CARDS or len(flow.layers) > _MOST_LAYERS:
        raise ValueError(
            "a question must show every weight, so a blank picture takes up to "
            f"{_MOST_LAYERS} layers, with up to {_MOST_CARDS} inputs and {_MOST_CARDS} units each"
        )
    answers = "inputs", "z", "h", "upstream", "slope", "delta", "dW", "db"
    layers = [
        replace(layer, **{name: getattr(layer, name) * np.nan for name in answers})
        for layer in flow.layers
    ]
    f = flow._f * np.nan
    return _Question(np.nan, flow.root, layers, flow.x, flow.y, flow._loss, None, 1, f)


def _number(flow: Flow, x: float) -> str:
    if not isinstance(flow, _Question):
        return number(x)
    return _GAP if np.isnan(x) else number(x, exact_digits(float(x)) or 3)


def _signed(flow: Flow, x: float, bold: bool = False) -> str:
    return text(_number(flow, x), style.colour(x), bold=bold)


def _groups(column: int, sizes: Array, names: Sequence[str]) -> list[Group]:
    ranked = np.argsort(-abs(sizes), kind="stable").tolist()
    kept = len(ranked) if len(ranked) <= _MOST_CARDS else _MOST_CARDS - 1
    groups = [Group(f"u{column}_{i}", names[i], [i]) for i in sorted(ranked[:kept])]
    if rest := ranked[kept:]:
        groups.append(Group(f"u{column}_rest", f"{len(rest):,} more", rest, folded=True))
    return groups


def _column(picture: Picture, groups: Sequence[Group], labels: Sequence[str]) -> None:
    with picture.subgraph(graph_attr={"rank": "same", "label": ""}) as column:
        for group, label in zip(groups, labels):
            column.node(group.id, label)
        for above, below in zip(groups, groups[1:]):  # keeps the units in order
            column.edge(above.id, below.id, style="invis")


def _sent(layer: LayerFlow, group: Group, source: Group) -> float:
    return float((layer.delta[group.units] @ layer.W[group.units])[source.units].sum())


def _arrows_from(
    layer: LayerFlow, groups: Sequence[Group], sources: Sequence[Group], to_folded: bool
) -> Iterator[Arrow]:
    for group in groups:
        blocked = not layer.slope[group.units].any() and layer.upstream[group.units].any()
        for row, source in enumerate(sources):
            to = "layers" if to_folded else f"{source.id}:in:e"
            tail = f"{group.id}:w" if group.folded else f"{group.id}:w{row}:w"
            yield Arrow(to, tail, _sent(layer, group, source), bool(blocked))


def _arrows_into(groups: Sequence[Group], layer: LayerFlow, source: str) -> list[Arrow]:
    return [Arrow(f"{g.id}:in:e", source, layer.upstream[g.units].sum(), False) for g in groups]


def _input(flow: Flow, group: Group) -> str:
    if group.folded:
        return _folded([group.name, "none is larger"], width=96)
    lines = [
        text("input", MUTED, 13),
        text(f"{group.name} = {_number(flow, flow.x[group.units[0]])}", bold=True),
    ]
    return stack(lines, border=1, style="rounded", color=MUTED, cellpadding=4, port="in", width=96)


def _folded(lines: Sequence[str], width: int = 256) -> str:
    lines = [text(lines[0], bold=True), *(text(line, MUTED, 13) for line in lines[1:])]
    return stack(
        lines, border=1, style="dashed", color=MUTED, cellpadding=4, port="in", width=width
    )


def _card(flow: Flow, k: int, group: Group, sources: Sequence[Group]) -> str:
    layer, i = flow.layers[k], group.units[0]
    if group.folded:
        deltas = abs(layer.delta[group.units])
        sizes = f"|δ| ≤ {number(deltas.max())}"
        if not deltas.all():
            sizes += f"; δ = 0 in {(deltas == 0).sum():,} of them"
        return _folded([f"{group.name} units folded", sizes])

    if k < len(flow.layers) - 1:
        title = f"hidden {i + 1}" if len(flow.layers) == 2 else f"layer {k + 1}, unit {i + 1}"
    else:
        title = "output" if len(layer.z) == 1 else f"output {i + 1}"
    values = f"{group.name} = {_number(flow, layer.h[i])}"
    if layer._activation != "linear":
        values = f"z = {_number(flow, layer.z[i])}      {values}"
    heading = text(f"{title}  ·  {activation_title(layer._activation)}", size=15, bold=True)
    rows: list[list[str] | str] = [
        [cell(heading, colspan=4, bgcolor=style.tint(layer.delta[i]), cellpadding=4)],
        [cell(text(values), colspan=4, cellpadding=3)],
        "<hr/>",
        _weight_row([text(title, MUTED, 12) for title in ("w·δ", "from", "weight", "its grad")]),
    ]
    for row, source in enumerate(sources):
        j = source.units[0]
        figures = [text(_number(flow, layer.W[i, j])), _signed(flow, layer.dW[i, j], bold=True)]
        cells = [_signed(flow, _sent(layer, group, source)), text(source.name, MUTED)]
        rows.append(_weight_row(cells + ([" ", " "] if source.folded else figures), f"w{row}"))
    if layer._has_bias:
        figures = [text(_number(flow, layer.b[i])), _signed(flow, layer.db[i], bold=True)]
        rows.append(_weight_row([" ", text("bias", MUTED), *figures]))
    rows += ["<hr/>", [cell(_delta_table(flow, k, i), colspan=4, port="in")]]
    if not isinstance(flow, _Question) and (state := layer._state(i)):
        words = text(f"z = {number(layer.z[i])}: {state}", size=12, bold=True)
        rows.append([cell(words, colspan=4, cellpadding=4)])
    return f"<{table(rows, border=1, color=MUTED, bgcolor='white', cellpadding=1)}>"


def _weight_row(cells: Sequence[str], port: str = "none") -> list[str]:
    first, source, *figures = cells
    return [
        cell(f" {first}", align="left", port=port, width=80),
        cell(source, align="left", width=44),
        *(cell(f"{figure} ", align="right", width=66) for figure in figures),
    ]


def _delta_table(flow: Flow, k: int, i: int) -> str:
    """δ as a product, in symbols over numbers, with the factor that kills it boxed."""
    layer, last = flow.layers[k], flow.layers[-1]
    if layer is last:
        factors = [(facts_of(flow._loss).error, layer.upstream[i])]
    elif k == len(flow.layers) - 2 and len(last.z) == 1:
        weight = f"{shown(symbol('w', k + 2))}[{i + 1}]"
        factors = [(error_symbol(flow), last.delta[0]), (weight, last.W[0, i])]
    else:
        factors = [("Σ w·δ", layer.upstream[i])]
    if layer is not last or layer._activation != "linear":
        factors.append(("g′(z)", layer.slope[i]))
    zeros = [place for place, (_, value) in enumerate(factors) if value == 0]
    culprits = {"slope": [len(factors) - 1], "upstream": zeros[:1], None: []}
    boxed = culprits[killer(layer.upstream[i], layer.slope[i])]

    symbols, figures = [cell(text("δ", MUTED))], [cell(_signed(flow, layer.delta[i], bold=True))]
    for place, (name, value) in enumerate(factors):
        sign = cell(text("×" if place else "=", MUTED))
        box = {"border": 2, "color": INK, "bgcolor": KILLER} if place in boxed else {}
        symbols += [sign, cell(text(name, MUTED))]
        figures += [sign, cell(text(_number(flow, value), bold=bool(box)), **box)]
    if layer is last and len(factors) == 1 and facts_of(flow._loss) is SQUARED and not boxed:
        f, y = _number(flow, layer.h[i]), _number(flow, flow.y[i])
        figures[-1] = cell(text(f"{f} − ({y})" if flow.y[i] < 0 else f"{f} − {y}"))
    return table([symbols, figures], cellspacing=1)


def _loss_card(flow: Flow) -> str:
    y = listing([_number(flow, yi) for yi in flow.y], 3 + isinstance(flow, _Question))
    rows: list[list[str] | str] = [
        [cell(text("loss", size=15, bold=True), bgcolor=NEUTRAL)],
        [cell(text(facts_of(flow._loss).formula, MUTED))],
        [cell(text(f"L = {_number(flow, flow.loss)}", bold=True))],
        "<hr/>",
        [cell(text(f"y = ({y})" if len(flow.y) > 1 else f"y = {y}"))],
    ]
    if facts_of(flow._loss).by_index:  # classes count from 0, but the cards from 1
        rows.append([cell(text(f"that is, output {flow.y[0] + 1:g}", MUTED, 13))])
    return f"<{table(rows, border=1, color=MUTED, cellpadding=4)}>"


def _folded_layers(flow: Flow) -> str:
    ks = list(range(1, len(flow.layers) - 2))
    lines = [text(f"{count(len(ks), 'layer')} folded", bold=True)]
    for k in ks[:: -(-len(ks) // 12)]:
        size = float(np.linalg.norm(flow.layers[k].delta))
        lines.append(text(f"layer {k + 1}: |δ| = {number(size)}", MUTED, 13))
    return stack(lines)
