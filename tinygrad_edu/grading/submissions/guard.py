"""Keeps an accident in a student's code inside their own folder. It does not stop an attack."""

import builtins
import io
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import unquote, urlsplit

MOST_MEMORY, MOST_FILE = 2 * 10**9, 200 * 10**6  # bytes

# By the names of Python's audit events: what is refused, and the events that would do it.
_NEVER = {
    "use the network": "socket.connect socket.bind socket.sendto socket.sendmsg socket.getaddrinfo "
    "socket.gethostbyname socket.gethostbyaddr socket.getnameinfo",
    "start or stop a program": "subprocess.Popen os.system os.exec os.spawn os.posix_spawn os.fork "
    "os.forkpty os.startfile os.kill os.killpg _winapi.CreateProcess webbrowser.open",
}
_REFUSED = {event: deed for deed, events in _NEVER.items() for event in events.split()}
# Events that change files, with how many of their first arguments are the paths. A change of
# folder is among them, since compiled code can write to the current folder unseen.
_CHANGES = {
    "os.chdir": 1, "os.chflags": 1, "os.chmod": 1, "os.chown": 1, "os.link": 2, "os.mkdir": 1,
    "os.remove": 1, "os.rename": 2, "os.rmdir": 1, "os.symlink": 2, "os.truncate": 1,
    "os.utime": 1, "shutil.rmtree": 1, "_winapi.CopyFile2": 2,
}  # fmt: skip
_NOT_ALLOWED = "which is not allowed while it is marked"
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class NotWhileMarked(PermissionError):
    """Libraries expect this kind of error, and do without a cache or a helper program."""


def confine(home: Path, writable: Sequence[Path]) -> None:
    """From here on, and for good, this process lives in `home` and writes only in `writable`."""
    os.chdir(home)
    places = "HOME", "USERPROFILE", "PWD", "TMPDIR", "TEMP", "TMP"
    os.environ.update(dict.fromkeys(places, str(home)))
    tempfile.tempdir = str(home)
    if sys.platform != "win32":
        _limit_resources()
    guard = _Guard(writable)
    vars(builtins)["open"] = vars(io)["open"] = partial(guard.open, open)
    sys.addaudithook(guard.hear)


def limit_met(slips: Iterable[object]) -> str:
    """A crash that the guard caused is not their bug. This says which one these tell of, if any."""
    text = " ".join(" ".join(map(str, slips)).split())
    if "MemoryError" in text:
        return f"it needs more than {MOST_MEMORY // 10**9} GB of memory: is there an endless loop?"
    refusal = re.search(f"{NotWhileMarked.__name__}: ([^,]+)", text)
    return f"{refusal[1]}, {_NOT_ALLOWED}" if refusal else ""


def _limit_resources() -> None:
    import _posixsubprocess
    import resource

    for kind, most in (resource.RLIMIT_DATA, MOST_MEMORY), (resource.RLIMIT_FSIZE, MOST_FILE):
        with suppress(ValueError, OSError):  # it is lower already, or the system has none
            resource.setrlimit(kind, (most, most))
    # multiprocessing starts its programs this way, with no audit event.
    vars(_posixsubprocess)["fork_exec"] = lambda *_: _refuse("start a program")


def _refuse(deed: str) -> NoReturn:
    raise NotWhileMarked(f"it tries to {deed}, {_NOT_ALLOWED}")


class _Guard:
    def __init__(self, writable: Sequence[Path]) -> None:
        self.writable = [path.resolve() for path in [*writable, Path(os.devnull)]]

    def open(self, usual: Callable[..., Any], file: Any, mode: str = "r", *a: Any, **k: Any) -> Any:
        """What is only written, as a log is, can be thrown away without changing a result."""
        is_lost = mode.strip("bt") in ("a", "w") and self._is_outside(file)
        return usual(os.devnull if is_lost else file, mode, *a, **k)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _REFUSED:
            _refuse(_REFUSED[event])
        elif event in _CHANGES:
            for path in arguments[: _CHANGES[event]]:
                self._check(path)
        elif event == "open" and arguments[2] & _WRITING:
            self._check(arguments[0])
        elif event == "sqlite3.connect":
            name = os.fsdecode(arguments[0])
            self._check(unquote(urlsplit(name).path) if name.startswith("file:") else name)
        elif event == "import" and arguments[0] == "torch.serialization":
            self._watch_torch_save()

    def _check(self, path: object) -> None:
        if self._is_outside(path):
            _refuse("write outside its own folder")

    def _is_outside(self, path: object) -> bool:
        if not isinstance(path, str | bytes | os.PathLike):  # a file that is open already
            return False
        return not any(map(Path(os.fsdecode(path)).resolve().is_relative_to, self.writable))

    def _watch_torch_save(self) -> None:
        """It opens its file in C++, with no audit event, and most training scripts end with it."""
        core = vars(sys.modules["torch._C"]) if "torch._C" in sys.modules else {}
        if writer := core.get("PyTorchFileWriter"):

            def checked(file: object, *more: object) -> object:
                self._check(file)
                return writer(file, *more)

            core["PyTorchFileWriter"] = checked
