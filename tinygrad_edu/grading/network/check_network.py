"""Compare the nodes that a model holds, those that it lists, and those that move its output."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ...check.slip import Slip
from ...foreign.errors import ReadError, TheirError
from ...foreign.network import Network, NoOutput, call_of
from ...foreign.nodes import numbers_in
from ...foreign.roles import Roles
from ...foreign.stack import read_stack
from ...support.arrays import Array
from ...support.progress import waiting
from ...support.text import listing, vector
from ..feedback import Report, unchecked
from .engine_bugs import bugs_met, engine_bugs
from .gradients import Gradients
from .ideas import slip
from .listing import Listing
from .outputs import normalised_down_the_batch
from .plain_stack import layer_slips

_MOST_NODES, _MOST_NUMBERS = 100_000, 2_000_000
# What can be said of a network on any engine, and on one whose forward pass is right.
_NEED_NO_ENGINE = {"shared", "listed_twice", "unlisted", "zero_grad"}
_NEED_ONLY_FORWARD = {*_NEED_NO_ENGINE, "unused", "linear", "symmetric", "redrawn"}


@waiting()
def check_network(model: Any, x: Any, **names: str) -> Report:
    """Test a network, on your own engine, on ours or on PyTorch, with one row of inputs.

    `model` is called, or its `forward` or `predict`; it may be a list of layers, or a function that
    names its weights. Its weights are found in attributes, lists and dicts, and are listed by
    `parameters`, `params`, `get_parameters` or `get_params`. `x` is tried as it is, and then as a
    list, as nodes or as a tensor. `names` are the keywords of `check_engine`.

    It is also run with other weights and rows, and afterwards is as it was. In an array, "unused"
    and "cut" mean the whole array. It takes up to 100,000 nodes, or 2,000,000 numbers in arrays.
    """
    if isinstance(model, type):
        raise TypeError(f"check_network takes a network, as in {model.__name__}(...), not a class")
    network = Network(model, Roles(**names), most=_MOST_NODES)
    if not call_of(network.model):
        raise TypeError(f"a network has a __call__ or a forward, but {network.name} has neither")
    _refuse_if_too_large(network)
    search = _Search(network, _checked_row(x, network.roles))
    network.x = x
    with search.report.being_filled(), network.borrowed():
        search.run()
    return search.report


def _refuse_if_too_large(network: Network) -> None:
    nodes = network.held.nodes
    if len(nodes) > _MOST_NODES or (nodes and len(network.weights_of(nodes)) > _MOST_NUMBERS):
        raise ValueError(
            f"this {network.name} is too large: check_network takes {_MOST_NODES:,} nodes, or "
            f"{_MOST_NUMBERS:,} numbers in arrays. Make it narrower: a bug shows there too"
        )


def _checked_row(x: Any, roles: Roles) -> Array:
    with suppress(TypeError, ValueError):
        if (row := numbers_in(x, roles)).size and np.isfinite(row).all():
            return row
    raise ValueError("x must be one row of finite numbers, such as [2.0, 3.0, -1.0]")


class _Search:
    def __init__(self, network: Network, row: Array) -> None:
        self.network, self.row, self.report = network, row, Report(network.name)
        self.was_called = self.was_listed = False
        self.doing = f"the call with x = {vector(row.ravel())}"  # to which a crash is put down

    def run(self) -> None:
        try:
            self._examine()
        except (TheirError, NoOutput, ReadError) as error:
            self.report.found.append(self._crash(error))
        if self.network.held.nodes and (bugs := engine_bugs(self.network.dialect)):
            self._put_engine_first(bugs)

    def _examine(self) -> None:
        network, report = self.network, self.report
        first, self.was_called = network.learn_to_call(self.row), True
        network.look_again()
        earlier, call = network.held.paths, self.doing
        self.doing = f"{network.lister}()"
        listed, again = network.listed(), network.listed()
        self.doing = call
        outputs = network.run(self.row)
        self.doing = ""
        network.look_again()
        kept = [node for node in network.leaves() if id(node) in earlier]
        lost = [n for n in listed if id(n) in earlier and id(n) not in network.held.paths]
        is_steady = np.array_equal(first, second := network.numbers(outputs), equal_nan=True)
        if not is_steady and (redrawn := self._redrawn(first, outputs, lost, listed, kept)):
            report.found.append(redrawn)
        elif not kept + listed:
            report.found.append(unchecked("it holds no nodes that have .data, .grad, and + or *"))
        elif not np.isfinite(second).all():
            report.found.append(unchecked(f"its output for this x is {vector(second)}"))
        else:
            self._judge(Listing(network, kept + listed, listed, report), again, is_steady)

    def _judge(self, listing: Listing, again: list[Any], is_steady: bool) -> None:
        found, self.was_listed = self.report.found, True
        found += [*listing.plain_numbers(), *listing.repeats(again)]
        found += self._mixed_rows(is_steady)
        gradients = Gradients(listing, self.row, is_steady)
        found += gradients.slips()
        self._judge_layers(listing, gradients)
        self.doing = "zero_grad()"
        found += listing.zero_grad()

    def _mixed_rows(self, is_steady: bool) -> Iterator[Slip]:
        """If x is a batch, no row's output should move with another row."""
        network, rows = self.network, self.row
        if not is_steady or rows.ndim < 2 or len(rows) < 2:
            return
        if (outputs := network.main_output(network.run(rows))).shape[:-1][:1] != rows.shape[:1]:
            return
        with suppress(TheirError):
            moved = network.main_output(network.run(np.concatenate([rows[:-1], rows[-1:] + 1])))
            if moved.shape != outputs.shape or np.allclose(moved[0], outputs[0], rtol=1e-4):
                self.report.tried.append("that the rows of x do not mix")
            elif mixed := normalised_down_the_batch(outputs, least_columns=2):
                yield mixed
            else:
                self.report.notes.append(
                    "The output for the first row of x depends on the last. That is right for a "
                    "sequence or a batch norm, but not for separate examples."
                )

    def _judge_layers(self, listing: Listing, gradients: Gradients) -> None:
        reach, report, what = (
            gradients.reach,
            self.report,
            "activations, and units that start alike",
        )
        if reach.is_large and report.found:
            report.untried.append(f"{what}, until this is fixed")
            return
        used = [n for n, k, r in zip(listing.weights.nodes, listing.times, reach.reached) if k or r]
        listing.weights.write("data", reach.own)
        weights = self.network.weights_of(used) if used and gradients.is_steady else None
        if weights and (stack := read_stack(self.network, weights)):
            w = weights.read("data")
            report.found += layer_slips(stack, w, self.row.size, listing.is_ready_made, report)
            report.tried.append(what)
        else:
            why = (
                "it is no plain stack"
                if gradients.is_steady
                else "its output varies for the same x"
            )
            report.untried.append(f"{what}, since {why}")

    def _redrawn(
        self, first: Array, outputs: list[Any], lost: list[Any], listed: list[Any], kept: list[Any]
    ) -> Slip | None:
        """Two calls differ. Dropout does that too."""
        network = self.network
        second = network.numbers(outputs)
        evidence = f"For the same x it gave {vector(first)}, and then {vector(second)}."
        if lost and any(map(network.dialect.is_computed, listed)):
            headline = "Each call overwrites a weight with a result."
            return slip("redrawn", headline, evidence, idea="overwritten")
        if network.roles.is_node(outputs[0]) and (
            lost or not kept + listed or self._makes_layers()
        ):
            return slip("redrawn", "Each call makes new weights.", evidence)
        return None

    def _makes_layers(self) -> bool:
        """Whether two calls use different nn.Parameters, as when forward makes a layer."""
        network = self.network
        if not network.held.nodes or not network.dialect.marks_weights:
            return False
        roots = (out for _ in range(2) for out in network.run(self.row)[:1])
        graphs = [[*network.dialect.graph(root)] for root in roots]
        used = [{id(n) for n in graph if type(n).__name__ == "Parameter"} for graph in graphs]
        return bool(used and used[1] - used[0] - network.held.paths.keys())

    def _crash(self, crash: Exception) -> Slip:
        if isinstance(crash, NoOutput):
            return Slip("raises", f"{crash}.", "", "Each part must hand its result to its caller.")
        if not isinstance(crash, TheirError):
            return unchecked(str(crash))
        if isinstance(crash.error, NotImplementedError):
            return Slip(
                "missing", f"Still to be written: {crash.line.name if crash.line else 'a method'}"
            )
        is_batch = self.row.ndim > 1 and not self.network.roles.is_node(self.network.x)
        if not self.was_called and (is_batch or not self.network.x_is_ready()):
            why = f"it takes this x, of the shape {self.row.shape}, in no form that was tried"
            advice = "Give x as your own code does: one example, of the same type and shape."
            return unchecked(why, f"{advice} The error was {crash.in_one_line}")
        if self.doing and crash.line and not isinstance(crash.error, RecursionError | ImportError):
            return slip("raises", f"It crashes in {self.doing}.", str(crash))
        return unchecked(f"it could not be examined: {crash.in_one_line}")

    def _put_engine_first(self, bugs: list[Slip]) -> None:
        """Of the network's own slips, only those stay that the engine's bugs cannot cause."""
        network, report = self.network, self.report
        if not (met := bugs_met(bugs, lambda: network.learn_to_call(self.row))):
            ops = listing(dict.fromkeys(bug.op for bug in bugs))
            report.notes.insert(0, f"check_engine finds a bug in {ops}, which it does not use.")
            return
        if not self.was_listed:
            with suppress(TheirError):
                listed = network.listed()
                report.found += Listing(network, network.leaves(), listed, report).repeats(listed)
        forward_is_right = not {"value", "raises", "unchecked"} & {bug.kind for bug in met}
        certain = _NEED_ONLY_FORWARD if forward_is_right else _NEED_NO_ENGINE
        report.found = met + [found for found in report.found if found.kind in certain]
        report.tried, report.notes = [], []
        report.untried = ["whether each weight gets its gradient, until the engine is fixed"]
