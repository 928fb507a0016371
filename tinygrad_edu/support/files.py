"""Reading a file up to a limit, and writing one whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

PathLike = str | os.PathLike[str]


def read_file(path: PathLike, most: int) -> bytes:
    with open(path, "rb") as file:
        content = file.read(most + 1)
    if len(content) > most:
        raise ValueError(f"{path} is larger than the limit of {most // 10**6} MB")
    return content


def write_file(path: PathLike, content: bytes) -> Path:
    """Write beside `path` and then rename, so that a failure leaves an older file as it was."""
    target = Path(path).resolve()
    draft = target.parent / f".{secrets.token_hex(8)}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if target.exists():  # a private file stays private
                shutil.copymode(target, draft)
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
