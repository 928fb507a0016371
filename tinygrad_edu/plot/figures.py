"""The figure and the colours that the plots share. This is where matplotlib is imported."""

import base64
import io
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from ..draw.style import MUTED, NEGATIVE, POSITIVE

# Classes differ by their marker too, and lines by their dashes, so nothing rests on colour alone.
COLOURS = NEGATIVE, POSITIVE, "#2E7D32", "#7B3FA0", "#B8860B", MUTED, "#00838F", "#C2185B"
MARKERS = "o^sDvP*X<>"
DASHES = "-", "--", "-.", ":"


class Plot(Figure):
    def _png(self) -> str:
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return base64.b64encode(file.getvalue()).decode()

    def _as_img(self) -> str:
        alt = "A plot of the run. To see it, run the cell again or trust the notebook."
        return f'<img alt="{alt}" style="max-width:100%" src="data:image/png;base64,{self._png()}">'

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        plt.close(self)  # or a notebook would show it again at the end of the cell
        return {"image/png": self._png(), "text/plain": repr(self)}


def panels(ax: Any, n: int, managed: bool = True) -> tuple[Figure, list[Any]]:
    """Those that the user gave, or n new ones. `plt.show()` knows only a `managed` figure."""
    if ax is not None:
        axes = list(getattr(ax, "flat", ax if isinstance(ax, list | tuple) else [ax]))
        if not axes or not all(isinstance(one, plt.Axes) for one in axes):  # type: ignore[attr-defined]
            raise TypeError(f"ax must be matplotlib's Axes, or a list of them, not {ax!r}")
        return axes[0].figure, axes
    look: dict[str, Any] = {"figsize": (0.8 + 4.6 * n, 3.9), "layout": "constrained"}
    figure = plt.figure(FigureClass=Plot, **look) if managed else Plot(**look)
    return figure, [*figure.subplots(1, n, squeeze=False).flat]


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def plain(text: str) -> str:
    """Users' text, which matplotlib would read as mathematics, or leave out of a legend."""
    return text.replace("$", r"\$").replace("_", " _", text.startswith("_"))
