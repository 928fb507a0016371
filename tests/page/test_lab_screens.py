"""The lab's page on a laptop, a projector and a phone."""

from itertools import pairwise

import pytest
from labs import MOONS, pixel, trained

OVERFLOWING = """[...document.querySelectorAll("html, .card, #deltas, td:not(.terms), .facts")]
    .filter((e) => e.scrollWidth > e.clientWidth + 1
        || (e.matches(".card") && e.scrollHeight > e.clientHeight + 1))
    .map((e) => e.id || e.outerHTML.slice(0, 80))"""

MOVED_BY_A_MESSAGE = """() => {
    const tops = ["A long message. ".repeat(20), ""].map((text) => {
        say(text);
        return $("add-layer").getBoundingClientRect().top;
    });
    return tops[0] - tops[1];
}"""

COVERED_BY_A_MESSAGE = """() => {
    scrollTo(0, 0);
    const { top, bottom } = $("messages").getBoundingClientRect();
    return [...document.querySelectorAll("button, input, select")]
        .map((control) => [control.id, control.getBoundingClientRect()])
        .filter(([, box]) => box.height && box.top < bottom && box.bottom > top)
        .map(([id]) => id);
}"""

CUT_MENUS = """[...document.querySelectorAll("#settings select")].filter((menu) => {
    const { width } = menu.getBoundingClientRect();
    menu.style.width = "max-content";
    const needed = menu.getBoundingClientRect().width;
    menu.style.width = "";
    return needed > width + 1;
}).map((menu) => menu.id)"""

CUT_NAMES = """[...document.querySelectorAll("#diagram .name")].map((name) =>
    name.getBoundingClientRect().bottom > $("diagram").getBoundingClientRect().bottom + 1)"""


def in_sight(page, selector):
    box, size = page.locator(selector).bounding_box(), page.viewport_size
    return all(0 <= box[k] <= size[n] - box[n] for k, n in [("x", "width"), ("y", "height")])


def drag(page, *pixels):
    """With one finger."""
    session = page.context.new_cdp_session(page)
    for i, (x, y) in enumerate(pixels):
        touch = {"type": "touchMove" if i else "touchStart", "touchPoints": [{"x": x, "y": y}]}
        session.send("Input.dispatchTouchEvent", touch)
        page.evaluate("new Promise(requestAnimationFrame)")
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


@pytest.mark.parametrize("kind", ["curve", "five classes"])
def test_the_first_screen_holds_the_plot_the_network_and_the_buttons(kind, show):
    page = show(trained(kind)[1])
    for width, height in [(1280, 720), (1920, 1080), (1024, 768), (900, 520)]:
        page.set_viewport_size({"width": width, "height": height})
        page.wait_for_function(
            "Math.abs($('plane').lastChild.clientWidth - $('plane').clientWidth) < 2"
        )
        assert page.evaluate(OVERFLOWING) == [], (width, height)
        assert not page.evaluate(MOVED_BY_A_MESSAGE)
        assert all(in_sight(page, part) for part in ("#plane", "#diagram", "#train", "#download"))
        page.evaluate("$('settings').open = true")
        assert page.evaluate(CUT_MENUS) == []
        page.evaluate("$('settings').open = false")


@pytest.mark.parametrize(("kind", "width"), [("logistic", 360), ("three classes", 390)])
def test_on_a_phone_what_a_touch_changes_is_in_sight_and_whole(kind, width, show):
    page = show(trained(kind)[1], width, 640, touch=True)
    assert page.evaluate(OVERFLOWING) == []
    assert all(in_sight(page, part) for part in ("#plane", "#readout", "#train", "#download"))
    for ticks in ("#ticks span", "#plane text.x", "#curves text.x"):
        boxes = [tick.bounding_box() for tick in page.locator(ticks).all()]
        assert boxes and all(a["x"] + a["width"] < b["x"] for a, b in pairwise(boxes))
    page.tap("#step")
    assert in_sight(page, "#message b") and "w − lr" in page.inner_text("#message b")

    page.evaluate("scrollBy(0, $('deltas').getBoundingClientRect().bottom - innerHeight)")
    before = page.inner_text("#deltas")
    page.touchscreen.tap(*pixel(page, [1, 1]))
    plot, table = (page.locator(part).bounding_box() for part in ("#predicts", "#deltas"))
    assert plot["y"] == 0 and plot["height"] < table["y"] < 641 - table["height"]
    assert page.inner_text("#deltas") != before
    assert page.evaluate(CUT_NAMES) == [False] * 3 * (kind == "three classes")

    page.evaluate("say('A long message. '.repeat(15), 'warning'); $('settings').open = true")
    assert page.evaluate(COVERED_BY_A_MESSAGE) == [] and not page.evaluate(MOVED_BY_A_MESSAGE)


def test_a_finger_drags_the_probe_and_the_epoch_all_the_way(show):
    page = show(trained("logistic")[1], 360, 640, touch=True)
    places = [MOONS[0], [0, 0], [0.5, 0.2], [1, 0.4], [1.5, 0.6]]
    drag(page, *(pixel(page, place) for place in places))
    assert page.evaluate("state.probe") == pytest.approx(places[-1], abs=0.05)
    page.evaluate("scrollBy(0, $('falls').getBoundingClientRect().bottom - innerHeight)")
    middle = page.evaluate("mean(plots.curves.yRange)")
    drag(page, *(pixel(page, [epoch, middle], "curves") for epoch in (10, 8, 6, 3)))
    assert page.text_content("#epoch") == "Epoch 3"
