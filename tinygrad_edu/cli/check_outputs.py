"""The files that `check` writes: marks, feedback, and Gradescope's. No earlier one is lost."""

import csv
import io
import json
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..data.csv.cells import inert
from ..grading.submissions.result import Result
from ..support.files import write_file
from .flags import say

_TITLES = {"+": "add", "*": "mul", "**": "pow", "-": "sub", "/": "div"}  # a sheet runs a lone sign
_BEFORE, _AFTER = ["submission", "result", "points", "bugs"], ["notes", "report"]
OWN_COLUMNS = {*_BEFORE, *_AFTER}


class Scheme(NamedTuple):
    columns: list[str]  # the parts that the CSV gives
    worth: Callable[[Result], Mapping[str, float]]  # the points of each part that has any
    in_points: bool = False  # whether a column holds the part's points, and not its status

    def cell(self, result: Result, part: str) -> str:
        status = result.statuses.get(part, "")
        if self.in_points and status not in ("", "unchecked"):
            return str(_plain(self.earned(result)[part]))
        return status

    def earned(self, result: Result) -> dict[str, float]:
        parts = self.worth(result).items()
        return {part: points * (result.statuses.get(part) == "ok") for part, points in parts}


def labelled(path: Path, label: str) -> Path:
    """marks.csv with the label "old1" is marks.old1.csv."""
    return path.with_name(f"{path.stem}.{label}{path.suffix}") if label else path


def unlabelled(path: Path) -> Path:
    return path.with_name(re.sub(r"\.(old\d+|partial)\b", "", path.name))


def write_csv(path: Path, results: Sequence[Result], scheme: Scheme) -> None:
    titles = (_TITLES.get(part, part) for part in scheme.columns)
    rows = [[*_BEFORE, *titles, *_AFTER]]
    for r in results:
        points = "" if r.verdict == "skipped" else str(_plain(sum(scheme.earned(r).values())))
        bugs = "" if r.verdict == "passed" else r.summary
        cells = (scheme.cell(r, part) for part in scheme.columns)
        rows.append([r.name, r.verdict, points, bugs, *cells, "; ".join(r.notes), r.report])
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    _write(path, text.getvalue().encode("utf-8-sig", "replace"))  # "-sig" for Excel


def write_reports(folder: Path, results: Sequence[Result]) -> None:
    files, taken = {}, set[str]()
    for r in (r for r in results if r.verdict != "skipped"):
        name = re.sub(r"[^\w ,'.-]|^\.", "_", r.name)[:60]
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        files[folder / f"{name}.txt"] = f"{r.report}\n".encode("utf-8", "replace")
    if earlier := [path for path, content in files.items() if _differs(path, content)]:
        (kept := _unused(folder)).mkdir()
        say(f"Kept the earlier feedback that this run replaces in {kept}")
        for path in earlier:
            path.rename(kept / path.name)
    for path, content in files.items():
        write_file(path, content)
    say(f"Wrote {folder}")


def write_gradescope(path: Path, results: Sequence[Result], scheme: Scheme) -> None:
    results = [r for r in results if r.verdict != "skipped"]
    tests = [
        {
            "name": part if len(results) == 1 else f"{r.name}: {part}",
            "score": _plain(earned),
            "max_score": _plain(scheme.worth(r)[part]),
            "status": "passed" if r.statuses.get(part) == "ok" else "failed",
            "output": r.feedback.get(part) or r.statuses.get(part, r.summary),
        }
        for r in results
        for part, earned in scheme.earned(r).items()
    ]
    document = {
        "score": _plain(sum(sum(scheme.earned(r).values()) for r in results)),
        "output": "\n\n".join(f"{r.name}\n{r.report}" for r in results),
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "tests": tests,
    }
    _write(path, f"{json.dumps(document, indent=1)}\n".encode())


def _write(path: Path, content: bytes) -> None:
    if _differs(path, content):
        kept = shutil.copy2(path, _unused(path))
        say(f"Kept the earlier {path} as {kept}")
    say(f"Wrote {write_file(path, content)}")


def _differs(path: Path, content: bytes) -> bool:
    return path.exists() and path.read_bytes() != content


def _unused(path: Path) -> Path:
    names = (labelled(path, f"old{k}") for k in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _plain(points: float) -> float:
    return int(points) if points == int(points) else round(points, 6)
