"""Which files of a folder or a ZIP belong to which student, and a safe copy of one's files."""

import io
import os
import re
import shutil
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from ...support.text import printable
from .finding import classes_of
from .reading import READERS, Unreadable, read

MOST_BYTES, MOST_ENTRIES, MOST_NESTING = 200_000_000, 10_000, 3  # of one student's ZIPs, in all
_SMALL = 1_000_000  # a larger file that is no code is not copied

# The first pattern that fits a path gives the student, and the file's name within their work.
_NAMINGS = {
    "Moodle": r"(?P<name>[^/]+)_(?P<id>\d+)_assignsubmission_(file|onlinetext)_?/?(?P<file>.*)",
    "Canvas": r"(?P<name>[^/]+?)_(LATE_)?(?P<id>\d{3,})_((?P<upload>\d{3,})_|(?=(text|link)\.))"
    r"(?P<file>.+)",
    "Gradescope": r"[^/]+_export/(?P<name>submission_\d+)/(?P<file>.*)",
    "nbgrader": r"submitted/(?P<name>[^/]+)/(?P<file>.*)",
    "GitHub Classroom": r"[^/]+-submissions/(?P<name>[^/]+)/(?P<file>.*)",
    "a folder each": r"(?P<name>/*[^/]+)/(?P<file>.*)",
    "a file each": r"(?P<name>(?P<file>.+))",
}
_BOOKKEEPING = r"([^/]+_export/)?submission_metadata\.yml|([^/]+(_export|-submissions)|submitted)/"
_NBGRADERS_OWN = r"(source|release|autograded|feedback)/.*|gradebook\.db|nbgrader_config\.py"
_NOT_THEIRS = "__pycache__", "__MACOSX", "venv", "site-packages", "node_modules"


class Entry(NamedTuple):
    name: str  # with / between its parts, and after a folder
    size: int
    open: Callable[[], IO[bytes]]
    zipped: bool = False


class Work(NamedTuple):
    """What one student handed in."""

    name: str
    entries: list[Entry]
    path: Path | None = None  # of a lone script or notebook, whose imports lie beside it
    stray: bool = False  # a file that is no code, and bears no student's name


def students(path: Path, one: bool, ours: Collection[Path] = ()) -> list[Work]:
    """`ours` are the command's own outputs, which may lie in the same folder."""
    if not path.exists():
        raise ValueError(f"there is no file or folder {str(path)!r}")
    name = path.resolve().name
    if path.is_dir():
        entries = list(_walk(path, ours))
    elif _is_code(name):
        return [Work(path.name, [], path)]
    elif one and _is_zip(name):
        return [Work(name, [_entry(path, name)])]
    else:
        try:
            entries = _unwrapped(_listed(path)) if _is_zip(name) else []
        except Unreadable as error:
            raise ValueError(f"{path}: {error}") from None
    if one or any(entry.name == "__init__.py" for entry in entries):
        return [Work(name, entries)]
    works = _grouped(entries, path)
    if all(work.stray for work in works):
        raise ValueError(f"found no .py file and no .ipynb notebook at {str(path)!r}")
    return sorted(works, key=lambda work: (work.name.casefold(), work.name))


def _grouped(entries: list[Entry], folder: Path) -> list[Work]:
    course = any(entry.name.startswith("submitted/") for entry in entries)
    ignored = f"{_BOOKKEEPING}|{_NBGRADERS_OWN}" if course else _BOOKKEEPING
    works: dict[tuple[str, str], Work] = {}
    named = [(_naming(e.name), e) for e in entries if not re.fullmatch(ignored, e.name)]
    for match, entry in sorted(named, key=lambda pair: int(pair[0].get("upload") or 0)):
        name, lone = match["name"], match["name"] == entry.name
        path = folder / name if lone and _is_code(name) and not entry.zipped else None
        work = Work(name, [], path, stray=lone and not _is_code(name) and not _is_zip(name))
        work = works.setdefault((name, match.get("id", "")), work)
        work.entries.append(entry._replace(name=entry.name if _leaves(entry) else match["file"]))
    namesakes = Counter(name for name, _ in works)
    return [
        work._replace(name=f"{name}_{number}") if namesakes[name] > 1 and number else work
        for (name, number), work in works.items()
    ]


def _naming(path: str) -> dict[str, str]:
    parts = next(filter(None, (re.fullmatch(p, path, re.S) for p in _NAMINGS.values()))).groupdict()
    if parts.get("upload"):  # Canvas calls a file that is handed in again engine-1.py
        parts["file"] = re.sub(r"^([^/]+)-\d\d?(\.\w+)$", r"\1\2", parts["file"])
    return parts


def _walk(folder: Path, ours: Collection[Path], prefix: str = "") -> Iterator[Entry]:
    try:
        paths = sorted(folder.iterdir())
    except OSError:  # its row will say that it holds no code
        paths = []
    for path in paths:
        name = prefix + path.name
        if _is_hidden(path.name) or (ours and not prefix and path.resolve() in ours):
            continue
        if path.is_file():
            yield _entry(path, name)
        elif path.is_dir() and not (prefix and path.is_symlink()) and not _is_environment(path):
            yield Entry(f"{name}/", 0, io.BytesIO)
            yield from _walk(path, ours, f"{name}/")


def _entry(path: Path, name: str) -> Entry:
    return Entry(name, path.stat().st_size, lambda: path.open("rb"))


def _listed(source: Path | IO[bytes]) -> list[Entry]:
    try:
        archive = zipfile.ZipFile(source)
    except Exception as error:
        raise Unreadable(f"it is no ZIP, or is damaged ({error})") from None
    entries = [
        Entry(info.filename.replace("\\", "/"), info.file_size, partial(archive.open, info), True)
        for info in archive.infolist()
        if info.filename
    ]
    inside = tuple(e.name.removesuffix("pyvenv.cfg") for e in entries if "/pyvenv.cfg" in e.name)
    return [
        entry._replace(name=entry.name.removeprefix("./"))
        for entry in entries
        if _leaves(entry) or not (_is_hidden(entry.name) or entry.name.startswith(inside))
        if entry.name != "./"
    ]


def _unwrapped(entries: list[Entry]) -> list[Entry]:
    """The ZIP of a folder stands for that folder."""
    top = entries[0].name.partition("/")[0] + "/" if entries else ""
    named = any(re.match(_NAMINGS[site], top) for site in ("Moodle", "Canvas"))
    if named or not all(e.name.startswith(top) for e in entries) or top in ("/", "../"):
        return entries
    return [e._replace(name=e.name.removeprefix(top)) for e in entries if e.name != top]


def copy(work: Work, folder: Path) -> None:
    """Their code runs in this copy, so that nothing is written into what they handed in."""
    totals = Counter[str]()

    def write(entries: Iterable[Entry], folder: Path, depth: int) -> None:
        files = {e.name: e for e in entries if e.name and e.name[-1] != "/"}.values()  # the latest
        for entry in (entry for entry in files if entry.zipped):
            totals.update(entries=1, size=entry.size)
            if _leaves(entry):
                raise Unreadable(f"its ZIP has a path that leaves it: {printable(entry.name)}")
        if totals["entries"] > MOST_ENTRIES or totals["size"] > MOST_BYTES:
            limits = f"{MOST_ENTRIES:,} files or {MOST_BYTES // 10**6} MB"
            raise Unreadable(f"its ZIP unpacks to more than the limit of {limits}")
        for entry in (e for e in files if _is_code(e.name) or e.size < _SMALL):
            (target := folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
            with entry.open() as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
        for entry in (e for e in files if _is_zip(e.name)):
            try:
                if depth >= MOST_NESTING:
                    raise Unreadable(f"its ZIPs are nested more than {MOST_NESTING} deep")
                with entry.open() as source:
                    inner = _listed(io.BytesIO(source.read()) if entry.zipped else source)
                    (target := folder / entry.name).unlink(missing_ok=True)
                    write(inner, target, depth + 1)
            except Exception:  # beside a complete engine, it is taken for data
                code = {p: read(p) for e in files if _is_code((p := folder / e.name).name)}
                if not any(found.is_complete for found in classes_of(code)):
                    raise

    try:
        folder.mkdir(parents=True)
        write(work.entries, folder, int(any(entry.zipped for entry in work.entries)))
    except Unreadable:
        raise
    except Exception as error:  # a wrong checksum, a password, a name that this system refuses
        raise Unreadable(f"it could not be unpacked ({printable(error, 200)})") from None


def _leaves(entry: Entry) -> bool:
    path = PureWindowsPath(entry.name)  # which knows every way out
    return entry.zipped and bool(path.anchor or ".." in path.parts)


def _is_hidden(name: str) -> bool:
    return any(p.startswith(".") and p != "." or p in _NOT_THEIRS for p in name.split("/"))


def _is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def _is_code(name: str) -> bool:
    return name.lower().endswith(tuple(READERS))


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")
