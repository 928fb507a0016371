"""The result of one submission, and the files of marks that are written from many."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..check.engine.ops import OPS
from ..check.engine.report import EngineReport
from ..data.csv.cells import inert
from ..support.files import write_file

_COLUMNS = ["backward", *OPS]
_TITLES = {"+": "add", "*": "mul", "**": "pow", "-": "sub", "/": "div"}  # a sheet runs a lone sign


class Result(NamedTuple):
    name: str
    verdict: str  # "passed", "failed", or "error" if the class could not be checked
    summary: str
    report: str
    statuses: dict[str, str]  # by op

    @property
    def ok(self) -> bool:
        return self.verdict == "passed"

    @classmethod
    def failed(cls, name: str, problem: str) -> "Result":
        summary = f"not checked: {' '.join(problem.split())}"
        return cls(name, "error", summary, f"Not checked: {problem}", {})

    @classmethod
    def of(cls, report: EngineReport) -> "Result":
        summary = report._summary()
        statuses = {row.op: row.status for row in report.rows}
        verdict = "passed" if report.ok else "failed"
        return cls("", verdict, summary or "no bug found", report._text(), statuses)


def write_csv(path: str, results: Sequence[Result]) -> Path:
    rows = [
        [
            "submission",
            "result",
            "ops right",
            "bugs",
            *(_TITLES.get(c, c) for c in _COLUMNS),
            "report",
        ]
    ]
    for r in results:
        right, statuses = (
            [*r.statuses.values()].count("ok"),
            (r.statuses.get(c, "") for c in _COLUMNS),
        )
        rows.append([r.name, r.verdict, str(right), "" if r.ok else r.summary, *statuses, r.report])
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return write_file(path, text.getvalue().encode("utf-8-sig", "replace"))  # "-sig" for Excel


def write_gradescope(path: str, results: Sequence[Result], required: Sequence[str]) -> Path:
    """A point for each op that is required (if none is, present), and one for having no bug."""
    tests = []
    for r in results:
        present = [op for op, status in r.statuses.items() if status != "missing"]
        for op in dict.fromkeys(["backward", "+", "*", *(required or present), "no bug at all"]):
            status = r.statuses.get(op, "ok" if r.ok and op not in OPS else r.summary)
            tests.append(
                {
                    "name": op if len(results) == 1 else f"{r.name}: {op}",
                    "score": int(status == "ok"),
                    "max_score": 1,
                    "status": "passed" if status == "ok" else "failed",
                    "output": status,
                }
            )
    document = {
        "score": sum(test["status"] == "passed" for test in tests),
        "output": "\n\n".join(f"{r.name}\n{r.report}" for r in results),
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "tests": tests,
    }
    return write_file(path, f"{json.dumps(document, indent=1)}\n".encode())
