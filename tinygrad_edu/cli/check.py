"""Check a student's Value class, or a whole folder of them. This runs their code, in no sandbox."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..check.engine.search import checked_ops
from ..support.text import count, listing, printable
from . import flags
from .check_marks import Result, write_csv, write_gradescope
from .file_flags import check_outputs, check_suffix
from .flags import say

_SUFFIXES = ".py", ".ipynb"


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 if no bug was found, 1 if one was, 2 on an error of this command."
    )
    add = parser.add_argument
    add("path", type=Path, help="a .py file, a notebook, or a folder with one for each student")
    add("--class", dest="name", metavar="NAME", help="default: Value, or the one with a backward")
    add("--require", default="", metavar="tanh,exp", help="ops that must be there")
    add("--csv", metavar="FILE", help="write a row of marks for each submission")
    add("--gradescope", metavar="FILE", help="write Gradescope's results.json")
    add("--timeout", type=flags.whole, default=20, metavar="S", help="seconds each (default: 20)")


def run(args: argparse.Namespace) -> int:
    required = checked_ops(args.require)
    check_outputs({"--csv": args.csv, "--gradescope": args.gradescope}, reads=[])
    check_suffix("--csv", args.csv, ".csv")
    check_suffix("--gradescope", args.gradescope, ".json")
    submissions, many = list(_submissions(args.path)), args.path.is_dir()
    if many:
        n = count(len(submissions), "submission")
        say(
            f"Running {n}. This is no sandbox: their code can do all that you can.", file=sys.stderr
        )
    results = []
    for k, path in enumerate(submissions, 1):
        results.append(result := _check(path, args.name, required, args.timeout))
        progress = f"[{k}/{len(submissions)}] {printable(result.name, 80)}: {result.summary}"
        say(progress if many else result.report)
    if many:
        say(f"{sum(result.ok for result in results)} of {len(results)} passed.")
    if args.csv:
        say(f"Wrote {write_csv(args.csv, results)}")
    if args.gradescope:
        say(f"Wrote {write_gradescope(args.gradescope, results, required)}")
    return 0 if all(result.ok for result in results) else 1


def _submissions(path: Path) -> Iterator[Path]:
    """In a folder, each file of code is one submission, and so is each folder."""
    if not path.exists():
        raise ValueError(f"there is no file or folder {str(path)!r}")
    if path.is_dir():
        entries = sorted(filter(_is_visible, path.iterdir()), key=lambda p: p.name.casefold())
        found = [entry for entry in entries if entry.is_dir() or _is_code(entry)]
        if others := [printable(entry.name) for entry in entries if entry not in found]:
            say(f"Skipped, as no .py or .ipynb: {listing(others, 20)}", file=sys.stderr)
    else:
        found = [path] * _is_code(path)
    if not found:
        raise ValueError(f"found no .py file and no .ipynb notebook at {str(path)!r}")
    yield from found


def _check(path: Path, name: str | None, required: list[str], seconds: int) -> Result:
    files = _engine_files(path, name) if path.is_dir() else [path]
    if len(files) != 1:
        which = f"several files ({listing(f.name for f in files)})" if files else "no file"
        return Result.failed(path.name, f"the folder has {which} with the engine's class")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        answer, here = Path(scratch, ".result"), str(Path(__file__).parents[2])
        job = json.dumps([str(files[0].resolve()), name, required, str(answer)])
        search = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), here]))
        process = subprocess.Popen(
            [sys.executable, "-B", "-m", f"{__package__}.check_submission", job],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            cwd=scratch, env=os.environ | {"PYTHONPATH": search, "MPLBACKEND": "Agg"},
            start_new_session=True,
        )  # fmt: skip
        try:
            problem = f"its process ended early, with the status {process.wait(seconds)}"
        except subprocess.TimeoutExpired:
            problem = f"it took over {seconds} s: an endless loop, or training on import?"
        finally:
            with suppress(AttributeError, OSError):  # with all that it started, except on Windows
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
        if answer.exists():
            return Result(**json.loads(answer.read_bytes()) | {"name": path.name})
        return Result.failed(path.name, problem)


def _engine_files(folder: Path, name: str | None) -> list[Path]:
    """The files that define the class. Where a script does, a notebook is taken for its test."""
    files = sorted(
        file
        for file in folder.rglob("*")
        if _is_code(file) and all(map(_is_visible, map(Path, file.relative_to(folder).parts)))
    )
    signs = [rf"class {re.escape(name or 'Value')}\b"] + [r"def back(ward|prop)\("] * (not name)
    for sign, suffix in ((sign, suffix) for sign in signs for suffix in _SUFFIXES):
        candidates = (file for file in files if file.suffix.lower() == suffix)
        if found := [file for file in candidates if re.search(sign.encode(), file.read_bytes())]:
            return found
    return []


def _is_code(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in _SUFFIXES


def _is_visible(path: Path) -> bool:
    return not path.name.startswith((".", "__pycache__", "__MACOSX"))
