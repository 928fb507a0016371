"""Which replay runs a job."""

import importlib
from collections.abc import Iterable

from ..support.errors import RecordError
from .numpy_replay import NumpyReplay
from .program import Program
from .replay import Replay

BACKENDS = ("auto", "eager", "numpy", "native")

# Loading numba and the compiled kernel takes most of a second, so a shorter job is left to NumPy.
_WORTH_NATIVE = 1.5


def checked_backend(backend: str) -> str:
    if backend not in BACKENDS:
        raise ValueError(f"unknown backend {backend!r}: use one of {', '.join(BACKENDS)}")
    return backend


def choose(backend: str, programs: Iterable[Program], numpy_seconds: float) -> str:
    if backend != "auto":
        return backend
    suits = numpy_seconds > _WORTH_NATIVE and not any(p.custom_ops for p in programs)
    return "native" if suits and _has_numba() else "numpy"


def make_replay(backend: str, program: Program, share: float = 1) -> Replay:
    """Replays that live side by side each get a `share` of the usual memory."""
    if backend == "numpy":
        return NumpyReplay(program, share)
    if program.custom_ops:
        raise RecordError(
            f"the native backend cannot run the custom op {program.custom_ops[0]!r}. "
            "Use backend='numpy', or write it with the built-in ops."
        )
    if not _has_numba():
        raise ImportError("the native backend needs the fast extra: pip install numba")
    from .native import NativeReplay

    return NativeReplay(program, share)


def _has_numba() -> bool:
    try:
        importlib.import_module("numba")
    except ImportError:  # also raised by a numba that is older than the installed NumPy
        return False
    return True
