import pytest
from support import xor_net

import tinygrad_edu as tg
from tinygrad_edu import Value, backward_steps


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


def test_a_big_graph_is_folded_and_a_huge_one_refused(open_page, tmp_path):
    x = Value(1)
    page = open_page(backward_steps(sum(x * i for i in range(100))).save_as(tmp_path / "a.html"))
    page.keyboard.press("End")
    assert "4950" in page.text_content("#heading") and "folded" in page.text_content("#fold")
    with pytest.raises(ValueError, match="chain_rule"):
        backward_steps(tg.total([x] * 10_001)).save_as(tmp_path / "b.html")


def test_on_a_large_graph_the_view_follows_the_current_node_at_a_legible_size(open_page, tmp_path):
    root = tg.error_flow(tg.MLP(2, [4, 4, 1], activation="tanh", seed=0), [1, 2], 1).root
    page = open_page(backward_steps(root).save_as(tmp_path / "steps.html"))
    for position in ("1", "20", "58"):
        page.fill("#position", position)
        box = page.locator(".current text").last.bounding_box()
        assert box["height"] > 11 and 0 < box["x"] < 1000 and 60 < box["y"] < 750
    page.uncheck("#zoom")
    assert page.locator(".current text").last.bounding_box()["height"] < 11


def test_a_page_is_not_saved_under_the_name_of_a_picture(tmp_path):
    with pytest.raises(ValueError, match=r"saved as \.html"):
        backward_steps(shared_node()[1]).save_as(tmp_path / "steps.png")
    assert not list(tmp_path.iterdir())
