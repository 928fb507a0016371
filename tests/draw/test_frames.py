import re
import shutil
import struct
import subprocess
import xml.etree.ElementTree as ET
from itertools import combinations
from pathlib import Path

import graphs
import pytest
from support import xor_net
from typesetting import pdflatex

from tinygrad_edu import MLP, Value, backward_steps, error_flow, topological_order, total
from tinygrad_edu.cli import main
from tinygrad_edu.support.text import number


def small():
    x = Value(2, label="<x> & y")
    u = 3 * x
    u.label = "u"
    return backward_steps(u * u + u)


def texts(svg, group):
    found = svg.findall(f".//*[@id='{group}']//{{*}}text")
    return {" ".join(t.text.split()): float(t.get("font-size")) for t in found}


def sides(svg, group):
    """Its least and greatest x, then y."""
    box = svg.find(f".//*[@id='{group}']//*[@stroke]")
    numbers = [*map(float, re.findall(r"-?[\d.]+", box.get("points") or box.get("d")))]
    return [(min(along), max(along)) for along in (numbers[::2], numbers[1::2])]


def centre(svg, group):
    return [(low + high) / 2 for low, high in sides(svg, group)]


def frame(steps, words):
    (found,) = [picture for picture in steps._frames() if words in picture.source]
    return ET.fromstring(found.pipe("svg"))


def test_a_frame_shows_its_step_and_the_gradients_so_far_and_nothing_moves(tmp_path):
    paths = small().save_frames(tmp_path / "new" / "folder", "svg")
    assert [path.name for path in paths] == [f"step-0{k}.svg" for k in (1, 2, 3)]  # not the leaf
    frames = [ET.parse(path).getroot() for path in paths]
    assert {(svg.get("width"), svg.get("height")) for svg in frames} == {("960pt", "540pt")}
    assert texts(frames[1], "panel")["u.grad += 6 × 1 (7 → 13)"] == 20
    assert [[*texts(svg, "n0")] for svg in frames[1:3]] == [
        ["<x> & y = 2", "grad 0"],
        ["<x> & y = 2", "grad 39"],
    ]
    for k in range(4):
        centres = [centre(svg, f"n{k}") for svg in frames]
        assert centres == [pytest.approx(centres[0], abs=0.1)] * 3


def test_the_largest_step_of_a_network_fits_the_frame_in_large_type():
    flow = error_flow(MLP(6, [4, 1], activation="tanh", seed=0), [0.5, -1, 2, 0.1, 3, -2], 0.4)
    svg = frame(backward_steps(flow.root), "z₁ = w·x + b has")
    assert (svg.get("width"), svg.get("height")) == ("960pt", "540pt")
    panel = texts(svg, "panel")
    assert sum("+=" in line for line in panel) == 13 and min(panel.values()) >= 18


def test_a_step_in_a_network_stands_out_with_its_value_and_only_its_own_slopes():
    flow = error_flow(MLP(2, [3, 3, 1], activation="tanh", seed=0), [1, 0], 0.4)
    order = topological_order(flow.root)
    node = next(node for node in order if node.label == "z₂[2]")
    svg = frame(backward_steps(flow.root), "z₂[2&#93; = w·h + b has")
    value = f"{flow.layers[1].z[1]:.3g}".replace("-", "−")
    assert any(value in line and size >= 20 for line, size in texts(svg, "panel").items())
    parents = [f"n{order.index(parent)}" for parent in node.parents]
    assert sum(t.text.startswith("×") for t in svg.findall(".//{*}text")) == len(parents) == 7
    for parent in parents:
        assert centre(svg, f"{parent}slope")[1] == pytest.approx(centre(svg, parent)[1], abs=1)
    for a, b in combinations([sides(svg, f"n{k}") for k in range(len(order))], 2):
        assert any(one[1] <= other[0] or other[1] <= one[0] for one, other in zip(a, b))


def test_a_large_graph_gets_a_frame_for_each_box_with_its_numbers():
    graph = graphs.mlp()
    steps = graphs.call(backward_steps, graph)
    assert len([*steps._frames()]) == 5
    svg = frame(steps, "h₂ = tanh(w·h₁ + b): δ = (Wᵀδ) ⊙ g′(z)")
    assert (svg.get("width"), svg.get("height")) == ("960pt", "540pt")
    flow = error_flow(graph[1]["net"], graphs.data(4, 3)[0], graphs.data(4, 1, 2)[0])
    assert {number(2 * delta) for delta in flow.layers[1].delta} <= set(texts(svg, "panel"))


def test_a_pdf_frame_is_the_slide_and_no_more(tmp_path):
    if not shutil.which("pdfinfo"):
        pytest.skip("needs pdfinfo")
    (path,) = backward_steps(Value(1).exp()).save_frames(tmp_path, "pdf")
    assert b" 960 x 540 pts" in subprocess.check_output(["pdfinfo", path])


def test_no_file_is_deleted_and_those_that_look_like_later_frames_are_named(tmp_path):
    others = ["step-40.pdf", "step-02.png", "step-01.pdf", "step-1.png"]
    for name in ["step-01.png", *others]:
        (tmp_path / name).write_text("old")
    with pytest.warns(UserWarning, match="Also there: step-02.png$"):
        (path,) = backward_steps(Value(1).exp()).save_frames(tmp_path)
    assert struct.unpack(">II", path.read_bytes()[16:24]) == (1920, 1080)
    assert all((tmp_path / name).read_text() == "old" for name in others)


@pytest.mark.parametrize(
    ("leaves", "format", "message"),
    [(50, "png", "50 sums"), (2, "gif", "not 'gif'")],
)
def test_a_refusal_leaves_the_folder_as_it_was(leaves, format, message, tmp_path):
    (tmp_path / "step-99.png").write_text("old")
    with pytest.raises(ValueError, match=message):
        backward_steps(total([Value(1) for _ in range(leaves)])).save_frames(tmp_path, format)
    assert [p.name for p in tmp_path.iterdir()] == ["step-99.png"]


def test_the_command_writes_what_is_asked_for_or_refuses_before_it_writes(tmp_path, capsys):
    out = ["--out", str(tmp_path)]
    assert (
        main(["flow", "--hidden", "0", "--input", ",".join("1" * 25), "--frames", "--latex", *out])
        == 2
    )
    assert "more than a frame holds" in capsys.readouterr().err and not [*tmp_path.iterdir()]
    assert main(["flow", "--hidden", "0", "--input", "2", "--frames", "pdf", "--blank", *out]) == 0
    assert len([*tmp_path.glob("frames/step-*.pdf")]) == 2  # L and f
    assert r"\boxed" in (tmp_path / "question.tex").read_text("utf-8")
    assert (tmp_path / "question.pdf").read_bytes().startswith(b"%PDF")


def test_the_manuals_lines_put_frames_into_beamer(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/teaching.md").read_text("utf-8")
    slides = re.findall(r"```latex\n(.*?)```", manual, re.S)[-1]
    (frame,) = backward_steps(Value(1).exp()).save_frames(tmp_path / "frames", "pdf")
    for k in range(2, 9):
        frame.with_name(f"step-{k:02}.pdf").write_bytes(frame.read_bytes())
    (tmp_path / "solution.tex").write_text(error_flow(xor_net(), [1, 0], 0).latex(), "utf-8")
    assert pdflatex(tmp_path, slides, needs="pgffor.sty") > 8
