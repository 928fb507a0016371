"""One HTML file with its style, script and data inside, for a browser or a notebook."""

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..support.files import PathLike, write_file

SUFFIXES = ".html", ".htm"
_SHARED = "shared/lists.js", "shared/elements.js", "shared/numbers.js"
_NOTEBOOK_HEIGHT = 520  # pixels, which the notebook pane of a laptop has room for


class Page:
    """A page that needs no network. A subclass supplies `html`."""

    @property
    def html(self) -> str:
        raise NotImplementedError

    def save_as(self, path: PathLike) -> Path:
        if Path(path).suffix.lower() not in SUFFIXES:
            raise ValueError(f"a page is saved as .html, not as {Path(path).name!r}")
        return write_file(path, self.html.encode("utf-8"))

    def _repr_html_(self) -> str:
        # In a frame, the page's ids, styles and keys stay apart from the notebook's. The div
        # keeps IPython from warning about a bare iframe. An untrusted notebook drops the frame,
        # and so shows the text in it.
        return (
            '<div><iframe sandbox="allow-scripts allow-downloads" title="An interactive page" '
            f'style="width:100%;height:{_NOTEBOOK_HEIGHT}px;border:0" '
            f'srcdoc="{html.escape(self.html)}">'
            "To see this page, run the cell again or trust the notebook.</iframe></div>"
        )


def assemble(name: str, title: str, data: Any, scripts: Sequence[str]) -> str:
    """The page in assets/`name`/. Its scripts run in this order, in one scope, and see `DATA`."""
    # With no "<" in it, users' text can neither end the script nor open a comment.
    payload = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{html.escape(title)}</title>
<style>
{_read("shared/page.css", f"{name}/{name}.css")}</style>
</head>
<body>
<noscript><p class="notice">This page needs JavaScript. In JupyterLab, press “Trust HTML” above it.
Or download the file, and open it in a browser.</p></noscript>
{_read(f"{name}/{name}.html")}
<script>
"use strict";
const DATA = {payload};
{_read(*_SHARED, *(f"{name}/{job}.js" for job in scripts))}</script>
</body>
</html>
"""


def _read(*names: str) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text("utf-8") for name in names)
