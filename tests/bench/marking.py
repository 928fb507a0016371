"""Marking a class, beside another checkout: python tests/bench/marking.py OTHER_CHECKOUT [N]

Both commands mark the same 150 submissions, by the wall clock on at most two cores. A third each
are scripts, notebooks and folders, and a third have a planted bug.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parents[2]
sys.path.insert(0, str(HERE / "tests"))

from engines import BUGS, STYLES, source  # noqa: E402
from handed_in import notebook, write  # noqa: E402

USE = "\nout = Value(2.0) * Value(3.0)\nprint(out)\n"


def submissions(n):
    for k in range(n):
        bugs = [BUGS[k // 3 * 7 % len(BUGS)]] if k // 3 % 3 == 0 else []
        code = source([*STYLES][k // 9 % len(STYLES)], *bugs)
        yield [
            (f"s{k:03}.py", code),
            (f"s{k:03}.ipynb", notebook("%matplotlib inline", code, USE)),
            (f"s{k:03}/engine.py", code),
        ][k % 3]


def mark(checkout, folder):
    """The seconds that it took, and each student's result."""
    env = os.environ | {"PYTHONPATH": str(checkout)}
    command = [sys.executable, "-m", "tinygrad_edu", "check", "class", "--csv", "marks.csv"]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=env, capture_output=True)
    seconds = time.perf_counter() - start
    with open(folder / "marks.csv", encoding="utf-8-sig", newline="") as file:
        marks = [(row["submission"], row["result"]) for row in csv.DictReader(file)]
    (folder / "marks.csv").unlink()
    return seconds, marks


if __name__ == "__main__":
    other, n = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 150
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as name:
        write(Path(name, "class"), dict(submissions(n)))
        (theirs, their_marks), (ours, marks) = (mark(c, Path(name)) for c in (other, HERE))
    same = sum(a == b for a, b in zip(marks, their_marks, strict=True))
    print(
        f"{n} submissions: {ours:.1f} s here, {theirs:.1f} s there, a ratio of {ours / theirs:.2f}."
    )
    print(f"{same} of {n} results are the same.")
