"""Check each student's work in a process of its own, side by side. This is no sandbox."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .downloads import Work, copy
from .reading import Unreadable
from .worker import Job, Result

_SETTINGS = {"MPLBACKEND": "Agg", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Runner:
    def __init__(self, works: Sequence[Work], job: Job, seconds: int) -> None:
        self.works, self.job, self.seconds = works, job, seconds
        waiting = Result.not_checked("the command was stopped before it got this far")
        self.results = [replace(waiting, name=work.name) for work in works]
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._stopped, self._unpacking = False, threading.Lock()

    def run(self, jobs: int) -> Generator[Result, None, None]:
        """Fill in `results`, and give them in their order. Closing this ends every process."""
        pool = ThreadPoolExecutor(jobs)
        try:
            yield from pool.map(self._fill_in, range(len(self.works)))
        finally:
            self._stopped = True
            for process in list(self._processes):
                _end(process)
            pool.shutdown(cancel_futures=True)

    def _fill_in(self, k: int) -> Result:
        work = self.works[k]
        try:
            result = self._check(work)
        except Unreadable as error:
            result = Result.not_checked(str(error))
        if not self._stopped:
            self.results[k] = replace(result, name=work.name)
        return self.results[k]

    def _check(self, work: Work) -> Result:
        if work.stray:
            return Result(
                "skipped", "skipped: no .py, .ipynb or .zip", "Skipped, as it is no code."
            )
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            scratch = Path(name).resolve()
            path = work.path or scratch / "copy" / re.sub(r"\W", "_", work.name)[:100]
            if not work.path:
                with self._unpacking:  # students may share one open ZIP
                    copy(work, path)
            answer, end = scratch / "answer", time.monotonic() + self.seconds
            for patience in self.seconds / 4, 0:  # its scripts whole, and if need be sliced
                task = json.dumps([str(path.resolve()), self.job, patience, str(answer)])
                status = self._process(task, tempfile.mkdtemp(dir=scratch), end - time.monotonic())
                with suppress(OSError, ValueError):
                    return Result(**json.loads(answer.read_bytes()))
                if time.monotonic() >= end or self._stopped:
                    problem = f"it took over {self.seconds} s: is there an endless loop?"
                    break
                problem = f"its process ended early, with the status {status}"
            with suppress(OSError, ValueError):  # the engine keeps its marks
                return Result(**json.loads(answer.with_suffix(".early").read_bytes()))
            raise Unreadable(problem)

    def _process(self, task: str, folder: str, seconds: float) -> int:
        here = str(Path(__file__).parents[3])
        search = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), here]))
        process = subprocess.Popen(
            [sys.executable, "-B", "-m", f"{__package__}.worker", task],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            cwd=folder, env=os.environ | _SETTINGS | {"PYTHONPATH": search},
            start_new_session=True,
        )  # fmt: skip
        self._processes.add(process)
        # A timer, since waiting with a timeout polls, and so wastes time after a short process.
        timer = threading.Timer(0 if self._stopped else seconds + 0.05, _end, [process])
        timer.start()
        try:
            return process.wait()
        finally:
            timer.cancel()
            _end(process)
            self._processes.discard(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(AttributeError, OSError):  # with all that it started, except on Windows
        os.killpg(process.pid, signal.SIGKILL)
    with suppress(OSError):
        process.kill()
