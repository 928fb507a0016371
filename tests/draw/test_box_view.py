import re
import xml.etree.ElementTree as ET

import graphs
import pytest
from graphs import call
from support import svg_texts

from tinygrad_edu import Value, backward_steps, chain_rule, draw_dot, total
from tinygrad_edu.support.text import number


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (graphs.written, {"net.layers[0]", "16 weights", "4 rows × 4 units", "δ = ∂loss/∂z"}),
        (graphs.written, {"inputs: a Value for each of 48 uses", "if you wrote − y, c is −y"}),
        (graphs.autoencoder, {"each from 8 inputs", "5 rows × 2 units", "decoder.layers[1]"}),
        (graphs.residual, {"short cut: 0.664"}),
        (graphs.convolution, {"2 filters at 16 places, sharing weights"}),
        (graphs.gated, {"gru.reset, first turn", "gru.new, last turn", "1.92e−10"}),
        (lambda: graphs.gpt(3), {"gpt.Wq", "gpt.letter", "attention, with the shares h₁₀"}),
        (graphs.chain, {"248 Values: +, sin, *, tanh"}),
        (graphs.dead, {"× 3 dead units: slope 0 in every row"}),
    ],
)
def test_a_picture_tells_what_the_network_is_and_can_be_read_at_1600_pixels(graph, words):
    svg = ET.fromstring(call(draw_dot, graph()).pipe("svg"))
    texts = {(t.text or "").replace("\xa0", " ").strip() for t in svg.findall(".//{*}text")}
    assert words <= texts and "a .grad is not what flows in" not in texts
    assert len(svg.findall(".//*[@class='node']")) <= 60
    assert 13 * 1600 / float(svg.get("width").removesuffix("pt")) >= 11


def test_before_backward_the_boxes_show_values_and_after_a_second_the_weights_are_marked():
    graph = graphs.mlp()
    texts = svg_texts(call(draw_dot, graph, backward=False))
    assert "How loss is computed" in texts and not any("δ" in text for text in texts)
    graph[0].backward()
    graph[0].backward()
    marked = [line for line in call(draw_dot, graph).body if "not what flows in" in line]
    assert len(marked) == 3 and all("net.layers" in line for line in marked)


def test_highlight_lights_the_boxes_of_a_weight_and_opens_one_of_its_units():
    loss, variables = graph = graphs.written(engine=Value)
    w = variables["net"].layers[1][2].w[0]
    picture = call(draw_dot, graph, highlight=w)
    lit = [line for line in picture.body if re.match(r"\tb\d+ \[.*penwidth=2.5", line)]
    names = [re.search("<b>([^ <]*)", line)[1] for line in lit]
    assert names == ["net.layers[1&#93;", "h₂", "f", "ℓ", "loss"]
    texts = svg_texts(picture)
    assert "this path's error" in texts
    row = texts[texts.index("net.layers[1][2].w[0]") :][:4]
    assert (row[1], row[3]) == (number(w.data), number(chain_rule(loss, w).paths[0].product))


@pytest.mark.parametrize("name", ["<b>", "a|b\\", '"&amp;', "</font>"])
def test_names_stay_text_in_a_box(name):
    held = {name: [Value(k) for k in range(40)], "other": Value(1)}
    root = total(v.tanh() for v in held[name]) + held["other"] + Value(1, label=name)
    texts = svg_texts(draw_dot(root))
    assert {f"held[{name!r}]", name} <= set(texts)


def test_a_graph_that_fits_is_drawn_whole_however_deep():
    y = Value(0.5)
    for _ in range(59):
        y = y.sin()
    assert draw_dot(y).source.count("value ") == 60
    assert "stretch" in draw_dot(y.sin()).source


@pytest.mark.parametrize("sizes", [(1, 1), (3, 4, 1)])
def test_after_a_step_of_training_on_a_learners_engine_the_lost_slopes_are_explained(sizes):
    graph = graphs.written(sizes)
    assert "step of training" not in call(draw_dot, graph).source
    graph[1]["net"].layers[0][0].w[0].data -= 0.1
    assert "step of training" in call(draw_dot, graph).source
    with pytest.raises(TypeError, match=r"step of training.*Compute the result again"):
        backward_steps(graph[0])
