import contextlib
import csv
import io
import re

import numpy as np
import pytest
from tensors import SOURCE, tensor

import tinygrad_edu as tg
from tinygrad_edu.cli import main

MEAN_FOR_SUM = "g = g.sum(axis=0)", "g = g.mean(axis=0)"
NOT_SUMMED = "if same else summed_back(d(g, x, y), like.shape)", ""


def statuses(report):
    return {row.op: row.status for row in report.rows}


@pytest.mark.parametrize("changes", [[], [("np.float64", "np.float32")]])
def test_a_right_engine_passes_with_every_op_that_it_has(changes):
    report = tg.check_engine(tensor(*changes))
    assert report.ok and statuses(report)["max"] == "missing"
    assert {statuses(report)[op] for op in ("+", "@", "sum", "mean", "T", "reshape", "[]")} == {
        "ok"
    }
    assert "not for vectors" in " ".join(str(report).split())
    assert "(2, 2) and (2,) it gives a wrong gradient" in report.notes[0]
    assert report.untried == ["its other methods: take, result, binary"]


def test_a_gradient_that_is_assigned_is_overwritten_and_not_shared():
    report = tg.check_engine(tensor(("np.array(g)", "g"), ("self.grad += g", "self.grad = g")))
    assert {slip.kind for slip in report.slips} == {"overwrites"}


def test_pytorch_passes():
    report = tg.check_engine(pytest.importorskip("torch").tensor)
    assert report.ok and statuses(report)["max"] == statuses(report)["@"] == "ok"


@pytest.mark.parametrize(
    ("change", "op", "kind"),
    [
        (MEAN_FOR_SUM, "+, *", "factor"),
        (NOT_SUMMED, "+, *", "shape"),
        (("g @ y.T", "g @ y"), "@", "misplaced"),
        (("lambda g: g.T", "lambda g: g.reshape(self.data.shape)"), "T", "misplaced"),
        (("np.expand_dims(g, axis)", "g"), "sum", "raises"),
        (("np.add.at(whole, index, g)", "whole[index] += g"), "[]", "lost_paths"),
        (
            ("lambda g: g.reshape(self.data.shape)", "lambda g: 1 + 0 * self.data"),
            "reshape",
            "upstream",
        ),
        (("total.data.size / self.data.size", "1 / self.data.size"), "mean", "value"),
        (("self.grad = np.array(g)", "self.grad = g"), "+", "shared"),
        (
            ("lambda g: x.T @ g", "lambda g: setattr(other, 'grad', None) or x.T @ g"),
            "@",
            "lost_paths",
        ),
    ],
)
def test_a_bug_is_named_once_and_its_lines_do_what_the_report_says(change, op, kind):
    Tensor = tensor(change)
    (slip,) = tg.check_engine(Tensor).slips
    assert (slip.op, slip.kind) == (op, kind)
    variables = {"Tensor": Tensor}
    crashes = pytest.raises(ValueError) if kind == "raises" else contextlib.nullcontext()
    with contextlib.redirect_stdout(io.StringIO()), crashes:
        exec(slip.code, variables)
    if said := re.search(r"= (\S+)\.\nYours is ([^ ,]+?)(,.*|\.)$", slip.evidence):
        name, index = re.match(r"(\w)(\[.*?\])", slip.evidence).groups()
        right = {"Tensor": tensor()}
        with contextlib.redirect_stdout(io.StringIO()):
            exec(slip.code, right)
        for shown, ran in ((said[1], right), (said[2], variables)):
            got = eval(f"{name}.grad{index}", ran)
            assert got == pytest.approx(float(shown.replace("−", "-")), abs=1e-3)
    assert said or kind in ("shape", "raises", "value")


def test_a_form_that_the_forward_pass_refuses_is_missing_and_not_wrong():
    no_axis = "        def spread(g):", "        assert axis is None\n        def spread(g):"
    same = (
        "        def share(",
        "        assert x.shape == y.shape or not y.ndim\n        def share(",
    )
    report = tg.check_engine(tensor(no_axis, same))
    notes = {row.op: row.note for row in report.rows}
    assert report.ok and "a.sum(axis=0)" in notes["sum"] and "broadcasting" in notes["+"]


def test_arrays_are_tried_only_on_a_class_that_is_meant_for_them():
    micrograd = pytest.importorskip("micrograd.engine").Value
    assert "@" not in statuses(tg.check_engine(micrograd))
    assert tg.check_engine(tensor(MEAN_FOR_SUM), arrays=False).ok
    assert [slip.kind for slip in tg.check_engine(tg.Value, arrays=True).slips] == ["unchecked"]


def test_the_command_fails_a_bug_on_arrays(tmp_path, capsys):
    (path := tmp_path / "ann.py").write_text(SOURCE.replace(*MEAN_FOR_SUM))
    for flags in [], ["--require", "arrays"]:
        assert main(["check", str(path), "--csv", str(tmp_path / "m.csv"), *flags]) == 1
        (row,) = csv.DictReader((tmp_path / "m.csv").read_text("utf-8-sig").splitlines(True))
        assert (row["result"], row["bugs"], row["arrays"]) == ("failed", *["factor in +, *"] * 2)
        assert "their mean" in capsys.readouterr().out


def layer_on(Tensor):
    x, W, b = Tensor([[1, 2], [3, -4], [0.5, 1]]), Tensor([[1, -2], [3, 1]]), Tensor([0.3, 0.6])
    b.label = "<b>"
    return lambda: (x @ W + b).relu().sum(), W, b


@pytest.mark.parametrize("changes", [[], [("np.float64", "np.float32")]])
def test_gradcheck_takes_array_nodes_and_leaves_them_as_they_were(changes):
    f, W, b = layer_on(tensor(*changes))
    data = W.data
    report = tg.gradcheck(f, {"W": W, "b": b})
    assert [row.status for row in report.rows] == ["ok"] * 6 and report.rows[4].backprop == 2
    assert W.data is data and W.grad is None
    f, W, b = layer_on(tensor(MEAN_FOR_SUM, *changes))
    assert tg.gradcheck(f, W).ok and not tg.gradcheck(f, [W, b]).ok


def test_gradcheck_takes_pytorch_tensors():
    torch = pytest.importorskip("torch")
    W = torch.tensor([[0.1, 0.2], [0.3, 0.4]], requires_grad=True)
    assert [row.status for row in tg.gradcheck(lambda: (W @ W).tanh().sum(), W).rows] == ["ok"] * 4
    assert not tg.gradcheck(lambda: (W @ W.detach()).sum(), [W]).ok and W.grad is None


def test_a_picture_shows_shapes_and_marks_a_gradient_of_another_shape():
    for changes, marks in (([], 0), ([NOT_SUMMED], 1)):
        (loss := layer_on(tensor(*changes))[0]()).backward()
        svg = tg.draw_dot(loss).pipe(format="svg").decode()
        assert svg.count("the shapes differ") == marks and "(3, 2)" in svg and "&lt;b&gt;" in svg
    assert "4 earlier nodes folded" in tg.draw_dot(loss, max_nodes=3).source


@pytest.mark.parametrize("tool", [tg.backward_steps, tg.trace, lambda v: tg.chain_rule(v, v)])
def test_a_tool_for_single_numbers_says_that_it_is_one(tool):
    with pytest.raises(TypeError, match=r"array of the shape \(2,\).*single numbers"):
        tool(tensor()(np.ones(2)).sum())


def test_arrays_that_are_required_need_a_product_a_sum_and_broadcasting():
    assert tg.check_engine(tensor(), require=["arrays"]).ok
    same = (
        "        def share(",
        "        assert x.shape == y.shape or not y.ndim\n        def share(",
    )
    Tensor = tensor(same, ("def __matmul__", "def _product"))
    assert tg.check_engine(Tensor).ok
    slips = tg.check_engine(Tensor, require=["arrays"]).slips
    assert [(slip.kind, slip.op) for slip in slips] == [
        ("missing", "@"),
        ("missing", "broadcasting"),
    ]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("factor", [1, 2])
def test_gradcheck_resolves_a_log_near_0(dtype, factor):
    torch = pytest.importorskip("torch")
    p = torch.tensor([1e-5, 2e-5], dtype=getattr(torch, dtype), requires_grad=True)
    report = tg.gradcheck(lambda: (factor * p.log() - (factor - 1) * p.detach().log()).sum(), p)
    assert [row.status for row in report.rows] == ["ok" if factor == 1 else "wrong"] * 2
