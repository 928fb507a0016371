"""The network in a submission, through the command."""

import csv
import json

import engines
import networks
import tensors
from handed_in import notebook, write

from tinygrad_edu.cli import main

ENGINE = engines.source("micrograd")


def work(*swaps):
    classes = networks.source(*swaps)[len(ENGINE) :]
    return {"engine.py": ENGINE, "nn.py": f"from engine import Value\n{classes}"}


def marked(tmp_path, students, *flags):
    for name, files in students.items():
        write(tmp_path / "class" / name, files)
    status = main(["check", str(tmp_path / "class"), "--csv", str(tmp_path / "m.csv"), *flags])
    with open(tmp_path / "m.csv", encoding="utf-8-sig", newline="") as file:
        return status, {row["submission"]: row for row in csv.DictReader(file)}


FORGETS = "return self.w + [self.b]", "return self.w"
ODD = "(self, nin, nouts):", "(self, *, nin, nouts):"


def test_a_networks_bug_fails_unless_require_leaves_it_out(tmp_path, capsys):
    forgets = work(*FORGETS)
    students = {
        "sizes": work("(self, nin, nouts):", "(self, sizes):\n        nin, *nouts = sizes"),
        "forgets": {"engine.py": ENGINE, "nn.ipynb": notebook(forgets["nn.py"], "1 / 0")},
        "odd": work(*ODD),
        "opts in": work(
            "nin, nouts):", "nin, nouts, *, bend=False):", "k < len(nouts) - 1", "bend"
        ),
        "none": {"engine.py": ENGINE},
    }
    status, rows = marked(tmp_path, students)
    assert status == 1 and [name for name in rows if rows[name]["result"] != "passed"] == [
        "forgets"
    ]
    assert "forgets: engine: ok; network: unlisted" in capsys.readouterr().out
    assert float(rows["forgets"]["points"]) == float(rows["sizes"]["points"]) - 1
    assert {name: row["network"].partition(":")[0] for name, row in rows.items()} == {
        "sizes": "ok", "forgets": "unlisted", "odd": "not checked", "opts in": "not checked",
        "none": "missing",
    }  # fmt: skip
    assert "MLP(3, [4, 4, 1]) in nn.ipynb: 1 bug found" in rows["forgets"]["report"]
    status, rows = marked(tmp_path, {}, "--require", "tanh")
    assert status == 0 and "does not count" in rows["forgets"]["report"]


def test_no_crash_passes_and_only_one_that_no_call_explains_costs_a_point(tmp_path):
    students = {
        "right": work(),
        "typo": work("z.tanh()", "z.tahn()"),
        "no return": work("return z.tanh()", "z.tanh()"),
        "adds None": work("h = layer(h)", "h = layer(h) + None"),
        "wants a matrix": work("h = x", "h = x.rows[0]"),
        "wants an activation": work("nouts):\n", "nouts, g=None):\n        self.g = g\n",
                                    "h = layer(h)", "h = [self.g(z) for z in layer(h)]"),
        "is never made": work("sizes = [nin", "sizes = [nim"),
    }  # fmt: skip
    status, rows = marked(tmp_path, students)
    full = float(rows["right"]["points"])
    got = [(rows[name]["result"], full - float(rows[name]["points"])) for name in students]
    assert status == 1 and got == [("passed", 0), *[("failed", 1)] * 3, *[("error", 0)] * 3]


def test_no_guess_decides_between_networks_that_differ(tmp_path):
    files = work() | {"nn_old.py": work(*FORGETS)["nn.py"]}
    status, rows = marked(tmp_path, {"a": files}, "--depth", "1")
    assert status == 1 and "networks differ" in rows["a"]["network"]


def test_a_required_network_is_made_as_the_teacher_says_and_earns_points(tmp_path):
    flags = "--require", "network=3", "--network", "MLP(nin=5, nouts=[2, 1])", "--inputs", "5"
    students = {"a": work(*ODD), "b": work(*ODD, *FORGETS)}
    status, rows = marked(tmp_path, students, *flags, "--gradescope", str(tmp_path / "r.json"))
    assert status == 1 and [row["result"] for row in rows.values()] == ["passed", "failed"]
    tests = json.loads((tmp_path / "r.json").read_text())["tests"]
    assert [test["score"] for test in tests if "network" in test["name"]] == [3, 0]


def test_whoever_lacks_what_is_required_is_told_why(tmp_path, capsys):
    stub = "\nclass MLP:\n    def __call__(self, x): raise NotImplementedError"
    students = {"named": work("class MLP", "class Brain"), "stub": {"engine.py": ENGINE + stub}}
    _, rows = marked(tmp_path, students, "--require", "network")
    assert [row["result"] for row in rows.values()] == ["error", "failed"]
    assert "--network" in rows["named"]["report"] and "Brain" in capsys.readouterr().out
    assert "A network is required" in rows["stub"]["report"]
    _, rows = marked(tmp_path, {}, "--require", "arrays")
    assert rows["stub"]["result"] == "failed" and "missing" in rows["stub"]["arrays"]


def test_required_arrays_need_the_matrix_product(tmp_path):
    lacks = tensors.SOURCE.replace("__matmul__", "_unused")
    students = {"has": {"t.py": tensors.SOURCE}, "lacks": {"t.py": lacks}}
    _, rows = marked(tmp_path, students, "--require", "arrays=3")
    assert [row["result"] for row in rows.values()] == ["passed", "failed"]
    assert rows["has"]["arrays"] == "ok" != rows["lacks"]["arrays"]


def test_their_module_comes_before_an_installed_one_despite_a_stray_init(tmp_path):
    files = {name.replace("engine", "micrograd"): text for name, text in work().items()}
    files["nn.py"] = files["nn.py"].replace("from engine", "from micrograd")
    status, _ = marked(tmp_path, {"a": files | {"__init__.py": ""}}, "--require", "network")
    assert status == 0


def test_an_mlp_in_a_notebook_comes_before_another_weeks_model(tmp_path):
    later = "class BigramModel:\n    def forward(self, i): return i"
    files = {"week1.ipynb": notebook(networks.source()), "week7.py": later}
    assert marked(tmp_path, {"a": files})[1]["a"]["network"] == "ok"


def test_a_network_that_ends_the_process_costs_the_engine_no_marks(tmp_path):
    status, rows = marked(tmp_path, {"a": work("h = x", "__import__('os')._exit(3)")})
    assert (status, rows["a"]["result"]) == (1, "error") and rows["a"]["tanh"] == "ok"
    assert rows["a"]["network"].startswith("not checked")


def test_a_network_flag_that_is_no_call_is_refused(tmp_path, capsys):
    write(tmp_path, work())
    assert main(["check", str(tmp_path), "--network", "Net(3,"]) == 2
    assert "--network needs a call" in capsys.readouterr().err
