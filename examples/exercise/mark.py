"""Mark the training loop of your_engine.py, or the layers of your_layers.py, for a whole class.

    python examples/exercise/mark.py loop week4.zip
    python examples/exercise/mark.py layers week6.zip

It takes the same downloads as `tinygrad-edu check`. It runs their code, and is no sandbox.
"""

import argparse
import contextlib
import io
import random
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tinygrad_edu import check_layer, check_training
from tinygrad_edu.grading.submissions.classes import Found
from tinygrad_edu.grading.submissions.entries import copy
from tinygrad_edu.grading.submissions.loader import Submission
from tinygrad_edu.grading.submissions.slicer import binds
from tinygrad_edu.grading.submissions.statements import READERS, Unreadable
from tinygrad_edu.grading.submissions.students import students

SECONDS = 60
ROWS, XOR = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], [0.0, 1.0, 1.0, 0.0]


def verdict(report):
    return ", ".join(slip.kind for slip in report.slips) or "ok"


def loop(theirs):
    """A right loop can get stuck from an unlucky start, so it has three."""
    for seed in range(3):
        random.seed(seed)
        try:
            net = theirs("MLP")(2, [4, 1])
            with check_training(net) as report:
                theirs("train")(net, ROWS, XOR, 500, 0.05)
        except NotImplementedError:
            return {"train": "missing"}
        outputs = [(f[0] if isinstance(f, list) else f).data for f in map(net, ROWS)]
        if (learned := np.allclose(outputs, XOR, atol=0.25)) or not report.ok:
            break
    return {"train": verdict(report), "XOR": "ok" if learned else "not learned"}


def layers(theirs):
    ours, verdicts = runpy.run_path(str(Path(__file__).with_name("your_layers.py"))), {}
    for name, arguments in ours["ARGUMENTS"].items():
        forward, backward = theirs(f"{name}_forward"), theirs(f"{name}_backward")
        report = check_layer((forward, backward), *arguments)
        verdicts[name] = "incomplete" if report.ok and report.untried else verdict(report)
        if not np.allclose(forward(*arguments)[0], ours[f"{name}_forward"](*arguments)[0]):
            verdicts[name] = "has another forward pass"
    return verdicts


def mark_one(exercise, folder):
    """In a process of its own, on the copy of one student's work."""
    work = Submission(folder, [p for p in folder.rglob("*") if p.suffix.lower() in READERS])

    def theirs(name):
        paths = [p for p, lines in work.files.items() if any(name in binds(s.node) for s in lines)]
        if len(paths) != 1:
            sys.exit(f"{len(paths)} files define {name}, where one should")
        return work.load(Found(name, paths[0]))

    with contextlib.redirect_stdout(io.StringIO()):
        verdicts = {"loop": loop, "layers": layers}[exercise](theirs)
    print("; ".join(f"{part} {words}" for part, words in verdicts.items()))


def result(exercise, work):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "work").resolve()
        command = [sys.executable, Path(__file__).resolve(), exercise, folder, "--copy"]
        try:
            copy(work.entries, folder)
            done = subprocess.run(
                command, input=b"", capture_output=True, cwd=folder, timeout=SECONDS
            )
        except subprocess.TimeoutExpired:
            return f"not checked: it took over {SECONDS} s"
        except Unreadable as error:
            return f"not checked: {error}"
    said = (done.stderr if done.returncode else done.stdout).decode(errors="replace")
    line = said.strip().rpartition("\n")[2]
    return f"not checked: {line}" if done.returncode or not line else line


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("exercise", choices=["loop", "layers"])
    parser.add_argument("path", type=Path, help="the class's work, as a ZIP or a folder")
    parser.add_argument("--copy", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")
    if args.copy:
        return mark_one(args.exercise, args.path)
    if args.path.suffix.lower() in READERS:
        parser.error("give the class's ZIP or folder. One student's file checks itself when run")
    try:
        works = students(args.path, one=False).works
    except ValueError as error:
        parser.error(str(error))
    for work in works:
        print(f"{work.name}: {'skipped' if work.stray else result(args.exercise, work)}")


if __name__ == "__main__":
    main()
