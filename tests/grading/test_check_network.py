import random

import engines
import numpy as np
import pytest
from networks import ARRAYS, MATRICES, network, source

import tinygrad_edu as tg
from tinygrad_edu import MLP, check_network

X = [2.0, 3.0, -1.0]
DRAW, BEND, LIST = "Value(random.uniform(-1, 1))", "z.tanh()", "return self.w + [self.b]"
BIAS, SUM = f"self.b = {DRAW}", "z = sum((w * xi for w, xi in zip(self.w, x)), self.b)"
KEEP, GROW = "self.bend = bend", "self.ps += self.w + [self.b]; return self.ps"

STACKS = {
    "as in the lecture": [],
    "ReLU": [BEND, "z.relu()"],
    "dead ReLUs": [BEND, "z.relu()", BIAS, "self.b = Value(-99.0)"],
    "ReLU by max": [BEND, "(z if z.data > 0 else 0)"],
    "saturated": [BIAS, "self.b = Value(50.0)"],
    "sigmoid": [BEND, "z.sigmoid()"],
    "a squashed end": ["k < len(nouts) - 1", "True"],
    "zero biases": [BIAS, "self.b = Value(0)"],
    "no biases": [BIAS, "", ", self.b)", ")", LIST, "return self.w"],
    "the bias last in w": [
        "range(nin)", "range(nin + 1)", BIAS, "", ", self.b)", ", self.w[-1])",
        LIST, "return self.w",
    ],
    "inputs must be nodes": ["w * xi", "w * xi + 0 * xi.data"],
    "keeps its last call": [SUM, f"self.x = x = [xi * Value(1) for xi in x]; self.z = {SUM}"],
    "keeps a list of its weights": [
        KEEP, f"{KEEP}; self.all = self.w + [self.b]", LIST, "return self.all"
    ],
    "links back": ["range(nout)]", "range(nout)]\n        for n in self.neurons: n.layer = self"],
    "object arrays": [KEEP, f"{KEEP}; self.w = np.array(self.w)", LIST, "return [*self.w, self.b]"],
    "takes a batch": ["h = x", "(h,) = x"],
    "prints": [SUM, f"print(x); {SUM}"],
    "no zero_grad": ["def zero_grad", "def other"],
    "no parameters": ["parameters", "everything"],
    "seeds each neuron": ["self.w = [", "random.seed(1); self.w = ["],
}  # fmt: skip
OTHERS = {
    "a constant node": [KEEP, f"{KEEP}; self.leak = Value(0.1)", BEND, "z.relu() + self.leak * z"],
    "dropout": [BEND, "z.tanh() * float(random.random() < 0.5)"],
    "dropout at the end": ["return h[0] if", "return h[0] * float(random.random() < 0.3) if"],
    "a short cut": ["h = layer(h)", "h = [a + h[0] for a in layer(h)]"],
    "the largest unit": ["h = layer(h)", "h = [max(layer(h), key=lambda v: v.data)] * 4"],
    "a step": [BEND, "Value(float(z.data > 0))"],
    "a memory": [KEEP, f"{KEEP}; self.z = 0", SUM, f"{SUM} + self.z; self.z = z"],
    "a table of tokens": [
        "sizes = [nin, *nouts]",
        "sizes = [nin, *nouts]; self.table = [Value(random.random()) for _ in range(50)]",
        "h = x", "h = [self.table[int(t)] for t in x]",
        "return [p for layer", "return self.table + [p for layer",
    ],
}  # fmt: skip
WRONG = [
    ("unlisted", [LIST, "return self.w"]),
    ("unlisted", [LIST, "return self.w", BIAS, "self.b = Value(0)"]),
    ("unlisted", ["for layer in self.layers for", "for layer in self.layers[:1] for"]),
    ("listed_twice", [LIST, "return self.w + self.w + [self.b]"]),
    ("listed_twice", [KEEP, f"{KEEP}; self.ps = []", LIST, GROW]),
    ("shared", ["[Neuron(nin, bend) for _ in range(nout)]", "[Neuron(nin, bend)] * nout"]),
    ("shared", [f"[{DRAW} for _ in range(nin)]", f"[{DRAW}] * nin"]),
    ("shared", ["self, nin, bend", "self, nin, bend, b=Value(0)", BIAS, "self.b = b"]),
    ("symmetric", [DRAW, "Value(0.0)"]),
    ("symmetric", [DRAW, "Value(0.5)"]),
    ("unused", ["h = layer(h)", "h = layer(x)"]),
    ("unused", [", self.b)", ")"]),
    ("unused", ["Layer(sizes[k], n,", "Layer(nin, n,"]),
    ("cut", [BEND, "Value(math.tanh(z.data))"]),
    ("cut", ["w * xi for", "w.data * xi for"]),
    ("cut", ["return h[0] if", "return h[0].data if"]),
    ("linear", [BEND, "z"]),
    ("linear", ["k < len(nouts) - 1", "k == len(nouts) - 1"]),
    ("zero_grad", ["p.grad = 0.0", "p.grad == 0.0"]),
    ("zero_grad", ["p.grad = 0.0", "p.data = 0.0"]),
    ("redrawn", [SUM, f"self.w = [{DRAW} for _ in x]; {SUM}"]),
    ("redrawn", ["h = layer(h)", "h = Layer(len(h), len(layer.neurons), True)(h)"]),
    ("raises", ["zip(self.w, x)", "zip(self.weights, x)"]),
    ("raises", [LIST, "return self.w + self.b"]),
    ("raises", ["return h[0] if len(h) == 1 else h", "pass"]),
]  # fmt: skip


def kinds(report):
    return [slip.kind for slip in report.slips]


def state(model):
    neurons = [n for layer in model.layers for n in layer.neurons]
    held = [(id(p), p.data, p.grad) for n in neurons for p in [*n.w, n.b]]
    return held, [(sorted(vars(n)), len(getattr(n, "ps", []))) for n in neurons], random.getstate()


@pytest.mark.parametrize("name", [*STACKS, *OTHERS])
def test_right_work_passes(name):
    report = check_network(network(*(STACKS | OTHERS)[name]), X)
    assert report.ok, report
    assert ("activations, and units that start alike" in report.tried) == (name in STACKS)


@pytest.mark.parametrize("style", engines.STYLES)
def test_any_engine_will_do(style):
    assert check_network(network(style=style), [0, 1, 0]).ok
    assert kinds(check_network(network(", self.b)", ")", style=style), X)) == ["unused"]


@pytest.mark.parametrize(("kind", "swaps"), WRONG)
def test_a_bug_is_named_and_the_model_is_left_as_it_was(kind, swaps):
    model = network(*swaps)
    model.layers[0].neurons[0].b.grad = 0.25
    before = state(model)
    assert kinds(check_network(model, X)) == [kind]
    assert state(model) == before


def test_the_report_counts_and_names_the_weights_and_draws_them():
    report = check_network(network(LIST, "return self.w"), X)
    assert "9 of the 41 weights" in str(report) and "layers[0].neurons[0].b" in str(report)
    assert "<img" in report._repr_html_()
    assert "<img" in check_network(network(*WRONG[5][1]), X)._repr_html_()


@pytest.mark.parametrize("bug", [("seed", "backward"), ("detached", "tanh"), ("raises", "*")])
def test_a_broken_engine_is_not_the_networks_fault(bug):
    report = check_network(network(bugs=[bug]), X)
    assert [(slip.kind, slip.op) for slip in report.slips] == [
        (engines.KINDS.get(bug[0], bug[0]), bug[1])
    ]
    assert "This bug is in the engine. check_engine(Value)" in str(report)


def test_what_needs_no_arithmetic_is_found_on_a_broken_engine_too():
    model = network(*WRONG[5][1], bugs=[("seed", "backward")])
    assert kinds(check_network(model, X)) == ["seed", "shared"]


def test_a_broken_op_that_is_not_used_is_only_a_note():
    report = check_network(network(bugs=[("derivative", "log")]), X)
    assert report.ok and "log" in report.notes[0]


@pytest.mark.parametrize("text", [MATRICES, ARRAYS], ids=["matrices", "arrays"])
def test_other_layouts_pass_and_are_copied(text):
    model = network(text=text, sizes=(3, [3, 3, 2]))
    assert check_network(model, X).ok
    W = model.Ws[1].data if text is ARRAYS else [[w.data for w in row] for row in model.tables[1]]
    assert MLP.from_model(model).layers[1].W.tolist() == np.transpose(W).tolist()


def test_x_is_tried_as_it_is_given():
    rows_only = "def __call__(self, x):\n        assert x.data.shape == (1, 3)"
    model = network("def __call__(self, x):", rows_only, text=ARRAYS)
    assert check_network(model, type(model.Ws[0])([X])).ok
    assert tg.error_flow(model, type(model.Ws[0])([X]), 1).loss == tg.error_flow(model, X, 1).loss
    assert check_network(network("h = x", "h = x + ()"), tuple(X)).ok


def test_weights_may_be_of_a_subclass_that_is_made_from_a_shape():
    weight = (
        "class Weight(Tensor):\n"
        "    def __init__(self, *shape): super().__init__(np.random.randn(*shape))\n"
        "class MLP:"
    )
    swaps = "Tensor(np.random.randn(m, n))", "Weight(m, n)", "class MLP:", weight
    assert check_network(network(*swaps, text=ARRAYS), X).ok


def test_a_crash_on_a_batch_or_on_a_form_that_we_made_up_is_not_their_bug():
    picky = network("def __call__(self, x):", "def __call__(self, x):\n        x.id", text=ARRAYS)
    for model, x in (network(), [X, X]), (picky, X):
        report = check_network(model, x)
        assert kinds(report) == ["unchecked"] and "Give x as your own code does" in str(report)


def test_a_weight_that_a_call_assigns_to_is_not_said_to_be_drawn():
    adds = "for w, xi in zip(self.w, x): self.b += w * xi\n        z = self.b"
    (slip,) = check_network(network(SUM, adds), X).slips
    assert slip.kind == "redrawn" and "overwrites a weight" in slip.headline


def test_a_plain_number_among_the_parameters_cannot_learn():
    (slip,) = check_network(network(BIAS, "self.b = 0.0", "def zero_grad", "def z"), X).slips
    assert (slip.kind, slip.headline) == ("cut", "parameters() lists 9 plain numbers.")


def test_nested_lists_of_parameters_get_a_note():
    report = check_network(network(LIST, "return [self.w, self.b]", "def zero_grad", "def z"), X)
    assert report.ok and "nested lists" in report.notes[0]


def test_a_network_that_is_older_than_its_engines_class_is_told_so():
    model = network()
    exec(engines.source("micrograd"), type(model).__init__.__globals__)  # the cell, run again
    assert "Value was defined again" in str(check_network(model, X))


def test_our_own_modules_pass_with_ties_and_without_bends():
    tied = MLP(3, [3, 3, 1], seed=0)
    tied.layers[1] = tied.layers[0]
    for model, note in (tied, "tied"), (MLP(3, [3, 1], activation="linear"), "collapse"):
        report = check_network(model, X)
        assert report.ok and note in report.notes[0]

    class Tokens(tg.Module):
        def __init__(self):
            self.table, self.out = tg.Embedding(9, 2), tg.Layer(2, 9, nonlin=False)

        def __call__(self, row):
            return [self.out(self.table(token)) for token in row]

    assert check_network(Tokens(), [1, 2]).ok


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="not a class"):
        check_network(MLP, X)
    with pytest.raises(ValueError, match="one row"):
        check_network(network(), "abc")
    assert kinds(check_network(lambda x: sum(x), X)) == ["unchecked"]


@pytest.mark.parametrize("name", sorted({*STACKS} - {"inputs must be nodes", "takes a batch"}))
def test_the_copy_gives_their_output(name):
    model = network(*STACKS[name])
    assert MLP.from_model(model)(X).data == pytest.approx(model(X).data)


def test_the_tools_show_the_gradients_of_their_own_backward():
    model = network(sizes=(3, [4, 1]))
    ((model(X) - 1) ** 2 * 0.5).backward()
    theirs = [[w.grad for w in n.w] for n in model.layers[0].neurons]
    assert pytest.approx(np.array(theirs)) == tg.error_flow(model, X, 1).layers[0].dW
    assert tg.compare(model, X, 1).ok
    nodes = [*map(type(model.parameters()[0]), X)]
    assert pytest.approx(np.array(theirs)) == tg.error_flow(model, nodes, 1).layers[0].dW
    assert "3-4-1 network" in tg.draw_network(model).source
    assert len(tg.curvature(model, [X], [1]).eigenvalues) == 21
    assert str(tg.diagnose(model, [X], [1])) == str(tg.diagnose(MLP.from_model(model), [X], [1]))


def test_what_is_no_stack_is_refused_with_the_reason():
    with pytest.raises(ValueError, match="fit a 3-4-4-1 stack.*short cut.*from_weights"):
        MLP.from_model(network(*OTHERS["a short cut"]))
    with pytest.raises(TypeError, match="expected a network"):
        tg.error_flow(3, X, 1)


@pytest.mark.parametrize("start", ["0.0", "0.1"])
def test_a_bias_that_is_left_out_is_known_by_what_it_does_and_not_by_its_name(start):
    swaps = BIAS, f"self.offset = Value({start})", ", self.b)", ", self.offset)"
    assert kinds(check_network(network(*swaps, LIST, "return self.w"), X)) == ["unlisted"]
    slope = KEEP, f"{KEEP}; self.beta = Value(0.5)", BEND, "z.relu() + self.beta * z"
    assert check_network(network(*slope), X).ok


def test_a_bug_in_the_engine_hides_none_that_does_not_depend_on_it():
    report = check_network(network(LIST, "return self.w", bugs=[("derivative", "tanh")]), X)
    assert kinds(report) == ["derivative", "unlisted"]
    assert kinds(check_network(network(BEND, "z", bugs=[("seed", "backward")]), X)) == [
        "seed",
        "linear",
    ]


def test_a_gradient_that_is_partly_cut_is_found():
    report = check_network(network(BEND, "z.tanh() + math.sin(z.data)"), X)
    assert kinds(report) == ["derivative"] and "By the gradients that backward gives" in str(report)


def test_an_engine_that_clips_has_right_gradients():
    clip = "out._backward()", "out.grad = max(-1.0, min(1.0, out.grad)); out._backward()"
    variables = {}
    exec(source().replace(*clip), variables)
    model = variables["MLP"](3, [4, 1])
    model.layers[1].neurons[0].w[0].data = 9.0
    assert check_network(model, X).ok


def test_a_list_of_layers_and_a_model_with_only_predict_are_networks():
    assert check_network(network().layers, X).ok
    assert kinds(
        check_network(
            network(
                ", self.b)",
                ")",
                "def __call__(self, x):\n        h",
                "def predict(self, x):\n        h",
            ),
            X,
        )
    ) == ["unused"]


def test_an_object_that_answers_every_name_does_no_harm():
    model = network()
    model.settings = type("Settings", (), {"__getattr__": lambda self, name: None})()
    assert check_network(model, X).ok


def test_each_hidden_layer_may_have_its_own_activation():
    bends = "[z.sigmoid(), z.tanh(), z.relu(), z.tanh(), z][self.bend]"
    model = network(
        "z.tanh() if self.bend else z", bends, "k < len(nouts) - 1", "k", sizes=(3, [3, 3, 3, 3, 1])
    )
    activations = [layer.activation for layer in MLP.from_model(model).layers]
    assert activations == ["sigmoid", "tanh", "relu", "tanh", "linear"]


def test_a_network_that_is_too_large_is_refused_before_it_is_run(monkeypatch):
    monkeypatch.setattr("tinygrad_edu.grading.network.check_network._MOST_NODES", 40)
    with pytest.raises(ValueError, match="too large.*takes 40 nodes"):
        check_network(network("h = x", "raise SystemExit"), X)


def test_compare_names_the_op_whose_backward_is_wrong_and_still_marks_by_the_truth():
    model = network(bugs=[("derivative", "tanh")], sizes=(3, [2, 1]))
    true = tg.analytic_gradients(MLP.from_model(model), X, 1)
    report = tg.compare(model, X, 1, mine=true)
    assert (
        not report and report.mine.ok and "the derivative of the op 'tanh' is wrong" in str(report)
    )
    assert {row.status for row in report.rows[:8]} == {"wrong"} and report.rows[-1].status == "ok"


def test_the_tools_for_our_models_take_theirs_or_say_how():
    model = network(DRAW, "Value(0.0)", sizes=(3, [2, 1]))
    assert tg.curvature(model, [X, [-x for x in X]], [1, -1]).kind == "saddle"
    with pytest.raises(TypeError, match=r"lab\(MLP.from_model\(model\)"):
        tg.lab(model, [X], [1])


def test_the_idea_of_a_collapse_follows_the_notation():
    tg.set_notation("superscript")
    assert "W⁽²⁾(W⁽¹⁾x" in check_network(network(BEND, "z"), X).slips[0].explanation


def test_a_lone_neurons_bias_is_a_weight_and_a_mask_is_none():
    neuron = network(LIST, "return self.w").layers[0].neurons[0]
    assert kinds(check_network(neuron, X)) == ["unlisted"]
    mask = (
        "self.mask = Tensor([0, 0, -9, 0]); self.bs = [",
        "(x @ W + b)",
        "(x @ W + b + self.mask)",
    )
    assert check_network(network("self.bs = [", *mask, text=ARRAYS), X).ok
