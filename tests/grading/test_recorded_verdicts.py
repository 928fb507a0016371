"""The verdict on each of the tests' submissions, kept as data. One may change only for the better.

To write the data anew, run this file with `tests` on the PYTHONPATH, and read the difference.
"""

import json
from functools import partial
from pathlib import Path

import engines
import networks
import pytest
import tensors
from grading import test_array_engines as arrays
from grading import test_check_engine as scalars
from grading import test_check_layer as layers
from grading import test_check_network as nets
from grading import test_check_training as loops

import tinygrad_edu as tg

DATA = Path(__file__).with_name("verdicts.json")


def rows_of(test):
    return test.pytestmark[0].args[1]


def engine_cases():
    for k, bug in enumerate(engines.BUGS):
        style = [*engines.STYLES][k % len(engines.STYLES)]
        yield f"{style}, {' '.join(bug)}", partial(engines.engine, style, bug)
    for name, changes in scalars.HABITS.items():
        yield name, partial(scalars.edited, *changes)
    for changes, *_ in rows_of(scalars.test_one_cause_is_one_bug_however_many_ops_it_spoils):
        yield " → ".join(changes), partial(scalars.edited, *changes)
    for change, *_ in rows_of(
        arrays.test_a_bug_is_named_once_and_its_lines_do_what_the_report_says
    ):
        yield " → ".join(change), partial(tensors.tensor, change)


def on_engine(make):
    return tg.check_engine(make())


def on_network(swaps):
    return tg.check_network(networks.network(*swaps), nets.X)


def on_loop(body):
    model, f, constant = loops.setting("theirs")
    return loops.trained(model, f, body, constant=constant)


def on_layer(forward, backward):
    return tg.check_layer((forward, backward), *layers.ARGS[forward])


def cases():
    for name, make in engine_cases():
        yield f"engine: {name}", partial(on_engine, make)
    wrong = {" → ".join(swaps): swaps for _, swaps in nets.WRONG}
    for name, swaps in (nets.STACKS | nets.OTHERS | wrong).items():
        yield f"network: {name}", partial(on_network, swaps)
    for name, body in (loops.RIGHT | {body: body for _, body in loops.WRONG}).items():
        yield f"loop: {name}", partial(on_loop, body)
    for k, (forward, backward, *_) in enumerate([*layers.RIGHT.items(), *layers.WRONG]):
        yield f"layer {k}: {forward.__name__}", partial(on_layer, forward, backward)


def verdict(check):
    return [f"{slip.kind} {slip.op}".strip() for slip in check().slips]


@pytest.mark.parametrize("tool", ["engine", "network", "loop", "layer"])
def test_the_verdicts_are_those_on_record(tool):
    recorded = json.loads(DATA.read_text("utf-8"))
    found = {name: verdict(check) for name, check in cases() if name.startswith(tool)}
    assert found == {name: kinds for name, kinds in recorded.items() if name.startswith(tool)}


if __name__ == "__main__":
    lines = (json.dumps({name: verdict(check)}, ensure_ascii=False) for name, check in cases())
    DATA.write_text("{\n" + ",\n".join(line[1:-1] for line in lines) + "\n}\n", "utf-8")
