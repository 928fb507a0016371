import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import ACTIVATIONS, random_net

from tinygrad_edu import MLP, Encoding, Layer, Module, fit, load, load_encoding, save

VERSION_1 = Path(__file__).with_name("model_v1.json")  # never to be written again
VERSION_2 = Path(__file__).with_name("model_v2.json")  # nor is this


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_model_comes_back_bit_for_bit(activation, tmp_path):
    model = random_net(0, [3, 1, 4, 2], activation, output="sigmoid")
    model.layers[0].W = [5e-324, -0.0, 0.1 + 0.2]
    model.layers[1].neurons[:] = Layer(1, 4, bias=False, activation="softplus", seed=0).neurons
    path = save(model, tmp_path / "new" / "model.json")
    again = load(path)
    assert [p.data.hex() for p in again.parameters()] == [p.data.hex() for p in model.parameters()]
    assert repr(again) == repr(model) and load_encoding(path) is None


def test_an_encoding_comes_back_equal(tmp_path):
    encoding = Encoding(['"é"\n', "b"], [0.1, 2], [3, 1 / 3], target="€", target_scale=0.7)
    assert load_encoding(save(MLP(2, [1]), tmp_path / "m.json", encoding=encoding)) == encoding


def test_a_version_1_file_still_opens_and_means_the_same():
    model, encoding = load(VERSION_1), load_encoding(VERSION_1)
    trees = [[25, 300], [20, 100], [35, 200]]
    outputs = model.predict(encoding.inputs(trees))
    assert encoding.decode(outputs) == ["oak", "birch", "Föhre"]
    assert (encoding.features, encoding.loss) == (("height_m", "girth_cm"), "cross_entropy")

    document = json.loads(VERSION_1.read_text())
    first, second = document["layers"]
    x = (np.array(trees) - document["encoding"]["mean"]) / document["encoding"]["scale"]
    h = np.tanh(x @ np.transpose(first["W"]) + first["b"])
    assert outputs == pytest.approx(h @ np.transpose(second["W"]) + second["b"], rel=1e-12)


def test_a_version_2_file_keeps_its_categories(tmp_path):
    model, encoding = load(VERSION_2), load_encoding(VERSION_2)
    assert encoding.categories == {"soil": ("clay", "sand", "NA")}
    # The output is (height − 20) / 5, plus 1 on clay, −2 on sand and 0.5 for a gap.
    outputs = model.predict(encoding.inputs([[25, "clay"], [25, "sand"], [20, None]]))
    assert outputs.tolist() == [2, -1, 0.5] and encoding.decode(outputs) == ["oak", "birch", "oak"]
    assert load_encoding(save(model, tmp_path / "m.json", encoding=encoding)) == encoding


def test_a_file_cut_anywhere_is_refused(tmp_path):
    text, path = VERSION_1.read_text().rstrip(), tmp_path / "cut.json"
    for length in range(0, len(text), 37):
        path.write_text(text[:length])
        with pytest.raises(ValueError, match="cut short"):
            load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.pop("format"), "no model file"),
        (lambda d: d.update(version=3), "version 3.*Upgrade"),
        (lambda d: d.update(version=2), "lacks the field 'categories'"),
        (lambda d: d.update(version="1"), "no format version '1'"),
        (lambda d: d.update(layers=[]), "damaged"),
        (lambda d: d.update(layers=7), "damaged"),
        (lambda d: d["layers"][0].pop("b"), "lacks the field 'b'"),
        (lambda d: d["layers"][0].update(activation="gelu"), "unknown activation"),
        (lambda d: d["layers"][0].update(b=[0, float("nan"), 0]), "nan"),
        (lambda d: d["layers"][0].update(b=[0, 10**400, 0]), "damaged"),
        (lambda d: d["layers"][1].update(W=[[1, 2]] * 3), "W of layer 2"),
        (lambda d: d["encoding"].pop("target_scale"), "lacks the field"),
        (lambda d: d["encoding"].update(scale=[1, 0]), "above 0"),
        (lambda d: d["encoding"]["classes"].append("yew"), "4 outputs"),
    ],
)
def test_a_foreign_newer_or_damaged_file_gets_a_clear_error(change, message, tmp_path):
    document = json.loads(VERSION_1.read_text())
    change(document)
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"m.json.*{message}"):
        load(tmp_path / "m.json")


def test_a_save_that_fails_leaves_the_older_file(tmp_path, monkeypatch):
    path = tmp_path / "m.json"
    path.write_text("older")
    with pytest.raises(ValueError, match="no weights"):
        save(Module(), path)
    with pytest.raises(TypeError, match="takes a Module"):
        save([Layer(2, 2)], path)
    with pytest.raises(ValueError, match="2 inputs and 3 outputs, not 2 and 1"):
        save(MLP(2, [1]), path, encoding=load_encoding(VERSION_1))

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(MLP(2, [1]), path)
    assert path.read_text() == "older" and os.listdir(tmp_path) == ["m.json"]


def test_tied_weights_come_back_tied_and_train_together(tmp_path):
    net = MLP(2, [2, 2], seed=0)
    (a, b), (c, _) = (layer.neurons for layer in net.layers)
    b.w[0] = c.w[1] = c.b = a.w[1]
    again = load(save(net, tmp_path / "tied.json"))
    assert len(set(again.parameters())) == len(set(net.parameters())) == 9
    for model in (net, again):
        fit(model, [[1, 2], [3, -1]], [[0, 1], [1, 0]], epochs=5)
    assert [p.data for p in again.parameters()] == [p.data for p in net.parameters()]


@pytest.mark.parametrize("group", [[[0, 0, 0], [0, 0, 1]], [[0, 0, 0], [3, 0, 0]], [[0]], "ab"])
def test_a_tie_that_cannot_hold_is_damage(group, tmp_path):
    path = save(MLP(2, [1], seed=0), tmp_path / "m.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"tied": [group]}))
    with pytest.raises(ValueError, match="is damaged"):
        load(path)
