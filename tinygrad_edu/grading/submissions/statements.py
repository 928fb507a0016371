"""A reader for each format. All give the top-level statements of a file, and run nothing."""

import ast
import codecs
import json
import linecache
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...support.files import read_file

_MOST_BYTES = 100_000_000
# Lines of IPython's own, each with the Python that stands for it. The first that fits counts.
_IPYTHONS = {
    r"([^=#]+=\s*)?%time\s+(.+)": r"\1\2",
    r"%run\s+(?:-\w\s+)*(?:\./)?([^\W\d]\w*)(\.py|\.ipynb)?(\s.*)?": r"from \1 import *",
    r"%pylab\b.*": "from pylab import *; import numpy as np",
    r"([^=#]+=\s*)?[%!].*": "pass",  # %magic, !command, files = !ls
    r"\?.*|[^\s#]+\?": "pass",  # help
}
_PROMPT = re.compile(r"\s*(>>>|\.\.\.:?|In \[\d*\]:)( |$)")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)(.*)")
_RUNS_ITS_BODY = "time", "capture", "prun"


class Unreadable(Exception):
    """Why a submission is not checked, as a clause."""


class Statement(NamedTuple):
    node: ast.stmt
    origin: str  # the file's name in a traceback
    cell: int = 0
    error: SyntaxError | None = None  # then `node` is only an outline of what could not be read
    words: frozenset[str] = frozenset()  # and these are all the names in that


def read(path: Path) -> list[Statement]:
    content = read_file(path, _MOST_BYTES)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Unreadable(f"{path.name} is saved as UTF-16. Save it as UTF-8")
    return READERS[path.suffix.lower()](content, path)


def _script(content: bytes, path: Path) -> list[Statement]:
    try:
        return [Statement(node, str(path)) for node in ast.parse(content, path.name).body]
    except (SyntaxError, ValueError):
        return _statements(content.decode("utf-8-sig", "replace"), str(path))


def _notebook(content: bytes, path: Path) -> list[Statement]:
    try:
        cells = [cell for cell in json.loads(content)["cells"] if cell["cell_type"] == "code"]
        sources = ["".join(cell["source"]) for cell in cells]
    except (ValueError, KeyError, TypeError):
        raise Unreadable(f"{path.name} is no Jupyter notebook, or is cut short") from None
    statements, written = [], {}  # by cell, the module that it writes
    for k, source in enumerate(sources, 1):
        if magic := _CELL_MAGIC.match(source):
            if magic[1] in ("writefile", "file") and magic[2].strip().endswith(".py"):
                written[k] = Path(magic[2].split()[-1]).stem
            elif magic[1] not in _RUNS_ITS_BODY:
                continue
            source = source[magic.end() :]
        origin = f"code cell {k} of {path.name}"
        linecache.cache[origin] = len(source), None, source.splitlines(True), origin
        statements += _statements(source, origin, k)
    return _with_written(statements, written)


def _with_written(statements: list[Statement], written: dict[int, str]) -> list[Statement]:
    """A %%writefile cell counts if the notebook imports it, or has no other class."""
    own = [s.node for s in statements if s.cell not in written]
    if any(isinstance(node, ast.ClassDef) for node in own):
        imported = {name for s in statements for name in modules_named(s.node)}
        statements = [s for s in statements if s.cell not in written or written[s.cell] in imported]
    return [s for s in statements if not {*modules_named(s.node)} & {*written.values()}]


def modules_named(node: ast.stmt) -> Iterator[str]:
    """For an import, the last part of the name of each module that it may load."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        names = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
        yield from (name.rpartition(".")[2] for name in names)


def _statements(source: str, origin: str, cell: int = 0) -> list[Statement]:
    """It is read as Python. Only a line at which that fails is taken for IPython's."""
    lines = re.split(r"\r\n|\r|\n", source.replace("\0", "?").replace("\xa0", " "))
    first = next((line for line in lines if line.strip()), "")
    if _PROMPT.match(first):  # a pasted session, whose other lines are its output
        lines = [line[m.end() :] if (m := _PROMPT.match(line)) else "" for line in lines]
    else:
        lines = [line.removeprefix(first[: -len(first.lstrip())]) for line in lines]
    while True:
        try:
            tree = ast.parse("\n".join(lines), Path(origin).name)
            return [Statement(node, origin, cell) for node in tree.body]
        except SyntaxError as error:
            if not _translate(lines, min(error.lineno or 1, len(lines)) - 1):
                words = frozenset(re.findall(r"\w+", source))
                return [Statement(node, origin, cell, error, words) for node in _outline(source)]


def _translate(lines: list[str], k: int) -> bool:
    """Put Python in place of line k, if that is one of IPython's."""
    line, indent = lines[k].strip(), lines[k][: -len(lines[k].lstrip())]
    for pattern, python in _IPYTHONS.items():
        if match := re.fullmatch(pattern, line):
            lines[k] = indent + match.expand(python)
            while python == "pass" and line.endswith("\\") and (k := k + 1) < len(lines):
                line, lines[k] = lines[k], ""
            return True
    return False


def _outline(source: str) -> list[ast.stmt]:
    """The classes of code with a syntax error, so that no older class is marked in their place."""
    parts = re.split(r"(?m)^class +(\w+)", textwrap.dedent(source))
    outline: list[ast.stmt] = []
    for name, body in zip(parts[1::2], parts[2::2]):
        methods = "".join(f"\n def {m}(): return 0" for m in re.findall(r"\sdef +(\w+)", body))
        try:
            outline += ast.parse(f"class {name}:\n pass{methods}").body
        except SyntaxError:
            continue
    return outline or [ast.Pass(lineno=1, col_offset=0)]


READERS: dict[str, Callable[[bytes, Path], list[Statement]]] = {".py": _script, ".ipynb": _notebook}
