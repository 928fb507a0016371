"""The settings of a run under the names of the command's flags, for the page to start from."""

import numbers
from collections.abc import Mapping
from typing import Any

from ..losses import Loss
from ..nn import MLP
from ..nn.matrices import sizes_of
from ..optim import SGD, Adam

RATES = {"adam": 0.01, "sgd": 0.1}  # where none is given


def setup_of(model: MLP, loss: str, epochs: int, training: Mapping[str, Any]) -> dict[str, Any]:
    """`training` holds the keywords that `fit` got."""
    optimizer, seed = training.get("optimizer"), training.get("seed")
    batch_size = training.get("batch_size")
    known = isinstance(optimizer, SGD | Adam)
    return {
        "data": "",
        "hidden": sizes_of(model.layers)[1:-1],
        "activation": model.layers[0].activation if model.layers[1:] else "tanh",
        "loss": loss,
        "optimizer": "sgd" if isinstance(optimizer, SGD) else "adam",
        "lr": float(training["optimizer"].lr) if known else RATES["adam"],
        "epochs": int(epochs) or 200,
        "batch-size": batch_size and int(batch_size),
        "weight-decay": float(training["optimizer"].weight_decay) if known else 0,
        "seed": abs(int(seed)) if isinstance(seed, numbers.Integral) else 0,
    }


def own_optimizer(training: Mapping[str, Any]) -> str | None:
    """The name of the optimiser, if it is none that the page has."""
    optimizer = training.get("optimizer")
    return None if optimizer is None or type(optimizer) in (SGD, Adam) else type(optimizer).__name__


def notes_on(
    model: MLP, loss: Loss, training: Mapping[str, Any], n_drawn: int, n_rows: int
) -> list[str]:
    """What the page cannot do as the first run did."""
    notes, optimizer, params = [], training.get("optimizer"), model.parameters()
    if n_drawn < n_rows:
        notes.append(
            f"{n_drawn} of {n_rows:,} rows drawn. The first run used them all, but a run in the "
            "page can train and test on these alone."
        )
    if callable(loss):
        notes.append(
            "The first run’s loss is your own Python code. The page can replay that run, but "
            "trains only with the loss that Settings names."
        )
    adam = isinstance(optimizer, Adam) and (optimizer.betas, optimizer.eps) != ((0.9, 0.999), 1e-8)
    extras = {
        "optimiser": own_optimizer(training),
        "momentum": isinstance(optimizer, SGD) and optimizer.momentum,
        "betas and eps": adam,
        "penalty": training.get("penalty"),
        "callback": training.get("callback"),
        "frozen weights": isinstance(optimizer, SGD | Adam) and set(params) - set(optimizer.params),
        "shared weights": len(set(params)) < len(params),
    }
    if used := [name for name, given in extras.items() if given]:
        notes.append(f"A run in the page does without the first run’s {', '.join(used)}.")
    return notes
