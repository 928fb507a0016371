import math
import random

import graphs
import numpy as np
import pytest
from graphs import Node, call
from support import random_function

import tinygrad_edu as tg
from tinygrad_edu import MLP, Value
from tinygrad_edu.draw.scalar_view import _view
from tinygrad_edu.foreign.mirror import Mirror


def view(graph):
    """What draw_dot draws of it, in boxes."""
    mirror = Mirror()
    # Names are sought in the caller, which this makes the graph's script.
    graph[1].update(_view=_view, _mirror=mirror, loss=graph[0])
    graph[0].backward()
    return eval("_view(_mirror.graph(loss), None, 1, _mirror)", graph[1])


def titles(graph):
    words = view(graph).words
    return [words.title(box) for box in words.boxes.all if not box.is_leaves]


def named(shown, name):
    (box,) = [box for box, own in shown.words.names.items() if own == name]
    return box


DENSE = ["h₁ = tanh(w·x + b)", "h₂ = tanh(w·h₁ + b)", "f = w·h₂ + b", "ℓ = (f − y)²", "loss = Σ ℓ"]
THEIRS = [title.replace("− y", "+ c") for title in DENSE]  # their graph has no minus


@pytest.mark.parametrize(
    ("sizes", "rows"), [((3, 4, 4, 1), 4), ((1, 1, 1, 1), 2), ((5, 9, 2, 3), 11)]
)
def test_a_box_for_each_layer_at_any_size_and_however_the_sums_are_written(sizes, rows):
    for graph, wanted in (
        (graphs.mlp(sizes, rows), DENSE),
        (graphs.written(sizes, rows, Value), DENSE),
        (graphs.written(sizes, rows, Node), THEIRS),
    ):
        assert titles(graph) == wanted
        shown = view(graph)
        for k, name in enumerate(["h₁", "h₂", "f"]):
            box, weights = named(shown, name), named(shown, f"net.layers[{k}]")
            assert [*map(len, box.rows)] == [sizes[k + 1]] * rows
            assert weights in box.sent and len(weights.nodes) == (sizes[k] + 1) * sizes[k + 1]


def test_a_lone_layer_with_several_outputs_has_a_row_for_each_example():
    shown = view(graphs.mlp((5, 3), rows=6))
    assert [shown.words.size(named(shown, name)) for name in "fℓ"] == ["6 rows × 3 units"] * 2


@pytest.mark.parametrize("rows", [1, 4])
def test_the_graph_alone_tells_weights_from_inputs(rows):
    shown = view((graphs.written(rows=rows)[0], {}))
    sizes = {name: len(box.nodes) for box, name in shown.words.names.items() if box.is_leaves}
    assert sizes == {"weights of h₁": 16, "weights of h₂": 20, "weights of f": 5, "x": 12 * rows}


@pytest.mark.parametrize("engine", [Value, Node])
def test_deltas_and_arrows_are_those_of_the_matrix_formula_and_of_error_flow(engine):
    graph = graphs.written((3, 5, 4, 1), 6, engine)
    layers = graph[1]["net"].layers
    Ws = [np.array([[w.data for w in unit.w] for unit in layer]) for layer in layers]
    bs = [np.array([unit.b.data for unit in layer]) for layer in layers]
    X, Y = np.array(graphs.data(6, 3)), np.array(graphs.data(6, 1, 2))
    hs = [X, h1 := np.tanh(X @ Ws[0].T + bs[0]), h2 := np.tanh(h1 @ Ws[1].T + bs[1])]
    delta = 2 * (h2 @ Ws[2].T + bs[2] - Y)
    twin = MLP.from_weights([*zip(Ws, bs)], "tanh")
    flows = [tg.error_flow(twin, x, y) for x, y in zip(X, Y)]

    shown = view(graph)
    for k, name in [(2, "f"), (1, "h₂"), (0, "h₁")]:
        box = named(shown, name)
        numbers = np.array(shown.words.deltas(box).rows)
        assert numbers == pytest.approx(delta)
        assert numbers == pytest.approx(np.array([2 * flow.layers[k].delta for flow in flows]))
        gradient = np.linalg.norm([*(delta.T @ hs[k]).flat, *delta.sum(axis=0)])
        assert box.sent[named(shown, f"net.layers[{k}]")] == pytest.approx(gradient)
        if k:
            source = named(shown, ["h₁", "h₂"][k - 1])
            assert box.sent[source] == pytest.approx(np.linalg.norm(delta @ Ws[k]))
            delta = (delta @ Ws[k]) * (1 - hs[k] ** 2)


def tangle(seed):
    """Random ops, each on any earlier results."""
    rng = random.Random(seed)
    leaves = [Value(rng.uniform(0.2, 1)) for _ in range(rng.randint(1, 80))]
    nodes = [*leaves]
    for _ in range(rng.choice([5, 40, 300])):
        try:
            node = random_function(rng, nodes[-rng.choice([3, 999]) :], rng.randint(1, 2))()
        except tg.NumericError:
            continue
        if abs(node.data) < 9 and all(abs(slope) < 9 for slope in node.local_grads):
            nodes.append(tg.dot(rng.choices(leaves, k=2), [node, rng.choice(nodes)]).tanh())
            nodes.append(node)
    names = {"v" * k: leaf for k, leaf in enumerate(leaves, 1) if seed % 2}
    return tg.total(nodes[-9:]), names


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(30))
def test_on_random_graphs_each_value_is_in_one_box_whose_numbers_are_its_scalars(seed):
    shown = view(graph := tangle(seed))
    boxes, order = shown.boxes.all, tg.topological_order(graph[0])
    assert len(boxes) <= 60
    assert sorted(n for box in boxes for n in box.nodes) == [*range(len(order))]
    home = {order[n]: box for box in boxes for n in box.nodes}
    for k, box in enumerate(boxes):
        sent = {}
        for node in (order[n] for n in box.nodes):
            for parent, slope in zip(node.parents, node.local_grads):
                if home[parent] is not box:
                    errors = sent.setdefault(home[parent], {})
                    errors[parent] = errors.get(parent, 0) + (slope and slope * node.grad)
        lengths = {source: math.hypot(*errors.values()) for source, errors in sent.items()}
        assert box.sent == pytest.approx(lengths, nan_ok=True)
        assert all(source in boxes[:k] for source in sent)
        if not box.is_run:
            wanted = [[order[unit.z].grad for unit in row] for row in box.rows]
            np.testing.assert_equal(shown.words.deltas(box).rows, wanted)
    assert shown.draw(None, None).source and call(tg.backward_steps, graph).html


@pytest.mark.parametrize(
    ("graph", "wanted"),
    [
        (graphs.residual, ["h₄ = h₁ + h₃", "h₇ = h₄ + h₆", "ℓ = cross_entropy(f)"]),
        (graphs.convolution, ["h₁ = ReLU(w·x + b)", "h₂ = maximum(4 of h₁)", "loss = Σ ℓ / 3"]),
        (graphs.autoencoder, ["h₂ = w·h₁ + b", "ℓ = ½(f − y)²"]),
        (graphs.gated, ["h₅: turns 2 to 49 of 50", "h₁₀ = (1 − h₇) × h₅ + h₇ × h₉"]),
        (graphs.chain, ["h₁ = sin(x + 0.3)", "h₄: a stretch of 124 steps"]),
    ],
)
def test_formulas(graph, wanted):
    assert set(wanted) <= set(titles(graph()))


def test_the_boxes_of_a_gpt_do_not_depend_on_the_length_of_the_word():
    short, long = (titles(graphs.gpt(letters, width=8))[:-1] for letters in (2, 5))
    assert short == long and len(short) == 20
    assert {"h₂ = 1 / √(Σ h₁² / 8 + 1e−5)", "h₁₀ = softmax(h₉)"} <= set(short)


def test_the_turns_of_a_recurrent_net_show_how_its_error_fades():
    cell = tg.Neuron(1, nonlin=False)
    cell.w[0], h = 0.5, 1.0
    for _ in range(30):
        h = cell([h])
    shown = view((h * 1, {"cell": cell}))
    (turns,) = [box for box in shown.boxes.all if box.kind == "turns"]
    assert shown.words.deltas(turns).rows == [[0.5**k for k in range(29, 1, -1)]]
    assert len(titles(graphs.gated(9))) == len(titles(graphs.gated(50)))


@pytest.mark.parametrize(
    ("term", "formula"),
    [
        (lambda f, y: (y - f) ** 2, "(y − f)²"),
        (lambda f, y: (1 + -y * f).relu(), "ReLU(c × f + 1)"),
        (lambda f, y: (2 * f - 3).tanh(), "tanh(2 × f − 3)"),
    ],
)
def test_a_number_is_written_only_if_every_unit_has_it_in_that_place(term, formula):
    net = MLP(2, [3, 1], seed=0)
    loss = sum(term(net(x), y) for x, y in zip(graphs.data(3, 2), [1, -1, 1]))
    assert f"ℓ = {formula}" in titles((loss, {}))


def test_an_activation_of_several_ops_stays_in_its_layer():
    net = MLP(2, [3, 3, 1], activation=lambda z: z / (1 + (-z).exp()), seed=0)
    shown = view((graphs.squares(net, graphs.data(2, 2), [[1], [0]]), {}))
    box = named(shown, "h₂")
    assert "g(z) = z / (exp(−z) + 1)" in shown.words.remarks(box)
    for unit in box.units:
        z = shown.graph.data[unit.z]
        s = 1 / (1 + math.exp(-z))
        assert shown.words.slope(unit) == pytest.approx(s + z * s * (1 - s))


def test_a_hundred_doublings_are_not_written_out_as_their_terms():
    y = Value(1)
    for _ in range(100):
        y = y + y
    assert "h₂ = Σ h₁" in titles((y, {}))


def test_a_penalty_is_no_layer():
    loss, variables = graphs.written()
    weights = [w for layer in variables["net"].layers for unit in layer for w in unit.w]
    found = titles((loss + 0.01 * sum(w * w for w in weights), variables))
    assert found == [*THEIRS[:-1], "loss = 0.01 × Σ w² + Σ ℓ"]


def test_an_engine_that_does_not_name_its_ops_is_read_by_what_they_do():
    loss, variables = graphs.written()
    for node in tg.trace(loss)[0]:
        node._op = ""
    assert titles((loss, variables)) == THEIRS


def test_a_plus_on_our_engine_is_not_shown_as_a_minus():
    net = MLP(1, [8, 1], activation="tanh", seed=0)
    loss = sum((net([x]) + y) ** 2 for x, y in [(1, 2), (2, -1), (3, 0.5)])
    assert "(f + y)²" in tg.draw_dot(loss).source


X, LABELS = graphs.data(4, 3), [0, 1, 1, 0]


def outputs(engine=Value, sizes=(3, 4, 4, 1)):
    net = graphs.Written(sizes, engine)
    return [net(x) for x in X]


@pytest.mark.parametrize(("engine", "wanted"), [(Value, DENSE), (Node, THEIRS)])
def test_a_target_of_0_is_a_target_like_any_other(engine, wanted):
    loss = sum((f - y) ** 2 for (f,), y in zip(outputs(engine), LABELS))
    assert titles((loss, {})) == wanted


def test_a_minus_is_shown_on_a_learners_engine_if_the_graph_has_it():
    loss = sum((f - Node(y)) ** 2 for (f,), y in zip(outputs(Node), [3, 2, 4, 5]))
    assert titles((loss, {})) == DENSE


def test_units_that_share_weights_share_a_box_though_only_some_go_straight_into_exp():
    logits = outputs(sizes=(3, 4, 3))
    shown = view((sum(sum(z.exp() for z in zs).log() - zs[y] for zs, y in zip(logits, LABELS)), {}))
    assert shown.words.deltas(named(shown, "f")).rows == [[z.grad for z in zs] for zs in logits]


@pytest.mark.parametrize("name", "yzcwbx")
def test_a_users_name_does_not_take_a_letter_of_the_formulas(name):
    fs = [f for (f,) in outputs()]
    assert titles((sum((f - y) ** 2 for f, y in zip(fs, LABELS)), {name: fs})) == DENSE


@pytest.mark.parametrize("seed", range(5))
def test_columns_are_in_the_order_of_the_neurons_if_the_biases_have_their_own_list(seed):
    W, b = [[Node(w) for w in row] for row in graphs.data(6, 3, seed)], [*map(Node, range(1, 7))]
    zs = [[sum(w * v for w, v in zip(ws, x)) + bias for ws, bias in zip(W, b)] for x in X]
    shown = view((sum(z**2 for row in zs for z in row), {"W": W, "b": b}))
    assert shown.words.deltas(named(shown, "f")).rows == [[z.grad for z in row] for row in zs]
    assert shown.words.values(named(shown, "ℓ")).rows == [[z.data**2 for z in row] for row in zs]


def test_a_gated_nets_first_state_is_no_weight_and_a_written_sigmoid_stays_in_its_gate():
    gate, new = graphs.Written((4, 3), Value), graphs.Written((4, 3), Value, seed=1)
    h = [Value(0.0) for _ in range(3)]
    for x in graphs.data(6, 1):
        shares = [1 / (1 + (-z).exp()) for z in gate(x + h)]
        h = [(1 - s) * old + s * z.tanh() for s, old, z in zip(shares, h, new(x + h))]
    shown = view((sum(h), {}))
    boxes, words = shown.boxes.all, shown.words
    assert sum(len(box.nodes) for box in boxes if box.kind == "weights") == 30
    assert sum("g(z) = 1 / (exp(−z) + 1)" in words.remarks(box) for box in boxes) == 2


def test_a_written_sigmoid_ends_the_output_layer_whatever_reads_it():
    ps = [1 / (1 + (-z).exp()) for (z,) in outputs()]
    loss = -sum((p if y else 1 - p).log() for p, y in zip(ps, LABELS))
    assert {"f = g(w·h₂ + b)", "h₄ = log(f)", "h₅ = log(1 − f)"} <= {*titles((loss, {}))}


def test_unnamed_weights_are_called_after_their_layer_and_not_after_a_penalty():
    loss, variables = graphs.written()
    weights = [w for layer in variables["net"].layers for unit in layer for w in unit.w]
    shown = view((loss + sum(w**2 for w in weights), {}))
    assert {"weights of h₂", "weights of h₃", "weights of f"} <= {*shown.words.names.values()}
    assert shown.words.size(named(shown, "h₁")) == "32 terms"


def test_two_labels_are_not_written_into_the_formula_of_a_sum():
    loss = sum((f - y) * (f - y) for (f,), y in zip(outputs(), [1, -1, -1, 1]))
    assert titles((loss, {}))[-1] == "loss = Σ (f − y) × (f − y)"
