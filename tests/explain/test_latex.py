import re
from dataclasses import replace
from html import unescape
from itertools import product

import numpy as np
import pytest
from models import Recurrent, Tagger
from support import ACTIVATIONS, random_net, svg_texts
from typesetting import article, katex, pdflatex

from tinygrad_edu import MLP, Value, chain_rule, draw_flow, error_flow, l2_penalty, set_notation

LABELS = [
    r"50% of \input{x}", "a_b & #1 $x$ <b> [c]", r"\end{align*}\\", "}{", "^~|'`\"", "x₁²₂ᵀ₃", "₁",
    "Zoë’s α", "中 ð 🙂", "W" * 18, "20 °C for 5 €, £¥§©µ–",
]  # fmt: skip


def exam(x=(1, 2), y=3):
    net = MLP.from_weights([([[1, -1], [2, 1], [-1, 1]], [2, -1, -2]), ([2, -1, 3], 2)])
    return error_flow(net, x, y)


def equations(latex):
    """Each as "left=side=side", with a matrix as [1,2;3,4]."""
    latex = re.sub(r"\\frac\{\\partial L\}\{\\partial (.*?)\} &", r"d\1 &", latex)
    latex = re.sub(r"\\\\\[0.5ex\]\n &", "", latex).replace(r"\\[0.5ex]", "").replace("& =", "=")
    for old, new in (r"\begin{bmatrix}", "["), (r"\end{bmatrix}", "]"), (r"\\", ";"), ("&", ","):
        latex = latex.replace(old, new)
    latex = re.sub(r"\\(mathbf|boldsymbol|mathrm|text|qquad|,)|[{}_ \\]", "", latex)
    return latex.splitlines()


def labelled(label):
    x = Value(1, label=label)
    return chain_rule(x * 3 + x * x, x).latex()


@pytest.fixture(scope="module")
def pieces():
    found, rng = [*map(labelled, LABELS)], np.random.default_rng(0)
    shapes = [[1, 1], [2, 2, 1], [6, 6, 6], [3, 4, 2, 3], [40, 9, 8]]
    losses = ["squared", "logistic", "hinge", "cross_entropy"]
    for k, (sizes, loss) in enumerate(product(shapes, losses)):
        if loss != "cross_entropy" or sizes[-1] > 1:
            set_notation(["superscript", "subscript"][k // 2 % 2])
            net = random_net(k, sizes, ACTIVATIONS[k % 7], "tanh" if k % 3 == 0 else "linear")
            x = rng.normal(size=sizes[0]) * [1, 1e-7][k % 5 == 0]
            flow = error_flow(net, x, 1 if loss == "cross_entropy" else [1] * sizes[-1], loss)
            found += [flow.latex(), chain_rule(flow.root, net.parameters()[0]).latex()]
            found += [flow.latex(blank=True)] if sizes[0] <= 6 else []
    set_notation("subscript")
    x = end = Value(0.3)
    for _ in range(20):
        end = end * end * -1.234e-3 + end.tanh()
    found += [chain_rule(end, x, max_paths=30).latex(), chain_rule(x, end).latex()]
    found += [error_flow(Recurrent(), [1, 2], 1).latex()]
    return [*found, error_flow(Tagger(), [1, 2], [0, 1], "cross_entropy").latex()]


def test_pdflatex_sets_everything_within_the_page(pieces, tmp_path):
    assert pdflatex(tmp_path, article("\n\n".join(pieces))) > 20


def test_katex_sets_everything_and_labels_read_as_typed(pieces):
    seen = katex([piece._repr_latex_() for piece in pieces])
    for k in 0, 1, 2, 3, 8:
        typed = LABELS[k].replace(" ", "")
        assert typed in unescape(seen[k]).replace("∗", "*")


def test_the_working_is_that_done_on_paper():
    lines = equations(exam().latex())
    for line in [
        "z=W1x+b1=[1,-1;2,1;-1,1][1;2]+[2;-1;-2]=[1;3;-1]",
        "f=w2h+b2=[2,-1,3][1;3;0]+2=1",
        "L=tfrac12(f-y)^2=tfrac12(1-3)^2=2",
        "deltaout=f-y=1-3=-2",
        "dh=w2^topdeltaout=[2;-1;3]cdot(-2)=[-4;2;-6]",
        "dW1=deltax^top=[-4;2;0][1,2]=[-4,-8;2,4;0,0]",
    ]:
        assert line in lines


def test_cross_entropy_shows_the_probabilities():
    net = MLP.from_weights([([[0], [np.log(3)]], None)])
    lines = equations(error_flow(net, [1], 0, "cross_entropy").latex())
    assert "deltaout=p-y=[0.25;0.75]-[1;0]=[-0.75;0.75]" in lines


def test_a_penalty_is_not_passed_off_as_delta_times_the_input():
    net = MLP.from_weights([([3], None)])
    flow = error_flow(net, [2], 0, lambda f, y: f + l2_penalty(net.parameters()))
    assert "dw1=deltaoutx+otheruses=1cdot2+3=5" in equations(flow.latex())


def test_a_large_matrix_shows_its_first_entries_and_its_last():
    net = MLP.from_weights([(np.arange(70).reshape(7, 10), None)])
    lines = equations(error_flow(net, [0] * 10, [0] * 7).latex())
    assert any(s.startswith("W1=[0,1,2,cdots,9;") and s.endswith("cdots,69]") for s in lines)


@pytest.mark.parametrize(
    "question", [lambda f: f.latex(blank=True), lambda f: draw_flow(f, blank=True).source]
)
def test_a_question_depends_on_the_givens_and_on_no_answer(question):
    flow = exam()
    for other in exam((0, 0), 6), exam((-5, 1), -100):  # on the kink and with no error; all turned
        assert question(replace(other, x=flow.x, y=flow.y)) == question(flow) != question(other)


def test_a_question_has_a_gap_for_each_answer():
    # z, h, ∂L/∂h and δ of three units; f, L and the output's δ; 13 parameters.
    assert exam().latex(blank=True).count(r"\boxed") == 4 * 3 + 3 + 13
    texts = svg_texts(draw_flow(exam(), blank=True))
    assert {"x₂ = 2", "y = 3", "−2", "L = ______"} <= {*texts} and "−4" not in texts


def test_a_question_that_cannot_show_its_givens_is_refused():
    with pytest.raises(ValueError, match="up to 6"):
        error_flow(MLP(2, [7, 1]), [1, 2], 0).latex(blank=True)
    with pytest.raises(ValueError, match="up to 4"):
        draw_flow(error_flow(MLP(2, [5, 1]), [1, 2], 0), blank=True)
    flow = error_flow(Recurrent(), [1, 2], 0)
    for ask in flow.latex, lambda blank: draw_flow(flow, blank=blank):
        with pytest.raises(ValueError, match="plain stack"):
            ask(blank=True)


def test_degrees_and_euros_are_set_as_they_are():
    assert "U+" not in labelled(LABELS[-1]) and "[U+4E2D]" in labelled("中")


def test_paths_are_numbered_and_none_reads_as_the_whole_gradient():
    x = Value(2, label="x")
    text = "".join(equations(chain_rule(x * x + x, x).latex()))
    assert "=2+2+1=5" in text and "sumover3paths" in text and "direct=1" in text
    assert re.findall(r"path(\d):", text) == ["1", "2", "3"]


def test_short_givens_are_exact_and_a_question_says_when_others_are_rounded():
    short, long = (
        error_flow(MLP.from_weights([([w, 12.25], 0)]), [1, 2], 25) for w in (1.125, 1 / 3)
    )
    for question in lambda f: f.latex(blank=True), lambda f: draw_flow(f, blank=True).source:
        assert "1.125" in question(short) and "12.25" in question(short)
        assert "rounded" in question(long) and "shown rounded" not in question(short)
    assert "deltaout=f-y=25.625-25=0.625" in equations(short.latex())
    assert "deltaout=f-y=24.833-25=-0.167" in equations(long.latex())


@pytest.mark.parametrize(
    ("loss", "y", "working"),
    [
        ("squared", [0, -1], "=tfrac12(0-0)^2+tfrac12(2-(-1))^2=4.5"),
        ("hinge", [-1, 1], "=-[-1;1]odot[[-1;1]odot[0;2]<1]=[1;0]"),
        ("logistic", [0, 1], "=log(1+exp(0))-0cdot0+log(1+exp(2))-1cdot2=0.82"),
        ("cross_entropy", 0, "/(exp(0)+exp(2))=[0.119;0.881]"),
        ("cross_entropy", 0, "=-log(0.119)=2.13"),
    ],
)
def test_each_loss_is_worked_with_its_numbers(loss, y, working):
    latex = error_flow(MLP.from_weights([([[0], [2]], None)]), [1], y, loss).latex()
    assert working in re.sub(r"[,]", "", "".join(equations(latex)))


@pytest.mark.parametrize(
    ("loss", "y", "term"), [("logistic", [0, 1], "σ(f) ="), ("cross_entropy", 0, "p =")]
)
def test_a_question_defines_what_it_uses(loss, y, term):
    flow = error_flow(MLP.from_weights([([[0], [2]], None)]), [1], y, loss)
    assert any(f"Here {term}" in text for text in svg_texts(draw_flow(flow, blank=True)))
    assert "exp" in flow.latex(blank=True).partition("The forward pass")[0]


def test_a_question_about_a_function_that_it_cannot_state_is_refused():
    for g, loss in (lambda z: z * z, "squared"), ("tanh", lambda f, y: f * y):
        flow = error_flow(MLP(1, [1, 1], activation=g), [1], 1, loss)
        with pytest.raises(ValueError, match="by name"):
            flow.latex(blank=True)
        with pytest.raises(ValueError, match="by name"):
            draw_flow(flow, blank=True)


def test_a_model_of_your_own_defines_f_and_works_its_loss():
    text = "".join(equations(error_flow(Recurrent(), [1, 2], 1).latex()))
    assert re.search(r"f=theoutputofthemodel=([-.\d]+).*?L=tfrac12\(f-y\)\^2=tfrac12\(\1-1\)", text)


def test_a_sum_of_paths_is_seen_to_add_up():
    x = Value(1, label="x")
    chain = chain_rule(x * 100 + x * 0.25, x)
    assert "100 + 0.25 = 100.25" in str(chain) and "100 + 0.25 = 100.25" in chain.latex()
    assert "1.2346 + (−1.2341) = 0.0005" in str(chain_rule(x * 1.2346 - x * 1.2341, x))


def test_for_a_notebook_each_block_stands_between_empty_lines(pieces):
    """VS Code reads the text as Markdown, and typesets only such blocks."""
    for piece in pieces:
        blocks = [part for part in piece._repr_latex_().split("\n\n") if "align*" in part]
        assert len(blocks) == piece.count(r"\begin{align*}") > 0
        assert all(b.startswith(r"\begin{align*}") and b.endswith(r"\end{align*}") for b in blocks)
        assert "\n\n" not in piece  # in a document they would add space
