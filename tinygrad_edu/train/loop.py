"""`fit`: epochs, shuffling, and what is reported along the way."""

import numbers
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..layerwise.checked_example import as_module
from ..losses import Loss, checked_loss
from ..nn import Module
from ..support.arrays import Array, as_labels, hits
from ..support.errors import NumericError, RecordError, naming, size
from ..support.progress import report, waiting
from ..support.text import html_lines, picture_of
from ..tape.backends import checked_backend
from ..tape.state import RUNS_EAGERLY
from .examples import Examples
from .job import Job, Penalty, check_positions
from .trainers import TapeTrainer, Trainer

_BLOWN_UP = 1000  # times the first epoch's loss, or times 1 if that was smaller


@dataclass(repr=False, eq=False)
class History:
    """What `fit` saw, with one entry per epoch in each list that applies.

    `loss` and `accuracy` are means over the epoch's rows, each taken just before the step that it
    was part of. `val_loss` and `val_accuracy` are taken after the epoch. No loss has the penalty
    in it. `snapshots` maps an epoch to the weights after it, in the order of `parameters()`.
    """

    backend: str
    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)
    snapshots: dict[int, Array] = field(default_factory=dict)

    def _latest(self) -> list[str]:
        names = ("loss", "val_loss", "accuracy", "val_accuracy")
        return [f"{name}={getattr(self, name)[-1]:.4g}" for name in names if getattr(self, name)]

    def _repr_html_(self) -> str:
        return html_lines([repr(self)]) + (picture_of(self)._as_img() if self.loss else "")

    def __repr__(self) -> str:
        parts = [f"epochs={len(self.loss)}", *self._latest(), f"backend={self.backend!r}"]
        return f"History({', '.join(parts)})"


def fit(
    model: Module,
    X: Any,
    y: Any,
    loss: Loss = "squared",
    *,
    optimizer: Any = None,
    epochs: int = 200,
    batch_size: int | None = None,
    penalty: Penalty | None = None,
    validation: tuple[Any, Any] | None = None,
    seed: int | None = None,
    backend: str = "auto",
    progress: bool | None = None,
    snapshots: int | Iterable[int] | None = None,
    callback: Callable[[History], Any] | None = None,
) -> History:
    """Train the model in place, on the mean loss of each batch plus `penalty()`.

    Rows may differ in length. If the model returns a list of scores per position, `y` holds a
    target per position, and a row's loss is their mean.
    Only what `optimizer` holds is trained; the default is Adam with lr 0.01 on every parameter.
    Without a `batch_size` each step sees all rows; with one, `seed` shuffles them for each epoch.
    `snapshots` lists the epochs whose weights to keep (0 is the start), or is k for every kth.
    `callback(history)` runs after each epoch, and stops the run by returning True.

    The callback sees the current weights. It may change them, the optimiser's rates, or anything
    that the model, loss or penalty reads, but not which parameters the optimiser holds. An
    optimiser keeps its state for the next call. Any but SGD and Adam needs only a `step()`, and
    runs eagerly. `validation` is a pair (X, y), whose rows may have other lengths unless the model
    is a plain MLP. A progress bar appears after 2 seconds. Every `.grad` is left as it was.

    Data that are not finite or do not fit raise an error that names the row. So does a Value that
    was computed once from a parameter and is reused in each step: `detach()` it if it is to stay. A
    layer that `parameters()` leaves out gets a warning, and so does a loss that ends over 1,000 and
    over 1,000 times its first value. After an overflow the model keeps its last finite weights, and
    after Ctrl-C those of a whole step.

    At most 64 lengths of row are recorded, and 10 million operands in all; beyond that it warns and
    runs eagerly. Threads may share `predict`, but each needs a deep copy of a model to train it.

    >>> from tinygrad_edu import MLP
    >>> net, X, y = MLP(2, [8, 1], seed=0), [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> fit(net, X, y, "logistic").accuracy[-1]
    1.0
    """
    epochs = 0 if epochs == 0 else size(epochs, "epochs")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of the history but is {callback!r}")
    pending, backend = _snapshot_epochs(snapshots, epochs), checked_backend(backend)
    wary = backend not in ("numpy", "native")
    job = Job(model, X, y, loss, optimizer, penalty, batch_size, seed, wary)
    if validation is not None:
        job.validate_on(validation)
    if sentence := job.untrained_layers():
        warnings.warn(sentence, stacklevel=2)
    with waiting(progress):
        run = _Run(_trainer(job, backend, epochs), epochs, pending)
        try:
            run.keep_snapshot_if_due()
            report(0, epochs, "epoch")
            while len(run.history.loss) < epochs:
                run.advance(one_epoch=callback is not None or validation is not None)
                if callback and run.is_stopped_by(callback, backend):
                    break
            if isinstance(snapshots, numbers.Integral):  # the last, also of a run that was stopped
                run.keep_snapshot()
            run.trainer.finish()
        except BaseException:  # which may be a Ctrl-C in the middle of that very store()
            run.trainer.store()
            raise
    _warn_of_blow_up(run.history.loss, job.optimizer)
    return run.history


class _Run:
    """A call of `fit` under way."""

    def __init__(self, trainer: Trainer, epochs: int, pending: list[int]) -> None:
        self.trainer, self.job, self.epochs = trainer, trainer.job, epochs
        self.pending = pending  # the epochs whose snapshots are still to come, last first
        self.history = History(trainer.backend)

    def advance(self, one_epoch: bool) -> None:
        """Train for as many epochs as go at once."""
        trainer, history, held_out = self.trainer, self.history, self.job.held_out
        left = (self.pending[-1] if self.pending else self.epochs) - len(history.loss)
        order = self.job.order.next(1 if one_epoch else min(trainer.epochs_at_once, left))
        with _naming_the_step(trainer):
            _note(trainer.train(order), self.job.data, history.loss, history.accuracy)
        if held_out is not None:
            with _naming_the_step(trainer, validating=True), naming("the validation data"):
                scores = trainer.evaluate(held_out, np.arange(len(held_out)))
            _note(scores, held_out, history.val_loss, history.val_accuracy)
        self.keep_snapshot_if_due()
        report(len(history.loss), self.epochs, "epoch", ", ".join(history._latest()))

    def keep_snapshot_if_due(self) -> None:
        if self.pending and self.pending[-1] == len(self.history.loss):
            self.pending.pop()
            self.keep_snapshot()

    def keep_snapshot(self) -> None:
        self.trainer.store()
        weights = np.array([p.data for p in self.job.model.parameters()])
        self.history.snapshots.setdefault(len(self.history.loss), weights)

    def is_stopped_by(self, callback: Callable[[History], Any], backend: str) -> bool:
        """Call it, and take up what it changed."""
        self.trainer.finish()
        self.trainer.watch()
        answer = callback(self.history)
        if len(self.history.loss) == self.epochs or answer is True or answer is np.True_:
            return True
        try:
            self.trainer.reload()
        except RecordError as error:
            steps, self.trainer = self.trainer.steps, _give_way(error, self.job, backend)
            self.trainer.steps, self.history.backend = steps, self.trainer.backend
        return False


def accuracy(model: Any, X: Any, y: Any, loss: Loss) -> float:
    """The share of rows, or of positions, that the model gets right.

    The loss says how outputs are read.
    """
    model = as_module(model)
    loss = checked_loss(loss, model)
    outputs = model.predict(X)
    per_position = isinstance(outputs, list)
    scores = np.concatenate(outputs) if per_position else outputs.reshape(len(outputs), -1)
    targets, positions = as_labels(y, len(outputs), scores.shape[1], loss, per_position)
    if per_position:
        for i, (row, wanted) in enumerate(zip(outputs, positions)):
            with naming(f"row {i}"):
                check_positions(len(row), wanted)
    right = hits(scores, targets, loss)
    if right is None:
        raise ValueError(
            "accuracy needs classes, but y is not 0/1, ±1 or one-hot with a column per output. "
            "For class indices, pass loss='cross_entropy'."
        )
    return float(right.mean())


def _trainer(job: Job, backend: str, epochs: int) -> Trainer:
    if job.has_own_optimizer and backend in ("numpy", "native"):
        raise ValueError(
            f"the {backend} backend knows only SGD and Adam. An optimiser of your own runs "
            "eagerly: leave backend at 'auto'."
        )
    if backend != "eager" and not job.has_own_optimizer:
        try:
            trainer = TapeTrainer(job, backend, epochs)
            job.leave_first_call_to_the_tape()
            return trainer
        except RecordError as error:
            return _give_way(error, job, backend)
    job.check_fresh()
    return Trainer(job)


def _give_way(error: RecordError, job: Job, backend: str) -> Trainer:
    if backend != "auto":
        raise error
    job.check_fresh()
    warnings.warn(f"fit {RUNS_EAGERLY}, because {error}", stacklevel=4)
    return Trainer(job)


def _warn_of_blow_up(losses: list[float], optimizer: Any) -> None:
    """A loss can grow for a long time before it overflows, which would stop the run."""
    if losses and losses[-1] > _BLOWN_UP * max(abs(losses[0]), 1):
        lr = getattr(optimizer, "lr", None)
        rate = f", which is {lr:g}" if isinstance(lr, float | int) else ""
        warnings.warn(
            f"training blew up: the loss rose from {losses[0]:.3g} to {losses[-1]:.3g}. "
            f"Start again from new weights, and lower the learning rate{rate}.",
            stacklevel=3,
        )


def _snapshot_epochs(snapshots: Any, epochs: int) -> list[int]:
    """The epochs to keep, last first."""
    if snapshots is None:
        return []
    if not isinstance(snapshots, Iterable):
        snapshots = [*range(0, epochs, size(snapshots, "snapshots")), epochs]
    wanted = set(snapshots)
    for epoch in wanted:
        if not isinstance(epoch, numbers.Integral) or not 0 <= int(epoch) <= epochs:
            raise ValueError(f"snapshots must be epochs from 0 to {epochs} but has {epoch!r}")
    return sorted(map(int, wanted), reverse=True)


def _note(scores: Array, data: Examples, losses: list[float], accuracies: list[float]) -> None:
    """Add to these lists, from the scores of whole epochs."""
    right, loss = scores.reshape(2, -1, len(data))
    losses.extend((loss / len(data)).sum(axis=1).tolist())  # divided first: the sum could overflow
    if data.hit_test:
        accuracies.extend((right.sum(axis=1) / data.n_positions).tolist())


@contextmanager
def _naming_the_step(trainer: Trainer, validating: bool = False) -> Iterator[None]:
    try:
        yield
    except NumericError as error:
        step = trainer.steps + (not validating)
        epoch = (step - 1) // trainer.steps_per_epoch + 1
        where = "in validation after" if validating else "at"
        hint = " Lower the learning rate, or scale the inputs."
        if step == 1 and not validating:
            hint = " No step was taken: check the data, the loss and the first weights."
        elif "learning rate" in str(error):
            hint = ""
        raise NumericError(
            f"training stopped {where} step {step} (epoch {epoch}): {error}\n"
            f"The model keeps its last finite weights.{hint}"
        ) from error
