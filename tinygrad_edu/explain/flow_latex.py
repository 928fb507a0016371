"""An error flow as a textbook sets it: each formula, then its numbers, then the result."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..nn.activations import activation_title
from ..support import latex
from ..support.arrays import Array
from ..support.latex import DOT, MINUS, ODOT, PLUS, Formula, Latex, display, equation, words
from ..support.named_losses import LOGISTIC, facts_of, softmax
from ..support.symbols import shown, symbol
from ..support.text import digits_of_sum
from .flow_numbers import FlowNumbers as Flow
from .flow_text import NO_LAYERS, check_question, conventions, loss_formula, notes, symbols

_L = words("L")


class Term(NamedTuple):
    """A part of a formula, in symbols and in numbers."""

    symbols: Formula = Formula()
    numbers: Formula = Formula()


def flow_latex(flow: Flow, blank: bool) -> Latex:
    if blank:
        check_question(flow)
    writer, ks = _Writer(flow, blank), range(len(flow.layers))
    givens = [writer.example(), *map(writer.weights, [] if flow._wiring else ks)]
    if blank and any("dots" in row for rows in givens for row in rows):
        raise ValueError(
            "this network is too large for a question, which must show every weight: "
            "blank=True takes up to 6 inputs, and 6 units a layer, or fewer if the numbers are long"
        )
    remarks = [] if blank else notes(flow) if ks else NO_LAYERS[:1]
    backward = [block(k) for k in reversed(ks) for block in (writer.error, writer.gradients)]
    parts = {
        "We are given": [*givens, latex.sentences(*conventions(flow))],
        "The forward pass is": [*map(writer.forward, ks), writer.output(), writer.loss()],
        "The backward pass is": [*backward, latex.sentences(*remarks)],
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
        self.flow, self.blank, self.facts = flow, blank, facts_of(flow._loss)
        self.y, self.p = flow.y, flow._f  # the target, and what is compared with it
        if self.facts.by_index and flow._positions == 1:
            self.y = np.array(np.arange(len(flow._f)) == flow.y[0], float)
            self.p = softmax(flow._f)
        # Where these two nearly cancel, three digits of each would not give their difference.
        close = [(p, y) for p, y in zip(self.p.tolist(), self.y.tolist()) if abs(p - y) < abs(p)]
        self.digits = max([3, *(digits_of_sum([[p], [-y]])[0] for p, y in close)])

    def worked(self, left: Formula, result: Array, *parts: Term, digits: int = 3) -> list[str]:
        """left = the parts in symbols = the parts in numbers = the result."""
        answer = [latex.matrix(_rows(result), self.blank, digits)]
        formula = [part.symbols for part in parts if part.symbols.latex]
        figures = [part.numbers for part in parts if part.numbers.latex]
        is_news = not self.blank and sum(figures, Formula()).latex != answer[0].latex
        return equation(left, *filter(None, [formula, figures * is_news, answer]))

    def names(self, k: int) -> list[str]:
        """The layer's W, b, z, h and δ, and its input."""
        if self.flow._wiring:
            return ["W", "b", "z", shown(symbol("h")), "δ", "u"]
        return [*symbols(self.flow, k), symbols(self.flow, k - 1)[3] if k else "x"]

    def heading(self, k: int) -> list[str]:
        name = self.flow.layers[k].name
        return latex.sentences(f"{name}, with the input u:") if self.flow._wiring else []

    def example(self) -> list[str]:
        return _given(_term("x", self.flow.x), _term("y", self.y))

    def weights(self, k: int) -> list[str]:
        layer, (W, b, *_) = self.flow.layers[k], self.names(k)
        return _given(_term(W, layer.W), *[_term(b, layer.b)] * layer._has_bias)

    def forward(self, k: int) -> list[str]:
        layer, (W, b, z, h, _, before) = self.flow.layers[k], self.names(k)
        score = _product(_term(W, layer.W), _term(before, layer.inputs))
        score += [_after(PLUS, _term(b, layer.b))] * layer._has_bias
        digits = self.digits if np.array_equal(layer.h, self.p) else 3
        output, rows = _name(h, layer.h), self.heading(k)
        if layer._activation != "linear":
            rows += self.worked(_name(z, layer.z), layer.z, *score)
            score = [Term(_call(activation_title(layer._activation), _name(z, layer.z)))]
        return rows + self.worked(output, layer.h, *score, digits=digits)

    def output(self) -> list[str]:
        """The f of a model that is no plain stack, or the p that cross-entropy makes of f."""
        f, rows = self.flow._f, []
        if self.flow._wiring:
            own = Term(words("the output of the model"))
            rows = self.worked(_name("f", f), f, own, digits=self.digits)
        if self.p is not f:
            above = words("exp") + latex.bracketed(_numbers(f)) + words(" / (")
            parts = [Term(_call("softmax", _name("f", f)), above), *self.summed("exp(F)")]
            parts[-1] = Term(numbers=parts[-1].numbers + words(")"))
            rows += self.worked(_name("p", f), self.p, *parts, digits=self.digits)
        return rows

    def summed(self, form: str) -> list[Term]:
        """The numbers of a sum over the outputs, of which a long one shows its ends."""
        f, y = _rows(self.flow._f), _rows(self.y)
        terms = [self.filled(form, fi, yi).numbers for fi, yi in zip(f, y)]
        terms = terms if len(terms) <= 6 else [*terms[:3], words("…"), terms[-1]]
        return [Term(numbers=piece) for piece in latex.joined(PLUS, terms)]

    def filled(self, form: str, f: Array, y: Array) -> Term:
        """The `term` of a loss, or its slope, with these numbers for its F and Y."""
        terms = {"F": _term("f", f, self.digits), "Y": _term("y", y, self.digits)}
        result, form = Term(), form.replace("·", "⊙" if len(f) > 1 else "·")
        for before, part in pairwise(["", *re.split("([FY])", form)]):
            term = terms.get(part, Term(words(part), words(part)))
            numbers = term.numbers if before[-1:] in "([" else latex.as_factor(term.numbers)
            result = Term(result.symbols + term.symbols, result.numbers + numbers)
        return result

    def loss(self) -> list[str]:
        flow, f, loss = self.flow, self.flow._f, np.array([self.flow.loss])
        if callable(flow._loss) or flow._positions > 1:
            return self.worked(_L, loss, Term(words(loss_formula(flow))))
        if self.facts.by_index:
            formula = words("−") + _name("yᵀ", f) + _call("log", _name("p", f))
            figures = _call("−log", _numbers(self.p[self.y == 1], self.digits))
            return self.worked(_L, loss, Term(formula, figures))
        form = self.facts.term
        if len(f) == 1:
            return self.worked(_L, loss, self.filled(form, f, self.y))
        each = words(form.replace("F", "fᵢ").replace("Y", "yᵢ"))
        each = latex.bracketed(each) if self.facts is LOGISTIC else each  # it has two terms
        return self.worked(_L, loss, Term(Formula(r"\sum_i ", 1.7) + each), *self.summed(form))

    def arriving(self, k: int) -> list[Term]:
        """∂L/∂h of this layer as a formula, if there is one."""
        flow = self.flow
        if flow._wiring:
            return []
        if k + 1 < len(flow.layers):
            above, (W, *_, delta, _) = flow.layers[k + 1], self.names(k + 1)
            return _product(_turned(W, above.W), _term(delta, above.delta))
        if self.facts.by_index:
            return [_term("p", self.p, self.digits), _after(MINUS, _term("y", self.y))]
        if callable(flow._loss):
            return []
        return [self.filled(self.facts.term_slope, flow._f, self.y)]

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


def _numbers(array: Array, digits: int = 3) -> Formula:
    return latex.matrix(_rows(array), digits=digits)


def _name(name: str, array: Array) -> Formula:
    """Its letter is bold unless it stands for one number."""
    plain = words(name)
    bold = re.sub(r"^\w", r"\\mathbf{\g<0>}", plain.latex)
    bold = bold.replace(r"{\delta}", r"\boldsymbol{\delta}")
    return Formula(bold, plain.width + 0.2) if array.size > 1 else plain


def _term(name: str, array: Array, digits: int = 3) -> Term:
    return Term(_name(name, array), _numbers(array, digits))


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


def _given(*terms: Term) -> list[str]:
    """Side by side if there is room."""
    each = [term.symbols + latex.EQUALS + term.numbers for term in terms]
    together = sum(latex.joined(Formula(r", \qquad ", 2.5), each), Formula())
    if together.width <= latex.LINE:
        return [together.latex]
    return [row for term in terms for row in equation(term.symbols, [term.numbers])]
