"""The files of a folder or a ZIP, and a safe copy of those that one student handed in.

Work is not checked if a ZIP is damaged, has a path that leaves its folder, or passes 200 MB
unpacked, 10,000 files or 3 levels of ZIPs; beside a complete engine such a ZIP is passed over. The
copy leaves out hidden files, virtual environments, and data files over 1 MB.
"""

import io
import os
import shutil
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from ...support.text import printable
from .classes import classes_of
from .statements import READERS, Unreadable, read

MOST_BYTES, MOST_ENTRIES, MOST_NESTING = 200_000_000, 10_000, 3  # of one student's ZIPs, in all
_SMALL = 1_000_000  # a larger file that is no code is not copied
_NOT_THEIRS = "__pycache__", "__MACOSX", "venv", "site-packages", "node_modules"
_IS_UTF8 = 0x800  # the flag of a name in a ZIP


class Entry(NamedTuple):
    name: str  # with / between its parts, and after a folder
    size: int
    open: Callable[[], IO[bytes]]
    zipped: bool = False

    @property
    def is_code(self) -> bool:
        return self.name.lower().endswith(tuple(READERS))

    @property
    def is_zip(self) -> bool:
        return self.name.lower().endswith(".zip")

    @property
    def is_work(self) -> bool:
        return self.is_code or self.is_zip

    @property
    def leaves(self) -> bool:
        path = PureWindowsPath(self.name)  # which knows every way out of a folder
        return self.zipped and bool(path.anchor or ".." in path.parts)


def entry_of(path: Path, name: str) -> Entry:
    return Entry(name, path.stat().st_size, lambda: path.open("rb"))


def in_folder(folder: Path, prefix: str = "") -> Iterator[Entry]:
    try:
        paths = sorted(folder.iterdir())
    except OSError:  # its row will say that it holds no code
        paths = []
    for path in (path for path in paths if not _is_hidden(path.name)):
        name = prefix + path.name
        if path.is_file():
            yield entry_of(path, name)
        elif path.is_dir() and not (prefix and path.is_symlink()) and not _is_environment(path):
            yield Entry(f"{name}/", 0, io.BytesIO)
            yield from in_folder(path, f"{name}/")


def in_zip(source: Path | IO[bytes]) -> list[Entry]:
    try:
        archive = zipfile.ZipFile(source)
    except Exception as error:
        raise Unreadable(f"it is no ZIP, or is damaged ({error})") from None
    entries = [
        Entry(name, info.file_size, partial(archive.open, info), True)
        for info in archive.infolist()
        if (name := _name_of(info))
    ]
    inside = tuple(e.name.removesuffix("pyvenv.cfg") for e in entries if "/pyvenv.cfg" in e.name)
    return [e for e in entries if e.leaves or not (_is_hidden(e.name) or e.name.startswith(inside))]


def _name_of(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _IS_UTF8:
        with suppress(UnicodeError):  # many programs write UTF-8 without saying so
            name = name.encode("cp437").decode("utf-8")
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def copy(entries: list[Entry], folder: Path) -> list[str]:
    """Write the files, with their ZIPs opened. It returns a note on each ZIP that was not."""
    copier = _Copier()
    try:
        folder.mkdir(parents=True)
        copier.write(entries, folder, depth=int(any(entry.zipped for entry in entries)))
    except Unreadable:
        raise
    except Exception as error:  # a wrong checksum, a password, a name that this system refuses
        raise Unreadable(f"it could not be unpacked ({printable(error, 200)})") from None
    return copier.notes


class _Copier:
    def __init__(self) -> None:
        self.totals = Counter[str]()
        self.notes: list[str] = []

    def write(self, entries: Iterable[Entry], folder: Path, depth: int) -> None:
        files = [entry for entry in entries if entry.name and not entry.name.endswith("/")]
        self._admit(entry for entry in files if entry.zipped)
        for entry in files:
            if entry.is_code or entry.size < _SMALL:
                (target := folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
                with entry.open() as source, target.open("wb") as file:
                    shutil.copyfileobj(source, file)
        for entry in (entry for entry in files if entry.is_zip):
            try:
                self._unpack(entry, folder / entry.name, depth)
            except Exception as error:  # beside a complete engine, it may well be data
                if not _hold_an_engine(files, folder):
                    raise
                self.notes.append(printable(f"{entry.name} was passed over: {error}", 200))

    def _admit(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.totals.update(entries=1, size=entry.size)
            if entry.leaves:
                raise Unreadable(f"its ZIP has a path that leaves it: {printable(entry.name)}")
        if self.totals["entries"] > MOST_ENTRIES or self.totals["size"] > MOST_BYTES:
            limits = f"{MOST_ENTRIES:,} files or {MOST_BYTES // 10**6} MB"
            raise Unreadable(f"its ZIP unpacks to more than the limit of {limits}")

    def _unpack(self, entry: Entry, target: Path, depth: int) -> None:
        if depth >= MOST_NESTING:
            raise Unreadable(f"its ZIPs are nested more than {MOST_NESTING} deep")
        with entry.open() as source:
            inner = in_zip(io.BytesIO(source.read()) if entry.zipped else source)
            target.unlink(missing_ok=True)
            self.write(inner, target, depth + 1)


def _hold_an_engine(files: list[Entry], folder: Path) -> bool:
    paths = (folder / entry.name for entry in files if entry.is_code)
    return any(found.is_complete for found in classes_of({path: read(path) for path in paths}))


def _is_hidden(name: str) -> bool:
    return any(p.startswith(".") and p != "." or p in _NOT_THEIRS for p in name.split("/"))


def _is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")
