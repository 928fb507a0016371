"""The training loop, written once: `fit`."""

from .loop import History, accuracy, fit

__all__ = ["History", "accuracy", "fit"]
