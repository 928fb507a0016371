"""Embeddings, rows that differ in length, and a label per position."""

import copy
import pickle

import numpy as np
import pytest
from backends import Counted, all_backends, assert_close, replays, weights_of

import tinygrad_edu as tg
from tinygrad_edu import SGD, Adam, Embedding, Layer, RecordError, Value, accuracy, fit
from tinygrad_edu.losses import LOSSES
from tinygrad_edu.tape.state import Snapshot
from tinygrad_edu.tape.trace import trace
from tinygrad_edu.train import recordings, trainers

rng = np.random.default_rng(0)
X = [rng.integers(5, size=n).tolist() for n in (3, 1, 5, 3, 2, 5, 3)]
y = [rng.integers(3, size=len(row)).tolist() for row in X]


class Tagger(tg.Module):
    """Attention over the tokens so far, then a recurrent layer, with scores at each position."""

    def __init__(self, classes=3):
        self.token, self.place = Embedding(5, 3, seed=0), Embedding(6, 3, std=0.5, seed=1)
        self.query = Layer(3, 3, nonlin=False, bias=False, seed=2)
        self.cell = Layer(6, 3, activation="tanh", seed=3)
        self.head = Layer(3, classes, nonlin=False, seed=4)

    def __call__(self, row):
        seen, h, scores = [], [0, 0, 0], []
        for t, token in enumerate(row):
            seen.append([a + b for a, b in zip(self.token(token), self.place(t))])
            query = self.query(seen[-1])
            shares = tg.softmax(sum(q * k for q, k in zip(query, key)) for key in seen)
            h = self.cell([*h, *(tg.dot(shares, column) for column in zip(*seen))])
            scores.append([neuron(h) / len(row) for neuron in self.head.neurons])
        return scores


class Bag(tg.Module):
    """One answer for a whole row. Its head shares the weights of its embedding."""

    def __init__(self):
        self.token = Embedding(5, 4, seed=0)

    def __call__(self, row):
        mean = [tg.mean(column) for column in zip(*map(self.token, row))]
        return [tg.dot(self.token(k), mean) for k in range(5)]


def loss_by_hand(model, X, y, loss=tg.cross_entropy):
    return tg.mean(tg.mean(map(loss, model(row), labels)) for row, labels in zip(X, y))


def numbers(scores):
    return np.array([[v.data for v in position] for position in scores])


def test_an_embedding_gives_the_values_of_a_row_and_adds_up_their_gradients():
    emb = Embedding(3, 2)
    held = emb.parameters()
    emb.W = [[1, 2], [3, 4], [5, 6]]
    assert emb(2) == emb(np.int64(2)) == emb(Value(2)) == held[4:]
    (tg.dot(emb(0), emb(2)) + emb(0)[1]).backward()
    assert emb.dW.tolist() == [[5, 7], [0, 0], [1, 2]]
    assert {k: v.tolist() for k, v in emb.state_dict().items()} == {"weight": emb.W.tolist()}
    with pytest.raises(ValueError, match=r"shape \(3, 2\)"):
        emb.W = np.ones((2, 3))


def test_an_embedding_starts_as_seeded_normal_draws():
    W = Embedding(100, 50, std=0.2, seed=0).W
    assert abs(W.mean()) < 0.01 and W.std() == pytest.approx(0.2, rel=0.05)
    assert (Embedding(100, 50, std=0.2, seed=0).W == W).all()
    for arguments, options in [((0, 2), {}), ((2, 0), {}), ((2, 2), {"std": -1})]:
        with pytest.raises(ValueError, match="must be"):
            Embedding(*arguments, **options)


def test_a_model_with_embeddings_is_checked_drawn_and_stored_like_any_other():
    model = Tagger()
    assert tg.gradcheck(lambda: loss_by_hand(model, X[:1], y[:1]), model.parameters()).ok
    picture = tg.draw_dot(tg.total(model.token(Value(4)))).source
    assert "E(4)[3" in picture and "E(3)" not in picture
    assert model.state_dict()["token.weight"].shape == (5, 3)
    assert_close(pickle.loads(pickle.dumps(model)).predict(X)[2], model.predict(X)[2])


@all_backends
@pytest.mark.parametrize("loss", ["cross_entropy", "logistic", lambda f, y: (f[0] - y) ** 2])
def test_steps_are_those_of_a_hand_written_loop(loss, backend):
    labels, classes = (y, 3) if loss == "cross_entropy" else ([np.sign(row) for row in y], 1)
    mine, theirs = Tagger(classes), Tagger(classes)
    history = fit(mine, X, labels, loss, epochs=4, backend=backend)
    optimizer, losses, rights = Adam(theirs.parameters(), 0.01), [], []
    for _ in range(4):
        f = np.concatenate([numbers(theirs(row)) for row in X])
        answers = f.argmax(1) if classes > 1 else f[:, 0] > (0.5 if callable(loss) else 0)
        rights.append(np.mean(answers == np.concatenate(labels)))
        optimizer.zero_grad()
        root = loss_by_hand(theirs, X, labels, LOSSES.get(loss, loss))
        root.backward()
        optimizer.step()
        losses.append(root.data)
    assert_close([*history.loss, *weights_of(mine)], [*losses, *weights_of(theirs)])
    assert history.accuracy == rights


def run(make, labels, backend, batch_size):
    model = make()
    model.token.parameters()[0].data = 0.25  # and is frozen
    optimizer = SGD(model.parameters()[1:], 0.1, momentum=0.5)
    other = [[1, 2, 3, 4], [0]], [[0, 1, 2, 0], [1]] if make is Tagger else [4, 2]
    history = fit(
        model, X, labels, "cross_entropy", optimizer=optimizer, epochs=4, batch_size=batch_size,
        penalty=lambda: 0.01 * tg.l2_penalty(model.parameters()), validation=other, seed=0,
        backend=backend,
    )  # fmt: skip
    lists = history.loss, history.val_loss, history.accuracy, history.val_accuracy
    return np.concatenate([weights_of(model), *lists])


@replays
@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize(("make", "labels"), [(Tagger, y), (Bag, [row[0] for row in X])])
def test_mini_batches_agree_with_the_eager_backend(make, labels, batch_size, backend, monkeypatch):
    expected = run(make, labels, "eager", batch_size)
    calls = Counted(make.__call__)
    monkeypatch.setattr(make, "__call__", lambda *args: calls(*args))
    assert_close(run(make, labels, backend, batch_size), expected)
    assert calls.calls <= 2 + 2 * 5  # it was replayed
    monkeypatch.setattr(trainers, "_MOST_RESULTS", 40)  # so an epoch is taken in pieces
    assert_close(run(make, labels, backend, batch_size), expected)


@replays
def test_a_callback_may_change_what_one_length_does(backend):
    class Scaled(Bag):
        def __call__(self, row):
            return [self.scales.get(len(row), 1) * f for f in super().__call__(row)]

    runs = []
    for name in ("eager", backend):
        model = Scaled()
        model.scales = {}
        change = lambda history, model=model: model.scales.update({3: 2})  # noqa: E731
        fit(model, X, [1] * len(X), "cross_entropy", epochs=3, callback=change, backend=name)
        runs.append(weights_of(model))
    assert_close(*runs)


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("kind", [list, iter, lambda rows: np.array(rows, dtype=object)])
def test_predict_gives_an_array_per_row_and_accuracy_counts_positions(kind, copies):
    model, bag = Tagger(), Bag()
    expected = [numbers(model(row)) for row in X] * copies
    for found, scores in zip(model.predict(kind(X * copies)), expected, strict=True):
        assert found.shape == scores.shape
        assert_close(found, scores)
    right = np.concatenate(expected).argmax(1) == np.concatenate(y * copies)
    assert accuracy(model, kind(X * copies), kind(y * copies), "cross_entropy") == right.mean()
    assert_close(bag.predict(kind(X * copies)), numbers(map(bag, X * copies)))


@pytest.mark.parametrize(("n", "copies", "recorded"), [(5, 3, 0), (5, 200, 1), (5000, 200, 0)])
def test_predict_records_only_where_that_pays(n, copies, recorded):
    class Mean(tg.Module):
        def __init__(self):
            self.token = Embedding(n, 4)
            self.mean = Counted(lambda row: [*map(tg.mean, zip(*map(self.token, row)))])

        def __call__(self, row):
            return self.mean(row)

    model = Mean()
    model.predict([[0] * 20, [1] * 21] * copies)
    assert (model.mean.calls < 2 * copies) == recorded


def test_rows_of_one_length_may_come_as_arrays():
    rows, mine, theirs = [0, 3, 6], Tagger(), Tagger()
    lists = [X[i] for i in rows], [y[i] for i in rows]
    fit(mine, *map(np.array, lists), "cross_entropy", epochs=2)
    fit(theirs, *lists, "cross_entropy", epochs=2, backend="eager")
    assert_close(weights_of(mine), weights_of(theirs))
    assert [scores.shape for scores in mine.predict(np.array(lists[0]))] == [(3, 3)] * 3


def replaced(rows, i, row):
    return [*rows[:i], row, *rows[i + 1 :]]


@all_backends
@pytest.mark.parametrize("index", [5, -1, 1.5, 1e300])
def test_a_bad_index_names_its_row(index, backend):
    model, bad = Bag(), replaced(X * 20, 101, [0, index, 1])
    labels, words = [0] * len(bad), "row 101: this Embedding takes a whole number from 0 to 4"
    options = {"epochs": 1, "backend": backend}
    with pytest.raises(ValueError, match=f"^{words}"):
        fit(model, bad, labels, "cross_entropy", **options)
    assert (weights_of(model) == weights_of(Bag())).all()
    with pytest.raises(ValueError, match=f"^{words}"):
        fit(model, bad, labels, "cross_entropy", batch_size=1, **options)
    with pytest.raises(ValueError, match=f"validation data: {words}"):
        fit(model, X, labels[:7], "cross_entropy", validation=(bad, labels), **options)
    with pytest.raises(ValueError, match=words):
        model.predict(bad)
    tape = tg.record(lambda row: model(row)[0], model.parameters(), 1, backend=backend)
    for call in (tape, tape.value_and_grad):
        with pytest.raises(ValueError, match=words):
            call(replaced([0] * 200, 101, index))


def test_only_the_bad_row_of_many_is_run_eagerly():
    emb = Embedding(2, 1)
    fn = Counted(lambda row: emb(row[0])[0])
    with pytest.raises(ValueError, match="row 5000"):
        tg.record(fn, emb.parameters(), 1)([0] * 5000 + [2])
    assert fn.calls == 3


@all_backends
@pytest.mark.parametrize(
    ("rows", "labels", "words"),
    [
        (replaced(X, 4, [0] * 7), replaced(y, 4, [0] * 7), "row 4: .* 0 to 5 but got 6"),
        (X, replaced(y, 3, [0, 1]), "row 3: the model scores 3 position.* targets for 2"),
        (X, replaced(y, 5, [0, 0, 3, 0, 0]), "has 3 in row 5"),
        (X, replaced(y, 2, [0, np.nan]), "y has nan in row 2"),
        (replaced(X, 6, [0, np.inf]), y, "X has inf in row 6"),
        (replaced(X, 2, []), y, r"row 2 is \[\]"),
        (replaced(X, 2, "emma"), y, "has 'e' in row 2"),
        (X, [0] * len(X), "each row of y must be a list"),
        (X, y[1:], "7 rows of inputs but 6 of y"),
    ],
)
def test_a_row_that_does_not_fit_is_named(rows, labels, words, backend):
    with pytest.raises((ValueError, TypeError), match=words):
        fit(Tagger(), rows, labels, "cross_entropy", backend=backend)
    with pytest.raises((ValueError, TypeError), match=words):
        accuracy(Tagger(), rows, labels, "cross_entropy")


def test_a_flat_list_that_grows_with_the_row_is_told_how_to_mark_positions():
    class Flat(Bag):
        def __call__(self, row):
            return [self.token(i)[0] for i in row]

    for call in (lambda: Flat().predict(X), lambda: fit(Flat(), X, y)):
        with pytest.raises(ValueError, match=r"\[\[score\], \.\.\.\]"):
            call()


def test_too_many_lengths_are_refused_before_any_is_recorded():
    model, loss = Bag(), Counted(tg.cross_entropy)
    rows = [[0] * n for n in range(1, recordings.MOST_SHAPES + 2)]
    with pytest.raises(RecordError, match="65 lengths, and at most 64"):
        fit(model, rows, [0] * 65, loss, backend="numpy")
    assert loss.calls == 0
    with pytest.warns(UserWarning, match="eagerly.*65 lengths"):
        assert fit(model, rows, [0] * 65, loss, epochs=1).backend == "eager"


def test_tapes_that_would_grow_too_large_are_refused_early(monkeypatch):
    monkeypatch.setattr(recordings, "MOST_OPERANDS", 5000)
    loss = Counted(tg.cross_entropy)
    with pytest.raises(RecordError, match="over 5,000 operands"):
        fit(Bag(), [[0] * n for n in range(1, 51)], [0] * 50, loss, backend="numpy")
    assert loss.calls < 8


def test_a_look_up_adds_as_much_to_a_tape_whatever_the_size_of_the_table():
    def operands(n, length):
        emb = Embedding(n, 4)
        state = Snapshot({}, wary=True)
        graph = trace(lambda row: [v for i in row for v in emb(i)], emb.parameters(), length, state)
        return sum(len(operands) for _, operands in graph.nodes.values())

    assert operands(500, 11) - operands(500, 1) == operands(2, 11) - operands(2, 1) == 10 * 4 * 2


@replays
def test_a_table_that_is_not_among_the_parameters_is_read_anew(backend):
    emb, w = Embedding(3, 1), Value(2)
    tape = tg.record(lambda row: w * emb(row[0])[0] + emb(row[1])[0], [w], 2, backend=backend)
    emb.W = [[1], [10], [100]]
    assert tape.value_and_grad([[1, 2]]) == (120, 10)


@replays
def test_one_index_may_look_up_tables_of_different_sizes(backend):
    a, b = Embedding(3, 2), Embedding(5, 1)
    params = a.parameters() + b.parameters()
    tape = tg.record(lambda row: a(row[0]) + b(row[0]), params, 1, backend=backend)
    assert tape([2]).tolist() == [[*a.W[2], *b.W[2]]]


def test_a_derivative_through_a_look_up_is_refused():
    emb = Embedding(2, 1)
    params = emb.parameters()
    with pytest.raises(RecordError, match="derivative of 'lookup'"):
        tg.record(lambda row: tg.grad(emb(row[0])[0] ** 2, params, create_graph=True), params, 1)


@all_backends
def test_validation_rows_may_have_another_length_unless_the_inputs_are_fixed(backend):
    model, longer = Bag(), ([[0, 1, 2, 3, 4]], [1])
    history = fit(model, [[0, 1, 2]], [0], "cross_entropy", validation=longer, backend=backend)
    assert history.val_loss[-1] == pytest.approx(tg.cross_entropy(model(longer[0][0]), 1).data)
    with pytest.raises(ValueError, match="validation X"):
        fit(tg.MLP(3, [2]), [[0, 1, 2]], [0], "cross_entropy", validation=longer, backend=backend)


class Keeping(Bag):
    def __call__(self, row):
        self.row, self.attention = row, tg.softmax(super().__call__(row))
        return self.attention


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.predict([[0, 1]] * 50),
        lambda model: fit(model, X, [0] * 7, "cross_entropy", epochs=1, validation=(X, [0] * 7)),
    ],
)
def test_what_a_model_keeps_from_a_call_is_real_after_a_recording_and_pickles(use):
    use(model := Keeping())
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        kept = [v.data for v in twin.attention]
        assert_close(twin.predict([[v.data for v in twin.row]])[0], kept)
        assert_close(twin.predict(X), model.predict(X))


def test_a_model_that_carries_state_is_not_recorded():
    class Carrying(tg.Module):
        def __init__(self):
            self.w, self.state = Value(0.5), 0.0

        def __call__(self, row):
            self.state = (self.w * self.state + row[0]).detach()
            return self.w * self.state

    with pytest.warns(UserWarning, match="eagerly.*`model.state` from one call to the next"):
        assert_close(Carrying().predict([[1]] * 50), 1 - 0.5 ** np.arange(1, 51))
    with pytest.warns(UserWarning, match="eagerly.*one call to the next"):
        assert fit(Carrying(), [[1]] * 5, [1] * 5, epochs=1).backend == "eager"


def test_randomness_that_only_longer_rows_meet_is_refused():
    class Noisy(Bag):
        def __call__(self, row):
            return super().__call__([i for t, i in enumerate(row) if t < 2 or np.random.rand() < 2])

    with pytest.raises(RecordError, match="random numbers"):
        fit(Noisy(), X, [0] * len(X), "cross_entropy", backend="numpy")


@all_backends
def test_a_layer_left_out_of_parameters_is_named_but_freezing_is_silent(backend, recwarn):
    class Forgetful(Tagger):
        def parameters(self):
            return [*self.token.parameters(), *self.query.parameters(), *self.head.parameters()]

    options = {"epochs": 1, "backend": backend}
    with pytest.warns(UserWarning, match="leaves out.*'cell'") as caught:
        fit(Forgetful(), X, y, "cross_entropy", **options)
    assert [warning.filename for warning in caught] == [__file__]
    frozen, mended = Tagger(), Forgetful()
    for model, params in [
        (frozen, frozen.head.parameters()),
        (mended, mended.parameters() + mended.cell.parameters()),
    ]:
        fit(model, X, y, "cross_entropy", optimizer=SGD(params, 0.1), **options)
    assert not recwarn
