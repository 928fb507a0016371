"""Each lesson runs on the default install, and what it computes bears out what it claims."""

import ast
import contextlib
import io
import runpy
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import jupytext
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu

EXAMPLES = Path(__file__).parents[1] / "examples"
LESSONS = sorted(EXAMPLES.glob("[0-9]*.py"))
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a lesson without numba, on a console that lacks δ, and returns its variables."""
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("a window would block the script"))

    def run(number, encoding="ascii"):
        console = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
        with contextlib.redirect_stdout(console), warnings.catch_warnings():
            warnings.filterwarnings("error", "Glyph")  # a symbol that would be drawn as a box
            warnings.filterwarnings("error", "fit runs eagerly")  # which would take minutes
            variables = runpy.run_path(str(LESSONS[number - 1]), run_name="__main__")
        printed = console.buffer.getvalue()
        assert printed and b"\\" not in printed and b"np." not in printed
        assert [path.name for path in tmp_path.iterdir()] == ["lesson_pictures"]
        pictures = list(tmp_path.glob(f"lesson_pictures/{number:02}_*.png"))
        assert len(pictures) >= len(plt.get_fignums()) > 0
        assert all(plt.imread(path).std() > 0 for path in pictures)
        return SimpleNamespace(**variables)

    plt.close("all")
    yield run
    plt.close("all")


def test_the_readme_lists_every_lesson():
    assert [int(path.name[:2]) for path in LESSONS] == list(range(1, len(LESSONS) + 1))
    readme = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    assert all(f"({path.name})" in readme for path in LESSONS)


@each_lesson
def test_a_lesson_uses_only_the_public_interface(path):
    others = {"numpy", "matplotlib", "sklearn", *sys.stdlib_module_names}
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module == "tinygrad_edu":
            assert {alias.name for alias in node.names} <= set(tinygrad_edu.__all__)
        elif isinstance(node, ast.ImportFrom):
            assert node.module.split(".")[0] in others
        elif isinstance(node, ast.Import):
            assert {alias.name.split(".")[0] for alias in node.names} <= others
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_") or node.attr == "__name__"


@each_lesson
def test_a_lesson_opens_as_a_notebook_that_starts_with_its_claim(path):
    cells = jupytext.read(path).cells
    assert cells[0].cell_type == "markdown" and "**Claim.**" in cells[0].source
    code = [node for c in cells if c.cell_type == "code" for node in ast.parse(c.source).body]
    script = ast.parse(path.read_text(encoding="utf-8")).body
    assert list(map(ast.dump, code)) == list(map(ast.dump, script))


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_hand_loop_and_backward_give_the_same_gradients(run, encoding):
    lesson = run(1, encoding)
    on_paper = {"L": 1, "d": -24, "c": -24, "b": -72, "a": 96}  # L = a²(b + 1)² at (3, −5)
    assert lesson.by_hand == on_paper
    assert {node.label: g for node, g in lesson.by_loop.items()} == on_paper
    assert {node.label: node.grad for node in lesson.nodes} == on_paper
    assert lesson.by_nudging == pytest.approx({"a": 96, "b": -72}, abs=1e-3)


def test_one_neuron_is_logistic_regression_or_the_perceptron(run):
    lesson = run(2)
    assert len(lesson.gaps) >= 10 and max(lesson.gaps) < 1e-4
    assert lesson.learned == {"AND": (20, 20), "OR": (20, 20)}


def test_linear_layers_collapse_until_a_relu_switches_off(run):
    lesson = run(3)
    assert lesson.W.tolist() == [[2, 3], [0, 3]]
    assert (len(lesson.hundred.layers), len(lesson.one.layers)) == (100, 1)
    assert lesson.deep_gap < 1e-12 and lesson.one.predict(lesson.grid).std() > 0.1
    assert (lesson.all_on == (lesson.degrees < 90)).all()
    assert lesson.gap[lesson.all_on].max() < 1e-12 and lesson.gap[~lesson.all_on].min() > 0.01


def test_xor_defeats_one_neuron_but_not_two_relus(run):
    lesson = run(4)
    assert_allclose(lesson.linear_fits, np.full((20, 4), 0.5), atol=1e-6)
    assert len(lesson.runs) == 20 and min(map(min, lesson.runs)) >= 1
    assert [row.z.tolist() for row in lesson.hidden] == [[0, -1], [1, 0], [1, 0], [2, 1]]
    assert [row.h.tolist() for row in lesson.hidden] == [[0, 0], [1, 0], [1, 0], [2, 1]]
    assert lesson.net.predict(lesson.X).tolist() == [0, 1, 1, 0]
    assert lesson.unclamped.predict(lesson.X).tolist() == [2, 1, 1, 0]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_the_error_follows_the_formula_and_vanishes_through_sigmoids(run, encoding):
    lesson = run(5, encoding)
    assert lesson.report.ok and lesson.report.mine.correct == 9
    assert_allclose(lesson.flow.layers[0].delta, lesson.delta, rtol=1e-12)
    assert lesson.flow.layers[0].slope[1] < 0.05
    sigmoid, tanh, relu = (lesson.medians[g] for g in ("sigmoid", "tanh", "relu"))
    assert (np.diff(sigmoid) < 0).all() and sigmoid[-1] < 1e-8
    assert all(0.03 < share < 3 for share in [*tanh, *relu, lesson.with_short_cuts])
    assert "short cut" in str(lesson.residual_flow)


def test_the_loop_learns_xor_unless_the_rate_is_wrong_or_zero_grad_is_missing(run):
    lesson = run(6)
    assert_allclose(lesson.net.predict(lesson.X), [0, 1, 1, 0], atol=0.05)
    full, small, large, forgetful, stochastic = lesson.solved.values()
    assert min(full, stochastic) >= 14 and small == large == 0 and forgetful <= 2
    assert all(curve[-1] < curve[0] for curve in lesson.curves["too small: rate 0.004"])
    assert lesson.blown_up["too large: rate 4"] >= 14
    assert lesson.limit == 2 / lesson.bends.eigenvalues[-1]
    assert list(lesson.around) == [0.9, 0.98, 1.02, 1.1]
    for share, losses in lesson.around.items():
        assert losses[-1] < losses[0] / 30 if share < 1 else losses[-1] > 30 * losses[0]
        assert losses[10] / losses[0] == pytest.approx((1 - 2 * share) ** 20, rel=0.01)


def test_learned_features_beat_as_many_fixed_ones(run):
    lesson = run(7)
    score, rivals = lesson.medians, ["frozen random", "products", "bumps"]
    first, second, last = (score[f"learned, layer {k}"] for k in (1, 2, 3))
    assert score["the input"] + 0.05 < first < second - 0.05 and last > max(0.97, second - 0.01)
    assert {lesson.maps[name].shape[1] for name in [*rivals, "learned, layer 3"]} == {14}
    assert all(first - 0.05 < score[name] < last - 0.05 for name in rivals)
    assert score["a bump on every point"] > 0.97 and lesson.ring_accuracy > 0.98


def test_a_wider_layer_fits_more_closely_and_training_levels_off(run):
    lesson = run(8)
    gains = np.array(lesson.built[:-1]) / lesson.built[1:]
    assert gains.min() > 1.5 and lesson.built[-1] < 0.005
    assert_allclose(gains[-2:], 4, atol=0.3)
    narrowest, _, middle, _, _, widest = lesson.trained
    assert narrowest > middle > widest and widest < narrowest / 3
    assert widest > 5 * lesson.built[-1]


def test_each_fold_doubles_the_pieces_and_the_width_that_one_layer_needs(run):
    lesson = run(9)
    assert lesson.table == [(2**k, 2 * k, 2**k, 0) for k in range(1, 9)]
    assert_allclose(lesson.target[::64], np.arange(17) % 2)
    assert len(lesson.errors) >= 10 and min(lesson.errors) > 0.1


def test_the_loss_has_level_places_and_ridges_that_trap_narrow_networks(run):
    lesson = run(10)
    assert not tinygrad_edu.grad(lesson.loss(lesson.level), lesson.level.parameters()).any()
    assert set(lesson.history.loss) == {0.125}
    assert tinygrad_edu.curvature(lesson.level, lesson.X, lesson.y).kind == "flat"
    saddle, minimum = lesson.places.values()
    assert (saddle.kind, minimum.kind) == ("saddle", "minimum")
    covariance = np.mean(lesson.xs * lesson.hill)  # at the saddle, ∂²L/∂w₁∂w₂ is minus this
    assert_allclose(saddle.eigenvalues, [-covariance, 0, covariance, 1], atol=1e-12)
    at_saddle, at_minimum = (lesson.hill_loss(*lesson.weights(n)) for n in lesson.nets.values())
    assert lesson.best_loss + 0.05 < at_minimum < at_saddle
    distances = np.linalg.norm(lesson.trails["saddle"], axis=1)
    assert distances.min() < distances[0] / 10 and abs(lesson.trails["saddle"][-1, 0]) > 0.5
    assert lesson.descents["saddle"].loss[-1] < at_saddle - 0.1
    assert abs(lesson.trails["minimum"][-1]).max() < abs(lesson.trails["minimum"][0]).max() / 10
    assert min(lesson.descents["minimum"].loss) >= at_minimum - 1e-12
    # Halfway, f = −ReLU(x₁ + x₂ − ½), which is off by 0, 1.5, 1.5 and 1.5.
    assert [lesson.loss(lesson.between(t)).data for t in (0, 0.5, 1)] == [0, 27 / 32, 0]
    relu, tanh = lesson.stuck["relu"], lesson.stuck["tanh"]
    assert relu[0] > 0.5 and relu[0] > relu[-2] + 0.25 and relu[-1] <= 0.05
    assert 0 < tanh[0] < relu[0] and tanh[-1] <= 0.05
    assert np.median(lesson.gains) < 0.01


def test_weight_decay_trades_memorised_noise_for_accuracy_on_new_data(run):
    lesson = run(11)
    training, test = (
        {decay: np.median(scores) for decay, scores in results.items()}
        for results in (lesson.on_training, lesson.on_test)
    )
    assert training[0] > 0.97 and test[0] < 0.85
    assert training[0.01] < 0.87 and test[0.01] > 0.9
    assert np.greater(lesson.on_test[0.01], lesson.on_test[0]).sum() >= 9
    assert test[0.3] < 0.7


def test_digits_are_learned_and_backward_saves_a_pass_per_parameter(run):
    lesson = run(12)
    assert_allclose(lesson.score_gradient, lesson.p - [0, 1, 0], atol=1e-12)
    assert min(lesson.accuracies) > 0.94 and np.median(lesson.accuracies) > 0.96
    assert [row["parameters"] for row in lesson.table] == [75 * w + 10 for w in (2, 4, 8, 16, 32)]
    for row in lesson.table:  # the counts; the lesson's timings are not tested
        assert row["parameters"] < row["edges"] < 1.5 * row["parameters"]
        assert row["passes"] == row["parameters"] + 1
        assert row["gap"] < 1e-5


def test_a_network_solves_an_equation_and_each_mode_wins_one_job(run):
    lesson = run(13)
    xs = np.linspace(0, 2, 1001)
    assert abs(lesson.model.net.predict(xs) - np.exp(-xs)).max() < 0.01 and not lesson.zeros.any()
    assert abs(lesson.untrained - np.exp(-lesson.grid)).max() > 0.5
    assert [job["sweeps"] for job in lesson.jobs.values()] == [(1, 25), (200, 1)]
    assert all(job["gap"] < 1e-12 for job in lesson.jobs.values())  # the timings are not tested


def test_the_matrix_formulas_are_the_sums_of_the_scalar_graph(run):
    lesson = run(15)
    assert [w.grad for w in lesson.w] == lesson.dW[0].tolist() == [2 + 15 + 2, 4 - 5 - 4]
    assert lesson.b.grad == lesson.db[0] == 6
    assert [k.grad for k in lesson.kernel] == lesson.along_diagonals == [16, -4, 15]
    slips = [(slip.op, slip.kind) for slip in lesson.report.slips]
    assert slips == [("W", "misplaced"), ("b", "factor")]

    def solved(dout, cache):
        return dout @ cache[1], dout.T @ cache[0], dout.sum(axis=0)

    assert tinygrad_edu.check_layer((lesson.forward, solved), lesson.X, lesson.W, np.ones(2)).ok
