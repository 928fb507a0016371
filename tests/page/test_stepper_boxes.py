import re

import graphs
import pytest
from graphs import call

import tinygrad_edu as tg
from tinygrad_edu import Value, backward_steps
from tinygrad_edu.support.text import digits_of_sum, number


@pytest.fixture
def stepper(open_page, tmp_path):
    def stepper(graph, *size, **more):
        return open_page(call(backward_steps, graph).save_as(tmp_path / "s.html"), *size, **more)

    return stepper


def trail(page):
    return page.locator("#trail button").all_text_contents()


def test_next_takes_a_box_and_into_opens_its_units_and_then_their_values(stepper):
    graph = graphs.mlp()
    x, y = graphs.data(4, 3)[0], graphs.data(4, 1, 2)[0]
    layer = tg.error_flow(graph[1]["net"], x, y).layers[1]
    page = stepper(graph)
    for _ in range(4):
        page.click("#next")
    assert page.text_content("#heading") == "h₂ = tanh(w·h₁ + b): δ = (Wᵀδ) ⊙ g′(z)"
    rows = page.locator("#tables tr:nth-child(2)").all_inner_texts()
    slope = 1 - layer.h**2
    wanted = 2 * layer.delta / slope, slope, 2 * layer.delta
    assert [row.split() for row in rows] == [[*map(number, row)] for row in wanted]

    page.click("#into")
    page.keyboard.press("ArrowRight")
    arrives, _, delta = (number(row[1]) for row in wanted)
    lines = page.locator("#lines li").all_text_contents()
    assert lines[0].endswith(f"= {arrives}") and lines[2].endswith(f"= {delta}")
    page.keyboard.press("ArrowDown")
    assert trail(page) == ["All boxes", "h₂", "h₂[1,2]"]
    assert page.text_content("#lines").endswith(f"(0 → {delta})")
    page.click("#next")
    assert page.locator("#lines li").count() == 9
    page.click("#next")  # past the unit's last Value
    assert page.text_content("#counter") == "unit 2 of 16"
    page.click("#trail button")
    assert (trail(page), page.text_content("#counter")) == (["All boxes"], "Step 4 of 8")


def test_the_values_inside_add_up_to_the_gradients_of_backward(stepper):
    graph = graphs.gated(turns=5, width=2)
    page = stepper(graph)
    gradients = page.evaluate("sweptValues().map((value) => value.gradient)")
    assert gradients == pytest.approx([v.grad for v in tg.topological_order(graph[0])])
    cases = [[0, 2, 3], [100, 0.25, 1], [1.0000973, -1, 1], [1 / 3, 1 / 7, -2.2], [1e-9, 3, 1e5]]
    wanted = [[*digits_of_sum([[before], rest])] for before, *rest in cases]
    assert page.evaluate("(cases) => cases.map((c) => digitsOfSum(...c))", cases) == wanted


def test_the_counter_counts_the_turns_that_are_done_and_names_none(stepper):
    page = stepper(graphs.gated(turns=12, width=2))
    while "turn" not in page.text_content("#lines"):
        page.click("#next")
    page.click("#into")
    assert page.text_content("#counter") == "1 of 10 turns"
    assert "turn 11" in page.text_content("#heading")


def test_every_box_of_the_gpt_opens_down_to_its_values_by_touch_on_a_phone(stepper):
    page = stepper(graphs.gpt(3, width=8), 390, 664, touch=True)
    page.tap("#next")
    page.tap(".receiving")
    assert page.text_content("#heading").startswith("ℓ = cross_entropy(f)")
    page.tap(".current")
    page.tap("#n0")
    assert (trail(page), page.text_content("#counter")) == (["All boxes", "ℓ"], "unit 3 of 3")
    page.tap("#out")
    walk = """range(lastPosition()).map((i) => {
        show(i + 1);
        const pixels = 14 * document.querySelector(".current .name").getScreenCTM().a;
        goInto(), goInto();
        const seen = [pixels, trail.length, document.documentElement.scrollWidth];
        goOut(0);
        return seen;
    })"""
    pixels, depths, widths = zip(*page.evaluate(walk))
    assert min(pixels) >= 10 and depths == (3,) * 21 + (2,) * 9 and {*widths} == {390}


def test_a_whole_word_of_the_gpt_is_within_the_limit():
    assert '"inside":' in call(backward_steps, graphs.gpt(14)).html


def test_past_the_limit_a_page_has_boxes_only_and_says_so(stepper, monkeypatch):
    monkeypatch.setattr("tinygrad_edu.page.stepper._MOST_INSIDE", 200)
    page = stepper((tg.total([Value(1).exp() for _ in range(100)]), {}))
    assert re.search("boxes only.* 200 .* 401", page.text_content("#warning"))
    page.click("#next")
    assert page.is_hidden("#into") and "length 10" in page.text_content("#lines")
