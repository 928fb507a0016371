"""Marking 150 students in each week, by the wall clock on at most two cores.

    python tests/bench/course.py [N] [WEEK ...]

All hand in a notebook that is filled in, and a third of them have a usual bug. Weeks 2 and 4 stand
on the student's own earlier work.
"""

import csv
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from handed_in import notebook, zipped  # noqa: E402
from solutions import BUGS, solution  # noqa: E402

from tinygrad_edu.course import steps_of_week  # noqa: E402

EARLIER = {2: (1, "class Value(Week1Value):\n    pass"), 4: (2, "class MLP(Week2MLP):\n    pass")}


def work(week, **options):
    source = solution(week, **options)
    if week in EARLIER:
        source = source.replace(EARLIER[week][1], work(EARLIER[week][0]))
    return source


def download(week, n, folder):
    bugs = [bug[:2] for (of, _), bug in BUGS.items() if of == week]
    changes = (("", "") if k % 3 else bugs[k // 3 % len(bugs)] for k in range(n))
    sources = (work(week, change=change).split("# %%") for change in changes)
    cells = ([cell.partition("\n")[2] for cell in source] for source in sources)
    files = {f"s{k:03}/exercise.ipynb": notebook(*own) for k, own in enumerate(cells)}
    (folder / "class.zip").write_bytes(zipped(files))
    return "class.zip"


def answers(n, folder):
    problem = runpy.run_path(str(steps_of_week(3).with_name("problem.py")))
    rows = [["student", "code", *problem["COLUMNS"]]]
    for k in range(n):
        code = problem["code_for"](f"s{k}")
        right = problem["solution"](problem["problem_for"](code))
        rows.append([f"s{k}", code, *(right if k % 3 else (-g for g in right))])
    with (folder / "answers.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return "answers.csv"


def mark(week, n, folder):
    given = answers(n, folder) if week == 3 else download(week, n, folder)
    command = [sys.executable, "-m", "tinygrad_edu", "check", given, "--steps", steps_of_week(week)]
    start, cpu = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([*command, "--csv", "m.csv", "--reports", "f"], cwd=folder, capture_output=True)
    seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - cpu
    with (folder / "m.csv").open(encoding="utf-8-sig", newline="") as file:
        results = Counter(row["result"] for row in csv.DictReader(file))
    times = f"{seconds:.1f} s, and {cpu:.1f} s of processor time"
    print(f"Week {week}, {n} students: {times}. {dict(results)}", flush=True)


if __name__ == "__main__":
    n, *weeks = [*map(int, sys.argv[1:])] or [150]
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for week in weeks or range(1, 7):
        with tempfile.TemporaryDirectory() as name:
            mark(week, n, Path(name))
