import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from backends import needs_numba

import tinygrad_edu

PROGRAM = """
import numpy as np, tinygrad_edu as tg
net = tg.MLP(9, [7, 1], activation="tanh", seed=0)
rows = np.random.default_rng(0).normal(size=(29, 9))
native, eager = (
    tg.record(lambda row: abs(net(row)), net.parameters(), 9, backend=name).value_and_grad(rows)
    for name in ("native", "eager")
)
np.testing.assert_allclose([native[0], *native[1]], [eager[0], *eager[1]], 1e-9)
"""


@needs_numba
def test_the_kernel_says_when_it_compiles_and_does_so_again_only_if_a_rule_changes(tmp_path):
    """It also compiles for a plain processor, whose vectors are narrower than this one's."""
    package = tmp_path / "tinygrad_edu"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(tinygrad_edu.__file__).parent, package, ignore=skipped)
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    options = {"cwd": tmp_path, "env": os.environ | settings, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", PROGRAM]

    def compiles():
        done = subprocess.run(command, **options)
        assert done.returncode == 0, done.stderr
        return done.stderr.count(b"Compiling")

    assert [compiles(), compiles()] == [1, 0]
    rules = package / "rules.py"
    rules.write_bytes(rules.read_bytes().replace(b"return abs(x),", b"return 2 * abs(x),"))
    # Only the whole kernel is cached. Once that is passed over, the rest need not be waited for.
    with subprocess.Popen(command, **options) as process:
        starts = any(b"Compiling" in line for line in process.stderr)
        process.kill()
    assert starts


@needs_numba
def test_an_interrupt_that_a_callback_of_the_compiler_drops_is_not_lost():
    from tinygrad_edu.tape.native.replay import _compiling

    @ctypes.CFUNCTYPE(None)
    def callback():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), _compiling():
        callback()
