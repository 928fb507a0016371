"""check_training with the data: the loss is judged by the way in which it pulls each output."""

import copy
import math
import pickle
import random

import numpy as np
import pytest
from networks import ARRAYS, network

import tinygrad_edu as tg
from tinygrad_edu import check_network, check_training

rng = np.random.default_rng(0)
X = rng.normal(size=(8, 3)).tolist()
NUMBERS, BITS = [x[0] - 2 * x[1] for x in X], [int(x[0] > 0) for x in X]
SIGNS, LABELS = [2 * b - 1 for b in BITS], [k % 3 for k in range(8)]


def kinds(report):
    return [slip.kind for slip in report.slips]


def sigmoid(f):
    return ((-f).exp() + 1) ** -1


def entropy(fs, y):
    return sum(f.exp() for f in fs).log() - fs[y]


def each(term):
    return lambda fs, ys: sum(term(f, y) for f, y in zip(fs, ys))


def squared(fs, ys):
    return sum((f - y) ** 2 for f, y in zip(fs, ys))


def scalar_loop(engine, loss_of, y, size=8, steps=12, sign=1, before=None, data=None):
    sizes = 3, [4, 3 if y is LABELS else 1]
    net = tg.MLP(*sizes, activation="tanh", seed=0) if engine == "ours" else network(sizes=sizes)
    draw = random.Random(0)
    with check_training(net, *(data or (X, y))) as report:
        for _ in range(steps):
            rows = draw.sample(range(8), size) if size < 8 else range(8)
            if before:
                before(net)
            loss = loss_of([net(X[k]) for k in rows], [y[k] for k in rows])
            net.zero_grad()
            loss.backward()
            for p in net.parameters():
                p.data -= sign * 0.01 * p.grad
    return report


RIGHT = {
    "the squared error, summed": (squared, NUMBERS),
    "half the squared error, averaged": (lambda f, y: squared(f, y) / (2 * len(y)), SIGNS),
    "the absolute error": (each(lambda f, y: (f - y).relu() + (y - f).relu()), NUMBERS),
    "the hinge loss": (each(lambda f, y: (1 - y * f).relu()), SIGNS),
    "the logistic loss": (each(lambda f, y: (1 + f.exp()).log() - y * f), BITS),
    "the squared error of a sigmoid": (each(lambda f, y: (sigmoid(f) - y) ** 2), BITS),
    "the cross-entropy": (each(entropy), LABELS),
    "a fourth power": (each(lambda f, y: 0.01 * (f - y) ** 4), NUMBERS),
    "a perceptron's": (each(lambda f, y: (-y * f).relu()), SIGNS),
    "class weights": (each(lambda f, y: (1 + y) * entropy(f, y)), LABELS),
    "bits as signs": (each(lambda f, y: (f - (2 * y - 1)) ** 2), BITS),
}
WRONG = [
    ("misaimed", each(lambda f, y: f - y), NUMBERS),
    ("misaimed", each(lambda f, y: f - y), SIGNS),
    ("misaimed", each(lambda f, y: (f + y) ** 2), NUMBERS),
    ("misaimed", each(lambda f, y: (f + y) ** 2), SIGNS),
    ("misaimed", each(lambda f, y: -entropy(f, y)), LABELS),
    ("misaimed", each(lambda f, y: (sigmoid(f) if y else 1 - sigmoid(f)).log()), BITS),
    ("misaimed", lambda fs, ys: squared(fs, ys[1:] + ys[:1]), NUMBERS),
    ("misaimed", lambda fs, ys: each(entropy)(fs, ys[1:] + ys[:1]), LABELS),
    ("ignored", lambda fs, ys: [(f - y) ** 2 for f, y in zip(fs, ys)][-1], NUMBERS),
    ("ignored", each(lambda f, y: -10 * y * sigmoid(f).log()), BITS),
    ("ignored", each(lambda f, y: 10 * (1 - y * f).relu()), [1 - bit for bit in BITS]),
]
each_engine = pytest.mark.parametrize("engine", ["theirs", "ours"])


@each_engine
@pytest.mark.parametrize("size", [1, 3, 8])
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_loss_gets_no_alarm_and_a_usual_one_is_named(engine, size, name):
    report = scalar_loop(engine, *RIGHT[name], size)
    assert set(kinds(report)) <= {"unchecked"} and (size < 8 or report.ok), report
    if size > 1:
        assert (f"Your loss is {name}" in report.notes[0]) == ("the " in name), report


@each_engine
@pytest.mark.parametrize("size", [4, 8])
@pytest.mark.parametrize(("kind", "loss_of", "y"), WRONG)
def test_a_wrong_loss_is_named(engine, size, kind, loss_of, y):
    assert kinds(scalar_loop(engine, loss_of, y, size, steps=30)) == [kind]


def test_rows_that_are_only_logged_are_not_said_to_be_ignored():
    assert (
        scalar_loop("theirs", squared, NUMBERS, 1, 30, before=lambda net: [*map(net, X)]).found
        == []
    )


def test_two_wrong_signs_make_a_right_loop():
    reward = each(lambda f, y: -((f - y) ** 2))
    assert scalar_loop("theirs", reward, NUMBERS, sign=-1).ok
    assert kinds(scalar_loop("theirs", squared, NUMBERS, steps=5, sign=-1)) == ["uphill"]


def test_what_was_not_judged_is_said_in_the_first_line():
    first = "The training loop: no bug found in its steps. The loss was not judged."
    other_rows, scaled = (np.add(X, 1), NUMBERS), (X, np.multiply(NUMBERS, 100) + 300)
    for data, why in (
        ((None, None), "takes the data"),
        (other_rows, "not in X"),
        (scaled, "rescales"),
    ):
        report = scalar_loop("ours", squared, NUMBERS, data=data)
        assert str(report).startswith(first) and why in report.untried[-1]
    assert str(scalar_loop("ours", squared, NUMBERS)).startswith("The training loop: no bug found.")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ((X, NUMBERS[1:]), "X has 8 rows, but y has 7"),
        (([x[:2] for x in X], NUMBERS), "takes 3 inputs"),
        ((X, [[0.5, 1]] * 8), "gives 1 output for a row, but y has 2 targets"),
        (([X[0], [0, math.nan, 0]], [1, 2]), r"X\[1\] is .*must be finite"),
        ((X, None), "both X and y"),
        ((iter(X), NUMBERS), "X must be an array"),
    ],
)
@each_engine
def test_data_that_do_not_fit_are_refused_before_the_loop(engine, data, words):
    net = tg.MLP(3, [4, 1]) if engine == "ours" else network(sizes=(3, [4, 1]))
    with pytest.raises((TypeError, ValueError), match=words), check_training(net, *data):
        pytest.fail("the loop ran")


def test_watching_changes_no_number_and_puts_everything_back_after_an_error():
    nets = network(), network()
    before = dict(vars(type(nets[0]))), dict(vars(type(nets[0].parameters()[0])))

    def train(net):
        for _ in range(9):
            loss = (net(X[random.randrange(8)]) - 1) ** 2
            net.zero_grad()
            loss.backward()
            for p in net.parameters():
                p.data -= 0.01 * p.grad

    random.seed(1)
    with pytest.raises(KeyError), check_training(nets[0], X, [1] * 8):
        train(nets[0])
        raise KeyError
    random.seed(1)
    train(nets[1])
    np.testing.assert_allclose(*([p.data for p in net.parameters()] for net in nets), rtol=1e-12)
    assert before == (dict(vars(type(nets[0]))), dict(vars(type(nets[0].parameters()[0]))))


def test_a_model_of_our_own_can_predict_and_be_copied_while_it_is_watched():
    class Net(tg.Module):
        def __init__(self):
            self.first, self.last = tg.Layer(3, 2, seed=0), tg.Neuron(2, nonlin=False, seed=0)

        def __call__(self, x):
            return self.last(self.first(x))

    net, rows = Net(), X * 20
    outside = net.predict(rows)
    with check_training(net, X, NUMBERS):
        assert (net.predict(rows) == outside).all()
        assert copy.deepcopy(net)(X[0]).data == pytest.approx(outside[0])


def test_a_crash_does_not_hide_the_bug_that_led_to_it(capsys):
    net = network("z.tanh()", "z.relu()", sizes=(3, [4, 1]))
    with pytest.raises(OverflowError), check_training(net) as report:
        while True:
            loss = squared([net(x) for x in X], NUMBERS)
            net.zero_grad()
            loss.backward()
            for p in net.parameters():
                p.data += 0.1 * p.grad
    assert kinds(report) == ["uphill"] and "The steps go uphill" in capsys.readouterr().err


@pytest.mark.parametrize(("column", "found"), [(True, []), (False, ["broadcast"])])
def test_an_engine_of_arrays_has_its_broadcast_named(column, found):
    net = network(text=ARRAYS, sizes=(3, [4, 1]))
    Tensor, y = type(net.Ws[0]), np.array(NUMBERS)
    with check_training(net, X, y) as report:
        for _ in range(8):
            error = net(Tensor(X)) + Tensor(-y[:, None] if column else -y)
            (error * error).sum().backward()
            for p in net.parameters():
                p.data, p.grad = p.data - 0.001 * p.grad, 0 * p.grad
    assert kinds(report) == found


def test_a_long_run_keeps_each_swing_in_bounded_memory():
    with check_training([w := tg.Value(1.0)]) as report:
        for step in range(5000):
            w.grad = 0.0
            (w * w + 7.0 * (step == 3333)).backward()
            w.data -= 0.001 * w.grad
    run = report.run
    assert len(run.highs) <= 1024 and len(run.lengths) < 100 and run.steps == 5000
    assert run.highs[3333 // run.width] == max(run.highs) > 7 > 0.01 > run.lows[3333 // run.width]


class TestPyTorch:
    @pytest.fixture(autouse=True)
    def torch(self):
        self.t = pytest.importorskip("torch")
        self.nn, self.F = self.t.nn, self.t.nn.functional
        self.t.manual_seed(0)
        self.X = self.t.randn(24, 3)
        self.numbers, self.labels = self.X[:, :1] - self.X[:, 1:2], self.X.argmax(1)
        self.bits = (self.numbers > 0).float()

    def stack(self, n, *last):
        return self.nn.Sequential(self.nn.Linear(3, 8), self.nn.ReLU(), self.nn.Linear(8, n), *last)

    def loop(self, model, loss_of, y, size=8, clear=True, then=None, data=True, **settings):
        optimizer = self.t.optim.SGD(model.parameters(), **{"lr": 0.05} | settings)
        loader = self.t.utils.data.DataLoader([*zip(self.X, y)], size, shuffle=True)
        with check_training(model, *(self.X, y) * data) as report:
            for rows, targets in (batch for _ in range(12) for batch in loader):
                if clear:
                    optimizer.zero_grad()
                loss_of(model(rows), targets).backward()
                if then:
                    then()
                optimizer.step()
        return report

    def test_its_standard_losses_pass(self):
        nn, t, weights = self.nn, self.t, self.t.tensor([1.0, 5.0, 0.2])
        numbers, bits, labels = self.numbers, self.bits, self.labels
        one_hot, soft = t.eye(3)[labels], (3 * self.X).softmax(1)
        for loss, y, n, *last in [
            (nn.MSELoss(), numbers, 1),
            (nn.MSELoss(), 2 * self.X, 3),
            (nn.MSELoss(), one_hot, 3, nn.Softmax(1)),
            (nn.L1Loss(), numbers, 1),
            (nn.HuberLoss(), numbers, 1),
            (nn.SmoothL1Loss(), numbers, 1),
            (nn.PoissonNLLLoss(), numbers.exp().round(), 1),
            (nn.PoissonNLLLoss(log_input=False), numbers.exp().round(), 1, nn.Softplus()),
            (lambda f, y: nn.GaussianNLLLoss()(f, y, 1 + y**2), numbers, 1),
            (lambda f, y: nn.CosineEmbeddingLoss()(f, y, t.ones(len(y))), 2 * self.X, 3),
            (nn.BCELoss(), bits, 1, nn.Sigmoid()),
            (nn.BCEWithLogitsLoss(), bits, 1),
            (nn.BCEWithLogitsLoss(), numbers.sigmoid(), 1),
            (nn.BCEWithLogitsLoss(pos_weight=weights), (self.X > 0).float(), 3),
            (nn.SoftMarginLoss(), 2 * bits - 1, 1),
            (nn.MultiLabelSoftMarginLoss(), (self.X > 0).float(), 3),
            (nn.CrossEntropyLoss(), labels, 3),
            (nn.CrossEntropyLoss(), labels, 3, nn.LogSoftmax(1)),
            (nn.CrossEntropyLoss(), soft, 3),
            (nn.CrossEntropyLoss(weights, label_smoothing=0.2), labels, 3),
            (nn.CrossEntropyLoss(ignore_index=0), labels, 3),
            (nn.CrossEntropyLoss(), t.where(t.arange(24) % 5 == 0, -100, labels), 3),
            (nn.NLLLoss(), labels, 3, nn.LogSoftmax(1)),
            (nn.KLDivLoss(reduction="batchmean"), soft, 3, nn.LogSoftmax(1)),
            (nn.MultiMarginLoss(), labels, 3),
        ]:
            report = self.loop(self.stack(n, *last), loss, y)
            assert report.ok and report.loss_is_judged, (loss, report)

    @pytest.mark.filterwarnings("ignore:Using a target size")
    def test_the_usual_faults_are_named(self):
        nn, F, numbers, labels = self.nn, self.F, self.numbers, self.labels
        with_logits, weights = F.binary_cross_entropy_with_logits, self.t.tensor([1.0, 5.0, 0.2])
        for kind, loss, y, n, *last in [
            ("broadcast", F.mse_loss, numbers[:, 0], 1),
            ("broadcast", F.l1_loss, numbers[:, 0], 1),
            ("squashed_twice", F.cross_entropy, labels, 3, nn.Softmax(1)),
            ("squashed_twice", F.binary_cross_entropy_with_logits, self.bits, 1, nn.Sigmoid()),
            ("broadcast", F.huber_loss, numbers[:, 0], 1),
            ("squashed_twice", lambda f, y: F.cross_entropy(f.softmax(1), y), labels, 3),
            ("squashed_twice", lambda f, y: with_logits(f.sigmoid(), y), self.bits, 1),
            ("squashed_twice", nn.CrossEntropyLoss(weights), labels, 3, nn.Softmax(1)),
            ("squashed_twice", nn.CrossEntropyLoss(label_smoothing=0.1), labels, 3, nn.Softmax(1)),
            ("mixed_rows", F.nll_loss, labels, 3, nn.LogSoftmax(0)),
            ("mixed_rows", lambda f, y: F.nll_loss(f.log(), y), labels, 3, nn.Softmax(0)),
            ("constant", F.mse_loss, self.bits, 1, nn.Softmax(1)),
            ("unbounded", F.nll_loss, labels, 3),
            ("ignored", lambda f, y: F.mse_loss(f[-1], y[-1]), numbers, 1),
        ]:
            assert kinds(self.loop(self.stack(n, *last), loss, y)) == [kind]

    @pytest.mark.filterwarnings("ignore:Using a target size")
    def test_far_below_the_targets_only_the_size_of_the_pulls_tells_a_broadcast(self):
        prices = 1e4 * self.numbers + 2e5
        report = self.loop(self.stack(1), self.F.mse_loss, prices[:, 0], lr=1e-9)
        assert kinds(report) == ["broadcast"]
        report = self.loop(self.stack(1), self.F.l1_loss, prices)
        assert not report.slips and not report.loss_is_judged

    def watch(self, model, X, y, loss_of):
        optimizer = self.t.optim.Adam(model.parameters(), 0.01)
        with check_training(model, X, y) as report:
            for _ in range(12):
                optimizer.zero_grad()
                loss_of(model).backward()
                optimizer.step()
        return report

    def test_the_loop_may_reshape_its_rows_or_add_them_to_the_output(self):
        F, X, images, series = self.F, self.X, self.X[:, None, :, None], self.X.sum(1, True)
        for data, loss_of in [
            ((images, series), lambda model: F.mse_loss(model(images.view(-1, 3)), series)),
            ((X, series), lambda model: F.mse_loss(model(input=X), series)),
            ((X, series), lambda model: F.mse_loss(X[:, -1:] + model(X), series)),
            ((X, series), lambda model: F.mse_loss(model(X), series) + model(X[:0]).sum()),
        ]:
            report = self.watch(self.stack(1), *data, loss_of)
            assert report.ok and report.loss_is_judged, report

    def test_a_loss_on_a_part_of_the_output_gets_no_alarm(self):
        X, labels, entropy = self.X[..., None], self.labels, self.F.cross_entropy
        lstm = self.nn.LSTM(1, 3, batch_first=True)
        report = self.watch(lstm, X, labels, lambda model: entropy(model(X)[0][:, -1], labels))
        assert report.ok and "only a part" in report.untried[-1]

    def test_on_the_same_rows_a_few_steps_show_a_rate_that_is_too_high(self):
        model = self.stack(1, self.nn.Tanh(), self.nn.Linear(1, 1))
        optimizer = self.t.optim.SGD(model.parameters(), 3)
        with check_training(model, self.X, self.numbers) as report:
            for _ in range(4):
                optimizer.zero_grad()
                self.F.mse_loss(model(self.X), self.numbers).backward()
                optimizer.step()
        assert max(report.run.highs) < 1e8 and kinds(report) == ["rate"]

    def test_scores_that_lie_between_0_and_1_by_chance_are_not_called_squashed(self):
        model = self.stack(1)
        model[2].weight.data *= 0.01
        model[2].bias.data[:] = 0.5
        assert self.loop(model, self.F.binary_cross_entropy_with_logits, self.bits, lr=1e-3).ok

    def test_clipping_or_unscaling_does_not_hide_gradients_that_are_not_cleared(self):
        model, utils = self.stack(1), self.nn.utils
        for clip in utils.clip_grad_norm_, utils.clip_grad_value_:
            then = lambda clip=clip: clip(model.parameters(), 0.01)  # noqa: E731
            assert self.loop(model, self.F.mse_loss, self.numbers, then=then).ok
            report = self.loop(model, self.F.mse_loss, self.numbers, clear=False, then=then)
            assert kinds(report) == ["stale"]
        for clear in True, False:
            scaler, optimizer = (
                self.t.amp.GradScaler("cpu"),
                self.t.optim.SGD(model.parameters(), 0.01),
            )
            with check_training(model, self.X, self.numbers) as report:
                for _ in range(8):
                    if clear:
                        optimizer.zero_grad()
                    scaler.scale(self.F.mse_loss(model(self.X), self.numbers)).backward()
                    scaler.step(optimizer)
                    scaler.update()
            assert kinds(report) == ["stale"] * (not clear)

    @pytest.mark.parametrize("data", [True, False])
    def test_an_optimiser_may_maximise(self, data):
        def reward(f, y):
            return -self.F.mse_loss(f, y)

        assert self.loop(self.stack(1), reward, self.numbers, data=data, maximize=True).ok

    def test_a_loss_that_rises_at_every_step_is_put_down_to_the_rate(self):
        model = self.nn.Linear(3, 1)
        rows = self.t.cat([self.X, self.t.ones(24, 1)], 1)
        curvatures, directions = self.t.linalg.eigh(rows.T @ rows / 24)
        rate = 1.03 / curvatures[-1].item()
        report = self.loop(model, self.F.mse_loss, 30 * rows @ directions[:, -1:], size=24, lr=rate)
        assert kinds(report) == ["rate"]

    def test_a_row_that_is_not_finite_is_shown(self):
        self.X[5, 1] = math.nan
        report = self.loop(self.stack(1), self.F.mse_loss, self.numbers, data=False)
        assert kinds(report) == ["data"] and "nan" in report.slips[0].evidence

    def test_the_model_can_be_pickled_while_it_is_watched(self):
        model = self.stack(1)
        assert self.loop(model, self.F.mse_loss, self.numbers, then=lambda: pickle.dumps(model)).ok

    def test_check_network_sees_a_softmax_along_the_wrong_axis(self):
        nn = self.nn
        assert kinds(check_network(self.stack(3, nn.Softmax(0)), self.X)) == ["mixed_rows"]
        assert kinds(check_network(self.stack(1, nn.Softmax(-1)), self.X[0])) == ["constant"]
        assert "do not mix" in str(check_network(self.stack(3, nn.Softmax(1)), self.X))
        normed = self.stack(3, nn.BatchNorm1d(3, track_running_stats=False))
        assert (report := check_network(normed, self.X)).ok and "batch norm" in str(report.notes)
