"""The lab page in a real browser. `open_page` fails a test on any console error or request."""

import numpy as np
import pytest
from labs import (
    LABELS,
    MOONS,
    RNG,
    RUNS,
    SINE,
    THREE,
    WIDE,
    assert_shows_the_error_flow,
    pixel,
    texts,
    trained,
    written,
)

from tinygrad_edu import MLP, SGD, Encoding, error_flow, lab, toy_data
from tinygrad_edu.page.lab import collapse_lab
from tinygrad_edu.support.text import number


@pytest.mark.parametrize("kind", RUNS)
def test_the_numbers_shown_are_those_of_predict_and_error_flow(kind, show):
    (model, made), (_, _, X, y, loss) = trained(kind), RUNS[kind]
    page = show(made)
    i = page.evaluate("state.selected")
    assert_shows_the_error_flow(page, model, X[i], y[i], loss)

    page.evaluate("$('slider').value = 3; $('slider').dispatchEvent(new Event('input'))")
    page.keyboard.press("n")
    epoch, i = int(texts(page, "#epoch")[0].split()[1]), (i + 1) % len(X)
    assert 0 < epoch < 12
    for p, data in zip(model.parameters(), made.history.snapshots[epoch]):
        p.data = float(data)
    assert_shows_the_error_flow(page, model, X[i], y[i], loss)
    losses = [error_flow(model, *example, loss).loss for example in zip(X, y)]
    assert texts(page, "#curves-legend span") == [
        f"train {number(np.mean(losses[:30]))}",
        f"test {number(np.mean(losses[30:]))}",
    ]
    outputs = page.evaluate("task.points.map(({ x }) => predict(currentScene().net, x))")
    assert np.ravel(outputs) == pytest.approx(model.predict(X).ravel(), rel=1e-12, abs=1e-14)


@pytest.mark.parametrize(("kind", "cut"), [("logistic", 0), ("sigmoid output", 0.5)])
def test_the_scores_the_shading_and_the_boundary_follow_the_prediction(kind, cut, show):
    model, made = trained(kind)
    page = show(made)
    right = (model.predict(MOONS) > cut) == LABELS
    assert texts(page, "#scores b") == [f"{right[:30].sum()} / 30", f"{right[30:].sum()} / 10"]
    warm, heights, line = page.evaluate("""() => {
        const plot = plots.plane, canvases = [...$("plane").querySelectorAll("canvas")];
        const images = canvases.map((c) => c.getContext("2d").getImageData(0, 0, c.width, 999));
        const warm = task.points.map(({ x: [x, y] }) => {
            const at = 4 * (Math.floor(plot.py(y)) * plot.width + Math.floor(plot.px(x)));
            return images.some(({ data }) => data[at] > data[at + 2]);
        });
        const path = $("plane").querySelector(".boundary"), screen = path.getScreenCTM();
        const line = range(9).map((i) => path.getPointAtLength((i * path.getTotalLength()) / 8))
            .map(({ x, y }) => plot.locate({ clientX: screen.e + x, clientY: screen.f + y }));
        return [warm, plots.space.places.map(([, y]) => y), line];
    }""")
    lead = model.predict(MOONS) - cut
    assert (np.array(warm) == (lead > 0))[abs(lead) > 0.01].all()
    assert ((np.array(heights) > 0) == (lead > 0)).all()
    assert model.predict(line) == pytest.approx(cut, abs=0.02)


def test_clicks_select_points_and_a_drag_moves_the_probe(show):
    model, made = trained("logistic")
    page = show(made, 1366, 768)
    page.mouse.click(*pixel(page, MOONS[35]))
    assert page.text_content("#x") == f"({', '.join(written(MOONS[35]))})"

    page.mouse.down()
    page.mouse.move(*pixel(page, [1, 0.5]), steps=2)
    page.mouse.up()
    page.mouse.move(*pixel(page, [0, 0]))
    probe = page.evaluate("state.probe")
    assert probe == pytest.approx([1, 0.5], abs=0.02) and "probe" in page.text_content("#error h2")
    assert texts(page, "#readout span")[-1] == f"p = {page.text_content('#p')}"
    assert texts(page, ".on, .off") == ["on" if h else "off" for h in model.features([probe])[0]]
    assert_shows_the_error_flow(page, model, probe, LABELS[35], "logistic")

    page.mouse.click(*pixel(page, page.evaluate("plots.space.places[7]"), "space"))
    assert page.evaluate("[state.selected, state.probe]") == [7, None]
    page.click("#previous")
    assert page.evaluate("state.selected") == 6
    page.mouse.click(*pixel(page, [5, page.evaluate("mean(plots.curves.yRange)")], "curves"))
    assert page.text_content("#epoch") == "Epoch 5"


def test_every_control_works_from_the_keyboard(show):
    model, made = trained("three classes")
    page = show(made)

    def on(control, *keys):
        for _ in range(40):
            if page.evaluate("(s) => document.activeElement.matches(s)", control):
                return [page.keyboard.press(key) for key in keys]
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {control}")

    page.evaluate("""() => {
        window.seen = [];
        new MutationObserver(() => seen.push(state.frame)).observe($("epoch"), { childList: true });
    }""")
    on("#play", "Space")
    page.wait_for_function("seen.length > 1 && $('play').ariaPressed === 'false'")
    assert page.evaluate("[...new Set(seen)]") == list(range(13))
    on("#play", "Enter")
    page.wait_for_function("state.frame > 0")  # until then Home moves nothing, and stops nothing
    on("#slider", "Home", "ArrowRight")
    assert page.text_content("#epoch") == "Epoch 1" and page.evaluate("playing") is None

    on("#across", "End", "Home")
    on("#up", "Home", "End")
    across, up = page.evaluate("state.axes")
    assert up == 4 != across and texts(page, "#plane .name")[1] == "x₅"
    selected = page.evaluate("state.selected")
    on("#plane", "ArrowLeft", "ArrowUp")
    moved = np.sign(page.evaluate("state.probe") - WIDE[selected])
    assert (moved == np.eye(5)[up] - np.eye(5)[across]).all()
    on("#sees .group", "ArrowDown")
    assert texts(page, "tbody th") == ["output “y = 0”", "output “y = 1”", "output “y = 2”"]
    on("#next", "Enter", "n", "N", "p")
    assert page.evaluate("[state.selected, state.probe]") == [(selected + 2) % 40, None]
    page.keyboard.press("t")
    assert page.text_content("#readout").startswith("Test point")

    on("#error .units", "Home", "ArrowDown")
    i = page.evaluate("state.selected")
    on("#play", "Tab", "End")
    flow = error_flow(model, WIDE[i], THREE[i], "cross_entropy")
    assert page.text_content("#in-full").count("×") == 3
    assert f"({', '.join(written(flow.layers[0].dW[1]))})" in page.text_content("#in-full")
    on("#Add-0", "Enter", "Enter")
    on("#step", "Enter")
    assert "5-10-3" in page.text_content("#subtitle") and page.text_content("#epoch") == "Epoch 1"


def test_the_collapse_holds_until_a_unit_switches_off(show):
    model, made = collapse_lab()
    page, (W, b) = show(made), model.collapse()
    assert len(model.parameters()) == 6 and not b.any()
    assert page.locator("#space .boundary").count() == 0  # a map of numbers, not of classes
    for states, title in [(["on", "on"], "equal"), (["on", "off"], "parted")]:
        x = page.evaluate("state.probe")
        net, linear = number(model.predict([x])[0]), number((W @ x)[0])
        assert texts(page, "#curves-legend b") == [f"network {net}", f"collapsed {linear}"]
        assert (net == linear) == (title == "equal") and title in page.text_content("#falls h2")
        assert texts(page, ".on, .off") == states
        page.mouse.click(*pixel(page, [1.5, 0.25]))


def test_names_stay_text_and_axes_keep_the_users_units(show):
    names = ["</script><b id=a>", "<!-- & ${x}", '"><img src=b>', "<i id=c>\ud800"]
    encoding = Encoding(names[:2], [5000, 0], [100, 1], classes=names[2:], loss="logistic")
    page = show(trained("logistic", encoding=encoding, title=names[0])[1], 1366, 768)
    assert texts(page, "#plane .name") == names[:2]
    assert texts(page, "#legend span")[:2] == [names[2], "<i id=c>\ufffd"]
    assert names[0] in page.title() and page.locator("#a, #c, img").count() == 0
    tick = page.locator("#plane text.x", has_text="5100").bounding_box()
    assert tick["x"] + tick["width"] / 2 == pytest.approx(pixel(page, [1, 0])[0], abs=1)


@pytest.mark.parametrize(
    ("X", "y", "lr", "epochs"),
    [(*SINE, 100, 30), (MOONS, LABELS, 30, 4), ([[1, 1]], [3], 0.1, 0), (0 * MOONS, LABELS, 1, 1)],
)
@pytest.mark.filterwarnings("ignore:training blew up")
def test_a_diverging_or_degenerate_run_still_draws(X, y, lr, epochs, show):
    model = MLP(len(X[0]), [3, 1], activation="tanh" if len(X[0]) == 1 else "linear", seed=0)
    page = show(lab(model, X, y, optimizer=SGD(model.parameters(), lr), epochs=epochs))
    assert page.text_content("#f") == number(model.predict(X)[page.evaluate("state.selected")])
    assert "NaN" not in page.inner_html("main")


def test_numbers_are_written_as_in_python(show):
    xs = [
        0.0,
        -0.0,
        1e-4,
        9.996e-5,
        999.6,
        123456,
        1e6,
        -2.5e-7,
        3e21,
        *np.exp(RNG.normal(0, 9, 200)),
    ]
    page = show(collapse_lab()[1])
    assert page.evaluate("(xs) => xs.map((x) => number(x))", list(map(float, xs))) == written(xs)


def test_a_larger_run_keeps_fewer_frames_and_points_and_stays_under_2_mb():
    page = lab(MLP(2, [64, 64, 1], seed=0), *toy_data("moons", 700), "logistic", epochs=30)
    assert len(page.html.encode()) < 2e6 and "600 of 700 rows drawn" in page.html


def test_the_last_frame_of_a_stopped_run_is_the_model_as_it_stands(show):
    model = MLP(2, [2, 1], seed=0)
    made = lab(model, MOONS, LABELS, epochs=1000, callback=lambda history: len(history.loss) == 37)
    page = show(made)
    assert page.text_content("#epoch") == "Epoch 37"
    assert page.text_content("#f") == number(model.predict(MOONS)[page.evaluate("state.selected")])


def test_what_the_page_cannot_show_is_refused_before_training():
    model = MLP(2, [2, 1], activation=lambda z: z.sin(), seed=0)
    before = model.layers[0].W
    with pytest.raises(ValueError, match="callable activation"):
        lab(model, MOONS, LABELS)
    assert (before == model.layers[0].W).all()
    encoding = Encoding(["a", "b"], [0, 0], [1, 1], classes=["no", "yes"], loss="logistic")
    with pytest.raises(ValueError, match="made for the logistic loss"):
        lab(MLP(2, [1]), MOONS, LABELS, "squared", encoding=encoding)


def test_rows_that_the_encoding_has_not_scaled_are_refused():
    encoding = Encoding(["a", "b"], [0, 50], [1, 5], target_mean=900, target_scale=10)
    for X, y, name in [(MOONS * [1, 5] + [0, 50], LABELS, "b"), (MOONS, LABELS + 900, "y")]:
        with pytest.raises(ValueError, match=f"'{name}' is still in its own units"):
            lab(MLP(2, [1]), X, y, encoding=encoding)


def test_outputs_are_named_by_class_and_long_names_stay_apart(show):
    classes = [f"A subject in year {k} of a long course" for k in range(3)]
    encoding = Encoding(list("abcde"), [10] * 5, [2] * 5, classes=classes, loss="cross_entropy")
    page = show(trained("three classes", encoding=encoding)[1])
    page.select_option("#group", label="output layer")
    for selector in ("#legend span", "tbody th", "figcaption", "#diagram .name"):
        assert all(f"{k} of a" in texts(page, selector)[k] for k in range(3))
    i = page.evaluate("state.selected")
    assert f"{THREE[i]} of a" in page.text_content("#y")
    assert f"(output f{'₁₂₃'[THREE[i]]})" in page.text_content("#facts")
    assert page.text_content("#x") == f"({', '.join(written(WIDE[i]))})"


def test_of_many_inputs_those_on_the_axes_are_shown(show):
    X = np.hstack([WIDE, 2 * WIDE])
    page = show(lab(MLP(10, [1], seed=0), X, LABELS, "logistic", epochs=1))
    page.select_option("#across", "8")
    page.select_option("#up", "6")
    x = X[page.evaluate("state.selected")]
    assert texts(page, "#readout span")[:2] == [f"x₉ = {number(x[8])}", f"x₇ = {number(x[6])}"]


def test_points_are_faded_where_the_slice_shows_another_class_than_is_predicted(show):
    model, made = trained("three classes")
    page = show(made)
    axes, i = page.evaluate("[state.axes, state.selected]")

    def misplaced(i):
        moved = np.tile(WIDE[i], (40, 1))
        moved[:, axes] = WIDE[:, axes]
        return model.predict(moved).argmax(axis=1) != model.predict(WIDE).argmax(axis=1)

    marks = "[...plots.plane.inside.children].slice(-42, -2).map((m) => m.hasAttribute('opacity'))"
    assert page.evaluate(marks) == misplaced(i).tolist()
    assert 0 < misplaced(i).sum() == min(misplaced(k).sum() for k in range(40))


def test_the_key_of_a_numeric_target_has_the_colours_of_the_shade_and_the_points(show):
    page = show(trained("two numbers")[1])
    shades, dots, pixels, fills = page.evaluate("""() => {
        const all = (s) => [...document.querySelectorAll(s)];
        const key = (s) => all(s).map((e) => e.style.background.replaceAll(" ", ""));
        const canvas = $("plane").querySelector("canvas");
        const { data } = canvas.getContext("2d").getImageData(0, 50, canvas.width, 1);
        const pixels = range(canvas.width).map((x) => `rgb(${data.slice(4 * x, 4 * x + 3)})`);
        const fills = all("#plane path[stroke=white]").map((e) => e.getAttribute("fill"));
        return [key("#legend i"), key("#legend i b"), pixels, fills];
    }""")
    assert set() < set(pixels) <= set(shades) and set() < set(fills) <= set(dots)


def test_toy_data_is_drawn_with_equal_axes(show):
    page = show(trained("logistic")[1], 1920, 1080)
    across, up = np.subtract(pixel(page, [1, 1]), pixel(page, [0, 0]))
    assert across == pytest.approx(-up)


def test_a_click_takes_the_top_point_and_then_those_under_it(show):
    X, y = np.vstack([MOONS, MOONS[:1]]), np.append(LABELS, 1 - LABELS[0])
    page = show(lab(MLP(2, [1]), X[:30], y[:30], "logistic", validation=(X[30:], y[30:]), epochs=1))
    seen = []
    for _ in range(2):
        page.mouse.click(*pixel(page, X[0]))
        seen.append((page.evaluate("state.selected"), texts(page, "#readout b")[0]))
    assert seen == [(40, "Test point:"), (0, "Train point:")]


def test_a_tables_readout_has_its_names_digits_and_categories(show):
    rows = [[127255.5 + 1000 * i, "ab"[i % 2], 0.001 * i] for i in range(12)]
    encoding = Encoding(
        ["price", "kind=a", "kind=b", "share"], [1e5 / 3, 0.4, 0.6, 0.07], [7e4, 0.3, 0.3, 0.3],
        categories={"kind": ["a", "b"]}, target="rent", target_mean=1e6 / 3, target_scale=2e6,
    )  # fmt: skip
    model, X = MLP(4, [3, 1], activation="tanh", seed=0), encoding.inputs(rows)
    page = show(lab(model, X, encoding.targets([1234567] * 12), encoding=encoding, epochs=2))

    def readout(row):
        (rent,) = encoding.decode(model.predict(encoding.inputs([row])))
        facts = [f"{name} = {value}" for name, value in zip(encoding.columns, row)]
        return [*facts, "rent = 1234567", f"predicted = {number(rent, 6)}"]

    page.evaluate("select(0)")
    assert texts(page, "#readout span") == readout([127255.5, "a", 0])
    page.select_option("#up", label="kind")
    assert texts(page, "#plane text.y") == ["a", "b"]
    page.press("#plane", "ArrowUp")
    price = float(texts(page, "#readout span b")[0])
    assert texts(page, "#readout span") == readout([round(price), "b", 0])


def test_the_collapses_steps_are_round_and_its_captions_agree_with_its_numbers(show):
    page, seen = show(collapse_lab()[1]), {}
    for y in (0.4, 0.3, -0.8):
        page.evaluate("moveProbe", [0.3, y])
        page.press("#plane", "ArrowDown")
        seen[y] = texts(page, "figcaption b, .on, .off, #falls h2, #curves-legend b")
    equal = "The two are equal here"
    assert seen[0.4] == [equal, "network 1.2", "collapsed 1.2", "h₁ = 0.6", "on", "h₂ = 0", "off"]
    assert seen[0.3][:3] == ["The two have parted", "network 1", "collapsed 1.1"]
    assert seen[-0.8][:3] == [equal, "network 0", "collapsed 0"]
    page.evaluate("moveProbe([2, 2])")
    assert page.text_content("#curves-caption").startswith("Unit 2 is off")


def test_a_probe_on_a_curve_shows_the_target_that_its_loss_is_against(show):
    model, made = trained("curve")
    page = show(made)
    y = SINE[1][page.evaluate("state.selected")]
    page.evaluate("moveProbe([2])")
    line = page.locator(".to-target").bounding_box()
    ends = sorted(pixel(page, [2, height])[1] for height in (y, model.predict([[2]])[0]))
    assert [line["y"], line["y"] + line["height"]] == pytest.approx(ends, abs=5)
