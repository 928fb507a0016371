import re
import shutil
import subprocess
import xml.etree.ElementTree as ET

import graphviz
import numpy as np
import pytest
from support import ACTIVATIONS, random_net, svg_texts, xor_net

import tinygrad_edu as tg
from tinygrad_edu import MLP, Value, draw_dot, draw_flow, draw_network, error_flow


def width_in_points(picture):
    return float(ET.fromstring(picture.pipe("svg")).get("width").removesuffix("pt"))


def batch_loss():
    net = MLP(2, [16, 16, 1], seed=0)
    rows = np.random.default_rng(0).normal(size=(100, 2))
    loss = tg.mean(tg.squared_error(net(x), 1) for x in rows)
    loss.backward()
    return net, loss


def test_the_scalar_view_of_xor_shows_this_examples_gradients():
    texts = svg_texts(draw_dot(error_flow(xor_net(), [1, 0], 0.4).root))
    assert texts[texts.index("W₁[1,1]") :][:3] == ["W₁[1,1]", "value 1", "grad 0.6"]
    assert {"grad −1.2", "×(−2)", "×0 blocked", "h₂ = ReLU(z₂)"} <= set(texts)


def test_before_backward_gradients_are_not_computed_and_afterwards_old_ones_are_told_apart():
    x = Value(2, label="x")
    x.grad = 5
    y = x * 3
    assert [t for t in svg_texts(draw_dot(y)) if t.startswith("grad")] == ["grad not computed"] * 2
    y.backward()
    assert {"grad 8", "arrows bring 3"} <= set(svg_texts(draw_dot(y)))


@pytest.mark.parametrize(
    "label", ["W_{1}", "a|b", "<b>", "x\\y", "\\N", "a]", '"&amp;', "</font>", "日本", "end\\"]
)
def test_labels_and_ops_are_drawn_as_typed(label):
    out = tg.custom_op("clip:1", lambda x: (x, 1))(Value(1, label=label))
    out.label = label + "2"
    texts = svg_texts(draw_dot(out, title=label))
    assert texts.count(label) == 2 and any(f"clip:1({label})" in text for text in texts)


def test_control_characters_long_labels_and_infinite_gradients_still_draw():
    x = Value(0, label="a\x00\n\ud800" + "b" * 10_000)
    with pytest.warns(RuntimeWarning):
        (y := x.sqrt()).backward()
    texts = svg_texts(draw_dot(y))
    assert "grad inf" in texts and max(map(len, texts)) < 60


def test_a_pass_by_hand_shows_the_gradients_that_the_values_hold():
    x = Value(2)
    y = (x * 3) ** 2
    y.grad = 1
    y._backward()
    texts = svg_texts(draw_dot(y))
    assert [t for t in texts if "grad " in t or "bring" in t] == [
        "grad 0", "arrows bring 36", "grad 12", "grad 1",
    ]  # fmt: skip


def test_highlight_lights_only_the_paths_to_that_value():
    net = xor_net()
    picture = draw_dot(error_flow(net, [1, 0], 0.4).root, highlight=net.parameters()[0])
    lit = [line for line in picture.body if "penwidth=2.5" in line and "->" not in line]
    assert [re.search("<b>([^ <]*)", line)[1] for line in lit] == [
        "W₁[1,1&#93;",
        "z₁",
        "h₁",
        "f",
        "L",
    ]


def test_big_graphs_fit_a_page_and_say_what_was_folded():
    y = Value(1, label="x")
    for _ in range(10_000):
        y = y + 1
    y.backward()
    wide = error_flow(MLP(784, [64, 10], seed=0), np.linspace(0, 1, 784), 3, "cross_entropy")
    deep = error_flow(MLP(2, [3] * 30 + [1], activation="tanh", seed=0), [1, 2], 0)
    for picture, words in [
        (draw_dot(y), "y = x + Σ 1"),
        (draw_dot(batch_loss()[1]), "100 rows × 16 units"),
        (draw_flow(wide), "61 more units folded"),
        (draw_flow(deep), "28 layers folded"),
        (draw_network(MLP(784, [64, 10])), "777 more"),
    ]:
        assert any(words in text for text in svg_texts(picture))
        assert width_in_points(picture) < 1500  # 14 pt is over 9 px at a width of 1000 px
    with pytest.raises(ValueError, match="draw_flow"):
        draw_dot(y, max_nodes=100_000)


def test_the_neuron_view_of_xor_boxes_the_slope_on_the_kink():
    picture = draw_flow(error_flow(xor_net(), [1, 0], 0.4))
    assert {"z = 0: on the kink, slope taken as 0", "−1.2", "L = 0.18"} <= set(svg_texts(picture))
    boxed = re.findall(r'bgcolor="#FFF3C4"><font[^>]*><b>(.*?)</b>', picture.source)
    assert boxed == ["0"]


@pytest.mark.parametrize("activation", [*ACTIVATIONS, lambda z: z * z])
def test_every_activation_draws(activation):
    net = random_net(0, [2, 2, 1, 2], activation, "sigmoid")
    flow = error_flow(net, [1, -1], [0, 1])
    assert f"L = {flow.loss:.3g}" in svg_texts(draw_flow(flow))
    assert {"W₁", "W₂", "W₃"} <= set(svg_texts(draw_network(net)))


def test_a_3_4_1_network_is_the_textbook_diagram():
    picture = draw_network(MLP(3, [4, 1]))
    assert {"W₁", "w₂", "g = ReLU", "x₃", "h₄", "f"} <= set(svg_texts(picture))
    svg = ET.fromstring(picture.pipe("svg"))
    assert len(svg.findall(".//{*}ellipse")) == 8
    assert len([p for p in svg.findall(".//{*}path") if p.get("stroke") == "#8a919e"]) == 16


@pytest.mark.parametrize(
    ("suffix", "magic"), [("svg", b"<svg"), ("PNG", b"PNG"), ("pdf", b"%PDF"), ("gv", b"digraph")]
)
def test_pictures_save_with_no_dot_on_the_path(suffix, magic, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    path = draw_network(xor_net()).save_as(tmp_path / "new" / f"net.{suffix}")
    assert magic in path.read_bytes()[:400]


def test_a_picture_is_a_digraph_that_renders_and_shows_with_no_dot(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    picture = draw_dot(Value(1).exp(), format="png", rankdir="TB")
    assert isinstance(picture, graphviz.Digraph)
    assert "<svg" in picture._repr_mimebundle_()["image/svg+xml"]
    assert picture.render(tmp_path / "gout", cleanup=True) == str(tmp_path / "gout.png")
    assert [path.read_bytes()[1:4] for path in tmp_path.iterdir()] == [b"PNG"]


def test_a_system_dot_is_preferred_and_its_errors_are_not_ignored(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: "/bin/dot")
    monkeypatch.setattr(
        subprocess,
        "run",
        lambda command, **_: subprocess.CompletedProcess(
            command, 0, b"", f"Error: {command}".encode()
        ),
    )
    with pytest.raises(OSError, match="/bin/dot.*-Tsvg"):
        draw_dot(Value(1)).pipe()


def test_with_no_graphviz_at_all_the_source_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("tinygrad_edu.draw.picture.find_spec", lambda name: None)
    with pytest.raises(OSError, match="Install.*kept in"):
        draw_dot(Value(1)).save_as(tmp_path / "a.svg")
    assert [path.name for path in tmp_path.iterdir()] == ["a.gv"]


def test_highlight_keeps_every_line_of_a_title():
    x = Value(2, label="x")
    texts = svg_texts(draw_dot(3 * x, highlight=x, title="Exercise 1\nFind the path"))
    assert {"Exercise 1", "Find the path"} <= set(texts)
    assert any("(1 path)" in text for text in texts)


def test_a_long_title_is_wrapped_and_loses_no_word():
    picture = draw_dot(3 * Value(2), title="word " * 80)
    assert sum(text.count("word") for text in svg_texts(picture)) == 80
    assert max(text.count("word") for text in svg_texts(picture)) <= 25


@pytest.mark.parametrize(("name", "wrong"), [("title", 3), ("highlight", "w")])
def test_an_argument_of_the_wrong_type_is_named(name, wrong):
    with pytest.raises(TypeError, match=name):
        draw_dot(Value(2), **{name: wrong})
