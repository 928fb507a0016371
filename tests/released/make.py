"""Writes the pickle and the model file of a release: python make.py NAME, with it on the path."""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import tinygrad_edu as tg

ROWS = [[1, 2], [-0.5, 0.25]]


def trained(net, optimizer, epochs):
    return tg.fit(net, *tg.toy_data("moons", 20), "logistic", optimizer=optimizer, epochs=epochs)


def kept_values(backend):
    """What a function keeps from its call on a real row, or from being recorded."""
    kept = []

    def fn(row):
        kept[:] = row[0], row[0].tanh()
        return row[0]

    tg.record(fn, [], 1, backend=backend)([3])
    return kept


def contents():
    net = tg.MLP(2, [3, 1], activation="tanh", seed=0)
    adam, sgd = tg.Adam(net.parameters(), 0.05), tg.SGD(net.parameters(), 0.05, momentum=0.9)
    history, _ = trained(net, adam, 3), trained(net, sgd, 3)
    custom = tg.custom_op("mine", tg.rules.softplus)
    gs = ["relu", "leaky_relu", "sigmoid", "softplus", "step", "linear", custom, tg.Value.tanh]
    nets = [tg.MLP(2, [1, 1], activation=g, seed=1) for g in gs]
    x = tg.Value(0.5, label="x")
    x.note = "an attribute of the user's"
    root = (
        tg.cross_entropy([custom(x), 2 * x**2, tg.dot([x], [3], x / 4)], 1) - tg.softmax([x, 1])[0]
    )
    with tempfile.TemporaryDirectory() as folder:
        rows = [f"{'ab'[i % 2]},{i * i % 7},{i % 5}.5\n" for i in range(8)]
        (path := Path(folder, "t.csv")).write_text("".join(["kind,p,q\n", *rows]))
        table = tg.load_table(path, "kind")
    functions = "dot total mean softmax logsumexp maximum minimum custom_op grad jacobian fit"
    functions += " squared_error logistic_loss hinge_loss cross_entropy l2_penalty RecordError"
    kept = {
        "net": net, "adam": adam, "sgd": sgd, "history": history, "nets": nets, "x": x,
        "root": root, "table": table, "split": table.split(), "W": net.layers[0].W,
        "kept": kept_values("eager"),
        "functions": {name: getattr(tg, name) for name in functions.split()},
    }  # fmt: skip
    if hasattr(tg, "Embedding"):  # the first release had none, and could not pickle a recording
        kept |= {"embedding": tg.Embedding(2, 2, seed=0), "recorded": kept_values("numpy")}
    return kept


def numbers_of(kept):
    """All that the contents say, and what they do when they are used."""
    net, table, split = kept["net"], kept["table"], kept["split"]
    kept["root"].backward()
    found = [kept["root"].data, kept["x"].grad, kept["W"], kept["history"].loss, table.X, table.y]
    found += [*split.train, split.encoding.inputs(ROWS), [v.data for v in kept["kept"]]]
    found += [model.predict(ROWS) for model in [net, *kept["nets"]]]
    found += [trained(net, kept[optimizer], 2).loss for optimizer in ("adam", "sgd")]
    found += [v.data for v in kept["embedding"](1)] if "embedding" in kept else []
    return np.hstack([np.ravel(part) for part in found]).tolist()


if __name__ == "__main__":
    kept, path = contents(), Path(__file__).with_name(sys.argv[1])
    tg.save(kept["net"], path.with_suffix(".json"), encoding=kept["split"].encoding)
    stored = pickle.dumps(kept)
    expected = {
        "numbers": numbers_of(kept),
        "outputs": tg.load(f"{path}.json").predict(ROWS).tolist(),
    }
    path.with_suffix(".pickle").write_bytes(pickle.dumps((stored, expected)))
