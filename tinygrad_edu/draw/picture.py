"""A Graphviz graph that renders with or without a system Graphviz."""

import base64
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import graphviz

from ..support.files import PathLike, write_file

_SECONDS = 30
_SMALLEST = 0.5  # of its own size, in a notebook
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
        renderer: str | None = None,
        formatter: str | None = None,
        neato_no_op: int | None = None,
        quiet: bool = False,
        *,
        engine: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        special = {"renderer": renderer, "formatter": formatter, "neato_no_op": neato_no_op}
        if any(special.values()):  # these need a system Graphviz
            return super().pipe(format, quiet=quiet, engine=engine, encoding=encoding, **special)
        image = _run(self.source, format or self.format, engine or self.engine)
        return image.decode(encoding) if encoding else image

    @property
    def _render(self) -> Any:
        """What `Digraph.render` calls once it has saved the source."""
        return self._render_saved

    def _render_saved(self, engine: str, format: str, source: str, **options: Any) -> Any:
        try:
            # It checks its arguments, and for a result that exists, before it looks for `dot`.
            return graphviz.render(engine, format, source, **options)
        except (graphviz.ExecutableNotFound, graphviz.CalledProcessError):
            if any(options.get(name) for name in ("renderer", "formatter", "neato_no_op")):
                raise
        path = options.get("outfile") or f"{source}.{format}"
        return str(write_file(path, self.pipe(format, engine=engine)))

    def _as_img(self, svg: str = "") -> str:
        """An HTML tag with the picture inside it. It shrinks to fit while its text can be read."""
        svg = svg or self.pipe("svg", encoding="utf-8")
        points = re.search(r'<svg width="(\d+)', svg)
        least = f"min-width:{_SMALLEST * int(points[1]):.0f}pt" if points else ""
        return (
            '<img alt="A picture. To see it, run the cell again or trust the notebook." '
            f'style="max-width:100%;{least}" '
            f'src="data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}">'
        )

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle = dict(super()._repr_mimebundle_(**options))
        if "image/svg+xml" in bundle:  # which JupyterLab cuts off, and hides if it is not trusted
            bundle["text/html"] = self._as_img(bundle["image/svg+xml"])
        return bundle | {"text/plain": f"<picture: {self.comment}>"}


def _run(source: str, format: str, engine: str) -> bytes:
    """The picture from the system's Graphviz or, if that is missing or fails, the bundled one."""
    commands, failures = [], []
    if dot := shutil.which("dot"):
        commands.append([dot, f"-T{format}", f"-K{engine}"])
    if find_spec("pygraphviz"):
        script = str(Path(__file__).with_name("bundled_dot.py"))
        commands.append([sys.executable, script, format, engine])
    for command in commands:
        try:
            return _output(command, source)
        except TimeoutError:
            raise
        except OSError as error:
            failures.append(error)
    raise failures[0] if failures else FileNotFoundError(f"drawing needs Graphviz. {_INSTALL}")


def _output(command: list[str], source: str) -> bytes:
    # Always a process of its own: a layout can take minutes, holds the GIL, and may abort.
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
