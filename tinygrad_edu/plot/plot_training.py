"""How the loss went, for the history of `fit` and for a loop that `check_training` watched."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..draw.style import NEGATIVE, POSITIVE
from ..grading.training.check_training import TrainingReport
from ..grading.training.run import Run
from ..support.text import picture_of
from ..train.loop import History

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_training(run: Any, ax: Any = None) -> "Figure":
    """Plot the history of `fit`, or the report of `check_training`.

    For a history: the loss, the validation loss and the accuracy, by epoch. For a report: the
    loss, and the length of each layer's gradient, by step. Of a long run it shows the lowest and
    the highest loss of each stretch. One `ax` gets the loss, and a list of two gets both panels.
    """
    return _plot(run, ax, managed=True)


@picture_of.register(History)
@picture_of.register(TrainingReport)
def _plot(run: Any, ax: Any = None, managed: bool = False) -> "Figure":
    from .figures import panels

    if isinstance(run, History) and run.loss:
        figure, axes = panels(ax, 2 if run.accuracy else 1, managed)
        _epochs(axes[0], "loss", run.loss, run.val_loss)
        _scale(axes[0], [*run.loss, *run.val_loss])
        for other in axes[1:2] if run.accuracy else ():
            _epochs(other, "accuracy", run.accuracy, run.val_accuracy)
            other.yaxis.set_major_formatter("{x:.0%}")
    elif isinstance(run, TrainingReport) and run.run.steps:
        figure, axes = panels(ax, 2, managed)
        _losses(axes[0], run.run)
        for other in axes[1:2]:
            _gradients(other, run.run)
    elif isinstance(run, History | TrainingReport):
        raise ValueError("this run has no step to plot")
    else:
        what = "the history that fit returns, or the report of check_training"
        raise TypeError(f"plot_training takes {what}, not a {type(run).__name__}")
    return figure


def _epochs(ax: Any, name: str, training: list[float], validation: list[float]) -> None:
    epochs, dots = np.arange(1, len(training) + 1), "." if len(training) < 20 else ""
    ax.plot(epochs, training, color=POSITIVE, marker=dots, label="training")
    if validation:
        ax.plot(
            epochs[: len(validation)],
            validation,
            "--",
            color=NEGATIVE,
            marker=dots,
            label="validation",
        )
        ax.legend()
    ax.set(title=f"The {name}", xlabel="epoch", ylabel=name)
    ax.xaxis.get_major_locator().set_params(integer=True)


def _losses(ax: Any, run: Run) -> None:
    lows, highs = (np.where(np.isfinite(ends), ends, np.nan) for ends in (run.lows, run.highs))
    steps = np.minimum(np.arange(len(lows)) * run.width + (run.width + 1) / 2, run.steps)
    if run.width == 1:
        ax.plot(steps, lows, color=POSITIVE, marker="." if run.steps < 20 else "")
    else:
        words = f"lowest to highest of each {run.width:,} steps"
        ax.fill_between(steps, lows, highs, color=POSITIVE, linewidth=1.2, label=words)
        ax.legend()
    if np.isnan(highs[-1]):
        ax.axvspan(
            steps[np.isnan(highs).argmax()], run.steps + 0.5, color="0.85", label="not finite"
        )
        ax.legend()
    ax.set(title="The loss", xlabel="step", ylabel="loss")
    ax.xaxis.get_major_locator().set_params(integer=True)
    _scale(ax, [*lows, *highs])


def _gradients(ax: Any, run: Run) -> None:
    from .figures import DASHES, colour, plain

    lengths = np.array([*run.lengths.values()]).reshape(-1, len(run.layers))
    lengths[~np.isfinite(lengths)] = np.nan
    for k, (name, line) in enumerate(zip(run.layers, lengths.T)):
        label = plain(name) + " (always 0)" * (not line.any())
        style = {"color": colour(k), "linestyle": DASHES[(k + k // 8) % len(DASHES)]}
        ax.plot([*run.lengths], line, label=label, **style)
    ax.set(title="Each layer's gradient", xlabel="step", ylabel="length of the gradient")
    ax.xaxis.get_major_locator().set_params(integer=True)
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(run.layers) > 5 else {}
    ax.legend(fontsize="small", ncols=1 + len(run.layers) // 17, **beside)
    _scale(ax, lengths[lengths != 0])


def _scale(ax: Any, values: Any) -> None:
    """Logarithmic, if they are of very different sizes."""
    values = np.array(values)[np.isfinite(values)]
    sizes = abs(values[values != 0])
    if len(sizes) and sizes.max() > 30 * np.quantile(sizes, 0.05):
        if values.min() > 0:
            ax.set_yscale("log")
        else:
            ax.set_yscale("symlog", linthresh=max(np.quantile(sizes, 0.05), 1e-12 * sizes.max()))
            ax.set_ylim(bottom=0 if values.min() == 0 else None)
