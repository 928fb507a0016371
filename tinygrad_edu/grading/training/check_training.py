"""`check_training`: watch the steps of a loop and the pulls of its loss, and judge both."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...check.slip import Slip
from ...foreign.network import Network
from ...foreign.roles import Roles
from ...support.text import picture_of
from ..feedback import Report, unchecked
from ..network.engine_bugs import engine_bugs
from .examples import Examples
from .first_steps import add_doubts, slips_in_steps
from .model_calls import ModelCalls
from .pulls import Judgement, judge_loss
from .run import Run
from .watch import Watch

_MAY_BE_THE_ENGINES = {"cut", "rate", "ignored", "misaimed"}


@dataclass(repr=False)
class TrainingReport(Report):
    run: Run = field(default_factory=Run)
    loss_is_judged: bool = False

    def _verdict(self) -> str:
        if self.ok and not self.loss_is_judged:
            return f"{self.subject}: no bug found in its steps. The loss was not judged."
        return super()._verdict()

    def _repr_html_(self) -> str:
        picture = picture_of(self)._as_img() if self.run.steps > 1 else ""
        return super()._repr_html_() + picture


@contextmanager
def check_training(
    model: Any, X: Any = None, y: Any = None, **names: str
) -> Iterator[TrainingReport]:
    """Watch the loop in a `with` block. `model` is a network, or a list of its parameters.

    With the data, the loss is judged too, by the way in which it pulls each output. Give X as the
    model gets it, a row for each example, since rows are found by their values. y holds numbers,
    0/1, ±1, class indices, or one-hot rows. A loss that pulls each output towards its target is
    right, whatever its formula.

    While the block runs, `backward` and the model's call are wrapped. The weights and gradients
    are noted for 6 steps, the outputs for up to 32, and after that the loss and a sample of the
    gradients. `fit`, torch.autograd.grad and a loop that replaces its weights cannot be followed.
    The report is filled in when the block ends. If that is by an error, the error goes through,
    and any bug that was found is printed first.
    """
    if isinstance(model, type):
        raise TypeError(f"check_training takes a network, as in {model.__name__}(...), not a class")
    if (X is None) != (y is None):
        raise TypeError("check_training takes both X and y, or neither")
    model = list(model) if isinstance(model, Iterator) else model
    report, error = TrainingReport("The training loop"), None
    watch = Watch(network := Network(model, Roles(**names)), report.run)
    calls = ModelCalls(network, None if X is None else Examples(network, X, y))
    try:
        with calls.wrapping(), watch.wrapping(calls):
            yield report
    except BaseException as raised:
        error = raised
        raise
    finally:
        with report.being_filled(), np.errstate(all="ignore"):
            _fill_in(report, watch, calls, error)
        if isinstance(error, Exception) and report.is_checked:
            print(report, file=sys.stderr)  # the line that would print it is never reached


def _fill_in(
    report: TrainingReport, watch: Watch, calls: ModelCalls, error: BaseException | None
) -> None:
    if not watch.finish():
        why = "the loop put new nodes in the place of the weights, so it could not be followed"
        report.found.append(unchecked(why, "Only a change to a weight's own number is seen."))
        return
    watch.notes.same_rows = calls.repeats_its_rows
    notes = watch.notes.negated() if watch.maximizes else watch.notes
    of_steps, loss = slips_in_steps(notes, error), judge_loss(calls, -1 if watch.maximizes else 1)
    if _climbs_a_reward(of_steps, loss, calls):
        watch.maximizes, notes = True, watch.notes.negated()
        of_steps, loss = slips_in_steps(notes, error), judge_loss(calls, sign=-1)
    if watch.maximizes:
        report.notes.append("The loop maximises, so its loss is taken to be minus that number.")
    report.found += calls.bad_row or [*loss.slips, *of_steps]
    if _MAY_BE_THE_ENGINES & {slip.kind for slip in report.found}:
        bugs = engine_bugs(watch.dialect)
        report.found = bugs + [
            s for s in report.found if not bugs or s.kind not in _MAY_BE_THE_ENGINES
        ]
    add_doubts(report, notes, error)
    report.loss_is_judged = loss.is_judged
    (report.tried if loss.is_judged else report.untried).append(loss.scope)
    report.notes[:0] = filter(None, [loss.name])


def _climbs_a_reward(of_steps: list[Slip], loss: Judgement, calls: ModelCalls) -> bool:
    """Two wrong signs make a right loop, as when it climbs a log-likelihood."""
    kinds = [slip.kind for slip in [*of_steps, *loss.slips]]
    return kinds == ["uphill", "misaimed"] and not judge_loss(calls, sign=-1).slips
