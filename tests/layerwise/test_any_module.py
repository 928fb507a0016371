"""Every tool on Modules of one's own."""

import json
import pickle
import re
from contextlib import nullcontext

import numpy as np
import pytest
from models import Autoencoder, Recurrent, Residual, Tagger
from support import random_net, svg_texts, xor_net

import tinygrad_edu as tg
from tinygrad_edu import MLP, Layer, Module, Neuron, Value
from tinygrad_edu.layerwise.passes import batch_of, batch_of_calls

SEQUENCE, POINT = np.linspace(-1, 1, 10), [0.5, 0.5, -1]
EXAMPLES = {
    Recurrent: (SEQUENCE, 1, "squared"),
    Residual: (POINT, 1, "logistic"),
    Autoencoder: (POINT, POINT, "squared"),
    Tagger: ([1, 3, 1], [0, 2, 2], "cross_entropy"),
}
each_model = pytest.mark.parametrize("kind", EXAMPLES)


def weights(model):
    return [p.data for p in model.parameters()]


class Mixed(Module):
    def __init__(self):
        self.gain, self.table = Value(2), [[Value(1), Value(2)], [Value(3), Value(4)]]
        self.heads = {"a": Neuron(1, seed=0), "b": (Neuron(1, bias=False, seed=1), "text")}
        self.again, self.computed = [self.heads["a"], self.gain], self.gain * 2
        self.heads["a"].owner = self


def test_parameters_are_found_once_and_named_by_their_path():
    assert " ".join(Mixed().named_parameters()) == (
        "gain table[0][0] table[0][1] table[1][0] table[1][1] heads.a.w[1] heads.a.b heads.b.0.w[1]"
    )
    assert {key: array.shape for key, array in Mixed().state_dict().items()} == {
        "gain": (), "table": (2, 2), "heads.a.weight": (1, 1), "heads.a.bias": (1,),
        "heads.b.0.weight": (1, 1),
    }  # fmt: skip
    model = Recurrent()
    assert model.named_parameters()["cell.W[1,2]"] is model.cell.neurons[0].w[1]
    assert list(model.state_dict()) == ["cell.weight", "cell.bias", "head.weight", "head.bias"]


def test_inputs_that_a_model_keeps_are_no_parameters():
    class Remembering(Autoencoder):
        def __call__(self, x):
            self.last = x
            return super().__call__(x)

    model = Remembering()
    tg.fit(model, [POINT], [POINT], epochs=1, backend="eager")
    assert len(model.parameters()) == 17


class Forgetful(Recurrent):
    def parameters(self):
        return super().parameters() + self.head.parameters()


def test_a_subclasses_own_list_decides_and_a_layer_left_out_is_named():
    model = Forgetful()
    assert list(model.named_parameters()) == ["w[1]", "w[2]", "w[3]", "b"]
    with pytest.warns(UserWarning, match="leaves out.*'cell'"):
        tg.fit(model, [SEQUENCE], [1], epochs=1)
    finding = tg.diagnose(model, [SEQUENCE], [5])[0]
    assert finding.kind == "left_out" and "'cell'" in finding.message
    assert "cell.weight" in model.state_dict()  # or a saved model would predict something else
    whole = Recurrent()
    tg.fit(whole, [SEQUENCE], [1], epochs=1, optimizer=tg.SGD(whole.head.parameters(), 0.1))
    assert "left_out" not in [f.kind for f in tg.diagnose(whole, [SEQUENCE], [5])]


@pytest.mark.parametrize(
    "make",
    [
        *EXAMPLES,
        lambda seed: Neuron(2, seed=seed),
        lambda seed: MLP(2, [2, 1], activation=abs, seed=seed),
    ],
)
def test_any_module_is_saved_and_loaded_into_another(make, tmp_path):
    source, target = make(0), make(5)
    path = tg.save(source, tmp_path / "m.json")
    assert json.loads(path.read_text())["version"] == 2 and weights(target) != weights(source)
    assert tg.load(path, into=target) is target and weights(target) == weights(source)
    with pytest.raises(ValueError, match=rf"load\(path, into={type(source).__name__}"):
        tg.load(path)
    assert weights(pickle.loads(pickle.dumps(source))) == weights(source)


def test_a_file_that_does_not_fit_changes_nothing_and_names_what_differs(tmp_path):
    path, target = tg.save(Residual(depth=2), tmp_path / "m.json"), Residual(7, depth=1)
    target.head, target.extra = Neuron(4, seed=0), Value(1)
    before = weights(target)
    with pytest.raises(ValueError) as raised:
        tg.load(path, into=target)
    for words in (
        "missing: extra",
        "blocks.1.weight",
        "head.weight has (1, 3) where the model has (1, 4)",
    ):
        assert words in str(raised.value)
    assert weights(target) == before


def test_an_mlp_loads_into_its_like(tmp_path):
    path = tg.save(xor_net(), tmp_path / "m.json")
    assert weights(tg.load(path, into=MLP(2, [2, 1]))) == weights(xor_net())
    with pytest.raises(ValueError, match="layer 1 has relu in the file and tanh in the model"):
        tg.load(path, into=MLP(2, [2, 1], activation="tanh"))


@each_model
def test_the_calls_of_a_layer_add_up_to_its_gradient(kind):
    model, example = kind(), EXAMPLES[kind]
    flow, report = tg.error_flow(model, *example), tg.compare(model, *example)
    assert {row.status for row in report.rows} == {"ok"}
    assert (report.rows[0].closed_form is not None) == (kind is Autoencoder)
    path = flow.layers[0].name.split(",")[0]
    dW = sum(layer.dW for layer in flow.layers if layer.name.split(",")[0] == path)
    by_differences = [row.numeric for row in report.rows if row.name.startswith(f"{path}.W")]
    np.testing.assert_allclose(dW.ravel(), by_differences, rtol=1e-5)
    assert not any(p.grad for p in model.parameters()) and path in str(flow)
    for picture in tg.draw_flow(flow), tg.draw_network(model, example[0], weights=True):
        assert flow.layers[0].name in svg_texts(picture)
    assert "<svg" in flow._repr_mimebundle_()["image/svg+xml"]
    assert "Values" in str(svg_texts(tg.draw_dot(flow.root, max_nodes=8)))


def test_the_error_fades_through_time_and_diagnose_finds_it():
    flow = tg.error_flow(Recurrent(), SEQUENCE, 1)
    assert [layer.name for layer in flow.layers] == [
        *(f"cell, call {t}" for t in range(1, 11)),
        "head",
    ]
    sizes = [np.linalg.norm(layer.delta) for layer in flow.layers[:10]]
    assert sizes == sorted(sizes) and sizes[0] < 0.01 * sizes[-1]
    texts = svg_texts(tg.draw_flow(flow))
    assert {"x₁", "x₁₀"} <= set(texts) and not any("short cut" in text for text in texts)
    X = np.random.default_rng(0).normal(size=(20, 10))
    finding = tg.diagnose(Recurrent(), X, X[:, 0])[0]
    assert (finding.kind, finding.layer) == ("vanishing", 0) and "cell, call 1 gets" in str(finding)


def test_the_error_takes_the_short_cuts_of_a_residual_net():
    flow = tg.error_flow(Residual(), POINT, 1)
    shown = re.findall(r"short cut: ([\d.]+)", " ".join(svg_texts(tg.draw_flow(flow))))
    at_the_joins = [np.linalg.norm(layer.upstream) for layer in flow.layers[:3]]
    assert sorted(map(float, shown)) == pytest.approx(sorted(at_the_joins), rel=5e-3)
    assert svg_texts(tg.draw_network(Residual())).count("short cut") == 3


def test_a_long_model_is_folded_and_one_that_cannot_be_run_asks_for_an_example():
    texts = svg_texts(tg.draw_flow(tg.error_flow(Recurrent(), np.ones(200), 1)))
    assert "169 calls folded" in texts and len(texts) < 250

    class Fussy(Recurrent):
        def __call__(self, xs):
            return super().__call__([xs[t] for t in range(10)])

    texts = svg_texts(tg.draw_network(Fussy()))
    assert {"cell", "head"} <= set(texts) and any("draw_network(model, x)" in t for t in texts)


def test_sequences_of_different_lengths_are_checked_and_diagnosed():
    X, y = [[1, 3], [0, 2, 2]], [[0, 1], [2, 2, 0]]
    assert {row.status for row in tg.compare(Tagger(), X, y, "cross_entropy").rows} == {"ok"}
    assert "of 5 positions right" in str(tg.diagnose(Tagger(), X, y, "cross_entropy"))


def test_the_matrix_pass_that_stands_in_for_a_plain_mlp_equals_its_calls():
    net, rng = random_net(0, [2, 4, 3, 2], output="sigmoid"), np.random.default_rng(0)
    data = rng.normal(size=(5, 2)), rng.random((5, 2)), "squared"
    quick, real = batch_of(net, *data), batch_of_calls(net, *data)
    np.testing.assert_allclose([quick.outputs, quick.errors], [real.outputs, real.errors])
    for ours, theirs in zip(quick.layers, real.layers, strict=True):
        assert ours.name == theirs.name
        for name in ("inputs", "z", "h", "upstream", "slope", "delta", "dW", "db"):
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-12)


def test_a_layer_subclass_that_adds_its_input_is_not_taken_for_a_plain_one():
    class Skip(Layer):
        def __call__(self, x):
            return [a + b for a, b in zip(x, super().__call__(x))]

    net = MLP(2, [2, 1], activation="tanh", seed=0)
    net.layers[0] = Skip(2, 2, activation="tanh", seed=0)
    assert tg.error_flow(net, [1, 2], 0).loss == pytest.approx(net([1, 2]).data ** 2 / 2)
    report = tg.compare(net, [1, 2], 0)
    assert report.ok and "not available" in str(report)


def test_weights_are_shown_and_every_picture_takes_a_title():
    net, title = xor_net(), "<b>Week & 3"
    assert "−2" in svg_texts(tg.draw_network(net, weights=True))
    assert "−2" not in svg_texts(tg.draw_network(net))
    flows = tg.error_flow(net, [1, 0], 0), tg.error_flow(Residual(), POINT, 0)
    pictures = [tg.draw_flow(flow, title=title) for flow in flows]
    pictures += [tg.draw_network(model, title=title) for model in (net, Residual())]
    assert all(title in svg_texts(picture) for picture in pictures)


def test_equal_inputs_stay_apart_in_an_eager_recording():
    w = Value(1)
    tape = tg.record(
        lambda row: float(tg.grad(w * (row[0] * 1 + row[0] * row[0]), row)[0]),
        [w],
        1,
        backend="eager",
    )
    assert tape([[1]]).tolist() == [3]


class LikeTorch(Module):
    def __init__(self, between):
        self.hidden, self.head = Layer(2, 4, nonlin=False, seed=0), Neuron(4, False, seed=0)
        self.between = between

    def __call__(self, x):
        return self.head([self.between(z) for z in self.hidden(x)])


def test_an_activation_after_a_linear_layer_is_that_layers():
    X, y = tg.toy_data("moons", 20)
    assert tg.diagnose(LikeTorch(Value.tanh), 1000 * X, y)[0].kind == "saturated"
    assert tg.compare(LikeTorch(Value.tanh), X[0], y[0]).rows[0].closed_form is not None
    assert "not examined" in str(tg.diagnose(LikeTorch(lambda z: (2 * z).tanh()), X, y))
    assert "No error reaches hidden" in str(tg.diagnose(LikeTorch(lambda z: z.data), X, y))


def test_an_embedding_that_is_left_out_is_named_too():
    model = Tagger()
    model.parameters = model.out.parameters
    assert "not trained: 'emb'." in str(tg.diagnose(model, [[1, 2]], [[0, 1]], "cross_entropy"))


def test_a_short_sequence_does_not_hide_where_the_error_fades():
    X = [[1, 2], *np.random.default_rng(0).normal(size=(9, 10)).tolist()]
    assert "cell, call 1 gets" in str(tg.diagnose(Recurrent(), X, np.arange(10) / 5)[0])
    assert "the mean over 3 positions" in str(tg.error_flow(Tagger(), *EXAMPLES[Tagger]))


class Wrapped(tg.MLP):
    def __call__(self, x):
        return super().__call__(x)


def test_a_subclass_that_only_calls_its_mlp_is_shown_and_checked_as_one():
    mine, usual = (kind(2, [3, 2], activation="tanh", seed=0) for kind in (Wrapped, tg.MLP))
    for show in (
        lambda net: tg.error_flow(net, [1, 2], 1, "cross_entropy"),
        lambda net: tg.draw_flow(tg.error_flow(net, [1, 2], [0, 1])).source,
        lambda net: tg.draw_network(net).source,
        lambda net: tg.compare(net, [[1, 2], [0, 1]], [[0, 1], [1, 0]], "cross_entropy"),
    ):
        assert str(show(mine)) == str(show(usual))


def test_a_model_without_layers_says_why_its_flow_shows_none():
    class Bigram(tg.Module):
        def __init__(self):
            self.table = tg.Embedding(3, 3, seed=0)

        def __call__(self, row):
            return [self.table(token) for token in row]

    flow = tg.error_flow(Bigram(), [0, 1], [1, 2], "cross_entropy")
    for shown in (str(flow), tg.draw_flow(flow).source):
        assert "calls no Layer" in shown and "arrow" not in shown.replace("arrowsize", "")


class Twice(tg.Module):
    def __init__(self, activation="tanh", tied=False, seed=0):
        self.a, self.b = (Layer(2, 2, activation=activation, seed=seed + k) for k in range(2))
        if tied:
            self.b.neurons[0].w = self.a.neurons[0].w

    def __call__(self, x):
        return self.b(self.a(x))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"activation": "relu"}, "a has tanh in the file and relu in the model"),
        ({"tied": True}, "one weight in both a.weight and b.weight"),
    ],
)
def test_weights_do_not_load_into_a_model_that_would_use_them_otherwise(tmp_path, other, words):
    path, model = tg.save(Twice(), tmp_path / "m.json"), Twice(seed=5, **other)
    before = [p.data for p in model.parameters()]
    with pytest.raises(ValueError, match=words):
        tg.load(path, into=model)
    assert [p.data for p in model.parameters()] == before


def test_tied_weights_load_into_a_model_that_ties_them(tmp_path):
    path = tg.save(tied := Twice(tied=True), tmp_path / "m.json")
    again = tg.load(path, into=Twice(tied=True, seed=5))
    assert (again.predict([[1, 2]]) == tied.predict([[1, 2]])).all()


def test_ctrl_c_while_loading_leaves_no_mix_of_old_and_new_weights(tmp_path):
    class Interrupting(tg.Value):
        armed = False

        def __setattr__(self, name, new):
            if Interrupting.armed:
                Interrupting.armed = False
                raise KeyboardInterrupt
            super().__setattr__(name, new)

    path, model = tg.save(saved := Twice(), tmp_path / "m.json"), Twice(seed=5)
    model.b.neurons[0].w[0] = Interrupting(9)
    Interrupting.armed = True
    with pytest.raises(KeyboardInterrupt):
        tg.load(path, into=model)
    assert [p.data for p in model.parameters()] == [p.data for p in saved.parameters()]


@pytest.mark.parametrize(("row", "slope", "recorded"), [([1, 1], 6, False), ([1], 3, True)])
def test_a_derivative_by_an_embedding_row_counts_each_of_its_uses(row, slope, recorded):
    class Slope(tg.Module):
        def __init__(self):
            self.e = tg.Embedding(2, 1)
            self.e.W = [[2], [3]]

        def __call__(self, row):
            v = [self.e(token)[0] for token in row]
            return tg.grad(v[0] * [*v, 3][1], v[0], create_graph=True)

    model = Slope()
    assert model(row).data == slope and set(model.predict([row] * 500)) == {slope}
    with nullcontext() if recorded else pytest.warns(UserWarning, match="used more than once"):
        assert tg.fit(model, [row], [0.5], epochs=1).loss == [(slope - 0.5) ** 2 / 2]


@pytest.mark.parametrize(
    ("wait", "unit"),
    [
        (lambda X, y: tg.fit(Recurrent(), X, y, epochs=0), "recording"),
        (lambda X, y: Recurrent().predict(X), "row"),
        (lambda X, y: tg.curvature(Recurrent(), X, y), "row"),
        (lambda X, y: tg.compare(tg.MLP(1, [1], seed=0), X[:1], y[:1]), "weight"),
    ],
)
def test_a_long_wait_shows_a_bar_and_a_short_one_none(wait, unit, capsys, monkeypatch):
    data = [[1], [1, 2], [1, 2, 3]], [0.5, 1, 2]
    for seconds in (600, -1):
        monkeypatch.setattr("tinygrad_edu.support.progress._QUIET_SECONDS", seconds)
        wait(*data)
        assert (unit in capsys.readouterr().err) == (seconds < 0)


def test_an_attribute_that_points_at_weights_is_no_key_of_its_own(tmp_path):
    class Keeping(Tagger):
        def __call__(self, tokens):
            self.last = self.emb(tokens[-1])
            return super().__call__(tokens)

    tg.fit(used := Keeping(), [[0, 1]], [[1, 2]], "cross_entropy", epochs=1)
    fresh = tg.load(tg.save(used, tmp_path / "m.json"), into=Keeping(seed=1))
    assert (fresh.predict([[0, 1]])[0] == used.predict([[0, 1]])[0]).all()
    used.load_state_dict(Keeping().state_dict())


def test_a_function_that_has_a_name_loads_as_that_name(tmp_path):
    path = tg.save(Twice(tg.Value.tanh), tmp_path / "m.json")
    assert (tg.load(path, into=Twice(seed=5)).predict([[1, 2]]) == Twice().predict([[1, 2]])).all()
    with pytest.raises(ValueError, match="activations differ"):
        tg.load(path, into=Twice("relu"))
