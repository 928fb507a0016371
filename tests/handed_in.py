"""Work in the forms in which students hand it in."""

import io
import json
import zipfile

from engines import source

GOOD, BAD = source("micrograd"), source("micrograd", ("overwrites", "exp"))


def notebook(*cells):
    return json.dumps(
        {"cells": [{"cell_type": "code", "source": c.splitlines(True)} for c in cells]}
    )


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder
