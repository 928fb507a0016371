"""A Graphviz graph that renders with or without a system Graphviz."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import graphviz

from ..support.files import PathLike, write_file

_SECONDS = 30
_INSTALL = "Install it from https://graphviz.org/download/, or run: pip install 'pygraphviz>=2'"


class Picture(graphviz.Digraph):  # type: ignore[misc]
    """A `graphviz.Digraph` with `save_as`. Its `pipe`, `render` and notebook view need no `dot`."""

    def save_as(self, path: PathLike) -> Path:
        """Write the picture as .svg, .png or .pdf, or its source as .gv or .dot."""
        kind = Path(path).suffix.lower()
        if kind not in (".svg", ".png", ".pdf", ".gv", ".dot"):
            raise ValueError(f"cannot save as {str(path)!r}: end it in .svg, .png, .pdf or .gv")
        source = self.source.encode("utf-8")
        if kind in (".gv", ".dot"):
            return write_file(path, source)
        try:
            image = self.pipe(kind[1:])
        except OSError as error:
            kept = write_file(Path(path).with_suffix(".gv"), source)
            raise OSError(f"{error}. The picture's source is kept in {kept}") from None
        return write_file(path, image)

    def pipe(
        self,
        format: str | None = None,
        *options: Any,
        engine: str | None = None,
        encoding: str | None = None,
        **more: Any,
    ) -> Any:
        if options or more.keys() - {"quiet"}:  # a particular renderer needs a system Graphviz
            return super().pipe(format, *options, engine=engine, encoding=encoding, **more)
        image = _run(self.source, format or self.format, engine or self.engine)
        return image.decode(encoding) if encoding else image

    @property
    def _render(self) -> Any:
        """What `Digraph.render` calls once it has saved the source."""

        def render(engine: str, format: str, source: str, **options: Any) -> str:
            path = options.get("outfile") or f"{source}.{format}"
            return str(write_file(path, self.pipe(format, engine=engine)))

        return super()._render if shutil.which("dot") else render

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle = dict(super()._repr_mimebundle_(**options))
        return bundle | {"text/plain": f"<picture: {self.comment}>"}


def _run(source: str, format: str, engine: str) -> bytes:
    # Always a process of its own: a layout can take minutes, holds the GIL, and may abort.
    if dot := shutil.which("dot"):
        command = [dot, f"-T{format}", f"-K{engine}"]
    elif find_spec("pygraphviz"):
        command = [sys.executable, str(Path(__file__).with_name("bundled_dot.py")), format, engine]
    else:
        raise FileNotFoundError(f"drawing needs Graphviz. {_INSTALL}")
    try:
        done = subprocess.run(
            command, input=source.encode("utf-8"), capture_output=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"Graphviz took over {_SECONDS} s. Draw fewer nodes") from None
    complaints = done.stderr.decode("utf-8", "replace").strip()
    if done.returncode or "Error:" in complaints:  # after a bad label it carries on regardless
        raise OSError(f"Graphviz failed: {complaints[-500:]}")
    return done.stdout
