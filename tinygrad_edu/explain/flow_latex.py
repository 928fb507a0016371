"""An error flow as a textbook sets it: each formula, then its numbers, then the result."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..nn.activations import activation_title
from ..support import latex
from ..support.arrays import Array
from ..support.latex import DOT, MINUS, ODOT, PLUS, Formula, Latex, display, equation, words
from ..support.symbols import shown, symbol
from .flow_numbers import FlowNumbers as Flow
from .flow_text import NO_LAYERS, conventions, notes, symbols

# For each loss: what one output adds to it, and ∂L/∂f. A capital F or Y is filled in.
_LOSSES = {
    "squared": ("½(F − Y)²", "F − Y"),
    "logistic": ("log(1 + exp(F)) − Y·F", "σ(F) − Y"),
    "hinge": ("max(0, 1 − Y·F)", ""),
}
_L = words("L")


class Term(NamedTuple):
    """A part of a formula, in symbols and in numbers."""

    symbols: Formula
    numbers: Formula


def flow_latex(flow: Flow, blank: bool) -> Latex:
    if blank and flow._wiring:
        raise ValueError("blank=True needs a plain stack of layers, which its weights describe")
    writer, ks = _Writer(flow, blank), range(len(flow.layers))
    givens = [writer.example(), *map(writer.weights, [] if flow._wiring else ks)]
    if blank and any("dots" in row for rows in givens for row in rows):
        raise ValueError(
            "this network is too large for a question, which must show every weight: "
            "blank=True takes up to 6 inputs, and 6 units a layer, or fewer if the numbers are long"
        )
    remarks = conventions(flow) if blank else NO_LAYERS[:1] if not ks else notes(flow)
    told = [row for remark in remarks for row in latex.sentence(remark)]
    backward = [block(k) for k in reversed(ks) for block in (writer.error, writer.gradients)]
    parts = {
        "We are given": [*givens, told * blank],
        "The forward pass is": [*map(writer.forward, ks), writer.loss()],
        "The backward pass is": [*backward, told * (not blank)],
    }
    return Latex(
        "\n".join(
            "\n".join([lead, *(display(rows) for rows in blocks if rows)])
            for lead, blocks in parts.items()
        )
    )


class _Writer:
    """Each method gives the rows of one block. With `blank`, only the givens show numbers."""

    def __init__(self, flow: Flow, blank: bool) -> None:
        self.flow, self.blank = flow, blank

    def worked(self, left: Formula, result: Array, *parts: Term) -> list[str]:
        """left = the parts in symbols = the parts in numbers = the result."""
        answer = [latex.matrix(_rows(result), boxes=self.blank)]
        formula, figures = [part.symbols for part in parts], [part.numbers for part in parts]
        is_news = parts and not self.blank and sum(figures, Formula()).latex != answer[0].latex
        return equation(left, *filter(None, [formula, figures * bool(is_news), answer]))

    def names(self, k: int) -> list[str]:
        """The layer's W, b, z, h and δ, and its input."""
        if self.flow._wiring:
            return ["W", "b", "z", shown(symbol("h")), "δ", "u"]
        return [*symbols(self.flow, k), symbols(self.flow, k - 1)[3] if k else "x"]

    def heading(self, k: int) -> list[str]:
        name = self.flow.layers[k].name
        return latex.sentence(f"{name}, with the input u:") if self.flow._wiring else []

    def example(self) -> list[str]:
        flow = self.flow
        if flow._loss == "cross_entropy" and not flow._wiring:
            return _given(_term("x", flow.x), _term("y", self.one_hot()))
        return _given(_term("x", flow.x), _term("y", flow.y))

    def weights(self, k: int) -> list[str]:
        layer, (W, b, *_) = self.flow.layers[k], self.names(k)
        return _given(_term(W, layer.W), *[_term(b, layer.b)] * layer._has_bias)

    def one_hot(self) -> Array:
        return np.array(np.arange(len(self.flow.layers[-1].h)) == self.flow.y[0], float)

    def forward(self, k: int) -> list[str]:
        layer, (W, b, z, h, _, before) = self.flow.layers[k], self.names(k)
        score = _product(_term(W, layer.W), _term(before, layer.inputs))
        score += [_after(PLUS, _term(b, layer.b))] * layer._has_bias
        if layer._activation == "linear":
            return self.heading(k) + self.worked(_name(h, layer.h), layer.h, *score)
        g = _call(activation_title(layer._activation), _name(z, layer.z))
        rows = self.heading(k) + self.worked(_name(z, layer.z), layer.z, *score)
        return rows + self.stated(_name(h, layer.h), g, layer.h)

    def stated(self, left: Formula, formula: Formula, result: Array) -> list[str]:
        """An equation whose numbers would only repeat the line before."""
        return equation(left, [formula], [latex.matrix(_rows(result), self.blank)])

    def loss(self) -> list[str]:
        flow, loss = self.flow, np.array([self.flow.loss])
        if flow._wiring or callable(flow._loss):
            return self.stated(_L, words("loss(f, y)"), loss)
        f = flow.layers[-1].h
        if flow._loss == "cross_entropy":
            rows = self.stated(_name("p", f), _call("softmax", _name("f", f)), self.softmax())
            formula = words("−") + _name("yᵀ", f) + _call("log", _name("p", f))
            return rows + self.stated(_L, formula, loss)
        form = _LOSSES[flow._loss][0]
        if len(f) == 1:
            return self.worked(_L, loss, _filled(form, _term("f", f), _term("y", flow.y)))
        each = words(form.replace("F", "fᵢ").replace("Y", "yᵢ"))
        each = latex.bracketed(each) if flow._loss == "logistic" else each
        return self.stated(_L, Formula(r"\sum_i ", 1.7) + each, loss)

    def softmax(self) -> Array:
        f = self.flow.layers[-1].h
        return np.asarray(np.exp(f - np.logaddexp.reduce(f)))

    def arriving(self, k: int) -> list[Term]:
        """∂L/∂h of this layer as a formula, if there is one."""
        flow = self.flow
        if flow._wiring:
            return []
        if k + 1 < len(flow.layers):
            above, (W, *_, delta, _) = flow.layers[k + 1], self.names(k + 1)
            return _product(_turned(W, above.W), _term(delta, above.delta))
        if flow._loss == "cross_entropy":
            return [_term("p", self.softmax()), _after(MINUS, _term("y", self.one_hot()))]
        form = "" if callable(flow._loss) else _LOSSES[flow._loss][1]
        return [_filled(form, _term("f", flow.layers[k].h), _term("y", flow.y))] if form else []

    def error(self, k: int) -> list[str]:
        layer, (_, _, z, h, name, _) = self.flow.layers[k], self.names(k)
        delta, by_h = _name(name, layer.delta), latex.partial(_L, _name(h, layer.h))
        given, arriving = Term(by_h, _numbers(layer.upstream)), self.arriving(k)
        if layer._activation == "linear":
            return self.heading(k) + self.worked(delta, layer.delta, *(arriving or [given]))
        g = _call(activation_title(layer._activation) + "′", _name(z, layer.z))
        slope = _after(ODOT if len(layer.z) > 1 else DOT, Term(g, _numbers(layer.slope)))
        rows = self.heading(k) + self.worked(by_h, layer.upstream, *arriving)
        return rows + self.worked(delta, layer.delta, given, slope)

    def gradients(self, k: int) -> list[str]:
        layer, (W, b, _, _, name, before) = self.flow.layers[k], self.names(k)
        delta, rows = _term(name, layer.delta), []
        outer = _product(delta, _turned(before, layer.inputs))
        for weights, gradient, own, parts in [
            (W, layer.dW, np.outer(layer.delta, layer.inputs), outer),
            (b, layer.db, layer.delta, [delta]),
        ][: 1 + layer._has_bias]:
            if not np.allclose(gradient, own, rtol=1e-9, atol=0, equal_nan=True):  # as in a penalty
                parts = [*parts, _after(PLUS, Term(words("other uses"), _numbers(gradient - own)))]
            rows += self.worked(latex.partial(_L, _name(weights, gradient)), gradient, *parts)
        return rows


def _rows(array: Array) -> Array:
    """A vector is a column."""
    return array.reshape(len(array), -1)


def _numbers(array: Array) -> Formula:
    return latex.matrix(_rows(array))


def _name(name: str, array: Array) -> Formula:
    """Its letter is bold unless it stands for one number."""
    plain = words(name)
    bold = re.sub(r"^\w", r"\\mathbf{\g<0>}", plain.latex)
    bold = bold.replace(r"{\delta}", r"\boldsymbol{\delta}")
    return Formula(bold, plain.width + 0.2) if array.size > 1 else plain


def _term(name: str, array: Array) -> Term:
    return Term(_name(name, array), _numbers(array))


def _turned(name: str, array: Array) -> Term:
    return _term(name + "ᵀ" * (array.size > 1), _rows(array).T)


def _call(function: str, argument: Formula) -> Formula:
    return words(f"{function}(") + argument + words(")")


def _after(sign: Formula, term: Term) -> Term:
    return Term(sign + term.symbols, sign + latex.as_factor(term.numbers))


def _product(a: Term, b: Term) -> list[Term]:
    """A plain number needs a dot, and a matrix none."""
    space = Formula(r"\,", 0.2)
    sign = space if "matrix" in a.numbers.latex and "matrix" in b.numbers.latex else DOT
    return [a, Term(space + b.symbols, sign + latex.as_factor(b.numbers))]


def _filled(form: str, f: Term, y: Term) -> Term:
    """A formula of `_LOSSES`."""
    result = Term(Formula(), Formula())
    for before, part in pairwise(["", *re.split("([FY])", form)]):
        term = {"F": f, "Y": y}.get(part, Term(words(part), words(part)))
        numbers = term.numbers if before[-1:] in "(" else latex.as_factor(term.numbers)
        result = Term(result.symbols + term.symbols, result.numbers + numbers)
    return result


def _given(*terms: Term) -> list[str]:
    """Side by side if there is room."""
    each = [term.symbols + latex.EQUALS + term.numbers for term in terms]
    together = sum(latex.joined(Formula(r", \qquad ", 2.5), each), Formula())
    if together.width <= latex.LINE:
        return [together.latex]
    return [row for term in terms for row in equation(term.symbols, [term.numbers])]
