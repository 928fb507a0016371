import copy
import pickle
import re
from pathlib import Path

import pytest
from models import Recurrent
from support import random_net, xor_net

import tinygrad_edu as tg
from tinygrad_edu import Value, set_notation
from tinygrad_edu.cli import main

SUBSCRIPT = r"[Wwbzhδ][₀-₉]|_out|\bh\b"


class Holder(tg.Module):
    def __init__(self):
        self.body = random_net(0, [2, 2, 1])

    def __call__(self, x):
        return 2 * self.body(x)


def everything(net):
    flow, w = tg.error_flow(net, [1, -1], 3), net.parameters()[0]
    steps, chain = tg.backward_steps(flow.root), tg.chain_rule(flow.root, w)
    set_notation("superscript")  # what is made before follows too
    pictures = (
        tg.draw_flow(flow),
        tg.draw_dot(flow.root),
        tg.draw_network(net, [1, -1], weights=True),
    )
    *early, last = flow.layers[-2:]
    z_for_h = [None] * (len(net.state_dict()) // 2 - 1) + [(last.delta * early[0].z, None)]
    wrong = [(1.37 * last.W.sum() + 0 * net.state_dict()[[*net.state_dict()][0]], None)]
    return [
        *(flow, steps, chain, *(picture.source for picture in pictures)),
        *(tg.compare(net, [1, -1], 3, mine=mine) for mine in (z_for_h, wrong)),
        tg.gradcheck(lambda: net([1, -1]), net.parameters()),
        re.search("const DATA = .*", steps.html)[0].encode().decode("unicode_escape"),
    ]


@pytest.mark.parametrize(
    "make",
    [
        xor_net,
        lambda: random_net(0, [2, 3, 2, 1], output="tanh"),
        lambda: pickle.loads(pickle.dumps(xor_net())),
        lambda: copy.deepcopy(xor_net()),
        Holder,
        Recurrent,
    ],
)
def test_nothing_mixes_the_two_notations(make):
    texts = [*map(str, everything(make()))]
    assert [re.findall(SUBSCRIPT, text) for text in texts] == [[]] * len(texts)
    assert make is Recurrent or all("W⁽¹⁾" in text for text in texts[1:3] + texts[6:])


def test_the_way_down_from_a_saddle_names_weights_in_the_notation():
    set_notation("superscript")
    zeros = tg.MLP.from_weights([([[0]], None), ([0], None)], activation="tanh")
    assert "W⁽¹⁾[1,1] by" in str(tg.curvature(zeros, [1], [1]))


def test_a_pickle_of_the_last_release_follows_the_notation():
    set_notation("superscript")
    net = pickle.loads((Path(__file__).parent / "released/model.pickle").read_bytes())["net"]
    assert "W⁽¹⁾[1,1]" in str(tg.backward_steps(net.parameters()[0] * 2))


def test_keys_labels_and_files_stay_the_same(tmp_path):
    def stored():
        net = xor_net()
        tg.save(net, tmp_path / "net.json")
        labels = [v.label for v in tg.topological_order(tg.error_flow(net, [1, 0], 0).root)]
        rows = [row.name for row in tg.compare(net, [1, 0], 0).rows]
        files = (tmp_path / "net.json").read_bytes(), pickle.dumps(net)
        return [*net.named_parameters()], labels, rows, files

    before = stored()
    set_notation("superscript")
    assert stored() == before and before[0][0] == "W₁[1,1]" and b"Symbol" not in before[3][1]


def test_a_label_of_the_users_is_never_respelled():
    set_notation("superscript")
    b = Value(2, label="b₁")
    assert "∂b₁" in str(tg.chain_rule(b * b, b))
    net = xor_net()
    net.parameters()[0].label = "W₂[1,1]"
    text = str(tg.compare(pickle.loads(pickle.dumps(net)), [1, 0], 0))
    assert "W₂[1,1]" in text and "W⁽¹⁾[1,2]" in text


def test_the_name_of_a_layer_is_not_taken_for_the_letter_of_its_output():
    class Headed(tg.Module):
        def __init__(self):
            self.head, self.out = tg.Layer(2, 2, activation="tanh"), tg.Layer(2, 1, nonlin=False)

        def __call__(self, x):
            return 2 * self.out(self.head(x))

    set_notation("superscript")
    steps = str(tg.backward_steps(tg.error_flow(Headed(), [1, 2], 0).root))
    assert "w·a + b" in steps and "w·h" not in steps


def test_an_unknown_notation_is_refused():
    with pytest.raises(ValueError, match='"subscript" or "superscript", not \'super\''):
        set_notation("super")


def test_the_flag_holds_for_one_command(tmp_path, capsys):
    assert main(["flow", "--notation", "superscript", "--latex", "--out", str(tmp_path)]) == 0
    assert not re.search(SUBSCRIPT, capsys.readouterr().out.replace(str(tmp_path), ""))
    assert r"\mathbf{W}^{(1)}" in (tmp_path / "working.tex").read_text("utf-8")
    assert "W₁" in str(tg.error_flow(xor_net(), [1, 0], 0))


@pytest.mark.parametrize("flags", [["collapse"], ["moons", "--hidden", "2,2", "--epochs", "2"]])
def test_the_lab_follows_the_flag(flags, open_page, tmp_path):
    main(["lab", *flags, "--notation", "superscript", "--out", str(tmp_path / "lab.html")])
    page = open_page(tmp_path / "lab.html", 1400, 800)
    text = page.inner_text("body")
    assert "W⁽" in text and "a⁽" in text and re.findall(SUBSCRIPT, text) == []
    page.locator("#plane").click()
    assert re.search(r"∂L/∂W(⁽¹⁾ = δ⁽¹⁾ x|⁽²⁾ = δ⁽²⁾ a⁽¹⁾)ᵀ", page.inner_text("body"))
