"""Has each student's work checked in a process of its own, side by side."""

import json
import os
import re
import signal
import site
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

from .entries import copy
from .result import Job, Result, Task
from .statements import Unreadable
from .students import Work

# All that their code gets of the teacher's environment: what Python needs to load its libraries.
_PASSED_ON = {
    "PATH", "SYSTEMROOT", "WINDIR", "LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPYCACHEPREFIX", "PYTHONUTF8",
}  # fmt: skip
_SETTINGS = {
    "MPLBACKEND": "Agg", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1",
    "PYTHONIOENCODING": "utf-8", "USER": "student", "USERNAME": "student",
}  # fmt: skip


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Runner:
    def __init__(self, works: Sequence[Work], job: Job, seconds: int) -> None:
        self.works, self.job, self.seconds = works, job, seconds
        waiting = Result.not_checked("the command was stopped before it got this far")
        self.results = [replace(waiting, name=work.name) for work in works]
        self._workers: dict[int, subprocess.Popen[bytes]] = {}  # one for each thread
        self._stopped, self._unpacking = False, threading.Lock()

    def run(self, jobs: int) -> Generator[Result, None, None]:
        """Fill in `results`, and give them in their order. Closing this ends every process."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as self._cache:
            pool = ThreadPoolExecutor(jobs)
            try:
                yield from pool.map(self._fill_in, range(len(self.works)))
            finally:
                self._stopped = True
                for worker in list(self._workers.values()):
                    _kill(worker)
                pool.shutdown(cancel_futures=True)
                for worker in self._workers.values():
                    _close(worker)

    def _fill_in(self, k: int) -> Result:
        work = self.works[k]
        try:
            result = self._check(work).noting(work.note)
        except Unreadable as error:
            result = Result.not_checked(str(error))
        if not self._stopped:
            self.results[k] = replace(result, name=work.name)
        return self.results[k]

    def _check(self, work: Work) -> Result:
        if work.stray:
            return Result("skipped", "skipped: no .py, .ipynb or .zip", "Skipped: it is no code.")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            scratch = Path(name).resolve()
            if work.path:
                return self._result(work.path.resolve(), scratch)
            path = scratch / "copy" / re.sub(r"\W", "_", work.name)[:100]
            with self._unpacking:  # students may share one open ZIP
                notes = copy(work.entries, path)
            return self._result(path, scratch).noting(*notes)

    def _result(self, path: Path, scratch: Path) -> Result:
        end = time.monotonic() + self.seconds
        for patience in self.seconds / 4, 0:  # its scripts whole, and if need be sliced
            task = Task(str(path), str(scratch), patience, end - time.monotonic(), self.job)
            status = self._perform(task)
            with suppress(OSError, ValueError):
                return Result.load(task.answer)
            if time.monotonic() >= end or self._stopped:
                problem = f"it took over {self.seconds} s: is there an endless loop?"
                break
            problem = f"its process ended early, with the status {status}"
        with suppress(OSError, ValueError):  # what was checked before that keeps its marks
            return Result.load(task.answer_so_far)
        raise Unreadable(problem)

    def _perform(self, task: Task) -> int:
        """The exit status of the process in which their code ran."""
        thread = threading.get_ident()
        worker = self._workers[thread] = self._workers.get(thread) or self._start()
        assert worker.stdin and worker.stdout
        # The worker keeps to the time itself, even if we are killed. This is in case it does not.
        timer = threading.Timer(0 if self._stopped else task.seconds + 5, _kill, [worker])
        timer.start()
        try:
            with suppress(OSError, ValueError):
                worker.stdin.write(f"{json.dumps(task)}\n".encode())
                return int(worker.stdout.readline())
            worker.wait()  # it was killed, or it cannot fork and so serves only one task
            return _close(self._workers.pop(thread))
        finally:
            timer.cancel()

    def _start(self) -> subprocess.Popen[bytes]:
        folders = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        search = os.pathsep.join([*map(os.path.abspath, folders), str(Path(__file__).parents[3])])
        environment = {name: os.environ[name] for name in _PASSED_ON & os.environ.keys()}
        environment |= {"PYTHONPATH": search, "PYTHONUSERBASE": site.getuserbase()}
        environment["MPLCONFIGDIR"] = self._cache  # so that the fonts are listed only once
        return subprocess.Popen(
            [sys.executable, "-B", "-m", f"{__package__}.worker"],
            bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            cwd=self._cache, env=environment | _SETTINGS, start_new_session=True,
        )  # fmt: skip


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(AttributeError, OSError):  # with all that it started, except on Windows
        os.killpg(process.pid, signal.SIGKILL)
    with suppress(OSError):
        process.kill()


def _close(process: subprocess.Popen[bytes]) -> int:
    with process:
        _kill(process)
    return process.returncode
