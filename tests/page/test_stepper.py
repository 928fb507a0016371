import random
import re
from decimal import Decimal

import pytest
from graphs import Node
from support import xor_net

import tinygrad_edu as tg
from tinygrad_edu import Value, backward_steps, topological_order


def shared_node(label="x"):
    x = Value(2, label=label)
    u = 3 * x
    u.label = "u"
    return x, u * u + u


def test_steps_follow_the_topological_order_and_touch_no_grad():
    x, root = shared_node()
    steps = backward_steps(root)
    assert [step.node for step in steps] == tg.topological_order(root)[::-1]
    assert [step.upstream for step in steps] == [1, 1, 13, 39]
    assert "u.grad += 6 × 1   (7 → 13)" in str(steps)
    assert next(steps).node is root and next(steps).node is not root
    assert x.grad == root.grad == 0


def test_whole_numbers_stay_whole_and_a_sum_shows_its_smallest_term():
    a = Value(100, label="a")
    assert "(3 → 1003)" in str(backward_steps(a * 1000 + a * 3))
    for root, written in [
        (Value(1234) - 1233, "1234 − 1233 = 1"),
        (Value(12345678) - 12345677, "12345678 − 12345677 = 1"),
        (Value(100) + Value(0.25), "100 + 0.25 = 100.25"),
        (tg.total([Value(1.0001), Value(-1)]), "1.0001, −1) = 0.0001"),
        (Value(1 / 3) + 1e-200, "0.333 + 1e−200 = 0.333"),
    ]:
        assert next(backward_steps(root))._forward().endswith(written)


def test_a_second_gradient_can_be_added_by_hand_to_the_last_digit():
    rng = random.Random(0)
    for _ in range(200):
        a, b, c = (rng.gauss(0, 1) * 10 ** rng.randint(-1, 1) for _ in range(3))
        x = Value(1, label="x")
        line = re.findall(r"x\.grad \+= (.*)", str(backward_steps((x * a + x * b) * c)))[1]
        numbers = re.findall(r"-?[\d.]+(?:e-?\d+)?", line.replace("−", "-"))
        local, upstream, before, after = map(Decimal, numbers)
        assert abs(before + local * upstream - after) <= Decimal("0.5").scaleb(
            after.as_tuple().exponent
        ), line


def test_steps_keep_the_numbers_of_their_making_and_say_if_those_were_stale(open_page, tmp_path):
    w, x = Value(3, label="w"), Value(2, label="x")
    product = w * x
    by_hand = Value(9, [w], "square")
    by_hand._backward = lambda: setattr(w, "grad", w.grad + 2 * w.data * by_hand.grad)
    root = product + by_hand
    steps, fresh = backward_steps(root), backward_steps(root)
    text, html = str(fresh), fresh.html
    w.data = 1
    assert (str(steps), steps.html) == (text, html) and "has changed" not in html
    assert any(step._forward().endswith("w × x = 3 × 2 = 6") for step in steps)

    product.label = "p"
    stale = backward_steps(root)
    assert str(stale).startswith("A .data has changed since p was computed")
    assert "since p was" in open_page(stale.save_as(tmp_path / "s.html")).inner_text("aside")


def test_the_page_steps_by_buttons_keys_slider_and_play(open_page, tmp_path):
    page = open_page(backward_steps(shared_node()[1]).save_as(tmp_path / "steps.html"))
    layout = page.locator("#n0 text").first.bounding_box()

    def state():
        grads = [page.locator(f"#n{i} text").last.text_content() for i in (0, 1)]
        return page.text_content("#counter"), *grads

    assert state() == ("Step 0 of 4", "grad 0", "grad 0")
    page.click("#next")
    assert state() == ("Step 1 of 4", "grad 0", "grad 1")
    page.keyboard.press("ArrowRight")
    assert state() == ("Step 2 of 4", "grad 0", "grad 13")
    assert page.locator("#lines li").first.text_content() == "u.grad += 6 × 1   (1 → 7)"
    page.keyboard.press("End")
    assert state() == ("Step 4 of 4", "grad 39", "grad 13")
    assert page.locator("#n0 text").first.bounding_box() == layout
    page.keyboard.press("ArrowLeft")
    page.click("#previous")
    assert state()[0] == "Step 2 of 4"
    page.fill("#position", "3")
    page.click("#play")
    page.wait_for_selector("#counter:has-text('Step 4 of 4')")
    assert page.text_content("#play") == "Play"


def test_labels_stay_text_in_the_page(open_page, tmp_path):
    label = "</script><img src=a>"
    page = open_page(backward_steps(shared_node(label)[1]).save_as(tmp_path / "steps.html"))
    page.keyboard.press("End")
    assert label in page.text_content("#heading") and page.locator("img").count() == 0


def test_the_page_works_inside_a_notebooks_frame(open_page, tmp_path):
    steps = backward_steps(tg.error_flow(xor_net(), [1, 0], 0.4).root)
    path = tmp_path / "notebook.html"
    path.write_text(f"<!doctype html><meta charset=utf-8>{steps._repr_html_()}", "utf-8")
    frame = open_page(path).frame_locator("iframe")
    frame.locator("#next").click()
    assert "f.grad += 0.6 × 1" in frame.locator("#lines").text_content()


def chain(n):
    x, y = Value(0.5, label="x"), Value(1)
    for _ in range(n):
        y = y * x + 1
    return y


def written_out_net():
    x = [Value(v) for v in (1, -2, 0.5)]
    h = [sum(Value(0.1 * (i - j)) * v for j, v in enumerate(x)).tanh() for i in range(4)]
    return sum(Value(i - 1.5) * v for i, v in enumerate(h))


def net(n_inputs, n_hidden):
    model = tg.MLP(n_inputs, [n_hidden, 1], activation="tanh", seed=0)
    return tg.error_flow(model, ([0.5, -1, 2] * 3)[:n_inputs], 0.4).root


# For each step: the boxes that are lit and in view, the height of their text, and what is said.
WALK = """(n) => range(n ?? lastPosition()).map((i) => {
    show(i + 1);
    const view = $("graph").getBoundingClientRect();
    const lit = [...document.querySelectorAll(".current, .receiving")].filter((box) => {
        const { left, right, top, bottom } = box.getBoundingClientRect();
        return left >= view.left && right <= view.right && top >= view.top && bottom <= view.bottom;
    });
    const name = document.querySelector(".current .name");
    return {
        lit: Object.fromEntries(lit.map((box) => [box.id, box.lastChild.textContent])),
        pixels: parseFloat(getComputedStyle(name).fontSize) * name.getScreenCTM().a,
        cut: !$("close-up").hidden && $("close-up").textContent.includes(" of "),
        lines: $("lines").children.length,
    };
})"""
# The labels of this step's arrows through which another arrow runs.
STRUCK_OUT = """() => [...document.querySelectorAll(".active text")].filter((label) => {
    const { x, y, width, height } = label.getBBox();
    return [...document.querySelectorAll(".active path:first-child")].some((path) =>
        path.parentNode !== label.parentNode && range(100).some((i) => {
            const p = path.getPointAtLength((i / 100) * path.getTotalLength());
            return p.x > x && p.x < x + width && p.y > y && p.y < y + height;
        }));
}).map((label) => label.textContent)"""
LAPTOP, PHONE, CELL = (1280, 720), (375, 553), (640, 520)


def assert_each_step_can_be_read(page, root, n=None):
    ids = {v: f"n{i}" for i, v in enumerate(topological_order(root))}
    for step, seen in zip([*backward_steps(root)][:n], page.evaluate(WALK, n), strict=True):
        gradients = {step.node: step.upstream} | {u.parent: u.after for u in step.updates}
        wanted = {ids[v]: pytest.approx(g, rel=6e-3) for v, g in gradients.items()}
        lit = {box: float(text[5:].replace("−", "-")) for box, text in seen["lit"].items()}
        assert seen["pixels"] >= 10 and seen["lines"] == len(step.updates)
        assert ids[step.node] in lit and lit == {box: wanted[box] for box in lit}
        assert lit == wanted or (seen["cut"] and len(seen["lit"]) > 3)


@pytest.mark.parametrize(
    ("root", "sizes", "n"),
    [
        (chain(8), [LAPTOP, PHONE], None),
        (written_out_net(), [LAPTOP, PHONE], None),
        (net(3, 4), [LAPTOP, PHONE, CELL, (390, 664), (844, 340)], None),
        (net(9, 3), [LAPTOP], 16),  # the output and one unit, as the others are alike
    ],
)
def test_each_step_shows_its_node_and_those_it_feeds_large_enough_to_read(
    root, sizes, n, open_page, tmp_path
):
    page = open_page(backward_steps(root).save_as(tmp_path / "steps.html"))
    for size in sizes:
        page.set_viewport_size(dict(zip(["width", "height"], size)))
        assert_each_step_can_be_read(page, root, n)
        assert page.locator("#graph").bounding_box()["height"] > 240
        extent = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
        assert page.evaluate(extent) == list(size)
        page.evaluate("show(3)")
        assert page.evaluate(STRUCK_OUT) == []


def test_neither_a_swipe_nor_the_forward_pass_shrinks_the_text(open_page, tmp_path):
    root = net(3, 4)
    page = open_page(backward_steps(root).save_as(tmp_path / "steps.html"), *PHONE)
    page.keyboard.press("Shift+ArrowLeft")
    assert_each_step_can_be_read(page, root)
    page.check("#forward")
    assert min(seen["pixels"] for seen in page.evaluate(WALK)) >= 10
    page.fill("#position", "1")
    operands = page.locator("#lines li").all_text_contents()
    assert operands[3:] == ["x₁ = 0.5", "x₂ = −1", "x₃ = 2", "b₁[1] = 0"]
    page.click("#whole")
    page.click("#next")
    assert page.evaluate("inView(level.whole.bounds)")  # the reader zoomed out


def test_the_forward_pass_comes_first_if_asked_for(open_page, tmp_path):
    page = open_page(backward_steps(shared_node()[1]).save_as(tmp_path / "steps.html"))
    page.check("#forward")
    assert page.locator(".value").all_text_contents() == ["value 2", *["value ?"] * 3]
    page.click("#next")
    assert page.text_content("#heading") == "u = 3 × x = 3 × 2 = 6"
    assert page.locator(".value").all_text_contents() == ["value 2", "value 6", *["value ?"] * 2]
    page.fill("#position", "4")
    assert page.text_content("#counter") == "Step 4 of 7"
    assert page.text_content("#n3 .value") == "value 42"
    assert page.text_content("#n1 .grad") == "grad 1"


def test_space_plays_after_a_click_and_a_long_gradient_fits_its_box(open_page, tmp_path):
    page = open_page(backward_steps(shared_node()[1] * -0.000123).save_as(tmp_path / "s.html"))
    page.click("#next")
    page.keyboard.press("Space")
    assert page.text_content("#play") == "Pause"
    page.keyboard.press("Space")
    assert (page.text_content("#play"), page.text_content("#counter")) == ("Play", "Step 2 of 5")
    assert page.text_content("#n3 .grad") == "grad −0.000123"
    text, box = (page.locator(f"#n3 {part}").bounding_box() for part in (".grad", "rect"))
    assert box["x"] < text["x"] < text["x"] + text["width"] < box["x"] + box["width"]


def test_the_graph_pans_and_zooms(open_page, tmp_path):
    page = open_page(backward_steps(chain(20)).save_as(tmp_path / "steps.html"))
    page.click("#whole")
    before = page.locator("#n9 rect").bounding_box()
    assert page.locator(".node").count() == 42 and page.evaluate("inView(level.whole.bounds)")
    page.mouse.move(300, 300)
    page.mouse.down()
    page.mouse.move(340, 320)
    page.mouse.up()
    after = page.locator("#n9 rect").bounding_box()
    assert [after[k] - before[k] for k in "xy"] == pytest.approx([40, 20], abs=1)
    page.keyboard.press("+")
    assert page.locator("#n9 rect").bounding_box()["width"] > 1.25 * before["width"]
    page.click("#follow")
    assert page.evaluate("camera.scale") > 0.7


def test_a_difference_can_be_checked_by_hand_and_its_boxes_round_alike(open_page, tmp_path):
    f, y = Value(1.0000973123), Value(1)
    page = open_page(backward_steps(tg.squared_error(f, y)).save_as(tmp_path / "steps.html"))
    page.check("#forward")
    page.click("#next")
    assert "½(1.0000973 − 1)²" in page.text_content("#heading")
    assert page.text_content("#n0 .value") == "value 1.0000973"
    assert "= f − y = 1.0000973 − 1 = 9.73e−5" in next(backward_steps(f - y))._forward()

    page = open_page(backward_steps(f * 100 + f * 0.25).save_as(tmp_path / "sum.html"))
    page.keyboard.press("End")
    assert page.text_content("#n0 .grad") == "grad 100.25"
    assert page.text_content("#heading") == "f is a leaf. Its gradient is 100.25."


def test_a_page_is_not_saved_under_the_name_of_a_picture(tmp_path):
    with pytest.raises(ValueError, match=r"saved as \.html"):
        backward_steps(shared_node()[1]).save_as(tmp_path / "steps.png")
    assert not list(tmp_path.iterdir())


class Overwriting(Node):
    """Its product has = for +=."""

    def __mul__(self, other):
        out = super().__mul__(other)
        edges = [(self, other.data), (other, self.data)]
        out._backward = lambda: [setattr(v, "grad", slope * out.grad) for v, slope in edges]
        out.__class__ = Overwriting
        return out


def test_the_truth_is_shown_and_where_a_learners_backward_departs_from_it(open_page, tmp_path):
    x = Overwriting(2.0)
    u = x * Node(3.0)
    square = u * u
    root = square + u
    where = "At square, your own backward leaves u.grad at 6, not 13: the op '*' overwrites"
    assert tg.chain_rule(root, x).total == 39 and where in str(tg.chain_rule(root, x))
    root.backward()
    assert f"But .grad holds 18. {where}" in str(tg.chain_rule(root, x))
    steps = backward_steps(root)
    assert "square = u × u has" in str(steps) and "Its gradient is 39." in str(steps)
    assert str(steps).count("your own") == 1 and "has changed" not in str(steps)
    page = open_page(steps.save_as(tmp_path / "steps.html"))
    page.fill("#position", "2")
    assert page.text_content("#departure").startswith(where)
