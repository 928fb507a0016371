"""What the lab says of a run, and of the numbers that it shows."""

import itertools
import re

import pytest
from labs import FINISH, texts

from tinygrad_edu import MLP, SGD, lab, toy_data
from tinygrad_edu.cli import main

# The loss of a whole run over that of a network that gives 0, by a plain loop of its own.
SHARE_LEFT = """(link) => {
    const { layers, task, setup, frames } = newRun(setupFrom(link));
    const [rows, losses] = [task.points.filter(({ test }) => !test), []];
    const direction = OPTIMISERS[setup.optimizer](frames[0].weights.length);
    let weights = frames[0].weights;
    for (let epoch = 0; epoch < setup.epochs; epoch++) {
        const [loss, gradient] = gradientOf(layers, weights, rows, LOSSES.squared);
        const step = direction(gradient);
        weights = weights.map((w, i) => w - setup.lr * step[i]);
        losses.push(loss);
    }
    return Math.min(mean(losses.slice(-10)) / 0.5, 1e9) || 1e9;
}"""


def verdict(page, link):
    page.evaluate("follow", link)
    page.evaluate(FINISH)
    return page.text_content("#message")


def test_a_run_is_blamed_on_its_rate_just_if_a_lower_one_would_cure_it(toy):
    page, seen = toy(), {"cured": 0, "not cured": 0, "good": 0}
    rates = [("sgd", 0.01), ("sgd", 1), ("adam", 0.1), ("adam", 3)]
    for data, activation, (optimizer, lr) in itertools.product(
        ["xor", "circles", "moons"], ["tanh", "relu", "sigmoid", "linear"], rates
    ):
        link = f"data={data}&activation={activation}&optimizer={optimizer}&epochs=100&lr="
        own, said = page.evaluate(SHARE_LEFT, f"{link}{lr}"), verdict(page, f"{link}{lr}")
        blames_the_rate = re.search("is too large|Lower the rate", said)
        if own < 0.15:
            seen["good"] += 1
            assert not said, (link, lr)
            continue
        lower = min(page.evaluate(SHARE_LEFT, f"{link}{lr * by:g}") for by in (0.3, 0.1, 0.01))
        if own > 0.25 and lower < 0.18:
            seen["cured"] += 1
            assert blames_the_rate, (link, lr)
        elif own > 0.25 and lower > 0.9 * own:
            seen["not cured"] += 1
            assert said and not blames_the_rate, (link, lr)
            assert activation != "linear" or re.search("linear map|too small", said), (link, lr)
    assert min(seen.values()) >= 5, seen


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("data=moons&optimizer=sgd&lr=1.15", "rate 1.15 is too large"),
        ("data=moons&optimizer=sgd&lr=1&activation=relu", "rate 1 is too large"),
        ("data=circles&optimizer=sgd&lr=1", "no better than a guess. The learning rate 1 is too"),
        ("data=xor&hidden=0&epochs=100", "no better than a guess. With no hidden layer"),
        ("data=xor&activation=sigmoid&seed=1&optimizer=sgd&epochs=100", "too small for so few"),
        ("data=xor&activation=sigmoid&seed=1&hidden=2", "stalls from these first weights"),
        ("data=xor&activation=step&epochs=100", "A step has the slope 0"),
        ("data=xor&weight-decay=0.3&epochs=100", "Weight decay"),
        ("data=circles&hidden=4,4,4,4,4&activation=sigmoid&epochs=100&lr=0.01", "at most ¼"),
        ("data=circles&hidden=1&epochs=100", "network is too small"),
    ],
)
def test_a_poor_run_gets_its_cause(toy, link, words):
    assert words in verdict(toy(), link)


def test_the_curve_spans_the_loss_of_every_epoch_though_its_frames_are_few(toy, show):
    page = toy("#data=moons&optimizer=sgd&lr=0.7")
    every = """() => {
        const { trainer } = continued(run, 0, setup);
        return range(setup.epochs).map(() => trainer.step() && trainer.last.loss).slice(6);
    }"""
    losses = page.evaluate(every)
    page.evaluate(FINISH)
    late = "run.frames.slice(2)"
    spanned = f"[Math.min(...{late}.map(lowest)), Math.max(...{late}.map(highest))]"
    assert page.evaluate(spanned) == pytest.approx([min(losses), max(losses)])
    assert 10 ** page.evaluate("plots.curves.yRange[1]") > max(losses)
    assert page.locator(".swing").count() and "Grey is its range" in page.inner_text("#falls")

    model = MLP(2, [6, 1], activation="tanh", seed=0)
    made = lab(model, *toy_data("moons", 40), optimizer=SGD(model.parameters(), 0.7), epochs=900)
    first = show(made).evaluate("run.frames.slice(-2).map(({ epoch, high }) => [epoch, high])")
    assert first[1][1] == max(made.history.loss[first[0][0] :])


def test_a_weight_typed_after_a_run_diverged_gives_a_link_that_opens(toy):
    page = toy()
    assert "diverged" in verdict(page, "data=moons&optimizer=sgd&lr=2")
    page.fill("#weight", "0,5")
    page.press("#weight", "Enter")
    assert "back at their start" in page.text_content("#message")
    again = toy("#" + page.input_value("#link").split("#")[1])
    assert "set by hand" in again.text_content("#message") and again.input_value("#weight") == "0.5"


def test_after_one_step_each_delta_says_which_it_is(toy):
    page = toy("#data=moons&hidden=0&optimizer=sgd&lr=0.1&batch-size=1")
    assert "the step" not in page.inner_text("#panels")
    page.click("#step")
    assert "before the step" in page.inner_text("#step-sum")
    assert all("after the step" in text for text in texts(page, "#error-title, #which-delta"))


def test_many_small_factors_are_named_and_a_fresh_link_has_no_previous_run(toy):
    page = toy("#data=circles&hidden=8,8,8,8&activation=sigmoid")
    assert "many small ones do" in page.inner_text("#note")
    assert "previous run" not in page.inner_text("#falls")
    page.fill("#set-lr", "0,1")
    page.press("#set-lr", "Enter")
    assert page.evaluate("setup.lr") == 0.1


def test_the_same_settings_include_the_notation(open_page, tmp_path):
    path = tmp_path / "lab.html"
    assert main(["lab", "--epochs", "1", "--notation", "superscript", "--out", str(path)]) == 0
    assert "--notation superscript" in open_page(path).inner_text("#command")
