"""The process in which students' code runs. `runner.py` starts it, and gives it a task a line.

On Linux it forks for each task, so that Python and NumPy load only once. Elsewhere a fork is not
safe or not possible, and it ends after one task.
"""

import faulthandler
import gc
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from ...foreign.errors import describe
from ..steps.steps_file import copy_named_files, load_steps
from .guard import confine
from .loader import NotLoaded, opened
from .mark_engine import mark_engine
from .mark_steps import mark_steps
from .result import Job, Result, Task
from .statements import Unreadable


def check(
    path: Path, job: Job, patience: float, keep: Callable[[Result], object] = lambda result: None
) -> Result:
    """`keep` gets the marks so far, in case the next check never ends."""
    try:
        steps = load_steps(job.steps) if job.steps else None  # before their modules can be found
        submission = opened(path, job.file, patience, job.names.get("backward", ""))
        return mark_steps(submission, steps, keep) if steps else mark_engine(submission, job, keep)
    except (Unreadable, NotLoaded) as error:
        return Result.not_checked(str(error))
    except BaseException as error:  # sys.exit() too
        return Result.not_checked(describe(error).removeprefix("TypeError: "))


def _perform(task: Task) -> NoReturn:
    try:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in 0, 1:
            os.dup2(nowhere, stream)
        # Unlike a thread in Python, this timer also ends one long computation in C.
        faulthandler.dump_traceback_later(max(task.seconds, 0.01), exit=True, file=nowhere)
        home = Path(tempfile.mkdtemp(dir=task.scratch))
        confine(home, [Path(task.scratch), Path(os.environ["MPLCONFIGDIR"])])
        if (job := Job(*task.job)).steps:
            copy_named_files(Path(job.steps), home)
        result = check(Path(task.path), job, task.patience, lambda r: r.save(task.answer_so_far))
        result.save(task.answer)
    finally:
        os._exit(0)  # a thread of theirs must not keep the process alive


def serve(forks: bool) -> None:
    gc.freeze()  # or each fork would go through all that is loaded, and so copy it
    while line := sys.stdin.readline():
        if not (forks and (child := os.fork())):
            _perform(Task(*json.loads(line)))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve(forks=sys.platform == "linux")
