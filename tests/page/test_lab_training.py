"""Building and training in the lab's page, and taking the result away."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from labs import (
    FINISH,
    LABELS,
    MOONS,
    RUNS,
    THREE,
    assert_shows_the_error_flow,
    pixel,
    texts,
    trained,
)
from support import ACTIVATIONS

import tinygrad_edu as tg
from tinygrad_edu import MLP, SGD, Adam, Encoding, fit, lab, load, load_encoding, toy_data
from tinygrad_edu.cli import main
from tinygrad_edu.support.text import number, vector

LOSSES = ["squared", "hinge", "logistic", "cross_entropy"]


@pytest.fixture
def download(tmp_path):
    def download(page, frame=None):
        with page.expect_download() as caught:
            (frame or page).locator("#download").click()
        caught.value.save_as(tmp_path / "model.json")
        return tmp_path / "model.json"

    return download


def enter(page, selector, text):
    page.fill(selector, text)
    page.press(selector, "Enter")


def flat(model):
    return np.concatenate([np.ravel(a) for layer in model.layers for a in (layer.W, layer.b)])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_hundred_steps_equal_fit_for_every_activation_loss_and_optimiser(
    n_classes, show, tmp_path
):
    names = np.array(list("abc"))[LABELS.astype(int) if n_classes == 2 else THREE]
    options = {"classes": sorted(set(names)), "loss": "logistic"}
    encoding = Encoding(["u", "v"], [0, 0], [1, 1], **options)
    model = MLP(2, [encoding.n_outputs])
    page = show(lab(model, MOONS, encoding.targets(names), "logistic", encoding=encoding, epochs=0))
    # Adam magnifies the rounding error of a gradient that cancels, as a bias's can under the hinge
    # loss. Its runs start with no bias at 0, so that the weight decay outweighs that error.
    script = """(link) => {
        const setup = setupFrom(link);
        const shift = setup.optimizer === "adam" ? 0.1 : 0;
        const start = newRun(setup, newRun(setup).frames[0].weights.map((w) => w + shift));
        const next = continued(start, 0, start.setup);
        advance(next, () => next.trainer.steps < 100);
        [run, task] = [next, next.task];
        return [0, 1].map((frame) => ((state.frame = frame), modelFile()));
    }"""
    for g in ACTIVATIONS:
        for loss in LOSSES:
            for kind in (SGD, Adam):
                link = f"hidden=4,3&activation={g}&loss={loss}&optimizer={kind.__name__.lower()}"
                files = page.evaluate(script, f"{link}&lr=0.03&weight-decay=0.01")
                for name, text in zip(("start", "end"), files):
                    (tmp_path / name).write_text(text)
                model, y = load(tmp_path / "start"), load_encoding(tmp_path / "end").targets(names)
                optimizer = kind(model.parameters(), 0.03, weight_decay=0.01)
                X, y = MOONS[::-1], y[::-1]  # so that no processor adds up in the page's order
                fit(model, X, y, loss, optimizer=optimizer, epochs=100, backend="numpy")
                assert flat(load(tmp_path / "end")) == pytest.approx(flat(model), abs=1e-9), link


@pytest.mark.parametrize("kind", ["hinge", "sigmoid output", "two numbers"])
def test_going_on_from_the_first_run_equals_a_longer_fit(kind, show, download):
    (nin, *widths), options, X, y, loss = RUNS[kind]
    model = MLP(nin, widths, seed=1, **options)
    page = show(lab(model, X, y, loss, optimizer=SGD(model.parameters(), 0.05), epochs=100))
    page.evaluate(FINISH)
    fit(model, X, y, loss, optimizer=SGD(model.parameters(), 0.05), epochs=100)
    saved = load(download(page))
    assert page.text_content("#epoch") == "Epoch 200"
    assert flat(saved) == pytest.approx(flat(model), abs=1e-9)
    assert repr(saved) == repr(model) and len(saved.parameters()) == len(model.parameters())


def test_a_network_is_built_trained_paused_and_read_like_the_first(toy, download):
    page = toy()
    for button in ("#add-layer", "#Remove-1", "#Add-0", "summary"):
        page.click(button)
    assert len(texts(page, "#curves .previous")) == 2
    page.select_option("#set-data", "circles")
    page.select_option("#set-activation", "relu")
    page.select_option("#set-loss", "logistic")
    enter(page, "#set-epochs", "100000")
    assert "2-7-5-1 network, ReLU" in page.text_content("#subtitle")
    assert page.text_content("#epoch") == "Epoch 0" and not texts(page, "#curves .previous")

    page.click("#train")
    page.wait_for_function("run.frames.length > 3")
    page.get_by_role("button", name="Pause").click()
    epoch = int(page.text_content("#epoch").split()[1])
    page.click("#step")
    assert page.text_content("#epoch") == f"Epoch {epoch + 1}"
    page.get_by_role("button", name="Go on").click()
    page.wait_for_function("run.frames.at(-1).scores[0].headline === '150 / 150'")

    page.fill("#slider", "2")
    path, (X, y) = download(page), toy_data("circles", 200)
    i = page.evaluate("state.selected")
    assert_shows_the_error_flow(page, load(path), X[i], y[i], "logistic")
    right = np.array(load_encoding(path).decode(load(path).predict(X)), float) == y
    assert texts(page, "#scores b") == [f"{right[:150].sum()} / 150", f"{right[150:].sum()} / 50"]

    page.select_option("#experiments", label="Back to the first run")
    assert page.text_content("#epoch") == "Epoch 20" and "#" not in page.url


def test_one_step_shows_the_update_of_the_chosen_weight(toy, download):
    page = toy("#optimizer=sgd&lr=0.25")
    page.select_option("#inspector .units", label="layer 1, unit 3")
    page.select_option("#source", label="from x₂")
    model, (X, y) = load(download(page)), toy_data("moons", 200)
    w = model.layers[0].neurons[2].w[1]
    tg.mean(tg.squared_error(model(x), 2 * t - 1) for x, t in zip(X[:150], y)).backward()
    page.click("#step")
    words, sum_, result = page.text_content("#step-sum b").split(" = ")
    shown = re.findall(r"-?[\d.]+", f"{sum_} {result}".replace("−", "-"))
    assert (words, page.text_content("#weight-name")) == ("w − lr × gradient", w.label)
    expected = [w.data, 0.25, w.grad, w.data - 0.25 * w.grad]
    assert list(map(float, shown)) == pytest.approx(expected, rel=1e-3)

    page.evaluate("change({ 'batch-size': 1 })")
    model = load(download(page))
    page.click("#step")
    i, w = page.evaluate("state.selected"), model.layers[0].neurons[2].w[1]
    tg.squared_error(model(X[i]), 2 * y[i] - 1).backward()
    said = page.text_content("#step-sum")
    assert f"x = {vector(X[i])} before" in said and said.endswith(f" = {number(w.grad, 4)}.")


def test_a_seed_gives_its_own_weights_and_batches_and_an_epoch_takes_every_row(toy):
    page = toy()
    script = """(link) => {
        const start = newRun(setupFrom(`batch-size=40&${link}`));
        const { trainer } = continued(start, 0, start.setup);
        const rows = range(4).map(() => trainer.step() && trainer.last.batch.length);
        return [rows, trainer.epoch, [...trainer.weights]];
    }"""
    same = "hidden=0&weights=1,1,0"
    links = ["seed=1", "seed=1", "seed=2", f"{same}&seed=1", f"{same}&seed=2"]
    a, again, b, c, d = (page.evaluate(script, link) for link in links)
    assert a[:2] == [[40, 40, 40, 30], 1] and a == again != b and c != d


def test_xor_can_be_typed_in_and_points_clicked_in_and_the_link_holds_both(toy, download):
    page = toy("#data=xor&hidden=2&activation=relu&weights=1,0,0,-1,0,0,-1,-1,0")
    for unit, source, w in [(0, 1, "1"), (1, 0, "−1"), (2, 2, "1")]:
        page.select_option("#inspector .units", index=unit)
        page.select_option("#source", index=source)
        enter(page, "#weight", w)
    page.select_option("#adding", label="Click adds y = +1")
    page.mouse.click(*pixel(page, [1, 1]))
    assert page.evaluate("task.points.at(-1).x") == pytest.approx([1, 1], abs=0.03)
    assert "weights are kept" in page.text_content("#message")

    handed_out = toy("#" + page.input_value("#link").split("#")[1])
    assert page.url == handed_out.url and handed_out.evaluate("training") is None
    assert texts(handed_out, "#scores b") == ["143 / 151", "50 / 50"]
    corners = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    assert load(download(handed_out)).predict(corners).tolist() == [-1, 1, 1, -1]


def test_a_run_that_diverges_stops_names_the_rate_and_keeps_a_finite_moment(toy, download):
    page = toy()
    for link, rate in [("", "2"), ("&hidden=8,8,8,8&activation=linear", "3"), ("", "1e300")]:
        page.evaluate("follow", f"epochs=600&optimizer=sgd&lr={rate}{link}")
        page.evaluate(FINISH)
        assert f"diverged at the learning rate {rate}," in page.text_content("#message")
        assert not re.search("NaN|Infinity", page.inner_html("main"))
        assert np.isfinite(load(download(page)).predict(MOONS)).all()
    page.evaluate("follow", "epochs=15&optimizer=sgd&lr=2")
    page.evaluate(FINISH)
    assert "learning rate 2: its loss rose" in page.text_content("#message")


def test_a_rate_is_judged_from_where_it_began_and_a_stall_is_named(toy):
    page = toy()

    def verdict(script, argument):
        page.evaluate(script, argument)
        page.evaluate(FINISH)
        return page.text_content("#message")

    assert "diverged" in verdict("follow", "data=moons&optimizer=sgd&lr=2")
    said = verdict("change", {"lr": 0.1})
    assert "diverged" not in said and "already" in said and "Train starts afresh" in said
    for link in ("data=moons&lr=100", "data=moons&optimizer=sgd&lr=100&loss=logistic"):
        assert re.search("rate 100(: its loss rose| is too large)", verdict("follow", link))
    for seed, stuck in [(0, False), (1, True), (2, False), (10, True)]:
        said = verdict("follow", f"data=xor&hidden=2&seed={seed}")
        assert (int(texts(page, "#scores b")[0].split()[0]) < 120) == stuck
        assert ("stalls from these first weights: with seed" in said) if stuck else not said


def test_the_page_of_a_run_that_diverged_opens_with_its_rate(show):
    model = MLP(2, [6, 1], activation="tanh", seed=0)
    with pytest.warns(UserWarning, match="blew up"):
        made = lab(model, MOONS, LABELS, optimizer=SGD(model.parameters(), 2), epochs=10)
    assert "diverged at the learning rate 2:" in show(made).text_content("#message")


def test_typing_the_focus_and_the_way_back_are_kept(toy):
    page = toy()
    page.evaluate("location.hash = 'data=xor&hidden=0&epochs=200'")
    page.wait_for_selector("#experiment:has-text('no line parts')")
    assert "Press Train" in page.text_content("#message")
    page.go_back()
    page.wait_for_selector("#epoch:has-text('Epoch 20')")
    assert "moons" in page.text_content("#subtitle") and not page.text_content("#messages")

    page.fill("#weight", "0.75")
    page.click("[data-unit='2']")
    assert page.evaluate("[run.frames[0].weights[0], state.chosen[1]]") == [0.75, 2]
    page.click("#copy")
    page.press("#set-lr", "Control+a")
    page.keyboard.press("Control+v")
    assert page.evaluate("document.activeElement.value") == page.url
    for link, button in [("hidden=3", "#remove-layer"), ("hidden=1", "#Remove-0")]:
        page.evaluate("follow", link)
        page.press(button, "Enter")
        page.keyboard.press("Enter")
        assert "2-1 network" in page.text_content("#subtitle")
        assert page.evaluate("document.activeElement.id") == "remove-layer"


def test_a_bad_link_or_setting_gets_a_message_and_changes_nothing(toy):
    page = toy("#data=<img src=x>")
    assert "“<img src=x>”" in page.text_content("#message") and not page.locator("img").count()
    for link, words in {
        "lr=-1": "a number from 0",
        "lr=": "a number from 0",
        "epochs=1.5": "a whole number",
        "constructor=1": "no setting",
        "%E0%A4%A": "no setting",
        "hidden=999999999": "64 units",
        "hidden=64,64,64,64": "10,000 weights",
        "data=sine&loss=hinge": "does not suit",
        "weights=1,2": "25 weights",
        "points=1,1,2": "its class",
    }.items():
        page.evaluate("(link) => { say(''); location.hash = link; }", link)
        page.wait_for_selector(f"#message:has-text('{words}')")
    page.click("summary")
    enter(page, "#set-lr", "fast")
    assert "“fast”" in page.text_content("#message") and page.input_value("#set-lr") == "0.03"
    assert page.text_content("#epoch") == "Epoch 20"
    enter(page, "#weight", "abc")
    assert page.text_content("#message").startswith("A weight must be a number")
    page.fill("#set-lr", "1,500")
    page.click("#step")
    assert "“1,500”" in page.text_content("#message")


def test_the_command_on_the_page_has_the_links_settings(toy, open_page, tmp_path):
    page = toy("#data=circles&hidden=8,8&activation=relu&lr=0.02&epochs=3&batch-size=9&seed=4")
    _, *words = shlex.split(page.text_content("#command"))
    assert main([*words, "--out", str(tmp_path / "again.html")]) == 0
    assert open_page(tmp_path / "again.html").evaluate("setup") == page.evaluate("setup")
    assert "not the same run" in page.inner_text("#share")


def test_the_code_on_a_page_from_python_has_its_settings(show):
    page = show(trained("sigmoid output", batch_size=7)[1], link="#hidden=5&optimizer=sgd&lr=0.3")
    *lines, last = page.text_content("#command").splitlines()
    names = vars(tg) | {"X": MOONS, "y": LABELS}
    exec("\n".join(lines), names)
    assert eval(last, names)._data["setup"] == page.evaluate("setup")
    assert names["model"].layers[-1].activation == "sigmoid"


def test_each_experiment_shows_what_its_sentence_says(toy):
    page = toy()

    def result(title):
        page.select_option("#experiments", label=title)
        assert page.text_content("#epoch") == "Epoch 0"
        assert "Press Train" in page.text_content("#message")
        page.evaluate(FINISH)
        assert page.text_content("#experiment")
        return [int(score.split()[0]) for score in texts(page, "#scores b")]

    assert result("A line cannot do XOR")[0] < 120
    result("Linear layers collapse")
    f = page.evaluate("[0, 1, 2].map((t) => predict(currentScene().net, [t, 3 * t])[0])")
    assert f[1] == pytest.approx((f[0] + f[2]) / 2)
    page.select_option("#set-activation", "tanh")
    assert not page.text_content("#experiment") and not page.input_value("#experiments")
    result("Too large a rate")
    assert "diverged" in page.text_content("#message")
    assert result("Dead ReLUs")[0] < 90 and page.locator(".dead").count() >= 8
    memorised, decayed = result("Memorising"), result("… against weight decay")
    assert memorised[0] > decayed[0] and memorised[1] < decayed[1]
    page.select_option("#set-data", "moons")
    assert not page.text_content("#experiment")


def test_a_tables_model_is_downloaded_with_its_categories(
    open_page, download, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rows = [f"{i},{i % 7},{'xyz'[i % 3]},{'ab'[i % 3 == 0]}\n" for i in range(700)]
    Path("my t.csv").write_text("".join(["id,size,kind,class\n", *rows]))
    flags = ["my t.csv", "--target", "class", "--categories", "--ignore", "id"]
    assert main(["lab", *flags, "--epochs", "1", "--save", "first.json"]) == 0
    page = open_page(tmp_path / "lab.html")
    assert json.loads(download(page).read_text()) == json.loads(Path("first.json").read_text())
    assert shlex.split(page.text_content("#command"))[2:8] == flags
    assert "600 of 700 rows" in page.inner_text("#notes")

    page = open_page(tmp_path / "lab.html", link="#loss=cross_entropy&epochs=10")
    page.evaluate(FINISH)
    assert main(["predict", str(download(page)), "my t.csv", "--out", "out.csv"]) == 0
    lines = Path("out.csv").read_text("utf-8-sig").splitlines()[1:]
    assert [line.split(",")[4] for line in lines] == [row[-2] for row in rows]


def test_the_page_says_what_it_cannot_retrain(show):
    model = MLP(2, [3, 1], seed=0)
    options = {"optimizer": SGD(model.parameters(), 0.1, momentum=0.9), "backend": "eager"}
    page = show(lab(model, MOONS, LABELS, RUNS["custom loss"][-1], epochs=2, **options))
    assert re.search("your own Python code.*momentum", page.inner_text("#notes"))
    page.click("#step")
    assert page.text_content("#epoch") == "Epoch 1" and "½(f − y)²" in page.text_content(
        "#subtitle"
    )

    page = show(lab(MLP(2, [70, 1], seed=0), MOONS, LABELS, epochs=1))
    page.click("#train")
    assert "64 units" in page.text_content("#message") and page.text_content("#epoch") == "Epoch 1"


def test_a_notebooks_frame_trains_and_downloads(open_page, download, tmp_path):
    model, made = trained("tanh")
    head = "<meta charset=utf-8><link rel=icon href=data:,>"
    (tmp_path / "notebook.html").write_text(head + made._repr_html_(), "utf-8")
    page = open_page(tmp_path / "notebook.html")
    frame = page.frame_locator("iframe")
    assert (flat(load(download(page, frame))) == flat(model)).all()
    frame.locator("#Add-0").click()
    frame.locator("#train").click()
    frame.get_by_text("Epoch 12").wait_for()
    assert load(download(page, frame)).layers[0].W.shape == (4, 2)
