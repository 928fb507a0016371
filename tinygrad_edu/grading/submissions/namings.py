"""How each course system names the files of a download, and so whose file an entry is."""

import ast
import os
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from .entries import MOST_BYTES, Entry

# The first pattern that fits a path gives the student, and the file's name within their work.
# Canvas's follows lib/content_zipper.rb, and Moodle's mod/assign/classes/downloader.php.
SYSTEMS = {
    "Moodle": r"(?P<student>[^/]+?)(_(?P<id>\d+))?_assignsubmission_(file|onlinetext)_?/?"
    r"(?P<file>.*)",
    "Blackboard": r"(?P<student>[^/]+)_attempt_(?P<attempt>\d{4}(-\d\d){5})_?(?P<file>.*)",
    "anonymous Canvas": r"(LATE_)?(?P<student>anon_[^\W_]{5})_"
    r"((?P<upload>\d+)_|(?=(text|link)\.html))(?P<file>.+)",
    "Canvas": r"(?P<student>[^/]+?)_((LATE|late)_)?(?P<id>\d+)_"
    r"((?P<upload>\d+)_|(?=(text|link)\.html))(?P<file>.+)",
}
_PLAIN = {"folder": r"(?P<student>/*[^/]+)/(?P<file>.*)", "file": r"(?P<student>(?P<file>.+))"}


class Owned(NamedTuple):
    """An entry, and what its name says."""

    entry: Entry
    naming: str
    section: str  # the folders above the student's
    student: str
    file: str
    id: str = ""
    upload: str = ""
    attempt: str = ""


def owned(entry: Entry, depth: int, without: Collection[str] = ()) -> Owned:
    """The student's name is taken to stand `depth` levels down."""
    *above, _ = entry.name.removesuffix("/").split("/", depth - 1)
    section = "".join(f"{folder}/" for folder in above)
    for naming, pattern in (SYSTEMS | _PLAIN).items():
        match = re.fullmatch(pattern, entry.name.removeprefix(section), re.DOTALL)
        if match and naming not in without:
            return Owned(entry, naming, section, **match.groupdict(""))
    return Owned(entry, "file", "", entry.name, entry.name)


def cannot_be_canvas(files: list[Owned]) -> bool:
    """Many names look like Canvas's. But there, an upload has one number and a user one name."""
    uploads = [file.upload for file in files if file.upload]
    users = {(file.id, file.student) for file in files}
    if len({*uploads}) < len(uploads) or len(dict(users)) < len(users):
        return True
    return len({file.student for file in files}) == 1 and bool(_repeated(files))


def doubt_about_canvas(files: list[Owned]) -> str:
    """Why these may be the files of more students than Canvas's naming makes of them."""
    code = [file for file in files if file.entry.is_work]
    if repeated := _repeated(code):
        return f"{repeated[0].student} has {repeated[0].file} twice. If so, remove the older"
    if len(code) > 1 and len({file.student for file in code}) == 1:
        return f"all {len(code)} files are {code[0].student}'s. If so, give --one"
    return ""


def _repeated(files: list[Owned]) -> list[Owned]:
    times = Counter((file.id, file.file) for file in files)
    return [file for file in files if times[file.id, file.file] > 1]


def as_handed_in(files: list[Owned]) -> list[Entry]:
    """One student's files, under the names that the student gave them."""

    def first_name(file: Owned) -> str:  # Canvas calls a file that is handed in again engine-1.py
        return re.sub(r"^([^/]+)-\d\d?(\.\w+)$", r"\1\2", file.file) if file.upload else file.file

    times = Counter(map(first_name, files))
    names = (first_name(file) if times[first_name(file)] == 1 else file.file for file in files)
    return [f.entry if f.entry.leaves else f.entry._replace(name=n) for f, n in zip(files, names)]


def without_assignment(files: list[Owned]) -> list[Owned]:
    """Blackboard puts the assignment's title before each user's name, and both may hold a _."""
    shared = os.path.commonprefix([file.student for file in files if file.attempt])
    title = shared[: shared.rfind("_") + 1]
    return [f._replace(student=f.student.removeprefix(title)) if f.attempt else f for f in files]


def gradescopes_names(metadata: Entry) -> dict[str, str]:
    """From submission_metadata.yml: who handed in each folder, such as submission_7."""
    with metadata.open() as file:
        text = file.read(MOST_BYTES).decode("utf-8-sig", "replace")
    _, *parts = re.split(r"(?m)^(submission_\d+):", text)
    return {
        folder: " and ".join(map(_unquoted, re.findall(r"(?m)^ +- :name: (.*\S)", _first(part))))
        for folder, part in zip(parts[::2], parts[1::2])
    }


def _first(part: str) -> str:
    return part.partition(":history:")[0]  # each earlier attempt names the students again


def _unquoted(scalar: str) -> str:
    if scalar.startswith("'"):
        return scalar[1:-1].replace("''", "'")
    with suppress(SyntaxError, ValueError):
        return str(ast.literal_eval(scalar)) if scalar.startswith('"') else scalar
    return scalar
