"""The files that are written from the results: marks, feedback, and Gradescope's."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..data.csv.cells import inert
from ..grading.submissions.worker import FURTHER, PARTS, Result
from ..support.files import write_file

_TITLES = {"+": "add", "*": "mul", "**": "pow", "-": "sub", "/": "div"}  # a sheet runs a lone sign
_NO_BUG = "no bug at all"


def write_csv(path: str, results: Sequence[Result]) -> Path:
    parts = (_TITLES.get(part, part) for part in PARTS)
    rows = [["submission", "result", "ops right", "bugs", *parts, "report", *FURTHER]]
    for r in results:
        right, bugs = [*r.statuses.values()].count("ok"), "" if r.engine_ok else r.summary
        statuses = (r.statuses.get(part, "") for part in PARTS)
        further = (r.further.get(word, "") for word in FURTHER)
        rows.append([r.name, r.verdict, str(right), bugs, *statuses, r.report, *further])
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return write_file(path, text.getvalue().encode("utf-8-sig", "replace"))  # "-sig" for Excel


def write_reports(folder: str, results: Sequence[Result]) -> Path:
    taken = set[str]()
    for r in (r for r in results if r.verdict != "skipped"):
        name = re.sub(r"[^\w ,'.-]|^\.", "_", r.name)[:60]
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        write_file(Path(folder, f"{name}.txt"), f"{r.report}\n".encode("utf-8", "replace"))
    return Path(folder)


def write_gradescope(path: str, results: Sequence[Result], points: Mapping[str, float]) -> Path:
    """Points for each op that is required (if none is, present), and one for having no bug."""
    tests, score = [], 0.0
    results = [r for r in results if r.verdict != "skipped"]
    for r in results:
        present = [part for part, status in r.statuses.items() if status != "missing"]
        ops = [word for word in points if word not in ("backward", *FURTHER)]
        statuses = r.statuses | r.further | ({_NO_BUG: "ok"} if r.engine_ok else {})
        for part in dict.fromkeys(["backward", "+", "*", *(ops or present), _NO_BUG, *points]):
            status, worth = statuses.get(part, r.summary), points.get(part, 1)
            score += (earned := worth * (status == "ok"))
            tests.append(
                {
                    "name": part if len(results) == 1 else f"{r.name}: {part}",
                    "score": _plain(earned),
                    "max_score": _plain(worth),
                    "status": "passed" if status == "ok" else "failed",
                    "output": status,
                }
            )
    document = {
        "score": _plain(score),
        "output": "\n\n".join(f"{r.name}\n{r.report}" for r in results),
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "tests": tests,
    }
    return write_file(path, f"{json.dumps(document, indent=1)}\n".encode())


def _plain(points: float) -> float:
    return int(points) if points == int(points) else round(points, 6)
