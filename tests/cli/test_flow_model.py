import pytest
from support import xor_net

from tinygrad_edu import Encoding, save
from tinygrad_edu.cli import main

UNITS = ["age", "mass"], [40, 70], [10, 5]  # so that 50,70 is x = (1, 0), where XOR gives 1
NUMBERS = Encoding(*UNITS, target="price", target_mean=100, target_scale=50)
CLASSES = Encoding(*UNITS, target="kind", classes=["Oak", "Elm"], loss="logistic")
SOILS = Encoding(["soil=clay", "soil=sand"], [0, 0], [1, 1], categories={"soil": ["clay", "sand"]})


@pytest.fixture
def flow(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def flow(encoding, flags):
        save(xor_net(), "m.json", encoding=encoding)
        return main(["flow", "--model", "m.json", *flags.split()]), *capsys.readouterr()

    return flow


@pytest.mark.parametrize(
    ("encoding", "flags", "words"),
    [
        (None, "--input 1,0 --target 0.4", ["0.18"]),
        (NUMBERS, "--input 50,70 --target 120", ["x = (1, 0)", "y = 0.4", "price = 150", "0.18"]),
        (CLASSES, "--input 50,70 --target oak", ["y = 0", "kind = Elm", "1.31"]),  # log(1 + e)
    ],
)
def test_an_example_is_given_in_the_users_units_and_names(flow, encoding, flags, words, tmp_path):
    status, out, _ = flow(encoding, flags)
    assert status == 0 and [word for word in words if word not in out] == []
    assert (tmp_path / "flow" / "neuron.svg").exists()


@pytest.mark.parametrize(
    ("encoding", "flags", "words"),
    [
        (None, "--input 1,0", "--target"),
        (SOILS, "--input 1,0 --target 1", "1 value (soil: clay or sand)"),
        (SOILS, "--input peat --target 1", "Its values are: clay, sand"),
        (NUMBERS, "--input 50,x --target 1", "--input, mass"),
        (CLASSES, "--input 50 --target Oak", "2 numbers (age, mass)"),
        (CLASSES, "--input 50,70", "kind (Oak, Elm)"),
        (CLASSES, "--input 50,70 --target Yew", "Its classes are: Oak, Elm"),
        (CLASSES, "--input 50,70 --target Oak --hidden 3", "--hidden does not apply"),
        (NUMBERS, "--input 50,70 --target Oak", "--target: expected numbers"),
        (NUMBERS, "--input 50,70 --target 1,2", "target"),
    ],
)
def test_a_bad_example_gets_one_line(flow, encoding, flags, words):
    status, out, error = flow(encoding, flags)
    assert (status, out, error.count("\n")) == (2, "", 1) and words in error
