"""Writing a file whole or not at all."""

import os
import secrets
from pathlib import Path

PathLike = str | os.PathLike[str]


def write_file(path: PathLike, content: bytes) -> Path:
    """Write beside `path` and then rename, so that a failure leaves an older file as it was."""
    target = Path(path).resolve()
    draft = target.parent / f".{secrets.token_hex(8)}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()
    return Path(path)
