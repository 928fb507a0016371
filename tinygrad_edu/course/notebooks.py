"""Notebooks that need nothing beside them, from the scripts in `examples`."""

import json
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_FROM_URL = """\
# Where tinygrad_edu is missing, as on Colab, this installs it.
from importlib.util import find_spec

if not find_spec("tinygrad_edu"):
    %pip install -q "tinygrad-edu[lessons] @ {url}"
"""
_FROM_WHEEL = """\
# Where tinygrad_edu is missing, as on Colab, this installs it.
from glob import glob
from importlib.util import find_spec

if not find_spec("tinygrad_edu"):
    wheels = glob("tinygrad_edu-*.whl")
    assert wheels, "Put your teacher's .whl file beside this notebook first."
    %pip install -q "{wheels[0]}[lessons]"
"""


class Origin(NamedTuple):
    """Where pip got this package from, as far as a student can get it there too."""

    url: str = ""
    wheel: Path | None = None


def origin(url: str | None) -> Origin:
    if url is not None:
        if not re.fullmatch(r"[a-z+]+://[\w.~:/@%+#=&?-]+", url):
            raise ValueError(f"--install needs a URL, as of a wheel or git+https://…, not {url!r}")
        return Origin(url)
    with suppress(PackageNotFoundError):
        record = distribution("tinygrad-edu").read_text("direct_url.json")
        return _recorded(json.loads(record or "{}"))
    return Origin()


def _recorded(record: dict[str, Any]) -> Origin:
    """pip keeps this record of an install from a file or an address (PEP 610)."""
    parts = urlsplit(record.get("url", ""))
    if parts.scheme == "https":
        vcs = record.get("vcs_info")
        return Origin(f"{vcs['vcs']}+{record['url']}@{vcs['commit_id']}" if vcs else record["url"])
    path = Path(url2pathname(parts.path))
    return Origin(wheel=path if path.suffix == ".whl" and path.is_file() else None)


def notebook(script: Path, url: str, notation: str | None) -> bytes:
    """After its title comes a cell that installs the package where it is missing."""
    import jupytext
    from nbformat.v4 import new_code_cell

    made = jupytext.reads(script.read_text("utf-8"), "py:percent")
    made.metadata = {"kernelspec": _KERNEL}
    setup = _FROM_URL.format(url=url) if url else _FROM_WHEEL
    if notation:
        setup += f'\nimport tinygrad_edu\n\ntinygrad_edu.set_notation("{notation}")\n'
    made.cells.insert(1, new_code_cell(setup.rstrip()))
    return str(jupytext.writes(made, "ipynb")).encode()
