"""Which files of a download are one student's work. Where that is in doubt, it is refused."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...support.text import count, listing, printable
from .entries import Entry, entry_of, in_folder, in_zip
from .namings import (
    SYSTEMS,
    Owned,
    as_handed_in,
    cannot_be_canvas,
    doubt_about_canvas,
    gradescopes_names,
    owned,
    without_assignment,
)
from .statements import Unreadable

_WRAPPER = r"[^/]+(_export|-submissions)|submitted"  # Gradescope's, GitHub Classroom's, nbgrader's
_NBGRADERS_OWN = r"(source|release|autograded|feedback)/.*|gradebook\.db|nbgrader_config\.py"
_DEFINED = re.compile(rb'(?:^|(?<=")|(?<=\\n))(?:class|def) +(?!main\b)(\w+)', re.MULTILINE)
_CODE_OR_ARCHIVE = re.compile(r"\.(py|ipynb|zip|rar|7z|tar|tgz)\b", re.IGNORECASE)
_EACH = {"folder": "with a folder each", "file": "with a file each"}
_GLANCE = 1_000_000  # bytes, of each file


class Work(NamedTuple):
    """What one student handed in."""

    name: str
    entries: list[Entry]
    path: Path | None = None  # of a lone script or notebook, whose imports lie beside it
    stray: bool = False  # a file that is no code, and bears no student's name
    note: str = ""


class Grouping(NamedTuple):
    works: list[Work]
    how: str = ""  # a sentence for the teacher, if the download was taken for a class


def students(
    path: Path,
    one: bool = False,
    depth: int | None = None,
    is_ours: Callable[[Path], bool] = lambda path: False,
) -> Grouping:
    """`is_ours` knows the command's own outputs, which may lie in the same folder."""
    if not path.exists():
        raise ValueError(f"there is no file or folder {str(path)!r}")
    given = entry_of(path, path.resolve().name)
    if path.is_file() and given.is_code:
        return Grouping([Work(path.name, [], path)])
    if path.is_file() and one:
        return Grouping([Work(given.name, [given])])
    entries = _entries(path, given, is_ours)
    if one or (not depth and _is_package(entries)):
        return Grouping([Work(given.name, _of_one(entries))])
    grouping = _class_of(entries, depth, path)
    if all(work.stray for work in grouping.works):
        raise ValueError(f"found no .py file and no .ipynb notebook at {str(path)!r}")
    return grouping


def _entries(path: Path, given: Entry, is_ours: Callable[[Path], bool]) -> list[Entry]:
    if path.is_dir():
        ours = {child.name for child in path.iterdir() if is_ours(child)}
        return [entry for entry in in_folder(path) if entry.name.partition("/")[0] not in ours]
    try:
        return in_zip(path) if given.is_zip else []
    except Unreadable as error:
        raise ValueError(f"{path}: {error}") from None


def _of_one(entries: list[Entry]) -> list[Entry]:
    """Their files import each other by the names that they had before a course system's."""
    files = [owned(entry, 1) for entry in entries]
    distinct = {file.file for file in files if file.naming in SYSTEMS}
    return as_handed_in(files) if len(distinct) == len(files) else entries


def _is_package(entries: list[Entry]) -> bool:
    if entries and entries[0].zipped and len(children := _children(entries)) == 1:
        (entries,) = children.values()  # the ZIP of a folder stands for that folder
    if not any(entry.name == "__init__.py" for entry in entries):
        return False
    if _is_crowded(entries):
        raise ValueError(
            "this has an __init__.py, as one student's package does, but most of its files define "
            "the same names. Give --one if it is one student's work, or --depth 1 if it is a class"
        )
    return True


def _class_of(entries: list[Entry], depth: int | None, path: Path) -> Grouping:
    metadata = [e for e in entries if e.name.split("/")[-1] == "submission_metadata.yml"]
    names = {folder: name for e in metadata for folder, name in gradescopes_names(e).items()}
    entries = _without_nbgraders([entry for entry in entries if entry not in metadata])
    level = depth or _depth_of(entries)
    files = _owners(entries, level, asked=bool(depth))
    for k, file in enumerate(files):
        if name := names.get(file.student):
            files[k] = file._replace(naming="Gradescope", student=name, id=file.student)
    works = sorted(_works(files, path), key=lambda work: (work.name.casefold(), work.name))
    return Grouping(works, _how(files))


def _without_nbgraders(entries: list[Entry]) -> list[Entry]:
    found = (re.match(r"([^/]+/)?submitted/", entry.name) for entry in entries)
    if not (course := next(filter(None, found), None)):
        return entries
    own = f"{re.escape(course[1] or '')}({_NBGRADERS_OWN})"
    return [entry for entry in entries if not re.fullmatch(own, entry.name)]


def _depth_of(entries: list[Entry], depth: int = 1) -> int:
    """Students lie at the top, or below folders that only wrap them."""
    children = _children(entries)
    folders = {
        name: inside
        for name, inside in children.items()
        if inside[0].name and owned(inside[0]._replace(name=f"{name}/"), 1).naming == "folder"
    }
    if len(children) == len(folders) == 1:
        ((name, inside),) = folders.items()
        if (depth == 1 and inside[0].zipped) or re.fullmatch(_WRAPPER, name) or _wraps(inside):
            return _depth_of(inside, depth + 1)
    crowded = [name for name, inside in folders.items() if _is_crowded(inside)]
    if crowded and 2 * len(crowded) >= len(folders):
        raise ValueError(
            f"the same work is there several times in {printable(listing(crowded), 200)}. Give "
            f"--depth {depth} if such a folder is one student's, or --depth {depth + 1} if it "
            "holds several students, as a section's does"
        )
    return depth


def _wraps(entries: list[Entry]) -> bool:
    children = _children(entries)
    if len(children) == 1 and (inside := next(iter(children.values())))[0].name:
        return any(re.fullmatch(_WRAPPER, name) for name in children) or _wraps(inside)
    return _is_crowded(entries) or all(owned(entry, 1).naming in SYSTEMS for entry in entries)


def _children(entries: list[Entry]) -> dict[str, list[Entry]]:
    """The code in each file or folder at the top, named from there on."""
    children = defaultdict(list)
    for entry in entries:
        if entry.is_work and not entry.leaves:
            child, _, rest = entry.name.partition("/")
            children[child].append(entry._replace(name=rest))
    return children


def _is_crowded(entries: list[Entry]) -> bool:
    """Whether most of what lies here defines one same name, as the students of a class do."""
    defined = defaultdict[str, set[tuple[str, bytes]]](set)
    for entry in entries:
        child, is_folder, _ = entry.name.partition("/")
        form = is_folder + Path(entry.name).suffix  # a script and its notebook are one work
        if entry.is_work:
            defined[child] |= {(form, name) for name in _defined_in(entry)}
    times = Counter(name for names in defined.values() for name in names)
    forms = Counter(form for names in defined.values() for form in {form for form, _ in names})
    return any(n > 1 and 2 * n > forms[form] for (form, _), n in times.items())


def _defined_in(entry: Entry) -> list[bytes]:
    if not entry.is_zip:
        with suppress(Exception), entry.open() as file:  # its own row will say what is wrong
            return _DEFINED.findall(file.read(_GLANCE))
    return [b"ZIP"] if entry.is_zip else []


def _owners(entries: list[Entry], depth: int, asked: bool) -> list[Owned]:
    entries = [e for e in entries if not e.name.endswith("/") or e.name.count("/") >= depth]
    files = [owned(entry, depth) for entry in entries]
    canvas = [file for file in files if file.naming == "Canvas"]
    impossible, doubt = cannot_be_canvas(canvas), doubt_about_canvas(canvas)
    if doubt and not (impossible or asked):
        raise ValueError(
            f"these files are named as Canvas names them, but then {printable(doubt, 300)}. "
            f"Give --depth {depth} if each file is another student's"
        )
    if impossible or doubt:
        files = [owned(entry, depth, without=["Canvas"]) for entry in entries]
    return without_assignment(files)


def _works(files: list[Owned], folder: Path) -> list[Work]:
    by_student = defaultdict[tuple[str, str], list[Owned]](list)
    wrapper = _wrapper(files)
    for file in files:
        by_student[file.section.removeprefix(wrapper) + file.student, file.id].append(file)
    namesakes = Counter(name for name, _ in by_student)
    return [
        _work(f"{name}_{number}" if namesakes[name] > 1 and number else name, own, folder)
        for (name, number), own in by_student.items()
    ]


def _wrapper(files: list[Owned]) -> str:
    shared = os.path.commonprefix([f.section for f in files if f.entry.is_work])
    return shared[: shared.rfind("/") + 1]


def _work(name: str, files: list[Owned], folder: Path) -> Work:
    *earlier, last = sorted({file.attempt for file in files})
    note = f"the attempt of {last} was marked, and not {listing(earlier)}" if earlier else ""
    work = Work(name, as_handed_in([file for file in files if file.attempt == last]), note=note)
    if files[0].naming != "file":
        return work
    entry = files[0].entry
    path = folder / entry.name if entry.is_code and not entry.zipped else None
    return work._replace(path=path, stray=not _may_be_work(entry))


def _may_be_work(entry: Entry) -> bool:
    """Code in a form that we do not read, such as bo.py.txt or bo.rar, is still a student's."""
    if Path(entry.name).suffix.lower() in ("", ".txt") and _defined_in(entry):
        return True
    return entry.is_work or bool(_CODE_OR_ARCHIVE.search(entry.name))


def _how(files: list[Owned]) -> str:
    found = Counter(
        naming
        for naming, _ in {
            (f.naming, (f.section, f.student, f.id)) for f in files if f.entry.is_work
        }
    )
    ways = " and ".join(
        f"{count(n, 'student')} {_EACH.get(way, f'as {way} names them')}"
        for way, n in sorted(found.items())
    )
    inside = f" in {printable(wrapper, 80)}" if (wrapper := _wrapper(files)) else ""
    return f"Found the code of {ways}{inside}. If that is wrong, give --depth or --one."
