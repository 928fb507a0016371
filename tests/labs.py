"""What the tests of the lab's page share: kinds of run, and ways to read the page."""

import numpy as np

from tinygrad_edu import MLP, error_flow, lab, toy_data
from tinygrad_edu.explain.flow_numbers import killer
from tinygrad_edu.support.text import number

RNG = np.random.default_rng(0)
MOONS, LABELS = toy_data("moons", 40)
WIDE = RNG.normal(size=(40, 5))
THREE, FIVE = np.arange(40) % 3, np.arange(40) % 5
SINE = toy_data("sine", 40)

# A whole run, without waiting for its pictures.
FINISH = """() => {
    getReady();
    const { trainer, until } = run;
    for (const share of [0.01, 0.6, 1])
        if (run.trainer) advance(run, () => trainer.epoch < share * until);
    showProgress();
    return new Promise(function wait(done) { examining ? setTimeout(wait, 5, done) : done(); });
}"""


def log_cosh(f, y):
    return ((f - y).exp() + (y - f).exp()).log() if y > 0 else f * f


# Each kind of run: the widths, the model's options, X, y and the loss.
RUNS = {
    **{
        g: ([2, 3, 2, 1], {"activation": g}, MOONS, 2 * LABELS - 1, "squared")
        for g in ("tanh", "step")
    },
    "logistic": ([2, 4, 1], {}, MOONS, LABELS, "logistic"),
    "hinge": ([2, 4, 1], {"bias": False}, MOONS, 2 * LABELS - 1, "hinge"),
    "sigmoid output": ([2, 3, 1], {"output": "sigmoid"}, MOONS, LABELS, "squared"),
    "two scores": ([2, 3, 2], {}, MOONS, LABELS, "cross_entropy"),
    "three classes": ([5, 8, 3], {"activation": "tanh"}, WIDE, THREE, "cross_entropy"),
    "five classes": ([5, 10, 5], {}, WIDE, FIVE, "cross_entropy"),
    "one-hot": ([2, 3, 3], {}, MOONS, np.eye(3)[THREE], "squared"),
    "curve": ([1, 8, 1], {"activation": "tanh"}, *SINE, "squared"),
    "classes on a line": ([1, 3, 3], {}, SINE[0], THREE, "cross_entropy"),
    "two numbers": ([5, 3, 2], {}, WIDE, MOONS, "squared"),
    "no hidden layer": ([2, 1], {}, MOONS, LABELS, "logistic"),
    "custom loss": ([2, 3, 1], {}, MOONS, LABELS, log_cosh),
}


def trained(kind, **options):
    (nin, *widths), architecture, X, y, loss = RUNS[kind]
    model = MLP(nin, widths, seed=1, **architecture)
    if callable(loss):
        options |= {"backend": "eager"}
    page = lab(model, X[:30], y[:30], loss, validation=(X[30:], y[30:]), epochs=12, **options)
    return model, page


def pixel(page, place, plot="plane"):
    """Where a place in a plot's own coordinates is in the window, once that is scrolled to it."""
    script = """([id, [x, y]]) => {
        const { top, bottom } = $(id).getBoundingClientRect();
        if (top < 0 || bottom > innerHeight) $(id).scrollIntoView({ block: "center" });
        const plot = plots[id], box = plot.inside.getScreenCTM();
        return [box.e + plot.px(x), box.f + plot.py(y)];
    }"""
    return page.evaluate(script, [plot, list(map(float, place))])


def texts(page, selector):
    script = "(s) => Array.from(document.querySelectorAll(s), (e) => e.textContent)"
    return page.evaluate(script, selector)


def written(xs):
    return [number(x) for x in np.ravel(xs)]


def assert_shows_the_error_flow(page, model, x, y, loss):
    flow = error_flow(model, x, y, loss)
    assert texts(page, "#f")[0].strip("()").split(", ") == written(model.predict([x]))
    assert texts(page, "#L") == [number(flow.loss)]
    groups = [(k, i) for k, layer in enumerate(flow.layers) for i in range(0, len(layer.z), 8)]
    shown = page.evaluate("$('group').selectedIndex")  # it comes first, as it needs no redrawing
    for g, (k, first) in sorted(enumerate(groups), key=lambda item: item[0] != shown):
        layer, units = flow.layers[k], slice(first, first + 8)
        rows = page.evaluate(
            """(g) => {
                const menu = $("group");
                if (menu.selectedIndex !== g) {
                    menu.selectedIndex = g;
                    menu.onchange();
                }
                const read = (row, s) => [...row.querySelectorAll(s)].map((c) => c.textContent);
                return [...document.querySelectorAll("tbody tr")].map((row) => ({
                    ...Object.fromEntries(["z", "delta", "slope", "upstream", "gradient"].map(
                        (kind) => [kind, read(row, `.${kind}`)])),
                    boxed: row.querySelector(".killer")?.classList[0] ?? null,
                }));
            }""",
            g,
        )
        for name in ("z", "delta", "slope"):
            assert [row[name][0] for row in rows] == written(getattr(layer, name)[units])
        for i, row in enumerate(rows, first):
            factors = [layer.upstream[i]]
            if k + 1 < len(flow.layers) and len((above := flow.layers[k + 1]).z) == 1:
                factors = [above.delta[0], above.W[0, i]]
            assert row["upstream"] == written(factors)
            assert row["gradient"] in ([], written(layer.dW[i]))
            assert row["boxed"] == killer(layer.upstream[i], layer.slope[i])
        assert [h.split(" = ")[1] for h in texts(page, "figcaption b")] == written(layer.h[units])
