import base64

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from networks import network

import tinygrad_edu as tg
from tinygrad_edu import plot_fit, plot_training

matplotlib.use("Agg")
X, y = tg.toy_data("moons", 40)


@pytest.fixture(autouse=True)
def no_figure_left():
    yield
    plt.close("all")


def watched(steps, spike=-1):
    net = tg.MLP(2, [2, 1], activation="tanh", seed=0)
    optimizer = tg.SGD(net.parameters(), 0.05)
    with tg.check_training(net) as report:
        for step in range(steps):
            optimizer.zero_grad()
            ((net(X[0]) - 1) ** 2 + 50.0 * (step == spike)).backward()
            optimizer.step()
    return report


def test_a_history_shows_both_losses_and_both_accuracies():
    history = tg.fit(
        tg.MLP(2, [4, 1], seed=0), X, y, "logistic", epochs=9, validation=(X[:9], y[:9])
    )
    losses, accuracies = plot_training(history).axes
    assert [line.get_ydata().tolist() for line in losses.lines] == [history.loss, history.val_loss]
    assert accuracies.lines[1].get_ydata().tolist() == history.val_accuracy


def test_a_report_shows_the_loss_and_the_length_of_each_layers_gradient():
    net = tg.MLP(2, [2, 1], activation="tanh", seed=0)
    flow = tg.error_flow(net, X[0], 1)
    losses, gradients = plot_training(watched(30)).axes
    assert losses.lines[0].get_ydata()[0] == pytest.approx(2 * flow.loss)
    assert [line.get_label() for line in gradients.lines] == ["layers[0]", "layers[1]"]
    lengths = [2 * np.hypot(np.linalg.norm(f.dW), np.linalg.norm(f.db)) for f in flow.layers]
    assert [line.get_ydata()[0] for line in gradients.lines] == pytest.approx(lengths)


def test_one_step_of_a_long_run_still_shows():
    assert plot_training(watched(3000, spike=2222)).axes[0].get_ylim()[1] >= 50


def test_runs_show_themselves_in_a_notebook_and_leave_no_figure_open():
    history = tg.fit(tg.MLP(2, [1], seed=0), X, y, epochs=3)
    assert all("image/png" in run._repr_html_() for run in (history, watched(3)))
    png = base64.b64decode(plot_training(history)._repr_mimebundle_()["image/png"])
    assert png.startswith(b"\x89PNG") and plt.get_fignums() == []


def test_given_axes_are_drawn_on():
    figure, (left, right) = plt.subplots(1, 2)
    assert plot_training(watched(3), left) is figure and left.lines and not right.lines
    assert plot_fit(tg.MLP(2, [1], seed=0), X, y, ax=right) is figure and right.collections
    assert plt.get_fignums() == [figure.number]


@pytest.mark.parametrize(("loss", "level"), [("logistic", 0), ("squared", 0.5)])
def test_the_boundary_lies_where_the_class_changes(loss, level):
    net = tg.MLP.from_weights([([[0.1, 0.2]], [0.3])])
    ax = plot_fit(net, X, y, loss).axes[0]
    line = next(c for c in ax.collections if getattr(c, "filled", True) is False)
    assert line.get_paths()[0].vertices @ [0.1, 0.2] + 0.3 == pytest.approx(level)
    assert ax.get_title() == f"{round(40 * tg.accuracy(net, X, y, loss))} of 40 rows right"


def test_any_model_that_the_checks_take_gives_its_own_curve():
    x = np.linspace(-1, 1, 9)
    stack, other = (network(*swap, sizes=(1, [2, 1])) for swap in ([], ["z.tanh()", "z.exp()"]))
    for model in stack, other, stack.layers:
        grid, outputs = plot_fit(model, x, x**2).axes[0].lines[0].get_data()
        assert outputs[77] == pytest.approx((other if model is other else stack)([grid[77]]).data)


def test_pytorchs_classes_are_counted_in_a_table():
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Softmax(-1))
    rows, labels = torch.randn(20, 3), torch.arange(20) % 3
    table = plot_fit(model, rows, labels).axes[0].images[0].get_array()
    assert table.trace() == (model(rows).argmax(1) == labels).sum() and table.sum() == 20


def test_numbers_are_plotted_against_their_targets():
    net = tg.MLP(2, [1], seed=0)
    points = plot_fit(net, X, X[:, 0]).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(points, np.column_stack([X[:, 0], net.predict(X)]))


def test_a_name_stays_text():
    with tg.check_training([w := tg.Value(1.0, label="_$a^$"), v := tg.Value(1.0)]) as report:
        (w * v).backward()
    figure = plot_training(report)
    figure.canvas.draw()
    assert figure.axes[1].get_legend().texts[0].get_text() == r" _\$a^\$"


def test_what_cannot_be_plotted_is_refused():
    net = tg.MLP(2, [1])
    for call, words in [
        (lambda: plot_training([1, 2]), "history that fit returns"),
        (lambda: plot_training(watched(0)), "no step"),
        (lambda: plot_fit(net, X, y[1:]), "40 rows, but y has 39"),
        (lambda: plot_fit(net, X, X), "1 output for a row, but y has 2"),
        (lambda: plot_fit(tg.MLP(3, [1]), X, y), "3"),
        (lambda: plot_fit(net, X, y, ax="left"), "Axes"),
        (lambda: plot_fit(tg.MLP, X, y), "takes a network"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            call()


def test_raw_scores_get_their_boundary_at_0_and_no_number_is_refused():
    net, rows, bits = tg.MLP(2, [1], seed=0), [[-2, 0], [0.1, 1], [2, 0]], [0, 1, 1]
    for weight, number in zip(net.parameters(), [2, 0, 0]):
        weight.data = number
    assert plot_fit(net, rows, bits).axes[0].get_title() == "3 of 3 rows right"
    theirs = network(sizes=(3, [2, 1]))
    theirs.parameters()[0].data = float("nan")
    with pytest.raises(ValueError, match="not finite"):
        plot_fit(theirs, [[1, 2, 3], [3, 2, 1]], [0, 1])
