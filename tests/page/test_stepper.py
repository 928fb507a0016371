import pytest
from support import xor_net

import tinygrad_edu as tg
from tinygrad_edu import Value, backward_steps, topological_order
from tinygrad_edu.support.text import number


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


# For each step: the boxes that are lit, with their gradient and whether they can be read.
WALK = """() => range(lastPosition()).map((i) => {
    show(i + 1);
    const view = $("graph").getBoundingClientRect();
    const lit = [...document.querySelectorAll(".current, .receiving")].map((box) => {
        const { left, right, top, bottom } = box.getBoundingClientRect();
        const inside = left >= view.left && right <= view.right
            && top >= view.top && bottom <= view.bottom;
        return [box.id, [box.lastChild.textContent, inside && camera.scale > 0.6]];
    });
    return Object.fromEntries(lit);
})"""


@pytest.mark.parametrize("size", [(1280, 720), (360, 640)])
@pytest.mark.parametrize("root", [chain(8), written_out_net(), chain(260)])
def test_each_step_shows_its_node_and_those_it_feeds(root, size, open_page, tmp_path):
    steps, ids = backward_steps(root), {v: f"n{i}" for i, v in enumerate(topological_order(root))}
    page = open_page(steps.save_as(tmp_path / "steps.html"), *size)
    for step, lit in zip(steps, page.evaluate(WALK), strict=True):
        gradients = {step.node: step.upstream} | {u.parent: u.after for u in step.updates}
        assert lit == {ids[v]: [f"grad {number(g)}", True] for v, g in gradients.items()}
    assert page.locator("#graph").bounding_box()["height"] > 250
    assert page.evaluate("document.documentElement.scrollWidth") == size[0]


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
    assert page.locator(".node").count() == 42 and page.evaluate("inView(WHOLE.bounds)")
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


def test_a_huge_graph_is_refused(tmp_path):
    with pytest.raises(ValueError, match="chain_rule"):
        backward_steps(tg.total([Value(1)] * 10_001)).save_as(tmp_path / "b.html")


def test_a_page_is_not_saved_under_the_name_of_a_picture(tmp_path):
    with pytest.raises(ValueError, match=r"saved as \.html"):
        backward_steps(shared_node()[1]).save_as(tmp_path / "steps.png")
    assert not list(tmp_path.iterdir())
